"""The inferred fate map, its table, and the evidence behind it."""

import altair as alt
import numpy as np
import pandas as pd

from ..core import natural_order
from ..icefase import IceFaseResult
from ..icefase.tables import MIN_PSCOV
from ..tree import Tree
from .branches import row_axis, time_axis
from .heat_map import heat_map, matrix_tables, off_diagonal
from .lineage_map import map_height, map_layers, map_tables
from .panel import Panel, chart, if_picked, table_panel
from .theme import BLUE, INK, RED, SEQUENTIAL

_ICE_BINS = 40
_MOST_NAMED_FATES = 4


def _states(result: IceFaseResult) -> pd.DataFrame:
    """The states, with each estimate also in words that carry its uncertainty."""
    states = result.states.to_dataframe()
    edges = result.edges.to_dataframe()
    bound = states.get("lower_bound", pd.Series(False, states.index))
    edges["words"] = _in_words(edges, "bias", "bias", "{:.0%}", pd.Series(False, edges.index))
    sampled = states.get("progenitors", pd.Series("", states.index))
    return states.assign(
        drawn_size=states["population_size"].mask(bound, states.get("size_low")),
        label=(states.index + " (" + sampled + ")").where(sampled != "", states.index),
        time_words=_in_words(states, "commitment_time", "time", "{:.3g}", bound),
        size_words=_in_words(states, "population_size", "size", "{:,.0f}", bound),
        bias_words=(edges["target"] + " " + edges["words"]).groupby(edges["source"]).agg("; ".join),
    )


def _in_words(table: pd.DataFrame, column: str, prefix: str, form: str, bound: pd.Series) -> pd.Series:
    value = table[column].map(form.format).where(table[column].notna(), "unknown")
    if f"{prefix}_low" not in table:
        return value
    low, high = (table[f"{prefix}_{end}"].map(form.format) for end in ("low", "high"))
    words = (value + " (" + low + " to " + high + ")").where(~bound, "at least " + low)
    return words.where(table[column].notna(), "unresolved")


def fate_map_panels(result: IceFaseResult) -> list[Panel]:
    states = _states(result)
    topology = result.topology
    fitted = "time_low" in states
    kept = ["time_words", "size_words", "bias_words", "pscov", "support", "time_low", "time_high"]
    nodes = states.reindex(index=topology.names, columns=kept).reset_index(drop=True)
    flags = states.reindex(index=topology.names, columns=["undersampled", "unresolved"], fill_value=False)
    nodes = nodes.assign(
        pick=topology.names,
        label=states["label"].reindex(topology.names, fill_value="").to_numpy(),
        parent=topology.parent,
        time=topology.time,
        size=states["drawn_size"].reindex(topology.names).to_numpy(),
        bias=result.edges.to_dataframe().set_index("target")["bias"].reindex(topology.names).to_numpy(),
        doubtful=flags["undersampled"].to_numpy(dtype=bool),
        unresolved=flags["unresolved"].to_numpy(dtype=bool),
    )
    tables = map_tables(nodes)
    tables["origins"] = _origin_lines(result, tables["edges"])
    caption = (
        f"A circle is a progenitor state at the time when it commits{', with its 90% interval' if fitted else ''}; "
        f"a line's width is the share of cells that take it. "
        f"An open circle is undersampled: PScov is {MIN_PSCOV} or less."
    )
    if nodes["unresolved"].any():
        caption += " The data say nothing about a state marked “?”."
    if len(tables["origins"]):
        caption += " A dashed line is a type's second origin, at an unknown time."
    return [
        Panel("Fate map", caption, _fate_map, tables, (result.time_unit, fitted), height=map_height(topology.n_leaves)),
        _state_table(states, result.topology, result.time_unit, fitted),
    ]


def _origin_lines(result: IceFaseResult, edges: pd.DataFrame) -> pd.DataFrame:
    """From the middle of each second source's branch to the type."""
    origins = result.origins.to_dataframe()
    places = edges.set_index("pick")
    source = places.loc[origins["source_state"]].reset_index()
    target = places.loc[origins["type"]].reset_index()
    lines = {
        "time": (source["start"] + source["time"]) / 2,
        "row": source["row"],
        "end": target["time"],
        "end_row": target["row"],
    }
    return pd.DataFrame(lines).assign(pick=target["pick"], source=origins["source"], p=origins["p"])


def _fate_map(unit: str, fitted: bool) -> alt.TopLevelMixin:
    tooltip = [
        alt.Tooltip("pick:N", title="State"),
        alt.Tooltip("time_words:N", title=f"Commits ({unit})"),
        alt.Tooltip("size_words:N", title="Cells"),
        alt.Tooltip("bias_words:N", title="Bias"),
        alt.Tooltip("pscov:Q", title="PScov", format=".3~g"),
    ]
    if fitted:
        tooltip.append(alt.Tooltip("support:Q", title="Support", format=".0%"))
    about_origin = [
        alt.Tooltip("pick:N", title="Cell type"),
        alt.Tooltip("source:N", title="Also arises beside"),
        alt.Tooltip("p:Q", title="Corrected p", format=".1~g"),
    ]
    origins = chart("origins").mark_rule(color=BLUE, strokeWidth=2, strokeDash=[6, 4])
    return alt.layer(
        origins.encode(x=time_axis(unit), y=row_axis(padding=19), x2="end:Q", y2="end_row:Q", tooltip=about_origin),
        *map_layers(unit, tooltip, mark_doubtful=True),
    )


