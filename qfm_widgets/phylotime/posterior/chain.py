"""One Markov chain over time-scaled trees, advanced in short rounds that any executor can run."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ...core import checkpoint, stream
from ...tree.tree import preorder
from . import moves
from .characters import Characters
from .moves import ALLELE, BELOW, PARENT, Doubles, Floats, Integers
from .simd import WIDTH

_FASTEST = 25.0  # mutations in the experiment; the chance of escaping more is lost in float32
_EPOCHS = np.linspace(0, 1, 11) ** 2
_STEADY = 4.0  # imagined mutations in each epoch that agree with the clock
_POOLED = 10  # imagined sites of each cell with the dropout of all cells
_TIME_BINS = 32
_LATE_SHARE = 0.15  # a floor under the density's late half, for the few well-sampled lineages that branch last
_NOVEL = 0.2  # the share of misreadings that make an allele of their own
_CHUNK = 8192  # clades between two chances to cancel
_SHRINK = 0.7  # imagined mutations at the mean rate, for sites that saturate within the first few lineages
_UNSEEN = 10  # at most this many imagined mutations make alleles that were not seen


@dataclass(frozen=True)
class Chain:
    """A tree in the layout of `moves`, and the parameters that go with it."""

    links: Integers
    time: Doubles
    group: Integers  # a clade may move only among the nodes of its parent's group; -1 for cells
    rates: Doubles  # over characters
    priors: Doubles  # over alleles
    dropout: Doubles  # over cells
    misread: NDArray[np.bool_]  # (cell, site): the entries now taken for errors of reading
    error_rate: float = 0.01
    key: tuple[int, ...] = ()  # the seed, the chain and the round
    evidence: Doubles | None = None  # the mutations that set the length of each of the _EPOCHS, if no rate is given

    def pinned(self, stands_for: NDArray[np.intp]) -> "Chain":
        """A chain that can only rearrange nodes that stand for the same polytomy."""
        return replace(self, group=np.where(self.group < 0, -1, np.append(stands_for, -1)).astype(np.int32))

    @property
    def order(self) -> Integers:
        return preorder(np.ascontiguousarray(self.links[:, PARENT]))


@dataclass(frozen=True)
class Round:
    """Each sweep regrafts every clade within `reach`, if that is not 0, then redraws all times `retimes` times."""

    sweeps: int
    reach: float
    retimes: int
    refit: bool = True  # whether to end with a step of expectation-maximisation on the parameters
    moving: Literal["clades", "cells", "new cells"] = "clades"

    @property
    def cost(self) -> float:
        return self.sweeps * (self.reach + self.retimes)


Draw = tuple[Integers, Doubles]  # links and times


def advance(characters: Characters, plan: Round, chain: Chain) -> tuple[Chain, list[Draw]]:
    """The chain after one round, and its tree after each sweep."""
    rng = stream(*chain.key)
    chain = replace(chain, links=chain.links.copy(), time=chain.time.copy(), key=(*chain.key[:-1], chain.key[-1] + 1))
    links, time, order, cells = chain.links, chain.time, chain.order, len(characters.codes)
    labels = unique_labels(chain.priors, characters.column)
    state, decay, reads = filled_state(characters, chain, labels)
    density = _time_density(time[order[order >= cells][1:]])
    clades = _movable(chain, order, plan)
    draws = []
    for _ in range(plan.sweeps):
        for start in range(0, len(clades), _CHUNK):
            checkpoint()
            chunk = clades[start : start + _CHUNK]
            moves.regraft(state, decay, reads, links, time, density, rng, chain.group, chunk, plan.reach)
        for _ in range(plan.retimes):
            checkpoint()
            moves.retime(state, decay, links, time, density, rng)
        draws.append((links.copy(), time.copy()))
    chain = replace(
        chain, misread=(node_field(state[:cells], ALLELE)[:, : characters.n_sites] == 1) & (characters.share > 0)
    )
    if plan.refit:
        moves.fill(state, decay, reads, links, time, chain.order)
        chain = _refitted(characters, chain, state, labels)
    return chain, draws


def filled_state(characters: Characters, chain: Chain, labels: Floats) -> tuple[Floats, Floats, Floats]:
    """The arrays `state`, `decay` and `reads` of `moves`. Spare lanes are sites that no cell has read."""
    (cells, columns), sites = characters.codes.shape, characters.n_sites
    blocks = -(-columns // WIDTH)
    codes = np.pad(characters.codes, ((0, 0), (0, blocks * WIDTH - columns)), constant_values=-1)
    below, allele, errors = (
        (codes <= 0).astype(np.float32),
        np.append(labels, np.float32(1))[codes],
        np.zeros(codes.shape, np.float32),
    )
    # A misread entry takes another cell's state, or a new allele.
    errors[:, :sites] = (1 - _NOVEL) * characters.share + _NOVEL * allele[:, :sites] * (codes[:, :sites] > 0)
    reads = np.zeros((cells + 1, blocks, 2, WIDTH), np.float32)
    reads[:cells, :, moves.READ] = allele.reshape(cells, blocks, WIDTH)
    reads[:cells, :, moves.MISREAD] = errors.reshape(cells, blocks, WIDTH) * (chain.error_rate / (1 - chain.error_rate))
    below[:, :sites][chain.misread] = allele[:, :sites][chain.misread] = 1
    if characters.maybe_dropout:
        below[:, sites:] += (codes[:, sites:] > 0) * chain.dropout[:, None]
    state = np.zeros((2 * cells, blocks, moves.FIELDS, WIDTH), np.float32)
    state[:cells, :, BELOW], state[:cells, :, ALLELE] = (part.reshape(cells, blocks, WIDTH) for part in (below, allele))
    state[-1, :, moves.UNMUTATED] = 1
    decay = np.zeros((blocks, WIDTH), np.float32)
    decay.ravel()[:columns] = -np.minimum(chain.rates, _FASTEST) / np.log(2)
    moves.fill(state, decay, reads, chain.links, chain.time, chain.order)
    return state, decay, reads


def node_field(state: Floats, field: int) -> Floats:
    """One field of `state`, over (node, character)."""
    return state[:, :, field].reshape(len(state), -1)


def _movable(chain: Chain, order: Integers, plan: Round) -> Integers:
    """The nodes to regraft. Neighbours follow each other, which suits the processor's cache."""
    cells = len(chain.links) // 2
    if plan.moving == "new cells":
        return np.flatnonzero(chain.links[:cells, PARENT] == np.arange(cells)).astype(np.int32)
    crowded = (np.bincount(chain.group + 1)[chain.group + 1] > 1) & (chain.group >= 0)
    free = (crowded | crowded[chain.links[:, PARENT]]) & (plan.moving == "clades")
    return order[1:][(free[order[1:]] | (order[1:] < cells)) & (plan.reach > 0)]


