"""The accuracy of ICE-FASE on simulated experiments that were not used to develop it.

python -m benchmarks.study_icefase [--runs 192] [--origins 40] [--comparisons 12] [--first-seed 50000]
"""

import argparse
import itertools
from functools import partial

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.core import run_tasks
from qfm_widgets.fatemap.examples import embryo
from qfm_widgets.tree import fates_of

FIRST_SEED = 50_000  # the development seeds are those below 1,100
SETTINGS = list(itertools.product((0.0, 0.3), ("in step", "random"), (8, 15, 30, 50)))


def experiment(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each true state with the topology given, and one for each state of the inferred topology."""
    dropout, divisions, sites = SETTINGS[seed % len(SETTINGS)]
    generator = np.random.default_rng(seed)
    n_types = int(generator.choice([4, 6, 8, 12]))
    fate_map = qw.fatemap.random(n_types, doubling_time=generator.choice([0.5, 0.6, 0.8]), min_cells=20, rng=seed)
    design = {"sites": sites, "dropout": dropout, "divisions": divisions}
    sampling = generator.choice(["capped", "capped", "proportional"]).item()
    run = qw.fatemap.simulate(fate_map, sampling=sampling, rng=seed, **design)
    inferred = qw.study.cell_tree(run)
    sources = {
        "Phylotime result": (inferred, "default"),
        "its tree alone": (inferred.tree, "default"),
        "its tree, collapsed": (inferred.tree.collapsed(inferred.nodes["support"] < 0.5), "default"),
        "its tree, paper's method": (inferred.tree, "paper"),
        "true tree": (run.tree, "default"),
    }
    given = []
    free = []
    for source, (tree, method) in sources.items():
        result = qw.icefase.infer(tree, run.types, method=method, topology=fate_map.tree.to_newick())
        given.append(qw.study.state_errors(run, result).to_dataframe().assign(source=source, **design))
        result = qw.icefase.infer(result, topology=None)
        states = result.states.to_dataframe()
        states = states.reindex(columns=["support"]).assign(
            true=states["fates"].isin(run.truth["fates"].to_numpy()),
            root=states["parent"] == "",
            false_origin=result.origins.sizes["origin"] > 0,
        )
        free.append(states.assign(source=source, **design))
    return pd.concat(given), pd.concat(free)


def accuracy(states: pd.DataFrame) -> pd.Series:
    figures = {"states": len(states), "no number": states["time"].isna().mean()}
    for name in ("time", "log2_size", "bias"):
        figures[f"{name} RMSE"] = np.sqrt((states[f"{name}_error"] ** 2).mean())
    for name in ("time", "size", "bias"):
        covered = states[f"true_{name}"].between(states[f"{name}_low"], states[f"{name}_high"])
        figures[f"{name} covered"] = covered[states[f"{name}_low"].notna()].mean()
    return pd.Series(figures)


def show_accuracy(given: pd.DataFrame, free: pd.DataFrame) -> None:
    def table(keys: list[str], source: str | None = None) -> None:
        rows, states = (frame[frame["source"] == source] if source else frame for frame in (given, free))
        figures = rows.groupby(keys).apply(accuracy, include_groups=False)
        figures["true states"] = states[~states["root"]].groupby(keys)["true"].mean()
        figures["false origin"] = states[states["root"]].groupby(keys)["false_origin"].mean()
        print(figures.round(2).to_string(), end="\n\n")

    table(["source", "sites"])
    for factor in ("dropout", "divisions"):
        table(["sites", factor], "Phylotime result")
    ours = free[(free["source"] == "Phylotime result") & ~free["root"]]
    bands = pd.cut(ours["support"], [0, 0.45, 0.6, 0.8, 0.95, 1], include_lowest=True)
    calibration = ours.groupby(bands, observed=True).agg(
        support=("support", "mean"), true=("true", "mean"), n=("true", "size")
    )
    print(calibration.round(2).to_string(), end="\n\n")


def second_origin_found(seed: int) -> bool:
    """Eight types of 200 cells and 30 sites. A third of one type comes from the other side of the root."""
    generator = np.random.default_rng(seed)
    sides: list[list[str]] = [[]]
    while min(map(len, sides)) < 2:
        fate_map = qw.fatemap.random(9, min_cells=200, rng=generator)
        sides = [sorted(fates_of(fate_map.tree)[daughter]) for daughter in fate_map.children[0]]
    main, second = generator.permutation([generator.choice(side) for side in sides]).tolist()
    cells = dict.fromkeys(fate_map.types, 200) | {main: 133, second: 67}
    dropout, divisions, _ = SETTINGS[4 * seed % len(SETTINGS)]
    run = qw.fatemap.simulate(
        fate_map, cells_per_type=cells, read_as={second: main}, sites=30, dropout=dropout, divisions=divisions, rng=seed
    )
    return main in qw.icefase.infer(qw.study.cell_tree(run)).origins["type"].values


def comparison(seed: int) -> list[dict[str, object]]:
    """Two groups of three individuals of one map, and a third in which one state commits 1.5 days later."""
    fate_map = embryo()
    maps = [fate_map] * 6 + [fate_map.change("Endoderm", commitment_time=7.8)] * 3
    rates = qw.fatemap.simulate(fate_map, rng=seed).sites
    trees = [qw.study.cell_tree(qw.fatemap.simulate(one, rates=rates, rng=9 * seed + i)) for i, one in enumerate(maps)]
    compare = partial(qw.icefase.compare, topology=fate_map.tree.to_newick())
    rows = []
    for members in ([0], [1], [2], [0, 1, 2]):
        first, same, later = (
            qw.icefase.infer([trees[3 * group + i] for i in members], method="paper") for group in range(3)
        )
        named = compare(first, later, states="Endoderm")
        rows.append(
            {
                "replicates": len(members),
                "any false alarm": compare(first, same)["differs"].any().item(),
                "found among all": compare(first, later)["differs"].sel(state="Endoderm").item(),
                "found if named": named["differs"].item(),
                "detectable if named": named["detectable"].sel(measure="commitment_time").item(),
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=192)
    parser.add_argument("--origins", type=int, default=40)
    parser.add_argument("--comparisons", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    args = parser.parse_args()

    def seeds(count: int) -> range:
        return range(args.first_seed, args.first_seed + count)

    if outputs := run_tasks(experiment, seeds(args.runs), label="Experiments"):
        show_accuracy(*(pd.concat(parts, ignore_index=True) for parts in zip(*outputs, strict=True)))
    if found := run_tasks(second_origin_found, seeds(args.origins), label="Second origins"):
        print(f"The second origin was found in {sum(found)} of {len(found)} runs.\n")
    if outcomes := run_tasks(comparison, seeds(args.comparisons), label="Comparisons"):
        print(pd.DataFrame(itertools.chain(*outcomes)).groupby("replicates").mean().round(2).to_string())


if __name__ == "__main__":
    main()
