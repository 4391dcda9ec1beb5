"""Solve a flow model and its sensitivities by an exponential integrator.

The linear part is stepped with its matrix exponential, so stiff, growing and defective systems are all exact.
What drives it (the logistic root, and the state itself in the sensitivity equations) is a quintic on each
step, integrated exactly against the exponential. Steps double as transients die out, and each doubling is
one squaring of the exponential. States are row vectors.
"""

import math

import numpy as np

from ..core import Floats, Ints
from ..core.jit import kernel, vector_kernel
from .graph import Graph

_TERMS = 6  # of a quintic
_TAYLOR_TERMS = 13  # enough for double precision at a norm of one half
_INNER = np.sqrt(1 / 3 + np.array([2, -2]) * np.sqrt(7) / 21)
_NODES = (np.array([-1, *-_INNER, *_INNER[::-1], 1]) + 1) / 2  # Gauss-Lobatto, on [0, 1]
_FROM_NODES = np.ascontiguousarray(np.linalg.inv(np.vander(_NODES, increasing=True)))
# From the value and two derivatives at 0, then at 1, to the quintic's coefficients.
_FROM_ENDS = np.ascontiguousarray(
    np.linalg.inv(
        [[math.perm(j, k) * end ** max(j - k, 0) for j in range(_TERMS)] for end in (0.0, 1.0) for k in range(3)]
    )
)
_BINOMIAL = np.array([[math.comb(j, i) for i in range(_TERMS)] for j in range(_TERMS)], dtype=float)
_FACTORIAL = np.array([math.factorial(k) for k in range(_TAYLOR_TERMS + 1)], dtype=float)
NO_SLOTS = np.empty(0, dtype=np.intp)


def solve_closed(
    graph: Graph, values: Floats, start: float, times: Floats, free: Ints = NO_SLOTS
) -> tuple[Floats, Floats]:
    """What `supply.integrate` returns, for a graph with no influx and no labelling."""
    out = np.empty((len(times), len(graph.populations), 1 + len(free), len(graph.compartments)))
    switches = np.array((*graph.switch_times, np.inf))
    _propagate(values, graph.source, graph.target, graph.effect, graph.in_root, switches, start, times, free, out)
    return out[:, :, 0], out[:, :, 1:]


@vector_kernel
def _product(left: Floats, right: Floats, out: Floats) -> None:
    """`out` (m, k) = `left` (m, n) @ `right` (n, k)."""
    np.dot(left, right, out)


@vector_kernel
def _first_step(generator: Floats, inputs: Floats, step: float, exponential: Floats, responses: Floats) -> None:
    """Fill `exponential` (compartment, compartment) with exp(step × generator), of the same shape.

    `responses` (power × input, compartment) gets the response to each row of `inputs` (input, compartment), driven by
    each power of the step's fraction.
    """
    size = len(generator)
    rows = len(inputs)
    scratch = np.zeros((size, size))
    for order in range(_TAYLOR_TERMS, -1, -1):
        for i in range(size):
            for k in range(size):
                exponential[i, k] = step * scratch[i, k]
            exponential[i, i] += 1 / _FACTORIAL[order]
        if 1 <= order <= _TERMS:
            block = responses[(order - 1) * rows : order * rows]
            _product(inputs, exponential, block)
            for i in range(rows):
                for k in range(size):
                    block[i, k] *= step * _FACTORIAL[order - 1]
        if order:
            _product(exponential, generator, scratch)


@vector_kernel
def _double_step(exponential: Floats, responses: Floats) -> tuple[Floats, Floats]:
    """`exponential` (compartment, compartment) and `responses` (power × input, compartment) for twice the step."""
    squared = np.zeros(exponential.shape)
    doubled = np.zeros(responses.shape)
    _product(exponential, exponential, squared)
    _product(responses, exponential, doubled)
    rows = len(responses) // _TERMS
    for j in range(_TERMS):
        for i in range(j + 1):
            weight = _BINOMIAL[j, i]
            shrink = 0.5**j if i == j else 1.0
            for row in range(rows):
                old = responses[i * rows + row]
                new = doubled[j * rows + row]
                for k in range(len(old)):
                    new[k] = (new[k] + weight * old[k]) * shrink
    return squared, doubled


