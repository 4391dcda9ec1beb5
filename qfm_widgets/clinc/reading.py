"""Wide and long tables, matrices and AnnData become `Counts`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core import InputError, Note, check_choice, listing, look_alike, remark
from ..io import Table, as_anndata, read_table, slot
from ..io.entries import BLANKS, as_name, as_number, header_key
from .counts import MAX_TYPES, Column, Counts, check_size

LAYOUTS = ("wide", "long", "transposed")
_CLONE = ("clone id", "clones", "barcode", "barcodes", "lineage", "lineage id", "clone barcode")
_TYPE = ("cell type", "state_info", "state", "fate", "annotation", "cluster")
_COUNT = ("count", "counts", "cells", "n cells", "cell count", "n", "freq")
_ROW_NAMES = ("", "id", "index", "name", "unnamed0")
_TOTALS = ("total", "totals", "sum", "grandtotal")


def read(
    counts: Any,
    *,
    layout: str | None = None,
    columns: dict[str, str] | None = None,
    types: Sequence[str] | None = None,
) -> Counts:
    """Check clone counts once, for use in several analyses. `infer` describes the arguments.

    >>> read({"cell": [1, 2, 3, 4], "clone": ["x", "x", "x", "y"], "type": ["A", "B", "B", "C"]})
    <Counts: 2 clones in 3 types>
    """
    check_choice("layout", layout, [None, *LAYOUTS])
    columns = columns or {}
    for role in columns:
        check_choice("columns", role, ["clone", "type", "count"])
    if isinstance(counts, Counts):
        return counts
    if sparse.issparse(counts) or isinstance(counts, np.ndarray):
        return _from_matrix(counts.T if layout == "transposed" else counts, types)
    if types is not None:
        raise InputError("types= names the columns of a bare matrix. To choose among types, use include=.")
    if (adata := as_anndata(counts)) is not None:
        return _from_anndata(adata, columns)
    table = read_table(counts, label="counts")
    layout = layout or _layout_of(table, columns)
    if layout == "long":
        return _from_long(table, columns)
    if layout == "transposed":
        return _from_wide(table.transposed(), None, named=True)
    return _from_wide(table, table.find("clone", *_CLONE, given=columns.get("clone")))


def _from_matrix(matrix: Any, types: Sequence[str] | None) -> Counts:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not min(matrix.shape):
        raise InputError("counts must be a matrix of numbers, with a row for each clone and a column for each type.")
    names = [as_name(name) for name in (range(matrix.shape[1]) if types is None else types)]
    if len(set(names)) != len(names) or len(names) != matrix.shape[1]:
        raise InputError(
            f"types must hold a different name for each of the matrix's {matrix.shape[1]:,} columns. "
            "If its rows are the types, pass layout='transposed'."
        )
    return _counts_of(matrix, names)


def _counts_of(matrix: Any, types: Sequence[str], clones: Any = None, notes: Sequence[Note] = ()) -> Counts:
    check_size(*matrix.shape)
    columns = (row.toarray() for row in sparse.csr_array(matrix.T)) if sparse.issparse(matrix) else np.asarray(matrix).T
    by_type = {name: Column.of(name, values) for name, values in zip(types, columns, strict=True)}
    return Counts.of(by_type, matrix.shape[0], clones, notes)


def _holds_words(table: Table, column: str) -> bool:
    """A column of counts with one typo in it is not a column of names."""
    if pd.api.types.is_any_real_numeric_dtype(table.frame[column]):
        return False
    head = [str(cell) for cell in table.frame[column].head(200)]
    return 2 * sum(as_number(cell, ".") is None and as_number(cell, ",") is None for cell in head) > len(head)


def _layout_of(table: Table, columns: dict[str, str]) -> str:
    first, wide = table.columns[0], len(table.columns) > len(table) + 1
    if wide and len(table.columns) > MAX_TYPES + 1:
        return "transposed"
    clone = table.find("clone", *_CLONE, given=columns.get("clone"))
    kind = table.find("type", *_TYPE, given=columns.get("type"))
    if kind is not None:
        return "transposed" if kind == first and clone is None and wide else "long"
    if wide and clone is None and _holds_words(table, first):
        raise table.error("it has more columns than rows. Say with layout='wide' or 'transposed' where the clones are.")
    return "wide"


def _from_wide(table: Table, clone: str | None, named: bool = False) -> Counts:
    first = table.columns[0]
    if clone is None and (named or header_key(first) in _ROW_NAMES or _holds_words(table, first)):
        clone = first
    totals = [name for name in table.columns if header_key(name) in _TOTALS]
    types = [name for name in table.columns if name != clone and name not in totals]
    check_size(len(table), len(types))
    if len(types) < 3:
        raise table.error(
            f"CLiNC needs at least three cell types, and the columns are {listing(table.columns)}. "
            "For a table with a row for each cell, pass columns={'clone': ..., 'type': ...}."
        )
    notes, by_type, blanks = [*table.notes], {}, 0
    notes += [remark("left_out", f"The column {name!r} is not a cell type and was left out.") for name in totals]
    for name in types:
        if _holds_words(table, name):
            raise table.error(
                "it holds text, not counts. Delete it, or if it names each row's cell type, "
                "pass columns={'clone': ..., 'type': ...}.",
                column=name,
            )
        values = table.numbers(name, blank=True, minimum=0)
        if (
            clone is None
            and len(values) > 20
            and np.ptp(values) == len(values) - 1
            and (np.diff(np.sort(values)) == 1).all()
        ):
            raise table.error(f"it numbers the rows. Pass columns={{'clone': {name!r}}}.", column=name)
        blanks += int(np.isnan(values).sum())
        by_type[name] = Column.of(name, np.nan_to_num(values))
    notes += [remark("codes", f"{blanks:,} empty entries were read as no cells.")] * bool(blanks)
    clones = None if clone is None else table.names(clone, unique=True)
    return Counts.of(by_type, len(table), clones, notes)


def _check_spelling(table: Table, column: str, types: np.ndarray) -> None:
    if alike := look_alike(types):
        problem = f"{listing(alike)} look like spellings of one type. Make them the same, or clearly different."
        raise table.error(problem, column=column)


def _from_long(table: Table, columns: dict[str, str], per_cell: bool = False) -> Counts:
    clone, kind = table.column("clone", *_CLONE, columns=columns), table.column("type", *_TYPE, columns=columns)
    count = None if per_cell else table.find(*_COUNT, given=columns.get("count"))
    (rows, clones), (cols, types) = table.levels(clone), table.levels(kind)
    # R and pandas write NA for a cell without a barcode. Read as a name, those cells would form one huge clone.
    known = ~pd.Index(clones).str.casefold().isin(BLANKS)[rows] & (types != "")[cols]
    if not known.any():
        raise table.error("no row has both a clone and a cell type.")
    cells = np.ones(known.sum()) if count is None else table.rows(known).numbers(count, minimum=0)
    (rows, used_clones), (cols, used_types) = pd.factorize(rows[known]), pd.factorize(cols[known])
    check_size(len(used_clones), len(used_types))
    _check_spelling(table, kind, types[used_types])
    matrix = sparse.coo_array((cells, (rows, cols))).tocsc()
    others = [name for name in table.columns if name not in (clone, kind, "")]
    if count is None and not per_cell and matrix.nnz == len(cells) and table.find("cell", "cell id") is None:
        for name in others:
            if not _holds_words(table, name):
                problem = f"this may be the number of cells. Pass columns={{'count': {name!r}}}, or delete it."
                raise table.error(problem, column=name)
    notes = [
        *table.notes,
        *[remark("left_out", f"{(~known).sum():,} rows with no clone or no type were left out.")] * (not known.all()),
    ]
    return _counts_of(matrix, types[used_types].tolist(), clones[used_clones], notes)


def _from_anndata(adata: Any, columns: dict[str, str]) -> Counts:
    obs = read_table(adata.obs, label="obs")
    key = columns.get("clone", "X_clone")
    if key not in adata.obsm and obs.find("clone", *_CLONE, given=columns.get("clone")):
        return _from_long(obs, columns, per_cell=True)
    membership = sparse.csr_array(slot(adata, "obsm", key))
    kind = obs.column("type", "state_info", *_TYPE, columns=columns)
    codes, names = obs.levels(kind)
    typed = np.flatnonzero((names != "")[codes])
    if not len(typed):
        raise obs.error("no cell has a type.")
    cols, used = pd.factorize(codes[typed])
    check_size(membership.shape[1], len(used))
    _check_spelling(obs, kind, names[used])
    of_type = sparse.csr_array((np.ones(len(typed)), (typed, cols)), shape=(len(codes), len(used)))
    notes = [remark("left_out", f"{len(codes) - len(typed):,} cells with no type were left out.")] * (
        len(typed) < len(codes)
    )
    return _counts_of(membership.T @ of_type, names[used].tolist(), notes=notes)
