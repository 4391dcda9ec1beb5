"""Distances between two trees on the same leaves."""

from collections.abc import Callable

import numpy as np

from ..core import (
    Floats,
    InputError,
    Ints,
    RngLike,
    check_count,
    check_number,
    listing,
    seed_from,
    stream,
)
from .convert import TreeLike, as_tree
from .pairs import squared_differences
from .tree import Tree


def robinson_foulds(a: TreeLike, b: TreeLike) -> float:
    """How many of their clades do two rooted trees not share?

    Single leaves and the whole tree do not count. A branch of length zero still makes a clade.

    Parameters
    ----------
    a, b : tree
        Two trees on the same leaves: Newick, a `Tree`, or a result that holds one.

    Returns
    -------
    float
        The clades found in only one tree, as a share of the clades of both: 0 to 1.

    Examples
    --------
    >>> robinson_foulds("(((A,B),C),D);", "((A,B),(C,D));")
    0.5
    """
    first, second = (tree.collapsed(zero_length=False) for tree in _matched(a, b))
    counted = [~tree.is_leaf & (tree.parent >= 0) for tree in (first, second)]
    total = sum(mask.sum() for mask in counted)
    shared = (matching_nodes(first, second)[counted[0]] >= 0).sum()
    return float(1 - 2 * shared / total) if total else 0.0


def matching_nodes(a: TreeLike, b: TreeLike) -> Ints:
    """Which clades of one tree are in another?

    Parameters
    ----------
    a, b : tree
        Two trees on the same leaves: Newick, a `Tree`, or a result that holds one.

    Returns
    -------
    numpy.ndarray
        For each node of `a`, the node of `b` with the same leaves, or -1.

    Examples
    --------
    >>> matching_nodes("((A,B),C);", "((A,C),B);").tolist()
    [0, -1, 2, 4, 3]
    """
    first, second = _matched(a, b)
    low = np.full(len(first.parent), len(second.parent))
    high = np.zeros(len(first.parent), dtype=int)
    low[first.leaves] = high[first.leaves] = second.nodes_of(first.leaf_names)
    lows = low.tolist()
    highs = high.tolist()
    for node, parent in reversed(list(enumerate(first.parent.tolist()))[1:]):
        lows[parent] = min(lows[parent], lows[node])
        highs[parent] = max(highs[parent], highs[node])
    ancestor = second.mrca(lows, highs)
    same_size = np.subtract(*first.leaf_ranges) == np.subtract(*second.leaf_ranges)[ancestor]
    return np.where(same_size, ancestor, -1)


def kendall_colijn(a: TreeLike, b: TreeLike, lam: float = 0.0) -> float:
    """How far apart are two trees in their topology or their branch lengths? The Kendall-Colijn distance.

    Parameters
    ----------
    a, b : tree
        Two trees on the same leaves: Newick, a `Tree`, or a result that holds one.
    lam : float
        From 0, which compares topologies, to 1, which compares branch lengths.

    Returns
    -------
    float
        The Euclidean distance between vectors that hold, for each pair of leaves, the depth of their common ancestor
        below the root, and for each leaf the length of its branch.

    Examples
    --------
    >>> round(kendall_colijn("((A,B),C);", "((A,C),B);") ** 2)
    2
    """
    lam = check_number("lam", lam, 0, 1)
    first, second = _matched(a, b, timed=lam > 0)

    def branches(tree: Tree) -> Floats:
        mixed = 1 - lam + lam * np.nan_to_num(tree.lengths)
        return np.where(tree.parent < 0, 0.0, mixed)

    tips = branches(first)[first.leaves] - branches(second)[second.nodes_of(first.leaf_names)]
    return float(np.sqrt(_pair_squares(first, second, lambda tree: tree.path_sums(branches(tree))) + tips @ tips))


def pair_time_rmse(a: TreeLike, b: TreeLike) -> float:
    """How far do two trees disagree on when cells parted?

    Parameters
    ----------
    a, b : tree
        Two trees on the same leaves: Newick, a `Tree`, or a result that holds one.

    Returns
    -------
    float
        The root mean square difference, over all pairs of leaves, in the time since their common ancestor.

    Examples
    --------
    >>> pair_time_rmse("(A:1,B:1);", "(A:3,B:3);")
    2.0
    """
    first, second = _matched(a, b, timed=True)
    pairs = max(first.n_leaves * (first.n_leaves - 1) // 2, 1)
    return float(np.sqrt(_pair_squares(first, second, lambda tree: tree.sampling_time - tree.time) / pairs))


def triplet_error(a: TreeLike, b: TreeLike, *, triplets: int = 100_000, rng: RngLike = 0) -> float:
    """How often do two trees disagree on which two of three cells are closest?

    Parameters
    ----------
    a, b : tree
        Two trees on the same leaves: Newick, a `Tree`, or a result that holds one.
    triplets : int
        How many to draw at random.
    rng : int or numpy.random.Generator
        The seed.

    Returns
    -------
    float
        The share of the triplets that they resolve differently.

    Examples
    --------
    >>> triplet_error("((A,B),C);", "((A,C),B);")
    1.0
    """
    first, second = _matched(a, b)
    n = first.n_leaves
    count = check_count("triplets", triplets, 1, 10_000_000)
    if n < 3:
        return 0.0
    x, y, z = stream(seed_from(rng)).integers([[n], [n - 1], [n - 2]], size=(3, count))
    y += y >= x
    z += z >= np.minimum(x, y)
    z += z >= np.maximum(x, y)

    def closest_pair(tree: Tree) -> Ints:
        nodes = tree.nodes_of(first.leaf_names)
        ancestors = tree.mrca(nodes[[x, x, y],], nodes[[y, z, z],])
        return np.where(np.ptp(ancestors, axis=0) == 0, -1, ancestors.argmax(axis=0))

    return float(np.mean(closest_pair(first) != closest_pair(second)))


def _matched(a: TreeLike, b: TreeLike, timed: bool = False) -> tuple[Tree, Tree]:
    first = as_tree(a)
    second = as_tree(b)
    if unmatched := set(first.leaf_names) ^ set(second.leaf_names):
        raise InputError(
            f"The trees must have the same leaves, but only one has {listing(sorted(unmatched))}. "
            "Cut them to the shared leaves with tree.subtree(names)."
        )
    if timed and not (first.has_times and second.has_times):
        raise InputError("This distance compares branch lengths, and one of the trees has none.")
    return first, second


def _pair_squares(first: Tree, second: Tree, value_of: Callable[[Tree], Floats]) -> float:
    return squared_differences(first, second, value_of(first), value_of(second))