def _state_table(states: pd.DataFrame, topology: Tree, unit: str, fitted: bool) -> Panel:
    def brief(state: str) -> str:
        # From the tree, since a type's own name may hold the "+" that joins `fates`.
        node = topology.names.tolist().index(state)
        first, stop = (ends[node] for ends in topology.leaf_ranges)
        names = natural_order(topology.leaf_names[first:stop])
        more = len(names) - _MOST_NAMED_FATES + 1
        return ", ".join(names) if more < 2 else f"{', '.join(names[: _MOST_NAMED_FATES - 1])} and {more} more"

    rows = {
        "pick": states.index,
        "State": states["label"],
        "Fates": [brief(state) for state in states.index],
        **({"Support": states["support"].round(2)} if fitted else {}),
        f"Commits ({unit})": states["time_words"],
        "Cells": states["size_words"],
        "Bias": states["bias_words"],
        "PScov": states["pscov"],
        "Undersampled": states["undersampled"],
    }
    caption = "PScov is the number of sampled descendants for each cell of the state."
    if fitted:
        caption = f"Brackets hold 90% intervals. Support is the probability that the state exists. {caption}"
    return table_panel("States", caption, pd.DataFrame(rows))


def distance_panel(result: IceFaseResult) -> Panel:
    types = result.topology.leaf_names
    ordered = result.distances.sel(type_a=types, type_b=types)
    leaves = result.topology.leaves
    parting = result.topology.mrca(np.repeat(leaves, len(leaves)), np.tile(leaves, len(leaves)))
    tables = matrix_tables(
        off_diagonal(ordered.to_numpy()),
        types,
        n_fase=ordered["n_fase"].to_numpy().astype(np.int32),
        pick=result.topology.names[parting].reshape(ordered.shape),
    )
    by_fase = result.settings["distance"] == "fase"
    title = f"FASE distance ({result.time_unit})" if by_fase else "1 − shared progenitor score"
    caption = "Types whose lineages parted late are close. Click a pair to select the state in which they part."
    height = map_height(len(types)) + 60
    return Panel("Distances between types", caption, _distances, tables, (title,), span=0.5, height=height)


def _distances(title: str) -> alt.LayerChart:
    tooltip = [
        alt.Tooltip("a:N", title="Type"),
        alt.Tooltip("b:N", title="Other type"),
        alt.Tooltip("value:Q", title="Distance", format=".3~g"),
        alt.Tooltip("n_fase:Q", title="FASEs"),
        alt.Tooltip("pick:N", title="Part in"),
    ]
    return heat_map(alt.Color("value:Q", title=title, scale=alt.Scale(scheme=SEQUENTIAL, reverse=True)), tooltip)


def ice_panel(result: IceFaseResult) -> Panel:
    states = result.states.to_dataframe()
    end = result.topology.sampling_time
    rows = np.arange(len(states))
    edges = np.linspace(0, end, _ICE_BINS + 1)
    state_of_ice = states.index.get_indexer(result.ices["state"].to_numpy())
    counts = np.histogram2d(state_of_ice, result.ices["time"].to_numpy(), [np.arange(len(states) + 1), edges])[0]
    row, column = np.nonzero(counts)
    bars = {
        "pick": states.index[row],
        "time": edges[column],
        "end": edges[column + 1],
        "row": row,
        "top": row - 0.85 * counts[row, column] / counts.max(axis=1)[row],
        "count": counts[row, column],
    }
    marks = {"pick": states.index, "row": rows, "top": rows - 0.9, "time": states["commitment_time"], "end": end}
    return Panel(
        "Times of the ICEs",
        "Bars count a state's inferred commitment events, the last divisions seen in it, each row on its own scale. "
        "The upright line is its commitment time.",
        _ices,
        {"bars": pd.DataFrame(bars), "marks": pd.DataFrame(marks).assign(start=0.0)},
        (result.time_unit,),
        span=0.5,
        height=map_height(result.topology.n_leaves) + 100,
    )


def _ices(unit: str) -> alt.TopLevelMixin:
    x = alt.X("time:Q", title=f"Time ({unit})", scale=alt.Scale(zero=True, nice=False))
    y = alt.Y("row:Q", axis=None, scale=alt.Scale(reverse=True, nice=False, padding=6))
    marks = chart("marks")
    tooltip = [alt.Tooltip("pick:N", title="State"), alt.Tooltip("count:Q", title="ICEs")]
    return alt.layer(
        marks.mark_rule(strokeWidth=0.5).encode(x="start:Q", x2="end:Q", y=y),
        chart("bars").mark_rect().encode(x=x, x2="end:Q", y=y, y2="top:Q", color=if_picked(RED, BLUE), tooltip=tooltip),
        marks.mark_rule(color=INK, strokeWidth=2).encode(x=x, y=y, y2="top:Q"),
        marks.mark_text(align="right", dx=-6, dy=-5, limit=90).encode(x="start:Q", y=y, text="pick:N"),
    )
