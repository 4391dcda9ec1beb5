"""The controls that edit a fate map, one state at a time, with undo."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .. import fatemap
from ..fatemap.editing import nearest_possible
from ..tree import FateMap
from .base import AnalysisWidget
from .controls import button, choice, setting, slider
from .rules import Values
from .state import State

EXPERIMENT = "Experiment"
_PROPERTIES = ("commitment_time", "share", "doubling_time", "death")
_MOST_UNDOS = 200

_SLIDER: dict[str, Any] = {"effect": "draw", "saved": False, "tabs": [EXPERIMENT]}  # each shows a part of `fate_map`


def _checked_map(given: Any) -> FateMap:
    fate_map = fatemap.read(given)
    fatemap.growth(fate_map)  # refuses a map that cannot grow
    return fate_map


class MapEditor(AnalysisWidget):
    """`fate_map` is the one source of truth. The four sliders are a window on its state `editing`."""

    fate_map = setting("", _checked_map, help="The map on which the experiment is simulated.")
    earlier_maps = setting((), effect="draw", saved=False)  # for Undo, the newest last
    gesture = setting(None, effect="draw", saved=False)  # the moves of one drag or one slider are undone together

    editing = choice("Edit", effect="draw", tabs=[EXPERIMENT], help="Or click a state in the map.")
    commitment_time = slider("Commits by", 0.0, 0, 1, limits=(0, 1e12), **_SLIDER)
    share = slider(
        "Share of its parent", 1.0, 0.02, 0.98, step=0.01, limits=(0, 1), **_SLIDER,
        help="The parent's bias towards this state.",
    )  # fmt: skip
    doubling_time = slider("Doubling time", 1.0, 0.1, 2, limits=(0, 1e12), **_SLIDER)
    death = slider("Death in a cycle", 0.0, 0, 0.5, step=0.01, limits=(0, 1), **_SLIDER)

    @button("Split", tabs=[EXPERIMENT])
    def split(self, state: State) -> Values:
        """Make the edited type a progenitor of two new ones."""
        return _changed_to(state, _checked_map(state.fate_map.split(state.editing)))

    @button("Remove", tabs=[EXPERIMENT])
    def remove(self, state: State) -> Values:
        """Remove the edited state and all below it."""
        return _changed_to(state, _checked_map(state.fate_map.remove(state.editing)))

    @button("Undo", tabs=[EXPERIMENT])
    def undo(self, state: State) -> Values:
        """Take back the last change to the map."""
        return {"fate_map": state.earlier_maps[-1], "earlier_maps": state.earlier_maps[:-1], "gesture": None}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        fate_map = state.fate_map
        names = fate_map.names.tolist()
        unit = fate_map.time_unit
        cycle = float(f"{fate_map.sampling_time / 20:.1g}")
        node = names.index(state.editing) if state.editing in names else 0
        name = names[node]
        row = fate_map.rows()[node]
        is_terminal = bool(fate_map.tree.is_leaf[node])
        return {
            "editing": {"options": names},
            "commitment_time": {
                "value": float(fate_map.tree.time[node]),
                "label": f"Commits by ({unit})",
                "high": fate_map.sampling_time,
                "disabled": is_terminal and f"{name} is a terminal type, which does not commit.",
            },
            "share": {"value": row["share"], "disabled": node == 0 and f"{name} has no parent."},
            "doubling_time": {
                "value": row["doubling_time"],
                "label": f"Doubling time ({unit})",
                "low": cycle / 2,
                "high": cycle * 2.5,
            },
            "death": {"value": row["death"]},
            "split": {"disabled": not is_terminal and f"{name} is a progenitor already. Choose a terminal type."},
            "remove": {"disabled": node == 0 and f"{name} is the founder, and cannot be removed."},
            "undo": {"disabled": not state.earlier_maps and "There is nothing to undo."},
        }

    def cell_types(self, state: State) -> list[str]:
        return list(state.fate_map.types)

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "fate_map":
            return _changed_to(state, value)
        if name in _PROPERTIES:
            return _changed_to(state, _checked_map(state.fate_map.change(state.editing, **{name: value})))
        if name == "editing":
            return {"editing": value, "selection": [value]}
        if name == "selection" and value and value[-1] in state.fate_map.names:
            return {"selection": value, "editing": value[-1]}
        return {name: value}

    def slide(self, state: State, name: str, value: Any) -> Values:
        if name not in _PROPERTIES:
            return self.edit(state, name, value)
        nearest = nearest_possible(state.fate_map, state.editing, name, value)
        return _changed_to(state, nearest, gesture=(state.editing, name))

    def drag(self, state: State, name: str, x: float, y: float, begins: bool) -> Values:
        picked = {"editing": name, "selection": [name]}
        if begins:
            state = state.with_values({"gesture": None})
        moved = nearest_possible(state.fate_map, name, "commitment_time", float(f"{x:.4g}"))
        before, after = (fatemap.truth(one)["commitment_time"].to_numpy() for one in (state.fate_map, moved))
        if np.array_equal(before, after, equal_nan=True):  # still within the same cell cycle
            return {**picked, "gesture": None} if begins else {}
        return {**picked, **_changed_to(state, moved, gesture=(name, "drag"))}


def _changed_to(state: State, fate_map: FateMap, gesture: Hashable = None) -> Values:
    earlier = state.earlier_maps
    if gesture is None or gesture != state.gesture:
        earlier = (*earlier[-_MOST_UNDOS:], state.fate_map)
    return {"fate_map": fate_map, "earlier_maps": earlier, "gesture": gesture}
