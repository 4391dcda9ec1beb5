"""Whether mislabelled cells alone would explain the violations."""

import numpy as np

from .hierarchy import Hierarchy
from .moments import Floats, Moments
from .symmetry import Symmetry, differences

_RATES = np.arange(0, 0.3001, 0.0025)


def _confusion(n_types: int, rate: float) -> Floats:
    return (1 - rate) * np.eye(n_types) + rate / n_types


def mislabelled(mean: Floats, raw: Floats, rate: float) -> tuple[Floats, Floats]:
    """Means and raw covariances after each cell, with probability `rate`, takes a random type."""
    mixing = _confusion(len(mean), rate)
    return mixing @ mean, mixing @ (raw - np.diag(mean)) @ mixing + np.diag(mixing @ mean)


def best_label_error(moments: Moments, hierarchy: Hierarchy, symmetry: Symmetry) -> tuple[float, int]:
    """The error rate that brings the triples closest to symmetry, and the number of violations that it leaves.

    The mixing is undone, the tree's part is taken away, and the rest is mixed again to meet the measured errors.
    """
    mean, n_types = moments.mean, len(moments.mean)
    scale = np.outer(mean, mean)
    rates = _RATES[mean.mean() * _RATES < mean.min()]  # a higher rate would need more cells than the rarest type has
    mixing = np.array([_confusion(n_types, rate) for rate in rates])
    unmixing = np.linalg.inv(mixing)
    true_mean, raw = unmixing @ mean, unmixing @ (moments.covariance * scale - np.diag(mean)) @ unmixing
    products = true_mean[:, :, None] * true_mean[:, None, :]
    at_node = np.eye(len(hierarchy.parent))[hierarchy.split.ravel()]
    level = (raw.reshape(len(rates), -1) @ at_node) / (products.reshape(len(rates), -1) @ at_node)
    left = mixing @ (raw - level[:, hierarchy.split] * products) @ mixing / scale
    best = (symmetry.z_of(differences(left, symmetry.triples)) ** 2).sum(axis=1).argmin()
    return float(rates[best]), int(np.count_nonzero(symmetry.calls(left[best])))
