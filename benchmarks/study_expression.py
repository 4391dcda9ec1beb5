"""The accuracy of memory.fit_tree on simulated counts, beside pycea's autocorrelation.

python -m benchmarks.study_expression [--runs 12] [--first-seed 50000]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.core import run_tasks

FIRST_SEED = 50_000  # the development seeds are those below 100
GENES = 1000
HERITABLE = 200
WELL_MEASURED = 3  # mean counts in a cell


def pycea_q(tree: qw.Tree, counts: pd.DataFrame, neighbours: int) -> np.ndarray:
    """Moran's I over the nearest relatives, on the usual logs, with Benjamini and Hochberg's correction."""
    import pycea
    import treedata
    from scipy.stats import false_discovery_control

    logs = np.log1p(counts.div(counts.sum(axis=1), axis=0) * counts.sum(axis=1).median())
    data = treedata.TreeData(logs.astype(np.float32), obst={"tree": qw.tree.to_graph(tree)})
    pycea.tl.tree_neighbors(data, n_neighbors=neighbours, depth_key="time", random_state=0)
    table = pycea.tl.autocorr(data, copy=True).reindex(counts.columns)
    return false_discovery_control(table["pval_norm"].fillna(1))


def experiment(peer: bool, seed: int) -> list[dict[str, object]]:
    """An embryo of 1,200 cells, whose genes have from 0.02 to 30 counts a cell."""
    generator = np.random.default_rng(seed)
    divisions = ("in step", "random")[seed % 2]
    fate_map = qw.fatemap.random(6, sampling_time=7.5, min_cells=200, rng=seed)
    run = qw.fatemap.simulate(fate_map, cells_per_type=200, divisions=divisions, sites=30, rng=seed)
    half_life = np.where(np.arange(GENES) < HERITABLE, np.exp(generator.uniform(np.log(0.7), np.log(6), GENES)), 0)
    mean = np.exp(generator.uniform(np.log(0.02), np.log(30), GENES))
    counts = qw.memory.simulate_expression(
        run.tree, half_life, heritable_sd=generator.uniform(0.4, 1, GENES), mean=mean, rng=seed
    )
    # Each type expresses a third of the genes at a level of its own, down to none.
    kept = np.where(generator.random(GENES) < 1 / 3, generator.random((6, GENES)) ** 2, 1)
    types = pd.factorize(run.types.sel(cell=counts.index).to_numpy())[0]
    typed = pd.DataFrame(generator.binomial(counts, kept[types]), counts.index, counts.columns)
    inferred = qw.study.cell_tree(run)
    cases = {
        "true tree": qw.memory.fit_tree(run.tree, counts),
        "true tree, types differ": qw.memory.fit_tree(run.tree, typed, groups=run.types),
        "Phylotime result": qw.memory.fit_tree(inferred, counts),
        "Phylotime result, types differ": qw.memory.fit_tree(inferred, typed, groups=run.types),
    }
    rows = []
    for case, result in cases.items():
        genes = result.genes.to_dataframe().assign(true=half_life)
        measured = genes[(half_life > 0) & (mean >= WELL_MEASURED)].dropna()
        ratio = np.abs(np.log(measured["half_life"] / measured["true"]))
        covered = measured["true"].between(measured["half_life_low"], measured["half_life_high"])
        accuracy = {
            "typical factor": np.exp(ratio.median()),
            "within 1.5": (ratio < np.log(1.5)).mean(),
            "covered": covered.mean(),
        }
        rows.append({"case": case, **discoveries(genes["q"].to_numpy()), **accuracy})
    for neighbours in (5, 20) if peer else ():
        rows.append(
            {"case": f"true tree, pycea, {neighbours} neighbours", **discoveries(pycea_q(run.tree, counts, neighbours))}
        )
    return rows


def discoveries(q: np.ndarray) -> dict[str, float]:
    found = q <= 0.05
    is_true = np.lexsort([-np.arange(len(q)), q]) < HERITABLE  # in a tie, the false genes come first
    true_so_far = np.cumsum(is_true)
    honest = true_so_far >= 0.95 * np.arange(1, len(q) + 1)  # the cut-offs at which at most 5% are false
    return {
        "power": found[:HERITABLE].mean(),
        "false discoveries": found[HERITABLE:].sum() / max(found.sum(), 1),
        "power at 5% false": true_so_far[honest].max(initial=0) / HERITABLE,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    outputs = run_tasks(partial(experiment, not args.no_peer), seeds, label="Experiments")
    print(pd.DataFrame([row for rows in outputs for row in rows]).groupby("case").mean().round(3).to_string())


if __name__ == "__main__":
    main()
