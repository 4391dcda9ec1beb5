"""From a fit's data and settings to its least-squares problem: the bounds, the priors and the pool sizes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Floats, InputError, check_number
from ..course import TimeCourse, unsized_clusters
from ..flow import MAX_RATE, FlowModel, natural_limits
from ..graph import Graph
from .noise import Noise
from .objective import pooled_target
from .problem import FlowProblem
from .shares import ShareNoise
from .starts import pool_levels, step_floors, typical_cells

PAPER_MAX_RATE = 4.0  # per day
EXACT = 1e-3  # the relative error that stands for none, in a pool size or a division rate


def rate_ceiling(times: Floats, method: str, max_rate: float | None) -> float:
    """The fastest rate allowed: by default, also well above the fastest change that the sampling can show."""
    if max_rate is not None:
        return check_number("max_rate", max_rate, 0, MAX_RATE, above=True)
    return PAPER_MAX_RATE if method == "paper" else float(np.clip(20 / np.diff(times).min(), PAPER_MAX_RATE, MAX_RATE))


def pose(
    model: FlowModel, course: TimeCourse, settings: Mapping[str, Any], noise: Noise | ShareNoise | None
) -> FlowProblem:
    """The problem that a fit's settings describe, around `model`. With no `noise`, under the paper's error model."""
    graph = model.graph
    ceiling = rate_ceiling(course.times, settings["method"], settings["max_rate"])
    lower, upper = natural_limits(graph, ceiling)
    cells = typical_cells(course, graph, settings["sizes"])
    floor = step_floors(graph, cells, np.ptp(course.times))
    penalties = _priors(graph, settings["priors"] or {})
    if course.are_shares:
        levels = pool_levels(course, graph, settings["sizes"])
        penalties += _pool_sizes(course, graph, settings["sizes"] or {}, levels)
        # Fractions show how fast a target is replaced, so that is what the default ceiling and the floor are about.
        sizes = graph.membership @ levels
        gain = sizes[graph.target] / sizes[graph.source]
        floor[graph.rate_slots] *= gain
        if settings["max_rate"] is None:
            upper[graph.rate_slots] = np.minimum(ceiling * gain, MAX_RATE)
            upper[graph.proliferation_slots] = MAX_RATE
    if course.normalised:
        upper[graph.initial_slots[1, graph.in_root > 0]] = 0  # the root stands for "wholly labelled"
    is_free = graph.used.copy()
    if settings["steady"]:
        is_free[graph.proliferation_slots] = False
        lower[graph.proliferation_slots] = -np.inf
        upper[graph.proliferation_slots] = np.inf
    if settings["steady"] and graph.influx:
        lower[graph.supply_slots["influx growth"]] = upper[graph.supply_slots["influx growth"]] = 0
        upper[graph.supply_slots["influx"]] = ceiling * cells[:, :, graph.root_cluster].sum(axis=1).mean()
    _apply_bounds(graph, lower, upper, settings)
    return FlowProblem(
        model=replace(model, values=np.clip(model.values, lower, upper)),
        target=noise.target(course) if noise else pooled_target(course, graph.root_cluster),
        free=np.flatnonzero(is_free & (lower < upper)),
        limits=(lower, upper),
        floor=floor,
        penalties=np.reshape(penalties, (-1, graph.size + 1)),
        ceilings=np.reshape(_division_ceilings(course, graph, settings), (-1, graph.size + 1)),
        steady=settings["steady"],
    )


def settings_on(graph: Graph, old: Graph, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a fit on the `old` graph, less those about edges that `graph` lacks."""
    cut = set(old.names) - set(graph.names)
    kept = dict(settings)
    for option in ("bounds", "fixed", "priors"):
        given = (settings[option] or {}).items()
        kept[option] = {name: value for name, value in given if old.names[old.slots(name)[0]] not in cut} or None
    return kept


def _penalty(graph: Graph, slots: Any, mean: float, spread: float) -> Floats:
    """The row that compares the sum of some values with `mean`."""
    row = np.zeros(graph.size + 1)
    row[slots] = 1
    row[-1] = mean
    return row / spread


def _priors(graph: Graph, priors: Mapping[str, Any]) -> list[Floats]:
    rows = []
    for name, prior in priors.items():
        mean, spread = _pair("priors", name, prior, "(mean, standard deviation)")
        mean = check_number(f"The prior mean of {name!r}", mean)
        spread = check_number(f"The prior standard deviation of {name!r}", spread, 0, above=True)
        rows += [_penalty(graph, slot, mean, spread) for slot in graph.slots(name)]
    return rows


def _pool_sizes(course: TimeCourse, graph: Graph, sizes: Mapping[str, Any], levels: Floats) -> list[Floats]:
    """A cluster without a size is held at its placeholder, on which no turnover depends."""
    placeholders = {name: (levels[graph.clusters.index(name)], 0) for name in unsized_clusters(course, graph, sizes)}
    return [
        _penalty(graph, graph.initial_slots[:, graph.members(name)], size, max(error, EXACT * size))
        for name, (size, error) in {**sizes, **placeholders}.items()
    ]


def _division_ceilings(course: TimeCourse, graph: Graph, settings: Mapping[str, Any]) -> list[Floats]:
    """Net proliferation is division less death, and death cannot be negative."""
    is_known = graph.sized_values(unsized_clusters(course, graph, settings["sizes"]))
    return [
        _penalty(graph, slot, rate, max(error, EXACT * rate, 1e-6))
        for name, (rate, error) in (settings["divisions"] or {}).items()
        for slot in graph.slots(f"proliferation {name}")
        if is_known[slot]
    ]


def _apply_bounds(graph: Graph, lower: Floats, upper: Floats, settings: Mapping[str, Any]) -> None:
    least, most = natural_limits(graph)
    pinned = {name: (value, value) for name, value in (settings["fixed"] or {}).items()}
    for name, pair in {**(settings["bounds"] or {}), **pinned}.items():
        slots = graph.slots(name)
        (low, high) = _pair("bounds", name, pair, "(lowest, highest)")
        if settings["steady"] and slots[0] in graph.proliferation_slots:
            raise InputError(f"In a steady state {name!r} follows from the balance. Give it in priors= instead.")
        if low not in (None, -np.inf):
            lower[slots] = check_number(name, low, least[slots[0]], most[slots[0]])
            upper[slots] = np.maximum(lower[slots], upper[slots])
        if high not in (None, np.inf):
            floor = least[slots[0]] if low in (None, -np.inf) else low
            upper[slots] = check_number(f"The upper bound of {name!r}", high, floor, most[slots[0]])
            lower[slots] = np.minimum(lower[slots], upper[slots])


def _pair(option: str, name: str, pair: Any, meaning: str) -> tuple[Any, Any]:
    if np.shape(pair) != (2,):
        raise InputError(f"{option}[{name!r}] must be {meaning}, not {pair!r}.")
    return pair[0], pair[1]
