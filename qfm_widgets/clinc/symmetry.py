"""Step 3: on a tree, two related types covary equally with any outsider. Find the triples in which they do not."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from ..core import Bools, Floats, Ints
from .hierarchy import Hierarchy
from .moments import Moments

SUPPORT_RESAMPLES = 200  # the most that a transition's support uses
_CHUNK = 512


@dataclass(frozen=True)
class Symmetry:
    """The triples of a tree, each turned so that its difference C_jk - C_ik is not negative."""

    triples: Ints
    difference: Floats
    error: Floats
    violated: Bools
    tested: Bools  # false for a triple with a type that stands apart
    fdr: float
    bar: Floats  # what a difference had to exceed
    threshold: float | None = None  # the paper's median difference

    @property
    def z(self) -> Floats:
        return z_scores(self.difference, self.error)

    def z_of(self, differences: Floats) -> Floats:
        return np.where(self.tested, z_scores(differences, self.error), 0)

    def calls(self, covariance: Floats) -> Ints:
        """The sign of each violation in another matrix, with the errors held as they are."""
        found = differences(covariance, self.triples)
        if self.threshold is None:
            called = _discoveries(self.z_of(found), self.tested, self.fdr)
        else:
            called = np.abs(found) > self.bar
        return np.where(called, np.sign(found), 0).astype(np.int8)


def z_scores(difference: Floats, error: Floats) -> Floats:
    return difference / np.where(error > 0, error, np.inf)


def differences(covariance: Floats, triples: Ints) -> Floats:
    i, j, k = triples.T
    n_types = covariance.shape[-1]
    flat = covariance.reshape(*covariance.shape[:-2], n_types**2)  # one index is much faster than two
    return flat.take(j * n_types + k, axis=-1) - flat.take(i * n_types + k, axis=-1)


def oriented(covariance: Floats, hierarchy: Hierarchy) -> Ints:
    triples = hierarchy.triples
    return np.where(differences(covariance, triples)[:, None] < 0, triples[:, [1, 0, 2]], triples)


def _discoveries(z: Floats, tested: Bools, fdr: float) -> Bools:
    """Two-sided calls, by Benjamini and Hochberg."""
    called = np.zeros(len(z), dtype=bool)
    called[tested] = stats.false_discovery_control(2 * ndtr(-np.abs(z[tested]))) <= fdr
    return called


def by_z_scores(moments: Moments, hierarchy: Hierarchy, fdr: float, apart: Bools) -> Symmetry:
    triples = oriented(moments.covariance, hierarchy)
    difference = differences(moments.covariance, triples)
    error = moments.error[tuple(triples.T)]
    tested = np.count_nonzero(apart[triples], axis=1) == 0
    violated = _discoveries(z_scores(difference, error), tested, fdr)
    largest_p = fdr * max(violated.sum(), 1) / max(tested.sum(), 1)
    return Symmetry(triples, difference, error, violated, tested, fdr, -ndtri(largest_p / 2) * error)


def by_bootstrap(covariance: Floats, moments: Moments, hierarchy: Hierarchy, fdr: float) -> Symmetry:
    """The paper's rule: the `fdr` quantile of a resampled difference exceeds the median difference."""
    triples = oriented(covariance, hierarchy)
    difference = differences(covariance, triples)
    threshold = float(np.median(difference))
    parts = np.split(triples, range(_CHUNK, len(triples), _CHUNK))
    lower = np.concatenate([np.quantile(differences(moments.resampled, part), fdr, axis=0) for part in parts])
    return Symmetry(
        triples=triples,
        difference=difference,
        error=moments.error[tuple(triples.T)],
        violated=lower > threshold,
        tested=np.ones(len(triples), dtype=bool),
        fdr=fdr,
        bar=threshold + difference - lower,
        threshold=threshold,
    )
