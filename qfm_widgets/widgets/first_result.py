"""Progress for a widget's first result, which is computed before there is a widget to show it in."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from IPython import get_ipython
from IPython.display import display

from ..core import Watcher, watch
from ..core.progress import current_watcher
from .jobs import running_loop


class _Previewed(Exception):
    """Carries the first preview out of the job that made it."""


def until_preview(start: Callable[[], Any]) -> tuple[Any, bool]:
    """In a kernel, stop `start` at its first preview. Returns that, or else the result, and whether it is final."""

    def stop(preview: Any) -> None:
        raise _Previewed(preview)

    try:
        with watch(replace(current_watcher() or Watcher(), on_preview=stop)) if running_loop() else nullcontext():
            return start(), True
    except _Previewed as previewed:
        return previewed.args[0], False


@contextmanager
def progress_line() -> Iterator[None]:
    """In a notebook, show what is running in one line, which is blanked at the end."""
    if current_watcher() or not hasattr(get_ipython(), "kernel"):
        yield
        return
    handle: Any = None
    shown = time.monotonic() + 0.5

    def on_progress(label: str, fraction: float | None) -> None:
        nonlocal handle, shown
        if (fraction is None and handle is None) or time.monotonic() - shown > 0.25:
            line = {"text/plain": f"{label}…" if fraction is None else f"{label}… {fraction:.0%}"}
            handle, shown = handle or display(line, raw=True, display_id=True), time.monotonic()
            handle.update(line, raw=True)

    try:
        with watch(Watcher(on_progress)):
            yield
    finally:
        if handle:
            handle.update({"text/plain": "", "text/html": ""}, raw=True)
