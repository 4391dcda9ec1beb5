"""The structure of a flow model: compartments, edges, and the order and names of its parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from ..core import Bools, Floats, InputError, Ints, Record, check_limit, check_number, counted, listing, natural_order
from ..io import Table, TableLike, read_table
from ..io.entries import as_name

MAX_COMPARTMENTS = 100
MAX_EDGES = 400
MAX_PHASES = 6
INFLUX_PARAMETERS = {
    "": (),
    "given": ("influx", "influx growth"),
    "constant": ("influx", "influx growth", "influx share"),
    "rising": ("influx", "influx growth", "influx share", "influx rise"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Record):
    """Who flows where. A model's values are one vector: for each phase the edges' rates, the compartments'
    net proliferation, the logistic rate and the capacity; then each population's starting sizes; then the numbers
    of any influx and labelling.
    """

    kind = "hspc.graph"

    compartments: tuple[str, ...]
    observed_as: tuple[str, ...]  # the cluster in which each compartment is counted
    edges: tuple[tuple[str, str], ...]
    root: str  # a compartment; under logistic growth, the remainder of its cluster
    populations: tuple[str, ...]
    logistic: bool = False
    switch_times: tuple[float, ...] = ()
    influx: str = ""  # how cells that enter the root are labelled: "constant", "rising" or "given"; "" if none enter
    influx_curve: tuple[tuple[float, float], ...] = ()  # (day, labelled share), if it is given
    labelling: tuple[float, ...] = ()  # the first and the last day on which the root's cells gain the label

    def summary(self) -> str:
        return f"{counted(len(self.compartments), 'compartment')}, {counted(len(self.edges), 'edge')}"

    @cached_property
    def clusters(self) -> list[str]:
        return list(dict.fromkeys(self.observed_as))

    @cached_property
    def axes(self) -> dict[str, pd.Index]:
        """The labels of a state. They are kept, since making them takes as long as a solve."""
        return {"population": pd.Index(self.populations), "compartment": pd.Index(self.compartments)}

    @cached_property
    def source(self) -> Ints:
        return np.array([self.compartments.index(source) for source, _ in self.edges], dtype=np.intp)

    @cached_property
    def target(self) -> Ints:
        return np.array([self.compartments.index(target) for _, target in self.edges], dtype=np.intp)

    @cached_property
    def membership(self) -> Floats:
        """(compartment, cluster): 1 where the compartment is counted in the cluster."""
        return np.equal.outer(np.array(self.observed_as, object), np.array(self.clusters, object)).astype(float)

    @cached_property
    def root_cluster(self) -> int:
        return self.clusters.index(self.observed_as[self.compartments.index(self.root)])

    @cached_property
    def in_root(self) -> Floats:
        return self.membership[:, self.root_cluster].copy()

    @cached_property
    def effect(self) -> Floats:
        """Row i is what a cell more in compartment i does to the state; the last row feeds the root.

        A logistic cluster's total is given, so whatever its other members gain the remainder loses.
        """
        size = len(self.compartments)
        root = self.compartments.index(self.root)
        effect = np.eye(size + 1, size)
        if self.logistic:
            effect[:, root] -= np.append(self.in_root, -1.0)
        return effect

    @cached_property
    def _phase_slots(self) -> Ints:
        phases = len(self.switch_times) + 1
        return np.arange(phases * (len(self.edges) + len(self.compartments) + 2)).reshape(phases, -1)

    @property
    def rate_slots(self) -> Ints:
        """(phase, edge) positions in the vector of values."""
        return self._phase_slots[:, : len(self.edges)]

    @property
    def proliferation_slots(self) -> Ints:
        """(phase, compartment)"""
        return self._phase_slots[:, len(self.edges) : -2]

    @property
    def logistic_slots(self) -> Ints:
        """(phase, 2): the logistic rate and the capacity."""
        return self._phase_slots[:, -2:]

    @cached_property
    def initial_slots(self) -> Ints:
        """(population, compartment)"""
        shape = len(self.populations), len(self.compartments)
        return self._phase_slots.size + np.arange(shape[0] * shape[1]).reshape(shape)

    @property
    def is_supplied(self) -> bool:
        """Whether cells or label reach the root from outside."""
        return bool(self.influx or self.labelling)

    @cached_property
    def supply_slots(self) -> dict[str, int]:
        """By name. "influx" is in cells a day at the start, and changes at the rate "influx growth". Its labelled
        share rises to "influx share" at the rate "influx rise".
        """
        names = [*INFLUX_PARAMETERS[self.influx], *(["labelling rate"] if self.labelling else [])]
        first = self._phase_slots.size + self.initial_slots.size
        return {name: first + position for position, name in enumerate(names)}

    @cached_property
    def with_influx_compartments(self) -> "Graph":
        """A closed graph of one population, in which two more compartments feed the root. See supply.py."""
        level, slope = " influx level", " influx slope"  # no name that was read begins with a space
        return Graph(
            compartments=(*self.compartments, level, slope),
            observed_as=(*self.observed_as, level, slope),
            edges=(*self.edges, (level, self.root), (slope, level)),
            root=self.root,
            populations=("cells",),
            switch_times=self.switch_times,
        )

    @cached_property
    def size(self) -> int:
        return self._phase_slots.size + self.initial_slots.size + len(self.supply_slots)

    @cached_property
    def used(self) -> Bools:
        """Which values enter the dynamics."""
        used = np.ones(self.size, dtype=bool)
        root = self.compartments.index(self.root)
        used[self.proliferation_slots[:, root] if self.logistic else self.logistic_slots] = False
        return used

    @cached_property
    def loss(self) -> Floats:
        """(phase, compartment, value): the linear map from the values to each compartment's net loss rate."""
        loss = np.zeros((*self.proliferation_slots.shape, self.size))
        for phase, block in enumerate(loss):
            block[self.source, self.rate_slots[phase]] = 1
            block[np.arange(len(block)), self.proliferation_slots[phase]] = -1
        if self.logistic:
            loss[:, self.compartments.index(self.root)] = 0
        return loss

    @cached_property
    def _names_and_phases(self) -> list[tuple[str, str]]:
        block = [f"{source}->{target}" for source, target in self.edges]
        block += [f"proliferation {name}" for name in self.compartments] + ["logistic rate", "capacity"]
        phases = [f" phase {i + 1}" for i in range(len(self._phase_slots))] if self.switch_times else [""]
        initial = [(f"{population} {name}", "") for population in self.populations for name in self.compartments]
        supply = [(name, "") for name in self.supply_slots]
        return [(name, phase) for phase in phases for name in block] + initial + supply

    @cached_property
    def names(self) -> list[str]:
        """Such as "A->B", "proliferation A", "capacity" and "labelled A"; with switches, "A->B phase 2"."""
        return [name + phase for name, phase in self._names_and_phases]

    @cached_property
    def quantities(self) -> tuple[list[str], Floats]:
        """What a fit reports: the values, then each net loss rate ("loss A"); and the linear map to them."""
        losses = [self.names[slot].replace("proliferation", "loss", 1) for slot in self.proliferation_slots.ravel()]
        return [*self.names, *losses], np.concatenate([np.eye(self.size), *self.loss])

    def slots(self, name: str) -> list[int]:
        """Where a named parameter stands. A name without its phase means every phase."""
        found = [i for i, (plain, phase) in enumerate(self._names_and_phases) if name in (plain, plain + phase)]
        if not found or not self.used[found].all():
            first = self.rate_slots[0, :1], self.proliferation_slots[0, -1:], self.initial_slots[0, :1]
            examples = listing(self.names[i] for i in np.concatenate(first))
            raise InputError(f"The model has no parameter {name!r}. Its parameters have names such as {examples}.")
        return found

    def members(self, names: str | Iterable[str]) -> Bools:
        """The compartments that the names of compartments or clusters stand for."""
        wanted = {as_name(name) for name in (names if np.iterable(names) and not isinstance(names, str) else [names])}
        if unknown := wanted - {*self.compartments, *self.observed_as}:
            choices = listing(self.compartments, 12)
            raise InputError(f"There is no compartment {listing(unknown)}. Choose from {choices}.")
        return np.array([bool(wanted & {*pair}) for pair in zip(self.compartments, self.observed_as, strict=True)])

    def sized_values(self, unsized: Iterable[str]) -> Bools:
        """Which values mean something when the sizes of these clusters are only placeholders."""
        lacking = self.members(unsized)
        is_sized = np.ones(self.size, dtype=bool)
        blind_edges = lacking[self.source] | lacking[self.target]
        is_sized[self.rate_slots[:, blind_edges]] = False
        is_sized[self.proliferation_slots[:, self.source[blind_edges]]] = False
        is_sized[self.initial_slots[:, lacking]] = False
        if self.influx and lacking[self.compartments.index(self.root)]:
            is_sized[self.supply_slots["influx"]] = False
        return is_sized

    def with_edges(self, edges: Iterable[tuple[str, str]]) -> "Graph":
        """The same compartments with these edges, in the compartments' order."""
        order = {name: position for position, name in enumerate(self.compartments)}
        return replace(self, edges=tuple(sorted(edges, key=lambda pair: (order[pair[0]], order[pair[1]]))))

    @cached_property
    def reached(self) -> Ints:
        """The compartments that cells of the root's cluster can reach, nearest first."""
        size = len(self.compartments)
        seeds = np.flatnonzero(self.in_root)
        ends = np.append(self.source, np.full(len(seeds), size)), np.append(self.target, seeds)
        links = coo_array((np.ones(len(ends[0])), ends), shape=(size + 1, size + 1))
        return breadth_first_order(links.tocsr(), size, return_predecessors=False)[1:].astype(np.intp)


