"""Chains advanced in short rounds that any executor can run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from ...core import Floats, Ints, checkpoint, run_tasks, stream
from . import moves
from .chain import Chain, forest_of, node_field
from .characters import Characters
from .likelihood import ALLELE, PARENT
from .parameters import refitted, with_cycles
from .simd import WIDTH

CHAINS = 2

_CHUNK = 8192  # clades between two chances to cancel
# In a sparse sample, each cell type branches at a pace of its own, and one prior for all would draw their times
# together. So half the times are drawn with the prior raised to this power, which was chosen on simulations.
_HEDGE = 0.5
_TAPE_WEIGHT = 0.8  # the sites of a tape are multiplied as if independent, which counts some evidence twice
_CHEAP = 30_000  # cells x blocks x depth; a smaller forest can afford more sweeps, and so finer supports
_MOST_LONGER = 6
_FEWEST_BLOCKS = 4  # fewer sites save nothing in a large tree, since each search then goes further
_MANY_CLONES = 20
_MOST_LONGER_CLONES = 14  # small clones with few sites mix slowly: a cell can only move where the cycle has room
_CHEAP_CLONES = 55_000


@dataclass(frozen=True)
class Round:
    """Each sweep regrafts every clade within `reach`, if that is not 0, then makes `draws` draws of all the times."""

    sweeps: int
    reach: float  # in bits of likelihood below the best place
    retimes: int  # passes over the times for each draw
    draws: int = 1
    refit: bool = True  # whether to end with a step on the parameters
    settled: bool = True  # whether the tree is good enough to show how regular the cell cycle is
    hedged: bool = False  # see `_HEDGE`
    sharpness: float = 1.0  # see `moves.regraft`
    moving: Literal["clades", "cells", "new cells"] = "clades"

    @property
    def cost(self) -> float:
        return self.sweeps * (self.reach + self.retimes * self.draws)


PROOFREAD = Round(2, 20.0, 0, refit=False, settled=False, moving="cells")  # before misreadings mislead other moves


class Draw(NamedTuple):
    chain: int
    parent: Ints  # (node,), -1 for a founder
    time: Floats  # (node,)


def advance(characters: Characters, plan: Round, chain: Chain) -> tuple[Chain, list[Draw]]:
    """The chain after one round, and its draws."""
    seed, number, done = chain.key
    rng = stream(seed, number, done)
    chain = replace(chain, links=chain.links.copy(), time=chain.time.copy(), key=(seed, number, done + 1))
    forest = forest_of(characters, chain)
    if plan.hedged:
        for branch_prior, cycle in zip(forest.branch_priors, chain.cycles, strict=True):
            branch_prior *= 1 if cycle.is_clock else _HEDGE
    clades = _movable(chain, plan)
    sharpness = plan.sharpness * (_TAPE_WEIGHT if characters.tape_position.any() else 1.0)
    draws = []
    for _ in range(plan.sweeps):
        for start in range(0, len(clades), _CHUNK):
            checkpoint()
            moves.regraft(forest, chain.group, clades[start : start + _CHUNK], plan.reach, sharpness, rng)
        parent = chain.links[:, PARENT].copy()
        for _ in range(plan.draws):
            for _ in range(plan.retimes):
                checkpoint()
                moves.retime(forest, characters.founders, rng)
            draws.append(Draw(number, parent, chain.time.astype(np.float32)))
    unread = node_field(forest.state[: len(characters.codes)], ALLELE) == 1
    chain = replace(chain, misread=unread & (characters.share > 0))
    if plan.refit:
        chain = with_cycles(characters, refitted(characters, chain, forest), rng, plan.settled)
    return chain, draws


def _movable(chain: Chain, plan: Round) -> Ints:
    """The nodes to regraft. Neighbours follow each other, which suits the processor's cache."""
    cells = len(chain.links) // 2
    parent = chain.links[:, PARENT]
    if plan.moving == "new cells":
        return np.flatnonzero(parent[:cells] == np.arange(cells)).astype(np.int32)
    order = chain.order
    if plan.reach == 0:
        return order[:0]
    if plan.moving == "cells":
        return order[order < cells]
    in_polytomy = (np.bincount(chain.group + 1)[chain.group + 1] > 1) & (chain.group >= 0)
    movable = (in_polytomy | in_polytomy[parent] | (np.arange(2 * cells) < cells)) & (parent >= 0)
    return order[movable[order]]


@dataclass
class Run:
    """Independent chains from one start, advanced side by side."""

    characters: Characters
    start: Chain
    seed: int
    effort: int
    executor: Executor | None
    progress: Callable[[float], None]
    planned: Sequence[Round]

    def __post_init__(self) -> None:
        self.chains = [replace(self.start, key=(self.seed, number, 0)) for number in range(CHAINS)]
        self._done = 0.0
        sizes = self.characters.clone_sizes
        steps = sizes @ np.log2(sizes + 1)
        blocks = self.characters.codes.shape[1] // WIDTH
        if len(sizes) >= _MANY_CLONES:
            longer = min(_CHEAP_CLONES // (steps * blocks), _MOST_LONGER_CLONES)
        else:
            longer = min(_CHEAP // (steps * max(blocks, _FEWEST_BLOCKS)), _MOST_LONGER)
        self._longer = max(int(longer), 1)

    def count(self, rounds: Sequence[Round]) -> int:
        """How many draws the rounds will give."""
        return sum(plan.sweeps * plan.draws for plan in rounds) * self._longer * self.effort * CHAINS

    def draws(self, rounds: Sequence[Round]) -> Iterator[Draw]:
        for plan in rounds:
            step = partial(advance, self.characters, replace(plan, sweeps=plan.sweeps * self._longer))
            for _ in range(self.effort):
                outputs = run_tasks(step, self.chains, label="Sampling trees", executor=self.executor)
                self.chains = [chain for chain, _ in outputs]
                self._done += plan.cost / sum(other.cost for other in self.planned) / self.effort
                self.progress(min(self._done, 1.0))
                for _, draws in outputs:
                    yield from draws

    def through(self, rounds: Sequence[Round]) -> None:
        for _ in self.draws(rounds):
            pass
