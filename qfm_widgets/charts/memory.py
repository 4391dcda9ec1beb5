"""The decay of correlation, the traces, the posterior and a simulated family."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ..memory import MemoryResult, Model
from .curves import DASHED, Axis, Curves, Series, upright_cursor
from .memory_lineage import interval_panel
from .panel import PICKED, Panel, chart, emphasis, evenly, if_picked, table_panel
from .theme import BLUE, GREEN, INK, MUTED, ORANGE, PINK, RED, SEQUENTIAL, colour_scale

_MOST_PAIRS = 60
CURSOR_POINTS = 34  # every third of the 100 points of the cycle
_MEASURED = {"pairs": Series("Measured pairs", GREEN), "control": Series("Matched unrelated cells", MUTED)}
_MODELLED = {
    "full": Series("Model", INK),
    "rho_zero": Series("Model, ρ = 0", BLUE, dash=DASHED),
    "s_zero": Series("Model, equal levels", PINK, dash=DASHED),
}
_MAIN = {
    "cv": "CV of the levels",
    "lam": "λ: shared level",
    "rho": "ρ: shared fluctuations",
    "tau_s": "Time scale τ (h)",
}
_OTHERS = {
    "generations": "Memory (generations)",
    "level": "Median level",
    "sigma_s": "SD of the activity",
    "sigma_r": "SD of the reporter's noise",
    "spread_s": "Spread of the activity's SD (log)",
    "spread_r": "Spread of the reporter's SD (log)",
    "noise": "SD of the camera's noise",
    "baseline": "Baseline",
    "half_life": "Half-life of the reporter (h)",
    "start": "Reporter's fluctuation at the first frame (share)",
    "alike_at_start": "Correlation of fluctuations at the first frame",
}
_PRIORS = {"weak": "Weak prior", "paper": "The paper's prior"}
_ONE_ROW = pd.DataFrame({"one": [1]})
_AT_CURSOR = f"round(cursor * {CURSOR_POINTS - 1} / 100)"


def _cycle_axis() -> alt.X:
    return alt.X("percent:Q", title="Cell cycle (%)", scale=alt.Scale(domain=[0, 100]))


def _short_numbers() -> alt.Axis:
    return alt.Axis(labelExpr="format(datum.value, '~s')")


def decay_panel(result: MemoryResult, cursor: float) -> Panel:
    measured = result.correlation
    modelled = result.decay()
    percent = 100 * measured["cycle_fraction"].to_numpy()
    gene = result.traces.gene
    curves = Curves(Axis("Cell cycle (%)"), Axis(f"Correlation, {gene}" if gene else "Correlation"))
    for name, series in _MEASURED.items():
        curves.band(series, percent, measured[f"{name}_low"], measured[f"{name}_high"])
        curves.line(series, percent, measured[name])
    for name, series in _MODELLED.items():
        curves.line(series, percent, modelled[name])
    lowest = min(0, *(float(measured[f"{name}_low"].min()) for name in _MEASURED), float(modelled.to_array().min()))
    caption = (
        f"Bands are 90% intervals. The model is drawn for a cycle of {result.traces.cycle:.1f} h; the further a dashed "
        "curve lies below it, the more the part that it lacks matters."
    )
    limits = (np.floor(5 * lowest) / 5, 1)
    return curves.panel("Decay of correlation", caption, (0, 100), limits, cursor, span=0.6, height=290)


def pair_table(result: MemoryResult) -> pd.DataFrame:
    """The two cells of an even sample of the pairs, at the cursor's points."""
    kept = evenly(len(result.traces.values), _MOST_PAIRS)
    points = evenly(result.over_cycle.shape[-1], CURSOR_POINTS)
    first, second = np.moveaxis(result.over_cycle[kept][..., points], 1, 0).reshape(2, -1).astype(np.float32)
    point = np.tile(np.arange(CURSOR_POINTS, dtype=np.uint8), len(kept))
    names = np.repeat(result.traces.pair_names[kept], CURSOR_POINTS)
    return pd.DataFrame({"pick": names, "point": point, "first": first, "second": second})


