"""The genes that cells remember, one gene's decay, and the markers of a clade."""

import altair as alt
import numpy as np
import pandas as pd

from ..memory import TreeMemory
from ..memory.expression.result import DISCOVERY
from .panel import Panel, chart, table_panel
from .theme import BLUE, INK, MUTED, ORANGE, colour_scale

_MOST_MARKERS = 12
_MOST_POINTS = 2000
_MOST_ROWS = 500
_ROW_HEIGHT = 17
_HEIGHT = 340
_SMALLEST_Q = 1e-300
_FOUND = f"q ≤ {DISCOVERY}"
_NOT_FOUND = "could be chance"
_VERDICTS = {_FOUND: BLUE, _NOT_FOUND: MUTED}

_IS_CHOSEN = "datum.set_gene === chosen"
_GENE_TOOLTIP = [
    alt.Tooltip("set_gene:N", title="Gene"),
    alt.Tooltip("correlation:Q", title="Correlation", format=".2f"),
    alt.Tooltip("half_life:Q", title="Half-life", format=".3~g"),
    alt.Tooltip("q:Q", title="q", format=".2~g"),
]


def _with_verdict(genes: pd.DataFrame, column: str = "set_gene") -> pd.DataFrame:
    verdict = np.where(genes["q"] <= DISCOVERY, _FOUND, _NOT_FOUND)
    return genes.assign(verdict=verdict, rank=np.arange(len(genes))).rename_axis(column).reset_index()


def _verdict_colour() -> alt.Color:
    return alt.Color("verdict:N", title=None, scale=colour_scale(_VERDICTS))


def ranking_panel(result: TreeMemory, genes: pd.DataFrame, chosen: str) -> Panel:
    """`genes` are the rows of `result.ranked()` to show."""
    rows = _with_verdict(genes)
    distances = result.decay["distance"].to_numpy()
    if result.genes["half_life"].isnull().all():
        caption = "The correlation of the closest relatives, with the clearest memory first. Click a gene to choose it."
        tables = {"genes": rows}
        return Panel("Genes", caption, _correlations, tables, params={"chosen": chosen}, span=0.5, height=_HEIGHT)
    shortest = float(f"{distances[distances > 0].min() / 4:.1g}")
    longest = float(f"{4 * distances.max():.1g}")
    ends = rows[["half_life_low", "half_life", "half_life_high"]].clip(shortest, longest)
    caption = (
        "Half-lives with their 90% intervals; one that runs to the edge has no bound on that side. "
        "Click a gene to choose it."
    )
    tables = {"genes": rows.join(ends.set_axis(["low", "middle", "high"], axis=1))}
    options = (result.time_unit, shortest, longest)
    return Panel("Genes", caption, _half_lives, tables, options, {"chosen": chosen}, span=0.5, height=_HEIGHT)


def _gene_rows() -> tuple[alt.Chart, alt.Chart]:
    """A chart with a row for each gene, and the bands that take a click anywhere in a row."""
    genes = chart("genes").encode(y=alt.Y("set_gene:N", title=None, sort=alt.EncodingSortField("rank", op="min")))
    shade = alt.condition(f"{_IS_CHOSEN} && !saving", alt.value(0.2), alt.value(0.001))
    return genes, genes.mark_rect(color=ORANGE, cursor="pointer").encode(opacity=shade, tooltip=_GENE_TOOLTIP)


def _half_lives(unit: str, shortest: float, longest: float) -> alt.TopLevelMixin:
    genes, bands = _gene_rows()
    scale = alt.Scale(type="log", domain=[shortest, longest], nice=False)
    x = alt.X("middle:Q", title=f"Half-life ({unit})", scale=scale, axis=alt.Axis(format="~g"))
    return alt.layer(
        genes.mark_circle(size=55, opacity=1, invalid="show")
        .transform_filter("isValid(datum.middle)")
        .encode(x=x, color=_verdict_colour()),
        genes.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q", color=_verdict_colour()),
        bands,
    )


def _correlations() -> alt.TopLevelMixin:
    genes, bands = _gene_rows()
    x = alt.X("correlation:Q", title="Correlation of the closest relatives")
    return alt.layer(
        bands, genes.mark_bar(cursor="pointer").encode(x=x, color=_verdict_colour(), tooltip=_GENE_TOOLTIP)
    )


def decay_panel(result: TreeMemory, gene: str) -> Panel:
    curve = result.decay.sel(gene=gene).to_dataframe().reset_index()[["distance", "measured", "fitted"]]
    distance = f"Time since the common ancestor ({result.time_unit})"
    if result.time_unit is None:
        distance = "Cells in the smallest common clade (log2)"
    fit = " The line is the fit, as this tree would show it." if curve["fitted"].notna().any() else ""
    caption = (
        f"The correlation of {gene} between relatives.{fit} Means were removed, so distant relatives may fall below 0."
    )
    tables = {"curve": curve.assign(gene=gene)}
    return Panel("Decay", caption, _decay, tables, (distance,), {"chosen": gene}, span=0.5, height=_HEIGHT)


