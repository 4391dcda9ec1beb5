"""The last stage of a run: the times of a fixed forest, and the parameters that go with them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core import Floats, Ints, Note, remark, stream
from ...tree import Tree
from ..draws import spread_over
from ..model import LEVEL, Fit
from .chain import forest_of
from .editing import stretched
from .likelihood import PARENT
from .parameters import counted_mutations
from .rounds import CHAINS, Draw, Round, Run

_MANY_ERRORS = 0.015  # above the first guess, at which the estimate stays where the barcodes say little
# A lineage keeps to the common clock only so far: for a node's own interval, an epoch is never known better than so
# many mutations would make it, which is to a third. Chosen on simulations with several cell types.
_OWN_EVIDENCE = 10.0
_CLONES_DIFFER = 0.11  # the SD of the logarithm of a clone's mean cycle, measured on the films of 76 colonies
_UNEVEN = 2.0  # a fitted pace of editing is worth a note if it varies by this factor


def dated(run: Run, rounds: Sequence[Round], forest: Tree) -> tuple[Fit, list[Draw]]:
    """The forest to which the run's chains are pinned, with its times; and a few of the draws.

    A node's time is the mean over the draws, and for a polytomy that of its first split.
    """
    characters = run.characters
    model = characters.model
    group = run.chains[0].group
    divisions = np.flatnonzero(group >= 0)
    divisions = divisions[np.argsort(group[divisions], kind="stable")]
    inner, firsts = np.unique(group[divisions], return_index=True)
    clone_of_inner = characters.clone[divisions[firsts] - len(model.states)]
    to_keep = set(spread_over(run.count(rounds), len(model.states)).tolist())
    rng = stream(run.seed, CHAINS + 1)
    times = np.empty((run.count(rounds), len(inner)), np.float32)
    kept = []
    for position, draw in enumerate(run.draws(rounds)):
        times[position] = np.minimum.reduceat(draw.time[divisions], firsts)
        if position in to_keep:
            kept.append(with_clock_error(run, draw, rng))

    time = forest.is_leaf.astype(float)
    time[inner] = times.mean(axis=0, dtype=float)
    for row in times:
        row[:] = _with_clock_error(run, row, clone_of_inner, rng, _OWN_EVIDENCE)
    low = time.copy()
    high = time.copy()
    low[inner], high[inner] = _shortest_interval(times)
    nodes = {"time_low": np.minimum(low, time), "time_high": np.maximum(high, time), **_mutations(run, forest)}

    rates = np.mean([chain.rates[: characters.n_sites] for chain in run.chains], axis=0)
    fitted = replace(
        model,
        rates=np.where(model.rate_given, model.rates, rates),
        priors=np.mean([chain.priors for chain in run.chains], axis=0),
        pace=np.mean([chain.pace for chain in run.chains], axis=0),
    )
    return Fit(replace(forest, time=time), fitted, nodes, _remarks(run), growth=_growth(run)), kept


def with_clock_error(run: Run, draw: Draw, rng: np.random.Generator) -> Draw:
    return draw._replace(time=_with_clock_error(run, draw.time, np.tile(run.characters.clone, 2), rng))


def _with_clock_error(
    run: Run, time: Floats, clone: Ints, rng: np.random.Generator, most_evidence: float = np.inf
) -> Floats:
    """The chains hold the clock at its estimate, so its error is added to their draws.

    Where the divisions are the clock, the error is that each clone has a cycle of its own, while the chains pool them.
    """
    chain = run.chains[0]
    if chain.evidence is not None:
        evidence = np.minimum(chain.evidence, most_evidence)
        return stretched(time, chain.pace, rng.gamma(evidence) / evidence)[0]
    n_clones = len(run.characters.clone_sizes)
    if n_clones == 1 or not chain.cycles[0].is_clock:
        return time
    slower = np.exp(_CLONES_DIFFER * rng.standard_normal(n_clones))[clone]
    return np.maximum(1 - (1 - time) * slower, 0.01 * time)


def _shortest_interval(times: Floats) -> tuple[Floats, Floats]:
    """From (draw, node): the central interval, or one that reaches the start or the end if that is shorter."""
    tail = 1 - LEVEL
    late_low, low, high, early_high = np.quantile(times, [tail, tail / 2, 1 - tail / 2, 1 - tail], axis=0)
    lows = np.array([low, np.zeros_like(low), late_low])
    highs = np.array([high, early_high, np.ones_like(high)])
    shortest = (highs - lows).argmin(axis=0)
    return np.choose(shortest, lows), np.choose(shortest, highs)


def _mutations(run: Run, forest: Tree) -> dict[str, Floats]:
    """The mutations on the branch above each node, as found and as its length predicts.

    Where a polytomy is resolved in the chains, each of its children also bears the branches within it above itself.
    """
    characters = run.characters
    columns = np.zeros((2, len(forest.parent)))
    for chain in run.chains:
        counts = counted_mutations(characters, forest_of(characters, chain))
        order = chain.order
        position = np.full(len(order) + 1, -1)
        position[order] = np.arange(len(order))
        parent = np.append(-1, position[chain.links[order, PARENT]] + 1)
        binary = Tree(parent.astype(np.int32), np.append(0, chain.time[order]), np.empty(len(parent), object))
        node = chain.group.copy()
        node[characters.model.rows_of(forest.leaf_names)] = forest.leaves
        tops = np.flatnonzero((node >= 0) & (node != node[chain.links[:, PARENT]]))
        for column, values in zip(columns, (counts.branch_found, counts.branch_expected), strict=True):
            so_far = np.zeros(len(forest.parent))
            so_far[node[tops]] = binary.path_sums(np.append(0, values[order]))[position[tops] + 1]
            column[1:] += (so_far[1:] - so_far[forest.parent[1:]]) / len(run.chains)
    return {"mutations": columns[0], "expected_mutations": columns[1]}


def _growth(run: Run) -> pd.DataFrame:
    """For each clone, the mean cell cycle and the share of its cells that were sampled."""
    fitted = np.array([[(cycle.length, cycle.sampled) for cycle in chain.cycles] for chain in run.chains])
    by_class = np.exp(np.log(fitted).mean(axis=0))
    return pd.DataFrame(by_class[run.characters.size_class], columns=["cycle_time", "sampled"])


def _remarks(run: Run) -> tuple[Note, ...]:
    characters = run.characters
    notes = []
    if characters.maybe_dropout and characters.is_silencing.any():
        text = "Related cells lack the same sites, so missing entries were fitted as silencing and dropout."
        notes.append(remark("silencing", text))
    errors = np.mean([chain.error_rate for chain in run.chains])
    if errors > max(_MANY_ERRORS, 50 / characters.model.states.size):
        text = f"About {100 * errors:.2g}% of the entries look misread, and were given little weight."
        notes.append(remark("misread", text))
    strays = np.mean([chain.stray_rate for chain in run.chains])
    if strays > max(_MANY_ERRORS, 10 / len(characters.codes)):
        text = (
            f"Whole barcodes recur between clones more than chance allows, in about {100 * strays:.2g}% of the cells. "
            "Such barcodes were given less weight."
        )
        notes.append(remark("strays", text))
    pace = np.mean([chain.pace for chain in run.chains], axis=0)
    if characters.model.pace is None and pace.max() > _UNEVEN * pace.min():
        text = (
            f"Timed against the cell cycle, editing varied {pace.max() / pace.min():.0f}-fold in the course of the "
            "experiment, and the times allow for it; see result.editing."
        )
        notes.append(remark("editing", text))
    return tuple(notes)
