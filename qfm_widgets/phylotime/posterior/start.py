"""Between `Tree`s and the state of a chain. A forest is a `Tree` whose root, at time 0, joins the clones' trees."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from ...core import Floats, Ints
from ...tree import Tree
from ...tree.forest import joined
from ..model import STEPS, Model
from ..pairwise.upgma import pair_time_tree
from .chain import Chain
from .characters import Characters, characters_of
from .cycle import FLAT
from .likelihood import LEFT, PARENT, RIGHT
from .rounds import CHAINS, PROOFREAD, Round, advance

START_CELLS = 3_000  # a clone's first tree is the paper's on at most this many cells; the others are added one by one

_SMALL_CLONE = 50  # among many clones, one of fewer cells is built cell by cell, which is quicker
_PLACE = Round(1, 30.0, 0, refit=False, moving="new cells")


def first_forest(model: Model, seed: int, executor: Executor | None, start_cells: int = START_CELLS) -> Tree:
    """A quick forest of all the model's cells, which are sorted by clone and otherwise in no meaningful order."""
    sizes = np.bincount(model.clone)
    trees = []
    for first, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        is_small = size < _SMALL_CLONE and len(sizes) > 1
        stop = first + (1 if is_small else min(size, start_cells))
        trees.append(pair_time_tree(model.of_cells(slice(first, stop)), executor))
    forest = joined(trees)
    if forest.n_leaves == len(model.states):
        return forest
    characters, chain, _ = first_chain(model, forest, 0.05, silencing=False)
    chain = advance(characters, PROOFREAD, replace(chain, key=(seed, CHAINS, 0)))[0]
    chain = advance(characters, _PLACE, chain)[0]
    return tree_of(model, chain)


def first_chain(model: Model, forest: Tree, blend: float, silencing: bool = True) -> tuple[Characters, Chain, Ints]:
    """A chain at `forest`, free to leave it, and for each of its nodes the node of `forest` that it stands for.

    Below its root the forest has no single-child nodes, and it holds each clone's first cells or all. A polytomy
    becomes several nodes.
    """
    cells = len(model.states)
    binary, source = _resolved(forest)
    rows = model.rows_of(binary.leaf_names)
    characters, silenced = characters_of(model, rows if silencing else None)
    links, time, number = layout(characters, binary, rows, blend)
    stands_for = np.zeros(2 * cells, np.intp)
    stands_for[number[1:]] = source[1:]
    group = np.repeat(np.array([-1, 0], np.int32), cells)
    group[characters.founders] = -1
    silencing_rates = np.full(len(characters.tape_position) - len(model.rates), -np.log1p(-0.99 * silenced))
    unread = 1 - np.count_nonzero(characters.share) / model.clone_has_site()[model.clone].sum()
    chain = Chain(
        links=links,
        time=time,
        group=group,
        rates=np.append(model.rates, silencing_rates),
        priors=model.priors,
        pace=np.ones(STEPS) if model.pace is None else model.pace,
        cycles=(FLAT,) * (characters.size_class.max() + 1),
        dropout=np.full(cells, max(unread - silenced, 1e-3)),
        misread=np.zeros(characters.codes.shape, bool),
    )
    return characters, chain, stands_for


def layout(characters: Characters, forest: Tree, rows: Ints, blend: float) -> tuple[Ints, Floats, Ints]:
    """A forest of binary trees as `links` and `time`, and each node's number there. `rows` are its leaves' cells.

    Its times are mixed with a share `blend` of evenly spaced ones, so that no branch has length 0.
    """
    cells = len(characters.clone)
    first, stop = forest.leaf_ranges
    clone = characters.clone[rows[first]]
    inner = np.flatnonzero(~forest.is_leaf)[1:]
    roots = np.flatnonzero(forest.parent == 0)
    number = np.full(len(forest.parent), -1)
    number[forest.leaves] = rows
    number[inner[np.argsort(clone[inner], kind="stable")]] = np.setdiff1d(cells + rows, characters.founders)

    links = np.repeat(np.arange(2 * cells, dtype=np.int32)[:, None], 3, axis=1)
    links[number[inner], LEFT] = number[inner + 1]
    links[number[inner], RIGHT] = number[forest.end[inner + 1]]
    links[number[1:], PARENT] = number[forest.parent[1:]]
    founders = characters.founders[clone[roots]]
    links[founders] = -1
    links[founders, LEFT] = number[roots]
    links[number[roots], PARENT] = founders

    depth = forest.path_sums(forest.parent >= 0)
    even = depth / (depth + np.log2(stop - first) + 2)
    time = np.repeat([1.0, 0.0], cells)
    time[number[inner]] = ((1 - blend) * np.nan_to_num(forest.time) + blend * even)[inner]
    return links, time, number


def tree_of(model: Model, chain: Chain) -> Tree:
    """The forest of a chain in which every cell has its place."""
    cells = len(model.states)
    branches = chain.branches
    number = np.zeros(2 * cells, np.intp)  # all founders become the root
    number[branches] = np.arange(1, len(branches) + 1)
    names = np.full(len(branches) + 1, "", dtype=object)
    names[1 : cells + 1] = model.cell_names
    return Tree.build(np.append(-1, number[chain.links[branches, PARENT]]), np.append(0, chain.time[branches]), names)


def _resolved(forest: Tree) -> tuple[Tree, Ints]:
    """The forest with each polytomy split evenly into pairs, and the node that each new node comes from."""
    parent = forest.parent.tolist()
    source = list(range(len(parent)))
    by_parent = np.argsort(forest.parent, kind="stable")
    stops = np.cumsum(forest.n_children) + 1
    for node in (np.flatnonzero(forest.n_children[1:] > 2) + 1).tolist():
        waiting = by_parent[stops[node] - forest.n_children[node] : stops[node]].tolist()
        for pair in range(len(waiting) - 2):
            parent[waiting[2 * pair]] = parent[waiting[2 * pair + 1]] = len(parent)
            waiting.append(len(parent))
            parent.append(node)
            source.append(node)
    binary = Tree.build(parent, forest.time[source], source)
    origin = binary.names.astype(np.intp)
    return replace(binary, names=forest.names[origin]), origin
