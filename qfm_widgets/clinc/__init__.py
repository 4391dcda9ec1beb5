"""CLiNC: a hierarchy of cell types from clone counts, with its symmetry violations and cross-tree transitions."""

from .api import infer, reanalyse
from .counts import MAX_CLONES, MAX_TYPES, Counts
from .examples import EXAMPLE, example
from .reading import read
from .result import ClincResult
from .simulation import Process, random_tree, simulate

__all__ = [
    "EXAMPLE",
    "MAX_CLONES",
    "MAX_TYPES",
    "ClincResult",
    "Counts",
    "Process",
    "example",
    "infer",
    "random_tree",
    "read",
    "reanalyse",
    "simulate",
]
