"""Two conditions side by side."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ... import san
from ..panel import Panel, chart, table_panel
from ..theme import BLUE, FAINT, INK, MUTED, RED
from .labels import rate_label, significant

_FINDINGS = {"Differs": RED, "No difference found": BLUE, "Undetermined": MUTED}


def difference_panel(result: san.Comparison) -> Panel:
    table = result.differences.to_dataframe()
    table = table[table.unit == "1/day"]
    rows = table[["difference", "low", "high"]].assign(rate=table.index.map(rate_label), finding=_findings(table))
    first, second = result.fits
    caption = f"{second} less {first}, with 95% intervals. “Differs” allows for the number of comparisons."
    return Panel("Differences", caption, _intervals, {"rows": rows.reset_index(drop=True)}, height=24 * len(rows))


def difference_table(result: san.Comparison) -> Panel:
    table = result.differences.to_dataframe()
    first, second = result.fits
    headers = {
        "first": f"In {first}",
        "second": f"In {second}",
        "difference": "Difference",
        "low": "2.5%",
        "high": "97.5%",
    }
    rows = table[list(headers)].map(significant).rename(columns=headers, index=rate_label)
    rows["Finding"] = _findings(table)
    return table_panel(
        "Both groups", "Medians. Rates are per cell and day.", rows.rename_axis("Quantity").reset_index()
    )


def _findings(table: pd.DataFrame) -> np.ndarray:
    return np.select([table.differs, table.doubt != ""], ["Differs", "Undetermined"], "No difference found")


def _intervals() -> Any:
    colours = alt.Scale(domain=list(_FINDINGS), range=list(_FINDINGS.values()))
    tips = [alt.Tooltip(f"{name}:Q", format=".3~r") for name in ("difference", "low", "high")]
    base = chart("rows").encode(
        y=alt.Y("rate:N", sort=None, title=None, axis=alt.Axis(grid=True, gridColor=FAINT)),
        color=alt.Color("finding:N", title=None, scale=colours),
        tooltip=["rate:N", *tips],
    )
    # Linear near zero and logarithmic beyond, so that one wide interval does not hide the others.
    scale = alt.Scale(type="symlog", constant=0.005)
    axis = alt.Axis(values=[-10, -1, -0.1, -0.01, 0, 0.01, 0.1, 1, 10], format="~g")
    place: dict[str, Any] = {"title": "Difference (per cell and day)", "scale": scale, "axis": axis}
    bars = base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", **place), x2="high:Q")
    dots = base.mark_circle(size=60, opacity=1).encode(x=alt.X("difference:Q", **place))
    zero = chart("rows").transform_sample(1).mark_rule(color=INK).encode(x=alt.datum(0))
    return bars + dots + zero
