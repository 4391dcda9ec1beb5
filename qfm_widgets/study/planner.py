"""Which design recovers a fate map: a sweep of simulate-infer-score runs."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .. import fatemap, icefase
from ..core import (
    InputError,
    RngLike,
    check_choice,
    check_count,
    check_limit,
    check_number,
    iter_tasks,
    preview,
    seed_from,
    stream,
)
from ..fatemap.counts import CountGraph
from ..fatemap.sampling import sample_sizes
from ..tree import FateMap
from .pilot import fate_map_of
from .scores import SCORES, score
from .trial import METHODS, inferred_tree

DESIGN = ("cells_per_type", "sites", "rates", "dropout", "replicates")
MAX_RUNS = 1_000_000
MAX_REPLICATES = 100


def plan(
    fate_map: fatemap.FateMapLike,
    *,
    cells_per_type: int | Sequence[int] = (25, 50, 100, 200),
    sites: int | Sequence[int] = (25, 50, 100),
    rates: str | float | Sequence[str | float] = "mixed",
    dropout: float | Sequence[float] = 0.0,
    replicates: int | Sequence[int] = 1,
    sampling: str = "capped",
    repeats: int = 5,
    target: Mapping[str, float] | None = None,
    method: str = "default",
    rng: RngLike = None,
    executor: Executor | None = None,
    **simulation: Any,
) -> xr.Dataset:
    """Simulate, infer and score every combination of the design's values `repeats` times.

    `fate_map` may be the ICE-FASE result of a pilot. Each of `rates` is a speed of `fatemap.simulate` or one rate for
    all sites. `method` is as in `recover`, and further keywords go to `fatemap.simulate`.

    The Dataset has a dimension for each part of the design and `repeat`. It holds `clades` and `kc0` of the inferred
    topology; `time_rmse`, `log2_size_rmse` and `bias_rmse` over all states with the true topology given;
    `sequenced_cells`; and `meets_target` and `best` (see `cheapest`), which `attrs["advice"]` puts in words.

    >>> designs = plan("((A:6,B:6):2,C:8):2;", cells_per_type=[20, 50], sites=30, repeats=2, method="paper", rng=1)
    >>> designs.attrs["advice"]
    'The fewest cells that reach the target are 60: 20 of each type, with 30 sites.'
    """
    source = fate_map_of(fate_map) if isinstance(fate_map, icefase.IceFaseResult) else fate_map
    true = fatemap.read(source, sampling_time=simulation.pop("sampling_time", None))
    check_choice("method", method, METHODS)
    axes = _checked_axes(cells_per_type, sites, rates, dropout, replicates)
    shape = (check_count("repeats", repeats, 1), *map(len, axes))
    check_limit("runs", np.prod(shape, dtype=float), MAX_RUNS, "Sweep fewer values at a time.")
    target = _checked_target(target)
    seed = seed_from(rng)
    graph = CountGraph.of(true)
    cells = [sample_sizes(graph, count, sampling, stream(seed)).sum() for count in axes[0]]
    # Repeats come last to vary, so that every design has one run early on.
    tasks = list(itertools.product(range(repeats), *axes))
    values = np.full((len(tasks), len(SCORES)), np.nan)

    def so_far() -> xr.Dataset:
        scores = {name: (("repeat", *DESIGN), values[:, i].reshape(shape).copy()) for i, name in enumerate(SCORES)}
        coords = dict(zip(DESIGN, axes, strict=True)) | {"rates": [str(rate) for rate in axes[2]]}
        designs = xr.Dataset(scores, coords, {"seed": seed, "method": method, "sampling": sampling})
        designs["time_rmse"].attrs["units"] = true.time_unit
        designs["sequenced_cells"] = xr.DataArray(cells, dims=DESIGN[0]) * designs["replicates"]
        return judged(designs.transpose(*DESIGN, "repeat"), target)

    run = partial(_scores, true, method, {"sampling": sampling, **simulation}, seed)
    for done, scores in enumerate(iter_tasks(run, tasks, label="Simulating designs", executor=executor)):
        values[done] = scores
        preview(so_far)
    return so_far()


def cheapest(designs: xr.Dataset, target: Mapping[str, float] | None = None) -> dict[str, Any] | None:
    """The design with the fewest sequenced cells, and then sites, that meets `target`; None if none does.

    Each mean score must pass by its standard error. `target` gives the least `clades` and the most of any other score.
    By default it is that of `plan`, whose own default is `{"clades": 0.9}`.

    >>> designs = plan("((A:6,B:6):2,C:8):2;", cells_per_type=[20, 40], sites=30, repeats=2, method="quick", rng=0)
    >>> cheapest(designs, {"time_rmse": 5})["cells_per_type"]
    20
    """
    designs = designs if target is None else judged(designs, _checked_target(target))
    if not designs["best"].any():
        return None
    best = designs.isel(designs["best"].argmax(...))
    return {name: best[name].item() for name in (*DESIGN, "sequenced_cells")}


def judged(designs: xr.Dataset, target: Mapping[str, float]) -> xr.Dataset:
    """`designs` with `meets_target`, `best` and the advice."""
    meets = xr.ones_like(designs["clades"].isel(repeat=0), dtype=bool)
    for name, bound in target.items():
        # Among many designs, some small one would pass by luck.
        runs = designs[name]
        error = runs.std("repeat") / np.sqrt(np.maximum(runs.count("repeat") - 1, 1))
        margin = runs.mean("repeat") - bound
        meets &= (margin if name == "clades" else -margin) >= error - 1e-10
    cost = (designs["sequenced_cells"] + designs["sites"] / (designs["sites"].max() + 1)).where(meets, np.inf)
    best = np.zeros(meets.size, dtype=bool)
    best[cost.transpose(*DESIGN).to_numpy().argmin()] = meets.any()
    designs = designs.assign(meets_target=meets, best=(DESIGN, best.reshape(meets.shape)))
    advice = "No design tried reaches the target."
    if design := cheapest(designs):
        varied = "".join(f", {name} {design[name]}" for name in DESIGN[2:] if designs.sizes[name] > 1)
        each = "a type on average" if designs.attrs["sampling"] == "proportional" else "of each type"
        advice = (
            f"The fewest cells that reach the target are {design['sequenced_cells']:,}: "
            f"{design['cells_per_type']:,} {each}, with {design['sites']:,} sites{varied}."
        )
    return designs.assign_attrs(advice=advice)


def _checked_axes(*given: Any) -> list[list[Any]]:
    def checked(name: str, value: Any) -> Any:
        if name == "rates" and isinstance(value, str):
            check_choice(name, value, fatemap.SPEEDS)
            return value
        if name in ("rates", "dropout"):
            return check_number(name, value, 0, 1 if name == "dropout" else np.inf)
        return check_count(name, value, 1, MAX_REPLICATES if name == "replicates" else np.inf)

    axes = []
    for name, values in zip(DESIGN, given, strict=True):
        axes.append(list(dict.fromkeys(checked(name, value) for value in (values if np.ndim(values) else [values]))))
        if not axes[-1]:
            raise InputError(f"{name} needs at least one value.")
    return axes


def _checked_target(target: Mapping[str, float] | None) -> dict[str, float]:
    for name in target or ():
        check_choice("The score in target", name, SCORES)
    bounds = (target or {"clades": 0.9}).items()
    return {
        name: check_number(f"target[{name!r}]", bound, 0, 1 if name == "clades" else np.inf) for name, bound in bounds
    }


def _scores(true: FateMap, method: str, simulation: dict[str, Any], seed: int, task: tuple[Any, ...]) -> list[float]:
    repeat, cells, sites, rates, dropout, replicates = task
    recorder: dict[str, Any] = (
        {"sites": sites, "speed": rates} if isinstance(rates, str) else {"rates": [rates] * sites}
    )
    runs: list[fatemap.Run] = []
    for replicate in range(replicates):
        # The same seeds for every design make their differences less noisy.
        rng = stream(seed, repeat, replicate)
        runs.append(fatemap.simulate(true, cells_per_type=cells, dropout=dropout, rng=rng, **recorder, **simulation))
        recorder = {"rates": runs[0].sites}  # replicates come from one line
    trees = [inferred_tree(run, method) for run in runs]
    types = [run.types for run in runs]
    free = icefase.infer(trees, types, method=METHODS[method][1])
    given = icefase.infer(free, topology=true.tree.to_newick())
    scores = score(runs[0], given) | {name: value for name, value in score(runs[0], free).items() if name in SCORES[:2]}
    return [scores[name] for name in SCORES]
