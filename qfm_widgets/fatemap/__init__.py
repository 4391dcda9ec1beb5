"""Quantitative fate maps, and the cell trees and barcodes that an experiment on one would give."""

from .editing import nearest_possible
from .panel import SHAPES, random
from .reading import FateMapLike, read
from .recorder import SPEEDS, rates_from_time_course
from .sampling import SAMPLINGS
from .simulation import Run, growth, simulate, truth

__all__ = [
    "SAMPLINGS",
    "SHAPES",
    "SPEEDS",
    "FateMapLike",
    "Run",
    "growth",
    "nearest_possible",
    "random",
    "rates_from_time_course",
    "read",
    "simulate",
    "truth",
]
