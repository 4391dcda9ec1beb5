"""Step 2: a binary tree of cell types, and the joining that finds it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..core import Bools, Floats, InputError, Ints, Names, kernel, natural_order
from ..tree import Tree
from .counts import check_size

_TIE = 1e-5  # covariances that differ by less are equal, but for the rounding of single precision
_LOST = -2.0  # for a rare type that a resample has lost; no covariance is below about -1
_APART = -3.0


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The types are nodes 0 to L - 1 and the root is last. A node keeps its number when the tree is rearranged."""

    parent: Ints  # -1 for the root
    types: Names

    @classmethod
    def of_joins(cls, joins: Ints, types: Names) -> "Hierarchy":
        parent = np.full(2 * len(types) - 1, -1)
        parent[joins] = np.arange(len(types), len(parent))[:, None]
        return cls(parent, types)

    @classmethod
    def of_tree(cls, tree: Tree) -> "Hierarchy":
        check_size(0, tree.n_leaves)
        if (tree.n_children[~tree.is_leaf] != 2).any() or tree.n_leaves < 3:
            raise InputError("The tree needs at least three types, and two children at every inner node.")
        order = np.concatenate([tree.leaves, np.flatnonzero(~tree.is_leaf)[::-1]])
        return cls(np.append(np.argsort(order), -1)[tree.parent[order]], tree.leaf_names)

    def to_tree(self, resolved: Bools | None = None) -> Tree:
        """The topology. The children of a node that is not `resolved` hang from the next node above that is."""
        order = self.preorder if resolved is None else self.preorder[resolved[self.preorder]]
        parent = self.parent if resolved is None else self.resolved_parent(resolved)
        place = np.full(len(self.parent) + 1, -1, dtype=np.int32)  # the last entry serves the root's parent, -1
        place[order] = np.arange(len(order))
        names = np.concatenate([self.types, np.full(len(self.types) - 1, "", dtype=object)])
        return Tree(place[parent[order]], np.full(len(order), np.nan), names[order])

    def resolved_parent(self, resolved: Bools) -> Ints:
        """Each node's nearest resolved ancestor."""
        parent = self.parent.copy()
        for node in self.preorder[1:]:
            if not resolved[parent[node]]:
                parent[node] = parent[parent[node]]
        return parent

    @cached_property
    def preorder(self) -> Ints:
        """The nodes from the root down. Of two siblings, the one that holds the earlier name is first."""
        order = []
        waiting = [len(self.parent) - 1]
        first_type = self.inside[:, self._by_name].argmax(axis=1)
        while waiting:
            order.append(waiting.pop())
            waiting += sorted(np.flatnonzero(self.parent == order[-1]), key=lambda child: -first_type[child])
        return np.array(order)

    @property
    def leaf_order(self) -> Ints:
        return self.preorder[self.preorder < len(self.types)]

    @cached_property
    def ancestors(self) -> Bools:
        """[v, u]: whether u is v or lies above it."""
        found = np.eye(len(self.parent), dtype=bool)
        nodes = np.arange(len(self.parent))
        above = self.parent
        while len(nodes := nodes[above >= 0]):
            above = above[above >= 0]
            found[nodes, above] = True
            above = self.parent[above]
        return found

    @cached_property
    def inside(self) -> Bools:
        """[v, a]: whether type a is at or below node v."""
        return np.ascontiguousarray(self.ancestors[: len(self.types)].T)

    @cached_property
    def meet(self) -> Ints:
        """[u, v]: the depth of the last common ancestor."""
        paths = self.ancestors.astype(float)
        return (paths @ paths.T).astype(np.intp) - 1

    @cached_property
    def split(self) -> Ints:
        """[a, b]: the node at which two types part."""
        paths = self.ancestors[: len(self.types)]
        return ((paths[:, None] & paths[None]) * (np.diag(self.meet) + 1)).argmax(axis=2)

    @cached_property
    def masks(self) -> NDArray[np.uint64]:
        return self.inside @ _bits(len(self.types))

    @cached_property
    def names(self) -> Names:
        """Each node's types, joined by "+"."""
        order = self._by_name
        return np.array(["+".join(self.types[order][row]) for row in self.inside[:, order]], dtype=object)

    @cached_property
    def _by_name(self) -> list[int]:
        return list(map(self.types.tolist().index, natural_order(self.types)))

    @cached_property
    def crossings(self) -> Bools:
        """[s, t]: whether a transition could be seen. Between siblings it leaves no trace."""
        return ~(self.ancestors | self.ancestors.T) & (self.parent[:, None] != self.parent)

    @cached_property
    def triples(self) -> Ints:
        """Rows i, j, k for every three types, where i and j are closer to each other than to k."""
        a, b, c = np.array(list(combinations(range(len(self.types)), 3))).T
        ab = self.meet[a, b]
        ac = self.meet[a, c]
        return np.where(ab > ac, [a, b, c], np.where(ac > ab, [a, c, b], [b, c, a])).T

    def holds(self, types: Bools) -> Bools:
        """Whether each node has any of these types at or below it."""
        return self.inside @ types

    def sibling(self, node: int) -> int:
        return next(int(other) for other in np.flatnonzero(self.parent == self.parent[node]) if other != node)

    def exchanged(self, first: int, second: int) -> "Hierarchy":
        parent = self.parent.copy()
        parent[[first, second]] = parent[[second, first]]
        return Hierarchy(parent, self.types)

    def same_as(self, other: "Hierarchy") -> bool:
        return set(self.names) == set(other.names)

    def support(self, joins: Ints, values: Floats | None = None) -> Floats:
        """The share of a stack of joinings that hold each node's clade.

        With the joins' `values`, a clade does not count where it is tied with the clade above it.
        """
        if not len(joins):
            return np.full(len(self.parent), np.nan)
        n_types = len(self.types)
        masks = np.zeros((len(joins), len(self.parent)), dtype=np.uint64)
        masks[:, :n_types] = _bits(n_types)
        for step in range(n_types - 1):
            masks[:, n_types + step] = np.take_along_axis(masks, joins[:, step], axis=1).sum(axis=1)
        if values is not None:
            own = np.pad(values, ((0, 0), (n_types, 0)), constant_values=np.inf)
            run, above, side = np.nonzero(own[np.arange(len(joins))[:, None, None], joins] - values[:, :, None] < _TIE)
            masks[run, joins[run, above, side]] = 0
        return np.array([np.count_nonzero(masks == mask) for mask in self.masks]) / len(joins)


