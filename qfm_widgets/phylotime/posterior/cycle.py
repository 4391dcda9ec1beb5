"""The prior of a tree: cells take a cycle to divide, and a division shows only if both daughters have sampled heirs.

A lineage that was born at time s splits at time t with the hazard `visible(t) * ready(t - s)`. `ready` follows from
the cell cycle: it is near 0 in a newborn cell and peaks after each whole cycle. `visible` is the chance that a
division shows. It follows from the share of cells sampled, times a factor for each epoch that is learnt from the
tree, because real experiments sample some cell types more deeply than others.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import gammaincc, gammaln, softmax

from ...core import Floats, Ints

BINS = 128

_CYCLES = np.geomspace(1 / 50, 0.8, 64)  # mean lengths, as shares of the experiment
_VARIATIONS = np.array([0.15, 0.25, 0.4, 0.65, 1.0])  # coefficients of variation; at 1, cells divide at random
_KEPT = 0.9  # the share of divisions of which both daughters stay alive and in view
_UNRULY = 0.02  # a floor under `ready`, relative to its mean: no branch is too short to be possible
_WELL_SAMPLED = 0.5
_REGULAR = 0.4
_EPOCHS = 16
_TRUST = 0.7  # imagined divisions in each epoch that agree with even sampling
_TRUST_IF_SEEN = 2.0  # more of them, times the odds that a division shows
_ROOM = 0.05  # those odds are at most the inverse of this
_USUAL_VARIATION = 0.25  # as in the filmed colonies
_STRAGGLERS = 0.15  # a floor under `visible`, in divisions for each lineage over the whole experiment

_MIDDLES = (np.arange(BINS) + 0.5) / BINS
_START, _AGE = np.indices((BINS, BINS))
_BEFORE_SAMPLING = _START + _AGE < BINS
_TIME = np.minimum(_START + _AGE, BINS - 1)


@dataclass(frozen=True)
class Cycle:
    """The fitted growth of clones of about one size."""

    length: float  # the mean cell cycle, as a share of the experiment
    variation: float  # its coefficient of variation
    sampled: float  # the share of living cells
    # (start + 1, length + 1) in BINS: the binary logarithm of a branch's density. The last row is for the founder's
    # branch, and the last column for one that ends in a sampled cell.
    branch_prior: Floats

    @property
    def is_clock(self) -> bool:
        """Whether the divisions are regular enough, and enough of them show, to time the editing against."""
        return self.sampled >= _WELL_SAMPLED and self.variation <= _REGULAR


FLAT = Cycle(np.nan, np.nan, 0.0, np.zeros((BINS + 1, BINS + 1), np.float32))


def fitted_cycle(
    starts: Floats, ends: Floats, clone_size: float, sampled: float | None, rng: np.random.Generator, settled: bool
) -> Cycle:
    """A draw of the cycle, given the branches (`starts`, `ends`) of trees that have `clone_size` cells on average.

    A first tree has many short branches only because nothing forbade them, and a chain that fitted them would keep
    them. So the sampled share comes from the growth in the number of lineages alone, and until the tree has `settled`
    the cycle has its usual variation. From there the barcodes can still show that cells divide at random.
    """
    is_stem = starts == 0
    divisions, exposure = _life_table(starts[~is_stem], ends[~is_stem])
    ready, growth = _candidates()
    at_risk = exposure @ ready
    lengths, variations = (values.ravel() for values in np.meshgrid(_CYCLES, _VARIATIONS, indexing="ij"))
    shares = np.minimum(clone_size * np.exp(-growth), 1) if sampled is None else np.full(len(growth), sampled)

    def drawn(candidates: Ints) -> int:
        visible = _visible(shares[candidates], candidates)
        scores = _log_likelihoods(divisions, at_risk[:, candidates], visible, candidates)
        return int(rng.choice(candidates, p=softmax(scores)))

    if sampled is None:
        shares[:] = shares[drawn(np.flatnonzero(variations == 1))]
    chosen = drawn(np.arange(len(growth)) if settled else np.flatnonzero(variations == _USUAL_VARIATION))

    visible = _visible(shares[[chosen]], np.array([chosen]))[:, 0]
    width = BINS / _EPOCHS
    found = gaussian_filter1d(divisions.sum(axis=1), 0.6 * width) * width
    expected = gaussian_filter1d(at_risk[:, chosen] * visible, 0.6 * width) * width
    factor = (found + _trust(visible)) / (expected + _trust(visible))
    usual_stem = (ends[is_stem].sum() + lengths[chosen]) / (is_stem.sum() + 1)
    floor = _STRAGGLERS / ready[:, chosen].mean()
    table = _branch_prior(visible * factor + floor, ready[:, chosen], usual_stem)
    return Cycle(float(lengths[chosen]), float(variations[chosen]), float(shares[chosen]), table)


def _log_likelihoods(divisions: Floats, at_risk: Floats, visible: Floats, candidates: Ints) -> Floats:
    """Of the `candidates`. Each epoch's factor has a gamma prior, and is integrated out."""
    by_time = divisions.sum(axis=1)
    in_epochs = (_EPOCHS, -1, len(candidates))
    expected = (at_risk * visible).reshape(in_epochs).sum(axis=1)
    shape = _trust(visible).reshape(in_epochs).mean(axis=1)
    seen = by_time.reshape(_EPOCHS, -1).sum(axis=1)[:, None] + shape
    epochs = gammaln(seen) - gammaln(shape) + shape * np.log(shape) - seen * np.log(expected + shape)
    return by_time @ np.log(visible) + (divisions.sum(axis=0) @ _log_ready())[candidates] + epochs.sum(axis=0)


