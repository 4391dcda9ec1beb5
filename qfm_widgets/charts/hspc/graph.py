"""The flow graph: discs for compartments, arrows for flux."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...core import Floats
from ...hspc import FlowModel
from ..panel import Panel, chart, if_picked
from ..theme import DIVERGING, INK, MUTED, PAPER, RED, SEQUENTIAL

_WIDEST_ARROW = 7
_SIDE, _TOP, _BOTTOM = 46, 30, 44  # pixels kept free for discs and their names


@dataclass(frozen=True)
class GraphStyle:
    """What stays the same as time runs or rates change, so that pictures can be compared."""

    places: Floats
    cells: float  # in the largest disc
    flux: float  # in the widest arrow
    share: float  # labelled, in a full ring
    residence: tuple[float, float]
    labels: Mapping[str, str] = field(default_factory=dict)  # shown in place of compartments' names

    @classmethod
    def of(cls, places: Floats, *models: FlowModel) -> "GraphStyle":
        cells = 1e-9
        flux = 1e-9
        share = 1e-9
        stays = [10.0]
        for model in models:
            sizes = model.solve().to_numpy()
            totals = sizes.sum(axis=1)
            rates = model.values[model.graph.rate_slots].max(axis=0)
            cells = max(cells, totals.max())
            flux = max(flux, (rates * totals[:, model.graph.source]).max())
            seen = sizes @ model.graph.membership
            share = max(share, (seen[:, 0] / np.maximum(seen.sum(axis=1), 1e-9)).max())
            stays += [days for days in model.residence_times().values.tolist() if days < model.end_time * 3]
        return cls(places, cells, flux, share, (10 ** np.floor(np.log10(min(stays))), 1.5 * max(stays)))

    @property
    def crowding(self) -> tuple[int, int]:
        """Roughly how many discs stand side by side, and how many above each other."""
        columns = np.unique(self.places[:, 0], return_counts=True)[1]
        even = int(1.5 * np.sqrt(len(self.places)))
        return (len(columns), int(columns.max())) if columns.max() > 1 or len(columns) < 5 else (even, even)

    @property
    def radius(self) -> float:
        return float(np.clip(130 / self.crowding[0], 11, 22))

    @property
    def height(self) -> int:
        return int(np.clip(70 * self.crowding[1], 240, 640))


def flow_graph(
    title: str,
    model: FlowModel,
    time: float,
    style: GraphStyle,
    *,
    doubtful: Any = False,
    baseline: FlowModel | None = None,
    gone: Any = False,
    sized: bool = True,
    span: float = 0.56,
) -> Panel:
    """With a `baseline`, colour shows size against it. `doubtful` marks edges, and `gone` compartments.

    A model that is not `sized` has placeholders for sizes, so its cells, rates and fluxes are not told.
    """
    graph = model.graph
    time = float(np.clip(time, model.start_time, model.end_time))
    sizes = np.where(gone, 0, model.solve([time]).to_numpy()[0])
    cells = sizes.sum(axis=0)
    stay = model.residence_times(time).to_numpy()
    two = len(sizes) == 2 and baseline is None
    share = sizes[0] / np.maximum(cells, 1e-9)
    nodes = pd.DataFrame(
        {
            "name": [style.labels.get(name, name) for name in graph.compartments],
            "pick": graph.observed_as,
            "across": style.places[:, 0],
            "down": style.places[:, 1],
            "radius": np.maximum(style.radius * np.sqrt(np.minimum(cells / style.cells, 1.4)), 3),
            "cells": cells,
            "share": share if len(sizes) == 2 else np.nan,
            "ring": 2 * np.pi * np.minimum(share / style.share, 1) if two else 0.0,
            "stay": [f"{days:.3g} days" if np.isfinite(days) else "keeps itself up" for days in stay],
            "shade": stay.clip(*style.residence),
        }
    )
    if baseline is not None:
        nodes["shade"] = (cells / np.maximum(baseline.solve([time]).to_numpy()[0].sum(axis=0), 1e-9)).clip(1 / 4, 4)
    rate = model.values[graph.rate_slots[model.phase(time)]]
    flux = rate * cells[graph.source]
    present = set(graph.edges)
    ends = nodes[["name", "across", "down", "radius"]]
    edges = pd.DataFrame(
        {
            **{f"{key}1": ends[key].to_numpy()[graph.source] for key in ends},
            **{f"{key}2": ends[key].to_numpy()[graph.target] for key in ends},
            "rate": rate,
            "flux": flux,
            "stroke": np.maximum(_WIDEST_ARROW * np.minimum(flux / style.flux, 1.4) ** 0.5, 0.6),
            "aside": [4.0 if (target, source) in present else 0.0 for source, target in graph.edges],
            "doubtful": doubtful,
        }
    )[(rate > 0) | (baseline is None)]
    if sized:
        caption = (
            f"Day {time:.4g}. Disc area shows cells (largest: {_rounded(style.cells)}); arrow width the root of the "
            f"flux (widest: {_rounded(style.flux)} cells a day)."
        )
    else:
        caption = f"Day {time:.4g}. Sizes are not known, so discs and arrows are drawn alike."
        nodes = nodes.assign(cells=np.nan, radius=style.radius)
        edges = edges.assign(rate=np.nan, flux=np.nan, stroke=2.0, radius1=style.radius, radius2=style.radius)
    if two:
        caption += f" A full red ring is {style.share:.1%} labelled."
    if np.any(doubtful):
        caption += " Dashed rates are not determined."
    options = (None if baseline else style.residence, style.crowding[0])
    return Panel(title, caption, _graph, {"nodes": nodes, "edges": edges}, options, span=span, height=style.height)


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.10g}"


def _pixels(suffix: str = "") -> dict[str, str]:
    return {
        f"x{suffix}": f"{_SIDE} + datum.across{suffix} * (width - {2 * _SIDE})",
        f"y{suffix}": f"{_TOP} + datum.down{suffix} * (height - {_TOP + _BOTTOM})",
    }


def _at(x: str, y: str) -> dict[str, Any]:
    return {"x": alt.X(f"{x}:Q", scale=None), "y": alt.Y(f"{y}:Q", scale=None)}


def _arrows() -> list[alt.Chart]:
    """Their ends are found in the browser, since a disc's radius is in pixels and its place is not."""

    def point(end: int, along: str, name: str) -> dict[str, str]:
        return {
            f"{name}X": f"datum.x{end} + ({along}) * cos(datum.turn) - datum.aside * sin(datum.turn)",
            f"{name}Y": f"datum.y{end} + ({along}) * sin(datum.turn) + datum.aside * cos(datum.turn)",
        }

    steps: dict[str, Any] = {
        **_pixels("1"),
        **_pixels("2"),
        "turn": "atan2(datum.y2 - datum.y1, datum.x2 - datum.x1)",
        "head": "6 + 1.3 * datum.stroke",
        "headArea": "datum.head * datum.head",
        "degrees": "90 + datum.turn * 180 / PI",
        **point(1, "datum.radius1 + 5", "tail"),
        **point(2, "-datum.radius2 - 6 - 0.45 * datum.head", "tip"),
    }
    tooltip = [
        alt.Tooltip("name1:N", title="From"),
        alt.Tooltip("name2:N", title="To"),
        alt.Tooltip("rate:Q", title="Rate (1/day)", format=".3~g"),
        alt.Tooltip("flux:Q", title="Cells a day", format=",.3~r"),
    ]
    edges = chart("edges").transform_calculate(**steps).encode(tooltip=tooltip)
    shafts = edges.mark_rule(color=MUTED).encode(
        **_at("tailX", "tailY"),
        x2="tipX:Q",
        y2="tipY:Q",
        strokeWidth=alt.StrokeWidth("stroke:Q", scale=None),
        strokeDash=alt.condition("datum.doubtful", alt.value([5, 2]), alt.value([1, 0])),
    )
    heads = edges.mark_point(shape="triangle-up", filled=True, color=MUTED, opacity=1).encode(
        **_at("tipX", "tipY"), angle=alt.Angle("degrees:Q", scale=None), size=alt.Size("headArea:Q", scale=None)
    )
    return [shafts, heads]


