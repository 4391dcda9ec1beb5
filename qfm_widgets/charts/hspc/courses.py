"""Cells through time: data against the fit, and a changed model against its baseline."""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import isotonic_regression

from ...hspc import FlowFit, FlowModel
from ...hspc.course import holds_shares
from ...hspc.graph import Graph
from ..curves import band, upright_cursor
from ..panel import PICKED, Panel, chart, emphasis, evenly, if_picked
from ..theme import BLUE, MUTED, RED, colour_scale, type_colours

SHARE = "labelled share"
TOTAL = "all cells"
POPULATIONS = {"labelled": RED, "unlabelled": BLUE, "cells": BLUE, SHARE: RED, TOTAL: BLUE}
DAY = alt.X("time:Q", title="Day", scale=alt.Scale(zero=False, nice=False, padding=6))
_POINTS = 40
_MOST_DOTS = 6000
_MOST_NAMES = 10


def drawn_days(model: FlowModel) -> np.ndarray:
    """Denser at first, where the label moves fastest."""
    days = model.start_time + (model.end_time - model.start_time) * np.linspace(0, 1, _POINTS) ** 2
    return np.union1d(days, model.graph.switch_times)


def course_tables(result: FlowFit | FlowModel) -> dict[str, pd.DataFrame]:
    """The `curves` and the animals' `dots`: of cells, or of the labelled share if that is what was measured."""
    if isinstance(result, FlowFit) and holds_shares(result.counts):
        curves = result.fractions(drawn_days(result.model)).rename(fraction="cells").to_dataframe().reset_index()
        curves = curves.assign(population=SHARE)
        dots = _dots(result.counts.sel(population=["fraction"])).assign(population=SHARE)
    elif isinstance(result, FlowFit):
        curves = result.curves(drawn_days(result.model)).to_dataframe().reset_index()
        dots = _dots(result.counts)
    else:
        solved = result.solve(drawn_days(result))
        sizes = solved.groupby(solved["compartment"].copy(data=[*result.graph.observed_as]).rename("cluster")).sum()
        curves = sizes.to_dataframe().reset_index().assign(lower=np.nan, upper=np.nan)
        dots = curves.head(0)
    return _drawable(curves, dots)


def total_tables(fit: FlowFit) -> dict[str, pd.DataFrame]:
    """As `course_tables`, for the totals that were measured beside fractions."""
    dots = _dots(fit.counts.sel(population=["total"])).assign(population=TOTAL)
    curves = fit.curves(drawn_days(fit.model))["cells"].sum("population").to_dataframe().reset_index()
    curves = curves[curves["cluster"].isin(dots["cluster"])]
    return _drawable(curves.assign(population=TOTAL, lower=np.nan, upper=np.nan), dots)


def _dots(counts: xr.DataArray) -> pd.DataFrame:
    dots = counts.to_dataframe().dropna().reset_index()
    return dots.sample(min(len(dots), _MOST_DOTS), random_state=0).sort_index()


def _drawable(curves: pd.DataFrame, dots: pd.DataFrame) -> dict[str, pd.DataFrame]:
    ceiling = 5 * max(curves["cells"].max(), dots["cells"].max() if len(dots) else 0)
    curves = curves.assign(cells=curves["cells"].clip(0), upper=curves["upper"].clip(upper=ceiling))
    small = dict.fromkeys(["time", "cells", "lower", "upper"], np.float32)
    return {
        "curves": curves.rename(columns={"cluster": "pick"}).astype(small),
        "dots": dots.rename(columns={"cluster": "pick"})[["time", "pick", "population", "cells"]],
    }


