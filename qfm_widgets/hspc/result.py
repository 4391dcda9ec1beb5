"""A flow model fitted to counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Floats, InputError, Ints, Result
from .flow import FlowModel, residence_from_loss
from .reading import counts_frame
from .solver import integrate

_BAND = (0.025, 0.975)


@dataclass(frozen=True, eq=False, repr=False)
class FlowFit(Result):
    """The fitted `model` with its uncertainty. All intervals and bands are 95%.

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
    noise: Floats | None  # `Noise.numbers`; None under the paper's error model
    dispersion: float  # variances are widened by this where the model misses the data
    cutoff: float  # standard errors in half an interval
    covariance: Floats  # of `model.values`
    draws: Floats | None = None  # (draw, value), from `bootstrap`

    def summary(self) -> str:
        return f"{self.model.graph.summary()}, {self.counts.sizes['animal']} animals"

    @cached_property
    def parameters(self) -> xr.Dataset:
        """Every parameter and net loss rate by name, with its interval."""
        graph = self.model.graph
        return self.estimates.isel(parameter=np.append(graph.used, graph.loss.any(axis=2)))

    @cached_property
    def edges(self) -> xr.Dataset:
        """Source, target, rate, its interval, whether it is determined, and the flux as each phase ends."""
        graph = self.model.graph
        rates = self._estimates(self.model.graph.rate_slots)
        ends = [*np.nextafter(graph.switch_times, -np.inf), self.model.end_time]
        columns = {
            "source": np.tile(np.array(graph.compartments)[graph.source], len(ends)),
            "target": np.tile(np.array(graph.compartments)[graph.target], len(ends)),
            "rate": rates["value"],
            **{name: rates[name] for name in ("lower", "upper", "determined")},
            "flux": np.concatenate([self.model.flux(end) for end in ends]),
        }
        return self._by_phase("edge", columns, {"flux": "cells/day"} | dict.fromkeys(list(columns)[2:5], "1/day"))

    @cached_property
    def compartments(self) -> xr.Dataset:
        """Net proliferation and residence time, with their intervals."""
        graph = self.model.graph
        slots = self.model.graph.proliferation_slots
        growth = self._estimates(slots)
        loss = self._estimates(graph.size + np.arange(slots.size))
        used = graph.used[slots.ravel()]
        ends = {"": "value", "_lower": "lower", "_upper": "upper"}
        rates = {f"net_proliferation{end}": np.where(used, growth[key], np.nan) for end, key in ends.items()}
        ends |= {"_lower": "upper", "_upper": "lower"}
        times = {f"residence_time{end}": residence_from_loss(loss[key]) for end, key in ends.items()}
        columns = {"compartment": np.tile(graph.compartments, len(slots)), **rates, **times}
        units = dict.fromkeys(rates, "1/day") | dict.fromkeys(times, "days")
        return self._by_phase("compartment", columns | {"determined": loss["determined"]}, units)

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
        return xr.Dataset({name: column.assign_attrs(units="days") for name, column in columns.items()})

    def curves(self, times: ArrayLike | None = None) -> xr.Dataset:
        """Fitted cells by time, population and cluster, with a band: the bootstrap's if it was run.

        By default they are those of a typical (median) animal; the paper's method fits means.
        """
        model = self.model
        graph = self.model.graph
        days = np.unique(model.checked_days(times))
        free = np.flatnonzero(np.diag(self.covariance) > 0)
        sizes, slopes = integrate(graph, model.values, model.start_time, days, free)
        cells = sizes @ graph.membership
        if self.draws is None:
            # The band is even on the scale of the data: in the logarithm, but linear below about one cell.
            reach = self.cutoff * self._error(graph.membership.T @ slopes.mT, free)
            offset = np.maximum(reach - cells, 0) + 1e-9
            factor = np.exp(reach / (cells + offset))
            lower = ((cells + offset) / factor - offset).clip(0)
            upper = (cells + offset) * factor - offset
        else:
            drawn = [integrate(graph, values, model.start_time, days)[0] @ graph.membership for values in self.draws]
            lower, upper = np.nanquantile(drawn, _BAND, axis=0)
        coords = {"time": days, "population": [*graph.populations], "cluster": graph.clusters}
        columns = {"cells": cells, "lower": lower, "upper": upper}
        return xr.Dataset({name: ([*coords], value, {"units": "cells"}) for name, value in columns.items()}, coords)

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("edges", "compartments", "journeys", "parameters")
        tables = {name: getattr(self, name).to_dataframe().reset_index() for name in names}
        tables["edges"] = tables["edges"].drop(columns="edge")
        return tables | {"curves": self.curves().to_dataframe().reset_index(), "counts": counts_frame(self.counts)}

    def _error(self, slopes: Floats, slots: Ints) -> Floats:
        return np.sqrt(np.abs(((slopes @ self.covariance[np.ix_(slots, slots)]) * slopes).sum(axis=-1)))

    def _estimates(self, rows: Ints) -> dict[str, Floats]:
        return {str(name): column.to_numpy()[rows.ravel()] for name, column in self.estimates.items()}

    def _by_phase(self, dim: str, columns: dict[str, np.ndarray], units: dict[str, str]) -> xr.Dataset:
        table = xr.Dataset({k: (dim, v, {"units": units[k]} if k in units else {}) for k, v in columns.items()})
        phases = len(self.model.graph.switch_times) + 1
        if phases == 1:
            return table
        return table.assign_coords(phase=(dim, np.repeat(np.arange(phases) + 1, table.sizes[dim] // phases)))


def compare(fits: dict[str, FlowFit]) -> pd.DataFrame:
    """Named fits of the same counts, such as rival graphs, from best to worst by AICc.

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
