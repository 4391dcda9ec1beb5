"""The widget of Phylotime."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import phylotime
from ..charts import cell_tree
from ..charts import phylotime as charts
from ..charts.panel import Panel
from ..core import listing
from ..phylotime import PhylotimeResult
from .base import AnalysisWidget
from .controls import METHODS, checklist, choice, slider, text
from .view import State, View

TREE, PAIRS, SITES = "Tree", "Pairs", "Sites"


class PhylotimeWidget(AnalysisWidget):
    """The time-scaled tree of cells, beside their barcodes. `selection` holds the names of the selected cells.

    It takes nothing (a simulated example), a result, or the arguments of `qw.phylotime.infer`.

    >>> w = PhylotimeWidget(total_time=20)
    >>> w.result.total_time
    20.0
    """

    word = "phylotime"
    shows = (PhylotimeResult,)
    tabs = (TREE, PAIRS, SITES)
    main_slider = "total_time"
    opens_on_preview = True

    total_time = slider("Total time", None, 1, 30, limits=(1e-9, 1e12), help="How long barcoding ran")
    method = choice("Method", "default", METHODS, tabs=[TREE, PAIRS])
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

    def adopt(self, result: PhylotimeResult) -> dict[str, Any]:
        self._usual_time = result.total_time if result.settings["total_time"] else 10.0
        columns = [str(name) for name in result.cells]
        return {**super().adopt(result), "colour_by": "type" if "type" in columns else next(iter(columns), "")}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        result, usual = state.result, self._usual_time
        unit = f" ({result.settings['time_unit']})"
        return {
            "total_time": {"label": f"Total time{unit}", "low": usual / 4, "high": 2 * usual},
            "colour_by": {"options": {"": "nothing", **{str(name): str(name) for name in result.cells}}},
            "exclude_sites": {"options": result.site_names.tolist()},
        }

    def compute(self, state: State) -> PhylotimeResult:
        return phylotime.infer(state.result, **self.settings_for(state))

    def on_link(self, peer: AnalysisWidget) -> None:
        if hasattr(peer, "node_states"):
            peer.observe(lambda _: self._refresh_later(recompute=False), "result")
            self.redraw()

    def draw(self, state: State) -> View:
        if state.tab == PAIRS:
            return self._pairs(state)
        return View([self._tree(state)] if state.tab == TREE else charts.site_panels(state.result))

    def _tree(self, state: State) -> Panel:
        result, memo = state.result, self.memo
        tree, used = result.tree, result.sites["used"].to_numpy()
        rows = [result.barcodes.data, tree.names]
        tables = {
            "nodes": memo("nodes", [result], lambda: cell_tree.node_table(result)),
            **memo("barcodes", [*rows, used], lambda: cell_tree.barcode_tables(result)),
            **memo(
                "cells", [*rows, result.cells, state.colour_by], lambda: cell_tree.cell_tables(result, state.colour_by)
            ),
        }
        peer: Any = next((peer for peer in self.peers if hasattr(peer, "node_states")), None)
        if peer is not None:
            states = memo("states", [tree.names, tree.parent, peer.state().result], lambda: peer.node_states(tree))
            tables |= {} if states is None else {"states": states}
        return cell_tree.tree_panel(result, tables, state.colour_by)

    def _pairs(self, state: State) -> View:
        result = state.result
        leaves = result.tree.leaf_names
        chosen = leaves[pd.Index(leaves).isin(state.selection)]
        cells = chosen if len(chosen) > 1 else leaves
        typed = [state.cell_a.strip(), state.cell_b.strip()]
        unknown = [name for name in typed if name and not np.any(result.cell_names == name)]
        usual = [cells[0], cells[-1] if len(chosen) > 1 else cells[min(len(cells) - 1, 1 + len(cells) // 100)]]
        pair = [name if name and name not in unknown else other for name, other in zip(typed, usual, strict=True)]
        notes = [f"No cell is called {listing(unknown)}, so another is shown."] if unknown else []
        return View([charts.pair_matrix(result, cells.tolist()), charts.likelihood(result, *pair)], notes=notes)
