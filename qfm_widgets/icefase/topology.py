"""The shape of the fate map: from distances or from the user, with a name for each state."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from ..core import InputError, listing
from ..tree import Tree, TreeLike, as_tree

Merges = NDArray[np.intp]  # (type - 1, 2), numbered as in a SciPy linkage


def average_linkage(distance: NDArray[np.float64]) -> Merges:
    # Rounded, so that a tie stays a tie in any unit of time.
    relative = np.round(squareform(distance, checks=False) / (distance.max() or 1), 10)
    return linkage(relative, "average")[:, :2].astype(np.intp)


def from_merges(merges: Merges, types: pd.Index) -> Tree:
    """The topology, with sisters in the order of their first types."""
    n = len(types)
    parent, first = np.full(2 * n - 1, -1), list(range(n))
    for node, pair in enumerate(merges.tolist(), n):
        parent[pair] = node
        first.append(min(first[pair[0]], first[pair[1]]))
    order = np.argsort(first, kind="stable")
    position = np.append(np.argsort(order), -1)
    names = np.array([*types, *[""] * (n - 1)], dtype=object)
    return Tree.build(position[parent[order]], np.full(len(order), np.nan), names[order])


def read_topology(source: TreeLike) -> Tree:
    """The user's topology, without any times."""
    tree = as_tree(getattr(source, "topology", source))
    return replace(tree, time=np.full(len(tree.parent), np.nan))


def cut_to(topology: Tree, types: pd.Index) -> Tree:
    if len(lacking := types.difference(topology.leaf_names.tolist(), sort=False)):
        raise InputError(
            f"The topology lacks the type(s) {listing(lacking)}; it has {listing(topology.leaf_names)}. "
            "Add them, or leave them out with include=."
        )
    return topology.subtree(types)


def named(topology: Tree) -> Tree:
    """Progenitors without a name of their own become iP1, iP2, ... (inferred progenitor), as in the paper."""
    names = pd.Index(topology.names, dtype=object)
    unused = (name for number in count(1) if (name := f"iP{number}") not in names)
    needs_name = ~topology.is_leaf & ((names == "") | names.duplicated(keep=False))
    labels = topology.names.copy()
    labels[needs_name] = [next(unused) for _ in range(needs_name.sum())]
    return replace(topology, names=labels)
