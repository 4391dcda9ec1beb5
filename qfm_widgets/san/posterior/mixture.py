"""Mixtures of Student-t distributions, fitted to weighted points. They propose the sampler's moves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from ..kernels import Floats

_FREEDOM = 7


def effective_size(log_weights: Floats) -> float:
    return float(1 / (softmax(log_weights) ** 2).sum())


@dataclass(frozen=True, eq=False)
class Mixture:
    shares: Floats
    centres: Floats  # (component, coordinate)
    factors: Floats  # Cholesky factors of the scale matrices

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
        )

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        picks = generator.choice(len(self.shares), count, p=self.shares)
        steps = np.einsum("pij,pj->pi", self.factors[picks], generator.standard_normal((count, self.centres.shape[1])))
        return self.centres[picks] + steps / np.sqrt(generator.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)

    def log_parts(self, points: Floats) -> Floats:
        """ln of each component's share times its density, (component, point), up to one constant."""
        inverses = np.linalg.inv(self.factors)
        distances = [(((points - c) @ inv.T) ** 2).sum(axis=1) for c, inv in zip(self.centres, inverses, strict=True)]
        heights = np.log(self.shares) - np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        return heights[:, None] - (_FREEDOM + points.shape[1]) / 2 * np.log1p(np.array(distances) / _FREEDOM)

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
