"""One forest from many draws: of those that their splits can build, the one whose clades have the most support."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core import Bools, Floats, Ints, checkpoint, kernel, stream
from ...tree import Tree
from .chain import forest_order
from .rounds import CHAINS, Draw

_UNUSED = -2
_MOST_WAITING = 1_000_000  # divisions that are kept draw by draw, before they are counted


class Consensus(NamedTuple):
    forest: Tree  # of binary trees, at the clades' mean times; a leaf's name is its cell's row
    support: Floats  # (chain, node)
    parts_identical: Bools  # (node,): whether the clade holds some cells of a barcode and not others


class _Splits(NamedTuple):
    """Ways in which clades divide."""

    keys: Ints
    child_keys: Ints  # of one of the two parts
    sizes: Ints


class _Divisions(NamedTuple):
    """Those of one draw."""

    chain: int
    splits: _Splits
    parted: Bools
    times: Floats


class Tally:
    """The clades of the draws so far. A clade is known by the sum of a random 64-bit key over its cells."""

    def __init__(self, barcode: Ints) -> None:
        """`barcode` (cell,) is the same for the cells that have the same barcode and clone."""
        self._cell_keys = stream(0).integers(2**63, size=len(barcode), dtype=np.uint64)
        # These keys sum to 0 over the cells of each barcode, and so over a clade that parts no identical cells.
        totals = np.zeros(barcode.max() + 1, np.uint64)
        np.add.at(totals, barcode, self._cell_keys)
        self._balances = self._cell_keys * np.bincount(barcode).astype(np.uint64)[barcode] - totals[barcode]
        self._waiting: list[_Divisions] = []
        # Over the distinct clades, in order of appearance after the cells:
        self._known = self._cell_keys
        self._counts = np.zeros((CHAINS, len(barcode)), np.int32)
        self._time_sums = np.zeros(len(barcode))
        self._parted = np.zeros(len(barcode), bool)
        self._splits = _Splits(np.empty(0, np.uint64), np.empty(0, np.uint64), np.empty(0, np.int32))
        self._last_splits = self._splits
        self._root_keys = np.empty(0, np.uint64)

    def add(self, draw: Draw) -> None:
        cells = len(self._cell_keys)
        sums = np.zeros((2 * cells, 3), np.uint64)
        sums[:cells] = np.column_stack([self._cell_keys, self._balances, np.ones(cells, np.uint64)])
        child = np.empty(2 * cells, np.int32)
        _sum_up(draw.parent, forest_order(draw.parent), sums, child)
        keys, balances, sizes = sums.T
        divisions = cells + np.flatnonzero(draw.parent[cells:] >= 0)
        self._last_splits = _Splits(keys[divisions], keys[child[divisions]], sizes[divisions].astype(np.int32))
        self._waiting.append(_Divisions(draw.chain, self._last_splits, balances[divisions] != 0, draw.time[divisions]))
        self._root_keys = keys[draw.parent < 0]
        if len(self._waiting) * cells >= _MOST_WAITING:
            self._count_waiting()

    def _count_waiting(self) -> None:
        """Draws share most of their clades, so counts take far less memory than the draws."""
        cells = len(self._cell_keys)
        before = len(self._known)
        splits_of_draws = [draw.splits for draw in self._waiting]
        numbers, self._known = pd.factorize(np.concatenate([self._known, *(each.keys for each in splits_of_draws)]))
        added = (0, len(self._known) - before)
        self._counts = np.pad(self._counts, ((0, 0), added))
        self._time_sums = np.pad(self._time_sums, added)
        self._parted = np.pad(self._parted, added)
        for draw, clades in zip(self._waiting, np.split(numbers[before:], len(self._waiting)), strict=True):
            self._counts[draw.chain, :cells] += 1
            self._counts[draw.chain, clades] += 1
            self._time_sums[clades] += draw.times
            self._parted[clades] = draw.parted
        checkpoint()

        keys, child_keys, sizes = map(np.concatenate, zip(self._splits, *splits_of_draws, strict=True))
        is_first = ~pd.Index(keys * np.uint64(3) + child_keys).duplicated()
        self._splits = _Splits(keys[is_first], child_keys[is_first], sizes[is_first])
        self._waiting = []

    def best(self, last_only: bool = False) -> Consensus:
        """The best forest; with `last_only`, that of the last draw, with the support of all."""
        if self._waiting:
            self._count_waiting()
        known = pd.Index(self._known)
        counts = self._counts[self._counts[:, 0] > 0]  # of the chains that gave draws, since each draw has cell 0
        support = counts / counts[:, :1]
        time = self._time_sums / counts.sum(axis=0)
        time[: len(self._cell_keys)] = 1
        parted = self._parted

        splits = self._last_splits if last_only else self._splits
        by_size = np.argsort(splits.sizes, kind="stable")
        clade = known.get_indexer(splits.keys[by_size])
        left = known.get_indexer(splits.child_keys[by_size])
        right = known.get_indexer((splits.keys - splits.child_keys)[by_size])
        parent = np.full(len(known), _UNUSED)
        roots = known.get_indexer(self._root_keys)
        parent[roots] = -1
        _choose(clade, left, right, np.where(parted, 0, support.mean(axis=0)), parent, time)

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
