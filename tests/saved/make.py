"""Save one small simulated result of each kind in this format version's folder. Existing files are never rewritten."""

import json
from pathlib import Path

import numpy as np

import qfm_widgets as qw
from qfm_widgets.core.result import FORMAT_VERSION


def contents(record):
    """What must survive: the tables' sizes and the sums of their numbers."""
    tables = record.tables() if hasattr(record, "tables") else {}
    return {
        name: {"rows": len(table), **table.select_dtypes("number").replace([np.inf, -np.inf], 0).sum().to_dict()}
        for name, table in tables.items()
    }


def records():
    run = qw.fatemap.simulate(qw.fatemap.random(3, rng=0), cells_per_type=6, sites=12, rng=0)
    tree = qw.phylotime.infer(run.barcodes, cells=run.types, total_time=run.total_time)
    yield from (run, run.fate_map, run.tree, qw.phylotime.read(run.barcodes), tree, qw.icefase.infer(tree))
    yield qw.show(qw.icefase.infer(tree), tab="Evidence").to_record()
    relatives = qw.fatemap.simulate("(A:3,B:3):2;", cells_per_type=40, sites=0, rng=0).tree
    yield qw.memory.fit_tree(relatives, qw.memory.simulate_expression(relatives, [0, 2, 3], mean=20, rng=0))
    yield qw.study.recover(run, method="quick")
    yield qw.clinc.infer(qw.clinc.simulate(qw.clinc.Process("((A,B),(C,D));"), 300, rng=0), method="fit")
    animals = [qw.clinc.simulate(qw.clinc.Process("((A,B),(C,D));"), 300, rng=seed) for seed in range(2)]
    yield (groups := qw.clinc.infer(animals, by="animal", resamples=20))
    yield qw.clinc.compare(groups["1"], groups["2"])
    rates = qw.san.Model([0, 4], [[0.9, 0, 0.3, 0, 0, 0]], founders=300)
    yield qw.san.simulate(rates, [4], rng=0)
    yield qw.san.fit(
        *qw.san.simulate_experiment(rates, [4], replicates=1, rng=0), model=rates, free=["S->SS 0-4"], ess=100, rng=0
    )
    clones = [qw.san.simulate_clones(qw.san.progenitor_model(9), [9], clones=40, rng=seed) for seed in (0, 1)]
    counted = [qw.san.fit(table, free=["S->SN"], ess=100) for table in clones]
    yield from (counted[0], qw.san.compare(*counted))
    marrow = qw.hspc.example_model()
    yield qw.hspc.example()
    yield qw.hspc.find_changes(marrow, qw.hspc.simulate(marrow, [3, 14, 56], animals=2, rng=0), most=1)
    cells, sizes = qw.hspc.example_cells()
    yield qw.hspc.fit_trajectory(cells[::10], sizes, smoothing=3, starts=1)
    yield qw.memory.fit_families({"family": list("aabbcc"), "value": [1, 1.2, 2, 2.4, 3, 3.6]}, rng=0)
    traces = qw.memory.simulate(qw.memory.Model(), 5, frame_interval=0.5, rng=0)
    yield qw.memory.fit({"A": traces, "B": traces}, half_life=1, rng=0)
    tracked = list(range(1, 128))
    yield qw.memory.fit({"cell": tracked, "parent": [n // 2 for n in tracked], "value": [n % 7 for n in tracked]})


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for record in records():
        if not (path := folder / f"{record.kind}.nc").exists():
            qw.save(record, path)
            path.with_suffix(".json").write_text(json.dumps(contents(record)) + "\n")
