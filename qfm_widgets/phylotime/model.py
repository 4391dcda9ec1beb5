"""The cells and sites in use, with their rates and allele probabilities, as the kernels take them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import Note
from ..tree import Tree
from .barcodes import Barcodes

_LEAST_RATE = 1e-9


@dataclass(frozen=True)
class Model:
    """Time runs from 0, the start of barcoding, to 1, sampling."""

    states: NDArray[np.int32]  # (cell, site), as `Barcodes.states`
    cell_names: NDArray[np.object_]
    sites: NDArray[np.intp]  # positions among the barcodes' sites
    rates: NDArray[np.float64]  # over `sites`
    priors: NDArray[np.float64]  # indexed by state; entry 0 is unused
    rate_given: NDArray[np.bool_]
    prior_given: NDArray[np.bool_]

    def of_cells(self, rows: Any) -> "Model":
        return replace(self, states=self.states[rows], cell_names=self.cell_names[rows])

    def rows_of(self, cell_names: NDArray[np.object_]) -> NDArray[np.intp]:
        """The rows of the named cells; -1 for one that is not here."""
        return pd.Index(self.cell_names, dtype=object).get_indexer(pd.Index(cell_names, dtype=object))

    def allele_columns(self) -> NDArray[np.intp]:
        """For each state, the column in which it occurs; -1 if no cell has it."""
        columns = np.full(len(self.priors), -1)
        columns[np.maximum(self.states, 0)] = np.arange(len(self.sites))
        columns[0] = -1
        return columns


@dataclass(frozen=True)
class Fit:
    """A tree from time 0 to 1, its parameters, and further columns over its nodes."""

    tree: Tree
    model: Model
    nodes: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    draws: xr.Dataset | None = None


def naive_model(
    data: Barcodes,
    states: NDArray[np.int32],
    used: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    rates: NDArray[np.float64],
    priors: NDArray[np.float64],
    paper: bool,
) -> Model:
    """Fill the NaN among `rates` and `priors` from the share of cells mutated and the number of alleles.

    The paper's rule gives a saturated site an arbitrary rate of 23; otherwise half a cell is counted as unmutated.
    """
    rows, sites = (np.flatnonzero(mask) for mask in used)
    rows = rows[np.argsort(data.cell_names[rows])]
    sites = sites[np.argsort(data.site_names[sites])]
    states = np.ascontiguousarray(states[rows][:, sites])
    mutated, read = (states > 0).sum(axis=0), np.maximum((states >= 0).sum(axis=0), 1)
    naive = -np.log(1 - mutated / read + 1e-10) if paper else -np.log1p(-(mutated + 0.5) / (read + 1))
    seen = np.bincount(np.maximum(states, 0).ravel(), minlength=len(priors) + 1)[1:] > 0
    site_of = data.allele_sites
    uniform = 1 / np.maximum(np.bincount(site_of, seen)[site_of], 1)
    rate_given, prior_given = ~np.isnan(rates[sites]), ~np.isnan(priors)
    return Model(
        states,
        data.cell_names[rows],
        sites,
        np.maximum(np.where(rate_given, rates[sites], naive), _LEAST_RATE),
        np.append(0.0, np.where(prior_given, priors, uniform)),
        rate_given,
        np.append(False, prior_given),
    )


def in_content_order(model: Model) -> Model:
    """Sort cells and sites by what they hold, so that renaming them changes nothing but ties between equals."""
    states = np.where(model.states > 0, model.states + model.states.shape[1] * 3, 0)
    states += (model.states <= 0) * (np.arange(model.states.shape[1]) * 3 - model.states).astype(np.int32)
    kinds = np.minimum(model.states, 1).astype(np.uint64)
    cell_keys = np.ones(len(states), np.uint64)
    for _ in range(3):  # a state is known by its cells, and a cell by its states
        state_keys = np.zeros(states.max() + 1, np.uint64)
        np.add.at(state_keys, states.ravel(), np.repeat(cell_keys, states.shape[1]))
        entries = _scrambled(state_keys[states] + kinds)
        site_keys = _scrambled(entries.sum(axis=0))
        cell_keys = _scrambled(_scrambled(entries + site_keys).sum(axis=1))
    rows, columns = np.argsort(cell_keys, kind="stable"), np.argsort(site_keys, kind="stable")
    return replace(
        model,
        states=np.ascontiguousarray(model.states[rows][:, columns]),
        cell_names=model.cell_names[rows],
        sites=model.sites[columns],
        rates=model.rates[columns],
        rate_given=model.rate_given[columns],
    )


def _scrambled(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return pd.util.hash_array(keys.ravel()).reshape(keys.shape)
