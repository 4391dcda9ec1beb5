"""Progress, previews and cancelling for whatever runs in the current context."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from tqdm.std import tqdm

from .blas import one_blas_thread
from .errors import Cancelled
from .notebook import ProgressLine, kernel

Advance = Callable[[float], None]


@dataclass
class Watcher:
    """Receives the progress of the jobs that run inside ``with watch(...)``, and can stop them.

    Attributes
    ----------
    on_progress : callable, optional
        Called with a label, and the fraction done or None.
    on_preview : callable, optional
        Called with each partial result.
    """

    on_progress: Callable[[str, float | None], None] | None = None
    on_preview: Callable[[Any], None] | None = None
    stopped: threading.Event = field(default_factory=threading.Event)

    def cancel(self) -> None:
        """Make the job raise `Cancelled` at the end of its current chunk. Safe from any thread."""
        self.stopped.set()


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_in_stage: ContextVar[bool] = ContextVar("in_stage", default=False)


def current_watcher() -> Watcher | None:
    return _watcher.get()


@contextmanager
def watch(watcher: Watcher | None = None) -> Iterator[Watcher]:
    """Run jobs in silence, or follow their progress yourself.

    Parameters
    ----------
    watcher : Watcher, optional
        It gets the progress instead of the text bar. With none, nothing is shown.

    Yields
    ------
    Watcher
        The watcher, whose `cancel` stops the job.

    Examples
    --------
    >>> steps = []
    >>> with watch(Watcher(on_progress=lambda label, done: steps.append(label))), stage("Counting"):
    ...     pass
    >>> steps
    ['Counting']
    """
    watcher = watcher or Watcher()
    token = _watcher.set(watcher)
    try:
        yield watcher
    finally:
        _watcher.reset(token)


def checkpoint() -> None:
    """Raise `Cancelled` if the job was stopped. Call it between chunks of a long loop."""
    watcher = _watcher.get()
    if watcher and watcher.stopped.is_set():
        raise Cancelled


def announce(message: str) -> None:
    """Say what is happening, where there is no fraction to give."""
    watcher = _watcher.get()
    if watcher and watcher.on_progress:
        watcher.on_progress(message, None)


def preview(make: Callable[[], Any]) -> None:
    """Offer a partial result to a widget. `make` is called only if one is listening."""
    watcher = _watcher.get()
    if watcher and watcher.on_preview:
        watcher.on_preview(make())


@contextmanager
def previews_as(convert: Callable[[Any], Any] | None) -> Iterator[None]:
    """Pass the previews of an inner job through `convert`, or with None drop them."""
    watcher = _watcher.get()
    if watcher is None or (show := watcher.on_preview) is None:
        yield
        return
    with watch(replace(watcher, on_preview=None if convert is None else lambda partial: show(convert(partial)))):
        yield


@contextmanager
def stage(label: str) -> Iterator[Advance]:
    """One step of a job. Call the yielded function with the fraction done; it is also a checkpoint.

    Only the outermost stage is shown. Without a watcher, a text bar or, in a notebook, a line appears after a second.
    """
    watcher = _watcher.get()
    nested = _in_stage.get()
    began = time.monotonic()
    bars: list[tqdm] = []
    line = ProgressLine(delay=1) if watcher is None and not nested and kernel() else None

    def advance(fraction: float) -> None:
        checkpoint()
        if nested:
            return
        if watcher is not None:
            if watcher.on_progress:
                watcher.on_progress(label, fraction)
        elif line:
            line.show(label, fraction)
        elif time.monotonic() - began > 1:
            if not bars:
                bars.append(tqdm(desc=label, total=1.0, leave=False, bar_format="{l_bar}{bar}| {elapsed}"))
            bars[0].update(min(fraction, 1.0) - bars[0].n)

    token = _in_stage.set(True)
    try:
        advance(0.0)
        with one_blas_thread():
            yield advance
    finally:
        _in_stage.reset(token)
        if line:
            line.close()
        for bar in bars:
            bar.close()
