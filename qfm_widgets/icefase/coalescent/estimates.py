"""The default estimates: times from who joins whom, then sizes and biases from how fast lineages join."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...core import Bools, Floats
from ...tree import Tree
from ..ice import Assignment, Columns, not_before_parents, sister_shares
from .divisions import randomness
from .encounters import BINS, MIDDLES, Group, Timeline
from .growth import Growth, fit_growth
from .timing import Timing

LEVEL = 0.9
Z90 = 1.645
_OPEN_ENDED = np.log(10)  # chance gives a state that never commits a likelihood ratio of 10 at most one time in 10
_STEEPEST = np.log(2)  # a doubling in every step
_LARGEST_LOG_SIZE = 35.0  # 10^15 cells

# What the model misses. These were set on the development seeds of benchmarks/study_icefase.py, so that the errors
# centre on zero and 90% of them lie in the intervals. "Doubt" is `Noise.doubt_at`.
_EARLY_BIAS = 0.45  # of the doubt: the errors of draws pull clear commitments towards the root
_EARLY_IF_RANDOM = 0.4  # and by this much more if cells divide at random
_SHARED_DOUBT = 0.57  # of the doubt: the error that all the nodes of one state have in common
_DOUBT_IF_BARE = 2.0  # a bare tree shows only part of its doubt
_TIME_SD = 0.4  # in steps
_SIZE_FACTOR = 1.12
_SIZE_IF_RANDOM = 2.0  # cells that divide at random join faster, and so look fewer
_SIZE_SD = 0.1  # of the log size
_SIZE_DOUBT = 0.04  # more of that, for each step of doubt
_BIAS_OF_MODEL = 0.85  # of the growth model's own SD of a bias, which the counts of lineages improve on
_BIAS_DOUBT = 0.05  # SD of the logit of a bias, for each step of doubt


class Parting(NamedTuple):
    """When each state's fates part, in steps."""

    time: Floats
    earlier: Floats  # how much earlier the 90% interval reaches
    later: Floats
    lasting: Floats  # (state, bin): the probability that the state is there

    @classmethod
    def of(cls, topology: Tree, timing: Timing) -> "Parting":
        posterior = np.where(topology.is_leaf[:, None], 0, timing.posterior)
        time = np.where(topology.is_leaf, BINS, posterior @ (MIDDLES + 0.5))
        parted = np.cumsum(posterior, axis=1)
        lasting = np.clip(np.vstack([parted, np.ones(BINS)])[topology.parent] - parted, 0, 1)
        tails = np.array([np.interp([0.05, 0.95], np.append(0, row), np.arange(BINS + 1) + 0.5) for row in parted])
        earlier, later = np.abs(tails.T - time)
        return cls(time, earlier, later, lasting)


def coalescent_estimates(assignment: Assignment, timeline: Timeline, groups: list[Group], timing: Timing) -> Columns:
    topology = assignment.topology
    parting = Parting.of(topology, timing)
    joins, pairs, lineages = np.stack([timeline.coalescences(group) for group in groups], axis=1)
    born = np.append(parting.time, 0)[topology.parent]
    first_slope = _early_slope(lineages[0])
    growth = fit_growth(topology, born, joins * parting.lasting, pairs * parting.lasting, first_slope)
    cycle = np.log(2) / np.maximum(growth.slopes, first_slope / 2)
    lower_bound = _lower_bounds(topology, timing)

    # Fates part somewhere in the cycle after the last division that mixes them, which is the commitment time.
    counted = np.clip(parting.time - cycle / 2, 0, BINS)
    doubt = timing.noise.doubt_at(counted) * (1 if timeline.has_doubt else _DOUBT_IF_BARE)
    at_random = randomness(timeline)
    early = (_EARLY_BIAS + _EARLY_IF_RANDOM * at_random) * doubt if timeline.has_doubt else 0
    time = counted + np.where(lower_bound, 0, early)
    time = not_before_parents(topology, np.minimum(time, BINS))
    # The posterior of a state with only a lower bound is as wide as the doubt already.
    in_common = np.where(lower_bound, 0, _SHARED_DOUBT)
    shared = Z90 * np.hypot(in_common * doubt, _TIME_SD)

    # Errors in time bring forward more of a growing number of lineages than they hold back.
    seen = _at(lineages, counted - cycle / 4 - growth.slopes * timing.noise.blur_at(counted) ** 2 / 2)

    def size_at(when: Floats) -> Floats:
        # A pair joins once in 2 x size cycles while few cells are sampled; the second term is for when most are.
        sparse = np.exp(np.minimum(growth.levels(when), _LARGEST_LOG_SIZE)) / (2 * cycle)
        in_step = np.maximum(sparse + seen / 4, seen)
        unseen = 1 - seen / in_step  # what was counted needs no correction
        return in_step * _SIZE_FACTOR * _SIZE_IF_RANDOM ** (at_random * np.sqrt(unseen))

    size = size_at(counted)
    size_variance = growth.variance(growth.level_gradient(counted)) + _SIZE_SD**2 + (_SIZE_DOUBT * doubt) ** 2
    smaller = np.hypot(np.log(size_at(counted - parting.earlier) / size), Z90 * np.sqrt(size_variance))
    larger = np.hypot(np.log(size_at(counted + parting.later) / size), Z90 * np.sqrt(size_variance))
    fraction = seen / size
    with_counts = growth.with_cell_counts(assignment.sampled_cells())
    return {
        "commitment_time": timeline.at(time),
        "time_low": np.maximum(timeline.at(time - np.hypot(parting.earlier, shared)), min(timeline.start, 0)),
        "time_high": timeline.at(np.minimum(time + np.hypot(parting.later, shared), BINS)),
        "population_size": size,
        "size_low": np.maximum(size * np.exp(-smaller), 1),
        "size_high": size * np.exp(larger),
        "lower_bound": lower_bound,
        "sampling_fraction": fraction,
        "doubling_time": cycle * timeline.step,
        "committed_edges": assignment.branch_counts(timeline.at(time))[1],
        **_biases(with_counts, _at(lineages, born), fraction[topology.parent], doubt[topology.parent]),
    }


def _lower_bounds(topology: Tree, timing: Timing) -> Bools:
    """The states that, with all those below them, may never have committed."""
    open_ended = timing.curves.max(axis=1) - timing.curves[:, -1] < _OPEN_ENDED
    return np.array([open_ended[state:end].all() for state, end in enumerate(topology.end)])


def _biases(growth: Growth, lineages: Floats, fraction: Floats, doubt: Floats) -> Columns:
    """The model's shares, moved towards those of the lineages as far as these make up the parent."""
    weight = fraction**2 / 2
    bias = (1 - weight) * growth.shares + weight * sister_shares(growth.topology, lineages)
    of_model = np.sqrt(growth.variance(growth.share_gradient())) / np.maximum(1 - growth.shares, 1e-9)
    error = Z90 * np.hypot(_BIAS_OF_MODEL * of_model, _BIAS_DOUBT * doubt)
    return {"bias": bias, "bias_low": expit(logit(bias) - error), "bias_high": expit(logit(bias) + error)}


def _early_slope(lineages: Floats) -> float:
    """A first guess of the growth rate: that of the lineages near the root, where nearly every cell is sampled."""
    enough = np.sqrt(max(lineages[-1], 4))
    return float(min(np.log(enough) / max(np.searchsorted(lineages, enough), 1), _STEEPEST))


def _at(counts: Floats, time: Floats) -> Floats:
    return np.array([np.interp(when, np.arange(BINS), row) for when, row in zip(time, counts, strict=True)])
