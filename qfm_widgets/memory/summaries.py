"""Intervals, from draws or from leaving out one family at a time."""

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from ..core import Floats

LEVEL = 0.9  # of every interval
QUANTILES = (0.05, 0.5, 0.95)


def with_level(table: xr.Dataset) -> xr.Dataset:
    """Mark the ends of the intervals with their level."""
    ends = [name for name in table if str(name).endswith(("low", "high"))]
    return table.assign({name: table[name].assign_attrs(level=LEVEL) for name in ends})


def summarise(draws: xr.Dataset) -> xr.Dataset:
    """Each variable's `mean`, `sd`, `median` and 90% interval (`low`, `high`), over `parameter`."""
    values = np.array([variable.to_numpy().ravel() for variable in draws.values()])
    low, median, high = np.quantile(values, QUANTILES, axis=1)
    columns = {"mean": values.mean(axis=1), "sd": values.std(axis=1), "low": low, "median": median, "high": high}
    variables = {name: ("parameter", column) for name, column in columns.items()}
    return with_level(xr.Dataset(variables, {"parameter": list(draws)}))


def jackknife_reach(without_each: Floats) -> float:
    """Half the width of the interval, from the estimates that each leave out one independent group."""
    count = len(without_each)
    return float(stdtrit(count - 1, QUANTILES[-1]) * np.sqrt((count - 1) * without_each.var()))
