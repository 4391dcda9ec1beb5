"""Named series of lines, bands and points on two axes, with one legend."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .panel import Panel, chart, emphasis

DASHED = (5, 2)
DOTTED = (1.5, 2.5)
BAND_OPACITY = 0.17


class Axis(NamedTuple):
    title: str
    log: bool = False
    form: str | None = None  # of the labels on a linear axis, in d3's notation


DAY = Axis("Time (days)")


@dataclass(frozen=True)
class Series:
    name: str  # one with no name stays out of the legend
    colour: str
    symbol: str = "stroke"  # in the legend: "stroke", "square" for a band, or the shape of the points
    dash: tuple[float, float] = (1, 0)
    width: float = 2.0
    opacity: float = 1.0
    size: float = 38  # of a point


class Curves:
    """Collects the marks of one panel. The legend lists the series in the order in which they are first used."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self.axes = x, y
        self._series: dict[Series, None] = {}
        self._parts: dict[str, list[dict[str, np.ndarray]]] = {"bands": [], "lines": [], "points": []}

    def line(self, series: Series, x: ArrayLike, y: ArrayLike, pick: str = "") -> None:
        self._add("lines", series, x=x, y=y, pick=pick, line=np.int32(len(self._parts["lines"])))

    def band(self, series: Series, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        self._add("bands", series, x=x, y=high, low=low)

    def points(self, series: Series, x: ArrayLike, y: ArrayLike, pick: ArrayLike = "") -> None:
        self._add("points", series, x=x, y=y, pick=pick)

    def panel(
        self,
        title: str,
        caption: str,
        x: Sequence[float],
        y: Sequence[float],
        cursor: float | None = None,
        **layout: Any,
    ) -> Panel:
        """`x` and `y` are the ranges in view. They should not follow a slider, or the axes would jump.

        A dashed upright line is drawn at `cursor`.
        """
        tables = {kind: self._table(parts) for kind, parts in self._parts.items() if parts}
        params: dict[str, Any] = {"xRange": [float(end) for end in x], "yRange": [float(end) for end in y]}
        kinds = tuple(tables)
        if cursor is not None:
            params["cursor"] = cursor
            kinds += ("cursor",)
        return Panel(title, caption, build, tables, (*self.axes, tuple(self._series), kinds), params, **layout)

    def _add(self, kind: str, series: Series, **columns: ArrayLike) -> None:
        self._series[series] = None
        part = dict(zip(["series", *columns], np.broadcast_arrays(series.name, *columns.values()), strict=True))
        drawable = np.ones(part["x"].shape, dtype=bool)
        for name, axis in zip("xy", self.axes, strict=True):
            drawable &= np.isfinite(part[name]) & (part[name] > 0 if axis.log else True)
        self._parts[kind].append({name: values[drawable] for name, values in part.items()})

    def _table(self, parts: list[dict[str, np.ndarray]]) -> pd.DataFrame:
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if "low" in columns and self.axes[1].log:
            columns["low"] = np.maximum(columns["low"], 1e-6)  # a band may reach zero, which is off the axis
        numbers = {name: columns[name].astype(np.float32) for name in ("x", "y", "low") if name in columns}
        return pd.DataFrame(columns | numbers)


def decades(low: float, high: float) -> tuple[float, float]:
    """A range on a log axis, widened to half decades so that small changes leave it alone."""
    return 10 ** (math.floor(2 * math.log10(low) - 0.1) / 2), 10 ** (math.ceil(2 * math.log10(high) + 0.1) / 2)


def day_range(last_day: float) -> tuple[float, float]:
    """With room for the points on the first and the last day."""
    return -0.015 * last_day, 1.015 * last_day


def position(channel: Any, field: str, axis: Axis, limits: str) -> Any:
    """An axis over the range in the parameter `limits`. A log axis labels only powers of ten."""
    scale = alt.Scale(type="log" if axis.log else "linear", domain=alt.ExprRef(limits), nice=False, zero=False)
    power = "round(log(datum.value) / LN10)"
    label = f"{power} > 3 ? '10' + slice('⁰¹²³⁴⁵⁶⁷⁸⁹', {power}, {power} + 1) : format(datum.value, ',~g')"
    ticks: Any = (
        {"values": [10.0**exponent for exponent in range(-4, 10)], "tickCount": 14, "labelExpr": label}
        if axis.log
        else {}
    )
    if axis.form:
        ticks["format"] = axis.form
    return channel(f"{field}:Q", title=axis.title, scale=scale, axis=alt.Axis(labelFlush=False, **ticks))


def in_order(field: str) -> Any:
    """Facets in the order of the column `order`."""
    return alt.Facet(f"{field}:N", sort=alt.EncodingSortField("order", op="min"), title=None)


def build(x: Axis, y: Axis, series: tuple[Series, ...], kinds: tuple[str, ...]) -> Any:
    def styled(channel: Any, style: str) -> Any:
        return channel("series:N", scale=_scale(series, style), legend=None)

    place = {"x": position(alt.X, "x", x, "xRange"), "y": position(alt.Y, "y", y, "yRange")}
    tips = [alt.Tooltip(f"{name}:Q", title=axis.title, format=",.4~r") for name, axis in zip("xy", (x, y), strict=True)]
    pickable = {**place, "tooltip": [alt.Tooltip("name:N", title="Shows"), *tips], "opacity": _fade_pickable()}
    layers = {
        "bands": band(chart("bands"), place["y"], "low").encode(x=place["x"], fill=styled(alt.Fill, "colour")),
        "lines": chart("lines")
        .transform_calculate(name="datum.pick || datum.series")
        .mark_line(clip=True)
        .encode(
            **pickable,
            detail="line:N",
            stroke=styled(alt.Stroke, "colour"),
            strokeDash=styled(alt.StrokeDash, "dash"),
            strokeWidth=styled(alt.StrokeWidth, "width"),
        ),
        "points": chart("points")
        .transform_calculate(name="datum.pick || datum.series")
        .mark_point(clip=True, filled=True, strokeWidth=0)
        .encode(
            **pickable,
            fill=styled(alt.Fill, "colour"),
            shape=styled(alt.Shape, "symbol"),
            size=styled(alt.Size, "size"),
            fillOpacity=styled(alt.FillOpacity, "opacity"),
        ),
        "cursor": upright_cursor(place["x"], "x", "cursor"),
    }
    named = tuple(one for one in series if one.name)
    legend = [_legend(named, kinds[0])] if named else []
    # Merged with the layers that have none, the legend would be missing from saved figures.
    layered = alt.layer(*(layers[kind] for kind in kinds), *legend).resolve_legend(color="independent")
    return layered.interactive(name="zoom")


def band(rows: alt.Chart, y: alt.Y, other_end: str) -> alt.Chart:
    """The shading between the field of `y` and the field `other_end`."""
    return rows.mark_area(clip=True, opacity=BAND_OPACITY).encode(y=y, y2=f"{other_end}:Q")


def upright_cursor(x: alt.X, field: str, parameter: str) -> alt.Chart:
    """A dashed line where `field`, which is that of `x`, equals a parameter of the panel. Saved figures lack it."""
    at_cursor = alt.Chart(alt.InlineData([{}])).transform_calculate(as_=field, calculate=parameter)
    return at_cursor.mark_rule(strokeDash=[3, 3], opacity=alt.expr("saving ? 0 : 1")).encode(x=x)


def _scale(series: tuple[Series, ...], style: str) -> alt.Scale:
    return alt.Scale(type="ordinal", domain=[s.name for s in series], range=[getattr(s, style) for s in series])


def _legend(series: tuple[Series, ...], table: str) -> Any:
    """A layer without marks, because Vega-Lite cannot merge the legends of lines, bands and points."""

    def each(style: str) -> Any:
        return alt.ExprRef(f"{json.dumps([getattr(s, style) for s in series])}[datum.index]")

    legend = alt.Legend(
        title=None,
        symbolType=each("symbol"),
        symbolDash=each("dash"),
        symbolOpacity=each("opacity"),
        symbolStrokeWidth=each("width"),
        symbolFillColor=each("colour"),
        symbolSize=130,
    )
    colour = alt.Color("key:N", scale=_scale(series, "colour"), legend=legend)
    return chart(table).transform_filter("false").mark_line().encode(color=colour)


def _fade_pickable() -> Any:
    """Marks that cannot be picked, such as the model's curves, stay clear during a selection."""
    opacity = emphasis(dimmed=0.25)
    return {**opacity, "condition": [{"test": "!datum.pick", "value": 1}, *opacity["condition"]]}
