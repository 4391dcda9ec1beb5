"""How far a fit can move: from its curvature, by profile likelihood and by bootstrap."""

from dataclasses import replace

import numpy as np

from ...core import Floats, stream
from ..reading import TimeCourse
from .objective import pooled_target
from .optimise import LeastSquares, Optimum, minimise
from .problem import FlowProblem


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


def profile_limit(problem: FlowProblem, cutoff: float, task: tuple[Floats, float]) -> tuple[float, Optimum]:
    """How high `weights @ values` can go before chi-square rises by `cutoff` squared; and the best fit met.

    A stiff spring pulls the quantity to each trial value while all else is refitted, so a sum of parameters
    is profiled like a single one. The root of the rise is nearly linear, and is interpolated.
    """
    weights, distance = task
    centre = float(weights @ problem.model.values)
    room = attainable(problem, weights[None])[1, 0] - centre
    best = least = Optimum(problem.start, float(np.sum(problem.residuals(problem.start) ** 2)), True)
    inside = (0.0, 0.0)
    outside = None
    point = problem.start
    for _ in range(16 if room > 0 else 0):
        distance = min(distance, room)
        spring = np.append(weights, centre + distance) * 30 * cutoff / distance
        found = minimise(replace(problem, springs=np.vstack([problem.springs, spring])), point, tolerance=2e-3)
        cost = float(np.sum(problem.residuals(found.point) ** 2))
        reached = float(weights @ problem.values(found.point)) - centre
        rise = np.sqrt(max(cost - least.cost, 0))
        best = min(best, found._replace(cost=cost), key=lambda optimum: optimum.cost)
        if abs(rise - cutoff) < 0.03 * cutoff:
            return centre + min(reached * cutoff / rise, room), best
        if rise > cutoff:
            outside = (reached, rise)
        elif distance == room:
            break
        else:
            inside = (reached, rise)
            point = found.point
        if outside is None:
            distance *= min(1.05 * cutoff / max(rise, 1e-9), 4)
        else:
            share = np.clip((cutoff - inside[1]) / (outside[1] - inside[1]), 0.1, 0.9)
            distance = inside[0] + share * (outside[0] - inside[0])
            if not distance > 0:
                break
    return centre + (room if outside is None else outside[0]), best


def bootstrap_refit(problem: FlowProblem, course: TimeCourse | None, spread: float, seed: int, draw: int) -> Floats:
    """The values fitted to one new data set: the paper's resampled `course`, or else the fit plus fresh noise."""
    random = stream(seed, 1, draw)
    target = problem.target
    if course is not None:
        target = pooled_target(course, problem.model.graph.root_cluster, random)
    else:
        misses = problem.residuals(problem.start)[: target.centre.size].reshape(target.centre.shape)
        target = replace(target, centre=target.centre + misses + spread * random.normal(size=misses.shape))
    return problem.values(minimise(replace(problem, target=target), problem.start, tolerance=1e-2).point)
