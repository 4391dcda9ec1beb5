"""The cell tree of the simulated embryo."""

from functools import cache

from .._registry import example_of
from .api import infer
from .result import PhylotimeResult


@cache
def example() -> PhylotimeResult:
    """What does a result look like? The tree of a simulated embryo, made in a second or two with no download.

    Returns
    -------
    PhylotimeResult

    Examples
    --------
    >>> example().simulated
    True
    """
    run = example_of("fatemap")
    return infer(run.barcodes, cells=run.types, total_time=run.total_time, start_time=run.start_time)
