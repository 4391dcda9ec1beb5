"""Quantitative fate maps, and the cell trees and barcodes that an experiment on one would give."""

from .api import growth, simulate, truth
from .editing import nearest_possible
from .examples import example
from .panel import SHAPES, random
from .presets import preset
from .reading import FateMapLike, read
from .recorder import SPEEDS, rates_from_time_course
from .result import Run
from .sampling import SAMPLINGS

__all__ = [
    "SAMPLINGS",
    "SHAPES",
    "SPEEDS",
    "FateMapLike",
    "Run",
    "example",
    "growth",
    "nearest_possible",
    "preset",
    "random",
    "rates_from_time_course",
    "read",
    "simulate",
    "truth",
]
