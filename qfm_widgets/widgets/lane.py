"""Background work for a widget: one job at a time, of which the newest wins."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ..core import Cancelled, Watcher, watch

# A job this quick may finish although a newer one waits; otherwise a moving slider would never show anything.
PATIENCE = 0.15
PROGRESS_EVERY = 0.1


@dataclass
class Job:
    """`work` runs on a thread of its own. The rest is called on the thread of the kernel's event loop."""

    work: Callable[[], Any]
    done: Callable[[Any], None]
    failed: Callable[[BaseException], None]
    previewed: Callable[[Any], None] | None = None
    watcher: Watcher = field(default_factory=Watcher)
    outcome: Future[Any] = field(default_factory=Future)
    began: float = field(default_factory=time.monotonic)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Lane:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.progress: tuple[str, float | None] | None = None
        self._on_change = on_change
        self._job: Job | None = None
        self._next: Callable[[], Job] | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def request(self, prepare: Callable[[], Job]) -> None:
        """Run a job after the present one, in place of any that waits. Outside a kernel it runs at once."""
        self._next = prepare
        loop = running_loop()
        if self._job is None:
            self._start()
        elif loop:
            loop.call_later(max(0.0, self._job.began + PATIENCE - time.monotonic()), self._job.watcher.cancel)

    def drop(self) -> None:
        """Stop the job, and forget whatever it still returns."""
        job, self._job, self._next, self.progress = self._job, None, None, None
        if job:
            job.watcher.cancel()
            self._on_change()

    def wait(self) -> None:
        """Wait until the present job's work is done. Safe from any thread."""
        if job := self._job:
            job.outcome.exception()

    def finish(self) -> None:
        """Wait for the jobs and publish them, without the event loop's help."""
        while job := self._job:
            job.outcome.exception()
            self._publish(job)

    def _start(self) -> None:
        if self._next is None:
            return
        job, self._next = self._next(), None
        self._job, loop, context = job, running_loop(), contextvars.copy_context()
        reported = job.began + PROGRESS_EVERY

        def if_current(callback: Callable[..., None], *arguments: Any) -> None:
            if job is self._job:
                callback(*arguments)

        def post(callback: Callable[..., None], *arguments: Any) -> None:
            if loop and not loop.is_closed():
                loop.call_soon_threadsafe(if_current, callback, *arguments, context=context)

        def on_progress(label: str, fraction: float | None) -> None:
            nonlocal reported
            if fraction is None or time.monotonic() - reported > PROGRESS_EVERY:
                reported = time.monotonic()
                post(self._report, (label, fraction))

        def run() -> None:
            try:
                with watch(job.watcher):
                    job.outcome.set_result(job.work())
            except BaseException as error:
                job.outcome.set_exception(error)
            post(self._publish, job)

        job.watcher.on_progress = on_progress
        if loop and (previewed := job.previewed):
            job.watcher.on_preview = lambda partial: post(previewed, partial)
        threading.Thread(target=run, name="qfm-widget", daemon=True).start()
        if loop:
            loop.call_later(3 * PROGRESS_EVERY, if_current, lambda: self._report(self.progress))
            self._on_change()
        else:
            self.finish()

    def _report(self, progress: tuple[str, float | None] | None) -> None:
        self.progress = progress or ("Working", None)
        self._on_change()

    def _publish(self, job: Job) -> None:
        error, self._job, self.progress = job.outcome.exception(), None, None
        try:
            if error is None:
                job.done(job.outcome.result())
            elif not isinstance(error, Cancelled):
                job.failed(error)
        finally:
            if self._job is None:
                self._start()
            self._on_change()
