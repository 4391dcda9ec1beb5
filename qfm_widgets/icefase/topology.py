"""The shape of the fate map: from distances or from the user, with a name for each state."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from ..core import Floats, InputError, listing
from ..tree import Tree, TreeLike, as_tree


def average_linkage(distance: Floats, types: pd.Index) -> Tree:
    # Rounded, so that a tie stays a tie in any unit of time.
    relative = np.round(squareform(distance, checks=False) / (distance.max() or 1), 10)
    return Tree.from_linkage(linkage(relative, "average"), types, np.nan)


def in_type_order(topology: Tree, types: pd.Index) -> Tree:
    """Sisters in the order of their first types, so that one topology is always drawn and named one way."""
    codes = types.get_indexer(pd.Index(topology.leaf_names))
    first = [codes[start:stop].min() for start, stop in zip(*topology.leaf_ranges, strict=True)]
    order = np.argsort(first, kind="stable")
    position = np.append(np.argsort(order), -1)
    return Tree.build(position[topology.parent[order]], topology.time[order], topology.names[order])


def read_topology(source: TreeLike) -> Tree:
    """The user's topology, without any times."""
    tree = as_tree(getattr(source, "topology", source))
    return replace(tree, time=np.full(len(tree.parent), np.nan))


def cut_to(topology: Tree, types: pd.Index) -> Tree:
    if len(lacking := types.difference(topology.leaf_names.tolist(), sort=False)):
        raise InputError(
            f"The topology lacks {listing(lacking)}; it has {listing(topology.leaf_names)}. "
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
