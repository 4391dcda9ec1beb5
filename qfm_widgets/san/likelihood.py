"""How well rates explain measured organoid sizes and ranked lineage sizes.

The default likelihood knows how much of the scatter is chance. The ranked sizes of one organoid are order statistics,
whose covariance is known, and they share one error in reads per cell. All else, such as organoids that differ or a
model that is not quite right, is a smooth departure whose size is not known, and is integrated out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..core import Bools, Floats, InputError, Ints, check_limit
from . import kernels
from .experiment import Experiment
from .inversion import tail_inversion
from .means import lineage_means
from .model import Model, Sequencing, checked_days, checked_ranks
from .theory import MAX_CELLS, log_tails

RANKS = (1, 2, 5, *(step * 10**power for power in range(6) for step in (10, 15, 25, 40, 60)))
USUAL_SD = 0.1 * np.log(10)  # the paper's least error of a measurement; the unit of `misfit`
SCALE_SD = 0.15 * np.log(10)  # of the error in reads per cell, which moves all of a day's ranks together

# These were set by hand, on simulated experiments and the authors' organoids; see docs/validation/san.md.
_NUMERICAL_SD = 0.01  # in ln size: the error of the inversion
_VISIBLE = 1.5  # a rank counts if every replicate has it at this many times the detection limit
_DEPARTURE_REACH = 1.0  # in ln rank: how far a departure stays alike
_DEPARTURE_ROUGHNESS = 0.2  # the part of a departure that is each rank's own
_DEPARTURE_SDS = np.geomspace(0.003, 2, 45)  # in ln size; each is equally likely beforehand
_SLOPE_WINDOW = 3  # the slope of a rank-size curve is taken between this many times less and more than a rank


@dataclass(frozen=True, eq=False)
class Errors:
    """Normal errors with a known covariance, plus a departure of known shape and unknown size."""

    rotation: Floats  # (number, number): makes both parts independent, and gives the known part variance 1
    departure: Floats  # (number,): the departure's variance after the rotation, if its SD is 1

    @classmethod
    def of(cls, known: list[Floats], shapes: list[Floats]) -> "Errors":
        """From blocks of the two covariances."""
        from scipy.linalg import block_diag, eigh  # slow to import

        pairs = [eigh(shape, covariance) for shape, covariance in zip(shapes, known, strict=True) if shape.size]
        if not pairs:
            return cls(np.empty((0, 0)), np.empty(0))
        return cls(block_diag(*(vectors for _, vectors in pairs)), np.concatenate([values for values, _ in pairs]))

    @cached_property
    def _precisions(self) -> Floats:
        return 1 / (1 + np.outer(self.departure, _DEPARTURE_SDS**2))

    def _by_departure(self, misses: Floats) -> Floats:
        return 0.5 * (np.log(self._precisions).sum(axis=0) - (misses @ self.rotation) ** 2 @ self._precisions)

    def log_likelihood(self, misses: Floats) -> Floats:
        """For rows of misses, up to a constant."""
        return np.logaddexp.reduce(self._by_departure(misses), axis=1) - np.log(len(_DEPARTURE_SDS))

    def whitening(self, misses: Floats) -> Floats:
        """A matrix under which misses near this row become independent, with variance 1."""
        return self.rotation * np.sqrt(self._precisions @ special.softmax(self._by_departure(misses)))


@dataclass(frozen=True, eq=False)
class RankedSizes:
    """The organoids of one sequenced day."""

    day: float
    run: Sequencing
    ranks: Ints
    logs: Floats  # (replicate, rank): ln of the size in cells
    floor: float  # cells; the model's sizes are raised to it

    @cached_property
    def mean(self) -> Floats:
        return self.logs.mean(axis=0)

    @cached_property
    def usual_sd(self) -> Floats:
        """The spread between replicates, but at least USUAL_SD."""
        return np.maximum(self.logs.std(axis=0, ddof=min(len(self.logs) - 1, 1)), USUAL_SD)


@dataclass(frozen=True, eq=False)
class Measurements:
    """What both likelihoods compare a model with. Methods take tables (table, interval, event) and spreads (table,)."""

    model: Model  # gives the intervals, founders and labels
    sizes: pd.DataFrame  # by day: the mean, std and count of ln organoid size
    curves: tuple[RankedSizes, ...]
    most_cells: float  # rates that give more have exploded

    @cached_property
    def rank_days(self) -> Floats:
        return np.array([curve.day for curve in self.curves], dtype=float)

    @cached_property
    def days(self) -> Floats:
        """Every day that has a measurement."""
        return np.union1d(self.rank_days, self.sizes.index.to_numpy(float))

    @property
    def observations(self) -> Ints:
        """How many numbers the organoid sizes give, and then each day's ranked sizes."""
        return np.array([len(self.sizes), *(len(curve.ranks) for curve in self.curves)])

    def cells(self, tables: Floats) -> Floats:
        """Mean organoid sizes (table, day)."""
        with np.errstate(over="ignore", invalid="ignore"):  # rates may explode
            cells = self.model.founders * lineage_means(self.model.bounds, tables, self.days).sum(axis=2)
        return np.maximum(np.nan_to_num(cells, nan=np.inf), 1.0)

    def possible(self, tables: Floats) -> Bools:
        """Whether each table keeps the organoid from exploding."""
        return np.asarray((self.cells(tables) <= self.most_cells).all(axis=1))

    def size_misses(self, cells: Floats) -> Floats:
        """ln of model over data, (table, measured day)."""
        return np.log(cells[:, np.searchsorted(self.days, self.sizes.index)]) - self.sizes["mean"].to_numpy()

    def log_reads(
        self, curve: RankedSizes, tables: Floats, spreads: Floats, cells: Floats, levels: Floats
    ) -> tuple[Floats, Floats]:
        """ln of the reads (table, level) that a share exp(level) of labels exceeds, and ln of the reads per cell."""
        depths = curve.run.library_size / (cells[:, np.searchsorted(self.days, curve.day)] * self.model.labels_per_cell)
        tails = log_tails(self.model, tables, spreads, curve.day, curve.run, depths, float(levels.min(initial=0.0)))
        reads = np.empty((len(tables), len(levels)))
        kernels.fill_log_counts(tails, tail_inversion()[2], levels, reads)
        return reads, np.log(depths)[:, None]

    def log_likelihood(self, tables: Floats, spreads: Floats) -> Floats:
        raise NotImplementedError

    def __call__(self, model: Model) -> float:
        """The log-likelihood of one model, up to a constant; -inf for rates that explode."""
        if not np.array_equal(model.bounds, self.model.bounds):
            raise InputError("These rates have other intervals than the likelihood's model.")
        return float(self.log_likelihood(model.all_rates[None], np.array([model.spread]))[0])


