"""The widget of Phylotime."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import phylotime
from ..charts import phylotime as charts
from ..charts.clones import clone_panels
from ..core import InputError, listing
from ..io import TableLike
from ..io.cell_data import CellData
from ..io.store import SavedWidget
from ..phylotime import PhylotimeResult
from ..phylotime.stretching import can_be_stretched, stretched
from . import phylotime_tree as tree_tab
from .base import AnalysisWidget
from .controls import METHODS, Setting, button, checklist, choice, names, setting, slider, text, toggle
from .rules import Values
from .state import State
from .view import View

TREE = "Tree"
PAIRS = "Pairs"
SITES = "Sites"
FIT = "Fit"
ALL_CLONES = "(all)"
WHOLE = [0.0, 1.0]


class PhylotimeWidget(AnalysisWidget):
    """When did these cells' lineages part? The time-scaled tree of cells, beside their barcodes.

    Several clones are shown side by side, and a click opens one. `selection` holds the names of the selected cells.
    With `expression=`, any gene colours the tree, an embedding stands beside it, and a selection shows its markers.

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
    expression = setting(
        None, CellData.of, effect="draw",
        help="An AnnData, or a table of cells by genes. Its genes, columns and embeddings can then be shown.",
    )  # fmt: skip
    search = text("Find a cell", effect="browser", tabs=[TREE])
    embedding = choice("Embedding", "", effect="draw", tabs=[TREE], help="The one in obsm that stands beside the tree")
    circular = toggle("Circular", effect="draw", tabs=[TREE])
    show_barcodes = toggle("Barcodes", True, effect="draw", tabs=[TREE])
    colour_by = text("Colour by", effect="draw", tabs=[TREE], help="The name of a gene or of a per-cell column")
    tracks: Any = Setting(
        [], names, kind="checklist", label="Tracks", options=(), effect="draw", tabs=[TREE],
        help="The genes and columns that stay beside the tree, whatever colours it.",
    )  # fmt: skip
    collapsed = setting(
        [], tree_tab.checked_clades, effect="draw",
        help="The clades that are drawn as wedges. Each is a list of cells, and stands for their smallest clade.",
    )  # fmt: skip
    zoom = setting(
        WHOLE, tree_tab.checked_zoom, effect="draw", sync=True,
        help="The part of the tree on show, as shares of its height: [0, 0.5] is the upper half.",
    )  # fmt: skip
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

    def _open(self, data: tuple[Any, ...], options: dict[str, Any]) -> State:
        """An AnnData that holds the barcodes, or the per-cell columns, brings its expression."""
        sources = (*data, options.get("barcodes"), options.get("cells"))
        adata = next((source for source in sources if hasattr(source, "obsm")), None)
        if adata is not None and "expression" not in options:
            with suppress(InputError):  # the tree needs no genes; `expression=` would say what is wrong with them
                options = {"expression": CellData.of(adata), **options}
        return super()._open(data, options)

    @button("Keep as a track", tabs=[TREE])
    def keep_track(self, state: State) -> Values:
        """Keep the present colouring beside the tree when another is chosen."""
        return {"tracks": tree_tab.track_names(state)}

    @button("Collapse the selection", tabs=[TREE])
    def collapse(self, state: State) -> Values:
        """Draw each selected clade as a wedge, which shows its composition."""
        clades = tree_tab.selected_clades(self._shown(state).tree, state.selection)
        if not clades:
            raise InputError("Select a clade first, with a click on its branch.")
        return {"collapsed": state.collapsed + [one for one in clades if one not in state.collapsed], "selection": []}

    @button("Expand all", tabs=[TREE])
    def expand(self, state: State) -> Values:
        """Open every wedge again."""
        return {"collapsed": []}

    def to_record(self) -> SavedWidget:
        """What `qw.save` writes. Of the expression, it keeps the genes and the embedding that are on show."""
        record = super().to_record()
        state = self.state()
        if state.expression is None:
            return record
        kept = state.expression.extract(tree_tab.track_names(state), state.embedding)
        return replace(record, values={**record.values, "expression": kept, "embedding": state.embedding})

    def adopt(self, result: PhylotimeResult) -> dict[str, Any]:
        columns = [str(name) for name in result.cells]
        values = super().adopt(result)
        values["exclude_sites"] = [str(site) for site in result.site_names if site in values["exclude_sites"]]
        values["colour_by"] = "type" if "type" in columns else next(iter(columns), "")
        values["tracks"] = ["type"] if "type" in columns else []
        return values

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        result = state.result
        usual = state.first_result.settings["total_time"] or 10.0
        unit = result.settings["time_unit"]
        names = result.clones["clone"].to_numpy().tolist()
        clones = {"": "all, side by side"}
        if len(names) > 1:
            clones |= {ALL_CLONES: "all, as one tree", **{name: name for name in names}}
        is_gallery = len(names) > 1 and not (state.open_clone and state.open_clone in clones)
        embeddings = list(state.expression.embeddings) if state.expression else []
        colourings = self.memo("colourings", [result.cells, state.expression], lambda: tree_tab.colourings(state))
        return {
            "open_clone": {"options": clones, "hidden": len(names) == 1},
            "total_time": {"label": f"Total time ({unit})", "low": usual / 4, "high": 2 * usual},
            **{name: {"hidden": is_gallery} for name in ("search", "circular", "keep_track", "collapse")},
            "colour_by": {"suggestions": colourings, "hidden": is_gallery},
            "tracks": {"options": state.tracks, "hidden": is_gallery or not state.tracks},
            "show_barcodes": {"hidden": is_gallery or state.circular},
            "embedding": {
                "options": {"": "none", **{name: name for name in embeddings}},
                "hidden": is_gallery or not embeddings,
            },
            "expand": {"hidden": is_gallery or not state.collapsed},
            "exclude_sites": {"options": result.site_names.tolist()},
        }

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "selection" and len(value) > 1:  # a new clade brings a pair of its own
            return {"selection": value, "cell_a": "", "cell_b": ""}
        if name == "open_clone":
            return {"open_clone": value, "cell_a": "", "cell_b": "", "zoom": WHOLE}
        if name == "expression":
            return tree_tab.with_expression(state, value)
        if name == "tracks":
            return {"tracks": list(dict.fromkeys(tree_tab.known_name(state, one) for one in value))}
        if name == "colour_by" and value.strip():
            is_gallery = state.result.clones.sizes["clone"] > 1 and not state.open_clone
            opened = {"open_clone": ALL_CLONES} if is_gallery else {}  # the gallery has no colours
            return {"colour_by": tree_tab.known_name(state, value), **opened}
        return {name: "" if name == "colour_by" else value}

    def compute(self, state: State) -> PhylotimeResult:
        if state.changed == {"total_time"} and can_be_stretched(state.result):
            return stretched(state.result, state.total_time)
        return phylotime.infer(state.result, **self.settings_for(state))

    def cell_types(self, state: State) -> list[str]:
        cells = state.result.cells
        return self.memo("types", [cells], lambda: tree_tab.labels(cells["type"]) if "type" in cells else [])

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
        if shown.clones.sizes["clone"] > 1 and state.open_clone != ALL_CLONES:
            return View(clone_panels(shown), tree=shown.tree)
        summary = "" if shown is state.result else f"Clone {state.open_clone}: {shown.summary()}"
        return replace(tree_tab.draw(state, shown, self.memo), summary=summary)

    def _shown(self, state: State) -> PhylotimeResult:
        """The open clone, or the whole result."""
        result = state.result
        if state.open_clone not in result.clones.indexes["clone"]:
            return result
        return self.memo("clone", [result, state.open_clone], lambda: result[state.open_clone])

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
