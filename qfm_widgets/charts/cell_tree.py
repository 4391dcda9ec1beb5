"""The cell tree with its barcodes. js/src/tree draws these tables on a canvas."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..core import natural_order
from ..phylotime import PhylotimeResult
from ..tree import Tree
from .branches import tree_rows
from .panel import Panel, chart, evenly
from .theme import FAINT, INK, MUTED, PAPER, colour_scale, palette_colour, type_colours

_SPECIAL = {"unmutated": FAINT, "missing": PAPER, "silenced": INK}  # the barcodes' 0, -1 and -2
_RARE = 255
_MOST_GROUPS = 96
_NUMBER_BINS = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725")  # viridis
_STATIC_CELLS, _STATIC_SITES = 240, 60

PALETTE_TABLE = pd.DataFrame({"colour": [*_SPECIAL.values(), *(palette_colour(k % 48) for k in range(252)), MUTED]})


def node_table(result: PhylotimeResult) -> pd.DataFrame:
    """Times run from 0 to 1, so that a new total time sends no new table."""
    start, span = result.settings["start_time"], result.total_time
    columns = {
        str(name): (values.to_numpy() - start) / span if str(name).startswith("time") else values.to_numpy()
        for name, values in result.nodes.items()
        if not str(name).endswith("mutations")
    }
    rounded = {name: np.round(values, 5).astype(np.float32) for name, values in columns.items()}
    return pd.DataFrame({"parent": result.tree.parent.astype(np.int32), **rounded})


def cell_tables(result: PhylotimeResult, colour_by: str) -> dict[str, pd.DataFrame]:
    """The leaves' names and colours, and the legend."""
    names = result.tree.leaf_names
    groups = pd.Series(pd.NA, names, dtype=object)
    colours: dict[str, str] = {}
    if colour_by:
        groups, colours = _grouped(pd.Series(result.cells[colour_by].to_numpy(), result.cell_names).reindex(names))
    legend = {**colours, **({"other or no value": MUTED} if colours and not groups.isin(colours).all() else {})}
    fill = groups.map(colours).fillna(MUTED)
    return {
        "cells": pd.DataFrame({"name": names, "group": groups.to_numpy(), "colour": fill.to_numpy()}),
        "legend": pd.DataFrame({"label": list(legend), "colour": list(legend.values())}, dtype=object),
    }


