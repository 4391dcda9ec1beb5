"""The flow of cells through a tissue."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import traitlets

from .. import hspc
from ..charts.hspc import courses, estimates, layout
from ..charts.hspc.estimates import Flows, model_of
from ..charts.hspc.graph import GraphStyle, flow_graph
from ..charts.hspc.trajectory import trajectory_panels
from ..core import InputError, listing
from ..hspc import ChangeSearch, FlowFit, FlowModel, TrajectoryFit
from .base import AnalysisWidget
from .controls import action, checklist, choice, slider, sliders
from .view import State, View

FLOW, WHAT_IF, FIT, COMPARE, TRAJECTORY = "Flow", "What if", "Fit", "Compare", "Trajectory"


class HspcWidget(AnalysisWidget):
    """Explore a flow graph, change it, and set it beside another; or look along a trajectory.

    It opens on the arguments of `hspc.fit`, or on any result of `hspc`. `other` is a second condition,
    `trajectory` a `TrajectoryFit`, and `positions` a table of cluster, x and y. Edits leave `result` alone
    until `refit()`; `scenario` is the edited model.

    >>> w = HspcWidget()
    >>> w.rates = {**w.rates, "MEP->Erythroid": 1.0}
    >>> w.scenario["MEP->Erythroid"]
    1.0
    """

    word = "hspc"
    shows = (FlowFit, FlowModel, ChangeSearch, TrajectoryFit)
    tabs = (FLOW, WHAT_IF, FIT, COMPARE, TRAJECTORY)
    main_slider = "time"

    other = traitlets.Union(
        [traitlets.Instance(FlowFit), traitlets.Instance(FlowModel)], allow_none=True, default_value=None
    ).tag(effect="draw")
    trajectory = traitlets.Instance(TrajectoryFit, allow_none=True).tag(effect="draw")
    positions = traitlets.Any(None, allow_none=True).tag(effect="draw")

    time = slider("Day", None, 0, 1, play=True, effect="draw", tabs=[FLOW, WHAT_IF, COMPARE])
    source = choice("Edge from", effect="draw", tabs=[WHAT_IF])
    target = choice("to", effect="draw", tabs=[WHAT_IF])

    @action("Add edge", tabs=[WHAT_IF], help="Give the edge a tenth of its source's other exits.")
    def add_edge(self, state: State) -> dict[str, Any]:
        model, name = _scenario(state), _chosen_edge(state)
        if name in model.graph.names and model[name] > 0:
            raise InputError("That edge is there already. Move its slider, or choose other ends.")
        exits = sum(model[f"{a}->{b}"] for a, b in model.graph.edges if a == state.source)
        return {
            "rates": {**state.rates, name: 0.1 * exits or _pace(model)},
            "selection": _clusters(model, state.source),
        }

    @action("Cut edge", tabs=[WHAT_IF])
    def cut_edge(self, state: State) -> dict[str, Any]:
        graph = _scenario(state).graph
        if (state.source, state.target) not in graph.edges:
            raise InputError(f"There is no edge from {state.source!r} to {state.target!r}.")
        names = {graph.names[slot] for slot in graph.slots(_chosen_edge(state))} & {*_rates(_model(state))}
        return {"rates": {**state.rates, **dict.fromkeys(names or [_chosen_edge(state)], 0.0)}}

    @action("Refit", tabs=[WHAT_IF], help="Fit the counts again on the edited graph.")
    def refit(self, state: State) -> dict[str, Any]:
        before = _fit(state)
        result = hspc.refit(before, _changes(state))
        self._refitted = (result, before.aicc)
        return {"result": result, "rates": _rates(result.model)}

    @action("Reset", tabs=[WHAT_IF])
    def reset(self, state: State) -> dict[str, Any]:
        return {"rates": _rates(_model(state)), "ablated": []}

    ablated = checklist("Ablate", effect="draw", tabs=[WHAT_IF], help="A lasting knock-out from the first day.")
    rates = sliders("Rates a day", effect="draw", tabs=[WHAT_IF])

    @action("Profile the intervals", tabs=[FIT], help="Slower, and more exact where the data are weak.")
    def profile(self, state: State) -> dict[str, Any]:
        return {"result": hspc.profile(_fit(state))}

    @action("Bootstrap the bands", tabs=[FIT])
    def bootstrap(self, state: State) -> dict[str, Any]:
        return {"result": hspc.bootstrap(_fit(state))}

    _refitted: tuple[FlowFit | None, float] = (None, np.nan)  # the last refit, and the AICc before it

    @property
    def scenario(self) -> FlowModel:
        """The model with the present edits and ablations."""
        state = self.state()
        return _scenario(state).knocked_out(state.ablated)

    def adopt(self, result: Any) -> dict[str, Any]:
        if isinstance(result, TrajectoryFit):
            return {"tab": TRAJECTORY}
        model = _model(State(result, {}))
        source, target = model.graph.edges[int(np.argmax(model.graph.in_root[model.graph.source]))]
        time = float(f"{0.75 * model.start_time + 0.25 * model.end_time:.6g}")
        time = round(time) if model.end_time - model.start_time >= 40 else time
        values: dict[str, Any] = {
            "time": time,
            "rates": _rates(model),
            "ablated": [],
            "source": source,
            "target": target,
        }
        return values | ({"tab": COMPARE} if isinstance(result, ChangeSearch) else {})

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        needs_fit = {
            name: {"hidden": not isinstance(state.result, FlowFit)} for name in ("refit", "profile", "bootstrap")
        }
        if isinstance(state.result, TrajectoryFit):
            names = ("time", "source", "target", "add_edge", "cut_edge", "reset", "ablated", "rates")
            return needs_fit | {name: {"hidden": True} for name in names}
        model = _model(state)
        graph, span = model.graph, model.end_time - model.start_time
        compartments = [graph.compartments[index] for index in graph.reached]
        return needs_fit | {
            "time": {"low": model.start_time, "high": model.end_time, "step": 1 if span >= 40 else None},
            **{name: {"options": compartments} for name in ("source", "target", "ablated")},
            "rates": {
                "items": _rate_sliders(state),
                "label": f"Rates a day of {_focus(state)} (click a disc for others)",
            },
        }

    def draw(self, state: State) -> View:
        if state.tab == TRAJECTORY:
            return self._trajectory(state)
        if isinstance(state.result, TrajectoryFit):
            return View([], notes=["This tab needs a flow graph. Open the widget on a result of hspc.fit."])
        return {FLOW: self._flow, WHAT_IF: self._what_if, FIT: self._fit, COMPARE: self._compare}[state.tab](state)

    def _style(self, state: State, *others: FlowModel) -> GraphStyle:
        model, given = _model(state), state.positions

        def place() -> np.ndarray:
            return layout.layered(model.graph) if given is None else layout.embedded(model.graph, given)

        places = self.memo("places", [model.graph, given], place)
        return self.memo("style", [places, model, *others], lambda: GraphStyle.of(places, model, *others))

    def _courses(self, state: State) -> Any:
        return self.memo("courses", [state.result], lambda: courses.course_tables(_flow(state)))

    def _flow(self, state: State) -> View:
        flow, style = _flow(state), self._style(state)
        graph = flow_graph("Flow graph", model_of(flow), state.time, style, doubtful=_doubtful(flow, state.time))
        course = courses.time_course(self._courses(state), _default_cluster(state), state.time, style.height)
        charts = (estimates.journey_times, estimates.residence_times)
        return View([graph, course, *self.memo("times", [flow], lambda: [draw({"": flow}) for draw in charts])])

    def _what_if(self, state: State) -> View:
        baseline, style, edited = _model(state), self._style(state), _scenario(state)
        model, gone = edited.knocked_out(state.ablated), edited.graph.members(state.ablated)

        ratios = edited.relative_to(baseline, courses.drawn_days(baseline) - baseline.start_time, ablated=state.ablated)
        panels = [
            flow_graph("Edited graph", model, state.time, style, baseline=baseline, gone=gone),
            courses.effect(ratios, baseline.start_time, state.time, style.height),
        ]
        changed = _changes(state) or state.ablated
        notes = [] if changed else ["Nothing is changed yet. Move a rate, add or cut an edge, or ablate a compartment."]
        runaway = np.isinf(edited.residence_times().values) & np.isfinite(baseline.residence_times().values)
        if names := np.compress(runaway & ~gone, edited.graph.compartments).tolist():
            notes.append(f"{listing(names)} now gains more cells by division than it loses, and grows without limit.")
        refitted, before = self._refitted
        if refitted and refitted is state.result:
            notes.append(f"The refit moved AICc by {refitted.aicc - before:+.1f}. Lower is better; 10 is decisive.")
        return View(panels, notes=notes)

    def _fit(self, state: State) -> View:
        flow = _flow(state)
        if not isinstance(flow, FlowFit):
            return View([estimates.rates({"": flow}, 1.0)], notes=["These rates come with no intervals."])
        source = flow.estimates.attrs.get("intervals", "curvature")
        summary = (
            f"χ² {flow.chi2:,.1f} on {flow.freedom} degrees of freedom, AICc {flow.aicc:,.1f}; intervals by {source}"
        )
        return View(
            [estimates.rates({"": flow}, 1.0), courses.all_courses(self._courses(state), flow.model.graph)], summary
        )

    def _compare(self, state: State) -> View:
        result, other = state.result, state.other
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
        graphs = [
            flow_graph(
                name.capitalize(), model_of(flow), state.time, style, doubtful=_doubtful(flow, state.time), span=0.5
            )
            for name, flow in flows.items()
        ]

        def tables() -> Any:
            last = (
                estimates.best_models(result) if isinstance(result, ChangeSearch) else estimates.residence_times(flows)
            )
            return [estimates.rates(flows), last]

        return View([*graphs, *self.memo("compared", [*flows.values()], tables)])

    def _trajectory(self, state: State) -> View:
        fit = state.result if isinstance(state.result, TrajectoryFit) else state.trajectory
        if fit is None and not _is_example(state.result):
            return View([], notes=["Set w.trajectory to a result of hspc.fit_trajectory to see it here."])
        fit = fit or hspc.example_trajectory()
        summary = f"{fit.summary()}; smoothing {fit.smoothing:g}"
        return View(trajectory_panels(fit), summary, () if fit is state.result else fit.notes)


def _is_example(result: Any) -> bool:
    """Only the example's counts have a ready-made second condition and trajectory."""
    return isinstance(result, FlowFit) and result.simulated and result.counts.equals(hspc.example().counts)


