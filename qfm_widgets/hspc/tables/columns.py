"""The columns that HSPC's tables share: times, animals, clusters and pseudotime."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core import Floats, Ints, caution, check_limit, counted, listing, natural_order, remark
from ...io import Table, TableLike, read_samples, read_table
from ...io.labels import type_levels
from ...io.table import Columns
from ..flow import MAX_DAYS

MAX_ANIMALS = 5000
MAX_TIME_POINTS = 200
MAX_CELLS = 1e15
TIME_HEADERS = ("time", "day", "days", "timepoint", "stage")
ANIMAL_HEADERS = ("replicate", "sample", "mouse", "animal")
CLUSTER_HEADERS = ("cluster", "cell type", "compartment", "leiden", "population", "subset")
POPULATION_HEADERS = {
    "labelled": ("labeled", "labelled cells", "labeled cells", "cells", "count"),
    "unlabelled": ("unlabeled", "unlabelled cells", "unlabeled cells"),
}
_IDENTIFIER = re.compile(r"(^|[\W_])id$", re.IGNORECASE)


def with_clusters(table: Table, column: str) -> Table:
    """The rows whose cluster is not a placeholder such as "unassigned". An empty one is refused later."""
    codes, names = type_levels(table, column)
    is_placeholder = (names == "")[codes] & (replace(table, missing=()).names(column, blank=True) != "")
    if is_placeholder.all():
        raise table.error("no row has a cluster.", column=column)
    return table.rows(~is_placeholder)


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
    column = animal_column(table, columns)
    names = table.names(column) if column else np.full(len(table), "1", dtype=object)
    codes, animals = pd.MultiIndex.from_arrays([days, names]).factorize(sort=True)
    check_limit("animals", len(animals), MAX_ANIMALS, "Check that the replicate column names animals, not cells.")
    return codes, animals


def animal_column(table: Table, columns: Columns) -> str | None:
    """The column of animals: by its usual names, or else the only header that ends in "ID"."""
    identifiers = [header for header in table.columns if _IDENTIFIER.search(header)]
    return table.optional(*ANIMAL_HEADERS, *(identifiers if len(identifiers) == 1 else []), columns=columns)


def with_sheet(table: Table, sheet: TableLike, columns: Columns) -> Table:
    """The table with each row's time, and any animal and cell type, taken from a sheet of animals or samples."""
    key = animal_column(table, columns) or table.name_column("replicate")
    listed = read_table(sheet, label="samples")
    own = {"sample": listed.find("sample") or listed.find(key) or animal_column(listed, None)}
    own["time"] = listed.find((columns or {}).get("time", "time"))
    samples = read_samples(listed, columns={role: header for role, header in own.items() if header})
    codes, names = pd.factorize(table.names(key))
    samples = samples.of(names, table.label)
    frame = table.frame.copy()
    if not table.find(*TIME_HEADERS, *table.headers_of_time(), *filter(None, [(columns or {}).get("time")])):
        frame[(columns or {}).get("time", "time")] = samples.times("day")[codes]
    if "animal" in samples.headers:
        frame[key] = samples.labels("animal")[codes]
    if "type" in samples.headers and not table.find(*CLUSTER_HEADERS):
        frame["cluster"] = samples.labels("type")[codes]
    if "condition" in samples.headers and len(conditions := natural_order(samples.labels("condition"))) > 1:
        text = f"The animals of the conditions {listing(conditions)} are pooled. Fit each condition's rows apart."
        table.log.note(caution("pooled", text))
    for note in samples.notes:
        table.log.note(note)
    table.log.explain(f"what each {key!r} is, from {listed.label}")
    return replace(table, frame=frame)
