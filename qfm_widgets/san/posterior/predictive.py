"""Bands for what an experiment would measure, over the posterior."""

import numpy as np
import xarray as xr

from ...core import Floats, Ints, checkpoint
from ..estimates import QUANTILES
from ..free import Free
from ..likelihood import SCALE_SD, USUAL_SD, Likelihood, Measurements
from ..means import lineage_means
from ..model import CELL_TYPES, Model, Sequencing
from ..theory import MAX_CELLS, ORGANOIDS, Tail, rank_levels

_DRAWS = 2 * ORGANOIDS


def curve_ranks(labels: int) -> Ints:
    """Ranks that are evenly spaced on a log axis."""
    return np.unique(np.geomspace(1, labels, 90).round().astype(np.int64))


def curve_days(model: Model, last_day: float) -> Floats:
    return np.union1d(np.linspace(0, last_day, 81), model.bounds[model.bounds <= last_day])


def predict(
    free: Free,
    likelihood: Measurements,
    draws: Floats,
    sequencing: dict[float, Sequencing],
    last_day: float,
    generator: np.random.Generator,
) -> xr.Dataset:
    """Median and 95% bands over the posterior.

    `cells` is the mean organoid by `time`. `sizes` is the ranked lineage sizes of a new organoid by sequenced `day`,
    and `measured_sizes` adds the spread between replicates that the likelihood allows.
    """
    base = free.model
    ranks = curve_ranks(base.labels)
    times = curve_days(base, last_day)
    levels = rank_levels(tuple(ranks.tolist()), base.labels)
    rows = draws[generator.choice(len(draws), _DRAWS)]
    cells = lineage_means(base.bounds, free.tables(rows), times)
    sizes = np.full((_DRAWS, len(sequencing), len(ranks)), np.inf)
    for i, values in enumerate(rows):
        checkpoint()
        model = free.model_at(values)
        for j, (day, run) in enumerate(sequencing.items()):
            # Past the fitted days a draw may explode; it then counts as larger than all the others.
            if (cells[i, : np.searchsorted(times, day) + 1] <= MAX_CELLS / base.founders).all():
                sizes[i, j] = Tail.of(model, day, run, refine=1).sizes(levels[:, i % ORGANOIDS])
    cells = base.founders * np.concatenate([cells, cells.sum(axis=2, keepdims=True)], axis=2)
    errors = np.array([_measurement_sd(likelihood, day, ranks) for day in sequencing])
    measured = sizes * np.exp(errors * generator.standard_normal((_DRAWS, 1, 1)))

    def band(values: Floats, *dims: str) -> tuple[tuple[str, ...], Floats, dict[str, object]]:
        quantiles = np.quantile(np.nan_to_num(values, nan=MAX_CELLS, posinf=MAX_CELLS), QUANTILES, axis=0)
        return ("quantile", *dims), quantiles, {"units": "cells", "level": 0.95}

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


def _measurement_sd(likelihood: Measurements, day: float, ranks: Ints) -> Floats:
    """The spread of ln size between replicates at each rank; on a day that was not fitted, the usual error."""
    variance = np.full(len(ranks), USUAL_SD**2)
    for curve in likelihood.curves:
        if curve.day == day and len(curve.ranks):
            variance = np.interp(np.log(ranks), np.log(curve.ranks), curve.usual_sd**2)
    if isinstance(likelihood, Likelihood):
        variance += SCALE_SD**2
    return np.sqrt(variance)
