"""The probability of each counted clone's size, given that the clone is seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from ...core import Bools, Floats, Ints
from ..inversion import size_inversion
from ..kernels import fill_transforms
from ..means import lineage_means
from ..model import Model
from ..theory import output_classes
from .reading import Clones

_REFINE = 4  # with this, probabilities are within 0.1% of the closed form of a birth-death process
_LEAST_PROBABILITY = 1e-10  # the inversion's noise; it also bounds what one stray clone can weigh


@dataclass(frozen=True, eq=False)
class CloneLikelihood:
    """Methods take tables of rates (table, interval, event) and spreads (table,)."""

    bounds: Floats
    days: Floats
    sizes: Ints  # every size that was seen, rising
    clones: Floats  # (day, size)
    least_size: int

    @classmethod
    def of(cls, data: Clones, model: Model, least_size: int) -> "CloneLikelihood":
        table = data.counts.to_dataframe()
        table = table[table.cells >= least_size].pivot_table("clones", "day", "cells", fill_value=0)
        return cls(
            model.bounds, table.index.to_numpy(float), table.columns.to_numpy(), table.to_numpy(float), least_size
        )

    @property
    def slowest_rate(self) -> float:
        """A rate at which a tenth of the cells would have an event in the whole experiment."""
        return 0.1 / float(self.days[-1])

    @cached_property
    def _inversion(self) -> tuple[Floats, Floats]:
        return size_inversion(self.sizes, self.least_size)

    def probabilities(self, tables: Floats, spreads: Floats) -> Floats:
        """(table, day, size), among the clones that are seen."""
        nodes, weights = self._inversion
        factors, shares = output_classes(spreads)
        transforms = np.empty((len(tables), len(self.days), *nodes.shape))
        found = np.zeros((len(tables), len(self.days), len(weights)))
        for of_class, share in zip(factors.T, shares, strict=True):
            fill_transforms(self.bounds, tables, of_class.copy(), self.days, _REFINE, nodes, transforms)
            found += share * (transforms.reshape(-1, nodes.size) @ weights.T).reshape(found.shape)
        seen = np.maximum(found[..., :1], _LEAST_PROBABILITY)
        return np.clip(np.nan_to_num(found[..., 1:] / seen), _LEAST_PROBABILITY, 1)

    def possible(self, tables: Floats) -> Bools:
        """Whether the mean clone stays within reach of those that were seen, and does not all but vanish."""
        with np.errstate(over="ignore", invalid="ignore"):  # rates may explode
            cells = lineage_means(self.bounds, tables, self.days).sum(axis=2)
        return ((cells < 100 * self.sizes[-1]) & (cells > 1e-7)).all(axis=1)

    def log_likelihood(self, tables: Floats, spreads: Floats) -> Floats:
        values = np.full(len(tables), -np.inf)
        possible = self.possible(tables)
        values[possible] = (self.clones * np.log(self.probabilities(tables[possible], spreads[possible]))).sum(
            axis=(1, 2)
        )
        return values

    def residuals_near(self, table: Floats, spread: float) -> Callable[[Floats, Floats], Floats]:
        """Deviance residuals, whose sum of squares is -2 log-likelihood plus a constant at any rates."""
        return self._deviance_residuals

    def _deviance_residuals(self, tables: Floats, spreads: Floats) -> Floats:
        totals = self.clones.sum(axis=1)
        expected = totals[:, None] * self.probabilities(tables, spreads)
        deviances = 2 * (xlogy(self.clones, self.clones / expected) - self.clones + expected)
        signed = np.sign(expected - self.clones) * np.sqrt(np.maximum(deviances, 0))
        of_other_sizes = np.sqrt(2 * np.maximum(totals - expected.sum(axis=2), 0))
        return np.hstack([signed.reshape(len(tables), -1), of_other_sizes])
