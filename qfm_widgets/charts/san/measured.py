"""What the measured lineage sizes show without a model."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import xarray as xr

from ... import san
from ...san.experiment import STEADY_FROM
from ..curves import DASHED, DAY, Axis, Curves, Series, day_range, decades, position
from ..panel import Panel, chart, emphasis, evenly, if_picked, table_panel
from ..theme import MUTED, SEQUENTIAL, SKY
from .labels import sample_labels
from .sizes import LINEAGE_SIZE, MEASURED, RANK, size_range, thinned

_MOST_CURVES = 60


def all_days_panel(result: san.SanResult, laws: xr.Dataset) -> Panel:
    """`laws` is `Experiment.power_laws`, here and below."""
    labels = sample_labels(result)
    days = laws.day.to_numpy()
    samples = evenly(len(days), _MOST_CURVES)
    ranks, sizes = zip(*(thinned(result.data.sample_sizes[sample]) for sample in samples), strict=True)
    owner = np.repeat(samples, [len(each) for each in ranks])
    numbers = {"rank": np.concatenate(ranks), "size": np.concatenate(sizes), "day": days[owner]}
    rows = pd.DataFrame(numbers, dtype=np.float32).assign(pick=np.array(labels)[owner])
    ends = np.array([1, 1.3 * laws.lineages.max().item()])
    intercept = laws.zipf_intercept.to_numpy()[days == days[-1]].mean()
    zipf = pd.DataFrame({"rank": ends, "size": 10 ** (intercept - np.log10(ends) / laws.attrs["alpha"])})
    caption = f"A line for each organoid. Dashed: the last day's Zipf line, for α = {laws.attrs['alpha']:g}."
    params = {"xRange": ends.tolist(), "yRange": list(size_range(result.data))}
    return Panel("All days", caption, _all_days, {"rows": rows, "zipf": zipf}, params=params, span=0.44, height=270)


def _all_days() -> Any:
    place = {"x": position(alt.X, "rank", RANK, "xRange"), "y": position(alt.Y, "size", LINEAGE_SIZE, "yRange")}
    shades = alt.Scale(scheme=alt.SchemeParams(SEQUENTIAL, extent=[0.15, 0.92]))
    lines = (
        chart("rows")
        .mark_line(clip=True)
        .encode(
            **place,
            detail="pick:N",
            color=alt.Color("day:Q", title="Day", scale=shades, legend=alt.Legend(titleOrient="left")),
            opacity=emphasis(),
            strokeWidth=if_picked(2.5, 1.2),
            tooltip=[alt.Tooltip("pick:N", title="Organoid"), alt.Tooltip("day:Q", title="Day")],
        )
    )
    zipf = chart("zipf").mark_line(clip=True, color=MUTED, strokeDash=list(DASHED), strokeWidth=1.2).encode(**place)
    return (lines + zipf).interactive(name="zoom")


def pareto_panel(result: san.SanResult, laws: xr.Dataset) -> Panel:
    curves = Curves(DAY, Axis("Pareto index α"))
    last = result.data.last_day
    mean = laws.attrs["mean_alpha"]
    curves.points(MEASURED, laws.day, laws.pareto_alpha, sample_labels(result))
    since = STEADY_FROM if laws.day.max() >= STEADY_FROM else 0
    curves.line(Series(f"Mean, {mean:.2f}", MUTED, dash=DASHED, width=1.2), [since, last], mean)
    top = 1.1 * np.nanmax([*laws.pareto_alpha.to_numpy(), 0.7])
    caption = "Neutral competition drives the index towards ½."
    return curves.panel("Pareto index", caption, day_range(last), (0, top), span=0.28, height=270)


def fast_lineage_panel(result: san.SanResult, laws: xr.Dataset) -> Panel:
    curves = Curves(DAY, Axis("Lineages", log=True))
    labels = sample_labels(result)
    curves.points(Series("All", MUTED, "circle", width=0, opacity=0.75), laws.day, laws.lineages, labels)
    curves.points(Series("Fast-growing", SKY, "diamond", width=0), laws.day, laws.fast_lineages, labels)
    counts = np.concatenate([laws.lineages, laws.fast_lineages])
    limits = day_range(result.data.last_day), decades(max(np.nanmin(counts), 1), laws.lineages.max().item())
    return curves.panel("Fast lineages", "Lineages above the fast/slow threshold.", *limits, span=0.28, height=270)


def sample_table(result: san.SanResult, laws: xr.Dataset) -> Panel:
    headers = {
        "name": "Organoid",
        "day": "Day",
        "lineages": "Lineages",
        "library_size": "Reads",
        "reads_per_cell": "Reads per cell",
        "scaled_by": "Taken from",
        "pareto_alpha": "Pareto α",
        "fast_lineages": "Fast lineages",
        "threshold": "Threshold (cells)",
    }
    rows = pd.DataFrame({header: laws[name].to_numpy() for name, header in headers.items()})
    caption = "Click a row or a mark to follow one organoid through the figures."
    return table_panel("Organoids", caption, rows.assign(pick=sample_labels(result)), height=200)
