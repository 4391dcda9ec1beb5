"""Clones over time, and what differs between two groups."""

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincGroups, Comparison
from ...core import natural_order
from ..panel import Panel, emphasis, table_panel
from ..theme import PALETTE
from .coupling import SIGNIFICANT, p_text, pair_map

_MOST_TYPES = 15


def course_panel(groups: ClincGroups) -> Panel:
    shares = groups.largest_clones().dropna("type", how="all")[:, :, :_MOST_TYPES]
    rows = shares.to_dataframe().dropna().reset_index().rename(columns={"clone": "pick"})
    rows["place"] = rows["group"].map(list(groups).index)
    rows["colour"] = rows["pick"].map(dict(zip(shares["clone"].values, PALETTE, strict=False)))
    caption = "A line is one of the ten clones that reach the largest share of any type. Click one to follow it."
    return Panel("Largest clones", caption, _courses, {"rows": rows}, (groups.settings["by"],), height=130)


def _courses(by: str) -> alt.TopLevelMixin:
    order = alt.EncodingSortField("place", "min")
    clones = alt.Chart().encode(
        x=alt.X("group:N", title=by, sort=order).axis(labelAngle=0, labelOverlap="greedy", labelLimit=60),
        y=alt.Y("share:Q", title="Share of the type").axis(format=".2~p", tickCount=4),
        color=alt.Color("colour:N", scale=None),
        detail="pick:N",
        opacity=emphasis(),
        tooltip=[alt.Tooltip("pick:N", title="Clone"), alt.Tooltip("share:Q", title="Share", format=".3~p")],
    )
    return (
        alt.layer(clones.mark_line(), clones.mark_point(filled=True), data=alt.NamedData("rows"))
        .facet(alt.Facet("type:N", title=None), columns=5, spacing=14)
        .resolve_scale(x="independent", y="independent")
    )


def difference_panel(comparison: Comparison, first: str, second: str) -> Panel:
    pairs = comparison.coupling.to_dataframe()
    types = np.array(natural_order([*pairs["type_a"], *pairs["type_b"]]), dtype=object)
    caption = (
        f"The correlation in {second} less that in {first}. "
        f"A dot marks a change at a false discovery rate of {SIGNIFICANT:.0%}."
    )
    return pair_map(pairs, "difference", types, "Changes in coupling", caption, "Change in correlation")


def difference_table(comparison: Comparison, first: str, second: str) -> Panel:
    table = comparison.transitions.to_dataframe()
    rows = {
        "Transition": [f"{source} → {target}" for source, target in zip(table["source"], table["target"], strict=True)],
        "Found in": table["found"].map({"first": first, "second": second, "both": "both"}),
        f"In {first}": table["first"].round(2),
        f"In {second}": table["second"].round(2),
        "Corrected p": p_text(table["q"]),
    }
    caption = "How asymmetric each transition's triples are in each group, and whether that differs."
    if table.empty:
        caption = "Neither group has a transition."
    return table_panel("Changes in transitions", caption, pd.DataFrame(rows), span=0.5)
