"""Simulated examples, and the papers' data on demand."""

from typing import Any

from .._registry import ANALYSES, example_of
from ..core import check_choice
from .download import at_hand, citation, fetch, files, load

__all__ = ["at_hand", "citation", "example", "fetch", "files", "load"]


def example(word: str) -> Any:
    """What does an analysis's result look like? One on simulated data, which needs no network.

    Parameters
    ----------
    word : {"fatemap", "phylotime", "icefase", "clinc", "san", "hspc", "memory"}
        The analysis.

    Returns
    -------
    Result
        The same as that analysis's own `example`.

    Examples
    --------
    >>> example("icefase").simulated
    True
    """
    check_choice("word", word, ANALYSES)
    return example_of(word)
