"""Trees drawn from the posterior, kept as two small arrays.

Of a draw's 2n nodes, the first n are the leaves of the result's tree, in its order. Node n + i is a division or the
founder in the clone of leaf i, so a clone's nodes are two slices. A founder's parent is -1.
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
    """The sampler's forests, with times from 0 to 1, in the form that a result keeps.

    `leaf_cells` is the sampler's cell at each leaf of the result's tree.
    """
    cells = len(leaf_cells)
    nodes = np.append(leaf_cells, cells + leaf_cells)
    number = np.append(np.argsort(nodes), -1).astype(np.int32)
    return _packed(number[np.array(parents)[:, nodes]], np.array(times, np.float32)[:, cells + leaf_cells])


def draws_of_leaves(draws: xr.Dataset, start: int, stop: int) -> xr.Dataset:
    """The draws of the clone that has these leaves."""
    cells = draws.sizes["inner_node"]
    parent = draws["parent"].to_numpy()[:, np.r_[start:stop, cells + start : cells + stop]]
    parent = np.where(parent < 0, -1, parent - cells - start + (stop - start)).astype(np.int32)
    return _packed(parent, draws["time"].to_numpy()[:, start:stop])


def unpack_draws(draws: xr.Dataset, leaf_names: Names, clock: Callable[[Floats], Floats]) -> tuple[Tree, ...]:
    """The draws as trees, with several clones joined at time 0. `clock` turns times from 0 to 1 into the user's."""
    cells = len(leaf_names)
    names = np.append(leaf_names, np.full(cells, "", dtype=object))
    trees = []
    for parent, inner_time in zip(draws["parent"].to_numpy(), draws["time"].to_numpy(), strict=True):
        time = clock(np.append(np.ones(cells), inner_time))
        founders = np.flatnonzero(parent < 0)
        keep = parent >= 0
        if len(founders) > 1:
            keep[founders[0]] = True
            time[founders[0]] = 0
        number = np.append(np.cumsum(keep) - 1, -1)
        number[founders] = number[founders[0]] if len(founders) > 1 else -1
        trees.append(Tree.build(number[parent[keep]], time[keep], names[keep]))
    return tuple(trees)


def _packed(parent: Ints, time: Floats) -> xr.Dataset:
    return xr.Dataset({"parent": (("draw", "node"), parent), "time": (("draw", "inner_node"), time)})