def unique_labels(priors: Doubles, column: NDArray[np.intp]) -> Floats:
    """The probabilities, lowered by the least steps of float32 that set the alleles of a site apart, and below 1."""
    keys = _keys(column, np.clip(priors, 1e-9, 1 - 1e-6).astype(np.float32))
    order, steps = np.argsort(-keys, kind="stable"), np.arange(len(keys))
    keys[order] = np.minimum.accumulate(keys[order] + steps) - steps
    labels = keys.astype(np.int32).view(np.float32)
    labels[0] = 0
    return labels


def allele_numbers(characters: Characters, labels: Floats, column: NDArray[np.intp], found: Floats) -> NDArray[np.intp]:
    """The alleles behind the labels `found` in the given columns."""
    return pd.Index(_keys(characters.column, labels)).get_indexer(_keys(column, found))


def _keys(column: NDArray[np.intp], labels: Floats) -> NDArray[np.int64]:
    return column.astype(np.int64) << 32 | labels.view(np.int32)


def _time_density(times: Doubles) -> Doubles:
    """The prior of a node's time is learnt from the other nodes, so no pace of division is assumed."""
    counts = np.histogram(times, _TIME_BINS, (0, 1))[0].astype(float)
    stragglers = _LATE_SHARE * counts.mean() * (np.cumsum(counts) > len(times) / 2)
    return np.log2(gaussian_filter1d(counts, 2.0) + stragglers + 0.5)


