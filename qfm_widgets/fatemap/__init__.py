"""Quantitative fate maps, and the cell trees and barcodes that an experiment on one would give."""

from .api import growth, simulate, truth
from .examples import example
from .panel import random
from .presets import preset
from .reading import read
from .recorder import rates_from_time_course
from .result import Run

__all__ = ["Run", "example", "growth", "preset", "random", "rates_from_time_course", "read", "simulate", "truth"]
