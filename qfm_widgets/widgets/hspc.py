"""The flow of cells through a tissue."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import hspc
from ..charts.hspc import layout
from ..charts.hspc.estimates import model_of
from ..core import InputError
from ..hspc import ChangeSearch, FlowFit, FlowModel, TrajectoryFit
from ..io import TableLike, read_table
from .base import AnalysisWidget
from .controls import action, button, checklist, choice, setting, slider, sliders
from .hspc_edits import (
    changed_rates,
    chosen_edge,
    clusters_of,
    edited_model,
    fit_in,
    focus,
    is_unsized,
    model_in,
    pace,
    rate_sliders,
    rates_of,
)
from .hspc_views import compare_view, fit_view, flow_view, is_profiled, next_view, refits, trajectory_view, what_if_view
from .rules import Values
from .state import State
from .view import View

FLOW = "Flow"
WHAT_IF = "What if"
FIT = "Fit"
NEXT = "What next"
COMPARE = "Compare"
TRAJECTORY = "Trajectory"


def _one_of(*kinds: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kinds):
            wanted = " or a ".join(kind.__name__ for kind in kinds)
            raise InputError(f"This takes a {wanted}, not a {type(value).__name__}.")
        return value

    return check


def _read_labels(labels: Any) -> dict[str, str]:
    return {str(name): str(label) for name, label in _one_of(Mapping)(labels).items()}


def _read_positions(source: TableLike) -> dict[str, list[Any]]:
    """As plain lists, which a saved widget and the Python call can hold."""
    table = read_table(source, label="positions")
    clusters = table.names(table.column("cluster", "compartment"), unique=True)
    return {"cluster": list(map(str, clusters)), **{axis: table.numbers(table.column(axis)).tolist() for axis in "xy"}}


class HspcWidget(AnalysisWidget):
    """How fast do cells flow from stem cells to their descendants? A flow graph to explore, change and compare.

    Edits leave `result` alone until `refit()`.

    Parameters
    ----------
    counts : table or result, optional
        Counts or fractions as `qw.hspc.fit` takes them, or any result of `qw.hspc`. By default, a simulated example.
    edges : table or list of pairs, optional
        The graph, as `qw.hspc.fit` takes it.
    **options
        Options of `qw.hspc.fit`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : FlowFit, FlowModel, ChangeSearch or TrajectoryFit
        What the widget opened on, or the last refit.
    scenario : FlowModel
        The model with the present edits and ablations.

    Examples
    --------
    >>> w = HspcWidget()
    >>> w.rates = {"MEP->Erythroid": 1.0}
    >>> w.scenario["MEP->Erythroid"]
    1.0
    """

    word = "hspc"
    shows = (FlowFit, FlowModel, ChangeSearch, TrajectoryFit)
    tabs = (FLOW, WHAT_IF, FIT, NEXT, COMPARE, TRAJECTORY)
    main_slider = "time"

    other = setting(None, _one_of(FlowFit, FlowModel), effect="draw", help="A second condition, for the Compare tab.")
    trajectory = setting(None, _one_of(TrajectoryFit), effect="draw", help="A result of `qw.hspc.fit_trajectory`.")
    positions = setting(None, _read_positions, effect="draw", help="A table of cluster, x and y, to place the discs.")
    labels = setting({}, _read_labels, effect="draw", help="Cell types to show beside the names: {'7': 'Meg'}.")
    rates_before_cut = setting({}, effect="draw", saved=False)

    time = slider("Day", 0.0, 0, 1, play=True, effect="draw", tabs=[FLOW, WHAT_IF, COMPARE])
    source = choice("Edge from", effect="draw", tabs=[WHAT_IF])
    target = choice("to", effect="draw", tabs=[WHAT_IF])

    @button("Add edge", tabs=[WHAT_IF])
    def add_edge(self, state: State) -> Values:
        """Add the chosen edge, at the rate that it had before it was cut or at a tenth of its source's other exits."""
        model = edited_model(state)
        name = chosen_edge(state)
        if name in model.graph.names and model[name] > 0:
            raise InputError("That edge is there already. Move its slider, or choose other ends.")
        exits = sum(model[f"{a}->{b}"] for a, b in model.graph.edges if a == state.source)
        rates = state.rates_before_cut.get(name) or {name: 0.1 * exits or pace(model)}
        return {"rates": {**state.rates, **rates}, "selection": clusters_of(model, state.source)}

    @button("Cut edge", tabs=[WHAT_IF])
    def cut_edge(self, state: State) -> Values:
        """Set the chosen edge's rate to zero."""
        graph = edited_model(state).graph
        edge = chosen_edge(state)
        names = {edge}
        if (state.source, state.target) in graph.edges:
            names |= {graph.names[slot] for slot in graph.slots(edge)}
        before = {name: rate for name, rate in state.rates.items() if name in names and rate > 0}
        if not before:
            raise InputError(f"There is no edge from {state.source!r} to {state.target!r}.")
        return {
            "rates": {**state.rates, **dict.fromkeys(before, 0.0)},
            "rates_before_cut": {**state.rates_before_cut, edge: before},
        }

    @action("Refit", tabs=[WHAT_IF], uses=["rates"], cumulative=True)
    def refit(self, state: State) -> FlowFit:
        """Fit the counts again on the edited graph."""
        return hspc.refit(fit_in(state), changed_rates(state))

    @button("Reset", tabs=[WHAT_IF])
    def reset(self, state: State) -> Values:
        """Go back to the graph and the rates as they were before any edit or refit."""
        before = [milestone.previous for milestone in refits(state) if milestone.previous]
        result = before[0].result if before else state.result
        return {"result": result, "rates": rates_of(model_in(replace(state, result=result))), "ablated": []}

    ablated = checklist("Ablate", effect="draw", tabs=[WHAT_IF], help="A lasting knock-out from the first day.")
    rates = sliders("Rates a day", effect="draw", tabs=[WHAT_IF])

    @action("Profile the intervals", tabs=[FIT], cumulative=True)
    def profile(self, state: State) -> FlowFit:
        """Take the intervals from the likelihood's profile: slower, and more exact where the data are weak."""
        return hspc.profile(fit_in(state))

    @action("Bootstrap the bands", tabs=[FIT], cumulative=True)
    def bootstrap(self, state: State) -> FlowFit:
        """Take the curves' bands from refits to resampled data."""
        return hspc.bootstrap(fit_in(state))

    def __init__(self, counts: TableLike = None, edges: TableLike = None, **options: Any) -> None:
        super().__init__(counts, edges, **options)

    @property
    def scenario(self) -> FlowModel:
        """The model with the present edits and ablations."""
        state = self.state()
        return edited_model(state).knocked_out(state.ablated)

    def adopt(self, result: Any) -> dict[str, Any]:
        if isinstance(result, TrajectoryFit):
            return {"tab": TRAJECTORY}
        model = model_of(result.model if isinstance(result, ChangeSearch) else result)
        source, target = model.graph.edges[int(np.argmax(model.graph.in_root[model.graph.source]))]
        time = float(f"{0.75 * model.start_time + 0.25 * model.end_time:.6g}")
        time = round(time) if model.end_time - model.start_time >= 40 else time
        values: dict[str, Any] = {
            "time": time,
            "rates": rates_of(model),
            "ablated": [],
            "source": source,
            "target": target,
        }
        return values | ({"tab": COMPARE} if isinstance(result, ChangeSearch) else {})

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        needs_fit: dict[str, dict[str, Any]] = {name: {"hidden": True} for name in ("refit", "profile", "bootstrap")}
        if isinstance(state.result, TrajectoryFit):
            names = ("time", "source", "target", "add_edge", "cut_edge", "reset", "ablated", "rates")
            return needs_fit | {name: {"hidden": True} for name in names}
        model = model_in(state)
        graph = model.graph
        span = model.end_time - model.start_time
        compartments = [graph.compartments[index] for index in graph.reached]
        if isinstance(state.result, FlowFit):
            needs_fit = _reasons_against(state)
        controls: dict[str, Any] = needs_fit | {
            "time": {"low": model.start_time, "high": model.end_time, "step": 1 if span >= 40 else None},
            **{name: {"options": compartments} for name in ("source", "target", "ablated")},
            "rates": {
                "items": rate_sliders(state),
                "label": f"Rates a day of {focus(state)} (click a disc for others)",
            },
        }
        if is_unsized(state.result):
            for name in ("source", "target", "add_edge", "cut_edge", "refit", "reset", "ablated", "rates"):
                controls[name] = controls.get(name, {}) | {"hidden": True}
        return controls

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "rates":
            edited_model(state.with_values({name: value}))  # refuses unknown names and negative rates
        if name == "positions" and value is not None:
            layout.embedded(model_in(state).graph, value)  # refuses a table that lacks a cluster
        return {name: value}

    def draw(self, state: State) -> View:
        if state.tab == TRAJECTORY:
            return trajectory_view(state)
        if isinstance(state.result, TrajectoryFit):
            return View([], notes=["This tab needs a flow graph. Open the widget on a result of hspc.fit."])
        views = {FLOW: flow_view, WHAT_IF: what_if_view, FIT: fit_view, NEXT: next_view, COMPARE: compare_view}
        return views[state.tab](state, self.memo)


def _reasons_against(state: State) -> dict[str, dict[str, Any]]:
    """Why each of the buttons that need a fit would do nothing."""
    fit = state.result
    return {
        "refit": {"disabled": bool(state.ablated) and "The counts were taken without an ablation. Untick it to refit."},
        "profile": {"disabled": is_profiled(fit) and "The intervals are profiled already."},
        "bootstrap": {"disabled": fit.draws is not None and "The bands are bootstrapped already."},
    }
