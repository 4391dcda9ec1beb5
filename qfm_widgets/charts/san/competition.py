"""Neutral competition in one simulated organoid."""

from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ... import san
from ...san.extinction import has_final_size
from ...san.model import RETIRE
from ..curves import DAY, Axis, Curves, Series, day_range, decades
from ..panel import Panel, chart, emphasis
from ..theme import BLUE, FAINT, GREEN, MUTED, ORANGE, PINK, RED, palette_colour
from .sizes import LINEAGE_SIZE

_LEADERS = 36
_MOST_POINTS = 400


def muller_panel(organoid: san.Organoid) -> Panel:
    shares = san.competition(organoid, lineages=_LEADERS).share
    days = shares.day.to_numpy()
    values = shares.to_numpy().T
    # Half of the other lineages lie below the leaders and half above, as in a Muller plot.
    tops = values.cumsum(axis=0) + (1 - values.sum(axis=0)) / 2
    numbers = {"day": np.tile(days, len(values)), "top": tops.ravel(), "share": values.ravel()}
    rows = pd.DataFrame(numbers, dtype=np.float32).assign(
        pick=np.repeat(_lineage_names(shares.lineage.to_numpy()), len(days)),
        colour=np.repeat([palette_colour(slot % 11) for slot in range(len(values))], len(days)),
    )
    rest = pd.DataFrame({"day": days[organoid.cells.S.to_numpy().any(axis=1)], "top": 1.0})
    caption = (
        f"The S-cells of {organoid.model.founders:,} simulated lineages, all at the same rates. Each colour is one "
        f"of the {len(values)} lineages that ever held most; grey is all the others."
    )
    return Panel("Competition for the S-cell pool", caption, _muller, {"rows": rows, "rest": rest}, height=200)


def _muller() -> Any:
    place = {
        "x": alt.X("day:Q", title=DAY.title, scale=alt.Scale(nice=False)),
        "y": alt.Y("top:Q", title="Share of all S-cells", stack=None).scale(domain=[0, 1]).axis(format="%"),
    }
    leaders = (
        chart("rows")
        .transform_calculate(bottom="datum.top - datum.share")
        .mark_area(interpolate="monotone")
        .encode(
            **place,
            y2="bottom:Q",
            detail="pick:N",
            color=alt.Color("colour:N", scale=None),
            opacity=emphasis(),
            tooltip=alt.Tooltip("pick:N"),
        )
    )
    return chart("rest").mark_area(color=FAINT).encode(**place) + leaders


def extinction_panel(organoid: san.Organoid, sizes_up_to: float) -> Panel:
    curves = Curves(Axis("Day on which the last S-cell was lost"), LINEAGE_SIZE)
    model = organoid.model
    start, last = _last_interval(organoid)
    lost = organoid.cells.extinction_day.to_numpy()
    sizes = organoid.sizes.to_numpy()[-1]
    late = np.flatnonzero(np.isfinite(lost) & (lost > start))
    leaders = np.intersect1d(late, san.competition(organoid, lineages=_LEADERS).lineage)
    shown = np.union1d(late[:_MOST_POINTS], leaders)
    dots = Series("Lineages", MUTED, "circle", width=0, opacity=0.5, size=22)
    curves.points(dots, lost[shown], sizes[shown], _lineage_names(shown))
    caption = f"Size on day {last:g}. The longer a lineage keeps S-cells, the larger it ends."
    # Eq. 1 gives the size once all A-cells have stopped, which says nothing if they outlive the experiment.
    if has_final_size(model) and start == model.bounds[-2] and model.rates[-1, RETIRE] * (last - start) > 1:
        since = np.geomspace(0.002, 1, 40) * (last - start)
        curves.line(Series("Predicted final size", RED), start + since, san.final_size(model, since))
        caption += " The line is the paper's Eq. 1."
    return curves.panel("Extinction time and size", caption, (start, last), decades(2, sizes_up_to), span=0.5)


def trajectory_panel(organoid: san.Organoid, sizes_up_to: float) -> Panel:
    curves = Curves(DAY, LINEAGE_SIZE)
    (start, last) = _last_interval(organoid)
    edges = np.unique(np.round(start + (last - start) * np.array([0, 0.1, 0.35, 1]), 0 if last - start >= 10 else 2))
    paths = san.trajectories(organoid, edges).total.to_numpy()
    names = [*(f"Lost {a:g}–{b:g}" for a, b in pairwise(edges)), "Not lost"]
    for name, colour, (low, median, high) in zip(names, (GREEN, ORANGE, PINK, BLUE), paths, strict=False):
        curves.line(series := Series(name, colour), organoid.cells.day, median)
        curves.band(series, organoid.cells.day, low, high)
    caption = "Median and 95% range of lineages, grouped by the days in which they lost their last S-cell."
    return curves.panel("Growth by extinction time", caption, day_range(last), decades(2, sizes_up_to), span=0.5)


def _last_interval(organoid: san.Organoid) -> tuple[float, float]:
    last = organoid.cells.day[-1].item()
    starts = organoid.model.bounds[:-1]
    return float(starts[starts < last][-1]), last


def _lineage_names(lineages: np.ndarray) -> np.ndarray:
    return np.array([f"Lineage {lineage + 1}" for lineage in lineages], dtype=str)
