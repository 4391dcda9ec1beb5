"""The public function."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...core import (
    InputError,
    Ints,
    Note,
    RngLike,
    counted,
    listing,
    remark,
    run_tasks,
    seed_from,
    stream,
)
from ...io import TableLike
from .decay import LEVEL, Decay, DecayModel, repeats_for
from .pedigree import Pedigree
from .reading import Measurements, read_measurements
from .result import TreeMemory
from .significance import p_values, q_values
from .sums import Design, Sums

_FITTED_UP_TO = 0.1  # the q-value beyond which a half-life would be one of noise
_FEWEST_VARYING = 4.0  # effective cells; with fewer, no arrangement of them can be significant
_GENES_AT_ONCE = 128


def fit_tree(
    tree: Any,
    expression: TableLike = None,
    *,
    groups: TableLike = None,
    batches: TableLike = None,
    genes: Sequence[str] | None = None,
    layer: str | None = None,
    values: str = "auto",
    between_clones: bool = False,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> TreeMemory:
    """Which genes do cells remember, and for how long? Compare the expression of relatives in a lineage tree.

    Parameters
    ----------
    tree : Phylotime result, tree, list of trees, TreeData or clone labels
        The cells' relations. From a Phylotime result, half-lives allow for the errors of the tree. Clone labels, given
        as `groups` are or as the name of a matrix in `obsm`, show which genes are remembered but not for how long.
    expression : AnnData or table, optional
        A row for each cell and a column for each gene or score; it may be sparse or backed. By default the TreeData's.
    groups : str, Series or table, optional
        Each cell's type, or the name of the column that holds it. What the types explain is removed, so that a
        type's markers do not count as memory.
    batches : str, Series or table, optional
        Each cell's batch, which is removed in the same way.
    genes : list of str, optional
        The genes to test; by default all. Per-cell columns may be among them. Each level of a category then gets a
        row, which tells how long that state persists.
    layer : str, optional
        The AnnData's layer to use in place of X.
    values : {"auto", "counts", "normalised", "logs"}
        Counts are scaled by library size and logged, normalised values are logged, and logs or scores are left as
        they are. By default the values themselves tell, and a note says what was done.
    between_clones : bool
        Whether differences between the trees of several clones count as memory. By default they are removed, since
        clones often come from different samples.
    rng : int or numpy.random.Generator
        The seed of the simulated genes against which the real ones are fitted.
    executor : concurrent.futures.Executor, optional
        Where to do the work.

    Returns
    -------
    TreeMemory
        `genes` has each gene's `correlation`, `half_life` (in the tree's unit of time) with its interval, `p` and `q`.

    Examples
    --------
    >>> import qfm_widgets as qw
    >>> tree = qw.fatemap.simulate("(A:3,B:3):2;", cells_per_type=200, sites=0, rng=0).tree
    >>> counts = qw.memory.simulate_expression(tree, half_life=[0, 3], rng=0)
    >>> (fit_tree(tree, counts).genes["q"] < 0.05).values.tolist()
    [False, True]
    """
    seed = seed_from(rng)
    labels = {"groups": groups, "batches": batches}
    data = read_measurements(tree, expression, labels, genes, layer, values)
    pedigree = data.pedigree
    names = np.concatenate([data.expression.genes[data.genes], data.scores.columns]).astype(object)
    if not len(names):
        raise InputError("The expression has no gene or score to test.")
    if (pedigree.tree.n_children[1 if pedigree.many_clones else 0 :] < 2).all():
        raise InputError("No two of the measured cells belong to one clone, so there are no relatives to compare.")
    design = Design.of(pedigree, data.groups, data.library, between_clones or pedigree.labels_only)
    parts = run_tasks(
        partial(_gene_sums, data, design),
        data.expression.chunks(data.genes),
        label="Comparing relatives",
        executor=executor,
    )
    if not data.scores.columns.empty:
        parts.append(design.sums(np.array(data.scores, dtype=np.float32, order="C")))
    sums = Sums(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
    tested = sums.varying >= _FEWEST_VARYING
    if not tested.any():
        raise InputError(
            "No gene varies among the cells, beyond what their groups explain. Check the expression and groups=."
        )
    noise = design.sums(
        stream(seed, 0).standard_normal((len(data.rows), repeats_for(len(data.rows))), dtype=np.float32)
    )
    p = np.where(tested, p_values(sums, design.shuffled_variance), np.nan)
    q = q_values(p)
    decay = _decay(pedigree, design, sums, noise, np.flatnonzero(q <= _FITTED_UP_TO), seed, executor)
    # Removing the means leaves unrelated cells slightly unlike each other; that is taken off again.
    chance = noise.products.mean(axis=1, keepdims=True)
    alike = (design.close @ (sums.products - chance)).clip(-1, 1)
    unit = pedigree.time_unit if pedigree.timed else None
    in_time = {"units": unit or "1"}
    table = {
        "correlation": ("gene", np.where(tested, alike, np.nan)),
        "half_life": ("gene", decay.half_life, in_time),
        "half_life_low": ("gene", decay.low, in_time | {"level": LEVEL}),
        "half_life_high": ("gene", decay.high, in_time | {"level": LEVEL}),
        "heritable": ("gene", decay.heritable),
        "p": ("gene", p),
        "q": ("gene", q),
    }
    curves = {"measured": np.where(tested, sums.products, np.nan), "fitted": decay.fitted}
    return TreeMemory(
        genes=xr.Dataset(table, {"gene": names}),
        decay=xr.Dataset(
            {name: (("gene", "distance"), (curve - chance).T.astype(np.float32)) for name, curve in curves.items()},
            {"gene": names, "distance": ("distance", design.bin_ages, in_time)},
        ),
        cells=len(data.rows),
        time_unit=unit,
        settings={
            # Labels that were given as data are not kept, only the name of their column.
            **{name: by for name, by in labels.items() if isinstance(by, str) and by in data.expression.columns},
            "genes": None if genes is None else np.atleast_1d(genes).tolist(),
            "layer": layer,
            "values": values,
            "between_clones": between_clones,
            "rng": seed,
        },
        seed=seed,
        notes=(*data.notes, *_notes(pedigree, names[~tested].tolist(), groups is None, between_clones)),
        receipt=data.receipt,
        simulated=pedigree.simulated or data.expression.simulated,
    )


def _gene_sums(data: Measurements, design: Design, genes: Ints) -> Sums:
    return design.sums(data.values(genes))


def _decay(
    pedigree: Pedigree, design: Design, sums: Sums, noise: Sums, genes: Ints, seed: int, executor: Executor | None
) -> Decay:
    """The fits of `genes`, among NaN for the others."""
    half_life, low, high, heritable = np.full((4, len(sums.varying)), np.nan)
    decay = Decay(half_life, low, high, heritable, fitted=np.full(sums.products.shape, np.nan))
    if not pedigree.timed or len(design.bin_ages) < 2 or not len(genes):
        return decay
    model = DecayModel.of(pedigree, design, noise, seed, executor)
    runs = [genes[start : start + _GENES_AT_ONCE] for start in range(0, len(genes), _GENES_AT_ONCE)]
    fits = run_tasks(model.fit, [sums.squares[:, run] for run in runs], label="Fitting half-lives", executor=executor)
    for run, fit in zip(runs, fits, strict=True):
        for whole, part in zip(decay, fit, strict=True):
            whole[..., run] = part
    return decay


def _notes(pedigree: Pedigree, untested: Sequence[str], no_groups: bool, between_clones: bool) -> Iterator[Note]:
    if len(untested):
        count = counted(len(untested), "gene is", "genes are")
        yield remark("constant", f"{count} constant, or vary in too few cells to test: {listing(untested, 3)}.")
    if not pedigree.timed:
        lacking = "Clone labels have" if pedigree.labels_only else "The tree has"
        yield remark(
            "no_times", f"{lacking} no times, so there are no half-lives. qw.phylotime.infer and date give times."
        )
    if pedigree.many_clones and not pedigree.labels_only and not between_clones:
        yield remark(
            "clones", "Each clone's mean was removed. To count differences between clones, pass between_clones=True."
        )
    if no_groups:
        yield remark("no_groups", "No groups= were given, so the markers of heritable cell types count as memory too.")
