"""Phylotime's clones side by side."""

import altair as alt
import numpy as np
import pandas as pd

from ..phylotime import PhylotimeResult
from ..tree.forest import clade
from .branches import tree_rows
from .panel import Panel, chart, evenly, table_panel
from .theme import BLUE, INK, MUTED

MOST_CLONES = 48
_MOST_CELLS = 40  # of each clone
_COLUMNS = 6
_ROW_HEIGHT = 105  # pixels
# The shares of a tile's width and height that its tree takes.
_WIDTH = 0.88
_TOP = 0.22
_HEIGHT = 0.7


def clone_panels(result: PhylotimeResult) -> list[Panel]:
    clones = result.clones.to_dataframe().reset_index()
    return [_gallery(result, clones), _table(result, clones)]


def _gallery(result: PhylotimeResult, clones: pd.DataFrame) -> Panel:
    shown = clones.sort_values("n_cells", ascending=False, kind="stable").head(MOST_CLONES)
    columns = min(max(len(shown), 2), _COLUMNS)
    top, left = np.divmod(np.arange(len(shown)), columns)
    tiles = shown[["n_cells", "root_time", "resolved"]].assign(
        set_open_clone=shown["clone"], x=left, x2=left + 0.96, y=top, y2=top + 0.97
    )
    branches = pd.concat(_branches(result, node, x, y) for node, x, y in zip(shown["node"], left, top, strict=True))
    rows = int(top[-1]) + 1
    which = "The clones" if len(shown) == len(clones) else f"The {len(shown)} largest of {len(clones):,} clones"
    caption = (
        f"{which}, each from its founder (left) to sampling (right), with at most {_MOST_CELLS} of its cells. "
        "Click a clone to open it."
    )
    tables = {"tiles": tiles, "branches": branches}
    height = max(rows * _ROW_HEIGHT, 240)
    return Panel("Clones", caption, _trees, tables, (columns, rows, result.time_unit), height=height)


def _branches(result: PhylotimeResult, root: int, left: int, top: int) -> pd.DataFrame:
    """The branches of one clone, placed in its tile."""
    tree = clade(result.tree, root)
    tree = tree.subtree(tree.leaf_names[evenly(tree.n_leaves, _MOST_CELLS)])
    x = left + 0.04 + _WIDTH * (tree.time - result.settings["start_time"]) / result.total_time
    y = top + _TOP + _HEIGHT * (tree_rows(tree.parent) + 0.5) / tree.n_leaves
    start = np.append(x, left + 0.04)[tree.parent]
    return pd.DataFrame({"x": x, "y": y, "start": start, "parent_y": y[np.maximum(tree.parent, 0)]}).round(4)


def _trees(columns: int, rows: int, time_unit: str) -> alt.TopLevelMixin:
    def across(field: str) -> alt.X:
        return alt.X(f"{field}:Q", axis=None, scale=alt.Scale(domain=[0, columns], nice=False))

    down = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, rows], reverse=True, nice=False))
    branches = chart("branches").mark_rule(color=INK, strokeWidth=0.8)
    names = (
        chart("tiles")
        .transform_calculate(label="datum.set_open_clone + ' (' + format(datum.n_cells, ',') + ')'")
        .mark_text(align="left", baseline="top", dx=4, dy=4, color=INK, limit=alt.expr(f"width / {columns} - 10"))
        .encode(x=across("x"), y=down, text="label:N")
    )
    tooltip = [
        alt.Tooltip("set_open_clone:N", title="Clone"),
        alt.Tooltip("n_cells:Q", title="Cells", format=","),
        alt.Tooltip("root_time:Q", title=f"First split ({time_unit})", format=".3~g"),
        alt.Tooltip("resolved:Q", title="Resolved", format=".0%"),
    ]
    tiles = chart("tiles").mark_rect(fill=BLUE, fillOpacity=0.03, stroke=MUTED, strokeWidth=0.5, cursor="pointer")
    return alt.layer(
        branches.encode(x=across("x"), x2="start:Q", y=down),
        branches.encode(x=across("start"), y=down, y2="parent_y:Q"),
        names,
        tiles.encode(x=across("x"), x2="x2:Q", y=down, y2="y2:Q", tooltip=tooltip),
    )


def _table(result: PhylotimeResult, clones: pd.DataFrame) -> Panel:
    headers = {
        "clone": "Clone",
        "n_cells": "Cells",
        "n_sites": "Sites",
        "resolved": "Resolved",
        "root_time": f"First split ({result.time_unit})",
        "root_time_low": "90% from",
        "root_time_high": "90% to",
    }
    table = clones[[name for name in headers if name in clones]].rename(columns=headers)
    caption = "Resolved is the share of a fully branched tree's clades that the barcodes support."
    return table_panel("Table of clones", caption, table, height=240)
