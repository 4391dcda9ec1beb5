"""Solve a flow model whose root takes in cells from outside, or whose root goes on being labelled.

Neither is the same for labelled and unlabelled cells, so all cells and the unlabelled ones are solved apart, and the
labelled ones are the difference. The influx is carried by two more compartments, its `level` and its `slope`, so that
the system stays linear and the solver exact. An array called "dual" holds a value, then its derivatives.
"""

from itertools import pairwise

import numpy as np

from ..core import Floats, Ints
from .graph import Graph
from .solver import NO_SLOTS, solve_closed


def integrate(
    graph: Graph, values: Floats, start: float, times: Floats, free: Ints = NO_SLOTS
) -> tuple[Floats, Floats]:
    """Sizes (time, population, compartment) at rising `times`, and their derivatives by the `free` values
    (time, population, free, compartment). Sizes that overflow are not finite.
    """
    if not graph.is_supplied:
        return solve_closed(graph, values, start, times, free)
    dual = np.column_stack([values, np.equal.outer(np.arange(graph.size), free)])
    with np.errstate(invalid="ignore", over="ignore"):
        total = _follow(graph, dual, start, times, only_unlabelled=False)
        unlabelled = _follow(graph, dual, start, times, only_unlabelled=True)
        both = np.stack([total - unlabelled, unlabelled], axis=1)
    return both[:, :, 0], both[:, :, 1:]


def _follow(graph: Graph, dual: Floats, start: float, times: Floats, only_unlabelled: bool) -> Floats:
    """(time, 1 + free, compartment), from the dual values (value, 1 + free)."""
    wide = graph.with_influx_compartments
    size = len(graph.compartments)
    level, slope = size, size + 1
    inner = np.zeros((wide.size, dual.shape[1]))
    inner[wide.rate_slots[:, : len(graph.edges)]] = dual[graph.rate_slots]
    inner[wide.proliferation_slots[:, :size]] = dual[graph.proliferation_slots]
    # Each feeds the next at a rate of one, and makes up for what it gives.
    inner[wide.rate_slots[:, len(graph.edges) :], 0] = 1
    inner[wide.proliferation_slots[:, [level, slope]], 0] = 1
    if graph.influx:
        inner[wide.proliferation_slots[:, [level, slope]]] += dual[graph.supply_slots["influx growth"]]
    if graph.influx == "rising" and only_unlabelled:
        inner[wide.proliferation_slots[:, slope]] -= dual[graph.supply_slots["influx rise"]]
    labelled0, unlabelled0 = dual[graph.initial_slots]
    state = unlabelled0 if only_unlabelled else labelled0 + unlabelled0

    last = times.max(initial=start)
    knots = [day for day, _ in graph.influx_curve] + [*graph.labelling] if only_unlabelled else []
    out = np.empty((len(times), dual.shape[1], size))
    for begin, end in pairwise([start, *sorted({day for day in knots if start < day < last}), last]):
        piece = inner.copy()
        piece[wide.initial_slots[0, :size]] = state
        if graph.influx:
            growth = _exponential(dual[graph.supply_slots["influx growth"]], begin - start)
            influx = _product(dual[graph.supply_slots["influx"]], growth)
            piece[wide.initial_slots[0, level]] = influx
            if only_unlabelled:
                piece[wide.initial_slots[0, [level, slope]]] -= _labelled_influx(graph, dual, influx, begin, end)
        if only_unlabelled and graph.labelling and graph.labelling[0] <= begin < graph.labelling[1]:
            in_root = wide.proliferation_slots[:, np.flatnonzero(graph.in_root)]
            piece[in_root] -= dual[graph.supply_slots["labelling rate"]]
        inside = (begin <= times) & (times <= end)
        moving = np.flatnonzero(piece[:, 1:].any(axis=1))
        sizes, derivatives = solve_closed(wide, piece[:, 0].copy(), begin, np.append(times[inside], end), moving)
        solved = np.concatenate([sizes, piece[moving, 1:].T @ derivatives[:, 0]], axis=1)[..., :size]
        out[inside] = solved[:-1]
        state = solved[-1].T
    return out


def _labelled_influx(graph: Graph, dual: Floats, influx: Floats, begin: float, end: float) -> Floats:
    """(2, 1 + free): the labelled part of the `influx` at `begin`, and how its share moves that until `end`."""
    if graph.influx == "given":
        first, last = np.interp([begin, end], *np.transpose(graph.influx_curve))
        return np.outer([first, (last - first) / max(end - begin, 1e-12)], influx)
    plateau = _product(influx, dual[graph.supply_slots["influx share"]])
    if graph.influx == "constant":
        return np.outer([1, 0], plateau)
    rise = dual[graph.supply_slots["influx rise"]]
    lacking = _product(plateau, _exponential(rise, -begin))
    return np.array([plateau - lacking, _product(rise, lacking)])


def _exponential(rate: Floats, days: float) -> Floats:
    """exp(rate × days), of a dual rate."""
    return np.exp(rate[0] * days) * np.append(1, days * rate[1:])


def _product(left: Floats, right: Floats) -> Floats:
    """Of two duals."""
    return np.append(left[0] * right[0], left[0] * right[1:] + right[0] * left[1:])
