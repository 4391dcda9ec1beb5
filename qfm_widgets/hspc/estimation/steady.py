"""A steady state: each compartment's net proliferation is whatever keeps its size constant."""

import numpy as np

from ...core import Floats
from ..graph import Graph

_LEAST_SIZE = 1e-300


def balanced(graph: Graph, values: Floats) -> Floats:
    """`values`, with each net proliferation set to the compartment's exits less its inflow for each cell."""
    values = values.copy()
    count = len(graph.compartments)
    sizes = values[graph.initial_slots].sum(axis=0) + _LEAST_SIZE
    for rate_slots, proliferation_slots in zip(graph.rate_slots, graph.proliferation_slots, strict=True):
        rates = values[rate_slots]
        exits = np.bincount(graph.source, rates, count)
        values[proliferation_slots] = exits - _inflow(graph, values, rates, sizes) / sizes
    return values


def balance_slopes(graph: Graph, values: Floats) -> Floats:
    """(value, value): the derivatives of `balanced`."""
    slopes = np.eye(graph.size)
    count = len(graph.compartments)
    sizes = values[graph.initial_slots].sum(axis=0) + _LEAST_SIZE
    root = graph.compartments.index(graph.root)
    for rate_slots, rows in zip(graph.rate_slots, graph.proliferation_slots, strict=True):
        rates = values[rate_slots]
        slopes[rows] = 0
        slopes[rows[graph.source], rate_slots] = 1
        slopes[rows[graph.target], rate_slots] = -sizes[graph.source] / sizes[graph.target]
        by_size = np.zeros((count, count))
        by_size[graph.target, graph.source] = -rates / sizes[graph.target]
        by_size[np.diag_indices(count)] = _inflow(graph, values, rates, sizes) / sizes**2
        for initial_slots in graph.initial_slots:
            slopes[np.ix_(rows, initial_slots)] = by_size
        if graph.influx:
            slopes[rows[root], graph.supply_slots["influx"]] = -1 / sizes[root]
    return slopes


def _inflow(graph: Graph, values: Floats, rates: Floats, sizes: Floats) -> Floats:
    """Cells a day into each compartment."""
    inflow = np.bincount(graph.target, rates * sizes[graph.source], len(sizes)).astype(float)
    if graph.influx:
        inflow[graph.compartments.index(graph.root)] += values[graph.supply_slots["influx"]]
    return inflow
