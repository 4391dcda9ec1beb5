"""A relative rate that changes in steps, as `{time: rate from then on}`. Before its first time, the rate is 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import Floats
from .errors import InputError, check_number


def check_schedule(name: str, schedule: Any) -> dict[float, float]:
    """The schedule in order of time. Times may be text, as the keys of JSON are."""
    try:
        steps = {float(time): rate for time, rate in schedule.items()}
    except (AttributeError, TypeError, ValueError):
        steps = {}
    if not steps:
        raise InputError(f"{name} is a dict from times to relative rates, such as {{0: 1, 36: 0}} for a stop at 36.")
    return {
        check_number(f"A time in {name}", time, 0): float(check_number(f"A rate in {name}", steps[time], 0))
        for time in sorted(steps)
    }


def scheduled_time(schedule: Mapping[float, float], starts: Floats, ends: Floats) -> Floats:
    """The time from each start to its end, weighted by the rate.

    >>> scheduled_time({2.0: 0.5}, np.array([0.0, 1.0]), np.array([1.0, 4.0])).tolist()
    [1.0, 2.0]
    """
    edges = np.array([-np.inf, *schedule, np.inf])
    return np.array([1, *schedule.values()]) @ np.diff(np.clip(edges[:, None], starts, ends), axis=0)
