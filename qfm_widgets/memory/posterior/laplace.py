"""The quick posterior: each pair's likelihood is replaced by a Gaussian, so that its parameters integrate out.

The Gaussian has the likelihood's slope and curvature averaged over the pair's own posterior, which unlike those at
its mode allow for skew. The global parameters get no such approximation: they are sampled.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core import Floats, Ints, run_tasks, stage
from ...core.importance import covariance_at, draw, find_mode
from . import hierarchy as h
from .kalman import HALF_LIFE, N_OWN, N_SHARED, NOISE, TAU
from .problem import Problem

# These steer the iteration. They were set by hand on simulated genes, and checked against NUTS on the paper's nine.
_MOST_ROUNDS = 60
_ROUGH_ROUNDS = 6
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

    def cells(self, problem: Problem, point: Floats) -> dict[str, Floats]:
        """Each cell's mu, sigma_s and sigma_r over (pair, cell), given all the global parameters."""
        cells = problem.likelihood.from_own(self.gaussians.pairs_given(problem.population(point))[0])
        return cells | {"sigma_r": cells["sigma_r"] * np.exp(point[HALF_LIFE] / 2)}

    def sample(self, problem: Problem, random: np.random.Generator) -> tuple[Floats, float]:
        """Draws of all the global parameters, and their effective number."""

        density = partial(self.gaussians.density, problem)

        def trusted(free_values: Floats) -> Floats:
            return np.where(((free_values < low) | (free_values > high)).any(axis=1), -np.inf, density(free_values))

        low, high = _bounds(problem, self.mode, _TRUSTED * self.sizes)
        draws, effective = draw(trusted, self.mode, covariance_at(density, self.mode, self.sizes), random)
        return problem.whole(draws), effective


def widening(problem: Problem, approximation: Approximation, families: Ints) -> Floats:
    """By how much each global parameter's interval must grow if only whole `families` (pair,) are independent.

    This is the sandwich estimate, so it also allows for traces whose tails are heavier than the model's.
    """
    gaussians = approximation.gaussians
    steps = 0.1 * np.diag(approximation.sizes)
    points = np.vstack([approximation.mode + steps, approximation.mode - steps])

    def score(pairs: Ints) -> Floats:
        part = Gaussians(gaussians.centre[pairs], gaussians.slopes[pairs], gaussians.curvature[pairs], gaussians.shared)
        ahead, behind = part.density(problem, points).reshape(2, -1)
        return (ahead - behind) / (2 * steps.diagonal())

    in_order = families[problem.likelihood.order]
    of_prior = score(np.empty(0, dtype=int))
    scores = np.array([score(np.flatnonzero(in_order == family)) - of_prior for family in np.unique(families)])
    covariance = covariance_at(partial(gaussians.density, problem), approximation.mode, approximation.sizes)
    variances = len(scores) * (scores @ covariance).var(axis=0, ddof=1)
    factors = np.ones(h.N_GLOBAL)
    factors[problem.free] = np.sqrt(np.maximum(variances / covariance.diagonal(), 1))
    return factors


def approximate(problem: Problem, *, rough: bool = False, sampled: bool = True) -> Approximation:
    """Fit the Gaussians where the posterior lies, and the posterior to the Gaussians, until neither moves.

    A `rough` fit stops early. One that will not be `sampled` needs only its mode.
    """
    point = problem.start[problem.free]
    own = problem.start_own
    covariance = np.tile(0.05**2 * np.eye(N_OWN), (len(own), 1, 1))
    sizes = np.full(len(point), len(own) ** -0.5)
    last_step = np.zeros_like(point)
    pace = np.ones(1)
    last_moves = np.zeros_like(own)
    paces = np.ones((len(own), 1))
    with stage("Fitting the pairs") as advance:
        for done in range(_ROUGH_ROUNDS if rough else _MOST_ROUNDS):
            gaussians = _expand(problem, own, covariance, _widened(problem, point, sizes))
            density = partial(gaussians.density, problem)
            # The first rounds only bring the pairs near their own modes.
            mode = find_mode(density, point, *_bounds(problem, point, _REACH), sizes) if done > 1 else point
            if done > 2:
                sizes = np.minimum(np.sqrt(np.diag(covariance_at(density, mode, sizes))), 1.0)
            step = (mode - point) / sizes
            pace = _paced(pace, step, last_step)
            point = point + pace * (mode - point)
            last_step = step
            means, spread = gaussians.pairs_given(_widened(problem, point, sizes))
            moves = means - own
            paces = _paced(paces, moves, last_moves)
            last_moves = moves
            own = own + paces * moves / np.maximum(1, np.abs(moves).max(axis=1, keepdims=True) / _REACH)
            covariance = covariance + paces[..., None] * (spread - covariance)
            unrest = max(np.abs(step).max(), np.sqrt(np.mean(moves**2 / np.diagonal(spread, axis1=1, axis2=2))))
            if settled := bool(done > 3 and unrest < _SETTLED):
                break
            advance(1 - 0.85**done)
        if sampled and settled:
            gaussians = _with_true_tau_curvature(problem, gaussians, point, sizes)
    return Approximation(gaussians, point, sizes, settled)


