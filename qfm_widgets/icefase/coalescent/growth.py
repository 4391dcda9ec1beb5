"""How large each state is, from how fast its lineages coalesce.

While a state lasts, each pair of its lineages joins at the rate exp(-level), and the level rises in a straight line,
since the state grows exponentially. A daughter starts from its share of its parent, with a slope near its parent's.
So a state with few joins of its own borrows from its relatives, and no doubling time is assumed.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, helmert

from ...core import Floats, checkpoint
from ...tree import Tree
from ..ice import sister_shares
from .encounters import BINS, MIDDLES

# These were set on the development seeds of benchmarks/study_icefase.py.
_SHARE_SD = 0.6  # of a daughter's log weight: 90% of biases lie between 0.2 and 0.8
_JUMP_SD = 0.2  # of the level at a commitment, beyond the share: the phase of the cell cycle, and errors in times
_SLOPE_SD = 0.12  # of the change of slope from parent to daughter, relative to the typical slope
_DISPERSION = 3.0  # joins come in bursts and their times are uncertain, so that they say less than Poisson counts
_COUNT_SD = 0.35  # of the log of a type's sampled cells, given its size: the phase of its cell cycle
_MOST_STEPS = 60


@dataclass(frozen=True)
class Growth:
    """A normal posterior. Its parameters are, for each state: a jump, a change of slope, and a log weight."""

    topology: Tree
    ancestry: Floats  # (state, state): 1 for the state itself and those above it
    born: Floats  # in steps
    mean: Floats
    covariance: Floats

    @property
    def jumps(self) -> Floats:
        return self.mean[: len(self.born)]

    @property
    def slope_changes(self) -> Floats:
        return self.mean[len(self.born) : 2 * len(self.born)]

    @property
    def log_weights(self) -> Floats:
        return self.mean[2 * len(self.born) :]

    @property
    def shares(self) -> Floats:
        return np.nan_to_num(sister_shares(self.topology, np.exp(np.clip(self.log_weights, -30, 30))), nan=1.0)

    @property
    def slopes(self) -> Floats:
        return self.ancestry @ self.slope_changes

    def levels(self, time: Floats) -> Floats:
        """Each state's level at its own entry of `time`."""
        return self.ancestry @ (self.jumps + np.log(self.shares)) + self._ages(time) @ self.slope_changes

    def level_gradient(self, time: Floats) -> Floats:
        return np.hstack([self.ancestry, self._ages(time), self.ancestry @ self._by_weights()])

    def share_gradient(self) -> Floats:
        """Of the log shares."""
        return np.pad(self._by_weights(), ((0, 0), (2 * len(self.born), 0)))

    def _by_weights(self) -> Floats:
        parent = self.topology.parent
        return np.eye(len(parent)) - (parent[:, None] == parent) * self.shares

    def variance(self, gradient: Floats) -> Floats:
        return ((gradient @ self.covariance) * gradient).sum(axis=1)

    def with_cell_counts(self, cells: Floats) -> "Growth":
        """Use the types' numbers of sampled cells too, if they are better explained by the types' sizes than not.

        They are under proportional sampling, and are not where each type was sorted to a quota.
        """
        leaves = self.topology.leaves
        end = np.full(len(self.born), float(BINS))
        contrasts, logs = helmert(len(leaves)), np.log(cells[leaves])  # the overall sampling rate is unknown
        if logs.var() < _COUNT_SD**2:
            return self
        observed = contrasts @ logs
        gradient = contrasts @ self.level_gradient(end)[leaves]
        surprise = observed - contrasts @ self.levels(end)[leaves]
        shared = gradient @ self.covariance
        # A type with one cell is there because it was sought, and may be any amount rarer than that suggests.
        noise = _COUNT_SD**2 + 1 / np.maximum(cells[leaves] - 1, 0.05)
        spread = shared @ gradient.T + (contrasts * noise) @ contrasts.T
        unrelated = -len(observed) * (1 + np.log(observed @ observed / len(observed)))
        gain = np.linalg.solve(spread, shared)
        if -surprise @ np.linalg.solve(spread, surprise) - np.linalg.slogdet(spread)[1] < unrelated:
            return self
        return replace(self, mean=self.mean + surprise @ gain, covariance=self.covariance - shared.T @ gain)

    def _ages(self, time: Floats) -> Floats:
        return self.ancestry * (time[:, None] - self.born)


def fit_growth(topology: Tree, born: Floats, joins: Floats, pairs: Floats, slope: float) -> Growth:
    """Poisson regression by Gauss-Newton steps. `joins` and `pairs` are (state, bin); `slope` is a first guess."""
    n = len(born)
    nodes = np.arange(len(born))
    ancestry = ((nodes <= nodes[:, None]) & (nodes[:, None] < topology.end)).astype(float)
    age = MIDDLES - born[:, None]
    joins = joins / _DISPERSION
    pairs = pairs / _DISPERSION
    prior = np.zeros(3 * n)
    prior[[0, n]] = np.log(1 / slope), slope
    spread = np.repeat([_JUMP_SD, _SLOPE_SD * slope, _SHARE_SD], n)
    spread[[0, n]] = 3.0, slope

    def at(mean: Floats) -> tuple[Growth, Floats, float]:
        growth = Growth(topology, ancestry, born, mean, np.empty(0))
        level = np.clip(growth.levels(born)[:, None] + growth.slopes[:, None] * age, -50, 200)
        expected = pairs * np.exp(-level)
        return growth, expected, float((expected + joins * level).sum() + (((mean - prior) / spread) ** 2).sum() / 2)

    growth, expected, loss = at(prior)
    by_slope = np.hstack([np.zeros((n, n)), ancestry, np.zeros((n, n))])
    for _ in range(_MOST_STEPS):
        checkpoint()
        by_level = growth.level_gradient(born)
        excess = expected - joins
        m0, m1, m2 = ((expected * age**power).sum(axis=1, keepdims=True) for power in range(3))
        information = by_level.T @ (m0 * by_level + m1 * by_slope) + by_slope.T @ (m1 * by_level + m2 * by_slope)
        factor = cho_factor(information * spread * spread[:, None] + np.eye(3 * n))
        descent = excess.sum(axis=1) @ by_level + (excess * age).sum(axis=1) @ by_slope
        descent -= (growth.mean - prior) / spread**2
        step = spread * cho_solve(factor, spread * descent)
        if step @ descent < 1e-6:
            break
        while (trial := at(growth.mean + step))[2] > loss + 1e-9:
            step /= 2
        growth, expected, loss = trial
    covariance = spread[:, None] * cho_solve(factor, np.diag(spread))
    return Growth(topology, ancestry, born, growth.mean, covariance)
