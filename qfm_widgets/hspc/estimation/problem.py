"""A flow model and its target as a bounded least-squares problem."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import Floats, Ints
from ..flow import FlowModel
from ..supply import integrate
from .objective import Target
from .steady import balance_slopes, balanced


@dataclass
class FlowProblem:
    """Least squares over the `free` values of a model."""

    model: FlowModel
    target: Target
    free: Ints
    limits: tuple[Floats, Floats]  # of all values
    floor: Floats  # of all values: below this, a change is measured against it rather than against the value
    penalties: Floats  # further residuals `row[:-1] @ values - row[-1]`: priors, pool sizes, the pull of a profile
    ceilings: Floats | None = None  # likewise, but counted only above zero
    steady: bool = False  # whether net proliferation follows from the other values

    def __post_init__(self) -> None:
        graph = self.model.graph
        self.lower = self.limits[0][self.free]
        self.upper = self.limits[1][self.free]
        self.moving = np.union1d(self.free, graph.proliferation_slots) if self.steady else self.free
        self._rows = self.penalties if self.ceilings is None else np.vstack([self.penalties, self.ceilings])
        self._least = np.where(np.arange(len(self._rows)) < len(self.penalties), -np.inf, 0)
        # Steps are measured in net loss rates, not in proliferation, which largely cancels the exits.
        natural = np.eye(graph.size)
        if not self.steady:
            natural[graph.proliferation_slots] = graph.loss
        moved = natural[:, self.free].any(axis=1)
        self._natural = natural[moved]
        self._floor = self.floor[moved]
        self._moves = self._natural[:, self.free]

    def values(self, point: Floats) -> Floats:
        values = self.model.values.copy()
        values[self.free] = point
        return balanced(self.model.graph, values) if self.steady else values

    def slopes(self, values: Floats) -> Floats:
        """(value, free): how all values move with the free ones."""
        return (balance_slopes(self.model.graph, values) if self.steady else np.eye(len(values)))[:, self.free]

    def covariance_of_values(self, of_free: Floats) -> Floats:
        slopes = self.slopes(self.model.values)
        return slopes @ of_free @ slopes.T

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
        sizes, slopes = integrate(graph, values, self.model.start_time, target.times, self.moving)
        scaled, scaled_slopes = target.scale(sizes @ graph.membership, graph.membership.T @ slopes.mT)
        assert scaled_slopes is not None
        jacobian = target.weights @ scaled_slopes.reshape(len(sizes), target.weights.shape[2], len(self.moving))
        jacobian = jacobian.reshape(target.centre.size, len(self.moving))
        if len(self._rows):
            is_active = self._rows[:, :-1] @ values - self._rows[:, -1] >= self._least
            jacobian = np.concatenate([jacobian, np.where(is_active[:, None], self._rows[:, self.moving], 0)])
        if self.steady:
            jacobian = jacobian @ self.slopes(values)[self.moving]
        return self.residuals_of(values, scaled), jacobian

    def metric(self, point: Floats) -> Floats:
        relative = self._moves / (np.abs(self._natural @ self.values(point)) + self._floor)[:, None]
        return relative.T @ relative

    def residuals_of(self, values: Floats, scaled: Floats) -> Floats:
        misses = (self.target.weights @ scaled.reshape(len(scaled), -1, 1)).ravel() - self.target.centre.ravel()
        if not len(self._rows):
            return misses
        return np.concatenate([misses, np.maximum(self._rows[:, :-1] @ values - self._rows[:, -1], self._least)])