def _decay(distance: str) -> alt.TopLevelMixin:
    curve = chart("curve").encode(x=alt.X("distance:Q", title=distance))
    tooltip = [
        alt.Tooltip("distance:Q", title=distance, format=".3~g"),
        alt.Tooltip("measured:Q", title="Correlation", format=".3f"),
    ]
    return alt.layer(
        chart("curve").transform_aggregate(rows="count()").mark_rule(strokeDash=[3, 3]).encode(y=alt.datum(0)),
        curve.mark_line(color=BLUE).encode(y=alt.Y("fitted:Q", title="Correlation of relatives")),
        curve.mark_circle(color=INK, size=45, opacity=1).encode(y="measured:Q", tooltip=tooltip),
        chart("curve")
        .transform_aggregate(rows="count()", groupby=["gene"])
        .mark_text(align="right", baseline="top", fontSize=13, x="width", y=0)
        .encode(text="gene:N"),
    )


def overview_panel(ranked: pd.DataFrame, chosen: str, span: float) -> Panel:
    tested = ranked.dropna(subset="q")
    shown = tested[(np.arange(len(tested)) < _MOST_POINTS) | (tested.index == chosen)]
    rows = _with_verdict(shown[["correlation", "half_life", "q"]])
    rows["evidence"] = -np.log10(rows["q"].clip(_SMALLEST_Q))
    which = "Each tested gene" if len(shown) == len(tested) else f"The first {_MOST_POINTS:,} of {len(tested):,} genes"
    caption = f"{which}. Counting noise lowers the correlation of a weakly expressed one. Click a gene to choose it."
    return Panel("All genes", caption, _overview, {"genes": rows}, params={"chosen": chosen}, span=span, height=_HEIGHT)


def _overview() -> alt.TopLevelMixin:
    genes = chart("genes").encode(
        x=alt.X("correlation:Q", title="Correlation of the closest relatives"),
        y=alt.Y("evidence:Q", title="Evidence of memory (−log10 q)"),
    )
    chosen = genes.transform_filter(_IS_CHOSEN)
    return alt.layer(
        genes.mark_circle(size=30, opacity=0.6, cursor="pointer").encode(
            color=_verdict_colour(), tooltip=_GENE_TOOLTIP
        ),
        chosen.mark_point(color=ORANGE, size=110, opacity=1),
        chosen.mark_text(align="right", dx=-9).encode(text="set_gene:N"),
    )


def gene_table(result: TreeMemory, ranked: pd.DataFrame) -> Panel:
    headers = {
        "gene": "Gene",
        "correlation": "Correlation",
        "half_life": f"Half-life ({result.time_unit})",
        "half_life_low": "90% from",
        "half_life_high": "90% to",
        "q": "q",
    }
    table = ranked.head(_MOST_ROWS).reset_index()[list(headers)].dropna(axis=1, how="all").rename(columns=headers)
    caption = "An empty upper end has no bound. " if "90% to" in table else ""
    caption += f"The first {_MOST_ROWS} genes; the download has all." if len(ranked) > _MOST_ROWS else "All genes."
    return table_panel("Table of genes", caption, table, span=0.5, height=400)


def marker_panel(markers: pd.DataFrame) -> Panel:
    """From the table of `memory.markers`."""
    inside, outside = markers.attrs["cells"]
    rows = _with_verdict(markers[markers["mean_in"] > markers["mean_out"]].head(_MOST_MARKERS), "set_colour_by")
    found = int((markers["q"] <= DISCOVERY).sum())
    caption = (
        f"Genes that are higher in the {inside:,} selected cells (dots) than in the other {outside:,} (ticks): "
        f"{found:,} at {_FOUND}, against cells drawn at random. Click a gene to colour the tree by it."
    )
    params = {"selectable": False}
    return Panel("Markers", caption, _markers, {"genes": rows}, params=params, height=_MOST_MARKERS * _ROW_HEIGHT)


def _markers() -> alt.TopLevelMixin:
    y = alt.Y("set_colour_by:N", title=None, sort=alt.EncodingSortField("rank", op="min"))
    genes = chart("genes").encode(y=y)
    tooltip = [
        alt.Tooltip("set_colour_by:N", title="Gene"),
        alt.Tooltip("detected_in:Q", title="Seen in the selected cells", format=".0%"),
        alt.Tooltip("detected_out:Q", title="Seen in the others", format=".0%"),
        alt.Tooltip("q:Q", title="q", format=".2~g"),
    ]
    return alt.layer(
        genes.mark_rule().encode(
            x=alt.X("mean_out:Q", title="Mean expression", scale=alt.Scale(zero=False)), x2="mean_in:Q"
        ),
        genes.mark_tick(color=INK, size=9).encode(x="mean_out:Q"),
        genes.mark_circle(size=70, opacity=1).encode(x="mean_in:Q", color=_verdict_colour()),
        genes.mark_rect(opacity=0.001, cursor="pointer").encode(tooltip=tooltip),
    )
