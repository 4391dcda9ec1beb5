"""The default method: sample whole trees, summarise them in one, and date that."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...core import NOT_CONVERGED, caution, remark, run_tasks, stage, stream
from ...tree import Tree
from ..draws import pack_draws, spread_over
from ..model import Fit, Model
from ..pairwise.upgma import pair_time_tree
from .chain import Chain, Draw, Round, advance, stretched
from .characters import Characters
from .consensus import Tally
from .moves import PARENT
from .start import first_chain, layout

START_CELLS = 3_000  # the first tree is the paper's on at most this many cells; the others are added one by one

_CHAINS = 2
_MOST_GAP = 0.1  # between the two chains' supports, on average, once they have converged
_MOST_BATCHES = 3
_MANY_ERRORS = 0.015  # above the first guess, at which the estimate stays where the barcodes say little
_WEAK = 0.4
_WIDER = 1.25  # short chains and a prior blind to the cell cycle left 90% intervals covering 80% in simulations

PROOFREAD = Round(2, 20.0, 0, refit=False, moving="cells")  # misreadings must go before they mislead other moves
_PLACE = Round(1, 30.0, 0, refit=False, moving="new cells")
_WARM_UP = (replace(PROOFREAD, refit=True), *[Round(1, 35.0, 3)] * 3, *[Round(2, 20.0, 3)] * 3)
_SAMPLE = (Round(5, 14.0, 2), Round(5, 14.0, 2, refit=False)) * 2
_SETTLE = (PROOFREAD, Round(1, 0.0, 8))
_WARM_UP_GIVEN = (PROOFREAD, *[Round(2, 20.0, 8)] * 10)
_DATE = (Round(16, 0.0, 3), Round(16, 0.0, 3), Round(16, 0.0, 3, refit=False))


def refine(
    model: Model,
    seed: int,
    effort: int,
    executor: Executor | None = None,
    offer: Callable[[Callable[[], Fit]], None] = lambda make: None,
    start_cells: int = START_CELLS,
) -> Fit:
    """The best-supported tree, dated. The model's cells are in no meaningful order; `offer` gets the first tree."""
    cells = len(model.states)
    with stage("Refining the tree") as progress:
        start = pair_time_tree(model.of_cells(slice(start_cells)), executor)
        characters, chain, _ = first_chain(model, start, 0.05)
        if cells > start_cells:
            chain = advance(characters, PROOFREAD, replace(chain, key=(seed, _CHAINS, 0)))[0]
            chain = advance(characters, _PLACE, chain)[0]
        offer(lambda: Fit(_tree_of(model, chain) if cells > start_cells else start, model))
        run = _Run(characters, chain, seed, effort, executor, progress, _WARM_UP + _SAMPLE + _SETTLE + _DATE)
        run.through(_WARM_UP)
        tally = Tally(cells)
        for _ in range(_MOST_BATCHES):
            kept = []
            for number, draw, keep in run.marked_draws(_SAMPLE):
                tally.add(number, draw)
                if keep:
                    kept.append(draw)
            tree, support = tally.best_tree()
            gap = float(np.ptp(support[:, ~tree.is_leaf], axis=0).mean())
            if gap <= _MOST_GAP:
                break
        rows = tree.names[tree.leaves].astype(np.intp)
        links, time, numbers = layout(tree, rows, cells, 0.002)
        run.chains = [replace(chain, links=links, time=time).pinned(np.argsort(numbers)) for chain in run.chains]
        run.through(_SETTLE)
        names = np.full(len(numbers), "", dtype=object)
        names[tree.leaves] = model.cell_names[rows]
        fit = run.dated(_DATE, replace(tree, names=names), np.argsort(numbers), model, kept)
    notes, usual = fit.notes, support[:, ~tree.is_leaf].mean()
    if usual < _WEAK:
        notes += (
            caution(
                "weak_tree",
                f"The barcodes resolve little: the mean support is {usual:.2f}, so most clades are guesses.",
            ),
        )
    if gap > _MOST_GAP:
        notes += (
            caution(
                NOT_CONVERGED,
                f"Not converged: two chains' supports for a clade differ by {gap:.2f} on average. Raise effort.",
            ),
        )
    return replace(fit, nodes={"support": support.mean(axis=0), **fit.nodes}, notes=notes)


def date_topology(model: Model, tree: Tree, seed: int, effort: int, executor: Executor | None = None) -> Fit:
    """Times for a tree of the model's cells. A polytomy gets that of its first split, over the ways to resolve it."""
    characters, chain, stands_for = first_chain(model, tree, 1.0)
    chain = chain.pinned(stands_for)
    dating = tuple(replace(plan, reach=14.0) for plan in _DATE)
    with stage("Dating the tree") as progress:
        run = _Run(characters, chain, seed, effort, executor, progress, _WARM_UP_GIVEN + dating)
        run.through(_WARM_UP_GIVEN)
        return run.dated(dating, tree, stands_for, model)


