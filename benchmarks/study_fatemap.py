"""The paper's study: 331 fate maps x 2 kinds of sampling x 5 repeats, analysed by the paper's method.

    python -m benchmarks.study_fatemap                      # all 3,310 experiments
    python -m benchmarks.study_fatemap --types 16 --parts barcodes

Each experiment is appended to benchmarks/out/paper_study.jsonl as it ends. A later call goes on where the last one
stopped, and the tables describe everything in that file.
"""

import argparse
import itertools
import json
import time
from functools import cache

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets.core import iter_tasks, stream

from .harness import OUT, SHARED

STORE = OUT / "paper_study.jsonl"
PARTS = ("true", "barcodes")  # ICE-FASE on the true tree, and on Phylotime's
SAMPLINGS = ("capped", "proportional")  # fixed sampling, of all its cells where a type has fewer than 100
KEY = ("part", "map", "sampling", "repeat")
KEPT = ("sampling_fraction", "true_time", "time", "true_size", "size", "true_bias", "bias", "pscov")


@cache
def panel() -> dict[int, pd.DataFrame]:
    return dict(list(pd.read_csv(SHARED / "data/qfm/fate_map_panel.csv.gz").groupby("map")))


@cache
def panel_map(number: int) -> qw.FateMap:
    return qw.fatemap.read(panel()[number], sampling_time=11.5)


def experiment(task: tuple[str, int, str, int]) -> dict[str, object]:
    part, number, sampling, repeat = task
    fate_map, began = panel_map(number), time.thread_time()
    rng = stream(0, number, SAMPLINGS.index(sampling), repeat)
    run = qw.fatemap.simulate(fate_map, sampling=sampling, sites=0 if part == "true" else 50, rng=rng)
    row = dict(zip(KEY, task, strict=True)) | {"types": len(fate_map.types)}
    tree = run.tree if part == "true" else qw.study.cell_tree(run, method="paper").tree
    result = qw.icefase.infer(tree, run.types, method="paper")
    row |= qw.study.score(run, result) | {"seconds": time.thread_time() - began}
    if part == "true":
        by_sps = qw.icefase.infer(result, distance="sps").topology
        row["kc0_sps"] = qw.tree.kendall_colijn(fate_map.tree, by_sps)
    errors = qw.study.state_errors(run, result)
    resolved = errors["resolved"].to_numpy()
    return row | {"states": {name: errors[name].to_numpy()[resolved].round(5).tolist() for name in KEPT}}


def stored() -> list[dict]:
    lines = STORE.read_text().splitlines() if STORE.exists() else []
    return [json.loads(line) for line in lines if line.endswith("}")]


def accuracy(states: pd.DataFrame) -> pd.Series:
    well, figures = states["sampling_fraction"] > 0.25, {"resolved states": len(states)}
    for name in ("time", "size", "bias"):
        for label, rows in (("all", states), ("well sampled", states[well]), ("undersampled", states[~well])):
            figures[f"{name}, Spearman, {label}"] = rows[name].corr(rows[f"true_{name}"], method="spearman")
    figures["time, RMSE, well sampled"] = np.sqrt(((states["time"] - states["true_time"])[well] ** 2).mean())
    figures["PScov > 5 that are well sampled"] = well[states["pscov"] > 5].mean()
    figures["well sampled with PScov > 5"] = (states["pscov"][well] > 5).mean()
    return pd.Series(figures)


def report(rows: list[dict]) -> None:
    runs = pd.DataFrame(rows).reindex(columns=[*KEY, "types", "states", "clades", "kc0", "kc0_sps", "seconds"])
    groups = runs.groupby(["part", "types", "sampling"])
    means = groups[["clades", "kc0", "kc0_sps", "seconds"]].mean().assign(experiments=groups.size())
    print(means.round(3).to_string(), end="\n\n")
    columns = {
        key: accuracy(pd.DataFrame({name: np.concatenate([s[name] for s in group["states"]]) for name in KEPT}))
        for key, group in runs.dropna(subset="states").groupby(["part", "sampling"])
    }
    print(pd.DataFrame(columns).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--types", type=int, nargs="*", default=[16, 32, 64])
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--every", type=int, default=1, help="take every n-th map")
    args = parser.parse_args()
    maps = [number for number, rows in panel().items() if (len(rows) + 1) // 2 in args.types][:: args.every]
    done = {tuple(row[name] for name in KEY) for row in stored()}
    tasks = [t for t in itertools.product(args.parts, maps, SAMPLINGS, range(args.repeats)) if t not in done]
    OUT.mkdir(exist_ok=True)
    began = time.perf_counter()
    with STORE.open("a") as store:
        for row in iter_tasks(experiment, tasks, label="Experiments"):
            print(json.dumps(row), file=store, flush=True)
    print(f"{len(tasks):,} analyses in {time.perf_counter() - began:,.0f} s", end="\n\n")
    report(stored())


if __name__ == "__main__":
    main()
