"""The model's parameters, and the decay of correlation that they predict."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Record, check_number
from .posterior.kalman import Floats, span

CURVES = ("full", "rho_zero", "s_zero")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Record):
    """Each cell's activity S wanders about a level of its own, and a reporter R follows it. Times are in hours.

    >>> round(Model(lam=0.95).generations, 1)
    19.5
    """

    kind = "memory.model"
    half_life: float = 1.0  # of the reporter
    tau_s: float = 2.0  # how long a fluctuation of the activity lasts
    rho: float = 0.4  # correlation of the two cells' fluctuations
    lam: float = 0.85  # correlation of the logarithms of their levels
    kappa: float = 0.0  # correlation of their fluctuations at birth; the fit takes it as 0
    cv: float = 0.4  # of the levels, between cells
    level: float = 2000.0  # the median cell's
    sigma_s: float = 600.0  # SD of the activity, in the median cell
    sigma_r: float = 150.0  # SD of the reporter's own noise, in the median cell
    spread_s: float = 0.3  # SD of log sigma_s, between cells
    spread_r: float = 0.2  # SD of log sigma_r
    noise: float = 0.0  # SD of the camera's noise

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


def decay_curves(model: Model, times: ArrayLike, *, moments: dict[str, float] | None = None) -> xr.Dataset:
    """The correlation of sisters' reporters at these ages: in `full`, with rho = 0, and with equal levels (s = 0).

    `moments` replaces those of the model's population.

    >>> curves = decay_curves(Model(kappa=0.9), [0, 12])
    >>> bool((curves["rho_zero"] < curves["full"]).values[1])
    True
    """
    given, ages = moments or model.moments(), np.asarray(times, dtype=float)
    spans = np.array([span(1 / model.tau_s, model.gamma, age) for age in ages])
    fade, fresh, whole = spans[:, 2], spans[:, 5], spans[:, 7]
    own = given["v_s"] * whole + given["v_r"] * (1 - 0.75 * fade**2) + model.noise**2
    birth = model.kappa * (given["v_s"] * (whole - fresh) + given["v_r"] * fade**2 / 4)
    levels, shared_levels = ((1 - fade / 2) ** 2 * given[name] for name in ("var_mu", "cov_mu"))
    together = model.rho * given["x_s"] * fresh
    full, apart = (birth + together + shared_levels) / (own + levels), (birth + shared_levels) / (own + levels)
    curves = zip(CURVES, (full, apart, (birth + together) / own), strict=True)
    return xr.Dataset({name: ("time", curve) for name, curve in curves}, {"time": ("time", ages, {"units": "h"})})


def starting_at(model: Model, correlation: float, *, moments: dict[str, float] | None = None) -> Model:
    """The model with the kappa that gives this correlation of the reporters at birth, or comes nearest to it.

    >>> round(decay_curves(starting_at(Model(), 0.8), [0])["full"].item(), 6)
    0.8
    """
    at_0, at_1 = (decay_curves(replace(model, kappa=kappa), [0], moments=moments)["full"].item() for kappa in (0, 1))
    return replace(model, kappa=float(np.clip((correlation - at_0) / (at_1 - at_0), -1, 1)))
