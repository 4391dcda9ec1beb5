"""Read a time course of labelled cells, or of labelled fractions, by animal and cluster."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    Floats,
    InputError,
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
from ..io.entries import as_name
from ..io.labels import check_spelling
from ..io.table import Columns
from .course import SHARES, holds_shares
from .graph import MAX_COMPARTMENTS
from .tables.columns import (
    CLUSTER_HEADERS,
    MAX_CELLS,
    POPULATION_HEADERS,
    TIME_HEADERS,
    read_animals,
    read_days,
    with_clusters,
    with_sheet,
)
from .tables.shares import TOTAL_HEADERS, look_normalised, share_column, share_fault, share_rows, wide_rows

ROLES = ("time", "replicate", "cluster", "labelled", "unlabelled", "fraction", "total", "source", "target")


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


def read(
    counts: TableLike,
    *,
    samples: TableLike = None,
    percent: bool = False,
    normalised: bool | None = None,
    columns: dict[str, str] | None = None,
) -> Counts:
    """How much of each cluster is labelled over time? Check the table, and show what was understood.

    Parameters
    ----------
    counts : table, or dict of tables
        A row for each animal and cluster, with `time`, `replicate` and `cluster`. Then either the labelled
        `fraction` (or a percentage) and, if known, the cluster's `total`; or the `labelled` and, if known,
        `unlabelled` cells in the whole tissue. Fractions may also come with a column for each cluster, or as
        {cluster: table}. Times are in days unless they, or their header, state another unit.
    samples : table, optional
        A sheet with a row for each animal and its `time`, if `counts` only names the animals.
    percent : bool
        The fractions are percentages, though their headers do not say so.
    normalised : bool, optional
        The fractions were divided by the root's. By default they were if one cluster's is always exactly one,
        or if their header says so.
    columns : dict, optional
        Your own headers for those roles.

    Returns
    -------
    Counts
        What `fit` takes. `cells` is over (animal, population, cluster), NaN where unknown, with each animal's
        `time` in days. For fractions, its two "populations" are `fraction` and `total`. There are also the
        `notes` and a `receipt`.

    Examples
    --------
    >>> read({"weeks": [1, 2], "cluster": ["S", "S"], "labelled": [150, 320]})
    <Counts: 1 cluster, 2 animals, 2 times>
      counts: 2 rows of 3 columns
      columns: time = 'weeks'; cluster = 'cluster'; labelled = 'labelled'
      read as: 'weeks' in the unit weeks (× 7 to day)
    """
    return read_for((), counts, samples, percent, normalised, columns)


def read_for(
    clusters: Collection[str], counts: Any, samples: Any, percent: bool, normalised: bool | None, columns: Columns
) -> Counts:
    """As `read`. Of a table with a column for each population, only the `clusters` are taken, if there are any."""
    check_roles(columns, ROLES)
    if isinstance(counts, Counts):
        return counts
    simulated = is_simulated(counts)
    if isinstance(counts, xr.DataArray) and counts.dims == ("animal", "population", "cluster"):  # a fit's own
        normalised = bool(counts.attrs.get("normalised")) if holds_shares(counts) else None
        names = counts["cluster"].values.tolist()
        counts = read_table(counts_frame(counts), label="counts", units={"labelled": "cells"}, keep=names)
        samples = columns = None
        percent = False

    def opened(source: TableLike, label: str) -> Table:
        table = read_table(source, label=label)
        return table if samples is None else with_sheet(table, samples, columns)

    if _is_dict_of_tables(counts):
        tables = [opened(source, as_name(name)) for name, source in counts.items()]
        parts = [_rows_of(table, as_name(name), columns, percent) for name, table in zip(counts, tables, strict=True)]
        rows = pd.concat(parts, ignore_index=True)
    else:
        tables = [opened(counts, "counts")]
        rows = _rows_of_all(tables[0], clusters, columns, percent, simulated)
    attrs: dict[str, Any] = {"units": "cells"}
    if "fraction" in rows:
        normalised = look_normalised(rows) if normalised is None else normalised
        if fault := share_fault(rows, normalised):
            raise InputError(fault)
        attrs = {"normalised": int(normalised)}
    cells = _as_array(rows, tables[0]).assign_attrs(attrs)
    notes = tuple(note for table in tables for note in table.notes)
    return Counts(cells, notes, tuple(line for table in tables for line in table.receipt), simulated)


def _is_dict_of_tables(source: Any) -> bool:
    kinds = (str, PathLike, Table, Mapping)
    values = source.values() if isinstance(source, dict) else ()
    return bool(values) and all(isinstance(value, kinds) or hasattr(value, "columns") for value in values)


def _rows_of_all(
    table: Table, wanted: Collection[str], columns: Columns, percent: bool, are_cells: bool
) -> pd.DataFrame:
    table.time_column(*TIME_HEADERS, columns=columns)
    column = table.optional(*CLUSTER_HEADERS, columns=columns)
    if column is None:
        return wide_rows(table, wanted, columns, percent)
    table = with_clusters(table, column)
    names = table.names(column)
    check_limit("clusters", len(set(names)), MAX_COMPARTMENTS, "Merge similar clusters.")
    check_spelling(table, column, natural_order(names))
    if percent and not share_column(table, columns):
        columns = {**(columns or {}), "fraction": table.column("labelled", "labeled", columns=columns)}
    if share_column(table, columns):
        return _rows_of(table, names, columns, percent)
    days = read_days(table, columns)
    animal, animals = read_animals(table, days, columns)
    rows = {"time": days, "replicate": animals.get_level_values(1)[animal], "cluster": names}
    places = [f"{table.label}, row {row}" for row in table.frame.index]
    return pd.DataFrame({**rows, **_populations(table, columns, are_cells), "place": places})


def _rows_of(table: Table, clusters: object, columns: Columns, percent: bool) -> pd.DataFrame:
    """The fractions and totals of a table that has one column of each."""
    header = share_column(table, columns) or table.column("fraction")
    total = table.optional(*TOTAL_HEADERS, columns=columns)
    if total is None and (unclear := table.find("cells", "count")):
        raise table.error(
            f"beside {header!r} this may be the cluster's whole size, or only its labelled cells. "
            f"Say which, with columns={{'total': {unclear!r}}} or columns={{'labelled': {unclear!r}}}.",
            column=unclear,
        )
    return share_rows(table, header, total, clusters, columns, percent)


def _as_array(rows: pd.DataFrame, table: Table) -> xr.DataArray:
    """(animal, population, cluster). Notes go to the table's log."""
    if len(again := rows[rows.duplicated(["time", "replicate", "cluster"])]):
        first = again.iloc[0]
        raise InputError(
            f"{first['place']}: cluster {first['cluster']!r} appears twice for one animal on day {first['time']:g}. "
            "Tell animals apart in a column 'replicate', or sum the rows."
        )
    animal, animals = pd.MultiIndex.from_frame(rows[["time", "replicate"]]).factorize(sort=True)
    clusters = natural_order(rows["cluster"])
    check_limit("clusters", len(clusters), MAX_COMPARTMENTS, "Merge similar clusters.")
    cluster = pd.Index(clusters).get_indexer(pd.Index(rows["cluster"]))
    layers = {}
    for name in [name for name in (*POPULATION_HEADERS, *SHARES) if name in rows]:
        layers[name] = np.full((len(animals), len(clusters)), np.nan)
        layers[name][animal, cluster] = rows[name]
        if name != "total" and (blank := np.isnan(layers[name])).any():
            where = listing((f"{replicate}, day {day:g}" for day, replicate in animals[blank.any(axis=1)]), 3)
            lacking = counted(blank.sum(), "blank or absent " + (name if name in SHARES else f"{name} count"))
            table.log.note(remark("left_out", f"Left out {lacking} (animals {where})."))
    coords = {
        "time": ("animal", animals.get_level_values(0).to_numpy(dtype=float)),
        "replicate": ("animal", list(animals.get_level_values(1))),
        "population": list(layers),
        "cluster": clusters,
    }
    cells = xr.DataArray(np.stack([*layers.values()], axis=1), coords, ["animal", "population", "cluster"], "cells")
    cells = cells.isel(animal=~np.isnan(cells.to_numpy()).all(axis=(1, 2)))
    if len(np.unique(cells["time"])) < 2:
        raise table.error("only a single time point has counts. Rates need at least two.")
    return cells


def _populations(table: Table, columns: Columns, are_cells: bool) -> dict[str, Floats]:
    """Each row's labelled cells and, if there are any, its unlabelled ones. Shares under these headers are refused."""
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
        _refuse_shares(table, labelled, np.array([*populations.values()]))
    return populations


def _refuse_shares(table: Table, header: str, values: Floats) -> None:
    """`values` is (population, row), and `header` that of the labelled cells."""
    totals = values.sum(axis=0)
    fit_in_percent = np.nanmax(values) <= 100 and bool((np.nan_to_num(values) % 1).any())
    add_up_to_100 = len(values) > 1 and np.allclose(totals[np.isfinite(totals)], 100, atol=0.11)
    if fit_in_percent or add_up_to_100:
        raise table.error(
            "these look like fractions or percentages, under a header for numbers of cells. Call the column "
            f"'fraction' or 'percent'. If they are cells, pass qw.read_table(path, units={{{header!r}: 'cells'}}).",
            column=header,
        )


def counts_frame(counts: xr.DataArray) -> pd.DataFrame:
    """The table that `read` reads."""
    frame = counts.to_dataset("population").to_dataframe(["animal", "cluster"]).reset_index()
    return frame[["time", "replicate", "cluster", *counts["population"].values.tolist()]]
