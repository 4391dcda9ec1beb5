"""Quality control of an allele table's rows, before any tree: thresholds, conflicting rows and likely doublets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core import Bools, Floats, Ints, Names, caution, check_count, counted, listing, remark
from ...io import Table

UMI_HEADERS = ("UMI", "UMIs", "nUMI", "UMI count")
READ_HEADERS = ("readCount", "reads", "nReads")

# As in Cassiopeia's filter of doublets within a clone, whose default is 0.35: here also at two integrations or more.
_DOUBLET_SHARE = 0.35
_DOUBLET_CONFLICTS = 2
_MANY_DOUBLETS = 0.05


@dataclass(frozen=True)
class Thresholds:
    """The options of `read` that apply to the rows of an allele table."""

    min_umis: int = 0
    min_reads: int = 0
    min_cell_umis: int = 0
    drop_doublets: bool = False

    def __post_init__(self) -> None:
        for name in ("min_umis", "min_reads", "min_cell_umis"):
            check_count(name, getattr(self, name))


@dataclass(frozen=True)
class CheckedRows:
    kept: Bools  # (row,): at most one of each cell and integration
    doublet: Bools | None  # (cell,); None if no rows conflict
    cell_umis: Floats | None  # (cell,); None if the table has no UMIs


def checked_rows(
    table: Table, cell: Ints, cell_names: Names, integration: Ints, alleles: Ints, thresholds: Thresholds
) -> CheckedRows:
    """Which rows to believe. `cell`, `integration` and `alleles` (row, cut) are over the rows.

    What each step drops goes into the table's notes.
    """
    umis = _counts(table, UMI_HEADERS, "min_umis and min_cell_umis", thresholds.min_umis + thresholds.min_cell_umis)
    reads = _counts(table, READ_HEADERS, "min_reads", thresholds.min_reads)
    cell_umis = None if umis is None else np.bincount(cell, umis)
    kept = np.ones(len(cell), bool)

    def drop(faulty: Bools, reason: str) -> None:
        rows = kept & faulty
        kept[rows] = False
        if rows.any():
            emptied = np.setdiff1d(cell[rows], cell[kept])
            cells = f", and with them all of {counted(len(emptied), 'cell')}" if len(emptied) else ""
            note = caution if len(emptied) > len(cell_names) / 2 else remark
            table.log.note(note("quality", f"Dropped {counted(rows.sum(), 'row')} {reason}{cells}."))

    if umis is not None and cell_umis is not None:
        drop(cell_umis[cell] < thresholds.min_cell_umis, f"of cells below min_cell_umis={thresholds.min_cell_umis}")
        drop(umis < thresholds.min_umis, f"below min_umis={thresholds.min_umis}")
    if reads is not None:
        drop(reads < thresholds.min_reads, f"below min_reads={thresholds.min_reads}")
    if not kept.any():
        raise table.error("no row passes min_umis, min_reads and min_cell_umis. Lower them.")

    rows = pd.DataFrame(
        {
            "cell": cell,
            "place": cell.astype(np.int64) * (integration.max() + 1) + integration,
            "allele": np.unique(alleles, axis=0, return_inverse=True)[1],
            "umis": np.zeros(len(cell)) if umis is None else umis,
            "reads": np.zeros(len(cell)) if reads is None else reads,
        }
    )[kept]
    readings = _ranked_readings(rows)
    doublet = _likely_doublets(readings, len(cell_names)) if readings["rival"].any() else None
    kept[:] = False
    kept[readings.loc[~readings["rival"] & ~readings["tied"], "row"]] = True
    _note_conflicts(table, readings, cell_names)
    if doublet is not None and doublet.any():
        if thresholds.drop_doublets:
            drop(doublet[cell], "of likely doublets")
        else:
            _note_doublets(table, doublet, cell_names)
    return CheckedRows(kept, doublet, cell_umis)


def _counts(table: Table, headers: tuple[str, ...], options: str, threshold: int) -> Floats | None:
    column = table.find(*headers)
    if column is None and threshold:
        raise table.error(f"it has no column called {headers[0]!r}, which is needed for {options}.")
    if column is None:
        return None
    counts = table.numbers(column, blank=True, minimum=0)
    if blanks := np.isnan(counts).sum():
        table.log.note(remark("quality", f"{counted(blanks, 'row has', 'rows have')} no {column!r}, taken as 0."))
    return np.nan_to_num(counts)


def _ranked_readings(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each allele of each cell's integration, the best attested first.

    `rival` marks all but the first, and `tied` a first that has no more UMIs than the second, nor twice its reads.
    """
    readings = (
        rows.assign(row=rows.index)
        .groupby(["place", "allele"], as_index=False)
        .agg(cell=("cell", "first"), row=("row", "first"), umis=("umis", "sum"), reads=("reads", "sum"))
        .sort_values(["place", "umis", "reads"], ascending=[True, False, False])
    )
    second = readings.shift(-1)
    close = (second["umis"] == readings["umis"]) & (2 * second["reads"] >= readings["reads"])
    rival = readings["place"].duplicated()
    return readings.assign(rival=rival, tied=~rival & (second["place"] == readings["place"]) & close)


def _likely_doublets(readings: pd.DataFrame, n_cells: int) -> Bools:
    rivals = readings[readings["rival"]]
    conflicts = np.bincount(rivals.drop_duplicates("place")["cell"], minlength=n_cells)
    against = np.bincount(rivals["cell"], rivals["umis"].clip(lower=1), n_cells)
    total = np.bincount(readings["cell"], readings["umis"].clip(lower=1), n_cells)
    return (conflicts >= _DOUBLET_CONFLICTS) & (against >= _DOUBLET_SHARE * total)


def _note_conflicts(table: Table, readings: pd.DataFrame, cell_names: Names) -> None:
    tied = readings[readings["tied"]]
    if settled := readings.loc[readings["rival"], "place"].nunique() - len(tied):
        where = counted(settled, "integration of a cell has", "integrations of cells have")
        table.log.note(remark("quality", f"{where} conflicting rows; the allele with most UMIs, then reads, was kept."))
    if len(tied):
        where = counted(len(tied), "integration", "integrations")
        cells = listing(cell_names[tied["cell"].unique()], 3)
        text = f"Taken as missing: {where} with conflicting rows that no count of UMIs or reads settles, in {cells}."
        table.log.note(remark("quality", text))


def _note_doublets(table: Table, doublet: Bools, cell_names: Names) -> None:
    text = (
        f"{counted(doublet.sum(), 'cell is a likely doublet', 'cells are likely doublets')}, with two alleles at "
        f"several integrations: {listing(cell_names[doublet], 3)}. See the per-cell column 'doublet'; "
        "drop_doublets=True leaves them out."
    )
    table.log.note((caution if doublet.mean() > _MANY_DOUBLETS else remark)("doublets", text))
