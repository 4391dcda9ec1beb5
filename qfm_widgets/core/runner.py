"""The shared runner: spreads the outermost loop of a job over threads or the user's executor."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeVar

from numba import config

from .progress import Watcher, checkpoint, current_watcher, stage, watch

Task = TypeVar("Task")
Out = TypeVar("Out")

_in_task: ContextVar[bool] = ContextVar("in_task", default=False)

# Enough to keep a cluster busy, without holding every task's input and output at once.
_IN_FLIGHT = 512


def thread_count() -> int:
    """Threads to use: `QFM_THREADS`, else numba's count of usable cores."""
    return max(1, int(os.environ.get("QFM_THREADS") or config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]


def _run_task(function: Callable[[Task], Out], task: Task, stopped: threading.Event | None = None) -> Out:
    token = _in_task.set(True)
    try:
        with watch(Watcher(stopped=stopped or threading.Event())):
            return function(task)
    finally:
        _in_task.reset(token)


def _await(future: Future[Out]) -> Out:
    while True:
        try:
            return future.result(timeout=0.05)
        except TimeoutError:
            if future.done():
                return future.result()
            checkpoint()


def iter_tasks(
    function: Callable[[Task], Out], tasks: Sequence[Task], *, label: str, executor: Executor | None = None
) -> Generator[Out, None, None]:
    """Yield `function(task)` for each task, in order, with progress and cancelling.

    `function` and the tasks must be picklable (a module-level function, or a `partial` of one), and must
    return their output instead of writing to shared arrays. Calls nested in a task run serially.
    """
    watcher = current_watcher()
    with ExitStack() as stack:
        advance = stack.enter_context(stage(label))
        if _in_task.get() or (executor is None and min(thread_count(), len(tasks)) <= 1):
            for done, task in enumerate(tasks, 1):
                yield _run_task(function, task, watcher.stopped if watcher else None)
                advance(done / len(tasks))
            return
        stopped = None  # an event cannot travel to another process
        in_flight = _IN_FLIGHT
        if executor is None:
            executor = ThreadPoolExecutor(thread_count(), thread_name_prefix="qfm")
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            stopped = threading.Event()
            in_flight = 4 * thread_count()
            stack.callback(stopped.set)
        pending: deque[Future[Out]] = deque()
        stack.callback(lambda: [future.cancel() for future in pending])
        for done in range(len(tasks)):
            for task in tasks[done + len(pending) : done + in_flight]:
                pending.append(executor.submit(_run_task, function, task, stopped))
            output = _await(pending[0])
            pending.popleft()
            yield output
            advance((done + 1) / len(tasks))


def run_tasks(
    function: Callable[[Task], Out], tasks: Sequence[Task], *, label: str, executor: Executor | None = None
) -> list[Out]:
    """`iter_tasks`, gathered into a list."""
    return list(iter_tasks(function, tasks, label=label, executor=executor))
