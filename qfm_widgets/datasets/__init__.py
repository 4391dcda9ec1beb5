"""Simulated examples, and the papers' data on demand."""

from typing import Any

from .._registry import ANALYSES, example_of
from ..core import check_choice
from .download import at_hand, citation, fetch, files, load

__all__ = ["at_hand", "citation", "example", "fetch", "files", "load"]


def example(word: str) -> Any:
    """A result on simulated data for any of the seven analyses. It needs no network.

    >>> example("icefase").simulated
    True
    """
    check_choice("word", word, ANALYSES)
    return example_of(word)
