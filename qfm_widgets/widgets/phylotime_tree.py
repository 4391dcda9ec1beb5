"""The Phylotime widget's tree: its tracks and wedges, the embedding beside it, and the markers of a selection."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import memory
from ..charts import cell_tree
from ..charts.expression import marker_panel
from ..charts.panel import Panel
from ..charts.theme import chosen_colours
from ..charts.tracks import Track, track_of, track_tables
from ..core import InputError, Ints, check_limit, check_number, counted, listing
from ..icefase import IceFaseResult
from ..io.cell_data import CellData
from ..io.entries import as_name
from ..memory.expression.markers import FEWEST_MARKED
from ..phylotime import PhylotimeResult
from ..phylotime.scverse import node_states
from ..tree import Tree
from .memo import Memo
from .rules import Values
from .state import State
from .view import View

MOST_TRACKS = 20
_MOST_TYPES = 256  # as many as a fate map takes


def checked_clades(clades: Any) -> list[list[str]]:
    if not isinstance(clades, list | tuple) or any(isinstance(one, str) or not np.iterable(one) for one in clades):
        raise InputError(f"collapsed must hold a list of cells for each clade, as in [['a', 'b']], not {clades!r}.")
    return [[as_name(cell) for cell in clade] for clade in clades]


def checked_zoom(zoom: Any) -> list[float]:
    if np.shape(zoom) != (2,) or check_number("zoom", zoom[0], 0, 1) >= check_number("zoom", zoom[1], 0, 1):
        raise InputError(f"zoom must be two rising shares of the tree's height, as in [0, 0.5], not {zoom!r}.")
    return [float(share) for share in zoom]


def labels(values: xr.DataArray) -> list[str]:
    """The distinct labels in a column, unless there are too many for each to have a colour."""
    distinct = set(map(str, pd.unique(values.to_numpy()))) - {""}
    return list(distinct) if len(distinct) <= _MOST_TYPES else []


def colourings(state: State) -> list[str]:
    """The names of all that can colour the tree."""
    return list(dict.fromkeys([*map(str, state.result.cells), *(state.expression.names if state.expression else ())]))


def known_name(state: State, name: str) -> str:
    """The gene or column that a user means, in any case of letters. "type: A" is one level of the column `type`."""
    names = colourings(state)
    for meant in (name, name.strip(), name.partition(": ")[0]):
        if meant in names:
            return meant
    by_lower_case = {known.lower(): known for known in names}
    typed = name.strip().lower()
    if typed in by_lower_case:
        return by_lower_case[typed]
    close = [by_lower_case[known] for known in difflib.get_close_matches(typed, by_lower_case)]
    advice = f"The nearest names are {listing(close)}." if close else f"There are {listing(names) or 'none'}."
    if state.expression is None:
        advice += " For genes, give the widget their expression: widget.expression = adata."
    raise InputError(f"No gene or per-cell column is called {name!r}. {advice}")


def track_names(state: State) -> list[str]:
    """The tracks on show: what colours the tree, then those that were kept."""
    return list(dict.fromkeys(filter(None, [state.colour_by, *state.tracks])))


def with_expression(state: State, source: Any) -> Values:
    """The settings that go with new expression. Tracks that it lacks are dropped."""
    data = None if source is None else CellData.of(source)
    if data and not any(cell in data.expression.cells for cell in state.result.barcodes.indexes["cell"]):
        raise InputError(
            f"No cell of the tree ({listing(state.result.cell_names, 2)}) is in the expression "
            f"({listing(data.expression.cells, 2)}). Use the same cell names in both."
        )
    names = set(colourings(state.with_values({"expression": data})))
    return {
        "expression": data,
        "embedding": next(iter(data.embeddings), "") if data else "",
        "colour_by": state.colour_by if state.colour_by in names else "",
        "tracks": [name for name in state.tracks if name in names],
    }


def selected_clades(tree: Tree, selection: Sequence[str]) -> list[list[str]]:
    """The largest clades whose cells are all selected, each as its first and last cell."""
    before = np.append(0, np.cumsum(pd.Index(tree.leaf_names, dtype=object).isin(selection)))
    first, stop = tree.leaf_ranges
    whole = np.flatnonzero((before[stop] - before[first] == stop - first) & ~tree.is_leaf)
    return [tree.leaf_names[[first[node], stop[node] - 1]].tolist() for node in _outermost(tree, whole)]


def draw(state: State, result: PhylotimeResult, memo: Memo) -> View:
    """The view of one clone, or of all as one tree."""
    tree = result.tree
    data: CellData | None = state.expression
    check_limit("tracks", len(track_names(state)), MOST_TRACKS, "Untick some.")
    leaves = memo("leaves", [tree.names], lambda: pd.Index(tree.leaf_names, dtype=object))
    rows = memo("rows", [leaves, data], lambda: data.expression.cells.get_indexer(leaves) if data else np.empty(0, int))
    tracks = _tracks(state, result, leaves, rows, memo)
    shared = {"cells": memo("cells", [leaves], lambda: pd.DataFrame({"name": leaves})), **track_tables(tracks)}
    is_coloured = bool(tracks) and tracks[0].spec["name"] == state.colour_by
    params = {"tracks": [track.spec for track in tracks], "coloured": is_coloured}
    panels = [
        cell_tree.tree_panel(
            result,
            {**shared, **_tree_tables(state, result, memo)},
            {**params, "circular": state.circular, "zoom": state.zoom},
            beside_embedding=bool(state.embedding),
        )
    ]
    if data is None:
        return View(panels, tree=tree)
    if state.embedding:
        positions = data.embeddings[state.embedding]
        points = memo("points", [rows, state.embedding], lambda: _points(positions, rows))
        panels.append(cell_tree.embedding_panel(state.embedding, {**shared, "points": points}, params))
    absent = int((rows < 0).sum())
    notes = [f"{counted(absent, 'cell')} of the tree had no expression."] if absent else []
    selected = memo("selected", [leaves, result.cells, state.selection], lambda: _selected(state, result, leaves))
    markers = memo("markers", [rows, selected], lambda: _markers(data, leaves[rows >= 0], selected[rows >= 0]))
    if markers is None:
        return View(panels, notes=notes, tree=tree)
    marked: list[Panel] = [memo("marker panel", [markers], lambda: marker_panel(markers))]
    return View(
        panels + marked,
        notes=notes,
        tree=tree,
        tables=lambda: state.result.tables() | {"markers": markers.reset_index()},
    )


def _tree_tables(state: State, result: PhylotimeResult, memo: Memo) -> dict[str, pd.DataFrame]:
    tree = result.tree
    tables = {
        "nodes": memo("nodes", [result], lambda: cell_tree.node_table(result)),
        "wedges": memo("wedges", [tree.names, tree.parent, state.collapsed], lambda: _wedges(tree, state.collapsed)),
    }
    if state.show_barcodes and not state.circular:
        sources = [result.barcodes.data, tree.names, result.sites["used"].to_numpy()]
        tables |= memo("barcodes", sources, lambda: cell_tree.barcode_tables(result))
    fate_map = next((linked for linked in state.linked if isinstance(linked, IceFaseResult)), None)
    if fate_map is not None:
        tables |= memo("states", [tree.names, tree.parent, fate_map], lambda: _state_tables(fate_map, tree))
    return tables


def _state_tables(fate_map: IceFaseResult, tree: Tree) -> dict[str, pd.DataFrame]:
    try:
        states = node_states(fate_map, tree)
    except InputError:  # the map is of other cells
        return {}
    return {"states": pd.DataFrame({"state": states["state"], "ice": states["is_ice"]})}


def _tracks(state: State, result: PhylotimeResult, leaves: pd.Index, rows: Ints, memo: Memo) -> list[Track]:
    data = state.expression
    return [
        memo(f"track {place}", [name, leaves, result.cells, data], partial(_track, name, result, data, leaves, rows))
        for place, name in enumerate(track_names(state))
    ]


def _track(name: str, result: PhylotimeResult, data: CellData | None, leaves: pd.Index, rows: Ints) -> Track:
    colours: Mapping[str, str] = {**(data.colours.get(name, {}) if data else {}), **chosen_colours()}
    if name in result.cells:
        return track_of(name, _column(result, name, leaves), "", colours)
    if data is None or name not in data.names:  # the widget has been given another result
        return track_of(name, pd.Series("", leaves), "", {})
    values = data.values(name).reset_index(drop=True).reindex(rows)
    return track_of(name, values, data.units.get(name, ""), colours)


def _column(result: PhylotimeResult, name: str, leaves: pd.Index) -> pd.Series:
    return pd.Series(result.cells[name].to_numpy(), pd.Index(result.cell_names, dtype=object)).reindex(leaves)


def _points(positions: np.ndarray, rows: Ints) -> pd.DataFrame:
    return cell_tree.point_table(np.where(rows[:, None] >= 0, positions[rows], np.nan))


def _selected(state: State, result: PhylotimeResult, leaves: pd.Index) -> np.ndarray:
    """For each leaf, whether it is selected by its name or, from a linked fate map, by its type."""
    by_name = leaves.isin(state.selection)
    if by_name.any() or not state.selection or "type" not in result.cells:
        return by_name
    return _column(result, "type", leaves).isin(state.selection).to_numpy()


def _markers(data: CellData, cells: pd.Index, selected: np.ndarray) -> pd.DataFrame | None:
    if data.expression.genes.empty or min(selected.sum(), (~selected).sum()) < FEWEST_MARKED:
        return None
    return memory.markers(data.expression, cells[selected], among=cells)


def _wedges(tree: Tree, clades: Iterable[Sequence[str]]) -> pd.DataFrame:
    """The root of each clade. Cells that the tree lacks are passed over, since a filter may have left them out."""
    roots = []
    leaves = pd.Index(tree.leaf_names if clades else [], dtype=object)
    for clade in clades:
        rows = leaves.get_indexer(pd.Index(clade, dtype=object))
        nodes = tree.leaves[np.unique(rows[rows >= 0])]
        if len(nodes) > 1:
            roots.append(int(tree.mrca(nodes[0], nodes[-1])))
    return pd.DataFrame({"node": np.array(_outermost(tree, np.unique(roots).astype(int)), dtype=np.int32)})


def _outermost(tree: Tree, nodes: Ints) -> list[int]:
    """Those of some nodes, which are in order, that lie in the clade of no other."""
    covered = np.maximum.accumulate(np.append(0, tree.end[nodes]))[:-1]
    return nodes[nodes >= covered].tolist()
