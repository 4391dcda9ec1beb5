"""Phylotime's pair times, the likelihood of one pair, the sites, and the checks of the fit."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from ..phylotime import PhylotimeResult
from .panel import Panel, chart, evenly, if_picked, table_panel
from .theme import BLUE, INK, MUTED, ORANGE, SEQUENTIAL, colour_scale

MOST_PAIR_CELLS = 48
_INTERVAL_DROP = 1.92  # half of chi-square's 95% point
_LOWEST_SHOWN = -25
_LEAST_ESTIMATED_SHARE = 0.001  # a smaller estimate can be off by many powers of ten


def pair_matrix(result: PhylotimeResult, cells: Sequence[str]) -> Panel:
    """The pair times of `cells`, which are in the tree's order, or of an even sample of them."""
    names = np.asarray(cells, dtype=object)[evenly(len(cells), MOST_PAIR_CELLS)]
    share = (result.pair_times(names).to_numpy() / result.total_time).round(4)
    row, column = np.indices(share.shape, dtype=np.int32).reshape(2, -1)
    pairs = {"row": row, "column": column, "set_cell_a": names[row], "set_cell_b": names[column]}
    which = f"{len(names)} of the {len(cells):,} cells" if len(names) < len(cells) else f"{len(names)} cells"
    return Panel(
        "Pair times",
        f"{which}, in the tree's order; select a clade to see its own. Click a square for that pair's likelihood.",
        _pair_matrix,
        {"pairs": pd.DataFrame({**pairs, "share": share.ravel().astype(np.float32)})[row != column]},
        (result.time_unit,),
        {"total_time": result.total_time},
        span=0.5,
        height=360,
    )


def _pair_matrix(unit: str) -> alt.Chart:
    title = ["Time since the common ancestor", f"({unit})"]
    bare = alt.Axis(labels=False, ticks=False, domain=False)
    return (
        chart("pairs")
        .transform_calculate(time="datum.share * total_time")
        .mark_rect(cursor="pointer")
        .encode(
            x=alt.X("column:O", title="Second cell", axis=bare),
            y=alt.Y("row:O", title="First cell", axis=bare),
            color=alt.Color("time:Q", title=title, scale=alt.Scale(scheme=SEQUENTIAL, reverse=True)),
            tooltip=[
                alt.Tooltip("set_cell_a:N", title="First cell"),
                alt.Tooltip("set_cell_b:N", title="Second cell"),
                alt.Tooltip("time:Q", title=f"Time ({unit})", format=".3~g"),
            ],
        )
    )


def likelihood(result: PhylotimeResult, cell_a: str, cell_b: str) -> Panel:
    curve = result.likelihood_curve(cell_a, cell_b)
    time, value = curve["time"].to_numpy(), curve.to_numpy()
    plausible = time[value >= -_INTERVAL_DROP]
    marks = {"best for the pair alone": curve.attrs["pair_time"], "in the tree": curve.attrs["tree_time"]}
    return Panel(
        "Likelihood of one pair",
        f"{cell_a} and {cell_b} have {curve.attrs['sites']} sites read in both. "
        f"The shaded times, {plausible.min():.3g} to {plausible.max():.3g}, are the 95% interval.",
        _likelihood,
        {
            "curve": pd.DataFrame({"time": time, "value": value}, dtype=np.float32)[value >= _LOWEST_SHOWN],
            "band": pd.DataFrame({"time": [plausible.min()], "end": [plausible.max()]}),
            "marks": pd.DataFrame({"what": list(marks), "time": list(marks.values())}),
        },
        (result.time_unit,),
        {"total_time": result.total_time},
        span=0.5,
        height=360,
    )


def _likelihood(unit: str) -> alt.TopLevelMixin:
    scale = alt.Scale(domainMin=0, domainMax=alt.expr("total_time"), nice=False)
    x = alt.X("time:Q", title=f"Time since the common ancestor ({unit})", scale=scale)
    colours = colour_scale({"best for the pair alone": BLUE, "in the tree": ORANGE})
    return alt.layer(
        chart("band").mark_rect(color=BLUE, opacity=0.12).encode(x=x, x2="end:Q"),
        chart("curve").mark_line(color=INK).encode(x=x, y=alt.Y("value:Q", title="Log-likelihood, less its maximum")),
        chart("marks")
        .mark_rule(strokeWidth=2)
        .encode(
            x=x,
            color=alt.Color("what:N", title="Time", scale=colours),
            tooltip=[alt.Tooltip("time:Q", title="Time", format=".3~g")],
        ),
    )


