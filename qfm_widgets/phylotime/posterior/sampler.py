"""The default method: sample whole trees, summarise them in one, and date that."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from ...core import NOT_CONVERGED, Bools, Floats, Ints, Note, caution, stage, stream
from ...tree import Tree
from ..draws import pack_draws, spread_over
from ..model import Fit, Model
from .chain import Chain, forest_of
from .consensus import Consensus, Tally
from .dating import dated, with_clock_error
from .identical import Thinning
from .parameters import counted_mutations
from .rounds import CHAINS, PROOFREAD, Draw, Round, Run, advance
from .start import START_CELLS, first_chain, first_forest, layout

_MOST_GAP = 0.1  # between the two chains' supports, on average, once they have converged
_PATIENCE = 15_000  # cells x batches, within these limits, before the chains are given up
_FEWEST_BATCHES = 3
_MOST_BATCHES = 15
_WEAK = 0.4
_LUCK = 0.1  # the support below which a clade is no better than many others
_MUCH_LUCK = 0.25  # the share of such clades from which they are rearranged
_LEAST_SUPPORT = 0.2
_LARGE = 12  # cells; a smaller clade is judged by its support alone
_MARKED = 0.5  # the mutations that a branch must be expected to carry to mark its clade

_WARM_UP = (replace(PROOFREAD, refit=True), *[Round(1, 35.0, 3, settled=False)] * 3, *[Round(2, 20.0, 3)] * 3)
_SAMPLE = (Round(5, 14.0, 2), Round(5, 14.0, 2, refit=False)) * 2
_POLISH = (Round(2, 30.0, 2, sharpness=1.5),) * 3 + (Round(2, 40.0, 2, sharpness=3.0),) * 3
_SETTLE = (PROOFREAD, Round(1, 0.0, 8))
_WARM_UP_GIVEN = (PROOFREAD, *[Round(2, 20.0, 8, settled=False)] * 3, *[Round(2, 20.0, 8)] * 7)
_DATE = (Round(2, 14.0, 3, draws=6),) * 2 + (Round(2, 14.0, 3, draws=6, hedged=True),) * 2


def refine(
    model: Model,
    seed: int,
    effort: int,
    executor: Executor | None = None,
    offer: Callable[[Callable[[], Fit]], None] = lambda make: None,
    start_cells: int = START_CELLS,
) -> Fit:
    """The best-supported forest, dated. `offer` gets the first, quick one.

    The model's cells are sorted by clone, and otherwise in no meaningful order.
    """
    thinning = Thinning.of(model)
    thinned = thinning.thinned(model)
    with stage("Refining the tree") as progress:
        start = first_forest(thinned, seed, executor, start_cells)
        offer(lambda: Fit(thinning.whole_forest(start, model)[0], model))
        characters, chain, _ = first_chain(thinned, start, 0.05)
        run = Run(characters, chain, seed, effort, executor, progress, _WARM_UP + _SAMPLE + _SETTLE + _DATE)
        run.through(_WARM_UP)
        tally = Tally(thinning.barcode[thinning.kept])
        consensus, gap, draws = _sampled(run, tally)
        forest, support = _without_guesses(run, _polished(run, tally, consensus))
        del tally  # it holds every clade of every draw
        fit, _ = dated(run, _DATE, forest)
    fit = replace(fit, nodes={"support": support, **fit.nodes})

    whole, source = thinning.whole_forest(fit.forest, model)
    rng = stream(seed, CHAINS + 2)
    draws = [thinning.whole_draw(with_clock_error(run, draw, rng), rng) for draw in draws]
    return replace(
        fit,
        forest=whole,
        model=replace(model, rates=fit.model.rates, priors=fit.model.priors, pace=fit.model.pace),
        nodes={name: values[source] for name, values in fit.nodes.items()},
        notes=(*fit.notes, *_doubts(consensus, gap)),
        draws=pack_draws(
            [draw.parent for draw in draws], [draw.time for draw in draws], model.rows_of(whole.leaf_names)
        ),
        growth=fit.growth.assign(sampled=_unthinned(fit, model, thinned)),
    )


def date_topology(model: Model, forest: Tree, seed: int, effort: int, executor: Executor | None = None) -> Fit:
    """Times for a forest of the model's cells. A polytomy gets that of its first split, over the ways to resolve it."""
    characters, chain, stands_for = first_chain(model, forest, 1.0)
    dating = _DATE * 2
    with stage("Dating the tree") as progress:
        run = Run(characters, chain.pinned(stands_for), seed, effort, executor, progress, _WARM_UP_GIVEN + dating)
        run.through(_WARM_UP_GIVEN)
        fit, draws = dated(run, dating, forest)
    rows = model.rows_of(forest.leaf_names)
    return replace(fit, draws=pack_draws([draw.parent for draw in draws], [draw.time for draw in draws], rows))


