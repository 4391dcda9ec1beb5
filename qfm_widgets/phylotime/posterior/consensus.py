"""One tree from many draws: of those that their splits can build, the one whose clades have the most support."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core import checkpoint, kernel, stream
from ...tree import Tree
from ...tree.tree import preorder
from .chain import Draw
from .moves import PARENT, Doubles, Integers


class Tally:
    """The clades of the draws so far. A clade is known by the sum of a random 64-bit key over its cells."""

    def __init__(self, cells: int) -> None:
        self._cell_keys = stream(0).integers(2**63, size=cells, dtype=np.uint64)
        self._keys: list[NDArray[np.uint64]] = []  # for each draw, (inner node, its own key and its first child's)
        self._sizes: list[Integers] = []
        self._times: list[NDArray[np.float32]] = []
        self._chains: list[int] = []

    def add(self, chain: int, draw: Draw) -> None:
        (links, time), cells = draw, len(self._cell_keys)
        keys, sizes = np.pad(self._cell_keys, (0, cells)), np.repeat(np.array([1, 0], np.int32), cells)
        _sum_up(links, preorder(np.ascontiguousarray(links[:, PARENT])), keys, sizes)
        self._keys.append(np.stack([keys[cells:-1], keys[links[cells:-1, 0]]], axis=1))
        self._sizes.append(sizes[cells:-1].copy())
        self._times.append(time[cells:-1].astype(np.float32))
        self._chains.append(chain)

    def best_tree(self) -> tuple[Tree, Doubles]:
        """The tree at its clades' mean times, with the cells' rows as names, and the support over (chain, node)."""
        cells, keys = len(self._cell_keys), np.concatenate(self._keys)
        clade, distinct = pd.factorize(np.concatenate([self._cell_keys, keys[:, 0]]))
        clade, known = clade[cells:], pd.Index(distinct)
        checkpoint()
        chains = np.array(self._chains)
        by_draw = clade.reshape(len(chains), -1)
        counts = np.array([np.bincount(by_draw[chains == c].ravel(), minlength=len(known)) for c in np.unique(chains)])
        counts[:, :cells] = np.bincount(chains)[:, None]
        support = counts / np.bincount(chains)[:, None]
        time = np.bincount(clade, np.concatenate(self._times)) / counts.sum(axis=0)
        time[:cells] = 1
        rows = np.flatnonzero(~pd.Index(keys[:, 0] * np.uint64(3) + keys[:, 1]).duplicated())
        rows = rows[np.argsort(np.concatenate(self._sizes)[rows], kind="stable")]
        children = [known.get_indexer(part) for part in (keys[rows, 1], keys[rows, 0] - keys[rows, 1])]
        parent, split = np.full(len(known), -2), np.full(len(known), -1)
        _choose(clade[rows], children[0], children[1], support.mean(axis=0), np.zeros(len(known)), split, parent, time)
        nodes = np.flatnonzero(parent > -2)
        tree = Tree.build(np.where(parent[nodes] < 0, -1, np.searchsorted(nodes, parent[nodes])), time[nodes], nodes)
        return tree, support[:, tree.names.astype(np.intp)]


@kernel
def _sum_up(links: Integers, order: Integers, keys: NDArray[np.uint64], sizes: Integers) -> None:
    for position in range(len(order) - 1, 0, -1):
        node = order[position]
        keys[links[node, PARENT]] += keys[node]
        sizes[links[node, PARENT]] += sizes[node]


@kernel
def _choose(
    clade: NDArray[np.intp],
    left: NDArray[np.intp],
    right: NDArray[np.intp],
    support: Doubles,
    best: Doubles,
    split: NDArray[np.intp],
    parent: NDArray[np.intp],
    time: Doubles,
) -> None:
    """Set the parents of the clades of the best tree, and put no clade before its parent. Small clades come first."""
    for row in range(len(clade)):
        total = support[clade[row]] + best[left[row]] + best[right[row]]
        if total > best[clade[row]]:
            best[clade[row]], split[clade[row]] = total, row
    parent[clade[-1]] = -1
    for row in range(len(clade) - 1, -1, -1):
        if split[clade[row]] == row and parent[clade[row]] > -2:
            for child in (left[row], right[row]):
                parent[child], time[child] = clade[row], max(time[child], time[clade[row]])
