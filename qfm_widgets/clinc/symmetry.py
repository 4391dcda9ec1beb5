"""Step 3: on a tree, two related types covary equally with any outsider. Find the triples in which they do not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .hierarchy import Hierarchy, Ints
from .moments import Floats, Moments

SUPPORT_RESAMPLES = 200  # the most that a transition's support uses
_CHUNK = 512


@dataclass(frozen=True)
class Symmetry:
    """The triples of a tree, each turned so that its difference C_jk - C_ik is not negative."""

    triples: Ints
    difference: Floats
    error: Floats
    violated: NDArray[np.bool_]
    fdr: float
    bar: Floats | None = None  # what a difference must exceed under the paper's rule
    threshold: float = np.nan  # the paper's median difference

    @property
    def z(self) -> Floats:
        return self.z_of(self.difference)

    def z_of(self, differences: Floats) -> Floats:
        return differences / np.where(self.error > 0, self.error, np.inf)

    def calls(self, covariances: Floats) -> NDArray[np.int8]:
        """The sign of each violation in other matrices, such as resamples, with the errors held as they are."""
        found = differences(covariances, self.triples)
        called = benjamini_hochberg(self.z_of(found), self.fdr) if self.bar is None else np.abs(found) > self.bar
        return (np.sign(found) * called).astype(np.int8)


def differences(covariance: Floats, triples: Ints) -> Floats:
    i, j, k = triples.T
    return covariance[..., j, k] - covariance[..., i, k]


def oriented(covariance: Floats, hierarchy: Hierarchy) -> Ints:
    triples = hierarchy.triples
    return np.where(differences(covariance, triples)[:, None] < 0, triples[:, [1, 0, 2]], triples)


def benjamini_hochberg(z: Floats, fdr: float) -> NDArray[np.bool_]:
    """Two-sided calls along the last axis.

    >>> benjamini_hochberg(np.array([0.3, -4.0, 2.3, 1.0]), 0.05).tolist()
    [False, True, True, False]
    """
    size = np.abs(z)
    ranked = np.sort(size, axis=-1)
    critical = -ndtri(fdr / 2 * np.arange(z.shape[-1], 0, -1) / z.shape[-1])
    return size >= np.where(ranked >= critical, ranked, np.inf).min(axis=-1, keepdims=True)


def by_z_scores(covariance: Floats, moments: Moments, hierarchy: Hierarchy, fdr: float) -> Symmetry:
    triples = oriented(covariance, hierarchy)
    difference, error = differences(covariance, triples), moments.error[tuple(triples.T)]
    violated = benjamini_hochberg(difference / np.where(error > 0, error, np.inf), fdr)
    return Symmetry(triples, difference, error, violated, fdr)


def by_bootstrap(covariance: Floats, moments: Moments, hierarchy: Hierarchy, fdr: float) -> Symmetry:
    """The paper's rule: the `fdr` quantile of a resampled difference exceeds the median difference."""
    triples = oriented(covariance, hierarchy)
    difference = differences(covariance, triples)
    threshold = float(np.median(difference))
    parts = np.split(triples, range(_CHUNK, len(triples), _CHUNK))
    lower = np.concatenate([np.quantile(differences(moments.resampled, part), fdr, axis=0) for part in parts])
    bar = threshold + difference - lower
    return Symmetry(triples, difference, moments.error[tuple(triples.T)], lower > threshold, fdr, bar, threshold)
