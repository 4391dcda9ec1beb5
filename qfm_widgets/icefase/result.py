"""The result of ICE-FASE."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, Note, Result, check_count, listing, natural_order
from ..tree import Tree, TreeLike, as_tree
from .fase import separations
from .lineage import Lineage, node_states, observed_fates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IceFaseResult(Result):
    """A fate map inferred from one or more cell trees.

    `states` has a row for each progenitor: `fates`, `parent`, `commitment_time`, `population_size`, `sampled_cells`,
    `pscov`, `undersampled`, `n_ice` and `mean_ice_time`. The default method adds `support`, the 90% intervals
    `time_low`, `time_high`, `size_low` and `size_high`, `sampling_fraction`, `doubling_time`, and `lower_bound`, which
    is true where the data show only that the state was still uncommitted at `time_low`. The paper's method adds
    `time_from_parent`, true where the ICEs were too early or absent and the parent's time was taken.
    """

    kind = "icefase"
    states: xr.Dataset
    edges: xr.Dataset  # (edge): source, target, committed_edges, bias; by the default method bias_low, bias_high
    topology: Tree  # named by state; a progenitor lies at its commitment time, a type at the sampling time
    distances: xr.DataArray  # (type_a, type_b), with the coordinate n_fase
    ices: xr.Dataset  # (ice): state, time, replicate (from 0), node (of that replicate's tree)
    trees: tuple[Tree, ...]  # as they were given
    types: tuple[xr.DataArray, ...]  # for each tree, its leaves' types; "" where a cell has none
    time_unit: str
    input_notes: tuple[Note, ...] = ()  # those of `notes` that concern the reading, and outlive a refit

    @property
    def all_types(self) -> list[str]:
        """Every type among the cells, included in the map or not."""
        return natural_order(name for types in self.types for name in set(types.to_numpy()) if name)

    def assign(self, tree: TreeLike = None, *, replicate: int = 0) -> xr.Dataset:
        """For each `node` of a tree of a replicate's cells (by default its own): `state`, `is_ice` and `is_fase`.

        A node with no cell of an included type below it has the state "".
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

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "states": self.states.to_dataframe().reset_index(),
            "edges": self.edges.to_dataframe().reset_index(drop=True),
            "distances": self.distances.to_dataframe().reset_index(),
            "ices": self.ices.to_dataframe().reset_index(drop=True),
        }

    def summary(self) -> str:
        replicates = f", {len(self.trees)} replicates" if len(self.trees) > 1 else ""
        return (
            f"{self.topology.n_leaves} types, {self.states.sizes['state']} progenitor states{replicates}, "
            f"{self.settings['method']} method"
        )
