"""Where the table lies in a grid: under which header, and between which title and footnotes."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from ..core import Bools, InputError, Ints, Names, listing, remark
from .entries import as_name, header_key, is_number, is_word, stem
from .receipt import Receipt

_HEAD_ROWS = 60  # the header is looked for in these, and judged against the rows under it
_MOST_HEADER_ROWS = 4  # as TrackMate writes
_FENCE = re.compile(r"(```|~~~)\w*")
_UNIT = re.compile(r"[(\[].*[)\]]")
# Words that head a column and name nothing in it.
_HEADERS = frozenset(
    "cell cells cellbc cellid cellname barcode type celltype clone cloneid lineage sample site allele "  # noqa: SIM905
    "character state parent source target from to id name cluster time day pair family".split()
)


class NoHeaderError(InputError):
    """The first row of a file is data."""


def find_table(grid: pd.DataFrame, header_row: int | None, label: str, receipt: Receipt) -> pd.DataFrame:
    """The rows of data under their headers. The index of `grid` and of the result holds the file's row numbers."""
    grid = _without(grid, _rows_where(grid, lambda column, _: _is_empty(column)))
    if grid.empty:
        return pd.DataFrame()
    head = _as_text(grid.head(_HEAD_ROWS) if header_row is None else grid.loc[header_row:].head(_HEAD_ROWS))
    if header_row is None:
        top = _first_header_row(head)
        headers, depth = _headers(head[top:])
        _check_header(head[top : top + depth], head[top + depth :], f"{label}, row {grid.index[top]}")
    elif header_row in grid.index:
        top = grid.index.get_loc(header_row)
        headers = head[0].tolist()
        depth = 1
    else:
        raise InputError(f"{label} has nothing in row {header_row}. Rows are counted from 1 in header_row=.")
    if top:
        receipt.aside.append(f"the text above row {grid.index[top]}")
    if depth > 1:
        receipt.explain(f"rows {grid.index[top]} to {grid.index[top + depth - 1]} are the header")
    body = _without_footnotes(grid.iloc[top + depth :], sum(map(bool, headers)), label, receipt)
    written = grid.iloc[top].tolist()
    if len(repeats := _rows_where(body, lambda column, position: column == written[position])) and len(headers) > 1:
        receipt.aside.append(f"the header again in row {listing(body.index[repeats], 3)}")
        body = _without(body, repeats)
    used = [j for j, header in enumerate(headers) if header or not _is_empty(body.iloc[:, j]).all()]
    headers = [headers[j] for j in used]
    body = body if len(used) == body.shape[1] else body.iloc[:, used]
    if _lacks_corner(headers, body):
        headers = ["", *headers[:-1]]
    body.columns = pd.Index(headers, dtype=object)
    return body


def _as_text(rows: pd.DataFrame) -> Names:
    return np.vectorize(as_name, otypes=[object])(rows.to_numpy(dtype=object))


def _is_empty(column: pd.Series) -> Bools:
    return column.isin(["", " ", "  ", "\t", "\N{NO-BREAK SPACE}"]).to_numpy(dtype=bool)


def _rows_where(grid: pd.DataFrame, test: Callable[[pd.Series, int], Bools | pd.Series]) -> Ints:
    """The rows in which every cell passes. The first column settles nearly all, so a large table costs little."""
    rows = np.flatnonzero(np.asarray(test(grid.iloc[:, 0], 0), dtype=bool))
    for position in range(1, grid.shape[1]):
        if not len(rows):
            break
        rows = rows[np.asarray(test(grid.iloc[:, position].iloc[rows], position), dtype=bool)]
    return rows


