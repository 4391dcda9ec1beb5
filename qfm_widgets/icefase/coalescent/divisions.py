"""Whether cells divide in step or at random, which shows in how evenly the largest clades split."""

import heapq

import numpy as np
from scipy.special import expit

from ...core import Floats
from .encounters import Timeline

_SPLITS = 7
_FEWEST_CELLS = 30  # a smaller clade splits unevenly by the chance of sampling
_DRAWS = 4
# Simulated trees from 8 to 50 sites lean by 0.06 to 0.10 if their cells divide in step, and by 0.15 to 0.22 if not.
_BORDER = 0.13
_BORDER_WIDTH = 0.02


def randomness(timeline: Timeline) -> float:
    """From 0 for cells that divide in step to 1 for cells that divide at random; a half if the tree cannot tell."""
    draws = timeline.joins[:: max(len(timeline.joins) // _DRAWS, 1)]
    leanings = [leaning for joins in draws for leaning in _leanings(joins)]
    return float(expit((np.mean(leanings) - _BORDER) / _BORDER_WIDTH)) if leanings else 0.5


def _leanings(joins: Floats) -> list[float]:
    """For each of the largest clades, how far its daughters' shares of its cells are from a half."""
    ends = np.flatnonzero(joins < 0) + 1
    clades = [(first - stop, first, stop) for first, stop in zip([0, *ends[:-1]], ends, strict=True)]
    heapq.heapify(clades)
    leanings: list[float] = []
    while len(leanings) < _SPLITS:
        _, first, stop = heapq.heappop(clades)
        if stop - first < _FEWEST_CELLS:
            break
        middle = first + joins[first : stop - 1].argmin() + 1
        leanings.append(abs((middle - first) / (stop - first) - 0.5))
        heapq.heappush(clades, (first - middle, first, middle))
        heapq.heappush(clades, (middle - stop, middle, stop))
    return leanings
