"""Steps 4 and 5: explain violations by cross-tree transitions, and repair a tree that one has distorted."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from ..core import Bools, Floats, Ints, kernel, stage
from .cover import cheapest_cover
from .hierarchy import Hierarchy

MAX_COST = 1.5  # at least half of a transition's predictions must be seen
_MOST_ENTRIES = 20_000_000  # candidates times violations; past it, the dearest candidates are left out
_FEWEST_RESTORED = 4  # violations; with fewer, weak transitions came and went on the authors' table
_CHUNK = 512

Edge = tuple[int, int]  # source, target


@dataclass(frozen=True)
class Transition:
    edge: Edge
    alternatives: tuple[Edge, ...] = ()  # those that the data cannot tell from it


def templates(hierarchy: Hierarchy, edges: Sequence[Edge] | Ints, triples: Ints) -> NDArray[np.int8]:
    """[edge, triple]: the sign of C_jk - C_ik that the transition predicts (the paper's Theorem 6)."""
    pairs = np.array(edges, dtype=np.intp, order="C").reshape(-1, 2)
    signs = np.zeros((len(pairs), len(triples)), dtype=np.int8)
    _fill_templates(hierarchy.meet, hierarchy.inside, pairs, np.ascontiguousarray(triples), signs)
    return signs


@kernel
def _fill_templates(meet: Ints, inside: Bools, edges: Ints, triples: Ints, signs: NDArray[np.int8]) -> None:
    """meet: (node, node). inside: (node, type). edges: (edge, 2). triples: (triple, 3). signs: (edge, triple)."""
    for edge in range(len(edges)):
        source = edges[edge, 0]
        target = edges[edge, 1]
        for triple in range(len(triples)):
            i = triples[triple, 0]
            j = triples[triple, 1]
            k = triples[triple, 2]
            if inside[target, i] != inside[target, j]:
                lead = meet[source, k] - meet[target, k]
                lead = lead if inside[target, j] else -lead
            elif inside[target, k] and not inside[target, i]:
                lead = meet[source, j] - meet[source, i]
            else:
                continue
            signs[edge, triple] = (lead > 0) - (lead < 0)


def template_sizes(hierarchy: Hierarchy) -> Ints:
    """[source, target]: the number of triples that each transition predicts, counted without listing them."""
    meet = hierarchy.meet[:, : len(hierarchy.types)]
    between = meet[: len(hierarchy.types)]
    differs = (meet[:, :, None] != meet[:, None, :]).reshape(len(meet), -1).astype(float)
    # For one type in the target: (j, k) where k is the outsider, and (i, j) where the target is.
    outside = ~hierarchy.inside
    nearer = ((meet[:, :, None] > meet[:, None, :]) & outside[:, :, None]).sum(axis=1)
    as_insider = ((meet[:, None, :] != meet[None, :, :]) * nearer).sum(axis=2)
    pairs = ((between > meet[:, :, None]) & outside[:, :, None] & outside[:, None, :]).reshape(len(meet), -1)
    as_outsider = (differs @ pairs.T.astype(float)).astype(np.intp) // 2
    return (as_insider + as_outsider) * hierarchy.inside.sum(axis=1) * hierarchy.crossings


def costs(hierarchy: Hierarchy, violations: Ints) -> Floats:
    """[source, target]: 1 plus the share of a transition's predictions that are not seen; NaN if it makes none."""
    sizes = template_sizes(hierarchy)
    cost = np.full(sizes.shape, np.nan)
    edges = np.argwhere(sizes)
    with stage("Scoring transitions") as advance:
        for first in range(0, len(edges), _CHUNK):
            advance(first / len(edges))
            part = edges[first : first + _CHUNK]
            seen = np.count_nonzero(templates(hierarchy, part, violations) > 0, axis=1)
            size = sizes[tuple(part.T)]
            cost[tuple(part.T)] = 1 + (size - seen) / size
    return cost


def explain(
    hierarchy: Hierarchy, violations: Ints, cost: Floats, *, as_paper: bool = False
) -> tuple[list[Transition], bool]:
    """The affordable transitions of the cheapest cover, and whether that cover is proven the cheapest."""
    if not (cost <= MAX_COST).any():
        return [], True
    edges = np.argwhere(cost < 2)
    # Of two tied directions, the one that starts nearer the root is listed.
    order = np.lexsort((np.diag(hierarchy.meet)[edges[:, 0]], cost[tuple(edges.T)]))
    edges = edges[order[: _MOST_ENTRIES // len(violations)]]
    price = cost[tuple(edges.T)]
    explains = templates(hierarchy, edges, violations) > 0
    chosen, proven = cheapest_cover(explains, price)
    named = [(source, target) for source, target in edges.tolist()]
    kept = chosen[price[chosen] <= MAX_COST].tolist()
    if not as_paper:
        kept += _displaced(explains, price, kept)
    found = []
    for row in sorted(kept, key=lambda row: -explains[row].sum()):
        tied = [other for other in np.flatnonzero(price == price[row]) if (explains[other] == explains[row]).all()]
        found.append(Transition(named[tied[0]], tuple(named[other] for other in tied[1:])))
    return found, proven and len(order) == len(edges)


def _displaced(explains: Bools, price: Floats, kept: list[int]) -> list[int]:
    """Affordable transitions that lost their place in the cover to dear ones, which were then dropped.

    One comes back if most of its violations, and more than a few, would otherwise stay unexplained.
    """
    affordable = np.flatnonzero(price <= MAX_COST)
    candidates = explains[affordable]
    unexplained = ~explains[kept].any(axis=0)
    restored: list[int] = []
    while True:
        gain = candidates[:, unexplained].sum(axis=1)
        gain[2 * gain <= candidates.sum(axis=1)] = 0
        best = int((gain / price[affordable]).argmax())
        if gain[best] < _FEWEST_RESTORED:
            return restored
        restored.append(int(affordable[best]))
        unexplained &= ~candidates[best]


def distortion(hierarchy: Hierarchy, found: Sequence[Transition]) -> tuple[Edge, Hierarchy] | None:
    """A false transition x -> m, and the repaired tree.

    Cells that arrive in x can pull it out of its clade: ((x, m), n) is joined as ((m, n), x), and x -> m appears.
    """
    parent = hierarchy.parent
    for first, second in permutations(found, 2):
        for (y, target), (x, m) in product((first.edge, *first.alternatives), (second.edge, *second.alternatives)):
            if target == x and m != y and parent[x] == parent[parent[m]]:
                return (x, m), hierarchy.exchanged(x, hierarchy.sibling(m))
    return None
