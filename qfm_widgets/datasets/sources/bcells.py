"""The donor fraction and the number of three stages of splenic B cells, in mice with transplanted bone marrow."""

from typing import Any

from ..download import File, Source, fetch

_CHECKSUMS = {
    "T1": "925d8f03d3664c3d22cc243284a3f3f057ef757e3bafc6e9c17b7166bba9e7e9",
    "T2": "3c8c1a9816c9afa6e691d9fb53a97d38b3bc449c20dd3b77600c21594d969958",
    "FM": "a5c5206ea11ca9e803227fcc9f513c274d6eb8cbab0be644fca825f3bdc2e292",
}

SOURCE = Source(
    "sanketrane/B_cells_FM_GC",
    "803ede9e351cca87402435d9e00ff0401f744c60",
    "GPL-3.0 licence.",
    "Verheijen et al., Cell Reports (2020)",
    {f"{stage}_data.csv": File(f"data/source_splines/{stage}_data.csv", sha) for stage, sha in _CHECKSUMS.items()},
)


def load() -> dict[str, Any]:
    """The arguments of `hspc.fit`: a file for each stage, and the route from T1 to follicular (FM) cells."""
    counts = {stage: fetch("bcells", f"{stage}_data.csv") for stage in _CHECKSUMS}
    return {"counts": counts, "edges": [("T1", "T2"), ("T1", "FM")]}
