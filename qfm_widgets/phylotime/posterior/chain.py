"""The state of one Markov chain over forests of time-scaled trees, and the arrays that the kernels make of it."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import Bools, Floats, Ints
from ...tree.tree import preorder
from . import likelihood
from .characters import Characters
from .cycle import Cycle
from .editing import survival
from .likelihood import ALLELE, BELOW, MISREAD, PARENT, READ
from .moves import Forest
from .simd import WIDTH

_NOVEL = 0.2  # the share of misreadings that make an allele of their own
_CELLS_AT_ONCE = 2048  # keeps the working arrays small beside those of a large forest


@dataclass(frozen=True)
class Chain:
    """A forest in the layout of `likelihood`, and the parameters that go with it."""

    links: Ints  # (node, 3)
    time: Floats  # (node,)
    group: Ints  # (node,): a clade may move only among the nodes of its parent's group; -1 for cells and founders
    rates: Floats  # (character,): mutations in the experiment
    priors: Floats  # (state of the model,)
    pace: Floats  # (step,): the rate of editing, relative to its mean
    cycles: tuple[Cycle, ...]  # for each size class
    dropout: Floats  # (cell,)
    misread: Bools  # (cell, slot): the entries now taken for errors of reading
    error_rate: float = 0.01
    stray_rate: float = 0.01  # the share of cells whose whole barcode is that of a cell of another clone
    key: tuple[int, ...] = ()  # the seed, the chain and the round
    evidence: Floats | None = None  # the mutations that set the length of each epoch, if the mutations set the clock

    def pinned(self, stands_for: Ints) -> "Chain":
        """A chain that can only rearrange nodes that stand for the same polytomy."""
        return replace(self, group=np.where(self.group < 0, -1, stands_for).astype(np.int32))

    @property
    def order(self) -> Ints:
        return forest_order(self.links[:, PARENT])

    @property
    def branches(self) -> Ints:
        """The nodes that have a branch above them: all but the founders."""
        return np.flatnonzero(self.links[:, PARENT] >= 0)


def forest_order(parent: Ints) -> Ints:
    """The nodes that a founder reaches, in preorder."""
    joined = np.append(np.where(parent < 0, len(parent), parent), -1)
    return preorder(joined.astype(np.int32))[1:]


def forest_of(characters: Characters, chain: Chain) -> Forest:
    """The kernels' arrays, filled in. They share `links` and `time` with the chain."""
    cells, slots = characters.codes.shape
    readings = np.zeros((cells + 1, slots // WIDTH, 2, WIDTH), np.float32)
    state = np.zeros((2 * cells, slots // WIDTH, likelihood.FIELDS, WIDTH), np.float32)
    labels = np.append(allele_labels(characters, chain.priors), np.float32(1))
    for start in range(0, cells, _CELLS_AT_ONCE):
        rows = slice(start, min(start + _CELLS_AT_ONCE, cells))
        _fill_cells(characters, chain, labels, rows, readings, state)

    by_character = survival(characters, chain.rates, chain.pace).astype(np.float32)
    survivals = np.ascontiguousarray(by_character[:, characters.in_slot].swapaxes(0, 1))
    clone = np.tile(characters.clone, 2)
    stray_odds = chain.stray_rate / (1 - chain.stray_rate) * np.append(characters.share_elsewhere, 0)
    forest = Forest(
        links=chain.links,
        time=chain.time,
        state=state,
        readings=readings,
        survivals=survivals.reshape(*survivals.shape[:2], -1, WIDTH),
        panel=np.tile(characters.panel, 2),
        branch_priors=np.array([cycle.branch_prior for cycle in chain.cycles]),
        size_class=characters.size_class[clone],
        founder=characters.founders[clone],
        stray=np.log2(stray_odds + 1e-300),
    )
    refill(forest)
    return forest


def _fill_cells(
    characters: Characters, chain: Chain, labels: Floats, rows: slice, readings: Floats, state: Floats
) -> None:
    """Fill in some cells' rows of `readings` and `state`. `labels` (code,) is the ALLELE that stands for a code."""
    codes = characters.codes[rows]
    share = characters.share[rows]
    in_blocks = (len(codes), -1, WIDTH)
    allele = labels[codes]

    # A misread entry takes another cell's state, or a new allele.
    novel = np.where((codes > 0) & (share > 0), allele, 0)
    errors = ((1 - _NOVEL) * share + _NOVEL * novel) * (chain.error_rate / (1 - chain.error_rate))
    readings[rows, :, READ] = allele.reshape(in_blocks)
    readings[rows, :, MISREAD] = errors.reshape(in_blocks)

    below = (codes <= 0).astype(np.float32)
    below[chain.misread[rows]] = 1
    allele[chain.misread[rows]] = 1
    if characters.maybe_dropout:
        below = np.where(characters.is_silencing[rows] & (codes > 0), chain.dropout[rows, None], below)
    state[rows, :, BELOW] = below.reshape(in_blocks)
    state[rows, :, ALLELE] = allele.reshape(in_blocks)


def refill(forest: Forest) -> None:
    """Bring every node's UNMUTATED up to date."""
    order = forest_order(forest.links[:, PARENT])
    likelihood.fill(forest.state, forest.survivals, forest.panel, forest.links, forest.time, order)


def node_field(state: Floats, field: int) -> Floats:
    """One field of `state`, over (node, slot)."""
    return state[:, :, field].reshape(len(state), -1)


def allele_labels(characters: Characters, priors: Floats) -> Floats:
    """Each allele's probability, lowered by the least steps of float32 that set a site's alleles apart, and below 1."""
    probabilities = np.where(characters.state > 0, priors[characters.state], 1)
    bits = np.clip(probabilities, 1e-9, 1 - 1e-6).astype(np.float32).view(np.int32)
    keys = characters.character.astype(np.int64) << 32 | bits
    order = np.argsort(-keys, kind="stable")
    steps = np.arange(len(keys))
    keys[order] = np.minimum.accumulate(keys[order] + steps) - steps
    labels = keys.astype(np.int32).view(np.float32)
    labels[0] = 0
    return labels
