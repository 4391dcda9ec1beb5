"""CSV and its kin as a grid of text, with a row for each record of the file."""

import io
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core import InputError, check_limit
from . import files

MAX_COLUMNS = 200_000
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
LARGE_BYTES = 2_000_000  # from here on, the cells stay in Arrow's compact strings
_MOST_ARROW_COLUMNS = 2000  # beyond this, the cost of each column outweighs that of the cells
_HEAD_LINES = 200


class Delimited(NamedTuple):
    grid: pd.DataFrame
    separator: str
    encoding: str
    na_is_blank: bool  # R puts text in quotes, so its bare NA is never a name


def read_delimited(path: Path, encoding: str | None) -> Delimited:
    """Every cell of a text table. Short rows are padded with empty text."""
    content = files.read_bytes(path)
    encoding = encoding or files.encoding_of(content, path.name)
    is_large = len(content) > LARGE_BYTES
    head = _first_lines(content, encoding, path.name)
    has_nul = b"\0" in content and "\0" in files.decode(content, path.name, encoding)
    na_is_blank = bool(head) and head[0].startswith('"') and b'"NA"' not in content
    del content  # a large file is parsed from the disk, so that its bytes and its cells are not both held
    if has_nul:
        raise InputError(
            f"{path.name} holds NUL bytes, so it is not a text table. Save it as CSV, or name its encoding=."
        )
    separator = _separator(head, path.name)
    grid = _large_grid(path, head, separator, encoding) if is_large else None
    if grid is None:
        text = files.decode(files.read_bytes(path), path.name, encoding)
        grid = _grid(io.StringIO(text, newline=None).readlines(), separator, path.name)
    return Delimited(grid, separator, encoding, na_is_blank)


def _first_lines(content: bytes, encoding: str, label: str) -> list[str]:
    try:
        lines = list(islice(io.TextIOWrapper(io.BytesIO(content), encoding), _HEAD_LINES))
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{label} cannot be read with encoding={encoding!r}: {error}.") from error
    return [line.removeprefix("\ufeff") for line in lines]


def _separator(head: list[str], label: str) -> str:
    """The first separator that most lines hold. A comma comes late because it is also a decimal mark."""
    lines = [re.sub(r'"[^"]*"', "x", line).strip("\n ") for line in head if line.strip()]
    if not lines:
        raise InputError(f"{label} is empty.")
    lines = [line for line in lines if not line.startswith(("```", "~~~", "# "))] or lines
    return next((mark for mark in SEPARATORS if sum(mark in line for line in lines) > len(lines) / 2), ",")


def _grid(lines: list[str], separator: str, label: str) -> pd.DataFrame:
    width = max(line.count(separator) for line in lines) + 1
    check_limit(f"columns in {label}", width, MAX_COLUMNS, "Check that the file has line ends.")
    check_limit(f"cells in {label}", width * len(lines), files.MAX_BYTES / 2, "Check for one very long row.")
    return pd.read_csv(
        io.BytesIO("".join(lines).encode()),
        sep=separator,
        header=None,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _large_grid(path: Path, head: list[str], separator: str, encoding: str) -> pd.DataFrame | None:
    """The grid as Arrow reads it, or None if the rows between the head and the footnotes are not all alike."""
    last_line = re.sub(r'"[^"]*"', "x", head[-1])
    width = last_line.count(separator) + 1
    is_padded = f"{separator} " in last_line
    ends_in_quotes = "".join(head).count('"') % 2
    if len(head) < _HEAD_LINES or width > _MOST_ARROW_COLUMNS or is_padded or ends_in_quotes:
        return None
    odd_rows: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd_rows.append(row)
        return "skip" if len(odd_rows) < _HEAD_LINES else "error"

    names = [str(column) for column in range(width)]
    try:
        body = pyarrow.csv.read_csv(
            pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=2**22, skip_rows=len(head), column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    # A quote that is never closed makes one cell of the rest of the file.
    unclosed = any(row.text.count('"') % 2 for row in odd_rows) or (len(body) and "\n" in body[-1][-1].as_py())
    last_rows = range(len(head) + len(body) - _HEAD_LINES, len(head) + len(body) + _HEAD_LINES + 1)
    if unclosed or any(row.number not in last_rows for row in odd_rows):
        return None
    parts = [_as_arrow(_grid(head, separator, path.name))]
    start = 0
    for skipped, row in enumerate(odd_rows):
        stop = row.number - 1 - len(head) - skipped
        parts += [body[start:stop], _as_arrow(_grid([row.text], separator, path.name))]
        start = stop
    whole = pa.concat_tables([*parts, body[start:]], promote_options="default")
    columns = [column.fill_null("") if column.null_count else column for column in whole.columns]
    return pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))), copy=False)


def _as_arrow(grid: pd.DataFrame) -> pa.Table:
    return pa.table({str(column): pa.array(grid[column], pa.string()) for column in grid})
