"""The cells and sites in use, with their rates and allele probabilities, as the kernels take them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Bools, Floats, Ints, Names, Note
from ..tree import Tree
from .barcodes import MISSING, Barcodes

LEVEL = 0.9  # of the intervals
STEPS = 64  # of time, in each of which editing has one pace

_LEAST_RATE = 1e-9


@dataclass(frozen=True)
class Model:
    """Time runs from 0, the start of barcoding, to 1, sampling."""

    states: Ints  # (cell, site), as `Barcodes.states`
    cell_names: Names
    clone: Ints  # (cell,), numbered from 0
    sites: Ints  # (site,): positions among the barcodes' sites
    rates: Floats  # (site,)
    rate_given: Bools
    tape: Ints  # (site,): -1 if it is on none
    tape_position: Ints  # (site,): how many sites of its tape come before it
    priors: Floats  # (state,); entry 0 is unused
    prior_given: Bools
    pace: Floats | None = None  # (step,): the rate of editing relative to its mean, if known
    sampled: float | None = None  # the share of living cells, if known

    @classmethod
    def plain(cls, states: Ints, cell_names: Names, sites: Ints, rates: Floats, priors: Floats) -> "Model":
        """One clone with independent sites, whose rates and priors are all given."""
        return cls(
            states=states,
            cell_names=cell_names,
            clone=np.zeros(len(states), np.intp),
            sites=sites,
            rates=rates,
            rate_given=np.ones(len(sites), bool),
            tape=np.full(len(sites), -1),
            tape_position=np.zeros(len(sites), np.intp),
            priors=priors,
            prior_given=np.ones(len(priors), bool),
        )

    def of_cells(self, rows: Any) -> "Model":
        return replace(self, states=self.states[rows], cell_names=self.cell_names[rows], clone=self.clone[rows])

    def of_sites(self, columns: Ints) -> "Model":
        over_sites = ("sites", "rates", "rate_given", "tape", "tape_position")
        chosen = {name: getattr(self, name)[columns] for name in over_sites}
        return replace(self, states=np.ascontiguousarray(self.states[:, columns]), **chosen)

    def rows_of(self, cell_names: Names) -> Ints:
        """The rows of the named cells; -1 for one that is not here."""
        return pd.Index(self.cell_names, dtype=object).get_indexer(pd.Index(cell_names, dtype=object))

    def allele_columns(self) -> Ints:
        """For each state, the column in which it occurs; -1 if no cell has it."""
        columns = np.full(len(self.priors), -1)
        columns[np.maximum(self.states, 0)] = np.arange(len(self.sites))
        columns[0] = -1
        return columns

    def clone_has_site(self) -> Bools:
        return clone_has_site(self.states, self.clone)


@dataclass(frozen=True)
class Fit:
    """The clones' trees, from time 0 to 1 and joined at a root at time 0; their parameters; and what else was found."""

    forest: Tree
    model: Model
    nodes: dict[str, Floats] = field(default_factory=dict)  # further columns over the forest's nodes
    notes: tuple[Note, ...] = ()
    draws: xr.Dataset | None = None
    growth: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row a clone: cycle_time, sampled
    rate_check: pd.DataFrame | None = None  # None until it is made


def clone_has_site(states: Ints, clone: Ints) -> Bools:
    """Over (clone, site): whether any cell of the clone shows the site. `clone` (cell,) has no gaps in its numbers."""
    order = np.argsort(clone, kind="stable")
    starts = np.searchsorted(clone[order], np.arange(clone.max() + 1))
    return np.logical_or.reduceat((states != MISSING)[order], starts)


def missing_shares(codes: Ints, clone: Ints) -> Floats:
    """For each site, the share of entries that are missing among the clones that have it; 1 if none has."""
    has_site = clone_has_site(codes, clone)
    cells = np.bincount(clone) @ has_site
    return 1 - (codes >= 0).sum(axis=0) / np.maximum(cells, 1)


def naive_model(
    data: Barcodes, states: Ints, used: tuple[Bools, Bools], rates: Floats, priors: Floats, paper: bool
) -> Model:
    """One clone of the `used` cells and sites, each in order of name, with guesses for the NaN in `rates` and `priors`.

    A rate follows from the share of cells mutated. The paper's rule gives a saturated site an arbitrary rate of 23;
    otherwise half a cell is counted as unmutated. A site's alleles are taken as equally likely.
    """
    rows, sites = (np.flatnonzero(mask) for mask in used)
    rows = rows[np.argsort(data.cell_names[rows])]
    sites = sites[np.argsort(data.site_names[sites])]
    states = np.ascontiguousarray(states[rows][:, sites])
    mutated = (states > 0).sum(axis=0)
    read = np.maximum((states >= 0).sum(axis=0), 1)
    naive = -np.log(1 - mutated / read + 1e-10) if paper else -np.log1p(-(mutated + 0.5) / (read + 1))
    seen = np.bincount(np.maximum(states, 0).ravel(), minlength=len(priors) + 1)[1:] > 0
    site_of = data.allele_sites
    uniform = 1 / np.maximum(np.bincount(site_of, seen)[site_of], 1)
    rate_given = ~np.isnan(rates[sites])
    prior_given = ~np.isnan(priors)
    rates = np.maximum(np.where(rate_given, rates[sites], naive), _LEAST_RATE)
    priors = np.append(0.0, np.where(prior_given, priors, uniform))
    model = Model.plain(states, data.cell_names[rows], sites, rates, priors)
    return replace(model, rate_given=rate_given, prior_given=np.append(False, prior_given))


def in_content_order(model: Model) -> Model:
    """Sort each clone's cells, and the sites, by what they hold, so that names settle only ties between equals."""
    n_sites = len(model.sites)
    # Number all states apart: each site has three that are no allele, and the alleles follow.
    states = np.where(
        model.states > 0, model.states + 3 * n_sites, 3 * np.arange(n_sites, dtype=np.int32) - model.states
    )
    kinds = np.minimum(model.states, 1).astype(np.uint64)
    cell_keys = np.ones(len(states), np.uint64)
    for _ in range(3):  # a state is known by its cells, and a cell by its states
        state_keys = np.zeros(states.max() + 1, np.uint64)
        np.add.at(state_keys, states.ravel(), np.repeat(cell_keys, n_sites))
        entries = _scrambled(state_keys[states] + kinds)
        site_keys = _scrambled(entries.sum(axis=0))
        cell_keys = _scrambled(_scrambled(entries + site_keys).sum(axis=1))
    return model.of_cells(np.lexsort([cell_keys, model.clone])).of_sites(np.argsort(site_keys, kind="stable"))


def _scrambled(keys: Ints) -> Ints:
    return pd.util.hash_array(keys.ravel()).reshape(keys.shape)
