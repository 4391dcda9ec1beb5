"""A column's numbers in the unit that an analysis needs. A unit is understood or refused, never dropped."""

import datetime
import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..core import Floats, InputError
from .entries import is_number
from .units import COUNT_WORDS, FRAMES, HOURS, clock_hours, hours_in, split_time
from .values import arrow_numbers, distinct_values

if TYPE_CHECKING:
    from .table import Table

_SHARE_WORDS = frozenset(
    ["fraction", "frac", "share", "proportion", "probability", "prob", "0", "1", "to", "of", "parent"]
)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")


def scale_of(table: "Table", column: str, expected: str) -> tuple["Table", float]:
    """What a column's numbers must be multiplied by, and the table with any percent signs taken off them."""
    unit = table.unit(column)
    percent = unit.percent
    if expected == "share" and table.holds_words(column):
        texts = table.frame[column].astype(str).str.strip()
        signed = texts.str.endswith("%")
        if signed.any() and not texts[~signed].map(is_number).any():
            percent = True
            table = table.with_frame(texts.str.removesuffix("%").to_frame(), [column])
    if percent and expected == "count":
        raise table.error(
            "these are percentages, and numbers are needed. Multiply them by their totals, "
            "or name another column in columns=.",
            column=column,
        )
    understood = COUNT_WORDS | _SHARE_WORDS if expected == "share" else COUNT_WORDS
    unknown = [word for word in unit.others if word not in understood]
    if expected == "any":
        unknown = [word for word in unknown if re.fullmatch(r"log\d*|ln", word)]
    elif unit.time and re.search(rf"[(\[].*\b{unit.time}\b", column.casefold()) and column not in table.units:
        unknown.append(unit.time)
    if unknown:
        raise _unknown_unit(table, column, " ".join(unknown), "x1000")
    scale = unit.factor / 100 if percent and expected == "share" else unit.factor
    if scale != 1:
        table.log.explain(f"{column!r} × {scale:,.10g}")
    return table, scale


def read_rates(table: "Table", column: str, wanted: str) -> Floats:
    """Rates per `wanted` unit of time."""
    unit = table.unit(column)
    if unknown := [word for word in unit.others if word not in {*COUNT_WORDS, "site", "mutations", "edits"}]:
        raise _unknown_unit(table, column, " ".join(unknown), f"1/{wanted}")
    if unit.percent or (unit.time and not unit.per_time):
        raise _unknown_unit(table, column, "%" if unit.percent else str(unit.time), f"1/{wanted}")
    scale = unit.factor / _length_in(table, column, unit.time, wanted)
    table.log.explain(f"{column!r} per {wanted}" + ("" if scale == 1 else f" (× {scale:.6g})"))
    return table.plain_numbers(column) * scale


def read_times(table: "Table", column: str, wanted: str, frame_interval: float | None, dates: bool) -> Floats:
    """Times in the `wanted` unit. A value's own unit comes first, then the header's, then `wanted`."""
    unit = table.unit(column)
    unknown = [word for word in unit.others if word.removesuffix("s") != wanted.casefold().removesuffix("s")]
    if unknown or unit.percent or unit.per_time:
        raise _unknown_unit(table, column, " ".join(unknown) or column, wanted)
    if unit.time in FRAMES and wanted not in FRAMES:
        if frame_interval is None:
            advice = f"Convert them to {wanted}, or pass frame_interval= where the analysis has it."
            raise table.error(f"frames are not times. {advice}", column=column)
        length = frame_interval
    else:
        length = _length_in(table, column, unit.time, wanted)
    length *= unit.factor
    series = table.frame[column]
    if pd.api.types.is_numeric_dtype(series) or arrow_numbers(series) is not None:
        _explain_times(table, column, {unit.time or wanted: length}, wanted)
        return table.plain_numbers(column) * length

    codes, distinct = distinct_values(series)
    if dates and any(map(_is_timestamp, distinct)):
        distinct = _since_first(table, column, distinct)
    numbers: list[Any] = []
    lengths = {}  # of each unit that is met, in the wanted one
    own_units = []
    for position, value in enumerate(distinct):
        number, own_unit = split_time(value) if isinstance(value, str) else (value, None)
        if (hours := clock_hours(value, unit.clock)) is not None:
            number = hours
            own_unit = "h"
        elif isinstance(value, str) and re.fullmatch(r"\d+:\d\d|[\d.]+\s*m", value.strip()):
            raise _unclear_time(table, column, value, int((codes == position).argmax()))
        numbers.append(number)
        own_units.append(own_unit)
        lengths[own_unit] = _length_in(table, column, own_unit, wanted) if own_unit else length
    values = table.parse(column, codes, numbers)
    is_bare = np.array([own_unit is None for own_unit in own_units] + [False])[codes] & (np.abs(values) > 0)
    if unit.time is None and is_bare.any() and len(set(lengths.values())) > 1:
        problem = "this time has no unit, and others have one. Give every time its unit, or put one in the header."
        raise table.error(problem, row=is_bare.argmax(), column=column)
    used = {name or unit.time or wanted: size for name, size in lengths.items() if name or is_bare.any()}
    _explain_times(table, column, used, wanted)
    return values * np.array([*(lengths[own_unit] for own_unit in own_units), 1.0])[codes]


def _length_in(table: "Table", column: str, unit: str | None, wanted: str) -> float:
    """The length of one `unit` in the `wanted` one; 1 where no unit is given."""
    if unit is None or unit.removesuffix("s") == wanted.removesuffix("s"):
        return 1.0
    wanted_hours = hours_in(wanted)
    if wanted_hours is None or unit not in HOURS:
        raise table.error(f"its unit, {unit}, cannot be turned into {wanted!r}. Check time_unit=.", column=column)
    return HOURS[unit] / wanted_hours


def _explain_times(table: "Table", column: str, lengths: dict[str, float], wanted: str) -> None:
    units = [name if length == 1 else f"{name} (× {length:.6g} to {wanted})" for name, length in lengths.items()]
    table.log.explain(f"{column!r} in the unit {', '.join(units) or wanted}")


def _is_timestamp(value: Any) -> bool:
    return isinstance(value, datetime.date) or bool(isinstance(value, str) and _TIMESTAMP.fullmatch(value.strip()))


def _since_first(table: "Table", column: str, distinct: list[Any]) -> list[Any]:
    try:
        moments = {value: pd.Timestamp(value) for value in distinct if _is_timestamp(value)}
        first = min(moments.values())
    except (ValueError, TypeError) as error:
        raise table.error(f"a date cannot be read: {error}.", column=column) from error
    table.log.explain(f"{column!r} as the time since {first}")
    return [moments[value] - first if value in moments else value for value in distinct]


def _unclear_time(table: "Table", column: str, value: str, row: int) -> InputError:
    if ":" in value:
        advice = f"Pass qw.read_table(path, units={{{column!r}: 'h:mm'}}), or 'mm:ss'."
    else:
        advice = "Write 'min' or 'mo' in place of 'm', or name another column in columns=."
    return table.error(f"{value!r} can be read in two ways. {advice}", row=row, column=column)


def _unknown_unit(table: "Table", column: str, unit: str, example: str) -> InputError:
    return table.error(
        f"the unit {unit!r} is not understood here. Convert the column, or say what it means with "
        f"qw.read_table(path, units={{{column!r}: {example!r}}}); '' means that the numbers are right as they stand.",
        column=column,
    )
