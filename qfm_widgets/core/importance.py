"""Importance sampling with Student-t proposals, for posteriors of a few parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from .arrays import Floats
from .progress import checkpoint

LogDensity = Callable[[Floats], Floats]  # of each row

DRAWS = 2000
ENOUGH = 800  # effective draws
_PROPOSALS = 3000  # in each round of `draw`
_MOST_ROUNDS = 10
_DEGREES = 6


def effective_size(log_weights: Floats) -> float:
    """How many equally weighted points these are worth."""
    return float(1 / (softmax(log_weights) ** 2).sum())


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of Student-t distributions. Their heavy tails keep importance weights bounded."""

    shares: Floats  # (component,)
    centres: Floats  # (component, coordinate)
    factors: Floats  # (component, coordinate, coordinate): Cholesky factors of the scale matrices
    degrees: int = 7  # of freedom

    @classmethod
    def fitted(cls, points: Floats, weights: Floats, shares: Floats) -> "Mixture":
        """One component for each row of `weights` (component, point)."""
        weights = weights / weights.sum(axis=1, keepdims=True)
        centres = weights @ points
        scatter = np.array([(w * (points - c).T) @ (points - c) for w, c in zip(weights, centres, strict=True)])
        # A component that rests on few points borrows from the others, so that it cannot collapse.
        borrowed = np.minimum(points.shape[1] * (weights**2).sum(axis=1) / 2, 1)[:, None, None] ** 2
        scatter = (1 - borrowed) * scatter + borrowed * scatter.mean(axis=0) + 1e-10 * np.eye(points.shape[1])
        return cls(shares / shares.sum(), centres, np.linalg.cholesky(scatter))

    def joined(self, other: "Mixture", share: float) -> "Mixture":
        """This mixture, with `share` of its mass given to `other`."""
        return Mixture(
            np.append((1 - share) * self.shares, share * other.shares),
            np.vstack([self.centres, other.centres]),
            np.vstack([self.factors, other.factors]),
            self.degrees,
        )

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        """Points (point, coordinate)."""
        picks = np.zeros(count, dtype=int)
        if len(self.shares) > 1:
            picks = generator.choice(len(self.shares), count, p=self.shares)
        steps = np.einsum("pij,pj->pi", self.factors[picks], generator.standard_normal((count, self.centres.shape[1])))
        return self.centres[picks] + steps / np.sqrt(generator.chisquare(self.degrees, (count, 1)) / self.degrees)

    def log_parts(self, points: Floats) -> Floats:
        """ln of each component's share times its density, (component, point), up to one constant."""
        inverses = np.linalg.inv(self.factors)
        distances = [(((points - c) @ inv.T) ** 2).sum(axis=1) for c, inv in zip(self.centres, inverses, strict=True)]
        heights = np.log(self.shares) - np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        return heights[:, None] - (self.degrees + points.shape[1]) / 2 * np.log1p(np.array(distances) / self.degrees)

    def log_density(self, points: Floats) -> Floats:
        return np.asarray(logsumexp(self.log_parts(points), axis=0))

    def improved(self, points: Floats, weights: Floats, rounds: int) -> "Mixture":
        """Rounds of expectation-maximisation. Components that lose their points are dropped."""
        mixture = self
        for _ in range(rounds):
            parts = softmax(mixture.log_parts(points), axis=0) * weights
            parts = parts[parts.sum(axis=1) > 1e-3 * weights.sum()]
            mixture = Mixture.fitted(points, parts, parts.sum(axis=1))
        return mixture


def find_mode(density: LogDensity, start: Floats, low: Floats, high: Floats, sizes: Floats) -> Floats:
    """The highest point within the bounds. `sizes` are rough SDs."""
    from scipy.optimize import minimize  # slow to import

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
    """`DRAWS` rows, and their effective number. One t proposal is refitted to its own draws until that is enough."""
    centre = mode
    kept = []
    total = 0.0
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        proposal = Mixture(np.ones(1), centre[None], np.linalg.cholesky(covariance)[None], _DEGREES)
        points = proposal.draw(_PROPOSALS, random)
        log_weights = density(points) - proposal.log_density(points)
        log_weights[np.isnan(log_weights)] = -np.inf
        weights = softmax(log_weights)
        effective = effective_size(log_weights)
        kept.append((points, weights * effective))
        total += effective
        if total >= ENOUGH and len(kept) > 1:
            break
        trust = effective / (effective + 3 * len(mode))
        centre = centre + trust * (weights @ points - centre)
        covariance = covariance + trust * (((points - centre).T * weights) @ (points - centre) - covariance)
    points, weights = map(np.concatenate, zip(*kept, strict=True))
    places = np.searchsorted(np.cumsum(weights), (np.arange(DRAWS) + random.random()) * total / DRAWS)
    return points[random.permutation(np.minimum(places, len(points) - 1))], float(total)
