"""Per-cell columns, such as the cell type, matched to the barcodes by name."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core import InputError, listing, remark
from ...io import Table, TableLike, as_anndata, read_table
from ...io.entries import header_key
from ..barcodes import Barcodes

CELL_HEADERS = ("cell", "cellBC", "cell id", "cell name", "cell barcode", "cells", "barcode", "id", "name")
TYPE_HEADERS = ("type", "cell type", "types", "cell types")
_LABEL_KEYS = {header_key(name) for name in (*TYPE_HEADERS, "cluster", "clone", "sample", "batch", "replicate")}


def read_cells(source: TableLike) -> tuple[Table, str]:
    """A per-cell table, and the column that names the cells."""
    annotated = as_anndata(source)
    table = read_table(source if annotated is None else annotated.obs.rename_axis(None), label="cells")
    if len(table.columns) < 2:
        raise table.error("it needs a column of cell names and at least one more, such as 'type'.")
    return table, table.columns[0] if table.columns[0] == "" else table.find(*CELL_HEADERS) or table.columns[0]


def with_cell_table(data: Barcodes, table: Table, name_column: str) -> Barcodes:
    """`data` with every other column of `table`, and notes on the cells that only one of them has."""
    names = table.names(name_column, unique=True)
    rows = pd.Index(names).get_indexer(data.cell_names)
    if (rows < 0).all():
        raise table.error(
            f"none of its cells ({listing(names, 2)}) is in the barcodes ({listing(data.cell_names, 2)}). "
            "Use the same cell names in both."
        )
    notes = list(table.notes)
    if len(absent := data.cell_names[rows < 0]):
        notes.append(
            remark("unmatched", f"{len(absent):,} cell(s) have no row in {table.label}: {listing(absent, 3)}.")
        )
    if len(extra := np.delete(names, rows[rows >= 0])):
        notes.append(
            remark(
                "left_out",
                f"{len(extra):,} cell(s) of {table.label} have no barcode and were left out: {listing(extra, 3)}.",
            )
        )
    headers = [header for header in table.columns if header != name_column]
    return with_columns(replace(data, notes=(*data.notes, *notes)), table, headers, rows)


def with_columns(data: Barcodes, table: Table, headers: Iterable[str], rows: NDArray[np.intp]) -> Barcodes:
    """`data` with the given columns; `rows` holds each cell's row in `table`, or -1."""
    columns = {}
    for header in headers:
        is_type = "type" not in columns and header_key(header) in map(header_key, TYPE_HEADERS)
        # "/" parts the groups of a saved file, and "cell" is the dimension.
        name = "type" if is_type else header.replace("/", "_") + ("_" if header in ("cell", "") else "")
        columns[name] = ("cell", _values(table, header)[rows])
    return replace(data, cells=data.cells.assign(columns))


def _values(table: Table, header: str) -> NDArray[Any]:
    """Numbers if the column is a measure, else names; with one more entry, for a cell that has no row."""
    if header_key(header) not in _LABEL_KEYS and table.frame[header].dtype.name not in ("category", "bool"):
        try:
            return np.append(table.numbers(header, blank=True), np.nan)
        except InputError:
            pass  # a column of labels
    return np.append(table.names(header, blank=True), np.array([""], dtype=object))