@dataclass(frozen=True, eq=False)
class Likelihood(Measurements):
    """The default likelihood. Build it with `of`."""

    slopes: tuple[Floats, ...]  # of each curve at its ranks: -d ln size / d ln rank

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        model: Model,
        sequencing: dict[float, Sequencing],
        days: ArrayLike | None = None,
        ranks: ArrayLike | None = None,
    ) -> "Likelihood":
        """`days` and `ranks` pick the lineage sizes that count."""
        wanted = chosen_ranks(RANKS if ranks is None else ranks)
        curves = []
        slopes = []
        for day in checked_days(experiment.days if days is None else days).tolist():
            samples = experiment.samples_on(day)
            replicates = [experiment.sample_sizes[sample] for sample in samples]
            factors = experiment.samples.reads_per_cell.to_numpy()[samples]
            thresholds = np.maximum(experiment.samples.read_threshold[samples], sequencing[day].read_threshold)
            limits = thresholds.to_numpy() / factors
            visible = min(np.count_nonzero(r >= _VISIBLE * limit) for r, limit in zip(replicates, limits, strict=True))
            seen = wanted[wanted <= max(visible, 1)]
            logs = np.log([sizes[seen - 1] for sizes in replicates])
            curves.append(RankedSizes(day, sequencing[day], seen, logs, limits.min() / 4))
            slopes.append(np.mean([_slopes(sizes, seen) for sizes in replicates], axis=0))
        largest = max([*experiment.organoid_sizes.cells.values, *(sizes.sum() for sizes in experiment.sample_sizes)])
        most = min(max(100.0 * largest, 10.0 * model.founders), MAX_CELLS)
        return cls(model, size_summary(experiment), tuple(curves), most, tuple(slopes))

    def after(self, day: float) -> "Likelihood":
        """Without the measurements up to `day`, which later rates cannot change."""
        later = np.flatnonzero(self.rank_days > day)
        return replace(
            self,
            sizes=self.sizes[self.sizes.index > day],
            curves=tuple(self.curves[index] for index in later),
            slopes=tuple(self.slopes[index] for index in later),
        )

    @cached_property
    def size_errors(self) -> Errors:
        counts = self.sizes["count"].to_numpy()
        # One measurement with the usual error joins the pool, which may be empty.
        squares = np.nansum((counts - 1) * self.sizes["std"].to_numpy() ** 2) + USUAL_SD**2
        return Errors.of([np.diag(squares / ((counts - 1).sum() + 1) / counts)], [np.eye(len(counts))])

    @cached_property
    def rank_errors(self) -> Errors:
        known = []
        shapes = []
        for curve, slopes in zip(self.curves, self.slopes, strict=True):
            ranks = curve.ranks
            of_levels = special.polygamma(1, np.maximum.outer(ranks, ranks))
            of_levels -= special.polygamma(1, max(self.model.labels, ranks.max(initial=0)) + 1)
            chance = of_levels * np.outer(slopes, slopes) / len(curve.logs)
            known.append(chance + SCALE_SD**2 + _NUMERICAL_SD**2 * np.eye(len(ranks)))
            distances = np.subtract.outer(np.log(ranks), np.log(ranks)) / _DEPARTURE_REACH
            shapes.append(np.exp(-0.5 * distances**2) + _DEPARTURE_ROUGHNESS**2 * np.eye(len(ranks)))
        return Errors.of(known, shapes)

    def misses(self, tables: Floats, spreads: Floats) -> tuple[Floats, Floats]:
        """ln of model over data: of the organoid sizes (table, day), and of all ranked sizes (table, day and rank)."""
        cells = np.minimum(self.cells(tables), 1e6 * self.most_cells)
        parts = [np.empty((len(tables), 0))]
        for curve in self.curves:
            levels = special.digamma(curve.ranks) - special.digamma(self.model.labels + 1)  # the mean of ln share
            reads, depth = self.log_reads(curve, tables, spreads, cells, levels)
            parts.append(np.maximum(reads - depth, np.log(curve.floor)) - curve.mean)
        return self.size_misses(cells), np.hstack(parts)

    def log_likelihood(self, tables: Floats, spreads: Floats) -> Floats:
        values = np.full(len(tables), -np.inf)
        possible = self.possible(tables)
        of_sizes, of_ranks = self.misses(tables[possible], spreads[possible])
        values[possible] = self.size_errors.log_likelihood(of_sizes) + self.rank_errors.log_likelihood(of_ranks)
        return values

    def residuals_near(self, table: Floats, spread: float) -> Callable[[Floats, Floats], Floats]:
        """A function of tables and spreads whose sum of squares falls as the likelihood rises near these rates."""
        of_sizes, of_ranks = self.misses(table[None], np.array([spread]))
        for_sizes = self.size_errors.whitening(of_sizes[0])
        for_ranks = self.rank_errors.whitening(of_ranks[0])

        def residuals(tables: Floats, spreads: Floats) -> Floats:
            of_sizes, of_ranks = self.misses(tables, spreads)
            return np.hstack([of_sizes @ for_sizes, of_ranks @ for_ranks])

        return residuals

    def squares(self, model: Model) -> Floats:
        """Squared misses in usual SDs, summed for the organoid sizes and then for each day's ranked sizes."""
        tables = model.all_rates[None]
        if not self.possible(tables)[0]:
            return np.full(len(self.curves) + 1, np.inf)
        of_sizes, of_ranks = self.misses(tables, np.array([model.spread]))
        sums = [((of_sizes[0] / np.fmax(self.sizes["std"].to_numpy(), USUAL_SD)) ** 2).sum()]
        for curve, misses in zip(self.curves, np.split(of_ranks[0], self.observations[1:].cumsum()), strict=False):
            sums.append(misses @ np.linalg.solve(np.diag(curve.usual_sd**2) + SCALE_SD**2, misses))
        return np.array(sums)


def chosen_ranks(ranks: ArrayLike) -> Ints:
    chosen = checked_ranks(ranks)
    check_limit("ranks", len(chosen), 200, "Neighbouring ranks say the same; space them on a log scale.")
    return chosen


def size_summary(experiment: Experiment) -> pd.DataFrame:
    logs = pd.Series(np.log(experiment.organoid_sizes.cells.to_numpy()))
    return logs.groupby(experiment.organoid_sizes.day.to_numpy()).agg(["mean", "std", "count"])


def _slopes(sizes: Floats, ranks: Ints) -> Floats:
    """How steeply one organoid's sizes fall at each rank. The window is wider at the top, where sizes scatter most."""
    first = np.maximum(ranks // _SLOPE_WINDOW, 1)
    last = np.minimum(np.maximum(ranks * _SLOPE_WINDOW, 20), len(sizes))
    return np.log(sizes[first - 1] / sizes[last - 1]) / np.maximum(special.digamma(last) - special.digamma(first), 1e-9)
