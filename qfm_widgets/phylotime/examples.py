"""The cell tree of the simulated embryo."""

from functools import cache

from .._registry import example_of
from .api import infer
from .result import PhylotimeResult


@cache
def example() -> PhylotimeResult:
    run = example_of("fatemap")
    return infer(run.barcodes, cells=run.types, total_time=run.total_time, start_time=run.start_time)
