"""A picture beside the live widget, which is what a saved notebook shows when there is no kernel.

It is an output of its own, since Jupyter shows only the richest form of each. The browser draws it
(js/src/still.ts), and hides it for as long as the widget is live.
"""

import base64
import html
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from IPython.display import display

from ..core.notebook import has_reader

# Without a kernel, JupyterLab puts an error where the live widget was.
_HIDE_ERROR = (
    "<style>.jp-OutputArea-child:has(+ .jp-OutputArea-child img.qfm-still):not(:has(.qfm)) { display: none; }</style>"
)


class Still:
    def __init__(self) -> None:
        self.name = f"qfm-still-{secrets.token_hex(6)}"
        self._outputs: list[Any] = []

    def display(self, draw: Callable[[], dict[str, Any]]) -> None:
        """Add the output. Where a program runs the notebook there is no browser, and `draw` gives its content."""
        if has_reader():
            self._outputs.append(display({"text/html": f'<div class="{self.name}"></div>'}, raw=True, display_id=True))
        elif not os.environ.get("SERVER_SOFTWARE", "").startswith("voila"):
            with suppress(RuntimeError):  # a picture that cannot be drawn must not stop the notebook
                display(draw(), raw=True)

    def update(self, message: dict[str, Any], buffers: Sequence[memoryview], description: str) -> None:
        """Take the browser's two copies of the picture: a sharp one, and a small PNG."""
        sharp, png = (base64.b64encode(buffer).decode() for buffer in buffers)
        picture = (
            f'<img class="qfm-still {self.name}" style="max-width:100%" width="{int(message["width"])}" '
            f'alt="{html.escape(description)}" src="data:image/{"webp" if message["webp"] else "png"};base64,{sharp}">'
        )
        for output in self._outputs:
            output.update({"text/html": _HIDE_ERROR + picture, "image/png": png}, raw=True)
