"""Whole processes: the import, each widget's first use, each command, and the report."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import qfm_widgets as qw
from qfm_widgets._registry import ANALYSES

from .harness import SHARED, Case, Measured

DATA = SHARED / "data"
COMMANDS = {
    "fatemap": ["map.nc"],
    "phylotime": [DATA / "qfm/mutant_allele_matrix.csv", "--cells", DATA / "qfm/cell_type.csv", "--total-time=10.9"],
    "icefase": ["tree.nc"],
    "clinc": [DATA / "clinc/barcode_counts.tsv"],
    "san": [
        *(DATA / f"san/{name}.csv.gz" for name in ("lineage_reads", "organoid_sizes", "sequencing")),
        "--method=paper",
    ],
    "hspc": [DATA / "hspc/labelled_segments.csv", "edges.csv", "--root=stem"],
    "memory": [DATA / "memory/Dstn.xlsx", "--half-life=0.9", f"--frame-interval={5 / 60}"],
}
EDGES = (
    "source,target\nstem,mk_ery\nmk_ery,meg\nmk_ery,ery_early\nery_early,ery_late\n"
    "stem,myeloid\nmyeloid,neu\nmyeloid,mono_dc\n"
)


def python(*arguments: object, folder: str | None = None, cold: bool = False) -> Measured:
    """Run Python to its end. `cold` gives it an empty cache, so that it must compile."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as log:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | ({"NUMBA_CACHE_DIR": cache} if cold else {})
        began = time.perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - began, status
        log.seek(0)
        if status:
            raise RuntimeError(log.read())
    return Measured(seconds, usage.ru_maxrss / 1024)


def cases(large: bool) -> Iterator[Case]:
    if large:
        yield from commands()
        return
    # A child's peak memory is at least this process's, which says nothing about the bare import.
    yield Case(
        "import qfm_widgets, with Python's start", lambda: Measured(python("-c", "import qfm_widgets").seconds), 0.3
    )
    for analysis in ANALYSES.values():
        code = f"import qfm_widgets as qw; qw.{analysis.widget}()"
        yield Case(f"{analysis.widget}, first use ever", partial(python, "-c", code, cold=True), 20)
        yield Case(f"{analysis.widget}, new process", partial(python, "-c", code), 3)


def commands() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        qw.save(qw.fatemap.random(16, rng=5), Path(folder) / "map.nc")
        qw.save(qw.phylotime.infer(COMMANDS["phylotime"][0], cells=COMMANDS["phylotime"][2]), Path(folder) / "tree.nc")
        (Path(folder) / "edges.csv").write_text(EDGES)
        for command, arguments in {**COMMANDS, "report": []}.items():
            yield Case(
                f"qfm-widgets {command}", partial(python, "-m", "qfm_widgets", command, *arguments, folder=folder)
            )
