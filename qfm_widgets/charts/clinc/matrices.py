"""Heat maps: the covariances, a transition's fingerprint in them, and the costs of transitions."""

from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincResult, Process
from ...clinc.transitions import MAX_COST
from ..heat_map import heat_map, matrix_tables, off_diagonal
from ..panel import Panel, table_panel
from ..theme import DIVERGING, SEQUENTIAL
from .names import node_labels, pair_name, plot_height, transition_name

_MOST_NODES = 22  # on the cost map
_COVARIANCE = "Normalized covariance"


def _pairs(values: np.ndarray, labels: np.ndarray, marked: Any = False) -> dict[str, pd.DataFrame]:
    """The diagonal is left out: it holds the spread of clone sizes, which says nothing of the tree."""
    return matrix_tables(off_diagonal(values), labels, marked=marked, pick=pair_name(labels[:, None], labels[None, :]))


def _heat_map(kind: str) -> alt.TopLevelMixin:
    title, scale = {
        "covariance": (_COVARIANCE, alt.Scale(scheme=SEQUENTIAL, type="symlog", zero=False, nice=False)),
        "change": ("Change in covariance", alt.Scale(scheme=DIVERGING, domain=alt.expr("[-reach, reach]"))),
        "cost": ("Cost", alt.Scale(scheme=SEQUENTIAL, domain=[1, 2], reverse=True)),
    }[kind]
    colour = alt.Color("value:Q", title=title, scale=scale, legend=alt.Legend(format=",.3~r", tickCount=5))
    value = alt.Tooltip("value:Q", title=title, format=".3~g")
    if kind == "cost":
        return heat_map(colour, [alt.Tooltip("pick:N", title="Transition"), value], rows="Target", columns="Source")
    return heat_map(colour, [alt.Tooltip("pick:N", title="Pair"), value])


def covariance_panel(result: ClincResult) -> Panel:
    order = result.hierarchy.leaf_order
    tables = _pairs(result.covariance.values[np.ix_(order, order)], result.hierarchy.types[order])
    caption = "Types that parted late share more clones. On a true tree, each block between two clades is one colour."
    return Panel("Covariances", caption, _heat_map, tables, ("covariance",), span=0.5, height=plot_height(len(order)))


def pooled_panel(result: ClincResult, step: int) -> Panel:
    tree = result.joined
    pooled = result.pooled(step - 1)
    join = result.joins.sel(step=step)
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
    tree = result.hierarchy
    cost = result.costs.values.T
    if np.isnan(cost).all():
        nothing = pd.DataFrame(columns=["Source", "Target", "Cost"])
        return table_panel("Costs of transitions", "No transition can be tested on this tree.", nothing, span=0.5)
    chosen = np.zeros(cost.shape, dtype=bool)
    for source, target in result.edges:
        chosen[target, source] = True
    merit = np.where(chosen, 0, np.nan_to_num(cost, nan=3))
    ends = np.divmod(np.argsort(merit, axis=None, kind="stable"), len(cost))
    best = pd.unique(np.column_stack(ends).ravel())[:_MOST_NODES]
    nodes = tree.preorder[np.isin(tree.preorder, best)]
    grid = np.ix_(nodes, nodes)
    names = tree.names[nodes]
    tables = matrix_tables(
        cost[grid], node_labels(tree)[nodes], marked=chosen[grid], pick=transition_name(names[None], names[:, None])
    )
    caption = (
        f"A transition costs 1 if all its predictions are seen and 2 if none is; {MAX_COST} is the cut-off. "
        "Dots mark those chosen. Click any to see what it predicts."
    )
    if len(cost) > _MOST_NODES:
        caption += f" Only the {_MOST_NODES} nodes with the cheapest transitions are drawn."
    return Panel(
        "Costs of transitions", caption, _heat_map, tables, ("cost",), span=0.5, height=max(220, 15 * len(nodes))
    )
