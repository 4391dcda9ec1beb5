"""Which of the designs in a sweep reach a target, allowing for the luck of a few runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from ..core import InputError, check_choice, check_number, counted
from .scores import SCORES

DESIGN = ("cells_per_type", "sites", "rates", "dropout", "replicates")
FEWEST_RUNS = 5  # of a design that is recommended
_SHARES = ("clades", "power")  # scores from 0 to 1, of which more is better
_CONFIDENCE = 0.9
_BORROWED_RUNS = 2  # the weight of the other designs' scatter, so that a few equal runs do not look certain


def cheapest(designs: xr.Dataset, target: Mapping[str, float] | None = None) -> dict[str, Any] | None:
    """Which design should I use? Of those that reach the target, the one with the fewest cells, and then sites.

    A design reaches a target if it has at least five runs and its mean score passes with 90% confidence.

    Parameters
    ----------
    designs : xarray.Dataset
        From `plan`.
    target : dict, optional
        The least `clades` or `power`, and the most of any other score; by default the plan's own. No runs are added
        for another target, so a design that could reach it may be passed over.

    Returns
    -------
    dict or None
        The design's values and its `sequenced_cells`; None if no design reaches the target.

    Examples
    --------
    >>> from qfm_widgets.study import plan
    >>> designs = plan("((A:6,B:6):2,C:8):2;", cells_per_type=40, sites=30, method="quick", rng=0)
    >>> cheapest(designs, {"time_rmse": 5})["sequenced_cells"]
    120
    """
    if target is not None:
        designs = judged(designs, checked_target(target, "power" in designs))
    if not designs["best"].any():
        return None
    best = designs.isel(designs["best"].argmax(...))
    return {name: best[name].item() for name in (*DESIGN, "sequenced_cells")}


def checked_target(target: Mapping[str, float] | None, two_conditions: bool) -> dict[str, float]:
    if not target:
        return {"power": 0.8} if two_conditions else {"clades": 0.9}
    if "power" in target and not two_conditions:
        raise InputError("A target of power needs a second condition. Pass versus= and state=.")
    checked = {}
    for name, bound in target.items():
        check_choice("The score in target", name, (*SCORES, "power"))
        checked[name] = check_number(f"target[{name!r}]", bound, 0, 1 if name in _SHARES else np.inf)
    return checked


def judged(designs: xr.Dataset, target: Mapping[str, float]) -> xr.Dataset:
    """`designs` with `meets_target`, `in_doubt`, `best` and the advice. An unfinished sweep has no best design."""
    runs = designs["clades"].count("repeat")
    meets = runs >= FEWEST_RUNS
    possible = xr.ones_like(meets)
    for name, bound in target.items():
        lead = designs[name].mean("repeat") - bound
        if name not in _SHARES:
            lead = -lead
        margin = _margin(designs, name, bound)
        meets &= lead >= margin - 1e-10
        possible &= lead >= -margin
    cost = designs["sequenced_cells"] + designs["sites"] / (designs["sites"].max() + 1)
    cost = cost.broadcast_like(meets).transpose(*DESIGN)
    least = cost.where(meets, np.inf)
    best = np.zeros(least.size, dtype=bool)
    finished = bool(designs.attrs.get("finished", True))
    best[least.to_numpy().argmin()] = finished and meets.any()
    designs = designs.assign(
        meets_target=meets,
        in_doubt=possible & ~meets & (cost < least.min()),
        best=(DESIGN, best.reshape(least.shape)),
    )
    return designs.assign_attrs(
        advice=_advice(designs) if finished else "The advice comes when all the runs have ended."
    )


def _margin(designs: xr.Dataset, name: str, bound: float) -> xr.DataArray:
    """How far a design's mean score may be from its true one, on one side."""
    scores = designs[name]
    count = scores.count("repeat").clip(min=1)
    squares = ((scores - scores.mean("repeat")) ** 2).sum("repeat")
    usual = float(squares.sum()) / max(int((count - 1).sum()), 1)
    if name in _SHARES:  # a design that only just reaches the target scatters at least as a binomial does
        trials = designs.attrs.get("states", 1) if name == "clades" else 1
        usual = max(usual, bound * (1 - bound) / trials)
    freedom = count - 1 + _BORROWED_RUNS
    return stdtrit(freedom, _CONFIDENCE) * np.sqrt((squares + _BORROWED_RUNS * usual) / freedom / count)


def _advice(designs: xr.Dataset) -> str:
    doubtful = int(designs["in_doubt"].sum())
    design = cheapest(designs)
    if design is None:
        close = f" {counted(doubtful, 'design is', 'designs are')} too close to call." if doubtful else ""
        return f"No design tried is shown to reach the target.{close}"
    varied = "".join(f", {name} {design[name]}" for name in DESIGN[2:] if designs.sizes[name] > 1)
    each = "a type on average" if designs.attrs["sampling"] == "proportional" else "of each type"
    advice = (
        f"Of the designs tried, the smallest that reaches the target has {design['sequenced_cells']:,} cells: "
        f"{design['cells_per_type']:,} {each}, with {counted(design['sites'], 'site')}{varied}."
    )
    if design["cells_per_type"] == designs["cells_per_type"].min():
        advice += " No smaller sample was tried."
    if doubtful:
        advice += f" {counted(doubtful, 'smaller design is', 'smaller designs are')} too close to call."
    return advice
