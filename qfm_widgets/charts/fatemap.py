"""A true fate map, the experiment simulated on it, what that recovers, and a sweep of designs."""

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr

from .. import fatemap
from ..fatemap import Run
from ..study import Trial
from ..tree import FateMap, Tree
from .branches import branch_layers, branch_table, row_axis, time_axis, tree_rows
from .curves import band
from .lineage_map import map_height, map_layers, map_tables
from .panel import Panel, chart, evenly, if_picked, table_panel
from .theme import BLUE, FAINT, INK, MUTED, PAPER, RED, colour_scale, type_colours

_WIDE = 0.6
_NARROW = 0.4
_MOST_LABELLED = 20  # types; beyond that the progenitors' names would collide
_DRAWN_RUNS = 12
_RUN = 8
_VERDICTS = {"true map": MUTED, "recovered": BLUE, "not in the true map": RED}
_PLANNED = {
    "clades": ("States found", "Share of true states found", "%"),
    "time_rmse": ("Error in time", "RMSE of commitment time ({})", "~g"),
    "log2_size_rmse": ("Error in size", "RMSE of log₂ population size", "~g"),
}


def _state_colours(fate_map: FateMap) -> np.ndarray:
    colours = type_colours(fate_map.types)
    return np.array([colours.get(name, MUTED) for name in fate_map.names], dtype=object)


def _true_times(fate_map: FateMap, truth: xr.Dataset) -> np.ndarray:
    return np.nan_to_num(truth["commitment_time"].to_numpy(), nan=fate_map.sampling_time)


def _height(fate_map: FateMap) -> int:
    return map_height(len(fate_map.types))


def map_panel(fate_map: FateMap) -> Panel:
    truth = fatemap.truth(fate_map)
    names = fate_map.names
    nodes = {
        "pick": names,
        "label": names if len(fate_map.types) <= _MOST_LABELLED else "",
        "parent": fate_map.tree.parent,
        "time": _true_times(fate_map, truth),
        "size": truth["population_size"].to_numpy(),
        "bias": truth["bias"].to_numpy(),
        "drag": np.where(fate_map.tree.is_leaf, "", names),
        "doubling_time": fate_map.doubling_time,
    }
    caption = (
        "Drag a circle to move a commitment, which snaps to a cell division; click a state or type to edit it. "
        "A line's width is the share of cells that take it."
    )
    tables = map_tables(pd.DataFrame(nodes))
    return Panel("True fate map", caption, _map, tables, (fate_map.time_unit,), span=_WIDE, height=_height(fate_map))


def _map(unit: str) -> alt.TopLevelMixin:
    tooltip = [
        alt.Tooltip("pick:N", title="State"),
        alt.Tooltip("time:Q", title=f"Commits ({unit})", format=".3~g"),
        alt.Tooltip("size:Q", title="Cells", format=",.0f"),
        alt.Tooltip("doubling_time:Q", title=f"Doubling time ({unit})", format=".3~g"),
    ]
    return alt.layer(*map_layers(unit, tooltip))


def growth_panel(fate_map: FateMap) -> Panel:
    growth = fatemap.growth(fate_map)
    state = pd.Index(fate_map.names).get_indexer(pd.Index(growth["state"].to_numpy()))
    # Each state's line starts from its parent's last cycle.
    last_cycle = np.searchsorted(state, fate_map.tree.parent[1:], side="right") - 1
    cycles = np.append(last_cycle, np.arange(len(state)))
    states = np.append(np.arange(1, len(fate_map.names)), state)
    rows = {
        "pick": fate_map.names[states],
        "colour": _state_colours(fate_map)[states],
        "time": growth["start"].to_numpy()[cycles].astype(np.float32),
        "cells": growth["cells"].to_numpy()[cycles].astype(np.float32),
    }
    caption = "The living cells of each state. Types have their colours from the map; progenitors are grey."
    params = {"end": fate_map.sampling_time}
    height = _height(fate_map)
    return Panel(
        "Growth", caption, _growth, {"rows": pd.DataFrame(rows)}, (fate_map.time_unit,), params, _NARROW, height
    )


