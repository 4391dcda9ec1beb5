"""The result of Phylotime."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import squareform

from ..core import InputError, Note, listing
from ..core.errors import missing_extra
from ..io.entries import as_name
from ..tree import Tree, to_graph
from .barcodes import Barcodes
from .draws import unpack_draws
from .model import Fit, Model
from .pairwise import pairs

RELATIVE_TIME = "fraction of the experiment"
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PhylotimeResult(Barcodes):
    """A time-scaled tree. `barcodes` and `cells` hold every cell that was read, the tree those that passed.

    `alleles` gains each allele's fitted `probability`.
    """

    kind = "phylotime"
    tree: Tree
    nodes: xr.Dataset  # in the tree's order: time; by the default method also support, time_low, time_high (90%)
    sites: xr.Dataset  # rate, mutated (share of the cells read), missing (share), n_alleles, used
    time_unit: str
    input_notes: tuple[Note, ...] = ()  # those of `notes` that concern the reading, and outlive a refit
    fit_notes: tuple[Note, ...] = ()  # those that come from the sampler, and outlive a change of the clock
    stored_draws: xr.Dataset | None = None

    @cached_property
    def draws(self) -> tuple[Tree, ...]:
        """About 20 binary trees from the posterior, on the clock of `tree`. The paper's method has none."""
        if self.stored_draws is None:
            return ()
        start = self.settings["start_time"]
        return unpack_draws(self.stored_draws, self.tree.leaf_names, lambda time: start + self.total_time * time)

    @property
    def parts(self) -> tuple["PhylotimeResult", ...]:
        """The result of each clone: here, only this one."""
        return (self,)

    @property
    def total_time(self) -> float:
        """How long barcoding ran; 1 if time is relative."""
        return float(self.settings["total_time"] or 1.0)

    def pair_times(self, cell_names: Iterable[str] | None = None) -> xr.DataArray:
        """The time since the common ancestor of each pair of the named cells, from their two barcodes alone."""
        model = self._model(self.tree.leaf_names if cell_names is None else cell_names)
        return pair_table(model, pairs.condensed_times(model), self.total_time, self.time_unit)

    def likelihood_curve(self, cell_a: str, cell_b: str) -> xr.DataArray:
        """The log-likelihood of two cells' barcodes, less its maximum, over the `time` since their common ancestor.

        `attrs` holds the best time for the pair alone (`pair_time`), its time in the tree (`tree_time`, NaN if a
        cell was left out) and the number of sites that both cells have (`sites`).
        """
        model = self._model([cell_a, cell_b])
        since = np.linspace(0, 1, _CURVE_POINTS + 1)[1:]
        curve = pairs.log_likelihood(model, 0, 1, since)
        in_tree: Any = np.nan
        if np.isin(model.cell_names, self.tree.leaf_names).all():
            in_tree = self.tree.sampling_time - self.tree.time[self.tree.mrca(*self.tree.nodes_of(model.cell_names))]
        attrs = {
            "pair_time": float(pairs.condensed_times(model)[0] * self.total_time),
            "tree_time": float(in_tree),
            "sites": int((model.states >= 0).all(axis=0).sum()),
        }
        time = xr.Variable("time", since * self.total_time, {"units": self.time_unit})
        return xr.DataArray(curve - curve.max(), {"time": time}, name="log_likelihood", attrs=attrs)

    def to_treedata(self, key: str = "phylotime") -> Any:
        """A TreeData of the tree's cells, as pycea takes it: the tree in `obst`, the barcodes in `obsm`."""
        try:
            from treedata import TreeData
        except ImportError as error:
            raise missing_extra("TreeData", "scverse") from error
        names = pd.Index(self.tree.leaf_names, dtype=object)
        characters = self.character_matrix().reindex(names).astype(str).astype("category")
        graph = to_graph(self.tree, **{str(name): values.to_numpy() for name, values in self.nodes.items()})
        obs = pd.DataFrame({name: values.to_numpy() for name, values in self.cells.items()}, self.cell_names)
        return TreeData(obs=obs.reindex(names), obsm={"characters": characters}, obst={key: graph})

    def tables(self) -> dict[str, pd.DataFrame]:
        start, stop = self.tree.leaf_ranges
        nodes = self.nodes.to_dataframe().reset_index()
        nodes.insert(1, "parent", self.tree.parent)
        nodes.insert(2, "name", self.tree.names)
        nodes.insert(3, "n_cells", stop - start)
        return {
            "nodes": nodes,
            "sites": self.sites.to_dataframe().reset_index(),
            "alleles": self.alleles.to_dataframe().reset_index(drop=True),
        }

    def summary(self) -> str:
        return (
            f"{self.tree.n_leaves:,} cells, {int(self.sites['used'].sum()):,} sites, {self.settings['method']} method"
        )

    def as_fit(self) -> Fit:
        """The tree and its columns on the model's time, from 0 to 1."""
        start = self.settings["start_time"]
        nodes = {str(name): values.to_numpy() for name, values in self.nodes.items()}
        span = self.tree.sampling_time - start
        nodes = {name: (values - start) / span if name.startswith("time") else values for name, values in nodes.items()}
        tree = replace(self.tree, time=nodes.pop("time"))
        return Fit(tree, self._model(self.tree.leaf_names), nodes, self.fit_notes, self.stored_draws)

    def _model(self, cell_names: Iterable[str]) -> Model:
        names = np.array([as_name(name) for name in cell_names], dtype=object)
        rows = pd.Index(self.cell_names).get_indexer(pd.Index(names, dtype=object))
        if (rows < 0).any() or not len(rows):
            raise InputError(f"The barcodes have no cell called {listing(names[rows < 0]) or 'nothing'}.")
        sites = np.flatnonzero(self.sites["used"].to_numpy())
        priors = np.append(0.0, self.alleles["probability"].to_numpy())
        states = np.ascontiguousarray(self.states(rows)[:, sites])
        rates = self.sites["rate"].to_numpy()[sites] * self.total_time
        return Model(states, names, sites, rates, priors, np.ones(len(sites), bool), np.ones(len(priors), bool))


def pair_table(model: Model, condensed: np.ndarray, total_time: float, unit: str) -> xr.DataArray:
    condensed *= total_time
    coords = {"cell_a": model.cell_names, "cell_b": model.cell_names}
    return xr.DataArray(squareform(condensed), coords, name="time_since_ancestor", attrs={"units": unit})
