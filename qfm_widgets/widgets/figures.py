"""A panel as a file. It is drawn by the browser's own code, from the tables that the browser gets."""

import re
from dataclasses import dataclass
from typing import Any

from ..charts.figures import converted
from ..core import InputError, check_number
from .bundle import STATIC
from .drawing import Drawing

_LABEL_PIXELS = 11  # the size of labels on the screen
_POINTS = {"mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72.0}
_PRINTED = re.compile(r"\s*(\d+\.?\d*)\s*(mm|cm|in)\s*")
_FEWEST_PIXELS = 120
_MOST_PIXELS = 4000


@dataclass(frozen=True)
class Size:
    width: int  # pixels, as on a screen
    height: int | None = None
    points: float | None = None  # the printed width, if one was asked for
    dpi: float = 144

    @classmethod
    def of(cls, width: int | str, height: int | str | None, font_size: float, dpi: float) -> "Size":
        """A printed figure is laid out at the number of pixels that gives its labels their size in points."""
        points = _points("width", width)
        points_a_pixel = check_number("font_size", font_size, 3, 30) / _LABEL_PIXELS if points else 0.75
        return cls(
            _pixels("width", width, points_a_pixel),
            None if height is None else _pixels("height", height, points_a_pixel),
            points,
            check_number("dpi", dpi, 30, 1200),
        )


def _points(name: str, length: int | str) -> float | None:
    if not isinstance(length, str):
        return None
    if not (printed := _PRINTED.fullmatch(length)):
        raise InputError(f"{name} must be a number of pixels, or a length such as '89 mm', not {length!r}.")
    return float(printed[1]) * _POINTS[printed[2]]


def _pixels(name: str, length: int | str, points_a_pixel: float) -> int:
    points = _points(name, length)
    pixels = check_number(name, length) if points is None else points / points_a_pixel
    if not _FEWEST_PIXELS <= pixels <= _MOST_PIXELS:
        low, high = (round(limit * points_a_pixel / _POINTS["mm"]) for limit in (_FEWEST_PIXELS, _MOST_PIXELS))
        raise InputError(
            f"{name} must be from {_FEWEST_PIXELS} to {_MOST_PIXELS:,} pixels, or from '{low} mm' to '{high} mm', "
            f"not {length!r}."
        )
    return round(pixels)


def panel_bytes(drawing: Drawing, title: str, size: Size, suffix: str) -> bytes:
    """The content of a panel's file. js/src/headless.ts takes the scene."""
    spec = next(panel for panel in drawing.message["panels"] if panel["title"] == title)
    in_browser = [control["name"] for control in drawing.message["controls"] if control.get("effect") == "browser"]
    scene = {
        "spec": {**spec, "height": size.height or spec["height"]},
        "tables": {name: _as_text(drawing.tables[key].content) for name, key in spec["tables"].items()},
        "params": {**spec["params"], **{name: drawing.state.values[name] for name in in_browser}},
        "selected": drawing.highlighted(),
        "width": size.width,
    }
    return converted({"scene": scene, "script": str(STATIC / "headless.js")}, suffix, size.points, size.dpi)


def _as_text(table: dict[str, Any]) -> dict[str, Any]:
    return {**table, "columns": [{**one, "data": one["data"].decode("latin-1")} for one in table["columns"]]}
