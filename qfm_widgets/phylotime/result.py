"""The result of Phylotime."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Floats, InputError, Ints, Names, Note, counted, listing
from ..io.entries import as_name
from ..tree import Tree
from ..tree.forest import clade, joined
from . import tables
from .barcodes import Barcodes
from .clock import Clock
from .clones import ONLY_CLONE
from .draws import draws_of_leaves, unpack_draws
from .model import LEVEL, STEPS, Fit, Model
from .pairwise import pairs
from .scverse import as_treedata

_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PhylotimeResult(Barcodes):
    """How are these cells related, and when did their lineages part? A time-scaled tree for each clone.

    `result["name"]` gives one clone as a result of its own. Times are in `time_unit`. The columns marked † come
    only from the default method.

    Attributes
    ----------
    tree : Tree
        The cells that passed the filters. Several clones are joined at a root at time 0.
    nodes : xarray.Dataset
        Over `node`, in the tree's order: `time`; `time_low` † and `time_high` †, its 90% interval; `support` †, the
        probability that the clade is true; `mutations` † and `expected_mutations` †, on the branch above the node.
    clones : xarray.Dataset
        Over `clone`: `node`, its root in `tree`; `n_cells`; `n_sites`; `root_time`, with `root_time_low` † and
        `root_time_high` †; `resolved`, the share of a binary tree's clades that its tree has; `cycle_time` †, the mean
        cell cycle; `sampled` †, the share of living cells that were sequenced, as given or roughly estimated.
    sites : xarray.Dataset
        Over `site`: `rate`, per unit of time; `mutated`, a share of the cells read; `missing`, a share of the cells
        of the clones that have the site; `n_alleles`; `used`; `tape_position`, from 1, or 0 if it is on no tape.
    alleles : xarray.Dataset
        As in `Barcodes`, with each allele's fitted `probability`.
    editing : xarray.Dataset
        Over `period`: `start`, `end` and `pace`, the rate of editing relative to its mean.
    rate_check : xarray.Dataset
        Over `test` †: `kind` ("type", "clone" or "clade"), `group`, `n_cells`, `relative_rate`, how fast the group
        gathered mutations compared with the other cells, and `p`, corrected for the number of groups.
    barcodes, cells
        As in `Barcodes`: every cell that was read.
    time_unit : str

    Examples
    --------
    >>> from qfm_widgets.phylotime import infer
    >>> table = {"cell": list("abcd"), "clone": list("xxyy"), "s1": [1, 1, 2, 0], "s2": [0, 3, 4, 4]}
    >>> sorted(infer(table)["y"].tree.leaf_names)
    ['c', 'd']
    """

    kind = "phylotime"
    tree: Tree
    nodes: xr.Dataset
    clones: xr.Dataset
    sites: xr.Dataset
    editing: xr.Dataset
    rate_check: xr.Dataset
    time_unit: str
    stored_draws: xr.Dataset | None = None  # see `draws`
    input_notes: tuple[Note, ...] = ()  # those of `notes` that concern the reading, and outlive a refit
    fit_notes: tuple[Note, ...] = ()  # those that come from the sampler, and outlive a change of the clock

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Format 1 holds one tree of all the cells, with independent sites and steady editing."""
        fields = super().from_format1(fields)
        settings = {**fields["settings"], "clone": False, "sampled": None, "editing": None, "tapes": False}
        clock = _clock_of(settings)
        nodes = fields["nodes"]
        for name in {"time_low", "time_high"} & set(nodes):
            nodes[name].attrs["level"] = LEVEL
        sites = fields["sites"]
        n_sites = np.array([int(sites["used"].sum())])
        name_of_clone = np.array([ONLY_CLONE], dtype=object)
        clones = tables.clone_table(
            fields["tree"], nodes, np.zeros(1, np.intp), name_of_clone, n_sites, pd.DataFrame(), clock
        )
        return fields | {
            "settings": settings,
            "clones": clones,
            "sites": sites.assign(tape_position=xr.zeros_like(sites["n_alleles"])),
            "editing": tables.editing_table(None, clock),
            "rate_check": tables.rate_check_table(),
        }

    @property
    def total_time(self) -> float:
        """How long barcoding ran; 1 if time is relative."""
        return self._clock.span

    @cached_property
    def draws(self) -> tuple[Tree, ...]:
        """About 20 trees from the posterior, binary within each clone. The paper's method has none."""
        if self.stored_draws is None:
            return ()
        return unpack_draws(self.stored_draws, self.tree.leaf_names, self._clock)

    @cached_property
    def parts(self) -> tuple["PhylotimeResult", ...]:
        """Each clone as a result of its own, in the order of `clones`."""
        return tuple(self._part(position) for position in range(self.clones.sizes["clone"]))

    def __getitem__(self, clone: str | int) -> "PhylotimeResult":
        """The clone of this name, as a result of its own."""
        names = self.clones["clone"].to_numpy().tolist()
        if as_name(clone) not in names:
            raise InputError(f"No clone is called {as_name(clone)!r}. The clones are {listing(names)}.")
        return self._part(names.index(as_name(clone)))

    __iter__ = None  # clones have names, not positions; see `parts`

    def pair_times(self, cell_names: Iterable[str] | None = None) -> xr.DataArray:
        """When did each pair of cells part, by their two barcodes alone?

        Parameters
        ----------
        cell_names : iterable of str, optional
            By default, all the cells of the tree.

        Returns
        -------
        xarray.DataArray
            Over (`cell_a`, `cell_b`): the time since the common ancestor, if editing was steady. Cells of different
            clones get `total_time`.
        """
        model = self._model(self.tree.leaf_names if cell_names is None else map(as_name, cell_names))
        times = pairs.square_times(model, np.arange(len(model.states)))
        if self.clones.sizes["clone"] > 1:
            clone = pd.Series(self._clone_of_leaves, self.tree.leaf_names).reindex(model.cell_names).to_numpy()
            for row, own in zip(times, clone, strict=True):
                row[np.abs(clone - own) > 0] = 1
        return pair_table(model.cell_names, times, self.total_time, self.time_unit)

    def likelihood_curve(self, cell_a: str, cell_b: str) -> xr.DataArray:
        """How firmly do two cells' barcodes date their common ancestor?

        Parameters
        ----------
        cell_a, cell_b : str
            The cells' names.

        Returns
        -------
        xarray.DataArray
            The log-likelihood, less its maximum, over the `time` since the ancestor. `attrs` holds the best time for
            the pair alone (`pair_time`), its time in the tree (`tree_time`, NaN if a cell was left out) and the
            number of sites that both cells have (`sites`).
        """
        model = self._model([as_name(cell_a), as_name(cell_b)])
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

    def to_treedata(self, adata: Any = None, *, fate_map: Any = None, key: str | None = None) -> Any:
        """Hand the trees to pycea, for ancestral states, fitness, expansions and migrations.

        Parameters
        ----------
        adata : AnnData, TreeData or path, optional
            Your data, which are copied whole and in their order. Cells are matched by name. By default, the tree's
            cells with their per-cell columns, and their barcodes in `obsm["characters"]`.
        fate_map : IceFaseResult, optional
            A fate map of these cells. Each node then gets its `state`, and `is_ice` if it is a commitment event.
        key : str, optional
            The tree's name in `obst`, by default "phylotime". Several clones go by their own names, after the key and
            an underscore if a key is given.

        Returns
        -------
        treedata.TreeData
            With a tree for each clone in `obst`, and each cell's tree in `obs["tree"]`. Nodes have the columns of
            `nodes`, and `depth`, the divisions below the root; edges have `length`. `uns["default_depth"]` makes pycea
            measure in `time`.
        """
        return as_treedata(self, adata, fate_map, key)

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
            "clones": self.clones.to_dataframe().reset_index(),
            "editing": self.editing.to_dataframe().reset_index(drop=True),
            "rate_check": self.rate_check.to_dataframe().reset_index(drop=True),
        }

    def summary(self) -> str:
        cells = counted(self.tree.n_leaves, "cell")
        if self.clones.sizes["clone"] > 1:
            cells += f" in {self.clones.sizes['clone']:,} clones"
        return f"{cells}, {counted(int(self.sites['used'].sum()), 'site')}, {self.settings['method']} method"

    def as_fit(self) -> Fit:
        """The forest and its columns on the model's time, from 0 to 1. For the package's own use."""
        clock = self._clock
        forest = self.tree
        nodes = {str(name): values.to_numpy() for name, values in self.nodes.items()}
        if self.clones.sizes["clone"] == 1:
            forest = joined([forest])
            nodes = {name: np.append(0, values) for name, values in nodes.items()}
        for name in nodes.keys() & {"time", "time_low", "time_high"}:
            nodes[name] = np.where(forest.is_leaf, 1, clock.relative(nodes[name]).clip(0, 1))
        middles = clock((np.arange(STEPS) + 0.5) / STEPS)
        pace = self.editing["pace"].to_numpy()[np.searchsorted(self.editing["end"].to_numpy(), middles)]
        growth = pd.DataFrame()
        if "cycle_time" in self.clones:
            growth["cycle_time"] = self.clones["cycle_time"].to_numpy() / clock.span
            growth["sampled"] = self.clones["sampled"].to_numpy()
        return Fit(
            forest=replace(forest, time=nodes.pop("time")),
            model=replace(self._model(self.tree.leaf_names), clone=self._clone_of_leaves, pace=pace),
            nodes=nodes,
            notes=self.fit_notes,
            draws=self.stored_draws,
            growth=growth,
            rate_check=self.rate_check.to_dataframe(),
        )

    @property
    def _clock(self) -> Clock:
        return _clock_of(self.settings)

    @cached_property
    def _clone_of_leaves(self) -> Ints:
        """Each leaf's position in `clones`."""
        roots = self.clones["node"].to_numpy()
        in_tree_order = np.argsort(roots)
        return np.repeat(in_tree_order, self.clones["n_cells"].to_numpy()[in_tree_order])

    def _part(self, position: int) -> "PhylotimeResult":
        if self.clones.sizes["clone"] == 1:
            return self
        root = int(self.clones["node"].to_numpy()[position])
        tree = clade(self.tree, root)
        rows = np.sort(self._row_of_cell.get_indexer(pd.Index(tree.leaf_names, dtype=object)))
        states = self.states(rows)
        n_cells = np.bincount(states[states > 0] - 1, minlength=self.alleles.sizes["allele"])
        seen = np.flatnonzero(n_cells)
        read = (states >= 0).sum(axis=0)
        sites = self.sites.assign(
            mutated=("site", (states > 0).sum(axis=0) / np.maximum(read, 1)),
            missing=("site", 1 - (read + self.spanned(rows).sum(axis=0)) / len(rows)),
            n_alleles=("site", np.bincount(self.allele_sites[seen], minlength=len(read))),
            used=("site", self.sites["used"].to_numpy() & (read > 0)),
        )
        start, stop = (int(ends[root]) for ends in self.tree.leaf_ranges)
        nodes = self.nodes.isel(node=slice(root, self.tree.end[root]))
        return replace(
            self,
            tree=tree,
            nodes=nodes.assign_coords(node=np.arange(len(tree.parent))),
            clones=self.clones.isel(clone=[position]).assign(node=("clone", [0])),
            sites=sites,
            stored_draws=None if self.stored_draws is None else draws_of_leaves(self.stored_draws, start, stop),
            barcodes=self.barcodes.isel(cell=rows),
            alleles=self.alleles.isel(allele=seen).assign(n_cells=("allele", n_cells[seen])),
            cells=self.cells.isel(cell=rows),
            notes=tuple(note for note in self.notes if note.kind != "clones"),
        )

    @cached_property
    def _row_of_cell(self) -> pd.Index:
        return pd.Index(self.cell_names, dtype=object)

    def _model(self, cell_names: Iterable[str]) -> Model:
        names = np.array(list(cell_names), dtype=object)
        rows = self._row_of_cell.get_indexer(pd.Index(names, dtype=object))
        if (rows < 0).any() or not len(rows):
            raise InputError(f"The barcodes have no cell called {listing(names[rows < 0]) or 'nothing'}.")
        sites = np.flatnonzero(self.sites["used"].to_numpy())
        priors = np.append(0.0, self.alleles["probability"].to_numpy())
        states = np.ascontiguousarray(self.states(rows)[:, sites])
        return Model.plain(states, names, sites, self.sites["rate"].to_numpy()[sites] * self.total_time, priors)


def pair_table(cell_names: Names, times: Floats, total_time: float, unit: str) -> xr.DataArray:
    """The labelled table of a square of relative `times`, which are scaled in place."""
    times *= total_time
    coords = {"cell_a": cell_names, "cell_b": cell_names}
    return xr.DataArray(times, coords, name="time_since_ancestor", attrs={"units": unit})


def _clock_of(settings: Any) -> Clock:
    return Clock(settings["total_time"], settings["start_time"], settings["time_unit"])
