"""Read and check the three tables of a lineage-tracing experiment, and turn reads into cells."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    Floats,
    InputError,
    Ints,
    Note,
    check_choice,
    check_limit,
    check_number,
    counted,
    is_simulated,
    listing,
    natural_order,
    remark,
)
from ..io import Table, TableLike, check_roles, read_samples, read_table, rfiles
from ..io.labels import lineage_codes
from .experiment import Experiment, as_samples, scaled_by_mode
from .model import MAX_DAY, PCR_EFFICIENCY
from .powerlaw import modal_reads
from .sheet import from_long, from_wide

METHODS = ("default", "paper")
MAX_ROWS = 20_000_000
MAX_SAMPLES = 2000
MAX_DAYS = 100
_SANJAR_PARTS = ("lineagesizes", "organoidsizes", "sequencing")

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
    samples: TableLike | None = None,
    method: str = "default",
    reads_per_cell: float | None = None,
    labels_per_cell: float | None = None,
    group: str | None = None,
    columns: dict[str, str] | None = None,
) -> Experiment:
    """How large is each lineage in each organoid? Check the tables, turn reads into cells, and show what was taken.

    Reads become cells by a given `reads_per_cell` (the argument, then the sequencing table), else by the measured
    organoid size, else by the most common read count.

    Parameters
    ----------
    lineage_reads : table
        The columns `day`, `sample`, `lineage` and `reads`. An .RData file of the authors' R package holds all
        three tables.
    organoid_sizes : table, optional
        The columns `day` and `cells`.
    sequencing : table, optional
        For each `sample` or `day`, any of `library_size`, `read_threshold`, `pcr_efficiency`, `reads_per_cell`
        and `labels_per_cell`.
    samples : table, optional
        A sample sheet, as `qw.io.read_samples` takes it, with each sample's time and any condition. `lineage_reads`
        may then have a row for each barcode and a column for each sample.
    method : {"default", "paper"}
        "paper" does not scale reads by the organoid's size, and takes one label a cell.
    reads_per_cell : float, optional
        The reads that one cell gives, in all samples.
    labels_per_cell : float, optional
        The mean number of labels in a founder. By default it comes from the sequencing table, or is 1.
    group : str, optional
        The group to read, where the tables have a column `group`.
    columns : dict, optional
        Your own headers for the roles above.

    Returns
    -------
    Experiment
        What `fit` takes: the `samples`, their `reads`, the `organoid_sizes`, the `notes` and a `receipt`.

    Examples
    --------
    >>> reads = {"day": [5, 5, 5], "reads": [600, 300, 100]}
    >>> read(reads, {"day": [5], "cells": [100]}).sample_sizes
    [array([60., 30., 10.])]
    """
    check_choice("method", method, METHODS)
    check_roles(columns, _SPELLINGS)
    if is_r_file(lineage_reads) and (stored := _sanjar_tables(lineage_reads)):
        lineage_reads, stored_sizes, stored_runs = stored
        organoid_sizes = stored_sizes if organoid_sizes is None else organoid_sizes
        sequencing = stored_runs if sequencing is None else sequencing
    reader = _Reader(columns, group)
    long = lineage_reads if samples is None else reader.with_sheet(lineage_reads, samples)
    organoids, reads = reader.lineages(long, as_given=samples is None)
    sizes = reader.sizes(organoid_sizes)
    runs = reader.runs(sequencing, organoids)
    if labels_per_cell is None:
        stated = runs.labels_per_cell.dropna()
        labels_per_cell = float(stated.median()) if len(stated) and method != "paper" else 1.0
    check_number("labels_per_cell", labels_per_cell, *_RUN_RANGES["labels_per_cell"])
    if reads_per_cell is not None:
        runs["reads_per_cell"] = check_number("reads_per_cell", reads_per_cell, *_RUN_RANGES["reads_per_cell"])

    notes = [note for table in reader.tables for note in table.notes]
    organoids, reads = _above_thresholds(organoids, reads, runs, notes)
    labels = np.full(len(organoids), np.nan)  # in each organoid
    if method != "paper":
        labels = _measured_size(sizes, organoids.day.to_numpy()) * labels_per_cell
    organoids = _with_reads_per_cell(organoids, reads, runs.reads_per_cell, labels, notes)
    return Experiment(
        samples=as_samples(organoids),
        reads=np.concatenate(reads),
        organoid_sizes=sizes,
        labels_per_cell=float(labels_per_cell),
        notes=tuple(notes),
        simulated=is_simulated(lineage_reads),
        receipt=tuple(line for table in reader.tables for line in table.receipt),
    )


def _above_thresholds(
    samples: pd.DataFrame, reads: list[Ints], runs: pd.DataFrame, notes: list[Note]
) -> tuple[pd.DataFrame, list[Ints]]:
    """The samples with their sequencing runs, and their lineages that reach the run's read threshold."""
    thresholds = runs.read_threshold.fillna(pd.Series([counts[-1] for counts in reads])).clip(lower=1)
    reads = [counts[counts >= least] for counts, least in zip(reads, thresholds, strict=True)]
    lineages = np.array([len(counts) for counts in reads])
    if not lineages.all():
        raise InputError(f"No lineage of {listing(samples['name'][lineages == 0])} reaches its read_threshold.")
    if dropped := samples.lineages.sum() - lineages.sum():
        notes.append(remark("left_out", f"Left out {counted(dropped, 'lineage')} under the sample's read threshold."))
    samples = samples.assign(
        lineages=lineages,
        library_size=runs.library_size.fillna(pd.Series([counts.sum() for counts in reads])),
        read_threshold=thresholds,
        pcr_efficiency=runs.pcr_efficiency.fillna(PCR_EFFICIENCY),
    )
    return samples, reads


