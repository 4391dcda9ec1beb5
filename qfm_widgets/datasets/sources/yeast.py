"""Six proteins in 85 tracked cells of budding yeast. The authors smoothed the traces and interpolated them fivefold."""

from typing import Any

from ...core import check_choice
from ...memory.reading import read_genes
from ..download import File, Source, fetch

_FILE = "cell_lineage_data.rda"

SOURCE = Source(
    "WenbinWu2001/ODEinherit",
    "fed0ea26406565e757bf17f104d887457bde8bb0",
    "GPL licence, version 3 or later.",
    "Wu et al., bioRxiv (2024)",
    {_FILE: File(f"data/{_FILE}", "4e8c7b89e607f56d9e77c67f6479768f9883513c914f7da65330447f41306f11")},
)

# The file states no times. We assume an image every 12 minutes; only tau and the half-life depend on that.
FRAME_INTERVAL = 12 / 60 / 5


def load(*, gene: str | None = None) -> dict[str, Any]:
    """The arguments of `memory.fit`, for all six proteins or for one."""
    options: dict[str, Any] = {"lineage": None, "columns": None, "relation": None, "trim": (0, 0)}
    traces = {each.gene: each for each in read_genes(fetch("yeast", _FILE), frame_interval=FRAME_INTERVAL, **options)}
    check_choice("gene", gene, [None, *traces])
    return {"traces": traces[gene] if gene else traces}
