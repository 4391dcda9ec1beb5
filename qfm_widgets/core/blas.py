"""Keeps BLAS to one thread while a job runs.

Our matrices are small and our jobs have threads of their own, so BLAS's would only spin on the cores that those need.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

# The limit is the whole process's, so the first job sets it and the last one lifts it.
_lock = threading.RLock()
_limit = ExitStack()
_jobs = 0


@cache
def _libraries() -> Any:
    import_module("scipy.linalg")  # it may bring a BLAS of its own, and only loaded ones are found
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _jobs
    with _lock:
        if not _jobs:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _jobs += 1
    try:
        yield
    finally:
        with _lock:
            _jobs -= 1
            if not _jobs:
                _limit.close()
