"""The SAN model's rates, and the sequencing run through which an organoid is seen."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..core import InputError, Record, check_count, check_limit, check_number, listing
from ..io import TableLike, read_table

EVENTS = ("S->SS", "S->0", "S->N", "S->A", "A->AN", "A->N")
DIVIDE, LOSE, S_TO_N, S_TO_A, PRODUCE, RETIRE = range(6)
CELL_TYPES = ("S", "A", "N")

MAX_DAY = 1000
MAX_RATE = 50
MAX_INTERVALS = 50
MAX_FREE = 24
MAX_FOUNDERS = 5_000_000
PCR_EFFICIENCY = 0.35

# Table 1 of Pflug et al. (2024).
PAPER_FOUNDERS = 30_000
PAPER_FREE = ("S->SS 6-11", "S->N 6-11", "S->SS 11-40", "S->A 11-40", "A->AN 11-40", "A->N 11-40")
_PAPER_BOUNDS = (0, 3, 6, 11, 40)
_PAPER_RATES = (
    (0, 0.35, 0.15, 0, 0, 0),
    (0.6, 0, 0.15, 0, 0, 0),
    (0.939572775547, 0, 1.139512046274, 0, 0, 0),
    (1.675987329137, 0, 0, 1.692899439124, 0.708099388709, 0.072323413732),
)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    """Events per cell and day, constant within intervals. The last interval's rates go on after its end.

    >>> model = Model([0, 5], [[1, 0, 0, 0.9, 0.7, 0.1]], founders=1000)
    >>> model.with_rates({"S->A 0-5": 1.1}).rate("S->A 0-5")
    1.1
    """

    kind = "san.model"

    bounds: NDArray[np.float64]  # the days between intervals, from 0
    rates: NDArray[np.float64]  # (interval, event), in the order of EVENTS
    founders: int = PAPER_FOUNDERS  # S-cells on day 0
    labels_per_cell: float = 1.0  # a founder carries one label and a Poisson number of further ones

    def __post_init__(self) -> None:
        bounds, rates = np.array(self.bounds, dtype=float), np.array(self.rates, dtype=float, order="C")
        if bounds.ndim != 1 or len(bounds) < 2 or bounds[0] != 0 or not (np.diff(bounds) >= 0.01).all():
            raise InputError(f"The intervals must start on day 0 and follow each other, not {bounds.tolist()}.")
        check_limit("intervals", len(bounds) - 1, MAX_INTERVALS, "Merge some.")
        check_limit("days", bounds[-1], MAX_DAY, "Check that times are in days.")
        if rates.shape != (len(bounds) - 1, len(EVENTS)):
            raise InputError(f"rates needs one row for each interval, with the six rates {listing(EVENTS, 6)}.")
        object.__setattr__(self, "bounds", bounds)
        object.__setattr__(self, "rates", rates)
        object.__setattr__(self, "founders", check_count("founders", self.founders, 1, MAX_FOUNDERS))
        object.__setattr__(self, "labels_per_cell", check_number("labels_per_cell", self.labels_per_cell, 1, 10))
        for name, rate in zip(self.names, rates.ravel().tolist(), strict=True):
            check_number(f"The rate {name}", rate, 0, MAX_RATE)

    @classmethod
    def from_table(cls, source: TableLike, *, founders: int = PAPER_FOUNDERS, labels_per_cell: float = 1.0) -> "Model":
        """Read the columns `day_from`, `day_to` and one for each event; a rate that is left out is 0.

        >>> Model.from_table({"day_from": [0], "day_to": [9], "S->SS": [0.2]}, founders=50)
        <Model: 1 interval(s) to day 9, 50 founders>
        """
        table = read_table(source, label="rates")
        times = [table.column("day_from", "from", "start"), table.column("day_to", "to", "end")]
        starts, ends = (table.times(column, "day") for column in times)
        order = np.argsort(starts)
        if not np.array_equal(starts[order][1:], ends[order][:-1]):
            raise table.error("each interval must start on the day on which the one before it ends.")
        rates = np.zeros((len(table), len(EVENTS)))
        events = {_event_key(event): j for j, event in enumerate(EVENTS)}
        for column in table.columns:
            if (key := _event_key(column)) in events:
                rates[:, events.pop(key)] = np.nan_to_num(table.rates(column, "day", blank=True, minimum=0))
            elif column not in (*times, "", "s0"):
                raise table.error(f"this is no event, or a repeated one. Use {listing(EVENTS, 6)}.", column=column)
        return cls(np.append(starts[order][0], ends[order]), rates[order], founders, labels_per_cell)

    def table(self) -> pd.DataFrame:
        """The rates as `from_table` reads them."""
        rates = dict(zip(EVENTS, self.rates.T, strict=True))
        return pd.DataFrame({"day_from": self.bounds[:-1], "day_to": self.bounds[1:], **rates})

    @property
    def intervals(self) -> list[str]:
        return [f"{start:g}-{end:g}" for start, end in pairwise(self.bounds)]

    @cached_property
    def names(self) -> list[str]:
        """The name of each entry of `rates.ravel()`, such as "S->SS 6-11"."""
        return [f"{event} {interval}" for interval in self.intervals for event in EVENTS]

    @property
    def labels(self) -> int:
        """The expected number of labels on day 0. Sequencing reports each as a lineage."""
        return round(self.founders * self.labels_per_cell)

    def position(self, name: str) -> int:
        """Where a named rate stands in `rates.ravel()`."""
        names = self.names
        if name not in names:
            raise InputError(
                f"There is no rate {name!r}. Join an event ({listing(EVENTS, 6)}) and an interval "
                f"({listing(self.intervals)}), as in {names[-1]!r}."
            )
        return names.index(name)

    def rate(self, name: str) -> float:
        return float(self.rates.flat[self.position(name)])

    def with_rates(self, changes: Mapping[str, float]) -> "Model":
        """A copy in which the named rates have new values."""
        rates = self.rates.copy()
        for name, value in changes.items():
            rates.flat[self.position(name)] = check_number(f"The rate {name}", value)
        return replace(self, rates=rates)

    def tables_with(self, positions: ArrayLike, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """A table of rates (row, interval, event) for each row of values, which go to flat `positions`."""
        tables = np.tile(self.rates.ravel(), (len(rows), 1))
        tables[:, np.asarray(positions)] = rows
        return tables.reshape(len(rows), *self.rates.shape)

    def with_bounds(self, bounds: ArrayLike) -> "Model":
        """A copy with other intervals, each taking the rates that held at its middle."""
        days = np.asarray(bounds, dtype=float)
        source = np.searchsorted(self.bounds[1:-1], (days[:-1] + days[1:]) / 2, side="right")
        return replace(self, bounds=days, rates=self.rates[source])

    def summary(self) -> str:
        return f"{len(self.rates)} interval(s) to day {self.bounds[-1]:g}, {self.founders:,} founders"


def paper_model() -> Model:
    """The rates of Table 1 in Pflug et al. (2024), with 30,000 founders.

    >>> round(paper_model().rate("S->SS 11-40"), 3)
    1.676
    """
    return Model(np.array(_PAPER_BOUNDS), np.array(_PAPER_RATES))


@dataclass(frozen=True)
class Sequencing:
    """One sequencing run. With `gamma`, the yield of PCR is a gamma variable instead of a branching process.

    >>> Sequencing(10_000_000, read_threshold=8).pcr_efficiency
    0.35
    """

    library_size: float
    read_threshold: float = 1  # lineages with fewer reads are not seen
    pcr_efficiency: float = PCR_EFFICIENCY
    gamma: bool = False

    def __post_init__(self) -> None:
        check_number("library_size", self.library_size, 1, 1e11)
        check_number("read_threshold", self.read_threshold, 1, 1e11)
        check_number("pcr_efficiency", self.pcr_efficiency, 0.05, 1)

    def reads_per_cell(self, labelled_cells: float) -> float:
        """`labelled_cells` counts a cell once for each of its labels."""
        return self.library_size / max(labelled_cells, 1.0)


def default_free(model: Model) -> list[str]:
    """The paper's six rates, or with other intervals each rate that is not zero."""
    if np.array_equal(model.bounds, paper_model().bounds):
        return list(PAPER_FREE)
    return [name for name, rate in zip(model.names, model.rates.flat, strict=True) if rate > 0]


def checked_free(model: Model, free: list[str]) -> list[str]:
    """The distinct names, in the model's order."""
    if isinstance(free, str):
        raise InputError(f"free must be a list of names, such as [{free!r}].")
    names = sorted(set(free), key=model.position)
    if len(names) > MAX_FREE:
        raise InputError(f"Too many free rates: {len(names)}, and the limit is {MAX_FREE}. Name fewer with free=[...].")
    return names


def net_growth(rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """The growth rate of S-cells, from rates whose last axis is the event."""
    return rates[..., DIVIDE] - rates[..., LOSE : S_TO_A + 1].sum(axis=-1)


def checked_days(days: ArrayLike) -> NDArray[np.float64]:
    """Distinct days in rising order."""
    return np.unique([check_number("A day", day, 0, MAX_DAY) for day in _some("days", days)])


def checked_ranks(ranks: ArrayLike) -> NDArray[np.int64]:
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
