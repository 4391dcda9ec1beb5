"""How alike the two cells of a pair are at each point of their cycles."""

import numpy as np
import xarray as xr
from scipy.interpolate import make_interp_spline

from ..core import Floats, Ints, RngLike, check_count, seed_from, stream
from .course import Course
from .summaries import QUANTILES, with_level
from .traces import Traces

POINTS = 100


def over_cycle(traces: Traces) -> Floats:
    """Each trace at evenly spaced points of its own length, over (pair, cell, point). Gaps are bridged by lines."""
    values = traces.values.to_numpy().reshape(traces.lengths.size, -1)
    lengths = traces.lengths.ravel()
    out = np.empty((len(values), POINTS))
    for length in np.unique(lengths):
        frames = np.arange(length)
        alike = values[lengths == length, :length]
        for trace in (alike[row] for row in np.flatnonzero(np.isnan(alike).any(axis=1))):
            trace[:] = np.interp(frames, frames[~np.isnan(trace)], trace[~np.isnan(trace)])
        out[lengths == length] = make_interp_spline(frames, alike, axis=1)(np.linspace(0, length - 1, POINTS))
    return out.reshape(-1, 2, POINTS)


def matched_cells(at_birth: Floats) -> Ints:
    """For each pair's first cell, the unrelated cell that started most like it, as a place among all the cells.

    That is the next above it; or the next below, if the one above is its sister or there is none.
    """
    order = np.argsort(at_birth.ravel(), kind="stable")
    places = np.argsort(order)[::2, None] + [1, -1, 2, -2]
    cells = order[np.clip(places, 0, len(order) - 1)]
    allowed = (places >= 0) & (places < len(order)) & (cells // 2 != np.arange(len(at_birth))[:, None])
    return cells[np.arange(len(cells)), allowed.argmax(axis=1)]


def correlation(traces: Traces, *, resamples: int = 500, rng: RngLike = 0) -> xr.Dataset:
    """Pearson's correlation over the `cycle_fraction`, of the `pairs` and of a `control` of matched unrelated cells.

    Each has `_low` and `_high`, a 90% band, and `_sd`, from resampling the pairs and the order within each.

    >>> from qfm_widgets.memory import Model, simulate
    >>> curves = correlation(simulate(Model(rho=0.8, kappa=0.9), 200, rng=0)).isel(cycle_fraction=-1)
    >>> bool(curves["pairs"] > curves["control"])
    True
    """
    random = stream(seed_from(rng))
    resampled = over_cycle(traces)
    count = len(resampled)
    drawn = random.multinomial(count, np.full(2 * count, 0.5 / count), check_count("resamples", resamples, 10, 10_000))
    weights = np.vstack([np.repeat([1, 0], count), drawn]) / count
    partners = {"pairs": resampled[:, 1], "control": resampled.reshape(-1, POINTS)[matched_cells(resampled[..., 0])]}
    variables: dict[str, Floats] = {}
    for name, partner in partners.items():
        first = np.vstack([resampled[:, 0], partner]) - resampled.mean(axis=(0, 1))
        second = np.roll(first, count, axis=0)
        a, b, aa, bb, ab = (weights @ term for term in (first, second, first**2, second**2, first * second))
        spread = np.sqrt(np.maximum((aa - a * a) * (bb - b * b), 1e-300))
        values = np.clip((ab - a * b) / spread, -1, 1)
        low, high = np.quantile(values[1:], [QUANTILES[0], QUANTILES[-1]], axis=0)
        variables |= {name: values[0], f"{name}_low": low, f"{name}_high": high, f"{name}_sd": values[1:].std(axis=0)}
    columns = {name: ("cycle_fraction", values) for name, values in variables.items()}
    return with_level(xr.Dataset(columns, {"cycle_fraction": np.linspace(0, 1, POINTS)}))


def course_over_cycle(traces: Traces, course: Course) -> xr.Dataset:
    """The `measured` and fitted `mean` over the `cycle_fraction`, and what multiplies levels and fluctuations.

    Cells of different lengths and times have different courses, which gives them a `variance` and a `covariance`.
    """
    fractions = np.linspace(0, 1, POINTS)
    frames = np.rint((traces.lengths[..., None] - 1) * fractions).astype(int)
    shapes = np.take_along_axis(course.shape, frames, axis=-1)
    means = np.take_along_axis(course.mean, frames, axis=-1)
    departures = means - means.mean(axis=(0, 1))
    fitted = np.take_along_axis(course.offset, frames, axis=-1) + course.levels[..., None] * shapes
    columns = {
        "measured": over_cycle(traces).mean(axis=(0, 1)),
        "mean": fitted.mean(axis=(0, 1)),
        "shape": np.sqrt((shapes**2).mean(axis=(0, 1))),
        "envelope": np.sqrt((np.take_along_axis(course.envelope, frames, axis=-1) ** 2).mean(axis=(0, 1))),
        "variance": (departures**2).mean(axis=(0, 1)),
        "covariance": departures.prod(axis=1).mean(axis=0),
    }
    return xr.Dataset({name: ("cycle_fraction", each) for name, each in columns.items()}, {"cycle_fraction": fractions})
