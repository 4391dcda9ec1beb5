"""Compile every kernel, by running the package's examples and opening each tab of each widget."""

import doctest
import pkgutil
import sys
from importlib import import_module

from numba.extending import is_jitted

import qfm_widgets as qw
from qfm_widgets._registry import ANALYSES

modules = [import_module(found.name) for found in pkgutil.walk_packages(qw.__path__, "qfm_widgets.")]
with qw.watch():
    failures = sum(doctest.testmod(module, optionflags=doctest.ELLIPSIS).failed for module in modules)
    for word in ANALYSES:
        widget = qw.show(qw.datasets.example(word))
        widget.drawings(widget.tabs)

kernels = {
    f"{value.__module__}.{name}": value
    for module in modules
    for name, value in vars(module).items()
    if is_jitted(value)
}
cold = sorted(name for name, kernel in kernels.items() if not kernel.signatures)
print(f"Compiled {len(kernels) - len(cold)} of {len(kernels)} kernels.", *cold, sep="\n")
sys.exit(failures > 0)
