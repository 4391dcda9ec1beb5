"""Where the compartments of a flow graph are drawn, in the unit square."""

import numpy as np
import pandas as pd

from ...core import Floats, listing
from ...hspc.graph import Graph
from ...io import TableLike, read_table


def layered(graph: Graph) -> Floats:
    """(compartment, 2): columns by distance from the root, and rows that keep straight arrows apart."""
    column = _columns(graph)
    rows = 2 * max(np.bincount(column).max(), 2) + 1
    places = np.column_stack([column, np.zeros(len(column))])
    for layer in range(column.max() + 1):
        members = np.flatnonzero(column == layer)
        feeders = [graph.source[(graph.target == node) & (column[graph.source] < layer)] for node in members]
        order = np.argsort([places[nodes, 1].sum() / max(len(nodes), 1) for nodes in feeders], kind="stable")
        places[members[order], 1] = np.round((np.arange(len(members)) + 0.5) * rows / len(members) - 0.5)
    for _ in range(4 if len(graph.edges) <= 80 else 0):
        for node in graph.reached:
            moves = [_moved(places, node, row) for row in range(rows)]
            places = min([places, *moves], key=lambda trial: _clutter(graph, trial, rows))
    return _unit(places)


def embedded(graph: Graph, positions: TableLike) -> Floats:
    """The places in a table of cluster, x and y. Sub-compartments stand around their cluster's."""
    table = read_table(positions, label="positions")
    names = table.names(table.column("cluster", "compartment"), unique=True)
    given = pd.DataFrame({axis: table.numbers(table.column(axis), unit="any") for axis in "xy"}, names)
    keys = [
        own if own in given.index else seen for own, seen in zip(graph.compartments, graph.observed_as, strict=True)
    ]
    if absent := sorted(set(keys) - set(given.index)):
        raise table.error(f"there is no row for {listing(absent)}.")
    shared = pd.Series(keys).groupby(keys)
    sharing = shared.transform("size").to_numpy()
    angle = 2 * np.pi * shared.cumcount().to_numpy() / sharing
    around = 0.08 * (sharing > 1)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return _unit(_unit(given.loc[keys].to_numpy() * [1, -1]) + around)


def _columns(graph: Graph) -> np.ndarray:
    """The longest path from the root, over the edges that point away from it."""
    rank = np.argsort(graph.reached)
    column = np.zeros(len(graph.compartments), dtype=int)
    inner = (graph.in_root[graph.source] * graph.in_root[graph.target]) > 0
    for edge in np.argsort(rank[graph.source], kind="stable"):
        source = graph.source[edge]
        target = graph.target[edge]
        if rank[source] < rank[target] and not (inner[edge] and column[target]):
            column[target] = max(column[target], column[source] + 1)
    return column


def _moved(places: Floats, node: int, row: int) -> Floats:
    """`node` in another row; whoever stood there takes its place."""
    trial = places.copy()
    trial[(places == [places[node, 0], row]).all(axis=1), 1] = places[node, 1]
    trial[node, 1] = row
    return trial


def _clutter(graph: Graph, places: Floats, rows: int) -> float:
    """Crossings, arrows through discs, discs too close, and steep arrows."""
    points = places[:, 0] * 3 + 1j * places[:, 1]
    start = points[graph.source, None]
    along = (points[graph.target] - points[graph.source])[:, None]
    local = (points - start) / along  # (edge, node): along the edge from 0 to 1, and across it
    straddles = local.imag[:, graph.source] * local.imag[:, graph.target] < -1e-9
    grazed = (np.abs(local.real - 0.5) < 0.45) & (np.abs(local.imag * along) < 0.8)
    crowded = np.abs(points - points[:, None]) < 1.9
    spread = np.mean(along.imag**2) * len(along) / rows + 0.01 * np.sum((places[:, 1] - (rows - 1) / 2) ** 2) / rows
    return float((straddles & straddles.T).sum() / 2 + 4 * grazed.sum() + 20 * crowded.sum() + spread)


def _unit(places: Floats) -> Floats:
    extent = np.ptp(places, axis=0)
    return np.divide(places - places.min(axis=0), extent, out=np.full(places.shape, 0.5), where=extent > 0)
