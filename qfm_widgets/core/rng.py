"""Seeds. Every result keeps one integer; every task derives its own stream from it."""

from typing import TypeAlias

import numpy as np

from .errors import check_count

RngLike: TypeAlias = int | np.integer | np.random.Generator | None


def seed_from(rng: RngLike) -> int:
    """The integer seed that a result keeps. An integer is its own seed."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**31))
    check_count("rng", rng)
    return int(rng)


def stream(seed: int, *key: int) -> np.random.Generator:
    """An independent generator for one task, so that results do not depend on the number of threads."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
