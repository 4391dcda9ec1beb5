"""How far a fit can move: from its curvature, by profile likelihood and by bootstrap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import Floats, stream
from ..course import TimeCourse
from .objective import pooled_target
from .optimise import LeastSquares, minimise
from .problem import FlowProblem

_PROFILE_TRIALS = 16
_NEAR = 300  # a predicted start is used if its chi-square has risen by less than this many cutoffs


def covariance_at(problem: LeastSquares, point: Floats) -> Floats:
    """The inverse curvature. A direction that the data do not see gets a huge but finite variance."""
    jacobian = problem.linearised(point)[1]
    metric = problem.metric(point)
    scale = 1 / np.sqrt(np.diag(metric))
    _, strengths, axes = np.linalg.svd(np.concatenate([jacobian * scale, 1e-3 * np.eye(len(point))]), False)
    root = scale[:, None] * axes.T / strengths
    return root @ root.T


def attainable(problem: FlowProblem, weights: Floats) -> Floats:
    """(2, quantity): the least and the greatest that the bounds allow each `weights @ values`."""
    with np.errstate(invalid="ignore"):  # zero weight on an infinite bound
        ends = np.nan_to_num([weights * limit for limit in problem.limits], nan=0, posinf=np.inf)
    return np.array([ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1)])


def profile_limit(
    problem: FlowProblem, cutoff: float, covariance: Floats, task: tuple[Floats, float]
) -> tuple[float, float]:
    """How high `weights @ values` can go before chi-square rises by `cutoff` squared; and the least cost met.

    A stiff penalty pulls the quantity to each trial value while all else is refitted, so a sum of parameters
    is profiled like a single one. The root of the rise is nearly linear, and is interpolated. The first refit starts
    where the free values' `covariance` predicts, and each later one on the line through the last.
    """
    weights, distance = task
    centre = float(weights @ problem.model.values)
    room = attainable(problem, weights[None])[1, 0] - centre
    at_optimum = least = float(np.sum(problem.residuals(problem.start) ** 2))
    gradient = weights @ problem.slopes(problem.model.values)
    direction = covariance @ gradient / max(gradient @ covariance @ gradient, 1e-300)
    inside = _Trial(0.0, 0.0, problem.start)
    outside = None
    for _ in range(_PROFILE_TRIALS if room > 0 else 0):
        distance = min(distance, room)
        pull = np.append(weights, centre + distance) * 30 * cutoff / distance
        pulled = replace(problem, penalties=np.vstack([problem.penalties, pull]))
        start = inside.point + (distance - inside.reached) * direction
        is_near = _cost(pulled, start) < min(_cost(pulled, inside.point), at_optimum + _NEAR * cutoff**2)
        if is_near:
            point = minimise(pulled, start, tolerance=0.02 * cutoff**2, patience=1, is_near=True).point
        else:
            point = minimise(pulled, inside.point, tolerance=0.005 * cutoff**2, patience=2).point
        cost = _cost(problem, point)
        least = min(least, cost)
        trial = _Trial(float(weights @ problem.values(point)) - centre, np.sqrt(max(cost - at_optimum, 0)), point)
        if abs(trial.rise - cutoff) < 0.05 * cutoff:
            return centre + min(trial.reached * cutoff / trial.rise, room), least
        if abs(trial.reached - inside.reached) > 1e-6 * distance:
            direction = (point - inside.point) / (trial.reached - inside.reached)
        if trial.rise > cutoff:
            outside = trial
        elif distance == room:
            break
        else:
            inside = trial
        if outside is None:
            distance *= min(1.02 * cutoff / max(trial.rise, 1e-9), 4)
        else:
            share = np.clip((cutoff - inside.rise) / (outside.rise - inside.rise), 0.1, 0.95)
            distance = inside.reached + share * (outside.reached - inside.reached)
            if not distance > 0:
                break
    return centre + (room if outside is None else outside.reached), least


class _Trial(NamedTuple):
    reached: float  # how far the quantity has moved
    rise: float  # the root of the rise in chi-square
    point: Floats


def _cost(problem: FlowProblem, point: Floats) -> float:
    with np.errstate(all="ignore"):  # a predicted start may overflow, and is then not taken
        return float(np.sum(problem.residuals(np.clip(point, problem.lower, problem.upper)) ** 2))


def bootstrap_refit(problem: FlowProblem, course: TimeCourse | None, spread: float, seed: int, draw: int) -> Floats:
    """The values fitted to one new data set: the paper's resampled `course`, or else the fit plus fresh noise."""
    random = stream(seed, 1, draw)
    target = problem.target
    if course is not None:
        target = pooled_target(course, problem.model.graph.root_cluster, random)
    else:
        misses = problem.residuals(problem.start)[: target.centre.size].reshape(target.centre.shape)
        target = replace(target, centre=target.centre + misses + spread * random.normal(size=misses.shape))
        # Pool sizes and priors are measurements too.
        penalties = problem.penalties.copy()
        penalties[:, -1] = penalties[:, :-1] @ problem.model.values + random.normal(size=len(penalties))
        problem = replace(problem, penalties=penalties)
    return problem.values(minimise(replace(problem, target=target), problem.start, tolerance=1e-2).point)
