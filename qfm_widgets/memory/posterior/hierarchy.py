"""The kernels of the population: its priors, and the posterior as each of the two samplers sees it.

The global parameters are, in the units of `Likelihood`: those that the filter shares between pairs (but the log of the
camera's variance), the means of the log level, log sigma_s and log sigma_r, the logs of their SDs, and atanh lambda.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core import Floats, kernel
from .kalman import ALIKE, N_OWN, N_SHARED, NOISE, RHO, START, TAU

LEVEL, SIGMA_S, SIGMA_R, SPREAD, SPREAD_S, SPREAD_R, LAM = range(N_SHARED, N_GLOBAL := N_SHARED + 7)
# The reporter starts with a half (at birth) to the whole (later) of its fluctuation. The prior is flat there and steep
# beyond: near 0 the first frame alone would fix each level, and simulated genes were seen to get stuck there.
USUAL_START = math.log(0.7)
_START_REACH = 0.5
USUAL_ALIKE = 0.5  # in atanh, with an SD of 1, which rules out nothing plausible
# What `population` writes: the pairs' means and log SDs, the shared parameters, and the log prior.
MEANS = 0
LOG_SDS = N_OWN
SHARED = 2 * N_OWN
LOG_PRIOR = 2 * N_OWN + N_SHARED
# NUTS samples each of a pair's parameters between centred (0) and non-centred (1).
_CENTRING = (0.5, 1.0, 0.5, 0.5, 0.0, 0.0)


class Prior(NamedTuple):
    """The numbers in which the priors of two fits may differ."""

    tau_mean: float  # of log tau
    tau_precision: float
    means_precision: float  # of the means of the log level, log sigma_s and log sigma_r
    spreads_weight: float  # 1 for a half-normal on the three SDs, 0 for a flat prior on their logs
    lam_power: float  # of 1 - lambda^2
    noise_mean: float  # of the camera's variance


@kernel
def _log_half(x: float) -> float:
    """log((1 + tanh x) / 2)"""
    return min(2 * x, 0.0) - math.log1p(math.exp(-2 * abs(x)))


@kernel
def population(point: Floats, prior: Prior, out: Floats) -> None:
    """From the global parameters `point` (N_GLOBAL,), write `out` (LOG_PRIOR + 1,)."""
    for cell in range(2):
        out[MEANS + 2 + cell] = point[SIGMA_S]
        out[MEANS + 4 + cell] = point[SIGMA_R]
        out[LOG_SDS + 2 + cell] = point[SPREAD_S]
        out[LOG_SDS + 4 + cell] = point[SPREAD_R]
        out[LOG_SDS + cell] = point[SPREAD] + _log_half((1 - 2 * cell) * point[LAM]) / 2
    out[MEANS] = point[LEVEL]
    out[MEANS + 1] = 0.0
    for i in range(N_SHARED):
        out[SHARED + i] = point[i]
    out[SHARED + NOISE] = math.exp(point[NOISE])
    total = -prior.tau_precision * (point[TAU] - prior.tau_mean) ** 2 / 2
    total += point[NOISE] - math.exp(point[NOISE]) / prior.noise_mean
    total -= ((point[START] - USUAL_START) / _START_REACH) ** 4
    total -= (point[ALIKE] - USUAL_ALIKE) ** 2 / 2
    for i in range(3):
        total += prior.spreads_weight * (point[SPREAD + i] - math.exp(2 * point[SPREAD + i]) / 2)
        total -= prior.means_precision * point[LEVEL + i] ** 2 / 2
    total += _log_half(point[RHO]) + _log_half(-point[RHO])
    total += (1 + prior.lam_power) * (_log_half(point[LAM]) + _log_half(-point[LAM]))
    out[LOG_PRIOR] = total


@kernel
def marginal(points: Floats, prior: Prior, centre: Floats, slopes: Floats, curvature: Floats, shared: Floats) -> Floats:
    """The log posterior (point,) of `points` (point, N_GLOBAL), with the pairs' own parameters integrated out.

    Each pair's log-likelihood is taken as quadratic about `centre` (pair, N_OWN) and `shared` (N_SHARED,), with these
    `slopes` (pair, N_OWN + N_SHARED) and the negative Hessian `curvature` (pair, the same, the same).
    """
    out = np.empty(len(points))
    at = np.empty(LOG_PRIOR + 1)
    step = np.empty(N_OWN + N_SHARED)
    pull = np.empty(N_OWN)
    precision = np.empty(N_OWN)
    lower = np.empty((N_OWN, N_OWN))
    # The terms in the shared parameters alone are summed over the pairs once.
    shared_slopes = np.zeros(N_SHARED)
    shared_curvature = np.zeros((N_SHARED, N_SHARED))
    for pair in range(len(centre)):
        for i in range(N_SHARED):
            shared_slopes[i] += slopes[pair, N_OWN + i]
            for j in range(N_SHARED):
                shared_curvature[i, j] += curvature[pair, N_OWN + i, N_OWN + j]
    for row in range(len(points)):
        population(points[row], prior, at)
        total = at[LOG_PRIOR]
        for i in range(N_OWN):
            precision[i] = math.exp(-2 * at[LOG_SDS + i])
            total -= len(centre) * at[LOG_SDS + i]
        for i in range(N_SHARED):
            step[N_OWN + i] = at[SHARED + i] - shared[i]
        for i in range(N_SHARED):
            total += step[N_OWN + i] * shared_slopes[i]
            for j in range(N_SHARED):
                total -= step[N_OWN + i] * shared_curvature[i, j] * step[N_OWN + j] / 2
        for pair in range(len(centre)):
            for i in range(N_OWN):
                step[i] = at[MEANS + i] - centre[pair, i]
            for i in range(N_OWN):
                slope = slopes[pair, i]
                for j in range(N_OWN, N_OWN + N_SHARED):
                    slope -= curvature[pair, i, j] * step[j]
                bend = 0.0
                for j in range(N_OWN):
                    bend += curvature[pair, i, j] * step[j]
                total += step[i] * (slope - bend / 2)
                pull[i] = slope - bend
            # Gaussian elimination gives both the determinant and the quadratic form.
            determinant = 1.0
            for i in range(N_OWN):
                for j in range(i + 1):
                    lower[i, j] = curvature[pair, i, j]
                lower[i, i] += precision[i]
            for i in range(N_OWN):
                inverse = 1 / lower[i, i]
                determinant *= lower[i, i]
                total += pull[i] * pull[i] * inverse / 2
                for j in range(i + 1, N_OWN):
                    factor = lower[j, i] * inverse
                    pull[j] -= factor * pull[i]
                    for k in range(i + 1, j + 1):
                        lower[j, k] -= factor * lower[k, i]
            total -= math.log(determinant) / 2
        out[row] = total
    return out


@kernel
def uncentre(raw: Floats, at: Floats, own: Floats) -> None:
    """Write `own` (pair, N_OWN) from what NUTS samples, `raw` (pair, N_OWN). `at` is from `population`."""
    for i in range(N_OWN):
        mean = at[MEANS + i]
        stretch = math.exp(_CENTRING[i] * at[LOG_SDS + i])
        for pair in range(len(raw)):
            own[pair, i] = mean + stretch * (raw[pair, i] - (1 - _CENTRING[i]) * mean)


def centre(own: Floats, at: Floats) -> Floats:
    """`uncentre` backwards."""
    weights = np.array(_CENTRING)
    means = at[MEANS:LOG_SDS]
    return (own - means) * np.exp(-weights * at[LOG_SDS:SHARED]) + (1 - weights) * means


@kernel
def joint(point: Floats, prior: Prior, raw: Floats, slopes: Floats, in_point: Floats, in_raw: Floats) -> float:
    """The log prior of all that NUTS samples. With the likelihood's `slopes`, writes the posterior's gradient.

    `point` and `in_point` are (N_GLOBAL,), `raw` and `in_raw` (pair, N_OWN), and `slopes` (pair, N_OWN + N_SHARED).
    """
    at = np.empty(LOG_PRIOR + 1)
    in_at = np.zeros(LOG_PRIOR + 1)
    moved = np.empty(LOG_PRIOR + 1)
    population(point, prior, at)
    total = at[LOG_PRIOR]
    in_at[LOG_PRIOR] = 1.0
    for i in range(N_OWN):
        weight = _CENTRING[i]
        rest = 1 - _CENTRING[i]
        stretch = math.exp(weight * at[LOG_SDS + i])
        precision = math.exp(-2 * rest * at[LOG_SDS + i])
        for pair in range(len(raw)):
            offset = raw[pair, i] - rest * at[MEANS + i]
            slope = slopes[pair, i]
            total -= rest * at[LOG_SDS + i] + offset * offset * precision / 2
            in_raw[pair, i] = slope * stretch - offset * precision
            in_at[MEANS + i] += slope - rest * in_raw[pair, i]
            in_at[LOG_SDS + i] += slope * weight * stretch * offset + rest * (offset * offset * precision - 1)
    for pair in range(len(raw)):
        for i in range(N_SHARED):
            in_at[SHARED + i] += slopes[pair, N_OWN + i]
    for i in range(N_GLOBAL):
        was = point[i]
        in_point[i] = 0.0
        for step in (1e-5, -1e-5):
            point[i] = was + step
            population(point, prior, moved)
            for j in range(len(at)):
                in_point[i] += in_at[j] * (moved[j] - at[j]) / (2 * step)
        point[i] = was
    return total
