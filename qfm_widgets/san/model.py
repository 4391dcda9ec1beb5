"""The SAN model's rates, and the sequencing run through which an organoid is seen."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import Floats, InputError, Ints, Record, check_count, check_limit, check_number, counted, listing
from ..io import TableLike, read_table

EVENTS = ("S->SS", "S->0", "S->N", "S->A", "A->AN", "A->N")
FURTHER_EVENTS = ("S->SN", "S->NN", "N->0", "A->AA")  # a model has these only if it names one of them
ALL_EVENTS = EVENTS + FURTHER_EVENTS
DIVIDE, LOSE, S_TO_N, S_TO_A, PRODUCE, RETIRE, S_MAKES_N, S_TO_NN, SHED, AMPLIFY = range(len(ALL_EVENTS))
WAYS_OUT_OF_S = (LOSE, S_TO_N, S_TO_A, S_TO_NN)
CELL_TYPES = ("S", "A", "N")

MAX_DAY = 40_000
MAX_SPREAD = 3.0
MAX_RATE = 50
MAX_INTERVALS = 50
MAX_FREE = 24
MAX_FOUNDERS = 5_000_000
PCR_EFFICIENCY = 0.35
WHOLE_MODEL = ("founders", "labels_per_cell", "spread")  # what holds for all intervals

# Table 1 of Pflug et al. (2024).
PAPER_FOUNDERS = 30_000
PAPER_FREE = ("S->SS 6-11", "S->N 6-11", "S->SS 11-40", "S->A 11-40", "A->AN 11-40", "A->N 11-40")
_EARLY_FREE = ("S->SS 0-3", "S->0 0-3", "S->SS 3-6")
_PAPER_BOUNDS = (0, 3, 6, 11, 40)
_PAPER_RATES = (
    (0, 0.35, 0.15, 0, 0, 0),
    (0.6, 0, 0.15, 0, 0, 0),
    (0.939572775547, 0, 1.139512046274, 0, 0, 0),
    (1.675987329137, 0, 0, 1.692899439124, 0.708099388709, 0.072323413732),
)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    """How often do cells divide, differentiate and get lost?

    Rates count events per cell and day, and are constant within intervals. The last interval's rates go on after its
    end. A rate is named by its event and interval, as in "S->SS 6-11"; with one interval the event is enough.

    Parameters
    ----------
    bounds : array_like
        The days between intervals, from 0.
    rates : array_like
        A row for each interval, with the rates of S->SS, S->0, S->N, S->A, A->AN and A->N. Four more columns may
        follow: S->SN, S->NN, N->0 and A->AA.
    founders : int
        S-cells on day 0.
    labels_per_cell : float
        Mean labels of a founder, which carries one and a Poisson number of further ones.
    spread : float
        How much lineages differ: the SD of the natural logarithm of a heritable factor on A->AN, whose mean is 1.
        0 is the neutral model, and 0.69 a twofold spread.

    Examples
    --------
    >>> model = Model([0, 5], [[1, 0, 0, 0.9, 0.7, 0.1]], founders=1000)
    >>> model.with_rates({"S->A 0-5": 1.1}).rate("S->A 0-5")
    1.1
    """

    kind = "san.model"

    bounds: Floats
    rates: Floats
    founders: int = PAPER_FOUNDERS
    labels_per_cell: float = 1.0
    spread: float = 0.0

    def __post_init__(self) -> None:
        bounds = np.array(self.bounds, dtype=float)
        rates = np.array(self.rates, dtype=float, order="C")
        if bounds.ndim != 1 or len(bounds) < 2 or bounds[0] != 0 or not (np.diff(bounds) >= 0.01).all():
            raise InputError(f"The intervals must start on day 0 and follow each other, not {bounds.tolist()}.")
        check_limit("intervals", len(bounds) - 1, MAX_INTERVALS, "Merge some.")
        check_limit("days", bounds[-1], MAX_DAY, "Check that times are in days.")
        if rates.shape not in [(len(bounds) - 1, len(events)) for events in (EVENTS, ALL_EVENTS)]:
            raise InputError(f"rates needs one row for each interval, with the six rates {listing(EVENTS, 6)}.")
        object.__setattr__(self, "bounds", bounds)
        object.__setattr__(self, "rates", rates)
        object.__setattr__(self, "founders", check_count("founders", self.founders, 1, MAX_FOUNDERS))
        object.__setattr__(self, "labels_per_cell", check_number("labels_per_cell", self.labels_per_cell, 1, 10))
        object.__setattr__(self, "spread", check_number("spread", self.spread, 0, MAX_SPREAD))
        for name, rate in zip(self.names, rates.ravel().tolist(), strict=True):
            check_number(f"The rate {name}", rate, 0, MAX_RATE)

    @classmethod
    def from_table(
        cls, source: TableLike, *, founders: int | None = None, labels_per_cell: float | None = None
    ) -> "Model":
        """Read a table of rates, such as `table` gives.

        Parameters
        ----------
        source : path or table
            The columns `day_from`, `day_to` and one for each event; a rate that is left out is 0. It may also have
            `founders`, `labels_per_cell` and `spread`, the same in every row.
        founders, labels_per_cell : float, optional
            These replace the table's. Without either, there are 30,000 founders with one label each.

        Returns
        -------
        Model

        Examples
        --------
        >>> Model.from_table({"day_from": [0], "day_to": [9], "S->SS": [0.2]}, founders=50)
        <Model: 1 interval to day 9, 50 founders>
        """
        table = read_table(source, label="rates")
        times = [table.column("day_from", "from", "start"), table.column("day_to", "to", "end")]
        starts, ends = (table.times(column, "day") for column in times)
        order = np.argsort(starts)
        if not np.array_equal(starts[order][1:], ends[order][:-1]):
            raise table.error("each interval must start on the day on which the one before it ends.")
        rates = np.zeros((len(table), len(ALL_EVENTS)))
        unseen = {_event_key(event): index for index, event in enumerate(ALL_EVENTS)}
        others: dict[str, Any] = {}
        for column in table.columns:
            if (key := _event_key(column)) in unseen:
                rates[:, unseen.pop(key)] = np.nan_to_num(table.numbers(column, blank=True, minimum=0))
            elif column in WHOLE_MODEL:
                values = table.numbers(column)
                if np.ptp(values) > 0:
                    raise table.error("this must be the same in every row.", column=column)
                others[column] = float(values[0])
            elif column not in (*times, "", "s0"):
                raise table.error(f"this is no event, or a repeated one. Use {listing(ALL_EVENTS, 10)}.", column=column)
        if all(_event_key(event) in unseen for event in FURTHER_EVENTS):
            rates = rates[:, : len(EVENTS)]
        given = {"founders": founders, "labels_per_cell": labels_per_cell}
        others |= {name: value for name, value in given.items() if value is not None}
        return cls(np.append(starts[order][0], ends[order]), rates[order], **others)

    def table(self) -> pd.DataFrame:
        """The whole model, as `from_table` reads it."""
        rates = dict(zip(self.events, self.rates.T, strict=True))
        others = {name: getattr(self, name) for name in WHOLE_MODEL}
        return pd.DataFrame({"day_from": self.bounds[:-1], "day_to": self.bounds[1:], **rates, **others})

    @property
    def events(self) -> tuple[str, ...]:
        """The columns of `rates`."""
        return ALL_EVENTS[: self.rates.shape[1]]

    @cached_property
    def all_rates(self) -> Floats:
        """`rates` with all ten columns, as kernels take them."""
        rates = np.zeros((len(self.rates), len(ALL_EVENTS)))
        rates[:, : len(self.events)] = self.rates
        return rates

    @property
    def intervals(self) -> list[str]:
        return [f"{start:g}-{end:g}" for start, end in pairwise(self.bounds)]

    @cached_property
    def names(self) -> list[str]:
        """The name of each entry of `rates.ravel()`, such as "S->SS 6-11"."""
        return [f"{event} {interval}" for interval in self.intervals for event in self.events]

    @property
    def labels(self) -> int:
        """The expected number of labels on day 0. Sequencing reports each as a lineage."""
        return round(self.founders * self.labels_per_cell)

    def place(self, name: str) -> tuple[int, int]:
        """The interval and the event of a named rate, as indices into `all_rates`."""
        event, _, interval = str(name).strip().partition(" ")
        intervals = self.intervals
        if not interval and len(intervals) == 1:
            interval = intervals[0]
        if event not in ALL_EVENTS or interval not in intervals:
            raise InputError(
                f"There is no rate {name!r}. Join an event ({listing(ALL_EVENTS, 10)}) and an interval "
                f"({listing(intervals)}), as in {self.names[-1]!r}."
            )
        return intervals.index(interval), ALL_EVENTS.index(event)

    def full_name(self, name: str) -> str:
        """A rate's name with its interval."""
        interval, event = self.place(name)
        return f"{ALL_EVENTS[event]} {self.intervals[interval]}"

    def rate(self, name: str) -> float:
        """The value of a named rate, per cell and day."""
        return float(self.all_rates[self.place(name)])

    def with_rates(self, changes: Mapping[str, float]) -> "Model":
        """A copy in which the named rates have new values."""
        rates = self.all_rates.copy()
        width = len(self.events)
        for name, value in changes.items():
            interval, event = self.place(name)
            rates[interval, event] = check_number(f"The rate {name}", value)
            if event >= width:
                width = len(ALL_EVENTS)
        return replace(self, rates=rates[:, :width])

    def with_bounds(self, bounds: ArrayLike) -> "Model":
        """A copy with other intervals, each taking the rates that held at its middle."""
        days = np.asarray(bounds, dtype=float)
        source = np.searchsorted(self.bounds[1:-1], (days[:-1] + days[1:]) / 2, side="right")
        return replace(self, bounds=days, rates=self.rates[source])

    def summary(self) -> str:
        spread = f", spread {self.spread:.2f}" if self.spread else ""
        intervals = counted(len(self.rates), "interval")
        return f"{intervals} to day {self.bounds[-1]:g}, {counted(self.founders, 'founder')}{spread}"


