"""The one table reader: files, frames and xarray objects become a `Table`."""

import csv
import gzip
import io
import os
import re
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, Note, check_choice, check_limit, listing, remark
from .entries import as_name, as_number
from .table import Table

# A path, a pandas or polars frame, a pandas Series, an xarray object, a dict of columns, or a Table.
TableLike: TypeAlias = Any

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 200_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def read_table(
    source: TableLike,
    *,
    label: str = "table",
    header: bool = True,
    sheet: str | int | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a table without interpreting its cells. Every analysis accepts what this returns.

    Call it yourself only to settle an ambiguous file: `sheet` picks a worksheet and `decimal` the decimal
    mark. With `header=False` every row is data, blank rows are kept, and the columns are "1", "2", ...

    >>> read_table({"Day": ["d3", "Day 7"]}).times("Day", "day").tolist()
    [3.0, 7.0]
    """
    check_choice("decimal", decimal, [None, ".", ","])
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return _checked(Table(_from_memory(source, label), label, decimal=decimal))
    path = Path(source).expanduser()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    content = read_bytes(path)
    separator = None
    try:
        if suffix in (".parquet", ".pq"):
            frame = _from_memory(pd.read_parquet(io.BytesIO(content)), path.name)
            return _checked(Table(frame, path.name, decimal=decimal))
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            grid = _worksheet(content, sheet, path.name)
        else:
            grid, separator = _delimited(decode(content, path.name), path.name)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path.name} cannot be read as a table: {' '.join(str(error).split())}") from error
    frame, notes = _trim(grid, header)
    return _checked(Table(frame, path.name, separator, decimal, tuple(note.about(path.name) for note in notes)))


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz, within the size limit."""
    advice = f"Load {path.name} yourself and pass only the part that the analysis needs."
    try:
        check_limit("bytes", path.stat().st_size, MAX_BYTES, advice)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as stream:
            content = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    check_limit("bytes", len(content), MAX_BYTES, advice)
    return content


def decode(content: bytes, label: str) -> str:
    # With next to no sample to score, the first encoding that can decode the whole file wins, and UTF-8 is first.
    best = charset_normalizer.from_bytes(content, steps=1, chunk_size=1, threshold=1, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise InputError(f"{label} is not text in a known encoding. Save it as UTF-8.")
    return str(best)


def _delimited(text: str, label: str) -> tuple[pd.DataFrame, str]:
    if "\0" in text:
        raise InputError(f"{label} holds NUL bytes, so it is not a text table. Save it as CSV.")
    lines = io.StringIO(text, newline=None).readlines()
    sample = [re.sub(r'"[^"]*"', "x", line).strip("\n ") for line in lines[:200] if line.strip()]
    if not sample:
        raise InputError(f"{label} is empty.")
    # A comma comes after the others because it is also a decimal mark.
    separator = next((s for s in "\t;,| " if sum(s in line for line in sample) > len(sample) / 2), ",")
    width = max(line.count(separator) for line in lines) + 1
    check_limit(f"columns in {label}", width, MAX_COLUMNS, "Check that the file has line ends.")
    check_limit(f"cells in {label}", width * len(lines), MAX_BYTES / 2, "Check for one very long row.")
    grid = pd.read_csv(
        io.BytesIO("".join(lines).encode()),
        sep=separator,
        header=None,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL,
    )
    return grid, separator


def _worksheet(content: bytes, sheet: str | int | None, label: str) -> pd.DataFrame:
    with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
        wanted = book.sheet_names if sheet is None else [sheet]
        sheets = {name: book.parse(name, header=None, dtype=object, na_filter=False) for name in wanted}
    # A sheet of one column holds remarks, not a table.
    tables = {name: grid for name, grid in sheets.items() if min(grid.shape) > 1} or sheets
    if len(tables) > 1:
        raise InputError(f"{label} has the worksheets {listing(tables)}. Pick one with qw.read_table(path, sheet=...).")
    return next(iter(tables.values()))


def _trim(grid: pd.DataFrame, header: bool) -> tuple[pd.DataFrame, list[Note]]:
    """Cut a title, empty rows and columns, a footnote and a row of totals from a raw grid."""
    cells = grid.to_numpy(dtype=object)
    filled = cells != ""
    numbers = np.arange(1, len(cells) + 1)
    if not header:
        names = [str(j + 1) for j in range(cells.shape[1])]
        return pd.DataFrame(cells, index=numbers, columns=names, dtype=object), []
    keep = filled.any(axis=1)
    for row in np.flatnonzero(filled.sum(axis=1) == 1):
        keep[row] = any(str(cell).strip() for cell in cells[row])
    cells, filled, numbers = cells[keep], filled[keep], numbers[keep]
    if not len(cells):
        return pd.DataFrame(), []
    top = _header_row(cells, filled)
    end, notes = len(cells), []
    while end > top + 2:
        first = str(cells[end - 1, filled[end - 1].argmax()]).strip()
        footnote = filled[end - 1].sum() == 1 < filled[top].sum() and (first.count(" ") > 1 or first[:1] == "#")
        if not (footnote or _TOTALS.fullmatch(first)):
            break
        notes.append(remark("left_out", f"row {numbers[end - 1]} ({listing([first])}) is not data and was left out."))
        end -= 1
    used = filled[top:end].any(axis=0)
    names = [as_name(name) for name in cells[top, used]]
    if _lacks_corner(filled[top:end, used]):
        names = ["", *names[:-1]]
    body = slice(top + 1, end)
    return pd.DataFrame(cells[body][:, used], index=numbers[body], columns=names, dtype=object), notes


def _lacks_corner(filled: np.ndarray) -> bool:
    """R's write.table gives no header to the row names, so its header is one cell short."""
    return bool(filled.shape[1] > 1 and filled[0, :-1].all() and not filled[0, -1] and filled[1:, -1].all())


def _header_row(cells: np.ndarray, filled: np.ndarray) -> int:
    """The first row that is about as wide as the table, unless a better header follows it."""
    head = [row for row in range(min(len(cells), 50)) if not str(cells[row, 0]).startswith("# ")] or [0]
    counts = filled.sum(axis=1)
    width = np.sort(counts[head])[len(head) // 2]
    top = next(row for row in head if counts[row] >= width - 1 and (counts[row] > 1 or width <= 2))
    for row in range(top + 1, head[-1] + 1):
        if counts[row - 1] >= width or (not filled[row - 1, 0] and counts[row - 1] == width - 1):
            break
        below = cells[row + 1 : row + 200]
        words = [(j, str(cell)) for j, cell in enumerate(cells[row]) if cell != ""]
        if all(as_number(word, ".") is None and not (below[:, j] == word).any() for j, word in words):
            top = row
        else:
            break
    return top


def _from_memory(source: Any, label: str) -> pd.DataFrame:
    if isinstance(source, xr.DataArray):
        source = source.to_pandas() if source.ndim <= 2 else source.to_series()
    elif isinstance(source, xr.Dataset):
        source = source.to_dataframe()
    elif type(source).__module__.startswith("polars"):
        source = source.to_pandas()
    elif isinstance(source, dict):
        source = pd.DataFrame(source) if all(np.ndim(v) for v in source.values()) else pd.Series(source)
    if isinstance(source, pd.Series):
        source = source.to_frame("value" if source.name is None else source.name)
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"{label} must be a path, a data frame or an xarray object, not {type(source).__name__}.")
    frame = source.set_axis([as_name(name) for name in source.columns], axis=1)
    # An unnamed index of integers is what sorting and filtering leave behind; any other holds names.
    names = [name for name in frame.index.names if name is not None]
    if not set(names) & set(frame.columns) and (names or not pd.api.types.is_integer_dtype(frame.index)):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1), axis=0)


def _checked(table: Table) -> Table:
    if table.frame.empty:
        raise table.error("the table has no rows of data.")
    unnamed = [j for j, name in enumerate(table.columns) if name == "" and j > 0]
    if unnamed:
        row = int((table.frame.iloc[:, unnamed[0]] != "").to_numpy().argmax())
        raise table.error(f"column {unnamed[0] + 1} has a value but no header. Name or delete it.", row=row)
    repeated = table.frame.columns[table.frame.columns.duplicated()]
    if len(repeated):
        raise table.error(f"the header {listing(repeated.unique())} appears more than once. Rename one.")
    return table
