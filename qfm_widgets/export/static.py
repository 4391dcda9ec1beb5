"""How a widget appears in a notebook that will be read without its kernel."""

import base64
import html
from typing import Any

from ..charts.figures import can_save_figures
from ..core import check_choice
from ..widgets import AnalysisWidget
from ..widgets.figures import Size, panel_bytes
from .page import page

_PICTURE = Size(width=720)


def static_mode(mode: str | None = "html") -> None:
    """Keep widgets visible in a notebook that will be read without its kernel, from now on.

    Parameters
    ----------
    mode : {"html", "picture", None}
        "html" shows each widget as a small report, for nbconvert and Quarto. "picture" keeps the live widget and stores
        a PNG of its first figure beside it, for viewers that run no script. None goes back to the live widget alone.

    Examples
    --------
    >>> static_mode("html")
    >>> static_mode(None)
    """
    modes = {"html": _as_report, "picture": _with_picture, None: None}
    check_choice("mode", mode, modes)
    AnalysisWidget.display_as = modes[mode]


def without_a_browser(widget: AnalysisWidget) -> dict[str, Any]:
    """What stands beside the live widget when a program runs the notebook: a picture or, failing that, a report."""
    if can_save_figures():
        return _with_picture(widget, {})
    return {"text/html": _as_report(widget, {"text/plain": ""})["text/html"]}


def _as_report(widget: AnalysisWidget, live: dict[str, Any]) -> dict[str, Any]:
    name = type(widget).__name__
    content = html.escape(page([widget], name, framed=True))
    frame = f'<iframe title="{name}" style="width:100%;height:720px;border:0" srcdoc="{content}"></iframe>'
    return {"text/plain": live["text/plain"], "text/html": frame}


def _with_picture(widget: AnalysisWidget, live: dict[str, Any]) -> dict[str, Any]:
    drawing = widget.drawing()
    figures = [panel for panel in drawing.view.panels if panel.kind != "table"]
    if not figures:
        return live
    picture = panel_bytes(drawing, figures[0].title, _PICTURE, ".png")
    return live | {"image/png": base64.b64encode(picture).decode()}
