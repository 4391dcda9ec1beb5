"""Ordering and comparing user-given names."""

import re
import unicodedata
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


def look_alike(names: Iterable[str]) -> list[str]:
    """Two names that differ only in case, spacing or a final full stop, if there are any.

    >>> look_alike(["B cell", "Neu", "b  cell."])
    ['B cell', 'b  cell.']
    """
    spelt: dict[str, str] = {}
    for name in sorted(names):
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if spelt.setdefault(key, name) != name:
            return [spelt[key], name]
    return []