def labelled(tables: dict[str, pd.DataFrame], labels: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """The tables, with the `label` that stands for each cluster's name."""
    return {name: rows.assign(label=rows["pick"].map(labels).fillna(rows["pick"])) for name, rows in tables.items()}


def time_course(tables: dict[str, pd.DataFrame], cluster: str, time: float, height: int) -> Panel:
    """The selected cluster, or else `cluster`. The browser picks the rows, so a click works in a report too."""
    meaning = "Dots are animals, lines the fit, and bands its 95% range." if len(tables["dots"]) else "The model."
    caption = f"{meaning} Click a disc for another cluster."
    params = {"fallback": cluster, "now": time}
    populations = tuple(tables["curves"]["population"].unique())
    return Panel("Time course", caption, _time_course, tables, (populations,), params, span=0.44, height=height - 40)


def all_courses(tables: dict[str, pd.DataFrame], graph: Graph, title: str = "Every cluster") -> Panel:
    rows = pd.concat([tables["curves"], tables["dots"].rename(columns={"cells": "seen"})], ignore_index=True)
    rows["order"] = rows["pick"].map({graph.observed_as[node]: rank for rank, node in enumerate(graph.reached)})
    populations = tuple(rows["population"].unique())
    caption = "Dots are animals and lines the fit. Look for runs of dots on one side of a line."
    return Panel(title, caption, _all_courses, {"rows": rows}, (populations,), height=90)


def ticks_at(values: Iterable[float], spec: str, **options: Any) -> alt.Axis:
    """An axis that labels each of these ticks; left alone, a log axis skips some and gives all one prefix."""
    ticks = list(values)
    labels = f"format(datum.value, '{spec}')"
    return alt.Axis(values=ticks, tickCount=len(ticks), labelExpr=labels, labelOverlap="greedy", **options)


def _cells(field: str, title: str | None = "Cells") -> alt.Y:
    axis = ticks_at([0, *(10**power for power in range(1, 13))], "~s")
    return alt.Y(
        f"{field}:Q", title=title, scale=alt.Scale(type="symlog", zero=False, nice=False, padding=6), axis=axis
    )


def _share(field: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title="Labelled", axis=alt.Axis(format="~%", tickCount=4))


def _whole_decades(rows: alt.Chart) -> alt.Chart:
    """An unseen line that stretches the axis to powers of ten, so that it has two ticks at least."""
    ends = rows.transform_filter("datum.cells > 0").transform_aggregate(low="min(cells)", high="max(cells)")
    widened = ends.transform_calculate(
        low="datum.low < 10 ? 0 : pow(10, floor(log(datum.low) / LN10))",
        high="pow(10, max(1, ceil(log(datum.high) / LN10)))",
    )
    return widened.mark_rule(opacity=0).encode(y=_cells("low"), y2="high:Q")


def _population(populations: tuple[str, ...]) -> alt.Color:
    return alt.Color("population:N", scale=colour_scale({name: POPULATIONS[name] for name in populations}), title=None)


def _time_course(populations: tuple[str, ...]) -> Any:
    shown = "datum.pick === (length(selected) ? selected[length(selected) - 1] : fallback)"
    curves, dots = (chart(name).transform_filter(shown) for name in ("curves", "dots"))
    name = curves.transform_aggregate(rows="count()", groupby=["label"])
    are_shares = populations == (SHARE,)
    height = _share if are_shares else _cells
    value = alt.Tooltip("cells:Q", title="Labelled" if are_shares else "Cells", format=".2%" if are_shares else ",.3~r")
    tooltip = [alt.Tooltip("time:Q", title="Day"), value]
    shared: dict[str, Any] = {"x": DAY, "color": _population(populations)}
    return alt.layer(
        upright_cursor(DAY, "time", "now"),
        *([] if are_shares else [_whole_decades(curves)]),
        band(curves, height("lower"), "upper").encode(**shared),
        curves.mark_line().encode(y=height("cells"), **shared),
        dots.mark_circle(size=24, opacity=0.7).encode(y=height("cells"), tooltip=tooltip, **shared),
        name.mark_text(align="left", x=4, y=-9, fontSize=12, fontWeight="bold", limit=260).encode(text="label:N"),
    )


def _all_courses(populations: tuple[str, ...]) -> Any:
    are_shares = populations == (SHARE,)
    height = _share if are_shares else _cells
    stretch = [] if are_shares else [_whole_decades(alt.Chart())]
    base = alt.Chart().encode(x=DAY.axis(tickCount=3), color=_population(populations))
    lines = base.transform_filter("isValid(datum.cells)").mark_line(strokeWidth=1.5).encode(y=height("cells"))
    dots = base.transform_filter("isValid(datum.seen)").mark_circle(size=12, opacity=0.6).encode(y=height("seen"))
    panel = alt.Facet(
        "label:N",
        title=None,
        sort=alt.EncodingSortField("order", op="min"),
        header=alt.Header(labelLimit=140, labelPadding=2),
    )
    return (
        alt.layer(*stretch, dots, lines, data=alt.NamedData("rows"))
        .facet(panel, columns=5, spacing=14)
        .resolve_scale(x="independent", y="independent")
    )


def effect(ratios: xr.DataArray, start: float, time: float, height: int, labels: Mapping[str, str]) -> Panel:
    """`ratios` are those of `FlowModel.relative_to`, and `labels` stand for the clusters' names."""
    rows = ratios.rename(cluster="pick").to_dataframe().reset_index()
    rows["time"] = start + rows.pop("elapsed")
    rows["shown"] = rows["relative_size"].clip(0.01, 100)
    rows["colour"] = rows["pick"].map(type_colours(rows["pick"].unique()))
    rows["label"] = [labels.get(name, name) for name in rows["pick"]]
    last = rows[rows["time"] == rows["time"].max()]
    ends = last[np.abs(np.log(last["shown"])) > 0.02].sort_values("shown")
    ends = ends.iloc[evenly(len(ends), _MOST_NAMES)]
    reach = np.log([min(rows["shown"].min(), 0.5), max(rows["shown"].max(), 2)])
    # The nearest places for the names that keep them a line apart.
    gap = 13 / height * np.ptp(reach) * np.arange(len(ends))
    if len(ends):
        level = isotonic_regression(np.log(ends["shown"]) - gap).x.clip(reach[0], reach[1] - gap[-1])
        ends = ends.assign(shown=np.exp(level + gap))
    caption = (
        "Each cluster's size over the baseline's, cut off at a hundredfold. Point at a line or a disc for its name."
    )
    tables = {
        "rows": rows,
        "ends": ends,
        "unnamed": last[~last["pick"].isin(ends["pick"])],
        "reach": pd.DataFrame({"shown": np.exp(reach)}),
    }
    return Panel("Effect", caption, _effect, tables, params={"now": time}, span=0.44, height=height)


def _effect() -> Any:
    axis = ticks_at([0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 100], "~g")
    ratio = alt.Y(
        "shown:Q", title="Size over the baseline's", scale=alt.Scale(type="log", nice=False, padding=6), axis=axis
    )
    shared = {"x": DAY, "y": ratio, "color": alt.Color("colour:N", scale=None), "opacity": emphasis(dimmed=0.6)}
    tooltip = [alt.Tooltip("label:N", title="Cluster")]
    picked = chart("unnamed").transform_filter(PICKED).mark_text(align="right", dx=-4, dy=-8, fontWeight="bold")
    return alt.layer(
        upright_cursor(DAY, "time", "now"),
        picked.encode(text="label:N", **shared),
        chart("reach").mark_point(opacity=0).encode(y=ratio),
        chart("rows").mark_line().encode(detail="pick:N", tooltip=tooltip, strokeWidth=if_picked(4, 1.8), **shared),
        alt.Chart(alt.InlineData([{"shown": 1}])).mark_rule(color=MUTED).encode(y=ratio),
        chart("ends").mark_text(align="left", dx=5, limit=90, fontWeight="bold").encode(text="label:N", **shared),
    )
