"""A step of expectation-maximisation on what the clones share: rates, alleles, errors, the cycle and the clock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import Floats
from . import editing
from .chain import Chain, node_field, refill
from .characters import Characters
from .cycle import fitted_cycle
from .likelihood import PARENT, UNMUTATED, count_mutations
from .moves import Forest

_POOLED = 10  # imagined sites of each cell with the dropout of all cells
_SHRINK = 0.7  # imagined mutations at the mean rate, for sites that saturate within the first few lineages
_UNSEEN = 10  # at most this many imagined mutations make alleles that were not seen


class Counts(NamedTuple):
    """Mutations that the tree carries (found), and those that the rates and the branches' lengths predict."""

    origins: Floats  # (allele,)
    character_found: Floats
    character_expected: Floats
    branch_found: Floats  # (node,): at the sites, without silencing
    branch_expected: Floats


def counted_mutations(characters: Characters, forest: Forest) -> Counts:
    refill(forest)
    n_characters = len(characters.tape_position)
    nodes = len(forest.links)
    counts = Counts(*(np.zeros(size) for size in (len(characters.state), n_characters, n_characters, nodes, nodes)))
    count_mutations(
        forest.state, forest.links, characters.codes, characters.in_slot, forest.panel, characters.n_sites, counts
    )
    return counts


def refitted(characters: Characters, chain: Chain, forest: Forest) -> Chain:
    """The chain with the rates, allele probabilities, errors and clock that its forest suggests."""
    counts = counted_mutations(characters, forest)
    is_read = characters.share > 0
    is_stray = (chain.misread == is_read).all(axis=1) & (characters.share_elsewhere > 0)
    chain = replace(
        chain,
        stray_rate=min((is_stray.sum() + 0.1) / (len(is_stray) + 10), 0.3),
        rates=_rates(characters, chain, counts),
        priors=_priors(characters, counts),
        error_rate=min((chain.misread[~is_stray].sum() + 0.1) / (is_read[~is_stray].sum() + 100), 0.3),
        dropout=_dropout(characters, forest),
    )
    model = characters.model
    branches = chain.branches
    starts = chain.time[chain.links[branches, PARENT]]
    ends = chain.time[branches]
    found = counts.branch_found[branches]
    expected = counts.branch_expected[branches]
    if model.pace is None and chain.cycles[0].is_clock:
        pace = editing.fitted_pace(chain.pace, starts, ends, found, expected * found.sum() / max(expected.sum(), 1e-9))
        return replace(chain, pace=pace / pace.mean(), evidence=None)
    if model.pace is None:
        chain = replace(chain, pace=np.ones_like(chain.pace))
    if model.rate_given.any() or chain.cycles[0].is_clock:
        return replace(chain, evidence=None)
    # Later nodes with faster sites fit nearly as well as earlier nodes with slower ones: only the first few lineages
    # tell them apart. Moves of single nodes would take thousands of sweeps to cross that ridge.
    expected = expected * found.sum() / max(expected.sum(), 1e-9)
    found, expected = editing.mutations_by_epoch(chain.pace, starts, ends, np.array([found, expected]))
    time, total = editing.stretched(chain.time, chain.pace, found / expected)
    return replace(chain, time=time, rates=np.minimum(chain.rates * total, editing.FASTEST), evidence=expected)


def with_cycles(characters: Characters, chain: Chain, rng: np.random.Generator, settled: bool) -> Chain:
    """The chain with a new draw of the cell cycle for each class of clones."""
    branches = chain.branches
    size_class = characters.size_class[np.tile(characters.clone, 2)[branches]]
    cycles = []
    for number in range(len(chain.cycles)):
        own = branches[size_class == number]
        clone_size = characters.clone_sizes[characters.size_class == number].mean()
        starts = chain.time[chain.links[own, PARENT]]
        cycles.append(fitted_cycle(starts, chain.time[own], clone_size, characters.model.sampled, rng, settled))
    return replace(chain, cycles=tuple(cycles))


def _rates(characters: Characters, chain: Chain, counts: Counts) -> Floats:
    is_site = np.arange(len(chain.rates)) < characters.n_sites
    kind = np.where(is_site, characters.tape_position + 1, 0)
    typical = np.bincount(kind, chain.rates)[kind] / np.bincount(kind)[kind]
    exposure = counts.character_expected / np.minimum(chain.rates, editing.FASTEST)
    rates = (counts.character_found + _SHRINK) / (exposure + _SHRINK / typical)
    given = np.flatnonzero(characters.model.rate_given)
    rates[given] = chain.rates[given]
    return rates


def _priors(characters: Characters, counts: Counts) -> Floats:
    model = characters.model
    site = np.zeros(len(model.priors), np.intp)
    site[characters.state] = characters.character
    origins = np.bincount(characters.state, counts.origins, len(model.priors))
    seen = np.unique(characters.state)[1:]
    unseen = np.minimum(np.bincount(site[seen], minlength=len(counts.character_found)), _UNSEEN)
    priors = model.priors.copy()
    priors[seen] = np.maximum(origins[seen], 1) / np.maximum(counts.character_found + unseen, 1)[site[seen]]
    return np.where(model.prior_given, model.priors, priors)


def _dropout(characters: Characters, forest: Forest) -> Floats:
    """Each cell's chance to lack a site that is not silenced."""
    active = node_field(forest.state[: len(characters.codes)], UNMUTATED) * characters.is_silencing
    lost = (active * (characters.codes > 0)).sum(axis=1)
    chances = active.sum(axis=1)
    usual = (lost.sum() + 1) / (chances.sum() + 2)
    return (lost + _POOLED * usual) / (chances + _POOLED)
