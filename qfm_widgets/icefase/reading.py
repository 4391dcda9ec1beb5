"""Trees and cell types, checked and matched by name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ..core import InputError, Note, counted, input_repr, is_simulated, listing, remark
from ..io import Table, TableLike, as_anndata, check_roles
from ..io.cell_table import TYPE_HEADERS, CellTable, match_cells, open_cells, read_types
from ..io.table import Columns
from ..tree import Tree, TreeLike, as_tree
from .draws import Draws
from .result import IceFaseResult

NO_UNIT = "tree's unit"  # a bare tree may be in days, minutes or divisions


@dataclass(frozen=True, eq=False, repr=False)
class Inputs:
    """What `read` returns, and `infer` takes as it is."""

    trees: tuple[Tree, ...]
    types: tuple[xr.DataArray, ...]  # for each tree, in the order of its leaves; "" where a cell has none
    draws: tuple[Draws | None, ...]  # for each tree; None for a bare one
    time_unit: str
    simulated: bool
    notes: tuple[Note, ...]
    receipt: tuple[str, ...] = ()
    colours: Mapping[str, str] = field(default_factory=dict)

    def summary(self) -> str:
        cells = counted(sum(tree.n_leaves for tree in self.trees), "cell")
        types = counted(len({name for types in self.types for name in types.to_numpy() if name}), "type")
        return f"{cells} of {types} in {counted(len(self.trees), 'tree')}"

    def __repr__(self) -> str:
        return input_repr(f"<Inputs: {self.summary()}>", self.receipt, self.notes)


def read(
    tree: TreeLike | Sequence[TreeLike],
    types: TableLike | Sequence[TableLike] = None,
    *,
    root_time: float | None = None,
    timed: bool = False,
    columns: dict[str, str] | None = None,
) -> Inputs:
    """Which type is each cell of the tree? Match trees and cell types by name, and show what was understood.

    Parameters
    ----------
    tree : tree or list of trees
        A time-scaled tree in any form that `qw.tree.as_tree` takes, or a list of replicates.
    types : table or list of tables, optional
        The columns `cell` and `type`, in one table for all trees or in one for each. It may be left out if the
        tree carries types, as a Phylotime result or a TreeData does.
    root_time : float, optional
        The time of the root, in place of the length of the root edge.
    timed : bool
        Your word that the branch lengths are times, although the tips are far from level.
    columns : dict, optional
        Your own headers for the roles "cell" and "type".

    Returns
    -------
    Inputs
        What `infer` takes: the `trees`, their leaves' `types` ("" where a cell has none), the `time_unit`, the
        `notes` and a `receipt`.

    Examples
    --------
    >>> read("((a:1,b:1):1,c:2):1;", {"cell": ["a", "b", "c"], "type": ["neuron", "glia", "skin"]})
    <Inputs: 3 cells of 3 types in 1 tree>
      tree: 3 cells, from time 1 to 3
      types: 3 rows of 2 columns
      columns: cell = 'cell'; type = 'type'
    """
    check_roles(columns, ("cell", "type"))
    if isinstance(tree, IceFaseResult | Inputs):
        if types is None:
            return _as_read(tree, root_time)
        sources: list[Any] = list(tree.trees)
        units = {tree.time_unit}
    else:
        sources = list(tree) if isinstance(tree, list | tuple) else [tree]
        units = {getattr(getattr(source, "fate_map", source), "time_unit", NO_UNIT) for source in sources}
        units = units - {NO_UNIT} or units
    tables = list(types) if isinstance(types, list | tuple) else [types] * len(sources)
    if not sources or len(tables) != len(sources):
        raise InputError(
            f"You gave {counted(len(sources), 'tree')} and {counted(len(tables), 'table')} of types. Give at least one "
            "tree, and one table of cells and their types for each tree or one for all."
        )
    if len(units) > 1:
        raise InputError(f"The replicates have different units of time: {listing(sorted(units))}.")
    is_shared = len(sources) > 1 and types is not None and not isinstance(types, list | tuple)
    replicates = [
        _read_one(source, table, root_time, timed, columns, is_shared)
        for source, table in zip(sources, tables, strict=True)
    ]
    inputs = replace(replicates[0] if len(replicates) == 1 else _together(replicates), time_unit=units.pop())
    return replace(inputs, draws=tree.draws) if isinstance(tree, IceFaseResult | Inputs) else inputs


def _as_read(earlier: IceFaseResult | Inputs, root_time: float | None) -> Inputs:
    return Inputs(
        trees=tuple(tree.with_root_time(root_time) for tree in earlier.trees),
        types=earlier.types,
        draws=earlier.draws,
        time_unit=earlier.time_unit,
        simulated=earlier.simulated,
        notes=earlier.input_notes if isinstance(earlier, IceFaseResult) else earlier.notes,
        receipt=earlier.receipt,
        colours=earlier.colours,
    )


def _together(replicates: list[Inputs]) -> Inputs:
    numbered = list(enumerate(replicates, 1))
    return Inputs(
        trees=tuple(one.trees[0] for one in replicates),
        types=tuple(one.types[0] for one in replicates),
        draws=tuple(one.draws[0] for one in replicates),
        time_unit=replicates[0].time_unit,
        simulated=any(one.simulated for one in replicates),
        notes=tuple(note.about(f"Replicate {number}") for number, one in numbered for note in one.notes),
        receipt=tuple(f"replicate {number}, {line}" for number, one in numbered for line in one.receipt),
        colours={name: colour for one in reversed(replicates) for name, colour in one.colours.items()},
    )


def _read_one(
    source: TreeLike, types: TableLike, root_time: float | None, timed: bool, columns: Columns, is_shared: bool
) -> Inputs:
    """One replicate. A table that `is_shared` with others is expected to hold cells that this tree lacks."""
    is_file = isinstance(source, os.PathLike) or (isinstance(source, str) and os.path.isfile(source))
    label = Path(source).name if is_file else "tree"
    if (adata := as_anndata(source)) is not None:
        source = adata
    tree = as_tree(source, root_time=root_time)
    tree_notes = tree.require_timed(timed)
    table, adata = open_cells(_own_types(source) if types is None else types, "types")
    cells = match_cells(table, adata, tree.leaf_names, "the tree", columns)
    column = _type_column(table, cells, columns)
    labels = read_types(table, column, cells.rows)
    if len(untyped := tree.leaf_names[labels == ""]):
        text = f"Left out {counted(len(untyped), 'cell')} of the tree with no type: {listing(untyped, 3)}."
        table.log.note(remark("left_out", text))
    if not is_shared:
        cells.note_extra("unmatched", "not in the tree")
    span = f"{label}: {counted(tree.n_leaves, 'cell')}, from time {tree.time[0]:.4g} to {tree.sampling_time:.4g}"
    return Inputs(
        trees=(tree,),
        types=(xr.DataArray(labels, {"cell": tree.leaf_names}, name="type"),),
        draws=(Draws.held_by(source, tree),),
        time_unit=NO_UNIT,
        simulated=is_simulated(source) or is_simulated(types),
        notes=(*tree_notes, *table.notes),
        receipt=(span, *table.receipt),
        colours=cells.colours(column) or getattr(source, "colours", {}),
    )


def _own_types(source: Any) -> TableLike:
    """The types that a TreeData, a simulated run, a Phylotime result or a Cassiopeia tree carries."""
    if as_anndata(source) is not None:
        return source
    for name in ("types", "cells", "cell_meta"):
        if isinstance(table := getattr(source, name, None), xr.DataArray | xr.Dataset | pd.DataFrame) and len(table):
            return table
    raise InputError("The cells' types are needed. Pass a table with the columns 'cell' and 'type' after the tree.")


def _type_column(table: Table, cells: CellTable, columns: Columns) -> str:
    if len(cells.other_columns) == 1 and "type" not in (columns or {}):
        return cells.other_columns[0]
    return table.column(*TYPE_HEADERS, columns=columns)
