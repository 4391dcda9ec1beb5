"""What a tree of fates cannot show: types with two origins, and progenitors that were themselves sampled."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ...core import Floats, checkpoint
from ...tree import Tree, children_of
from .preference import Preferences, shared_preferences

ALPHA = 0.05  # the chance of any false second origin in a map
_CLEAR_PREFERENCE = 3.0  # the z-score at which a sampled progenitor is moved down to one daughter state


class Origin(NamedTuple):
    """A type that two unrelated clades are both closer to than to each other."""

    type: str
    nearer: frozenset[str]  # the fates of the clade that prefers it more strongly
    further: frozenset[str]
    p: float


class Source(NamedTuple):
    fates: frozenset[str]
    node: int


def find_origins(topology: Tree, types: pd.Index, by_type: Preferences, dispersion: float) -> list[Origin]:
    """The types with two origins, the clearest first.

    If X comes from near A and from near B, then A prefers X to B, and B prefers X to A. On a tree one of the two is
    an outsider, and has no preference. The test takes the weaker of the two z-scores, with Bonferroni's correction for
    each type and each branch that it could also come from.
    """
    members = _members(topology, types)
    tests = topology.n_leaves * (len(members) - 1)
    least = -ndtri(ALPHA / tests) * np.sqrt(dispersion)
    nodes = np.arange(len(members))
    unrelated = np.argwhere(topology.end[:, None] <= nodes)
    found: list[Origin] = []
    while True:
        preferences = by_type.grouped(members)
        best = (0.0, 0, unrelated, np.empty(0))
        for leaf in topology.leaves:
            checkpoint()
            above = (nodes <= leaf) & (leaf < topology.end)
            pairs = unrelated[~above[unrelated].any(axis=1)]
            scores = shared_preferences(preferences.joins, preferences.chances, leaf, pairs, least)
            # A second origin also makes its two sources look mixed, but towards fewer clades.
            if (explained := (scores.min(axis=1) ** 2).sum()) > best[0]:
                best = (explained, leaf, pairs, scores)
        explained, leaf, pairs, scores = best
        if not explained:
            return found
        row = scores.sum(axis=1).argmax()
        further, nearer = (frozenset(types[members[node] > 0]) for node in pairs[row, scores[row].argsort()])
        p = tests * ndtr(-scores.min(axis=1).max() / np.sqrt(dispersion))
        found.append(Origin(topology.names[leaf], nearer, further, p))
        members[:, types.get_loc(topology.names[leaf])] = 0  # it must not make others look mixed


def sources(topology: Tree, origin: Origin) -> tuple[Source, Source]:
    """The source beside which the map has the type, and the second one."""
    leaf = topology.nodes_of([origin.type])[0]
    nearer, further = (Source(fates, _state_of(topology, fates)) for fates in (origin.nearer, origin.further))
    if topology.mrca(leaf, further.node) > topology.mrca(leaf, nearer.node):
        return further, nearer
    return nearer, further


def beside_a_source(topology: Tree, origin: Origin) -> Tree:
    """The topology with the type moved next to its nearer source, if it lies outside both."""
    leaf = topology.nodes_of([origin.type])[0]
    first, second = (source.node for source in sources(topology, origin))
    if topology.mrca(leaf, first) != topology.mrca(leaf, second) or topology.n_children[topology.parent[leaf]] > 2:
        return topology
    parent = topology.parent.copy()
    joint = parent[leaf]
    sister = next(node for node in np.flatnonzero(parent == joint) if node != leaf)
    parent[sister] = parent[joint]
    parent[joint] = parent[first]
    parent[first] = joint
    return Tree.build(parent, topology.time, topology.names)


def state_of_progenitor(name: str, topology: Tree, types: pd.Index, by_type: Preferences) -> int:
    """From the root down, the first state among whose daughters the progenitor's cells prefer no later state."""
    preferences = by_type.grouped(np.vstack([_members(topology, types), types == name]))
    progenitor = len(topology.parent)
    children = children_of(topology)
    state = 0
    while True:
        for daughter in children[state]:
            z = min(preferences.z(progenitor, daughter, other) for other in children[state] if other != daughter)
            if z > _CLEAR_PREFERENCE and children[daughter]:
                state = daughter
                break
        else:
            return state


def _members(topology: Tree, types: pd.Index) -> Floats:
    """(node, type): 1 where the type is a fate of the node."""
    first, stop = topology.leaf_ranges
    place = pd.Index(topology.leaf_names).get_indexer(types)
    return ((first[:, None] <= place) & (place < stop[:, None])).astype(float)


def _state_of(topology: Tree, fates: frozenset[str]) -> int:
    leaves = topology.nodes_of(fates)
    return int(topology.mrca(leaves.min(), leaves.max()))
