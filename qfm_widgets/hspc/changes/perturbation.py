"""A perturbed experiment, set up for refitting a few clusters of a known model."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import xarray as xr

from ...core import Floats, InputError, Ints, Note, caution, check_choice, listing
from ...io import TableLike
from ..course import TimeCourse, holds_shares
from ..estimation.noise import Noise, noise_from_replicates
from ..estimation.objective import OverRoot, Target, diagonal_target
from ..estimation.posing import rate_ceiling
from ..estimation.problem import FlowProblem
from ..estimation.starts import step_floors, typical_sizes
from ..flow import FlowModel, natural_limits
from ..reading import read
from ..solver import NO_SLOTS

Subset: TypeAlias = tuple[str, ...]

_PAPER_ERROR = 0.1  # of a cluster's largest ratio to the root
_PAPER_LOGISTIC_ROOM = np.array([0.4, 2e5])


@dataclass(frozen=True)
class Perturbation:
    problem: FlowProblem  # its `free` values are fitted in every model
    slots: dict[str, Ints]  # what a change in each cluster frees
    observations: int

    def free(self, subset: Subset) -> Ints:
        return np.unique(np.concatenate([self.problem.free, *(self.slots[name] for name in subset)]))

    def scattered(self, random: np.random.Generator) -> Floats:
        """Random rates of the order of one over the experiment's length, around balanced compartments."""
        model = self.problem.model
        graph = model.graph
        values = model.values.copy()
        pace = 4 / (model.end_time - model.start_time)
        values[graph.rate_slots] = pace * random.exponential(size=graph.rate_slots.shape)
        exits = np.bincount(graph.source, values[graph.rate_slots[0]], len(graph.compartments))
        values[graph.proliferation_slots] = exits + pace * random.normal(0, 0.5, len(exits))
        return values


@dataclass(frozen=True)
class Shares:
    """Each cluster's share of the cells, as a count out of the number seen at that time."""

    counted: Noise
    seen: Floats  # (time, 1, cluster): the mean count; NaN for a cluster that is blank

    def __call__(self, sizes: Floats, slopes: Floats | None) -> tuple[Floats, Floats | None]:
        known = ~np.isnan(self.seen)
        whole = (sizes * known).sum(axis=2, keepdims=True)
        factor = np.nansum(self.seen, axis=2, keepdims=True) / whole
        if slopes is not None:
            moved = (slopes * known[..., None]).sum(axis=2, keepdims=True)
            slopes = factor[..., None] * (slopes - (sizes / whole)[..., None] * moved)
        return self.counted(sizes * factor, slopes)


def read_perturbation(
    baseline: FlowModel, counts: TableLike, start_time: float | None, method: str, columns: dict[str, str] | None
) -> tuple[Perturbation, xr.DataArray, list[Note]]:
    """The setting, the checked counts and notes on them."""
    checked = read(counts, columns=columns)
    cells = checked.cells
    notes = list(checked.notes)
    graph = baseline.graph
    if holds_shares(cells) or graph.is_supplied:
        raise InputError(
            "The search needs counts of cells, and a baseline with no influx or labelling. "
            "Fit each condition with hspc.fit instead, and compare them in the widget."
        )
    if graph.switch_times:
        raise InputError("The baseline's rates switch in time. Search against a model with one set of rates.")
    if unknown := set(cells["cluster"].values.tolist()) - set(graph.clusters):
        raise InputError(f"counts: {listing(sorted(unknown))} is not among the baseline's clusters.")
    cells = cells.isel(population=[0]).reindex(cluster=graph.clusters)
    days = np.unique(cells["time"]).tolist()
    start = days[0] if start_time is None else start_time
    check_choice("start_time", start, days[:-1])
    used = cells.isel(animal=(cells["time"] >= start).to_numpy())
    if not (used.sum("cluster") > 0).all():
        raise InputError("counts: an animal has no cells, and so no proportions. Delete its rows.")
    course = TimeCourse.of(used)
    if method == "paper":
        target, first = _ratio_target(TimeCourse.of(cells), start, graph.root_cluster)
        observations = (len(graph.clusters) + 1) * len(course.times)
    else:
        target, first, observations = _share_target(course, notes)
    model = replace(baseline.seeded(first), start_time=float(start), end_time=days[-1])
    graph = model.graph
    lower, upper = natural_limits(graph, rate_ceiling(course.times, method, None))
    if method == "paper":
        room = model.values[graph.logistic_slots] + np.outer([-1, 1], _PAPER_LOGISTIC_ROOM)
        lower[graph.logistic_slots], upper[graph.logistic_slots] = room.clip([-np.inf, 1], None)
    limits = np.minimum(lower, model.values), np.maximum(upper, model.values)
    # The first counts are as noisy as the rest. Sub-compartments keep their proportions, which nothing measures.
    alone = graph.membership @ graph.membership.sum(axis=0) == 1
    always = NO_SLOTS if method == "paper" else graph.initial_slots[0, alone & (graph.in_root == 0)]
    floor = step_floors(graph, typical_sizes(course), np.ptp(course.times))
    problem = FlowProblem(model, target, always, limits, floor, np.empty((0, graph.size + 1)))
    slots = {name: _freed(model, name, inflows=method == "paper") for name in graph.clusters}
    return Perturbation(problem, slots, observations), cells, notes


def _freed(model: FlowModel, cluster: str, inflows: bool) -> Ints:
    graph = model.graph
    members = graph.membership[:, graph.clusters.index(cluster)] > 0
    edges = members[graph.source]
    if inflows:
        edges |= members[graph.target]
    logistic = graph.logistic_slots[0] if cluster == graph.clusters[graph.root_cluster] else NO_SLOTS
    slots = np.concatenate([graph.rate_slots[0, edges], graph.proliferation_slots[0, members], logistic])
    return slots[graph.used[slots]]


def _ratio_target(course: TimeCourse, start: float, root: int) -> tuple[Target, Floats]:
    means = course.mean(course.cells)
    if not (means[:, 0, root] > 0).all():
        raise InputError("method='paper' divides by the root, which has no cells at some time. Use the default.")
    ratios = means / means[:, :, root, None]
    largest = ratios.max(axis=0)
    later = course.times > start
    weights = (course.total(course.known) > 0) / (_PAPER_ERROR * np.where(largest > 0, largest, 1))
    weights[:, :, root] = 0
    first = ratios[course.times == start][0, 0]
    return diagonal_target(course.times[later], OverRoot(root), ratios[later], weights[later]), first


def _share_target(course: TimeCourse, notes: list[Note]) -> tuple[Target, Floats, int]:
    if replicated := noise_from_replicates(course):
        noise = replicated[0]
    else:
        whole = bool((np.nan_to_num(course.cells) % 1 == 0).all())
        noise = replace(Noise.guess(course), unit=np.ones((1, 1))) if whole else Noise.guess(course)
        notes.append(
            caution("noise_assumed", "There are too few replicates to measure the noise; a scatter of 20% is assumed.")
        )
    noise = replace(noise, animal=3.0)  # an animal's total says nothing
    seen = np.where(course.total(course.known) > 0, course.mean(course.cells), np.nan)
    target = replace(noise.target(course), scale=Shares(noise, seen))
    return target, typical_sizes(course)[0, 0], target.observations - len(course.cells)
