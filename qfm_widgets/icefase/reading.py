"""Trees and cell types, checked and matched by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import InputError, Note, is_simulated, listing, remark
from ..io import TableLike, as_anndata, read_table
from ..tree import Tree, TreeLike, as_tree
from .result import IceFaseResult


@dataclass(frozen=True)
class Inputs:
    trees: tuple[Tree, ...]
    types: tuple[xr.DataArray, ...]  # for each tree, in the order of its leaves; "" where a cell has none
    time_unit: str
    simulated: bool
    notes: tuple[Note, ...]


def read_inputs(
    tree: TreeLike | Sequence[TreeLike],
    types: TableLike | Sequence[TableLike],
    root_time: float | None,
    timed: bool,
    columns: dict[str, str] | None,
) -> Inputs:
    if isinstance(tree, IceFaseResult):
        if types is None:
            moved = tuple(one.with_root_time(root_time) for one in tree.trees)
            return Inputs(moved, tree.types, tree.time_unit, tree.simulated, tree.input_notes)
        tree = tree.trees
    sources = list(tree) if isinstance(tree, list | tuple) else [tree]
    tables = list(types) if isinstance(types, list | tuple) else [types] * len(sources)
    if not sources or len(tables) != len(sources):
        raise InputError(
            f"There are {len(sources)} tree(s) and {len(tables)} table(s) of types. Give at least one tree, and one "
            "table of cells and their types for each tree or one for all."
        )
    tables = [_own_types(source) if table is None else table for source, table in zip(sources, tables, strict=True)]
    trees, labels, notes = [], [], []
    for number, (source, table) in enumerate(zip(sources, tables, strict=True), 1):
        one = as_tree(source, root_time=root_time)
        found = list(one.require_timed(timed))
        labels.append(_leaf_types(one, table, columns, found, shared=len(sources) > 1 and table is types))
        trees.append(one)
        notes += [note.about(f"Replicate {number}") if len(sources) > 1 else note for note in found]
    units = {getattr(getattr(source, "fate_map", source), "time_unit", "day") for source in sources}
    if len(units) > 1:
        raise InputError(f"The replicates have different units of time: {listing(sorted(units))}.")
    simulated = any(map(is_simulated, [*sources, *tables]))
    return Inputs(tuple(trees), tuple(labels), units.pop(), simulated, tuple(notes))


def _own_types(source: Any) -> TableLike:
    """The types that a TreeData, a simulated run, a Phylotime result or a Cassiopeia tree carries."""
    if (annotated := as_anndata(source)) is not None:
        return annotated
    for name in ("types", "cells", "cell_meta"):
        if isinstance(table := getattr(source, name, None), xr.DataArray | xr.Dataset | pd.DataFrame) and len(table):
            return table
    raise InputError("The cells' types are needed. Pass a table with the columns 'cell' and 'type' after the tree.")


def _leaf_types(
    tree: Tree, source: TableLike, columns: dict[str, str] | None, notes: list[Note], shared: bool
) -> xr.DataArray:
    annotated = as_anndata(source)
    table = read_table(source if annotated is None else annotated.obs.rename_axis(None), label="types")
    given, first = columns or {}, table.columns[0]
    spellings = ("cell", "cellBC", "cell id", "cell name", "cell barcode")
    cell = table.find(*spellings, given=given.get("cell")) if first or "cell" in given else None
    cell = first if cell is None else cell
    others = [header for header in table.columns if header != cell]
    if len(others) == 1 and "type" not in given:
        kind = others[0]
    else:
        kind = table.column("type", "cell type", "types", columns=columns)
    cells = table.names(cell, unique=True)
    rows = pd.Index(cells, dtype=object).get_indexer(pd.Index(tree.leaf_names, dtype=object))
    if (rows < 0).all():
        raise table.error(
            f"none of its cells ({listing(cells, 2)}) is in the tree ({listing(tree.leaf_names, 2)}). "
            "Use the same cell names in both, or name the column with columns={'cell': ...}."
        )
    labels: NDArray[np.object_] = np.append(table.names(kind, blank=True), np.array([""], dtype=object))[rows]
    notes += table.notes
    if len(untyped := tree.leaf_names[labels == ""]):
        notes.append(
            remark(
                "left_out",
                f"{len(untyped):,} cell(s) of the tree have no type and were left out: {listing(untyped, 3)}.",
            )
        )
    if len(extra := np.delete(cells, rows[rows >= 0])) and not shared:
        notes.append(
            remark("unmatched", f"{len(extra):,} cell(s) of {table.label} are not in the tree: {listing(extra, 3)}.")
        )
    if (labels == "NA").any():
        notes.append(
            remark("codes", "'NA' is taken as the name of a type. If it means unknown, leave it out with include=.")
        )
    return xr.DataArray(labels, {"cell": tree.leaf_names}, name="type")
