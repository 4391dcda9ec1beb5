"""From a `Tree` to the state of a chain."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...tree import Tree
from ..model import Model
from .chain import Chain
from .characters import Characters, characters_of
from .moves import PARENT, Doubles, Integers


def first_chain(model: Model, tree: Tree, blend: float) -> tuple[Characters, Chain, NDArray[np.intp]]:
    """A chain at `tree`, free to leave it, and for each of its nodes the node of `tree` that it stands for.

    The tree has no single-child nodes, and holds the model's first cells or all. A polytomy becomes several nodes.
    """
    cells = len(model.states)
    binary, source = _resolved(tree)
    rows = model.rows_of(binary.leaf_names)
    characters, silenced = characters_of(model, rows)
    links, time, number = layout(binary, rows, cells, blend)
    stands_for = np.full(2 * cells - 1, -1)
    stands_for[number] = source
    group = np.repeat(np.array([-1, 0, -1], np.int32), [cells, cells - 1, 1])
    rates = np.append(model.rates, np.full(len(characters.rate_given) - len(model.rates), -np.log1p(-0.99 * silenced)))
    priors = np.where(characters.state > 0, model.priors[characters.state], 1.0)
    dropout = np.full(cells, max((model.states < 0).mean() - silenced, 1e-3))
    return characters, Chain(links, time, group, rates, priors, dropout, np.zeros(model.states.shape, bool)), stands_for


def layout(tree: Tree, rows: NDArray[np.intp], cells: int, blend: float) -> tuple[Integers, Doubles, NDArray[np.intp]]:
    """A binary tree as `moves` takes it, and each node's number there. `rows` are the cells of its leaves.

    Its times are mixed with a share `blend` of evenly spaced ones, so that no branch has length 0.
    """
    number = np.cumsum(~tree.is_leaf) + cells - 1
    number[tree.leaves] = rows
    links = np.repeat(np.arange(2 * cells, dtype=np.int32)[:, None], 3, axis=1)
    inner = np.flatnonzero(~tree.is_leaf)
    links[number[inner], 0], links[number[inner], 1] = number[inner + 1], number[tree.end[inner + 1]]
    links[number, PARENT] = np.append(number, 2 * cells - 1)[tree.parent]
    links[-1] = number[0], -1, -1
    first, last = tree.leaf_ranges
    depth = tree.path_sums(np.ones(len(number)))
    even = depth / (depth + np.log2(last - first) + 2)
    time = np.repeat([1.0, 0.0], cells)
    time[number[inner]] = ((1 - blend) * np.nan_to_num(tree.time) + blend * even)[inner]
    return links, time, number


def _resolved(tree: Tree) -> tuple[Tree, NDArray[np.intp]]:
    """The tree with each polytomy split evenly into pairs, and the node that each new node comes from."""
    parent, source = tree.parent.tolist(), list(range(len(tree.parent)))
    by_parent, stops = np.argsort(tree.parent, kind="stable"), np.cumsum(tree.n_children) + 1
    for node in np.flatnonzero(tree.n_children > 2).tolist():
        waiting = by_parent[stops[node] - tree.n_children[node] : stops[node]].tolist()
        for pair in range(len(waiting) - 2):
            parent[waiting[2 * pair]] = parent[waiting[2 * pair + 1]] = len(parent)
            waiting.append(len(parent))
            parent.append(node)
            source.append(node)
    binary = Tree.build(parent, tree.time[source], source)
    origin = binary.names.astype(np.intp)
    return replace(binary, names=tree.names[origin]), origin
