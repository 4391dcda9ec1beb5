"""Mouse blood progenitors in culture, with clonal barcodes and expression: CoSpar's subsample of the LARRY data."""

from typing import Any

from ...io import as_anndata
from ..download import File, Source, fetch

_FILE = "test_adata_preprocessed.h5ad"

SOURCE = Source(
    "ShouWenWang-Lab/cospar",
    "a06d640cb08fb95b739d72118afc5bd413727588",
    "MIT licence.",
    "Weinreb et al., Science (2020) for the data, and Wang et al., Nature Biotechnology (2022) for this subsample",
    {_FILE: File(f"tests/data/{_FILE}", "3c9a5d728f402ff2b87cfecb3cd6639a7fa342fe3a7d44ad57ac526a5ef674af")},
)


def load() -> Any:
    """An AnnData of 781 cells, with clones in `obsm["X_clone"]`, types in `state_info` and days in `time_info`."""
    return as_anndata(fetch("cospar", _FILE))
