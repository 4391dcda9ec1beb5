"""Rates fitted along a trajectory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core import Floats, Result
from ...io import slot
from ..result import with_level
from .model import FINAL_FINENESS, NODES, OCCUPIED, RATES, Dynamics, spline_basis
from .reading import Sample

_UNITS = {"diffusion": "pseudotime²/day", "drift": "pseudotime/day", "growth": "1/day"}
_DRAWN_BINS = 45


@dataclass(frozen=True, eq=False, repr=False)
class TrajectoryFit(Result):
    """How fast do cells move and multiply along a trajectory? Splines of pseudotime, with 95% bands.

    Attributes
    ----------
    rates : xarray.Dataset
        By pseudotime: `diffusion` (pseudotime²/day), `drift` (pseudotime/day) and `growth` (1/day), each with
        `_lower` and `_upper`.
    sizes : xarray.Dataset
        By time: the data's `mean`, `sd` (cells) and `replicates`, and the `fitted` cells.
    densities : xarray.Dataset
        By time and pseudotime: the `observed` and the `fitted` density.
    smoothing : float
        The penalty that was used; `validation` holds the held-out error of each that was tried.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> list(hspc.example_trajectory().rates_at([0.5]))[:3]
    ['diffusion', 'diffusion_lower', 'diffusion_upper']
    """

    kind = "hspc.trajectory"

    cells: xr.Dataset
    observed_sizes: xr.Dataset
    origin: float  # the pseudotime at the model's zero
    initial: Floats  # as in `Dynamics`
    nodes: Floats  # as in `Dynamics`, on the model's coordinate
    covariance: Floats | None  # of the flattened nodes; the paper's objective gives none
    smoothing: float
    objective: float  # minus the log likelihood, without its constant, plus the penalty
    validation: xr.Dataset | None = None  # held-out error by smoothing

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"settings": {**fields["settings"], "rng": fields["seed"] or 0}}

    def summary(self) -> str:
        cells = self.cells.sizes["cell"]
        times = self.observed_sizes.sizes["time"]
        return f"{cells:,} cells from {self.cells.sizes['animal']} animals at {times} times"

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.cells, self.observed_sizes, self.origin)

    def rates_at(self, pseudotime: ArrayLike) -> xr.Dataset:
        """The rates and their bands, in the units of your pseudotime; missing outside the fitted range."""
        pseudotime = np.ravel(np.asarray(pseudotime, dtype=float))
        scale = self.sample.scale
        position = (pseudotime - self.origin) / scale
        basis = spline_basis(np.where((position > -1e-9) & (position < OCCUPIED + 1e-9), position, np.nan))
        columns = {}
        for row, (name, unit) in enumerate(zip(RATES, (scale**2, scale, None), strict=True)):
            block = slice(row * NODES, (row + 1) * NODES)
            covariance = np.full((NODES, NODES), np.nan) if self.covariance is None else self.covariance[block, block]
            reach = 1.96 * np.sqrt((basis @ covariance * basis).sum(axis=1))
            for suffix, shift in (("", 0), ("_lower", -reach), ("_upper", reach)):
                curve = basis @ self.nodes[row] + shift
                values = curve if unit is None else unit * np.exp(np.minimum(curve, 100))
                columns[name + suffix] = ("pseudotime", values, {"units": _UNITS[name]})
        return with_level(xr.Dataset(columns, {"pseudotime": pseudotime}))

    @cached_property
    def rates(self) -> xr.Dataset:
        """`rates_at` on an even grid."""
        return self.rates_at(self.origin + self.sample.scale * np.linspace(0, OCCUPIED, 61))

    def write_rates(self, adata: Any, *, pseudotime: str = "dpt_pseudotime", cells: ArrayLike | None = None) -> None:
        """Add the columns diffusion, drift and growth to `adata.obs`; for the named `cells` only, if given."""
        rates = self.rates_at(slot(adata, "obs", pseudotime))
        on_trajectory = True if cells is None else adata.obs.index.isin(np.asarray(cells))
        for name in RATES:
            adata.obs[name] = np.where(on_trajectory, rates[name], np.nan)

    @cached_property
    def _solved(self) -> Floats:
        dynamics = Dynamics(self.initial, positive=self.settings["method"] != "paper")
        return dynamics.solve(self.nodes, self.sample.times, fineness=FINAL_FINENESS)[..., 0]

    @cached_property
    def sizes(self) -> xr.Dataset:
        """The trajectory's cells at each time: the data's mean, sd and replicates, and the `fitted` number."""
        return self.observed_sizes.assign(fitted=("time", self._solved.sum(axis=1), {"units": "cells"}))

    @cached_property
    def densities(self) -> xr.Dataset:
        """The `observed` and the `fitted` density along pseudotime at each time; each integrates to one."""
        sample = self.sample
        edges = np.linspace(0, OCCUPIED + 1e-12, _DRAWN_BINS + 1)
        counts = sample.histograms(edges)
        grid = np.linspace(0, 1, len(self.initial) + 1)
        observed = np.equal.outer(np.arange(len(sample.times)), sample.visit) @ counts
        fitted = np.diff([np.interp(edges, grid, np.append(0, cells.cumsum() / cells.sum())) for cells in self._solved])
        shares = {"observed": observed / observed.sum(axis=1, keepdims=True), "fitted": fitted}
        coords = {"time": sample.times, "pseudotime": self.origin + sample.scale * (edges[1:] + edges[:-1]) / 2}
        return xr.Dataset({k: ([*coords], share / (edges[1] * sample.scale)) for k, share in shares.items()}, coords)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in ("rates", "sizes", "densities", "validation")}
        return {name: table.to_dataframe().reset_index() for name, table in tables.items() if table is not None}
