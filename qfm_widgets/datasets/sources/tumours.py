"""Tumour cells of three lineage groups, with UMIs, from Cassiopeia's spatial tutorial."""

from typing import Any

from ..download import File, Source, fetch

_TABLE = "spatial_allele_table.txt"

SOURCE = Source(
    "YosefLab/Cassiopeia",
    "1ee5959eb9d3f8d4d26e2af5678234493bf54d6d",
    "MIT licence.",
    "the authors of Cassiopeia, whose spatial tutorial has this table",
    {_TABLE: File(f"notebooks/data/{_TABLE}", "ce715d32165ae808d13ca74e1a2893f408db7038843d7d3a2bc4b233ad00a88d")},
)


def load() -> dict[str, Any]:
    """The arguments of `phylotime.infer` for an allele table of 10,066 cells. It has no cell types and no times."""
    return {"barcodes": fetch("tumours", _TABLE)}
