"""Tables of the fitted rates and of what follows from them, each with the reason not to trust it, if there is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..core import Bools, Floats
from ..core.diagnostics import rhat_and_ess
from .clones.likelihood import CloneLikelihood
from .means import lineage_means
from .model import DIVIDE, S_MAKES_N, S_TO_NN, net_growth
from .posterior.target import Target

QUANTILES = (0.025, 0.5, 0.975)
NEAR_LIMIT = 0.9  # of a value's upper limit

# Why a value is not determined, gravest first.
NO_DATA = "no data"
MISFITS = "misfit"
AT_LIMIT = "at limit"
TIED_TO_LIMIT = "depends on a limit"
NO_INTERVAL = "no interval"
WIDE = "wide"
AT_ZERO = "at zero"

_PRESSED_SHARE = 0.25  # of the draws near the limit; a flat posterior has 0.1 there
_WIDEST_DETERMINED = 0.5  # of a uniform prior's own 95% range
_WIDEST_FOLD = 4  # from one end of a rate's interval to the other
_WIDEST_CELLS = 10  # the same for a number of cells
_WIDEST_GROWTH = 5  # the width of net growth times its days: the pool is then known to a factor of 12 either way
_ZERO = 0.01  # of a rate's offset


@dataclass(frozen=True)
class Quantity:
    """Something that follows from the rates."""

    name: str
    unit: str
    values: Floats  # one for each table of rates
    intervals: list[int]  # those whose rates it depends on
    widest: float | None = None  # the width up to which it is determined; by default its ends' ratio decides


def quantities(target: Target, values: Floats) -> list[Quantity]:
    """What follows from each row of free values."""
    model = target.free.model
    tables = target.free.tables(values)
    last_day = float(target.likelihood.days.max(initial=0.0))
    found = []
    for index in sorted({interval for interval, _ in target.free.places}):
        rates = tables[:, index]
        label = model.intervals[index]
        days = min(model.bounds[index + 1], last_day) - model.bounds[index]
        found.append(
            Quantity(f"net growth {label}", "1/day", net_growth(rates), [index], _WIDEST_GROWTH / max(days, 1))
        )
        if (index, S_MAKES_N) in target.free.places or rates[:, S_MAKES_N].any():
            divisions = rates[:, [DIVIDE, S_MAKES_N, S_TO_NN]].sum(axis=1)
            share = rates[:, DIVIDE] / np.maximum(divisions, 1e-300)
            if target.free.division_rate is None:
                found.append(Quantity(f"division rate {label}", "1/day", divisions, [index]))
            found.append(Quantity(f"symmetric share {label}", "1", share, [index]))
    if not isinstance(target.likelihood, CloneLikelihood):
        last_day = float(max(target.likelihood.rank_days, default=last_day))
        cells = model.founders * lineage_means(model.bounds, tables, np.array([last_day]))[:, 0, 0]
        before = np.flatnonzero(model.bounds[:-1] < last_day).tolist()
        found.append(Quantity(f"S-cells on day {last_day:g}", "cells", cells, before))
    return found


def at_limit(target: Target, best: Floats, draws: Floats | None) -> Bools:
    """Whether the prior's upper limit sets each free value. `draws` are (chain, draw, value)."""
    near = NEAR_LIMIT * target.free.limits
    if draws is None:
        return best > near
    share = (draws > near).mean(axis=(0, 1))
    return (share > _PRESSED_SHARE) | ((best > near) & (share > _PRESSED_SHARE / 2))


