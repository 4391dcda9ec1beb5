"""What the posterior says: a summary of each rate, and bands for what an experiment would measure."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...core import checkpoint, stream
from ...core.diagnostics import rhat_and_ess
from .. import kernels
from ..kernels import WEIGHT, Floats
from ..likelihood import LEAST_SD, Likelihood
from ..model import CELL_TYPES, Model, Sequencing
from ..theory import MAX_CELLS, ORGANOIDS, Tail, rank_levels
from .target import Target

QUANTILES = (0.025, 0.5, 0.975)
_WIDEST_DETERMINED = 0.5  # of the prior's own 95% range
NEAR_LIMIT = 0.9  # of max_rate
_DRAWS = 2 * ORGANOIDS
_NOISE_STREAM = 9


def summarise(rates: Floats, best: Floats, names: list[str], max_rate: float) -> xr.Dataset:
    """Quantiles and diagnostics of draws (chain, draw, rate).

    A rate is `determined` if the data halve its range and bound it from above.
    """
    low, median, high = np.quantile(rates, QUANTILES, axis=(0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):  # a chain that never moved has no variance
        rhat, ess = rhat_and_ess(rates)
    kept = (high - low) / (0.95 * max_rate)
    determined = (kept < _WIDEST_DETERMINED) & (high < NEAR_LIMIT * max_rate)
    table = rate_table(names, best=best, median=median, low=low, high=high)
    others = {"rhat": rhat, "ess": ess, "prior_range_kept": kept, "determined": determined}
    return table.assign({name: ("parameter", values) for name, values in others.items()})


def rate_table(names: list[str], **columns: Floats) -> xr.Dataset:
    return xr.Dataset({k: ("parameter", v, {"units": "1/day"}) for k, v in columns.items()}, {"parameter": names})


def curve_ranks(labels: int) -> NDArray[np.int64]:
    """Ranks that are evenly spaced on a log axis."""
    return np.unique(np.geomspace(1, labels, 90).round().astype(np.int64))


def curve_days(model: Model, last_day: float) -> Floats:
    return np.union1d(np.linspace(0, last_day, 81), model.bounds[model.bounds <= last_day])


def predict(
    target: Target,
    likelihood: Likelihood,
    draws: Floats,
    sequencing: dict[float, Sequencing],
    last_day: float,
    seed: int,
) -> xr.Dataset:
    """Median and 95% bands over the posterior.

    `cells` is the mean organoid by `time`. `sizes` is the ranked lineage sizes of a new organoid by sequenced `day`,
    and `measured_sizes` adds the spread between replicates that the likelihood allows.
    """
    base, generator = likelihood.model, stream(seed, _NOISE_STREAM)
    ranks, times = curve_ranks(base.labels), curve_days(base, last_day)
    levels = rank_levels(tuple(ranks.tolist()), base.labels)
    cells = np.empty((_DRAWS, len(times), 3))
    sizes = np.full((_DRAWS, len(sequencing), len(ranks)), np.inf)
    for i, rates in enumerate(target.tables(draws[generator.choice(len(draws), _DRAWS)])):
        checkpoint()
        model = replace(base, rates=rates)
        kernels.fill_means(model.bounds, model.rates, times, cells[i])
        for j, (day, run) in enumerate(sequencing.items()):
            # Past the fitted days a draw may explode; it then counts as larger than all the others.
            if (cells[i, : np.searchsorted(times, day) + 1] <= MAX_CELLS / base.founders).all():
                sizes[i, j] = Tail.of(model, day, run).sizes(levels[:, i % ORGANOIDS])
    cells = base.founders * np.concatenate([cells, cells.sum(axis=2, keepdims=True)], axis=2)
    errors = np.array([_measurement_sd(likelihood, day, ranks) for day in sequencing])
    measured = sizes * np.exp(errors * generator.standard_normal((_DRAWS, 1, 1)))

    def band(values: Floats, *dims: str) -> tuple[tuple[str, ...], Floats, dict[str, str]]:
        quantiles = np.quantile(np.nan_to_num(values, nan=MAX_CELLS, posinf=MAX_CELLS), QUANTILES, axis=0)
        return ("quantile", *dims), quantiles, {"units": "cells"}

    return xr.Dataset(
        {
            "cells": band(cells, "time", "cell_type"),
            "sizes": band(sizes, "day", "rank"),
            "measured_sizes": band(measured, "day", "rank"),
        },
        {
            "quantile": list(QUANTILES),
            "time": times,
            "cell_type": [*CELL_TYPES, "total"],
            "day": list(sequencing),
            "rank": ranks,
        },
    )


def _measurement_sd(likelihood: Likelihood, day: float, ranks: NDArray[np.int64]) -> Floats:
    """The likelihood's error of ln size at each rank; on a day that was not fitted, the least error."""
    rows = np.flatnonzero(likelihood.rank_days == day)
    variance = (
        1 / likelihood.rank_targets[rows[0], WEIGHT] if len(rows) else np.full(len(likelihood.ranks), LEAST_SD**2)
    )
    return np.sqrt(np.interp(np.log(ranks), np.log(likelihood.ranks), variance) + likelihood.scale_sd**2)
