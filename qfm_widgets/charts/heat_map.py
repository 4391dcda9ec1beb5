"""The one drawing of a matrix whose rows and columns have names."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import Floats, Names
from .panel import chart, emphasis
from .theme import RED


def matrix_tables(
    values: Floats, labels: Names, *, marked: ArrayLike = False, **columns: Any
) -> dict[str, pd.DataFrame]:
    """The table `cells` of `heat_map`, without the entries that are NaN. `columns` have the shape of `values`."""
    row, column = np.indices(values.shape, dtype=np.int32).reshape(2, -1)
    cells = pd.DataFrame({"a": labels[row], "b": labels[column], "row": row, "column": column})
    for name, entries in {"value": values.astype(np.float32), "marked": marked, **columns}.items():
        cells[name] = np.broadcast_to(entries, values.shape).ravel()
    return {"cells": cells[np.isfinite(cells["value"])]}


def off_diagonal(values: Floats) -> Floats:
    return np.where(np.eye(len(values), dtype=bool), np.nan, values)


def heat_map(
    colour: alt.Color, tooltip: Sequence[alt.Tooltip], *, rows: str | None = None, columns: str | None = None
) -> alt.LayerChart:
    """Squares in `colour`, with a dot on those that are marked. `rows` and `columns` are the axes' titles."""
    axis = alt.Axis(labelLimit=125, labelOverlap="greedy", ticks=False, domain=False, labelPadding=4)
    cells = chart("cells").encode(
        x=alt.X("b:N", title=columns, sort=alt.EncodingSortField("column", "min"), axis=axis),
        y=alt.Y("a:N", title=rows, sort=alt.EncodingSortField("row", "min"), axis=axis),
        tooltip=list(tooltip),
    )
    dot = alt.expr("datum.marked ? 70 : 0")  # a filter would change the order of the shared axes
    return alt.LayerChart(
        layer=[
            cells.mark_rect().encode(color=colour, opacity=emphasis(dimmed=0.3)),
            cells.mark_point(filled=True, opacity=1, size=dot, fill=RED, stroke="white", strokeWidth=1.2),
        ]
    )
