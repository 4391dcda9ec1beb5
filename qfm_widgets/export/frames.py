"""Records what a widget would show, so that js/src/report.ts can stand in for the kernel."""

from typing import Any

import numpy as np

from ..core import InputError, stage
from ..widgets import AnalysisWidget
from ..widgets.codec import Blob
from ..widgets.drawing import Drawing
from ..widgets.code import settings_comment

FRAMES = 11
# A slider whose frames would be larger than this gets fewer of them.
MOST_FRAME_BYTES = 4_000_000


class Recording:
    """The frames of several widgets. Each column and each spec is kept once."""

    def __init__(self) -> None:
        self.widgets: list[dict[str, Any]] = []
        self.columns = bytearray()
        self._tables: dict[str, Any] = {}
        self._specs: dict[str, int] = {}
        self._places: dict[bytes, tuple[int, int]] = {}

    def index(self) -> dict[str, Any]:
        return {"widgets": self.widgets, "specs": list(self._specs), "tables": self._tables}

    def add(self, widget: AnalysisWidget) -> None:
        slider = widget.main_slider
        present = widget.drawings(widget.tabs)
        values = widget.state().values
        frames = [self._frame(drawing, slider) for drawing in present]
        controls = {frame["view"]["tab"]: control for frame in frames if (control := _slider_of(frame, slider))}
        if slider and controls and values[slider] is not None:
            # A parameter changes the result, and so every tab's headline; another slider only the tabs that show it.
            moves_result = bool(widget._edited(widget.state(), {slider: _stops(next(iter(controls.values())), values[slider])[0]}).changed)
            tabs = list(widget.tabs if moves_result else controls)
            budget = len(self.columns) + MOST_FRAME_BYTES
            stops = _stops(next(iter(controls.values())), values[slider])
            with stage(f"Recording {type(widget).__name__}") as advance:
                for done, stop in enumerate(stops):
                    advance(done / len(stops))
                    if len(self.columns) < budget:
                        frames += [self._frame(each, slider) for each in _drawings(widget, tabs, slider, stop)]
            reached = sorted({frame["value"] for frame in frames})
            for control in filter(None, (_slider_of(frame, slider) for frame in frames)):
                control["stops"] = reached
        shown = {control["name"] for frame in frames for control in frame["view"]["controls"]} | {"tab", "selection"}
        values = {name: getattr(widget, name) for name in sorted(shown) if widget.has_trait(name)}
        self.widgets.append({"values": values, "slider": slider, "group": _group(widget), "frames": frames})

    def _frame(self, drawing: Drawing, slider: str | None) -> dict[str, Any]:
        for blob in drawing.tables.values():
            self._keep(blob)
        view = drawing.message
        panels = [
            {**panel, "spec": self._specs.setdefault(panel["spec"], len(self._specs))} for panel in view["panels"]
        ]
        code = "\n".join(filter(None, [view["code"], settings_comment(drawing.state.result)]))
        value = drawing.state.values[slider] if slider else None
        return {"value": value, "view": {**view, "panels": panels, "code": code, "tables": {}}}

    def _keep(self, blob: Blob) -> None:
        columns = []
        for column in blob.content["columns"]:
            data = column["data"]
            if data not in self._places:
                self._places[data] = (len(self.columns), len(data))
                self.columns += data
            columns.append({**{k: v for k, v in column.items() if k != "data"}, "at": self._places[data]})
        self._tables[blob.key] = {"length": blob.content["length"], "columns": columns}


def _drawings(widget: AnalysisWidget, tabs: list[str], slider: str, value: float) -> list[Drawing]:
    try:
        return widget.drawings(tabs, **{slider: value})
    except InputError:  # the live widget would refuse this value too
        return []


def _slider_of(frame: dict[str, Any], slider: str | None) -> dict[str, Any] | None:
    return next((c for c in frame["view"]["controls"] if c["name"] == slider and not c.get("disabled")), None)


def _stops(control: dict[str, Any], present: float) -> list[float]:
    """Values along the slider's track, those nearest to the present one first."""
    low, high, step = control["low"], control["high"], control.get("step")
    spread = (np.geomspace if control.get("log") else np.linspace)(low, high, FRAMES)
    if step and not control.get("log"):
        spread = low + step * np.round((spread - low) / step)
    tidy = np.clip([float(f"{value:.{10 if step else 3}g}") for value in spread], low, high)
    stops = {round(value) if control.get("whole") else float(value) for value in tidy} - {present}
    return sorted(stops, key=lambda value: abs(value - present))


def _group(widget: AnalysisWidget) -> int:
    """The serial number of the oldest widget that shares this one's selection."""
    joined = [widget]
    for member in joined:
        joined += [peer for peer in member.peers if peer not in joined]
    return min(member.serial for member in joined)
