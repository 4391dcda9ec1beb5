"""Keeps the costly tables of a drawing until what they come from changes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..charts.theme import chosen_colours

Made = TypeVar("Made")


class Memo:
    """One value for each name, so a widget's memory does not grow as a slider moves."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Sequence[Any], Any]] = {}

    def __call__(self, name: str, sources: Sequence[Any], make: Callable[[], Made]) -> Made:
        sources = [*sources, repr(chosen_colours())]  # tables hold colours
        old = self._kept.get(name)
        if old is None or len(old[0]) != len(sources) or not all(map(_same, old[0], sources)):
            old = self._kept[name] = (sources, make())
        return old[1]


def _same(old: Any, new: Any) -> bool:
    return old is new or (isinstance(old, np.ndarray | str | int | float) and np.array_equal(old, new))
