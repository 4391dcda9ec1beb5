"""A flow model and its target as a bounded least-squares problem."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import Floats, InputError, Ints, check_number
from ..flow import MAX_RATE, FlowModel, natural_limits
from ..graph import Graph
from ..reading import TimeCourse
from ..solver import integrate
from .noise import Noise
from .objective import Target, animal_target, pooled_target
from .starts import step_floors, typical_sizes

PAPER_MAX_RATE = 4.0  # per day


@dataclass
class FlowProblem:
    """Least squares over the `free` values of a model."""

    model: FlowModel
    target: Target
    free: Ints
    limits: tuple[Floats, Floats]  # of all values
    floor: Floats  # of all values: below this, a change is measured against it rather than against the value
    springs: Floats  # further residuals `row[:-1] @ values - row[-1]`: priors, and the pull of a profile

    def __post_init__(self) -> None:
        graph = self.model.graph
        self.lower, self.upper = self.limits[0][self.free], self.limits[1][self.free]
        # Steps are measured in net loss rates, not in proliferation, which largely cancels the exits.
        natural = np.eye(graph.size)
        natural[graph.proliferation_slots] = graph.loss
        moving = natural[:, self.free].any(axis=1)
        self._natural, self._floor = natural[moving], self.floor[moving]
        self._moves = self._natural[:, self.free]

    def values(self, point: Floats) -> Floats:
        values = self.model.values.copy()
        values[self.free] = point
        return values

    def at(self, point: Floats) -> "FlowProblem":
        return replace(self, model=replace(self.model, values=self.values(point)))

    @property
    def start(self) -> Floats:
        return self.model.values[self.free]

    def residuals(self, point: Floats) -> Floats:
        values = self.values(point)
        graph = self.model.graph
        sizes = integrate(graph, values, self.model.start_time, self.target.times)[0]
        return self.residuals_of(values, self.target.scale(sizes @ graph.membership, None)[0])

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        values = self.values(point)
        graph = self.model.graph
        target = self.target
        sizes, slopes = integrate(graph, values, self.model.start_time, target.times, self.free)
        scaled, scaled_slopes = target.scale(sizes @ graph.membership, graph.membership.T @ slopes.mT)
        assert scaled_slopes is not None
        jacobian = target.weights @ scaled_slopes.reshape(len(sizes), target.weights.shape[2], len(point))
        jacobian = jacobian.reshape(target.centre.size, len(point))
        if len(self.springs):
            jacobian = np.concatenate([jacobian, self.springs[:, self.free]])
        return self.residuals_of(values, scaled), jacobian

    def metric(self, point: Floats) -> Floats:
        relative = self._moves / (np.abs(self._natural @ self.values(point)) + self._floor)[:, None]
        return relative.T @ relative

    def residuals_of(self, values: Floats, scaled: Floats) -> Floats:
        misses = (self.target.weights @ scaled.reshape(len(scaled), -1, 1)).ravel() - self.target.centre.ravel()
        if not len(self.springs):
            return misses
        return np.concatenate([misses, self.springs[:, :-1] @ values - self.springs[:, -1]])


def rate_ceiling(times: Floats, method: str, max_rate: float | None) -> float:
    """The fastest rate allowed: by default, also well above the fastest change that the sampling can show."""
    if max_rate is not None:
        return check_number("max_rate", max_rate, 0, MAX_RATE, above=True)
    return PAPER_MAX_RATE if method == "paper" else float(np.clip(20 / np.diff(times).min(), PAPER_MAX_RATE, MAX_RATE))


def pose(model: FlowModel, course: TimeCourse, settings: Mapping[str, Any], noise: Noise | None) -> FlowProblem:
    """The problem that a fit's settings describe, around `model`. With no `noise`, under the paper's error model."""
    graph = model.graph
    lower, upper = _limits(graph, rate_ceiling(course.times, settings["method"], settings["max_rate"]), settings)
    springs = []
    for name, prior in (settings["priors"] or {}).items():
        mean, spread = _pair("priors", name, prior, "(mean, standard deviation)")
        mean = check_number(f"The prior mean of {name!r}", mean)
        spread = check_number(f"The prior standard deviation of {name!r}", spread, 0, above=True)
        springs += [np.append(np.arange(graph.size) == slot, mean) / spread for slot in graph.slots(name)]
    return FlowProblem(
        replace(model, values=np.clip(model.values, lower, upper)),
        animal_target(course, noise) if noise else pooled_target(course, graph.root_cluster),
        np.flatnonzero(graph.used & (lower < upper)),
        (lower, upper),
        step_floors(graph, typical_sizes(course), np.ptp(course.times)),
        np.reshape(springs, (-1, graph.size + 1)),
    )


def _limits(graph: Graph, ceiling: float, settings: Mapping[str, Any]) -> tuple[Floats, Floats]:
    (lower, upper) = natural_limits(graph, ceiling)
    (least, most) = natural_limits(graph)
    pinned = {name: (value, value) for name, value in (settings["fixed"] or {}).items()}
    for name, pair in {**(settings["bounds"] or {}), **pinned}.items():
        slots = graph.slots(name)
        (low, high) = _pair("bounds", name, pair, "(lowest, highest)")
        if low not in (None, -np.inf):
            lower[slots] = check_number(name, low, least[slots[0]], most[slots[0]])
            upper[slots] = np.maximum(lower[slots], upper[slots])
        if high not in (None, np.inf):
            floor = least[slots[0]] if low in (None, -np.inf) else low
            upper[slots] = check_number(f"The upper bound of {name!r}", high, floor, most[slots[0]])
            lower[slots] = np.minimum(lower[slots], upper[slots])
    return lower, upper


def _pair(option: str, name: str, pair: Any, meaning: str) -> tuple[Any, Any]:
    if np.shape(pair) != (2,):
        raise InputError(f"{option}[{name!r}] must be {meaning}, not {pair!r}.")
    return pair[0], pair[1]
