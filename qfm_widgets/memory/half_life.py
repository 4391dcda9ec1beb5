"""The reporter's half-life, from its decay after transcription is blocked."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize_scalar
from scipy.special import ndtri, stdtrit

from ..core import Floats, InputError, check_number
from ..io import TableLike, check_roles, read_table
from .headers import VALUE_HEADERS
from .summaries import QUANTILES, with_level

STABLE = "stable"
# An unknown half-life is log-normal about a tenth of a trace, as the paper's are. With this SD of its log, the range
# from a hundredth of a trace to a whole one has 95%.
_UNKNOWN_SHARE = 0.1
_UNKNOWN_SD = 1.2


def checked_half_life(given: Any) -> float | tuple[float, float] | str | None:
    """A half-life as `settings` holds it: hours, a 90% interval, "stable", or None for unknown."""
    if isinstance(given, xr.Dataset):
        given = (given["low"].item(), given["high"].item())
    if isinstance(given, tuple | list):
        ends = [check_number("half_life", end, 0, above=True) for end in given]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise InputError(f"An uncertain half_life is its lower and its upper bound in hours, not {given!r}.")
        return ends[0], ends[1]
    if given is None:
        return None
    if np.ndim(given) == 0 and given in (STABLE, math.inf):
        return STABLE
    return check_number("half_life", given, 0, above=True)


def half_life_prior(half_life: float | tuple[float, float] | str | None, cycle: float) -> tuple[float, float]:
    """Its median in hours, and the SD of its log."""
    if half_life is None:
        return _UNKNOWN_SHARE * cycle, _UNKNOWN_SD
    if isinstance(half_life, str):
        return cycle, 0.0  # growth and division halve a stable reporter once a cycle
    if isinstance(half_life, tuple):
        low, high = half_life
        return math.sqrt(low * high), math.log(high / low) / (2 * ndtri(QUANTILES[-1]))
    return half_life, 0.0


def fit_half_life(decay: TableLike, *, background: bool = False, columns: dict[str, str] | None = None) -> xr.Dataset:
    """How fast does the reporter decay once transcription is blocked? Fit one exponential.

    Parameters
    ----------
    decay : table
        `time` (h), `value` and, if there are several, `cell`. Each cell has its own start.
    background : bool
        Whether each cell also decays to a floor of its own.
    columns : dict, optional
        Your own headers for the roles "time", "value" and "cell".

    Returns
    -------
    Dataset
        `half_life` and its 90% interval (`low`, `high`), in hours. The interval comes from the spread between the
        cells if there are three or more. `fit` takes the whole Dataset as an uncertain `half_life`.

    Examples
    --------
    >>> round(fit_half_life({"time": [0, 1, 2, 3], "value": [800, 400, 200, 100]})["half_life"].item(), 3)
    1.0
    """
    check_roles(columns, ("time", "value", "cell"))
    table = read_table(decay, label="decay")
    values = table.numbers(table.column(*VALUE_HEADERS, columns=columns), blank=True, unit="any")
    table = table.rows(~np.isnan(values))
    values = values[~np.isnan(values)]
    times = table.times(table.time_column("time", "t", "hours", columns=columns), "h", dates=True)
    column = table.find("cell", "replicate", "sample", given=(columns or {}).get("cell"))
    cell = pd.factorize(table.names(column))[0] if column else np.zeros(len(table), dtype=int)
    per_cell = 2 if background else 1  # parameters
    if not len(times) or pd.Series(times).groupby(cell).nunique().min() < per_cell + 2:
        raise table.error(f"each cell needs values at {per_cell + 2} or more times.")
    times = times - pd.Series(times).groupby(cell).transform("min").to_numpy()

    def levelled(each: Floats) -> Floats:
        return each - (np.bincount(cell, each) / np.bincount(cell))[cell] if background else each

    def misses(log_half_life: float) -> Floats:
        curve = levelled(np.exp2(-times / np.exp(log_half_life)))
        data = levelled(values)
        return data - curve * (np.bincount(cell, curve * data) / np.bincount(cell, curve**2))[cell]

    bounds = np.log(times.max() * np.array([1e-2, 50]))
    best = minimize_scalar(lambda x: np.sum(misses(x) ** 2), bounds=bounds, options={"xatol": 1e-8}).x
    if np.abs(best - bounds).min() < 0.01 or not np.ptp(values):
        raise table.error("the values do not decay within these times. Keep only the times after the block.")
    left = misses(best)
    slope = (misses(best + 1e-5) - misses(best - 1e-5)) / 2e-5
    cells = cell.max() + 1
    if cells >= 3:
        freedom = cells - 1
        spread = np.sum(np.bincount(cell, left * slope) ** 2) * cells / (cells - 1)
    else:
        freedom = len(left) - cells * per_cell - 1
        spread = left @ left / freedom * (slope @ slope)
    reach = stdtrit(freedom, QUANTILES[-1]) * np.sqrt(spread) / (slope @ slope)
    ends = {"half_life": best, "low": best - reach, "high": best + reach}
    return with_level(xr.Dataset({name: ((), np.exp(value), {"units": "h"}) for name, value in ends.items()}))
