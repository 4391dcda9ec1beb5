"""The public functions."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import xarray as xr

from ..core import RngLike, seed_from
from ..io import TableLike
from ..tree import Tree
from .filters import Filters
from .pairs import check_pairs, condensed_times
from .problem import Clock, Problem
from .reader import read_barcodes
from .result import PhylotimeResult, pair_table
from .upgma import hamming_distance_tree, pair_time_tree


def infer(
    barcodes: TableLike,
    *,
    cells: TableLike = None,
    total_time: float | None = None,
    start_time: float = 0.0,
    time_unit: str = "day",
    method: str = "default",
    rates: TableLike = None,
    priors: TableLike = None,
    silenced: str | None = None,
    cells_in: str | None = None,
    exclude_sites: Sequence[str] = (),
    max_site_missing: float = 1.0,
    min_states: int = 1,
    max_cell_missing: float = 1.0,
    min_informative: int = 0,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> PhylotimeResult:
    """Build the time-scaled tree of cells from their lineage barcodes.

    `barcodes` is anything that `read_barcodes` takes, an earlier result included; `cells`, `silenced` and
    `cells_in` go to it. Barcoding began at `start_time` and ran for `total_time`, both in `time_unit`; without
    `total_time`, time runs from 0 to 1. `rates` (site, rate) and `priors` (site, allele, probability) are
    estimated where they are not given.

    The default method samples whole trees by their likelihood, and gives each clade's support and an interval for
    each node's time. `method="paper"` joins cells by the average of their pair times.

    Left out are the sites in `exclude_sites`, missing in more than `max_site_missing` of the cells or with fewer
    than `min_states` distinct states; then the cells that lack more than `max_cell_missing` of the sites or share
    fewer than `min_informative` alleles with other cells.

    >>> barcodes = {"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0], "s3": [0, 3, 4], "s4": [2, 2, 0]}
    >>> tree = infer(barcodes, total_time=10).tree
    >>> int(tree.mrca(*tree.nodes_of("ab"))) > 0, tree.sampling_time
    (True, 10.0)
    """
    clock, seed = Clock(total_time, start_time, time_unit), seed_from(rng)
    data = read_barcodes(barcodes, cells=cells, silenced=silenced, cells_in=cells_in)
    excluded = (exclude_sites,) if isinstance(exclude_sites, str) else tuple(exclude_sites)
    filters = Filters(excluded, max_site_missing, min_states, max_cell_missing, min_informative)
    problem = Problem.of(data, clock, method, rates, priors, filters)
    return problem.result(pair_time_tree(problem.model, executor), problem.model, seed=seed)


def pair_times(
    barcodes: TableLike,
    *,
    total_time: float | None = None,
    time_unit: str = "day",
    method: str = "default",
    rates: TableLike = None,
    priors: TableLike = None,
    executor: Executor | None = None,
) -> xr.DataArray:
    """The maximum-likelihood time since the common ancestor of each pair of cells, over (cell_a, cell_b).

    The arguments are those of `infer`. A pair with no site in common gets `total_time`. The methods differ only in
    the estimate of the rates, to which the default adds half a cell of each kind so that saturated sites get one.

    >>> times = pair_times({"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0]}, total_time=10)
    >>> times.sel(cell_a="a").to_numpy().tolist()
    [0.0, 0.0, 10.0]
    """
    data = read_barcodes(barcodes)
    check_pairs(len(data.cell_names))
    problem = Problem.of(data, Clock(total_time, 0.0, time_unit), method, rates, priors, Filters())
    # Cells with no site read stay in the table. The cells are summed in the order of their names.
    order = np.argsort(data.cell_names)
    states = np.ascontiguousarray(data.states(order)[:, problem.model.sites])
    model = replace(problem.model, states=states, cell_names=data.cell_names[order])
    table = pair_table(model, condensed_times(model, executor), problem.clock.span, problem.clock.unit)
    rows = np.argsort(order)
    return table.isel(cell_a=rows, cell_b=rows)


def hamming_tree(barcodes: TableLike, *, total_time: float | None = None, start_time: float = 0.0) -> Tree:
    """The paper's baseline: average linkage on the share of sites that differ, stretched over `total_time`.

    >>> hamming_tree({"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 2, 0]}, total_time=4).to_newick()
    '(c:4,(a:2,b:2):2):0;'
    """
    clock = Clock(total_time, start_time)
    tree = hamming_distance_tree(Problem.of(read_barcodes(barcodes), clock, "paper", None, None, Filters()).model)
    return replace(tree, time=clock(tree.time))