def _trust(visible: Floats) -> Floats:
    """Imagined divisions that agree with even sampling: more where all divisions show, and sampling cannot matter."""
    return _TRUST + _TRUST_IF_SEEN * visible / np.maximum(1 - visible, _ROOM)


def _life_table(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Over (time, age) in BINS: the number of divisions, and the time that lineages spent there."""
    start = np.minimum(starts * BINS, BINS - 1).astype(np.intp)
    length = np.minimum((ends - starts) * BINS, BINS - 1).astype(np.intp)
    last = start * BINS + np.minimum(length, BINS - 1 - start)
    ended = np.bincount(last, minlength=BINS**2).reshape(BINS, BINS)
    divided = np.bincount(last[ends < 1], minlength=BINS**2).reshape(BINS, BINS)
    lived = (np.cumsum(ended[:, ::-1], axis=1)[:, ::-1] - ended / 2) / BINS
    tables = np.zeros((2, BINS, BINS))
    for table, by_start in zip(tables, (divided, lived), strict=True):
        table[_TIME[_BEFORE_SAMPLING], _AGE[_BEFORE_SAMPLING]] = by_start[_BEFORE_SAMPLING]
    return tables[0], tables[1]


@cache
def _candidates() -> tuple[Floats, Floats]:
    """For each cycle length and variation: `ready` (age, candidate), and the rate at which a clone grows."""
    ages = np.linspace(0, 8, 401)  # in cycles; later, the hazard stays at its mean
    number = np.arange(1, 40)[:, None]
    ready = np.empty((BINS, len(_CYCLES), len(_VARIATIONS)))
    for column, variation in enumerate(_VARIATIONS):
        # Cycles have a gamma distribution, and the first division that shows is the `number`th.
        waiting = _KEPT * (1 - _KEPT) ** (number - 1) * gammaincc(number / variation**2, ages / variation**2)
        hazard = -np.log(waiting.sum(axis=0))
        mean = hazard[-1] / ages[-1]
        edges = np.arange(BINS + 1)[:, None] / BINS / _CYCLES
        total = np.interp(edges, ages, hazard) + mean * np.maximum(edges - ages[-1], 0) + _UNRULY * mean * edges
        ready[:, :, column] = np.diff(total, axis=0) * BINS
    growth = ((1 + _KEPT) ** _VARIATIONS**2 - 1) / _VARIATIONS**2 / _CYCLES[:, None]
    return ready.reshape(BINS, -1), growth.ravel()


@cache
def _log_ready() -> Floats:
    return np.log(_candidates()[0])


def _visible(sampled: Floats, candidates: Ints) -> Floats:
    """Over (time, candidate): the factor on `ready` under even sampling, which is 1 while every division shows."""
    ready, growth = _candidates()
    heirs = np.exp(np.outer(1 - _MIDDLES, growth[candidates]))
    has_sampled_heir = -np.expm1(heirs * np.log1p(-np.minimum(sampled, 1 - 1e-9)))
    shows = _KEPT * has_sampled_heir / (2 - has_sampled_heir)
    return np.log1p(-shows) / np.log1p(-_KEPT) + _STRAGGLERS / ready.mean(axis=0)[candidates]


def _branch_prior(visible: Floats, ready: Floats, usual_stem: float) -> Floats:
    hazard = visible[_TIME] * ready
    spent = hazard * _BEFORE_SAMPLING / BINS
    passed = np.cumsum(spent, axis=1) - spent / 2
    table = np.empty((BINS + 1, BINS + 1))
    table[:BINS, :BINS] = np.log(hazard) - passed
    table[:BINS, BINS] = -passed[np.arange(BINS), np.arange(BINS)[::-1]]
    # The founder's age is unknown, and so is whether the sampled cells go back to it.
    table[BINS] = -np.append(_MIDDLES, 1) / usual_stem
    return (table / np.log(2)).astype(np.float32)
