"""The one drawing of a tree of states or types: its rows, its elbowed branches and its named tips."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import Floats
from .panel import if_picked
from .theme import INK, PAPER, RED, shortened


def tree_rows(parent: ArrayLike, tip_rows: ArrayLike | None = None) -> Floats:
    """The row of each node, given in preorder. A node lies midway between its children, and tips count from 0."""
    parents = np.asarray(parent)
    is_tip = ~np.isin(np.arange(len(parents)), parents)
    rows = np.full(len(parents), np.nan)
    rows[is_tip] = np.arange(is_tip.sum()) if tip_rows is None else tip_rows
    for node in np.flatnonzero(~is_tip)[::-1]:
        children = rows[parents == node]
        rows[node] = (children.min() + children.max()) / 2
    return rows


def branch_table(parent: ArrayLike, time: Floats, rows: Floats, *, origin: float = 0.0, **columns: Any) -> pd.DataFrame:
    """One row a node: where it is, and where its branch starts. The root's starts at `origin`."""
    parents = np.asarray(parent)
    is_root = parents < 0
    places = {
        "time": time,
        "row": rows,
        "start": np.where(is_root, origin, time[parents]),
        "start_row": np.where(is_root, rows, rows[parents]),
    }
    return pd.DataFrame(places, dtype=np.float32).assign(**columns)


def time_axis(unit: str) -> alt.X:
    return alt.X("time:Q", title=f"Time ({unit})", scale=alt.Scale(zero=True, nice=False))


def row_axis(padding: int) -> alt.Y:
    return alt.Y("row:Q", axis=None, scale=alt.Scale(reverse=True, nice=False, zero=False, padding=padding))


def branch_layers(branches: alt.Chart, x: alt.X, y: alt.Y) -> tuple[alt.Chart, alt.Chart]:
    """The level and the upright part of each branch, from a rule mark on a `branch_table`."""
    start = x.copy()
    start.shorthand = "start:Q"
    return branches.encode(x=x, x2="start:Q", y=y), branches.encode(x=start, y=y, y2="start_row:Q")


def tip_layers(tips: alt.Chart, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """A square in each type's `colour`, and its name."""
    placed = tips.encode(x=x, y=y, tooltip=[alt.Tooltip("pick:N", title="Cell type")])
    return [
        placed.mark_square(size=120, opacity=1).encode(color=alt.Color("colour:N", scale=None)),
        placed.transform_calculate(name=shortened("datum.pick"))
        .mark_text(align="left", dx=10)
        .encode(text="name:N", fill=if_picked(RED, INK)),
    ]


def clear_text(labels: alt.Chart, **style: Any) -> list[alt.Chart]:
    """Text with a rim in the page's colour, which clears any line behind it."""
    return [labels.mark_text(**style, stroke=PAPER, strokeWidth=3, strokeJoin="round"), labels.mark_text(**style)]