def site_panels(result: PhylotimeResult) -> list[Panel]:
    sites = result.sites.to_dataframe().reset_index().rename(columns={"site": "pick"})
    headers = {
        "rate": f"Rate ({result.sites['rate'].attrs['units']})",
        "mutated": "Mutated",
        "missing": "Missing",
        "n_alleles": "Alleles",
        "used": "Used",
    }
    table = sites.assign(Site=sites["pick"]).rename(columns=headers)[["pick", "Site", *headers.values()]]
    caption = "A site tells most when it is mutated in some cells but not all, and has many alleles."
    points = sites.drop(columns="rate").assign(use=np.where(sites["used"], "used", "left out"))
    return [
        Panel("Sites", caption, _sites, {"sites": points}, span=0.38, height=300),
        table_panel("Table of sites", "Mutated is a share of the cells read.", table, span=0.62, height=390),
    ]


def fit_panels(result: PhylotimeResult) -> list[Panel]:
    """The pace of editing, and the check of whether all cells are edited equally fast."""
    is_given = result.settings["editing"] is not None
    source = "As given" if is_given else "Fitted" if result.editing.sizes["period"] > 1 else "Taken as steady"
    caption = f"{source}."
    if "cycle_time" in result.clones:
        caption += f" {_growth_words(result)}"
    headers = {"kind": "Kind", "relative_rate": "Relative rate", "p": "p", "n_cells": "Cells", "group": "Group"}
    # A clade's name is long, so it comes last, where it cannot push the figures out of sight.
    check = result.rate_check.to_dataframe().sort_values("p", kind="stable")[list(headers)].rename(columns=headers)
    how = "How fast a group's cells gathered mutations, compared with the others. A small p says that one rate misfits."
    periods = {"periods": result.editing.to_dataframe()}
    return [
        Panel("Pace of editing", caption, _pace, periods, (result.time_unit,), span=0.42, height=260),
        table_panel("Check of the rates", how, check, span=0.58, height=320),
    ]


def _growth_words(result: PhylotimeResult) -> str:
    """The cell cycle and the share sampled, of the largest clone."""
    largest = result.clones.isel(clone=int(result.clones["n_cells"].to_numpy().argmax()))
    sampled = float(largest["sampled"])
    is_estimated = result.settings["sampled"] is None
    if is_estimated and sampled < _LEAST_ESTIMATED_SHARE:
        return "Too few of the living cells were sampled to tell their share or their cycle. Give the share if known."
    percent = float(f"{100 * sampled:.2g}")
    cycle = f"{float(largest['cycle_time']):.2g} ({result.time_unit})"
    if is_estimated:
        return (
            f"The fit took a cell cycle of {cycle}, with {percent:g}% of the living cells sampled. "
            "Both are guessed from the tree and can be far off, so give the share if known."
        )
    return f"The cell cycle lasts about {cycle}, and {percent:g}% of the living cells were sampled."


def _pace(time_unit: str) -> alt.Chart:
    return (
        chart("periods")
        .mark_rect(color=BLUE, opacity=0.7)
        .encode(
            x=alt.X("start:Q", title=f"Time ({time_unit})", scale=alt.Scale(nice=False)),
            x2="end:Q",
            y=alt.Y("pace:Q", title="Rate of editing, relative to its mean"),
            y2=alt.datum(0),
            tooltip=[alt.Tooltip("pace:Q", title="Pace", format=".2f")],
        )
    )


def _sites() -> alt.Chart:
    return (
        chart("sites")
        .mark_circle(opacity=0.8)
        .encode(
            x=alt.X("mutated:Q", title="Cells mutated", axis=alt.Axis(format="%"), scale=alt.Scale(domain=[0, 1])),
            y=alt.Y("n_alleles:Q", title="Alleles seen", axis=alt.Axis(tickMinStep=1)),
            color=alt.Color("use:N", title=None, scale=colour_scale({"used": BLUE, "left out": MUTED})),
            size=if_picked(200, 60),
            tooltip=[
                alt.Tooltip("pick:N", title="Site"),
                alt.Tooltip("mutated:Q", title="Mutated", format=".1%"),
                alt.Tooltip("missing:Q", title="Missing", format=".1%"),
                alt.Tooltip("n_alleles:Q", title="Alleles"),
            ],
        )
    )
