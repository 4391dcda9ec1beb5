"""The posterior of the free values, in coordinates that straighten its ridges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from ...core import Bools, Floats
from ..clones.likelihood import CloneLikelihood
from ..free import Free
from ..likelihood import Measurements
from ..model import DIVIDE, PRODUCE, RETIRE, WAYS_OUT_OF_S, net_growth

EXPLODING = (
    "Nearly all rates in the prior explode the population. Lower max_rate, check the fixed rates and founders, "
    "or free a rate by which S-cells leave."
)

# Rates are sampled as ln(rate + offset). A->N is the one that the data can pin close to zero.
_OFFSET = 0.1
_RETIRE_OFFSET = 0.03
_A_CELL_DAYS = 12  # about how long an A-cell has had to produce when it is measured


@dataclass(frozen=True, eq=False)
class Target:
    """The prior of the free values times the likelihood.

    For sequenced organoids the prior is uniform. Counted clones may span days or years, so theirs is uniform in
    ln(rate + offset), where the offset is a rate too slow to be seen.

    Data fix the net growth of S-cells and the output of an A-cell far better than the rates behind them, so those
    two coordinates replace an interval's last free way out of S and its A->AN.
    """

    likelihood: Measurements | CloneLikelihood
    free: Free

    @property
    def size(self) -> int:
        return len(self.free.limits)

    @property
    def ridge(self) -> int:
        """The coordinate along which the posterior may stretch thin: the last free A->N, if there is one."""
        return max(self._columns(RETIRE), default=0)

    @cached_property
    def offsets(self) -> Floats:
        if isinstance(self.likelihood, CloneLikelihood):
            return np.full(self.size, self.likelihood.slowest_rate)
        offsets = np.full(self.size, _OFFSET)
        offsets[self._columns(RETIRE)] = _RETIRE_OFFSET
        return offsets

    def coordinates(self, values: Floats) -> Floats:
        tables = self.free.tables(values)
        points = np.log(values + self.offsets)
        for column in self._columns(PRODUCE):
            points[:, column] = np.log1p(values[:, column] * self._working_days(tables, column))
        for column in self._balances:
            points[:, column] = net_growth(tables[:, self.free.places[column][0]])
        if self.free.fits_spread:
            points[:, -1] = values[:, -1]
        return points

    def values(self, points: Floats) -> tuple[Floats, Floats]:
        """The free values at `points`, and ln of the prior density there up to a constant: -inf outside the prior."""
        points = np.clip(points, -200, 200)
        values = np.exp(points) - self.offsets
        log_slopes = points.copy()
        values[:, self._balances] = 0
        tables = self.free.tables(values)
        for column in self._columns(PRODUCE):
            days = self._working_days(tables, column)
            values[:, column] = np.expm1(points[:, column]) / days
            log_slopes[:, column] -= np.log(days)
        for column in self._balances:
            values[:, column] = net_growth(tables[:, self.free.places[column][0]]) - points[:, column]
            log_slopes[:, column] = 0
        if self.free.fits_spread:
            values[:, -1] = points[:, -1]
            log_slopes[:, -1] = 0
        if isinstance(self.likelihood, CloneLikelihood):
            log_slopes -= np.log(np.abs(values) + self.offsets)
        inside = (values <= self.free.limits).all(axis=1) & (values >= 0).all(axis=1)
        inside &= (self.free.tables(values) >= 0).all(axis=(1, 2))
        return values, np.where(inside, log_slopes.sum(axis=1), -np.inf)

    def possible(self, values: Floats) -> Bools:
        tables = self.free.tables(values)
        return (tables >= 0).all(axis=(1, 2)) & self.likelihood.possible(tables)

    def log_likelihood(self, values: Floats) -> Floats:
        return self.likelihood.log_likelihood(np.maximum(self.free.tables(values), 0), self.free.spreads(values))

    def _columns(self, event: int) -> list[int]:
        return [column for column, place in enumerate(self.free.places) if place[1] == event]

    @cached_property
    def _balances(self) -> list[int]:
        """For each interval in which division and a way out of S are both free, the column of the last such way."""
        places = self.free.places
        tied = {place for tie in self.free.ties for place in tie}
        last = {}
        for column, (interval, event) in enumerate(places):
            if event in WAYS_OUT_OF_S and (interval, DIVIDE) in places and (interval, event) not in tied:
                last[interval] = column
        return list(last.values())

    def _working_days(self, tables: Floats, column: int) -> Floats:
        return _A_CELL_DAYS * exprel(-_A_CELL_DAYS * tables[:, self.free.places[column][0], RETIRE])
