"""Barcodes written along a tree: how much editing each branch sees, and the edits on independent sites or tapes."""

from collections.abc import Mapping

import numpy as np

from ..core import Floats, InputError, Ints, check_choice, check_count, check_number, stage
from ..core.schedule import check_schedule, scheduled_time
from ..tree import FateMap, Tree
from .recorder import SILENCED, Recorder


def exposures(tree: Tree, start_time: float, editing: Mapping[float, float] | None) -> Floats:
    """For each branch, its time after `start_time`, weighted by the relative rates in `editing`."""
    if editing is None:
        return np.clip(tree.time - start_time, 0, tree.lengths)
    starts = np.maximum(tree.time - tree.lengths, start_time)
    return scheduled_time(check_schedule("editing", editing), starts, np.maximum(tree.time, start_time))


def state_factors(fate_map: FateMap, rate_factors: Mapping[str, float]) -> Floats:
    """For each state, the factor on its rates. A named state hands its factor down to those that come from it."""
    for name in rate_factors:
        check_choice("The state in rate_factors", name, fate_map.names.tolist())
    factors = np.ones(len(fate_map.names))
    for state, name in enumerate(fate_map.names):
        if name in rate_factors:
            factors[state : fate_map.tree.end[state]] = check_number("A factor in rate_factors", rate_factors[name], 0)
    return factors


def as_tapes(recorder: Recorder, length: int) -> Recorder:
    """The recorder with its sites in tapes. A tape is struck at the summed rate of its sites, and fills in order."""
    check_count("tapes", length, 2, 20)
    if len(recorder.names) % length:
        raise InputError(f"tapes={length} is the number of sites in a tape, but there are {len(recorder.names)} sites.")
    tape, position = np.divmod(np.arange(len(recorder.names)), length)
    names = np.array([f"tape{t + 1}_{p + 1}" for t, p in zip(tape, position, strict=True)], dtype=object)
    return recorder._replace(names=names, tape_length=length)


def record(
    tree: Tree,
    recorder: Recorder,
    start_time: float,
    silencing: float,
    generator: np.random.Generator,
    exposure: Floats | None = None,
) -> Ints:
    """The barcodes of the tree's leaves. `silencing` is the expected share of entries silenced by the end.

    `exposure` is the editing that each branch sees, if not simply its time after `start_time`.
    """
    elapsed = exposures(tree, start_time, None)
    exposure = elapsed if exposure is None else exposure
    barcodes = np.empty((tree.n_leaves, len(recorder.names)), dtype=np.int32)
    silenced = 1 - (1 - silencing) ** (elapsed / (tree.sampling_time - start_time))
    with stage("Simulating barcodes") as advance:
        for first in range(0, len(recorder.names), recorder.tape_length):
            sites = slice(first, first + recorder.tape_length)
            expected = recorder.rates[sites].sum() * exposure
            if recorder.tape_length == 1:
                hits = (generator.standard_exponential(len(exposure)) < expected).astype(int)
            else:
                hits = generator.poisson(expected)
            after = tree.path_sums(hits)
            for position, weights in enumerate(recorder.alleles[sites]):
                writes = np.flatnonzero((after - hits <= position) & (position < after))
                cumulative = np.cumsum(weights)
                drawn = np.searchsorted(cumulative, generator.random(len(writes)) * cumulative[-1], "right")
                alleles = np.zeros(len(exposure))
                alleles[writes] = drawn + 1
                barcodes[:, first + position] = tree.path_sums(alleles)[tree.leaves]
            if silencing:
                lost = tree.path_sums(generator.random(len(exposure)) < silenced)[tree.leaves] > 0
                barcodes[lost, sites] = SILENCED
            advance(sites.stop / len(recorder.names))
    return barcodes
