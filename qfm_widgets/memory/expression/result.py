"""The memory of many genes on one tree."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from ...core import Result, counted

DISCOVERY = 0.05  # the q-value at which summaries count a gene


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TreeMemory(Result):
    """Which genes cells remember, and for how long.

    Attributes
    ----------
    genes : xarray.Dataset
        For each `gene`: `correlation`, that of the closest sampled relatives; `p` and `q`, for relatives being more
        alike than chance; `half_life` with its 90% interval `half_life_low` and `half_life_high`, in `time_unit`; and
        `heritable`, the share of the variance that the fit takes as inherited. The last four are NaN for a gene whose
        q is above 0.1, and for all if there are no times. An end of the interval is 0 or infinite where the tree
        cannot bound it. Everything is NaN for a gene that varies in too few cells.
    decay : xarray.Dataset
        By `gene` and `distance`: the `measured` correlation of relatives, and the `fitted` one. The distance is the
        time since their common ancestor or, on a tree without times, the log2 of the cells in their smallest clade.
        Clone labels give one distance, 1, for cells of the same clone.
    cells : int
        How many cells were analysed.
    time_unit : str or None
        None if there are no times.
    """

    kind = "memory.tree"
    genes: xr.Dataset
    decay: xr.Dataset
    cells: int
    time_unit: str | None

    def ranked(self) -> pd.DataFrame:
        """The table of genes, the clearest memory first."""
        return self.genes.to_dataframe().sort_values(["p", "correlation"], ascending=[True, False])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"genes": self.ranked().reset_index(), "decay": self.decay.to_dataframe().reset_index()}

    def summary(self) -> str:
        found = int((self.genes["q"] <= DISCOVERY).sum())
        genes = counted(self.genes.sizes["gene"], "gene")
        return f"{found:,} of {genes} remembered (q ≤ {DISCOVERY}), in {self.cells:,} cells"
