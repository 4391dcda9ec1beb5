"""The flow model in the HSPC widget's state, and the user's edits to it."""

from typing import Any

import numpy as np

from ..charts.hspc.estimates import model_of
from ..core import InputError
from ..hspc import ChangeSearch, FlowFit, FlowModel, TrajectoryFit
from .state import State


def flow_in(state: State) -> FlowFit | FlowModel:
    return state.result.model if isinstance(state.result, ChangeSearch) else state.result


def model_in(state: State) -> FlowModel:
    if isinstance(state.result, TrajectoryFit):
        raise InputError("This needs a flow graph, and the widget shows a trajectory.")
    return model_of(flow_in(state))


def fit_in(state: State) -> FlowFit:
    if not isinstance(state.result, FlowFit):
        raise InputError("This needs counts. Open the widget on a result of hspc.fit.")
    return state.result


def is_unsized(result: Any) -> bool:
    """Whether a fit is of fractions that lack pool sizes."""
    return isinstance(result, FlowFit) and bool(result.unsized)


def rates_of(model: FlowModel) -> dict[str, float]:
    graph = model.graph
    slots = np.hstack([graph.rate_slots, graph.proliferation_slots]).ravel()
    return {graph.names[slot]: float(model.values[slot]) for slot in slots[graph.used[slots]]}


def changed_rates(state: State) -> dict[str, float]:
    fitted = rates_of(model_in(state))
    return {name: value for name, value in state.rates.items() if value != fitted.get(name, 0.0)}


def edited_model(state: State) -> FlowModel:
    return model_in(state).edited(changed_rates(state))


def chosen_edge(state: State) -> str:
    if state.source == state.target:
        raise InputError("An edge needs two different compartments.")
    return f"{state.source}->{state.target}"


def pace(model: FlowModel) -> float:
    return 2 / (model.end_time - model.start_time)


def clusters_of(model: FlowModel, compartment: str) -> list[str]:
    return [model.graph.observed_as[model.graph.compartments.index(compartment)]]


def default_cluster(state: State) -> str:
    graph = model_in(state).graph
    return graph.observed_as[graph.reached[min(int(graph.in_root.sum()), len(graph.reached) - 1)]]


def focus(state: State) -> str:
    return next(
        (name for name in state.selection[::-1] if name in model_in(state).graph.clusters), default_cluster(state)
    )


def rate_sliders(state: State) -> dict[str, dict[str, Any]]:
    """A slider for every rate and for the edge about to be added; those of the selected cluster are shown."""
    model = model_in(state)
    graph = model.graph
    fitted = rates_of(model)
    own = [name for name, seen in zip(graph.compartments, graph.observed_as, strict=True) if seen == focus(state)]
    shown = {f"proliferation {name}" for name in own} | {f"{a}->{b}" for a in own for b in graph.compartments}
    items = {}
    for name in {**fitted, **state.rates, f"{state.source}->{state.target}": 0}:
        reach = float(f"{max(3 * abs(fitted.get(name, 0)), 5 * pace(model)):.1g}")
        items[name] = {
            "label": name.replace("->", " → "),
            "low": -reach if name.startswith("proliferation ") else 0,
            "high": reach,
            "hidden": name.partition(" phase ")[0] not in shown or name not in {**fitted, **state.rates},
        }
    return items
