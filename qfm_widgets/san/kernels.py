"""The distribution of a lineage's size without simulation, from its generating function.

Let u = 1 - E[z^size] for a founding S-cell, and u_A and u_N the same for an A-cell and an N-cell. All three equal
w = 1 - z on the day of observation, and are carried back to day 0. With the paper's six events u_N stays w, u_A has
a closed form, and u' = g u - b u² + c w + a u_A. `inversion` turns u into probabilities.
"""

import cmath
import math

import numpy as np

from ..core import Floats, inline_kernel, kernel, vector_kernel
from .inversion import NODES, POINTS_PER_SCALE, SCALES
from .model import AMPLIFY, DIVIDE, LOSE, PRODUCE, RETIRE, S_MAKES_N, S_TO_A, S_TO_N, S_TO_NN, SHED

__all__ = [
    "BRANCHING_PCR",
    "GAMMA_PCR",
    "NO_SEQUENCING",
    "Floats",
    "fill_log_counts",
    "fill_log_tails",
    "fill_transforms",
]

NO_SEQUENCING, BRANCHING_PCR, GAMMA_PCR = range(3)

# Offsets into one flat work array: with constant distances the compiler can vectorise over the nodes.
# u_A is held as the limit that it tends to, plus a gap that decays.
_U_N, _U, _LIMIT, _GAP, _DECAY = (2 * NODES * part for part in range(5))
_WORK = 10 * NODES
_SMALLEST_TAIL = 1e-14
_NEGLIGIBLE = 1e-3  # of the tail; a class that gives less is left out of the larger scales
_MOST_STEPS_A_DAY = 4.0  # that the output of the rarest, fastest lineages may ask for


@inline_kernel
def _get(work: Floats, index: int) -> complex:
    return complex(work[index], work[index + NODES])


@inline_kernel
def _put(work: Floats, index: int, value: complex) -> None:
    work[index] = value.real
    work[index + NODES] = value.imag


@inline_kernel
def _largest(work: Floats, offset: int) -> float:
    """About the largest modulus of one part of `work`."""
    largest = 0.0
    for k in range(0, NODES, 3):
        largest = max(largest, work[offset + k] ** 2 + work[offset + NODES + k] ** 2)
    return math.sqrt(largest)


@inline_kernel
def _dot(weights: Floats, values: Floats) -> float:
    total = 0.0
    for k in range(2 * NODES):
        total += weights[k] * values[k]
    return total


@inline_kernel
def _sequenced(nodes: Floats, pcr: int, depth: float, efficiency: float, out: Floats) -> None:
    """w for one cell's reads; sequencing changes nothing else. nodes and out: (2 NODES,)."""
    variance = max((1 - efficiency) / (1 + efficiency), 1e-4)
    cycles = 0
    shrink = depth
    while pcr == BRANCHING_PCR and shrink * abs(_get(nodes, NODES - 1)) > 1 / 300:
        shrink /= 1 + efficiency
        cycles += 1
    for k in range(NODES):
        w = _get(nodes, k)
        if pcr == BRANCHING_PCR:
            w = shrink * w * (1 - 0.5 * (1 + variance) * shrink * w)
        elif pcr == GAMMA_PCR:
            base = 1 + depth * variance * w
            w = 1 - cmath.exp(complex(math.log(abs(base)), math.atan2(base.imag, base.real)) * (-1 / variance))
        _put(out, k, w)
    for _ in range(cycles):
        for k in range(NODES):
            w = _get(out, k)
            _put(out, k, w + efficiency * (w - w * w))


@inline_kernel
def _start(w: Floats, work: Floats) -> None:
    for k in range(2 * NODES):
        work[_U_N + k] = w[k]
        work[_U + k] = w[k]
        work[_LIMIT + k] = 0.0
        work[_GAP + k] = w[k]


@inline_kernel
def _relax_a_cells(produce: float, retire: float, half_step: float, halvings: int, work: Floats) -> None:
    """Set the limit of u_A for these rates, and the factor by which its gap decays in half a step."""
    if produce + retire == 0:
        for k in range(NODES):
            _put(work, _DECAY + k, 1 + 0j)
        return
    part = half_step / 2**halvings
    for k in range(NODES):
        w = _get(work, _U_N + k)
        speed = retire + produce * w
        limit = w * speed.conjugate() * ((produce + retire) / (speed.real**2 + speed.imag**2 + 1e-300))
        _put(work, _GAP + k, _get(work, _GAP + k) + _get(work, _LIMIT + k) - limit)
        _put(work, _LIMIT + k, limit)
        decay = 1 + 0j  # the exponential as a series, which vectorises
        for order in range(10):
            decay = 1 - decay * speed * (part / (10 - order))
        _put(work, _DECAY + k, decay)
    for _ in range(halvings):
        for k in range(NODES):
            decay = _get(work, _DECAY + k)
            _put(work, _DECAY + k, decay * decay)


