"""A simulated trajectory, in which cells renew at the root, speed up and multiply midway, and then leave."""

from functools import cache

import numpy as np
import pandas as pd

from ...core import RngLike, seed_from, simulated_table, stream
from .api import fit_trajectory
from .model import FINAL_FINENESS, Dynamics, spline_basis
from .result import TrajectoryFit

TRUE_NODES = np.array(
    [
        np.log(np.linspace(2e-4, 6e-4, 9)),
        np.log([0.004, 0.007, 0.013, 0.024, 0.034, 0.034, 0.026, 0.018, 0.014]),
        [0.13, 0.07, 0.07, 0.14, 0.19, 0.1, -0.12, -0.4, -0.6],
    ]
)
_DAYS = np.array([3.0, 7, 14, 28, 56, 112])
_ANIMALS = 3
_SEQUENCED = 400
_GRID = 400


def example_cells(rng: RngLike = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What does `fit_trajectory` take? Simulated tables, in which each animal departs smoothly from one density.

    Parameters
    ----------
    rng : int or numpy.random.Generator
        The seed.

    Returns
    -------
    cells : pandas.DataFrame
        `time` (days), `replicate` and `pseudotime` of each cell.
    sizes : pandas.DataFrame
        `time` (days), `replicate` and `size` (cells) of each animal.

    Examples
    --------
    >>> [list(table) for table in example_cells()]
    [['time', 'replicate', 'pseudotime'], ['time', 'replicate', 'size']]
    """
    random = stream(seed_from(rng))
    centres = (np.arange(_GRID) + 0.5) / _GRID
    initial = np.exp(-((centres / 0.1) ** 2) / 2)
    solved = Dynamics(500 * initial / initial.sum(), positive=False).solve(TRUE_NODES, _DAYS, fineness=FINAL_FINENESS)
    cells = []
    sizes = []
    for animal, visit in enumerate(np.repeat(np.arange(len(_DAYS)), _ANIMALS)):
        where = {"time": _DAYS[visit], "replicate": f"m{animal + 1}"}
        density = solved[visit, :, 0].clip(0) * np.exp(spline_basis(centres) @ random.normal(0, 0.15, 9))
        position = (random.choice(_GRID, _SEQUENCED, p=density / density.sum()) + random.random(_SEQUENCED)) / _GRID
        cells.append(pd.DataFrame({**where, "pseudotime": position}))
        sizes.append({**where, "size": solved[visit].sum() * random.lognormal(-0.02, 0.2)})
    return simulated_table(pd.concat(cells, ignore_index=True)), simulated_table(pd.DataFrame(sizes))


@cache
def example_trajectory() -> TrajectoryFit:
    """What does a fitted trajectory look like? The fit to `example_cells`.

    Returns
    -------
    TrajectoryFit
        Of 18 simulated animals.

    Examples
    --------
    >>> example_trajectory()
    <TrajectoryFit (simulated): 7,200 cells from 18 animals at 6 times>
    """
    return fit_trajectory(*example_cells(), smoothing=3, starts=1)
