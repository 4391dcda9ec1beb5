"""Per-cell tables, such as the cells' types, matched by name to the cells of a tree or of barcodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import Ints, Names, counted, is_simulated, listing, remark
from .annotated import as_anndata, colours_of
from .entries import as_name
from .labels import type_levels
from .reader import TableLike, read_table
from .table import Columns, Table

CELL_HEADERS = ("cell", "cellBC", "cell id", "cell ids", "cell name", "cell barcode", "cells")
# These name the cells unless one of the above does.
LOOSE_CELL_HEADERS = ("barcode", "id", "name")
TYPE_HEADERS = ("type", "cell type", "types", "cell types", "cell state")


@dataclass(frozen=True)
class CellTable:
    """A per-cell table, lined up with a list of cells."""

    table: Table
    name_column: str
    rows: Ints  # each cell's row in the table, or -1
    extra: Names  # the table's cells that are not in the list
    adata: Any  # the AnnData whose obs this is, or None

    @property
    def other_columns(self) -> list[str]:
        return [header for header in self.table.columns if header not in (self.name_column, "")]

    def colours(self, column: str | None) -> dict[str, str]:
        return colours_of(self.adata, column)

    def note_extra(self, kind: str, ending: str) -> None:
        if len(self.extra):
            cells = counted(len(self.extra), "cell is", "cells are")
            text = f"{self.table.label}: {cells} {ending}: {listing(self.extra, 3)}."
            self.table.log.note(remark(kind, text))


def open_cells(source: TableLike, label: str) -> tuple[Table, Any]:
    """A per-cell table or an AnnData's obs; and that AnnData, or None."""
    adata = as_anndata(source)
    if adata is not None:
        source = adata.obs.rename_axis(None)
    elif isinstance(source, pd.Series | pd.DataFrame) and (source.ndim == 1 or source.shape[1] == 1):
        source = source.rename(index=as_name)  # beside a single column, even an index of integers names the cells
    table = read_table(source, label=label)
    if is_simulated(source):  # a fate map's states are never placeholders
        table = replace(table, keep=tuple(table.levels(table.columns[-1])[1]))
    if len(table.columns) < 2:
        raise table.error("it needs a column of cell names and at least one more, such as 'type'.")
    return table, adata


def match_cells(table: Table, adata: Any, cells: Names, holder: str, columns: Columns = None) -> CellTable:
    """Line a table up with `cells`, which are those of `holder`: "the tree" or "the barcodes"."""
    candidates = _name_columns(table, columns)
    wanted = pd.Index(cells, dtype=object)
    matches = [wanted.isin(table.levels(header)[1]).sum() for header in candidates]
    if not any(matches):
        raise table.error(
            f"none of its cells ({listing(table.names(candidates[0], blank=True), 2)}) is in {holder} "
            f"({listing(cells, 2)}). Use the same cell names in both, or name the column with columns={{'cell': ...}}."
        )
    name_column = candidates[int(np.argmax(matches))]
    table.assign_role("cell", [name_column])
    names = table.names(name_column, unique=True)
    rows = pd.Index(names, dtype=object).get_indexer(wanted)
    return CellTable(table, name_column, rows, np.delete(names, rows[rows >= 0]), adata)


def _name_columns(table: Table, columns: Columns) -> list[str]:
    """The columns that may name the cells, the likeliest first. Row numbers count only if nothing else could."""
    named = table.find(*CELL_HEADERS, given=(columns or {}).get("cell"))
    if named is not None and "cell" in (columns or {}):
        return [named]
    first, second = table.columns[:2]
    if first == "" and not table.holds_words(""):
        if named is not None:
            return [named]
        if len(table.columns) > 2 and table.frame[second].is_unique:
            first = second
    loose = table.find(*LOOSE_CELL_HEADERS)
    return [header for header in dict.fromkeys([named, first, loose]) if header is not None]


def read_types(table: Table, column: str, rows: Ints) -> Names:
    """The type in each of `rows`; "" for the row -1, an empty cell or a placeholder such as NA."""
    table.assign_role("type", [column])
    codes, names = type_levels(table, column)
    return np.append(names[codes], np.array([""], dtype=object))[rows]