@inline_kernel
def _go_back(rates: Floats, factor: float, span: float, refine: int, work: Floats) -> None:
    """Runge-Kutta steps through `span` days of the paper's six events, with A->AN times `factor`."""
    divide = rates[DIVIDE]
    to_a = rates[S_TO_A]
    leave = rates[LOSE] + rates[S_TO_N] + to_a
    growth = divide - leave
    produce = factor * rates[PRODUCE]
    output = produce * _largest(work, _U_N) if produce > 0 else 0.0
    a_speed = max(rates[PRODUCE] + rates[RETIRE], min(output / 2, _MOST_STEPS_A_DAY))
    steps = refine * math.ceil(max(span * max(divide + max(divide, leave), a_speed), min(span, 50.0)))
    h = span / steps
    _relax_a_cells(produce, rates[RETIRE], h / 2, math.ceil(math.log2(max(output * h / 2, 1.0))), work)
    to_n = rates[S_TO_N]
    for _ in range(steps):
        for k in range(NODES):
            u = _get(work, _U + k)
            feed = to_n * _get(work, _U_N + k) + to_a * _get(work, _LIMIT + k)
            early = _get(work, _GAP + k)
            middle = early * _get(work, _DECAY + k)
            late = middle * _get(work, _DECAY + k)
            slope1 = u * (growth - divide * u) + feed + to_a * early
            trial = u + 0.5 * h * slope1
            slope2 = trial * (growth - divide * trial) + feed + to_a * middle
            trial = u + 0.5 * h * slope2
            slope3 = trial * (growth - divide * trial) + feed + to_a * middle
            trial = u + h * slope3
            slope4 = trial * (growth - divide * trial) + feed + to_a * late
            _put(work, _U + k, u + h / 6 * (slope1 + 2 * (slope2 + slope3) + slope4))
            _put(work, _GAP + k, late)


@vector_kernel
def _go_back_with_all_events(rates: Floats, factor: float, span: float, refine: int, work: Floats) -> None:
    """The same for all ten events. Steps grow as u settles, so that years cost little more than weeks."""
    divide = rates[DIVIDE]
    to_n = rates[S_TO_N]
    to_a = rates[S_TO_A]
    makes_n = rates[S_MAKES_N]
    to_nn = rates[S_TO_NN]
    retire = rates[RETIRE]
    amplify = rates[AMPLIFY]
    shed = rates[SHED]
    produce = factor * rates[PRODUCE]
    growth = divide - rates[LOSE] - to_n - to_a - to_nn

    def slopes(u: complex, u_a: complex, u_n: complex) -> tuple[complex, complex]:
        of_s = u * (growth - divide * u - makes_n * u_n) + u_n * (to_n + makes_n + to_nn * (2 - u_n)) + to_a * u_a
        return of_s, (produce + retire) * u_n + u_a * (amplify - retire - amplify * u_a - produce * u_n)

    for k in range(2 * NODES):
        work[_GAP + k] += work[_LIMIT + k]
        work[_LIMIT + k] = 0.0
    first_step = 1 / (max(divide, to_n, to_a, makes_n, to_nn, produce, retire, amplify) + 1e-9)
    done = 0.0
    while done < span:
        n_size = _largest(work, _U_N)
        a_size = _largest(work, _GAP)
        speed = abs(growth) + 2 * divide * _largest(work, _U) + makes_n * n_size
        speed += math.sqrt(divide * ((to_n + makes_n + 2 * to_nn) * n_size + to_a * a_size))
        speed += shed * math.exp(-shed * done / 5)  # once the N-cells are gone, their loss sets no pace
        speed = max(speed, abs(amplify - retire) + 2 * amplify * a_size + produce * n_size, 1 / (first_step + done))
        h = min(1 / (refine * speed), span - done)
        kept = math.exp(-shed * h / 2)
        for k in range(NODES):
            u = _get(work, _U + k)
            u_a = _get(work, _GAP + k)
            u_n = _get(work, _U_N + k)
            s1, a1 = slopes(u, u_a, u_n)
            s2, a2 = slopes(u + 0.5 * h * s1, u_a + 0.5 * h * a1, kept * u_n)
            s3, a3 = slopes(u + 0.5 * h * s2, u_a + 0.5 * h * a2, kept * u_n)
            s4, a4 = slopes(u + h * s3, u_a + h * a3, kept * kept * u_n)
            _put(work, _U + k, u + h / 6 * (s1 + 2 * (s2 + s3) + s4))
            _put(work, _GAP + k, u_a + h / 6 * (a1 + 2 * (a2 + a3) + a4))
            _put(work, _U_N + k, kept * kept * u_n)
        if not h > 0:  # u has overflowed
            return
        done += h
        if kept < 1 and n_size < 1e-30:  # numbers too small for the usual format are slow
            for k in range(2 * NODES):
                work[_U_N + k] = 0.0