def paper_model() -> Model:
    """Which rates did Pflug et al. (2024) find in cerebral organoids?

    Returns
    -------
    Model
        Their Table 1, with 30,000 founders and no spread.

    Examples
    --------
    >>> round(paper_model().rate("S->SS 11-40"), 3)
    1.676
    """
    return Model(np.array(_PAPER_BOUNDS), np.array(_PAPER_RATES))


def progenitor_model(last_day: float) -> Model:
    """How does a tissue keep itself up with one kind of progenitor?

    An S-cell's division gives two S-cells, one of each or two N-cells, and N-cells are lost.

    Parameters
    ----------
    last_day : float
        The end of the model's one interval.

    Returns
    -------
    Model
        One founder and balanced fates, with round rates from which a fit can start.

    Examples
    --------
    >>> progenitor_model(180).rate("S->SN")
    0.2
    """
    rates = {"S->SS": 0.05, "S->SN": 0.2, "S->NN": 0.05, "N->0": 0.5}
    return Model(np.array([0, last_day]), np.zeros((1, len(EVENTS))), founders=1).with_rates(rates)


@dataclass(frozen=True)
class Sequencing:
    """How deeply was an organoid sequenced?

    Parameters
    ----------
    library_size : float
        Reads in the sample.
    read_threshold : float
        Lineages with fewer reads are not seen.
    pcr_efficiency : float
        The chance that a molecule is copied in one cycle.
    gamma : bool
        Take the yield of PCR as a gamma variable instead of a branching process.

    Examples
    --------
    >>> Sequencing(10_000_000, read_threshold=8).pcr_efficiency
    0.35
    """

    library_size: float
    read_threshold: float = 1
    pcr_efficiency: float = PCR_EFFICIENCY
    gamma: bool = False

    def __post_init__(self) -> None:
        check_number("library_size", self.library_size, 1, 1e11)
        check_number("read_threshold", self.read_threshold, 1, 1e11)
        check_number("pcr_efficiency", self.pcr_efficiency, 0.05, 1)

    def reads_per_cell(self, labelled_cells: float) -> float:
        """`labelled_cells` counts a cell once for each of its labels."""
        return self.library_size / max(labelled_cells, 1.0)


