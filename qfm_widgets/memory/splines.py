"""Smooth curves over a cell's age, its share of the cycle and the clock, as sums of steps."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import BSpline

from ..core import Bools, Floats, Ints

# The most pieces of each spline. How far they may bend is learnt from the data, so these only cap the detail.
_AGE_PIECES = 16
_PHASE_PIECES = 8
_CLOCK_PIECES = 40
_CLOCK_PIECES_IN_A_TRACE = 12
_PHASES = 400  # points at which the spline over the cycle is tabulated


@dataclass(frozen=True)
class Spline:
    """Smooth steps from 0 to 1, whose heights are fitted."""

    steps: Floats  # (position, step)
    positions: Ints  # (cell, frame)

    @classmethod
    def over(cls, positions: Ints, knots: Floats) -> "Spline":
        """`knots` run from 0 to 1, over the range of the positions."""
        grid = np.linspace(0, 1, positions.max() + 1)
        bumps = BSpline.design_matrix(grid, np.pad(knots, 2, mode="edge"), 2).toarray()
        return cls(1 - bumps.cumsum(axis=1)[:, :-1], positions)

    def centred(self, chosen: Bools) -> "Spline":
        """With each step 0 on average over the `chosen` (cell, frame)."""
        counts = np.bincount(self.positions[chosen], minlength=len(self.steps))
        return replace(self, steps=self.steps - counts @ self.steps / counts.sum())


def splines_of(ages: Ints, lengths: Ints, clock: Ints, frames: int) -> list[Spline]:
    """Over the age, the share of the trace that has passed, and the clock. The arrays are (cell,), at frame 0."""
    frame = np.minimum(np.arange(frames), lengths[:, None] - 1)
    usual = float(np.median(lengths))
    # The reporter changes fastest after birth, so the knots are closest there.
    splines = [Spline.over(ages[:, None] + frame, np.linspace(0, 1, int(min(_AGE_PIECES, usual)) + 1) ** 2)]
    if np.ptp(lengths):
        phase = _PHASES * frame // np.maximum(lengths[:, None] - 1, 1)
        splines.append(Spline.over(phase, np.linspace(0, 1, _PHASE_PIECES + 1)))
    if np.ptp(clock - ages):
        time = clock[:, None] - clock.min() + frame
        pieces = min(_CLOCK_PIECES, math.ceil(_CLOCK_PIECES_IN_A_TRACE * time.max() / usual))
        splines.append(Spline.over(time, np.linspace(0, 1, pieces + 1)))
    return splines


def design(splines: list[Spline], cell: int, frames: int) -> Floats:
    """All the steps for one cell, over (frame, step)."""
    return np.hstack([each.steps[each.positions[cell, :frames]] for each in splines])


def curve(splines: list[Spline], heights: Floats) -> Floats:
    """The sum of all the steps at these `heights` (step,), over (cell, frame)."""
    parts = np.split(heights, np.cumsum([each.steps.shape[1] for each in splines])[:-1])
    return np.sum([(each.steps @ part)[each.positions] for each, part in zip(splines, parts, strict=True)], axis=0)
