"""CLiNC: a hierarchy of cell types from clone counts, with its symmetry violations and cross-tree transitions."""

from .api import infer, reanalyse
from .comparison import Comparison, compare
from .counts import Counts
from .examples import EXAMPLE, example
from .groups import ClincGroups
from .reading import read
from .result import ClincResult
from .simulation import Process, random_tree, simulate

__all__ = [
    "EXAMPLE",
    "ClincGroups",
    "ClincResult",
    "Comparison",
    "Counts",
    "Process",
    "compare",
    "example",
    "infer",
    "random_tree",
    "read",
    "reanalyse",
    "simulate",
]
