"""The labelled tables of a result, from a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Floats, Ints, Names
from ..tree import Tree
from ..tree.forest import clade
from .barcodes import Barcodes
from .clock import RELATIVE_TIME, Clock
from .model import LEVEL, Fit, Model, missing_shares
from .rate_check import COLUMNS


def tree_and_nodes(fit: Fit, clock: Clock) -> tuple[Tree, xr.Dataset]:
    """On the user's clock: the tree of the only clone, or those of several joined at time 0."""
    columns = {"time": fit.forest.time, **fit.nodes}
    columns = {name: clock(values) if name.startswith("time") else values for name, values in columns.items()}
    tree = fit.forest
    if tree.n_children[0] == 1:
        tree = clade(tree, 1)
        columns = {name: values[1:] for name, values in columns.items()}
    else:
        for name in columns.keys() & {"time", "time_low", "time_high"}:
            columns[name][0] = 0
    variables = {name: ("node", values, _attributes(name, clock)) for name, values in columns.items()}
    return replace(tree, time=columns["time"]), xr.Dataset(variables, {"node": np.arange(len(tree.parent))})


def clone_table(
    tree: Tree, nodes: xr.Dataset, roots: Ints, names: Names, n_sites: Ints, growth: pd.DataFrame, clock: Clock
) -> xr.Dataset:
    """A row for each clone. `roots` are the clones' nodes in the tree."""
    first, stop = tree.leaf_ranges
    columns = {"node": roots, "n_cells": (stop - first)[roots], "n_sites": n_sites}
    for name in ("time", "time_low", "time_high"):
        if name in nodes:
            columns[f"root_{name}"] = nodes[name].to_numpy()[roots]
    divisions_before = np.append(0, np.cumsum(~tree.is_leaf))
    clades = divisions_before[tree.end[roots]] - divisions_before[roots + 1]
    columns["resolved"] = np.where(columns["n_cells"] > 2, clades / np.maximum(columns["n_cells"] - 2, 1), 1.0)
    if len(growth):
        columns["cycle_time"] = growth["cycle_time"].to_numpy() * clock.span
        columns["sampled"] = growth["sampled"].to_numpy()
    variables = {name: ("clone", values, _attributes(name, clock)) for name, values in columns.items()}
    return xr.Dataset(variables, {"clone": names})


def site_table(data: Barcodes, model: Model, clock: Clock) -> xr.Dataset:
    """A row for each site that was read. Its missing entries are counted in the clones that have the site."""
    n_sites = len(data.site_names)
    rows = pd.Index(data.cell_names, dtype=object).get_indexer(pd.Index(model.cell_names, dtype=object))
    codes = data.barcodes.to_numpy()
    missing = missing_shares(np.where(data.spanned(rows), 1, codes[rows]), model.clone)
    rates = np.full(n_sites, np.nan)
    rates[model.sites] = model.rates / clock.span
    position = np.zeros(n_sites, int)
    position[model.sites] = np.where(model.tape >= 0, model.tape_position + 1, 0)
    columns = {
        "rate": ("site", rates, {"units": rate_unit(clock)}),
        "mutated": ("site", (codes > 0).sum(axis=0) / np.maximum((codes >= 0).sum(axis=0), 1)),
        "missing": ("site", missing),
        "n_alleles": ("site", np.bincount(data.allele_sites, minlength=n_sites)),
        "used": ("site", np.isin(np.arange(n_sites), model.sites)),
        "tape_position": ("site", position),
    }
    return xr.Dataset(columns, {"site": data.site_names})


def rate_unit(clock: Clock) -> str:
    return "per experiment" if clock.unit == RELATIVE_TIME else f"per {clock.unit}"


def editing_table(pace: Floats | None, clock: Clock) -> xr.Dataset:
    """The periods in which editing had one pace."""
    pace = np.ones(1) if pace is None else pace
    firsts = np.flatnonzero(np.append(True, ~np.isclose(pace[1:], pace[:-1])))
    edges = clock(np.append(firsts, len(pace)) / len(pace))
    units = {"units": clock.unit}
    return xr.Dataset(
        {"start": ("period", edges[:-1], units), "end": ("period", edges[1:], units), "pace": ("period", pace[firsts])}
    )


def rate_check_table(rows: pd.DataFrame | None = None) -> xr.Dataset:
    rows = pd.DataFrame(columns=list(COLUMNS)) if rows is None else rows
    kinds = {"kind": str, "group": str, "n_cells": int, "relative_rate": float, "p": float}
    return xr.Dataset({name: ("test", np.array(rows[name].tolist(), kind)) for name, kind in kinds.items()})


def _attributes(name: str, clock: Clock) -> dict[str, object]:
    attributes: dict[str, object] = {"units": clock.unit} if "time" in name else {}
    if name.endswith(("_low", "_high")):
        attributes["level"] = LEVEL
    return attributes