@inline_kernel
def _days_in(bounds: Floats, interval: int, day: float) -> float:
    """How many days up to `day` lie in an interval. The last interval has no end."""
    if interval == len(bounds) - 2:
        return float(day - bounds[interval])
    return float(min(day, bounds[interval + 1]) - bounds[interval])


@kernel
def fill_transforms(
    bounds: Floats, tables: Floats, factors: Floats, days: Floats, refine: int, nodes: Floats, out: Floats
) -> None:
    """u at the nodes, for clones that are counted on `days` and whose A->AN is multiplied by `factors`.

    bounds (interval + 1,); tables (table, interval, event); factors (table,); days (day,), rising;
    nodes (row, 2 NODES); out (table, day, row, 2 NODES).
    """
    work = np.empty(_WORK)
    for table in range(len(tables)):
        for row in range(len(nodes)):
            for day in range(len(days)):
                if day > 0 and _days_in(bounds, 0, days[day]) == days[day]:
                    # The rates have not changed yet, so the work for the day before can be carried on.
                    _go_back_with_all_events(tables[table, 0], factors[table], days[day] - days[day - 1], refine, work)
                else:
                    _start(nodes[row], work)
                    for interval in range(len(bounds) - 2, -1, -1):
                        span = _days_in(bounds, interval, days[day])
                        _go_back_with_all_events(tables[table, interval], factors[table], span, refine, work)
                for k in range(2 * NODES):
                    out[table, day, row, k] = work[_U + k]


@inline_kernel
def _add_class(
    bounds: Floats, rates: Floats, factor: float, share: float, day: float, refine: int, work: Floats, out: Floats
) -> None:
    """Carry one class of lineages back to day 0, and add its share of u to `out` (2 NODES,)."""
    for interval in range(len(rates) - 1, -1, -1):
        span = _days_in(bounds, interval, day)
        if span <= 0:
            continue
        row = rates[interval]
        if row[S_MAKES_N] + row[S_TO_NN] + row[SHED] + row[AMPLIFY] > 0:
            _go_back_with_all_events(row, factor, span, refine, work)
        else:
            _go_back(row, factor, span, refine, work)
    for k in range(2 * NODES):
        out[k] += share * work[_U + k]


@vector_kernel
def fill_log_tails(
    bounds: Floats,
    tables: Floats,
    factors: Floats,
    shares: Floats,
    day: float,
    pcr: int,
    depths: Floats,
    efficiency: float,
    refine: int,
    log_lowest: float,
    nodes: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """ln P(count > x) on one day, at the points of `tail_inversion`, until it falls to `log_lowest`.

    bounds (interval + 1,); tables (table, interval, event); factors (table, class) multiply A->AN in the classes of
    lineages, whose shares are (class,); depths (table,), in reads per cell; nodes (scale, 2 NODES);
    weights (point, 2 NODES); out (table, point), whose later points are left as they are.
    """
    work = np.empty(_WORK)
    w = np.empty(2 * NODES)
    mixed = np.empty(2 * NODES)
    for table in range(len(tables)):
        slowest = 0  # the first class that still has lineages of this scale's sizes
        point = 0
        tail = 1.0
        for scale in range(SCALES):
            _sequenced(nodes[scale], pcr, depths[table], efficiency, w)
            for k in range(2 * NODES):
                mixed[k] = 0.0
            for each in range(len(shares) - 1, slowest - 1, -1):
                _start(w, work)
                _add_class(bounds, tables[table], factors[table, each], shares[each], day, refine, work, mixed)
            last = weights[NODES + scale * POINTS_PER_SCALE - 1]
            if shares[slowest] * _dot(last, work[_U:]) < _NEGLIGIBLE * _dot(last, mixed):
                slowest = min(slowest + 1, len(shares) - 1)
            finished = False
            while point < NODES + scale * POINTS_PER_SCALE and not finished:
                total = _dot(weights[point], mixed)
                tail = min(tail, total) if total > _SMALLEST_TAIL else _SMALLEST_TAIL
                out[table, point] = math.log(tail)
                finished = point > 0 and out[table, point] <= log_lowest
                point += 1
            if finished:
                break


@kernel
def fill_log_counts(log_tails: Floats, log_x: Floats, levels: Floats, out: Floats) -> None:
    """ln of the count that a share exp(level) of the labels exceeds.

    log_tails (table, point), NaN past their end; log_x (point,); levels (level,), rising; out (table, level).
    """
    for table in range(len(log_tails)):
        tail = log_tails[table]
        right = 1
        for index in range(len(levels) - 1, -1, -1):
            while right < len(tail) - 1 and tail[right] > levels[index] and not math.isnan(tail[right + 1]):
                right += 1
            part = min((tail[right - 1] - levels[index]) / (tail[right - 1] - tail[right] + 1e-300), 1.0)
            out[table, index] = log_x[right - 1] + part * (log_x[right] - log_x[right - 1])
