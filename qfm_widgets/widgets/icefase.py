"""The widget of ICE-FASE."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import icefase
from ..charts import icefase as charts
from ..core import Note, caution, natural_order
from ..icefase import IceFaseResult
from ..io import TableLike
from ..phylotime import PhylotimeResult
from ..tree import Tree, TreeLike
from .base import AnalysisWidget
from .controls import METHODS, checklist, choice, slider
from .rules import Values
from .state import State
from .view import View

MAP = "Fate map"
EVIDENCE = "Evidence"
_TYPES_BY_FRAMES = 640  # in a report


class IceFaseWidget(AnalysisWidget):
    """Which progenitor states lay behind these cells? The fate map that a tree of typed cells implies.

    `selection` holds names of states and types. Joined to a `PhylotimeWidget` by `qw.link`, it lights up the selected
    state in that tree; if it was opened on that widget's result, it is computed again whenever the tree changes.

    Parameters
    ----------
    tree : tree, list of trees or IceFaseResult, optional
        A tree as `qw.icefase.infer` takes it, or its result. By default, a simulated example.
    types : table, optional
        Each cell's type, if the tree does not carry them.
    **options
        Options of `qw.icefase.infer`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : IceFaseResult
        The fate map at the present settings.

    Examples
    --------
    >>> IceFaseWidget(include=["Skin", "Gut", "Liver"]).result.states["fates"].values.tolist()
    ['Gut+Liver+Skin', 'Gut+Liver']
    """

    word = "icefase"
    shows = (IceFaseResult,)
    tabs = (MAP, EVIDENCE)
    main_slider = "cutoff"

    cutoff = slider(
        "Merge states closer than", 0.0, 0, 1, limits=(0, 1e12),
        help="A state that commits this soon after its parent is merged into it",
    )  # fmt: skip
    method = choice("Method", "default", METHODS)
    distance = choice("Distance", "fase", {"fase": "FASE", "sps": "shared progenitors (SPS)"})
    clones = choice(
        "Clones are", "separate", {"separate": "separate individuals", "founders": "founders of one tissue"},
        help="Sizes are those in one clone, or in all of them together",
    )  # fmt: skip
    include = checklist("Cell types")
    progenitors = checklist("Sampled progenitors", help="These types are placed on a state, and are not fates")

    def __init__(self, tree: TreeLike | Sequence[TreeLike] = None, types: TableLike = None, **options: Any) -> None:
        super().__init__(tree, types, **options)

    def adopt(self, result: IceFaseResult) -> dict[str, Any]:
        return {**super().adopt(result), "include": natural_order(result.settings["include"] or result.all_types)}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        result = state.result
        high = float(f"{result.topology.sampling_time / 4:.1g}")
        return {
            "cutoff": {"label": f"Merge states within ({result.time_unit})", "high": high},
            "include": {"options": self.cell_types(state)},
            "progenitors": {"options": self.cell_types(state)},
            "clones": {"hidden": all(draws is None or draws.n_clones == 1 for draws in result.draws)},
        }

    def cell_types(self, state: State) -> list[str]:
        """Those of the first tree count too, so that a type that a filter takes out of the linked tree can return."""
        first = state.first_result
        upstream = state.upstream

        def listed() -> list[str]:
            later = [] if upstream is None else _types_of(upstream, first)
            return natural_order({*first.all_types, *later})

        return self.memo("types", [first, upstream], listed)

    def report_stops(self, stops: list[float]) -> list[float]:
        return stops[: _TYPES_BY_FRAMES // self.result.topology.n_leaves]

    def follows(self, state: State, result: Any) -> bool:
        trees = state.first_result.trees
        return isinstance(result, PhylotimeResult) and len(trees) == 1 and _same_tree(trees[0], result.tree)

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name != "upstream":
            return {name: value}
        left_out = set(self.cell_types(state)) - set(state.include)
        types = self.cell_types(state.with_values({name: value}))
        return {name: value, "include": [one for one in types if one not in left_out]}

    def compute(self, state: State) -> IceFaseResult:
        settings = self.settings_for(state)
        if state.upstream is None:
            return icefase.infer(state.result, **settings)
        types = _types_of(state.upstream, state.first_result)
        present = set(types)
        settings["include"] = [name for name in state.include if name in present]
        settings["progenitors"] = [name for name in state.progenitors if name in present]
        if "upstream" not in state.changed:
            return icefase.infer(state.result, **settings)
        settings["time_unit"] = state.upstream.time_unit
        return icefase.infer(state.upstream, types.rename("type").rename_axis("cell").reset_index(), **settings)

    def draw(self, state: State) -> View:
        result = state.result
        if state.tab == MAP:
            panels = self.memo(MAP, [result], lambda: charts.fate_map_panels(result))
        else:
            panels = self.memo(EVIDENCE, [result], lambda: [charts.distance_panel(result), charts.ice_panel(result)])
        # Cells selected in a linked tree light up their types.
        types = result.types[0].to_series()
        cells = types[types.index.isin(state.selection)].drop_duplicates()
        related = pd.DataFrame({"name": cells.index, "also": cells.to_numpy()}, dtype=object)
        return View(panels, notes=self._on_linked_trees(state), related=related, tree=result.topology)

    def _on_linked_trees(self, state: State) -> list[Note]:
        trees = [linked.tree for linked in state.linked if isinstance(linked, PhylotimeResult)]
        if not trees or any(_same_tree(own, tree) for own in state.result.trees for tree in trees):
            return []
        return [caution("other_tree", "This fate map was made from another tree than the linked widget shows.")]


def _same_tree(one: Tree, other: Tree) -> bool:
    arrays = ("parent", "time", "leaf_names")
    return one is other or all(np.array_equal(getattr(one, name), getattr(other, name)) for name in arrays)


def _types_of(upstream: PhylotimeResult, first: IceFaseResult) -> pd.Series:
    """The types of the linked tree's cells: from the column that the first map's came from, or else those alone."""
    known = first.types[0].to_series()
    known = known[known != ""]
    for column in upstream.cells.values():
        labels = pd.Series(column.to_numpy(), upstream.cell_names).dropna().astype(str)
        if labels.reindex(known.index).tolist() == known.tolist():
            known = labels[labels != ""]
            break
    return known[known.index.isin(upstream.tree.leaf_names)]
