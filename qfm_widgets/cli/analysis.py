"""One analysis on the user's files, for a pipeline."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .._registry import ANALYSES, resolve
from ..io import csv_text, save, write_text
from ..tree import Tree
from .arguments import parser_for
from .outputs import Outputs


def run(word: str, argv: Sequence[str]) -> None:
    function = resolve(ANALYSES[word].entry)
    parser = parser_for(word, function)
    parser.add_argument("-o", "--out", type=Path, default=Path(f"{word}-out"), help="folder (default: %(default)s)")
    parser.add_argument("--no-report", action="store_true", help="write only the tables and the saved result")
    parser.add_argument("--force", action="store_true", help="replace files that this command did not write")
    given = vars(parser.parse_args(argv))
    outputs = Outputs(given.pop("out"), "analysis", [word.rpartition("=")[2] for word in argv], given.pop("force"))
    with_report = not given.pop("no_report")
    outputs.check(["result.nc", "report.html"] if with_report else ["result.nc"])  # before the work, as far as is known
    call = inspect.signature(function).bind(**given)
    result = function(*call.args, **call.kwargs)

    writers: dict[str, Callable[[Path], object]] = {}
    for name, table in result.tables().items():
        writers[f"{name}.csv"] = partial(write_text, text=csv_text(table))
    if isinstance(tree := getattr(result, "tree", None), Tree):
        writers["tree.nwk"] = partial(save, tree)
    writers["result.nc"] = partial(save, result)
    if with_report:
        from ..export import report  # the drawing libraries take a second to load

        writers["report.html"] = partial(report, result, title=ANALYSES[word].title)
    outputs.write(writers)
    print(result, file=sys.stderr)
    print("\n".join(str(outputs.folder / name) for name in writers))
