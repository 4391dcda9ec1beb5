"""Edits that stop at what a map can do, for a hand on a slider."""

from ..core import InputError
from ..tree import FateMap
from .counts import CountGraph

_HALVINGS = 6


def nearest_possible(fate_map: FateMap, state: str, name: str, value: float) -> FateMap:
    """`fate_map.change(state, name=value)`, or, if that map cannot grow, the change taken as far as it can go.

    >>> from qfm_widgets import fatemap
    >>> moved = nearest_possible(fatemap.read("((A:4,B:4)AB:3,C:7)Stem:3;"), "AB", "commitment_time", 1)
    >>> fatemap.truth(moved)["commitment_time"].sel(state="AB").item()
    3.5
    """
    possible = fate_map.rows()[fate_map.node(state)][name]
    impossible = value
    nearest = fate_map
    for _ in range(_HALVINGS + 1):
        try:
            nearest = CountGraph.of(fate_map.change(state, **{name: value})).fate_map
        except InputError:
            impossible = value
        else:
            if value == impossible:
                break
            possible = value
        value = float(f"{(possible + impossible) / 2:.4g}")
    return nearest
