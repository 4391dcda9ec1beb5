"""A view as the browser receives it. js/protocol.ts is the other half."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..core import Note, cautions_first, remark
from .codec import Blob, Encoder
from .state import State
from .view import View

# Larger tables travel in a trait of their own, which a slider does not resend.
HEAVY_BYTES = 60_000


@dataclass(frozen=True)
class Drawing:
    state: State
    view: View
    message: dict[str, Any]  # refers to the tables by key
    tables: dict[str, Blob]

    def contents(self, *, heavy: bool) -> dict[str, Any]:
        return {key: blob.content for key, blob in self.tables.items() if _is_heavy(blob) == heavy}

    def csv_tables(self) -> dict[str, pd.DataFrame]:
        if self.view.tables:
            return dict(self.view.tables())
        about = self.state.result if self.view.about is None else self.view.about
        return dict(about.tables())

    def highlighted(self) -> tuple[str, ...]:
        """The selection, and all that the view relates to it."""
        selection = self.state.selection
        related = self.view.related
        also = [] if related is None else related["also"][related["name"].isin(selection)]
        return (*selection, *also)


def _is_heavy(blob: Blob) -> bool:
    return blob.size > HEAVY_BYTES and not blob.changes_often


def encode_view(view: View, encoder: Encoder) -> tuple[dict[str, Any], dict[str, Blob]]:
    frames = [frame for panel in view.panels for frame in panel.tables.values()]
    blobs = encoder.encode(frames if view.related is None else [*frames, view.related])
    panels = [
        {
            "kind": panel.kind,
            "title": panel.title,
            "caption": panel.caption,
            "spec": panel.spec(),
            "tables": {name: blobs[id(frame)].key for name, frame in panel.tables.items()},
            "params": dict(panel.params),
            "span": panel.span,
            "height": int(panel.height),
        }
        for panel in view.panels
    ]
    related = None if view.related is None else blobs[id(view.related)].key
    return {"panels": panels, "related": related}, {blob.key: blob for blob in blobs.values()}


def encode_control(name: str, spec: Mapping[str, Any]) -> dict[str, Any]:
    """Options become (value, label) pairs and items a list, since JSON objects reorder numeric keys."""
    encoded = {**spec, "name": name}
    encoded.pop("limits", None)
    encoded.pop("value", None)  # it travels as the trait
    if "options" in spec:
        options = spec["options"]
        encoded["options"] = [[key, str(options[key] if isinstance(options, Mapping) else key)] for key in options]
    if "items" in spec:
        shown = {key: item for key, item in spec["items"].items() if not item.get("hidden")}
        encoded["items"] = [{"label": key, **item, "name": key} for key, item in shown.items()]
    return encoded


def encode_notes(notes: Iterable[str]) -> list[dict[str, str]]:
    """Each note once, cautions first."""
    typed = (note if isinstance(note, Note) else remark("hint", note) for note in dict.fromkeys(notes))
    return [{"text": str(note), "weight": note.weight} for note in cautions_first(typed)]
