"""The result of a fit, for one gene and for several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Result, check_choice
from .correlation import over_cycle
from .model import Model, decay_curves
from .posterior.kalman import Floats
from .traces import Traces


def summarise(draws: xr.Dataset) -> xr.Dataset:
    """Each variable's `mean`, `sd`, `median` and 90% interval (`low`, `high`), over `parameter`."""
    values = np.array([variable.to_numpy().ravel() for variable in draws.values()])
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], axis=1)
    columns = {"mean": values.mean(axis=1), "sd": values.std(axis=1), "low": low, "median": median, "high": high}
    return xr.Dataset({name: ("parameter", column) for name, column in columns.items()}, {"parameter": list(draws)})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MemoryResult(Result):
    """What `fit` returns for one gene."""

    kind = "memory"
    traces: Traces
    correlation: xr.Dataset  # as measured; see `memory.correlation`
    posterior: xr.Dataset  # (chain, draw): the fitted parameters of `Model`; for mothers and daughters `generations`
    parameters: xr.Dataset  # (parameter): mean, sd, low, median, high (90%); from NUTS also rhat and ess
    other_prior: xr.Dataset  # `parameters` under the prior that was not chosen, by the Laplace route
    cells: xr.Dataset  # (pair, cell): each cell's own mu, sigma_s and sigma_r
    fitted: Model  # the posterior's medians
    model: Model  # the same, until `with_model` changes it

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name != "converged"}  # the notes say it

    @property
    def fits(self) -> tuple["MemoryResult", ...]:
        return (self,)

    @cached_property
    def over_cycle(self) -> Floats:
        """The traces at 100 points of each one's own length, over (pair, cell, point)."""
        return over_cycle(self.traces)

    def with_model(self, **values: float) -> "MemoryResult":
        """This result with some of the model's parameters set by hand, to see their effect on `decay`."""
        return replace(self, model=replace(self.model, **values))

    def decay(self) -> xr.Dataset:
        """The model's correlation at the points of `correlation`, for a cycle of the median length."""
        times = self.correlation["cycle_fraction"].to_numpy() * self.traces.cycle
        return decay_curves(
            self.model, times, moments=self._paper_moments() if self.settings["method"] == "paper" else None
        )

    def _paper_moments(self) -> dict[str, float]:
        """The cells' own moments, moved as far as `model` is from `fitted`, so that a slider's curves do not jump."""
        moments = cell_moments(self.cells)
        if (self.model.cv, self.model.lam) == (self.fitted.cv, self.fitted.lam):
            return moments
        variance = moments["var_mu"] * (self.model.cv / self.fitted.cv) ** 2
        likeness = moments["cov_mu"] / moments["var_mu"] + self.model.lam - self.fitted.lam
        return moments | {"var_mu": variance, "cov_mu": variance * float(np.clip(likeness, -1, 1))}

    def to_arviz(self) -> Any:
        """The posterior as ArviZ holds one. ArviZ comes with the extra "mcmc"."""
        import arviz

        return arviz.convert_to_inference_data(self.posterior)

    def tables(self) -> dict[str, pd.DataFrame]:
        curves = self.decay().to_dataframe().add_prefix("model_").reset_index()
        return {
            "parameters": self.parameters.to_dataframe().reset_index(),
            "correlation": self.correlation.to_dataframe().reset_index().join(curves),
            "cells": self.cells.to_dataframe().reset_index(),
            "posterior": self.posterior.to_dataframe().reset_index(),
        }

    def summary(self) -> str:
        return f"{self.traces.summary()}, {self.settings['prior']} prior"


def cell_moments(cells: xr.Dataset) -> dict[str, float]:
    """The moments of the cells' own fitted parameters, from which the paper draws its curves."""
    mu, sigma_s, sigma_r = (cells[name].to_numpy() for name in ("mu", "sigma_s", "sigma_r"))
    return {
        "v_s": float(np.mean(sigma_s**2)),
        "v_r": float(np.mean(sigma_r**2)),
        "x_s": float(sigma_s.prod(axis=1).mean()),
        "var_mu": float(mu.var(ddof=1)),
        "cov_mu": float(np.cov(mu.T)[0, 1]),
    }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GeneFits(Result):
    """What `fit` returns for several genes. `result["Dstn"]` is one gene's `MemoryResult`."""

    kind = "memory.genes"
    fits: tuple[MemoryResult, ...]

    @classmethod
    def of(cls, fits: list[MemoryResult]) -> "MemoryResult | GeneFits":
        if len(fits) == 1:
            return fits[0]
        half_lives = {fit.traces.gene: fit.model.half_life for fit in fits}
        return cls(
            fits=tuple(fits),
            settings={**fits[0].settings, "half_life": half_lives},
            seed=fits[0].seed,
            notes=tuple(note.about(str(fit.traces.gene)) for fit in fits for note in fit.notes),
            simulated=any(fit.simulated for fit in fits),
            receipt=tuple(dict.fromkeys(line for fit in fits for line in fit.receipt)),
        )

    def __getitem__(self, gene: str) -> MemoryResult:
        by_gene = {fit.traces.gene: fit for fit in self.fits}
        check_choice("gene", gene, by_gene)
        return by_gene[gene]

    @property
    def posterior(self) -> xr.Dataset:
        """The posteriors over (gene, chain, draw). Those with fewer draws are padded with NaN."""
        genes = pd.Index([fit.traces.gene for fit in self.fits], dtype=object, name="gene")
        return xr.concat([fit.posterior for fit in self.fits], genes, join="outer", data_vars="all")

    def tables(self) -> dict[str, pd.DataFrame]:
        parts = {fit.traces.gene: fit.tables() for fit in self.fits}
        return {
            name: pd.concat({gene: tables[name] for gene, tables in parts.items()}, names=["gene"]).reset_index(level=0)
            for name in next(iter(parts.values()))
        }

    def summary(self) -> str:
        return f"{len(self.fits)} genes, {self.settings['prior']} prior"
