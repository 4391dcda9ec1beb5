"""Every public function, on the example in its docstring.

The examples are small, so this shows a call's fixed cost, with that of making its input. How the cost grows with the
input is for the other groups.
"""

import doctest
import inspect
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial

from support import public_names

from .harness import Case


def public_functions() -> dict[str, Callable]:
    return {name: value for name, value in public_names().items() if callable(value) and not inspect.isclass(value)}


def example_of(function: Callable) -> doctest.DocTest:
    names = dict(vars(inspect.getmodule(function)))
    return doctest.DocTestParser().get_doctest(function.__doc__ or "", names, function.__name__, None, None)


def is_timed(function: Callable) -> bool:
    """Whether a line of its example that is not skipped calls it."""
    lines = [line.source for line in example_of(function).examples if not line.options.get(doctest.SKIP)]
    return any(f"{function.__name__}(" in line for line in lines)


def run_example(function: Callable) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        doctest.DebugRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example_of(function))


def cases(large: bool) -> Iterator[Case]:
    for name, function in {} if large else public_functions().items():
        if is_timed(function):
            yield Case(name, partial(run_example, function))
