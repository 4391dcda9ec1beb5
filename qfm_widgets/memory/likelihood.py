"""Traces as the filter takes them."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Floats, Ints, check_number
from .course import Course
from .model import HALVED, Model
from .posterior.kalman import LANES, N_OWN, N_SHARED, NOISE, RHO, START, TAU, filter_pairs
from .traces import Traces

_NO_SLOPES = np.empty((0, N_OWN + N_SHARED))
_SIMD_WIDTH = 4


@dataclass(frozen=True)
class Likelihood:
    """Pairs from the longest to the shortest, with time in frames and values in units of `scale`."""

    values: Floats
    shapes: Floats
    widths: Ints
    starts: Ints
    ages: Floats
    gamma: float
    order: Ints  # the pairs' places in the traces
    scale: float

    @classmethod
    def of(cls, traces: Traces, half_life: float, course: Course | None = None) -> "Likelihood":
        """With no `course`, the mean is the paper's: half of the level at birth, and then relaxing to the whole."""
        gamma = math.log(2) * traces.frame_interval / half_life
        values = traces.values.to_numpy()
        if course is None:
            ages = traces.ages
            shapes = 1 - (1 - HALVED) * np.exp(-gamma * (ages[..., None] + np.arange(values.shape[-1])))
        else:
            ages = np.zeros_like(traces.ages)  # the state at the first frame is fitted
            shapes = course.shape / course.envelope
            values = (values - course.offset) / course.envelope
        lengths = traces.lengths.max(axis=1)
        order = np.argsort(-lengths, kind="stable")
        scale = float(np.nanmean(np.abs(values)))
        blocks = [order[first : first + LANES] for first in range(0, len(order), LANES)]
        alive = np.concatenate([(np.arange(lengths[pairs[0]])[:, None] < lengths[pairs]).sum(1) for pairs in blocks])
        return cls(
            values=np.concatenate(
                [_in_lanes(values[pairs, :, : lengths[pairs[0]]] / scale, np.nan) for pairs in blocks]
            ),
            shapes=np.concatenate([_in_lanes(shapes[pairs, :, : lengths[pairs[0]]], 0.0) for pairs in blocks]),
            widths=-(-alive // _SIMD_WIDTH) * _SIMD_WIDTH,
            starts=np.cumsum([0, *(lengths[pairs[0]] for pairs in blocks)]),
            ages=ages[order],
            gamma=gamma,
            order=order,
            scale=scale,
        )

    def __call__(self, own: Floats, shared: Floats, slopes: Floats = _NO_SLOPES) -> Floats:
        arrays = (self.values, self.shapes, self.widths, self.starts, self.ages)
        return filter_pairs(*arrays, self.gamma, own, shared, slopes)

    def slopes(self, own: Floats, shared: Floats) -> Floats:
        slopes = np.empty((len(own), N_OWN + N_SHARED))
        self(np.ascontiguousarray(own), shared, slopes)
        return slopes

    def to_own(self, mu: Floats, sigma_s: Floats, sigma_r: Floats) -> Floats:
        """The filter's parameters, from arrays over (pair, cell) in the traces' order and units."""
        level, of_s, of_r = (np.log(values[self.order] / self.scale) for values in (mu, sigma_s, sigma_r))
        return np.column_stack([level.mean(axis=1), (level[:, 0] - level[:, 1]) / 2, of_s, of_r])

    def from_own(self, own: Floats) -> dict[str, Floats]:
        own = own[np.argsort(self.order)]
        logs = {"mu": own[:, :1] + own[:, 1:2] * [1, -1], "sigma_s": own[:, 2:4], "sigma_r": own[:, 4:]}
        return {name: self.scale * np.exp(values) for name, values in logs.items()}


def _in_lanes(block: Floats, filling: float) -> Floats:
    """From (pair, cell, frame) to (frame, 2 * LANES)."""
    lanes = np.full((block.shape[-1], 2, LANES), filling)
    lanes[:, :, : len(block)] = block.T
    return lanes.reshape(len(lanes), -1)


def log_likelihood(
    traces: Traces, model: Model, *, mu: ArrayLike, sigma_s: ArrayLike, sigma_r: ArrayLike
) -> xr.Dataset:
    """How probable are these traces under the paper's model, given each cell's own parameters?

    Parameters
    ----------
    traces : Traces
        From `read` or `simulate`.
    model : Model
        Only its half_life, tau_s, rho and noise count.
    mu, sigma_s, sigma_r : array
        Each cell's level, and the SDs of its activity and its reporter's noise. They broadcast over (pair, cell).

    Returns
    -------
    Dataset
        Each pair's exact `log_likelihood`, and its gradient: `d_mu`, `d_sigma_s` and `d_sigma_r` over (pair, cell),
        and `d_tau_s` (per hour), `d_rho` and `d_noise` over pair.

    Examples
    --------
    >>> from qfm_widgets.memory import simulate
    >>> traces = simulate(Model(cv=0), 5, rng=0)
    >>> at = log_likelihood(traces, Model(), mu=200, sigma_s=800, sigma_r=200)
    >>> bool((at["d_mu"].sum("cell") > 0).all())
    True
    """
    likelihood = Likelihood.of(traces, model.half_life)
    shape = traces.ages.shape
    given = {"mu": mu, "sigma_s": sigma_s, "sigma_r": sigma_r}
    cells = {name: np.broadcast_to(np.asarray(values, dtype=float), shape) for name, values in given.items()}
    for name, values in cells.items():
        check_number(name, values.min(), 0, above=True)
    rho = np.clip(model.rho, -1 + 1e-15, 1 - 1e-15)
    scale = likelihood.scale
    back = np.argsort(likelihood.order)
    shared = np.zeros(N_SHARED)
    shared[TAU] = np.log(model.tau_s / traces.frame_interval)
    shared[RHO] = np.arctanh(rho)
    shared[NOISE] = (model.noise / scale) ** 2
    shared[START] = np.log(HALVED)
    slopes = np.empty((shape[0], N_OWN + N_SHARED))
    value = likelihood(likelihood.to_own(**cells), shared, slopes)[back]
    slopes = slopes[back]
    counts = traces.values.count(["cell", "frame"]).to_numpy()
    in_logs = {
        "mu": (slopes[:, :1] + slopes[:, 1:2] * [1, -1]) / 2,
        "sigma_s": slopes[:, 2:4],
        "sigma_r": slopes[:, 4:6],
    }
    per = {"tau_s": 1 / model.tau_s, "rho": 1 / (1 - rho**2), "noise": 2 * model.noise / scale**2}
    variables = {
        "log_likelihood": ("pair", value - counts * math.log(math.sqrt(2 * math.pi) * scale)),
        **{f"d_{name}": (("pair", "cell"), in_logs[name] / cells[name]) for name in cells},
        **{f"d_{name}": ("pair", slopes[:, N_OWN + i] * factor) for i, (name, factor) in enumerate(per.items())},
    }
    return xr.Dataset(variables, traces.values.coords)
