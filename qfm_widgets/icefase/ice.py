"""The paper's estimates: a state's time is the mean of its ICEs, and its size and bias are counts of branches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Floats, Ints
from ..tree import Tree, children_of
from .lineage import Lineage

Columns = dict[str, NDArray[Any]]  # each with an entry for every node of the topology

# On a true tree a commitment time falls exactly on nodes, and rounding must not decide which side they are on.
_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Assignment:
    """The replicates' nodes, assigned to the states of one topology."""

    topology: Tree
    lineages: Sequence[Lineage]
    states: list[Ints]
    ices: list[Ints]

    @classmethod
    def of(cls, topology: Tree, lineages: Sequence[Lineage]) -> "Assignment":
        states = [lineage.states(topology) for lineage in lineages]
        return cls(topology, lineages, states, [one.ices(state) for one, state in zip(lineages, states, strict=True)])

    @property
    def ice_states(self) -> Ints:
        return np.concatenate([states[nodes] for states, nodes in zip(self.states, self.ices, strict=True)])

    @property
    def ice_times(self) -> Floats:
        return np.concatenate([one.tree.time[nodes] for one, nodes in zip(self.lineages, self.ices, strict=True)])

    def ice_summary(self) -> tuple[Ints, Floats]:
        """Each state's number of ICEs, and their mean time."""
        count = np.bincount(self.ice_states, minlength=len(self.topology.parent))
        total = np.bincount(self.ice_states, self.ice_times, len(count))
        return count, np.where(count > 0, total / np.maximum(count, 1), np.nan)

    def sampled_cells(self) -> Floats:
        """The cells of each state's fates, in the mean replicate."""
        cells = np.mean([lineage.cell_counts for lineage in self.lineages], axis=0)
        before = np.append(0, np.cumsum(cells[self.lineages[0].types.get_indexer(self.topology.leaf_names)]))
        start, stop = self.topology.leaf_ranges
        return before[stop] - before[start]

    def branch_counts(self, time: Floats) -> tuple[Floats, Floats]:
        """Of the branches that cross each state's time within its clade: their mothers, and those to each daughter."""
        topology = self.topology
        mothers, committed = np.zeros((2, len(time)))
        for lineage, states in zip(self.lineages, self.states, strict=True):
            tree = lineage.tree
            slack = _SLACK * (tree.sampling_time - tree.time[0])
            order = np.argsort(states[1:], kind="stable") + 1
            bounds = np.searchsorted(states[order], np.arange(len(time) + 1))
            above = tree.parent[order]
            begins = tree.time[above] - slack
            ends = tree.time[order] - slack
            for state, children in enumerate(children_of(topology)):
                if children:
                    clade = slice(bounds[state], bounds[topology.end[state]])
                    crossing = clade.start + np.flatnonzero(
                        (begins[clade] <= time[state]) & (time[state] < ends[clade])
                    )
                    mothers[state] += len(np.unique(above[crossing]))
                    committed[children] += np.diff(np.searchsorted(crossing, [*bounds[children], clade.stop]))
        return mothers / len(self.lineages), committed / len(self.lineages)


def paper_estimates(assignment: Assignment, start: float) -> Columns:
    topology = assignment.topology
    _, mean_time = assignment.ice_summary()
    time = not_before_parents(topology, np.nan_to_num(mean_time, nan=start))
    mothers, committed = assignment.branch_counts(time)
    return {
        "commitment_time": time,
        "population_size": np.maximum(mothers, 1),
        "time_from_parent": time != mean_time,
        "committed_edges": committed,
        "bias": sister_shares(topology, committed),
    }


def not_before_parents(topology: Tree, time: Floats) -> Floats:
    time = time.copy()
    for state in range(1, len(time)):
        time[state] = max(time[state], time[topology.parent[state]])
    return time


def sister_shares(topology: Tree, amounts: Floats) -> Floats:
    """Each state's share of the amount among its sisters; NaN where they have none."""
    total = np.append(np.bincount(topology.parent[1:], amounts[1:], len(amounts)), 0)[topology.parent]
    return np.divide(amounts, total, out=np.full(len(amounts), np.nan), where=total > 0)
