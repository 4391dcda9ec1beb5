"""The trees of several founders as one tree, and one of them back."""

from collections.abc import Sequence

import numpy as np

from .tree import Tree


def joined(trees: Sequence[Tree]) -> Tree:
    """The forest of the trees: they hang from a new root at time 0."""
    sizes = [len(tree.parent) for tree in trees]
    starts = np.cumsum(sizes) - sizes + 1
    parents = [np.where(tree.parent < 0, 0, tree.parent + start) for tree, start in zip(trees, starts, strict=True)]
    return Tree(
        np.concatenate([[-1], *parents]).astype(np.int32),
        np.concatenate([[0.0], *(tree.time for tree in trees)]),
        np.concatenate([np.array([""], dtype=object), *(tree.names for tree in trees)]),
    )


def clade(tree: Tree, node: int) -> Tree:
    """The tree below a node."""
    nodes = slice(node, tree.end[node])
    return Tree(np.maximum(tree.parent[nodes] - node, -1).astype(np.int32), tree.time[nodes], tree.names[nodes])
