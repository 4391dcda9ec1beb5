"""A flow model with known rates, and what follows from it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core import Floats, InputError, Record, check_choice, check_limit, check_number, listing
from ..io import Table, TableLike, check_roles, read_table
from ..io.entries import as_name
from .graph import MAX_PHASES, Graph, build_graph, read_edges
from .solver import integrate

METHODS = ("default", "paper")
MAX_RATE = 1000.0  # per day
MAX_DAYS = 100_000.0
MAX_TIMES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class FlowModel(Record):
    """Compartments, per-cell rates between them, and their sizes at `start_time`. Time is in days.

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

    def summary(self) -> str:
        return f"{self.graph.summary()}, days {self.start_time:g} to {self.end_time:g}"

    def tables(self) -> dict[str, pd.DataFrame]:
        """The parameters, and the curves that follow from them."""
        parameters = pd.DataFrame({"parameter": self.graph.names, "value": self.values})[self.graph.used]
        return {"parameters": parameters, "curves": self.solve().to_dataframe().reset_index()}

    def __getitem__(self, name: str) -> float:
        """A parameter by name, such as "A->B" or "proliferation A"; without a phase, the last phase's."""
        return float(self.values[self.graph.slots(name)[-1]])

    def solve(self, times: ArrayLike | None = None) -> xr.DataArray:
        """Cells by time, population and compartment."""
        days = self.checked_days(times)
        rising, position = np.unique(days, return_inverse=True)
        sizes = integrate(self.graph, self.values, self.start_time, rising)[0][position]
        coords = {"time": days, **self.graph.axes}
        return xr.DataArray(sizes, coords, list(coords), name="cells", attrs={"units": "cells"})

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
        sizes = integrate(seeded.graph, seeded.values, start, days)[0][:, 0]
        sizes = np.nan_to_num(sizes, posinf=1e300, neginf=0) @ graph.membership
        if method == "paper":
            journeys = days[np.abs(sizes - 1).argmin(axis=0)]
        else:
            journeys = np.full(len(graph.clusters), np.nan)
            for cluster in np.flatnonzero((sizes[1:] >= 1).any(axis=0)):
                step = slice(before := int((sizes[1:, cluster] >= 1).argmax()), before + 2)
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
        return replace(self, values=values).relative_to(self, elapsed)

    def relative_to(
        self, baseline: "FlowModel", elapsed: ArrayLike | None = None, *, ablated: str | Iterable[str] = ()
    ) -> xr.DataArray:
        """Each cluster's size over its size in `baseline`, by days elapsed. It follows the last population."""
        graph = self.graph
        days = self._days_after(elapsed)
        after = self.knocked_out(ablated).solve(days).to_numpy()[:, -1] * ~graph.members(ablated)
        with np.errstate(all="ignore"):
            ratio = (after @ graph.membership) / (baseline.solve(days).to_numpy()[:, -1] @ graph.membership)
        coords = {"elapsed": days - self.start_time, "cluster": graph.clusters}
        return xr.DataArray(ratio, coords, list(coords), name="relative_size")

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
        sizes = self.seeded(start).solve(days).to_numpy()[:, 0] @ self.graph.membership
        coords = {"elapsed": days - self.start_time, "cluster": self.graph.clusters}
        return xr.DataArray(sizes, coords, list(coords), name="cells", attrs={"units": "cells"})

    def seeded(self, cells: Floats) -> "FlowModel":
        """The same rates for one population, which starts with `cells` in each cluster.

        Sub-compartments share their cluster's cells as they do at this model's start.
        """
        graph = self.graph
        shares = graph.membership * (self.values[graph.initial_slots[-1], None] + 1e-300)
        values = np.append(self.values[: graph.initial_slots[0, 0]], shares / shares.sum(axis=0) @ cells)
        return replace(self, graph=replace(graph, populations=("cells",)), values=values)

    def edited(self, changes: Mapping[str, float]) -> "FlowModel":
        """The model with some parameters changed. A new "A->B" adds an edge, and a rate of 0 cuts one.

        Net proliferation stays as it is, so a faster exit drains its source.
        """
        old = self.graph
        pairs = {f"{a}->{b}": (a, b) for a in old.compartments for b in old.compartments if a != b}
        added = tuple(pairs[name] for name in changes if name in pairs and pairs[name] not in old.edges)
        graph = replace(old, edges=old.edges + added) if added else old
        known = dict(zip(old.names, self.values, strict=True))
        values = np.array([known.get(name, 0.0) for name in graph.names])
        lower, upper = natural_limits(graph)
        for name, value in changes.items():
            slots = graph.slots(name)
            values[slots] = check_number(name, value, lower[slots[0]], upper[slots[0]])
        return replace(self, graph=graph, values=values)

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


