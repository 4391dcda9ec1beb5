"""Read and check the three tables of a lineage-tracing experiment, and turn reads into cells."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import (
    InputError,
    Note,
    caution,
    check_choice,
    check_limit,
    check_number,
    is_simulated,
    listing,
    natural_order,
    remark,
)
from ..io import Table, TableLike, read_table
from .experiment import Experiment, as_samples
from .kernels import Floats
from .model import MAX_DAY, PCR_EFFICIENCY
from .powerlaw import modal_reads

METHODS = ("default", "paper")
MAX_ROWS = 20_000_000
MAX_SAMPLES = 2000
MAX_DAYS = 100

_SPELLINGS = {
    "day": ("days", "time", "timepoint", "age"),
    "sample": ("organoid", "sample_id", "replicate", "rep", "sid"),
    "lineage": ("barcode", "lid", "clone", "lineage_id"),
    "reads": ("read_count", "nreads", "count", "counts"),
    "cells": ("cell_count", "size", "total_cells"),
    "group": ("condition", "genotype"),
    "library_size": (),
    "read_threshold": ("phantom_threshold", "threshold"),
    "pcr_efficiency": (),
    "reads_per_cell": (),
    "labels_per_cell": ("lineage_aliases",),
}
_RUN_RANGES = {
    "library_size": (1, 1e11),
    "read_threshold": (0, 1e11),
    "pcr_efficiency": (0.05, 1),
    "reads_per_cell": (1e-6, 1e11),
    "labels_per_cell": (1, 10),
}


def read(
    lineage_reads: TableLike,
    organoid_sizes: TableLike | None = None,
    sequencing: TableLike | None = None,
    *,
    method: str = "default",
    reads_per_cell: float | None = None,
    labels_per_cell: float | None = None,
    group: str | None = None,
    columns: dict[str, str] | None = None,
) -> Experiment:
    """Check the tables `day, sample, lineage, reads` and `day, cells`, and the optional sequencing table.

    Reads become cells by a given `reads_per_cell` (the argument, then the sequencing table), else by the measured
    organoid size, else by the most common read count. `method="paper"` skips the second and takes one label a cell.
    An .RData file of the authors' R package holds all three tables.

    >>> reads = {"day": [5, 5, 5], "reads": [600, 300, 100]}
    >>> read(reads, {"day": [5], "cells": [100]}).sample_sizes
    [array([60., 30., 10.])]
    """
    check_choice("method", method, METHODS)
    for role in columns or {}:
        check_choice("columns", role, _SPELLINGS)
    if isinstance(lineage_reads, str | os.PathLike) and Path(lineage_reads).suffix.lower() in (".rdata", ".rda"):
        lineage_reads, stored_sizes, stored_runs = read_rdata(lineage_reads)
        organoid_sizes = stored_sizes if organoid_sizes is None else organoid_sizes
        sequencing = stored_runs if sequencing is None else sequencing
    reader = _Reader(columns, group)
    samples, reads = reader.lineages(lineage_reads)
    sizes = reader.sizes(organoid_sizes)
    runs = reader.runs(sequencing, samples)
    if labels_per_cell is None:
        stated = runs.labels_per_cell.dropna()
        labels_per_cell = float(stated.median()) if len(stated) and method != "paper" else 1.0
    check_number("labels_per_cell", labels_per_cell, *_RUN_RANGES["labels_per_cell"])
    if reads_per_cell is not None:
        runs["reads_per_cell"] = check_number("reads_per_cell", reads_per_cell, *_RUN_RANGES["reads_per_cell"])

    thresholds = runs.read_threshold.fillna(pd.Series([r[-1] for r in reads])).clip(lower=1)
    reads = [r[r >= least] for r, least in zip(reads, thresholds, strict=True)]
    lineages = np.array([len(r) for r in reads])
    if not lineages.all():
        raise InputError(f"No lineage of {listing(samples['name'][lineages == 0])} reaches its read_threshold.")
    if dropped := samples.lineages.sum() - lineages.sum():
        reader.notes.append(
            remark("left_out", f"{dropped:,} lineage(s) under their sample's read threshold were left out.")
        )
    samples = samples.assign(
        lineages=lineages,
        library_size=runs.library_size.fillna(pd.Series([r.sum() for r in reads])),
        read_threshold=thresholds,
        pcr_efficiency=runs.pcr_efficiency.fillna(PCR_EFFICIENCY),
    )
    measured = _measured_size(sizes, samples.day.to_numpy()) if method != "paper" else np.nan
    factors = runs.reads_per_cell.fillna(samples.library_size / (measured * labels_per_cell))
    samples["reads_per_cell"] = [modal_reads(r) if np.isnan(f) else f for f, r in zip(factors, reads, strict=True)]
    samples["scaled_by"] = np.select([runs.reads_per_cell.notna(), factors.notna()], ["given", "organoid size"], "mode")
    if runs.reads_per_cell.notna().any() and (lacking := samples["name"][runs.reads_per_cell.isna()]).size:
        reader.notes.append(
            remark(
                "estimated", f"The sequencing table has no reads_per_cell for {listing(lacking)}, so it was estimated."
            )
        )
    if factors.isna().any():
        reader.notes.append(
            caution(
                "reads_per_cell",
                f"In {factors.isna().sum()} sample(s) the most common read count was taken as one cell, which tends to "
                "make lineages too small. Give reads_per_cell if you know it.",
            )
        )
    checked = (as_samples(samples), np.concatenate(reads), sizes, float(labels_per_cell))
    return Experiment(*checked, tuple(reader.notes), is_simulated(lineage_reads))


def read_rdata(path: str | os.PathLike[str]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The lineage reads, organoid sizes and sequencing table in a data set of the R package SANjar."""
    import rdata  # slow to import

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Missing constructor for R class")
            objects = rdata.read_rda(Path(path).expanduser())
    except Exception as error:  # the parser has no error class of its own
        raise InputError(f"{path} cannot be read as an RData file: {error}") from error
    parts = ("lineagesizes", "organoidsizes", "sequencing")
    sets = [value for value in objects.values() if isinstance(value, dict) and all(part in value for part in parts)]
    if len(sets) != 1:
        raise InputError(f"{path} must hold one SANjar data set, a list with {listing(parts)}; it has {len(sets)}.")
    reads, sizes, runs = (sets[0][part].rename(columns=str).reset_index(drop=True) for part in parts)
    if "sample" in reads and "sample" not in runs:
        runs = runs.merge(reads[["day", "sid", "sample"]].drop_duplicates(), on=["day", "sid"])
    return reads, sizes, runs