@kernel
def _logistic_drive(total: float, rate: float, capacity: float, step: float, drive: Floats) -> None:
    """Fill `drive` (node, 5) with the root cluster's growth, its derivatives by total, rate and capacity, and its
    slope in time.
    """
    for node in range(_TERMS):
        elapsed = step * _NODES[node]
        grown = math.exp(rate * elapsed)
        crowding = 1 + total * (grown - 1) / capacity
        size = total * grown / crowding
        room = size * (1 - size / capacity)
        slope = rate * (1 - 2 * size / capacity)
        drive[node, 0] = rate * room
        drive[node, 1] = slope * grown / (crowding * crowding)
        drive[node, 2] = room * (1 + slope * elapsed)
        drive[node, 3] = (rate + slope * (grown - 1) / grown) * (size / capacity) * (size / capacity)
        drive[node, 4] = slope * rate * room


@vector_kernel
def _add_logistic(
    before: Floats, after: Floats, in_root: Floats, responses: Floats, drive: Floats, free: Ints, rate_slot: int
) -> None:
    """Add the logistic root's growth over one step to `after`.

    `before` and `after` are (1 + free, compartment): a population's sizes, then their derivatives. `in_root` is
    (compartment), `responses` (power × input, compartment) and `drive` (node, 5). `free` holds the derivatives' slots.
    """
    size = len(in_root)
    rows = len(responses) // _TERMS
    fed = np.zeros((4, size))
    for kind in range(4):
        for j in range(_TERMS):
            power = 0.0
            for node in range(_TERMS):
                power += _FROM_NODES[j, node] * drive[node, kind]
            for i in range(size):
                fed[kind, i] += power * responses[(j + 1) * rows - 1, i]
    for i in range(size):
        after[0, i] += fed[0, i]
    for column in range(len(free)):
        total = 0.0
        for i in range(size):
            total += before[column + 1, i] * in_root[i]
        for i in range(size):
            after[column + 1, i] += total * fed[1, i]
        if rate_slot <= free[column] <= rate_slot + 1:
            for i in range(size):
                after[column + 1, i] += fed[2 + free[column] - rate_slot, i]


@vector_kernel
def _state_quintic(
    before: Floats, after: Floats, generator: Floats, effect: Floats, drive: Floats, step: float
) -> Floats:
    """(power, compartment): the state over one step, from its value and two derivatives at both ends.

    The states are the first rows of `before` and `after` (1 + free, compartment). `generator` is (compartment,
    compartment), `effect` (compartment + 1, compartment) and `drive` (node, 5).
    """
    size = len(generator)
    ends = np.zeros((_TERMS, size))
    quintic = np.zeros((_TERMS, size))
    for i in range(size):
        ends[0, i] = before[0, i]
        ends[3, i] = after[0, i]
    for end in range(2):
        for order in range(2):
            row = 3 * end + order
            fed = drive[end * (_TERMS - 1), 4 * order] * (step if order else 1.0)
            _product(ends[row : row + 1], generator, ends[row + 1 : row + 2])
            for i in range(size):
                ends[row + 1, i] = step * (ends[row + 1, i] + fed * effect[size, i])
    for j in range(_TERMS):
        for row in range(_TERMS):
            for i in range(size):
                quintic[j, i] += _FROM_ENDS[j, row] * ends[row, i]
    return quintic


@vector_kernel
def _add_rate_terms(
    after: Floats, quintic: Floats, responses: Floats, source: Ints, target: Ints, free: Ints, first_slot: int
) -> None:
    """Add to `after` (1 + free, compartment) what each free rate does to the sizes over one step.

    `quintic` is (power, compartment), `responses` (power × input, compartment), and `source` and `target` (edge).
    `first_slot` is where this phase's values begin.
    """
    size = after.shape[1]
    edges = len(source)
    for column in range(len(free)):
        slot = free[column] - first_slot
        if not 0 <= slot < edges + size:
            continue
        origin = source[slot] if slot < edges else slot - edges
        gainer = target[slot] if slot < edges else origin
        leaves = 1.0 if slot < edges else 0.0  # a daughter is not taken from her mother's compartment
        for j in range(_TERMS):
            weight = quintic[j, origin]
            gain = j * (size + 1) + gainer
            loss = j * (size + 1) + origin
            for i in range(size):
                after[column + 1, i] += weight * (responses[gain, i] - leaves * responses[loss, i])


