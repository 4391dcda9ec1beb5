"""What the data say about the free rates."""

from itertools import combinations
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ... import san
from ...san.posterior.predictive import QUANTILES
from ..curves import in_order
from ..panel import Panel, chart, table_panel
from ..theme import BLUE, MUTED, RED
from .labels import rate_label

_BINS = 50
_POINTS = 300
_MOST_PAIRS = 12


def marginal_panel(result: san.SanResult) -> Panel:
    most = result.settings["max_rate"]
    edges = np.linspace(0, most, _BINS + 1)
    parts = []
    for name, draws in zip(result.free, _draws(result).T, strict=True):
        density = np.histogram(draws, edges)[0] / (max(len(draws), 1) * edges[1])
        steps = {"x": edges, "density": np.append(density, density[-1]), "prior": 1 / most}
        parts.append(pd.DataFrame(steps, dtype=np.float32).assign(rate=rate_label(name), now=result.model.rate(name)))
    caption = "Where the blue posterior is hardly narrower than the flat prior, the data do not determine the rate."
    return Panel("Prior and posterior", caption, _marginals, {"rows": _numbered(parts)}, height=85)


def _marginals() -> Any:
    keys = alt.Scale(domain=["Posterior", "Prior", "Present rate"], range=[BLUE, MUTED, RED])

    rows = chart("rows")

    def layer(name: str) -> Any:
        colour = alt.Color("part:N", scale=keys, legend=alt.Legend(title=None, symbolType="square"))
        return rows.transform_calculate(part=repr(name)).encode(color=colour)

    x = alt.X("x:Q", title="Rate (per cell and day)", axis=alt.Axis(tickCount=5))
    y = alt.Y(
        "density:Q",
        title="Density",
        stack=None,
        scale=alt.Scale(domain={"unionWith": [0, 1]}),
        axis=alt.Axis(tickCount=3, minExtent=26, maxExtent=26),  # so that the rows line up
    )
    tips = [alt.Tooltip("rate:N", title="Rate"), alt.Tooltip("now:Q", title="Present rate", format=".3~r")]
    posterior = layer("Posterior").mark_area(interpolate="step-after", opacity=0.85).encode(x=x, y=y, tooltip=tips)
    prior = layer("Prior").mark_line(strokeWidth=1.5).encode(x=x, y="prior:Q")
    now = layer("Present rate").transform_filter("datum.x === 0").mark_rule(strokeWidth=1.5).encode(x="now:Q")
    facets = (posterior + prior + now).facet(in_order("rate"), columns=3)
    return facets.resolve_scale(x="independent", y="independent")


def pair_panel(result: san.SanResult) -> Panel:
    """Needs a posterior of two or more rates. Pairs within an interval come first, as they trade off most."""
    names, draws = result.free, _draws(result)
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


def rate_table(result: san.SanResult) -> Panel:
    """Needs a finished posterior."""
    growth = result.net_growth
    assert result.parameters is not None
    assert growth is not None
    headers = {"best": "Best", "median": "Median", "low": "2.5%", "high": "97.5%"}
    table = result.parameters.to_dataframe().rename(index=rate_label)
    rows = table[list(headers)].rename(columns=headers).round(3)
    rows["R-hat"], rows["ESS"] = table.rhat.map("{:.3f}".format), table.ess.round()
    rows["Determined"] = np.where(table.determined, "yes", "no")
    for interval in dict.fromkeys(name.split()[1] for name in result.free):
        quantiles = np.quantile(growth.sel(interval=interval), QUANTILES).round(3)
        rows.loc[f"Net {rate_label(f'growth {interval}')}", ["2.5%", "Median", "97.5%"]] = quantiles
    caption = "Per cell and day. A rate is determined if the data halve its prior range and keep it from the limit."
    return table_panel("Rates", caption, rows.rename_axis("Rate").reset_index())


def _draws(result: san.SanResult) -> np.ndarray:
    if result.posterior is None:
        return np.empty((0, len(result.free)))
    return result.posterior.rate.to_numpy().reshape(-1, len(result.free))


def _numbered(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part.assign(order=np.uint8(order)) for order, part in enumerate(parts)])


def _pair_label(x: str, y: str) -> str:
    (x_event, x_days), (y_event, y_days) = (rate_label(name).split(", days ") for name in (x, y))
    return f"{y_event}{'' if x_days == y_days else f' {y_days}'} vs {x_event}, {x_days}"