def residence_from_loss(loss: Floats) -> Floats:
    return np.divide(1, loss, out=np.full(loss.shape, np.inf), where=loss > 1e-12)


def natural_limits(graph: Graph, max_rate: float = MAX_RATE) -> tuple[Floats, Floats]:
    """The least and the greatest value of each parameter that make sense."""
    lower = np.zeros(graph.size)
    upper = np.full(graph.size, float(max_rate))
    lower[graph.proliferation_slots] = -max_rate
    lower[graph.logistic_slots[:, 1]] = 1e-9
    upper[graph.logistic_slots[:, 1]] = upper[graph.initial_slots] = np.inf
    return lower, upper


def flow_model(
    edges: TableLike,
    clusters: TableLike,
    *,
    root: str | None = None,
    logistic: ArrayLike | None = None,
    switch_times: Sequence[float] = (),
    start_time: float = 0.0,
    end_time: float | None = None,
    columns: dict[str, str] | None = None,
) -> FlowModel:
    """A model from known rates.

    `edges` has source, target and rate. `clusters` has cluster, net_proliferation, and the starting sizes
    labelled0, unlabelled0 or both; an `observed_as` column groups sub-compartments. `logistic` is the root
    cluster's (rate, capacity). With `switch_times`, give rate_phase1, rate_phase2, ..., likewise for
    net_proliferation, and one logistic pair a phase.

    >>> edges = {"source": ["S"], "target": ["P"], "rate": [0.1]}
    >>> clusters = {"cluster": ["S", "P"], "net_proliferation": [0.1, -0.5], "labelled0": [100, 0]}
    >>> flow_model(edges, clusters).solve([50]).sel(compartment="P").round(1).item()
    20.0
    """
    per_phase = [f"{role}_phase{phase + 1}" for role in ("rate", "net_proliferation") for phase in range(MAX_PHASES)]
    check_roles(columns, ["source", "target", "rate", "cluster", "net_proliferation", *per_phase])
    links, pairs = read_edges(edges, columns)
    table = read_table(clusters, label="clusters")
    names = table.names(table.name_column("cluster", "compartment", columns=columns), unique=True).tolist()
    grouping = table.find("observed_as")
    seen_as = table.names(grouping).tolist() if grouping else names
    hidden = {seen: [n for n, s in zip(names, seen_as, strict=True) if s == seen] for seen in seen_as}
    starts = {name: table.find(f"{name}0", name) for name in ("labelled", "unlabelled")}
    populations = {name: column for name, column in starts.items() if column}
    if not populations:
        raise table.error(f"there is no column 'labelled0' or 'unlabelled0' among {listing(table.columns, 8)}.")
    options: dict[str, Any] = {"root": root, "hidden": hidden, "switch_times": switch_times}
    graph = build_graph(links, pairs, seen_as, populations=[*populations], logistic=logistic is not None, **options)
    start_time = check_number("start_time", start_time)
    end_time = start_time + 365 if end_time is None else end_time
    end_time = check_number("end_time", end_time, start_time, start_time + MAX_DAYS, above=True)

    rows = [names.index(name) for name in graph.compartments]
    edge_rows = [pairs.index(e) for e in graph.edges]
    values = np.ones(graph.size)
    phases = len(graph.switch_times) + 1
    values[graph.rate_slots] = _by_phase(links, "rate", phases, columns)[:, edge_rows]
    values[graph.proliferation_slots] = _by_phase(table, "net_proliferation", phases, columns)[:, rows]
    values[graph.initial_slots] = [table.numbers(column)[rows] for column in populations.values()]
    if logistic is not None:
        if np.shape(logistic) not in ((2,), (phases, 2)):
            raise InputError("logistic must be (rate, capacity), or one such pair for each phase.")
        values[graph.logistic_slots] = logistic
    for name, value, low, high in zip(graph.names, values, *natural_limits(graph), strict=True):
        check_number(name, value, low, high)
    return FlowModel(graph, values, start_time, end_time)


def _by_phase(table: Table, role: str, phases: int, columns: dict[str, str] | None) -> Floats:
    phased = phases > 1 and any(re.search(r"phase\W*1$", name, re.IGNORECASE) for name in table.columns)
    roles = [f"{role}_phase{phase + 1}" if phased else role for phase in range(phases)]
    return np.array([table.rates(table.column(name, columns=columns), "day") for name in roles])
