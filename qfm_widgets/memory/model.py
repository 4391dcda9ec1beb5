"""The model's parameters, and the decay of correlation that they predict."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Floats, Record, check_number
from .posterior.kalman import span

HALVED = 0.5  # the share of her mother's reporter that a daughter is born with


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Record):
    """Each cell's activity S wanders about a level of its own, and a reporter R follows it. Times are in hours.

    Attributes
    ----------
    half_life : float
        The reporter's.
    tau_s : float
        How long a fluctuation of the activity lasts.
    rho, lam, kappa : float
        The correlation of two cells' fluctuations, of their log levels, and of their fluctuations at birth.
    cv : float
        The coefficient of variation of the levels, between cells.
    level, sigma_s, sigma_r : float
        The median cell's level, and the SDs of its activity and of its reporter's own noise.
    spread_s, spread_r : float
        The SDs of log sigma_s and of log sigma_r, between cells.
    noise, baseline : float
        The SD of the camera's noise, and what the camera reads with no reporter.
    start : float
        The share of its usual fluctuation that the reporter has at the first frame: a half at birth.

    Examples
    --------
    >>> round(Model(lam=0.95).generations, 1)
    19.5
    """

    kind = "memory.model"
    half_life: float = 1.0
    tau_s: float = 2.0
    rho: float = 0.4
    lam: float = 0.85
    kappa: float = 0.0
    cv: float = 0.4
    level: float = 2000.0
    sigma_s: float = 600.0
    sigma_r: float = 150.0
    spread_s: float = 0.3
    spread_r: float = 0.2
    noise: float = 0.0
    baseline: float = 0.0
    start: float = HALVED

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            low, high = (-1, 1) if name in ("rho", "lam", "kappa") else (0, 1e100)
            check_number(name, getattr(self, name), low, high, above=name in ("half_life", "tau_s", "level", "sigma_r"))

    @property
    def gamma(self) -> float:
        return math.log(2) / self.half_life

    @property
    def log_variance(self) -> float:
        """Of the levels."""
        return math.log1p(self.cv**2)

    @property
    def generations(self) -> float:
        """How many divisions it takes for the correlation of levels to fall to 1/e."""
        return float(generations(self.lam))

    def moments(self) -> dict[str, float]:
        """The population's moments, as `decay_curves` takes them."""
        mean_squared = self.level**2 * math.exp(self.log_variance)
        return {
            "v_s": self.sigma_s**2 * math.exp(2 * self.spread_s**2),
            "v_r": self.sigma_r**2 * math.exp(2 * self.spread_r**2),
            "x_s": self.sigma_s**2 * math.exp(self.spread_s**2),
            "var_mu": mean_squared * self.cv**2,
            "cov_mu": mean_squared * math.expm1(self.lam * self.log_variance),
        }

    def summary(self) -> str:
        return f"CV {self.cv:.2f}, λ {self.lam:.2f}, ρ {self.rho:.2f}, τ {self.tau_s:.2g} h"


def generations(lam: ArrayLike) -> Floats:
    """-1 / ln(lambda), and 0 where nothing is inherited."""
    with np.errstate(divide="ignore"):
        return np.abs(1 / np.log(np.maximum(lam, 0.0)))


def decay_curves(
    model: Model, times: ArrayLike, *, moments: dict[str, float] | None = None, course: xr.Dataset | None = None
) -> xr.Dataset:
    """The correlation of sisters' reporters at these ages: in `full`, with rho = 0, and with equal levels (s = 0).

    `moments` replaces those of the model's population. `course` is a fitted mean course at these ages.

    >>> curves = decay_curves(Model(kappa=0.9), [0, 12])
    >>> bool((curves["rho_zero"] < curves["full"]).values[1])
    True
    """
    given = moments or model.moments()
    ages = np.asarray(times, dtype=float)
    spans = [span(1 / model.tau_s, model.gamma, age, float(model.start)) for age in ages]
    fade = np.array([each.reporter_kept for each in spans])
    fresh = np.array([each.noise_rr for each in spans])
    whole = np.array([each.aged_rr for each in spans])
    own = given["v_s"] * whole + given["v_r"] * (1 - (1 - model.start**2) * fade**2) + model.noise**2
    birth = model.kappa * (given["v_s"] * (whole - fresh) + given["v_r"] * (model.start * fade) ** 2)
    shape = 1 - (1 - HALVED) * fade
    if course is not None:
        envelope = course["envelope"].to_numpy()
        shape = course["shape"].to_numpy() / envelope
        own = own + course["variance"].to_numpy() / envelope**2
        birth = birth + course["covariance"].to_numpy() / envelope**2
    levels = shape**2 * given["var_mu"]
    shared_levels = shape**2 * given["cov_mu"]
    together = model.rho * given["x_s"] * fresh
    curves = {
        "full": (birth + together + shared_levels) / (own + levels),
        "rho_zero": (birth + shared_levels) / (own + levels),
        "s_zero": (birth + together) / own,
    }
    variables = {name: ("time", curve) for name, curve in curves.items()}
    return xr.Dataset(variables, {"time": ("time", ages, {"units": "h"})})


def starting_at(
    model: Model, correlation: float, *, moments: dict[str, float] | None = None, course: xr.Dataset | None = None
) -> Model:
    """The model with the kappa that gives this correlation of the reporters at birth, or comes nearest to it.

    >>> round(decay_curves(starting_at(Model(), 0.8), [0])["full"].item(), 6)
    0.8
    """
    at_birth = None if course is None else course.isel(cycle_fraction=[0])
    at_0, at_1 = (
        decay_curves(replace(model, kappa=kappa), [0], moments=moments, course=at_birth)["full"].item()
        for kappa in (0, 1)
    )
    return replace(model, kappa=float(np.clip((correlation - at_0) / max(at_1 - at_0, 1e-12), -1, 1)))
