"""Copy the notebooks to a folder, leaving any that are there as they are, and open JupyterLab.

Other options go to JupyterLab, such as --port=9000 or --no-browser.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import missing_extra
from .arguments import Parser
from .warm import in_the_background

FIRST_NOTEBOOK = "01_phylotime_icefase.ipynb"


def run(command: str, argv: Sequence[str]) -> None:
    parser = Parser(command, __doc__)
    parser.add_argument("--folder", type=Path, default=Path("qfm-notebooks"), help="default: %(default)s")
    given, for_jupyter = parser.parse_known_args(argv)
    try:
        from jupyterlab.labapp import LabApp
    except ImportError as error:
        raise missing_extra("Starting JupyterLab", "lab") from error
    folder = given.folder.expanduser().resolve()
    copy_notebooks(folder)
    # Containers run as root. Jupyter's token and its loopback address stay as they are.
    ours = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{FIRST_NOTEBOOK}", "--allow-root"]
    with in_the_background():
        LabApp.launch_instance([*ours, *for_jupyter])


def notebook_folder() -> Path:
    """A wheel holds the notebooks in the package; a checkout, beside it."""
    package = Path(__file__).parents[1]
    return next(path for path in (package / "notebooks", package.parent / "notebooks") if path.is_dir())


def copy_notebooks(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in notebook_folder().glob("*.ipynb"):
        if not (folder / notebook.name).exists():
            shutil.copyfile(notebook, folder / notebook.name)