def _measured_size(sizes: xr.Dataset, days: Floats) -> Floats:
    """The geometric mean organoid size, interpolated between measured days and NaN outside them."""
    if not sizes.cells.size:
        return np.full(len(days), np.nan)
    means = pd.Series(np.log(sizes.cells.to_numpy())).groupby(sizes.day.to_numpy()).mean()
    return np.exp(np.interp(days, means.index, means, left=np.nan, right=np.nan))


class _Reader:
    """Holds the user's choice of columns and group across the tables, and gathers their notes."""

    def __init__(self, columns: dict[str, str] | None, group: str | None) -> None:
        self.columns, self.group = columns or {}, group
        self.notes: list[Note] = []

    def lineages(self, source: TableLike) -> tuple[pd.DataFrame, list[NDArray[np.int64]]]:
        table = self._open(source, "lineage_reads")
        for role in {"sample", "lineage", "group"} & set(self.columns):
            table.column(role, columns=self.columns)
        if self.group is not None:
            self._required(table, "group")
        header = self._required(table, "reads")
        values = table.numbers(header, minimum=0, whole=True)
        if not 0 < values.max() <= 1e10:
            raise table.error("the largest count must be above 0 and at most 1e10.", row=values.argmax(), column=header)
        table, reads = table.rows(values > 0), values[values > 0].astype(np.int64)
        day_codes, days = pd.factorize(self._days(table), sort=True)
        check_limit("sequenced days", len(days), MAX_DAYS, "Round the times, so that replicates share a day.")
        name_codes, names = np.zeros(len(table), dtype=int), ["organoid"]
        if column := self._optional(table, "sample"):
            name_codes, found = pd.factorize(table.names(column))
            check_limit("samples", len(found), MAX_SAMPLES, "Check that the sample column names organoids.")
            names = natural_order(found)
            name_codes = pd.Index(names).get_indexer(found)[name_codes]
        codes, keys = pd.factorize(day_codes * len(names) + name_codes, sort=True)
        check_limit("samples", len(keys), MAX_SAMPLES, "Fit the groups one at a time.")
        if column := self._optional(table, "lineage"):
            lineage_codes, levels = table.levels(column)
            again = pd.Index(lineage_codes * len(keys) + codes).duplicated() & (levels != "")[lineage_codes]
            if again.any():
                problem = (
                    "this lineage is already listed for this day and sample. Add up its reads, or name the sample."
                )
                raise table.error(problem, row=again.argmax(), column=column)
        counts = np.bincount(codes)
        parts = np.split(reads[np.argsort(codes, kind="stable")], counts.cumsum()[:-1])
        samples = {"day": days[keys // len(names)], "name": np.array(names)[keys % len(names)], "lineages": counts}
        return pd.DataFrame(samples), [np.sort(part)[::-1] for part in parts]

    def sizes(self, source: TableLike | None) -> xr.Dataset:
        days = cells = np.empty(0)
        if source is not None:
            table = self._open(source, "organoid_sizes")
            cells = table.numbers(self._required(table, "cells"), blank=True, minimum=1)
            if (blank := np.isnan(cells)).all():
                raise table.error("no row has a cell count. Fill them in, or leave this table out.")
            if blank.any():
                self.notes.append(
                    remark("left_out", f"{table.label}: {blank.sum()} row(s) without a cell count were left out.")
                )
            days, cells = self._days(table.rows(~blank)), cells[~blank]
            check_limit("days with organoid sizes", len(np.unique(days)), 2000, "Round the times.")
        order = np.lexsort([cells, days])
        return xr.Dataset(
            {
                "day": ("measurement", days[order], {"units": "days"}),
                "cells": ("measurement", cells[order], {"units": "cells"}),
            }
        )

    def runs(self, source: TableLike | None, samples: pd.DataFrame) -> pd.DataFrame:
        """What the sequencing table says of each sample; NaN where it is silent."""
        runs = pd.DataFrame(np.nan, index=samples.index, columns=list(_RUN_RANGES))
        if source is None:
            return runs
        table = self._open(source, "sequencing")
        keys: dict[str, np.ndarray] = {"day": self._days(table)} if self._optional(table, "day") else {}
        if column := self._optional(table, "sample"):
            keys["name"] = table.names(column)
        stated = {role: column for role in _RUN_RANGES if (column := self._optional(table, role))}
        if not keys or not stated:
            raise table.error(f"it needs a column 'sample' or 'day', and at least one of {listing(_RUN_RANGES)}.")
        index = pd.MultiIndex.from_frame(pd.DataFrame(keys))
        if index.has_duplicates:
            raise table.error("this sample already has a row. Keep one.", row=index.duplicated().argmax())
        rows = index.get_indexer(pd.MultiIndex.from_frame(samples[list(keys)]))
        if (rows < 0).any():
            absent = [f"{name} (day {day:g})" for day, name in samples[["day", "name"]][rows < 0].to_numpy()]
            raise table.error(f"there is no row for {listing(absent)}. Add one; its values may be empty.")
        for role, column in stated.items():
            least, most = _RUN_RANGES[role]
            values = table.numbers(column, blank=True, minimum=least)
            if (values > most).any():
                raise table.error(f"{role} can be at most {most:g}.", row=(values > most).argmax(), column=column)
            runs[role] = values[rows]
        return runs

    def _open(self, source: TableLike, label: str) -> Table:
        table = read_table(source, label=label)
        check_limit(f"rows in {table.label}", len(table), MAX_ROWS, "Fit fewer samples at a time.")
        self.notes += table.notes
        column = self._optional(table, "group")
        if column is None:
            return table
        groups = table.names(column, blank=True)
        found = natural_order(pd.unique(groups))
        if self.group is None and len(found) == 1:
            return table
        if self.group not in found:
            raise table.error(f"it holds the groups {listing(found)}. Pick one with group=...", column=column)
        return table.rows(groups == self.group)

    def _days(self, table: Table) -> Floats:
        column = self._required(table, "day")
        days = table.times(column, "day")
        if (outside := (days < 0) | (days > MAX_DAY)).any():
            raise table.error(f"days must lie between 0 and {MAX_DAY}.", row=outside.argmax(), column=column)
        return days

    def _optional(self, table: Table, role: str) -> str | None:
        """A header that the user names need not be in every table."""
        return table.find(*([self.columns[role]] if role in self.columns else []), role, *_SPELLINGS[role])

    def _required(self, table: Table, role: str) -> str:
        return self._optional(table, role) or table.column(role, columns=self.columns)
