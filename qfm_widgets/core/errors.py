"""The package's errors, and the argument checks that raise them."""

import math
from collections.abc import Collection, Iterable
from numbers import Real


class InputError(ValueError):
    """Bad input. The message names the file, row or column, and what to do."""


class Cancelled(Exception):
    """The user stopped a job."""


def missing_extra(what: str, extra: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(f"{what} needs the extra '{extra}'. Install it with: pip install \"qfm-widgets[{extra}]\"")


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    items = [str(name) for name in names]
    shown = ", ".join(repr(item if len(item) <= 60 else item[:57] + "...") for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name}={value!r} is not known. Choose from {listing(choices, 12)}.")


def check_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` as a float if it is finite and in [low, high]; with `above`, in (low, high]."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high and not (above and number == low):
            return number
    bounds = [f" {'above' if above else 'at least'} {low:,g}"] if low > -math.inf else []
    bounds += [f" at most {high:,.10g}"] if high < math.inf else []
    raise InputError(f"{name} must be a number{' and'.join(bounds)}, not {value!r}.")


def check_count(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int if it is a whole number in [low, high]."""
    number = check_number(name, value, low, high)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return int(number)


def check_limit(what: str, size: float, limit: float, advice: str) -> None:
    """Refuse a job past its stated size limit, before any work starts."""
    if size > limit:
        raise InputError(f"Too many {what}: {size:,.0f}, and the limit is {limit:,.0f}. {advice}")
