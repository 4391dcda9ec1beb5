"""How many lineages there are, how many keep S-cells, and what each rate does."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ... import san
from ...san.posterior.predictive import curve_ranks
from ...san.theory import observed_lineages
from ..curves import DAY, DOTTED, Axis, Curves, Series, day_range, decades, in_order
from ..panel import Panel, chart, evenly
from ..theme import BLUE, INK, PINK, RED, SKY
from .labels import rate_label, sample_labels
from .sizes import MEASURED

_RANKS = (10, 1000)


def lineage_count_panel(result: san.SanResult) -> Panel:
    curves = Curves(DAY, Axis("Lineages", log=True))
    model = result.model
    data = result.data
    curves.points(MEASURED, data.samples.day, data.samples.lineages, sample_labels(result))
    observed = [observed_lineages(model, day, run) for day, run in result.sequencing.items()]
    curves.points(Series("Model, observed", RED, "diamond", width=0, size=70), data.days, observed)
    counts = san.lineage_counts(model, np.linspace(0, data.last_day, 29))
    curves.line(Series("Model, extant", RED, dash=DOTTED, width=1.5), counts.day, counts.extant)
    curves.line(Series("With S-cells", BLUE), counts.day, counts.with_s_cells)
    limits = (
        day_range(data.last_day),
        decades(model.labels / 2000, max(model.labels, data.samples.lineages.max().item())),
    )
    caption = "Most lineages live on, but ever fewer keep the S-cells that let them grow."
    return curves.panel("Lineage counts", caption, *limits, span=0.5)


def s_cell_panel(result: san.SanResult, day: float) -> Panel:
    curves = Curves(Axis("S-cells in the lineage", log=True), Axis("Share with at least as many"))
    counts = curve_ranks(1000)
    days = result.data.days[evenly(len(result.data.days), 12)]
    for shares in san.s_cells_per_lineage(result.model, days, counts).to_numpy():
        curves.line(Series("Other days", SKY, width=1), counts, shares)
    curves.line(Series("Chosen day", BLUE, width=3), counts, san.s_cells_per_lineage(result.model, [day], counts)[0])
    caption = f"The model's lineages that still have S-cells; day {day:g} is chosen. The survivors hold ever more."
    return curves.panel("S-cells per lineage", caption, (1, counts[-1]), (0, 1), span=0.5)


def sensitivity_panel(result: san.SanResult, day: float) -> Panel:
    change = san.sensitivity(result.model, day, _RANKS)
    folds = np.concatenate([change.total.to_numpy()[..., None], change.ranked.to_numpy()], axis=2)
    levels = {
        "rate": [rate_label(name) for name in change.parameter.to_numpy()],
        "move": ["Rate −10%", "Rate +10%"],
        "output": ["Organoid size", *(f"Lineage of rank {rank:,}" for rank in _RANKS)],
    }
    index = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    rows = pd.Series(folds.ravel(), index, name="fold").reset_index().assign(order=np.arange(len(index))).dropna()
    caption = f"How sizes on day {day:g} change when one rate moves by a tenth. Rates that are zero are left out."
    return Panel("Sensitivity", caption, _sensitivity, {"rows": rows}, height=max(17 * len(levels["rate"]), 60))


def _sensitivity() -> Any:
    fold = alt.X("fold:Q", title="Fold change", scale=alt.Scale(type="log", base=2, domain={"unionWith": [0.5, 2]}))
    rows = chart("rows")
    base = rows.encode(
        x=fold.axis(format="~g", tickCount=4, labelOverlap=True),
        y=alt.Y("rate:N", sort=None, title=None),
        color=alt.Color("move:N", title=None, scale=alt.Scale(domain=["Rate −10%", "Rate +10%"], range=[SKY, PINK])),
        tooltip=[alt.Tooltip("rate:N", title="Rate"), alt.Tooltip("fold:Q", title="Fold change", format=".3~r")],
    )
    bars = base.mark_bar(height={"band": 0.7}).encode(x2=alt.datum(1))
    one = rows.transform_sample(1).mark_rule(color=INK).encode(x=alt.datum(1))
    return (bars + one).facet(in_order("output"), columns=3)
