"""One simulated embryo, shared by the fate map, Phylotime and ICE-FASE widgets. Its numbers are made up."""

from functools import cache

from ..tree import FateMap
from .api import simulate
from .result import Run

# State, parent, share of the parent's cells, commitment time (day), doubling time (day).
_STATES = [
    ("Epiblast", "", 1.0, 3.0, 0.6),
    ("Ectoderm", "Epiblast", 0.45, 4.7, 0.55),
    ("Neural tube", "Ectoderm", 0.6, 7.3, 0.5),
    ("Neuron", "Neural tube", 0.7, None, 0.45),
    ("Glia", "Neural tube", 0.3, None, 0.42),
    ("Skin", "Ectoderm", 0.4, None, 0.45),
    ("Mesendoderm", "Epiblast", 0.55, 4.2, 0.55),
    ("Mesoderm", "Mesendoderm", 0.6, 5.7, 0.5),
    ("Blood", "Mesoderm", 0.3, None, 0.4),
    ("Myogenic", "Mesoderm", 0.7, 7.7, 0.48),
    ("Heart", "Myogenic", 0.4, None, 0.42),
    ("Muscle", "Myogenic", 0.6, None, 0.42),
    ("Endoderm", "Mesendoderm", 0.4, 6.3, 0.52),
    ("Liver", "Endoderm", 0.35, None, 0.42),
    ("Gut", "Endoderm", 0.65, None, 0.45),
]


def embryo() -> FateMap:
    keys = ("state", "parent", "share", "commitment_time", "doubling_time")
    rows = [dict(zip(keys, state, strict=True), death=0.04 if state[1] else 0.0) for state in _STATES]
    return FateMap.from_rows(rows, sampling_time=11.5)


@cache
def example() -> Run:
    """What does a simulated experiment look like? An embryo of eight types, with 100 cells of each and 50 sites.

    Returns
    -------
    Run
        The experiment. The numbers of its map are made up.

    Examples
    --------
    >>> example()
    <Run (simulated): 800 cells of 8 types, 50 sites>
    """
    return simulate(embryo(), cells_per_type=100, sampling="capped", sites=50, rng=1)