def _without(grid: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    """The grid less some rows. Slices share a large grid's memory, where a mask would copy it."""
    if not len(rows):
        return grid
    if len(rows) > _HEAD_ROWS or len(grid) < 10_000:
        return grid.iloc[np.delete(np.arange(len(grid)), rows)]
    return pd.concat([grid.iloc[start:stop] for start, stop in zip([0, *rows + 1], [*rows, len(grid)], strict=True)])


def _first_header_row(head: Names) -> int:
    """The first row that is about as wide as the table, and is not a title or a comment."""
    rows = [row for row in range(len(head)) if not (head[row, 0].startswith("# ") or _FENCE.fullmatch(head[row, 0]))]
    if not rows:
        return 0
    filled = head != ""
    counts = filled.sum(axis=1)
    width = np.sort(counts[rows])[len(rows) // 2]
    first_column = filled[rows[len(rows) // 2 :]].any(axis=0).argmax()
    for row, following in pairwise(rows):
        if counts[row] >= width and not _is_preamble(head[row], head[following:]):
            return row
        if counts[row] > 1 and _completes(head[row], head[following], head[following + 1 :]):
            return row
        # pandas leaves the first cell of a header empty, and R's write.table leaves it out.
        if counts[row] == width - 1 and not _is_header(head[following], head[following + 1 :]):
            return row
        if counts[row] == width - 1 > 1 and not filled[row, first_column]:
            return row
    return rows[-1] if len(rows) > 1 and counts[rows[0]] < width else rows[0]


def _is_preamble(row: Names, rest: Names) -> bool:
    """Whether a row such as "Operator, Kim" stands above a row of well-known headers, and has none itself."""
    if _known_headers(row):
        return False
    return any(_known_headers(later) > 1 and not any(map(is_number, later)) for later in rest[:5])


def _known_headers(row: Names) -> int:
    return sum(header_key(cell) in _HEADERS for cell in row[:50])


def _numeric_columns(body: Names) -> Bools:
    """The columns that hold numbers and no words, judged by their first rows."""
    return np.array(
        [any(map(is_number, column)) and not any(map(is_word, column)) for column in body[:10].T], dtype=bool
    )


def _is_header(row: Names, body: Names) -> bool:
    """Whether a row has a well-known header, or a word over every column of numbers."""
    numeric = _numeric_columns(body)
    return bool(_known_headers(row) or (numeric.any() and all(map(is_word, row[numeric]))))


def _completes(upper: Names, lower: Names, body: Names) -> bool:
    """Whether `lower` names the columns that `upper` only groups, as under a merged cell."""
    used = (body != "").any(axis=0)
    groups = pd.Series(upper[used])
    grouped = (groups.duplicated(keep=False) | (groups == "")).to_numpy(copy=True)
    grouped[:1] = False
    names = lower[used][grouped]
    if not len(names) or not all(map(is_word, names)) or (body[:, used][:, grouped] == names).any():
        return False
    return bool(lower[used][0] in ("", upper[used][0]) or len(set(upper[used][1:]) - {""}) < (groups[1:] != "").sum())


def _headers(rows: Names) -> tuple[list[str], int]:
    """The headers that start at the first row, and the number of rows that they take."""
    for depth in range(2, min(_MOST_HEADER_ROWS, len(rows) - 1) + 1):
        units = rows[depth - 1]
        if any(map(is_number, units)):
            break
        if any(units) and all(_UNIT.fullmatch(unit) for unit in units if unit):
            return [f"{name} {unit}".strip() for name, unit in zip(rows[0], units, strict=True)], depth
    if len(rows) < 3 or not _completes(rows[0], rows[1], rows[2:]):
        return rows[0].tolist(), 1
    upper, lower = rows[:2]
    headers = [below or above for above, below in zip(upper, lower, strict=True)]
    named = [header for header in headers if header]
    if len(set(named)) < len(named):
        groups = pd.Series(upper).mask(upper == "").ffill().fillna("")
        headers = [" ".join(dict.fromkeys(pair)).strip() for pair in zip(groups, lower, strict=True)]
    if rows[2, 0] and not any(rows[2, 1:]):  # pandas gives the name of the index a row of its own
        return [rows[2, 0], *headers[1:]], 3
    return headers, 2


def _check_header(header_rows: Names, body: Names, place: str) -> None:
    """Refuse a header that looks like data, and a first row of data that looks like a header."""
    if len(header_rows) > 1 or not len(body):
        return
    used = (body != "").any(axis=0)
    header = header_rows[0, used]
    body = body[:, used]
    if not used.any():
        return
    if _looks_like_data(header, body):
        raise NoHeaderError(
            f"{place}: {listing(header, 4)} look like data, so the header seems to be missing. Add one, or pass "
            "qw.read_table(path, header=False). If this row is the header, pass qw.read_table(path, header_row=...)."
        )
    numeric = _numeric_columns(body[1:])
    if len(body) > 3 and numeric.sum() > 1 and all(map(is_word, body[0, numeric])):
        unlike_the_names = numeric[0] or stem(body[0, 0]) != stem(body[1, 0])
        if unlike_the_names and not (body[1:, numeric] == body[0, numeric]).any():
            raise InputError(
                f"{place}: this row and the next ({listing(body[0], 4)}) both look like headers. "
                "Delete one, or pass qw.read_table(path, header_row=...) with the number of the last header row."
            )


def _looks_like_data(header: Names, body: Names) -> bool:
    if header[0] == "" or _known_headers(header) or (header[-1] == "" and all(body[:, -1])):
        return False
    series = stem(header[0])
    if is_word(header[0]) and re.search("[#@]", series) and all(stem(name) == series for name in body[:3, 0]):
        return True
    recurring = (body == header).any(axis=0) & (header != "")
    numeric = _numeric_columns(body)
    numbers = header[numeric]
    if not len(numbers) or not all(is_number(cell) or cell == "" for cell in numbers):
        return bool(2 * recurring.sum() >= len(header) and not (body == header).all(axis=1).any())
    # Clusters and sites may be numbered, but then the numbers are whole and rise.
    rising = all(cell.isdecimal() for cell in numbers) and (np.diff([int(cell) for cell in numbers]) > 0).all()
    return not (rising and len(numbers) > 1)


def _without_footnotes(body: pd.DataFrame, width: int, label: str, receipt: Receipt) -> pd.DataFrame:
    """Cut the last rows while they hold only a sentence, a comment or the end of a code fence."""
    end = len(body)
    while end > 1:
        cells = [text for text in map(as_name, body.iloc[end - 1]) if text]
        text = " ".join(cells)
        is_sentence = len(cells) == 1 < width and text.count(" ") > 1
        is_comment = text.startswith("# ") or (len(cells) == 1 < width and text.startswith("#"))
        if _FENCE.fullmatch(text):
            receipt.aside.append("a code fence")
        elif is_sentence or is_comment:
            problem = f"row {body.index[end - 1]} ({listing([text])}) is not data and was left out."
            receipt.note(remark("left_out", problem).about(label))
        else:
            break
        end -= 1
    return body.iloc[:end]


def _lacks_corner(headers: list[str], body: pd.DataFrame) -> bool:
    """R's write.table gives no header to the row names, so its header is one cell short."""
    if len(headers) < 2 or headers[-1] or not all(headers[:-1]):
        return False
    # A stray remark beside the table also makes a column with no header, but fills little of it.
    return bool(_is_empty(body.iloc[:, -1]).mean() < 0.5 and not _is_empty(body.iloc[:, 0]).any())
