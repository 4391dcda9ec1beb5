"""The fate map that the simulated embryo's barcodes give back."""

from functools import cache

from .._registry import example_of
from .api import infer
from .result import IceFaseResult


@cache
def example() -> IceFaseResult:
    return infer(example_of("phylotime"))
