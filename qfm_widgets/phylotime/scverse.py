"""A result's trees in the user's AnnData, under pycea's conventions."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..core import InputError, counted, listing
from ..core.errors import missing_extra
from ..io import as_anndata
from ..io.entries import as_name
from ..tree import Tree, to_graph
from ..tree.forest import clade

if TYPE_CHECKING:
    from .result import PhylotimeResult

DEFAULT_KEY = "phylotime"


def as_treedata(result: "PhylotimeResult", source: Any, fate_map: Any, key: str | None) -> Any:
    try:
        from treedata import TreeData
    except ImportError as error:
        raise missing_extra("TreeData", "scverse") from error
    adata = _own_cells(result) if source is None else _copy_of(source)
    graphs = _graphs(result, adata.obs_names, fate_map, key)
    if taken := sorted(graphs.keys() & getattr(adata, "obst", {}).keys()):
        raise InputError(f"The TreeData already has a tree called {listing(taken)}. Name the new ones with key=.")
    adata.uns.setdefault("default_depth", "time")
    if isinstance(adata, TreeData):
        adata.obst.update(graphs)
        return adata
    label = "tree"
    while label in adata.obs:  # the user's own column stays
        label = f"{DEFAULT_KEY}_{label}"
    return TreeData(adata, obst=graphs, label=label)


def node_states(fate_map: Any, tree: Tree) -> dict[str, np.ndarray]:
    """Each node's `state` in a fate map, and whether it `is_ice`, by the replicate that has the tree's cells."""
    if not hasattr(fate_map, "ices"):
        raise InputError(f"fate_map must be a result of qw.icefase.infer, not a {type(fate_map).__name__}.")
    shared = [types.indexes[types.dims[0]].isin(tree.leaf_names).sum() for types in fate_map.types]
    nodes = fate_map.assign(tree, replicate=shared.index(max(shared)))
    return {name: nodes[name].to_numpy() for name in ("state", "is_ice")}


def _own_cells(result: "PhylotimeResult") -> Any:
    from anndata import AnnData

    names = pd.Index(result.tree.leaf_names, dtype=object)
    characters = result.character_matrix().reindex(names).astype(str).astype("category")
    obs = pd.DataFrame({name: values.to_numpy() for name, values in result.cells.items()}, result.cell_names)
    return AnnData(obs=obs.reindex(names), obsm={"characters": characters})


def _copy_of(source: Any) -> Any:
    adata = as_anndata(source)
    if adata is None:
        raise InputError(f"adata must be an AnnData, a TreeData or the path of one, not a {type(source).__name__}.")
    if adata.obs_names.has_duplicates:
        repeated = adata.obs_names[adata.obs_names.duplicated()].unique()
        raise InputError(f"The AnnData has more than one cell called {listing(repeated)}.")
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def _graphs(result: "PhylotimeResult", obs_names: pd.Index, fate_map: Any, key: str | None) -> dict[str, Any]:
    """A graph for each clone that has cells among `obs_names`. An ancestor is named by its row in `result.nodes`."""
    tree = result.tree
    columns = {str(name): values.to_numpy() for name, values in result.nodes.items()}
    if fate_map is not None:
        columns |= node_states(fate_map, tree)
    rows = pd.Series(np.arange(len(obs_names)), [as_name(name) for name in obs_names])
    rows = rows[~rows.index.duplicated()].reindex(tree.leaf_names, fill_value=-1).to_numpy()
    _check_overlap(tree, rows >= 0, obs_names)
    prefix = "node"
    while obs_names.str.fullmatch(rf"{prefix}\d+").any():
        prefix += "_"
    names = np.array([f"{prefix}{node}" for node in range(len(tree.parent))], dtype=object)
    names[tree.leaves] = obs_names.to_numpy()[rows]
    is_kept = np.zeros(len(names), dtype=bool)
    is_kept[tree.leaves[rows >= 0]] = True
    numbered = replace(tree, names=np.arange(len(names)).astype(str).astype(object))
    graphs = {}
    for name, root in zip(_keys(result, key), result.clones["node"].to_numpy(), strict=True):
        kept = root + np.flatnonzero(is_kept[root : tree.end[root]])
        if not len(kept):
            continue
        part = clade(numbered, root).subtree(numbered.names[kept])
        nodes = part.names.astype(int)
        depth = part.path_sums(np.ones(len(nodes))).astype(int) - 1
        values = {column: whole[nodes] for column, whole in columns.items()}
        graphs[name] = to_graph(replace(part, names=names[nodes]), depth=depth, **values)
    return graphs


def _keys(result: "PhylotimeResult", key: str | None) -> list[str]:
    clones = result.clones["clone"].to_numpy().tolist()
    if len(clones) == 1:
        return [key or DEFAULT_KEY]
    # In a saved file, "/" parts the groups; its look-alike keeps two clones' names apart.
    return [(f"{key}_{clone}" if key else str(clone)).replace("/", "∕") for clone in clones]


def _check_overlap(tree: Tree, is_present: np.ndarray, obs_names: pd.Index) -> None:
    if not is_present.any():
        raise InputError(
            f"No cell of the tree ({listing(tree.leaf_names, 2)}) is in the AnnData ({listing(obs_names, 2)}). "
            "Use the same cell names in both."
        )
    if len(lost := tree.leaf_names[~is_present]):
        cells = counted(len(lost), "cell that is", "cells that are")
        warnings.warn(f"Pruned {cells} not in the AnnData: {listing(lost, 3)}.", stacklevel=5)
