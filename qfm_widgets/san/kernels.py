"""The model without simulation: mean cell counts, the tail of the size distribution, and the likelihood.

With u = 1 - E[z^size] for a founding S-cell, u_A the same for an A-cell and w = 1 - z, going back from the day of
observation gives u' = g u - b u² + c w + a u_A, and u_A has a closed form. P(size > x) has the generating function
u / (1 - z), which is inverted on nested scales, each four times as long as the one before.
"""

import cmath
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..core import inline_kernel, kernel

Floats = NDArray[np.float64]

NODES = 64
SCALES = 17
POINTS_PER_SCALE = 16  # the first scale has NODES points instead: the whole numbers from 0
POINTS = NODES + (SCALES - 1) * POINTS_PER_SCALE
NO_SEQUENCING, BRANCHING_PCR, GAMMA_PCR = 0, 1, 2

# Columns of the likelihood's table of days, and planes of its targets.
DAY_INDEX, LIBRARY, THRESHOLD, EFFICIENCY, PCR, LOG_FLOOR = range(6)
MEAN, WEIGHT, SHARED = range(3)

# Offsets into one flat array: with constant distances the compiler can vectorise over the nodes.
_W, _U, _LIMIT, _GAP, _DECAY = (2 * NODES * part for part in range(5))
_WORK = 10 * NODES
_SMALLEST_TAIL = 1e-14


@cache
def inversion() -> tuple[Floats, Floats, Floats]:
    """1 - z for each scale, the weights that turn u into P(count > x) for each point, and ln(x + ½).

    Real parts fill the first half of a row and imaginary parts the second.
    """
    k = np.arange(NODES)
    nodes, weights, points = [], [], []
    for scale in range(SCALES):
        period = (2 * NODES - 2) * 4.0**scale
        s = (7 + 2j * np.pi * k) / period
        taper = np.where(k == 0, 1.0, 2.0)
        if scale == 0:
            x, taper[-1] = k.astype(float), 1.0
        else:
            x = period * np.geomspace(1 / 8, 1 / 2, POINTS_PER_SCALE + 1)[1:]
            taper *= np.exp(-16 * (k / NODES) ** 6)
        w = -np.expm1(-s)
        weight = taper * np.exp(np.outer(x, s)) / (w * period)
        nodes.append(np.concatenate([w.real, w.imag]))
        weights.append(np.hstack([weight.real, -weight.imag]))
        points.append(x)
    return np.array(nodes), np.vstack(weights), np.log(np.concatenate(points) + 0.5)


@kernel
def fill_means(bounds: Floats, rates: Floats, days: Floats, out: Floats) -> None:
    """Mean S, A and N of one lineage on rising `days`.

    The matrix exponential is summed as a series, because closed forms divide by rates that may be zero.
    """
    s, a, n, now, interval = 1.0, 0.0, 0.0, 0.0, 0
    for i in range(len(days)):
        while now < days[i]:
            while interval < len(rates) - 1 and bounds[interval + 1] <= now:
                interval += 1
            to_n, to_a, retire = rates[interval, 2], rates[interval, 3], rates[interval, 5]
            net = rates[interval, 0] - rates[interval, 1] - to_n - to_a
            output = rates[interval, 4] + retire
            end = min(days[i], now + 1 / max(abs(net), retire, 1e-3))
            if interval < len(rates) - 1:
                end = min(end, bounds[interval + 1])
            ds, da = s, a
            for order in range(1, 18):
                h = (end - now) / order
                n += h * (to_n * ds + output * da)
                ds, da = h * net * ds, h * (to_a * ds - retire * da)
                s += ds
                a += da
            now = end
        out[i, 0], out[i, 1], out[i, 2] = s, a, n


