"""The model beside the measurements that it is fitted to."""

from functools import lru_cache
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ... import san
from ...core import Floats
from ...san.posterior.predictive import curve_days, curve_ranks
from ...san.result import POOR_MISFIT
from ...san.theory import Tail
from ..curves import BAND_OPACITY, DASHED, DAY, DOTTED, Axis, Curves, Series, day_range, decades
from ..panel import Panel, chart
from ..theme import BLUE, GREEN, INK, MUTED, ORANGE, PINK, RED, SKY
from .labels import sample_labels

RANK = Axis("Rank of the lineage", log=True)
LINEAGE_SIZE = Axis("Lineage size (cells)", log=True)
REPLICATES = Series("Replicates", INK, width=1.1)
MEASURED = Series("Measured", INK, "circle", width=0, opacity=0.75)
SEQUENCED = Series("Model, sequenced", RED)
UNSEQUENCED = Series("Model, true sizes", RED, dash=DOTTED, width=1.5)
ZIPF = Series("Zipf line", MUTED, dash=DASHED, width=1.2)
THRESHOLD = Series("Fast/slow threshold", SKY, "diamond", width=0, size=180)
CELL_SERIES = {
    "total": Series("Model, all cells", RED),
    "S": Series("S-cells", BLUE),
    "A": Series("A-cells", ORANGE),
    "N": Series("N-cells", GREEN, dash=DASHED),
}
_MOST_REPLICATES = 30
_MOST_SIZES = 700


def thinned(sizes: Floats) -> tuple[np.ndarray, Floats]:
    """A rank-size curve at ranks that are evenly spaced on a log axis."""
    ranks = curve_ranks(len(sizes))
    return ranks, sizes[ranks - 1]


@lru_cache(maxsize=4)
def size_range(data: san.Experiment) -> tuple[float, float]:
    """One range for all days, so that they can be compared."""
    return decades(min(0.5, *(s[-1] for s in data.sample_sizes)), 2 * max(s[0] for s in data.sample_sizes))


def rank_size_panel(result: san.SanResult, day: float) -> Panel:
    curves = Curves(RANK, LINEAGE_SIZE)
    model = result.model
    labels = sample_labels(result)
    samples = result.data.samples_on(day)[:_MOST_REPLICATES]
    for sample in samples:
        curves.line(REPLICATES, *thinned(result.data.sample_sizes[sample]), pick=labels[sample])
    ranks = curve_ranks(model.labels)
    seen = san.ranked_sizes(model, day, ranks, sequencing=result.sequencing[day])
    curves.line(SEQUENCED, ranks, seen["median"])
    curves.line(UNSEQUENCED, ranks, san.ranked_sizes(model, day, ranks)["median"])
    if result.predictive is None:
        curves.band(_band("95% of organoids"), ranks, seen.low, seen.high)
    else:
        low, _, high = result.predictive.measured_sizes.sel(day=day).to_numpy()
        curves.band(_band("95% predictive"), result.predictive["rank"], low, high)
    laws = result.samples.isel(sample=samples)
    most = 1.3 * max(model.labels, result.samples.lineages.max().item())
    ends = np.array([1, most])
    curves.line(ZIPF, ends, 10 ** (laws.zipf_intercept.mean().item() - np.log10(ends) / laws.attrs["alpha"]))
    curves.points(THRESHOLD, laws.fast_lineages, laws.threshold, [labels[sample] for sample in samples])
    caption = f"Day {day:g}. Lineages from largest to smallest; those left of the threshold are the fast-growing ones."
    return curves.panel("Ranked lineage sizes", caption, (1, most), size_range(result.data), span=0.5, height=290)


def organoid_size_panel(result: san.SanResult, simulated: san.Organoid | None = None) -> Panel:
    curves = Curves(DAY, Axis("Cells in an organoid", log=True))
    model = result.model
    data = result.data
    days = data.organoid_sizes.day.to_numpy()
    cells = data.organoid_sizes.cells.to_numpy()
    if len(days):
        step = -(-len(days) // _MOST_SIZES)
        curves.points(Series("Measured", MUTED, "circle", width=0, opacity=0.5, size=18), days[::step], cells[::step])
    means = san.mean_cells(model, curve_days(model, data.last_day))
    for name, series in CELL_SERIES.items():
        curves.line(series, means.day, means[name])
    if result.predictive is not None:
        low, _, high = result.predictive.cells.sel(cell_type="total").to_numpy()
        curves.band(_band("95% posterior"), result.predictive.time, low, high)
    if simulated:
        for name in CELL_SERIES:
            counts = simulated.sizes if name == "total" else simulated.cells[name]
            curves.points(Series("One simulation", PINK, "cross", width=0, size=60), counts.day, counts.sum("lineage"))
    largest = max(cells.max(initial=model.founders), result.samples.cells.max().item())
    caption = "S-cells divide symmetrically, A-cells asymmetrically and N-cells not at all. The lines are means."
    limits = day_range(data.last_day), decades(model.founders / 30, 1.5 * largest)
    return curves.panel("Organoid size", caption, *limits, span=0.5, height=290)


def histogram_panel(result: san.SanResult, day: float) -> Panel:
    curves = Curves(LINEAGE_SIZE, Axis("Lineages per doubling of size", log=True))
    model = result.model
    limits = size_range(result.data)
    labels = sample_labels(result)
    edges = 2 ** (np.arange(np.floor(np.log2(limits[0])), np.log2(limits[1]) + 1) - 0.5)
    centres = edges[:-1] * np.sqrt(2)
    for sample in result.data.samples_on(day)[:_MOST_REPLICATES]:
        curves.line(REPLICATES, centres, np.histogram(result.data.sample_sizes[sample], edges)[0], labels[sample])
    for series, run in ((SEQUENCED, result.sequencing[day]), (UNSEQUENCED, None)):
        curves.line(series, centres, model.labels * Tail.of(model, day, run).share_between(edges))
    caption = f"Day {day:g}. The same sizes as a histogram; sequencing blurs the smallest lineages and loses some."
    return curves.panel("Size distribution", caption, limits, (0.7, model.labels), span=0.5, height=190)


def misfit_panel(result: san.SanResult) -> Panel:
    terms = ["Size", *(f"{day:g}" for day in result.likelihood.rank_days)]
    rows = pd.DataFrame({"term": terms, "misfit": result.misfit_by_term})
    rows = rows[(result.likelihood.observations > 0) & np.isfinite(rows.misfit)]
    caption = "How far the model lies from each part of the data. Bars above the dashed line fit badly."
    return Panel("Fit by day", caption, _misfit_bars, {"rows": rows}, span=0.5, height=215)


def _band(name: str) -> Series:
    return Series(name, RED, "square", width=0, opacity=BAND_OPACITY)


def _misfit_bars() -> Any:
    y = alt.Y("misfit:Q", title="Misfit (standard deviations)", scale=alt.Scale(domain={"unionWith": [0, 2]}))
    bars = (
        chart("rows")
        .mark_bar(width={"band": 0.6})
        .encode(
            x=alt.X("term:N", sort=None, title="Organoid size, and ranked sizes by day").axis(
                labelAngle=0, labelOverlap=True
            ),
            y=y,
            color=alt.condition(f"datum.misfit > {POOR_MISFIT}", alt.value(RED), alt.value(MUTED)),
            tooltip=[
                alt.Tooltip("misfit:Q", title="Misfit", format=".2f"),
            ],
        )
    )
    one = chart("rows").transform_sample(1).mark_rule(strokeDash=list(DASHED)).encode(y=alt.datum(POOR_MISFIT))
    return bars + one
