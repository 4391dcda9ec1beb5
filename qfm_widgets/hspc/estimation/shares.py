"""The error model for labelled fractions and the totals beside them.

A fraction with mean f has the variance `floor² + counting² f (1 − f) + (proportional × f)² + (logit × f (1 − f))²`:
a background, the counting of a limited number of cells, and biological scatter of either common form. All of an
animal's fractions also share a random factor, its `labelling`. Totals are compared as logarithms, with a `scatter` of
their own and a factor for the `animal`. The variances are taken at the last fit's fractions, and refitted in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from ...core import Floats
from ..course import TimeCourse
from .objective import Target, factor_target

_USUAL_SCATTER = 0.2  # a start, and what is assumed where the data are too few to measure it
_LEAST_UNLABELLED = 0.02  # so that a fully labelled cluster still has a variance
LEAST_FREEDOM = 5  # observations beyond the parameters, from which a scatter is measured


@dataclass(frozen=True)
class SharesAndTotals:
    """Each cluster's labelled fraction and the logarithm of its size, in standard deviations."""

    spread: Floats  # (time, fraction or total, cluster)

    def __call__(self, sizes: Floats, slopes: Floats | None) -> tuple[Floats, Floats | None]:
        total = sizes.sum(axis=1)
        share = sizes[:, 0] / total
        values = np.stack([share, np.log(total)], axis=1) / self.spread
        if slopes is None:
            return values, None
        growth = slopes.sum(axis=1) / total[..., None]
        enrichment = slopes[:, 0] / total[..., None] - share[..., None] * growth
        return values, np.stack([enrichment, growth], axis=1) / self.spread[..., None]


@dataclass(frozen=True)
class ShareNoise:
    of_shares: Floats  # floor, counting, proportional, logit and labelling
    of_totals: Floats  # scatter and animal
    shares: Floats  # (time, cluster): where the variances are taken

    @classmethod
    def guess(cls, course: TimeCourse) -> "ShareNoise":
        """A loose start, around each time's mean."""
        shares = course.mean(course.cells)[:, 0]
        of_shares = np.array([0.03 * shares.max(), 0.01, _USUAL_SCATTER, 0.01, _USUAL_SCATTER])
        return cls(of_shares, np.full(2, _USUAL_SCATTER), shares)

    @classmethod
    def from_numbers(cls, numbers: Floats, course: TimeCourse) -> "ShareNoise":
        of_shares, of_totals, shares = np.split(numbers, [5, 7])
        return cls(of_shares, of_totals, shares.reshape(len(course.times), -1))

    @property
    def numbers(self) -> Floats:
        return np.concatenate([self.of_shares, self.of_totals, self.shares.ravel()])

    def target(self, course: TimeCourse) -> Target:
        share_spread, labelling = _share_spread(self.of_shares, self.shares)
        scatter, animal = self.of_totals
        spread = np.stack([share_spread, np.full(share_spread.shape, scatter)], axis=1)
        loadings = np.zeros((*spread.shape, 2))
        loadings[:, 0, :, 0] = labelling / share_spread
        loadings[:, 1, :, 1] = animal / scatter
        values = _observed(course) / spread[course.visit]
        loadings = loadings[course.visit] * course.known[..., None]
        return factor_target(course, values, loadings.reshape(len(values), -1, 2), SharesAndTotals(spread))

    def refitted(self, course: TimeCourse, sizes: Floats, spent: tuple[int, int]) -> "ShareNoise":
        """The noise around the model's `sizes` (time, population, cluster). `spent` is the number of parameters that
        were fitted to the fractions, and to the totals.
        """
        noise = replace(self, shares=(sizes[:, 0] / sizes.sum(axis=1)).clip(0))
        of_shares, of_totals = noise._deviances(course, sizes)
        seen = course.cells[:, 0]
        # A run of zeros would otherwise be taken as exact.
        floor = min(0.25 * seen[seen > 0].min(), 1e-3 * np.nanmax(seen))
        # A term near zero has no gradient in its logarithm, so every round starts with all of them in play.
        start = np.array([4 * floor, 0.02, 0.1, 0.1, _USUAL_SCATTER])
        share_count, total_count = course.known.sum(axis=(0, 2))
        return replace(
            noise,
            of_shares=_likeliest(of_shares, start, np.array([floor, *[1e-4] * 4]), share_count, spent[0]),
            of_totals=_likeliest(of_totals, self.of_totals, np.full(2, 1e-3), total_count, spent[1]),
        )

    def deviance(self, course: TimeCourse, sizes: Floats) -> float:
        """Minus twice the log likelihood of the data, around the model's `sizes` (time, population, cluster)."""
        of_shares, of_totals = self._deviances(course, sizes)
        return of_shares(self.of_shares, 1.0) + of_totals(self.of_totals, 1.0)

    def _deviances(self, course: TimeCourse, sizes: Floats) -> tuple["_Deviance", "_Deviance"]:
        misses = _observed(course) - SharesAndTotals(np.ones(sizes.shape))(sizes, None)[0][course.visit]
        shares = self.shares[course.visit]

        def of_shares(numbers: Floats, spare: float) -> float:
            return _one_factor_deviance(misses[:, 0], *_share_spread(numbers, shares), spare)

        def of_totals(numbers: Floats, spare: float) -> float:
            scatter, animal = numbers
            return _one_factor_deviance(misses[:, 1], scatter, animal, spare)

        return of_shares, of_totals


_Deviance = Callable[[Floats, float], float]


def _observed(course: TimeCourse) -> Floats:
    return np.stack([course.cells[:, 0], np.log(course.cells[:, 1])], axis=1)


def _share_spread(numbers: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Each fraction's own standard deviation, and how far the animal's factor moves it."""
    floor, counting, proportional, logit, labelling = numbers
    binomial = shares * np.maximum(1 - shares, _LEAST_UNLABELLED)
    variance = floor**2 + counting**2 * binomial + (proportional * shares) ** 2 + (logit * binomial) ** 2
    return np.sqrt(variance), labelling * shares


def _one_factor_deviance(misses: Floats, spread: Floats, loading: Floats, spare: float) -> float:
    """Of normal `misses` (animal, cluster), NaN where blank. `spare` is the share of them not spent on the fit."""
    known = ~np.isnan(misses)
    scaled = np.where(known, misses / spread, 0)
    loading = np.where(known, loading / spread, 0)
    precision = 1 + (loading**2).sum(axis=1)
    squares = (scaled**2).sum() - ((loading * scaled).sum(axis=1) ** 2 / precision).sum()
    return float(squares + spare * (2 * np.log(np.where(known, spread, 1)).sum() + np.log(precision).sum()))


def _likeliest(deviance: _Deviance, start: Floats, least: Floats, observations: int, spent: int) -> Floats:
    if observations - spent < LEAST_FREEDOM:
        return start
    spare = 1 - spent / observations
    bounds = [(low, np.log(3)) for low in np.log(least)]
    logs = np.log(np.maximum(start, least))
    found = minimize(lambda logs: deviance(np.exp(logs), spare), logs, bounds=bounds, options={"ftol": 1e-5})
    return np.exp(found.x)
