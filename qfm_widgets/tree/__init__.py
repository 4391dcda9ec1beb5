"""The array-backed Tree and FateMap, Newick, and distances between trees."""

from .compare import kendall_colijn, pair_time_rmse, robinson_foulds, triplet_error
from .compare import matching_nodes as matching_nodes
from .convert import TreeLike as TreeLike
from .convert import as_tree as as_tree
from .convert import to_graph as to_graph
from .fate_map import FateMap
from .fate_map import children_of as children_of
from .fate_map import fates_of as fates_of
from .tree import Tree

# What users are shown. The other names serve the analyses.
__all__ = ["FateMap", "Tree", "kendall_colijn", "pair_time_rmse", "robinson_foulds", "triplet_error"]
