"""Which types share clones, and which way the clones lean."""

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincResult
from ...core import Floats, Names
from ..heat_map import heat_map, matrix_tables
from ..panel import Panel, chart, emphasis, table_panel
from ..theme import DIVERGING, type_colours
from .names import pair_name, plot_height

SIGNIFICANT = 0.05  # the q up to which a pair is marked
_MOST_MARKED_TYPES = 24  # beyond it, dots would hide the squares
_MOST_PAIRS = 300
_BINS = 10


def pair_map(pairs: pd.DataFrame, column: str, types: Names, title: str, caption: str, legend: str) -> Panel:
    """`pairs` has `type_a`, `type_b`, `q` and the column that is drawn."""
    a = pd.Index(types).get_indexer(pd.Index(pairs["type_a"]))
    b = pd.Index(types).get_indexer(pd.Index(pairs["type_b"]))

    def square(name: str) -> Floats:
        values = np.full((len(types), len(types)), np.nan)
        values[a, b] = values[b, a] = pairs[name]
        return values

    q = square("q")
    marked = (q <= SIGNIFICANT) & (len(types) <= _MOST_MARKED_TYPES)
    tables = matrix_tables(square(column), types, marked=marked, q=q, pick=pair_name(types[:, None], types[None, :]))
    params = {"reach": max(float(pairs[column].abs().max()), 0.01)}
    return Panel(title, caption, _pair_map, tables, (legend,), params, span=0.5, height=plot_height(len(types)))


def _pair_map(legend: str) -> alt.TopLevelMixin:
    scale = alt.Scale(scheme=DIVERGING, domain=alt.expr("[-reach, reach]"))
    tooltip = [
        alt.Tooltip("pick:N", title="Pair"),
        alt.Tooltip("value:Q", title=legend, format=".2f"),
        alt.Tooltip("q:Q", title="Corrected p", format=".2~g"),
    ]
    return heat_map(alt.Color("value:Q", title=legend, scale=scale).legend(tickCount=5), tooltip)


def p_text(values: pd.Series) -> list[str]:
    return ["< 0.0001" if value < 1e-4 else f"{value:.2g}" for value in values]


def coupling_panel(result: ClincResult) -> Panel:
    caption = (
        "Colour is the correlation over clones. A dot marks a pair that correlates more than shuffled types would, "
        f"at a false discovery rate of {SIGNIFICANT:.0%}."
    )
    types = result.hierarchy.types[result.hierarchy.leaf_order]
    return pair_map(result.coupling.to_dataframe(), "correlation", types, "Coupling", caption, "Correlation")


def coupling_table(result: ClincResult) -> Panel:
    pairs = result.coupling.to_dataframe().nlargest(_MOST_PAIRS, "correlation")
    names = pair_name(pairs["type_a"].to_numpy(object), pairs["type_b"].to_numpy(object))
    rows = {
        "pick": names,
        "Pair": names,
        "Correlation": pairs["correlation"].round(2),
        "Shared clones": pairs["shared"],
        "If shuffled": pairs["expected"].round(1),
        "Corrected p": p_text(pairs["q"]),
    }
    caption = "The most correlated pairs come first. The p-value asks whether chance could give so high a correlation."
    return table_panel("Pairs", caption, pd.DataFrame(rows), height=280)


def bias_panel(result: ClincResult) -> Panel:
    clones = result.bias.to_dataframe()
    clones["step"] = np.minimum((clones["bias"] * _BINS).astype(int), _BINS - 1)
    bars = clones.groupby(["step", "towards"]).size().rename("clones").reset_index().rename(columns={"towards": "pick"})
    bars["low"] = bars["step"] / _BINS
    bars["high"] = bars["low"] + 1 / _BINS
    bars["top"] = bars.groupby("step")["clones"].cumsum()
    bars["bottom"] = bars["top"] - bars["clones"]
    colours = type_colours(sorted(result.moments.types))
    caption = (
        "A clone's bias is the share of its output that goes to its main type, with all types scaled to the same "
        "total. At 100% it makes one type alone."
    )
    height = plot_height(len(colours))
    return Panel("Bias of the clones", caption, _bias, {"bars": bars}, tuple(colours.items()), span=0.5, height=height)


def _bias(*colours: tuple[str, str]) -> alt.Chart:
    names, values = zip(*colours, strict=True)
    legend = alt.Legend(columns=4) if len(names) <= _MOST_MARKED_TYPES else None
    return (
        chart("bars")
        .mark_rect()
        .encode(
            x=alt.X("low:Q", title="Share of the clone's output").scale(domain=[0, 1]).axis(format=".0%"),
            x2="high:Q",
            y=alt.Y("top:Q", title="Clones"),
            y2="bottom:Q",
            color=alt.Color("pick:N", title="Main type", legend=legend).scale(domain=names, range=values),
            opacity=emphasis(),
            tooltip=[alt.Tooltip("pick:N", title="Main type"), alt.Tooltip("clones:Q", title="Clones", format=",")],
        )
    )