def _with_true_tau_curvature(problem: Problem, gaussians: Gaussians, point: Floats, sizes: Floats) -> Gaussians:
    """Fixed Gaussians make tau look too certain, since their own curvature changes with it.

    So they are fitted again one SD to each side, and the slopes there give the posterior's curvature.
    """
    covariance = covariance_at(partial(gaussians.density, problem), point, sizes)
    stride = covariance[TAU] / np.sqrt(covariance[TAU, TAU])
    slopes = []
    for side in (point - stride, point + stride):
        at = _widened(problem, side, sizes)
        refitted = gaussians
        for _ in range(2):
            refitted = _expand(problem, *refitted.pairs_given(at), at)
        behind, ahead = refitted.density(problem, side + np.outer([-0.05, 0.05], stride))
        slopes.append((ahead - behind) / 0.1)
    ratio = np.clip(np.nan_to_num((slopes[0] - slopes[1]) / 2, nan=1), 0.4, 1.2)
    curvature = gaussians.curvature.copy()
    curvature[0, N_OWN + TAU, N_OWN + TAU] += (ratio - 1) / covariance[TAU, TAU]
    return replace(gaussians, curvature=curvature)


def _widened(problem: Problem, point: Floats, sizes: Floats) -> Floats:
    """The population at the widest of its likely spreads. Gaussians fitted there hold for narrower ones too."""
    wide = problem.whole(point)
    sds = _WIDENING * problem.whole(sizes)
    wide[h.SPREAD : h.LAM] += sds[h.SPREAD : h.LAM] / 2
    wide[h.LAM] -= np.clip(wide[h.LAM], -sds[h.LAM], sds[h.LAM])
    return problem.population(wide)


def _paced(pace: Floats, step: Floats, last: Floats) -> Floats:
    """The share of a step to take: less after turning back, so that nothing swings for ever."""
    turned = (step * last).sum(axis=-1, keepdims=True) < 0
    return np.where(turned, np.maximum(pace / 2, 0.05), np.minimum(1.2 * pace, 0.9))


def _bounds(problem: Problem, point: Floats, reach: float | Floats) -> tuple[Floats, Floats]:
    low = problem.whole(point - reach)
    high = problem.whole(point + reach)
    for ends in (low, high):
        ends[h.SPREAD : h.LAM] = np.clip(ends[h.SPREAD : h.LAM], *_LOG_SD_RANGE)
    return low[problem.free], high[problem.free]


def _expand(problem: Problem, own: Floats, covariance: Floats, at: Floats) -> Gaussians:
    """Average over twelve points that have each pair's mean and covariance."""
    shared = at[h.SHARED : h.LOG_PRIOR]
    lower = np.linalg.cholesky(covariance)
    offsets = np.sqrt(N_OWN) * np.moveaxis(lower, -1, 0)
    points = np.concatenate([own + offsets, own - offsets])
    slopes = _slopes_at(problem, points, shared)
    mean = slopes.mean(axis=0)
    curvature = np.zeros((len(own), N_OWN + N_SHARED, N_OWN + N_SHARED))
    along = np.moveaxis(slopes[N_OWN:] - slopes[:N_OWN], 0, -1)[:, :N_OWN] / (2 * np.sqrt(N_OWN))
    within = along @ np.linalg.inv(lower)
    # Levels and variances are independent on average. Their chance terms would mislead far from the centre.
    within[:, :2, 2:] = within[:, 2:, :2] = 0
    # Negative curvature, measured against the prior's, is turned over: a flat direction would draw the spreads up.
    units = np.exp(at[h.LOG_SDS : h.SHARED, None] + at[h.LOG_SDS : h.SHARED])
    values, vectors = np.linalg.eigh(units * (within + within.mT) / 2)
    curvature[:, :N_OWN, :N_OWN] = (vectors * np.abs(values)[:, None]) @ vectors.mT / units
    for i in np.flatnonzero(problem.free[:N_SHARED]):
        step = 1e-3 * (problem.prior.noise_mean / 100 + shared[i] if i == NOISE else 1.0)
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
