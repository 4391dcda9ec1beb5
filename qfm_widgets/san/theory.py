"""What the model predicts, computed without simulation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from ..core import Floats, InputError, check_number
from . import kernels
from .inversion import POINTS, tail_inversion
from .means import lineage_means
from .model import CELL_TYPES, DIVIDE, MAX_DAY, PRODUCE, Model, Sequencing, checked_days, checked_ranks, net_growth

MAX_CELLS = 1e9
SIZE_FLOOR = 0.1  # cells; what an absent lineage counts as on a log scale
ORGANOIDS = 128  # quasi-random organoids over which ranked sizes are averaged
_REFINE = 3  # Runge-Kutta steps for each one that the likelihood takes

# Classes of lineages that stand for a normal distribution: Gauss-Hermite's nine points, with the lowest three
# merged, since only the upper tail shapes the ranked sizes.
_NINE_SCORES, _NINE_SHARES = np.polynomial.hermite_e.hermegauss(9)
_CLASS_SCORES = np.append(np.average(_NINE_SCORES[:3], weights=_NINE_SHARES[:3]), _NINE_SCORES[3:])
_CLASS_SHARES = np.append(_NINE_SHARES[:3].sum(), _NINE_SHARES[3:]) / _NINE_SHARES.sum()


def output_classes(spreads: Floats) -> tuple[Floats, Floats]:
    """The factors on A->AN (spread, class), whose mean is 1, and the share of lineages in each class."""
    if not spreads.any():
        return np.ones((len(spreads), 1)), np.ones(1)
    factors = np.exp(np.outer(spreads, _CLASS_SCORES))
    return factors / (factors @ _CLASS_SHARES)[:, None], _CLASS_SHARES


def log_tails(
    model: Model,
    tables: Floats,
    spreads: Floats,
    day: float,
    run: Sequencing | None,
    depths: Floats,
    log_lowest: float,
    refine: int = 1,
) -> Floats:
    """ln P(count > x) as (table, point), and NaN once it is under `log_lowest`. `depths` are reads per cell."""
    producing = tables[:, model.bounds[:-1] < day, PRODUCE].any()
    factors, shares = output_classes(spreads if producing else np.zeros(len(tables)))
    efficiency = float(run.pcr_efficiency) if run else 1.0
    nodes, weights, _ = tail_inversion()
    out = np.full((len(tables), POINTS), np.nan)
    kernels.fill_log_tails(
        model.bounds, tables, factors, shares, float(day), _pcr_code(run), depths, efficiency, refine,
        log_lowest, nodes, weights, out,
    )  # fmt: skip
    return out


def mean_counts(model: Model, days: Floats) -> Floats:
    """Mean cells of an organoid, (day, cell type), on rising days. Exploding rates are refused."""
    counts = lineage_means(model.bounds, model.all_rates[None], days)[0]
    too_many = ~(counts <= MAX_CELLS / model.founders).all(axis=1)
    if too_many.any():
        raise InputError(
            f"These rates explode: the organoid passes {MAX_CELLS:,.0f} cells by day {days[too_many.argmax()]:g}. "
            "Lower S->SS, or raise the rates at which S-cells leave."
        )
    return counts * model.founders


def mean_cells(model: Model, days: ArrayLike) -> xr.Dataset:
    """How many cells of each kind does an organoid have on average?

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    days : array_like
        The days to report.

    Returns
    -------
    xarray.Dataset
        By `day`: `S`, `A`, `N` and their `total` (cells).

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> round(mean_cells(paper_model(), [11, 40]).S.sel(day=40).item())
    5819
    """
    when = checked_days(days)
    counts = mean_counts(model, when)
    columns = {**dict(zip(CELL_TYPES, counts.T, strict=True)), "total": counts.sum(axis=1)}
    return xr.Dataset({name: ("day", values, {"units": "cells"}) for name, values in columns.items()}, {"day": when})


@dataclass(frozen=True)
class Tail:
    """P(count > x) for one label on one day. The count is of reads if it was sequenced, else of cells."""

    log_count: Floats  # ln(x + ½)
    log_share: Floats
    per_cell: float
    threshold: float

    @classmethod
    def of(
        cls,
        model: Model,
        day: float,
        sequencing: Sequencing | None = None,
        lowest: float | None = None,
        refine: int = _REFINE,
    ) -> "Tail":
        """It ends at the share `lowest`. By default one organoid in a thousand has a lineage beyond that."""
        day = check_number("day", day, 0, MAX_DAY)
        cells = mean_counts(model, np.array([day])).sum()
        depth = sequencing.reads_per_cell(cells * model.labels_per_cell) if sequencing else 1.0
        spreads = np.array([model.spread])
        log_lowest = float(np.log(lowest or 1e-3 / model.labels))
        depths = np.array([depth])
        log_share = log_tails(model, model.all_rates[None], spreads, day, sequencing, depths, log_lowest, refine)[0]
        known = ~np.isnan(log_share)
        return cls(tail_inversion()[2][known], log_share[known], depth, sequencing.read_threshold if sequencing else 1)

    def share_from(self, counts: ArrayLike) -> Floats:
        """P(count >= each of `counts`), for counts of at least 1."""
        return np.exp(np.interp(np.log(np.asarray(counts) - 0.5), self.log_count, self.log_share, right=-np.inf))

    def share_between(self, sizes: Floats) -> Floats:
        """The share of labels that are seen with a size between each two neighbouring `sizes`, in cells."""
        return -np.diff(self.share_from(np.ceil(np.maximum(sizes * self.per_cell, self.threshold))))

    def sizes(self, levels: Floats) -> Floats:
        """The size in cells that a share exp(level) of the labels exceeds; 0 under the read threshold."""
        counts = np.rint(np.exp(np.interp(-levels, -self.log_share, self.log_count, left=-np.inf)))
        return np.where(counts >= self.threshold, counts / self.per_cell, 0.0)


def _pcr_code(sequencing: Sequencing | None) -> int:
    if sequencing is None:
        return kernels.NO_SEQUENCING
    return kernels.GAMMA_PCR if sequencing.gamma else kernels.BRANCHING_PCR


@lru_cache(maxsize=16)
def rank_levels(ranks: tuple[int, ...], labels: int) -> Floats:
    """ln of the tail share at each rank, (rank, organoid), for a fixed quasi-random set of organoids.

    The r-th smallest of n uniform numbers is a ratio of gamma sums, so no lineage need be drawn.
    """
    from scipy.stats import qmc  # slow to import

    present = [rank for rank in ranks if rank <= labels]
    steps = np.diff([0, *present, labels + 1])
    uniform = qmc.Sobol(len(steps), rng=np.random.default_rng(0)).random(ORGANOIDS).T
    sums = special.gammaincinv(steps[:, None], uniform).cumsum(axis=0)
    levels = np.ones((len(ranks), ORGANOIDS))  # above any share, for ranks that no organoid has
    levels[: len(present)] = np.log(sums[:-1] / sums[-1])
    return levels


def size_distribution(model: Model, day: float, *, sequencing: Sequencing | None = None) -> xr.Dataset:
    """What share of the lineages grow beyond each size?

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    day : float
        The day of observation.
    sequencing : Sequencing, optional
        The run through which sizes are seen. Without it they are true sizes.

    Returns
    -------
    xarray.Dataset
        By `size` (cells): the share of lineages that are `larger`.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> round(size_distribution(paper_model(), 40).larger.sel(size=0).item(), 3)
    0.456
    """
    tail = Tail.of(model, day, sequencing)
    counts = np.round(np.exp(tail.log_count) - 0.5, 6) + 0.0
    seen = counts >= tail.threshold - 1
    sizes = ("size", counts[seen] / tail.per_cell, {"units": "cells"})
    return xr.Dataset({"larger": ("size", np.exp(tail.log_share[seen]))}, {"size": sizes})


def ranked_sizes(model: Model, day: float, ranks: ArrayLike, *, sequencing: Sequencing | None = None) -> xr.Dataset:
    """How large is the largest lineage of an organoid, the second largest, and so on?

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    day : float
        The day of observation.
    ranks : array_like
        Ranks of lineages; 1 is the largest.
    sequencing : Sequencing, optional
        The run through which sizes are seen. Without it they are true sizes.

    Returns
    -------
    xarray.Dataset
        By `rank`: `low`, `median` and `high` (cells), which hold 95% of organoids, and `mean_log10` and `sd_log10`,
        in which an absent lineage counts as 0.1 cells.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> round(ranked_sizes(paper_model(), 40, [100]).mean_log10.item(), 1)
    3.9
    """
    wanted = checked_ranks(ranks)
    sizes = Tail.of(model, day, sequencing).sizes(rank_levels(tuple(wanted.tolist()), model.labels))
    logs = np.log10(np.maximum(sizes, SIZE_FLOOR))
    low, median, high = np.quantile(sizes, [0.025, 0.5, 0.975], axis=1)
    cells = {"units": "cells"}
    interval = {**cells, "level": 0.95}
    return xr.Dataset(
        {
            "mean_log10": ("rank", logs.mean(axis=1)),
            "sd_log10": ("rank", logs.std(axis=1, ddof=1)),
            "low": ("rank", low, interval),
            "median": ("rank", median, cells),
            "high": ("rank", high, interval),
        },
        {"rank": wanted},
    )


def share_with_s_cells(model: Model, days: Floats) -> Floats:
    """P(a lineage still has S-cells) on each day, from the birth-death process's closed form."""
    spans = np.clip(days[:, None], model.bounds[:-1], [*model.bounds[1:-1], np.inf]) - model.bounds[:-1]
    inverse = np.ones(len(days))
    with np.errstate(over="ignore", invalid="ignore"):  # an overflow is a share of zero
        for rates, span in zip(model.all_rates[::-1], spans.T[::-1], strict=True):
            decline = -net_growth(rates) * span
            inverse = inverse * np.exp(decline) + rates[DIVIDE] * span * special.exprel(decline)
    return np.nan_to_num(1 / inverse)


