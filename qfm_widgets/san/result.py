"""The result of a fit: the data, the present rates and what is known of their posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Result, check_choice
from .experiment import Experiment
from .kernels import Floats
from .likelihood import Likelihood
from .model import Model, Sequencing, checked_free, net_growth

SEQUENCING_SETTINGS = ("library_size", "read_threshold", "pcr_efficiency", "gamma")
_REVISABLE = (*SEQUENCING_SETTINGS, "method", "free", "days", "ranks", "normalize", "max_rate", "posterior", "ess")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SanResult(Result):
    """What `fit` returns. `model` holds the best rates, until `with_rates` or `revised` changes them."""

    kind = "san"

    experiment: Experiment  # as it was read
    model: Model
    parameters: xr.Dataset | None = None  # by parameter: best; with a posterior also median, low, high, rhat, ess...
    posterior: xr.Dataset | None = None  # rate by (chain, draw, parameter), and log_likelihood
    predictive: xr.Dataset | None = None  # posterior predictive bands

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name != "converged"}  # the notes say it

    @cached_property
    def data(self) -> Experiment:
        """The experiment as it is fitted, after any normalisation."""
        return self.experiment.normalized(self.settings["normalize"], rng=self.seed)

    @cached_property
    def samples(self) -> xr.Dataset:
        """Each organoid's reads per cell, Pareto index, fast lineages and threshold."""
        return self.data.power_laws()

    @cached_property
    def sequencing(self) -> dict[float, Sequencing]:
        """The run through which the model is seen on each day: the measured one, but for what the settings replace."""
        given = {name: self.settings[name] for name in SEQUENCING_SETTINGS if self.settings[name] is not None}
        return {day: replace(self.data.sequencing_on(day), **given) for day in self.data.days.tolist()}

    @cached_property
    def likelihood(self) -> Likelihood:
        chosen = {name: self.settings[name] for name in ("method", "days", "ranks")}
        return Likelihood.of(self.data, self.model, sequencing=self.sequencing, **chosen)

    @cached_property
    def terms(self) -> Floats:
        """The log-likelihood of the organoid sizes, then of each fitted day's ranked sizes, at the present rates."""
        return self.likelihood.terms(self.model.rates[None])[0]

    @property
    def log_likelihood(self) -> float:
        return float(self.terms.sum())

    @property
    def misfit(self) -> float:
        """The typical distance from model to data, in standard deviations. A good fit is at or under 1."""
        return float(np.sqrt(max(-2 * self.log_likelihood, 0) / self.likelihood.observations.sum()))

    @property
    def free(self) -> list[str]:
        return list(self.settings["free"])

    @property
    def misfit_by_term(self) -> Floats:
        """`misfit` for each of `terms`."""
        return np.sqrt(np.maximum(-2 * self.terms, 0) / np.maximum(self.likelihood.observations, 1))

    @property
    def net_growth(self) -> xr.DataArray | None:
        """Posterior draws of S->SS less the ways out of S, by interval. Data fix it better than the rates behind it."""
        if self.posterior is None:
            return None
        draws = self.posterior.rate.to_numpy()
        positions = [self.model.position(name) for name in self.free]
        growth = net_growth(self.model.tables_with(positions, draws.reshape(-1, len(positions))))
        dims, coords = ("chain", "draw", "interval"), {"interval": self.model.intervals}
        return xr.DataArray(growth.reshape(*draws.shape[:2], -1), coords, dims, attrs={"units": "1/day"})

    def with_rates(self, rates: Mapping[str, float]) -> "SanResult":
        """The same data at other rates. The posterior is kept unless a fixed rate changes."""
        model = self.model.with_rates(rates)
        moved = {name for name, rate in rates.items() if rate != self.model.rate(name)}
        changed = replace(self, model=model) if moved <= set(self.free) else self.revised(model)
        vars(changed)["likelihood"] = replace(self.likelihood, model=model)
        return self._lend(changed, "data", "samples", "sequencing")

    def revised(self, model: Model | None = None, **settings: Any) -> "SanResult":
        """The same data with another model or other settings of `fit`, not yet fitted."""
        for name in settings:
            check_choice("setting", name, _REVISABLE)
        model, experiment = model or self.model, self.experiment
        merged = {**self.settings, **settings, **model_settings(model)}
        merged["free"] = checked_free(model, merged["free"])
        changed = SanResult(
            experiment=experiment,
            model=model,
            settings=merged,
            seed=self.seed,
            notes=experiment.notes,
            simulated=experiment.simulated,
        )
        return self._lend(changed, "data", "samples") if merged["normalize"] == self.settings["normalize"] else changed

    def _lend(self, other: "SanResult", *cached: str) -> "SanResult":
        """Pass on cached properties that hold for `other` too, so that a slider need not go through the reads."""
        vars(other).update({name: vars(self)[name] for name in cached if name in vars(self)})
        return other

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"rates": self.model.table(), "samples": self.samples.to_dataframe().reset_index(drop=True)}
        if self.parameters is not None:
            tables["parameters"] = self.parameters.to_dataframe().reset_index()
        if self.posterior is not None:
            draws = self.posterior.rate.to_series().unstack("parameter")[self.free]
            draws["log_likelihood"] = self.posterior.log_likelihood.to_series()
            tables["posterior"] = draws.rename_axis(columns=None).reset_index()
        return tables

    def summary(self) -> str:
        if self.posterior is not None:
            state = f"posterior of {len(self.free)} rate(s){'' if self.converged else ', not converged'}"
        else:
            state = "not fitted" if self.parameters is None else f"point estimate of {len(self.free)} rate(s)"
        return f"{self.experiment.summary()}; {state}"


def model_settings(model: Model) -> dict[str, Any]:
    """The arguments of `fit` that stand for a model."""
    rates = model.table().to_dict("list")
    return {"model": rates, "founders": model.founders, "labels_per_cell": model.labels_per_cell}
