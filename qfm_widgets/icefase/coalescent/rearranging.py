"""Which two of three neighbouring branches of the map stayed mixed longest: support, and a better topology."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from ...core import Floats, checkpoint
from ...tree import Tree, children_of
from .encounters import Group, Timeline
from .noise import Noise
from .timing import daughter_sides, groups_of

_OVERLAP = 0.85  # the three pairs share joins; set so that support is calibrated in simulations
_LEAST_GAIN = 0.3  # in log evidence, for a swap; it keeps the search from following noise


@dataclass(frozen=True, eq=False)
class Triples:
    timeline: Timeline
    noise: Noise
    _evidence: dict[tuple[Group, Group, Group], Floats] = field(default_factory=dict)

    def evidence(self, a: Group, b: Group, c: Group) -> Floats:
        """The log evidence that the last pair to part was (a, b), (a, c) or (b, c)."""
        if (a, b, c) not in self._evidence:
            encounters = np.array([self.timeline.encounters(*pair) for pair in ((a, b), (a, c), (b, c))])
            curves = _OVERLAP * self.noise.parting_curves(encounters)
            others_earlier = np.logaddexp.accumulate(curves.sum(axis=0) - curves, axis=1)
            self._evidence[a, b, c] = np.logaddexp.reduce(curves + others_earlier, axis=1)
        return self._evidence[a, b, c]

    def improved(self, topology: Tree) -> Tree:
        """Swap a daughter with its aunt while that helps, the best swap first. The topology must be binary."""
        seen = set()
        while (clades := frozenset(groups := groups_of(topology, self.timeline))) not in seen:
            checkpoint()
            seen.add(clades)
            children = children_of(topology)
            best = _LEAST_GAIN
            swap = []
            for state in np.flatnonzero(~topology.is_leaf)[1:]:
                a, b = children[state]
                aunt = next(node for node in children[topology.parent[state]] if node != state)
                kept, with_a, with_b = self.evidence(groups[a], groups[b], groups[aunt])
                if (gain := max(with_a, with_b) - kept) > best:
                    best = gain
                    swap = [b if with_a > with_b else a, aunt]
            parent = topology.parent.copy()
            parent[swap] = parent[swap[::-1]]
            topology = Tree.build(parent, topology.time, topology.names)
        return topology

    def support(self, topology: Tree, groups: list[Group]) -> Floats:
        """The probability that a state's daughters stayed mixed after they had parted from each of its sisters.

        A state whose cells are all the progeny of one cell is there for certain, however few joins it has.
        """
        children = children_of(topology)
        support = np.ones(len(groups))
        for state in np.flatnonzero(~topology.is_leaf)[1:]:
            checkpoint()
            sisters = [groups[sister] for sister in children[topology.parent[state]] if sister != state]
            sides = daughter_sides(groups, children[state])
            mixed = min(softmax(self.evidence(*pair, sister))[0] for pair in sides for sister in sisters)
            one_founder = self.timeline.clade_share(groups[state])
            support[state] = one_founder + (1 - one_founder) * mixed
        return support
