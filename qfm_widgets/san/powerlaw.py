"""Descriptions of measured lineage sizes that need no model: reads per cell, Pareto index, fast lineages."""

import numpy as np
from numpy.typing import ArrayLike

from ..core import Floats, InputError

_GRID = 512
_REACH = 8  # bandwidths beyond which a Gaussian adds nothing


def modal_reads(reads: ArrayLike) -> float:
    """The most common read count on a log scale, which the paper takes as one cell. It tends to be too high.

    >>> round(modal_reads([18, 20, 20, 20, 22, 41, 400]))
    20
    """
    logs = np.log10(_positive("reads", reads))
    values, counts = np.unique(logs, return_counts=True)
    if len(values) == 1:
        return float(10 ** values[0])
    spread = logs.std(ddof=1)
    quartiles = np.ptp(np.quantile(logs, [0.25, 0.75]))
    bandwidth = 0.9 * (min(spread, quartiles / 1.34) or spread) * len(logs) ** -0.2
    grid = np.linspace(values[0] - 3 * bandwidth, values[-1] + 3 * bandwidth, _GRID)
    starts, stops = (np.searchsorted(values, grid + side * _REACH * bandwidth) for side in (-1, 1))
    density = [
        counts[start:stop] @ np.exp(-0.5 * ((values[start:stop] - point) / bandwidth) ** 2)
        for point, start, stop in zip(grid, starts, stops, strict=True)
    ]
    return float(10 ** grid[np.argmax(density)])


def pareto_index(sizes: ArrayLike) -> float:
    """The maximum-likelihood α of P(size > l) ∝ l^-α; NaN if all sizes are equal. It hangs on the smallest size.

    >>> round(pareto_index([1, 2, 4, 8]), 2)
    0.96
    """
    values = _positive("sizes", sizes)
    spread = np.log(values / values.min()).sum()
    return float(len(values) / spread) if spread > 0 else np.nan


def zipf_intercept(sizes: Floats, alpha: float) -> float:
    """log10 of the size at rank 1 on the Zipf line through the smallest lineage."""
    return float(np.log10(sizes.min()) + np.log10(len(sizes)) / alpha)


def fast_lineages(sizes: ArrayLike, alpha: float) -> tuple[float, float]:
    """The number of fast-growing lineages and the size of the smallest, or NaNs if there is no flat head.

    That rank is where a line through the largest lineages crosses the Zipf line of slope -1/α.

    >>> ranks = np.arange(1, 5001)
    >>> fast_lineages(np.minimum((5000 / ranks) ** 2, 2500), alpha=0.5)
    (100.0, 2500.0)
    """
    ranked = np.sort(_positive("sizes", sizes))[::-1]
    if not alpha > 0:
        return np.nan, np.nan
    log_size = np.log10(ranked)
    log_rank = np.log10(np.arange(1, len(ranked) + 1))
    intercept = zipf_intercept(ranked, alpha)
    head = round(np.sqrt(np.argmax(log_size >= intercept - log_rank / alpha - 1e-12)))
    if head < 2:
        return np.nan, np.nan
    slope, head_intercept = np.polyfit(log_rank[:head], log_size[:head], 1)
    if slope + 1 / alpha <= 1e-9:
        return np.nan, np.nan
    count = round(10 ** min((intercept - head_intercept) / (slope + 1 / alpha), 12))
    return float(count), float(ranked[count - 1]) if 1 <= count <= len(ranked) else np.nan


def _positive(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float).ravel()
    if not (array.size and (np.isfinite(array) & (array > 0)).all()):
        raise InputError(f"{name} must hold at least one number, and all must be above zero.")
    return array
