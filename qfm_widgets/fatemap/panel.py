"""Random fate maps, drawn as the paper drew its panel to resemble the early mouse embryo."""

from itertools import pairwise

import numpy as np

from ..core import (
    Floats,
    InputError,
    Ints,
    RngLike,
    check_choice,
    check_count,
    check_number,
    checkpoint,
    seed_from,
    stream,
)
from ..tree import FateMap, Tree, children_of
from .counts import CountGraph

SHAPES = ("random", "balanced", "pectinate", "near-balanced", "near-pectinate")
MAX_TYPES = 256
_ATTEMPTS = 2_000
_MOUSE_CYCLE = 0.6  # days; the founder's doubling time in the paper, to which all other times are in proportion
_FIRST_COMMITMENT = 2.5


def random(
    n_types: int = 16,
    *,
    shape: str = "random",
    doubling_time: float = _MOUSE_CYCLE,
    sampling_time: float = 11.5,
    min_cells: int = 100,
    rng: RngLike = None,
) -> FateMap:
    """What might a fate map look like? A random bifurcating one, drawn as the paper drew its panel.

    Parameters
    ----------
    n_types : int
        The number of terminal types, which are called T1, T2, ... The progenitors are P1 (the founder's state), P2, ...
    shape : {"random", "balanced", "pectinate", "near-balanced", "near-pectinate"}
        "pectinate" is a comb. A topology with too many commitments in a row to fit before `sampling_time` has
        branches moved until they do, except under "balanced" and "pectinate".
    doubling_time : float
        The founder's, in days. Later states divide up to 1.7 times as fast.
    sampling_time : float
        In days.
    min_cells : int
        The fewest cells that a type may have at sampling.
    rng : int or numpy.random.Generator, optional
        The seed; by default a fresh one.

    Returns
    -------
    FateMap
        The map, ready for `simulate`.

    Examples
    --------
    >>> random(16, shape="balanced", rng=1).colless
    0
    """
    n_types = check_count("n_types", n_types, 2, MAX_TYPES)
    check_choice("shape", shape, SHAPES)
    check_count("min_cells", min_cells)
    pace = check_number("doubling_time", doubling_time, 0, above=True) / _MOUSE_CYCLE
    first = _FIRST_COMMITMENT * pace
    last = check_number("sampling_time", sampling_time) - doubling_time
    generator = stream(seed_from(rng))
    tree = _topology(n_types, shape.removeprefix("near-"), generator)
    movable = n_types > 2 and shape not in ("balanced", "pectinate")
    candidate = _regrafted(tree, generator) if movable and shape != "random" else tree
    lowest = np.inf
    for _ in range(_ATTEMPTS * 64 // max(n_types, 64)):
        checkpoint()
        order = _event_order(candidate, generator)
        doubling = _doubling_times(candidate, order, generator) * pace
        earliest = earliest_times(candidate, order, doubling)
        slack = last - first - earliest[-1]
        if slack >= 0:
            time = np.full(len(doubling), np.nan)
            time[order] = first + earliest + slack * np.cumsum(generator.dirichlet(np.full(len(order) + 1, 5.0)))[:-1]
            fate_map = _with_rates(candidate, order, time, doubling, sampling_time, generator)
            if CountGraph.of(fate_map).type_sizes.min() >= min_cells:
                return fate_map
        if (height := candidate.path_sums(np.ones(len(doubling))).max()) <= lowest:
            tree = candidate
            lowest = height
        if movable:
            candidate = _regrafted(tree, generator)
    raise InputError(
        f"No {shape} map with {n_types} types of {min_cells:,} cells each fits before sampling_time={sampling_time:g}. "
        "Sample later, or shorten doubling_time."
    )


def earliest_times(tree: Tree, order: list[int], doubling: Floats) -> Floats:
    """The paper's linear program: the tightest times that keep the order, each a parent's cycle after the parent's.

    Every constraint bounds an event from below by an earlier one, so taking each as early as it may be is optimal.
    """
    time = {order[0]: 0.0}
    for before, state in pairwise(order):
        parent = int(tree.parent[state])
        time[state] = max(time[before], time[parent] + doubling[parent])
    return np.array(list(time.values()))


def _bare(parent: list[int] | Ints) -> Tree:
    return Tree.build(parent, np.full(len(parent), np.nan), [""] * len(parent))


def _topology(n_types: int, shape: str, generator: np.random.Generator) -> Tree:
    parent = [-1]
    fates = [n_types]
    for node, count in enumerate(fates):  # the list grows as it is read
        if count > 1:
            left = {"balanced": count // 2, "pectinate": 1}.get(shape) or int(generator.integers(1, count))
            parent += [node, node]
            fates += [left, count - left]
    return _bare(parent)


def _regrafted(tree: Tree, generator: np.random.Generator) -> Tree:
    """Cut off a random branch and join it to a random other one."""
    parent = tree.parent.copy()
    moved = int(generator.integers(1, len(parent)))
    joint = parent[moved]
    sibling = next(node for node in np.flatnonzero(parent == joint) if node != moved)
    parent[sibling] = parent[joint]
    target = generator.choice(np.setdiff1d(np.arange(len(parent)), [joint, *range(moved, tree.end[moved])]))
    parent[joint] = parent[target]
    parent[target] = joint
    return _bare(parent)


def _event_order(tree: Tree, generator: np.random.Generator) -> list[int]:
    """The progenitors in a uniformly random order that puts parents first: each shuffles its daughters' orders."""
    orders: dict[int, list[int]] = {}
    for node, children in reversed(list(enumerate(children_of(tree)))):
        queues = [orders.pop(child, []) for child in children]
        turns = [side for side, queue in enumerate(queues) for _ in queue]
        generator.shuffle(turns)
        if children:
            readers = [iter(queue) for queue in queues]
            orders[node] = [node, *(next(readers[side]) for side in turns)]
    return orders[0]


def _doubling_times(tree: Tree, order: list[int], generator: np.random.Generator) -> Floats:
    doubling = generator.uniform(0.35, 0.45, len(tree.parent))
    doubling[order] += np.linspace(0.15, 0, len(order))
    doubling[0] = _MOUSE_CYCLE
    return doubling


def _with_rates(
    tree: Tree,
    order: list[int],
    time: Floats,
    doubling: Floats,
    sampling_time: float,
    generator: np.random.Generator,
) -> FateMap:
    names = np.empty(len(time), dtype=object)
    names[order] = [f"P{number + 1}" for number in range(len(order))]
    names[tree.leaves] = [f"T{number + 1}" for number in range(tree.n_leaves)]
    weight = generator.gamma(5, size=len(time))  # two of these, as shares, are Beta(5, 5)
    share = weight / np.append(np.bincount(tree.parent[1:], weight[1:], len(time)), weight[0])[tree.parent]
    death = np.append(0, generator.uniform(0.02, 0.08, len(time) - 1))
    timed = Tree(tree.parent, np.where(tree.is_leaf, sampling_time, time), names)
    return FateMap(timed, share, doubling, death, np.zeros(len(time)), np.zeros(len(time)), np.ones(len(time)))
