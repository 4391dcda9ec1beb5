"""Counted clones beside the model."""

import numpy as np
import pandas as pd

from ... import san
from ..curves import BAND_OPACITY, DASHED, Axis, Curves, Series, day_range
from ..panel import Panel, evenly, table_panel
from ..theme import INK, MUTED, RED, palette_colour

_MOST_DAYS = 8
_MOST_POINTS = 120
_WIDEST_SCALED = 6  # times the mean size


def mean_size_panel(result: san.CloneResult) -> Panel:
    curves = Curves(Axis("Time since labelling (days)"), Axis("Mean size of surviving clones (cells)"))
    table = result.by_day.to_dataframe()
    measured = Series("Measured, ± 2 SE", INK, "circle", width=1.5)
    curves.points(measured, table.index, table.mean_size)
    for day, mean, error in zip(table.index, table.mean_size, 2 * table.standard_error, strict=True):
        curves.line(measured, [day, day], [mean - error, mean + error])
    times = result.data.last_day * np.linspace(0.02, 1, 20) ** 2
    means = san.clone_sizes(result.model, times, least_size=result.least_size).mean_size
    curves.line(Series("Model", RED), times, means)
    if result.predictive is not None:
        low, _, high = result.predictive.mean_size.to_numpy()
        band = Series("95% posterior", RED, "square", width=0, opacity=BAND_OPACITY)
        curves.band(band, result.predictive.time, low, high)
    top = 1.2 * (table.mean_size + 2 * table.standard_error).max()
    caption = "Where gains and losses balance, ever fewer clones survive, and their mean size rises in a straight line."
    return curves.panel("Mean clone size", caption, day_range(result.data.last_day), (0, top), span=0.5, height=290)


def scaled_size_panel(result: san.CloneResult) -> Panel:
    curves = Curves(Axis("Clone size over the day's mean"), Axis("Share of clones that are larger", log=True))
    likelihood = result.likelihood
    for slot, row in enumerate(evenly(len(likelihood.days), _MOST_DAYS)):
        day = likelihood.days[row]
        clones = likelihood.clones[row]
        mean = result.by_day.mean_size.to_numpy()[row]
        series = Series(f"Day {day:g}", palette_colour(slot), "circle", width=1.5, size=24)
        seen = np.flatnonzero(clones)
        seen = seen[evenly(len(seen), _MOST_POINTS)]
        larger = (clones.sum() - clones.cumsum()) / clones.sum()
        curves.points(series, likelihood.sizes[seen] / mean, larger[seen])
        sizes = np.unique(np.linspace(result.least_size, _WIDEST_SCALED * mean, 60).round())
        shares = san.clone_sizes(result.model, [day], sizes + 1, least_size=result.least_size).at_least[0]
        curves.line(series, sizes / mean, shares)
    ends = np.array([0, _WIDEST_SCALED])
    curves.line(Series("Exponential", MUTED, dash=DASHED, width=1.2), ends, np.exp(-ends))
    lowest = min(0.7 / likelihood.clones.sum(axis=1).max(), 0.01)
    caption = "Points are measured and lines are the model. With equal, balanced cells, late days near the dashed line."
    return curves.panel("Scaled size distribution", caption, ends.tolist(), (lowest, 1.1), span=0.5, height=290)


def clone_day_table(result: san.CloneResult) -> Panel:
    table = result.by_day.to_dataframe()
    rows = pd.DataFrame(
        {
            "Day": table.index,
            "Clones": table.clones,
            "Mean size": table.mean_size.round(2),
            "Model's mean": table.model_mean.round(2),
            "Largest gap": table.distance.map("{:.0%}".format),
            "Fits": np.where(table.fits, "yes", "no"),
        }
    )
    caption = "The gap is between the measured and the model's share of clones up to a size, where it is largest."
    return table_panel("Fit by day", caption, rows.reset_index(drop=True))
