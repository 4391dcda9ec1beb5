"""The simulated examples of the ICE-FASE and Phylotime paper."""

from typing import Any

import pandas as pd

from ..._registry import ANALYSES
from ..download import File, Source, fetch

SOURCE = Source(
    "Kalhor-Lab/QFM",
    "88e42eb9ce4bdb4c23315e6498600861413efd56",
    "MIT licence. The data are simulated.",
    ANALYSES["phylotime"].citation,
    {
        "mutant_allele_matrix.csv": File(
            "data/example/mutant_allele_matrix.csv", "5fe82a51c0e358719aeaffcd96aaf5153eb930ada167c93176fe38d733433dda"
        ),
        "mutant_allele_matrix_with_missing.csv": File(
            "data/example/mutant_allele_matrix_with_missing.csv",
            "cdca7755c522177e7e7419cb825bfbefc6df6bc447250d5c7767e4c680ca04c3",
        ),
        "cell_type.csv": File(
            "data/example/cell_type.csv", "7d70589f8071a55c2bb65765276b3a9f6dc39030aecd11277128aab3a4db70e7"
        ),
        "mut_p_mut_rate.csv": File(
            "data/example/mut_p_mut_rate.csv", "0c2e5fac75b3dbffbd0ca032e5e3f490cb25106b52af014f88ea1fb7ef4afcd4"
        ),
        "tree.txt": File("data/example/tree.txt", "dbaab10e6a90c59e197262d0c4b301e7684b3ba06f1ceb919004f924e818a529"),
        "mutant_allele_matrix_2022.csv": File(
            "data/example/mutant_allele_matrix.csv",
            "c5b802acb49ae87cceb6460708a9d0eb2f61f2ad1bca2a9db9fb2c28e7c8a9d3",
            commit="f26d4a72bca10ddfb5e2b8ef8bc277954ded2dee",
        ),
        "TableS1.csv": File(
            "metadata/MARC1/TableS1.csv", "2d99a9e7a648bd5b61589532c9f087d9762d6f57056a85c655c85a0b49572f44"
        ),
    },
)


def load(*, missing: bool = False) -> dict[str, Any]:
    """The arguments of `phylotime.infer` for 1,600 cells of 16 types, barcoded from day 0.6 to day 11.5.

    With `missing`, 5% of each site is unread. `tree.txt` and the 2022 matrix are another simulation.
    """
    matrix = "mutant_allele_matrix_with_missing.csv" if missing else "mutant_allele_matrix.csv"
    return {
        "barcodes": pd.read_csv(fetch("qfm", matrix), dtype=str),
        "cells": pd.read_csv(fetch("qfm", "cell_type.csv")),
        "total_time": 10.9,
        "start_time": 0.6,
    }
