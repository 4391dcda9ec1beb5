"""The flow of cells through a tissue."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import hspc
from ..charts.hspc import courses, estimates, layout
from ..charts.hspc.estimates import Flows, model_of
from ..charts.hspc.graph import GraphStyle, flow_graph
from ..charts.hspc.trajectory import trajectory_panels
from ..core import Floats, InputError, Note, caution, listing, remark
from ..hspc import ChangeSearch, FlowFit, FlowModel, TrajectoryFit
from ..io import TableLike, read_table
from .base import AnalysisWidget
from .controls import action, button, checklist, choice, setting, slider, sliders
from .hspc_edits import (
    changed_rates,
    chosen_edge,
    clusters_of,
    default_cluster,
    edited_model,
    fit_in,
    flow_in,
    focus,
    model_in,
    pace,
    rate_sliders,
    rates_of,
)
from .rules import Values
from .state import Milestone, State
from .view import View

FLOW = "Flow"
WHAT_IF = "What if"
FIT = "Fit"
COMPARE = "Compare"
TRAJECTORY = "Trajectory"
_MOST_CELLS = 1e18  # a whale has about 1e17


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
        Counts as `qw.hspc.fit` takes them, or any result of `qw.hspc`. By default, a simulated example.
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
    tabs = (FLOW, WHAT_IF, FIT, COMPARE, TRAJECTORY)
    main_slider = "time"

    other = setting(None, _one_of(FlowFit, FlowModel), effect="draw", help="A second condition, for the Compare tab.")
    trajectory = setting(None, _one_of(TrajectoryFit), effect="draw", help="A result of `qw.hspc.fit_trajectory`.")
    positions = setting(None, _read_positions, effect="draw", help="A table of cluster, x and y, to place the discs.")
    labels = setting({}, _read_labels, effect="draw", help="Words to show beside clusters' names: {'7': 'Meg'}.")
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
        before = [milestone.previous for milestone in _refits(state) if milestone.previous]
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
        return needs_fit | {
            "time": {"low": model.start_time, "high": model.end_time, "step": 1 if span >= 40 else None},
            **{name: {"options": compartments} for name in ("source", "target", "ablated")},
            "rates": {
                "items": rate_sliders(state),
                "label": f"Rates a day of {focus(state)} (click a disc for others)",
            },
        }

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "rates":
            edited_model(state.with_values({name: value}))  # refuses unknown names and negative rates
        if name == "positions" and value is not None:
            layout.embedded(model_in(state).graph, value)  # refuses a table that lacks a cluster
        return {name: value}

    def draw(self, state: State) -> View:
        if state.tab == TRAJECTORY:
            return self._trajectory(state)
        if isinstance(state.result, TrajectoryFit):
            return View([], notes=["This tab needs a flow graph. Open the widget on a result of hspc.fit."])
        return {FLOW: self._flow, WHAT_IF: self._what_if, FIT: self._fit, COMPARE: self._compare}[state.tab](state)

    def _style(self, state: State, *others: FlowModel) -> GraphStyle:
        model = model_in(state)
        given = state.positions

        def place() -> np.ndarray:
            return layout.layered(model.graph) if given is None else layout.embedded(model.graph, given)

        places = self.memo("places", [model.graph, given], place)
        style = self.memo("style", [places, model, *others], lambda: GraphStyle.of(places, model, *others))
        return replace(style, labels={name: f"{name} {label}" for name, label in state.labels.items()})

    def _courses(self, state: State) -> Any:
        return self.memo("courses", [state.result], lambda: courses.course_tables(flow_in(state)))

    def _flow(self, state: State) -> View:
        flow = flow_in(state)
        style = self._style(state)
        graph = flow_graph("Flow graph", model_of(flow), state.time, style, doubtful=_doubtful(flow, state.time))
        course = courses.time_course(self._courses(state), default_cluster(state), state.time, style.height)
        charts = (estimates.journey_times, estimates.residence_times)
        return View([graph, course, *self.memo("times", [flow], lambda: [draw({"": flow}) for draw in charts])])

    def _what_if(self, state: State) -> View:
        baseline = model_in(state)
        style = self._style(state)
        edited = edited_model(state)
        model = edited.knocked_out(state.ablated)
        gone = edited.graph.members(state.ablated)

        days = courses.drawn_days(baseline)
        last_day = _last_sound_day(model, days)
        if last_day < days[-1]:
            days = np.linspace(days[0], last_day, len(days))
        day = min(state.time, last_day)
        ratios = edited.relative_to(baseline, days - baseline.start_time, ablated=state.ablated)
        panels = [
            flow_graph("Edited graph", model, day, style, baseline=baseline, gone=gone),
            courses.effect(ratios, baseline.start_time, day, style.height, style.labels),
        ]
        changed = changed_rates(state) or state.ablated
        notes: list[str] = (
            [] if changed else ["Nothing is changed yet. Move a rate, add or cut an edge, or ablate a compartment."]
        )
        runaway = np.isinf(edited.residence_times().values) & np.isfinite(baseline.residence_times().values)
        if names := np.compress(runaway & ~gone, edited.graph.compartments).tolist():
            growth = f"Division now outweighs loss in {listing(names)}, which grows without limit."
            notes.append(caution("runaway", growth))
        if last_day < courses.drawn_days(baseline)[-1]:
            end = f"The pictures stop at day {last_day:.3g}: after it the model has more cells than any animal."
            notes.append(caution("runaway", end))

        def tables() -> dict[str, pd.DataFrame]:
            effects = ratios.to_dataframe().reset_index()
            return {"effects": effects, "parameters": model.tables()["parameters"]}

        return View(panels, notes=[*notes, *_on_refit(state)], tables=tables)

    def _fit(self, state: State) -> View:
        flow = flow_in(state)
        if not isinstance(flow, FlowFit):
            return View([estimates.rates({"": flow}, 1.0)], notes=["These rates come with no intervals."])
        source = flow.estimates.attrs.get("intervals", "curvature")
        summary = (
            f"χ² {flow.chi2:,.1f} on {flow.freedom} degrees of freedom, AICc {flow.aicc:,.1f}; intervals by {source}"
        )
        if flow.draws is not None:
            summary += f", bands from {len(flow.draws)} bootstrap refits"
        return View(
            [estimates.rates({"": flow}, 1.0), courses.all_courses(self._courses(state), flow.model.graph)], summary
        )

    def _compare(self, state: State) -> View:
        result = state.result
        other = state.other
        flows: Flows
        if isinstance(result, ChangeSearch):
            flows = {"baseline": result.baseline, "perturbed": result.model}
        elif other is not None:
            flows = {"this condition": result, "other condition": other}
        elif _is_example(result):
            flows = {"steady state": result, "inflamed (simulated)": hspc.example(inflamed=True)}
        else:
            return View([], notes=["Set w.other to the fit of a second condition to see both side by side."])
        models = [model_of(flow) for flow in flows.values()]
        if models[0].graph.compartments != models[1].graph.compartments:
            return View([], notes=["w.other must have the same compartments as the result."])
        style = self._style(state, *models)
        first_day = max(model.start_time for model in models)
        last_day = min(model.end_time for model in models)
        day = float(np.clip(state.time, first_day, last_day))  # one that both conditions reach
        graphs = [
            flow_graph(name.capitalize(), model_of(flow), day, style, doubtful=_doubtful(flow, day), span=0.5)
            for name, flow in flows.items()
        ]

        def tables() -> Any:
            last = (
                estimates.best_models(result) if isinstance(result, ChangeSearch) else estimates.residence_times(flows)
            )
            return [estimates.rates(flows), last]

        def csv_tables() -> dict[str, pd.DataFrame]:
            return {f"{name}, {title}": table for name, flow in flows.items() for title, table in flow.tables().items()}

        panels = [*graphs, *self.memo("compared", [*flows.values()], tables)]
        if isinstance(result, ChangeSearch):
            return View(panels)
        name, second = list(flows.items())[-1]
        return View(
            panels, notes=[note.about(name.capitalize()) for note in getattr(second, "notes", ())], tables=csv_tables
        )

    def _trajectory(self, state: State) -> View:
        fit = state.result if isinstance(state.result, TrajectoryFit) else state.trajectory
        if fit is None and not _is_example(state.result):
            return View([], notes=["Set w.trajectory to a result of hspc.fit_trajectory to see it here."])
        fit = fit or hspc.example_trajectory()
        summary = f"{fit.summary()}; smoothing {fit.smoothing:g}"
        return View(trajectory_panels(fit), summary, about=fit)


def _last_sound_day(model: FlowModel, days: Floats) -> float:
    """The last of the days before a compartment passes `_MOST_CELLS`, but never the first."""
    is_sound = (model.solve(days) < _MOST_CELLS).all(["population", "compartment"]).to_numpy()
    return float(days[-1] if is_sound.all() else days[max(int(np.argmin(is_sound)) - 1, 1)])


def _refits(state: State) -> list[Milestone]:
    return [milestone for milestone in state.milestone.chain() if milestone.action is HspcWidget.refit]


def _on_refit(state: State) -> list[Note]:
    before = _refits(state)[-1].previous if _refits(state) else None
    if before is None:
        return []
    change = state.result.aicc - before.result.aicc
    notes = [remark("refit", f"The refit moved AICc by {change:+.1f}. Lower is better; 10 is decisive.")]
    if _is_profiled(before.result) or before.result.draws is not None:
        lost = "The profile or bootstrap from before the refit does not hold for it. Reset goes back to the first fit."
        notes.append(remark("refit", lost))
    return notes


def _is_profiled(fit: FlowFit) -> bool:
    return fit.estimates.attrs.get("intervals") == "profile likelihood"


def _reasons_against(state: State) -> dict[str, dict[str, Any]]:
    """Why each of the buttons that need a fit would do nothing."""
    fit = state.result
    return {
        "refit": {"disabled": bool(state.ablated) and "The counts were taken without an ablation. Untick it to refit."},
        "profile": {"disabled": _is_profiled(fit) and "The intervals are profiled already."},
        "bootstrap": {"disabled": fit.draws is not None and "The bands are bootstrapped already."},
    }


def _is_example(result: Any) -> bool:
    """Only the example's counts have a ready-made second condition and trajectory."""
    return isinstance(result, FlowFit) and result.simulated and result.counts.equals(hspc.example().counts)


def _doubtful(flow: FlowFit | FlowModel, time: float) -> Any:
    if not isinstance(flow, FlowFit):
        return False
    return ~flow.estimates["determined"].to_numpy()[flow.model.graph.rate_slots[flow.model.phase(time)]]
