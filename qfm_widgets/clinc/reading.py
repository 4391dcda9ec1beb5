"""Wide and long tables, matrices and AnnData become `Counts`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core import Bools, Floats, InputError, Ints, Names, check_choice, counted, is_simulated, remark
from ..io import SAMPLE_ROLES, Table, TableLike, as_anndata, check_roles, colours_of, read_table, slot
from ..io.cell_table import CELL_HEADERS
from ..io.entries import as_name
from ..io.labels import check_spelling, clone_levels, type_levels
from ..io.table import Columns
from .counts import MAX_TYPES, Counts, by_column, check_size
from .design import design_of
from .experiment import from_animals, from_samples, is_list_of_tables
from .wide import CLONE_HEADERS, counts_from, read_wide

LAYOUTS = ("wide", "long", "transposed")
_TYPE_HEADERS = ("type", "cell type", "state_info", "state", "fate", "annotation", "cluster")
_COUNT_HEADERS = ("count", "counts", "cells", "n cells", "cell count", "n", "freq")


def read(
    counts: Any,
    *,
    samples: TableLike = None,
    by: str | None = None,
    layout: str | None = None,
    columns: dict[str, str] | None = None,
    types: Sequence[str] | None = None,
) -> Counts:
    """How many cells of each type does each clone have? Read and check the counts, and show what was understood.

    Totals and averages, row numbers, and placeholders such as `-1` or `unassigned` are left out.

    Parameters
    ----------
    counts : table, matrix, AnnData, or a list of them
        A row for each clone and a column for each type; or a row for each cell, with `clone` and `type`; or a row
        for each clone and type, with its `count`. An AnnData has its clones in `obs` or in `obsm["X_clone"]`.
        Columns for the `animal`, `time` and `condition` are kept. A list holds one table for each animal.
    samples : table, optional
        A sample sheet, with `sample` and `type`, and any of `animal`, `time` and `condition`. The columns of
        `counts` are then samples.
    by : str, optional
        A further column, such as the tissue, whose groups are to be kept apart.
    layout : {"wide", "long", "transposed"}, optional
        Which of these it is, where the table leaves it unclear. "transposed" has a row for each type.
    columns : dict, optional
        Your own headers for the roles "clone", "type", "count", "sample", "animal", "time" and "condition".
    types : list of str, optional
        The names of the columns of a bare matrix.

    Returns
    -------
    Counts
        What `infer` takes: the sparse `matrix` of cells, its `types` and `clones`, the `notes` and a `receipt`.

    Examples
    --------
    >>> read({"cell": [1, 2, 3, 4], "clone": ["x", "x", "x", "y"], "type": ["A", "B", "B", "C"]})
    <Counts: 2 clones in 3 types>
      counts: 4 rows of 3 columns
      columns: clone = 'clone'; type = 'type'; cell = 'cell'
      read as: each row as one cell
    """
    check_choice("layout", layout, [None, *LAYOUTS])
    check_roles(columns, ["clone", "count", *SAMPLE_ROLES])
    if samples is not None:
        return from_samples(counts, samples, columns, by, layout)
    if isinstance(counts, Counts):
        return counts
    if is_list_of_tables(counts):
        within = None if by == "animal" else by  # the list itself says which animal is which
        tables = [read(one, by=within, layout=layout, columns=columns, types=types) for one in counts]
        return from_animals(counts, tables)
    if sparse.issparse(counts) or isinstance(counts, np.ndarray):
        return _from_matrix(counts.T if layout == "transposed" else counts, types)
    if types is not None:
        raise InputError("types= names the columns of a bare matrix. To choose among types, use include=.")
    if (adata := as_anndata(counts)) is not None:
        return _from_anndata(adata, columns, by)
    table = read_table(counts, label="counts")
    layout = layout or _layout_of(table, columns)
    if layout == "long":
        checked = _from_long(table, columns, by)
    elif layout == "transposed":
        checked = read_wide(table.transposed(), {"clone": ""})
    else:
        checked = read_wide(table, columns, by)
    return replace(checked, simulated=is_simulated(counts))


def _from_matrix(matrix: Any, types: Sequence[str] | None) -> Counts:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not min(matrix.shape):
        raise InputError("counts must be a matrix of numbers, with a row for each clone and a column for each type.")
    n_clones, n_types = matrix.shape
    names = [as_name(name) for name in (range(n_types) if types is None else types)]
    if len(set(names)) != len(names) or len(names) != n_types:
        raise InputError(
            f"types must hold a different name for each of the matrix's {n_types:,} columns. "
            "If its rows are the types, pass layout='transposed'."
        )
    receipt = f"counts: a matrix with {counted(n_clones, 'clone')} in its rows and {n_types} types in its columns"
    return replace(Counts.of(by_column(matrix, names), n_clones), receipt=(receipt,))


def _layout_of(table: Table, columns: Columns) -> str:
    first = table.first_column_of_data
    has_many_columns = len(table.columns) - table.columns.index(first) > len(table) + 1
    if has_many_columns and len(table.columns) > MAX_TYPES + 1:
        return "transposed"
    clone = table.find(*CLONE_HEADERS, given=(columns or {}).get("clone"))
    kind = table.find(*_TYPE_HEADERS, given=(columns or {}).get("type"))
    if kind is not None:
        return "transposed" if kind == first and clone is None and has_many_columns else "long"
    if has_many_columns and clone is None and table.holds_words(first):
        raise table.error("it has more columns than rows. Say with layout='wide' or 'transposed' where the clones are.")
    return "wide"


def _from_long(table: Table, columns: Columns, by: str | None, is_per_cell: bool = False) -> Counts:
    clone_column = table.column(*CLONE_HEADERS, columns=columns)
    type_column = table.column(*_TYPE_HEADERS, columns=columns)
    cells = None if is_per_cell else _cells_in_rows(table, clone_column, type_column, columns)
    clone, clones = clone_levels(table, clone_column, None if cells is None else np.nan_to_num(cells))
    kind, types = type_levels(table, type_column)
    known = (clones != "")[clone] & (types != "")[kind]
    if not known.any():
        raise table.error("no row has both a clone and a cell type.")
    if not known.all():
        text = f"Left out {counted((~known).sum(), 'row')} with no clone or no type."
        table.log.note(remark("left_out", text))
    if cells is None:
        table.log.explain("each row as one cell")
        cells = np.ones(known.sum(), np.float32)
    else:
        cells = table.rows(known).checked(table.log.roles["count"][0], cells[known], blank=False)
    clone, clones = _renumbered(clone, clones, known)
    kind, types = _renumbered(kind, types, known)
    design = design_of(table, columns, by, taken=[clone_column, type_column])
    if design is not None:
        clone, clones, design = design.rows(known).split(clone, clones)
    check_size(len(clones), len(types))
    check_spelling(table, type_column, types)
    matrix = sparse.coo_array((cells, (clone, kind))).tocsc()
    if matrix.nnz == len(cells) and not is_per_cell and not {"count", "cell"} & set(table.log.roles):
        _refuse_unnamed_counts(table, [clone_column, type_column, *(design.labels if design else ())])
    return counts_from(table, by_column(matrix, types.tolist()), len(clones), clones, design)


def _renumbered(codes: Ints, names: Names, used: Bools) -> tuple[Ints, Names]:
    """The codes of the used rows, and only the names that they have."""
    codes, kept = pd.factorize(codes[used])
    return codes.astype(np.int32), names[kept]


def _cells_in_rows(table: Table, clone_column: str, type_column: str, columns: Columns) -> Floats | None:
    """The number of cells that each row stands for, NaN where it is blank; None if each row is one cell."""
    column = table.find(*_COUNT_HEADERS, given=(columns or {}).get("count"))
    cell_column = table.find(*(header for header in CELL_HEADERS if header != "cells"))
    if cell_column is not None:
        table.assign_role("cell", [cell_column])
    if column is None:
        return None
    if "count" not in (columns or {}) and _has_a_row_for_each_cell(
        table, cell_column, [clone_column, type_column], column
    ):
        text = (
            f"Each row is one cell, so the column {column!r} was not used. "
            f"If it is the number of cells in a row, pass columns={{'count': {column!r}}}."
        )
        table.log.note(remark("layout", text))
        return None
    table.assign_role("count", [column])
    return table.numbers(column, blank=True, minimum=0)


def _has_a_row_for_each_cell(table: Table, cell_column: str | None, keys: list[str], count_column: str) -> bool:
    """Whether the rows are named cells, or the count is the number of rows of the clone, as dplyr's add_count adds."""
    if cell_column is not None and table.frame[cell_column].is_unique:
        return True
    head = table.rows(slice(10_000))
    if not head.frame.duplicated(keys).any():
        return False
    if table.columns[0] == "" and table.holds_words("") and table.frame[""].is_unique:
        return True
    counts = table.plain_numbers(count_column)
    for grouping in (keys[:1], keys):
        group = table.frame.groupby(grouping, dropna=False, observed=True, sort=False).ngroup().to_numpy()
        if (np.bincount(group)[group] == counts).all():
            return True
    return False