def _refitted(characters: Characters, chain: Chain, state: Floats, labels: Floats) -> Chain:
    """Rates, allele probabilities, dropout and the clock, from the mutations that each branch is expected to carry."""
    (cells, columns), sites, parent = characters.codes.shape, characters.n_sites, chain.links[:-1, PARENT]
    unmutated, allele = (node_field(state, part)[:, :columns] for part in (moves.UNMUTATED, ALLELE))
    gains = unmutated[parent] - unmutated[:-1]
    node, column = np.nonzero((gains > 1e-4) & (allele[:-1] > 0) & (allele[:-1] < 1))
    gained, length = gains[node, column].astype(float), chain.time[:-1] - chain.time[parent]
    hazard = np.maximum(chain.rates[column] * length[node], 1e-4)
    waited = gained * length[node] * (1 / hazard - 1 / np.expm1(hazard))
    intact = (unmutated * (allele < 1))[:-1]  # a branch whose cells were all unread says nothing about the site
    exposure = length.astype(np.float32) @ intact + np.bincount(column, waited, columns)
    mutations = np.bincount(column, gained, columns)
    typical = np.concatenate([np.full(len(part), part.mean()) for part in np.split(chain.rates, [sites]) if len(part)])
    rates = np.where(characters.rate_given, chain.rates, (mutations + _SHRINK) / (exposure + _SHRINK / typical))

    origins = np.bincount(allele_numbers(characters, labels, column, allele[node, column]), gained, len(labels))
    unseen = np.minimum(np.bincount(characters.column[1:], minlength=columns), _UNSEEN)
    priors = np.maximum(origins, 1) / np.maximum(mutations + unseen, 1)[characters.column]

    active = unmutated[:cells, sites:]
    lost, chances = (active * (characters.codes[:, sites:] > 0)).sum(axis=1), active.sum(axis=1)
    chain = replace(
        chain,
        rates=rates,
        error_rate=min((chain.misread.sum() + 0.1) / (np.count_nonzero(characters.share) + 100), 0.3),
        priors=np.where(characters.prior_given, chain.priors, priors),
        dropout=(lost + _POOLED * (lost.sum() + 1) / (chances.sum() + 2)) / (chances + _POOLED),
    )
    if characters.rate_given.any():
        return chain
    expected = length * (intact @ rates.astype(np.float32)) + np.bincount(node, waited * rates[column], len(length))
    return _reclocked(chain, np.bincount(node, gained, len(length)), expected)


def _reclocked(chain: Chain, found: NDArray[Any], expected: Doubles) -> Chain:
    """Stretch each epoch by its ratio of mutations found to those expected, given for each branch.

    Later nodes with faster sites fit nearly as well as earlier nodes with slower ones: only the first few lineages
    tell them apart. Moves of single nodes would take thousands of sweeps to cross that ridge.
    """
    start = chain.time[chain.links[:-1, PARENT]]
    passed = np.clip((_EPOCHS[:, None] - start) / np.maximum(chain.time[:-1] - start, 1e-12), 0, 1)
    found, expected = (np.diff(passed @ counts) + _STEADY for counts in (found, expected))
    time, total = stretched(chain.time, found / expected)
    return replace(chain, time=time, rates=np.minimum(chain.rates * total, _FASTEST), evidence=expected)


def stretched(time: Doubles, factors: Doubles) -> tuple[Doubles, float]:
    """Times from 0 to 1 after each epoch is stretched by its factor, and by how much the whole was shrunk to fit."""
    knots = np.append(0, np.cumsum(np.diff(_EPOCHS) * factors))
    return np.interp(time, _EPOCHS, knots / knots[-1]), knots[-1]
