"""A rooted tree as arrays in preorder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import Bools, Floats, InputError, Ints, Names, Note, Record, check_number, kernel, listing, remark
from . import newick

MAX_TIP_SPREAD = 0.1  # of the tree's depth
_ROUNDING = 1e-9  # of the tree's depth


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Record):
    """A rooted tree of cells or states, with a time for each node.

    Nodes are in preorder, so the root is 0 and the clade of node v is the slice ``v:end[v]``.

    Attributes
    ----------
    parent : numpy.ndarray
        Each node's parent; -1 for the root.
    time : numpy.ndarray
        From the founder (0) to sampling; NaN for a bare topology.
    names : numpy.ndarray
        "" for an unnamed inner node.

    Examples
    --------
    >>> Tree.from_newick("((A:1,B:1):2,C:3):0.5;").leaf_names.tolist()
    ['A', 'B', 'C']
    """

    kind = "tree"
    parent: Ints
    time: Floats
    names: Names

    @classmethod
    def build(cls, parent: ArrayLike, time: ArrayLike, names: ArrayLike) -> "Tree":
        """A tree from nodes in any order. Siblings keep their order."""
        parents = np.asarray(parent, dtype=np.int32)
        order = preorder(parents)
        if len(order) != len(parents) or not len(order):
            raise InputError("The nodes do not form one tree: there must be one root and no cycle.")
        position = np.full(len(order) + 1, -1, dtype=np.int32)
        position[order] = np.arange(len(order))
        times = np.asarray(time, dtype=float)
        labels = np.asarray(names, dtype=object)
        return cls(position[parents[order]], times[order], labels[order])

    @classmethod
    def from_lengths(cls, parent: ArrayLike, length: ArrayLike, names: ArrayLike) -> "Tree":
        """As `build`, from branch lengths. If any but the root's is NaN, the tree is a bare topology."""
        tree = cls.build(parent, length, names)
        lengths = np.concatenate([np.nan_to_num(tree.time[:1]), tree.time[1:]])
        return replace(tree, time=tree.path_sums(lengths) + (0 if np.isfinite(lengths).all() else np.nan))

    @classmethod
    def from_newick(cls, text_or_path: str | os.PathLike[str], root_time: float | None = None) -> "Tree":
        """Read Newick. The root lies at `root_time`, else at the length of the root edge, else at 0.

        >>> Tree.from_newick("((A:1,B:1):2,C:3):0.5;").time.tolist()
        [0.5, 2.5, 3.5, 3.5, 3.5]
        """
        text, label = newick.read_text(text_or_path)
        return cls.from_lengths(*newick.parse(text, label)).with_checked_names(label).with_root_time(root_time)

    @classmethod
    def from_linkage(cls, linkage: ArrayLike, names: ArrayLike, sampling_time: float) -> "Tree":
        """The tree of a SciPy linkage matrix. A node's time is `sampling_time` less its height.

        >>> Tree.from_linkage([[0, 1, 2.0, 2]], ["A", "B"], 3.0).to_newick()
        '(A:2,B:2):1;'
        """
        merges = np.asarray(linkage, dtype=float).reshape(-1, 4)
        n = len(merges) + 1
        parent = np.full(2 * n - 1, -1)
        parent[merges[:, :2].astype(int)] = np.arange(n, 2 * n - 1)[:, None]
        labels = np.concatenate([np.asarray(names, dtype=object), np.full(n - 1, "", dtype=object)])
        return cls.build(parent, sampling_time - np.concatenate([np.zeros(n), merges[:, 2]]), labels)

    def to_newick(self) -> str:
        """Newick text, with branch lengths and the root edge if the tree has times."""
        return newick.write(self.parent, self.lengths, self.names)

    def with_root_time(self, root_time: float | None) -> "Tree":
        """The tree shifted so that its root lies at `root_time`; None leaves it where it is."""
        if root_time is None:
            return self
        return replace(self, time=self.time - self.time[0] + check_number("root_time", root_time, 0))

    def with_checked_names(self, label: str) -> "Tree":
        """This tree, if no two leaves share a name."""
        names = pd.Index(self.leaf_names)
        if names.has_duplicates:
            repeated = listing(names[names.duplicated()].unique())
            raise InputError(f"{label} has more than one leaf called {repeated}. Make the names unique.")
        return self

    def require_timed(self, timed: bool = False) -> tuple[Note, ...]:
        """Refuse a tree whose branch lengths do not look like times; return notes on one that passes.

        `timed=True` is the user's word that they are times, however far the tips are spread.

        >>> Tree.from_newick("(A:1,B:1);").require_timed()
        ()
        """
        advice = "Date it with qw.phylotime.date(tree, barcodes)"
        depth = self.sampling_time - self.time[0]
        if not self.has_times or (depth <= 0 and self.sampling_time <= 0):
            raise InputError(f"The tree lacks branch lengths, on some branches or all, so it has no times. {advice}.")
        shortest = self.lengths[1:].min(initial=0)
        if shortest < -1e-6 * depth:
            raise InputError(f"The tree has a branch of length {shortest:.3g}, which cannot be a time. {advice}.")
        spread = float(np.ptp(self.time[self.leaves]) / depth) if depth > 0 else 0.0
        finding = f"The tips of the tree are spread over {100 * spread:.3g}% of its depth"
        if spread > MAX_TIP_SPREAD and not timed:
            raise InputError(
                f"{finding}, so its branch lengths do not look like times. {advice}, or pass timed=True if they are."
            )
        return (
            (remark("uneven_tips", f"{finding}; the latest tip is taken as the time of sampling."),)
            if spread > 1e-4
            else ()
        )

    def nodes_of(self, leaf_names: Iterable[str]) -> Ints:
        """The nodes of the named leaves."""
        wanted = np.array(list(leaf_names), dtype=object)
        found = self._leaf_index.get_indexer(pd.Index(wanted, dtype=object))
        if (found < 0).any():
            raise InputError(f"The tree has no leaf called {listing(wanted[found < 0])}.")
        return self.leaves[found]

    def mrca(self, a: ArrayLike, b: ArrayLike) -> Ints:
        """The most recent common ancestors of the nodes `a` and `b`, which broadcast.

        >>> tree = Tree.from_newick("((A,B),C);")
        >>> tree.mrca(tree.nodes_of("A"), tree.nodes_of("ABC")).tolist()
        [2, 1, 0]
        """
        # In preorder it is the least parent among the nodes after the first, up to the second.
        low = np.minimum(a, b)
        high = np.maximum(a, b)
        level = np.frexp(np.maximum(high - low, 1))[1] - 1
        table = self._least_parents
        least = np.minimum(table[level, np.minimum(low + 1, high)], table[level, high + 1 - (1 << level)])
        return np.where(low == high, low, least).astype(np.intp)

    def subtree(self, leaf_names: Iterable[str]) -> "Tree":
        """The tree of the named leaves alone, with the same times.

        >>> Tree.from_newick("((A:1,B:1):2,C:3);").subtree(["A", "C"]).to_newick()
        '(A:3,C:3):0;'
        """
        chosen = np.zeros(len(self.parent) + 1, dtype=int)
        chosen[self.nodes_of(leaf_names) + 1] = 1
        if not chosen.any():
            raise InputError("A subtree needs at least one leaf.")
        before = np.cumsum(chosen)
        return self._keeping(before[self.end] > before[:-1]).collapsed(zero_length=False)

    def collapsed(self, nodes: ArrayLike = (), *, zero_length: bool = True) -> "Tree":
        """Merge inner nodes into their parents, then remove the nodes that have a single child.

        Merged are `nodes` (a mask or indices) and, with `zero_length`, those at their parent's time.

        >>> Tree.from_newick("((A:1,B:1):0,(C:0.5):0.5);").collapsed().to_newick()
        '(A:1,B:1,C:1):0;'
        """
        merged = np.zeros(len(self.parent), dtype=bool)
        if np.size(nodes):
            merged[np.asarray(nodes)] = True
        if zero_length:
            merged |= np.abs(self.lengths) <= _ROUNDING * (self.sampling_time - self.time[0])
        merged[0] = False
        tree = self._keeping(~merged | self.is_leaf)
        return tree._keeping(tree.n_children != 1)

    def path_sums(self, values: ArrayLike) -> Floats:
        """For each node, the sum of `values` over the nodes from the root to it, both included."""
        return _path_sums(self.parent, np.array(values, dtype=float))

    def _keeping(self, keep: Bools) -> "Tree":
        if keep.all():
            return self
        position = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1).astype(np.int32)
        for node in np.flatnonzero(~keep).tolist():
            position[node] = position[self.parent[node]]
        return Tree(position[self.parent[keep]], self.time[keep], self.names[keep])

    @cached_property
    def _leaf_index(self) -> pd.Index:
        return pd.Index(self.leaf_names, dtype=object)

    @cached_property
    def _least_parents(self) -> Ints:
        """Row k holds the least parent in each run of 2**k nodes."""
        table = np.tile(self.parent, (len(self.parent).bit_length(), 1))
        for level in range(1, len(table)):
            half = 1 << (level - 1)
            table[level, :-half] = np.minimum(table[level - 1, :-half], table[level - 1, half:])
        return table

    @cached_property
    def n_children(self) -> Ints:
        return np.bincount(self.parent[1:], minlength=len(self.parent))

    @cached_property
    def lengths(self) -> Floats:
        """The length of the branch above each node; the root's reaches back to the founder."""
        return self.time - np.append(self.time, 0.0)[self.parent]

    @property
    def has_times(self) -> bool:
        return bool(np.isfinite(self.time).all())

    @cached_property
    def end(self) -> Ints:
        return _clade_ends(self.parent)

    @cached_property
    def is_leaf(self) -> Bools:
        return self.end == np.arange(1, len(self.parent) + 1)

    @cached_property
    def leaves(self) -> Ints:
        """The leaves' nodes, from the top of a drawing to the bottom."""
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def leaf_ranges(self) -> tuple[Ints, Ints]:
        """For each node, the start and stop of its clade within `leaves`."""
        before = np.concatenate([[0], np.cumsum(self.is_leaf)])
        return before[:-1], before[self.end]

    @property
    def leaf_names(self) -> Names:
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
def preorder(parent: Ints) -> Ints:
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
def _clade_ends(parent: Ints) -> Ints:
    end = np.empty(len(parent), np.int32)
    for node in range(len(parent)):
        end[node] = node + 1
    for node in range(len(parent) - 1, 0, -1):
        end[parent[node]] = max(end[parent[node]], end[node])
    return end


@kernel
def _path_sums(parent: Ints, values: Floats) -> Floats:
    for node in range(1, len(parent)):
        values[node] += values[parent[node]]
    return values
