"""The cell tree with its barcodes, and the embedding beside it. js/src/tree draws these tables."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..core import Floats, InputError
from ..phylotime import PhylotimeResult
from .panel import Panel
from .theme import FAINT, INK, MUTED, PAPER, palette_colour

_SPECIAL = {"unmutated": FAINT, "missing": PAPER, "silenced": INK}  # the barcodes' 0, -1 and -2
_RARE = 255
_HEIGHT = 460
_EMBEDDING_SPAN = 0.32

PALETTE_TABLE = pd.DataFrame({"colour": [*_SPECIAL.values(), *(palette_colour(k % 48) for k in range(252)), MUTED]})


def node_table(result: PhylotimeResult) -> pd.DataFrame:
    """Times run from 0 to 1, so that a new total time sends no new table."""
    start, span = result.settings["start_time"], result.total_time
    columns = {
        str(name): (values.to_numpy() - start) / span if str(name).startswith("time") else values.to_numpy()
        for name, values in result.nodes.items()
        if not str(name).endswith("mutations")
    }
    # The first rounding removes the noise of the division, which would tip a time that lies halfway.
    rounded = {name: values.round(9).round(5).astype(np.float32) for name, values in columns.items()}
    return pd.DataFrame({"parent": result.tree.parent.astype(np.int32), **rounded})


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


def point_table(positions: Floats) -> pd.DataFrame:
    """Positions (cell, 2) in the middle of the unit square. Both axes have one scale, so a tissue keeps its shape."""
    known = positions[np.isfinite(positions).all(axis=1)]
    if len(known):
        middle = (known.min(axis=0) + known.max(axis=0)) / 2
        positions = 0.5 + (positions - middle) / (np.ptp(known, axis=0).max() or 1)
    return pd.DataFrame(np.where(np.isfinite(positions), positions, np.nan), columns=["x", "y"], dtype=np.float32)


class CanvasPanel(Panel):
    def chart(self, width: int = 560, selection: tuple[str, ...] = ()) -> NoReturn:
        raise InputError(f"{self.title!r} is not an Altair chart. The widget's save_figure writes it as SVG or PDF.")


class TreePanel(CanvasPanel):
    kind = "tree"


class EmbeddingPanel(CanvasPanel):
    kind = "embedding"


def tree_panel(
    result: PhylotimeResult, tables: Mapping[str, pd.DataFrame], params: Mapping[str, Any], *, beside_embedding: bool
) -> Panel:
    """`params` are those of the tracks, `circular` and `zoom`."""
    caption = ["Each tip is a cell, with its tracks beside it; cells that share a pixel are blended."]
    if "sites" in tables:
        caption.append("Its alleles follow (grey: unmutated; blank: missing).")
    if params["coloured"] and params["tracks"][0]["range"]:
        caption.append("A branch has the mean colour of its cells.")
    if "support" in result.nodes:
        caption.append("Pale grey branches have under 50% support.")
    caption.append("Click to select a clade, scroll to zoom, drag to pan, double-click to see all.")
    own = {
        "start_time": float(result.settings["start_time"]),
        "total_time": result.total_time,
        "time_title": f"Time ({result.time_unit})",
        "matrix_title": f"{len(tables.get('sites', ()))} sites, slow to fast",
    }
    span = 1 - _EMBEDDING_SPAN if beside_embedding else 1
    return TreePanel("Cell tree and barcodes", " ".join(caption), None, tables, (), {**params, **own}, span, _HEIGHT)


def embedding_panel(name: str, tables: Mapping[str, pd.DataFrame], params: Mapping[str, Any]) -> Panel:
    caption = "The tree's cells. Draw around some to find them in the tree; hold Shift to add more."
    label = name.removeprefix("X_")
    params = {**params, "embedding": label.upper() if label in ("umap", "pca") else label}
    return EmbeddingPanel("Embedding", caption, None, tables, (), params, _EMBEDDING_SPAN, _HEIGHT)
