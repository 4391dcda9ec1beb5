"""Which two of three neighbouring branches of the map stayed mixed longest: support, and a better topology."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ..core import checkpoint
from ..tree import Tree, children_of
from .encounters import Group, Noise, Timeline
from .timing import daughter_sides, groups_of

_OVERLAP = 0.5  # each group's joins enter two of the three pairs
_LEAST_GAIN = 0.3  # in log evidence, for a swap


@dataclass(frozen=True, eq=False)
class Triples:
    timeline: Timeline
    noise: Noise

    @cached_property
    def _curve(self) -> Callable[[frozenset[Group]], NDArray[np.float64]]:
        return cache(lambda pair: _OVERLAP * self.noise.parting_curve(self.timeline.encounters(*sorted(pair))))

    def evidence(self, a: Group, b: Group, c: Group) -> NDArray[np.float64]:
        """The log evidence that the last pair to part was (a, b), (a, c) or (b, c)."""
        curves = np.array([self._curve(frozenset(pair)) for pair in ((a, b), (a, c), (b, c))])
        others_earlier = np.logaddexp.accumulate(curves.sum(axis=0) - curves, axis=1)
        return np.logaddexp.reduce(curves + others_earlier, axis=1)

    def improved(self, topology: Tree) -> Tree:
        """Swap a daughter with its aunt while that helps, the best swap first. The topology must be binary."""
        evidence, seen = cache(self.evidence), set()
        while (clades := frozenset(groups := groups_of(topology, self.timeline))) not in seen:
            checkpoint()
            seen.add(clades)
            children, best, swap = children_of(topology), _LEAST_GAIN, []
            for state in np.flatnonzero(~topology.is_leaf)[1:]:
                a, b = children[state]
                aunt = sum(children[topology.parent[state]]) - state
                kept, with_a, with_b = evidence(groups[a], groups[b], groups[aunt])
                if (gain := max(with_a, with_b) - kept) > best:
                    best, swap = gain, [b if with_a > with_b else a, aunt]
            parent = topology.parent.copy()
            parent[swap] = parent[swap[::-1]]
            topology = Tree.build(parent, topology.time, topology.names)
        return topology

    def support(self, topology: Tree) -> NDArray[np.float64]:
        """The probability that a state's daughters stayed mixed after they had parted from each of its sisters."""
        groups, children = groups_of(topology, self.timeline), children_of(topology)
        support = np.ones(len(groups))
        for state in np.flatnonzero(~topology.is_leaf)[1:]:
            checkpoint()
            sisters = [groups[sister] for sister in children[topology.parent[state]] if sister != state]
            sides = daughter_sides(groups, state, children[state])
            support[state] = min(softmax(self.evidence(*pair, sister))[0] for pair in sides for sister in sisters)
        return support
