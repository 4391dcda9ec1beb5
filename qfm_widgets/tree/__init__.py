"""The array-backed Tree and FateMap, Newick, layout and distances between trees."""

from .compare import kendall_colijn, matching_nodes, pair_time_rmse, robinson_foulds, triplet_error
from .convert import TreeLike, as_tree, to_graph
from .fate_map import FateMap, children_of, fates_of
from .tree import Tree

__all__ = [
    "FateMap",
    "Tree",
    "TreeLike",
    "as_tree",
    "children_of",
    "fates_of",
    "kendall_colijn",
    "matching_nodes",
    "pair_time_rmse",
    "robinson_foulds",
    "to_graph",
    "triplet_error",
]
