"""How errors in a tree blur the moment at which two fates stop mixing.

Two cells that join at one time in a draw may truly have parted at another. Any other draw is as likely as the truth,
so comparing draws measures this. What they do not show, and all the error of a bare tree, is fitted.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr

from ...core import Floats, Ints
from .encounters import BINS, MIDDLES, SHARES, Timeline

_BLUR_GROWS_UNTIL = 0.6  # of the span; near the root, the few long branches are dated well
_DOUBT_GROWS_UNTIL = 0.3
_DOUBLES_DISPERSION = 9.0  # steps of doubt; set so that weak simulated trees seldom show a false second origin
_SMOOTHING = 3.0  # steps over which the joins are pooled to measure their errors
_MOST_PAIRS = 20_000  # of a draw, that are looked up in another


@dataclass(frozen=True, eq=False)
class Noise:
    """How far a tree is from the truth."""

    shifts: Floats  # (bin of a join, bin of the same join in another draw): a probability
    error: float  # how often a pair across two parted groups joins besides, relative to a pair within one
    blur: float  # the SD of any further error in a late node's time, in steps

    def blur_at(self, time: Floats) -> Floats:
        return self.blur * np.clip(time / (_BLUR_GROWS_UNTIL * BINS), 0.01, 1)

    def doubt_at(self, time: Floats) -> Floats:
        """The SD of the time of a join, in steps. Late joins scatter further, but each on its own."""
        time = np.minimum(time, _DOUBT_GROWS_UNTIL * BINS)
        squares = (self.shifts * (MIDDLES - MIDDLES[:, None]) ** 2).sum(axis=1)
        return np.sqrt(np.interp(time, MIDDLES, squares) + self.blur_at(time) ** 2)

    @property
    def dispersion(self) -> float:
        """How much more the counts of joins vary than chance: two clades that a tree confuses make many false ones."""
        return float(1 + (self.doubt_at(np.array(BINS)) / _DOUBLES_DISPERSION) ** 2)

    @cached_property
    def _log_likelihoods(self) -> Floats:
        """(entry of the encounters, time of parting): what one such join adds to the log-likelihood."""
        still_mixed = self.shifts @ ndtr((MIDDLES + 0.5 - MIDDLES[:, None]) / self.blur_at(MIDDLES)[:, None])
        mixing = self.error + (1 - self.error) * still_mixed
        return np.vstack([np.log(mixing), *(-np.log1p((mixing - 1) * share) for share in SHARES)])

    def parting_curves(self, encounters: Floats) -> Floats:
        """The log-likelihood that two groups parted at the end of each bin, less that of their never parting.

        `encounters` may have any leading axes, which the curves keep.
        """
        return encounters.reshape(*encounters.shape[:-2], -1) @ self._log_likelihoods


def candidate_noises(timeline: Timeline) -> list[Noise]:
    shifts = shifts_between_draws(timeline)
    return [Noise(shifts, error, blur) for blur in (0.1, 2.0, 4.0, 6.0, 9.0) for error in (0.001, 0.02, 0.1)]


def shifts_between_draws(timeline: Timeline) -> Floats:
    """See `Noise.shifts`."""
    n_draws, n_places = timeline.cells.shape
    if n_draws == 1:
        return np.eye(BINS)
    # Counted by the size of the shift, so that neighbouring times can be pooled.
    counts = np.zeros((BINS, 2 * BINS))
    for draw in range(n_draws):
        other = (draw + n_draws // 2) % n_draws  # from the other chain
        places = np.flatnonzero(timeline.joins[draw] >= 0)[:: 1 + n_places // _MOST_PAIRS]
        place_in_other = np.empty(n_places, dtype=np.intp)
        place_in_other[timeline.cells[other]] = np.arange(n_places)
        ends = np.sort(place_in_other[timeline.cells[draw, [places, places + 1]]], axis=0)
        here = timeline.joins[draw, places].astype(int)
        there = _least_between(timeline.joins[other], *ends).astype(int)
        np.add.at(counts, (here, BINS + there - here), 1)
    counts[:, BINS] += 1e-9
    counts = gaussian_filter1d(counts, _SMOOTHING, axis=0, mode="constant")
    shifts = np.zeros((BINS, BINS))
    here, shift = np.indices(counts.shape)
    np.add.at(shifts, (here, np.clip(here + shift - BINS, 0, BINS - 1)), counts)
    return shifts / shifts.sum(axis=1, keepdims=True)


def _least_between(values: Floats, start: Ints, stop: Ints) -> Floats:
    """The least of `values[start:stop]` for each pair, from runs of 1, 2, 4, ... values."""
    least = np.empty(len(start))
    run = 1
    while run <= (stop - start).max(initial=0):
        fits = stop - start >= run
        least[fits] = np.minimum(values[start[fits]], values[stop[fits] - run])
        values = np.minimum(values[:-run], values[run:])
        run *= 2
    return least
