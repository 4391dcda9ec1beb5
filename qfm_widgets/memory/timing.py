"""From a column of times to whole frames."""

import numpy as np
import pandas as pd

from ..core import Floats, Ints
from ..io import Table
from ..io.entries import is_number

NEEDS_INTERVAL = "Pass frame_interval, in hours: 5 / 60 for a frame every 5 minutes."
_MOST_JITTER = 0.3  # frames; further from the grid, it is unclear which frame is meant
# No cell is filmed for three weeks from birth to division, so such times are in another unit.
_LONGEST_TRACE = 500  # hours


def as_frames(table: Table, column: str, times: Floats, trace: Ints, interval: float | None) -> tuple[Ints, float]:
    """Each row's frame, and the hours between frames. `trace` numbers each row's cell."""
    _check_clock(table, column, times, trace)
    interval = interval or _interval_of(table, times, trace)
    frames = np.rint(times / interval)
    if (off := np.abs(times / interval - frames) > _MOST_JITTER).any():
        problem = f"the time is not on the grid of one frame every {interval:.4g} h. {NEEDS_INTERVAL}"
        raise table.error(problem, row=off.argmax(), column=column)
    if (again := pd.DataFrame({"trace": trace, "frame": frames}).duplicated().to_numpy()).any():
        raise table.error("this cell already has a value at this time. Delete one of the rows.", row=again.argmax())
    return np.minimum(frames, 2**53).astype(int), interval


def check_unit(table: Table, column: str, cycle: float) -> None:
    """Refuse times with no unit that cannot be hours."""
    if cycle > _LONGEST_TRACE and table.unit(column).time is None and not table.holds_words(column):
        raise table.error(
            f"as hours, these times make a trace last {cycle:,.0f} h. Say what their unit is, "
            f"as in qw.read_table(path, units={{{column!r}: 'min'}}), or put it in the header.",
            column=column,
        )


def _check_clock(table: Table, column: str, times: Floats, trace: Ints) -> None:
    """Refuse times of day that pass midnight, which would put the end of a trace before its start."""
    steps = pd.Series(times).groupby(trace).diff().to_numpy()
    back = (steps < -20) & (steps > -24)
    is_in_order = (steps > 0).sum() > 3 * (steps < 0).sum()
    if is_in_order and back.any() and not is_number(table.frame[column].iloc[0]):
        problem = "the clock passes midnight here. Add the date to each time, or give the time since the start."
        raise table.error(problem, row=back.argmax(), column=column)


def _interval_of(table: Table, times: Floats, trace: Ints) -> float:
    """The usual step within a trace, averaged over all of them, since times are often rounded."""
    order = np.lexsort((times, trace))
    steps = np.diff(times[order])[np.diff(trace[order]) == 0]
    if not (steps := steps[steps > 0]).size:
        raise table.error("no cell has values at two times. Each row should be one cell at one time.")
    return float(f"{steps.sum() / np.rint(steps / np.quantile(steps, 0.25)).sum():.12g}")
