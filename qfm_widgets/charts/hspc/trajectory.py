"""A trajectory: its densities and size against the fit, and its rates along pseudotime."""

from typing import Any

import altair as alt
import numpy as np

from ...hspc import TrajectoryFit
from ..curves import Axis, Curves, Series
from ..panel import Panel, chart, evenly
from ..theme import BLUE, INK, MUTED
from .courses import DAY, ticks_at

_PSEUDOTIME = alt.X(
    "pseudotime:Q", title="Pseudotime", scale=alt.Scale(nice=False, zero=False), axis=alt.Axis(tickCount=4)
)
_RATES = {
    "drift": ("Drift", "Drift (pseudotime a day)", "How fast cells differentiate."),
    "growth": ("Growth", "Net growth (1/day)", "Division less death and exit."),
}
_MOST_TIMES = 20


def trajectory_panels(fit: TrajectoryFit) -> list[Panel]:
    count = fit.densities.sizes["time"]
    shown = fit.densities.isel(time=evenly(count, _MOST_TIMES))
    densities = shown.to_dataframe().reset_index()
    densities["day"] = [f"Day {day:g}" for day in densities["time"]]
    caption = "Grey: the labelled cells of all animals of a day. Blue: the fit."
    columns = count if count <= 6 else 5
    panels = [Panel("Where the labelled cells are", caption, _densities, {"rows": densities}, (columns,), height=85)]
    panels += [_rate_panel(fit, rate) for rate in _RATES]
    sizes = fit.sizes.to_dataframe().reset_index()
    factor = np.exp(sizes["sd"] / sizes["mean"] / np.sqrt(sizes["replicates"]))
    sizes = sizes.assign(lower=sizes["mean"] / factor, upper=sizes["mean"] * factor)
    caption = "Means with standard errors, and the fit."
    return [*panels, Panel("Size", caption, _sizes, {"rows": sizes}, span=0.33, height=190)]


def _densities(columns: int) -> Any:
    base = alt.Chart().encode(x=_PSEUDOTIME)
    seen = base.mark_area(interpolate="step", color=MUTED, opacity=0.35)
    seen = seen.encode(y=alt.Y("observed:Q", title="Density", axis=alt.Axis(tickCount=3, labelFlush=True)))
    fitted = base.mark_line(color=BLUE, strokeWidth=1.5).encode(y=alt.Y("fitted:Q", title="Density"))
    day = alt.Facet(
        "day:N", title=None, sort=alt.EncodingSortField("time", op="min"), header=alt.Header(labelPadding=2)
    )
    return (
        alt.layer(seen, fitted, data=alt.NamedData("rows"))
        .facet(day, columns=columns, spacing=14)
        .resolve_scale(x="independent", y="independent")
    )


def _rate_panel(fit: TrajectoryFit, rate: str) -> Panel:
    title, axis, caption = _RATES[rate]
    pseudotime = fit.rates["pseudotime"].to_numpy()
    value, low, high = (fit.rates[rate + end].to_numpy() for end in ("", "_lower", "_upper"))
    ends = [pseudotime.min(), pseudotime.max()]
    curves = Curves(Axis("Pseudotime"), Axis(axis))
    estimate = Series("", BLUE)
    curves.band(estimate, pseudotime, low, high)
    curves.line(estimate, pseudotime, value)
    if fit.covariance is not None:
        caption += " The 95% band is cut at thrice the peak."
    reach = 3 * np.abs(value).max()
    drawn = np.clip([*value, *low, *high, 0], -reach, reach)
    return curves.panel(title, caption, ends, [np.nanmin(drawn), np.nanmax(drawn)], span=0.33, height=190)


def _sizes() -> Any:
    def cells(field: str) -> alt.Y:
        axis = ticks_at([tick * 10**power for power in range(13) for tick in (1, 3)], "~s")
        return alt.Y(
            f"{field}:Q", title="Labelled cells", scale=alt.Scale(type="log", nice=False, padding=8), axis=axis
        )

    base = chart("rows").encode(x=DAY)
    tooltip = [alt.Tooltip(f"{name}:Q", format=",.3~r") for name in ("time", "mean", "fitted")]
    return alt.layer(
        base.mark_line().encode(y=cells("fitted")),
        base.mark_rule(color=INK).encode(y=cells("lower"), y2="upper:Q"),
        base.mark_circle(color=INK, opacity=1, size=30).encode(y=cells("mean"), tooltip=tooltip),
    )
