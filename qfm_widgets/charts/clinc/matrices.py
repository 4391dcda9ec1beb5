"""Heat maps: the covariances, a transition's fingerprint in them, and the costs of transitions."""

from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincResult, Process
from ...clinc.transitions import MAX_COST
from ..panel import Panel, chart, emphasis
from ..theme import DIVERGING, RED, SEQUENTIAL
from .names import node_labels, pair_name, plot_height, transition_name

_MOST_NODES = 22  # on the cost map
_COVARIANCE = "Normalized covariance"


def _cells(values: np.ndarray, labels: np.ndarray, picks: np.ndarray, marked: Any = False) -> dict[str, pd.DataFrame]:
    row, column = np.indices(values.shape, dtype=np.int32).reshape(2, -1)
    cells = {
        "a": labels[row],
        "b": labels[column],
        "row": row,
        "column": column,
        "value": values.astype(np.float32).ravel(),
        "pick": picks.ravel(),
        "marked": np.broadcast_to(marked, values.shape).ravel(),
    }
    return {"cells": pd.DataFrame(cells)[np.isfinite(cells["value"])]}


def _pairs(values: np.ndarray, labels: np.ndarray, marked: Any = False) -> dict[str, pd.DataFrame]:
    """The diagonal is left out: it holds the spread of clone sizes, which says nothing of the tree."""
    off_diagonal = np.where(np.eye(len(labels), dtype=bool), np.nan, values)
    return _cells(off_diagonal, labels, pair_name(labels[:, None], labels[None, :]), marked)


def _heat_map(kind: str) -> alt.TopLevelMixin:
    title, scale = {
        "covariance": (_COVARIANCE, alt.Scale(scheme=SEQUENTIAL, type="symlog", zero=False, nice=False)),
        "change": ("Change in covariance", alt.Scale(scheme=DIVERGING, domain=alt.expr("[-reach, reach]"))),
        "cost": ("Cost", alt.Scale(scheme=SEQUENTIAL, domain=[1, 2], reverse=True)),
    }[kind]
    rows, columns = ("Target", "Source") if kind == "cost" else (None, None)
    axis: dict[str, Any] = {
        "labelLimit": 125,
        "labelOverlap": "greedy",
        "ticks": False,
        "domain": False,
        "labelPadding": 4,
    }
    cells = chart("cells").encode(
        x=alt.X("b:N", title=columns, sort=alt.EncodingSortField("column", "min"), axis=alt.Axis(**axis)),
        y=alt.Y("a:N", title=rows, sort=alt.EncodingSortField("row", "min"), axis=alt.Axis(**axis)),
        tooltip=[
            alt.Tooltip("pick:N", title="Transition" if kind == "cost" else "Pair"),
            alt.Tooltip("value:Q", title=title, format=".3~g"),
        ],
    )
    colour = alt.Color("value:Q", title=title, scale=scale, legend=alt.Legend(format=",.3~r", tickCount=5))
    dot = alt.expr("datum.marked ? 70 : 0")  # a filter would change the order of the shared axes
    return alt.layer(
        cells.mark_rect().encode(color=colour, opacity=emphasis(dimmed=0.3)),
        cells.mark_point(filled=True, opacity=1, size=dot, fill=RED, stroke="white", strokeWidth=1.2),
    )


def covariance_panel(result: ClincResult) -> Panel:
    order = result.hierarchy.leaf_order
    tables = _pairs(result.covariance.values[np.ix_(order, order)], result.hierarchy.types[order])
    caption = "Types that parted late share more clones. On a true tree, each block between two clades is one colour."
    return Panel("Covariances", caption, _heat_map, tables, ("covariance",), span=0.5, height=plot_height(len(order)))


def pooled_panel(result: ClincResult, step: int) -> Panel:
    tree, pooled, join = result.joined, result.pooled(step - 1), result.joins.sel(step=step)
    nodes = tree.preorder[np.isin(tree.names[tree.preorder], pooled["type_a"].values)]
    names = tree.names[nodes]
    joining = np.isin(names, [join["left"].item(), join["right"].item()])
    tables = _pairs(pooled.loc[names, names].values, node_labels(tree)[nodes], np.outer(joining, joining))
    caption = "The dots mark the largest covariance. Those two groups are joined, and their cells are pooled."
    return Panel("Groups", caption, _heat_map, tables, ("covariance",), span=0.5, height=plot_height(len(tree.types)))


def fingerprint_panel(process: Process) -> Panel:
    order = process.hierarchy.leaf_order
    change = (process.covariance() - replace(process, transitions=(), label_error=0.0).covariance()).values
    tables = _pairs(change[np.ix_(order, order)].round(9), process.hierarchy.types[order])
    params = {"reach": max(float(tables["cells"]["value"].abs().max()), 0.01)}
    caption = (
        "Exact, against the plain tree: the target gains covariance with the source's kin and loses it with its own."
    )
    return Panel("Fingerprint", caption, _heat_map, tables, ("change",), params, 0.5, plot_height(len(order)))


def cost_panel(result: ClincResult) -> Panel:
    tree, cost = result.hierarchy, result.costs.values.T
    chosen = np.zeros(cost.shape, dtype=bool)
    for source, target in result.edges:
        chosen[target, source] = True
    merit = np.where(chosen, 0, np.nan_to_num(cost, nan=3))
    ends = np.divmod(np.argsort(merit, axis=None, kind="stable"), len(cost))
    best = pd.unique(np.column_stack(ends).ravel())[:_MOST_NODES]
    nodes = tree.preorder[np.isin(tree.preorder, best)]
    grid, names = np.ix_(nodes, nodes), tree.names[nodes]
    tables = _cells(cost[grid], node_labels(tree)[nodes], transition_name(names[None], names[:, None]), chosen[grid])
    caption = (
        f"A transition costs 1 if all its predictions are seen and 2 if none is; {MAX_COST} is the cut-off. "
        "Dots mark those chosen. Click any to see what it predicts."
    )
    caption += f" Only the {_MOST_NODES} nodes with the cheapest transitions are drawn." * (len(cost) > _MOST_NODES)
    return Panel(
        "Costs of transitions", caption, _heat_map, tables, ("cost",), span=0.5, height=max(220, 15 * len(nodes))
    )
