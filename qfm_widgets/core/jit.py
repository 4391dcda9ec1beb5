"""The one way to declare a compiled kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from .progress import announce

F = TypeVar("F", bound=Callable[..., Any])

COMPILING = "Compiling the numerical code for this computer (first use only)"
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def _declare(function: F, **options: Any) -> F:
    # NumPy's error model drops the zero check on division, which would stop loops from vectorising.
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)  # noqa: TID251
    except RuntimeError:  # numba found no folder in which it may write its cache
        compiled = numba.njit(**options)(function)  # noqa: TID251
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        # numba has no setting for this: on a full disk its cache would stop the analysis. A test holds the names.
        compiled._cache.save_overload = _unless_disk_fails(compiled._cache.save_overload)
    return cast(F, compiled)


def _unless_disk_fails(save: Callable[..., None]) -> Callable[..., None]:
    def try_to_save(*overload: Any) -> None:
        with suppress(OSError):
            save(*overload)

    return try_to_save


def kernel(function: F) -> F:
    """Compile a serial function of plain arrays on first use, without the GIL, cached on disk.

    Keep kernels that call each other in one module: the cache does not notice edits to other files.
    """
    return _declare(function)


def vector_kernel(function: F) -> F:
    """A `kernel` that may reorder sums and fuse multiplies, so that reductions use SIMD. NaN stays NaN."""
    return _declare(function, fastmath=_REORDER)


def inline_kernel(function: F) -> F:
    """A `vector_kernel` that is always inlined into its caller, since a call in a loop would stop its SIMD."""
    return _declare(function, fastmath=_REORDER, forceinline=True)


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("qfm_widgets."):
            announce(COMPILING)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
