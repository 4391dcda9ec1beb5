"""A simulated experiment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Result
from ..tree import FateMap, Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Result):
    """A simulated experiment, and the truth behind it.

    Attributes
    ----------
    fate_map : FateMap
        The map that was grown.
    tree : Tree
        The true tree of the sampled cells.
    barcodes : xarray.DataArray
        By `cell` and `site`: 0 is unmutated, -1 missing, -2 silenced, and above 0 an allele.
    types : xarray.DataArray
        The type of each `cell`.
    truth : xarray.Dataset
        As `truth` gives it, with each state's `sampled_cells` and its `sampling_fraction`, the share of its cells that
        have sampled descendants.
    sites : xarray.Dataset
        The `rate` of each `site`, per unit of time.
    node_states : numpy.ndarray
        For each node of `tree`, the position of its true state in `truth`.
    start_time : float
        When barcoding started.
    clones : xarray.DataArray or None
        The clone of each `cell`, if there are several. `tree` then joins them at time 0.
    """

    kind = "fatemap"
    fate_map: FateMap
    tree: Tree
    barcodes: xr.DataArray
    types: xr.DataArray
    truth: xr.Dataset
    sites: xr.Dataset
    node_states: np.ndarray
    start_time: float
    clones: xr.DataArray | None = None

    @property
    def total_time(self) -> float:
        """How long barcoding ran."""
        return self.fate_map.sampling_time - self.start_time

    @property
    def cells(self) -> xr.Dataset:
        """Each cell's `type`, and its `clone` if there are several."""
        return self.types.to_dataset() if self.clones is None else self.types.to_dataset().assign(clone=self.clones)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "truth": self.truth.to_dataframe().reset_index(),
            "fate_map": self.fate_map.to_table(),
            "barcodes": pd.DataFrame(self.barcodes.to_pandas()).reset_index(),
            "types": self.cells.to_dataframe().reset_index(),
            "sites": self.sites.to_dataframe().reset_index(),
        }

    def summary(self) -> str:
        return f"{self.tree.n_leaves:,} cells of {len(self.fate_map.types)} types, {self.sites.sizes['site']:,} sites"
