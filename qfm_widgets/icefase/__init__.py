"""ICE-FASE: from a time-scaled tree and the cells' types to a map of progenitor states."""

from .api import infer
from .conditions import compare
from .examples import example
from .reading import read
from .result import IceFaseResult

__all__ = ["IceFaseResult", "compare", "example", "infer", "read"]
