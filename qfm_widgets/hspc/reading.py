"""Read a time course of cells by animal and cluster."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import (
    Floats,
    Ints,
    Note,
    check_limit,
    counted,
    input_repr,
    is_simulated,
    listing,
    natural_order,
    remark,
)
from ..io import Table, TableLike, check_roles, read_table
from ..io.labels import check_spelling, type_levels
from ..io.table import Columns
from .flow import MAX_DAYS
from .graph import MAX_COMPARTMENTS

MAX_ANIMALS = 5000
MAX_TIME_POINTS = 200
MAX_CELLS = 1e15
TIME_HEADERS = ("time", "day", "days", "timepoint", "stage")
ANIMAL_HEADERS = ("replicate", "sample", "mouse", "animal")
POPULATION_HEADERS = {
    "labelled": ("labeled", "labelled cells", "labeled cells", "cells", "count"),
    "unlabelled": ("unlabeled", "unlabelled cells", "unlabeled cells"),
}
ROLES = ("time", "replicate", "cluster", "labelled", "unlabelled", "source", "target")
_SHARE = re.compile(r"%|percent|pct|frac|share|proportion|freq|ratio(?!n)|chimeri", re.IGNORECASE)


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """What `read` returns, and `fit` takes as it is."""

    cells: xr.DataArray  # (animal, population, cluster); NaN where unknown
    notes: tuple[Note, ...]
    receipt: tuple[str, ...]
    simulated: bool

    def summary(self) -> str:
        times = counted(len(np.unique(self.cells["time"])), "time")
        clusters = counted(self.cells.sizes["cluster"], "cluster")
        return f"{clusters}, {counted(self.cells.sizes['animal'], 'animal')}, {times}"

    def __repr__(self) -> str:
        return input_repr(f"<Counts: {self.summary()}>", self.receipt, self.notes)


def read(counts: TableLike, *, columns: dict[str, str] | None = None) -> Counts:
    """How many labelled cells does each cluster hold over time? Check the counts, and show what was understood.

    Parameters
    ----------
    counts : table
        A row for each animal and cluster, with `time`, `replicate`, `cluster`, `labelled` and, if known,
        `unlabelled`. The last two are cells in the whole tissue, not percentages. Times are in days unless they,
        or their header, state another unit.
    columns : dict, optional
        Your own headers for those roles.

    Returns
    -------
    Counts
        What `fit` and `find_changes` take. `cells` is over (animal, population, cluster), NaN where unknown, with
        each animal's `time` in days. There are also the `notes` and a `receipt`.

    Examples
    --------
    >>> read({"weeks": [1, 2], "cluster": ["S", "S"], "labelled": [150, 320]})
    <Counts: 1 cluster, 2 animals, 2 times>
      counts: 2 rows of 3 columns
      columns: time = 'weeks'; cluster = 'cluster'; labelled = 'labelled'
      read as: 'weeks' in the unit weeks (× 7 to day)
    """
    check_roles(columns, ROLES)
    if isinstance(counts, Counts):
        return counts
    if isinstance(counts, xr.DataArray) and counts.dims == ("animal", "population", "cluster"):  # a fit's own
        table = read_table(counts_frame(counts), units={"labelled": "cells"}, keep=counts["cluster"].values.tolist())
        return replace(_read_counts(replace(table, label="counts"), None), simulated=is_simulated(counts))
    table = read_table(counts, label="counts")
    return replace(_read_counts(table, columns, is_simulated(counts)), simulated=is_simulated(counts))


def _read_counts(table: Table, columns: Columns, are_cells: bool = False) -> Counts:
    table.time_column(*TIME_HEADERS, columns=columns)
    cluster_column = table.column("cluster", "cell type", "compartment", "leiden", columns=columns)
    table = _with_clusters(table, cluster_column)
    days = read_days(table, columns)
    animal, animals = read_animals(table, days, columns)
    names = table.names(cluster_column)
    check_limit("clusters", len(set(names)), MAX_COMPARTMENTS, "Merge similar clusters.")
    clusters = natural_order(names)
    check_spelling(table, cluster_column, clusters)
    cluster = pd.Index(clusters).get_indexer(names)
    if (again := pd.Index(animal * len(clusters) + cluster).duplicated()).any():
        row = int(again.argmax())
        problem = f"cluster {names[row]!r} appears twice for one animal on day {days[row]:g}."
        raise table.error(f"{problem} Tell animals apart in a column 'replicate', or sum the rows.", row=row)

    layers = {}
    for population, values in _populations(table, columns, are_cells).items():
        layer = np.full((len(animals), len(clusters)), np.nan)
        layer[animal, cluster] = values
        if (blank := np.isnan(layer)).any():
            where = listing((f"{name}, day {day:g}" for day, name in animals[blank.any(axis=1)]), 3)
            lacking = counted(blank.sum(), f"blank or absent {population} count")
            table.log.note(remark("left_out", f"Left out {lacking} (animals {where})."))
        layers[population] = layer
    coords = {
        "time": ("animal", animals.get_level_values(0).to_numpy(dtype=float)),
        "replicate": ("animal", list(animals.get_level_values(1))),
        "population": list(layers),
        "cluster": clusters,
    }
    cells = xr.DataArray(np.stack([*layers.values()], axis=1), coords, ["animal", "population", "cluster"], "cells")
    cells = cells.isel(animal=cells.notnull().any(["population", "cluster"]).to_numpy())
    if len(np.unique(cells["time"])) < 2:
        raise table.error("only a single time point has counts. Rates need at least two.")
    return Counts(cells.assign_attrs(units="cells"), table.notes, table.receipt, simulated=False)


def _with_clusters(table: Table, column: str) -> Table:
    """The rows whose cluster is not a placeholder such as "unassigned". An empty one is refused later."""
    codes, names = type_levels(table, column)
    is_placeholder = (names == "")[codes] & (replace(table, missing=()).names(column, blank=True) != "")
    if is_placeholder.all():
        raise table.error("no row has a cluster.", column=column)
    return table.rows(~is_placeholder)


def _populations(table: Table, columns: Columns, are_cells: bool) -> dict[str, Floats]:
    """Each row's labelled cells and, if the table has any, its unlabelled ones. Shares are refused."""
    labelled = table.column("labelled", *POPULATION_HEADERS["labelled"], columns=columns)
    headers = {"labelled": labelled}
    if unlabelled := table.optional("unlabelled", *POPULATION_HEADERS["unlabelled"], columns=columns):
        headers["unlabelled"] = unlabelled
    populations = {}
    for population, header in headers.items():
        values = table.numbers(header, blank=True, minimum=0)
        if (values > 0).any():
            check_limit(f"cells in column {header!r}", np.nanmax(values), MAX_CELLS, "Check the column.")
            populations[population] = values
        elif population == "labelled":
            raise table.error("no count is above zero, so there is nothing to fit.", column=header)
        else:
            table.log.note(remark("left_out", f"Column {header!r} holds no cells and was left out."))
    if not are_cells and labelled not in table.units:
        _refuse_shares(table, labelled, np.array([*populations.values()]), is_named="labelled" in (columns or {}))
    return populations