def lineage_counts(model: Model, days: ArrayLike, *, sequencing: Sequencing | None = None) -> xr.Dataset:
    """How many lineages survive, and how many can still grow?

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    days : array_like
        The days to report.
    sequencing : Sequencing, optional
        The run through which sizes are seen. Without it they are true sizes.

    Returns
    -------
    xarray.Dataset
        By `day`: the lineages that are `extant`, still `with_s_cells` and, if sequenced, `observed`; and
        `s_cells_per_lineage` (cells), the mean among those that have any.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> lineage_counts(paper_model(), [11, 40]).with_s_cells.round().values.tolist()
    [1769.0, 138.0]
    """
    when = checked_days(days)
    with_s = share_with_s_cells(model, when)
    shares = {"extant": [Tail.of(model, day).share_from(1) for day in when], "with_s_cells": with_s}
    if sequencing:
        shares["observed"] = [observed_lineages(model, day, sequencing) / model.labels for day in when]
    counts = xr.Dataset(
        {name: ("day", model.labels * np.array(share), {"units": "lineages"}) for name, share in shares.items()},
        {"day": when},
    )
    return counts.assign(s_cells_per_lineage=("day", mean_s_cells(model, when), {"units": "cells"}))


def observed_lineages(model: Model, day: float, sequencing: Sequencing) -> float:
    """The expected number of lineages that pass the read threshold.

    >>> from qfm_widgets.san import paper_model
    >>> round(observed_lineages(paper_model(), 40, Sequencing(33_443_427, read_threshold=8)), -2)
    10600.0
    """
    return model.labels * float(Tail.of(model, day, sequencing).share_from(np.ceil(sequencing.read_threshold)))


