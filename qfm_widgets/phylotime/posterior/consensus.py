"""One forest from many draws: of those that their splits can build, the one whose clades have the most support."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core import Bools, Floats, Ints, checkpoint, kernel, stream
from ...tree import Tree
from .chain import forest_order
from .rounds import Draw

_UNUSED = -2


class Consensus(NamedTuple):
    forest: Tree  # of binary trees, at the clades' mean times; a leaf's name is its cell's row
    support: Floats  # (chain, node)
    parts_identical: Bools  # (node,): whether the clade holds some cells of a barcode and not others


class Tally:
    """The clades of the draws so far. A clade is known by the sum of a random 64-bit key over its cells."""

    def __init__(self, barcode: Ints) -> None:
        """`barcode` (cell,) is the same for the cells that have the same barcode and clone."""
        self._cell_keys = stream(0).integers(2**63, size=len(barcode), dtype=np.uint64)
        # These keys sum to 0 over the cells of each barcode, and so over a clade that parts no identical cells.
        totals = np.zeros(barcode.max() + 1, np.uint64)
        np.add.at(totals, barcode, self._cell_keys)
        self._balances = self._cell_keys * np.bincount(barcode).astype(np.uint64)[barcode] - totals[barcode]
        # For each draw, over its divisions:
        self._keys: list[Ints] = []
        self._child_keys: list[Ints] = []
        self._sizes: list[Ints] = []
        self._parted: list[Bools] = []
        self._times: list[Floats] = []
        self._chains: list[int] = []
        self._root_keys = np.empty(0, np.uint64)

    def add(self, draw: Draw) -> None:
        cells = len(self._cell_keys)
        sums = np.zeros((2 * cells, 3), np.uint64)
        sums[:cells] = np.column_stack([self._cell_keys, self._balances, np.ones(cells, np.uint64)])
        child = np.empty(2 * cells, np.int32)
        _sum_up(draw.parent, forest_order(draw.parent), sums, child)
        keys, balances, sizes = sums.T
        divisions = cells + np.flatnonzero(draw.parent[cells:] >= 0)
        self._keys.append(keys[divisions])
        self._child_keys.append(keys[child[divisions]])
        self._sizes.append(sizes[divisions].astype(np.int32))
        self._parted.append(balances[divisions] != 0)
        self._times.append(draw.time[divisions])
        self._chains.append(draw.chain)
        self._root_keys = keys[draw.parent < 0]

    def best(self, last_only: bool = False) -> Consensus:
        """The best forest; with `last_only`, that of the last draw, with the support of all."""
        cells = len(self._cell_keys)
        keys = np.concatenate(self._keys)
        clade, distinct = pd.factorize(np.concatenate([self._cell_keys, keys]))
        clade = clade[cells:]
        known = pd.Index(distinct)
        checkpoint()

        chains = np.array(self._chains)
        by_draw = clade.reshape(len(chains), -1)
        counts = np.array([np.bincount(by_draw[chains == c].ravel(), minlength=len(known)) for c in np.unique(chains)])
        counts[:, :cells] = np.bincount(chains)[:, None]
        support = counts / np.bincount(chains)[:, None]
        time = np.bincount(clade, np.concatenate(self._times), len(known)) / counts.sum(axis=0)
        time[:cells] = 1
        parted = np.zeros(len(known), bool)
        parted[clade] = np.concatenate(self._parted)

        child_keys = np.concatenate(self._child_keys)
        if last_only:
            splits = np.arange(len(keys) - len(self._keys[-1]), len(keys))
        else:
            splits = np.flatnonzero(~pd.Index(keys * np.uint64(3) + child_keys).duplicated())
        splits = splits[np.argsort(np.concatenate(self._sizes)[splits], kind="stable")]
        left = known.get_indexer(child_keys[splits])
        right = known.get_indexer(keys[splits] - child_keys[splits])
        parent = np.full(len(known), _UNUSED)
        roots = known.get_indexer(self._root_keys)
        parent[roots] = -1
        _choose(clade[splits], left, right, np.where(parted, 0, support.mean(axis=0)), parent, time)

        used = np.append(roots, np.flatnonzero(parent >= 0))
        parents = pd.Index(used).get_indexer(parent[used]) + 1
        forest = Tree.build(np.append(-1, parents), np.append(0, time[used]), np.append(0, used))
        clades = forest.names.astype(np.intp)
        return Consensus(forest, support[:, clades], parted[clades])


@kernel
def _sum_up(parent: Ints, order: Ints, sums: Ints, child: Ints) -> None:
    """Add each node's `sums` (node, kind) to its parent's, and note one `child` (node,) of each."""
    for position in range(len(order) - 1, -1, -1):
        node = order[position]
        if parent[node] >= 0:
            child[parent[node]] = node
            for kind in range(sums.shape[1]):
                sums[parent[node], kind] += sums[node, kind]


@kernel
def _choose(clade: Ints, left: Ints, right: Ints, worth: Floats, parent: Ints, time: Floats) -> None:
    """Set the `parent` of each clade of the best forest, and move no clade's `time` before its parent's.

    `clade`, `left` and `right` are over the splits, small clades first. `worth`, `parent` and `time` are over the
    clades, and `parent` comes with -1 for the roots.
    """
    best = np.zeros(len(worth))
    best_split = np.zeros(len(worth), np.intp)
    for split in range(len(clade)):
        total = 1 + worth[clade[split]] + best[left[split]] + best[right[split]]  # the 1 lets a worthless split win
        if total > best[clade[split]]:
            best[clade[split]] = total
            best_split[clade[split]] = split
    for split in range(len(clade) - 1, -1, -1):
        if best_split[clade[split]] == split and parent[clade[split]] != _UNUSED:
            for child in (left[split], right[split]):
                parent[child] = clade[split]
                time[child] = max(time[child], time[clade[split]])
