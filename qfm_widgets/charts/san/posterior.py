"""What the data say about the free rates."""

from itertools import combinations
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ... import san
from ...san.fitted import RateFit
from ..curves import in_order
from ..panel import Panel, chart, table_panel
from ..theme import BLUE, MUTED, RED
from .labels import rate_label, significant

_BINS = 50
_POINTS = 300
_MOST_PAIRS = 12


def marginal_panel(result: RateFit) -> Panel:
    free = result.varied
    names = [*result.free, "spread"] if free.fits_spread else result.free
    parts = []
    for name, draws, limit, now in zip(
        names, _draws(result).T, free.limits, free.values_of(result.model), strict=False
    ):
        end = min(max(2 * np.quantile(draws, 0.99), 1.1 * now), limit) if len(draws) else limit
        edges = np.linspace(0, end, _BINS + 1)
        density = np.histogram(draws, edges)[0] / (max(len(draws), 1) * edges[1])
        prior = np.full(len(edges), 1 / limit)
        if isinstance(result, san.CloneResult):
            offset = result.likelihood.slowest_rate
            prior = np.log1p(edges[1] / (edges + offset)) / (edges[1] * np.log1p(limit / offset))
        steps = {"x": edges, "density": np.append(density, density[-1]), "prior": prior}
        parts.append(pd.DataFrame(steps, dtype=np.float32).assign(rate=rate_label(name), now=now))
    caption = "Where the blue posterior is hardly narrower than the grey prior, the data do not determine the value."
    return Panel("Prior and posterior", caption, _marginals, {"rows": _numbered(parts)}, height=85)


def _marginals() -> Any:
    keys = alt.Scale(domain=["Posterior", "Prior", "Present value"], range=[BLUE, MUTED, RED])

    rows = chart("rows")

    def layer(name: str) -> Any:
        colour = alt.Color("part:N", scale=keys, legend=alt.Legend(title=None, symbolType="square"))
        return rows.transform_calculate(part=repr(name)).encode(color=colour)

    x = alt.X("x:Q", title="Value (rates: per cell and day)", axis=alt.Axis(tickCount=4))
    y = alt.Y(
        "density:Q",
        title="Density",
        stack=None,
        scale=alt.Scale(domain={"unionWith": [0, 1]}),
        axis=alt.Axis(tickCount=3, minExtent=26, maxExtent=26),  # so that the rows line up
    )
    tips = [alt.Tooltip("rate:N", title="Rate"), alt.Tooltip("now:Q", title="Present value", format=".3~r")]
    posterior = layer("Posterior").mark_area(interpolate="step-after", opacity=0.85).encode(x=x, y=y, tooltip=tips)
    # The axis follows the posterior, and the prior of counted clones is far higher near zero.
    prior = layer("Prior").mark_line(strokeWidth=1.5, clip=True).encode(x=x, y="prior:Q")
    now = layer("Present value").transform_filter("datum.x === 0").mark_rule(strokeWidth=1.5).encode(x="now:Q")
    facets = (posterior + prior + now).facet(in_order("rate"), columns=3)
    return facets.resolve_scale(x="independent", y="independent")


def pair_panel(result: RateFit) -> Panel:
    """Needs a posterior of two or more rates. Pairs within an interval come first, as they trade off most."""
    names = result.free
    draws = _draws(result)
    draws = draws[:: max(len(draws) // _POINTS, 1)]
    pairs = list(combinations(range(len(names)), 2))
    pairs = [(i, j) for i, j in pairs if names[i].split()[1] == names[j].split()[1]] or pairs
    parts = [
        pd.DataFrame({"x": draws[:, i], "y": draws[:, j]}, dtype=np.float32).assign(
            pair=_pair_label(names[i], names[j])
        )
        for i, j in pairs[:_MOST_PAIRS]
    ]
    caption = "Posterior draws, per cell and day. A thin ridge means that the data fix only a combination of the two."
    return Panel("Pairs of rates", caption, _pairs, {"rows": _numbered(parts)}, height=120)


def _pairs() -> Any:
    ticks = alt.Axis(tickCount=4)
    dots = (
        chart("rows")
        .mark_circle(size=10, opacity=0.45)
        .encode(
            x=alt.X("x:Q", title=None, scale=alt.Scale(zero=False), axis=ticks),
            y=alt.Y("y:Q", title=None, scale=alt.Scale(zero=False), axis=ticks),
            tooltip=[alt.Tooltip("x:Q", format=".3~r"), alt.Tooltip("y:Q", format=".3~r")],
        )
    )
    facets = dots.facet(in_order("pair"), columns=4)
    return facets.resolve_scale(x="independent", y="independent")


def rate_table(result: RateFit) -> Panel:
    """Needs a finished posterior."""
    assert result.parameters is not None
    table = pd.concat([part.to_dataframe() for part in (result.parameters, result.derived) if part is not None])
    if isinstance(result, san.SanResult) and result.neutrality is not None and "low" in result.neutrality:
        spread = result.tables()["neutrality"].rename(columns={"spread": "best"})
        table = pd.concat([table, spread.set_axis(["spread"])])
    headers = {"best": "Best", "median": "Median", "low": "2.5%", "high": "97.5%"}
    rows = table[list(headers)].map(significant).rename(columns=headers)
    rows["R-hat"] = table.rhat.map("{:.3f}".format, na_action="ignore").fillna("")
    rows["ESS"] = table.ess.round()
    rows["Determined"] = table.determined.map({True: "yes", False: "no"}).fillna("")
    if "doubt" in table:
        rows["Determined"] += table.doubt.fillna("").map(lambda doubt: doubt and f": {doubt}")
    caption = "Rates are per cell and day. Quote only what is determined."
    return table_panel(
        "Rates", caption, rows.rename(index=rate_label).rename_axis("Quantity").reset_index(), height=460
    )


def _draws(result: RateFit) -> np.ndarray:
    return np.empty((0, len(result.varied.limits))) if result.draws is None else result.draws


def _numbered(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part.assign(order=np.uint8(order)) for order, part in enumerate(parts)])


def _pair_label(x: str, y: str) -> str:
    (x_event, x_days), (y_event, y_days) = (rate_label(name).split(", days ") for name in (x, y))
    return f"{y_event}{'' if x_days == y_days else f' {y_days}'} vs {x_event}, {x_days}"