def _sampled(run: Run, tally: Tally) -> tuple[Consensus, float, list[Draw]]:
    """Draw until the chains agree. Returns their consensus, how far they differ, and a few of the last draws."""
    to_keep = set(spread_over(run.count(_SAMPLE), len(run.characters.codes)).tolist())
    cells = len(run.characters.codes)
    for _ in range(int(np.clip(_PATIENCE // cells, _FEWEST_BATCHES, _MOST_BATCHES))):
        kept = []
        for position, draw in enumerate(run.draws(_SAMPLE)):
            tally.add(draw)
            if position in to_keep:
                kept.append(draw)
        consensus = tally.best()
        gaps = np.ptp(consensus.support[:, _open_to_doubt(consensus.forest)], axis=0)
        gap = float(gaps.mean()) if len(gaps) else 0.0
        if gap <= _MOST_GAP:
            break
    return consensus, gap, kept


def _polished(run: Run, tally: Tally, consensus: Consensus) -> Consensus:
    """The consensus, with the parts on which the draws hardly ever agree rearranged to the greatest likelihood.

    There the best support is only the luck of the draws, and a tree built on it needs needless mutations.
    """
    open_to_doubt = _open_to_doubt(consensus.forest)
    by_luck = open_to_doubt & (consensus.support.mean(axis=0) < _LUCK)
    if by_luck.sum() <= _MUCH_LUCK * open_to_doubt.sum():
        return consensus
    chain = _set_to(run, consensus.forest, by_luck)[0][0]
    for plan in _POLISH:
        chain, draws = advance(run.characters, plan, chain)
    tally.add(draws[-1])
    return tally.best(last_only=True)


def _without_guesses(run: Run, consensus: Consensus) -> tuple[Tree, Floats]:
    """The forest of the clades for which the barcodes speak, and its support. The chains are pinned to it."""
    characters = run.characters
    binary = consensus.forest
    run.chains, number = _set_to(run, binary, np.zeros(len(binary.parent), bool))
    run.through(_SETTLE)
    found = [counted_mutations(characters, forest_of(characters, chain)).branch_found for chain in run.chains]

    support = consensus.support.mean(axis=0)
    open_to_doubt = _open_to_doubt(binary)
    # A clade lowers the expected Robinson-Foulds distance if its support is above half the tree's mean.
    least = max(support[open_to_doubt].sum() / max(open_to_doubt.sum(), 1) / 2, _LEAST_SUPPORT)
    is_likely = (support > least) & ~consensus.parts_identical
    # One doubtful cell takes all support from a clade that is otherwise plain, so a mutation of its own is enough.
    first, stop = binary.leaf_ranges
    is_marked = (np.mean(found, axis=0)[number] >= _MARKED) & (stop - first >= _LARGE)
    guessed = open_to_doubt & ~is_likely & ~is_marked

    stands_for = _merged(binary, guessed)
    run.chains = [chain.pinned(stands_for[chain.group]) for chain in run.chains]
    names = np.full(len(number), "", dtype=object)
    names[binary.leaves] = characters.model.cell_names[binary.names[binary.leaves].astype(np.intp)]
    kept = np.flatnonzero(~guessed)
    parent = np.append(-1, stands_for[binary.parent[kept[1:]]]).astype(np.int32)
    return Tree(parent, binary.time[kept], names[kept]), support[kept]


def _set_to(run: Run, binary: Tree, free: Bools) -> tuple[list[Chain], Ints]:
    """The run's chains at a consensus, of which only the `free` clades may change; and each node's number there."""
    links, time, number = layout(run.characters, binary, binary.names[binary.leaves].astype(np.intp), 0.002)
    stands_for = np.zeros(len(links), np.intp)
    stands_for[number[1:]] = _merged(binary, free)[1:]
    return [replace(chain, links=links, time=time).pinned(stands_for) for chain in run.chains], number


def _merged(forest: Tree, merged: Bools) -> Ints:
    """Each node's number once the `merged` ones have become part of their parents."""
    number = np.cumsum(~merged) - 1
    for node in np.flatnonzero(merged).tolist():
        number[node] = number[forest.parent[node]]
    return number


def _open_to_doubt(forest: Tree) -> Bools:
    """The nodes that are neither a cell, nor a whole clone, nor the root that joins the clones."""
    return ~forest.is_leaf & (forest.parent > 0)


def _doubts(consensus: Consensus, gap: float) -> list[Note]:
    notes = []
    supports = consensus.support[:, _open_to_doubt(consensus.forest)]
    if supports.size and supports.mean() < _WEAK:
        text = f"The barcodes resolve little: a fully resolved tree has a mean support of {supports.mean():.2f}"
        notes.append(caution("weak_tree", f"{text}, so most clades are guesses."))
    if gap > _MOST_GAP:
        text = f"Not converged: two chains' supports for a clade differ by {gap:.2f} on average. Raise effort."
        notes.append(caution(NOT_CONVERGED, text))
    return notes


def _unthinned(fit: Fit, model: Model, thinned: Model) -> Floats:
    """Each clone's share of sampled cells, counting those that did not take part."""
    if model.sampled is not None:
        return np.full(len(fit.growth), model.sampled)
    return np.minimum(fit.growth["sampled"] * np.bincount(model.clone) / np.bincount(thinned.clone), 1)
