"""Ordering of user-given names."""

import re
from collections.abc import Iterable

_DIGITS = re.compile(r"([0-9]{1,18})")


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted as people count.

    >>> natural_order(["T10", "T2", "T2", "B"])
    ['B', 'T2', 'T10']
    """

    def key(name: str) -> tuple[list[str | int], str]:
        parts = _DIGITS.split(name.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(set(names), key=key)
