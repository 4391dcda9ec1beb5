"""A flow model with known rates, and what follows from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Floats, InputError, Record, check_choice, check_limit, check_number
from ..io.entries import as_name
from .graph import Graph
from .physical import MOST_CELLS, physical_sizes
from .supply import integrate

METHODS = ("default", "paper")
MAX_RATE = 1000.0  # per day
MAX_DAYS = 100_000.0
MAX_TIMES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class FlowModel(Record):
    """What follows from known rates? A graph of compartments, with its rates and its starting sizes.

    Attributes
    ----------
    graph : Graph
        The `compartments`, the `edges`, the `root` and the parameters' `names`.
    values : numpy.ndarray
        The parameters, in the order of `graph.names`. `model["A->B"]` gives one by name.
    start_time, end_time : float
        The day of the starting sizes, and the day on which curves and journeys end unless others are asked for.
    labels : dict
        The cell type of each compartment that has one.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> marrow = hspc.example_model()
    >>> float(marrow.residence_times().sel(compartment="MPP").round(1))
    20.0
    >>> float(marrow.ablate("MEP", [100]).sel(cluster="Erythroid").round(2).item())
    0.0
    """

    kind = "hspc.model"

    graph: Graph
    values: Floats  # in the order of `graph.names`
    start_time: float
    end_time: float  # where curves and journeys stop, unless other times are given
    labels: Mapping[str, str] = field(default_factory=dict)

    def summary(self) -> str:
        return f"{self.graph.summary()}, days {self.start_time:g} to {self.end_time:g}"

    def tables(self) -> dict[str, pd.DataFrame]:
        """The parameters, and the curves that follow from them."""
        parameters = pd.DataFrame({"parameter": self.graph.names, "value": self.values})[self.graph.used]
        return {"parameters": parameters, "curves": self.solve().to_dataframe().reset_index()}

    def __getitem__(self, name: str) -> float:
        """A parameter by name, such as "A->B" or "proliferation A"; without a phase, the last phase's."""
        return float(self.values[self.graph.slots(name)[-1]])

    def solve(self, times: ArrayLike | None = None, *, method: str = "default") -> xr.DataArray:
        """Cells by time, population and compartment. No count is negative or infinite.

        Where growth has no bound, the curves stop: `attrs["stopped_on"]` is the day, `attrs["note"]` says why, and
        later times repeat that day's sizes. `method="paper"` solves the paper's equations with neither safeguard.
        """
        check_choice("method", method, METHODS)
        days = self.checked_days(times)
        sizes, stop = self._sizes(days, method)
        coords = {"time": days, **self.graph.axes}
        return xr.DataArray(sizes, coords, list(coords), name="cells", attrs={"units": "cells", **_stop_attrs(stop)})

    def _sizes(self, days: Floats, method: str = "default") -> tuple[Floats, float]:
        """(time, population, compartment), and the day on which the curves stop, or infinity."""
        rising, position = np.unique(days, return_inverse=True)
        if method == "paper":
            return integrate(self.graph, self.values, self.start_time, rising)[0][position], np.inf
        sizes, stop = physical_sizes(self.graph, self.values, self.start_time, self.end_time, rising)
        return sizes[position], stop

    def residence_times(self, time: float | None = None) -> xr.DataArray:
        """One over each compartment's net loss rate, under the rates at `time` (by default, the last).

        It is infinite for a compartment that keeps itself up.
        """
        loss = self.graph.loss[self.phase(time)] @ self.values
        coords = {"compartment": [*self.graph.compartments]}
        return xr.DataArray(residence_from_loss(loss), coords, name="residence_time", attrs={"units": "days"})

    def flux(self, time: float | None = None) -> xr.DataArray:
        """Cells a day along each edge at `time` (by default, the end), all populations together."""
        graph = self.graph
        sizes = self.solve([self.end_time if time is None else time]).to_numpy()[0].sum(axis=0)
        flux = self.values[graph.rate_slots[self.phase(time)]] * sizes[graph.source]
        ends = {name: ("edge", [edge[i] for edge in graph.edges]) for i, name in enumerate(["source", "target"])}
        return xr.DataArray(flux, ends, ["edge"], name="flux", attrs={"units": "cells/day"})

    def journey_times(self, *, until: float | None = None, method: str = "default") -> xr.DataArray:
        """Days until one cell in the root has given a cluster one cell; missing if not by day `until`.

        `method="paper"` gives the clock time, on a half-day grid, at which the cluster is nearest to one cell.
        """
        check_choice("method", method, METHODS)
        graph = self.graph
        start = self.start_time
        until = self.end_time if until is None else check_number("until", until, start, start + MAX_DAYS, above=True)
        seeded = self.seeded(np.eye(len(graph.clusters))[graph.root_cluster])
        days = np.arange(start, until + 0.25, 0.5) if method == "paper" else np.linspace(start, until, 1025)
        if method == "default":  # the first step in finer pieces, for journeys that are quick
            days = np.concatenate([np.linspace(start, days[8], 256, endpoint=False), days[8:]])
        sizes = seeded._sizes(days, method)[0][:, 0]
        sizes = np.nan_to_num(sizes, posinf=1e300, neginf=0) @ graph.membership
        if method == "paper":
            journeys = days[np.abs(sizes - 1).argmin(axis=0)]
        else:
            journeys = np.full(len(graph.clusters), np.nan)
            for cluster in np.flatnonzero((sizes[1:] >= 1).any(axis=0)):
                before = int((sizes[1:, cluster] >= 1).argmax())
                step = slice(before, before + 2)
                journeys[cluster] = np.interp(1, sizes[step, cluster], days[step]) - start
            journeys[graph.root_cluster] = 0
        return xr.DataArray(journeys, {"cluster": graph.clusters}, name="journey_time", attrs={"units": "days"})

    def ablate(
        self, compartments: str | Iterable[str], elapsed: ArrayLike | None = None, *, method: str = "default"
    ) -> xr.DataArray:
        """Each cluster's size after a knock-out at the start, over its size without one, by days elapsed.

        The knock-out lasts: cells that enter are lost. `method="paper"` empties the compartments only once.
        """
        check_choice("method", method, METHODS)
        if method == "default":
            return self.relative_to(self, elapsed, ablated=compartments)
        values = self.values.copy()
        values[self.graph.initial_slots[:, self.graph.members(compartments)]] = 0
        return replace(self, values=values).relative_to(self, elapsed, method=method)

    def relative_to(
        self,
        baseline: "FlowModel",
        elapsed: ArrayLike | None = None,
        *,
        ablated: str | Iterable[str] = (),
        method: str = "default",
    ) -> xr.DataArray:
        """Each cluster's size over its size in `baseline`, by days elapsed. It stops where `solve` does.

        Under a logistic root each population has the capacity to itself, so only the last is followed.
        """
        check_choice("method", method, METHODS)
        graph = self.graph
        days = self._days_after(elapsed)
        after, stop = self.knocked_out(ablated)._sizes(days, method)
        after[:, :, graph.members(ablated)] = 0
        before = baseline._sizes(np.minimum(days, stop), method)[0]
        followed = slice(-1, None) if graph.logistic else slice(None)
        after, before = (sizes[:, followed].sum(axis=1) @ graph.membership for sizes in (after, before))
        ratio = np.where(after == before, 1.0, after / np.maximum(before, 1 / MOST_CELLS))
        coords = {"elapsed": days - self.start_time, "cluster": graph.clusters}
        return xr.DataArray(ratio, coords, list(coords), name="relative_size", attrs=_stop_attrs(stop))

    def knocked_out(self, compartments: str | Iterable[str]) -> "FlowModel":
        """The model in which the compartments feed no other. Their own sizes then count cells that were lost."""
        graph = self.graph
        values = self.values.copy()
        for edge in np.flatnonzero(graph.members(compartments)[graph.source]):
            values[graph.proliferation_slots[:, graph.source[edge]]] -= values[graph.rate_slots[:, edge]]
            values[graph.rate_slots[:, edge]] = 0
        return replace(self, values=values)

    def predict(self, cells: Mapping[str, float], elapsed: ArrayLike | None = None) -> xr.DataArray:
        """Cells by days elapsed and cluster, from new starting counts. Clusters that are not named start empty."""
        start = np.zeros(len(self.graph.clusters))
        for name, count in dict(cells).items():
            check_choice("cluster", as_name(name), self.graph.clusters)
            start[self.graph.clusters.index(as_name(name))] = check_number(f"cells[{name!r}]", count, 0)
        days = self._days_after(elapsed)
        solved = self.seeded(start).solve(days)
        sizes = solved.to_numpy()[:, 0] @ self.graph.membership
        coords = {"elapsed": days - self.start_time, "cluster": self.graph.clusters}
        return xr.DataArray(sizes, coords, list(coords), name="cells", attrs=solved.attrs)

    def seeded(self, cells: Floats) -> "FlowModel":
        """The same rates for one population, which starts with `cells` in each cluster and has no influx.

        Sub-compartments share their cluster's cells as they do at this model's start.
        """
        graph = self.graph
        shares = graph.membership * (self.values[graph.initial_slots[-1], None] + 1e-300)
        values = np.append(self.values[: graph.initial_slots[0, 0]], shares / shares.sum(axis=0) @ cells)
        closed = replace(graph, populations=("cells",), influx="", influx_curve=(), labelling=())
        return replace(self, graph=closed, values=values)

    def edited(self, changes: Mapping[str, float]) -> "FlowModel":
        """The model with some parameters changed. A new "A->B" adds an edge, and a rate of 0 cuts one.

        Net proliferation stays as it is, so a faster exit drains its source.
        """
        old = self.graph
        pairs = {f"{a}->{b}": (a, b) for a in old.compartments for b in old.compartments if a != b}
        added = tuple(pairs[name] for name in changes if name in pairs and pairs[name] not in old.edges)
        graph = replace(old, edges=old.edges + added) if added else old
        values = self.on(graph).values
        lower, upper = natural_limits(graph)
        for name, value in changes.items():
            slots = graph.slots(name)
            values[slots] = check_number(name, value, lower[slots[0]], upper[slots[0]])
        return replace(self, graph=graph, values=values)

    def on(self, graph: Graph) -> "FlowModel":
        """The same values, by name, on another graph. A new edge has a rate of zero."""
        known = dict(zip(self.graph.names, self.values, strict=True))
        return replace(self, graph=graph, values=np.array([known.get(name, 0.0) for name in graph.names]))

    def phase(self, time: float | None) -> int:
        """Which set of rates holds at `time`."""
        return int(np.searchsorted(self.graph.switch_times, np.inf if time is None else time, side="right"))

    def _days_after(self, elapsed: ArrayLike | None) -> Floats:
        return self.checked_days(None if elapsed is None else self.start_time + np.asarray(elapsed, dtype=float))

    def checked_days(self, times: ArrayLike | None) -> Floats:
        """`times` as an array; by default an even grid over the experiment."""
        if times is None:
            return np.linspace(self.start_time, self.end_time, 129)
        days = np.ravel(np.asarray(times, dtype=float))
        check_limit("times", len(days), MAX_TIMES, "Ask for a coarser grid.")
        if not ((days >= self.start_time) & (days <= self.start_time + MAX_DAYS)).all():
            raise InputError(f"Times must lie within {MAX_DAYS:,.0f} days after the start, day {self.start_time:g}.")
        return days


def _stop_attrs(stop: float) -> dict[str, Any]:
    if np.isinf(stop):
        return {}
    note = f"The curves stop at day {stop:.4g}: growth has no bound, and would then pass any animal's number of cells."
    return {"stopped_on": stop, "note": note}


def residence_from_loss(loss: Floats) -> Floats:
    return np.divide(1, loss, out=np.full(loss.shape, np.inf), where=loss > 1e-12)


def natural_limits(graph: Graph, max_rate: float = MAX_RATE) -> tuple[Floats, Floats]:
    """The least and the greatest value of each parameter that make sense."""
    lower = np.zeros(graph.size)
    upper = np.full(graph.size, float(max_rate))
    lower[graph.proliferation_slots] = -max_rate
    lower[graph.logistic_slots[:, 1]] = 1e-9
    upper[graph.logistic_slots[:, 1]] = upper[graph.initial_slots] = np.inf
    if graph.influx:
        lower[graph.supply_slots["influx growth"]] = -max_rate
    for name, most in (("influx", np.inf), ("influx share", 1.0)):
        if name in graph.supply_slots:
            upper[graph.supply_slots[name]] = most
    return lower, upper
