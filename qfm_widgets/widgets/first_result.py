"""Progress for a widget's first result, which is computed before there is a widget to show it in."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from ..core import Watcher, watch
from ..core.notebook import ProgressLine, kernel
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
    if current_watcher() or not kernel():
        yield
        return
    with closing(ProgressLine(delay=0.5)) as line, watch(Watcher(line.show)):
        yield
