"""Two trunk-like structures, grown from mouse stem cells, with barcodes and cell types."""

from typing import Any

import pandas as pd

from ..download import File, Source, fetch

STRUCTURES = ("Bar12", "Bar24")

_CHECKSUMS = {
    "Bar12_character_matrix.txt": "6b085079b6b30903f9d39a8f93049fae7989b9ae1c3ac6c1c1c83358203aa057",
    "Bar12_metadata.txt": "17a93c4ffb6ed49de90f37334dc55bd04e2731e7d54354fa19db74d9d4f59552",
    "Bar24_character_matrix.txt": "c33e705f423e23b2572ae6fd8c19ca780255e323db8db5e61b87b854d2d57407",
    "Bar24_metadata.txt": "c70f55c3a0adba8898648ab3d69b5e47faffec2af20e588fafc9edfabb986ca5",
}

SOURCE = Source(
    "raphael-group/laml-experiments",
    "f049551085691c59beb9ca8c4ba76da9ed91039b",
    "No licence is stated.",
    "Bolondi et al. (2024) for the data, and Chu, Mai and Raphael (LAML) for these files",
    {
        name: File(f"Real_biodata/TLSCL/evaluation/{name.partition('_')[0]}/{name}", checksum)
        for name, checksum in _CHECKSUMS.items()
    },
)


def load() -> dict[str, Any]:
    """The arguments of `phylotime.infer` for 555 cells, with each structure as a clone. There are no times.

    Each file numbers its alleles for itself, so each structure's sites are kept apart, under names such as Bar12_r1.
    """
    matrices = []
    annotations = []
    for name in STRUCTURES:
        matrix = _table(name, "character_matrix").add_prefix(f"{name}_")
        types = _table(name, "metadata")["cell_state"].str.strip("[']")
        matrices.append(matrix)
        annotations.append(pd.DataFrame({"clone": name, "type": types}).reindex(matrix.index).assign(clone=name))
    return {"barcodes": pd.concat(matrices).fillna(-1).astype(int), "cells": pd.concat(annotations)}


def _table(structure: str, kind: str) -> pd.DataFrame:
    table = pd.read_csv(fetch("tls", f"{structure}_{kind}.txt"), sep="\t", index_col=0)
    return table.rename(index=lambda cell: f"{structure}_{cell}").rename_axis("cell")
