"""How long a large CSV file takes to read."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import qfm_widgets as qw

from .harness import Case


def cases(large: bool) -> Iterator[Case]:
    n_cells = 6_000_000 if large else 600_000
    random = np.random.default_rng(0)
    cells = {
        "cell": [f"embryo1_cell_{number:09}" for number in range(n_cells)],
        "clone": random.integers(1, n_cells // 30, n_cells),
        "type": random.choice(["Neu", "Mono", "Ery", "Baso"], n_cells),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cells.csv"
        pd.DataFrame(cells).to_csv(path, index=False)
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        yield Case(f"Reading a CSV file of {size}", partial(qw.read_table, path), 3)
        yield Case(f"CLiNC's counts from a CSV file of {size}", partial(qw.clinc.read, path), 3)
