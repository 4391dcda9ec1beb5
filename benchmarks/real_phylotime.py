"""Phylotime on other laboratories' data: python -m benchmarks.real_phylotime [colonies] [laml] [kptracer] [tls] ...

Each table sets the default beside the published trees and scikit-bio's neighbour joining. Cells are shuffled and
renamed where their names or order could leak the truth.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.tree import matching_nodes, robinson_foulds

from .harness import SHARED
from .peer_phylotime import neighbour_joining

REAL = SHARED / "real"
HOURS = 54  # of the intMEMOIR films, in frames of a quarter of an hour


def filmed_colonies() -> tuple[pd.DataFrame, dict[str, qw.Tree]]:
    """The barcodes of all colonies, and each one's filmed tree."""
    rng = np.random.default_rng(0)
    colonies = pd.read_csv(REAL / "intmemoir/colonies.tsv", sep="\t")
    new_names = iter(rng.permutation(colonies["nCells"].sum()))
    rows = {}
    trees = {}
    for file, newick in zip(colonies["fileName"], colonies["ground"], strict=True):
        clone = file.removesuffix("_data")
        tree = qw.Tree.from_newick(newick)
        names = tree.names.copy()
        for leaf in tree.leaves:
            names[leaf] = f"cell{next(new_names)}"
            barcode = tree.names[leaf].split("_")[1]
            rows[names[leaf]] = [clone, *({"1": 0, "0": 1, "2": 2}[state] for state in barcode)]
        hours = tree.path_sums(np.append(0, tree.lengths[1:] + 1)) / 4  # a branch lacks the frame of its division
        trees[clone] = replace(tree, names=names, time=hours + HOURS - hours.max())
    table = pd.DataFrame.from_dict(rows, "index", columns=["clone", *(f"site{n}" for n in range(1, 11))])
    return table.sort_index().rename_axis("cell"), trees


def colony_scores(result, trees: dict[str, qw.Tree]) -> dict[str, float]:
    errors, sure, covered = [], [], []
    for name, true in trees.items():
        part = result[name]
        errors.append(robinson_foulds(part.tree, true))
        if "support" in part.nodes:
            clades = ~part.tree.is_leaf & (part.tree.parent >= 0) & (part.nodes["support"].values > 0.9)
            sure += list(matching_nodes(part.tree, true)[clades] >= 0)
            covered.append(part.nodes["time_low"].values[0] <= true.time[0] <= part.nodes["time_high"].values[0])
    if not covered:
        return {"RF": np.mean(errors)}
    return {
        "RF": np.mean(errors),
        "clades above 0.9": len(sure),
        "of which true": np.mean(sure),
        "roots covered": np.mean(covered),
    }


def colonies() -> pd.DataFrame:
    barcodes, trees = filmed_colonies()
    runs = {
        "default": {},
        "sampled=1": {"sampled": 1.0},
        "steady editing": {"editing": {0: 1}},
        "paper": {"method": "paper"},
    }
    rows = {}
    for name, options in runs.items():
        seeds = range(1 if name == "paper" else 3)
        results = [qw.phylotime.infer(barcodes, total_time=HOURS, time_unit="h", rng=seed, **options) for seed in seeds]
        rows[name] = pd.DataFrame([colony_scores(result, trees) for result in results]).mean()
    joined = [neighbour_joining(barcodes.loc[barcodes["clone"] == name].iloc[:, 1:]) for name in trees]
    rows["neighbour joining"] = pd.Series({"RF": np.mean(list(map(robinson_foulds, joined, trees.values())))})
    return pd.DataFrame(rows).T


def laml() -> pd.DataFrame:
    table = pd.read_csv(REAL / "laml/published_rf.csv", index_col="case")
    for case in table.index:
        true = qw.Tree.from_newick(REAL / f"laml/{case}.nwk")
        result = qw.phylotime.infer(REAL / f"laml/{case}.csv")
        table.loc[case, "default"] = robinson_foulds(result, true)
        table.loc[case, "one draw"] = robinson_foulds(result.draws[-1], true)
        table.loc[case, "neighbour joining"] = robinson_foulds(neighbour_joining(result.barcodes.to_pandas()), true)
    table.loc["mean"] = table.mean()
    return table.assign(ratio=table["default"] / table["LAML"])


def migrations(tree: qw.Tree, organs: pd.DataFrame) -> int:
    """The fewest moves between organs, by Fitch and Hartigan. `organs` says where each leaf's barcode was found."""
    votes = np.zeros((len(tree.parent), organs.shape[1]), int)
    votes[tree.leaves] = organs.loc[tree.leaf_names]
    children = tree.n_children.copy()
    children[tree.leaves] = votes[tree.leaves].sum(axis=1)
    for node in range(len(tree.parent) - 1, 0, -1):
        votes[tree.parent[node]] += votes[node] == votes[node].max()
    return int((children - votes.max(axis=1)).sum())


