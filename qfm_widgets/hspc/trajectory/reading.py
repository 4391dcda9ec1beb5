"""Read the cells of one trajectory and its size through time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ...core import Floats, InputError, Ints, check_limit, counted, listing, remark
from ...io import Table, TableLike, check_roles, read_table
from ..tables.columns import MAX_CELLS, read_animals, read_days, read_pseudotime
from .model import OCCUPIED

MAX_SEQUENCED = 5_000_000
MAX_ANIMALS = 500
PSEUDOTIME_HEADERS = ("pseudotime", "dpt_pseudotime", "dpt")
ROLES = ("time", "replicate", "pseudotime", "size", "replicates")


def read_cells(cells: TableLike, columns: dict[str, str] | None) -> tuple[xr.Dataset, Table]:
    """Each cell's pseudotime and animal, in a fixed order, with each animal's time and name; and the table."""
    check_roles(columns, ROLES)
    table = read_table(cells, label="cells")
    check_limit("cells", len(table), MAX_SEQUENCED, "Subsample each animal.")
    column = table.column(*PSEUDOTIME_HEADERS, columns=columns)
    pseudotime = read_pseudotime(table, column)
    if (blank := np.isnan(pseudotime)).any():
        table.log.note(remark("left_out", f"Left out {counted(blank.sum(), 'cell')} without a pseudotime."))
        table = table.rows(~blank)
        pseudotime = pseudotime[~blank]
    if len(np.unique(pseudotime)) < 10:
        raise table.error("there are fewer than ten distinct values. For clusters, use hspc.fit.", column=column)
    animal, animals = read_animals(table, read_days(table, columns), columns)
    check_limit("animals", len(animals), MAX_ANIMALS, "Check that the replicate column names animals, not cells.")
    order = np.lexsort([pseudotime, animal])
    columns_by_dim = {
        "pseudotime": ("cell", pseudotime[order]),
        "animal_index": ("cell", animal[order].astype(np.int32)),
        "time": ("animal", animals.get_level_values(0).to_numpy(dtype=float), {"units": "days"}),
        "replicate": ("animal", list(animals.get_level_values(1))),
    }
    return xr.Dataset(columns_by_dim), table


def read_sizes(sizes: TableLike, times: Floats, columns: dict[str, str] | None) -> tuple[xr.Dataset, Table]:
    """Mean, sd and replicates at each of `times`, from one row an animal or one row a time; and the table."""
    table = read_table(sizes, label="sizes")
    column = table.column("size", "mean", "cells", "labelled", "total", columns=columns)
    days = read_days(table, columns)
    values = table.numbers(column, blank=True, minimum=0)
    check_limit(f"cells in column {column!r}", np.nan_to_num(values).max(), MAX_CELLS, "Check the column.")
    if spread := table.optional("sd", "se", "sem"):
        animals = table.numbers(table.column("replicates", "n", "animals", columns=columns), minimum=1, whole=True)
        sd = table.numbers(spread, blank=True, minimum=0)
        if not table.find("sd"):
            table.log.explain(f"{spread!r} as a standard error")
            sd = sd * np.sqrt(animals)
        frame = pd.DataFrame({"mean": values, "sd": sd, "replicates": animals}, days)
        if (again := frame.index.duplicated()).any():
            raise table.error("this time appears twice. With an sd, give one row a time.", row=int(again.argmax()))
    else:
        frame = pd.Series(values, days).sort_values().groupby(level=0).agg(mean="mean", sd="std", replicates="count")
    if stray := [f"{day:g}" for day in frame.index.difference(times)]:
        known = listing((f"{day:g}" for day in times), 10)
        raise table.error(f"no cells are from day {listing(stray)}; they are from {known}. Use one clock for both.")
    if (frame["mean"] == 0).any():
        raise table.error("a mean size is zero, though cells were seen then. Leave an unknown size blank.")
    frame = frame.reindex(times).rename_axis("time")
    if np.isnan(frame["mean"].iloc[0]) or frame["mean"].count() < 2:
        raise InputError(f"{table.label}: sizes are needed on the first day, {times[0]:g}, and on a later one.")
    if blank := int(np.isnan(values).sum() + len(np.setdiff1d(times, days))):
        table.log.note(remark("left_out", f"Left out {counted(blank, 'blank or absent size')}."))
    return xr.Dataset.from_dataframe(frame.astype(float)), table


@dataclass(frozen=True)
class Sample:
    """The checked tables as arrays, on the model's coordinate: (pseudotime - origin) / scale."""

    cells: xr.Dataset
    sizes: xr.Dataset
    origin: float

    @cached_property
    def scale(self) -> float:
        return (float(self.cells["pseudotime"].max()) - self.origin) / OCCUPIED

    @cached_property
    def times(self) -> Floats:
        return self.sizes["time"].to_numpy()

    @cached_property
    def visit(self) -> Ints:
        """Each animal's position in `times`."""
        return np.searchsorted(self.times, self.cells["time"].to_numpy())

    @cached_property
    def animals(self) -> list[Floats]:
        """Each animal's positions, sorted."""
        position = (self.cells["pseudotime"].to_numpy() - self.origin) / self.scale
        return np.split(position, np.flatnonzero(np.diff(self.cells["animal_index"].to_numpy())) + 1)

    def at(self, visit: int) -> list[Floats]:
        return [self.animals[animal] for animal in np.flatnonzero(self.visit == visit)]

    def histograms(self, edges: Floats) -> Floats:
        """(animal, bin)"""
        return np.array([np.histogram(positions, edges)[0] for positions in self.animals], dtype=float)
