"""Simulated blood."""

from .api import infer
from .result import ClincResult
from .simulation import Process, simulate

EXAMPLE = Process("(((Ery,Meg),(Baso,Eos)),((Neu,Mono),(DC,(B,NK))));", [("Baso+Eos", "Neu", 0.2)])


def example() -> ClincResult:
    """Simulated blood: 8,000 clones, with a fifth of the neutrophils made by the basophils' progenitor.

    >>> example().simulated
    True
    """
    return infer(simulate(EXAMPLE, 8000, rng=0))
