"""Progress in a notebook: one line that is blanked at the end, where a text bar would leave red output behind."""

import sys
import time
from typing import Any

_EVERY = 0.25  # seconds


def kernel() -> Any:
    """The Jupyter kernel that runs this code, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)


def has_reader() -> bool:
    """Whether a person runs this notebook. A program that runs one, to test or export it, takes no input."""
    return kernel() is not None and bool(kernel().get_parent().get("content", {}).get("allow_stdin"))


class ProgressLine:
    """Appears after `delay` seconds, or at once for a message with no fraction."""

    def __init__(self, delay: float) -> None:
        self._handle: Any = None
        self._due = time.monotonic() + delay
        self._has_reader = has_reader()

    def show(self, label: str, fraction: float | None) -> None:
        is_due = time.monotonic() > self._due or (fraction is None and self._handle is None)
        if not (is_due and self._has_reader):
            return
        from IPython.display import display

        line = {"text/plain": f"{label}…" if fraction is None else f"{label}… {fraction:.0%}"}
        if self._handle:
            self._handle.update(line, raw=True)
        else:
            self._handle = display(line, raw=True, display_id=True)
        self._due = time.monotonic() + _EVERY

    def close(self) -> None:
        if self._handle:
            self._handle.update({"text/plain": "", "text/html": ""}, raw=True)
