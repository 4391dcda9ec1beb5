"""The posterior of the free rates, in coordinates that straighten its ridges."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel

from ..kernels import Floats
from ..likelihood import Likelihood
from ..model import DIVIDE, EVENTS, LOSE, PRODUCE, RETIRE, S_TO_A, net_growth

# Rates are sampled as ln(rate + offset). A->N is the one that the data can pin close to zero.
_OFFSETS = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 0.03])
_A_CELL_DAYS = 12  # about how long an A-cell has had to produce when it is measured


@dataclass(frozen=True, eq=False)
class Target:
    """A uniform prior on [0, max_rate] for each free rate, times the likelihood.

    Data fix the net growth of S-cells and the output of an A-cell far better than the rates behind them, so those
    two replace an interval's last free way out of S and its A->AN.
    """

    likelihood: Likelihood
    free: NDArray[np.intp]  # rising positions in the flat table of rates
    max_rate: float

    @property
    def ridge(self) -> int:
        """The coordinate along which the posterior may stretch thin: the last free A->N, if there is one."""
        retiring = np.flatnonzero(self.free % len(EVENTS) == RETIRE)
        return int(retiring[-1]) if len(retiring) else 0

    def tables(self, rates: Floats) -> Floats:
        """Whole tables (point, interval, event) from rows of free rates."""
        return self.likelihood.model.tables_with(self.free, rates)

    def coordinates(self, rates: Floats) -> Floats:
        tables = self.tables(rates)
        points = np.log(tables + _OFFSETS)
        points[..., PRODUCE] = np.log1p(tables[..., PRODUCE] * _working_days(tables))
        for interval, event in self._balances():
            points[:, interval, event] = net_growth(tables[:, interval])
        return points.reshape(len(rates), -1)[:, self.free]

    def rates(self, points: Floats) -> tuple[Floats, Floats]:
        """The free rates at `points`, and ln of the prior density there up to a constant: -inf outside the prior."""
        points = np.clip(points, -200, 200)
        intervals, events = np.divmod(self.free, len(EVENTS))
        tables = self.tables(np.exp(points) - _OFFSETS[events])
        log_slopes = points.copy()
        for j in np.flatnonzero(events == PRODUCE):
            days = _working_days(tables[:, intervals[j]])
            tables[:, intervals[j], PRODUCE] = np.expm1(points[:, j]) / days
            log_slopes[:, j] -= np.log(days)
        for interval, event in self._balances():
            j = np.searchsorted(self.free, interval * len(EVENTS) + event)
            tables[:, interval, event] = 0
            tables[:, interval, event] = net_growth(tables[:, interval]) - points[:, j]
            log_slopes[:, j] = 0
        rates = tables.reshape(len(points), -1)[:, self.free]
        inside = ((rates >= 0) & (rates <= self.max_rate)).all(axis=1)
        return rates, np.where(inside, log_slopes.sum(axis=1), -np.inf)

    def log_likelihood(self, rates: Floats) -> Floats:
        return self.likelihood.terms(self.tables(rates)).sum(axis=1)

    def _balances(self) -> list[tuple[int, int]]:
        """For each interval in which division and a way out of S are both free, the last such way."""
        pairs = [divmod(position, len(EVENTS)) for position in self.free.tolist()]
        return list({i: event for i, event in pairs if LOSE <= event <= S_TO_A and (i, DIVIDE) in pairs}.items())


def _working_days(rates: Floats) -> Floats:
    return _A_CELL_DAYS * exprel(-_A_CELL_DAYS * rates[..., RETIRE])
