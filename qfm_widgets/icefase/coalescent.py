"""The default estimates: times from who joins whom, then sizes and biases from how fast lineages join."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from .encounters import BINS, MIDDLES, Timeline
from .growth import Growth, fit_growth
from .ice import Assignment, Columns, not_before_parents, sister_shares
from .rearranging import Triples
from .timing import fit_timing, groups_of

Array = NDArray[np.float64]

Z90 = 1.645
_OPEN_ENDED = np.log(10)  # chance gives a state that never commits a likelihood ratio of 10 at most one time in 10
# What the model's own variance misses, set on simulations that the reported accuracy does not use.
_SHARED_BLUR = 0.7  # of the blur of a node's time, which the nodes of one state have in common
_SIZE_SD = 0.2  # of the log size


def coalescent_estimates(assignment: Assignment, timeline: Timeline) -> Columns:
    topology = assignment.topology
    timing = fit_timing(topology, timeline)
    posterior = np.where(topology.is_leaf[:, None], 0, timing.posterior)
    parting = np.where(topology.is_leaf, BINS, posterior @ (MIDDLES + 0.5))
    parted = np.cumsum(posterior, axis=1)
    lasting = np.clip(np.vstack([parted, np.ones(BINS)])[topology.parent] - parted, 0, 1)
    joins, pairs, lineages = np.stack([timeline.coalescences(group) for group in groups_of(topology, timeline)], axis=1)
    born, first_slope = np.append(parting, 0)[topology.parent], _early_slope(lineages[0])
    growth = fit_growth(topology, born, joins * lasting, pairs * lasting, first_slope)
    cycle = np.log(2) / np.maximum(growth.slopes, first_slope / 2)

    # Fates part somewhere in the cycle after the last division that mixes them, which is the commitment time.
    # That cannot be before the mean ICE, which errors in a tree disturb less when most lineages are sampled.
    mean_ice = (assignment.ice_summary()[1] - timeline.start) / timeline.step
    change = np.clip(parting - cycle / 2, 0, BINS)
    time = not_before_parents(topology, np.fmax(change, mean_ice))
    tails = np.array([np.interp([0.05, 0.95], np.append(0, row), np.arange(BINS + 1) + 0.5) for row in parted])
    earlier, later = np.abs(tails.T - parting)
    blur = timing.noise.blur_at(time)
    shared = Z90 * np.hypot(_SHARED_BLUR * blur, 0.5)

    # Errors in time bring forward more of a growing number of lineages than they hold back. Where they have also
    # put the change point before the mean ICE, the counts are read between the two.
    counted = (time + change) / 2
    seen = _at(lineages, counted - cycle / 4 - growth.slopes * blur**2 / 2)

    def size_at(when: Array) -> Array:
        # A pair joins once in 2 x size cycles while few cells are sampled; the second term is for when most are.
        return np.maximum(np.exp(np.minimum(growth.levels(when), 100)) / (2 * cycle) + seen / 4, seen)

    size = size_at(counted)
    size_error = Z90 * np.sqrt(
        growth.variance(growth.level_gradient(time)) + _SIZE_SD**2 + (growth.slopes * _SHARED_BLUR * blur) ** 2
    )
    smaller, larger = (np.hypot(np.log(size_at(counted + gap) / size), size_error) for gap in (-earlier, later))
    fraction = seen / size
    open_ended = timing.curves.max(axis=1) - timing.curves[:, -1] < _OPEN_ENDED
    return {
        "commitment_time": timeline.at(time),
        "time_low": np.maximum(timeline.at(time - np.hypot(earlier, shared)), min(timeline.start, 0)),
        "time_high": timeline.at(np.minimum(time + np.hypot(later, shared), BINS)),
        "population_size": size,
        "size_low": np.maximum(size * np.exp(-smaller), 1),
        "size_high": size * np.exp(larger),
        "lower_bound": np.array([open_ended[state:end].all() for state, end in enumerate(topology.end)]),
        "support": Triples(timeline, timing.noise).support(topology),
        "sampling_fraction": fraction,
        "doubling_time": cycle * timeline.step,
        "committed_edges": assignment.branch_counts(timeline.at(time))[1],
        **_biases(growth.with_cell_counts(assignment.sampled_cells()), _at(lineages, born), fraction[topology.parent]),
    }


def _biases(growth: Growth, lineages: Array, fraction: Array) -> Columns:
    """The model's shares, moved towards those of the lineages as far as these make up the parent."""
    shares, weight = growth.shares, fraction**2 / 2
    bias = (1 - weight) * shares + weight * sister_shares(growth.topology, lineages)
    error = Z90 * np.sqrt(growth.variance(growth.share_gradient())) / np.maximum(1 - shares, 1e-9)
    return {"bias": bias, "bias_low": expit(logit(bias) - error), "bias_high": expit(logit(bias) + error)}


def _early_slope(lineages: Array) -> float:
    """A first guess of the growth rate: that of the lineages near the root, where nearly every cell is sampled."""
    enough = np.sqrt(max(lineages[-1], 4))
    return float(np.log(enough) / max(np.searchsorted(lineages, enough), 1))


def _at(counts: Array, time: Array) -> Array:
    return np.array([np.interp(when, np.arange(BINS), row) for when, row in zip(time, counts, strict=True)])