@inline_kernel
def _start(nodes: Floats, pcr: int, depth: float, efficiency: float, work: Floats) -> None:
    """Set w, u and u_A on the day of observation. Sequencing only changes w."""
    variance = max((1 - efficiency) / (1 + efficiency), 1e-4)
    cycles, shrink = 0, depth
    while pcr == BRANCHING_PCR and shrink * math.hypot(nodes[NODES - 1], nodes[2 * NODES - 1]) > 1 / 300:
        shrink /= 1 + efficiency
        cycles += 1
    for k in range(NODES):
        w = complex(nodes[k], nodes[NODES + k])
        if pcr == BRANCHING_PCR:
            w = shrink * w * (1 - 0.5 * (1 + variance) * shrink * w)
        elif pcr == GAMMA_PCR:
            base = 1 + depth * variance * w
            w = 1 - cmath.exp(complex(math.log(abs(base)), math.atan2(base.imag, base.real)) * (-1 / variance))
        work[_W + k], work[_W + NODES + k] = w.real, w.imag
    for _ in range(cycles):
        for k in range(NODES):
            re, im = work[_W + k], work[_W + NODES + k]
            work[_W + k] = re + efficiency * (re - re * re + im * im)
            work[_W + NODES + k] = im + efficiency * (im - 2 * re * im)
    for k in range(2 * NODES):
        work[_U + k], work[_LIMIT + k], work[_GAP + k] = work[_W + k], 0.0, work[_W + k]


@inline_kernel
def _slope(re: float, im: float, net: float, divide: float, feed_re: float, feed_im: float) -> tuple[float, float]:
    return re * (net - divide * re) + divide * im * im + feed_re, im * (net - 2 * divide * re) + feed_im


@inline_kernel
def _go_back(rates: Floats, span: float, refine: int | np.int64, work: Floats) -> None:
    """Carry u and u_A = limit + gap back through `span` days of constant rates, by Runge-Kutta steps."""
    divide, to_n, to_a, produce, retire = rates[0], rates[2], rates[3], rates[4], rates[5]
    leave = rates[1] + to_n + to_a
    net = divide - leave
    steps = refine * math.ceil(span * max(divide + max(divide, leave), produce + retire, 1.0))
    h = span / steps
    for k in range(NODES):
        w = complex(work[_W + k], work[_W + NODES + k])
        speed = retire + produce * w
        limit = w * speed.conjugate() * ((produce + retire) / (speed.real**2 + speed.imag**2 + 1e-300))
        work[_GAP + k] += work[_LIMIT + k] - limit.real
        work[_GAP + NODES + k] += work[_LIMIT + NODES + k] - limit.imag
        work[_LIMIT + k], work[_LIMIT + NODES + k] = limit.real, limit.imag
        decay = 1 + 0j  # exp(-speed h / 2) as a series, which vectorises
        for order in range(10):
            decay = 1 - decay * speed * (0.5 * h / (10 - order))
        work[_DECAY + k], work[_DECAY + NODES + k] = decay.real, decay.imag
    for _ in range(steps):
        for k in range(NODES):
            re, im = work[_U + k], work[_U + NODES + k]
            feed_re = to_n * work[_W + k] + to_a * work[_LIMIT + k]
            feed_im = to_n * work[_W + NODES + k] + to_a * work[_LIMIT + NODES + k]
            decay = complex(work[_DECAY + k], work[_DECAY + NODES + k])
            early = complex(work[_GAP + k], work[_GAP + NODES + k])
            middle = early * decay
            late = middle * decay
            mid_re, mid_im = feed_re + to_a * middle.real, feed_im + to_a * middle.imag
            r1, i1 = _slope(re, im, net, divide, feed_re + to_a * early.real, feed_im + to_a * early.imag)
            r2, i2 = _slope(re + 0.5 * h * r1, im + 0.5 * h * i1, net, divide, mid_re, mid_im)
            r3, i3 = _slope(re + 0.5 * h * r2, im + 0.5 * h * i2, net, divide, mid_re, mid_im)
            r4, i4 = _slope(
                re + h * r3, im + h * i3, net, divide, feed_re + to_a * late.real, feed_im + to_a * late.imag
            )
            work[_U + k] = re + h / 6 * (r1 + 2 * (r2 + r3) + r4)
            work[_U + NODES + k] = im + h / 6 * (i1 + 2 * (i2 + i3) + i4)
            work[_GAP + k], work[_GAP + NODES + k] = late.real, late.imag