def _grouped(values: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > 12:
        bins = pd.qcut(values.where(np.isfinite(values)), len(_NUMBER_BINS), duplicates="drop", precision=6)
        labels = {span: f"{span.left:.4g} to {span.right:.4g}" for span in bins.cat.categories}
        return bins.astype(object).map(labels), dict(zip(labels.values(), _NUMBER_BINS, strict=False))
    groups = values.dropna().astype(str).replace("", None).reindex(values.index)
    return groups, type_colours(natural_order(groups.value_counts().index[:_MOST_GROUPS]))


def barcode_tables(result: PhylotimeResult) -> dict[str, pd.DataFrame]:
    """The matrix as one byte an entry, with the sites from slow to fast and each site's alleles by frequency."""
    used = np.flatnonzero(result.sites["used"].to_numpy())
    sites = used[np.argsort(result.sites["mutated"].to_numpy()[used], kind="stable")]
    column = np.full(len(result.site_names), -1)
    column[sites] = np.arange(len(sites))
    alleles = pd.DataFrame({"site": column[result.allele_sites], "cells": result.alleles["n_cells"].to_numpy()})
    rank = alleles.groupby("site")["cells"].rank(method="first", ascending=False).to_numpy().astype(int) - 1
    # Each site starts at another colour, or the commonest alleles of all sites would look like one.
    ordinary = _RARE - len(_SPECIAL)
    codes = np.where(rank < ordinary, len(_SPECIAL) + (rank + 5 * (alleles["site"].to_numpy() % 12)) % ordinary, _RARE)
    rows = pd.Index(result.cell_names).get_indexer(result.tree.leaf_names)
    matrix = np.array([0, *codes, 2, 1], dtype=np.uint8)[result.states(rows)[:, sites]]
    named = (alleles["site"] >= 0).to_numpy() & (codes != _RARE)
    fixed = {**dict(enumerate(_SPECIAL)), _RARE: "one of the rare alleles"}
    keys = [(256 * alleles["site"] + codes)[named], (256 * np.arange(len(sites))[:, None] + list(fixed)).ravel()]
    names = [*result.alleles["allele_name"].to_numpy()[named], *list(fixed.values()) * len(sites)]
    return {
        "matrix": pd.DataFrame({"code": matrix.ravel()}),
        "sites": pd.DataFrame({"name": result.site_names[sites]}),
        "alleles": pd.DataFrame({"key": np.concatenate(keys).astype(np.int32), "name": names}),
        "palette": PALETTE_TABLE,
    }


class TreePanel(Panel):
    kind = "tree"

    def chart(self, width: int = 560, selection: tuple[str, ...] = ()) -> alt.TopLevelMixin:
        """An Altair chart of evenly spaced cells and sites, for programs that cannot run the canvas."""
        tables, total = _static_tables(self.tables, self.params), len(self.tables["cells"])
        shown = len(tables["strip"])
        title = self.title if shown == total else f"{self.title} ({shown} of {total:,} cells)"
        legend = tuple(self.tables["legend"].itertuples(index=False, name=None))
        options = (self.params["time_title"], self.params["start_time"] + self.params["total_time"], legend)
        return replace(Panel(title, "", _static_chart, tables, options), height=self.height).chart(width)


def tree_panel(result: PhylotimeResult, tables: Mapping[str, pd.DataFrame], colour_by: str) -> Panel:
    caption = (
        "Each row is a cell: its ancestry, its colour, then its alleles (grey: unmutated; blank: missing; "
        f"thin rows are blended).{' Pale branches have under 50% support.' if 'support' in result.nodes else ''} "
        "Click to select a clade, scroll to zoom, drag to pan, double-click to see all."
    )
    params = {
        "start_time": float(result.settings["start_time"]),
        "total_time": result.total_time,
        "time_title": f"Time ({result.time_unit})",
        "matrix_title": f"{len(tables['sites'])} sites, slow to fast",
        "group_title": colour_by,
    }
    return TreePanel("Cell tree and barcodes", caption, None, tables, params=params, height=460)


def _static_tables(tables: Mapping[str, pd.DataFrame], params: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    nodes, cells = tables["nodes"], tables["cells"]
    time = params["start_time"] + params["total_time"] * nodes["time"].to_numpy(dtype=float)
    whole = Tree(nodes["parent"].to_numpy(), time, np.arange(len(nodes)).astype(str).astype(object))
    kept = evenly(len(cells), _STATIC_CELLS)
    tree = whole.subtree(whole.leaf_names[kept])
    rows, end = tree_rows(tree.parent), tree.sampling_time
    sites = evenly(len(tables["sites"]), _STATIC_SITES)
    codes = tables["matrix"]["code"].to_numpy().reshape(len(cells), -1)[np.ix_(kept, sites)]
    row, site = np.indices(codes.shape).reshape(2, -1)
    step = 0.5 * end / len(sites)
    strip = {"label": cells["group"].to_numpy()[kept], "row": np.arange(len(kept)) - 0.5, "x": 1.01 * end}
    matrix = {"colour": PALETTE_TABLE["colour"].to_numpy()[codes.ravel()], "row": row - 0.5}
    branches = {"time": tree.time, "start": tree.time - tree.lengths, "row": rows}
    return {
        "branches": pd.DataFrame({**branches, "start_row": rows[np.maximum(tree.parent, 0)]}),
        "strip": pd.DataFrame({**strip, "x2": 1.04 * end}),
        "matrix": pd.DataFrame({**matrix, "x": 1.05 * end + step * site, "x2": 1.05 * end + step * (site + 1)}),
    }


def _static_chart(time_title: str, end: float, legend: tuple[tuple[str, str], ...]) -> alt.LayerChart:
    axis = alt.Axis(labelExpr=f"datum.value > {end} ? '' : datum.label", ticks=False, domain=False, titleAnchor="start")
    y = alt.Y("row:Q", axis=None, scale=alt.Scale(reverse=True, nice=False))
    branches = chart("branches").mark_rule(color=INK, strokeWidth=0.7)
    strip, matrix = (
        chart(name).transform_calculate(below="datum.row + 1").mark_rect().encode(x="x:Q", x2="x2:Q", y=y, y2="below:Q")
        for name in ("strip", "matrix")
    )
    groups = alt.Fill("label:N", scale=colour_scale(dict(legend)), legend=alt.Legend(title=None, columns=5))
    return alt.layer(
        branches.encode(x=alt.X("time:Q", title=time_title, axis=axis, scale=alt.Scale(nice=False)), x2="start:Q", y=y),
        branches.encode(x="start:Q", y=y, y2="start_row:Q"),
        *([strip.transform_filter("isValid(datum.label)").encode(fill=groups)] if legend else []),
        matrix.encode(color=alt.Color("colour:N", scale=None)),
    ).resolve_scale(fill="independent")
