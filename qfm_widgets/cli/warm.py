"""Compile the kernels before anyone waits for them: python -m qfm_widgets.cli.warm"""

import doctest
import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from .._registry import ANALYSES, example_of

_FIRST = ("phylotime", "icefase")  # the notebook that `lab` opens needs these


@contextmanager
def in_the_background() -> Iterator[None]:
    """Compile in another process, on one thread, for as long as the block runs."""
    command = [sys.executable, "-m", __name__]
    environment = os.environ | {"QFM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def main() -> int:
    """Open each tab of each widget. If that compiled anything, run the docstrings' examples too, for the rest."""
    from ..core import Watcher, watch
    from ..core.jit import COMPILING
    from ..widgets import show

    if hasattr(os, "nice"):
        os.nice(10)
    labels = set()
    with watch(Watcher(on_progress=lambda label, _: labels.add(label))):
        for word in dict.fromkeys([*_FIRST, *ANALYSES]):
            widget = show(example_of(word))
            widget.drawings(widget.tabs)
        if COMPILING not in labels:
            return 0
        found = pkgutil.walk_packages(import_module("qfm_widgets").__path__, "qfm_widgets.")
        modules = [import_module(module.name) for module in found]
        return sum(doctest.testmod(module, optionflags=doctest.ELLIPSIS).failed for module in modules)


if __name__ == "__main__":
    sys.exit(main())
