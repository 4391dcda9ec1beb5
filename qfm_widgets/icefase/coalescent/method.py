"""The default method's steps, which share their counts of joins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from ...core import Names
from ...tree import Tree
from ..ice import Assignment, Columns
from .encounters import Group, Timeline
from .estimates import coalescent_estimates
from .noise import Noise, candidate_noises
from .origins import Origin, Symmetry, beside_its_source, state_of_progenitor
from .preference import Preferences
from .rearranging import Triples
from .timing import Timing, fit_timing, groups_of, state_encounters

# The log Bayes factor below which the types are not seen to part at all. Of 120 simulated trees whose types
# were shuffled, none passed it.
_LEAST_EVIDENCE = np.log(10)
_GUESSED = 0.5  # the support below which a state with only lower bounds is unresolved


@dataclass(frozen=True, eq=False)
class Coalescent:
    timeline: Timeline

    @cached_property
    def _noises(self) -> list[Noise]:
        return candidate_noises(self.timeline)

    @cached_property
    def _preferences(self) -> Preferences:
        return Preferences.of(self.timeline)

    def _timing(self, topology: Tree, groups: list[Group]) -> Timing:
        return fit_timing(topology, state_encounters(topology, self.timeline, groups), self._noises)

    def shape(self, start_on: Callable[[pd.Index], Tree], fates: pd.Index, given: bool) -> tuple[Tree, list[Origin]]:
        """The map's topology, and the types that break it.

        `start_on` gives a topology of some fates. Unless that is `given` by the user, it starts a search.
        """
        topology = start_on(fates)
        timing = self._timing(topology, groups_of(topology, self.timeline))
        if not given:
            topology = Triples(self.timeline, timing.noise).improved(topology)
            timing = self._timing(topology, groups_of(topology, self.timeline))
            if timing.evidence < _LEAST_EVIDENCE:
                return topology.collapsed(~topology.is_leaf, zero_length=False), []
        symmetry = Symmetry(self.timeline.types, self._preferences, timing.noise.dispersion)
        mixed = symmetry.mixed_types(topology)
        while mixed:
            # A mixed type pulls its two sources together, so the others' map is searched again without it.
            others = start_on(fates.drop(mixed))
            if not given:
                others = Triples(self.timeline, timing.noise).improved(others)
            origins = [origin for name in mixed if (origin := symmetry.origin(name, others))]
            if len(origins) == len(mixed):
                return (topology if given else reduce(beside_its_source, origins, others)), origins
            mixed = [origin.type for origin in origins]
        return topology, []

    def placed(self, progenitors: Sequence[str], topology: Tree) -> Names:
        """For each state, the sampled progenitors that belong to it."""
        on_state: list[list[str]] = [[] for _ in topology.parent]
        for name in progenitors:
            on_state[state_of_progenitor(name, topology, self.timeline.types, self._preferences)].append(name)
        return np.array([", ".join(names) for names in on_state], dtype=object)

    def estimates(self, assignment: Assignment, origins: Sequence[Origin], given: bool) -> Columns:
        """With `given`, the user vouches for the topology."""
        topology = assignment.topology
        mixed = tuple(self.timeline.types.get_indexer([origin.type for origin in origins]).tolist())
        groups = groups_of(topology, self.timeline, mixed)
        timing = self._timing(topology, groups)
        estimates = coalescent_estimates(assignment, self.timeline, groups, timing)
        support = Triples(self.timeline, timing.noise).support(topology, groups)
        if timing.evidence < _LEAST_EVIDENCE:
            unresolved = ~topology.is_leaf
        elif given:
            unresolved = np.zeros(len(support), dtype=bool)
        else:
            unresolved = estimates["lower_bound"] & (support < _GUESSED)
        return estimates | {"support": support, "unresolved": unresolved}
