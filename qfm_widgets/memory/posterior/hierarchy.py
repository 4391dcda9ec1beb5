"""The kernels of the population: its priors, and the posterior as each of the two samplers sees it.

The global parameters are, in the units of `Likelihood`: log tau, atanh rho, the log of the camera's
variance, the means of the log level, log sigma_s and log sigma_r, the logs of their three SDs, and atanh lambda.
"""

import math

import numpy as np

from ...core import kernel
from .kalman import N_OWN, N_SHARED, Floats

TAU, RHO, NOISE, LEVEL, SIGMA_S, SIGMA_R, SPREAD, SPREAD_S, SPREAD_R, LAM = range(N_GLOBAL := 10)
# A prior is: the mean and precision of log tau, the precision of the three means, the weight (1 or 0) of the
# half-normal on the three SDs, the power of 1 - lambda^2, and the mean of the camera's variance.
# What `population` writes: the pairs' means and log SDs, the shared parameters, and the log prior.
MEANS, LOG_SDS, SHARED, LOG_PRIOR = 0, N_OWN, 2 * N_OWN, 2 * N_OWN + N_SHARED
# NUTS samples each of a pair's parameters between centred (0) and non-centred (1).
_CENTRING = (0.5, 1.0, 0.5, 0.5, 0.0, 0.0)


@kernel
def _log_half(x: float) -> float:
    """log((1 + tanh x) / 2)"""
    return min(2 * x, 0.0) - math.log1p(math.exp(-2 * abs(x)))


@kernel
def population(point: Floats, prior: Floats, out: Floats) -> None:
    for cell in range(2):
        out[MEANS + 2 + cell], out[MEANS + 4 + cell] = point[SIGMA_S], point[SIGMA_R]
        out[LOG_SDS + 2 + cell], out[LOG_SDS + 4 + cell] = point[SPREAD_S], point[SPREAD_R]
        out[LOG_SDS + cell] = point[SPREAD] + _log_half((1 - 2 * cell) * point[LAM]) / 2
    out[MEANS], out[MEANS + 1] = point[LEVEL], 0.0
    out[SHARED + TAU], out[SHARED + RHO], out[SHARED + NOISE] = point[TAU], point[RHO], math.exp(point[NOISE])
    total = -prior[1] * (point[TAU] - prior[0]) ** 2 / 2 + point[NOISE] - math.exp(point[NOISE]) / prior[5]
    for i in range(3):
        total += prior[3] * (point[SPREAD + i] - math.exp(2 * point[SPREAD + i]) / 2)
        total -= prior[2] * point[LEVEL + i] ** 2 / 2
    for i in (RHO, LAM):
        total += (1 + prior[4] * (i == LAM)) * (_log_half(point[i]) + _log_half(-point[i]))
    out[LOG_PRIOR] = total


@kernel
def marginal(
    points: Floats, prior: Floats, centre: Floats, slopes: Floats, curvature: Floats, shared: Floats
) -> Floats:
    """The log posterior of each row of `points`, with the pairs' own parameters integrated out.

    Each pair's log-likelihood is taken as quadratic about (`centre`, `shared`), with these `slopes` and the negative
    Hessian `curvature`.
    """
    out, at = np.empty(len(points)), np.empty(LOG_PRIOR + 1)
    step, pull, precision = np.empty(N_OWN + N_SHARED), np.empty(N_OWN), np.empty(N_OWN)
    lower = np.empty((N_OWN, N_OWN))
    for row in range(len(points)):
        population(points[row], prior, at)
        total = at[LOG_PRIOR]
        for i in range(N_OWN):
            precision[i] = math.exp(-2 * at[LOG_SDS + i])
            total -= len(centre) * at[LOG_SDS + i]
        for i in range(N_SHARED):
            step[N_OWN + i] = at[SHARED + i] - shared[i]
        for pair in range(len(centre)):
            for i in range(N_OWN):
                step[i] = at[MEANS + i] - centre[pair, i]
            for i in range(N_OWN + N_SHARED):
                bend = 0.0
                for j in range(N_OWN + N_SHARED):
                    bend += curvature[pair, i, j] * step[j]
                total += step[i] * (slopes[pair, i] - bend / 2)
                if i < N_OWN:
                    pull[i] = slopes[pair, i] - bend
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
    """The pairs' own parameters from those that NUTS samples. `at` is from `population`."""
    for i in range(N_OWN):
        mean, stretch = at[MEANS + i], math.exp(_CENTRING[i] * at[LOG_SDS + i])
        for pair in range(len(raw)):
            own[pair, i] = mean + stretch * (raw[pair, i] - (1 - _CENTRING[i]) * mean)


def centre(own: Floats, at: Floats) -> Floats:
    """`uncentre` backwards."""
    weights, means = np.array(_CENTRING), at[MEANS:LOG_SDS]
    return (own - means) * np.exp(-weights * at[LOG_SDS:SHARED]) + (1 - weights) * means


@kernel
def joint(point: Floats, prior: Floats, raw: Floats, slopes: Floats, in_point: Floats, in_raw: Floats) -> float:
    """The log prior of all that NUTS samples. With the likelihood's `slopes`, writes the posterior's gradient."""
    at, in_at, moved = np.empty(LOG_PRIOR + 1), np.zeros(LOG_PRIOR + 1), np.empty(LOG_PRIOR + 1)
    population(point, prior, at)
    total, in_at[LOG_PRIOR] = at[LOG_PRIOR], 1.0
    for i in range(N_OWN):
        weight, rest = _CENTRING[i], 1 - _CENTRING[i]
        stretch, precision = math.exp(weight * at[LOG_SDS + i]), math.exp(-2 * rest * at[LOG_SDS + i])
        for pair in range(len(raw)):
            offset, slope = raw[pair, i] - rest * at[MEANS + i], slopes[pair, i]
            total -= rest * at[LOG_SDS + i] + offset * offset * precision / 2
            in_raw[pair, i] = slope * stretch - offset * precision
            in_at[MEANS + i] += slope - rest * in_raw[pair, i]
            in_at[LOG_SDS + i] += slope * weight * stretch * offset + rest * (offset * offset * precision - 1)
    for pair in range(len(raw)):
        for i in range(N_SHARED):
            in_at[SHARED + i] += slopes[pair, N_OWN + i]
    for i in range(N_GLOBAL):
        was, in_point[i] = point[i], 0.0
        for step in (1e-5, -1e-5):
            point[i] = was + step
            population(point, prior, moved)
            for j in range(len(at)):
                in_point[i] += in_at[j] * (moved[j] - at[j]) / (2 * step)
        point[i] = was
    return total
