"""Per-cell columns, such as the cell type, matched to the barcodes by name."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import InputError, Ints, counted, listing, remark
from ...io import Table
from ...io.cell_table import TYPE_HEADERS, match_cells, read_types
from ...io.entries import header_key
from ...io.table import Columns
from ..barcodes import Barcodes

# These are labels even where they are numbers.
_LABEL_KEYS = {"cluster", "clone", "sample", "batch", "replicate", "lineagegrp", "lineagegroup", "leiden", "louvain"}


def with_cell_table(data: Barcodes, table: Table, adata: Any, columns: Columns) -> Barcodes:
    """`data` with the columns of a per-cell table, and notes on the cells that only one of the two has."""
    own_columns = {role: header for role, header in (columns or {}).items() if header in table.columns}
    cells = match_cells(table, adata, data.cell_names, "the barcodes", own_columns)
    data = with_columns(data, table, cells.other_columns, cells.rows, columns)
    if len(absent := data.cell_names[cells.rows < 0]):
        text = f"{counted(len(absent), 'cell has', 'cells have')} no row in {table.label}: {listing(absent, 3)}."
        table.log.note(remark("unmatched", text))
    cells.note_extra("left_out", "left out for lack of a barcode")
    colours = cells.colours(_type_header(cells.other_columns, columns))
    return replace(with_receipt(data, table), colours=colours or data.colours)


def with_receipt(data: Barcodes, table: Table) -> Barcodes:
    return replace(data, notes=(*data.notes, *table.notes), receipt=(*data.receipt, *table.receipt))


def with_columns(data: Barcodes, table: Table, headers: Iterable[str], rows: Ints, columns: Columns) -> Barcodes:
    """`data` with the given columns; `rows` holds each cell's row in `table`, or -1."""
    headers = list(headers)
    type_header = _type_header(headers, columns)
    table.assign_role("per cell", [header for header in headers if header != type_header])
    variables = {}
    for header in headers:
        if header == type_header:
            variables["type"] = ("cell", read_types(table, header, rows))
        else:
            taken = {"cell", "type", *variables, *headers} - ({header} - {"cell", "type"})
            variables[_variable_name(header, taken)] = ("cell", _values(table, header)[rows])
    return replace(data, cells=data.cells.assign(variables))


def _type_header(headers: list[str], columns: Columns) -> str | None:
    given = (columns or {}).get("type")
    if given in headers:
        return given
    keys = map(header_key, TYPE_HEADERS if given is None else [given])
    return next((header for key in keys for header in headers if header_key(header) == key), None)


def _variable_name(header: str, taken: set[str]) -> str:
    """A name that a saved file can hold, in which "/" parts the groups."""
    name = header.replace("/", "_")
    while name in taken:
        name += "_"
    return name


def _values(table: Table, header: str) -> NDArray[Any]:
    """Numbers if the column is a measure, else names; with one more entry, for a cell that has no row."""
    if header_key(header) not in _LABEL_KEYS and table.frame[header].dtype.name not in ("category", "bool"):
        try:
            return np.append(table.checked(header, table.plain_numbers(header), blank=True), np.nan)
        except InputError:
            pass  # a column of labels
    return np.append(table.names(header, blank=True), np.array([""], dtype=object))
