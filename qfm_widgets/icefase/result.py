"""The result of ICE-FASE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Bools, InputError, Note, Result, check_count, counted, listing, natural_order
from ..tree import Tree, TreeLike, as_tree
from .draws import Draws
from .fase import separations
from .lineage import Lineage, node_states, observed_fates
from .tables import origin_table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IceFaseResult(Result):
    """A fate map, inferred from one or more trees of cells.

    Attributes
    ----------
    states : xarray.Dataset
        For each progenitor `state`: its `fates` and `parent`; `commitment_time` (in `time_unit`); `population_size`
        and `sampled_cells` (cells); `pscov` and `undersampled`; `n_ice` and `mean_ice_time`. The default method adds
        `support`; the 90% intervals `time_low`, `time_high`, `size_low` and `size_high`; `sampling_fraction`;
        `doubling_time`; `lower_bound`, where only the intervals' low ends mean much; `unresolved`, where the data say
        nothing and the numbers are NaN; and the sampled `progenitors` on the state, if any were named. The paper's
        method adds `time_from_parent`, where the ICEs were too early or absent.
    edges : xarray.Dataset
        For each `edge`: `source`, `target`, `committed_edges` and `bias`, the target's share of the committing cells.
        The default method adds the 90% interval `bias_low` and `bias_high`.
    origins : xarray.Dataset
        For each second `origin`: the `type`, the fates beside which it also arises (`source`) and their
        `source_state`, the `first_source` beside which the map has it, and `p`, corrected for all that were tried.
        It is empty if the map is a tree, and under the paper's method.
    topology : Tree
        The map as a tree, named by state, for drawing. A progenitor lies at its commitment time.
    distances : xarray.DataArray
        By `type_a` and `type_b`, with the number of fate separations `n_fase`.
    ices : xarray.Dataset
        For each inferred commitment event: `state`, `time`, `replicate` (from 0) and the `node` of that tree.
    trees : tuple of Tree
        The trees, as they were given.
    types : tuple of xarray.DataArray
        For each tree, the types of its cells; "" where a cell has none.
    time_unit : str
        The unit of all times.
    """

    kind = "icefase"
    states: xr.Dataset
    edges: xr.Dataset
    origins: xr.Dataset
    topology: Tree
    distances: xr.DataArray
    ices: xr.Dataset
    trees: tuple[Tree, ...]
    draws: tuple[Draws | None, ...]  # for each tree; None for a bare one
    types: tuple[xr.DataArray, ...]
    time_unit: str
    input_notes: tuple[Note, ...] = ()  # those of `notes` that concern the reading, and outlive a refit

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        settings = {"progenitors": [], "clones": "separate", "rng": 0, **fields["settings"]}
        added = {"origins": origin_table(fields["topology"], []), "draws": (None,) * len(fields["trees"])}
        return fields | added | {"settings": settings}

    @property
    def all_types(self) -> list[str]:
        """Every type among the cells, included in the map or not."""
        return natural_order(name for types in self.types for name in set(types.to_numpy()) if name)

    def assign(self, tree: TreeLike = None, *, replicate: int = 0) -> xr.Dataset:
        """In which state was each ancestor in the tree of cells?

        Parameters
        ----------
        tree : tree, optional
            A tree of a replicate's cells; by default its own.
        replicate : int
            Which replicate, from 0.

        Returns
        -------
        xarray.Dataset
            For each `node`: its `state` ("" if no cell of an included type is below it), `is_ice` and `is_fase`.
        """
        replicate = check_count("replicate", replicate, 0, len(self.trees) - 1)
        tree = self.trees[replicate] if tree is None else as_tree(tree)
        types = pd.Index(self.topology.leaf_names, dtype=object)
        labels = self.types[replicate].to_series().reindex(tree.leaf_names).to_numpy(dtype=object)
        codes = types.get_indexer(pd.Index(labels, dtype=object))
        if (codes < 0).all():
            raise InputError(f"The tree's cells ({listing(tree.leaf_names, 2)}) are not those of this fate map.")
        states = node_states(observed_fates(tree, codes, len(types)), types, self.topology)
        lineage = Lineage.of(tree, labels, types)
        is_ice, is_fase = np.zeros((2, len(states)), dtype=bool)
        nodes = lineage.tree.names.astype(np.intp)
        is_ice[nodes[lineage.ices(states[nodes])]] = True
        is_fase[nodes[separations(lineage).nodes]] = True
        columns = {"state": np.append(self.topology.names, "")[states], "is_ice": is_ice, "is_fase": is_fase}
        return xr.Dataset({name: ("node", values) for name, values in columns.items()})

    def of_replicates(self, numbers: Sequence[int], kept: Sequence[Bools] | None = None) -> "IceFaseResult":
        """Some of the trees, and optionally some of the leaves of each, as input for a new fit."""
        trees = []
        types = []
        draws = []
        for place, number in enumerate(numbers):
            cells = np.ones(self.trees[number].n_leaves, dtype=bool) if kept is None else kept[place]
            own = self.draws[number]
            trees.append(self.trees[number].subtree(self.trees[number].leaf_names[cells]))
            types.append(self.types[number][cells])
            draws.append(own and own.of_leaves(cells))
        return replace(self, trees=tuple(trees), types=tuple(types), draws=tuple(draws))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "states": self.states.to_dataframe().reset_index(),
            "edges": self.edges.to_dataframe().reset_index(drop=True),
            **({"origins": self.origins.to_dataframe()} if self.origins.sizes["origin"] else {}),
            "distances": self.distances.to_dataframe().reset_index(),
            "ices": self.ices.to_dataframe().reset_index(drop=True),
        }

    def summary(self) -> str:
        replicates = f", {len(self.trees)} replicates" if len(self.trees) > 1 else ""
        return (
            f"{self.topology.n_leaves} types, {counted(self.states.sizes['state'], 'progenitor state')}{replicates}, "
            f"{self.settings['method']} method"
        )
