"""A simulated experiment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Result
from ..tree import FateMap, Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Result):
    """A simulated experiment and the truth behind it."""

    kind = "fatemap"
    fate_map: FateMap
    tree: Tree  # the true tree of the sampled cells
    barcodes: xr.DataArray  # (cell, site): 0 unmutated, -1 missing, -2 silenced, above 0 an allele
    types: xr.DataArray  # (cell)
    truth: xr.Dataset  # (state): as `fatemap.truth`, with sampled_cells and sampling_fraction
    sites: xr.Dataset  # (site): rate
    node_states: np.ndarray  # for each node of `tree`, its true state's position in `truth`
    start_time: float  # of barcoding

    @property
    def total_time(self) -> float:
        """How long barcoding ran."""
        return self.fate_map.sampling_time - self.start_time

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "truth": self.truth.to_dataframe().reset_index(),
            "fate_map": self.fate_map.to_table(),
            "barcodes": pd.DataFrame(self.barcodes.to_pandas()).reset_index(),
            "types": self.types.to_dataframe().reset_index(),
            "sites": self.sites.to_dataframe().reset_index(),
        }

    def summary(self) -> str:
        return f"{self.tree.n_leaves:,} cells of {len(self.fate_map.types)} types, {self.sites.sizes['site']:,} sites"
