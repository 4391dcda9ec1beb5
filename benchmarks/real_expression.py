"""False discoveries of memory.fit_tree and memory.markers on real expression, whose cells are shuffled.

python -m benchmarks.real_expression [--runs 100] [--first-seed 50000]
"""

import argparse

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.io.expression import read_expression

FIRST_SEED = 50_000  # the development seeds are those below 100
OPTIONS = {"groups": "state_info", "batches": "time_info"}


def shuffled_names(obs: pd.DataFrame, generator: np.random.Generator) -> pd.Index:
    """Each cell changes places with one of its own type and day, so that only memory is lost."""
    order = np.arange(len(obs))
    for cells in obs.groupby(list(OPTIONS.values()), observed=True).indices.values():
        order[cells] = generator.permutation(cells)
    return obs.index[order]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    args = parser.parse_args()
    adata = qw.datasets.load("cospar")
    expression = read_expression(adata)
    clones = np.asarray(adata.obsm["X_clone"].argmax(axis=1)).ravel()
    print(qw.memory.fit_tree("X_clone", adata, **OPTIONS).summary())
    tree = qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=400, sites=0, rng=0).tree
    tree = tree.subtree(tree.leaf_names[: adata.n_obs])
    bare = qw.Tree(tree.parent, tree.time * np.nan, tree.names.copy())
    rows = []
    for seed in range(args.first_seed, args.first_seed + args.runs):
        generator = np.random.default_rng(seed)
        names = shuffled_names(adata.obs, generator)
        tips = bare.names.copy()
        tips[bare.leaves] = names
        labels = pd.Series(clones, names)
        tables = {
            "clones, with types and days": qw.memory.fit_tree(labels, expression, **OPTIONS).genes,
            "clones": qw.memory.fit_tree(labels.set_axis(generator.permutation(names)), expression).genes,
            "a simulated tree, with types and days": qw.memory.fit_tree(
                qw.Tree(bare.parent, bare.time, tips), expression, **OPTIONS
            ).genes,
        }
        for size in (5, 50):
            tables[f"markers of {size} cells"] = qw.memory.markers(expression, generator.choice(names, size, False))
        for case, table in tables.items():
            found = int((table["q"] <= 0.05).sum())
            share = float((table["p"] < 0.01).sum() / table["p"].count())
            rows.append({"case": case, "runs with a discovery": found > 0, "discoveries": found, "p < 0.01": share})
    print(pd.DataFrame(rows).groupby("case").mean().round(4).to_string())


if __name__ == "__main__":
    main()
