"""What a flow model is fitted to: each error model, reduced to a weighted distance at each time."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...core import Floats, InputError
from ..course import TimeCourse


class Scale(Protocol):
    def __call__(self, sizes: Floats, slopes: Floats | None) -> tuple[Floats, Floats | None]:
        """Sizes (time, population, cluster) on the scale of comparison, and likewise their derivatives
        (time, population, cluster, parameter).
        """


@dataclass(frozen=True)
class OverRoot:
    """The paper's observables: the root cluster's size, and every other cluster's over it."""

    root: int

    def __call__(self, sizes: Floats, slopes: Floats | None) -> tuple[Floats, Floats | None]:
        root = sizes[:, :, self.root, None]
        values = sizes / root
        values[:, :, self.root] = root[..., 0]
        if slopes is None:
            return values, None
        scaled = (slopes - values[..., None] * slopes[:, :, self.root, None]) / root[..., None]
        scaled[:, :, self.root] = slopes[:, :, self.root]
        return values, scaled


@dataclass(frozen=True)
class Target:
    """Chi-square is `within` plus the squared length of `weights @ scale(sizes) - centre` at each time."""

    times: Floats
    scale: Scale
    weights: Floats  # (time, term, population × cluster)
    centre: Floats  # (time, term)
    observations: int
    within: float = 0.0  # the part among animals of one time, which no model changes


def diagonal_target(times: Floats, scale: Scale, means: Floats, weights: Floats) -> Target:
    flat = weights.reshape(len(times), -1)
    centre = flat * means.reshape(flat.shape)
    return Target(times, scale, flat[:, :, None] * np.eye(flat.shape[1]), centre, int((flat > 0).sum()))


def factor_target(course: TimeCourse, values: Floats, loadings: Floats, scale: Scale) -> Target:
    """Every animal's `values` (animal, population, cluster), which have a variance of one on `scale`.

    The animals' own factors move them by `loadings` (animal, population × cluster, factor), and are integrated out.
    """
    known = course.known.reshape(len(values), -1)
    values = np.where(known, values.reshape(known.shape), 0)
    precision = np.eye(loadings.shape[2]) + loadings.mT @ loadings
    explained = np.linalg.solve(precision, loadings.mT)
    weighted = values - (loadings @ (explained @ values[..., None]))[..., 0]
    information = course.total(known)[:, :, None] * np.eye(known.shape[1])
    for animal, visit in enumerate(course.visit):
        information[visit] -= loadings[animal] @ explained[animal]
    strengths, axes = np.linalg.eigh(information)
    roots = np.sqrt(np.where(strengths > 1e-13 * strengths.max(), strengths, 0))
    pulls = (axes.mT @ course.total(weighted)[..., None])[..., 0]
    centre = np.divide(pulls, roots, out=np.zeros_like(pulls), where=roots > 0)
    within = max(float((values * weighted).sum() - (centre**2).sum()), 0.0)
    weights = np.ascontiguousarray(roots[..., None] * axes.mT)  # as after pickling, so that sums round alike
    return Target(course.times, scale, weights, centre, int(known.sum()), within)


def pooled_target(course: TimeCourse, root: int, rng: np.random.Generator | None = None) -> Target:
    """The paper's: means of the four observables, with one variance for each series.

    With `rng`, the animals of each time are first resampled, apart for each observable.
    """
    with np.errstate(all="ignore"):
        values = OverRoot(root)(course.cells, None)[0]
    values[np.isinf(values)] = np.nan
    is_root = np.arange(values.shape[2]) == root
    if rng is not None:
        first = np.searchsorted(course.visit, course.visit)
        number = np.bincount(course.visit)[course.visit]
        for population in range(values.shape[1]):
            for series in (is_root, ~is_root):
                values[:, population, series] = values[first + rng.integers(number), population][:, series]
    animals = course.total(~np.isnan(values))
    means = course.mean(values)
    spare = np.maximum(animals - 1, 0)
    if not spare.any():
        raise InputError("method='paper' needs two animals at some time point. The default method does not.")
    variances = course.total((values - means[course.visit]) ** 2) / np.maximum(np.where(is_root, animals, spare), 1)
    pooled = np.sqrt((spare * variances).sum(axis=0) / np.maximum(spare.sum(axis=0), 1))
    pooled = np.maximum(pooled, 1e-6 * means.max(axis=0))  # identical animals would get infinite weight
    weights = np.divide(np.sqrt(spare), pooled, out=np.zeros_like(means), where=pooled > 0)
    return diagonal_target(course.times, OverRoot(root), means, weights)


def corrected_aic(deviance: float, parameters: int, observations: int) -> float:
    """AICc; infinite where there are too few observations for it."""
    spare = observations - parameters - 1
    return deviance + 2 * parameters * (1 + (parameters + 1) / spare) if spare > 0 else np.inf
