"""Bounded Levenberg-Marquardt with geodesic acceleration.

SciPy's trust-region methods crawl along the curved valleys of these models, where only sums and ratios of
rates are well determined.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ...core import Bools, Floats, checkpoint, vector_kernel

_PROBE = 0.1  # fraction of a step at which its curvature is measured


class LeastSquares(Protocol):
    @property
    def lower(self) -> Floats: ...

    @property
    def upper(self) -> Floats: ...

    def residuals(self, point: Floats) -> Floats: ...

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        """The residuals and their Jacobian (residual, parameter)."""

    def metric(self, point: Floats) -> Floats:
        """The quadratic form under which a step of length one is a large change."""


class Optimum(NamedTuple):
    point: Floats
    cost: float  # the sum of squares
    converged: bool


def best_of(optima: list[Optimum]) -> Optimum:
    return min(optima, key=lambda optimum: optimum.cost)


def minimise(
    problem: LeastSquares,
    start: Floats,
    *,
    iterations: int = 300,
    tolerance: float = 1e-4,
    patience: int = 3,
    is_near: bool = False,
) -> Optimum:
    """Descend from `start` until `patience` steps in a row each gain less than `tolerance`.

    A start that `is_near` the minimum is hardly damped at first.
    """
    point = np.clip(start, problem.lower, problem.upper)
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
        residuals, jacobian = problem.linearised(point)
        cost = float(residuals @ residuals)
        if not np.isfinite(cost) or not len(point):
            return Optimum(point, cost if np.isfinite(cost) else np.inf, not len(point))
        damping = 1e-3 if is_near else max(0.1 * cost / len(residuals), 1e-6)
        slow = 0
        for _ in range(iterations):
            checkpoint()
            attempt = _stepper(problem, point, residuals, jacobian)
            for refusals in range(1, 12):
                trial, trial_cost, promised = attempt(damping)
                if trial_cost < cost:
                    break
                if 0 <= promised < 1e-3 * tolerance:
                    return Optimum(point, cost, True)
                damping *= 2.0 * refusals + 1
            else:
                return Optimum(point, cost, True)
            gain = cost - trial_cost
            damping *= 0.2 if gain > 0.7 * promised else 0.7 if gain > 0.3 * promised else 1.5
            point = trial
            cost = trial_cost
            slow = slow + 1 if gain < tolerance else 0
            if slow == patience:
                return Optimum(point, cost, True)
            residuals, jacobian = problem.linearised(point)
    return Optimum(point, cost, False)


def _stepper(
    problem: LeastSquares, point: Floats, residuals: Floats, jacobian: Floats
) -> Callable[[float], tuple[Floats, float, float]]:
    """A function from the damping to a trial point, its cost, and the gain that the linear model promises."""
    gradient = residuals @ jacobian
    curvature = jacobian.T @ jacobian
    metric = problem.metric(point)
    below = problem.lower - point
    above = problem.upper - point

    def attempt(damping: float) -> tuple[Floats, float, float]:
        matrix = curvature + damping * metric
        step = np.zeros(len(point))
        loose = np.ones(len(point), dtype=bool)
        box_step(matrix, gradient, below, above, step, loose)
        change = jacobian @ step
        promised = -float(2 * gradient @ step + change @ change)
        if not promised > 0:
            return point, np.inf, promised
        bend = (problem.residuals(point + _PROBE * step) - residuals - _PROBE * change) / _PROBE**2
        correction = np.zeros(len(point))
        box_step(matrix, bend @ jacobian, below - step, above - step, correction, loose)
        if not correction @ metric @ correction <= step @ metric @ step:
            return point, np.inf, promised
        trial = np.minimum(np.maximum(point + step + correction, problem.lower), problem.upper)
        reached = problem.residuals(trial)
        return trial, float(reached @ reached), promised

    return attempt


@vector_kernel
def box_step(matrix: Floats, gradient: Floats, below: Floats, above: Floats, step: Floats, loose: Bools) -> None:
    """Lower `gradient·step + step·matrix·step / 2` from a zero step, within a box, by moving the `loose` entries.

    `matrix` is (entry, entry). `gradient`, the box's sides `below` and `above`, `step` and `loose` are (entry).
    Each round heads for the minimum over the loose entries, and pins the one that meets the box first.
    """
    size = len(step)
    index = np.empty(size, np.intp)
    factor = np.empty((size, size))
    aim = np.empty(size)
    for i in range(size):
        if (below[i] >= 0 and gradient[i] > 0) or (above[i] <= 0 and gradient[i] < 0):
            loose[i] = False
    valid = 0  # the factor's rows before a newly pinned entry stay as they are
    while True:
        count = 0
        for i in range(size):
            if loose[i]:
                index[count] = i
                count += 1
        for i in range(count):
            for j in range(valid if i >= valid else i + 1, i + 1):
                total = matrix[index[i], index[j]]
                for k in range(j):
                    total -= factor[i, k] * factor[j, k]
                floor = 1e-14 * matrix[index[i], index[i]]
                factor[i, j] = total * factor[j, j] if j < i else 1 / np.sqrt(total if total > floor else floor)
            total = -gradient[index[i]]
            for k in range(size):
                total -= matrix[index[i], k] * step[k]
            for k in range(i):
                total -= factor[i, k] * aim[k]
            aim[i] = total * factor[i, i]
        reach = 1.0
        blocker = -1
        for i in range(count - 1, -1, -1):
            aim[i] *= factor[i, i]
            for k in range(i):
                aim[k] -= factor[i, k] * aim[i]
            room = (above[index[i]] if aim[i] > 0 else below[index[i]]) - step[index[i]]
            if aim[i] != 0 and room / aim[i] < reach:
                reach = room / aim[i]
                blocker = i
        for i in range(count):
            step[index[i]] += reach * aim[i]
        if blocker < 0:
            return
        pinned = index[blocker]
        step[pinned] = above[pinned] if aim[blocker] > 0 else below[pinned]
        loose[pinned] = False
        valid = blocker
        for i in range(blocker, count - 1):
            for k in range(blocker):
                factor[i, k] = factor[i + 1, k]
