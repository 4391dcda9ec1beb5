"""From traces and options to a posterior over the global parameters, and back to their names and units."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...core import InputError, check_choice, check_number
from ..likelihood import Likelihood
from ..traces import Traces
from . import hierarchy as h
from .kalman import Floats

PRIORS = ("weak", "paper")
_NAMES = ("tau_s", "rho", "noise", "level", "sigma_s", "sigma_r", "cv", "spread_s", "spread_r", "lam")


@dataclass(frozen=True)
class Problem:
    likelihood: Likelihood
    interval: float
    priors: dict[str, Floats]
    prior_name: str
    start: Floats  # the global parameters, which also holds the fixed ones
    start_own: Floats
    free: NDArray[np.bool_]

    @classmethod
    def of(cls, traces: Traces, half_life: float, method: str, prior: str, noise: float | None) -> "Problem":
        check_choice("prior", prior, PRIORS)
        likelihood, values = Likelihood.of(traces, half_life), traces.values.to_numpy()
        means, sds, steps = np.nanmean(values, axis=-1), np.nanstd(values, axis=-1), _step_sds(values)
        if np.median(means) <= 0:
            raise InputError(
                "Most traces average zero or less. Give the reporter's level, not its logarithm or change."
            )
        sigma_r = steps / math.sqrt(-math.expm1(-2 * likelihood.gamma))
        own = likelihood.to_own(np.maximum(means, sds / 4), sds, np.minimum(sigma_r, sds))
        # The steps between frames hold the camera's variance twice.
        most_noise = float(np.median(steps / likelihood.scale)) ** 2 / 2
        usual_tau = math.log(traces.cycle / 5 / traces.frame_interval)
        priors = {
            "weak": np.array([usual_tau, 1 / 1.5**2, 1 / 3**2, 1, 0, most_noise]),
            "paper": np.array([1 - math.log(traces.frame_interval), 1, 0, 0, 3, most_noise]),
        }
        start, free = np.zeros(h.N_GLOBAL), np.ones(h.N_GLOBAL, dtype=bool)
        # The camera's noise starts too low to matter even to the dimmest cells, and rises from there.
        start[[h.TAU, h.NOISE, h.LAM]] = usual_tau, 2 * math.log(np.quantile(steps, 0.05) / likelihood.scale / 15), 0.5
        groups = (own[:, :1], own[:, 2:4], own[:, 4:])
        start[h.LEVEL : h.LAM] = [*(part.mean() for part in groups), *(math.log(part.std() + 0.05) for part in groups)]
        if noise is not None or method == "paper":
            variance = (check_number("noise", 1.0 if noise is None else noise, 0, 1e100) / likelihood.scale) ** 2
            start[h.NOISE], free[h.NOISE] = math.log(max(variance, 1e-30)), False
        return cls(likelihood, traces.frame_interval, priors, prior, start, own, free)

    @property
    def prior(self) -> Floats:
        return self.priors[self.prior_name]

    def under_other_prior(self) -> "Problem":
        return replace(self, prior_name=next(name for name in PRIORS if name != self.prior_name))

    def whole(self, free_values: Floats) -> Floats:
        """Rows of the free global parameters, with the fixed ones put back."""
        points = np.tile(self.start, (*free_values.shape[:-1], 1))
        points[..., self.free] = free_values
        return points

    def population(self, point: Floats) -> Floats:
        h.population(point, self.prior, at := np.empty(h.LOG_PRIOR + 1))
        return at

    @property
    def fits_noise(self) -> bool:
        return bool(self.free[h.NOISE])

    def by_name(self, free_values: Floats) -> dict[str, float]:
        """One number for each free global parameter, under the name of what it stands for in `Model`."""
        return dict(zip(np.array(_NAMES)[self.free].tolist(), free_values.tolist(), strict=True))

    def named(self, points: Floats) -> dict[str, Floats]:
        """The parameters of `Model`, in the traces' units."""
        at, scale = dict(zip(_NAMES, np.moveaxis(points, -1, 0), strict=True)), self.likelihood.scale
        return {
            "cv": np.sqrt(np.expm1(np.exp(2 * at["cv"]))),
            **{name: np.tanh(at[name]) for name in ("lam", "rho")},
            "tau_s": np.exp(at["tau_s"]) * self.interval,
            **{name: np.exp(at[name]) * scale for name in ("level", "sigma_s", "sigma_r")},
            **{name: np.exp(at[name]) for name in ("spread_s", "spread_r")},
            "noise": np.exp(at["noise"] / 2) * scale,
        }


def _step_sds(values: Floats) -> Floats:
    """The root mean square of each trace's steps from one value to the next, over any gaps."""
    packed = np.take_along_axis(values, np.argsort(np.isnan(values), axis=-1, kind="stable"), axis=-1)
    return np.sqrt(np.nanmean(np.diff(packed, axis=-1) ** 2, axis=-1))
