"""Sums over all pairs of leaves of a value of their common ancestor, without a table of pairs.

A tree is cut into heavy paths, each of which follows the daughter with the most leaves. The way from a leaf to the
root then meets at most log2(n) paths.
"""

from typing import NamedTuple

import numpy as np

from ..core import Floats, Ints, checkpoint, kernel
from .tree import Tree

_ROUNDING = 1e-12  # of the sums whose difference is taken
_PATHS_AT_ONCE = 4096


class Paths(NamedTuple):
    """By node, but for `tips`."""

    parent: Ints
    top: Ints  # the first node of its path
    rank: Ints  # its place on the path, from 1
    offset: Ints  # where the path's slots start, in arrays with a slot for each node
    length: Ints  # of its path
    tips: Ints  # the leaf that ends each path

    @classmethod
    def of(cls, tree: Tree) -> "Paths":
        first, stop = tree.leaf_ranges
        by_size = np.lexsort((stop - first, tree.parent))[1:]
        heaviest = np.full(len(first), -1)
        heaviest[tree.parent[by_size]] = by_size
        nodes = np.arange(len(first))
        continues = np.append(False, heaviest[tree.parent[1:]] == nodes[1:])
        top = np.where(continues, tree.parent, nodes)
        for _ in range(len(nodes).bit_length()):
            top = top[top]
        depth = tree.path_sums(np.ones(len(nodes))).astype(np.intp)
        lengths = np.bincount(top, minlength=len(nodes))
        offsets = np.cumsum(lengths) - lengths
        return cls(tree.parent.astype(np.intp), top, depth - depth[top] + 1, offsets[top], lengths[top], tree.leaves)


def squared_differences(first: Tree, second: Tree, of_first: Floats, of_second: Floats) -> float:
    """The sum over pairs of leaves of (of_first[their ancestor in first] - of_second[that in second])²."""
    squares = _pair_counts(first) @ of_first**2 + _pair_counts(second) @ of_second**2
    paths = Paths.of(first)
    other = Paths.of(second)
    leaves = second.nodes_of(first.leaf_names)
    start, stop = first.leaf_ranges
    slots = np.zeros((len(second.parent), 2))
    products = 0.0
    for at in range(0, len(paths.tips), _PATHS_AT_ONCE):
        checkpoint()
        tips = paths.tips[at : at + _PATHS_AT_ONCE]
        products += _products(tips, paths, first.end, start, stop, of_first, leaves, other, of_second, slots)
    difference = float(squares - 2 * products)
    return difference if difference > _ROUNDING * squares else 0.0


def _pair_counts(tree: Tree) -> Floats:
    """How many pairs of leaves meet at each node."""
    first, stop = tree.leaf_ranges
    within = (stop - first) * (stop - first - 1) / 2
    return within - np.bincount(tree.parent[1:], within[1:], len(within))


@kernel
def _products(
    tips: Ints,
    paths: Paths,
    end: Ints,
    start: Ints,
    stop: Ints,
    values: Floats,
    leaves: Ints,
    other: Paths,
    other_values: Floats,
    slots: Floats,
) -> float:
    """The sum of the products of the two values, over the pairs that meet on the first tree's paths to `tips`.

    end, start, stop, values: (node) of the first tree. leaves: (leaf), its leaves' nodes in the other tree.
    other_values: (node) of that. slots: (node, 2), zeros, as they are left.
    """
    total = 0.0
    for tip in tips:
        if paths.top[tip] == tip:
            continue
        _add(leaves[start[tip]], other, other_values, slots, True)
        below = tip
        while below != paths.top[tip]:
            node = paths.parent[below]
            daughter = node + 1
            while daughter < end[node]:
                if daughter != below:
                    for leaf in range(start[daughter], stop[daughter]):
                        total += values[node] * _with_added(leaves[leaf], other, other_values, slots)
                    for leaf in range(start[daughter], stop[daughter]):
                        _add(leaves[leaf], other, other_values, slots, True)
                daughter = end[daughter]
            below = node
        for leaf in range(start[below], stop[below]):
            _add(leaves[leaf], other, other_values, slots, False)
    return total


@kernel
def _add(node: int, paths: Paths, values: Floats, slots: Floats, keep: bool) -> None:
    """On each path above a leaf, count it and its value where it leaves the path, in Fenwick trees; or clear those."""
    while node >= 0:
        above = paths.parent[paths.top[node]]
        gain = values[node] - (values[above] if above >= 0 else 0.0)
        rank = paths.rank[node]
        while rank <= paths.length[node]:
            slot = paths.offset[node] + rank - 1
            slots[slot, 0] = slots[slot, 0] + 1 if keep else 0.0
            slots[slot, 1] = slots[slot, 1] + gain if keep else 0.0
            rank += rank & -rank
        node = above


@kernel
def _with_added(node: int, paths: Paths, values: Floats, slots: Floats) -> float:
    """The sum, over the leaves that were added, of the value of their common ancestor with a leaf."""
    total = 0.0
    while node >= 0:
        above = paths.parent[paths.top[node]]
        gain = values[node] - (values[above] if above >= 0 else 0.0)
        # Those that leave the path earlier share their own part of it, and all the others this leaf's part.
        rank = paths.rank[node]
        while rank > 0:
            slot = paths.offset[node] + rank - 1
            total += slots[slot, 1] - gain * slots[slot, 0]
            rank -= rank & -rank
        rank = paths.length[node]
        while rank > 0:
            total += gain * slots[paths.offset[node] + rank - 1, 0]
            rank -= rank & -rank
        node = above
    return total
