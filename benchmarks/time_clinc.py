"""CLiNC, beside the authors' package. QFM_CLINC_PYTHON names a Python that has `clinc` installed."""

import itertools
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import clinc

from .harness import OUT, SHARED, Case, Peer
from .study_clinc import random_process

TABLE = SHARED / "data/clinc/barcode_counts.tsv"


def peer_seconds(table: Path) -> float | None:
    if not (python := os.environ.get("QFM_CLINC_PYTHON")):
        return None
    command = [python, str(Path(__file__).with_name("peer_clinc.py")), str(table)]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])


def simulated(n_types: int, clones: int) -> pd.DataFrame:
    generator = np.random.default_rng([7, n_types])
    process = random_process(generator, 2 if n_types <= 24 else 0, n_types)
    return clinc.simulate(process, clones, rng=generator)


def slider_case(name: str, result: clinc.ClincResult, tab: str, target: float | None) -> Case:
    widget, values = qw.ClincWidget(result, tab=tab), itertools.cycle(np.geomspace(0.001, 0.2, 23).tolist())
    return Case(f"FDR slider, {tab} tab, {name}", lambda: setattr(widget, "fdr", next(values)), target)


def cases(large: bool) -> Iterator[Case]:
    if large:
        yield Case("24 types x 1,000,000 clones", partial(clinc.infer, simulated(24, 1_000_000)))
        yield Case("64 types x 100,000 clones", partial(clinc.infer, simulated(64, 100_000)))
        yield Case("Direct fit, 24 types x 100,000 clones", partial(clinc.infer, simulated(24, 100_000), method="fit"))
        return
    peer = Peer("clinc 0.1.2", partial(peer_seconds, TABLE))
    yield Case("The authors' table, with support", partial(clinc.infer, TABLE), 1.5, peer=peer)
    for method in ("paper", "fit", "symmetry"):
        yield Case(f"The authors' table, method {method}", partial(clinc.infer, TABLE, method=method))
    result, counts = clinc.infer(TABLE), simulated(24, 100_000)
    yield Case("The authors' table, 100 reanalyses", partial(clinc.reanalyse, result))
    for tab in ("Hierarchy", "Violations"):
        yield slider_case("the authors' table", result, tab, 0.1)
    many = qw.ClincWidget(simulated(64, 5000))
    OUT.mkdir(exist_ok=True)
    yield Case("A report of 64 types", partial(qw.report, many, OUT / "clinc_64_types.html"), 5)
    yield Case("24 types x 100,000 clones", partial(clinc.infer, counts), 2)
    yield slider_case("24 types", clinc.infer(counts), "Hierarchy", 0.1)
