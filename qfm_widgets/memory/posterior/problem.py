"""From traces and options to a posterior over the global parameters, and back to their names and units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...core import Bools, Floats, InputError
from ..course import Course
from ..likelihood import Likelihood
from ..model import HALVED
from ..traces import Traces
from . import hierarchy as h
from .kalman import ALIKE, HALF_LIFE, NOISE, START, TAU

PRIORS = ("weak", "paper")
_NAMES = (
    "tau_s", "rho", "noise", "half_life", "start", "alike_at_start",
    "level", "sigma_s", "sigma_r", "cv", "spread_s", "spread_r", "lam",
)  # fmt: skip
TAUS_IN_A_TRACE = 5  # the weak prior's centre, near the middle of the paper's nine genes


@dataclass(frozen=True)
class Problem:
    likelihood: Likelihood
    interval: float
    half_life: float  # the centre of its prior
    priors: dict[str, h.Prior]
    prior_name: str
    start: Floats  # the global parameters, which also holds the fixed ones
    start_own: Floats
    free: Bools

    @classmethod
    def of(
        cls,
        traces: Traces,
        half_life: float,
        prior: str,
        *,
        noise: float | None = None,
        course: Course | None = None,
        cells: dict[str, Floats] | None = None,
    ) -> "Problem":
        """With no `course`, the paper's model. `cells` are first guesses."""
        likelihood = Likelihood.of(traces, half_life, course)
        steps = _step_sds(traces.values.to_numpy())
        own = likelihood.to_own(**(cells or guess_cells(traces, half_life)))
        # The steps between frames hold the camera's variance twice.
        most_noise = float(np.median(steps / likelihood.scale)) ** 2 / 2
        usual_tau = math.log(traces.cycle / TAUS_IN_A_TRACE / traces.frame_interval)
        weak = h.Prior(
            tau_mean=usual_tau,
            tau_precision=1 / 1.5**2,
            means_precision=1 / 3**2,
            spreads_weight=1.0,
            lam_power=0.0,
            noise_mean=most_noise,
        )
        paper = weak._replace(
            tau_mean=1 - math.log(traces.frame_interval),
            tau_precision=1.0,
            means_precision=0.0,
            spreads_weight=0.0,
            lam_power=3.0,
        )
        start = np.zeros(h.N_GLOBAL)
        start[TAU] = usual_tau
        # The camera's noise starts too low to matter even to the dimmest cells, and rises from there.
        start[NOISE] = 2 * math.log(np.quantile(steps, 0.05) / likelihood.scale / 15)
        start[START] = math.log(HALVED) if course is None else h.USUAL_START
        start[ALIKE] = 0.0 if course is None else h.USUAL_ALIKE
        start[h.LAM] = 0.5
        groups = (own[:, :1], own[:, 2:4], own[:, 4:])
        start[h.LEVEL : h.SPREAD] = [part.mean() for part in groups]
        start[h.SPREAD : h.LAM] = [math.log(part.std() + 0.05) for part in groups]
        free = np.ones(h.N_GLOBAL, dtype=bool)
        free[HALF_LIFE] = False  # see reporter.py
        free[[START, ALIKE]] = course is not None
        if noise is not None:
            start[NOISE] = math.log(max((noise / likelihood.scale) ** 2, 1e-30))
            free[NOISE] = False
        priors = {"weak": weak, "paper": paper}
        return cls(likelihood, traces.frame_interval, half_life, priors, prior, start, own, free)

    @property
    def prior(self) -> h.Prior:
        return self.priors[self.prior_name]

    def under_other_prior(self) -> "Problem":
        return replace(self, prior_name=next(name for name in PRIORS if name != self.prior_name))

    def continuing(self, earlier: "Problem", point: Floats) -> "Problem":
        """Starting from `point` of an earlier fit to the same traces, but for the levels, whose baseline may differ."""
        rescaled = point.copy()
        shift = math.log(earlier.likelihood.scale / self.likelihood.scale)
        rescaled[[h.SIGMA_S, h.SIGMA_R]] += shift
        rescaled[NOISE] += 2 * shift
        rescaled[[h.LEVEL, h.SPREAD]] = self.start[[h.LEVEL, h.SPREAD]]
        return replace(self, start=np.where(self.free, rescaled, self.start))

    def whole(self, free_values: Floats) -> Floats:
        """Rows of the free global parameters, with the fixed ones put back."""
        points = np.tile(self.start, (*free_values.shape[:-1], 1))
        points[..., self.free] = free_values
        return points

    def population(self, point: Floats) -> Floats:
        h.population(point, self.prior, at := np.empty(h.LOG_PRIOR + 1))
        return at

    @property
    def free_names(self) -> list[str]:
        """What each free global parameter stands for."""
        return [name for name, is_free in zip(_NAMES, self.free, strict=True) if is_free]

    def named(self, points: Floats) -> dict[str, Floats]:
        """The global parameters, in the traces' units."""
        at = dict(zip(_NAMES, np.moveaxis(points, -1, 0), strict=True))
        scale = self.likelihood.scale
        return {
            "cv": np.sqrt(np.expm1(np.exp(2 * at["cv"]))),
            "lam": np.tanh(at["lam"]),
            "rho": np.tanh(at["rho"]),
            "tau_s": np.exp(at["tau_s"]) * self.interval,
            "level": np.exp(at["level"]) * scale,
            "sigma_s": np.exp(at["sigma_s"]) * scale,
            "sigma_r": np.exp(at["sigma_r"] + at["half_life"] / 2) * scale,
            "spread_s": np.exp(at["spread_s"]),
            "spread_r": np.exp(at["spread_r"]),
            "noise": np.exp(at["noise"] / 2) * scale,
            "half_life": np.exp(at["half_life"]) * self.half_life,
            "start": np.exp(at["start"]),
            "alike_at_start": np.tanh(at["alike_at_start"]),
        }


def guess_cells(traces: Traces, half_life: float) -> dict[str, Floats]:
    """Each cell's mu, sigma_s and sigma_r over (pair, cell), roughly, from its trace's moments."""
    values = traces.values.to_numpy()
    means = np.nanmean(values, axis=-1)
    sds = np.nanstd(values, axis=-1)
    if np.median(means) <= 0:
        raise InputError("Most traces average zero or less. Give the reporter's level, not its logarithm or change.")
    sigma_r = _step_sds(values) / math.sqrt(1 - 0.25 ** (traces.frame_interval / half_life))
    return {"mu": np.maximum(means, sds / 4), "sigma_s": sds, "sigma_r": np.minimum(sigma_r, sds)}


def _step_sds(values: Floats) -> Floats:
    """The root mean square of each trace's steps from one value to the next, over any gaps."""
    packed = np.take_along_axis(values, np.argsort(np.isnan(values), axis=-1, kind="stable"), axis=-1)
    return np.sqrt(np.nanmean(np.diff(packed, axis=-1) ** 2, axis=-1))
