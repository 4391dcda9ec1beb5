"""The array-backed Tree and FateMap, Newick, layout and distances between trees."""

from .tree import Tree

__all__ = ["Tree"]
