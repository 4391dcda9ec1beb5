"""How well a table of rates explains measured organoid sizes and ranked lineage sizes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..core import InputError, check_choice, check_limit
from . import kernels
from .experiment import Experiment
from .kernels import DAY_INDEX, WEIGHT, Floats
from .model import Model, Sequencing, checked_days, checked_ranks
from .reading import METHODS
from .theory import MAX_CELLS, SIZE_FLOOR, log_lowest_share, pcr_code, rank_levels

LEAST_SD = 0.1 * np.log(10)  # the least error of a measurement, as a natural logarithm
SCALE_SD = 0.15 * np.log(10)  # of the error in reads per cell, which moves all of a day's ranks together

PAPER_RANK_DAYS = (11, 40)
PAPER_SIZE_DAYS = (0, 3, 6, 9, 10, 13, 14, 16, 17, 19, 21, 22, 25, 28, 31, 32, 35, 37, 38)
PAPER_MOST_CELLS = 1e7
_PAPER_LAST_RANK = 25_000
_RANKS = (1, 2, 5, *(step * 10**power for power in range(6) for step in (10, 15, 25, 40, 60)))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The data of a fit, reduced to the mean and spread of logarithms over replicates. Build it with `of`."""

    model: Model  # gives the intervals, founders and labels
    days: Floats  # every day that has a term
    size_targets: Floats  # (MEAN or WEIGHT, day); the weight is 0 where no size was measured
    ranks: NDArray[np.int64]
    runs: Floats  # a row for each day with ranked sizes; the columns are named in `kernels`
    rank_targets: Floats  # (run, MEAN or WEIGHT or SHARED, rank)
    scale_sd: float
    most_cells: float

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        model: Model,
        *,
        method: str = "default",
        days: ArrayLike | None = None,
        ranks: ArrayLike | None = None,
        sequencing: dict[float, Sequencing] | None = None,
    ) -> "Likelihood":
        """`days` and `ranks` pick the lineage sizes that count; `sequencing` replaces the measured runs by day.

        >>> from qfm_widgets.san import example
        >>> result = example()
        >>> likelihood = Likelihood.of(result.experiment, result.model)
        >>> likelihood(result.model) > likelihood(result.model.with_rates({"A->AN 11-40": 3}))
        True
        """
        check_choice("method", method, METHODS)
        paper = method == "paper"
        rank_days = checked_days((PAPER_RANK_DAYS if paper else experiment.days) if days is None else days)
        if ranks is None:
            ranks = [rank for rank in _RANKS if rank <= (_PAPER_LAST_RANK if paper else model.labels)]
        chosen = checked_ranks(ranks)
        check_limit("ranks", len(chosen), 200, "Neighbouring ranks say the same; space them on a log scale.")

        logs = pd.Series(np.log(experiment.organoid_sizes.cells.to_numpy()))
        sizes = logs.groupby(experiment.organoid_sizes.day.to_numpy()).agg(["mean", "std"])
        sizes = sizes[sizes.index.isin(PAPER_SIZE_DAYS)] if paper else sizes
        sizes["weight"] = np.fmax(sizes["std"], LEAST_SD) ** -2
        every_day = np.union1d(rank_days, sizes.index)
        size_targets = np.ascontiguousarray(sizes[["mean", "weight"]].reindex(every_day, fill_value=0.0).T, float)

        scale_sd = 0.0 if paper else SCALE_SD
        runs, rank_targets = [], []
        for day in rank_days:
            run = sequencing[day] if sequencing and day in sequencing else experiment.sequencing_on(day)
            curves = [experiment.sample_sizes[sample] for sample in experiment.samples_on(day)]
            # The paper lets unseen lineages drop to 0.1 cells, which makes a cliff. The default instead raises both
            # data and model to the size that every replicate can see.
            floor = SIZE_FLOOR if paper else _detection_limit(experiment, day, run)
            threshold = run.read_threshold if paper else 1
            index = np.searchsorted(every_day, day)
            runs.append([index, run.library_size, threshold, run.pcr_efficiency, pcr_code(run), np.log(floor)])
            rank_targets.append(_rank_targets(curves, chosen, floor, scale_sd))
        largest = max([*experiment.organoid_sizes.cells.values, *(s.sum() for s in experiment.sample_sizes)])
        most = PAPER_MOST_CELLS if paper else min(max(100.0 * largest, 10.0 * model.founders), MAX_CELLS)
        return cls(model, every_day, size_targets, chosen, np.array(runs), np.array(rank_targets), scale_sd, most)

    @property
    def rank_days(self) -> Floats:
        return self.days[self.runs[:, DAY_INDEX].astype(int)]

    @property
    def observations(self) -> NDArray[np.int64]:
        """How many numbers stand behind each of `terms`."""
        return np.array([np.count_nonzero(self.size_targets[WEIGHT]), *[len(self.ranks)] * len(self.runs)])

    def after(self, day: float) -> "Likelihood":
        """Without the ranked sizes up to `day`, which later rates cannot change."""
        later = self.rank_days > day
        return replace(self, runs=self.runs[later], rank_targets=self.rank_targets[later])

    def terms(self, candidates: Floats) -> Floats:
        """For tables of rates (candidate, interval, event): the organoid sizes' term, then one for each rank day."""
        model = self.model
        if candidates.shape[1:] != model.rates.shape:
            raise InputError("These rates have other intervals than the likelihood's model.")
        out = np.zeros((len(candidates), len(self.runs) + 1))
        kernels.fill_log_likelihoods(
            model.bounds, np.ascontiguousarray(candidates, float), float(model.founders), model.labels_per_cell,
            float(self.most_cells), self.days, self.size_targets, self.runs, self.rank_targets,
            rank_levels(tuple(self.ranks.tolist()), model.labels), log_lowest_share(model), *kernels.inversion(), out,
        )  # fmt: skip
        return out

    def __call__(self, model: Model) -> float:
        """The log-likelihood, which is 0 for a perfect match and -inf for rates that explode."""
        return float(replace(self, model=model).terms(model.rates[None]).sum())


def _detection_limit(experiment: Experiment, day: float, run: Sequencing) -> float:
    samples = experiment.samples_on(day)
    factors = experiment.samples.reads_per_cell.to_numpy()[samples]
    thresholds = experiment.samples.read_threshold.to_numpy()[samples]
    return float(max((thresholds / factors).max(), run.read_threshold / np.median(factors)))


def _rank_targets(curves: list[Floats], ranks: NDArray[np.int64], floor: float, scale_sd: float) -> Floats:
    sizes = np.array([np.where(ranks <= len(c), c[np.minimum(ranks, len(c)) - 1], 0) for c in curves])
    logs = np.log(np.maximum(sizes, floor))
    weight = np.maximum(logs.std(axis=0, ddof=min(len(curves) - 1, 1)), LEAST_SD) ** -2
    # An error shared by the visible ranks adds a rank-one term to the covariance; this is its Sherman-Morrison form.
    loading = scale_sd * (sizes > floor).all(axis=0)
    return np.array([logs.mean(axis=0), weight, weight * loading / np.sqrt(1 + weight @ loading**2)])
