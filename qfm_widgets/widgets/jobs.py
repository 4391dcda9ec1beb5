"""A piece of a widget's work, on a thread of its own, that reports to the event loop that asked for it."""

import asyncio
import contextvars
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ..core import Watcher, watch
from ..core.notebook import kernel

# One lock guards the state of every widget, so that linked widgets cannot deadlock. ipykernel's subshells deliver the
# browser's messages on another thread than the cells'. A job's work never takes it.
LOCK = threading.RLock()

# A job this quick may finish although a newer edit waits; otherwise a moving slider would never show anything.
_PATIENCE = 0.15
_PROGRESS_EVERY = 0.1
_QUIET_FOR = 0.3  # a job that has said nothing by then is shown as "Working"

_running: "weakref.WeakSet[Job]" = weakref.WeakSet()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Job:
    """Runs `work`. `on_news(job)` is called under the lock when it has new progress, a preview or an outcome."""

    def __init__(self, work: Callable[[], Any], on_news: Callable[["Job"], None]) -> None:
        self.outcome: Future[Any] = Future()
        self.progress: tuple[str, float | None] | None = None
        self.preview: Any = None
        self.interrupted = False
        self.superseded = False
        self._work = work
        self._on_news = on_news
        self._watcher = Watcher(self._on_progress, self._on_preview)
        self._began = time.monotonic()
        self._reported = self._began + _PROGRESS_EVERY
        self._loop = running_loop()
        self._context = contextvars.copy_context()  # it tells ipykernel which message the output answers

    def run(self) -> None:
        """Do the work on this thread."""
        try:
            self.outcome.set_result(self._work())
        except BaseException as error:
            self.outcome.set_exception(error)

    def start(self) -> None:
        """Do the work in the background or, where there is no event loop to report to, at once."""
        if self._loop is None:
            self.run()
            self._on_news(self)
            return
        _running.add(self)
        self._loop.call_later(_QUIET_FOR, self._on_silence)
        threading.Thread(target=self._run_and_report, name="qfm-widget", daemon=True).start()

    def cancel(self) -> None:
        self._watcher.cancel()

    def supersede(self) -> None:
        """A newer edit waits: stop, unless the work is about to end."""
        self.superseded = True
        if loop := running_loop():
            loop.call_later(max(0.0, self._began + _PATIENCE - time.monotonic()), self.cancel)
        else:
            self.cancel()

    def interrupt(self) -> None:
        self.interrupted = True
        self.cancel()
        self._report()

    def _run_and_report(self) -> None:
        with watch(self._watcher):
            self.run()
        _running.discard(self)
        self._report()

    def _on_silence(self) -> None:
        if self.progress is None and not self.outcome.done():
            self._on_progress("Working", None)

    def _on_progress(self, label: str, fraction: float | None) -> None:
        if fraction is None or time.monotonic() - self._reported > _PROGRESS_EVERY:
            self._reported = time.monotonic()
            self.progress = (label, fraction)
            self._report()

    def _on_preview(self, result: Any) -> None:
        self.preview = result
        self._report()

    def _report(self) -> None:
        def deliver() -> None:
            with LOCK:
                self._on_news(self)

        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(deliver, context=self._context.copy())


def listen_for_interrupts() -> None:
    """Let Jupyter's Interrupt stop the jobs. Between cells ipykernel puts back this handler, by default none."""
    if hasattr(kernel(), "saved_sigint_handler"):
        kernel().saved_sigint_handler = _on_interrupt


def _on_interrupt(*_: object) -> None:
    for job in list(_running):
        job.interrupt()