def read_edges(edges: TableLike, columns: dict[str, str] | None) -> tuple[Table, list[tuple[str, str]]]:
    """A table with `source` and `target`, or a list of such pairs; and its pairs, row by row."""
    if isinstance(edges, list | tuple):
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in edges):
            raise InputError("edges must be a table, or a list of (source, target) pairs.")
        edges = {"source": [pair[0] for pair in edges], "target": [pair[1] for pair in edges]}
    table = read_table(edges, label="edges")
    check_limit("edges", len(table), MAX_EDGES, "Keep the plausible ones.")
    source = table.names(table.name_column("source", "from", "parent", columns=columns))
    target = table.names(table.column("target", "to", "child", columns=columns))
    pairs = list(zip(source, target, strict=True))
    for row, pair in enumerate(pairs):
        if pair[0] == pair[1]:
            raise table.error(f"{pair[0]!r} flows to itself. Delete the row: renewal is fitted anyway.", row=row)
        if pair in pairs[:row]:
            raise table.error(f"the edge from {pair[0]!r} to {pair[1]!r} is listed twice. Delete one.", row=row)
    return table, pairs


def build_graph(
    table: Table,
    pairs: list[tuple[str, str]],
    clusters: Iterable[str],
    *,
    root: str | None,
    hidden: Mapping[str, Sequence[str]] | None,
    populations: Sequence[str],
    logistic: bool,
    switch_times: Any,
) -> Graph:
    """Check edges against the clusters, and put both in an order that does not depend on the rows'."""
    parts = {cluster: [cluster] for cluster in natural_order(clusters)}
    for cluster, members in (hidden or {}).items():
        if as_name(cluster) not in parts or isinstance(members, str) or not len(members):
            raise InputError(f"hidden must map clusters ({listing(parts)}) to lists of names; check {cluster!r}.")
        parts[as_name(cluster)] = [as_name(member) for member in members]
    compartments = [member for members in parts.values() for member in members]
    check_limit("compartments", len(compartments), MAX_COMPARTMENTS, "Merge similar clusters.")
    if len(set(compartments)) < len(compartments):
        raise InputError("hidden uses a name twice. Give each sub-compartment a name of its own.")
    for row, pair in enumerate(pairs):
        for name in pair:
            if name not in compartments:
                raise table.error(f"{name!r} is an unknown cluster. Choose from {listing(compartments, 12)}.", row=row)
    if root is None:
        origins = [name for name in compartments if all(name != target for _, target in pairs)]
        if len(origins) != 1:
            found = f"No edge reaches {listing(origins)}" if origins else "Edges reach every cluster"
            raise table.error(f"{found}, so the root is unclear. Name it with root=, and connect the others.")
        root = origins[0]
    root = parts.get(as_name(root), [as_name(root)])[0]
    if root not in compartments:
        raise InputError(f"root={root!r} is not a cluster. Choose from {listing(compartments, 12)}.")
    switches = sorted({check_number("switch_times", time) for time in np.ravel(switch_times).tolist()})
    check_limit("phases", len(switches) + 1, MAX_PHASES, "Use fewer switch_times.")
    graph = Graph(
        tuple(compartments),
        tuple(cluster for cluster, members in parts.items() for _ in members),
        (),
        root,
        tuple(populations),
        logistic,
        tuple(switches),
    ).with_edges(pairs)
    if stranded := [name for i, name in enumerate(compartments) if i not in graph.reached]:
        raise table.error(f"no path from the root {root!r} reaches {listing(stranded)}. Add an edge, or drop it.")
    return graph
