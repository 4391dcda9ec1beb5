"""What each tab of the HSPC widget shows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import hspc
from ..charts.hspc import courses, estimates, layout
from ..charts.hspc.estimates import Flows, model_of
from ..charts.hspc.graph import GraphStyle, flow_graph
from ..charts.hspc.trajectory import trajectory_panels
from ..charts.panel import Panel
from ..core import Note, caution, listing, remark
from ..hspc import ChangeSearch, FlowFit, FlowModel, TrajectoryFit
from ..hspc.course import holds_shares
from .hspc_edits import (
    changed_rates,
    default_cluster,
    edited_model,
    flow_in,
    is_unsized,
    model_in,
)
from .state import Milestone, State
from .view import View

Memo = Callable[..., Any]  # the widget's `memo`

_MOST_SEARCHED = 12  # compartments; the edges of more take too long to try while a tab opens
_NEEDS_SIZES = "This needs pool sizes, since fractions alone fix only turnover. Fit again with sizes= or with totals."


def _style(state: State, memo: Memo, *others: FlowModel) -> GraphStyle:
    model = model_in(state)
    given = state.positions

    def place() -> np.ndarray:
        return layout.layered(model.graph) if given is None else layout.embedded(model.graph, given)

    places = memo("places", [model.graph, given], place)
    style = memo("style", [places, model, *others], lambda: GraphStyle.of(places, model, *others))
    return replace(style, labels=_labels(state))


def _labels(state: State) -> dict[str, str]:
    """Each name with its cell type: the user's, or else the model's. A cluster has the one type of all its parts."""
    model = model_in(state)
    cell_types = dict(model.labels)
    for cluster in model.graph.clusters:
        parts = np.compress(model.graph.members(cluster), model.graph.compartments).tolist()
        if cluster in state.labels:
            cell_types |= dict.fromkeys(parts, state.labels[cluster])
        if len(shared := {cell_types.get(part, "") for part in parts}) == 1:
            cell_types[cluster] = shared.pop()
    return {name: f"{name} {cell_type}" for name, cell_type in (cell_types | state.labels).items() if cell_type}


def _courses(state: State, memo: Memo) -> Any:
    tables = memo("courses", [state.result], lambda: courses.course_tables(flow_in(state)))
    return memo("labelled courses", [tables, state.labels], lambda: courses.labelled(tables, _labels(state)))


def _graph(title: str, flow: FlowFit | FlowModel, day: float, style: GraphStyle, **options: Any) -> Panel:
    doubtful = _doubtful(flow, day)
    return flow_graph(title, model_of(flow), day, style, doubtful=doubtful, sized=not is_unsized(flow), **options)


def flow_view(state: State, memo: Memo) -> View:
    flow = flow_in(state)
    style = _style(state, memo)
    graph = _graph("Flow graph", flow, state.time, style)
    course = courses.time_course(_courses(state, memo), default_cluster(state), state.time, style.height)

    def times() -> list[Panel]:
        # A fed root does not keep itself up, so one of its cells seldom gives a cluster a whole cell.
        if is_unsized(flow) or model_of(flow).graph.influx:
            return [estimates.residence_times({"": flow}, style.labels, 1.0)]
        return [draw({"": flow}, style.labels) for draw in (estimates.journey_times, estimates.residence_times)]

    return View([graph, course, *memo("times", [flow, state.labels], times)])


def what_if_view(state: State, memo: Memo) -> View:
    if is_unsized(state.result):
        return View([], notes=[_NEEDS_SIZES])
    baseline = model_in(state)
    style = _style(state, memo)
    edited = edited_model(state)
    model = edited.knocked_out(state.ablated)
    gone = edited.graph.members(state.ablated)

    days = courses.drawn_days(baseline)
    ratios = edited.relative_to(baseline, days - baseline.start_time, ablated=state.ablated)
    stop = ratios.attrs
    if stop:
        days = np.unique(np.linspace(days[0], stop["stopped_on"], len(days)))
        ratios = edited.relative_to(baseline, days - baseline.start_time, ablated=state.ablated)
    day = min(state.time, days[-1])
    panels = [
        flow_graph("Edited graph", model, day, style, baseline=baseline, gone=gone),
        courses.effect(ratios, baseline.start_time, day, style.height, style.labels),
    ]
    changed = changed_rates(state) or state.ablated
    notes: list[str] = (
        [] if changed else ["Nothing is changed yet. Move a rate, add or cut an edge, or ablate a compartment."]
    )
    runaway = np.isinf(edited.residence_times().values) & np.isfinite(baseline.residence_times().values)
    if edited.graph.logistic:
        runaway &= edited.graph.in_root == 0  # the capacity holds these back
    if names := np.compress(runaway & ~gone, edited.graph.compartments).tolist():
        verb = "grows" if len(names) == 1 else "grow"
        growth = f"Division now outweighs loss in {listing(names)}, which {verb} without limit."
        notes.append(caution("runaway", growth))
    if stop:
        notes.append(caution("runaway", stop["note"]))

    def tables() -> dict[str, pd.DataFrame]:
        effects = ratios.to_dataframe().reset_index()
        return {"effects": effects, "parameters": model.tables()["parameters"]}

    return View(panels, notes=[*notes, *_on_refit(state)], tables=tables)


def fit_view(state: State, memo: Memo) -> View:
    flow = flow_in(state)
    if not isinstance(flow, FlowFit):
        return View([estimates.rates({"": flow}, _labels(state), 1.0)], notes=["These rates come with no intervals."])
    source = flow.estimates.attrs.get("intervals", "curvature")
    summary = f"χ² {flow.chi2:,.1f} on {flow.freedom} degrees of freedom, AICc {flow.aicc:,.1f}; intervals by {source}"
    if flow.draws is not None:
        summary += f", bands from {len(flow.draws)} bootstrap refits"
    labels = _labels(state)
    first = estimates.residence_times if flow.unsized else estimates.rates
    panels = [first({"": flow}, labels, 1.0), courses.all_courses(_courses(state, memo), flow.model.graph)]
    if holds_shares(flow.counts) and flow.counts.sel(population="total").notnull().any():
        totals = courses.labelled(courses.total_tables(flow), labels)
        panels.append(courses.all_courses(totals, flow.model.graph, "Totals"))
    return View(panels, summary)


def next_view(state: State, memo: Memo) -> View:
    fit = state.result
    if not isinstance(fit, FlowFit) or fit.noise is None:
        return View([], notes=["This tab needs a result of hspc.fit by the default method."])
    tables = {}
    panels = []
    notes: list[str] = ["This graph is too large to search here. Call hspc.rank_edges(w.result)."]
    if len(fit.model.graph.compartments) <= _MOST_SEARCHED:
        tables["other edges"] = ranked = memo("ranked edges", [fit.model], lambda: hspc.rank_edges(fit))
        notes = ranked.attrs["notes"]
        panels += [estimates.edge_ranking(ranked)] if len(ranked) else []
    tables["further days"] = memo("further days", [fit], lambda: hspc.suggest_days(fit))
    return View([*panels, estimates.further_days(tables["further days"])], notes=notes, tables=lambda: tables)


def compare_view(state: State, memo: Memo) -> View:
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
    style = _style(state, memo, *models)
    first_day = max(model.start_time for model in models)
    last_day = min(model.end_time for model in models)
    day = float(np.clip(state.time, first_day, last_day))  # one that both conditions reach
    graphs = [_graph(name.capitalize(), flow, day, style, span=0.5) for name, flow in flows.items()]

    def tables() -> list[Panel]:
        if isinstance(result, ChangeSearch):
            return [estimates.rates(flows, style.labels), estimates.best_models(result)]
        stays = estimates.residence_times(flows, style.labels)
        return [stays] if any(map(is_unsized, flows.values())) else [estimates.rates(flows, style.labels), stays]

    def csv_tables() -> dict[str, pd.DataFrame]:
        return {f"{name}, {title}": table for name, flow in flows.items() for title, table in flow.tables().items()}

    panels = [*graphs, *memo("compared", [*flows.values(), state.labels], tables)]
    if isinstance(result, ChangeSearch):
        return View(panels)
    name, second = list(flows.items())[-1]
    return View(
        panels, notes=[note.about(name.capitalize()) for note in getattr(second, "notes", ())], tables=csv_tables
    )


def trajectory_view(state: State) -> View:
    fit = state.result if isinstance(state.result, TrajectoryFit) else state.trajectory
    if fit is None and not _is_example(state.result):
        return View([], notes=["Set w.trajectory to a result of hspc.fit_trajectory to see it here."])
    fit = fit or hspc.example_trajectory()
    summary = f"{fit.summary()}; smoothing {fit.smoothing:g}"
    return View(trajectory_panels(fit), summary, about=fit)


def refits(state: State) -> list[Milestone]:
    return [milestone for milestone in state.milestone.chain() if milestone.action and milestone.action.name == "refit"]


def _on_refit(state: State) -> list[Note]:
    before = refits(state)[-1].previous if refits(state) else None
    if before is None:
        return []
    change = state.result.aicc - before.result.aicc
    notes = [remark("refit", f"The refit moved AICc by {change:+.1f}. Lower is better; 10 is decisive.")]
    if is_profiled(before.result) or before.result.draws is not None:
        lost = "The profile or bootstrap from before the refit does not hold for it. Reset goes back to the first fit."
        notes.append(remark("refit", lost))
    return notes


def is_profiled(fit: FlowFit) -> bool:
    return fit.estimates.attrs.get("intervals") == "profile likelihood"


def _is_example(result: Any) -> bool:
    """Only the example's counts have a ready-made second condition and trajectory."""
    return isinstance(result, FlowFit) and result.simulated and result.counts.equals(hspc.example().counts)


def _doubtful(flow: FlowFit | FlowModel, time: float) -> Any:
    if not isinstance(flow, FlowFit):
        return False
    return ~flow.estimates["determined"].to_numpy()[flow.model.graph.rate_slots[flow.model.phase(time)]]
