"""Phylotime's accuracy: python -m benchmarks.study_phylotime [trees] [authors] [scale] [imputation]

The seeds start at 100; the method was developed on lower ones. For the peers, see peer_phylotime.py.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.phylotime.clock import Clock
from qfm_widgets.phylotime.inputs.filters import Filters
from qfm_widgets.phylotime.model import in_content_order
from qfm_widgets.phylotime.posterior.sampler import START_CELLS, refine
from qfm_widgets.phylotime.problem import Problem
from qfm_widgets.tree import matching_nodes, pair_time_rmse, robinson_foulds

from .harness import SHARED
from .peer_phylotime import run_peer

DATA = SHARED / "data" / "qfm"
REPLICATES = 3
# Options of the map, and of the experiment. Each has 1,600 cells and 50 sites.
DESIGNS = {
    "16 types, fixed": ({}, {}),
    "16 types, proportional": ({}, {"sampling": "proportional"}),
    "32 types, fixed": ({"n_types": 32}, {"cells_per_type": 50}),
    "32 types, proportional": ({"n_types": 32}, {"cells_per_type": 50, "sampling": "proportional"}),
    "20% dropout": ({}, {"dropout": 0.2}),
    "50% dropout, proportional": ({}, {"dropout": 0.5, "sampling": "proportional"}),
    "15% silenced, 10% dropout, one code": ({}, {"silencing": 0.15, "dropout": 0.1}),
    "5% switched alleles": ({}, {"switching": 0.05}),
    "doubling time 1 day, 19 days": ({"doubling_time": 1.0, "sampling_time": 19.0}, {}),
}


def scores(barcodes, true: qw.Tree, with_peer: bool, **clock) -> dict[str, float]:
    paper = qw.phylotime.infer(barcodes, method="paper", **clock)
    ours = qw.phylotime.infer(barcodes, **clock)
    match, inner = matching_nodes(ours.tree, true), ~ours.tree.is_leaf
    found, truth = inner & (match >= 0), true.time[match]
    row = {
        "RF": robinson_foulds(ours.tree, true),
        "RF paper": robinson_foulds(paper.tree, true),
        "RMSE": pair_time_rmse(ours.tree, true),
        "RMSE paper": pair_time_rmse(paper.tree, true),
        "true if support > 0.9": found[inner & (ours.nodes["support"].values > 0.9)].mean(),
        "covered": ((ours.nodes["time_low"].values <= truth) & (truth <= ours.nodes["time_high"].values))[found].mean(),
        "converged": float(ours.converged),
        "false alarm on rates": float(any(note.kind == "uneven_rates" for note in ours.notes)),
    }
    if with_peer:
        row["RF on the peer's run"] = row["RF"]
    if with_peer and (peer := run_peer("nj", ours.barcodes.values)):
        joined = qw.Tree.from_newick(peer["output"])
        names = {f"c{row}": name for row, name in enumerate(ours.cell_names)}
        joined = replace(joined, names=np.array([names.get(name, "") for name in joined.names], dtype=object))
        row["RF Cassiopeia NJ"] = robinson_foulds(joined.subtree(ours.tree.leaf_names), true)
    return row


def trees() -> pd.DataFrame:
    """Means over the replicates; Cassiopeia runs on the first only."""
    rows = {}
    for number, (name, (shape, design)) in enumerate(DESIGNS.items()):
        for replicate in range(REPLICATES):
            seed = 100 + 10 * number + replicate
            run = qw.fatemap.simulate(qw.fatemap.random(**shape, rng=seed), **design, rng=seed)
            clock = {"total_time": run.total_time, "start_time": run.start_time}
            rows[name, replicate] = scores(run.barcodes.clip(min=-1), run.tree, replicate == 0, **clock)
    table = pd.DataFrame(rows).T.groupby(level=0, sort=False).mean()
    return pd.concat([table, table.mean().to_frame("mean").T])


def authors() -> pd.DataFrame:
    """The authors' simulation of 2022, whose true tree is published."""
    matrix = pd.read_csv(DATA / "mutant_allele_matrix_2022.csv", dtype=str)
    true = qw.Tree.from_newick(DATA / "tree.txt", root_time=0)
    return pd.DataFrame(
        {f"{n} sites": scores(matrix.iloc[:, : 2 + n], true, True, total_time=14.4) for n in (50, 100)}
    ).T


def scale() -> pd.DataFrame:
    """10,000 cells: a first tree from all pairs, against one from a sample to which the other cells are added."""
    rows = {}
    for dropout in (0.0, 0.2):
        run = qw.fatemap.simulate(
            qw.fatemap.random(min_cells=625, rng=200), cells_per_type=625, dropout=dropout, rng=200
        )
        data = qw.phylotime.read(run.barcodes)
        model = in_content_order(Problem.of(data, Clock(None), "default", None, None, Filters()).model)
        rows[f"dropout {dropout}"] = {
            f"RF, start from {cells:,}": robinson_foulds(refine(model, 0, 1, start_cells=cells).forest, run.tree)
            for cells in (10_000, START_CELLS)
        }
    return pd.DataFrame(rows).T


def imputation() -> pd.DataFrame:
    """The share of the gaps in the authors' example that get their true state back."""
    gappy = qw.phylotime.read(DATA / "mutant_allele_matrix_with_missing.csv")
    truth = qw.phylotime.read(DATA / "mutant_allele_matrix.csv").character_matrix()
    filled = {"tree": qw.phylotime.impute(gappy)}
    if peer := run_peer("xgboost", gappy.barcodes.values):
        filled["XGBoost"] = replace(gappy, barcodes=gappy.barcodes.copy(data=peer["output"]))
    gaps = gappy.barcodes.values < 0
    right = {name: (data.character_matrix() == truth).values[gaps].mean() for name, data in filled.items()}
    return pd.Series(right).to_frame("right")


if __name__ == "__main__":
    with qw.watch():
        for part in (trees, authors, scale, imputation):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                print(f"\n{part.__name__}\n{part().round(3).to_string()}", flush=True)
