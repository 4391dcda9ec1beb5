"""Rows and columns that are not data: row numbers, totals and averages."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..core import Floats, InputError, listing, remark
from .entries import as_name, header_key, is_word
from .table import Table

_TOTALS = ("total", "totals", "grand total", "subtotal", "sum")
_TOTAL = re.compile(r"(grand |sub)?totals?( (cells?|counts?|reads|umis?|number|clones))?:?|sum:?", re.IGNORECASE)
# These may also be names, as ALL is a leukaemia's, so their values must bear them out.
_SUMMARY = re.compile(
    r"|all|overall|margins?|\(all\)|(row|col)?[ _.]?(sums?|totals?|means?)|average|avg|median|sd|stdev|std|sem|"
    r"total .*|min|max|count|n|gesamt|summe|σ",
    re.IGNORECASE,
)
_AVERAGE = re.compile(r"(mean|average|median):?", re.IGNORECASE)
# What pandas, base R and readr call a column that had no header.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|Unnamed\.\.\d+|\.\.\.\d+|__index_level_\d+__")
_COUNTER = re.compile(r"X(\.\d+)?|V1|index|Index|level_0|[Rr]ow|row_?(id|number|nr)|#|No\.|Nr\.?")
# What Seurat and scanpy add to a table of cells, as `header_key` spells it.
_TOOLKIT = re.compile(
    r"(ncount|nfeature|percent(mt|mito|ribo)|pctcounts|ngenes|totalcounts|log1p|leiden|louvain|seurat|predicted|dpt).*"
    r"|.*(snnres\d+|pseudotime)|(orig)?ident|phase|(s|g2m|doublet)score|(umap|tsne)\d"
)
_MOST_COLUMNS_CHECKED = 50
_MOST_ROWS_SUMMED = 200_000  # a longer table comes from a program, which would label its totals


def with_one_index(table: Table) -> Table:
    """The table with at most one column of row names or row numbers, first and headed ""."""
    leading = 0
    while leading < len(table.columns) - 1 and _is_index(table, leading):
        leading += 1
    if not leading:
        return table
    frame = table.frame
    with_names = [j for j in range(leading) if any(map(is_word, frame.iloc[:20, j]))]
    if len(with_names) > 1:  # the levels of an index that had no names
        return table
    kept = with_names[0] if with_names else leading - 1
    if leading > 1:
        table.log.aside.append(f"the row numbers in {listing(table.columns[j] for j in range(leading) if j != kept)}")
        frame = frame.iloc[:, [kept, *range(leading, frame.shape[1])]]
    return table.with_frame(frame, ["", *frame.columns[1:]])


def _is_index(table: Table, position: int) -> bool:
    header = table.columns[position]
    if _UNNAMED.fullmatch(header):
        return True
    if not _COUNTER.fullmatch(header):
        return False
    texts = [as_name(value) for value in table.frame.iloc[:1000, position]]
    if not all(text.isdecimal() for text in texts[:-1]) or len(set(texts)) < len(texts):
        return False
    steps = np.diff([int(text) for text in texts if text.isdecimal()])
    # X may be a cell type or a coordinate, and V1 a site, so these must count the rows.
    return not header.startswith(("X", "V")) or bool(len(steps) > 1 and (steps == 1).all() and texts[0] in "01")


def without_total_rows(table: Table) -> Table:
    """The table less the rows that are called totals, and the last rows if they sum up those above."""
    end = len(table)
    for start in range(max(2, end - 4), end):
        if all(_is_summary(table, row, start) for row in range(start, end)):
            end = start
            break
    dropped = np.arange(len(table)) >= end
    spellings = [spelling for word in _TOTALS for spelling in {word, word.capitalize(), word.title(), word.upper()}]
    for position in range(min(3, len(table.columns))):
        column = table.frame.iloc[:, position]
        if not pd.api.types.is_numeric_dtype(column) and column.dtype.kind not in "mM":
            dropped |= column.isin(spellings).to_numpy(dtype=bool)
    if not dropped.any() or dropped.all():
        return table
    rows = np.flatnonzero(dropped)
    if len(rows) == 1:
        text = f"row {table.frame.index[rows[0]]} ({_row_label(table, rows[0])!r}) is not data and was left out."
    else:
        text = f"the rows {listing(table.frame.index[rows])} are totals or averages, and were left out."
    table.log.note(remark("left_out", text).about(table.label))
    return table.rows(slice(end) if rows[0] == end else ~dropped)


def _row_label(table: Table, row: int) -> str:
    cells = table.frame.iloc[row, :3].tolist()
    return next((as_name(cell) for cell in cells if is_word(cell)), "")


def _is_summary(table: Table, row: int, n_data_rows: int) -> bool:
    label = _row_label(table, row)
    if _TOTAL.fullmatch(label) or _AVERAGE.fullmatch(label):
        return True
    has_names = any(map(is_word, table.frame.iloc[0, :3]))
    is_labelled = bool(_SUMMARY.fullmatch(label) and (label or has_names))
    if not is_labelled and len(table) > _MOST_ROWS_SUMMED:
        return False
    matches = 0
    for header in table.columns[:_MOST_COLUMNS_CHECKED]:
        if header == "" or is_word(table.frame[header].iloc[row]):
            continue
        values = _numbers_or_none(table, header, row, n_data_rows)
        if values is None:
            continue
        above, value = values
        if np.isclose(value, _summaries(above, is_labelled), rtol=0.01 if label and is_labelled else 1e-6).any():
            # A sum of one or two numbers, or the mean of equal ones, is met by chance.
            if is_labelled or (np.count_nonzero(above) > 2 and np.ptp(above) > 0):
                matches += 1
        else:
            return False
    if not is_labelled:
        return matches >= 3
    return matches >= (1 if label else 2)


def _numbers_or_none(table: Table, header: str, row: int, n_data_rows: int) -> tuple[Floats, float] | None:
    """A column's numbers in the rows of data, and that in a later row; None if either is lacking."""
    try:
        (value,) = table.rows(slice(row, row + 1)).plain_numbers(header)
        if np.isnan(value):
            return None
        above = table.rows(slice(n_data_rows)).plain_numbers(header)
    except InputError:
        return None
    above = above[np.isfinite(above)]
    return (above, value) if len(above) > 1 else None


