"""Traces as the filter takes them."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..core import check_number
from .model import Model
from .posterior.kalman import LANES, N_OWN, N_SHARED, Floats, filter_pairs
from .traces import Traces

_NO_SLOPES = np.empty((0, N_OWN + N_SHARED))
_SIMD_WIDTH = 4


@dataclass(frozen=True)
class Likelihood:
    """Pairs from the longest to the shortest, with time in frames and values in units of `scale`."""

    values: Floats
    widths: NDArray[np.intp]
    starts: NDArray[np.intp]
    ages: Floats
    gamma: float
    order: NDArray[np.intp]  # the pairs' places in the traces
    scale: float

    @classmethod
    def of(cls, traces: Traces, half_life: float) -> "Likelihood":
        gamma = math.log(2) * traces.frame_interval / half_life
        raw, lengths = traces.values.to_numpy(), traces.lengths.max(axis=1)
        order, scale = np.argsort(-lengths, kind="stable"), float(np.nanmean(np.abs(raw)))
        blocks, widths = [], []
        for first in range(0, len(order), LANES):
            pairs = order[first : first + LANES]
            frames = lengths[pairs[0]]
            block = np.full((frames, 2, LANES), np.nan)
            block[:, :, : len(pairs)] = raw[pairs, :, :frames].T / scale
            blocks.append(block.reshape(frames, -1))
            alive = (np.arange(frames)[:, None] < lengths[pairs]).sum(axis=1)
            widths.append(-(-alive // _SIMD_WIDTH) * _SIMD_WIDTH)
        starts = np.cumsum([0, *map(len, blocks)])
        return cls(np.concatenate(blocks), np.concatenate(widths), starts, traces.ages[order], gamma, order, scale)

    def __call__(self, own: Floats, shared: Floats, slopes: Floats = _NO_SLOPES) -> Floats:
        return filter_pairs(self.values, self.widths, self.starts, self.ages, self.gamma, own, shared, slopes)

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


def log_likelihood(
    traces: Traces, model: Model, *, mu: ArrayLike, sigma_s: ArrayLike, sigma_r: ArrayLike
) -> xr.Dataset:
    """Each pair's exact `log_likelihood`, given its cells' own parameters, which broadcast over (pair, cell).

    Of `model`, only half_life, tau_s, rho and noise count. The other variables are the gradient.

    >>> from qfm_widgets.memory import simulate
    >>> traces = simulate(Model(cv=0), 5, rng=0)
    >>> at = log_likelihood(traces, Model(), mu=200, sigma_s=800, sigma_r=200)
    >>> bool((at["d_mu"].sum("cell") > 0).all())
    True
    """
    likelihood, shape = Likelihood.of(traces, model.half_life), traces.ages.shape
    given = {"mu": mu, "sigma_s": sigma_s, "sigma_r": sigma_r}
    cells = {name: np.broadcast_to(np.asarray(values, dtype=float), shape) for name, values in given.items()}
    for name, values in cells.items():
        check_number(name, values.min(), 0, above=True)
    rho = np.clip(model.rho, -1 + 1e-15, 1 - 1e-15)
    scale, back = likelihood.scale, np.argsort(likelihood.order)
    shared = np.array([np.log(model.tau_s / traces.frame_interval), np.arctanh(rho), (model.noise / scale) ** 2])
    slopes = np.empty((shape[0], N_OWN + N_SHARED))
    value = likelihood(likelihood.to_own(**cells), shared, slopes)[back]
    slopes, counts = slopes[back], traces.values.count(["cell", "frame"]).to_numpy()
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
