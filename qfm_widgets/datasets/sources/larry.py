"""LARRY: barcoded mouse blood progenitors that differentiated in vitro, as tabulated by the Perié laboratory."""

from typing import Any

from ..download import File, Source, fetch

_FILE = "weinreb_barcodes_lk.csv"
_FOLDER = "data_and_code/scRNA/temp/louisa"

SOURCE = Source(
    "TeamPerie/HadjAbed-et-al._2022",
    "7748c1dae709729508517f5c18e46ec922191e07",
    "CC BY-SA 4.0 licence.",
    "Weinreb et al., Science (2020)",
    {_FILE: File(f"{_FOLDER}/{_FILE}", "652ea790a7e9378e71184cad13e6c5c770a580dae81cb6cd0a4b667db49d2d40")},
)


def load() -> dict[str, Any]:
    """The argument of `clinc.infer`: cells of 2,186 clones from LK cells, in ten types and undifferentiated cells."""
    return {"counts": fetch("larry", _FILE)}
