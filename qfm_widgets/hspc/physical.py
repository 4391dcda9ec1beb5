"""Keep a model's curves to what a tissue can do: no count below zero, and none beyond any animal's."""

import math

import numpy as np
from scipy.linalg import expm

from ..core import Floats, vector_kernel
from .graph import Graph
from .supply import integrate

MOST_CELLS = 1e18  # a whale has about 1e17
_CHECKS = 257  # days on which a solution is looked at
_STEPS_A_DAY = 50  # of a crowded root. On the published model this is within 1% of the exact solution.
_MOST_STEPS = 200_000


def physical_sizes(graph: Graph, values: Floats, start: float, end: float, times: Floats) -> tuple[Floats, float]:
    """Sizes (time, population, compartment) at rising `times`, and the day on which they stop, or infinity.

    They stop just before a compartment passes `MOST_CELLS`, and keep that day's values from then on.
    """
    last = times.max(initial=end)
    is_crowded = graph.logistic and root_runs_out(graph, values, start, last)

    def solve(days: Floats) -> Floats:
        return crowded_sizes(graph, values, start, days) if is_crowded else integrate(graph, values, start, days)[0]

    def are_sound(sizes: Floats) -> np.ndarray:
        return np.logical_and.accumulate((np.abs(sizes) < MOST_CELLS).all(axis=(1, 2)))

    sizes = solve(times)
    if are_sound(sizes).all():
        return sizes.clip(0), np.inf
    stop = start
    beyond = times[are_sound(sizes).argmin()]
    held = values[graph.initial_slots]
    for _ in range(3):  # each round narrows the day down to one step of the last
        days = np.linspace(stop, beyond, _CHECKS)
        solved = solve(days)
        if not (sound := int(are_sound(solved[:-1]).sum())):
            break
        stop = days[sound - 1]
        held = solved[sound - 1]
        beyond = days[sound]
    sizes[times > stop] = held
    return np.nan_to_num(sizes).clip(0, MOST_CELLS), float(stop)


def root_runs_out(graph: Graph, values: Floats, start: float, end: float) -> bool:
    """Whether the paper's equations take the root, which is the remainder of its logistic cluster, below zero."""
    sizes = integrate(graph, values, start, np.linspace(start, end, _CHECKS))[0]
    return not (sizes[:, :, graph.compartments.index(graph.root)] >= -1e-9).all()


def crowded_sizes(graph: Graph, values: Floats, start: float, times: Floats) -> Floats:
    """As the paper's equations, except that when the root is used up, the rest of its cluster share the room."""
    root = graph.compartments.index(graph.root)
    last = times.max(initial=start)
    edges = np.clip([start, *graph.switch_times, np.inf], start, last)
    state = values[graph.initial_slots]
    out = np.broadcast_to(state, (len(times), *state.shape)).copy()
    for phase in np.flatnonzero(np.diff(edges) > 0):
        begin, end = edges[phase : phase + 2]
        loss = graph.loss[phase] @ values
        generator = np.diag(-loss)
        generator[graph.source, graph.target] = values[graph.rate_slots[phase]]
        fastest = max(_STEPS_A_DAY, -10 * loss[graph.in_root > 0].min())
        step = max(1 / fastest, (end - begin) / _MOST_STEPS)
        rate, capacity = values[graph.logistic_slots[phase]]
        inside = (begin < times) & (times <= end)
        steps = (np.append(times[inside], end) - begin) / step
        solved = np.empty((len(steps), *state.shape))
        with np.errstate(all="ignore"):
            one_step = np.ascontiguousarray(expm(generator * step).clip(0))
        _step_crowded(state, one_step, graph.in_root, root, math.exp(-rate * step), capacity, steps, solved)
        out[inside] = solved[:-1]
        state = solved[-1].copy()
    return out


@vector_kernel
def _step_crowded(
    state: Floats,
    one_step: Floats,
    in_root: Floats,
    root: int,
    fading: float,
    capacity: float,
    steps: Floats,
    out: Floats,
) -> None:
    """Move `state` (population, compartment) by `one_step` (compartment, compartment) again and again.

    After each step the root's cluster, 1 in `in_root` (compartment), is set to its logistic total; `fading` is
    exp(-rate × step). `out` (time, population, compartment) is interpolated at the rising numbers of `steps` (time).
    """
    populations, size = state.shape
    before = state.copy()
    after = state.copy()
    done = 0
    for time in range(len(steps)):
        while done < steps[time]:
            before, after = after, before
            np.dot(before, one_step, after)
            for population in range(populations):
                after[population, root] = 0.0
                total = 0.0
                others = 0.0
                for i in range(size):
                    if in_root[i]:
                        total += before[population, i]
                        others += after[population, i]
                if total > 0:
                    total /= fading + (1 - fading) * total / capacity
                if others <= total:
                    after[population, root] = total - others
                else:
                    for i in range(size):
                        if in_root[i]:
                            after[population, i] *= total / others
            done += 1
        early = done - steps[time]
        for population in range(populations):
            for i in range(size):
                out[time, population, i] = early * before[population, i] + (1 - early) * after[population, i]
