"""Rates, residence times and journey times with their intervals, for one model or two."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import pandas as pd

from ...hspc import ChangeSearch, FlowFit, FlowModel
from ..panel import Panel, chart, emphasis, table_panel
from ..theme import BLUE, GREEN, ORANGE, PALETTE, PAPER, PINK, colour_scale
from .courses import ticks_at

Flows: TypeAlias = Mapping[str, FlowFit | FlowModel]  # by the name in the legend


def model_of(flow: FlowFit | FlowModel) -> FlowModel:
    return flow.model if isinstance(flow, FlowFit) else flow


def rates(flows: Flows, labels: Mapping[str, str], span: float = 0.5) -> Panel:
    def rows(flow: FlowFit | FlowModel) -> pd.DataFrame:
        graph = model_of(flow).graph
        order = np.argsort(np.argsort(graph.reached)[graph.source], kind="stable")
        slots = graph.rate_slots[:, order].ravel()
        phases = len(graph.rate_slots)
        table = _estimates(flow, slots).assign(value=model_of(flow).values[slots])
        return table.assign(
            name=[" → ".join(labels.get(end, end) for end in graph.edges[edge]) for edge in order] * phases,
            pick=[graph.observed_as[target] for target in graph.target[order]] * phases,
            phase=np.repeat(np.arange(phases), len(order)),
        )

    return _panel("Rates", "Rate for each cell of the source (1/day)", "", flows, rows, span)


def residence_times(flows: Flows, labels: Mapping[str, str], span: float = 0.5) -> Panel:
    def rows(flow: FlowFit | FlowModel) -> pd.DataFrame:
        model = model_of(flow)
        graph = model_of(flow).graph
        phases = len(graph.rate_slots)
        picked = (np.arange(phases)[:, None] * len(graph.compartments) + graph.reached).ravel()
        table = pd.DataFrame({"value": np.ravel([model.residence_times(t) for t in (-np.inf, *graph.switch_times)])})
        if isinstance(flow, FlowFit):
            found = flow.compartments
            table = table.assign(
                lower=found["residence_time_lower"], upper=found["residence_time_upper"], determined=found["determined"]
            )
        names = {
            "name": [labels.get(name, name) for name in graph.compartments] * phases,
            "pick": graph.observed_as * phases,
        }
        return table.assign(**names, phase=np.repeat(np.arange(phases), len(graph.reached))).iloc[picked]

    remark = " A triangle keeps itself up, or nearly."
    longest = 10 * max(model_of(flow).end_time - model_of(flow).start_time for flow in flows.values())
    return _panel("Residence times", "Residence time (days)", remark, flows, rows, span, longest)


def journey_times(flows: Flows, labels: Mapping[str, str], span: float = 0.5) -> Panel:
    def rows(flow: FlowFit | FlowModel) -> pd.DataFrame:
        table = (flow.journeys if isinstance(flow, FlowFit) else flow.journey_times()).to_dataframe()
        table = table.rename(columns={"journey_time": "value"}).fillna({"value": np.inf}).sort_values("value")
        return table.assign(name=[labels.get(name, name) for name in table.index], pick=table.index, phase=0)[
            table["value"] > 0
        ]

    remark = " A triangle does not get there within the experiment."
    return _panel("Journey times", "Days until one root cell has given one cell here", remark, flows, rows, span)


def edge_ranking(ranked: pd.DataFrame) -> Panel:
    """Of what `hspc.rank_edges` returns."""
    table = pd.DataFrame(
        {
            "Edge": ranked["change"] + " " + ranked["source"] + " → " + ranked["target"],
            "Verdict": ranked["verdict"],
            "Fall in χ²": ranked["gain"].round(1),
            "p": ranked["p"].map("{:.2g}".format),
            "Share of inflow": ranked["inflow_share"].map("{:.0%}".format),
            "At most": ranked["inflow_share_upper"].map("{:.0%}".format),
        }
    )
    return table_panel("Other edges", "Each edge was tried alone, and p allows for the number tried.", table.head(50))


def further_days(days: pd.DataFrame) -> Panel:
    """Of what `hspc.suggest_days` returns."""
    table = pd.DataFrame(
        {
            "Day": days["day"].map("{:g}".format),
            "Helps most": days["helps_most"].str.replace("->", " → "),
            "Its error before": [f"{error:.0%}" if error < 10 else "unknown" for error in days["error_before"]],
            "After": [f"{error:.0%}" if error < 10 else "unknown" for error in days["error_after"]],
        }
    )
    return table_panel("Further samples", "The best days for four more animals each, if the fit is right.", table)


def best_models(search: ChangeSearch) -> Panel:
    table = search.models.to_dataframe().head(50).round(1).drop(columns="n_clusters")
    table = table.set_axis(["Changed clusters", "Parameters", "χ²", "AICc"], axis=1).replace("", "none")
    return table_panel("Best models", "Lower AICc is better; within 10, the fewest changes win.", table, span=0.5)


def _estimates(flow: FlowFit | FlowModel, slots: np.ndarray) -> pd.DataFrame:
    if isinstance(flow, FlowFit):
        return flow.estimates.to_dataframe().iloc[slots][["lower", "upper", "determined"]]
    return pd.DataFrame(index=slots)


def _panel(title: str, axis: str, remark: str, flows: Flows, rows: Any, span: float, longest: float = 1e300) -> Panel:
    parts = [rows(flow).assign(series=name) for name, flow in flows.items()]
    columns = ["name", "pick", "series", "phase", "value", "lower", "upper", "determined"]
    table = pd.concat(parts, ignore_index=True).reindex(columns=columns)
    if table["phase"].any():
        table["series"] = (table["series"] + " phase " + (table["phase"] + 1).astype(str)).str.strip()
    table["determined"] = table["determined"].ne(False)
    table["text"] = [
        ("none" if np.isinf(value) else f"{value:.3g}") + ("" if np.isnan(low) else f" ({low:.3g} to {high:.3g})")
        for value, low, high in table[["value", "lower", "upper"]].to_numpy(dtype=float)
    ]
    table["endless"] = table["value"] > longest
    # A log axis holds neither zero nor infinity, so both stand at its ends.
    finite = table["value"][(table["value"] > 0) & ~table["endless"]]
    high = 3 * finite.max() if len(finite) else 10
    low = max(finite.min() / 3, high * 1e-6) if len(finite) else 1
    table[["value", "lower", "upper"]] = table[["value", "lower", "upper"]].astype(float).clip(low, high)
    series = tuple(table["series"].unique())
    caption = (
        "Lines are 95% intervals, cut at the ends of the axis."
        if table["lower"].notna().any()
        else "From the model; values off the axis stand at its end."
    )
    if not table["determined"].all():
        caption += " Open marks are not determined."
    if table["endless"].any():
        caption += remark
    height = max(table["name"].nunique(), 2) * ((11 if table["name"].nunique() < 16 else 8) + 6 * max(len(series), 1))
    ticks = (1, 3) if high / low < 2000 else (1,)
    return Panel(title, caption, _intervals, {"rows": table}, (axis, series, ticks), span=span, height=height)


def _intervals(title: str, series: tuple[str, ...], ticks: tuple[int, ...]) -> Any:
    values = [float(f"{tick}e{power}") for power in range(-9, 7) for tick in ticks]
    axis = ticks_at(values, ",~g", grid=True)
    scale = alt.Scale(type="log", nice=False, padding=10)
    colours = colour_scale(dict(zip(series, (BLUE, ORANGE, GREEN, PINK, *PALETTE[4:]), strict=False)))
    colour = alt.Color("series:N", scale=colours, title=None, legend=alt.Legend() if len(series) > 1 else None)
    base = chart("rows").encode(
        y=alt.Y(
            "name:N",
            sort=None,
            title=None,
            axis=alt.Axis(ticks=False, grid=True, gridDash=[1, 3], labelPadding=6, labelLimit=170),
        ),
        yOffset=alt.YOffset("series:N", sort=list(series), scale=alt.Scale(paddingOuter=0.6)),
        color=colour,
        opacity=emphasis(dimmed=0.4),
        tooltip=[alt.Tooltip("name:N", title="Of"), alt.Tooltip("text:N", title="Estimate")],
    )
    dots = base.encode(
        x=alt.X("value:Q", title=title, scale=scale, axis=axis),
        shape=alt.condition("datum.endless", alt.value("triangle-right"), alt.value("circle")),
    )
    return alt.layer(
        base.mark_rule(strokeWidth=1.5).encode(x=alt.X("lower:Q", title=title), x2="upper:Q"),
        dots.mark_point(size=60, filled=True),
        dots.transform_filter("!datum.determined")
        .mark_point(size=20, filled=True)
        .encode(color=alt.value(PAPER), opacity=alt.value(1)),
    )
