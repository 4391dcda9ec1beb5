"""The controls that edit a fate map, one state at a time, with undo."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import traitlets

from .. import fatemap
from ..core import InputError
from ..tree import FateMap
from .base import AnalysisWidget
from .controls import action, choice, slider
from .view import State

EXPERIMENT = "Experiment"
_PROPERTIES = ("commitment_time", "share", "doubling_time", "death")
_MOST_UNDOS = 200


class MapEditor(AnalysisWidget):
    """`fate_map` is the one source of truth. The four sliders are a window on its state `editing`."""

    fate_map = traitlets.Any().tag(effect="compute")

    editing = choice("Edit", effect="draw", tabs=[EXPERIMENT], help="Or click a state in the map")
    commitment_time = slider("Commits by", 0.0, 0, 1, limits=(0, 1e12), effect="draw", tabs=[EXPERIMENT])
    share = slider(
        "Share of its parent", 1.0, 0.02, 0.98, step=0.01, limits=(0, 1), effect="draw", tabs=[EXPERIMENT],
        help="The parent's bias towards this state",
    )  # fmt: skip
    doubling_time = slider("Doubling time", 1.0, 0.1, 2, limits=(0, 1e12), effect="draw", tabs=[EXPERIMENT])
    death = slider("Death in a cycle", 0.0, 0, 0.5, step=0.01, limits=(0, 1), effect="draw", tabs=[EXPERIMENT])

    _history: tuple[FateMap, ...] = ()
    _mirroring = False
    # Successive edits of one gesture (a drag, or the moves of one slider) are undone together.
    _gesture: Hashable = None
    _last_gesture: Hashable = None

    @action("Split", tabs=[EXPERIMENT], help="Make this type a progenitor of two new ones", in_code=False)
    def split(self, state: State) -> Mapping[str, Any]:
        return {"fate_map": state.fate_map.split(state.editing)}

    @action("Remove", tabs=[EXPERIMENT], help="Remove this state and all below it", in_code=False)
    def remove(self, state: State) -> Mapping[str, Any]:
        return {"fate_map": state.fate_map.remove(state.editing)}

    @action("Undo", tabs=[EXPERIMENT], in_code=False)
    def undo(self, state: State) -> Mapping[str, Any]:
        return {"fate_map": self._history[-1]} if self._history else {}

    def drag(self, state: State, name: str, x: float, y: float, begins: bool) -> Mapping[str, Any]:
        if begins:
            self._last_gesture = None
        moved = fatemap.nearest_possible(state.fate_map, name, "commitment_time", float(f"{x:.4g}"))
        before, after = (fatemap.truth(one)["commitment_time"].to_numpy() for one in (state.fate_map, moved))
        if np.array_equal(before, after, equal_nan=True):  # still within the same cell cycle
            return {"editing": name} if begins else {}
        self._gesture = (name, "drag")
        return {"fate_map": moved, "editing": name}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        fate_map = state.fate_map
        names, unit, cycle = fate_map.names.tolist(), fate_map.time_unit, float(f"{fate_map.sampling_time / 20:.1g}")
        node = names.index(state.editing) if state.editing in names else 0
        terminal = bool(fate_map.tree.is_leaf[node])
        return {
            "editing": {"options": names},
            "commitment_time": {"label": f"Commits by ({unit})", "high": fate_map.sampling_time, "disabled": terminal},
            "share": {"disabled": not node},
            "doubling_time": {"label": f"Doubling time ({unit})", "low": cycle / 2, "high": cycle * 2.5},
            "split": {"disabled": not terminal},
            "remove": {"disabled": not node},
            "undo": {"disabled": not self._history},
        }

    def state(self) -> State:
        state = super().state()
        return replace(state, values={name: value for name, value in state.values.items() if name not in _PROPERTIES})

    @traitlets.validate("fate_map")
    def _check_map(self, proposal: Any) -> FateMap:
        fate_map = fatemap.read(proposal.value)
        fatemap.growth(fate_map)  # refuses a map that cannot grow
        return fate_map

    @traitlets.observe("fate_map")
    def _on_map(self, change: Any) -> None:
        if self._history and change.new is self._history[-1]:
            self._history, self._gesture = self._history[:-1], None
        elif change.old is not None and (self._gesture is None or self._gesture != self._last_gesture):
            self._history = (*self._history[-_MOST_UNDOS:], change.old)
        self._gesture, self._last_gesture = None, self._gesture
        self._mirror()

    @traitlets.observe("selection")
    def _on_selection(self, change: Any) -> None:
        if change.new and self.fate_map is not None and change.new[-1] in self.fate_map.names:
            self._set_quietly({"editing": change.new[-1]})

    @traitlets.observe("editing")
    def _mirror(self, _: Any = None) -> None:
        if self.fate_map is None:
            return
        fate_map = self.fate_map
        node = int(np.argmax(fate_map.names == self.editing))
        row = fate_map.rows()[node] | {"commitment_time": fate_map.tree.time[node]}
        self._mirroring = True
        try:
            self._set_quietly({name: row[name] for name in _PROPERTIES})
        finally:
            self._mirroring = False

    @traitlets.observe(*_PROPERTIES)
    def _on_property(self, change: Any) -> None:
        if self._mirroring:
            return
        if change.name in self._property_lock:  # from the browser
            self._gesture = (self.editing, change.name)
            self._take({"fate_map": fatemap.nearest_possible(self.fate_map, self.editing, change.name, change.new)})
            self._refresh_later()
        else:
            try:
                self.fate_map = self.fate_map.change(self.editing, **{change.name: change.new})
            except InputError:
                self._mirror()
                raise
        self._mirror()
