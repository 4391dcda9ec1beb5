"""What the model predicts of the clones that are seen."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ...core import Floats, Ints, check_count
from ..model import Model, checked_days, checked_ranks
from ..theory import Tail, mean_counts

_LOWEST_SHARE = 1e-10


def seen_clones(model: Model, day: float, sizes: Ints, least_size: int) -> tuple[Floats, float]:
    """Among the clones that are seen: the share with at least each of `sizes`, and the mean size."""
    one_clone = replace(model, founders=1)
    tail = Tail.of(one_clone, day, lowest=_LOWEST_SHARE)
    at_least = tail.share_from(np.arange(1, least_size + 1))
    seen = max(at_least[-1], _LOWEST_SHARE)
    cells_unseen = (at_least - seen).sum()
    mean = (mean_counts(one_clone, np.array([float(day)])).sum() - cells_unseen) / seen
    return np.minimum(tail.share_from(sizes) / seen, 1), max(float(mean), least_size)


def clone_sizes(model: Model, days: ArrayLike, sizes: ArrayLike = 1, *, least_size: int = 1) -> xr.Dataset:
    """How large are the surviving clones of single S-cells?

    Parameters
    ----------
    model : Model
        The rates. Its founders play no part.
    days : array_like
        Days since labelling.
    sizes : array_like
        Numbers of cells.
    least_size : int
        Clones with fewer cells are not seen.

    Returns
    -------
    xarray.Dataset
        Among the clones that are seen: `mean_size` (cells) by `day`, and by `day` and `size` the share with
        `at_least` so many cells.

    Examples
    --------
    >>> birth_death = Model([0, 50], [[0.1, 0.1, 0, 0, 0, 0]])
    >>> clone_sizes(birth_death, [10, 50]).mean_size.round(2).values.tolist()
    [2.0, 6.0]
    """
    when = checked_days(days)
    wanted = checked_ranks(sizes)
    least_size = check_count("least_size", least_size, 1, 500)
    shares, means = zip(*(seen_clones(model, day, wanted, least_size) for day in when), strict=True)
    return xr.Dataset(
        {"mean_size": ("day", np.array(means), {"units": "cells"}), "at_least": (("day", "size"), np.array(shares))},
        {"day": when, "size": wanted},
    )
