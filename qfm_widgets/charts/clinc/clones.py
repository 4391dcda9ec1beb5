"""The clones themselves: a heat map of their counts, and those that weigh most."""

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincResult
from ..panel import Panel, chart, emphasis, evenly, table_panel
from ..theme import SEQUENTIAL

_MOST_CLONES = 240
_MOST_ENTRIES = 4000


def clone_panel(result: ClincResult) -> Panel:
    types = result.hierarchy.types[result.hierarchy.leaf_order]
    matrix = result.clones.of_types(types)
    shared = np.flatnonzero(np.diff(matrix.indptr) > 1)
    by_size = shared[np.argsort(matrix.sum(axis=1)[shared], kind="stable")]
    count = min(_MOST_CLONES, _MOST_ENTRIES // len(types))
    rows = np.union1d(by_size[evenly(len(shared), count)], result.moments.influential)
    cells = matrix[rows].toarray()
    leaning = cells / result.moments.mean[result.hierarchy.leaf_order]
    order = np.lexsort([*(cells == 0).T[::-1], leaning.argmax(axis=1)])
    clone, row = np.nonzero(cells[order])
    entries = {
        "pick": result.clones.labels_of(rows[order])[clone],
        "place": clone.astype(np.int32),
        "type": types[row],
        "row": row.astype(np.int32),
        "cells": cells[order][clone, row],
    }
    caption = (
        f"A column is a clone. Of the {len(shared):,} that reach two types or more, a sample of all sizes is drawn, "
        "with the most influential ones, grouped by the type in which each is most enriched."
    )
    return Panel(
        "Clones",
        caption,
        _clones,
        {"entries": pd.DataFrame(entries)},
        height=max(160, 13 * len(types), min(24 * len(types), 300)),
    )


def _clones() -> alt.Chart:
    names = alt.Axis(ticks=False, domain=False, labelPadding=4)
    return (
        chart("entries")
        .mark_rect()
        .encode(
            x=alt.X("place:O", title="Clones", axis=alt.Axis(labels=False, ticks=False, domain=False)),
            y=alt.Y("type:N", title=None, sort=alt.EncodingSortField("row", "min"), axis=names).scale(
                paddingInner=0.08
            ),
            color=alt.Color("cells:Q", title="Count")
            .scale(type="log", scheme=SEQUENTIAL, nice=False)
            .legend(format="~s", tickCount=3),
            opacity=emphasis(),
            tooltip=[
                alt.Tooltip("pick:N", title="Clone"),
                alt.Tooltip("type:N", title="Cell type"),
                alt.Tooltip("cells:Q", title="Count", format=",.6~g"),
            ],
        )
    )


def influence_table(result: ClincResult) -> Panel:
    table = result.influence.to_dataframe()
    rows = {
        "pick": table.index,
        "Clone": table.index,
        "Count": table["cells"],
        "Share of the noise": table["variance_share"].map("{:.1%}".format),
        "Largest shift in z": table["largest_shift"].round(2),
        "Changes the tree": table["changes_tree"],
    }
    caption = "Each clone's share of the covariances' sampling variance, and what leaving it out would do."
    return table_panel("Most influential clones", caption, pd.DataFrame(rows), height=330)
