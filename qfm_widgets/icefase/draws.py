"""The trees that the data allow, each as an order of the cells and the time since each two neighbours parted.

Those two arrays fix a binary tree, and any subset of its cells: the time since two cells parted is the longest of the
gaps between them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import Bools, Floats, Ints, Record, kernel, stream
from ..tree import Tree

_RESOLUTIONS = 10  # of a tree with polytomies
_LADDER = 10  # times the log of the cells; in a growing population a cell has about twice that log of ancestors
_RUNG = 0.02  # of the tree's depth; a ladder's shorter branches are taken as divisions in an unknown order
_MOST_PLACES = 2_000_000  # cells x resolutions


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Record):
    kind = "icefase.draws"
    leaf: Ints  # (draw, place): a position among the leaves of the tree that sums the draws up
    gap: Floats  # (draw, place): infinite between two clones, and after the last cell

    @classmethod
    def held_by(cls, source: Any, tree: Tree) -> "Draws | None":
        """The draws of a Phylotime result, for the leaves of its `tree`. None if `source` is a bare tree."""
        parts = getattr(source, "parts", ()) if isinstance(source, Record) else ()
        if len(parts) < 2 and not any(part.draws for part in parts):
            return None
        generator = stream(0)  # it only puts sisters in an order, and settles branches of no length
        clones = [cls._stacked(_placed(draw, tree, generator) for draw in part.draws or [part.tree]) for part in parts]
        return cls(side_by_side([clone.leaf for clone in clones]), side_by_side([clone.gap for clone in clones]))

    @classmethod
    def resolving(cls, tree: Tree, generator: np.random.Generator) -> "Draws":
        """A bare tree: itself if it is binary, and otherwise some of the ways to order its polytomies."""
        tree = tree.collapsed()
        if is_ladder(tree):
            tree = tree.collapsed(tree.lengths < _RUNG * (tree.sampling_time - tree.time[0]))
        count = int(np.clip(_MOST_PLACES // tree.n_leaves, 2, _RESOLUTIONS)) if has_polytomies(tree) else 1
        return cls._stacked(_in_order(tree, generator) for _ in range(count))

    @classmethod
    def _stacked(cls, rows: Iterable[tuple[Ints, Floats]]) -> "Draws":
        leaves, gaps = zip(*rows, strict=True)
        return cls(np.array(leaves, dtype=np.int32), np.array(gaps))

    @property
    def n_clones(self) -> int:
        return int(np.isinf(self.gap[0]).sum())

    def of_leaves(self, kept: Bools) -> "Draws":
        """The draws of some of the leaves, which are numbered afresh."""
        if kept.all():
            return self
        number = np.cumsum(kept) - 1
        rows = []
        for leaf, gap in zip(self.leaf, self.gap, strict=True):
            places = np.flatnonzero(kept[leaf])
            rows.append((number[leaf[places]], np.maximum.reduceat(gap, places)))
        return self._stacked(rows)

    def summary(self) -> str:
        return f"{len(self.leaf)} draws"


def has_polytomies(tree: Tree) -> bool:
    return bool(tree.n_children.max() > 2)


def is_ladder(tree: Tree) -> bool:
    """Tree builders make ladders of cells that they cannot order. No growing population has one."""
    return bool(tree.path_sums(~tree.is_leaf)[tree.leaves].mean() > _LADDER * np.log(tree.n_leaves + 1))


def side_by_side(parts: Sequence[np.ndarray]) -> np.ndarray:
    """One array (draw, place) from several. A part with fewer draws than the others repeats them."""
    draws = np.arange(max(map(len, parts)))
    return np.hstack([part[draws % len(part)] for part in parts])


def _placed(draw: Tree, whole: Tree, generator: np.random.Generator) -> tuple[Ints, Floats]:
    """A draw's cells as positions among the leaves of the whole tree."""
    leaf, gap = _in_order(draw.collapsed(), generator)
    return whole.leaf_ranges[0][whole.nodes_of(draw.leaf_names)][leaf], gap


def _in_order(tree: Tree, generator: np.random.Generator) -> tuple[Ints, Floats]:
    age = np.where(tree.is_leaf, 0, tree.sampling_time - tree.time)
    # A branch that the barcodes hid is taken to be as long as the usual one that they show.
    inner = tree.lengths[1:][~tree.is_leaf[1:]]
    branch = float(np.median(inner)) if len(inner) else age[0] / np.log(tree.n_leaves + 1)
    # Sisters come youngest first, and those of one age in a random order.
    daughters = np.lexsort((generator.random(len(age)), age, tree.parent))[1:]
    nodes, gap = resolve_polytomies(age, daughters, tree.n_children, branch, generator.random((len(age), 3)))
    return tree.leaf_ranges[0][nodes], gap


@kernel
def resolve_polytomies(
    age: Floats, daughters: Ints, n_daughters: Ints, branch: float, chance: Floats
) -> tuple[Ints, Floats]:
    """The leaves' nodes in a row, and the gap after each, with every polytomy put in a random order.

    The hidden divisions follow the polytomy's own time as in a growing population whose branches last `branch` on
    average, and each comes before the daughters that it joins.

    age, n_daughters: (node), in preorder. daughters: (node - 1), sorted by mother and then by age. chance: (node, 3),
    uniform numbers.
    """
    n = len(age)
    first = np.arange(n)  # of each clade's leaves, which form a chain
    last = np.arange(n)
    following = np.full(n, -1)
    gap = np.full(n, np.inf)
    hidden = np.empty(n)
    ready = np.empty(n, np.int64)
    stop = n - 1
    for node in range(n - 1, -1, -1):
        count = n_daughters[node]
        if count == 0:
            continue
        start = stop - count
        hidden[0] = age[node]
        for division in range(1, count - 1):
            wait = -np.log1p(-chance[start + division, 0]) * branch / (division + 1)
            hidden[division] = hidden[division - 1] * np.exp(-wait / max(hidden[division - 1], 1e-300))
        n_ready = 0
        coming = start
        when = 0.0
        for division in range(count - 2, -1, -1):
            when = max(when, hidden[division])
            while coming < stop and (n_ready < 2 or age[daughters[coming]] <= when):
                when = max(when, age[daughters[coming]])
                ready[n_ready] = daughters[coming]
                n_ready += 1
                coming += 1
            place = int(chance[start + division, 1] * n_ready)
            right = ready[place]
            n_ready -= 1
            ready[place] = ready[n_ready]
            left = ready[int(chance[start + division, 2] * n_ready)]
            following[last[left]] = first[right]
            gap[last[left]] = when
            last[left] = last[right]
        first[node] = first[ready[0]]
        last[node] = last[ready[0]]
        stop = start
    leaves = np.empty(n, np.int64)
    gaps = np.empty(n)
    count = 0
    leaf = first[0]
    while leaf >= 0:
        leaves[count] = leaf
        gaps[count] = gap[leaf]
        count += 1
        leaf = following[leaf]
    return leaves[:count], gaps[:count]
