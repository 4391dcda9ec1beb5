"""The public functions."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    InputError,
    RngLike,
    check_count,
    check_number,
    keeping_settings,
    preview,
    remark,
    seed_from,
)
from ..io import TableLike
from ..tree import Tree, TreeLike, as_tree
from .barcodes import MISSING, SILENCED, UNMUTATED, Barcodes
from .imputation import likeliest_states
from .inputs.filters import Filters
from .model import Fit, in_content_order
from .pairwise.pairs import check_pairs, condensed_times
from .pairwise.upgma import hamming_distance_tree, pair_time_tree
from .posterior.sampler import date_topology, refine
from .problem import QUICK_TREE, Clock, Problem
from .reading import read
from .result import PhylotimeResult, pair_table


@keeping_settings
def infer(
    barcodes: TableLike,
    *,
    cells: TableLike = None,
    total_time: float | None = None,
    start_time: float = 0.0,
    time_unit: str = "day",
    method: str = "default",
    topology: TreeLike = None,
    rates: TableLike = None,
    priors: TableLike = None,
    silenced: str | None = None,
    cells_in: str | None = None,
    exclude_sites: Sequence[str] = (),
    max_site_missing: float = 1.0,
    min_states: int = 1,
    max_cell_missing: float = 1.0,
    min_informative: int = 0,
    effort: int = 1,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> PhylotimeResult:
    """Build the time-scaled tree of cells from their lineage barcodes.

    `barcodes` is anything that `read` takes; `cells`, `silenced` and `cells_in` go to it. An earlier result
    keeps the settings that are not named, and is only rescaled if no more is needed. Barcoding began at `start_time`
    and ran for `total_time`, both in `time_unit`; without `total_time`, time runs from 0 to 1. `rates` (site, rate)
    and `priors` (site, allele, probability) are estimated where they are not given.

    The default method samples whole trees by their likelihood, and gives each clade's support and a 90% interval for
    each node's time; `effort` multiplies the number of draws. With a `topology` it only dates that tree.
    `method="paper"` joins cells by the average of their pair times.

    Left out are the sites in `exclude_sites`, missing in more than `max_site_missing` of the cells or with fewer
    than `min_states` distinct states; then the cells that lack more than `max_cell_missing` of the sites or share
    fewer than `min_informative` alleles with other cells.

    >>> barcodes = {"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0], "s3": [0, 3, 4], "s4": [2, 2, 0]}
    >>> tree = infer(barcodes, total_time=10).tree
    >>> int(tree.mrca(*tree.nodes_of("ab"))) > 0, tree.sampling_time
    (True, 10.0)
    """
    clock, seed = Clock(total_time, start_time, time_unit), seed_from(rng)
    data = read(barcodes, cells=cells, silenced=silenced, cells_in=cells_in)
    excluded = (exclude_sites,) if isinstance(exclude_sites, str) else tuple(exclude_sites)
    filters = Filters(excluded, max_site_missing, min_states, max_cell_missing, min_informative)
    effort = check_count("effort", effort, 1, 100)
    problem = Problem.of(data, clock, method, rates, priors, filters, effort=effort, rng=seed)
    if topology is not None:
        if method == "paper":
            raise InputError("The paper has no way to date a given topology. Use the default method.")
        problem, topology = problem.on_topology(as_tree(topology))
    if fit := problem.solved_by(barcodes):
        return problem.result(fit)
    if method == "paper":
        return problem.result(Fit(pair_time_tree(problem.model, executor), problem.model))
    model = in_content_order(problem.model)
    if topology is not None:
        return problem.result(date_topology(model, topology, seed, effort, executor))

    def offer(make: Callable[[], Fit]) -> None:
        preview(lambda: problem.result(replace(make(), notes=(QUICK_TREE,))))

    return problem.result(refine(model, seed, effort, executor, offer))


def date(tree: TreeLike, barcodes: TableLike, **options: Any) -> PhylotimeResult:
    """Put times on a rooted tree from any program; its own branch lengths are ignored. The options are `infer`'s.

    >>> barcodes = {"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0], "s3": [0, 3, 4]}
    >>> dated = date("((a,b),c);", barcodes, total_time=10)
    >>> dated.tree.leaf_names.tolist(), bool(0 < dated.tree.time[0] < dated.tree.time[1] < 10)
    (['a', 'b', 'c'], True)
    """
    return infer(barcodes, topology=as_tree(tree), **options)


def impute(barcodes: TableLike, *, min_probability: float = 0.0, **options: Any) -> Barcodes:
    """The barcodes with each missing entry set to its likeliest state in the tree, which `infer` builds if need be.

    Entries stay as they are below `min_probability`, if silenced, or if a filter left out their cell or site.
    Phylotime itself needs no imputation: this is for programs that take no gaps.

    >>> barcodes = {"cell": list("abcd"), "s1": [1, "?", 2, 2], **{f"s{n}": [1, 1, 2, 2] for n in range(2, 9)}}
    >>> impute(barcodes).character_matrix()["s1"].tolist()
    ['1', '1', '2', '2']
    """
    check_number("min_probability", min_probability, 0, 1)
    result = infer(barcodes, **options)
    data, fit = read(result), result.as_fit()
    rows = pd.Index(data.cell_names).get_indexer(pd.Index(fit.model.cell_names))
    states = data.states()
    gaps = (states == MISSING).sum()
    states[np.ix_(rows, fit.model.sites)] = likeliest_states(fit, min_probability)
    codes = np.concatenate([[UNMUTATED], data.alleles["code"], [SILENCED, MISSING]]).astype(np.int32)[states]
    counts = np.bincount(np.maximum(states, 0).ravel())[1:]
    return replace(
        data,
        barcodes=data.barcodes.copy(data=codes),
        alleles=data.alleles.assign(n_cells=("allele", counts)),
        notes=(
            *data.notes,
            remark("imputed", f"{gaps - (states == MISSING).sum():,} of {gaps:,} missing entries were imputed."),
        ),
    )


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
    data = read(barcodes)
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
    tree = hamming_distance_tree(Problem.of(read(barcodes), clock, "paper", None, None, Filters()).model)
    return replace(tree, time=clock(tree.time))
