"""Records what a widget would show, so that js/src/report.ts can stand in for the kernel."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from ..core import InputError, stage
from ..widgets import AnalysisWidget
from ..widgets.code import settings_comment
from ..widgets.codec import Blob
from ..widgets.drawing import Drawing

Frame = dict[str, Any]  # a view, and the main slider's value in it

_NEEDS_A_KERNEL = re.compile(r"\b([Pp]ress [A-Z“]|Drag |Set w\.)")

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
        frames = [self._frame(drawing, slider) for drawing in widget.drawings(widget.tabs)]
        followed = self._follower_frames(widget, widget.leader) if widget.leader else []
        if slider:
            frames += self._slider_frames(widget, slider, frames)
            reached = sorted({frame["value"] for frame in frames} - {None})
            for control in (_slider_of(frame, slider) for frame in [*frames, *followed]):
                if control and len(reached) > 1:
                    control["stops"] = reached
        shown = {control["name"] for frame in frames for control in frame["view"]["controls"]} | {"tab", "selection"}
        values = {name: getattr(widget, name) for name in sorted(shown) if widget.has_trait(name)}
        entry = {"values": values, "slider": slider, "serial": widget.serial, "group": _group(widget), "frames": frames}
        if widget.leader:
            entry["leader"] = {"serial": widget.leader.serial, "frames": followed}
        self.widgets.append(entry)

    def _slider_frames(self, widget: AnalysisWidget, slider: str, present: list[Frame]) -> list[Frame]:
        controls = {frame["view"]["tab"]: control for frame in present if (control := _slider_of(frame, slider))}
        value = getattr(widget, slider)
        if not controls or value is None:
            return []
        stops = widget.report_stops(_stops(next(iter(controls.values())), value))
        budget = len(self.columns) + MOST_FRAME_BYTES
        frames = []
        with stage(f"Recording {type(widget).__name__}") as advance:
            for done, stop in enumerate(stops):
                advance(done / len(stops))
                if len(self.columns) >= budget:
                    break
                with suppress(InputError):  # the live widget would refuse this value too
                    drawings = widget.drawings(list(controls), **{slider: stop})
                    # A new result changes the other tabs as well.
                    if drawings[0].state.result is not widget.result:
                        state = drawings[0].state
                        drawings += [widget.drawing_of(state, tab) for tab in widget.tabs if tab not in controls]
                    frames += [self._frame(drawing, slider) for drawing in drawings]
        return frames

    def _follower_frames(self, widget: AnalysisWidget, leader: AnalysisWidget) -> list[Frame]:
        """The widget as it is computed at each stop of its leader's slider. A frame's value is the leader's."""
        slider = leader.main_slider
        controls = [control for control in leader.drawing().message["controls"] if control["name"] == slider]
        if not slider or not controls or getattr(leader, slider) is None:
            return []
        frames = []
        for stop in leader.report_stops(_stops(controls[0], getattr(leader, slider))):
            with suppress(InputError):
                upstream = leader.drawing(**{slider: stop}).state.result
                drawings = widget.drawings(widget.tabs, upstream=upstream, linked=(upstream,))
                frames += [self._frame(drawing, None) | {"value": stop} for drawing in drawings]
        return frames

    def _frame(self, drawing: Drawing, slider: str | None) -> Frame:
        for blob in drawing.tables.values():
            self._keep(blob)
        view = drawing.message
        panels = [
            {
                **panel,
                "spec": self._specs.setdefault(panel["spec"], len(self._specs)),
                "caption": _for_readers(panel["caption"]),
            }
            for panel in view["panels"]
        ]
        notes = [{**note, "text": text} for note in view["notes"] if (text := _for_readers(note["text"]))]
        code = "\n".join(filter(None, [view["code"], settings_comment(drawing.state.result)]))
        value = drawing.state.values[slider] if slider else None
        controls = [{key: part for key, part in one.items() if key != "suggestions"} for one in view["controls"]]
        return {
            "value": value,
            "view": {**view, "controls": controls, "panels": panels, "notes": notes, "code": code, "tables": {}},
        }

    def _keep(self, blob: Blob) -> None:
        columns = []
        for column in blob.content["columns"]:
            data = column["data"]
            if data not in self._places:
                self._places[data] = (len(self.columns), len(data))
                self.columns += data
            columns.append({**{k: v for k, v in column.items() if k != "data"}, "at": self._places[data]})
        self._tables[blob.key] = {"length": blob.content["length"], "columns": columns}


def _for_readers(text: str) -> str:
    """Without the sentences that tell of buttons, drags and Python, which a report lacks."""
    return " ".join(
        sentence for sentence in re.split(r"(?<=[.!?]) (?=[A-Z])", text) if not _NEEDS_A_KERNEL.search(sentence)
    )


def _slider_of(frame: Frame, slider: str | None) -> dict[str, Any] | None:
    return next((c for c in frame["view"]["controls"] if c["name"] == slider and not c.get("disabled")), None)


def _stops(control: dict[str, Any], present: float) -> list[float]:
    """Values along the slider's track, those nearest to the present one first."""
    low = control["low"]
    high = control["high"]
    step = control.get("step")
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
