"""The reporter's half-life, from its decay after transcription is blocked."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from ..io import TableLike, check_roles, read_table
from .posterior.kalman import Floats
from .reading import VALUE_HEADERS


def fit_half_life(decay: TableLike, *, background: bool = False, columns: dict[str, str] | None = None) -> xr.Dataset:
    """Fit one exponential to `time` (h), `value` and, if there are several, `cell`. Each cell has its own start.

    With `background`, each also decays to a floor of its own. Returns `half_life` and its 90% interval (`low`,
    `high`), which comes from the spread between the cells if there are three or more.

    >>> round(fit_half_life({"time": [0, 1, 2, 3], "value": [800, 400, 200, 100]})["half_life"].item(), 3)
    1.0
    """
    check_roles(columns, ("time", "value", "cell"))
    table = read_table(decay, label="decay")
    values = table.numbers(table.column(*VALUE_HEADERS, columns=columns), blank=True, unit="any")
    table, values = table.rows(~np.isnan(values)), values[~np.isnan(values)]
    times = table.times(table.time_column("time", "t", "hours", columns=columns), "h", dates=True)
    column = table.find("cell", "replicate", "sample", given=(columns or {}).get("cell"))
    cell = pd.factorize(table.names(column))[0] if column else np.zeros(len(table), dtype=int)
    if not len(times) or pd.Series(times).groupby(cell).nunique().min() < 3 + background:
        raise table.error(f"each cell needs values at {3 + background} or more times.")
    times = times - pd.Series(times).groupby(cell).transform("min").to_numpy()

    def levelled(each: Floats) -> Floats:
        return each - (np.bincount(cell, each) / np.bincount(cell))[cell] if background else each

    def misses(log_half_life: float) -> Floats:
        curve, data = levelled(np.exp2(-times / np.exp(log_half_life))), levelled(values)
        return data - curve * (np.bincount(cell, curve * data) / np.bincount(cell, curve**2))[cell]

    bounds = np.log(times.max() * np.array([1e-2, 50]))
    best = minimize_scalar(lambda x: np.sum(misses(x) ** 2), bounds=bounds, options={"xatol": 1e-8}).x
    if np.abs(best - bounds).min() < 0.01 or not np.ptp(values):
        raise table.error("the values do not decay within these times. Keep only the times after the block.")
    left, slope, cells = misses(best), (misses(best + 1e-5) - misses(best - 1e-5)) / 2e-5, cell.max() + 1
    if cells >= 3:
        freedom, spread = cells - 1, np.sum(np.bincount(cell, left * slope) ** 2) * cells / (cells - 1)
    else:
        freedom = len(left) - cells * (1 + background) - 1
        spread = left @ left / freedom * (slope @ slope)
    reach = stdtrit(freedom, 0.95) * np.sqrt(spread) / (slope @ slope)
    ends = {"half_life": best, "low": best - reach, "high": best + reach}
    return xr.Dataset({name: ((), np.exp(value), {"units": "h"}) for name, value in ends.items()})
