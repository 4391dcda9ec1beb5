"""What the whole-tree likelihood is fitted to: the sites, and the silencing of sites.

Silencing strikes mutated and unmutated sites alike, so it is a character of its own, with one allele.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from ..barcodes import MISSING, SILENCED, UNMUTATED
from ..model import Model

_SAME_LOSS = 0.7  # sites whose gaps correlate above this, as in one integration, are lost together
_LEAST_HERITABLE = 0.03
_SAMPLE = 5_000


@dataclass(frozen=True)
class Characters:
    codes: NDArray[np.int32]  # (cell, character): 0, MISSING, or an allele, numbered from 1 in order of appearance
    column: NDArray[np.intp]  # of each allele; entry 0 is unused here and below
    state: NDArray[np.intp]  # each allele's state in the model; 0 for silencing
    share: NDArray[np.float32]  # (cell, site): of the cells read at the site, those with this cell's state; 0 if unread
    n_sites: int  # the characters after these are silencing
    maybe_dropout: bool  # whether one code stands for both silencing and dropout
    rate_given: NDArray[np.bool_]
    prior_given: NDArray[np.bool_]


def characters_of(model: Model, related: NDArray[np.intp]) -> tuple[Characters, float]:
    """The characters, and a first guess at the share of entries silenced.

    `related` lists cells so that neighbours are kin, which shows whether gaps are inherited.
    """
    states = model.states
    coded = bool((states == SILENCED).any())
    gaps = states == (SILENCED if coded else MISSING)
    heritable = 1.0 if coded else _heritable_share(gaps[related])
    groups = _lost_together(gaps) if heritable else []
    codes = np.empty((len(states), states.shape[1] + len(groups)), np.int32)
    codes[:, : states.shape[1]] = np.maximum(states, MISSING)
    for extra, sites in enumerate(groups):
        read = np.where((states[:, sites] >= 0).any(axis=1), UNMUTATED, MISSING)
        codes[:, states.shape[1] + extra] = np.where(gaps[:, sites].all(axis=1), len(model.priors) + extra, read)
    mutated = codes > 0
    numbers, distinct = pd.factorize(codes[mutated])
    codes[mutated] = numbers + 1
    column = np.zeros(len(distinct) + 1, np.intp)
    column[numbers + 1] = np.nonzero(mutated)[1]
    state = np.append(0, np.where(distinct < len(model.priors), distinct, 0)).astype(np.intp)
    rate_given = np.append(model.rate_given, np.zeros(len(groups), bool))
    prior_given = model.prior_given[state] | (state == 0)
    read = codes[:, : states.shape[1]]
    alike = np.where(read > 0, np.bincount(numbers + 1, minlength=1)[np.maximum(read, 0)], (read == 0).sum(axis=0))
    share = (alike * (read >= 0) / np.maximum((read >= 0).sum(axis=0), 1)).astype(np.float32)
    characters = Characters(codes, column, state, share, states.shape[1], not coded, rate_given, prior_given)
    return characters, heritable * float(gaps.mean())


def _heritable_share(gaps: NDArray[np.bool_]) -> float:
    """The correlation of gaps between neighbours, beyond that from poor cells and poor sites; 0 if it is noise."""
    if not gaps.any():
        return 0.0
    excess = gaps - np.outer(gaps.mean(axis=1), gaps.mean(axis=0)) / gaps.mean()
    products = (excess[1:] * excess[:-1]).sum(axis=1)
    share = products.sum() / max((excess**2).sum(), 1e-9)
    return float(share) if share > _LEAST_HERITABLE and products.sum() > 4 * np.sqrt(products @ products) else 0.0


def _lost_together(gaps: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    sites = np.flatnonzero(gaps.any(axis=0))
    centred = gaps[:_SAMPLE, sites] - gaps[:_SAMPLE, sites].mean(axis=0)
    products = centred.T @ centred
    spread = np.sqrt(products.diagonal())
    count, labels = connected_components(products > _SAME_LOSS * np.outer(spread, spread))
    return [sites[labels == label] for label in range(count)]
