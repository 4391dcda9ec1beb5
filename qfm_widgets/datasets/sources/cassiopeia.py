"""One real tumour from the Cassiopeia repository."""

from typing import Any

import pandas as pd

from ..download import File, Source, fetch

_TABLE = "3432_NT_T1_alleletable.txt"

SOURCE = Source(
    "YosefLab/Cassiopeia",
    "1ee5959eb9d3f8d4d26e2af5678234493bf54d6d",
    "MIT licence.",
    "the authors of Cassiopeia; the tumour's name suggests that it is from Yang et al., Cell (2022)",
    {_TABLE: File(f"notebooks/data/{_TABLE}", "5774a23c18c2a46b0fc486d73dab420e1f21e1be0fb9d2fde41d8208b61fd3e1")},
)


def load() -> dict[str, Any]:
    """The arguments of `phylotime.infer` for the allele table of 226 cells. It has no cell types and no times."""
    return {"barcodes": pd.read_csv(fetch("cassiopeia", _TABLE), sep="\t")}
