"""Is chance enough to explain how lineages differ? A likelihood-ratio test of the spread."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import ndtr

from ..core import Floats
from .estimates import QUANTILES
from .posterior.best import search, starting_values
from .posterior.target import Target
from .result import SanResult

# Neutrality is rejected under this p. It is stricter than the 5% that is promised, because p is approximate.
SIGNIFICANCE = 0.01


def both_fits(target: Target, seed: int, executor: Executor | None) -> tuple[Floats, Floats]:
    """The peaks (peak, value) of the neutral model and of the model with a spread, best first."""
    free = target.free
    neutral = replace(target, free=replace(free, model=replace(free.model, spread=0.0), fits_spread=False))
    varying = replace(target, free=replace(free, fits_spread=True))
    without = search(neutral, starting_values(neutral, seed), executor)
    starts = np.vstack([np.append(without[0], 0.0), starting_values(varying, seed)[:2]])
    peaks = search(varying, starts, executor)
    # Each model starts once from the other's best, so that a difference is not one of luck in the search.
    without = search(neutral, np.vstack([without[0], peaks[0, :-1]]), executor)
    peaks = np.vstack([np.append(without[0], 0.0), peaks])
    return without, peaks[np.argsort(-varying.log_likelihood(peaks), kind="stable")]


def neutrality_table(start: SanResult, without: Floats, with_spread: Floats, spreads: Floats | None) -> xr.Dataset:
    """From the best values of the two models, and posterior draws of the spread if there are any."""
    varying = replace(start.varied, fits_spread=True)
    heights = replace(start.target(), free=varying).log_likelihood(np.vstack([np.append(without, 0.0), with_spread]))
    gain = max(heights[1] - heights[0], 0.0)
    p = float(ndtr(-np.sqrt(2 * gain)))  # half of a chi-squared tail, since the spread cannot be negative
    if start.revised(varying.model_at(with_spread)).poor_terms:
        verdict = "undetermined"
    else:
        verdict = "rejected" if p < SIGNIFICANCE else "not rejected"
    table = xr.Dataset({"verdict": verdict, "p": p, "gain": gain, "spread": with_spread[-1]})
    if spreads is None:
        return table
    low, median, high = np.quantile(spreads, QUANTILES)
    return table.assign(median=median, low=((), low, {"level": 0.95}), high=((), high, {"level": 0.95}))
