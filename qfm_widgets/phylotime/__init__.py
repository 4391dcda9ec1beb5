"""Phylotime: from lineage barcodes to a time-scaled tree of cells."""

from .api import date, hamming_tree, impute, infer, pair_times
from .barcodes import Barcodes
from .examples import example
from .reading import read
from .result import PhylotimeResult

__all__ = [
    "Barcodes",
    "PhylotimeResult",
    "date",
    "example",
    "hamming_tree",
    "impute",
    "infer",
    "pair_times",
    "read",
]