@kernel
def _fill_generator(block: Floats, source: Ints, target: Ints, effect: Floats, generator: Floats) -> float:
    """Fill `generator` (compartment, compartment) from the values that begin `block`, and return its norm.

    `source` and `target` are (edge), and `effect` is (compartment + 1, compartment).
    """
    size = len(generator)
    norm = 0.0
    for origin in range(size):
        for i in range(size):
            generator[origin, i] = block[len(source) + origin] * effect[origin, i]
    for edge in range(len(source)):
        for i in range(size):
            generator[source[edge], i] += block[edge] * (effect[target[edge], i] - effect[source[edge], i])
    for origin in range(size):
        total = 0.0
        for i in range(size):
            total += abs(generator[origin, i])
        norm = max(norm, total)
    return norm


@kernel
def _propagate(
    values: Floats,
    source: Ints,
    target: Ints,
    effect: Floats,
    in_root: Floats,
    switches: Floats,
    start: float,
    times: Floats,
    free: Ints,
    out: Floats,
) -> None:
    """Fill `out` (time, population, 1 + free, compartment) with the sizes, then their derivatives.

    `values` is (value), `source` and `target` (edge), `effect` (compartment + 1, compartment), `in_root` (compartment),
    `switches` (phase), ending in infinity, `times` (time) and `free` (free), which holds slots of `values`.
    """
    _, populations, rows, size = out.shape
    width = len(source) + size + 2
    logistic = False
    state = np.zeros((populations * rows, size))
    moved = np.zeros((populations * rows, size))
    for i in range(size):
        logistic |= effect[size, i] != 0
        for population in range(populations):
            slot = len(switches) * width + population * size + i
            state[population * rows, i] = values[slot]
            for column in range(len(free)):
                state[population * rows + column + 1, i] = 1.0 if free[column] == slot else 0.0
    inputs = effect[0 if len(free) else size :]
    generator = np.zeros((size, size))
    exponential = np.zeros((size, size))
    responses = np.zeros((_TERMS * len(inputs), size))
    drive = np.zeros((_TERMS, 5))
    totals = np.zeros(populations)
    phase = -1
    now = start
    began = start
    span = 0.0
    steps = 1
    rate = capacity = norm = 0.0
    for index in range(len(times)):
        while now < times[index]:
            if phase < 0 or now >= switches[phase]:
                phase = phase + 1
                began = now
                span = 0.0
                norm = _fill_generator(values[phase * width :], source, target, effect, generator)
                rate = values[(phase + 1) * width - 2]
                capacity = values[(phase + 1) * width - 1]
                continue
            end = min(times[index], switches[phase])
            done = 0
            while done < steps:
                pace = 0.0  # how fast the logistic root can change
                for population in range(populations if logistic else 0):
                    totals[population] = 0.0
                    for i in range(size):
                        totals[population] += state[population * rows, i] * in_root[i]
                    pace = max(pace, abs(rate) * max(1.0, 2 * totals[population] / capacity))
                if done == 0 and abs(end - now - span) > 1e-12 * span:  # else the last exponential still serves
                    span = end - now
                    steps = 1
                    while span * max(norm, pace) > 0.5 * steps and steps < 2**50:
                        steps *= 2
                    _first_step(generator, inputs, span / steps, exponential, responses)
                if not pace * span < 1e6:  # a runaway root would take for ever
                    state[0, 0] = np.nan
                    break
                while done % 2 == 0 and steps > 1 and 2 * pace * span <= steps:
                    if len(free) and now - began + done * span / steps < 4 * span / steps:
                        break  # the quintic must still follow the transient
                    exponential, responses = _double_step(exponential, responses)
                    done = done // 2
                    steps = steps // 2
                _product(state, exponential, moved)
                for population in range(populations):
                    before = state[population * rows :]
                    after = moved[population * rows :]
                    if logistic:
                        _logistic_drive(totals[population], rate, capacity, span / steps, drive)
                        _add_logistic(before, after, in_root, responses, drive, free, (phase + 1) * width - 2)
                    if len(free):
                        quintic = _state_quintic(before, after, generator, effect, drive, span / steps)
                        _add_rate_terms(after, quintic, responses, source, target, free, phase * width)
                state, moved = moved, state
                done += 1
            now = end
        for row in range(populations * rows):
            for i in range(size):
                out[index, row // rows, row % rows, i] = state[row, i]
