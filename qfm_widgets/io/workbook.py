"""A worksheet as a grid, in which a merged cell covers its rows and columns."""

import io
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook

from ..core import InputError, listing

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_worksheet(content: bytes, sheet: str | int | None, label: str) -> tuple[pd.DataFrame, str]:
    """The cells of the chosen worksheet, or of the only one that holds a table; and a description for the receipt."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = book.sheet_names
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        sheet = names[sheet]
    if sheet is not None and sheet not in names:
        raise InputError(f"{label} has no worksheet {sheet!r}. Set sheet= to one of {listing(names, 12)}.")
    has_merges = not label.lower().removesuffix(".gz").endswith(".ods")  # the library does not report those of ods
    wanted = names if sheet is None else [str(sheet)]
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in wanted}
    # A sheet of one column holds remarks, not a table.
    tables = [name for name, one in sheets.items() if min(one.height, one.width) > 1] or wanted
    if len(tables) > 1:
        raise InputError(f"{label} has the worksheets {listing(tables)}. Pick one with qw.read_table(path, sheet=...).")
    chosen = sheets[tables[0]]
    rows: list[list[Any]] = chosen.to_python(skip_empty_area=False)
    merges = (chosen.merged_cell_ranges or []) if has_merges else []
    for (top, left), (bottom, right) in merges:
        _spread(rows, range(top, min(bottom + 1, len(rows))), left, right)
    description = f"worksheet {tables[0]!r}" + (", merged cells filled in" if merges else "")
    return pd.DataFrame(rows, dtype=object), description


def _spread(rows: list[list[Any]], covered: range, left: int, right: int) -> None:
    """Copy a merged cell's value over its range, unless it is alone in its row: a title or a footnote."""
    if not covered or left >= len(rows[covered[0]]):
        return
    first = rows[covered[0]]
    if sum(cell != "" for cell in first) == 1:
        return
    for row in covered:
        for column in range(left, min(right + 1, len(first))):
            rows[row][column] = first[left]