def kptracer_organs() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The distinct barcodes in a random order, and the organs in which each was found."""
    folder = REAL / "kptracer"
    cells = pd.read_csv(folder / "3724_NT_All_character_matrix.txt", sep="\t", index_col=0, dtype=str)
    barcode = cells.agg(" ".join, axis=1)
    organ = pd.read_csv(folder / "cell_annotations.csv", index_col=0)["SubTumor"]
    distinct = pd.read_csv(folder / "character_matrix_dedup.csv", index_col=0, dtype=str).sample(frac=1, random_state=0)
    found = pd.crosstab(barcode, organ) > 0
    return distinct, found.loc[barcode[distinct.index]].set_axis(distinct.index)


def kptracer() -> pd.DataFrame:
    distinct, organs = kptracer_organs()
    result = qw.phylotime.infer(distinct)
    whole = qw.phylotime.infer(REAL / "kptracer/3724_NT_All_character_matrix.txt")
    trees = {
        "default": result.tree,
        "default, from all cells": whole.tree.subtree(distinct.index),
        "one draw": result.draws[-1],
        "paper": qw.phylotime.infer(distinct, method="paper").tree,
        "neighbour joining": neighbour_joining(result.barcodes.to_pandas()),
        "LAML": qw.Tree.from_newick(REAL / "kptracer/problin_1461.nwk"),
        "Startle": qw.Tree.from_newick(REAL / "kptracer/startle_1461.nwk"),
        "Cassiopeia": qw.Tree.from_newick(REAL / "kptracer/casshybrid_1461.nwk"),
    }
    return pd.DataFrame(
        {
            name: {"migrations": migrations(tree, organs), "clades": (tree.n_children > 1).sum()}
            for name, tree in trees.items()
        }
    ).T


def clade_match(tree: qw.Tree, labels: pd.Series) -> float:
    """For each label, the Fowlkes-Mallows index of its best clade among the labelled cells; averaged over cells."""
    labels = labels.reindex(tree.leaf_names)
    first, stop = tree.leaf_ranges

    def in_clades(mask: pd.Series) -> np.ndarray:
        before = np.append(0, np.cumsum(mask.to_numpy()))
        return before[stop] - before[first]

    labelled = np.maximum(in_clades(labels.notna()), 1)
    sizes = labels.value_counts()
    best = [(in_clades(labels == label) / np.sqrt(labelled * size)).max() for label, size in sizes.items()]
    return float(np.average(best, weights=sizes))


def tls() -> pd.DataFrame:
    rows = {}
    for name in ("Bar10", "Bar12", "Bar24"):
        stem = REAL / "tls" / name
        labels = pd.read_csv(f"{stem}_labels.csv", sep=None, engine="python", index_col=0, dtype=str).iloc[:, 0]
        labels = labels[labels.str.strip() != "?"]
        results = [qw.phylotime.infer(f"{stem}_character_matrix.txt", rng=seed) for seed in range(3)]
        others = {
            "neighbour joining": neighbour_joining(results[0].barcodes.to_pandas()),
            "Cassiopeia-ILP": qw.Tree.from_newick(f"{stem}_ilp_newick_noMutationlessEdges.txt"),
            "Startle": qw.Tree.from_newick(f"{stem}_startlenni_tree_collapsed.newick"),
        }
        rows[name] = {"default": np.mean([clade_match(result.tree, labels) for result in results])}
        rows[name] |= {method: clade_match(tree, labels) for method, tree in others.items()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    return table


def sciphy_tree() -> qw.Tree:
    """SciPhy's summary tree, whose taxa are the rows of its list of cells."""
    tree = qw.tree.as_tree(REAL / "typewriter/1-MCC_on_thinned4000000trees.tree")
    cells = (REAL / "typewriter/1-cell_ids_seed1.txt").read_text().split()
    first = min(int(name) for name in tree.leaf_names)
    names = tree.names.copy()
    names[tree.leaves] = [cells[int(name) - first] for name in tree.leaf_names]
    return replace(tree, names=names)


def typewriter() -> pd.DataFrame:
    """The real tapes beside SciPhy's tree; and simulated ones of the same shape, beside the truth."""
    data = qw.phylotime.read(REAL / "typewriter/1-edit_table_sample_1.csv")
    alleles = {"probability": 0.75 ** np.arange(16)}
    runs = [
        qw.fatemap.simulate(qw.fatemap.random(4, rng=seed), rates=[0.06] * 65, priors=alleles, tapes=5, rng=seed)
        for seed in range(100, 105)
    ]
    rows = {}
    for name, tapes in {"default": None, "order ignored": False}.items():
        result = qw.phylotime.infer(data, total_time=25, tapes=tapes)
        rows[name] = {
            "converged": float(result.converged),
            "RF to SciPhy": robinson_foulds(result, sciphy_tree()),
            "RF, simulated": np.mean([robinson_foulds(qw.phylotime.infer(run, tapes=tapes), run.tree) for run in runs]),
        }
    rows["neighbour joining"] = {
        "RF to SciPhy": robinson_foulds(neighbour_joining(data.barcodes.to_pandas()), sciphy_tree()),
        "RF, simulated": np.mean([robinson_foulds(neighbour_joining(r.barcodes.to_pandas()), r.tree) for r in runs]),
    }
    return pd.DataFrame(rows).T


def speed() -> pd.DataFrame:
    """Seconds, after compilation. The clones are simulated."""
    inputs = {
        "300 clones of 20 cells": qw.fatemap.simulate(
            qw.fatemap.random(4, rng=0), cells_per_type=5, sites=30, clones=300, rng=0
        ),
        "KP-Tracer, 21,108 cells": REAL / "kptracer/3724_NT_All_character_matrix.txt",
        "tumours, 10,066 cells": REAL / "tumours/spatial_allele_table.txt",
    }
    qw.datasets.example("phylotime")
    rows = {}
    for name, barcodes in inputs.items():
        wall, cpu = time.perf_counter(), time.process_time()
        result = qw.phylotime.infer(barcodes)
        rows[name] = {
            "wall": time.perf_counter() - wall,
            "CPU": time.process_time() - cpu,
            "converged": result.converged,
        }
    return pd.DataFrame(rows, dtype=float).T


PARTS = [colonies, laml, kptracer, tls, typewriter, speed]

if __name__ == "__main__":
    with qw.watch():
        for part in PARTS:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                print(f"\n{part.__name__}\n{part().round(3).to_string()}", flush=True)