def _bits(count: int) -> NDArray[np.uint64]:
    return np.uint64(1) << np.arange(count, dtype=np.uint64)


def join(covariance: Floats, mean: Floats, offset: float = 0.0, apart: Bools | None = None) -> tuple[Ints, Floats]:
    """For a stack of matrices: the pairs of nodes joined at each step, and their normalized covariances.

    Pooling two types adds their raw covariances, so the counts are not needed again. `offset` is added to each mean.
    The types that stand `apart` are joined last, all at one value.
    """
    if apart is not None and apart.any():
        covariance = np.where(apart[:, None] | apart, _APART, covariance)
    raw = np.ascontiguousarray(covariance * mean[:, :, None] * mean[:, None, :])
    joins = np.zeros((len(mean), mean.shape[1] - 1, 2), dtype=np.intp)
    values = np.zeros(joins.shape[:2])
    _join(raw, np.array(mean, order="C"), offset, np.tile(np.arange(mean.shape[1]), (len(mean), 1)), joins, values)
    return joins, values


@kernel
def _join(raw: Floats, mean: Floats, offset: float, node: Ints, joins: Ints, values: Floats) -> None:
    """Fill `joins` and `values`, and use up the rest. `node` is the group that each column holds, or -1 for none.

    raw: (run, type, type). mean, node: (run, type). joins: (run, step, 2). values: (run, step).
    """
    n_types = mean.shape[1]
    for run in range(len(mean)):
        for step in range(n_types - 1):
            best = -np.inf
            first = 0
            second = 0
            for a in range(n_types):
                for b in range(a + 1, n_types):
                    if node[run, a] >= 0 and node[run, b] >= 0:
                        scale = (mean[run, a] + offset) * (mean[run, b] + offset)
                        value = raw[run, a, b] / scale if scale > 0 else _LOST
                        if value > best:
                            best = value
                            first = a
                            second = b
            joins[run, step, 0] = node[run, first]
            joins[run, step, 1] = node[run, second]
            values[run, step] = best
            node[run, first] = n_types + step
            node[run, second] = -1
            mean[run, first] += mean[run, second]
            for other in range(n_types):
                raw[run, first, other] += raw[run, second, other]
                raw[run, other, first] = raw[run, first, other]
