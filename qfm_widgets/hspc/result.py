"""A flow model fitted to counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ..core import Floats, InputError, Ints, Result, counted
from .course import holds_shares
from .flow import FlowModel, residence_from_loss
from .reading import counts_frame
from .solver import NO_SLOTS
from .supply import integrate

LEVEL = 0.95  # of every interval and band
# The settings that files of format 1 lack.
_LATER_SETTINGS = {"sizes": None, "steady": False, "influx": False, "labelling": None, "divisions": None}

_Column = tuple[np.ndarray, str | None]  # values and their unit


def with_level(table: xr.Dataset) -> xr.Dataset:
    """The table, with the level on each end of an interval."""
    for name, variable in table.variables.items():
        if str(name).endswith(("lower", "upper")):
            variable.attrs["level"] = LEVEL
    return table


@dataclass(frozen=True, eq=False, repr=False)
class FlowFit(Result):
    """How fast do cells flow and turn over? The fitted model, with 95% intervals and bands.

    Attributes
    ----------
    edges : xarray.Dataset
        By edge: `source`, `target`, `rate` for each cell of the source (1/day), its `lower` and `upper` limits, whether
        it is `determined`, and the `flux` (cells/day) at the end of each phase.
    compartments : xarray.Dataset
        By compartment: `net_proliferation` (1/day), `turnover` (1/day), which is the net loss rate, and its inverse
        `residence_time` (days), each with `_lower` and `_upper`; and whether the turnover is `determined`. With
        measured `divisions`, also `division` and `death` (1/day) and a single cell's `lifetime` (days).
    journeys : xarray.Dataset
        By cluster: `journey_time`, `lower` and `upper` (days until one root cell has given it one cell).
    parameters : xarray.Dataset
        By name: `value`, `lower`, `upper`, `free` and `determined`.
    model : FlowModel
        The fitted rates, for predictions.
    unsized : tuple of str
        Clusters that came with fractions but no size. What depends on their sizes is missing from the tables, and in
        `model` it is a placeholder.
    counts : xarray.DataArray
        The data, over (animal, population, cluster).
    chi2, freedom, aicc : float, int, float
        The misfit, its degrees of freedom, and a score for comparing graphs, where lower is better.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> fit = hspc.example()
    >>> list(fit.tables())
    ['edges', 'compartments', 'journeys', 'parameters', 'curves', 'counts']
    >>> fit.curves([30]).sizes["cluster"]
    10
    """

    kind = "hspc"

    model: FlowModel
    counts: xr.DataArray  # (animal, population, cluster)
    estimates: xr.Dataset  # of `model.graph.quantities`: value, lower, upper, free, determined
    chi2: float
    freedom: int  # observations less free parameters
    aicc: float
    noise: Floats | None  # the `numbers` of a `Noise` or a `ShareNoise`; None under the paper's error model
    dispersion: float  # variances are widened by this where the model misses the data
    cutoff: float  # standard errors in half an interval
    covariance: Floats  # of `model.values`
    draws: Floats | None = None  # (draw, value), from `bootstrap`
    unsized: tuple[str, ...] = ()

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"settings": {**fields["settings"], **_LATER_SETTINGS, "rng": fields["seed"] or 0}}

    def summary(self) -> str:
        return f"{self.model.graph.summary()}, {counted(self.counts.sizes['animal'], 'animal')}"

    @cached_property
    def parameters(self) -> xr.Dataset:
        """Every parameter and net loss rate by name, with its interval."""
        graph = self.model.graph
        is_reported = np.append(graph.used & graph.sized_values(self.unsized), graph.loss.any(axis=2))
        return with_level(self.estimates.isel(parameter=is_reported))

    @cached_property
    def edges(self) -> xr.Dataset:
        """Source, target, rate, its interval, whether it is determined, and the flux as each phase ends."""
        graph = self.model.graph
        rates = self._estimates(graph.rate_slots)
        ends = [*np.nextafter(graph.switch_times, -np.inf), self.model.end_time]
        flux = np.concatenate([self.model.flux(end) for end in ends])
        columns = {
            "source": (np.tile(np.array(graph.compartments)[graph.source], len(ends)), None),
            "target": (np.tile(np.array(graph.compartments)[graph.target], len(ends)), None),
            "rate": (rates["value"], "1/day"),
            "lower": (rates["lower"], "1/day"),
            "upper": (rates["upper"], "1/day"),
            "determined": (rates["determined"], None),
            "flux": (np.where(np.isnan(rates["value"]), np.nan, flux), "cells/day"),
        }
        return self._by_phase("edge", columns)

    @cached_property
    def compartments(self) -> xr.Dataset:
        """Net proliferation, turnover and residence time, with their intervals."""
        graph = self.model.graph
        phases = len(graph.proliferation_slots)
        growth = self._estimates(graph.proliferation_slots)
        loss = self._estimates(graph.size + np.arange(graph.proliferation_slots.size))
        columns = {
            "compartment": (np.tile(graph.compartments, phases), None),
            **_interval("net_proliferation", growth, "1/day"),
            **_interval("residence_time", _inverse(loss), "days"),
            "determined": (loss["determined"], None),
            **_interval("turnover", loss, "1/day"),
        }
        if divisions := self.settings["divisions"]:
            measured = [divisions.get(name, (np.nan, np.nan)) for name in graph.compartments]
            division, error = np.tile(np.transpose(measured), phases)
            reach = ndtri((1 + LEVEL) / 2) * error
            shrinkage = {"value": -growth["value"], "lower": -growth["upper"], "upper": -growth["lower"]}
            columns["division"] = (division, "1/day")
            columns |= _interval("death", _plus(shrinkage, division, reach), "1/day")
            columns |= _interval("lifetime", _inverse(_plus(loss, division, reach)), "days")
        return self._by_phase("compartment", columns)

    @cached_property
    def journeys(self) -> xr.Dataset:
        """`model.journey_times()` with intervals from the curvature."""
        model = self.model
        graph = self.model.graph
        days = model.journey_times()
        seeded = model.seeded(np.eye(len(graph.clusters))[graph.root_cluster])
        rates = np.flatnonzero(graph.used[: graph.initial_slots[0, 0]])
        root = np.flatnonzero(graph.in_root)
        free = np.append(rates, seeded.graph.initial_slots[0, root])
        slots = np.append(rates, graph.initial_slots[-1, root])
        # The one cell is split over the root's compartments as the fitted starting sizes are.
        chain = np.eye(len(free))
        whole = max(model.values[slots[len(rates) :]].sum(), 1e-9)
        chain[len(rates) :, len(rates) :] = (np.eye(len(root)) - seeded.values[free[len(rates) :], None]) / whole
        error = np.zeros(len(days))
        arrived = np.flatnonzero(days.to_numpy() > 0)
        elapsed, place = np.unique(np.outer(days[arrived], [1, 1.001]).ravel(), return_inverse=True)
        sizes, slopes = integrate(seeded.graph, seeded.values, model.start_time, model.start_time + elapsed, free)
        for cluster, (at, after) in zip(arrived, place.reshape(-1, 2), strict=True):
            members = graph.membership[:, cluster]
            rise = (sizes[after, 0] - sizes[at, 0]) @ members / 0.001  # for each unit of log time
            error[cluster] = self._error(slopes[at, 0] @ members @ chain / max(rise, 1e-12), slots)
        factor = np.exp(np.minimum(self.cutoff * error, 20))
        columns = {"journey_time": days, "lower": days / factor, "upper": days * factor}
        table = xr.Dataset({name: column.assign_attrs(units="days") for name, column in columns.items()})
        return with_level(table.where(False) if self.unsized else table)

    def curves(self, times: ArrayLike | None = None) -> xr.Dataset:
        """Fitted cells by time, population and cluster, with a band: the bootstrap's if it was run.

        By default they are those of a typical (median) animal; the paper's method fits means.
        """
        model = self.model
        graph = self.model.graph
        days = np.unique(model.checked_days(times))
        free = np.flatnonzero(np.diag(self.covariance) > 0)
        sizes, slopes = integrate(graph, model.values, model.start_time, days, free)
        cells = (sizes @ graph.membership).clip(0)
        if self.draws is None:
            # The band is even on the scale of the data: in the logarithm, but linear below about one cell.
            reach = self.cutoff * self._error(graph.membership.T @ slopes.mT, free)
            offset = np.maximum(reach - cells, 0) + 1e-9
            factor = np.exp(reach / (cells + offset))
            lower = ((cells + offset) / factor - offset).clip(0)
            upper = (cells + offset) * factor - offset
        else:
            drawn = [integrate(graph, values, model.start_time, days)[0] @ graph.membership for values in self.draws]
            lower, upper = np.nanquantile(drawn, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        coords = {"time": days, "population": [*graph.populations], "cluster": graph.clusters}
        columns = {"cells": cells, "lower": lower, "upper": upper}
        table = xr.Dataset({name: ([*coords], value, {"units": "cells"}) for name, value in columns.items()}, coords)
        return with_level(table.where(~table["cluster"].isin(self.unsized)) if self.unsized else table)

    def fractions(self, times: ArrayLike | None = None) -> xr.Dataset:
        """The fitted labelled `fraction` by time and cluster, with a band: the bootstrap's if it was run."""
        model = self.model
        graph = model.graph
        if len(graph.populations) < 2:
            raise InputError("Fractions need unlabelled cells too, and this fit has only labelled ones.")
        days = np.unique(model.checked_days(times))

        def solve(values: Floats, free: Ints = NO_SLOTS) -> tuple[Floats, Floats]:
            sizes, slopes = integrate(graph, values, model.start_time, days, free)
            labelled, total = sizes[:, 0] @ graph.membership, sizes.sum(axis=1) @ graph.membership
            total = np.maximum(total, 1e-300)
            share = (labelled / total).clip(0, 1)
            moved = (slopes[:, 0] @ graph.membership) - share[:, None] * (slopes.sum(axis=1) @ graph.membership)
            return share, moved.mT / total[..., None]

        free = np.flatnonzero(np.diag(self.covariance) > 0)
        share, slopes = solve(model.values, free)
        if self.draws is None:
            reach = self.cutoff * self._error(slopes, free)
            lower, upper = np.clip([share - reach, share + reach], 0, 1)
        else:
            drawn = [solve(values)[0] for values in self.draws]
            lower, upper = np.nanquantile(drawn, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        coords = {"time": days, "cluster": graph.clusters}
        columns = {"fraction": share, "lower": lower, "upper": upper}
        return with_level(xr.Dataset({name: ([*coords], value) for name, value in columns.items()}, coords))

    def tables(self) -> dict[str, pd.DataFrame]:
        datasets = {name: getattr(self, name) for name in ("edges", "compartments", "journeys", "parameters")}
        datasets["curves"] = self.curves()
        if holds_shares(self.counts):
            datasets["fractions"] = self.fractions()
        tables = {name: dataset.to_dataframe().reset_index() for name, dataset in datasets.items()}
        tables["edges"] = tables["edges"].drop(columns="edge")
        return tables | {"counts": counts_frame(self.counts)}

    def _error(self, slopes: Floats, slots: Ints) -> Floats:
        return np.sqrt(np.abs(((slopes @ self.covariance[np.ix_(slots, slots)]) * slopes).sum(axis=-1)))

    def _estimates(self, rows: Ints) -> dict[str, Floats]:
        """Of these quantities; missing for one that is not used, or that needs a size that was not given."""
        graph = self.model.graph
        rows = rows.ravel()
        is_known = np.append(graph.used & graph.sized_values(self.unsized), [True] * graph.proliferation_slots.size)[
            rows
        ]
        found = {
            end: np.where(is_known, self.estimates[end].values[rows], np.nan) for end in ("value", "lower", "upper")
        }
        return found | {"determined": is_known & self.estimates["determined"].values[rows]}

    def _by_phase(self, dim: str, columns: dict[str, _Column]) -> xr.Dataset:
        variables = {name: (dim, values, {"units": unit} if unit else {}) for name, (values, unit) in columns.items()}
        table = with_level(xr.Dataset(variables))
        phases = len(self.model.graph.switch_times) + 1
        if phases == 1:
            return table
        return table.assign_coords(phase=(dim, np.repeat(np.arange(phases) + 1, table.sizes[dim] // phases)))


def _interval(name: str, estimate: dict[str, Floats], unit: str) -> dict[str, _Column]:
    ends = {name: "value", f"{name}_lower": "lower", f"{name}_upper": "upper"}
    return {column: (estimate[end], unit) for column, end in ends.items()}


def _inverse(loss: dict[str, Floats]) -> dict[str, Floats]:
    ends = {"value": "value", "lower": "upper", "upper": "lower"}
    return {end: np.where(np.isnan(loss[own]), np.nan, residence_from_loss(loss[own])) for end, own in ends.items()}


def _plus(estimate: dict[str, Floats], measured: Floats, reach: Floats) -> dict[str, Floats]:
    """A fitted rate plus an independently measured one, whose interval reaches that far. It cannot be negative."""
    total = estimate["value"] + measured
    lower = total - np.hypot(estimate["value"] - estimate["lower"], reach)
    upper = total + np.hypot(estimate["upper"] - estimate["value"], reach)
    return {"value": total.clip(0), "lower": lower.clip(0), "upper": upper.clip(0)}


def compare(fits: dict[str, FlowFit]) -> pd.DataFrame:
    """Which of several graphs explains the data best? Rank fits of the same counts by AICc.

    Parameters
    ----------
    fits : dict
        Results of `fit`, by the names that you give them.

    Returns
    -------
    pandas.DataFrame
        By name, best first: the free `parameters`, `chi2`, `aicc`, and `delta`, its excess over the best.
        A `delta` above 10 is decisive.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> tree = hspc.example()
    >>> compare({"cut": hspc.refit(tree, {"MEP->Erythroid": 0, "MPP->Erythroid": 0.1}), "tree": tree}).index[0]
    'tree'
    """
    if len({(fit.counts.to_series().sort_index().to_csv(), fit.settings["method"]) for fit in fits.values()}) != 1:
        raise InputError("AICc compares only fits of the same counts by the same method.")
    rows = {name: (int(fit.estimates["free"].sum()), fit.chi2, fit.aicc) for name, fit in fits.items()}
    table = pd.DataFrame.from_dict(rows, "index", columns=["parameters", "chi2", "aicc"]).sort_values("aicc")
    return table.assign(delta=table["aicc"] - table["aicc"].min())