def _flow(state: State) -> FlowFit | FlowModel:
    return state.result.model if isinstance(state.result, ChangeSearch) else state.result


def _model(state: State) -> FlowModel:
    if isinstance(state.result, TrajectoryFit):
        raise InputError("This needs a flow graph, and the widget shows a trajectory.")
    return model_of(_flow(state))


def _fit(state: State) -> FlowFit:
    if not isinstance(state.result, FlowFit):
        raise InputError("This needs counts. Open the widget on a result of hspc.fit.")
    return state.result


def _rates(model: FlowModel) -> dict[str, float]:
    graph = model.graph
    slots = np.hstack([graph.rate_slots, graph.proliferation_slots]).ravel()
    return {graph.names[slot]: float(model.values[slot]) for slot in slots[graph.used[slots]]}


def _changes(state: State) -> dict[str, float]:
    fitted = _rates(_model(state))
    return {name: value for name, value in state.rates.items() if value != fitted.get(name, 0.0)}


def _scenario(state: State) -> FlowModel:
    return _model(state).edited(_changes(state))


def _chosen_edge(state: State) -> str:
    if state.source == state.target:
        raise InputError("An edge needs two different compartments.")
    return f"{state.source}->{state.target}"


def _pace(model: FlowModel) -> float:
    return 2 / (model.end_time - model.start_time)


