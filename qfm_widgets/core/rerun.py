"""Running an analysis again from its result."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from .result import Result

Arguments = ParamSpec("Arguments")
Made = TypeVar("Made", bound=Result)


def keeping_settings(function: Callable[Arguments, Made]) -> Callable[Arguments, Made]:
    """Given one of the function's own results as its data, the options that are not named stay as they were in it."""
    signature = inspect.signature(function)
    first = next(iter(signature.parameters))

    @wraps(function)
    def call(*data: Any, **options: Any) -> Made:
        earlier = data[0] if data else options.get(first)
        kept = earlier.settings if isinstance(earlier, signature.return_annotation) else {}
        return function(*data, **{**kept, **options})

    return call
