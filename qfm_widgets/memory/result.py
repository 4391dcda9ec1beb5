"""The result of a fit, for one gene and for several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Floats, Result, check_choice
from .correlation import over_cycle
from .lineage import Lineage
from .model import Model, decay_curves
from .traces import Traces


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MemoryResult(Result):
    """What `fit` returns for one gene. Every interval is at 90%.

    Attributes
    ----------
    parameters : Dataset (parameter)
        `mean`, `sd`, `low`, `median` and `high` of cv, lam, rho, tau_s (h) and the rest; `trusted`, which is False
        where a check failed; and from NUTS, `rhat` and `ess`. Levels and SDs are in the reporter's units.
    posterior : Dataset (chain, draw)
        The draws of those parameters.
    other_prior : Dataset (parameter)
        `parameters` under the prior that was not chosen, by the Laplace route.
    correlation : Dataset (cycle_fraction)
        As measured, in the `pairs` and in a `control` of unrelated cells that start alike; each with `_low`, `_high`
        and `_sd`.
    control : Dataset or None
        `rho`, `low` and `high` in random pairs. This and the next two are None with `method="paper"`.
    course : Dataset (cycle_fraction) or None
        The `measured` and the fitted `mean` signal, the `shape` that multiplies a cell's level, the `envelope` that
        multiplies its fluctuations, and the `variance` and `covariance` that different courses give the two cells.
    autocorrelation : Dataset (lag) or None
        A cell's correlation with itself after each lag (h): `measured`, its `sd`, and in the `model`.
    relatives, persistence : Dataset or None
        For a tracked lineage, as in `LineageResult`.
    cells : Dataset (pair, cell)
        Each cell's own `mu`, `sigma_s` and `sigma_r`.
    fitted, model : Model
        The posterior's medians; and the same until `with_model` changes it.
    traces : Traces
        The input.
    """

    kind = "memory"
    traces: Traces
    correlation: xr.Dataset
    posterior: xr.Dataset
    parameters: xr.Dataset
    other_prior: xr.Dataset
    cells: xr.Dataset
    fitted: Model
    model: Model
    course: xr.Dataset | None = None
    control: xr.Dataset | None = None
    autocorrelation: xr.Dataset | None = None
    relatives: xr.Dataset | None = None
    persistence: xr.Dataset | None = None

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name != "converged"}  # the notes say it

    @property
    def fits(self) -> tuple["MemoryResult", ...]:
        return (self,)

    @property
    def untrusted(self) -> list[str]:
        """The parameters that a failed check puts in doubt."""
        if "trusted" not in self.parameters:
            return []
        return self.parameters["parameter"].to_numpy()[~self.parameters["trusted"].to_numpy()].tolist()

    @cached_property
    def correlation_of_means(self) -> float:
        """Pearson's correlation of the two cells' mean values, with no model: the raw figure behind lambda."""
        return float(np.corrcoef(self.traces.values.mean("frame").to_numpy().T)[0, 1])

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
        moments = self._paper_moments() if self.settings["method"] == "paper" else None
        return decay_curves(self.model, times, moments=moments, course=self.course)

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
        optional = {name: getattr(self, name) for name in ("course", "autocorrelation", "relatives", "persistence")}
        return {
            "parameters": self.parameters.to_dataframe().reset_index(),
            "correlation": self.correlation.to_dataframe().reset_index().join(curves),
            "cells": self.cells.to_dataframe().reset_index(),
            "posterior": self.posterior.to_dataframe().reset_index(),
            **{name: table.to_dataframe().reset_index() for name, table in optional.items() if table is not None},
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
    """What `fit` returns for several genes. `result["Dstn"]` is one gene's `MemoryResult`.

    Attributes
    ----------
    fits : tuple of MemoryResult
        One for each gene.
    """

    kind = "memory.genes"
    fits: tuple[MemoryResult, ...]

    @classmethod
    def of(cls, fits: list[MemoryResult]) -> "MemoryResult | GeneFits":
        if len(fits) == 1:
            return fits[0]
        half_lives = {fit.traces.gene: fit.settings["half_life"] for fit in fits}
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
        names = dict.fromkeys(name for tables in parts.values() for name in tables)
        by_gene = {name: {gene: tables[name] for gene, tables in parts.items() if name in tables} for name in names}
        return {name: pd.concat(tables, names=["gene"]).reset_index(level=0) for name, tables in by_gene.items()}

    def summary(self) -> str:
        return f"{len(self.fits)} genes, {self.settings['prior']} prior"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LineageResult(Result):
    """What `fit` returns for a lineage with one value for each cell, such as its cycle length.

    Attributes
    ----------
    relatives : Dataset (relation)
        The `correlation` of the cells' means in each relation, its 90% interval (`low`, `high`) and the `pairs` in it.
    persistence : Dataset (quantity)
        `estimate`, `low` and `high` of the share of the correlation that is "kept" at each further division, and of
        the "generations" in which it falls to 37%. NaN if the lineage cannot tell; infinite if no loss is seen.
    lineage : Lineage
        The input.
    """

    kind = "memory.relatives"
    lineage: Lineage
    relatives: xr.Dataset
    persistence: xr.Dataset

    def summary(self) -> str:
        return self.lineage.summary()
