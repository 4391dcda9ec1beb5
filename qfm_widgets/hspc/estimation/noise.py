"""The default error model for each animal's counts.

A count with mean m has variance `unit × m + (scatter × m)²`: sampling, where one counted cell stands for `unit`
cells, and biological scatter. Counts are compared on the scale that makes this variance one, which is a square
root for small counts and a logarithm for large ones. Each animal also has a random factor on all its counts,
and another on its labelled ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ...core import Bools, Floats
from ..course import TimeCourse
from .objective import Target, factor_target

_ANSCOMBE = 3 / 8


def counted_root(mean: Floats) -> tuple[Floats, Floats]:
    """The expectation of sqrt(count + 3/8) for a Poisson count, to 1%, and its derivative by the mean."""
    positive = np.maximum(mean, 0)
    fading = np.exp(-positive) / 4
    root = np.sqrt(positive + 1 / 8 + fading)
    slope = (1 - fading) / (2 * root)
    return root + slope * (mean - positive), slope  # a straight line below zero pulls a stray model back


def observed_root(count: Floats) -> Floats:
    return np.sqrt(count + _ANSCOMBE)


@dataclass(frozen=True)
class Noise:
    unit: Floats  # (population, 1)
    scatter: float
    animal: float  # standard deviation of the log factor on all of an animal's counts
    labelling: float  # and of that on its labelled counts

    @classmethod
    def guess(cls, course: TimeCourse) -> "Noise":
        """A start, for which the least count above zero is a few counted cells."""
        least = np.where(course.cells > 0, course.cells, np.inf).min(axis=(0, 2))
        return cls(0.2 * least[:, None], 0.2, 0.2, 0.2)

    @classmethod
    def from_numbers(cls, numbers: Floats) -> "Noise":
        return cls(numbers[3:, None], *numbers[:3])

    @property
    def numbers(self) -> Floats:
        return np.array([self.scatter, self.animal, self.labelling, *self.unit[:, 0]])

    def observed(self, cells: Floats) -> Floats:
        return 2 / self.scatter * np.arcsinh(self.scatter * observed_root(cells / self.unit))

    def expected(self, mean: Floats) -> tuple[Floats, Floats]:
        """What `observed` averages to, and its derivative by the mean."""
        root, slope = counted_root(mean / self.unit)
        scaled = self.scatter * root
        return 2 / self.scatter * np.arcsinh(scaled), 2 * slope / (self.unit * np.sqrt(1 + scaled**2))

    def animal_effects(self, mean: Floats, known: Bools) -> tuple[Floats, Floats]:
        """How each animal's two factors move its counts, (animal, count, 2), and their precision (animal, 2, 2)."""
        shift = self.expected(mean)[1] * mean * known
        loadings = np.stack([self.animal * shift, self.labelling * shift], axis=-1)
        loadings[:, 1:, :, 1] = 0
        loadings = loadings.reshape(len(mean), -1, 2)
        return loadings, np.eye(2) + loadings.mT @ loadings

    def __call__(self, sizes: Floats, slopes: Floats | None) -> tuple[Floats, Floats | None]:
        """The noise as a `Scale`."""
        values, slope = self.expected(sizes)
        return values, None if slopes is None else slopes * slope[..., None]

    def target(self, course: TimeCourse) -> Target:
        loadings = self.animal_effects(course.mean(course.cells)[course.visit], course.known)[0]
        return factor_target(course, self.observed(course.cells), loadings, self)

    def deviance(self, cells: Floats, mean: Floats, spare: float = 1.0) -> float:
        """Minus twice the log likelihood of the counts. `spare` is the share of them not spent on fitting `mean`."""
        positive = cells > 0
        filled = np.nan_to_num(cells)
        misses = ((self.observed(filled) - self.expected(mean)[0]) * positive).reshape(len(cells), -1, 1)
        loadings, precision = self.animal_effects(mean, positive)
        shared = loadings.mT @ misses
        squares = (misses**2).sum() - (shared * np.linalg.solve(precision, shared)).sum()
        shifted = filled + _ANSCOMBE * self.unit
        spread = np.log(self.unit * shifted + (self.scatter * shifted) ** 2)[positive].sum()
        # A zero has a probability, not a density: the chance that no cell was counted.
        zeros = 2 / self.scatter**2 * np.log1p(self.scatter**2 * mean / self.unit)[cells == 0].sum()
        return float(squares + zeros + spare * (spread + np.linalg.slogdet(precision)[1].sum()))


def estimate_noise(course: TimeCourse, cells: Floats, mean: Floats, spent: int) -> Noise:
    """The noise that best explains `cells` around `mean`, on which `spent` parameters were fitted."""
    start = np.log(Noise.guess(course).numbers)
    spare = max(1 - spent / max((cells > 0).sum(), 1), 0.1)
    bounds = [(np.log(1e-3), np.log(3))] * 3 + [(unit - 12, unit + 12) for unit in start[3:]]

    def deviance(logs: Floats) -> float:
        return Noise.from_numbers(np.exp(logs)).deviance(cells, mean, spare) / cells.size

    return Noise.from_numbers(np.exp(minimize(deviance, start, method="L-BFGS-B", bounds=bounds).x))


def noise_from_replicates(course: TimeCourse) -> tuple[Noise, int] | None:
    """The noise among animals of the same time and its degrees of freedom, if there are enough animals.

    It owes nothing to a model, so chi-square then measures the fit.
    """
    repeated = course.total(course.known) > 1
    cells = np.where(repeated[course.visit], course.cells, np.nan)
    mean = course.mean(course.cells)
    spent = int((repeated & (mean > 0)).sum())
    freedom = int((cells > 0).sum()) - spent
    if len(cells) - len(course.times) < 4 or freedom < 20:
        return None
    return estimate_noise(course, cells, mean[course.visit], spent), freedom
