"""The paper's distances between types: from fate separations (FASEs), or from shared progenitor scores (SPS)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import Floats, Ints
from .lineage import Lineage

_NODES_AT_ONCE = 8192


class Separations(NamedTuple):
    n_nodes: Floats  # (type, type): the nodes that separate the pair
    total_time: Floats  # (type, type): the sum of their times
    nodes: Ints  # those that separate any pair


def separations(lineage: Lineage) -> Separations:
    """A node separates two types if one daughter has the first without the second, and another the reverse."""
    tree = lineage.tree
    fates = lineage.fates
    count, total = np.zeros((2, len(lineage.types), len(lineage.types)))
    is_fase = np.zeros(len(tree.parent), dtype=bool)
    mixed = fates.sum(axis=1) > 1
    binary = np.flatnonzero(mixed & (tree.n_children == 2))
    for start in range(0, len(binary), _NODES_AT_ONCE):
        nodes = binary[start : start + _NODES_AT_ONCE]
        left = fates[nodes + 1]
        right = fates[tree.end[nodes + 1]]
        only_left = (left > right).astype(float)
        only_right = (right > left).astype(float)
        is_fase[nodes] = only_left.any(axis=1) & only_right.any(axis=1)
        count += only_left.T @ only_right
        total += (only_left.T * tree.time[nodes]) @ only_right
    count = count + count.T
    total = total + total.T
    for node in np.flatnonzero(mixed & (tree.n_children > 2)):
        daughters, starts = lineage.daughters
        below = fates[daughters[starts[node] : starts[node + 1]]].astype(np.float32)
        one_way = below.T @ (1 - below) > 0
        separated = one_way & one_way.T
        is_fase[node] = separated.any()
        count += separated
        total += separated * tree.time[node]
    return Separations(count, total, np.flatnonzero(is_fase))


def fase_distances(lineages: Sequence[Lineage], start: float, end: float) -> tuple[Floats, ...]:
    """Twice the time since each pair's mean FASE, and the number of FASEs. A pair with none parts at `start`."""
    counts, totals, _ = zip(*map(separations, lineages), strict=True)
    count = np.array(counts)
    replicates = (count > 0).sum(axis=0)
    mean = (np.array(totals) / np.maximum(count, 1)).sum(axis=0) / np.maximum(replicates, 1)
    distance = 2 * (end - np.where(replicates > 0, mean, start))
    np.fill_diagonal(distance, 0)
    return distance, count.sum(axis=0)


def shared_progenitor_scores(lineages: Sequence[Lineage]) -> Floats:
    """A node with L types, but not all, adds 2^(1 - L) to each pair of them. Replicates are averaged."""
    n_types = len(lineages[0].types)
    scores = np.zeros((n_types, n_types))
    for lineage in lineages:
        potency = lineage.fates.sum(axis=1)
        counted = np.flatnonzero((potency > 1) & (potency < n_types))
        for start in range(0, len(counted), _NODES_AT_ONCE):
            nodes = counted[start : start + _NODES_AT_ONCE]
            fates = lineage.fates[nodes].astype(float)
            scores += (fates.T * 0.5 ** (potency[nodes] - 1)) @ fates
    np.fill_diagonal(scores, 0)
    return scores / len(lineages)
