"""From a generating function back to probabilities, by Fourier sums on nested scales.

Each scale has NODES points z inside the unit circle, and a period four times that of the scale before. Kernels see
w = 1 - z as a row with the real parts in its first half and the imaginary parts in its second.
"""

from functools import cache

import numpy as np

from ..core import Floats, Ints

NODES = 64
SCALES = 17
POINTS_PER_SCALE = 16  # the first scale has NODES points instead: the whole numbers from 0
POINTS = NODES + (SCALES - 1) * POINTS_PER_SCALE
_DAMPING = 7  # what lies one period further on is folded back, times exp(-7)
_MOST_EXACT_ROWS = 8  # of nodes; sizes under 512 then need no smoothing


@cache
def tail_inversion() -> tuple[Floats, Floats, Floats]:
    """The nodes (scale, 2 NODES), the weights (point, 2 NODES) that give P(count > x), and ln(x + ½) by point."""
    nodes = []
    weights = []
    points = []
    for scale in range(SCALES):
        period = (2 * NODES - 2) * 4.0**scale
        if scale == 0:
            x = np.arange(NODES, dtype=float)
        else:
            x = period * np.geomspace(1 / 8, 1 / 2, POINTS_PER_SCALE + 1)[1:]
        w, weight = _fourier_sum(x, period, NODES)
        nodes.append(_split(w))
        weights.append(_split(np.conj(weight / w)))
        points.append(x)
    return np.array(nodes), np.vstack(weights), np.log(np.concatenate(points) + 0.5)


def size_inversion(sizes: Ints, least: int) -> tuple[Floats, Floats]:
    """The nodes (row, 2 NODES), and weights for the flattened rows that give P(size >= least), then each P(size).

    `sizes` rise. Up to 511 cells the sum is complete; beyond, the distribution is smoothed over about 2% of the size.
    """
    rows = min(max(int(sizes[-1]), least) // NODES + 1, _MOST_EXACT_ROWS)
    count = rows * NODES
    w, weight = _fourier_sum(np.append(least - 1, sizes[sizes < count]), 2.0 * count - 2, count)
    weight[0] /= w
    weight[1:] *= -1  # the kernel gives 1 - E[z^size]
    nodes = [w]
    blocks = [weight]
    reach = count - 1
    while reach < sizes[-1]:
        w, weight = _fourier_sum(sizes[(sizes > reach) & (sizes <= 4 * reach)], 8.0 * reach, 2 * NODES)
        nodes.append(w)
        blocks.append(-weight)
        reach *= 4
    from scipy.linalg import block_diag  # slow to import

    weights = np.conj(block_diag(*blocks)).reshape(len(sizes) + 1, -1, NODES)
    return _split(np.concatenate(nodes).reshape(-1, NODES)), _split(weights).reshape(len(weights), -1)


def _fourier_sum(x: Floats | Ints, period: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """1 - z at `count` nodes, and weights (x, node) whose sum with a power series has its x-th term as real part."""
    k = np.arange(count)
    exponent = (_DAMPING + 2j * np.pi * k) / period
    taper = np.where(k == 0, 1.0, 2.0)
    if period == 2 * count - 2:
        taper[-1] = 1.0
    else:  # the sum is cut short, and would ring without a smooth end
        taper *= np.exp(-16 * (k / count) ** 6)
    return -np.expm1(-exponent), taper * np.exp(np.outer(x, exponent)) / period


def _split(values: np.ndarray) -> Floats:
    return np.concatenate([values.real, values.imag], axis=-1)
