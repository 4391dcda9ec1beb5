"""The likelihood of Pflug et al. (2024), averaged over model organoids instead of simulating one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..core import Floats
from .experiment import Experiment
from .likelihood import RANKS, USUAL_SD, Measurements, RankedSizes, chosen_ranks, size_summary
from .model import Model, Sequencing, checked_days
from .theory import ORGANOIDS, SIZE_FLOOR, rank_levels

_RANK_DAYS = (11, 40)
_SIZE_DAYS = (0, 3, 6, 9, 10, 13, 14, 16, 17, 19, 21, 22, 25, 28, 31, 32, 35, 37, 38)
_MOST_CELLS = 1e7
_LAST_RANK = 25_000


@dataclass(frozen=True, eq=False)
class PaperLikelihood(Measurements):
    """Independent normal errors on the mean log sizes. It is 0 for a perfect match. Build it with `of`."""

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        model: Model,
        sequencing: dict[float, Sequencing],
        days: ArrayLike | None = None,
        ranks: ArrayLike | None = None,
    ) -> "PaperLikelihood":
        """`days` and `ranks` replace the paper's choice of lineage sizes."""
        chosen = chosen_ranks([rank for rank in RANKS if rank <= _LAST_RANK] if ranks is None else ranks)
        curves = []
        for day in checked_days(_RANK_DAYS if days is None else days).tolist():
            replicates = [experiment.sample_sizes[sample] for sample in experiment.samples_on(day)]
            sizes = [np.where(chosen <= len(r), r[np.minimum(chosen, len(r)) - 1], 0) for r in replicates]
            curves.append(RankedSizes(day, sequencing[day], chosen, np.log(np.maximum(sizes, SIZE_FLOOR)), SIZE_FLOOR))
        summary = size_summary(experiment)
        return cls(model, summary[summary.index.isin(_SIZE_DAYS)], tuple(curves), _MOST_CELLS)

    def after(self, day: float) -> "PaperLikelihood":
        """Without the ranked sizes up to `day`, which later rates cannot change."""
        return replace(self, curves=tuple(curve for curve in self.curves if curve.day > day))

    def terms(self, tables: Floats, spreads: Floats) -> Floats:
        """(table, term): the log-likelihood of the organoid sizes, then of each day's ranked sizes."""
        terms = np.full((len(tables), len(self.curves) + 1), -np.inf)
        cells = self.cells(tables)
        possible = (cells <= self.most_cells).all(axis=1)
        cells = cells[possible]
        scores = self.size_misses(cells) / np.fmax(self.sizes["std"].to_numpy(), USUAL_SD)
        terms[possible, 0] = -0.5 * (scores**2).sum(axis=1)
        for term, curve in enumerate(self.curves, 1):
            levels = rank_levels(tuple(curve.ranks.tolist()), self.model.labels)
            order = np.argsort(levels, axis=None)
            rising, depth = self.log_reads(curve, tables[possible], spreads[possible], cells, levels.flat[order])
            reads = rising[:, np.argsort(order)]
            sizes = np.maximum(reads - depth, np.log(curve.floor))
            sizes[reads < np.log(curve.run.read_threshold - 0.5)] = np.log(curve.floor)
            misses = sizes.reshape(len(cells), *levels.shape) - curve.mean[:, None]
            by_organoid = -0.5 * (curve.usual_sd**-2 @ misses**2)
            terms[possible, term] = np.logaddexp.reduce(by_organoid, axis=1) - np.log(ORGANOIDS)
        return terms

    def log_likelihood(self, tables: Floats, spreads: Floats) -> Floats:
        return self.terms(tables, spreads).sum(axis=1)

    def squares(self, model: Model) -> Floats:
        """Squared misses in SDs, summed for the organoid sizes and then for each day's ranked sizes."""
        return np.maximum(-2 * self.terms(model.all_rates[None], np.array([model.spread]))[0], 0)
