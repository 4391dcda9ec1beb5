"""A rooted tree as arrays in preorder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core import InputError, Record, kernel


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Record):
    """Nodes are in preorder, so the root is 0 and the clade of node v is the slice `v:end[v]`."""

    kind = "tree"
    parent: NDArray[np.int32]  # -1 for the root
    time: NDArray[np.float64]  # from the founder (0) to sampling; NaN for a bare topology
    names: NDArray[np.object_]  # "" for an unnamed inner node

    @classmethod
    def build(cls, parent: ArrayLike, time: ArrayLike, names: ArrayLike) -> "Tree":
        """A tree from nodes in any order. Siblings keep their order."""
        parents = np.asarray(parent, dtype=np.int32)
        order = preorder(parents)
        if len(order) != len(parents):
            raise InputError("The nodes do not form one tree: there must be one root and no cycle.")
        position = np.full(len(order) + 1, -1, dtype=np.int32)
        position[order] = np.arange(len(order))
        times, labels = np.asarray(time, dtype=float), np.asarray(names, dtype=object)
        return cls(position[parents[order]], times[order], labels[order])

    @cached_property
    def end(self) -> NDArray[np.int32]:
        return _clade_ends(self.parent)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.end == np.arange(1, len(self.parent) + 1)

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        """The leaves' nodes, from the top of a drawing to the bottom."""
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def leaf_ranges(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each node, the start and stop of its clade within `leaves`."""
        before = np.concatenate([[0], np.cumsum(self.is_leaf)])
        return before[:-1], before[self.end]

    @property
    def leaf_names(self) -> NDArray[np.object_]:
        return self.names[self.leaves]

    @property
    def n_leaves(self) -> int:
        return len(self.leaves)

    @property
    def sampling_time(self) -> float:
        return float(self.time.max())

    def summary(self) -> str:
        return f"{self.n_leaves:,} leaves"


@kernel
def preorder(parent: NDArray[np.int32]) -> NDArray[np.int32]:
    """The nodes that the first root reaches, parents first."""
    n = len(parent)
    first_child = np.full(n + 1, -1, np.int32)
    next_sibling = np.full(n, -1, np.int32)
    for node in range(n - 1, -1, -1):
        slot = parent[node] if 0 <= parent[node] < n else n
        next_sibling[node] = first_child[slot]
        first_child[slot] = node
    order = np.empty(n, np.int32)
    root = node = first_child[n]
    count = 0
    while node >= 0:
        order[count] = node
        count += 1
        if first_child[node] >= 0:
            node = first_child[node]
            continue
        while node != root and next_sibling[node] < 0:
            node = parent[node]
        node = -1 if node == root else next_sibling[node]
    return order[:count]


@kernel
def _clade_ends(parent: NDArray[np.int32]) -> NDArray[np.int32]:
    end = np.empty(len(parent), np.int32)
    for node in range(len(parent)):
        end[node] = node + 1
    for node in range(len(parent) - 1, 0, -1):
        end[parent[node]] = max(end[parent[node]], end[node])
    return end
