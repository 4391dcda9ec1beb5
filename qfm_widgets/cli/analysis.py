"""One analysis on the user's files, for a pipeline."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path

from .._registry import ANALYSES, resolve
from ..core import InputError
from ..io import csv_text, replacing, save
from ..tree import Tree
from .arguments import parser_for


def run(word: str, argv: Sequence[str]) -> None:
    function = resolve(ANALYSES[word].entry)
    parser = parser_for(word, function)
    parser.add_argument("-o", "--out", type=Path, default=Path(f"{word}-out"), help="folder (default: %(default)s)")
    parser.add_argument("--no-report", action="store_true", help="write only the tables and the saved result")
    given = vars(parser.parse_args(argv))
    folder, skip_report = given.pop("out"), given.pop("no_report")
    call = inspect.signature(function).bind(**given)
    result = function(*call.args, **call.kwargs)

    texts = {f"{name}.csv": csv_text(table) for name, table in result.tables().items()}
    if isinstance(tree := getattr(result, "tree", None), Tree):
        texts["tree.nwk"] = tree.to_newick() + "\n"
    names = [*texts, "result.nc", *([] if skip_report else ["report.html"])]
    refuse_overwriting([folder / name for name in names], [word.rpartition("=")[2] for word in argv])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        with replacing(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    save(result, folder / "result.nc")
    if not skip_report:
        from ..export import report  # the drawing libraries take a second to load

        report(result, folder / "report.html", title=ANALYSES[word].title)
    print(result, file=sys.stderr)
    print("\n".join(str(folder / name) for name in names))


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[str]) -> None:
    read = {Path(text).expanduser().resolve() for text in inputs}
    for output in outputs:
        if output.resolve() in read:
            raise InputError(f"{output} is an input, and would be overwritten. Choose another place with --out.")
