"""Step cells along a chain of grid cells, with exact derivatives of the steps.

The system is tridiagonal, constant and stiff. A step applies a fifth-order, L-stable rational approximation
of the exponential that has one repeated pole, so it is five solves with one factorisation.
"""

import math

import numpy as np

from ...core import Floats, vector_kernel

_STAGES = 5
_POLE = 0.2780538411364523  # the root that lifts five stages from fourth to fifth order
# exp(z) is about the sum over k of _MIX[k] / (1 - _POLE z) ** (k + 1).
_MIX = np.linalg.solve(
    [[math.comb(k + order, order) * _POLE**order for k in range(_STAGES)] for order in range(_STAGES)],
    [1 / math.factorial(order) for order in range(_STAGES)],
)


def propagate(terms: Floats, times: Floats, fineness: int) -> Floats:
    """Cells (time, grid cell, 1 + parameter) at rising `times`, the first of which is the start.

    `terms` is (4, grid cell, 1 + parameter): the rate of moving up from each grid cell, that of moving down
    into it, its growth, and its cells at the start. On the last axis each value is followed by its derivatives.
    A step is at most one `fineness`-th of the time elapsed. Runaway growth gives NaN.
    """
    elapsed = times - times[0]
    # Steps lengthen with the time since the start, as the fast modes die out.
    clock = fineness * np.log1p(elapsed / (0.5 * elapsed[1]))
    counts = np.ceil(np.diff(clock)).astype(np.intp).clip(1)
    ticks = np.concatenate([[0], np.cumsum(counts)])
    steps = np.diff(np.expm1(np.interp(np.arange(ticks[-1] + 1), ticks, clock) / fineness) * 0.5 * elapsed[1])
    out = np.full((len(times), *terms.shape[1:]), np.nan)
    out[0] = terms[3]
    _advance(np.ascontiguousarray(terms), steps, ticks, out)
    return out


@vector_kernel
def _advance(terms: Floats, steps: Floats, ticks: np.ndarray, out: Floats) -> None:
    """Fill `out` (time, grid cell, 1 + parameter) from `terms` (4, grid cell, 1 + parameter), as in `propagate`.

    `steps` (step) are lengths in days, and `ticks` (time) the number of steps done at each time.
    """
    _, size, width = terms.shape
    up = terms[0]
    down = terms[1]
    growth = terms[2]
    # A row of zeros before and after the grid stands for its closed ends.
    state = np.zeros((size + 2, width))
    stage = np.zeros((size + 2, width))
    below = np.zeros(size)
    above = np.zeros(size)
    inverse = np.zeros(size)
    inflow = np.zeros(width)
    for i in range(size):
        for k in range(width):
            state[i + 1, k] = terms[3, i, k]
    saved = 1
    for tick in range(len(steps)):
        step = _POLE * steps[tick]
        for i in range(size):
            below[i] = step * up[i - 1, 0] if i else 0.0
            pivot = 1 + step * (up[i, 0] - growth[i, 0])
            pivot += step * down[i - 1, 0] - below[i] * above[i - 1] if i else 0.0
            if not pivot > 0:  # a mode grows faster than the step can follow, and would be damped instead
                return
            inverse[i] = 1 / pivot
            above[i] = step * down[i, 0] / pivot
            for k in range(width):
                stage[i + 1, k] = state[i + 1, k]
                state[i + 1, k] = 0.0
        for mix in _MIX:
            for i in range(size):
                stage[i + 1, 0] = (stage[i + 1, 0] + below[i] * stage[i, 0]) * inverse[i]
            for i in range(size, 0, -1):
                stage[i, 0] += above[i - 1] * stage[i + 1, 0]
                state[i, 0] += mix * stage[i, 0]
            for i in range(size if width > 1 else 0):
                here = step * stage[i + 1, 0]
                beyond = step * stage[i + 2, 0]
                carry = below[i]
                scale = inverse[i]
                row = stage[i + 1, 1:]
                before = stage[i, 1:]
                flux = inflow[1:]
                rising = up[i, 1:]
                falling = down[i, 1:]
                growing = growth[i, 1:]
                for k in range(width - 1):
                    outflow = rising[k] * here - falling[k] * beyond
                    row[k] = (row[k] + flux[k] - outflow + growing[k] * here + carry * before[k]) * scale
                    flux[k] = outflow
            for i in range(size if width > 1 else 0, 0, -1):
                row = stage[i, 1:]
                after = stage[i + 1, 1:]
                total = state[i, 1:]
                carry = above[i - 1]
                for k in range(width - 1):
                    row[k] += carry * after[k]
                    total[k] += mix * row[k]
        if tick + 1 == ticks[saved]:
            for i in range(size):
                for k in range(width):
                    out[saved, i, k] = state[i + 1, k]
            saved += 1
