"""The fate map that the simulated embryo's barcodes give back."""

from functools import cache

from .._registry import example_of
from .api import infer
from .result import IceFaseResult


@cache
def example() -> IceFaseResult:
    """What does an inferred fate map look like? That of a simulated embryo, from its barcodes.

    Returns
    -------
    IceFaseResult
        The map of eight types.

    Examples
    --------
    >>> example().states.sizes["state"]
    7
    """
    return infer(example_of("phylotime"))
