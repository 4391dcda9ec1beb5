"""Missing entries filled in from each cell's relatives in the tree."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core import Ints
from .barcodes import MISSING
from .model import Fit
from .posterior.chain import allele_labels, forest_of, node_field
from .posterior.likelihood import ALLELE, PARENT, UNMUTATED
from .posterior.rounds import PROOFREAD, advance
from .posterior.start import first_chain


def likeliest_states(fit: Fit, min_probability: float) -> Ints:
    """The model's states, with each missing one replaced by the likeliest if that reaches `min_probability`.

    The model's cells are sorted by clone. A site that a whole clone lacks stays missing.
    """
    model = replace(fit.model, states=np.maximum(fit.model.states, MISSING))
    characters, chain, stands_for = first_chain(model, fit.forest, 0.002)
    chain = advance(characters, PROOFREAD, replace(chain.pinned(stands_for), key=(0, 0, 0)))[0]
    state = forest_of(characters, chain).state
    unmutated = node_field(state, UNMUTATED)
    allele = node_field(state, ALLELE)

    in_slot = characters.in_slot[characters.panel]
    cell, slot = np.nonzero((in_slot >= 0) & (in_slot < characters.n_sites))
    is_gap = fit.model.states[cell, in_slot[cell, slot]] == MISSING
    cell = cell[is_gap]
    slot = slot[is_gap]
    site = in_slot[cell, slot]

    # The nearest ancestor with a cell that was read at the site, and the allele that its cells share.
    ancestor = cell.copy()
    unread = np.arange(len(cell))
    while len(unread := unread[allele[ancestor[unread], slot[unread]] == 1]):
        ancestor[unread] = chain.links[ancestor[unread], PARENT]
    labels = allele_labels(characters, chain.priors)
    known = pd.MultiIndex.from_arrays([characters.character, labels])
    inherited = known.get_indexer(pd.MultiIndex.from_arrays([site, allele[ancestor, slot]])).clip(0)

    commonest = np.zeros(len(chain.rates), np.intp)
    by_prior = np.argsort(labels[1:], kind="stable") + 1
    commonest[characters.character[by_prior]] = by_prior
    mutated_since = unmutated[ancestor, slot] - unmutated[cell, slot]
    stays = unmutated[cell, slot]
    candidates = np.array([np.zeros_like(site), inherited, commonest[site]])
    chances = np.array(
        [
            stays,
            np.where(inherited > 0, mutated_since * labels[inherited], stays) + 1 - unmutated[ancestor, slot],
            mutated_since * labels[commonest[site]],
        ]
    )
    best = characters.state[np.choose(chances.argmax(axis=0), candidates)]
    states = fit.model.states.copy()
    states[cell, site] = np.where(chances.max(axis=0) >= min_probability, best, MISSING)
    return states
