"""Trees drawn from the posterior, kept as two small arrays.

Of a draw's 2n - 1 nodes, the first n are the leaves of the result's tree, in its order.
"""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from ..core import Floats, Ints, Names
from ..tree import Tree

_USUAL = 20
_FEWEST = 4
_CELLS_IN_ALL = 2_000_000  # over all draws; 24 MB


def spread_over(available: int, cells: int) -> Ints:
    """Which of the `available` draws to keep: evenly spaced ones, and fewer of a very large tree."""
    wanted = min(int(np.clip(_CELLS_IN_ALL // cells, _FEWEST, _USUAL)), available)
    return ((np.arange(wanted) + 0.5) * available / wanted).astype(int)


def pack_draws(parents: Sequence[Ints], times: Sequence[Floats], leaf_cells: Ints) -> xr.Dataset:
    """Binary trees whose first nodes are the cells, with times from 0 to 1, in the form that a result keeps.

    `leaf_cells` is the cell at each leaf of the result's tree.
    """
    cells = len(leaf_cells)
    nodes = np.append(leaf_cells, np.arange(cells, 2 * cells - 1))
    return xr.Dataset(
        {
            "parent": (("draw", "node"), np.array(parents, np.int32)[:, nodes]),
            "time": (("draw", "inner_node"), np.array(times, np.float32)[:, cells:]),
        }
    )


def unpack_draws(draws: xr.Dataset, leaf_names: Names, clock: Callable[[Floats], Floats]) -> tuple[Tree, ...]:
    """The draws as trees. `clock` turns times from 0 to 1 into the user's."""
    names = np.append(leaf_names, np.full(len(leaf_names) - 1, "", dtype=object))
    tips = np.ones(len(leaf_names))
    return tuple(
        Tree.build(parent, clock(np.append(tips, time)), names)
        for parent, time in zip(draws["parent"].to_numpy(), draws["time"].to_numpy(), strict=True)
    )
