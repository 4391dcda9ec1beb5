"""Simulated blood."""

from typing import cast

from .api import infer
from .result import ClincResult
from .simulation import Process, simulate

EXAMPLE = Process("(((Ery,Meg),(Baso,Eos)),((Neu,Mono),(DC,(B,NK))));", [("Baso+Eos", "Neu", 0.2)])


def example() -> ClincResult:
    """What does a second route look like? Simulated blood, in which the basophils' progenitor makes neutrophils too.

    Returns
    -------
    ClincResult
        The analysis of 8,000 uneven clones from the process `EXAMPLE`, where a fifth of the neutrophils cross over.

    Examples
    --------
    >>> example().simulated
    True
    """
    return cast(ClincResult, infer(simulate(EXAMPLE, 8000, rng=0)))