def _growth(unit: str) -> alt.Chart:
    cells = alt.Axis(format="~s", values=[10**power for power in range(16)], grid=True)
    return (
        chart("rows")
        .mark_line()
        .encode(
            x=time_axis(unit).scale(domain=[0, alt.ExprRef("end")], nice=False),
            y=alt.Y("cells:Q", title="Cells", scale=alt.Scale(type="log", nice=False), axis=cells),
            detail="pick:N",
            color=alt.Color("colour:N", scale=None),
            strokeWidth=if_picked(3.5, 1.6),
            tooltip=alt.Tooltip("pick:N", title="State"),
        )
    )


def tree_panel(run: Run) -> Panel:
    whole = run.tree
    fate_map = run.fate_map
    numbered = Tree(whole.parent, whole.time, np.arange(len(whole.parent)).astype(object))
    # Evenly spaced cells would hide every late division.
    starts = _RUN * evenly(-(-whole.n_leaves // _RUN), _DRAWN_RUNS)
    tree = numbered.subtree(whole.leaves[np.minimum(starts[:, None] + np.arange(_RUN), whole.n_leaves - 1)].ravel())
    states = run.node_states[tree.names.astype(int)]
    columns = {"pick": fate_map.names[states], "colour": _state_colours(fate_map)[states]}
    shown = f"{tree.n_leaves} of the {whole.n_leaves:,} sampled cells, in runs of neighbours"
    caption = (
        f"The true ancestry of {shown if tree.n_leaves < whole.n_leaves else 'the sampled cells'}. "
        "A branch has the colour of the state in which it ends."
    )
    tables = {"branches": branch_table(tree.parent, tree.time, tree_rows(tree.parent), **columns)}
    return Panel("Sampled tree", caption, _tree, tables, (fate_map.time_unit,), span=_NARROW, height=_height(fate_map))


def _tree(unit: str) -> alt.TopLevelMixin:
    branches = chart("branches").mark_rule(strokeWidth=1)
    along, across = branch_layers(branches, time_axis(unit), row_axis(padding=3))
    colour = alt.Color("colour:N", scale=None)
    tooltip = alt.Tooltip("pick:N", title="State")
    return alt.layer(
        across.mark_rule(strokeWidth=0.6, opacity=0.6),
        along.encode(strokeWidth=if_picked(2.5, 1), color=colour, tooltip=tooltip),
    )


def recovered_panel(trial: Trial) -> Panel:
    fate_map = trial.fate_map
    found = trial.recovered.topology
    errors = trial.errors.to_dataframe()
    true = fate_map.tree
    true_time = _true_times(fate_map, trial.truth)
    true_rows = tree_rows(fate_map.tree.parent)
    rows = tree_rows(found.parent, true_rows[true.nodes_of(found.leaf_names)])
    inner = ~found.is_leaf
    estimates = trial.recovered.states.to_dataframe().reindex(columns=["population_size", "time_low", "time_high"])
    matched = errors[errors["inferred_state"] != ""].reset_index().set_index("inferred_state").reindex(estimates.index)
    states = estimates.assign(
        time=found.time[inner],
        row=rows[inner],
        pick=matched["state"].fillna(""),
        verdict=np.where(matched["state"].isna(), "not in the true map", "recovered"),
        true_time=matched["true_time"],
        true_size=matched["true_size"],
    )
    tables = {
        "true": branch_table(true.parent, true_time, true_rows),
        "true_states": pd.DataFrame({"time": true_time, "row": true_rows, "pick": true.names})[~true.is_leaf],
        "found": branch_table(found.parent, found.time, rows),
        "states": states.reset_index(drop=True),
        "tips": pd.DataFrame({"time": true_time, "row": true_rows, "pick": true.names})[true.is_leaf],
    }
    bars = "" if states["time_low"].isna().all() else ", with 90% intervals"
    caption = f"What the experiment gives back{bars}, laid over the truth. The gap between two circles is the error."
    return Panel("Recovered fate map", caption, _recovered, tables, (fate_map.time_unit,), {}, _WIDE, _height(fate_map))


def _recovered(unit: str) -> alt.TopLevelMixin:
    place = {"x": "time:Q", "y": "row:Q"}
    states = chart("states")
    verdict = alt.Color("verdict:N", scale=colour_scale(_VERDICTS), legend=alt.Legend(title=None))
    tooltip = [
        alt.Tooltip("pick:N", title="State"),
        alt.Tooltip("time:Q", title=f"Commits ({unit})", format=".3~g"),
        alt.Tooltip("true_time:Q", title="In truth", format=".3~g"),
        alt.Tooltip("population_size:Q", title="Cells", format=",.0f"),
        alt.Tooltip("true_size:Q", title="Cells in truth", format=",.0f"),
    ]
    return alt.layer(
        *branch_layers(
            chart("true").mark_rule(color=FAINT, strokeWidth=5, strokeCap="round"),
            time_axis(unit),
            row_axis(padding=14),
        ),
        *branch_layers(chart("found").mark_rule(color=BLUE, strokeWidth=1.4), time_axis(unit), row_axis(padding=14)),
        states.transform_filter("isValid(datum.time_low)")
        .mark_rule(strokeWidth=7, opacity=0.25)
        .encode(x="time_low:Q", x2="time_high:Q", y="row:Q", color=verdict),
        chart("true_states")
        .mark_circle(size=110, opacity=1, color=MUTED, strokeWidth=2)
        .encode(**place, stroke=if_picked(RED, PAPER), tooltip=tooltip[:2]),
        states.mark_circle(size=55, opacity=1).encode(**place, color=verdict, tooltip=tooltip),
        chart("tips")
        .mark_text(align="left", dx=10, limit=130)
        .encode(**place, text="pick:N", color=if_picked(RED, INK)),
    )


def error_table(trial: Trial) -> Panel:
    errors = trial.errors.to_dataframe()
    unit = trial.fate_map.time_unit
    rows = {
        "pick": errors.index,
        "State": errors.index,
        "Sampling fraction": errors["sampling_fraction"],
        "Found": errors["inferred_state"] != "",
        f"True time ({unit})": errors["true_time"],
        "Inferred time": errors["time"],
        "True cells": errors["true_size"].round(),
        "Inferred cells": errors["size"].round(),
        "True bias": errors["true_bias"],
        "Inferred bias": errors["bias"],
    }
    caption = (
        "The sampling fraction is the share of a state's cells that have sampled descendants. "
        "The bias is the share that goes to the upper daughter in the map."
    )
    return table_panel("Errors", caption, pd.DataFrame(rows), height=420)


def plan_panels(designs: xr.Dataset, target: float, unit: str) -> list[Panel]:
    runs = designs[[*_PLANNED, "sequenced_cells", "best"]].to_dataframe().dropna(subset="clades")
    by_design = runs.groupby(["sites", "sequenced_cells"])
    panels = []
    for name, (title, axis, form) in _PLANNED.items():
        rows = by_design[name].agg(["mean", "min", "max", "size"]).assign(best=by_design["best"].any()).reset_index()
        first = name == "clades"
        caption = (
            "Means and ranges of runs. A ring marks the smallest design that is shown to reach the dashed target."
            if first
            else "Over all states, with the true topology given."
        )
        options = (axis.format(unit), form, first)
        params = {"target": target}
        panels.append(Panel(title, caption, _plan, {"rows": rows}, options, params, 1.0 if first else 0.5, 210))
    return panels


def _plan(title: str, form: str, with_target: bool) -> alt.TopLevelMixin:
    rows = chart("rows")
    x = alt.X("sequenced_cells:Q", title="Cells sequenced", scale=alt.Scale(type="log", nice=False, padding=24))
    y = alt.Y("mean:Q", title=title, axis=alt.Axis(format=form, grid=True), scale=alt.Scale(zero=not with_target))
    sites = alt.Color("sites:N", title="Sites")
    tooltip = [
        alt.Tooltip("sequenced_cells:Q", title="Cells", format=","),
        alt.Tooltip("sites:N", title="Sites"),
        alt.Tooltip("mean:Q", title="Mean", format=".2f"),
        alt.Tooltip("size:Q", title="Runs"),
    ]
    target = rows.transform_calculate(mean="target").mark_rule(strokeDash=[5, 4]).encode(y=y)
    return alt.layer(
        band(rows, alt.Y("min:Q", title=title), "max").encode(x=x, color=sites),
        *([target] if with_target else []),
        rows.mark_line().encode(x=x, y=y, color=sites),
        rows.mark_circle(size=50, opacity=1).encode(x=x, y=y, color=sites, tooltip=tooltip),
        rows.transform_filter("datum.best").mark_point(size=260, color=INK, strokeWidth=1.5).encode(x=x, y=y),
    )