@inline_kernel
def fill_log_tail(
    bounds: Floats,
    rates: Floats,
    day: float,
    pcr: int,
    depth: float,
    efficiency: float,
    refine: int | np.int64,
    log_lowest: float,
    nodes: Floats,
    weights: Floats,
    out: Floats,
) -> int:
    """Write ln P(count > x) at the points of `inversion` until it falls to `log_lowest`; return how many."""
    work = np.empty(_WORK)
    point, tail = 0, 1.0
    for scale in range(SCALES):
        _start(nodes[scale], pcr, depth, efficiency, work)
        for interval in range(len(rates) - 1, -1, -1):
            end = day if interval == len(rates) - 1 else min(day, bounds[interval + 1])
            if end > bounds[interval]:
                _go_back(rates[interval], end - bounds[interval], refine, work)
        while point < NODES + scale * POINTS_PER_SCALE:
            total = 0.0
            for k in range(2 * NODES):
                total += weights[point, k] * work[_U + k]
            tail = min(tail, total) if total > _SMALLEST_TAIL else _SMALLEST_TAIL
            out[point] = math.log(tail)
            point += 1
            if point > 1 and out[point - 1] <= log_lowest:
                return point
    return point


@kernel
def _rank_term(
    log_tail: Floats, points: int, log_x: Floats, levels: Floats, depth: float, run: Floats, targets: Floats
) -> float:
    """ln of the mean likelihood of one day's ranked sizes over the organoids that `levels` stands for."""
    organoids = levels.shape[1]
    squares, shared = np.zeros(organoids), np.zeros(organoids)
    log_depth, log_threshold = math.log(depth), math.log(run[THRESHOLD] - 0.5)
    right = points - 1
    for rank in range(len(levels)):
        for organoid in range(organoids):
            level = levels[rank, organoid]
            while right > 1 and log_tail[right - 1] <= level:
                right -= 1
            while right < points - 1 and log_tail[right] > level:
                right += 1
            part = min((log_tail[right - 1] - level) / (log_tail[right - 1] - log_tail[right] + 1e-300), 1.0)
            log_reads = log_x[right - 1] + part * (log_x[right] - log_x[right - 1])
            log_size = max(log_reads - log_depth, run[LOG_FLOOR]) if log_reads >= log_threshold else run[LOG_FLOOR]
            miss = log_size - targets[MEAN, rank]
            squares[organoid] += targets[WEIGHT, rank] * miss * miss
            shared[organoid] += targets[SHARED, rank] * miss
    least = math.inf
    for organoid in range(organoids):
        squares[organoid] -= shared[organoid] ** 2
        least = min(least, squares[organoid])
    total = 0.0
    for organoid in range(organoids):
        total += math.exp(0.5 * (least - squares[organoid]))
    return math.log(total / organoids) - 0.5 * least


@kernel
def fill_log_likelihoods(
    bounds: Floats,
    candidates: Floats,
    founders: float,
    labels_per_cell: float,
    most_cells: float,
    days: Floats,
    size_targets: Floats,
    runs: Floats,
    rank_targets: Floats,
    levels: Floats,
    log_lowest: float,
    nodes: Floats,
    weights: Floats,
    log_x: Floats,
    out: Floats,
) -> None:
    """For each table of rates: the organoid sizes' term in column 0, then one term for each row of `runs`."""
    means, log_tail, cells = np.empty((len(days), 3)), np.empty(POINTS), np.empty(len(days))
    for i in range(len(candidates)):
        fill_means(bounds, candidates[i], days, means)
        term = 0.0
        for day in range(len(days)):
            cells[day] = max(founders * (means[day, 0] + means[day, 1] + means[day, 2]), 1.0)
            if not cells[day] <= most_cells:
                term = -math.inf
                break
            term -= 0.5 * size_targets[WEIGHT, day] * (math.log(cells[day]) - size_targets[MEAN, day]) ** 2
        out[i, 0] = term
        for row in range(len(runs) if term > -math.inf else 0):
            run = runs[row]
            day = int(run[DAY_INDEX])
            depth = run[LIBRARY] / (cells[day] * labels_per_cell)
            # np.int64, because a literal 1 would compile the kernel a second time.
            points = fill_log_tail(
                bounds, candidates[i], days[day], int(run[PCR]), depth, run[EFFICIENCY], np.int64(1), log_lowest,
                nodes, weights, log_tail,
            )  # fmt: skip
            out[i, row + 1] = _rank_term(log_tail, points, log_x, levels, depth, run, rank_targets[row])