def default_free(model: Model, days: ArrayLike = ()) -> list[str]:
    """The paper's six rates, or with other intervals each rate that is not zero.

    The paper set its rates up to day 6 by hand. They are fitted too if both of those intervals have sequenced `days`.
    """
    if not np.array_equal(model.bounds, _PAPER_BOUNDS):
        return [name for name, rate in zip(model.names, model.rates.flat, strict=True) if rate > 0]
    if {1, 2} <= set(np.searchsorted(model.bounds, days).tolist()):
        return [*_EARLY_FREE, *PAPER_FREE]
    return list(PAPER_FREE)


def checked_free(model: Model, free: list[str]) -> list[str]:
    """The distinct names, in the model's order."""
    if isinstance(free, str):
        raise InputError(f"free must be a list of names, such as [{free!r}].")
    names = sorted({model.full_name(name) for name in free}, key=model.place)
    if len(names) > MAX_FREE:
        raise InputError(f"Too many free rates: {len(names)}, and the limit is {MAX_FREE}. Name fewer with free=[...].")
    return names


def net_growth(rates: Floats) -> Floats:
    """The growth rate of S-cells, from rates whose last axis has all ten events."""
    return rates[..., DIVIDE] - rates[..., WAYS_OUT_OF_S].sum(axis=-1)


def checked_days(days: ArrayLike) -> Floats:
    """Distinct days in rising order."""
    return np.unique([check_number("A day", day, 0, MAX_DAY) for day in _some("days", days)])


def checked_ranks(ranks: ArrayLike) -> Ints:
    """Distinct ranks in rising order."""
    return np.unique([check_count("A rank", rank, 1, 1e9) for rank in _some("ranks", ranks)])


def _some(name: str, values: ArrayLike) -> list[object]:
    flat = np.ravel(values)
    if not flat.size:
        raise InputError(f"{name} is empty. Give at least one.")
    check_limit(name, flat.size, 2000, "Ask for fewer.")
    return list(flat.tolist())


def _event_key(header: str) -> str:
    return re.sub(r"to|[\W_]", "", header.casefold().replace("∅", "0").replace("ø", "0"))
