"""Draws from a smooth posterior of a few parameters, by adaptive importance sampling."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ...core import checkpoint
from .kalman import Floats

LogDensity = Callable[[Floats], Floats]  # of each row

DRAWS = 2000
ENOUGH = 800  # effective draws
_PROPOSALS, _MOST_ROUNDS, _DEGREES = 3000, 10, 6


def find_mode(density: LogDensity, start: Floats, low: Floats, high: Floats, sizes: Floats) -> Floats:
    """The highest point within the bounds. `sizes` are rough SDs."""
    steps = 1e-3 * np.vstack([np.zeros(len(start)), np.eye(len(start)), -np.eye(len(start))])
    level = density(start[None])[0]

    def cost(scaled: Floats) -> tuple[float, Floats]:
        values = level - density(start + sizes * (scaled + steps))
        ahead, behind = values[1:].reshape(2, -1)
        return values[0], (ahead - behind) / 2e-3

    bounds = np.column_stack([low - start, high - start]) / sizes[:, None]
    options = {"gtol": 1e-3, "maxiter": 100}
    return start + sizes * minimize(cost, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def covariance_at(density: LogDensity, mode: Floats, sizes: Floats) -> Floats:
    """The inverse of the curvature, with no SD above 2."""
    steps = 0.1 * np.diag(sizes)
    corners = [mode + a * steps[:, None] + b * steps[None] for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1))]
    up, across, back, down = density(np.reshape(corners, (-1, len(mode)))).reshape(4, len(mode), len(mode))
    values, vectors = np.linalg.eigh((across + back - up - down) / (0.04 * np.outer(sizes, sizes)))
    return (vectors / np.maximum(values, 0.25)) @ vectors.T


def draw(density: LogDensity, mode: Floats, covariance: Floats, random: np.random.Generator) -> tuple[Floats, float]:
    """`DRAWS` rows, and their effective number. A t proposal is refitted to its own draws until that is enough."""
    centre, kept, total = mode, [], 0.0
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        units = random.normal(size=(_PROPOSALS, len(mode))) / np.sqrt(
            random.chisquare(_DEGREES, (_PROPOSALS, 1)) / _DEGREES
        )
        points = centre + units @ np.linalg.cholesky(covariance).T
        logs = density(points) + (_DEGREES + len(mode)) / 2 * np.log1p((units**2).sum(axis=1) / _DEGREES)
        weights = np.exp(np.nan_to_num(logs - np.nanmax(logs), nan=-np.inf))
        weights /= weights.sum()
        effective = 1 / (weights @ weights)
        kept.append((points, weights * effective))
        if (total := total + effective) >= ENOUGH and len(kept) > 1:
            break
        trust = effective / (effective + 3 * len(mode))
        centre = centre + trust * (weights @ points - centre)
        covariance = covariance + trust * (((points - centre).T * weights) @ (points - centre) - covariance)
    points, weights = map(np.concatenate, zip(*kept, strict=True))
    places = np.searchsorted(np.cumsum(weights), (np.arange(DRAWS) + random.random()) * total / DRAWS)
    return points[random.permutation(np.minimum(places, len(points) - 1))], float(total)
