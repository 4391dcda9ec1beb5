"""Neutral competition: when a lineage loses its last S-cell, and how that sets its size."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core import InputError, check_count, check_number
from .kernels import Floats
from .model import CELL_TYPES, DIVIDE, PRODUCE, RETIRE, S_TO_A, Model, checked_days
from .simulation import Organoid
from .theory import mean_s_cells


def has_final_size(model: Model) -> bool:
    """Whether in the last interval S-cells divide and make A-cells, and A-cells stop."""
    return bool((model.rates[-1, [DIVIDE, S_TO_A, RETIRE]] > 0).all())


def final_size(model: Model, days_to_extinction: ArrayLike, *, s_cells: float | None = None) -> Floats:
    """The size at which a lineage ends if its S-cells last this long into the last interval (the paper's Eq. 1).

    It follows the most probable path and assumes S->SS ≈ S->A. `s_cells` is the count at the interval's start,
    by default the model's mean.

    >>> from qfm_widgets.san import paper_model
    >>> final_size(paper_model(), [2, 14], s_cells=5).round().tolist()
    [79.0, 1292.0]
    """
    linear, square = _coefficients(model, s_cells)
    time = _not_negative("days_to_extinction", days_to_extinction)
    return linear * time + square * time**2


def extinction_time(model: Model, sizes: ArrayLike, *, s_cells: float | None = None) -> Floats:
    """The inverse of `final_size`: days from the start of the last interval to the loss of the last S-cell.

    >>> from qfm_widgets.san import paper_model
    >>> extinction_time(paper_model(), [1292], s_cells=5).round(1).tolist()
    [14.0]
    """
    linear, square = _coefficients(model, s_cells)
    size = _not_negative("sizes", sizes)
    return 2 * size / (linear + np.sqrt(linear**2 + 4 * square * size))


def trajectories(organoid: Organoid, extinction_days: ArrayLike) -> xr.Dataset:
    """Median and 95% range of S, A, N and their total, for lineages grouped by when their S-cells ran out.

    The groups lie between neighbouring `extinction_days`; the last one holds the lineages that outlast them all.

    >>> from qfm_widgets.san import paper_model, simulate
    >>> paths = trajectories(simulate(paper_model(), [20, 40], rng=0), [12, 14, 40])
    >>> paths.total.sel(day=40, quantile=0.5).diff("extinct_from").values.min().item() > 0
    True
    """
    starts = checked_days(extinction_days)
    group = np.searchsorted(starts, organoid.cells.extinction_day.to_numpy(), side="right") - 1
    quantiles = [0.025, 0.5, 0.975]
    counts = [organoid.cells[name].to_numpy() for name in CELL_TYPES]
    paths = np.full((len(starts), len(quantiles), 4, organoid.cells.sizes["day"]), np.nan)
    for index in np.unique(group[group >= 0]):
        members = [count[:, group == index] for count in counts]
        paths[index] = np.quantile([*members, sum(members)], quantiles, axis=2)
    dims = ("extinct_from", "quantile", "day")
    table = xr.Dataset(
        {name: (dims, paths[:, :, i], {"units": "cells"}) for i, name in enumerate([*CELL_TYPES, "total"])},
        {"extinct_from": starts, "quantile": quantiles, "day": organoid.cells.day},
    )
    return table.assign(lineages=("extinct_from", np.bincount(group[group >= 0], minlength=len(starts))))


def competition(organoid: Organoid, *, lineages: int = 40) -> xr.Dataset:
    """The share of all S-cells held by each of the lineages that ever held most, for a Muller plot.

    >>> from qfm_widgets.san import paper_model, simulate
    >>> competition(simulate(paper_model(), [11, 40], rng=0), lineages=5).share.shape
    (2, 5)
    """
    cells = organoid.cells.S.to_numpy()
    totals = np.maximum(cells.sum(axis=1, keepdims=True), 1)
    leaders = np.sort(np.argsort(-(cells / totals).max(axis=0), kind="stable")[: check_count("lineages", lineages, 1)])
    return xr.Dataset(
        {
            "share": (("day", "lineage"), cells[:, leaders] / totals),
            "extinction_day": ("lineage", organoid.cells.extinction_day.to_numpy()[leaders]),
        },
        {"day": organoid.cells.day, "lineage": leaders},
    )


def _coefficients(model: Model, s_cells: float | None) -> tuple[float, float]:
    if not has_final_size(model):
        raise InputError("A final size needs S->SS, S->A and A->N above zero in the last interval.")
    start = mean_s_cells(model, model.bounds[-2:-1])[0] if s_cells is None else check_number("s_cells", s_cells, 1)
    rates = model.rates[-1]
    cells_per_s_day = rates[S_TO_A] * (1 + rates[PRODUCE] / rates[RETIRE])
    return cells_per_s_day * start / 3, cells_per_s_day * rates[DIVIDE] / (4 * np.sqrt(3))


def _not_negative(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must be finite and at least 0.")
    return array
