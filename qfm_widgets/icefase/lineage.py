"""One replicate: its tree cut to the cells that count, and the types below each node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..core import Bools, Ints, Names
from ..tree import Tree


@dataclass(frozen=True, eq=False)
class Lineage:
    tree: Tree  # without branches of zero length; `names` holds each node's number in the tree that was given
    codes: Ints  # each leaf's position in `types`
    types: pd.Index

    @classmethod
    def of(cls, tree: Tree, leaf_types: Names, types: pd.Index) -> "Lineage":
        codes = types.get_indexer(pd.Index(leaf_types, dtype=object))
        numbered = Tree(tree.parent, tree.time, np.arange(len(tree.parent)).astype(object))
        if (codes < 0).any():
            numbered = numbered.subtree(tree.leaves[codes >= 0].tolist())
        return cls(numbered.collapsed(), codes[codes >= 0], types)

    @cached_property
    def cell_counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.types))

    @cached_property
    def fates(self) -> Bools:
        """(node, type): whether the node has a cell of the type below it."""
        return observed_fates(self.tree, self.codes, len(self.types))

    @cached_property
    def daughters(self) -> tuple[Ints, Ints]:
        """The nodes sorted by their mothers, and where each mother's daughters start among them."""
        return np.argsort(self.tree.parent, kind="stable")[1:], np.append(0, np.cumsum(self.tree.n_children))

    @cached_property
    def _cells_by_type(self) -> list[Ints]:
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.cell_counts)[:-1])

    def joins(self, types: Sequence[int]) -> tuple[Ints, Ints]:
        """The cells of some types, as positions among the leaves, and the common ancestors of neighbouring ones.

        These are the nodes of the tree of those cells alone, each once for every daughter beyond its first.
        """
        cells = np.sort(np.concatenate([self._cells_by_type[code] for code in types]), kind="stable")
        leaves = self.tree.leaves[cells]
        return cells, self.tree.mrca(leaves[:-1], leaves[1:])

    def states(self, topology: Tree) -> Ints:
        return node_states(self.fates, self.types, topology)

    def ices(self, states: Ints) -> Ints:
        """The inferred commitment events: the inner nodes that have no daughter in their own state."""
        mothers = self.tree.parent[1:]
        keeps_state = np.bincount(mothers[states[1:] == states[mothers]], minlength=len(states)) > 0
        return np.flatnonzero(~keeps_state & ~self.tree.is_leaf)


def observed_fates(tree: Tree, codes: Ints, n_types: int) -> Bools:
    start, stop = tree.leaf_ranges
    fates = np.empty((n_types, len(start)), dtype=bool)
    for code in range(n_types):
        before = np.append(0, np.cumsum(codes == code))
        fates[code] = before[stop] > before[start]
    return np.ascontiguousarray(fates.T)


def node_states(fates: Bools, types: pd.Index, topology: Tree) -> Ints:
    """For each node, the smallest clade of the map that holds all its fates; -1 if it has none."""
    ordered = fates[:, types.get_indexer(pd.Index(topology.leaf_names, dtype=object))]
    first = topology.leaves[ordered.argmax(axis=1)]
    last = topology.leaves[::-1][ordered[:, ::-1].argmax(axis=1)]
    return np.where(ordered.any(axis=1), topology.mrca(first, last), -1)
