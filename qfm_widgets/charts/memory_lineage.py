"""Tracked families coloured by their signal, and the correlation in each relation."""

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr

from ..core import Floats, Ints
from ..memory import Lineage, MemoryResult
from ..memory.lineage import NONE
from .panel import Panel, chart, emphasis, table_panel
from .theme import BLUE, MUTED, SEQUENTIAL

_MOST_CELLS = 600  # more would be thinner than a pixel
_PIECES = 8  # of colour along a cell


def interval_panel(title: str, caption: str, axis: str, rows: pd.DataFrame) -> Panel:
    """`rows` has a `name`, an `estimate`, `low` and `high` for each correlation."""
    params = {"least": float(np.floor(5 * np.min(rows["low"].to_numpy(), initial=0)) / 5)}
    return Panel(title, caption, _intervals, {"rows": rows}, (axis,), params, height=max(60, 24 * len(rows)))


def _intervals(axis: str) -> alt.TopLevelMixin:
    tooltip = [alt.Tooltip(f"{name}:Q", title=name.title(), format=".2f") for name in ("estimate", "low", "high")]
    y = alt.Y("name:N", title=None, sort=None, axis=alt.Axis(ticks=False, domain=False, labelLimit=220))
    x = alt.X("estimate:Q", title=axis, scale=alt.Scale(domain=alt.expr("[least, 1]")), axis=alt.Axis(grid=True))
    rows = chart("rows").encode(y=y, tooltip=tooltip)
    return alt.layer(
        chart("rows").transform_calculate(zero="0").mark_rule(color=MUTED).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=2, color=BLUE).encode(x="low:Q", x2="high:Q"),
        rows.mark_circle(size=60, opacity=1, color=BLUE).encode(x=x),
    )


def relatives_panel(relatives: xr.Dataset) -> Panel:
    rows = relatives.to_dataframe().rename(columns={"correlation": "estimate"})
    rows["name"] = [f"{name.capitalize()} ({pairs:,})" for name, pairs in rows["pairs"].items()]
    caption = "Of the cells' means, less their trend. Brackets count the pairs; the 90% intervals rest on families."
    return interval_panel("Correlation by relation", caption, "Correlation", rows.reset_index(drop=True))


def pairs_only_panel(result: MemoryResult) -> Panel:
    rows = pd.DataFrame(
        {"Pairs": [result.traces.summary()], "Correlation of their means": [result.correlation_of_means]}
    )
    caption = "These data are pairs. Give a table of cell, parent, time and value to see other relatives and the trees."
    return table_panel("Correlation by relation", caption, rows, height=80)


def how_long(persistence: xr.Dataset) -> str:
    estimate, low, high = (persistence[name].sel(quantity="generations").item() for name in ("estimate", "low", "high"))
    if np.isnan(estimate):
        return "They cannot show how long memory lasts."
    if np.isinf(high) and low == 0:
        return "They leave open how long memory lasts."
    if np.isinf(low):
        return "No loss of memory is seen."
    if np.isinf(high):
        return f"The film is too short to see memory end. At the pace seen, it lasts {low:.1f} generations or more."
    return f"At the pace seen, memory lasts {estimate:.1f} generations (90% interval {low:.1f} to {high:.1f})."


def trees_panel(lineage: Lineage) -> Panel:
    shown = _largest_families(lineage)
    heights = _heights(lineage.parents, shown)
    is_timed = lineage.frame_interval is not None
    step = lineage.frame_interval or 1.0
    starts = step * lineage.starts if is_timed else lineage.generations - 0.5
    values = lineage.values.to_numpy()
    pieces = []
    for cell in shown:
        for frames in np.array_split(np.arange(lineage.lengths[cell]), min(_PIECES, lineage.lengths[cell])):
            if not np.isnan(values[cell, frames]).all():
                ends = starts[cell] + step * np.array([frames[0], frames[-1] + 1])
                pieces.append((lineage.names[cell], heights[cell], *ends, np.nanmean(values[cell, frames])))
    cells = pd.DataFrame(pieces, columns=["pick", "height", "start", "end", "value"])
    daughters = shown[lineage.parents[shown] != NONE]
    divisions = {
        "start": starts[daughters],
        "height": heights[daughters],
        "mother": heights[lineage.parents[daughters]],
    }
    leaves = int(heights.max()) + 1
    height = int(np.clip(9 * leaves, 200, 700))
    least, most = np.quantile(cells["value"], [0.02, 0.98])
    params = {"least": float(least), "most": float(most), "thickness": float(np.clip(0.55 * height / leaves, 1, 6))}
    caption = "A bar is a cell, joined to her mother at her birth. Its colour is her signal."
    if len(shown) < len(lineage.parents):
        caption += f" These are {len(shown):,} of the {len(lineage.parents):,} cells, from the largest families."
    tables = {"cells": cells, "divisions": pd.DataFrame(divisions)}
    return Panel(
        "Family trees", caption, _trees, tables, ("Time (h)" if is_timed else "Generation",), params, height=height
    )


def _largest_families(lineage: Lineage) -> Ints:
    """Cells by family, with mothers first; so the last family that fits loses its latest generations."""
    founders = lineage.ancestors_in(0)
    return np.lexsort((lineage.generations, founders, -np.bincount(founders)[founders]))[:_MOST_CELLS]


def _heights(parents: Ints, shown: Ints) -> Floats:
    """Each shown cell's row: the middle of those of her last descendants."""
    leaves = np.zeros(len(parents))
    for cell in shown[::-1]:
        leaves[cell] = max(leaves[cell], 1)
        if parents[cell] != NONE:
            leaves[parents[cell]] += leaves[cell]
    heights = np.zeros(len(parents))
    next_row = {NONE: 0.0}
    for cell in shown:
        next_row[cell] = next_row[parents[cell]]
        next_row[parents[cell]] += leaves[cell]
        heights[cell] = next_row[cell] + (leaves[cell] - 1) / 2
    return heights


def _trees(axis: str) -> alt.TopLevelMixin:
    ticks = alt.Axis(tickMinStep=1) if axis == "Generation" else alt.Axis()
    x = alt.X("start:Q", title=axis, scale=alt.Scale(nice=False, zero=False), axis=ticks)
    y = alt.Y("height:Q", axis=None, scale=alt.Scale(reverse=True, nice=False, padding=6))
    colour = alt.Color(
        "value:Q",
        scale=alt.Scale(scheme=SEQUENTIAL, domain=alt.expr("[least, most]"), clamp=True),
        legend=alt.Legend(title="Signal", format=",.3~r", padding=8),
    )
    tooltip = [alt.Tooltip("pick:N", title="Cell"), alt.Tooltip("value:Q", title="Signal", format=",.4~r")]
    return alt.layer(
        chart("divisions").mark_rule(color=MUTED, strokeWidth=0.7).encode(x=x, y=y, y2="mother:Q"),
        chart("cells")
        .mark_rule(strokeWidth=alt.expr("thickness"))
        .encode(x=x, x2="end:Q", y=y, color=colour, opacity=emphasis(1, 0.3), tooltip=tooltip),
    )