@dataclass
class _Run:
    """Independent chains from one start, advanced side by side."""

    characters: Characters
    start: Chain
    seed: int
    effort: int
    executor: Executor | None
    progress: Callable[[float], None]
    planned: Sequence[Round]

    def __post_init__(self) -> None:
        self.chains = [replace(self.start, key=(self.seed, number, 0)) for number in range(_CHAINS)]
        self._done = 0.0
        self._longer = min(max(800 // len(self.characters.codes), 1), 4)  # small trees can afford finer supports

    def draws(self, rounds: Sequence[Round]) -> Iterator[tuple[int, Draw]]:
        for plan in [plan for plan in rounds for _ in range(self.effort)]:
            step = partial(advance, self.characters, replace(plan, sweeps=plan.sweeps * self._longer))
            outputs = run_tasks(step, self.chains, label="Sampling trees", executor=self.executor)
            self.chains = [chain for chain, _ in outputs]
            self._done += plan.cost / sum(other.cost for other in self.planned) / self.effort
            self.progress(min(self._done, 1.0))
            yield from ((number, draw) for number, (_, draws) in enumerate(outputs) for draw in draws)

    def marked_draws(self, rounds: Sequence[Round]) -> Iterator[tuple[int, Draw, bool]]:
        """As `draws`, with whether each is one of the few that the result keeps."""
        count = sum(plan.sweeps for plan in rounds) * self._longer * self.effort * _CHAINS
        chosen = set(spread_over(count, len(self.characters.codes)).tolist())
        for position, (number, draw) in enumerate(self.draws(rounds)):
            yield number, draw, position in chosen

    def through(self, rounds: Sequence[Round]) -> None:
        for _ in self.draws(rounds):
            pass

    def dated(
        self, rounds: Sequence[Round], tree: Tree, stands_for: NDArray[np.intp], model: Model, kept: Sequence[Draw] = ()
    ) -> Fit:
        """The tree with each node's mean time and 90% interval. `stands_for` maps the chains' nodes to the tree's."""
        order = np.argsort(stands_for, kind="stable")
        firsts = np.searchsorted(stands_for[order], np.arange(len(tree.parent)))
        rows, own = [], []
        for _, (links, time), keep in self.marked_draws(rounds):
            rows.append(np.minimum.reduceat(time[order], firsts))
            if keep:
                own.append((links, time))
        times = np.array(rows)
        kept = kept or own
        founder = len(stands_for)
        parents = [np.where(links[:-1, PARENT] == founder, -1, links[:-1, PARENT]) for links, _ in kept]
        kept_times = [time[:-1].copy() for _, time in kept]
        mean, evidence = times.mean(axis=0), self.chains[0].evidence
        if evidence is not None:  # the chains hold the clock at its estimate, so its error is added here
            rng = stream(self.seed, _CHAINS + 1)
            for time in [*times, *kept_times]:
                time[:] = stretched(time, rng.gamma(evidence) / evidence)[0]
        low, high = np.clip(mean + _WIDER * (np.quantile(times, [0.05, 0.95], axis=0) - mean), 0, 1)
        characters, priors = self.characters, model.priors.copy()
        seen = characters.state > 0
        priors[characters.state[seen]] = np.mean([chain.priors[seen] for chain in self.chains], axis=0)
        rates, silencing = np.split(np.mean([chain.rates for chain in self.chains], axis=0), [characters.n_sites])
        inherited = remark(
            "silencing", "Related cells lack the same sites, so missing entries were fitted as silencing and dropout."
        )
        errors = np.mean([chain.error_rate for chain in self.chains])
        misread = remark(
            "misread", f"About {100 * errors:.2g}% of the entries look misread, and were given little weight."
        )
        return Fit(
            replace(tree, time=mean),
            replace(model, rates=np.where(model.rate_given, model.rates, rates), priors=priors),
            {"time_low": np.minimum(low, mean), "time_high": np.maximum(high, mean)},
            (inherited,) * (characters.maybe_dropout and len(silencing) > 0)
            + (misread,) * int(errors > max(_MANY_ERRORS, 50 / model.states.size)),
            pack_draws(parents, kept_times, model.rows_of(tree.leaf_names)),
        )


def _tree_of(model: Model, chain: Chain) -> Tree:
    cells = len(model.states)
    parent = np.where(chain.links[:-1, PARENT] == 2 * cells - 1, -1, chain.links[:-1, PARENT])
    return Tree.build(parent, chain.time[:-1], np.append(model.cell_names, np.full(cells - 1, "", dtype=object)))
