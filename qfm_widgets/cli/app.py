"""Open the upload form in a browser, with no code to see. Only this computer can reach it, and only with its token.

Other options go to Voila, such as --port=9000 or --no-browser.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import missing_extra
from .arguments import Parser
from .lab import notebook_folder
from .warm import in_the_background


def run(command: str, argv: Sequence[str]) -> None:
    _, for_voila = Parser(command, __doc__).parse_known_args(argv)
    try:
        from voila.app import Voila
    except ImportError as error:
        raise missing_extra("The app", "lab") from error
    # Voila serves pictures from the notebook's folder, so it gets one that holds nothing else.
    with tempfile.TemporaryDirectory() as folder, in_the_background():
        notebook = shutil.copy(notebook_folder() / "app.ipynb", Path(folder))
        Voila.launch_instance([str(notebook), "--Voila.ip=127.0.0.1", "--token", *for_voila])
