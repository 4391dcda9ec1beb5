"""The widget of Phylotime."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import phylotime
from ..charts import cell_tree
from ..charts import phylotime as charts
from ..charts.clones import clone_panels
from ..charts.panel import Panel
from ..core import InputError, listing
from ..icefase import IceFaseResult
from ..io import TableLike
from ..phylotime import PhylotimeResult
from ..tree import Tree
from .base import AnalysisWidget
from .controls import METHODS, checklist, choice, slider, text
from .rules import Values
from .state import State
from .view import View

TREE = "Tree"
PAIRS = "Pairs"
SITES = "Sites"
FIT = "Fit"
_MOST_TYPES = 256  # as many as a fate map takes


class PhylotimeWidget(AnalysisWidget):
    """When did these cells' lineages part? The time-scaled tree of cells, beside their barcodes.

    Several clones are shown side by side, and a click opens one. `selection` holds the names of the selected cells.

    Parameters
    ----------
    barcodes : table or PhylotimeResult, optional
        Barcodes as `qw.phylotime.infer` takes them, or its result. By default, a simulated example.
    **options
        Options of `qw.phylotime.infer`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : PhylotimeResult
        The tree at the present settings.

    Examples
    --------
    >>> w = PhylotimeWidget(total_time=20)
    >>> w.result.total_time
    20.0
    """

    word = "phylotime"
    shows = (PhylotimeResult,)
    tabs = (TREE, PAIRS, SITES, FIT)
    main_slider = "total_time"
    opens_on_preview = True

    total_time = slider(
        "Total time", None, 1, 30, limits=(0, 1e12), help="How long barcoding ran. Empty for relative time."
    )
    method = choice("Method", "default", METHODS, tabs=[TREE, PAIRS])
    open_clone = choice("Clone", "", effect="draw", tabs=[TREE, PAIRS], help="The clone that is shown")
    sampled = slider(
        "Share sampled", None, 0.0001, 1, log=True, limits=(0, 1), tabs=[FIT],
        help="The share of a clone's living cells that were sequenced. Empty to estimate it.",
    )  # fmt: skip
    colour_by = choice("Colour by", "", effect="draw", tabs=[TREE])
    search = text("Find a cell", effect="browser", tabs=[TREE])
    cell_a = text("First cell", effect="draw", tabs=[PAIRS])
    cell_b = text("Second cell", effect="draw", tabs=[PAIRS])
    max_site_missing = slider(
        "Most missing in a site", 1.0, 0, 1, step=0.01, tabs=[TREE, SITES], help="Sites above this share are left out"
    )
    max_cell_missing = slider(
        "Most missing in a cell", 1.0, 0, 1, step=0.01, tabs=[TREE, SITES], help="Cells above this share are left out"
    )
    min_informative = slider(
        "Fewest shared alleles in a cell", 0, 0, 20, whole=True, limits=(0, 1e6), tabs=[SITES],
        help="Cells that share fewer alleles with other cells are left out",
    )  # fmt: skip
    exclude_sites = checklist("Sites left out", tabs=[SITES])

    def __init__(self, barcodes: TableLike = None, **options: Any) -> None:
        super().__init__(barcodes, **options)

    def adopt(self, result: PhylotimeResult) -> dict[str, Any]:
        columns = [str(name) for name in result.cells]
        values = super().adopt(result)
        values["exclude_sites"] = [str(site) for site in result.site_names if site in values["exclude_sites"]]
        values["colour_by"] = "type" if "type" in columns else next(iter(columns), "")
        return values

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        result = state.result
        usual = state.first_result.settings["total_time"] or 10.0
        unit = result.settings["time_unit"]
        names = result.clones["clone"].to_numpy().tolist()
        clones = {"": "all, side by side", **({name: name for name in names} if len(names) > 1 else {})}
        is_gallery = len(names) > 1 and state.open_clone not in names
        return {
            "open_clone": {"options": clones, "hidden": len(names) == 1},
            "search": {"hidden": is_gallery},
            "total_time": {"label": f"Total time ({unit})", "low": usual / 4, "high": 2 * usual},
            "colour_by": {
                "options": {"": "nothing", **{str(name): str(name) for name in result.cells}},
                "hidden": is_gallery,
            },
            "exclude_sites": {"options": result.site_names.tolist()},
        }

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "selection" and len(value) > 1:  # a new clade brings a pair of its own
            return {"selection": value, "cell_a": "", "cell_b": ""}
        if name == "open_clone":
            return {"open_clone": value, "cell_a": "", "cell_b": ""}
        return {name: value}

    def compute(self, state: State) -> PhylotimeResult:
        return phylotime.infer(state.result, **self.settings_for(state))

    def cell_types(self, state: State) -> list[str]:
        cells, column = state.result.cells, state.colour_by
        return self.memo("types", [cells, column], lambda: _labels(cells[column].to_numpy()) if column else [])

    def draw(self, state: State) -> View:
        if state.tab == PAIRS:
            return self._pairs(state)
        if state.tab == SITES:
            # `selection` is for cells, so a site lights up only under the pointer.
            panels = [replace(panel, params={"selectable": False}) for panel in charts.site_panels(state.result)]
            return View(panels)
        if state.tab == FIT:
            return View(charts.fit_panels(state.result))
        shown = self._shown(state)
        if shown.clones.sizes["clone"] > 1:
            return View(clone_panels(shown), tree=shown.tree)
        summary = "" if shown is state.result else f"Clone {state.open_clone}: {shown.summary()}"
        return View([self._tree(state, shown)], summary, tree=shown.tree)

    def _shown(self, state: State) -> PhylotimeResult:
        """The open clone, or the whole result."""
        result = state.result
        if state.open_clone not in result.clones.indexes["clone"]:
            return result
        return self.memo("clone", [result, state.open_clone], lambda: result[state.open_clone])

    def _tree(self, state: State, result: PhylotimeResult) -> Panel:
        memo = self.memo
        tree = result.tree
        used = result.sites["used"].to_numpy()
        rows = [result.barcodes.data, tree.names]
        tables = {
            "nodes": memo("nodes", [result], lambda: cell_tree.node_table(result)),
            **memo("barcodes", [*rows, used], lambda: cell_tree.barcode_tables(result)),
            **memo(
                "cells", [*rows, result.cells, state.colour_by], lambda: cell_tree.cell_tables(result, state.colour_by)
            ),
        }
        fate_map = next((linked for linked in state.linked if isinstance(linked, IceFaseResult)), None)
        if fate_map is not None:
            states = memo("states", [tree.names, tree.parent, fate_map], lambda: _node_states(fate_map, tree))
            if states is not None:
                tables["states"] = states
        return cell_tree.tree_panel(result, tables, state.colour_by)

    def _pairs(self, state: State) -> View:
        result = self._shown(state)
        leaves = result.tree.leaf_names
        chosen = leaves[pd.Index(leaves).isin(state.selection)]
        cells = chosen if len(chosen) > 1 else leaves
        typed = [state.cell_a.strip(), state.cell_b.strip()]
        unknown = [name for name in typed if name and not np.any(result.cell_names == name)]
        usual = [cells[0], cells[-1] if len(chosen) > 1 else cells[min(len(cells) - 1, 1 + len(cells) // 100)]]
        pair = [name if name and name not in unknown else other for name, other in zip(typed, usual, strict=True)]
        notes = [f"No cell is called {listing(unknown)}, so another is shown."] if unknown else []
        panels = [charts.pair_matrix(result, cells.tolist()), charts.likelihood(result, *pair)]
        return View(panels, notes=notes, tree=result.tree)


def _node_states(fate_map: IceFaseResult, tree: Tree) -> pd.DataFrame | None:
    """The state of each node of the tree, and whether it is an ICE. None if the map is of other cells."""
    shared = [types.indexes[types.dims[0]].isin(tree.leaf_names).sum() for types in fate_map.types]
    try:
        nodes = fate_map.assign(tree, replicate=shared.index(max(shared)))
    except InputError:
        return None
    return pd.DataFrame({"state": nodes["state"].to_numpy(), "ice": nodes["is_ice"].to_numpy()})


def _labels(values: np.ndarray) -> list[str]:
    """The distinct labels in a column, unless there are too many for each to have a colour."""
    labels = set(pd.Series(values).dropna().astype(str)) - {""}
    return list(labels) if len(labels) <= _MOST_TYPES else []