def _refuse_shares(table: Table, header: str, values: Floats, is_named: bool) -> None:
    """`values` is (population, row), and `header` that of the labelled cells."""
    totals = values.sum(axis=0)
    fit_in_percent = np.nanmax(values) <= 100 and bool((np.nan_to_num(values) % 1).any())
    add_up_to_100 = len(values) > 1 and np.allclose(totals[np.isfinite(totals)], 100, atol=0.11)
    if _SHARE.search(header) or fit_in_percent or add_up_to_100:
        raise table.error(
            "these look like fractions or percentages, and the model needs numbers of cells. Multiply them by each "
            f"cluster's size. If they are cells, pass qw.read_table(path, units={{{header!r}: 'cells'}}).",
            column=header,
        )
    shares = [name for name in table.columns if _SHARE.search(name)]
    if shares and not is_named and "label" not in header.casefold():
        raise table.error(
            f"beside {listing(shares)} this may be the cluster's whole size. If it counts only the labelled cells, "
            f"pass columns={{'labelled': {header!r}}}. If not, multiply the two into a column 'labelled'.",
            column=header,
        )


def read_days(table: Table, columns: Columns) -> Floats:
    """The time column in days, with at least two time points."""
    column = table.time_column(*TIME_HEADERS, columns=columns)
    days = table.times(column, "day").round(9)
    distinct = np.unique(days)
    if len(distinct) < 2:
        raise table.error(f"there is a single time point, day {days[0]:g}. Rates need at least two.", column=column)
    check_limit("time points", len(distinct), MAX_TIME_POINTS, "Round the times, so that animals share them.")
    check_limit("days", np.ptp(distinct), MAX_DAYS, f"Check the unit of column {column!r}.")
    return days


def read_pseudotime(table: Table, column: str) -> Floats:
    """NaN where it is blank or infinite. Scanpy writes inf for cells that are not connected to the root."""
    pseudotime = table.plain_numbers(column)
    if (infinite := np.isinf(pseudotime)).any():
        text = (
            f"Left out {counted(infinite.sum(), 'cell')} with an infinite pseudotime, which scanpy gives to cells that "
            "its graph does not connect to the root. To keep them, compute the graph with more neighbours."
        )
        table.log.note(remark("left_out", text))
    return np.where(infinite, np.nan, pseudotime)


def read_animals(table: Table, days: Floats, columns: Columns) -> tuple[Ints, pd.MultiIndex]:
    """Each row's animal, and the animals as sorted (time, replicate). Names may recur at other times."""
    column = table.optional(*ANIMAL_HEADERS, columns=columns)
    names = table.names(column) if column else np.full(len(table), "1", dtype=object)
    codes, animals = pd.MultiIndex.from_arrays([days, names]).factorize(sort=True)
    check_limit("animals", len(animals), MAX_ANIMALS, "Check that the replicate column names animals, not cells.")
    return codes, animals


def counts_frame(counts: xr.DataArray) -> pd.DataFrame:
    """The table that `read` reads."""
    frame = counts.to_dataset("population").to_dataframe(["animal", "cluster"]).reset_index()
    return frame[["time", "replicate", "cluster", *counts["population"].values.tolist()]]


class TimeCourse:
    """Counts as plain arrays, with the animals grouped by time."""

    def __init__(self, cells: Floats, days: Floats) -> None:
        self.cells = cells  # (animal, population, cluster)
        self.times, self.visit = np.unique(days, return_inverse=True)
        self.known = ~np.isnan(cells)

    @classmethod
    def of(cls, counts: xr.DataArray) -> "TimeCourse":
        return cls(counts.to_numpy(), counts["time"].to_numpy())

    def total(self, values: NDArray[np.generic]) -> Floats:
        """Sum over each time's animals, skipping blanks."""
        sums = np.zeros((len(self.times), *values.shape[1:]))
        np.add.at(sums, self.visit, np.nan_to_num(values.astype(float)))
        return sums

    def mean(self, values: Floats) -> Floats:
        """Average over each time's animals; zero where all are blank."""
        return self.total(values) / np.maximum(self.total(~np.isnan(values)), 1)
