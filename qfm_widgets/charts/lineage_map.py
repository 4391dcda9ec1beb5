"""A fate map on a time axis: the drawing that the true map and the inferred one share."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from .branches import branch_layers, branch_table, clear_text, row_axis, time_axis, tip_layers, tree_rows
from .panel import PICKED, chart, if_picked
from .theme import INK, MUTED, PAPER, RED, type_colours

SOLID = "well sampled"
DOUBTFUL = "undersampled"
_ROW_HEIGHT = 32
_LEAST_HEIGHT = 240
_MOST_HEIGHT = 14 * 72
_MOST_LABELLED_TYPES = 20
_LETTER_WIDTH, _NAME_WIDTH = 5.8, 90  # pixels


def map_height(n_types: int) -> int:
    """Room for a legible name on each row."""
    return int(np.clip(_ROW_HEIGHT * n_types, _LEAST_HEIGHT, max(480, min(14 * n_types, _MOST_HEIGHT))))


def map_tables(nodes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables `states`, `tips` and `edges` of `map_layers`, from one row a node, in preorder.

    `nodes` has `pick` (the name), `parent` (a position; -1 for the root), `time`, `size`, `bias` (the node's share
    of its parent's cells) and, if wanted, `time_low`, `time_high`, `doubtful`, `unresolved`, `label` and columns
    for tooltips.
    """
    parent = nodes["parent"].to_numpy()
    defaults = {"time_low": np.nan, "time_high": np.nan, "doubtful": False, "unresolved": False, "label": ""}
    nodes = nodes.assign(row=tree_rows(parent), **{k: v for k, v in defaults.items() if k not in nodes})
    is_tip = ~np.isin(np.arange(len(nodes)), parent)
    edges = branch_table(
        parent, nodes["time"].to_numpy(), nodes["row"].to_numpy(), pick=nodes["pick"], bias=nodes["bias"]
    )
    # A share is written only where there is room for it.
    roomy = (edges["time"] - edges["start"] > 0.06 * nodes["time"].max()) & (is_tip.sum() <= _MOST_LABELLED_TYPES)
    # A state's name goes past its circle if its own line is short, which is where its daughters' shares would be.
    edges["share"] = edges["bias"].where(roomy & roomy.to_numpy()[parent] & (parent >= 0))
    edges["weight"] = edges["bias"].fillna(0.5)
    edges["guessed"] = nodes["unresolved"] & (parent >= 0)
    tips = nodes[is_tip].drop(columns="parent")
    states = nodes.assign(
        start=edges["start"], lower=edges["row"] > edges["start_row"], named=is_tip.sum() <= _MOST_LABELLED_TYPES
    )
    states = states[~is_tip].drop(columns="parent")
    return {
        "states": states.assign(
            sampling=np.where(states["doubtful"], DOUBTFUL, SOLID), area=states["size"].clip(lower=1)
        ),
        "tips": tips.assign(colour=tips["pick"].map(type_colours(tips["pick"]))),
        "edges": edges,
    }


def map_layers(unit: str, tooltip: Sequence[Any], *, mark_doubtful: bool = False) -> list[alt.Chart]:
    """The layers of a fate map. A circle's area grows with the logarithm of its state's size."""
    x = time_axis(unit)
    y = row_axis(padding=19)
    edges = chart("edges")
    states = chart("states")
    line = {
        "strokeWidth": alt.StrokeWidth("weight:Q", scale=alt.Scale(domain=[0, 1], range=[0.6, 4.5]), legend=None),
        "color": if_picked(RED, MUTED),
        "strokeDash": alt.condition("datum.guessed", alt.value([0.5, 5]), alt.value([1, 0])),
    }
    area = alt.Size(
        "area:Q",
        scale=alt.Scale(type="log", range=[40, 380], nice=True),
        legend=alt.Legend(title="Cells at commitment", format="~s", tickCount=3, symbolFillColor=INK, columns=5),
    )
    sampling = alt.Fill(
        "sampling:N",
        scale=alt.Scale(domain=[SOLID, DOUBTFUL], range=[INK, PAPER]),
        legend=alt.Legend(title="State", symbolStrokeColor=INK) if mark_doubtful else None,
    )
    # A name goes on the side of its line that the share leaves free or, if that line is too short, past its circle.
    names = states.transform_filter(f"datum.named || {PICKED}").encode(x=x, y=y, text="label:N")
    room = "scale('x', datum.time) - scale('x', datum.start)"
    fits = f"{room} > 12 + min({_LETTER_WIDTH} * length(datum.label), {_NAME_WIDTH})"
    beside: dict[str, Any] = {
        "align": alt.expr(f"{fits} ? 'right' : 'left'"),
        "dx": alt.expr(f"{fits} ? -9 : 13"),
        "dy": alt.expr(f"{fits} ? (datum.lower ? -11 : 12) : 0"),
        "fontSize": 10,
        "limit": _NAME_WIDTH,
    }
    return [
        *branch_layers(edges.mark_rule(strokeCap="round").encode(**line), x, y),
        edges.transform_filter("isValid(datum.share)")
        .mark_text(align="left", dx=6, dy=alt.expr("datum.row > datum.start_row ? 9 : -8"), fontSize=10, color=MUTED)
        .encode(x="start:Q", y=y, text=alt.Text("share:Q", format=".0%")),
        states.transform_filter("isValid(datum.time_low) && isValid(datum.time_high)")
        .mark_rule(strokeWidth=9, opacity=0.3)
        .encode(x="time_low:Q", x2="time_high:Q", y=y, color=if_picked(RED, MUTED)),
        states.transform_filter("!datum.unresolved")
        .mark_point(opacity=1, strokeWidth=alt.expr(f"{PICKED} ? 3 : 1.5"))
        .encode(x=x, y=y, size=area, fill=sampling, stroke=if_picked(RED, INK), tooltip=list(tooltip)),
        *clear_text(
            states.transform_filter("datum.unresolved").encode(x=x, y=y, text=alt.value("?"), tooltip=list(tooltip)),
            fontSize=17,
            fontWeight="bold",
        ),
        *clear_text(names, **beside),
        *tip_layers(chart("tips"), x, y),
    ]