def mean_s_cells(model: Model, days: Floats) -> Floats:
    """Mean S-cells of the lineages that have any."""
    lineages = model.founders * share_with_s_cells(model, days)
    return np.maximum(mean_counts(model, days)[:, 0] / np.maximum(lineages, 1e-300), 1.0)


def s_cells_per_lineage(model: Model, days: ArrayLike, counts: ArrayLike) -> xr.DataArray:
    """How many S-cells does a lineage hold, if it has any?

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    days : array_like
        The days to report.
    counts : array_like
        Numbers of S-cells.

    Returns
    -------
    xarray.DataArray
        By `day` and `s_cells`: the share with at least so many. The distribution is geometric.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> s_cells_per_lineage(paper_model(), [40], [1, 100]).round(2).values.tolist()
    [[1.0, 0.09]]
    """
    when = checked_days(days)
    wanted = checked_ranks(counts)
    shares = (1 - 1 / mean_s_cells(model, when))[:, None] ** (wanted - 1)
    return xr.DataArray(shares, {"day": when, "s_cells": wanted}, name="at_least")


def sensitivity(model: Model, day: float, ranks: ArrayLike, *, steps: Mapping[str, float] | None = None) -> xr.Dataset:
    """Which rate sets the size of the organoid, and which that of its largest lineages?

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    day : float
        The day of observation.
    ranks : array_like
        Ranks of lineages; 1 is the largest.
    steps : mapping, optional
        How far each named rate moves, per day. By default each rate that is not zero moves by 10%.

    Returns
    -------
    xarray.Dataset
        By `parameter` and `direction`: the fold change of the `total` size and, by `rank`, of the `ranked` sizes.
        It is NaN where the move explodes the population. `step` is the move (1/day).

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> change = sensitivity(paper_model(), 40, [1, 100], steps={"A->AN 11-40": 0.2})
    >>> change.total.round(2).values.tolist()
    [[0.77, 1.23]]
    """
    if steps is None:
        steps = {name: 0.1 * rate for name, rate in zip(model.names, model.rates.flat, strict=True) if rate > 0}
    wanted = checked_ranks(ranks)
    levels = rank_levels(tuple(wanted.tolist()), model.labels)

    def log_outputs(variant: Model) -> Floats:
        sizes = np.log(np.maximum(Tail.of(variant, day).sizes(levels), SIZE_FLOOR)).mean(axis=1)
        return np.append(np.log(max(mean_counts(variant, np.array([float(day)])).sum(), SIZE_FLOOR)), sizes)

    reference = log_outputs(model)
    folds = np.full((len(steps), 2, len(reference)), np.nan)
    for i, (name, step) in enumerate(steps.items()):
        for j, sign in enumerate([-1, 1]):
            variant = model.with_rates({name: max(model.rate(name) + sign * step, 0.0)})
            try:
                folds[i, j] = np.exp(log_outputs(variant) - reference)
            except InputError:
                continue
    dims = ("parameter", "direction", "rank")
    return xr.Dataset(
        {"total": (dims[:2], folds[..., 0]), "ranked": (dims, folds[..., 1:]), "step": (dims[0], list(steps.values()))},
        {"parameter": list(steps), "direction": ["down", "up"], "rank": wanted},
    )