def _clusters(model: FlowModel, compartment: str) -> list[str]:
    return [model.graph.observed_as[model.graph.compartments.index(compartment)]]


def _default_cluster(state: State) -> str:
    graph = _model(state).graph
    return graph.observed_as[graph.reached[min(int(graph.in_root.sum()), len(graph.reached) - 1)]]


def _focus(state: State) -> str:
    return next(
        (name for name in state.selection[::-1] if name in _model(state).graph.clusters), _default_cluster(state)
    )


def _rate_sliders(state: State) -> dict[str, dict[str, Any]]:
    """A slider for every rate and for the edge about to be added; those of the selected cluster are shown."""
    model = _model(state)
    graph, fitted = model.graph, _rates(model)
    own = [name for name, seen in zip(graph.compartments, graph.observed_as, strict=True) if seen == _focus(state)]
    shown = {f"proliferation {name}" for name in own} | {f"{a}->{b}" for a in own for b in graph.compartments}
    items = {}
    for name in {**fitted, **state.rates, f"{state.source}->{state.target}": 0}:
        reach = float(f"{max(3 * abs(fitted.get(name, 0)), 5 * _pace(model)):.1g}")
        items[name] = {
            "label": name.replace("->", " → "),
            "low": -reach if name.startswith("proliferation ") else 0,
            "high": reach,
            "hidden": name.partition(" phase ")[0] not in shown or name not in {**fitted, **state.rates},
        }
    return items


def _doubtful(flow: FlowFit | FlowModel, time: float) -> Any:
    if not isinstance(flow, FlowFit):
        return False
    return ~flow.estimates["determined"].to_numpy()[flow.model.graph.rate_slots[flow.model.phase(time)]]
