"""Search for the clusters whose rates changed under a perturbation, by refitting every subset of them."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, combinations
from math import comb
from typing import Any

import numpy as np
import xarray as xr

from ...core import (
    Floats,
    InputError,
    Result,
    RngLike,
    check_choice,
    check_count,
    check_limit,
    counted,
    is_simulated,
    iter_tasks,
    keeping_settings,
    natural_order,
    remark,
    seed_from,
    stage,
    stream,
)
from ...io import TableLike
from ...io.entries import as_name
from ..estimation.objective import corrected_aic
from ..estimation.optimise import best_of, minimise
from ..flow import METHODS, FlowModel
from ..result import FlowFit
from .perturbation import Perturbation, Subset, read_perturbation

MAX_MODELS = 65_536
_USUAL_MODELS = 16_384
_MARGIN = 10  # models within this of the best AICc are taken to fit as well
# The next three were chosen on the authors' transplantation counts, to reach their best stored fits.
_POLISHED = 40  # models of each size that get further starts
_RESTARTS = 6
_FINALISTS = 3  # models of any size that get five times as many
_FULL_EFFORT_UP_TO = 30  # compartments
_CHUNK = 16

_Job = tuple[Subset, list[Floats], int]  # what to free, values to start from, and how many random starts


@dataclass(frozen=True, eq=False, repr=False)
class ChangeSearch(Result):
    """Which clusters changed under a perturbation? The refitted models, and the least that will do.

    Attributes
    ----------
    changed : tuple of str
        The least set of clusters within 10 of the best AICc.
    baseline, model : FlowModel
        The old rates and that set's refitted ones, both from the perturbed experiment's first counts.
    models : xarray.Dataset
        Best first: `clusters` (joined by "+"), `n_clusters`, `n_parameters`, `chi2` and `aicc`.
    support : xarray.Dataset
        By cluster: the Akaike `weight` of the models in which it changed, from 0 to 1.
    counts : xarray.DataArray
        The perturbed experiment's cells.
    """

    kind = "hspc.changes"

    baseline: FlowModel  # the old rates, from the perturbed experiment's first counts
    model: FlowModel
    changed: tuple[str, ...]
    models: xr.Dataset  # best first: clusters (joined by "+"), n_clusters, n_parameters, chi2, aicc
    support: xr.Dataset  # by cluster: the Akaike weight of the models in which it changed
    counts: xr.DataArray
    given: FlowModel | None = None  # the baseline as it was passed; files of format 1 lack it

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"settings": {**fields["settings"], "rng": fields["seed"] or 0}}

    def summary(self) -> str:
        return f"{counted(self.models.sizes['model'], 'model')}; changed: {', '.join(self.changed) or 'none'}"


@keeping_settings
def find_changes(
    baseline: FlowModel | FlowFit | ChangeSearch,
    counts: TableLike = None,
    *,
    clusters: Iterable[str] | None = None,
    most: int | None = None,
    subsets: Iterable[Iterable[str]] | None = None,
    start_time: float | None = None,
    method: str = "default",
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> ChangeSearch:
    """Which clusters' rates must differ from a baseline to explain a perturbed experiment?

    Only the clusters' proportions are used, so counts of sequenced cells will do. A changed cluster gets a new
    proliferation and new exits.

    Parameters
    ----------
    baseline : FlowModel, FlowFit or ChangeSearch
        The unperturbed rates. Given a search, its counts and settings are kept unless named.
    counts : table
        `time` (days), `cluster`, `cells` and any `replicate`.
    clusters : list of str, optional
        The candidates. By default all.
    most : int, optional
        The most that change at once. By default, as many as 16,384 models allow.
    subsets : list of list of str, optional
        Refit only these sets of clusters.
    start_time : float, optional
        The day of the counts from which the model starts. By default the first.
    method : {"default", "paper"}
        "paper" takes the clusters that have progeny, frees their inflows too, and compares ratios to the root.
    columns : dict, optional
        Your own headers, as {role: header}.
    rng : int or numpy.random.Generator
        The seed of the starting points.
    executor : concurrent.futures.Executor, optional
        Where the work runs.

    Returns
    -------
    ChangeSearch
        With the `changed` clusters, all `models`, and each cluster's `support`.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> marrow = hspc.example_model()
    >>> counts = hspc.simulate(marrow.edited({"GMP->Neutrophil": 0.8}), [3, 7, 14, 28], rng=0)
    >>> find_changes(marrow, counts, most=2)
    <ChangeSearch (simulated): 56 models; changed: GMP>
    """
    check_choice("method", method, METHODS)
    if isinstance(baseline, ChangeSearch):
        counts = baseline.counts.assign_attrs(simulated=int(baseline.simulated)) if counts is None else counts
        baseline = baseline.given or baseline.baseline
    if counts is None:
        raise InputError("counts is missing. Give the perturbed experiment's cells by time and cluster.")
    model = baseline.model if isinstance(baseline, FlowFit) else baseline
    if not isinstance(model, FlowModel):
        raise InputError("baseline must come from hspc.fit or hspc.flow_model.")
    graph = model.graph
    seed = seed_from(rng)
    with_progeny = [graph.observed_as[source] for source in graph.source]
    default = with_progeny if method == "paper" else graph.clusters
    given = None if subsets is None else sorted({tuple(natural_order(map(as_name, subset))) for subset in subsets})
    names = natural_order(chain(*given) if given else default if clusters is None else map(as_name, clusters))
    for name in names:
        check_choice("cluster", name, graph.clusters)
    levels = [given] if given else _levels(names, most)
    setting, cells, notes = read_perturbation(model, counts, start_time, method, columns)
    if not given and most is None and len(levels) < len(names):
        at_once = counted(len(levels), "cluster was", "clusters were")
        notes.append(remark("search_limited", f"At most {at_once} changed at once. Raise most= to try more."))

    fits = _search(setting, levels, seed, executor)
    spent = {subset: len(setting.free(subset)) for subset in fits}
    aicc = {s: corrected_aic(cost, spent[s], setting.observations) for s, (cost, _) in fits.items()}
    ranked = sorted(fits, key=aicc.__getitem__)
    if not np.isfinite(least := aicc[ranked[0]]):
        raise InputError("There are too few counts to compare models. Add time points or animals.")
    chosen = min((subset for subset in ranked if aicc[subset] <= least + _MARGIN), key=len)
    weights = np.exp((least - np.array([aicc[subset] for subset in ranked])) / 2)
    table = {
        "clusters": ["+".join(subset) for subset in ranked],
        "n_clusters": [len(subset) for subset in ranked],
        "n_parameters": [spent[subset] for subset in ranked],
        "chi2": [fits[subset][0] for subset in ranked],
        "aicc": [aicc[subset] for subset in ranked],
    }
    support = (
        np.array([[name in subset for subset in ranked] for name in names]).reshape(len(names), len(ranked)) @ weights
    )
    start = setting.problem.model
    return ChangeSearch(
        replace(start, values=fits[()][1]),
        replace(start, values=fits[chosen][1]),
        chosen,
        xr.Dataset({name: ("model", column) for name, column in table.items()}),
        xr.Dataset({"weight": ("cluster", support / weights.sum())}, {"cluster": names}),
        cells,
        model,
        settings={
            "clusters": names,
            "most": most,
            "subsets": given,
            "start_time": start.start_time,
            "method": method,
            "rng": seed,
        },
        seed=seed,
        notes=tuple(notes),
        simulated=is_simulated(counts),
    )


def _levels(names: list[str], most: int | None) -> list[list[Subset]]:
    """The subsets of one name, of two, and so on."""
    totals = list(accumulate(comb(len(names), size) for size in range(len(names) + 1)))
    affordable = sum(total <= _USUAL_MODELS for total in totals) - 1
    largest = affordable if most is None else min(check_count("most", most, 0), len(names))
    check_limit("models", totals[largest], MAX_MODELS, "Lower most=, or name fewer clusters.")
    return [list(combinations(names, size + 1)) for size in range(largest)]


def _search(
    setting: Perturbation, levels: list[list[Subset]], seed: int, executor: Executor | None
) -> dict[Subset, tuple[float, Floats]]:
    """Chi-square and values of each subset. Each starts from its best part, so none fits worse than a part of it."""
    fits: dict[Subset, tuple[float, Floats]] = {}
    # A refit's cost grows with the cube of the compartments, so a large graph affords fewer further starts.
    compartments = len(setting.problem.model.graph.compartments)
    effort = min((_FULL_EFFORT_UP_TO / compartments) ** 2, 1)
    polished = max(int(effort * _POLISHED), _FINALISTS)
    restarts = max(int(effort * _RESTARTS), 1)
    total = 1 + _FINALISTS + sum(len(level) + min(len(level), polished) for level in levels)
    done = 0

    def parts(subset: Subset) -> list[Floats]:
        smaller = (fits.get(subset[:i] + subset[i + 1 :], fits[()]) for i in range(len(subset) or 1))
        return [values for _, values in sorted(smaller, key=lambda fit: fit[0])]

    def promise(subset: Subset) -> float:
        return corrected_aic(fits[subset][0], len(setting.free(subset)), setting.observations)

    def run(jobs: list[_Job], chunk: int) -> None:
        nonlocal done
        chunks = [jobs[i : i + chunk] for i in range(0, len(jobs), chunk)]
        for found in iter_tasks(partial(_refit, setting, seed), chunks, label="Refitting", executor=executor):
            fits.update(found)
            advance((done := done + len(found)) / total)

    with stage("Refitting subsets of clusters") as advance:
        run([((), [setting.problem.model.values], 0)], 1)
        for level in levels:
            run([(subset, parts(subset)[:1], 0) for subset in level], _CHUNK)
            leaders = sorted(level, key=promise)[:polished]
            run([(s, [fits[s][1], fits[()][1], *parts(s)[1:3]], restarts) for s in leaders], 2)
        run([(s, [fits[s][1]], 5 * restarts) for s in sorted(fits, key=promise)[:_FINALISTS]], 1)
    return fits


def _refit(setting: Perturbation, seed: int, jobs: list[_Job]) -> dict[Subset, tuple[float, Floats]]:
    found = {}
    for subset, starts, restarts in jobs:
        problem = replace(setting.problem, free=setting.free(subset))
        points = [values[problem.free] for values in starts]
        if restarts:
            random = stream(seed, *problem.free.tolist())
            points += [setting.scattered(random)[problem.free] for _ in range(restarts)]
        rough = [minimise(problem, point, iterations=60, tolerance=0.1) for point in points]
        best = best_of(rough)
        if restarts:
            # Among the finalists, minima closer than the rough tolerance are told apart too.
            close = [each for each in rough if each.cost < best.cost + 0.1] if restarts > _RESTARTS else []
            best = best_of([minimise(problem, each.point, iterations=1000, tolerance=1e-6) for each in close or [best]])
        found[subset] = (best.cost + problem.target.within, problem.values(best.point))
    return found