def pair_panels(result: MemoryResult, pairs: pd.DataFrame, cursor: float) -> list[Panel]:
    total = len(result.traces.values)
    values = pairs[["first", "second"]].to_numpy()
    which = f"{_MOST_PAIRS} of the {total:,} pairs. " if total > _MOST_PAIRS else ""
    params = {"cursor": cursor, "least": min(0.0, float(values.min())), "most": float(values.max())}
    names = ("Mother", "Daughter") if result.traces.relation == "mother-daughter" else ("First cell", "Second cell")
    scatter = f"{which}A dot is a pair at the cursor's point of the cycle. On the line, its cells are equal."
    traces = f"{which}Each line is a cell, from birth to division. Point at one to see its pair; click to keep it."
    return [
        Panel("Cell against cell", scatter, _scatter, {"pairs": pairs, "cursor": _ONE_ROW}, names, params, 0.4, 290),
        Panel("Traces", traces, _traces, {"pairs": pairs}, (), params, height=200),
    ]


def _scatter(first: str, second: str) -> alt.TopLevelMixin:
    scale = alt.Scale(domain=alt.expr("[least, most]"), nice=False)
    axis = _short_numbers()
    x = alt.X("first:Q", title=f"{first} (reporter units)", scale=scale, axis=axis)
    y = alt.Y("second:Q", title=f"{second} (reporter units)", scale=scale, axis=axis)
    tooltip = [
        alt.Tooltip("pick:N", title="Pair"),
        alt.Tooltip("first:Q", title=first),
        alt.Tooltip("second:Q", title=second),
    ]
    diagonal = chart("cursor").transform_calculate(first="least", second="least", end="most")
    return alt.layer(
        diagonal.mark_rule(strokeWidth=0.7).encode(x=x, y=y, x2="end:Q", y2="end:Q"),
        chart("pairs")
        .transform_filter(f"datum.point === {_AT_CURSOR}")
        .mark_circle()
        .encode(
            x=x, y=y, color=if_picked(RED, GREEN), size=if_picked(130, 50), opacity=emphasis(0.8, 0.4), tooltip=tooltip
        ),
    )


def _traces() -> alt.TopLevelMixin:
    rows = chart("pairs").transform_calculate(percent=f"100 * datum.point / {CURSOR_POINTS - 1}")
    cells = rows.transform_fold(["first", "second"], ["cell", "value"])
    y = alt.Y("value:Q", title="Reporter (its own units)", axis=_short_numbers())
    lines = {
        "x": _cycle_axis(),
        "y": y,
        "detail": ["pick:N", "cell:N"],
        "tooltip": [alt.Tooltip("pick:N", title="Pair")],
    }
    return alt.layer(
        cells.mark_line(strokeWidth=1, opacity=0.35, color=MUTED).encode(**lines),
        cells.transform_filter(PICKED).mark_line(color=RED).encode(**lines),
        upright_cursor(_cycle_axis(), "percent", "cursor"),
    )


def check_panels(result: MemoryResult) -> list[Panel]:
    """The fitted mean course and autocorrelation beside the measured ones, and rho beside that of random pairs."""
    if result.course is None or result.autocorrelation is None or result.control is None:
        rows = pd.DataFrame({"Checks": ["None were run. Fit with method='default' to have them."]})
        return [
            table_panel("Checks", "The paper's model has a fixed mean course, and is not checked.", rows, height=80)
        ]
    measured = Series("Measured", GREEN)
    modelled = _MODELLED["full"]
    percent = 100 * result.course["cycle_fraction"].to_numpy()
    course = Curves(Axis("Cell cycle (%)"), Axis("Mean signal (reporter units)", form="~s"))
    course.line(measured, percent, result.course["measured"])
    course.line(modelled, percent, result.course["mean"])
    signal = (min(0.0, float(result.course["measured"].min())), 1.1 * float(result.course["measured"].max()))

    table = result.autocorrelation
    lags = Curves(Axis("Lag (h)"), Axis("Correlation of a cell with itself"))
    reach = ndtri(0.95) * table["sd"]
    lags.band(measured, table["lag"], table["measured"] - reach, table["measured"] + reach)
    lags.line(measured, table["lag"], table["measured"])
    lags.line(modelled, table["lag"], table["model"])
    lowest = min(0.0, float((table["measured"] - reach).min()))

    rho = result.parameters.sel(parameter="rho")
    rows = pd.DataFrame(
        {
            "name": ["Your pairs", "Random pairs"],
            "estimate": [rho["median"].item(), result.control["rho"].item()],
            "low": [rho["low"].item(), result.control["low"].item()],
            "high": [rho["high"].item(), result.control["high"].item()],
        }
    )
    return [
        course.panel("Mean course", "What all cells share. It does not count as memory.", (0, 100), signal, span=0.5),
        lags.panel(
            "Autocorrelation",
            "How fast a cell forgets its own fluctuation. The model should lie near the 90% band.",
            (0, float(table["lag"].max())),
            (lowest, 1),
            span=0.5,
        ),
        interval_panel("Control", "Medians and 90% intervals. That of random pairs should hold 0.", "ρ", rows),
    ]


