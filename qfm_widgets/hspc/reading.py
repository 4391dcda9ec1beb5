"""Read a time course of cells by animal and cluster."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import Note, check_limit, listing, natural_order, remark
from ..io import Table, TableLike, read_table
from .flow import MAX_DAYS
from .graph import MAX_COMPARTMENTS, Floats

MAX_ANIMALS = 5000
MAX_TIME_POINTS = 200
MAX_CELLS = 1e15
TIME_HEADERS = ("time", "day", "days", "timepoint", "stage")
ANIMAL_HEADERS = ("replicate", "sample", "mouse", "animal")
POPULATION_HEADERS = {
    "labelled": ("labeled", "labelled cells", "labeled cells", "cells", "count"),
    "unlabelled": ("unlabeled", "unlabelled cells", "unlabeled cells"),
}


def read_days(table: Table, columns: dict[str, str] | None) -> Floats:
    """The time column in days, with at least two time points."""
    column = table.column(*TIME_HEADERS, columns=columns)
    days = table.times(column, "day").round(9)
    distinct = np.unique(days)
    if len(distinct) < 2:
        raise table.error(f"there is a single time point, day {days[0]:g}. Rates need at least two.", column=column)
    check_limit("time points", len(distinct), MAX_TIME_POINTS, "Round the times, so that animals share them.")
    check_limit("days", np.ptp(distinct), MAX_DAYS, f"Check the unit of column {column!r}.")
    return days


def read_animals(table: Table, days: Floats, columns: dict[str, str] | None) -> tuple[NDArray[np.intp], pd.MultiIndex]:
    """Each row's animal, and the animals as sorted (time, replicate). Names may recur at other times."""
    column = table.find(*ANIMAL_HEADERS, given=(columns or {}).get("replicate"))
    names = table.names(column) if column else np.full(len(table), "1", dtype=object)
    codes, animals = pd.MultiIndex.from_arrays([days, names]).factorize(sort=True)
    check_limit("animals", len(animals), MAX_ANIMALS, "Check that the replicate column names animals, not cells.")
    return codes, animals


def read_counts(counts: TableLike, columns: dict[str, str] | None) -> tuple[xr.DataArray, list[Note]]:
    """Cells by (animal, population, cluster), NaN where unknown; and notes on what was left out."""
    if isinstance(counts, xr.DataArray) and counts.dims == ("animal", "population", "cluster"):
        counts, columns = counts_frame(counts), None
    table = read_table(counts, label="counts")
    days = read_days(table, columns)
    animal, animals = read_animals(table, days, columns)
    names = table.names(table.column("cluster", "cell type", "compartment", "leiden", columns=columns))
    check_limit("clusters", len(set(names)), MAX_COMPARTMENTS, "Merge similar clusters.")
    clusters = natural_order(names)
    cluster = pd.Index(clusters).get_indexer(names)
    if (again := pd.Index(animal * len(clusters) + cluster).duplicated()).any():
        row = int(again.argmax())
        problem = f"cluster {names[row]!r} appears twice for one animal on day {days[row]:g}."
        raise table.error(f"{problem} Tell animals apart in a column 'replicate', or sum the rows.", row=row)

    headers = {"labelled": table.column("labelled", *POPULATION_HEADERS["labelled"], columns=columns)}
    if other := table.find("unlabelled", *POPULATION_HEADERS["unlabelled"], given=(columns or {}).get("unlabelled")):
        headers["unlabelled"] = other
    notes, layers = list(table.notes), {}
    for population, header in headers.items():
        layer = np.full((len(animals), len(clusters)), np.nan)
        layer[animal, cluster] = table.numbers(header, blank=True, minimum=0)
        if not (layer > 0).any():
            if population == "labelled":
                raise table.error("no count is above zero, so there is nothing to fit.", column=header)
            notes.append(remark("left_out", f"Column {header!r} holds no cells and was left out."))
            continue
        check_limit(f"cells in column {header!r}", np.nanmax(layer), MAX_CELLS, "Check the column.")
        if (blank := np.isnan(layer)).any():
            where = listing((f"{name}, day {day:g}" for day, name in animals[blank.any(axis=1)]), 3)
            notes.append(
                remark(
                    "left_out", f"{blank.sum()} blank or absent {population} count(s) were left out (animals {where})."
                )
            )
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
    return cells.assign_attrs(units="cells"), notes


def counts_frame(counts: xr.DataArray) -> pd.DataFrame:
    """The table that `read_counts` reads."""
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
