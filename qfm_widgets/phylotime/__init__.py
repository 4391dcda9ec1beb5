"""Phylotime: from lineage barcodes to a time-scaled tree of cells."""

from .api import date, hamming_tree, impute, infer, pair_times
from .barcodes import MISSING, SILENCED, UNMUTATED, Barcodes
from .reader import read
from .result import PhylotimeResult

__all__ = [
    "MISSING",
    "SILENCED",
    "UNMUTATED",
    "Barcodes",
    "PhylotimeResult",
    "date",
    "hamming_tree",
    "impute",
    "infer",
    "pair_times",
    "read",
]
