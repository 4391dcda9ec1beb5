"""Missing entries filled in from each cell's relatives in the tree."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .barcodes import MISSING
from .model import Fit
from .posterior import moves
from .posterior.chain import advance, allele_numbers, filled_state, node_field, unique_labels
from .posterior.sampler import PROOFREAD
from .posterior.start import first_chain


def likeliest_states(fit: Fit, min_probability: float) -> NDArray[np.int32]:
    """The model's states, with each missing one replaced by the likeliest if that reaches `min_probability`."""
    model = replace(fit.model, states=np.maximum(fit.model.states, MISSING))
    characters, chain, stands_for = first_chain(model, fit.tree, 0.002)
    chain = advance(characters, PROOFREAD, replace(chain.pinned(stands_for), key=(0, 0)))[0]
    labels = unique_labels(chain.priors, characters.column)
    state = filled_state(characters, chain, labels)[0]
    unmutated, allele = node_field(state, moves.UNMUTATED), node_field(state, moves.ALLELE)
    cell, site = np.nonzero(fit.model.states == MISSING)
    ancestor, unread = cell.copy(), np.arange(len(cell))
    while len(unread := unread[allele[ancestor[unread], site[unread]] == 1]):
        ancestor[unread] = chain.links[ancestor[unread], moves.PARENT]
    shared = allele[ancestor, site]
    inherited = np.where(shared > 0, allele_numbers(characters, labels, site, shared), 0)
    commonest, by_prior = np.zeros(characters.codes.shape[1], np.intp), np.argsort(chain.priors[1:], kind="stable") + 1
    commonest[characters.column[by_prior]] = by_prior
    candidates = np.array([np.zeros_like(site), inherited, commonest[site]])
    later = unmutated[ancestor, site] - unmutated[cell, site]
    chances = np.where(candidates > 0, later * chain.priors[candidates], unmutated[cell, site])
    chances[1] += 1 - unmutated[ancestor, site]
    best = characters.state[np.take_along_axis(candidates, chances.argmax(axis=0)[None], axis=0)[0]]
    states = fit.model.states.copy()
    states[cell, site] = np.where(chances.max(axis=0) >= min_probability, best, MISSING)
    return states
