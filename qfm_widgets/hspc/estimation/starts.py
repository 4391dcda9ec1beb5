"""Default starting values: random rates, with each compartment's loss set to balance its observed size."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core import Floats
from ..course import TimeCourse
from ..graph import Graph


def typical_sizes(course: TimeCourse) -> Floats:
    """(time, population, cluster): mean counts, with blanks filled from the nearest times and no zeros."""
    means = course.mean(course.cells)
    seen = course.total(course.known) > 0
    for population, cluster in np.ndindex(means.shape[1:]):
        known = seen[:, population, cluster]
        series = means[:, population, cluster]
        others = means[:, population].mean(axis=1)
        series[:] = np.interp(course.times, course.times[known], series[known]) if known.any() else others
    least = np.where(course.cells > 0, course.cells, np.inf).min(axis=(0, 2))
    return np.maximum(means, 0.1 * least[:, None])


def pool_levels(course: TimeCourse, graph: Graph, sizes: Mapping[str, Any] | None) -> Floats:
    """(cluster): the usual size beside fractions. A cluster that has none gets a placeholder among the others'."""
    logs = course.pooled(np.log(course.cells[:, 1]))
    for name, (size, _) in (sizes or {}).items():
        logs[graph.clusters.index(name)] = np.log(size)
    return np.exp(np.nan_to_num(logs, nan=0 if np.isnan(logs).all() else float(np.nanmean(logs))))


def typical_cells(course: TimeCourse, graph: Graph, sizes: Mapping[str, Any] | None) -> Floats:
    """`typical_sizes` of counts, or of the labelled and unlabelled cells that fractions stand for."""
    if not course.are_shares:
        return typical_sizes(course)
    shares = course.cells[:, :1].copy()
    if course.normalised:
        shares[:, 0, graph.root_cluster] = 1
    shares = typical_sizes(TimeCourse(shares, course.times[course.visit])).clip(max=0.99)
    return np.concatenate([shares, 1 - shares], axis=1) * pool_levels(course, graph, sizes)


def step_floors(graph: Graph, sizes: Floats, span: float) -> Floats:
    """For each value, the size below which it hardly differs from zero."""
    floor = np.full(graph.size, 2 / span)
    floor[graph.logistic_slots[:, 1]] = sizes[:, -1, graph.root_cluster].min()
    floor[graph.initial_slots] = 0.3 * sizes[:2].mean(axis=0) @ graph.membership.T
    if graph.influx:
        floor[graph.supply_slots["influx"]] *= sizes[0, :, graph.root_cluster].sum()
    if "influx share" in graph.supply_slots:
        floor[graph.supply_slots["influx share"]] = 0.01
    return floor


def balanced_start(
    graph: Graph, times: Floats, sizes: Floats, limits: tuple[Floats, Floats], rng: np.random.Generator
) -> Floats:
    """Values under which the compartments keep about their observed proportions."""
    lower, upper = limits
    span = times[-1] - times[0]
    count = len(graph.compartments)
    shares = graph.membership * rng.uniform(0.2, 1, (count, 1))
    shares /= shares.sum(axis=0)
    values = np.zeros(graph.size)
    values[graph.initial_slots] = sizes[0] @ shares.T
    totals = sizes[:, -1] if graph.logistic else sizes.sum(axis=1)
    level = totals[len(times) // 2 :].mean(axis=0) @ shares.T
    root = totals[:, graph.root_cluster]
    growth = np.polyfit(times - times[0], np.log(root), 1)[0]

    # Each compartment turns over at a random pace, fed mostly from those nearer to the root.
    turnover = np.sqrt(np.diff(times).min() * span) ** -1 * np.exp(rng.normal(1, 0.7) + rng.normal(0, 0.5, count))
    rank = np.argsort(graph.reached)
    weight = np.where(rank[graph.source] < rank[graph.target], 1, 0.05) * rng.uniform(0.2, 1, len(graph.edges))
    weight /= np.bincount(graph.target, weight, count)[graph.target]
    weight[graph.in_root[graph.target] > 0] *= 0.1
    rates = weight * (turnover * level)[graph.target] / level[graph.source]
    for slots, proliferation in zip(graph.rate_slots, graph.proliferation_slots, strict=True):
        room = upper[proliferation][graph.source].clip(0) / np.bincount(graph.source)[graph.source]
        values[slots] = np.clip(np.minimum(rates, 0.5 * room), lower[slots], upper[slots])
        inflow = np.bincount(graph.target, values[slots] * level[graph.source], count)
        values[proliferation] = np.bincount(graph.source, values[slots], count) - inflow / level + growth
    labelled = np.polyfit(times - times[0], np.log(sizes[:, 0, graph.root_cluster]), 1)[0]
    values[graph.logistic_slots] = max(labelled, growth, 0.1 / span), root[-2:].mean() * rng.uniform(1, 1.5)
    if graph.is_supplied:
        first = graph.compartments.index(graph.root)
        share = (sizes[:, 0, graph.root_cluster] / root)[len(times) // 2 :].mean()
        supply = {"influx": turnover[first] * level[first], "influx share": share}
        supply["influx growth"] = growth
        supply["influx rise"] = turnover[first] * rng.uniform(0.3, 3)
        supply["labelling rate"] = share / np.ptp(graph.labelling or times)
        for name, slot in graph.supply_slots.items():
            values[slot] = supply[name]
        if graph.influx:
            values[graph.proliferation_slots[:, first]] -= turnover[first]
    return np.clip(values, lower, upper)
