"""The error model for labelled fractions and the totals beside them.

A fraction with mean f has the variance `floor² + counting² f (1 − f) + (proportional × f)² + (logit × f (1 − f))²`:
a background, the counting of a limited number of cells, and biological scatter of either common form. All of an
animal's fractions also share a random factor, its `labelling`. Totals are compared as logarithms, with a `scatter` for
each cluster and a factor for the `animal`. Their model is the mean, not the median, since it is fluxes that add up.
The variances are taken at the last fit's fractions, and refitted in turn.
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
_PRIOR_ANIMALS = 10  # a cluster's scatter leans on the common one as if on this many animals; set by hand, not tuned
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
    animal: float
    scatter: Floats  # (cluster)
    shares: Floats  # (time, cluster): where the variances are taken

    @classmethod
    def guess(cls, course: TimeCourse) -> "ShareNoise":
        """A loose start, around each time's mean."""
        shares = course.mean(course.cells)[:, 0]
        of_shares = np.array([0.03 * shares.max(), 0.01, _USUAL_SCATTER, 0.01, _USUAL_SCATTER])
        return cls(of_shares, _USUAL_SCATTER, np.full(shares.shape[1], _USUAL_SCATTER), shares)

    @classmethod
    def from_numbers(cls, numbers: Floats, course: TimeCourse) -> "ShareNoise":
        of_shares, (animal,), scatter, shares = np.split(numbers, np.cumsum([5, 1, course.cells.shape[2]]))
        return cls(of_shares, animal, scatter, shares.reshape(len(course.times), -1))

    @property
    def numbers(self) -> Floats:
        return np.concatenate([self.of_shares, [self.animal], self.scatter, self.shares.ravel()])

    def target(self, course: TimeCourse) -> Target:
        share_spread, labelling = _share_spread(self.of_shares, self.shares)
        spread = np.stack([share_spread, np.broadcast_to(self.scatter, share_spread.shape)], axis=1)
        loadings = np.zeros((*spread.shape, 2))
        loadings[:, 0, :, 0] = labelling / share_spread
        loadings[:, 1, :, 1] = self.animal / self.scatter
        values = self._observed(course) / spread[course.visit]
        loadings = loadings[course.visit] * course.known[..., None]
        return factor_target(course, values, loadings.reshape(len(values), -1, 2), SharesAndTotals(spread))

    def refitted(self, course: TimeCourse, sizes: Floats, spent: tuple[int, int]) -> "ShareNoise":
        """The noise around the model's `sizes` (time, population, cluster). `spent` is the number of parameters that
        were fitted to the fractions, and to the totals.
        """
        shares = (sizes[:, 0] / sizes.sum(axis=1)).clip(0)
        share_misses, total_misses = self._misses(course, sizes)
        share_count, total_count = course.known.sum(axis=(0, 2))
        noise = self
        if share_count - spent[0] >= LEAST_FREEDOM:
            seen = course.cells[:, 0]
            floor = min(0.25 * seen[seen > 0].min(), 1e-3 * np.nanmax(seen))  # or a run of zeros would be exact

            def of_shares(numbers: Floats) -> float:
                spread, loading = _share_spread(numbers, shares[course.visit])
                return _one_factor_deviance(share_misses, spread, loading, 1 - spent[0] / share_count)

            # A term near zero has no gradient in its logarithm, so every round starts with all of them in play.
            start = np.array([4 * floor, 0.02, 0.1, 0.1, _USUAL_SCATTER])
            noise = replace(
                noise, shares=shares, of_shares=_likeliest(of_shares, start, np.array([floor, *[1e-4] * 4]))
            )
        if total_count - spent[1] >= LEAST_FREEDOM:
            spare = 1 - spent[1] / total_count

            def of_totals(numbers: Floats) -> float:
                common, animal = numbers
                return _one_factor_deviance(total_misses, common, animal, spare)

            common, animal = _likeliest(of_totals, np.full(2, _USUAL_SCATTER), np.full(2, 1e-3))
            animals = course.known[:, 1].sum(axis=0)
            own = (np.nansum(total_misses**2, axis=0) / spare - animals * animal**2).clip(0)
            scatter = np.sqrt((own + _PRIOR_ANIMALS * common**2) / (animals + _PRIOR_ANIMALS))
            noise = replace(noise, animal=animal, scatter=scatter)
        return noise

    def deviance(self, course: TimeCourse, sizes: Floats) -> float:
        """Minus twice the log likelihood of the data, around the model's `sizes` (time, population, cluster)."""
        share_misses, total_misses = self._misses(course, sizes)
        of_shares = _one_factor_deviance(share_misses, *_share_spread(self.of_shares, self.shares[course.visit]), 1.0)
        return of_shares + _one_factor_deviance(total_misses, self.scatter, self.animal, 1.0)

    def _observed(self, course: TimeCourse) -> Floats:
        """(animal, fraction or total, cluster). A log-normal total lies below its mean by half its variance."""
        logs = np.log(course.cells[:, 1]) + (self.scatter**2 + self.animal**2) / 2
        return np.stack([course.cells[:, 0], logs], axis=1)

    def _misses(self, course: TimeCourse, sizes: Floats) -> tuple[Floats, Floats]:
        """(animal, cluster) each: of the fractions, and of the totals' logarithms."""
        misses = self._observed(course) - SharesAndTotals(np.ones(sizes.shape))(sizes, None)[0][course.visit]
        return misses[:, 0], misses[:, 1]


def _share_spread(numbers: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Each fraction's own standard deviation, and how far the animal's factor moves it."""
    floor, counting, proportional, logit, labelling = numbers
    binomial = shares * np.maximum(1 - shares, _LEAST_UNLABELLED)
    variance = floor**2 + counting**2 * binomial + (proportional * shares) ** 2 + (logit * binomial) ** 2
    return np.sqrt(variance), labelling * shares


def _one_factor_deviance(misses: Floats, spread: Floats, loading: Floats | float, spare: float) -> float:
    """Of normal `misses` (animal, cluster), NaN where blank. `spare` is the share of them not spent on the fit."""
    known = ~np.isnan(misses)
    scaled = np.where(known, misses / spread, 0)
    loading = np.where(known, loading / spread, 0)
    precision = 1 + (loading**2).sum(axis=1)
    squares = (scaled**2).sum() - ((loading * scaled).sum(axis=1) ** 2 / precision).sum()
    return float(squares + spare * (2 * np.log(np.where(known, spread, 1)).sum() + np.log(precision).sum()))


def _likeliest(deviance: Callable[[Floats], float], start: Floats, least: Floats) -> Floats:
    bounds = [(low, np.log(3)) for low in np.log(least)]
    return np.exp(minimize(lambda logs: deviance(np.exp(logs)), np.log(start), bounds=bounds, options={"ftol": 1e-5}).x)
