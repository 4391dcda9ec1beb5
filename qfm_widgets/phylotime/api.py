"""The public functions."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, RngLike, check_count, check_number, keeping_settings, preview, remark, seed_from
from ..io import TableLike
from ..tree import Tree, TreeLike, as_tree
from .barcodes import MISSING, SILENCED, UNMUTATED, Barcodes
from .clock import Clock
from .imputation import likeliest_states
from .inputs.filters import Filters
from .model import Fit, in_content_order
from .pairwise.pairs import check_pairs, square_times
from .pairwise.upgma import hamming_distance_tree, pair_time_forest
from .posterior.sampler import date_topology, refine
from .problem import QUICK_TREE, Design, Problem
from .reading import read
from .result import PhylotimeResult, pair_table


@keeping_settings
def infer(
    barcodes: TableLike,
    *,
    cells: TableLike = None,
    clone: str | bool | None = None,
    total_time: float | None = None,
    start_time: float = 0.0,
    time_unit: str = "day",
    sampled: float | None = None,
    editing: Mapping[float, float] | None = None,
    tapes: int | bool | None = None,
    method: str = "default",
    topology: TreeLike = None,
    rates: TableLike = None,
    priors: TableLike = None,
    silenced: str | None = None,
    cells_in: str | None = None,
    min_umis: int = 0,
    min_reads: int = 0,
    min_cell_umis: int = 0,
    drop_doublets: bool = False,
    exclude_sites: Sequence[str] = (),
    max_site_missing: float = 1.0,
    min_states: int = 1,
    max_cell_missing: float = 1.0,
    min_informative: int = 0,
    effort: int = 1,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> PhylotimeResult:
    """How are these cells related, and when did their lineages part? Build each clone's tree from its barcodes.

    Parameters
    ----------
    barcodes : table, AnnData, Barcodes or PhylotimeResult
        Anything that `read` takes. An earlier result keeps the settings that are not named, and is only rescaled if
        no more is needed.
    cells : table, optional
        Per-cell columns, such as `type` and `clone`, matched by name.
    clone : str or False, optional
        The per-cell column that names each cell's clone: the cells that descend from one founder. By default a column
        called `clone`, `lineageGrp` or `Tumor` is used, or else the groups of cells that have no site in common.
        False builds one tree of all the cells.
    total_time : float, optional
        How long barcoding ran. Without it, time runs from 0 to 1.
    start_time : float
        When barcoding began, in each clone's founder.
    time_unit : str
        The unit of all times and rates.
    sampled : float, optional
        The share of a clone's living cells that were sequenced, above 0 and at most 1. By default it is estimated.
    editing : dict, optional
        The relative rate of editing from each time on: `{0: 1, 36: 0}` stops at 36, and `{0: 1}` is steady. By
        default it is fitted if at least half the cells were sampled, and is otherwise steady.
    tapes : int or False, optional
        The number of sites in each tape of a recorder that writes in order, such as DNA Typewriter. By default
        tapes are recognised from the barcodes. False takes all sites as independent.
    method : {"default", "paper"}
        The default samples whole trees by their likelihood, and gives support and intervals. "paper" joins cells by
        the average of their pair times, and ignores `sampled`, `editing` and `tapes`.
    topology : tree, optional
        Only date this tree; see `date`.
    rates : table or float, optional
        `site` and `rate` per unit of time, or one rate for all. Those not given are estimated.
    priors : table or dict, optional
        `site`, `allele` and `probability`. Those not given are estimated.
    silenced : str, optional
        A further spelling of a heritably silenced entry; see `read`.
    cells_in : {"rows", "columns"}, optional
        The layout of a matrix; see `read`.
    min_umis, min_reads : int
        In an allele table, drop the rows with fewer UMIs or reads.
    min_cell_umis : int
        In an allele table, drop the cells with fewer UMIs in all.
    drop_doublets : bool
        In an allele table, drop the cells that have two alleles at several integrations, and do not just flag them.
    exclude_sites : sequence of str
        Sites to leave out.
    max_site_missing : float
        Leave out the sites that are missing in a larger share of the cells.
    min_states : int
        Leave out the sites with fewer distinct states.
    max_cell_missing : float
        Then leave out the cells that lack a larger share of their clone's sites.
    min_informative : int
        And those that share fewer alleles with other cells.
    effort : int
        Multiplies the number of draws.
    rng : int or numpy.random.Generator
        The seed.
    executor : concurrent.futures.Executor, optional
        Where the work runs; by default, on this computer's threads.

    Returns
    -------
    PhylotimeResult
        The `tree`, and the tables `nodes`, `clones`, `sites`, `alleles`, `editing` and `rate_check`.

    Examples
    --------
    >>> barcodes = {"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0], "s3": [0, 3, 4], "s4": [2, 2, 0]}
    >>> tree = infer(barcodes, total_time=10).tree
    >>> int(tree.mrca(*tree.nodes_of("ab"))) > 0, tree.sampling_time
    (True, 10.0)
    """
    clock = Clock(total_time, start_time, time_unit)
    seed = seed_from(rng)
    effort = check_count("effort", effort, 1, 100)
    data = read(
        barcodes,
        cells=cells,
        silenced=silenced,
        cells_in=cells_in,
        min_umis=min_umis,
        min_reads=min_reads,
        min_cell_umis=min_cell_umis,
        drop_doublets=drop_doublets,
    )
    excluded = (exclude_sites,) if isinstance(exclude_sites, str) else tuple(exclude_sites)
    filters = Filters(excluded, max_site_missing, min_states, max_cell_missing, min_informative)
    design = Design(clone, sampled, editing, tapes)
    problem = Problem.of(data, clock, method, rates, priors, filters, design, effort=effort, rng=seed)
    if topology is not None:
        if method == "paper":
            raise InputError("The paper has no way to date a given topology. Use the default method.")
        problem, topology = problem.on_topology(as_tree(topology))
    if fit := problem.solved_by(barcodes):
        return problem.result(fit)
    if method == "paper":
        return problem.result(Fit(pair_time_forest(problem.model, executor), problem.model))
    model = in_content_order(problem.model)
    if topology is not None:
        return problem.result(date_topology(model, topology, seed, effort, executor))

    def offer(make: Callable[[], Fit]) -> None:
        preview(lambda: problem.result(replace(make(), notes=(QUICK_TREE,))))

    return problem.result(refine(model, seed, effort, executor, offer))


def date(tree: TreeLike, barcodes: TableLike, **options: Any) -> PhylotimeResult:
    """When did the lineages of a known tree part? Put times on a rooted tree from any program.

    Parameters
    ----------
    tree : tree
        Newick text or a path, a result, a TreeData, a Cassiopeia tree or a networkx graph. Its branch lengths are
        ignored. Several clones are dated apart if they are the children of its root.
    barcodes : table, AnnData, Barcodes or PhylotimeResult
        Anything that `read` takes.
    **options
        Those of `infer`.

    Returns
    -------
    PhylotimeResult
        With intervals but no support. A polytomy gets the time of its first split.

    Examples
    --------
    >>> barcodes = {"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0], "s3": [0, 3, 4]}
    >>> dated = date("((a,b),c);", barcodes, total_time=10)
    >>> dated.tree.leaf_names.tolist(), bool(0 < dated.tree.time[0] < dated.tree.time[1] < 10)
    (['a', 'b', 'c'], True)
    """
    return infer(barcodes, topology=as_tree(tree), **options)


def impute(barcodes: TableLike, *, min_probability: float = 0.0, **options: Any) -> Barcodes:
    """What would the missing entries have been? Set each to its likeliest state in the tree.

    Phylotime itself needs no imputation: this is for programs that take no gaps.

    Parameters
    ----------
    barcodes : table, AnnData, Barcodes or PhylotimeResult
        Anything that `infer` takes. The tree is built if need be.
    min_probability : float
        An entry stays missing if its likeliest state is less probable.
    **options
        Those of `infer`.

    Returns
    -------
    Barcodes
        An entry also stays as it is if it is silenced, if its whole clone lacks the site, or if a filter left out its
        cell or site.

    Examples
    --------
    >>> barcodes = {"cell": list("abcd"), "s1": [1, "?", 2, 2], **{f"s{n}": [1, 1, 2, 2] for n in range(2, 9)}}
    >>> impute(barcodes).character_matrix()["s1"].tolist()
    ['1', '1', '2', '2']
    """
    check_number("min_probability", min_probability, 0, 1)
    result = infer(barcodes, **options)
    data = read(result)
    fit = result.as_fit()
    fit = replace(fit, model=fit.model.of_cells(np.argsort(fit.model.clone, kind="stable")))
    rows = pd.Index(data.cell_names).get_indexer(pd.Index(fit.model.cell_names))
    states = data.states()
    gaps = (states == MISSING).sum()
    states[np.ix_(rows, fit.model.sites)] = likeliest_states(fit, min_probability)
    codes = np.concatenate([[UNMUTATED], data.alleles["code"], [SILENCED, MISSING]]).astype(np.int32)[states]
    counts = np.bincount(np.maximum(states, 0).ravel())[1:]
    note = remark("imputed", f"{gaps - (states == MISSING).sum():,} of {gaps:,} missing entries were imputed.")
    return replace(
        data,
        barcodes=data.barcodes.copy(data=codes),
        alleles=data.alleles.assign(n_cells=("allele", counts)),
        notes=(*data.notes, note),
    )


def pair_times(
    barcodes: TableLike,
    *,
    total_time: float | None = None,
    time_unit: str | None = None,
    method: str | None = None,
    rates: TableLike = None,
    priors: TableLike = None,
    executor: Executor | None = None,
) -> xr.DataArray:
    """When did each pair of cells part? The maximum-likelihood time since their common ancestor.

    Parameters
    ----------
    barcodes : table, AnnData, Barcodes or PhylotimeResult
        Anything that `read` takes. A result keeps the settings that are not named.
    total_time : float, optional
        How long barcoding ran. Without it, time runs from 0 to 1.
    time_unit : str, optional
        "day" by default.
    method : {"default", "paper"}, optional
        They differ only in the estimate of the rates, to which the default adds half a cell of each kind so that
        saturated sites get one.
    rates, priors : table, optional
        As in `infer`.
    executor : concurrent.futures.Executor, optional
        Where the work runs.

    Returns
    -------
    xarray.DataArray
        Over (`cell_a`, `cell_b`), in `time_unit`. A pair with no site in common gets `total_time`.

    Examples
    --------
    >>> times = pair_times({"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 1, 0]}, total_time=10)
    >>> times.sel(cell_a="a").to_numpy().tolist()
    [0.0, 0.0, 10.0]
    """
    given = _over_settings(
        barcodes, total_time=total_time, time_unit=time_unit, method=method, rates=rates, priors=priors
    )
    data = read(barcodes)
    check_pairs(len(data.cell_names))
    clock = Clock(given["total_time"], 0.0, given["time_unit"] or "day")
    problem = Problem.of(data, clock, given["method"] or "default", given["rates"], given["priors"], Filters())
    # Cells with no site read stay in the table. The cells are summed in the order of their names.
    order = np.argsort(data.cell_names)
    states = np.ascontiguousarray(data.states(order)[:, problem.model.sites])
    model = replace(problem.model, states=states, cell_names=data.cell_names[order])
    return pair_table(data.cell_names, square_times(model, order, executor), clock.span, clock.unit)


def hamming_tree(barcodes: TableLike, *, total_time: float | None = None, start_time: float | None = None) -> Tree:
    """What does a tree without a model look like? The paper's baseline: average linkage on the sites that differ.

    Parameters
    ----------
    barcodes : table, AnnData, Barcodes or PhylotimeResult
        Anything that `read` takes. A result keeps the settings that are not named.
    total_time : float, optional
        The tree is stretched over this time.
    start_time : float, optional
        The time of its root; 0 by default.

    Returns
    -------
    Tree
        One tree of all the cells.

    Examples
    --------
    >>> hamming_tree({"cell": ["a", "b", "c"], "s1": [1, 1, 2], "s2": [1, 2, 0]}, total_time=4).to_newick()
    '(c:4,(a:2,b:2):2):0;'
    """
    given = _over_settings(barcodes, total_time=total_time, start_time=start_time)
    clock = Clock(given["total_time"], given["start_time"] or 0.0)
    tree = hamming_distance_tree(Problem.of(read(barcodes), clock, "paper", None, None, Filters()).model)
    return replace(tree, time=clock(tree.time))


def _over_settings(barcodes: TableLike, **options: Any) -> dict[str, Any]:
    """The options, with an earlier result's setting for each that is None."""
    settings = barcodes.settings if isinstance(barcodes, PhylotimeResult) else {}
    return {name: settings.get(name) if value is None else value for name, value in options.items()}