def _summaries(values: Floats, is_labelled: bool) -> list[float]:
    usual = [values.sum(), values.mean()]
    if not is_labelled:
        return usual
    spread = values.std(ddof=1)
    return [*usual, np.median(values), spread, spread / np.sqrt(len(values)), values.min(), values.max(), len(values)]


def is_total(name: str) -> bool:
    """Whether a name can only be that of a total or an average."""
    return bool(_TOTAL.fullmatch(name.replace("_", " ")) or _AVERAGE.fullmatch(name))


def is_summary_name(name: str) -> bool:
    """Whether a name may be that of a total or an average, as "All" is."""
    return is_total(name) or bool(name and _SUMMARY.fullmatch(name))


def is_toolkit_column(header: str) -> bool:
    """Whether Seurat or scanpy adds a column of this name."""
    return bool(_TOOLKIT.fullmatch(header_key(header)))


def summary_columns(columns: Mapping[str, Floats]) -> list[str]:
    """Which columns of counts are the sum or the mean of the others, row by row, whatever they are called."""
    by_name = [name for name in columns if is_total(name)]
    rest = [name for name in columns if name not in by_name]
    suspects = [name for name in rest if is_summary_name(name)]
    # A sum and a mean often stand side by side, so each must be compared with the data without the other.
    for group in (suspects, rest[-2:], *([name] for name in rest)):
        data = [columns[name] for name in rest if name not in group]
        if group and all(_sums_up(columns[name], data, name in suspects) for name in group):
            return [*by_name, *group]
    return by_name


def _sums_up(values: Floats, data: list[Floats], is_suspect: bool) -> bool:
    if len(data) < 2 or np.ptp(values) == 0:
        return False
    if not is_suspect and (np.count_nonzero(values) < 3 or any(np.array_equal(values, other) for other in data)):
        return False
    total = np.sum(data, axis=0)
    rounding = 0.051 if is_suspect else 0.0051
    return np.allclose(values, total, rtol=1e-5) or np.allclose(
        values, total / len(data), 1e-5, rounding * (total >= 1)
    )
