"""Neutral competition: when a lineage loses its last S-cell, and how that sets its size."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Floats, InputError, check_count, check_number
from .model import CELL_TYPES, DIVIDE, EVENTS, PRODUCE, RETIRE, S_TO_A, Model, checked_days
from .simulation import Organoid
from .theory import mean_s_cells


def has_final_size(model: Model) -> bool:
    """Whether in the last interval S-cells divide and make A-cells, and A-cells stop."""
    only_the_papers_events = not model.all_rates[-1, len(EVENTS) :].any()
    return only_the_papers_events and bool((model.rates[-1, [DIVIDE, S_TO_A, RETIRE]] > 0).all())


def final_size(model: Model, days_to_extinction: ArrayLike, *, s_cells: float | None = None) -> Floats:
    """How large does a lineage end, given how long it kept its S-cells?

    This is the paper's Eq. 1. It follows the most probable path of a lineage with the mean output, and assumes that
    S->SS is about S->A.

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    days_to_extinction : array_like
        Days from the start of the last interval to the loss of the last S-cell.
    s_cells : float, optional
        S-cells at the start of the last interval. By default the model's mean.

    Returns
    -------
    numpy.ndarray
        The sizes (cells).

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> final_size(paper_model(), [2, 14], s_cells=5).round().tolist()
    [79.0, 1292.0]
    """
    linear, square = _coefficients(model, s_cells)
    time = _not_negative("days_to_extinction", days_to_extinction)
    return linear * time + square * time**2


def extinction_time(model: Model, sizes: ArrayLike, *, s_cells: float | None = None) -> Floats:
    """How long did a lineage of this size keep its S-cells? This is the inverse of `final_size`.

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    sizes : array_like
        Final sizes (cells).
    s_cells : float, optional
        S-cells at the start of the last interval. By default the model's mean.

    Returns
    -------
    numpy.ndarray
        Days from the start of the last interval to the loss of the last S-cell.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> extinction_time(paper_model(), [1292], s_cells=5).round(1).tolist()
    [14.0]
    """
    linear, square = _coefficients(model, s_cells)
    size = _not_negative("sizes", sizes)
    return 2 * size / (linear + np.sqrt(linear**2 + 4 * square * size))


def trajectories(organoid: Organoid, extinction_days: ArrayLike) -> xr.Dataset:
    """How do lineages grow before and after they lose their last S-cell?

    Parameters
    ----------
    organoid : Organoid
        What `simulate` gives.
    extinction_days : array_like
        The days between groups of lineages. The last group holds those that outlast them all.

    Returns
    -------
    xarray.Dataset
        By `extinct_from`, `quantile` and `day`: the median and 95% range of `S`, `A`, `N` and `total` (cells).
        `lineages` counts each group.

    Examples
    --------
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
    in_cells = {"units": "cells", "level": 0.95}
    table = xr.Dataset(
        {name: (dims, paths[:, :, i], in_cells) for i, name in enumerate([*CELL_TYPES, "total"])},
        {"extinct_from": starts, "quantile": quantiles, "day": organoid.cells.day},
    )
    return table.assign(lineages=("extinct_from", np.bincount(group[group >= 0], minlength=len(starts))))


def competition(organoid: Organoid, *, lineages: int = 40) -> xr.Dataset:
    """Which lineages take over the pool of S-cells?

    Parameters
    ----------
    organoid : Organoid
        What `simulate` gives.
    lineages : int
        How many to follow, of those that ever held most.

    Returns
    -------
    xarray.Dataset
        By `day` and `lineage`: its `share` of all S-cells, for a Muller plot; and each one's `extinction_day`.

    Examples
    --------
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
        raise InputError(
            "A final size needs S->SS, S->A and A->N above zero in the last interval, and no further event."
        )
    start = mean_s_cells(model, model.bounds[-2:-1])[0] if s_cells is None else check_number("s_cells", s_cells, 1)
    rates = model.rates[-1]
    cells_per_s_day = rates[S_TO_A] * (1 + rates[PRODUCE] / rates[RETIRE])
    return cells_per_s_day * start / 3, cells_per_s_day * rates[DIVIDE] / (4 * np.sqrt(3))


def _not_negative(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must be finite and at least 0.")
    return array
