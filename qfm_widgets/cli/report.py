"""Write one HTML report of saved results (.nc) and Markdown files (.md), or with no files of the seven examples."""

from collections.abc import Sequence
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from .._registry import ANALYSES
from ..core import InputError, stage
from ..datasets import example
from ..export import report
from ..io import load
from ..io.files import decode, read_bytes
from ..widgets import AnalysisWidget, link, show
from ..widgets.compose import follows
from .arguments import Parser
from .outputs import Outputs


def run(command: str, argv: Sequence[str]) -> None:
    parser = Parser(command, __doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("-o", "--out", type=Path, default=Path("report.html"), help="default: %(default)s")
    parser.add_argument("--title")
    parser.add_argument("--force", action="store_true", help="replace a file that this command did not write")
    given = parser.parse_args(argv)
    if given.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so the name after --out must end in .html, and is {given.out.name}.")
    outputs = Outputs(given.out.parent, "report", given.files, given.force)
    outputs.check([given.out.name])
    items = [_item(Path(file)) for file in given.files] or _examples()
    _link_trees_to_their_maps(items)
    title = given.title or ("Lineage analysis" if given.files else "Seven lineage analyses on simulated data")
    outputs.write({given.out.name: partial(report, items, title=title)})
    print(given.out)


def _item(path: Path) -> Any:
    if path.suffix.lower() in (".md", ".txt"):
        return decode(read_bytes(path), path.name)
    return show(load(path))


def _link_trees_to_their_maps(items: list[Any]) -> None:
    widgets = [item for item in items if isinstance(item, AnalysisWidget)]
    for widget, other in permutations(widgets, 2):
        if follows(widget, other):
            link(other, widget)


def _examples() -> list[Any]:
    widgets = {}
    with stage("Simulating the examples") as advance:
        for done, word in enumerate(ANALYSES, 1):
            widgets[word] = show(example(word))
            advance(done / len(ANALYSES))
    return list(widgets.values())
