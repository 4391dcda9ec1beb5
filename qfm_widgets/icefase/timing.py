"""When each state's fates part: a change point for each, with parents before their daughters."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core import checkpoint
from ..tree import Tree, children_of
from .encounters import BINS, Group, Noise, Timeline

_NOISES = [Noise(error, blur) for blur in (0.1, 2.0, 4.0, 6.0, 9.0) for error in (0.001, 0.02)]


class Timing(NamedTuple):
    noise: Noise
    curves: NDArray[np.float64]  # (state, bin): the log-likelihood of parting then
    posterior: NDArray[np.float64]  # (state, bin); the rows of terminal types mean nothing


def groups_of(topology: Tree, timeline: Timeline) -> list[Group]:
    """The types below each state."""
    codes = timeline.lineages[0].types.get_indexer(pd.Index(topology.leaf_names)).tolist()
    return [tuple(sorted(codes[start:stop])) for start, stop in zip(*topology.leaf_ranges, strict=True)]


def daughter_sides(groups: list[Group], state: int, daughters: list[int]) -> list[tuple[Group, Group]]:
    """Each distinct way to set one daughter against the rest."""
    distinct = daughters[:1] if len(daughters) == 2 else daughters
    return [(groups[one], tuple(sorted(set(groups[state]) - set(groups[one])))) for one in distinct]


def fit_timing(topology: Tree, timeline: Timeline) -> Timing:
    """The noise of the tree is that under which the joins of all states together are most likely."""
    groups = groups_of(topology, timeline)
    encounters = {}
    for state, daughters in enumerate(children_of(topology)):
        if sides := daughter_sides(groups, state, daughters):
            checkpoint()
            encounters[state] = np.concatenate([timeline.encounters(*pair) for pair in sides], axis=1)
            encounters[state][:2] /= min(len(sides), 2)  # among more than two, a join across is seen from both ends

    def fit(noise: Noise) -> tuple[float, Timing]:
        curves = np.zeros((len(groups), BINS))
        curves[list(encounters)] = [noise.parting_curve(counts) for counts in encounters.values()]
        evidence, posterior = ordered_posterior(topology, curves)
        return evidence, Timing(noise, curves, posterior)

    return max(map(fit, _NOISES), key=lambda fitted: fitted[0])[1]


def ordered_posterior(topology: Tree, curves: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """The log evidence and each state's posterior, under a flat prior on the times that keep the map's order."""
    inner, parent = np.flatnonzero(~topology.is_leaf), topology.parent
    belief, to_parent = curves.copy(), np.zeros_like(curves)
    for state in inner[:0:-1]:
        to_parent[state] = np.logaddexp.accumulate(belief[state, ::-1])[::-1]
        belief[parent[state]] += to_parent[state]
    evidence = float(np.logaddexp.reduce(belief[0]))
    for state in inner[1:]:
        belief[state] += np.logaddexp.accumulate(belief[parent[state]] - to_parent[state])
    posterior = np.exp(belief - belief.max(axis=1, keepdims=True))
    return evidence, posterior / posterior.sum(axis=1, keepdims=True)