def estimate_tables(target: Target, best: Floats, draws: Floats | None, misfits: bool) -> tuple[xr.Dataset, xr.Dataset]:
    """The tables `parameters` and `derived` of a result."""
    free = target.free
    count = len(free.names)
    intervals = np.array([interval for interval, _ in free.places])
    unseen = free.model.bounds[:-1] >= target.likelihood.days.max(initial=0.0)
    pressed = at_limit(target, best, draws)
    # The rates of an interval trade off against each other, and all of them against the spread.
    limited = np.isin(np.arange(len(unseen)), intervals[pressed[:count]]) | pressed[count:].any()

    derived = _derived(target, best, draws, misfits, unseen, limited)
    rates = _summary("parameter", free.names, best[:count], None if draws is None else draws[..., :count], "1/day")
    wide = np.zeros(count, dtype=bool)
    if draws is not None:
        with np.errstate(invalid="ignore", divide="ignore"):  # a chain that never moved has no variance
            rhat, ess = rhat_and_ess(draws[..., :count])
        kept, wide = _range_kept(target, rates.low.to_numpy(), rates.high.to_numpy())
        if isinstance(target.likelihood, CloneLikelihood):
            # If the pool may be dying out at any pace, the other rates describe a few survivors picked by the prior.
            growths = [f"net growth {free.model.intervals[interval]}" for interval in intervals]
            wide |= derived.doubt.sel(quantity=growths).to_numpy() == WIDE
        rates = rates.assign(rhat=("parameter", rhat), ess=("parameter", ess), prior_range_kept=("parameter", kept))
    reasons: dict[str, Any] = {
        NO_DATA: unseen[intervals],
        MISFITS: misfits,
        AT_LIMIT: pressed[:count],
        TIED_TO_LIMIT: limited[intervals],
        WIDE: wide | (best > NEAR_LIMIT * free.limits)[:count],
        AT_ZERO: (best < _ZERO * target.offsets)[:count],
        NO_INTERVAL: draws is None,
    }
    return _judged(rates, reasons), derived


def _derived(
    target: Target, best: Floats, draws: Floats | None, misfits: bool, unseen: Bools, limited: Bools
) -> xr.Dataset:
    found = quantities(target, best[None] if draws is None else np.vstack([best, draws.reshape(-1, len(best))]))
    values = np.column_stack([each.values for each in found])
    table = _summary(
        "quantity", [each.name for each in found], values[0], None if draws is None else values[None, 1:], None
    )
    wide = np.zeros(len(found), dtype=bool)
    if draws is not None:
        for row, (each, low, high) in enumerate(zip(found, table.low.values, table.high.values, strict=True)):
            fold = _WIDEST_CELLS if each.unit == "cells" else _WIDEST_FOLD
            wide[row] = high > fold * low if each.widest is None else high - low > each.widest
    reasons: dict[str, Any] = {
        NO_DATA: np.array([unseen[each.intervals].any() for each in found]),
        MISFITS: misfits,
        TIED_TO_LIMIT: np.array([limited[each.intervals].any() for each in found]),
        WIDE: wide,
        NO_INTERVAL: draws is None,
    }
    return _judged(table.assign(unit=("quantity", [each.unit for each in found])), reasons)


def _summary(dim: str, names: list[str], best: Floats, draws: Floats | None, unit: str | None) -> xr.Dataset:
    attrs = {"units": unit} if unit else {}
    table = xr.Dataset({"best": (dim, best, attrs)}, {dim: names})
    if draws is None:
        return table
    low, median, high = np.quantile(draws, QUANTILES, axis=(0, 1))
    interval = {**attrs, "level": 0.95}
    return table.assign(median=(dim, median, attrs), low=(dim, low, interval), high=(dim, high, interval))


def _range_kept(target: Target, low: Floats, high: Floats) -> tuple[Floats, Bools]:
    """The share of the prior's 95% range that each rate's interval keeps, and whether that interval is wide."""
    limits = target.free.limits[: len(low)]
    unbounded = high >= NEAR_LIMIT * limits
    if isinstance(target.likelihood, CloneLikelihood):
        offset = target.likelihood.slowest_rate
        fold = (high + offset) / (low + offset)
        return np.log(fold) / (0.95 * np.log1p(limits / offset)), unbounded | (fold > _WIDEST_FOLD)
    kept = (high - low) / (0.95 * limits)
    return kept, unbounded | (kept >= _WIDEST_DETERMINED)


def _judged(table: xr.Dataset, reasons: dict[str, Bools | bool]) -> xr.Dataset:
    """Add the first reason that holds for each row as its `doubt`, and `determined` where there is none."""
    holds = [np.broadcast_to(each, table.best.shape) for each in reasons.values()]
    doubt = np.select(holds, list(reasons), "")
    return table.assign(determined=(table.best.dims, doubt == ""), doubt=(table.best.dims, doubt))
