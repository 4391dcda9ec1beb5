"""What a tree of fates cannot show: types with two origins, and progenitors that were themselves sampled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ...core import Floats, Ints, checkpoint
from ...tree import Tree, children_of
from .preference import Preferences, shared_preferences

ALPHA = 0.05  # the chance of any false second origin in a map
_CLEAR_PREFERENCE = 3.0  # the z-score at which a type is moved down to one daughter of a state


class Origin(NamedTuple):
    """A type that two unrelated clades are both closer to than to each other."""

    type: str
    nearer: frozenset[str]  # the fates of the clade that prefers it more strongly
    further: frozenset[str]
    p: float


class Source(NamedTuple):
    fates: frozenset[str]
    node: int


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The test for two origins.

    If X comes from near A and from near B, then A prefers X to B, and B prefers X to A. On a tree one of the two is
    an outsider, and has no preference. The test takes the weaker of the two z-scores, with Bonferroni's correction for
    each type and each branch that it could also come from.
    """

    types: pd.Index
    by_type: Preferences
    dispersion: float

    @property
    def _tests(self) -> int:
        return 2 * len(self.types) * (len(self.types) - 1)

    @property
    def _least_z(self) -> float:
        return float(-ndtri(ALPHA / self._tests) * np.sqrt(self.dispersion))

    def _scores(self, preferences: Preferences, kind: int, pairs: Ints) -> Floats:
        scores = shared_preferences(preferences.joins, preferences.chances, kind, pairs, self._least_z)
        return scores / np.sqrt(self.dispersion)

    def mixed_types(self, topology: Tree) -> list[str]:
        """The types that seem to have two origins, the clearest first."""
        members = _members(topology, self.types)
        nodes = np.arange(len(members))
        unrelated = topology.end[:, None] <= nodes
        found: list[str] = []
        while True:
            preferences = self.by_type.grouped(members)
            explained = []
            for leaf in topology.leaves:
                checkpoint()
                above = (nodes <= leaf) & (leaf < topology.end)
                may_prefer = ~above & (preferences.highest_z(leaf) > self._least_z)
                pairs = np.argwhere(unrelated & may_prefer[:, None] & may_prefer)
                scores = self._scores(preferences, leaf, np.ascontiguousarray(pairs))
                # A second origin also makes its two sources look mixed, but towards fewer clades.
                explained.append((np.minimum(*scores.T) ** 2).sum())
            if not max(explained):
                return found
            found.append(topology.leaf_names[np.argmax(explained)])
            members[:, self.types.get_loc(found[-1])] = 0  # it must not make others look mixed

    def origin(self, name: str, others: Tree) -> Origin | None:
        """A type's two sources in the map of the other types, if it has two."""
        members = _members(others, self.types)
        preferences = self.by_type.grouped(np.vstack([members, self.types == name]))
        pairs = _unrelated(others)
        scores = self._scores(preferences, len(members), pairs)
        if not scores.any():
            return None
        row = scores.sum(axis=1).argmax()
        nodes = [_descent(preferences, others, node)[-1] for node in pairs[row, scores[row].argsort()]]
        further, nearer = (frozenset(self.types[members[node] > 0]) for node in nodes)
        return Origin(name, nearer, further, self._tests * ndtr(-scores.min(axis=1).max()))


def sources(topology: Tree, origin: Origin) -> tuple[Source, Source]:
    """The source beside which the map has the type, and the second one."""
    leaf = topology.nodes_of([origin.type])[0]
    nearer, further = (Source(fates, _state_of(topology, fates)) for fates in (origin.nearer, origin.further))
    if topology.mrca(leaf, further.node) > topology.mrca(leaf, nearer.node):
        return further, nearer
    return nearer, further


def beside_its_source(topology: Tree, origin: Origin) -> Tree:
    """A topology that lacked the type, with it as the sister of its nearer source."""
    source = _state_of(topology, origin.nearer)
    joint = len(topology.parent)
    parent = np.append(topology.parent, [topology.parent[source], joint])
    parent[source] = joint
    return Tree.build(parent, np.full(len(parent), np.nan), [*topology.names, "", origin.type])


def state_of_progenitor(name: str, topology: Tree, types: pd.Index, by_type: Preferences) -> int:
    """The last state on the way down from the root that the progenitor's cells clearly prefer."""
    preferences = by_type.grouped(np.vstack([_members(topology, types), types == name]))
    return max(node for node in _descent(preferences, topology, 0) if not topology.is_leaf[node])


def _descent(preferences: Preferences, topology: Tree, start: int) -> list[int]:
    """The nodes from `start` down, while the last group of `preferences` clearly prefers one daughter."""
    chooser = len(topology.parent)
    children = children_of(topology)
    path = [start]
    while daughters := children[path[-1]]:
        z = [min(preferences.z(chooser, one, other) for other in daughters if other != one) for one in daughters]
        if max(z) <= _CLEAR_PREFERENCE:
            break
        path.append(daughters[np.argmax(z)])
    return path


def _members(topology: Tree, types: pd.Index) -> Floats:
    """(node, type): 1 where the type is a fate of the node."""
    first, stop = topology.leaf_ranges
    place = pd.Index(topology.leaf_names).get_indexer(types)
    return ((first[:, None] <= place) & (place < stop[:, None])).astype(float)


def _unrelated(topology: Tree) -> Ints:
    """(pair, 2): the nodes of which neither descends from the other."""
    return np.ascontiguousarray(np.argwhere(topology.end[:, None] <= np.arange(len(topology.parent))))


def _state_of(topology: Tree, fates: frozenset[str]) -> int:
    leaves = topology.nodes_of(fates)
    return int(topology.mrca(leaves.min(), leaves.max()))
