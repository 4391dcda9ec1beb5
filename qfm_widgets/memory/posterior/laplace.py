"""The quick posterior: each pair's likelihood is replaced by a Gaussian, so that its parameters integrate out.

The Gaussian has the likelihood's slope and curvature averaged over the pair's own posterior, which unlike those at
its mode allow for skew. The global parameters get no such approximation: they are sampled.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core import run_tasks, stage
from ...core.importance import covariance_at, draw, find_mode
from . import hierarchy as h
from .kalman import N_OWN, N_SHARED, Floats
from .problem import Problem

_MOST_ROUNDS = 60
_SETTLED = 0.05  # the largest move of a global parameter, in SDs
_REACH = 0.6  # the largest move of any parameter in a round
_WIDENING = 0.7  # SDs
_TRUSTED = 6  # SDs from the mode, beyond which the quadratics say nothing
_FEWEST_PAIRS_FOR_THREADS = 200
_LOG_SD_RANGE = (-8.0, 1.2)


@dataclass(frozen=True)
class Gaussians:
    """The pairs' log-likelihoods as quadratics: the arguments of `hierarchy.marginal`."""

    centre: Floats
    slopes: Floats
    curvature: Floats
    shared: Floats

    def density(self, problem: Problem, free_values: Floats) -> Floats:
        points = problem.whole(free_values)
        return h.marginal(points, problem.prior, self.centre, self.slopes, self.curvature, self.shared)

    def pairs_given(self, at: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance of each pair's own parameters, for the output of `population`."""
        precision = np.exp(-2 * at[h.LOG_SDS : h.SHARED])
        covariance = np.linalg.inv(self.curvature[:, :N_OWN, :N_OWN] + np.diag(precision))
        pull = self.slopes[:, :N_OWN] - self.curvature[:, :N_OWN, N_OWN:] @ (at[h.SHARED : h.LOG_PRIOR] - self.shared)
        pull += precision * (at[h.MEANS : h.LOG_SDS] - self.centre)
        return self.centre + (covariance @ pull[..., None])[..., 0], covariance


@dataclass(frozen=True)
class Approximation:
    gaussians: Gaussians
    mode: Floats  # of the free global parameters
    sizes: Floats  # their rough SDs
    settled: bool

    def sample(self, problem: Problem, random: np.random.Generator) -> tuple[Floats, float]:
        """Draws of all the global parameters, and their effective number."""

        density = partial(self.gaussians.density, problem)

        def trusted(free_values: Floats) -> Floats:
            return np.where(((free_values < low) | (free_values > high)).any(axis=1), -np.inf, density(free_values))

        low, high = _bounds(problem, self.mode, _TRUSTED * self.sizes)
        draws, effective = draw(trusted, self.mode, covariance_at(density, self.mode, self.sizes), random)
        return problem.whole(draws), effective


def approximate(problem: Problem) -> Approximation:
    """Fit the Gaussians where the posterior lies, and the posterior to the Gaussians, until neither moves."""
    point, own = problem.start[problem.free], problem.start_own
    covariance = np.tile(0.05**2 * np.eye(N_OWN), (len(own), 1, 1))
    sizes, last_step, pace = np.full(len(point), len(own) ** -0.5), np.zeros_like(point), np.ones(1)
    last_moves, paces = np.zeros_like(own), np.ones((len(own), 1))
    with stage("Fitting the pairs") as advance:
        for done in range(_MOST_ROUNDS):
            gaussians = _expand(problem, own, covariance, _widened(problem, point, sizes))
            density = partial(gaussians.density, problem)
            # The first rounds only bring the pairs near their own modes.
            mode = find_mode(density, point, *_bounds(problem, point, _REACH), sizes) if done > 1 else point
            if done > 2:
                sizes = np.minimum(np.sqrt(np.diag(covariance_at(density, mode, sizes))), 1.0)
            step = (mode - point) / sizes
            pace = _paced(pace, step, last_step)
            point, last_step = point + pace * (mode - point), step
            means, spread = gaussians.pairs_given(_widened(problem, point, sizes))
            moves = means - own
            paces, last_moves = _paced(paces, moves, last_moves), moves
            own = own + paces * moves / np.maximum(1, np.abs(moves).max(axis=1, keepdims=True) / _REACH)
            covariance = covariance + paces[..., None] * (spread - covariance)
            unrest = max(np.abs(step).max(), np.sqrt(np.mean(moves**2 / np.diagonal(spread, axis1=1, axis2=2))))
            if settled := bool(done > 3 and unrest < _SETTLED):
                break
            advance(1 - 0.85**done)
        gaussians = _with_true_tau_curvature(problem, gaussians, point, sizes)
    return Approximation(gaussians, point, sizes, settled)


def _with_true_tau_curvature(problem: Problem, gaussians: Gaussians, point: Floats, sizes: Floats) -> Gaussians:
    """Fixed Gaussians make tau look too certain, since their own curvature changes with it.

    So they are fitted again one SD to each side, and the slopes there give the posterior's curvature.
    """
    covariance = covariance_at(partial(gaussians.density, problem), point, sizes)
    stride, slopes = covariance[h.TAU] / np.sqrt(covariance[h.TAU, h.TAU]), []
    for side in (point - stride, point + stride):
        at, refitted = _widened(problem, side, sizes), gaussians
        for _ in range(2):
            refitted = _expand(problem, *refitted.pairs_given(at), at)
        behind, ahead = refitted.density(problem, side + np.outer([-0.05, 0.05], stride))
        slopes.append((ahead - behind) / 0.1)
    ratio = np.clip(np.nan_to_num((slopes[0] - slopes[1]) / 2, nan=1), 0.4, 1.2)
    curvature = gaussians.curvature.copy()
    curvature[0, N_OWN + h.TAU, N_OWN + h.TAU] += (ratio - 1) / covariance[h.TAU, h.TAU]
    return replace(gaussians, curvature=curvature)


def _widened(problem: Problem, point: Floats, sizes: Floats) -> Floats:
    """The population at the widest of its likely spreads. Gaussians fitted there hold for narrower ones too."""
    wide, sds = problem.whole(point), _WIDENING * problem.whole(sizes)
    wide[h.SPREAD : h.LAM] += sds[h.SPREAD : h.LAM] / 2
    wide[h.LAM] -= np.clip(wide[h.LAM], -sds[h.LAM], sds[h.LAM])
    return problem.population(wide)


def _paced(pace: Floats, step: Floats, last: Floats) -> Floats:
    """The share of a step to take: less after turning back, so that nothing swings for ever."""
    turned = (step * last).sum(axis=-1, keepdims=True) < 0
    return np.where(turned, np.maximum(pace / 2, 0.05), np.minimum(1.2 * pace, 0.9))


def _bounds(problem: Problem, point: Floats, reach: float | Floats) -> tuple[Floats, Floats]:
    low, high = problem.whole(point - reach), problem.whole(point + reach)
    for ends in (low, high):
        ends[h.SPREAD : h.LAM] = np.clip(ends[h.SPREAD : h.LAM], *_LOG_SD_RANGE)
    return low[problem.free], high[problem.free]


def _expand(problem: Problem, own: Floats, covariance: Floats, at: Floats) -> Gaussians:
    """Average over twelve points that have each pair's mean and covariance."""
    shared, lower = at[h.SHARED : h.LOG_PRIOR], np.linalg.cholesky(covariance)
    offsets = np.sqrt(N_OWN) * np.moveaxis(lower, -1, 0)
    points = np.concatenate([own + offsets, own - offsets])
    slopes = _slopes_at(problem, points, shared)
    mean, curvature = slopes.mean(axis=0), np.zeros((len(own), N_OWN + N_SHARED, N_OWN + N_SHARED))
    along = np.moveaxis(slopes[N_OWN:] - slopes[:N_OWN], 0, -1)[:, :N_OWN] / (2 * np.sqrt(N_OWN))
    within = along @ np.linalg.inv(lower)
    # Levels and variances are independent on average. Their chance terms would mislead far from the centre.
    within[:, :2, 2:] = within[:, 2:, :2] = 0
    # Negative curvature, measured against the prior's, is turned over: a flat direction would draw the spreads up.
    units = np.exp(at[h.LOG_SDS : h.SHARED, None] + at[h.LOG_SDS : h.SHARED])
    values, vectors = np.linalg.eigh(units * (within + within.mT) / 2)
    curvature[:, :N_OWN, :N_OWN] = (vectors * np.abs(values)[:, None]) @ vectors.mT / units
    for i in np.flatnonzero(problem.free[:N_SHARED]):
        step = 1e-3 * (problem.prior[-1] / 100 + shared[i] if i == h.NOISE else 1.0)
        moved = shared + step * np.eye(N_SHARED)[i]
        change = (mean - _slopes_at(problem, points, moved).mean(axis=0)) / step
        change[:, :2] = 0
        curvature[:, N_OWN + i] = curvature[:, :, N_OWN + i] = change
    return Gaussians(own, mean, curvature, shared)


def _slopes_at(problem: Problem, points: Floats, shared: Floats) -> Floats:
    slopes = partial(problem.likelihood.slopes, shared=shared)
    if points.shape[1] < _FEWEST_PAIRS_FOR_THREADS:
        return np.array(list(map(slopes, points)))
    return np.array(run_tasks(slopes, list(points), label="Filtering"))