def _graph(residence: tuple[float, float] | None, columns: int) -> Any:
    if residence:
        scale = alt.Scale(type="log", domain=residence, scheme=SEQUENTIAL)
        leading = (1, 3) if residence[1] < 300 * residence[0] else (1,)
        ticks = [
            tick
            for power in range(-3, 6)
            for step in leading
            if residence[0] <= (tick := step * 10**power) <= residence[1]
        ]
        legend = alt.Legend(title="Residence time (days; yellow: longer, or self-renewing)", values=ticks, format="~g")
    else:
        scale = alt.Scale(type="log", domain=[1 / 4, 4], scheme=DIVERGING)
        legend = alt.Legend(title="Size over the baseline's", values=[0.25, 0.5, 1, 2, 4], format="~g")
    tooltip = [
        alt.Tooltip("name:N", title="Compartment"),
        alt.Tooltip("cells:Q", title="Cells", format=",.3~r"),
        alt.Tooltip("share:Q", title="Labelled", format=".2%"),
        alt.Tooltip("stay:N", title="Residence"),
    ]
    steps: dict[str, Any] = {
        **_pixels(),
        "area": "4 * datum.radius * datum.radius",
        "inner": "datum.radius + 1.5",
        "outer": "datum.radius + 4.5",
        "below": "datum.y + datum.radius + 13",
    }
    nodes = chart("nodes").transform_calculate(**steps).encode(**_at("x", "y"), tooltip=tooltip)
    discs = nodes.mark_circle(opacity=1, stroke=INK).encode(
        size=alt.Size("area:Q", scale=None),
        color=alt.Color("shade:Q", scale=scale, legend=legend),
        strokeWidth=if_picked(2.5, 0.5),
    )
    rings = nodes.mark_arc(color=RED, stroke=None, theta2=0).encode(
        theta=alt.Theta("ring:Q", scale=None, stack=None),
        radius=alt.Radius("outer:Q", scale=None, stack=None),
        radius2="inner:Q",
    )
    names = nodes.encode(**_at("x", "below"), text="name:N")
    # A name may be as wide as its column, less a gap.
    limit = alt.ExprRef(f"min({2 * _SIDE - 4}, max(30, (width - {2 * _SIDE}) / {max(columns - 1, 1)} - 4))")
    halo = names.mark_text(stroke=PAPER, strokeWidth=3, strokeJoin="round", opacity=0.85, limit=limit)
    return alt.layer(*_arrows(), rings, discs, halo, names.mark_text(limit=limit))
