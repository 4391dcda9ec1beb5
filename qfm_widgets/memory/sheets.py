"""The wide sheets that labs keep: two neighbouring columns for each pair, and a row for each frame."""

from collections import Counter

import numpy as np

from ..core import Floats, Names, listing, remark
from ..io import Table
from ..io.entries import as_name, header_key, is_number, is_word
from ..io.margins import is_summary_name, is_total
from ..io.units import HOURS, clock_hours, unit_of
from .timing import NEEDS_INTERVAL
from .traces import check_size

HEAD_ROWS = 50
_FEWEST_TO_ORDER = 20  # columns; among fewer, neighbours may be alike by chance
_TRACKER_HEADERS = {"id", "trackid", "spotid", "cellid", "parent", "parentid", "motherid", "root", "positionx", "x"}


def read_sheet(table: Table, interval: float | None) -> tuple[Floats, float]:
    """The values as (pair, cell, frame), and the frame interval in hours. Zeros and blanks are both no value."""
    body, headers = _body(table)
    check_size(len(body.columns) // 2, len(body))
    summaries = [column for column in body.columns if _is_summary(headers[column])]
    if summaries:
        text = f"The columns {listing(headers[column] for column in summaries)} are not cells, and were left out."
        table.log.note(remark("left_out", text))
    values = {column: _column(body, column, headers[column]) for column in body.columns if column not in summaries}
    filled = [column for column in values if not np.isnan(values[column]).all()]
    _check_orientation(table, np.array([values[column] for column in filled], ndmin=2))
    first_frame = np.array([values[column][0] for column in filled])
    if len(filled) > 5 and _counts_up(first_frame) and first_frame[1] - first_frame[0] == 1:
        table.log.note(remark("left_out", f"Row {body.frame.index[0]} numbers the columns, and was left out."))
        values = {column: frames[1:] for column, frames in values.items()}
    while filled and _counts_up(values[filled[0]]):
        column = filled.pop(0)
        table.log.note(remark("left_out", f"The column {column!r} counts the frames or times, and was left out."))
        interval = _stated_interval(body, column, headers[column], values[column], interval)
    _check_partners(table, list(values), filled)
    sheet = np.array([values[column] for column in filled])
    sheet[sheet == 0] = np.nan
    if interval is None:
        raise table.error(f"a sheet with two columns a pair does not say how far apart its rows are. {NEEDS_INTERVAL}")
    table.assign_role("cells, two to a pair", filled)
    table.log.explain("each row as a frame; 0 and blanks as no value")
    return sheet.reshape(len(filled) // 2, 2, -1), interval


def _body(table: Table) -> tuple[Table, dict[str, str]]:
    """The rows of numbers, and the last text above each column."""
    cells = table.frame.to_numpy(dtype=object)
    filled = np.flatnonzero((cells != "").any(axis=1))
    first = next((row for row in filled if row >= HEAD_ROWS or not _is_heading(cells[row])), None)
    if first is None:
        raise table.error("it has no numbers. Give the columns pair, cell, time and value, or two columns a pair.")
    headers = {column: column for column in table.columns}
    for row in cells[:first]:
        headers |= {column: as_name(text) for column, text in zip(table.columns, row, strict=True) if text != ""}
    keys = Counter(header_key(text) for text in [*table.columns, *cells[:first].ravel()])
    if tracked := sorted(key for key in _TRACKER_HEADERS if keys[key] == 1):
        raise table.error(
            f"with the columns {listing(tracked)} it looks like a tracker's export, not like two columns a pair. "
            "Pass columns={'cell': ..., 'parent': ..., 'time': ..., 'value': ...}, or its table of parents as lineage=."
        )
    if (filled < first).any():
        table.log.aside.append(f"the text above row {table.frame.index[first]}")
    filled = filled[filled >= first]
    if (gaps := np.diff(filled) > 1).any():
        problem = "the row is empty. Delete it, or fill it with zeros if that frame was lost."
        raise table.error(problem, row=filled[gaps.argmax()] + 1)
    return table.rows(filled), headers


def _is_heading(row: Names) -> bool:
    return 2 * sum(map(is_word, row)) > (row != "").sum()


def _is_summary(header: str) -> bool:
    return (
        is_total(header) or header.casefold() in ("sd", "sem", "std") or (len(header) > 3 and is_summary_name(header))
    )


def _column(body: Table, column: str, header: str) -> Floats:
    """A column's numbers, with clock times in hours."""
    first = body.frame[column].iloc[0]
    if not is_number(first) and clock_hours(first, None) is not None:
        return body.times(column, "h")
    return body.checked(column, body.plain_numbers(column), blank=True) * unit_of(header).factor


def _stated_interval(body: Table, column: str, header: str, times: Floats, given: float | None) -> float | None:
    """The frame interval, from a column of times if it states their unit."""
    is_clock = not is_number(body.frame[column].iloc[0])
    hours = 1.0 if is_clock else HOURS.get(unit_of(header).time or "")
    if hours is None:
        return given
    stated = float(f"{hours * np.diff(times).mean():.12g}")
    if given is not None and not np.isclose(given, stated, rtol=0.02):
        problem = f"its times are {stated:.4g} h apart, but frame_interval is {given:.4g} h. Correct one of them."
        raise body.error(problem, column=column)
    return given or stated


def _check_partners(table: Table, columns: list[str], filled: list[str]) -> None:
    """Empty columns may stand between pairs, but not within one."""
    place = {column: position for position, column in enumerate(columns)}
    alone = [
        first for first, second in zip(filled[::2], filled[1::2], strict=False) if place[second] > place[first] + 1
    ]
    if alone or len(filled) % 2 or not filled:
        problem = "a cell has no partner here. A sheet with no header has two neighbouring columns for each pair."
        raise table.error(problem, column=columns[place[alone[0]] + 1] if alone else table.columns[-1])


def _check_orientation(table: Table, sheet: Floats) -> None:
    """`sheet` is (cell, frame). A cell changes less from frame to frame than it differs from another pair's cell."""
    sheet = np.where(sheet == 0, np.nan, sheet)
    in_time = np.abs(np.diff(sheet, axis=1))
    between_pairs = np.abs(sheet[2:] - sheet[:-2])
    if np.isnan(in_time).all() or np.isnan(between_pairs).all():
        return
    # Were the rows cells, the columns would be frames, and neighbouring ones more alike than those far apart.
    far_apart = np.abs(sheet[len(sheet) // 2 :] - sheet[: len(sheet) - len(sheet) // 2])
    is_smooth_across = np.nanmedian(between_pairs) < 0.5 * np.nanmedian(in_time)
    is_ordered_across = len(sheet) >= _FEWEST_TO_ORDER and not np.isnan(far_apart).all()
    if is_smooth_across or (
        is_ordered_across and np.nanmedian(between_pairs) < min(np.nanmedian(in_time), 0.8 * np.nanmedian(far_apart))
    ):
        raise table.error(
            "the values change more smoothly along the rows than down the columns, so each row seems to be a "
            "cell. Turn the sheet round, so that it has a column for each cell and a row for each frame; "
            "or if its rows are named, pass their parents as lineage=."
        )


def _counts_up(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps.mean(), rtol=0.15, atol=0))
