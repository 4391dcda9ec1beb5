"""ICE-FASE: from a time-scaled tree and the cells' types to a map of progenitor states."""

from .api import infer
from .conditions import compare
from .examples import example
from .reading import read
from .result import IceFaseResult
from .tables import MIN_PSCOV

__all__ = ["MIN_PSCOV", "IceFaseResult", "compare", "example", "infer", "read"]
