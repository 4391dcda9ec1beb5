"""The array-backed Tree and FateMap, Newick, layout and distances between trees."""

from .compare import kendall_colijn, matching_nodes, pair_time_rmse, robinson_foulds, triplet_error
from .convert import TreeLike, as_tree, to_graph
from .tree import Tree

__all__ = [
    "Tree",
    "TreeLike",
    "as_tree",
    "kendall_colijn",
    "matching_nodes",
    "pair_time_rmse",
    "robinson_foulds",
    "to_graph",
    "triplet_error",
]