def comparison_panel(fits: Sequence[MemoryResult]) -> Panel:
    parts = []
    for fit in fits:
        for prior, label in _PRIORS.items():
            source = fit.parameters if prior == fit.settings["prior"] else fit.other_prior
            table = source[["low", "median", "high"]].to_dataframe().loc[list(_MAIN)]
            table = table.assign(parameter=list(_MAIN.values()), gene=fit.traces.gene or "This gene", prior=label)
            parts.append(table.assign(trusted=np.where(table.index.isin(fit.untrusted), "no", "yes")))
    caption = "Medians and 90% intervals under both priors. Where the two differ, the prior speaks, not the data."
    if any(fit.untrusted for fit in fits):
        caption += " Do not trust the pale ones: a check failed."
    height = max(60, 28 * len(fits))
    return Panel("Genes and priors", caption, _comparison, {"rows": pd.concat(parts, ignore_index=True)}, height=height)


def _by_parameter() -> alt.Facet:
    return alt.Facet("parameter:N", title=None, sort=list(_MAIN.values()))


def _comparison() -> alt.TopLevelMixin:
    colours = colour_scale(dict(zip(_PRIORS.values(), (BLUE, ORANGE), strict=True)))
    tooltip = [alt.Tooltip(f"{name}:Q", title=name.title(), format=".3~r") for name in ("low", "median", "high")]
    rows = chart("rows").encode(
        y=alt.Y("gene:N", title=None, sort=None, axis=alt.Axis(ticks=False, domain=False, labelLimit=90)),
        yOffset=alt.YOffset("prior:N", scale=alt.Scale(paddingOuter=0.6)),
        color=alt.Color("prior:N", title=None, scale=colours),
        opacity=alt.condition("datum.trusted === 'yes'", alt.value(1), alt.value(0.3)),
        tooltip=[alt.Tooltip("gene:N", title="Gene"), *tooltip, alt.Tooltip("trusted:N", title="Passed the checks")],
    )
    x = alt.X("median:Q", title=None, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=4, grid=True))
    layers = rows.mark_rule(strokeWidth=2).encode(x="low:Q", x2="high:Q") + rows.mark_circle(size=50).encode(x=x)
    return layers.facet(_by_parameter(), columns=4).resolve_scale(x="independent")


def posterior_panels(result: MemoryResult) -> list[Panel]:
    parts = []
    for name, label in _MAIN.items():
        draws = result.posterior[name].to_numpy()
        counts, edges = np.histogram(draws, 30, tuple(np.quantile(draws, [0.001, 0.999])))
        bins = {"x": edges[:-1], "end": edges[1:], "share": counts / draws.size}
        parts.append(pd.DataFrame(bins, dtype=np.float32).assign(parameter=label))
    sampler = "NUTS" if result.settings["sampler"] == "nuts" else "the Laplace route"
    how = f"{_PRIORS[result.settings['prior']]}, by {sampler}."
    labels = _MAIN | _OTHERS
    table = result.parameters.to_dataframe()
    headers = {"median": "Median", "low": "5%", "high": "95%", "rhat": "R-hat", "ess": "ESS"}
    rows = table.reindex([name for name in labels if name in table.index]).filter(headers).rename(labels)
    if "rhat" in rows:
        rows["rhat"] = rows["rhat"].map("{:.3f}".format, na_action="ignore")
    if result.untrusted:
        rows.insert(
            0, "Trust it?", np.where(rows.index.isin([labels.get(name) for name in result.untrusted]), "no", "")
        )
    rows = rows.rename(columns=headers).rename_axis("Parameter").reset_index()
    return [
        Panel(
            "Posterior",
            f"The share of the draws at each value. {how}",
            _histograms,
            {"rows": pd.concat(parts)},
            height=110,
        ),
        table_panel("Parameters", "Levels and SDs are in the reporter's own units.", rows),
    ]


