"""When each state's fates part: a change point for each, with parents before their daughters."""

from typing import NamedTuple

import numpy as np

from ...core import Floats, checkpoint
from ...tree import Tree, children_of
from .encounters import BINS, SHARES, Group, Timeline
from .noise import Noise


class Timing(NamedTuple):
    noise: Noise
    evidence: float  # the log of the Bayes factor that the fates ever part
    curves: Floats  # (state, bin): the log-likelihood of parting then
    posterior: Floats  # (state, bin); the rows of terminal types mean nothing


def groups_of(topology: Tree, timeline: Timeline, mixed: Group = ()) -> list[Group]:
    """The types below each state. One with two origins stands for itself alone, since it would blur the others."""
    codes = timeline.types.get_indexer(topology.leaf_names).tolist()
    groups = [set(codes[start:stop]) for start, stop in zip(*topology.leaf_ranges, strict=True)]
    return [tuple(sorted(group.difference(mixed) or group)) for group in groups]


def daughter_sides(groups: list[Group], daughters: list[int]) -> list[tuple[Group, Group]]:
    """Each distinct way to set one daughter against the rest."""
    distinct = daughters[:1] if len(daughters) == 2 else daughters
    fates = {code for daughter in daughters for code in groups[daughter]}
    return [(groups[one], tuple(sorted(fates.difference(groups[one])))) for one in distinct]


def state_encounters(topology: Tree, timeline: Timeline, groups: list[Group]) -> Floats:
    """(state, 1 + share, bin): the encounters between each state's daughters."""
    encounters = np.zeros((len(groups), 1 + len(SHARES), BINS))
    for state, daughters in enumerate(children_of(topology)):
        checkpoint()
        sides = daughter_sides(groups, daughters)
        for pair in sides:
            # Among more than two daughters, a join across is seen from both ends.
            encounters[state] += timeline.encounters(*pair) / min(len(sides), 2)
    return encounters


def fit_timing(topology: Tree, encounters: Floats, noises: list[Noise]) -> Timing:
    """The noise of the tree is that under which the joins of all states together are most likely."""
    curves = np.stack([noise.parting_curves(encounters) for noise in noises], axis=1)
    evidence, posterior = ordered_posterior(topology, curves)
    best = int(evidence.argmax())
    of_no_data = ordered_posterior(topology, np.zeros_like(curves[:, 0]))[0]
    return Timing(noises[best], float(evidence[best] - of_no_data), curves[:, best], posterior[:, best])


def ordered_posterior(topology: Tree, curves: Floats) -> tuple[Floats, Floats]:
    """The log evidence and each state's posterior, under a flat prior on the times that keep the map's order.

    `curves` are (state, ..., bin).
    """
    inner = np.flatnonzero(~topology.is_leaf)
    parent = topology.parent
    belief = curves.copy()
    to_parent = np.zeros_like(curves)
    for state in inner[:0:-1]:
        to_parent[state] = np.logaddexp.accumulate(belief[state, ..., ::-1], axis=-1)[..., ::-1]
        belief[parent[state]] += to_parent[state]
    evidence = np.logaddexp.reduce(belief[0], axis=-1)
    for state in inner[1:]:
        belief[state] += np.logaddexp.accumulate(belief[parent[state]] - to_parent[state], axis=-1)
    posterior = np.exp(belief - belief.max(axis=-1, keepdims=True))
    return evidence, posterior / posterior.sum(axis=-1, keepdims=True)
