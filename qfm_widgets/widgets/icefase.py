"""The widget of ICE-FASE."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .. import icefase
from ..charts import icefase as charts
from ..core import InputError
from ..icefase import IceFaseResult
from ..tree import Tree
from .base import AnalysisWidget
from .controls import METHODS, checklist, choice, slider
from .view import State, View

MAP, EVIDENCE = "Fate map", "Evidence"


class IceFaseWidget(AnalysisWidget):
    """The map of progenitor states behind a tree. `selection` holds names of states and types.

    It takes nothing (a simulated example), a result, or the arguments of `qw.icefase.infer`. Joined to a
    `PhylotimeWidget` by `qw.link`, it lights up the selected state's nodes and ICEs in that tree.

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
    include = checklist("Cell types")

    def adopt(self, result: IceFaseResult) -> dict[str, Any]:
        return {**super().adopt(result), "include": result.settings["include"] or result.all_types}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        result = state.result
        high = float(f"{result.topology.sampling_time / 4:.1g}")
        return {
            "cutoff": {"label": f"Merge states within ({result.time_unit})", "high": high},
            "include": {"options": self.memo("types", [result.types], lambda: result.all_types)},
        }

    def compute(self, state: State) -> IceFaseResult:
        return icefase.infer(state.result, **self.settings_for(state))

    def draw(self, state: State) -> View:
        result = state.result
        if state.tab == MAP:
            panels = self.memo(MAP, [result], lambda: charts.fate_map_panels(result))
        else:
            panels = self.memo(EVIDENCE, [result], lambda: [charts.distance_panel(result), charts.ice_panel(result)])
        # Cells selected in a linked tree light up their types.
        types = result.types[0].to_series()
        cells = types[types.index.isin(state.selection)].drop_duplicates()
        return View(panels, related=pd.DataFrame({"name": cells.index, "also": cells.to_numpy()}, dtype=object))

    def node_states(self, tree: Tree) -> pd.DataFrame | None:
        """The state of each node of a linked tree, and whether it is an ICE. None if its cells are other ones."""
        result = self.state().result
        shared = [types.indexes[types.dims[0]].isin(tree.leaf_names).sum() for types in result.types]
        try:
            nodes = result.assign(tree, replicate=shared.index(max(shared)))
        except InputError:
            return None
        return pd.DataFrame({"state": nodes["state"].to_numpy(), "ice": nodes["is_ice"].to_numpy()})