def _refuse_unnamed_counts(table: Table, keys: list[str]) -> None:
    """With one row for each clone and type, a further column of numbers is likely to hold the counts."""
    for name in table.columns:
        if name not in (*keys, "") and not table.holds_words(name):
            problem = f"this may be the number of cells. Pass columns={{'count': {name!r}}}, or delete it."
            raise table.error(problem, column=name)


def _from_anndata(adata: Any, columns: Columns, by: str | None) -> Counts:
    obs = read_table(adata.obs.reset_index(drop=True), label="obs", header=False)  # its rows must stay those of obsm
    key = (columns or {}).get("clone", "X_clone")
    if key not in adata.obsm and obs.find(*CLONE_HEADERS, given=(columns or {}).get("clone")):
        checked = _from_long(obs, columns, by, is_per_cell=True)
    else:
        obs.log.explain(f"the columns of obsm[{key!r}] as the clones")
        checked = _from_membership(obs, sparse.csr_array(slot(adata, "obsm", key)), columns, by)
    return replace(checked, colours=colours_of(adata, obs.log.roles["type"][0]))


def _from_membership(obs: Table, membership: sparse.csr_array, columns: Columns, by: str | None) -> Counts:
    """`membership` is (cell, clone), as CoSpar keeps it."""
    column = obs.column("type", "state_info", *_TYPE_HEADERS, columns=columns)
    kind, types = type_levels(obs, column)
    typed = (types != "")[kind]
    if not typed.any():
        raise obs.error("no cell has a type.")
    if not typed.all():
        obs.log.note(remark("left_out", f"Left out {counted((~typed).sum(), 'cell')} with no type."))
    kind, types = _renumbered(kind, types, typed)
    check_size(membership.shape[1], len(types))
    check_spelling(obs, column, types)
    of_type = sparse.csr_array((np.ones(len(kind)), (np.flatnonzero(typed), kind)), shape=(len(obs), len(types)))
    design = design_of(obs, columns, by, taken=[column])
    clones = None
    if design is not None:
        cell, clone = membership.nonzero()
        names = np.array([f"row {number + 1}" for number in range(membership.shape[1])], dtype=object)
        row, clones, design = design.rows(cell).split(clone, names)
        membership = sparse.csr_array((membership[cell, clone], (cell, row)), shape=(len(obs), len(clones)))
    return counts_from(obs, by_column(membership.T @ of_type, types.tolist()), membership.shape[1], clones, design)