def _histograms() -> alt.TopLevelMixin:
    x = alt.X("x:Q", title=None, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=4))
    y = alt.Y("share:Q", title="Draws", axis=alt.Axis(format="%", tickCount=3))
    bars = chart("rows").transform_calculate(zero="0").mark_rect()
    bars = bars.encode(x=x, x2="end:Q", y=y, y2="zero:Q", tooltip=[alt.Tooltip("x:Q", title="Value", format=".3~r")])
    return bars.facet(_by_parameter(), columns=4).resolve_scale(x="independent")


def family_panels(lineage: xr.Dataset, model: Model) -> list[Panel]:
    generation = lineage["generation"].to_numpy()
    place = (np.arange(len(generation)) + 1.5 - 2**generation) / 2**generation
    half = 0.46 / 2**generation
    cells = {"generation": generation, "top": place - half, "bottom": place + half}
    ratio = np.log2(lineage["level"].to_numpy() / model.level)
    steps = np.arange(0, 20.25, 0.5 if model.lam > 0 else 1.0)
    memory = ""
    if 0 < model.lam < 1:
        generations = float(f"{model.generations:.2g}")
        memory = f"It would fall to 37% in {generations:,g} generation{'' if generations == 1 else 's'}."
    return [
        Panel(
            "A simulated family",
            "A block is a cell, with her two daughters to her right. Its colour is the level about which she wanders.",
            _family,
            {"cells": pd.DataFrame(cells | {"ratio": ratio}, dtype=np.float32)},
            params={"reach": max(0.1, 2.5 * float(np.sqrt(model.log_variance) / np.log(2)))},
            span=0.6,
            height=320,
        ),
        Panel(
            "Memory over generations",
            f"An extrapolation, not a measurement: the correlation of levels if each division keeps λ of it. {memory}",
            _fading,
            {"rows": pd.DataFrame({"generation": steps, "r": model.lam**steps}, dtype=np.float32)},
            span=0.4,
            height=320,
        ),
    ]


def _family() -> alt.Chart:
    legend = alt.Legend(
        title="Level, relative to the median cell", labelExpr="format(pow(2, datum.value), '.2~r') + '×'", padding=8
    )
    return (
        chart("cells")
        .transform_calculate(start="datum.generation - 0.47", end="datum.generation + 0.47", fold="pow(2, datum.ratio)")
        .mark_rect()
        .encode(
            x=alt.X("start:Q", title="Generation", scale=alt.Scale(nice=False), axis=alt.Axis(tickMinStep=1)),
            x2="end:Q",
            y=alt.Y("top:Q", axis=None, scale=alt.Scale(domain=[1, 0])),
            y2="bottom:Q",
            color=alt.Color(
                "ratio:Q", scale=alt.Scale(scheme=SEQUENTIAL, domain=alt.expr("[-reach, reach]")), legend=legend
            ),
            tooltip=[
                alt.Tooltip("generation:Q", title="Generation"),
                alt.Tooltip("fold:Q", title="Level", format=".2f"),
            ],
        )
    )


def _fading() -> alt.Chart:
    y = alt.Y("r:Q", title="Correlation with the founder", scale=alt.Scale(domain={"unionWith": [0, 1]}))
    tooltip = [alt.Tooltip("generation:Q", title="Generation"), alt.Tooltip("r:Q", title="Correlation", format=".2f")]
    return chart("rows").mark_line().encode(x=alt.X("generation:Q", title="Generation"), y=y, tooltip=tooltip)
