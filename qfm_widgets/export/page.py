"""The report: one HTML file that needs no kernel and no network."""

import base64
import gzip
import html
import json
import os
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

from markdown_it import MarkdownIt

from .._registry import __version__
from ..core import InputError, Record
from ..io import write_text
from ..widgets import AnalysisWidget, show
from ..widgets.bundle import STATIC, zipped_bundle
from .frames import Recording

Item = AnalysisWidget | Record | str


def report(items: Item | Iterable[Item], path: str | os.PathLike[str], *, title: str = "Lineage analysis") -> Path:
    """Share an analysis with someone who has no Python: one HTML file that needs no kernel and no network.

    Each widget opens as it stands now. Its tabs, zoom, tooltips, linked selection and main slider keep working.

    Parameters
    ----------
    items : widget, result, str, or a list of them
        What the report holds, in order. A string is Markdown text.
    path : str or path
        The file to write.
    title : str
        The report's heading.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report("Three mice, **day 14**.", f"{folder}/report.html").name
    'report.html'
    """
    listed = [items] if isinstance(items, Item) else list(items)
    write_text(path, page(listed, title))
    return Path(path)


def page(items: list[Item], title: str, *, framed: bool = False) -> str:
    """The report's HTML. A `framed` page has no heading or margin, for an iframe."""
    if not items:
        raise InputError("A report needs at least one widget, result or piece of text.")
    recording = Recording()
    parts = [] if framed else [f"<h1>{html.escape(title)}</h1>"]
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    for item in items:
        if isinstance(item, str):
            parts.append(f'<div class="qfm-text">{markdown.render(item)}</div>')
        else:
            _record(item, recording)
            parts.append('<div class="qfm-place"></div>')
    index = json.dumps(recording.index(), separators=(",", ":"), allow_nan=False, default=lambda value: value.tolist())
    return Template((Path(__file__).parent / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title),
        version=__version__,
        layout="framed" if framed else "whole",
        body="\n".join(parts),
        bundle=base64.b64encode(zipped_bundle()).decode(),
        widgets=_packed(index.encode()),
        columns=_packed(bytes(recording.columns)),
        boot=(STATIC / "boot.js").read_text(encoding="utf-8"),
    )


def _record(item: Any, recording: Recording) -> None:
    if isinstance(item, AnalysisWidget):
        recording.add(item)
    elif isinstance(item, Record):
        widget = show(item)
        try:
            recording.add(widget)
        finally:
            widget.close()
    else:
        raise InputError(f"A report holds widgets, results and Markdown text, not a {type(item).__name__}.")


def _packed(content: bytes) -> str:
    """Base64 has no character that could end a script, whatever names the data hold."""
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
