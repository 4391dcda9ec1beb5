"""The default fate-map method against the paper's, on simulated maps that were not used to develop it.

python -m benchmarks.study_icefase [--runs 48] [--cells 100] [--comparisons 12]
"""

import argparse
import itertools
from functools import partial

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.core import run_tasks
from qfm_widgets.fatemap.examples import embryo

FIRST_SEED = 50_000  # development used seeds below 1,100, with founder doubling times of 0.5, 0.6 and 0.8 days
DESIGNS = list(itertools.product((0.6, 0.45, 0.9), (16, 32), (0.0, 0.2), ("capped", "proportional")))
SHAPES = ("random", "near-balanced", "random", "near-pectinate", "random")


def experiment(cells: int, number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each true state with the topology given, and one for each state of the inferred topology."""
    doubling, n_types, dropout, sampling = DESIGNS[number % len(DESIGNS)]
    seed, shape = FIRST_SEED + number, SHAPES[number % len(SHAPES)]
    fate_map = qw.fatemap.random(n_types, shape=shape, doubling_time=doubling, min_cells=10, rng=seed)
    run = qw.fatemap.simulate(fate_map, cells_per_type=cells, sampling=sampling, dropout=dropout, rng=seed)
    design = {"doubling": doubling, "types": n_types, "dropout": dropout, "sampling": sampling}
    given, inferred = [], []
    for source in ("true", "paper", "default"):
        tree = run.tree if source == "true" else qw.study.cell_tree(run, method=source).tree
        for method in ("paper", "default"):
            labels = design | {"tree": source, "method": method}
            result = qw.icefase.infer(tree, run.types, method=method, topology=fate_map.tree.to_newick())
            given.append(qw.study.state_errors(run, result).to_dataframe().assign(**labels))
            states = qw.icefase.infer(result, topology=None).states.to_dataframe()[1:]
            true = states["fates"].isin(run.truth["fates"].to_numpy())
            inferred.append(states.reindex(columns=["support"]).assign(true=true, **labels))
    return pd.concat(given), pd.concat(inferred)


def accuracy(states: pd.DataFrame) -> pd.Series:
    well, figures = states["sampling_fraction"] > 0.25, {"states": len(states)}
    for name in ("time", "log2_size", "bias"):
        squares = states[f"{name}_error"] ** 2
        figures |= {f"{name} RMSE": np.sqrt(squares.mean()), f"{name} well": np.sqrt(squares[well].mean())}
    for name in ("time", "size", "bias"):
        covered = states[f"true_{name}"].between(states[f"{name}_low"], states[f"{name}_high"])
        figures[f"{name} covered"] = covered[states[f"{name}_low"].notna()].mean()
    return pd.Series(figures)


def comparison(number: int) -> list[dict[str, object]]:
    """Two groups of three individuals of one map, and a third in which one state commits 1.5 days later."""
    fate_map = embryo()
    maps = [fate_map] * 6 + [fate_map.change("Endoderm", commitment_time=7.8)] * 3
    rates = qw.fatemap.simulate(fate_map, rng=FIRST_SEED + number).sites
    runs = [qw.fatemap.simulate(one, rates=rates, rng=FIRST_SEED + 9 * number + i) for i, one in enumerate(maps)]
    compare, rows = partial(qw.icefase.compare, topology=fate_map.tree.to_newick()), []
    for source, trees in {"true": runs, "default": [qw.study.cell_tree(run) for run in runs]}.items():
        for members in ([0], [1], [2], [0, 1, 2]):
            first, same, later = (
                qw.icefase.infer([trees[3 * g + i] for i in members], method="paper") for g in range(3)
            )
            rows.append(
                {
                    "tree": source,
                    "replicates": len(members),
                    "tests": 1,
                    "any false alarm": compare(first, same)["differs"].any().item(),
                    "found among all": compare(first, later)["differs"].sel(state="Endoderm").item(),
                    "found if named": compare(first, later, states="Endoderm")["differs"].item(),
                }
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=48)
    parser.add_argument("--cells", type=int, default=100, help="of each type")
    parser.add_argument("--comparisons", type=int, default=12)
    args = parser.parse_args()
    if outputs := run_tasks(partial(experiment, args.cells), range(args.runs), label="Experiments"):
        given, inferred = (pd.concat(parts, ignore_index=True) for parts in zip(*outputs, strict=True))

        def show(keys: list[str], rows: pd.DataFrame) -> None:
            table = rows.groupby(keys).apply(accuracy, include_groups=False)
            print(table.assign(clades=inferred.groupby(keys)["true"].mean()).round(2).to_string(), end="\n\n")

        show(["tree", "method"], given)
        for factor in ("sampling", "types", "dropout", "doubling"):
            show([factor, "tree", "method"], given[given["tree"] == given["method"]])
        ours = inferred[(inferred["tree"] == "default") & (inferred["method"] == "default")]
        bands = pd.cut(ours["support"], [0, 0.5, 0.8, 0.95, 1], include_lowest=True)
        print(ours.groupby(bands, observed=True)["true"].agg(["mean", "size"]).round(2).to_string(), end="\n\n")
    if outcomes := run_tasks(comparison, range(args.comparisons), label="Comparisons"):
        print(pd.DataFrame(itertools.chain(*outcomes)).groupby(["tree", "replicates"]).sum().to_string())


if __name__ == "__main__":
    main()
