"""Clones in mouse blood after transplantation, from the CLiNC repository."""

from typing import Any

from ..._registry import ANALYSES
from ..download import File, Source, fetch

_FILE = "barcode_counts.tsv"

SOURCE = Source(
    "AllonKleinLab/CLiNC",
    "a255909b54febc97f2fdaa27b8c745603460b014",
    "MIT licence, copyright 2020 Caleb Weinreb.",
    f"{ANALYSES['clinc'].citation}; the experiment is GEO GSE140802",
    {_FILE: File(f"clinc_python/example/{_FILE}", "692c0474644d08a8f61915566dd201e6e80f9a1628b717d71aa56e92ce7e5535")},
)


def load() -> dict[str, Any]:
    """The argument of `clinc.infer` for the paper's Figure 5: 9,301 clones in nine cell types."""
    return {"counts": fetch("clinc", _FILE)}