def _with_reads_per_cell(
    samples: pd.DataFrame, reads: list[Ints], given: pd.Series, labels: Floats, notes: list[Note]
) -> pd.DataFrame:
    """`given` holds the stated reads per cell and `labels` each organoid's labels; both are NaN where unknown."""
    known = given.fillna(samples.library_size / labels)
    if given.notna().any() and given.isna().any():
        lacking = listing(samples["name"][given.isna()])
        notes.append(
            remark("estimated", f"The sequencing table has no reads_per_cell for {lacking}, so it was estimated.")
        )
    if known.isna().any():
        notes.append(scaled_by_mode(int(known.isna().sum())))
    factors = [modal_reads(counts) if np.isnan(factor) else factor for factor, counts in zip(known, reads, strict=True)]
    scaled_by = np.select([given.notna(), known.notna()], ["given", "organoid size"], "mode")
    return samples.assign(reads_per_cell=factors, scaled_by=scaled_by)


def read_rdata(path: str | os.PathLike[str]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Open a data set of the authors' R package, SANjar.

    Parameters
    ----------
    path : str or path
        An .RData, .rda or .rds file that holds one data set.

    Returns
    -------
    tuple of three pandas.DataFrame
        The lineage reads, the organoid sizes and the sequencing table, as `read` and `fit` take them.

    Examples
    --------
    ``reads, sizes, sequencing = read_rdata("esk2020.RData")``
    """
    tables = _sanjar_tables(path)
    if tables is None:
        raise InputError(f"{path} must hold one SANjar data set, a list with {listing(_SANJAR_PARTS)}; it has none.")
    return tables


def is_r_file(source: TableLike) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in rfiles.SUFFIXES


def _sanjar_tables(path: str | os.PathLike[str]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame] | None:
    objects = rfiles.read_objects(Path(path).expanduser()).values()
    sets = [value for value in objects if isinstance(value, dict) and all(part in value for part in _SANJAR_PARTS)]
    if not sets:
        return None
    if len(sets) > 1:
        raise InputError(f"{path} must hold one SANjar data set, but it has {len(sets)}. Save one by itself.")
    reads, sizes, runs = (sets[0][part].rename(columns=str).reset_index(drop=True) for part in _SANJAR_PARTS)
    if "sample" in reads and "sample" not in runs:
        runs = runs.merge(reads[["day", "sid", "sample"]].drop_duplicates(), on=["day", "sid"])
    return reads, sizes, runs


def _measured_size(sizes: xr.Dataset, days: Floats) -> Floats:
    """The geometric mean organoid size, interpolated between measured days and NaN outside them."""
    if not sizes.cells.size:
        return np.full(len(days), np.nan)
    means = pd.Series(np.log(sizes.cells.to_numpy())).groupby(sizes.day.to_numpy()).mean()
    return np.exp(np.interp(days, means.index, means, left=np.nan, right=np.nan))


def _lineage_codes(table: Table, column: str) -> Ints | None:
    """A code for each row's lineage, -1 where the reads belong to none. None if the column is empty."""
    codes, is_blank = lineage_codes(table, column)
    if is_blank.all():
        return None
    if is_blank.any():
        text = f"left out {counted(is_blank.sum(), 'row')} with no lineage."
        table.log.note(remark("left_out", text).about(table.label))
    return np.where(is_blank, -1, codes)


class _Reader:
    """Holds the user's choice of columns and group across the tables, and the tables for their receipts."""

    def __init__(self, columns: dict[str, str] | None, group: str | None) -> None:
        self.columns = columns or {}
        self.group = group
        self.tables: list[Table] = []

    def with_sheet(self, source: TableLike, samples: TableLike) -> pd.DataFrame:
        """The reads as `lineages` takes them. A header that the user names may be the sheet's."""
        sheet_roles = {"sample": "sample", "day": "time", "group": "condition"}
        sheet_table = read_table(samples, label="samples")
        own = {sheet_roles[r]: h for r, h in self.columns.items() if r in sheet_roles and h in sheet_table.columns}
        sheet = read_samples(sheet_table, columns=own)
        table = read_table(source, label="lineage_reads")
        check_limit(f"rows in {table.label}", len(table), MAX_ROWS, "Fit fewer samples at a time.")
        self.tables += [table, sheet.table]
        lineage = self._optional(table, "lineage")
        if set(sheet.names) & set(table.columns) or self._optional(table, "reads") is None:
            return from_wide(table, sheet, lineage)
        return from_long(table, sheet, self._required(table, "sample"), lineage, self._required(table, "reads"))

    def lineages(self, source: TableLike, *, as_given: bool) -> tuple[pd.DataFrame, list[Ints]]:
        """Each sample's day, name and number of lineages; and its lineages' reads, largest first."""
        table = self._open(source, "lineage_reads")
        if as_given:
            for role in {"sample", "lineage", "group"} & set(self.columns):
                table.column(role, columns=self.columns)
        if self.group is not None:
            self._required(table, "group")
        header = self._required(table, "reads")
        values = table.numbers(header, minimum=0, whole=True)
        if not 0 < values.max() <= 1e10:
            raise table.error("the largest count must be above 0 and at most 1e10.", row=values.argmax(), column=header)
        used = values > 0
        lineage_column = self._optional(table, "lineage")
        lineage = _lineage_codes(table, lineage_column) if lineage_column else None
        if lineage is not None:
            used &= lineage >= 0
        table = table.rows(used)
        sample, samples = self._samples(table)
        if lineage is not None and (again := pd.Index(lineage[used] * len(samples) + sample).duplicated()).any():
            problem = "this lineage is already listed for this day and sample. Add up its reads, or name the sample."
            raise table.error(problem, row=again.argmax(), column=lineage_column)
        reads = values[used].astype(np.int64)[np.argsort(sample, kind="stable")]
        counts = np.bincount(sample)
        return samples.assign(lineages=counts), [np.sort(part)[::-1] for part in np.split(reads, counts.cumsum()[:-1])]

    def _samples(self, table: Table) -> tuple[Ints, pd.DataFrame]:
        """Each row's sample, and the samples' days and names, in that order. A name may recur on another day."""
        day, days = pd.factorize(self._days(table), sort=True)
        check_limit("sequenced days", len(days), MAX_DAYS, "Round the times, so that replicates share a day.")
        name = np.zeros(len(table), dtype=int)
        names = ["organoid"]
        if column := self._optional(table, "sample"):
            name, found = table.filled_levels(column)
            check_limit("samples", len(found) - 1, MAX_SAMPLES, "Check that the sample column names organoids.")
            names = natural_order(found)
            name = pd.Index(names).get_indexer(found)[name]
        sample, keys = pd.factorize(day * len(names) + name, sort=True)
        check_limit("samples", len(keys), MAX_SAMPLES, "Fit the groups one at a time.")
        return sample, pd.DataFrame({"day": days[keys // len(names)], "name": np.array(names)[keys % len(names)]})

    def sizes(self, source: TableLike | None) -> xr.Dataset:
        days = cells = np.empty(0)
        if source is not None:
            table = self._open(source, "organoid_sizes")
            cells = table.numbers(self._required(table, "cells"), blank=True, minimum=1)
            if (blank := np.isnan(cells)).all():
                raise table.error("no row has a cell count. Fill them in, or leave this table out.")
            if blank.any():
                text = f"left out {counted(blank.sum(), 'row')} without a cell count."
                table.log.note(remark("left_out", text).about(table.label))
            days = self._days(table.rows(~blank))
            cells = cells[~blank]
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
            values = table.numbers(column, blank=True, minimum=least, unit="share" if most == 1 else "count")
            if (values > most).any():
                raise table.error(f"{role} can be at most {most:g}.", row=(values > most).argmax(), column=column)
            runs[role] = values[rows]
        return runs

    def _open(self, source: TableLike, label: str) -> Table:
        table = read_table(source, label=label)
        check_limit(f"rows in {table.label}", len(table), MAX_ROWS, "Fit fewer samples at a time.")
        self.tables.append(table)
        column = self._optional(table, "group")
        if column is None:
            return table
        groups = table.names(column, blank=True)
        found = natural_order(pd.unique(groups))
        if self.group is None and len(found) == 1:
            return table
        if self.group not in found:
            raise table.error(
                f"it holds the groups {listing(found)}. Pick one with group=..., or two with san.compare.",
                column=column,
            )
        table.log.explain(f"the group {self.group!r} alone")
        return table.rows(groups == self.group)

    def _days(self, table: Table) -> Floats:
        column = self._required(table, "day")
        days = table.times(column, "day")
        if (outside := (days < 0) | (days > MAX_DAY)).any():
            raise table.error(f"days must lie between 0 and {MAX_DAY:,}.", row=outside.argmax(), column=column)
        return days

    def _optional(self, table: Table, role: str) -> str | None:
        """A header that the user names need not be in every table."""
        own = [self.columns[role]] if role in self.columns else []
        header = table.find(*own, role, *_SPELLINGS[role], *(table.headers_of_time() if role == "day" else []))
        if header is not None:
            table.assign_role(role, [header])
        return header

    def _required(self, table: Table, role: str) -> str:
        return self._optional(table, role) or table.column(role, columns=self.columns)
