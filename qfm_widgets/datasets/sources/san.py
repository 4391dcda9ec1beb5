"""Lineage tracing in cerebral organoids, from the R package of the SAN paper."""

from typing import Any

from ..._registry import ANALYSES
from ...san.reading import read_rdata
from ..download import File, Source, fetch

_FILE = "esk2020.RData"

SOURCE = Source(
    "Cibiv/SANjar",
    "86cb9f37bf527bd0657286066738d69ff7348d48",
    "AGPL 3 or later; the repository states no separate licence for its data.",
    f"Esk et al., Science 370:935 (2020), GEO GSE151383, and {ANALYSES['san'].citation}",
    {_FILE: File(f"data/{_FILE}", "398b85f3521403bd438445d526dad3d49f6b08bbe9bdd65d40037c2ca443b311")},
)


def load() -> dict[str, Any]:
    """The arguments of `san.fit` for 37 organoids, sequenced on 12 days from 0 to 40."""
    return dict(zip(("lineage_reads", "organoid_sizes", "sequencing"), read_rdata(fetch("san", _FILE)), strict=True))
