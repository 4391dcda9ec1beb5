"""The values of highest likelihood."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from ...core import Floats, InputError, checkpoint, run_tasks, stream
from ...core.importance import Mixture
from ..clones.likelihood import CloneLikelihood
from ..likelihood import Likelihood
from .target import EXPLODING, Target

_CANDIDATES = 150
_RANDOM_STARTS = 2
_MOST_REWEIGHTINGS = 6
_STEP = 1e-5  # of a value plus its offset, for finite differences
_PEAK_RANGE = 8  # in log-likelihood; lower peaks hold no posterior mass
_START_STREAM = 7


def search(target: Target, starts: Floats, executor: Executor | None = None) -> Floats:
    """The peak that is reached from each of `starts`, best first."""
    climb = _least_squares if isinstance(target.likelihood, Likelihood | CloneLikelihood) else _simplex_search
    starts = np.clip(starts, 0, target.free.limits)
    peaks = run_tasks(partial(climb, target), list(starts), label="Finding the best rates", executor=executor)
    return np.array(peaks)[np.argsort(-target.log_likelihood(np.array(peaks)), kind="stable")]


def starting_values(target: Target, seed: int) -> Floats:
    """The model's own values unless they explode, and the best of some random ones on every time scale."""
    generator = stream(seed, _START_STREAM)
    limits = target.free.limits
    slowest = np.log(min(target.offsets.min() / limits.max(), 0.5))
    pace = np.exp(generator.uniform(slowest, 0, (40 * _CANDIDATES, 1)))
    candidates = pace * generator.uniform(0, limits, (len(pace), target.size))
    if target.free.fits_spread:
        candidates[:, -1] = generator.uniform(0, 1.5, len(pace))
    candidates = candidates[target.possible(candidates)][:_CANDIDATES]
    own = np.clip(target.free.values_of(target.free.model), 0, limits)[None]
    best = candidates[np.argsort(-target.log_likelihood(candidates))[:_RANDOM_STARTS]]
    starts = np.vstack([own[target.possible(own)], best])
    if not len(starts):
        raise InputError(EXPLODING)
    return starts


def around(target: Target, peaks: Floats) -> Mixture:
    """A first proposal, with the curvature of the likelihood at each peak that comes near the best."""
    heights = target.log_likelihood(peaks)
    peaks = peaks[heights > heights.max() - _PEAK_RANGE]
    centres = target.coordinates(peaks)
    factors = []
    for peak, centre in zip(peaks, centres, strict=True):
        moved = target.values(centre + 1e-6 * np.eye(target.size))[0]
        slopes = _jacobian(target, _residuals_near(target, peak), peak) @ (moved - peak).T / 1e-6
        # Where the likelihood is flat, the added term keeps the SD to a half.
        factors.append(np.linalg.cholesky(np.linalg.inv(slopes.T @ slopes + 4 * np.eye(target.size))))
    return Mixture(np.full(len(peaks), 1 / len(peaks)), centres, np.array(factors))


def _residuals_near(target: Target, values: Floats) -> Callable[[Floats], Floats]:
    assert isinstance(target.likelihood, Likelihood | CloneLikelihood)
    free = target.free
    of_tables = target.likelihood.residuals_near(
        np.maximum(free.tables(values[None])[0], 0), free.spreads(values[None])[0]
    )

    def residuals(rows: Floats) -> Floats:
        checkpoint()
        tables = free.tables(rows)
        excess = np.minimum(tables, 0).sum(axis=(1, 2)) / target.offsets.min()
        return np.column_stack([of_tables(np.maximum(tables, 0), free.spreads(rows)), 100 * excess])

    return residuals


def _jacobian(target: Target, residuals: Callable[[Floats], Floats], values: Floats) -> Floats:
    """(residual, value)."""
    steps = _STEP * (values + target.offsets)
    rows = residuals(np.vstack([values, values + np.diag(steps)]))
    return (rows[1:] - rows[0]).T / steps


def _least_squares(target: Target, start: Floats) -> Floats:
    """Iteratively reweighted least squares: the errors' size is estimated afresh after each fit."""
    from scipy.optimize import least_squares  # slow to import

    def refitted(values: Floats) -> Floats:
        residuals = _residuals_near(target, values)
        return least_squares(
            lambda row: residuals(row[None])[0],
            values,
            partial(_jacobian, target, residuals),
            bounds=(0, target.free.limits),
            x_scale=values + target.offsets,
            ftol=1e-5,
            max_nfev=25,
        ).x

    best = start.copy()
    if target.free.fits_spread:
        best[-1] = max(best[-1], 0.2)  # at 0 the likelihood has no slope in the spread
    height = target.log_likelihood(best[None])[0]
    for _ in range(_MOST_REWEIGHTINGS):
        values = refitted(best)
        gain = target.log_likelihood(values[None])[0] - height
        if gain > 0:
            best = values
            height += gain
        if not gain > 0.02:
            break
    return best


def _simplex_search(target: Target, start: Floats) -> Floats:
    from scipy.optimize import minimize  # slow to import

    def bounded(point: Floats) -> tuple[Floats, float]:
        values = target.values(point[None])[0]
        inside = np.clip(values, 0, target.free.limits)
        return inside, float(np.abs(values - inside).sum())

    def cost(point: Floats) -> float:
        checkpoint()
        values, excess = bounded(point)
        return min(10 * excess - target.log_likelihood(values)[0], 1e30)

    point = target.coordinates(start[None])[0]
    simplex = np.vstack([point, point + 0.1 * np.eye(len(point))])
    options = {"initial_simplex": simplex, "fatol": 2e-3, "xatol": 0.02, "maxfev": 150 * len(point)}
    return bounded(minimize(cost, point, method="Nelder-Mead", options=options).x)[0][0].round(4)
