"""Accuracy: python -m benchmarks.study_memory [null] [coverage] [genes] [yeast] [lineages] [samplers]"""

import os
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import memory

from .harness import SHARED

NAMES = {"cv": "cv", "lam": "lambda", "rho": "rho", "tau_s": "tau_S"}
RUNS = int(os.environ.get("RUNS", 100))
CHANGES = ("none", "baseline", "late start", "induction", "bleaching", "camera noise", "only noise")


def changed(traces: memory.Traces, change: str, random: np.random.Generator) -> memory.Traces:
    """Simulated traces, at a level of about 2,000, as a real film might show them."""
    values = traces.values
    hours = traces.frame_interval * np.arange(values.sizes["frame"])
    match change:
        case "baseline":
            values = values + random.uniform(2000, 10_000)
        case "late start":
            return traces.trimmed((round(4 / traces.frame_interval), 0))
        case "induction":
            values = values * (1 + 2 / (1 + np.exp(random.uniform(3, 8) - hours)))
        case "added induction":
            values = values + 4000 / (1 + np.exp(random.uniform(3, 8) - hours))
        case "bleaching":
            values = values * np.exp2(-hours / random.uniform(6, 20))
        case "camera noise":
            values = values + random.normal(0, 200, values.shape)
        case "only noise":
            values = 0 * values + random.normal(2000, 300, values.shape)
    return replace(traces, values=values)


def trial(change: str, seed: int, **fixed: float) -> dict[str, bool]:
    """Whether each interval holds the truth, for a gene drawn over the range of the paper's."""
    random = np.random.default_rng([2027, seed])
    ranges = {
        "cv": (0.15, 0.8), "lam": (0.3, 0.97), "rho": (0, 0.7), "tau_s": (0.7, 4),
        "half_life": (0.6, 2.3), "noise": (0, 40), "kappa": (0, 0.85),
    }  # fmt: skip
    truth = {name: random.uniform(*ends) for name, ends in ranges.items()} | fixed
    traces = changed(memory.simulate(memory.Model(**truth), rng=random), change, random)
    result = memory.fit(traces, half_life=truth["half_life"], rng=seed)
    table = result.parameters.to_dataframe()
    held = {name: table.low[name] <= truth[name] <= table.high[name] for name in NAMES}
    return held | {
        "rho declined": "rho" in result.untrusted,
        "false rho": not held["rho"] and "rho" not in result.untrusted,
        "a check failed": bool(result.untrusted),
        "converged": result.converged,
    }


def null() -> None:
    """With a true rho of 0, how often its interval excludes 0 and is not marked as untrusted."""
    for change in CHANGES[1:]:
        if change != "camera noise":
            shares = pd.DataFrame([trial(change, seed, rho=0.0) for seed in range(RUNS)]).mean()
            print(f"{change}:", shares[["false rho", "rho declined", "converged"]].round(2).to_dict(), flush=True)


def coverage() -> None:
    """How often the default's 90% intervals hold the truth."""
    for change in CHANGES[:-1]:
        shares = pd.DataFrame([trial(change, 1000 + seed) for seed in range(RUNS)]).mean()
        print(f"{change}:", shares[[*NAMES, "a check failed", "converged"]].round(2).to_dict(), flush=True)


def intervals(result: memory.MemoryResult, *names: str) -> str:
    rows = result.parameters.to_dataframe().loc[list(names)]
    return " | ".join(f"{row['median']:.2f} ({row.low:.2f} to {row.high:.2f})" for _, row in rows.iterrows())


def genes() -> None:
    """The paper's nine genes: the default, the raw correlation of means, rho in random pairs, and the paper's fit."""
    for result in memory.fit(**qw.datasets.load("memory")).fits:
        shuffled = memory.fit(memory.random_pairs(result.traces, rng=0), **result.settings)
        parts = [intervals(result, *NAMES), f"{result.correlation_of_means:.2f}", intervals(shuffled, "rho")]
        paper = memory.fit(result, method="paper").fitted.summary()
        print(result.traces.gene, *parts, paper, [note.kind for note in result.notes], sep=" | ", flush=True)


def yeast() -> None:
    """All frames, beside every fifth."""
    for gene, traces in qw.datasets.load("yeast")["traces"].items():
        table = traces.lineage.tables()["lineage"]
        fifths = table[np.rint(table["time"] / traces.frame_interval) % 5 == 4]
        for result in (memory.fit(traces), memory.fit(fifths)):
            kinds = [note.kind for note in result.notes if note.weight == "caution"]
            print(gene, result.cells.sizes["pair"], intervals(result, *NAMES), kinds, sep=" | ", flush=True)


def lineages() -> None:
    """How often the interval for the share that each division keeps holds the truth, in 20 families of 31 cells."""
    for lam in (0.6, 0.9):
        held = []
        for run in range(RUNS):
            random = np.random.default_rng([2027, run])
            model = memory.Model(lam=lam)
            means = [memory.simulate_lineage(model, 4, rng=random)["reporter"][:, 4:].mean("age") for _ in range(20)]
            family, cell = np.divmod(np.arange(20 * 31), 31)
            parent = np.where(cell > 0, 31 * family + (cell - 1) // 2, -1)
            table = {"cell": 31 * family + cell, "parent": parent, "value": np.concatenate(means)}
            kept = memory.fit(table).persistence.sel(quantity="kept")
            held.append(kept["low"] <= lam <= kept["high"])
        print(f"lambda {lam}: {np.mean(held):.2f}", flush=True)


def samplers() -> None:
    """On the nine genes: each sampler's distance from the reference, and from the other, in posterior SDs."""
    reference = pd.read_csv(SHARED / "expected/memory/posterior.csv").query("analysis == 'sisters'")
    rows = []
    for gene, table in reference.set_index("quantity").groupby("gene"):
        data, theirs = qw.datasets.load("memory", gene=str(gene)), table.loc[list(NAMES.values())]
        row = {"gene": gene}
        for method in ("paper", "default"):
            fits = {each: memory.fit(**data, method=method, sampler=each, rng=0) for each in ("laplace", "nuts")}
            tables = {each: fit.parameters.to_dataframe().loc[list(NAMES)] for each, fit in fits.items()}
            row[f"{method} converged"] = all(fit.converged for fit in fits.values())
            if method == "paper":
                for each, ours in tables.items():
                    row[f"{each} to reference"] = np.abs((ours["mean"].values - theirs["mean"]) / theirs["sd"]).max()
            else:
                quick, exact = tables.values()
                row["default, laplace to nuts"] = np.abs((quick["mean"] - exact["mean"]) / exact["sd"]).max()
                row["SD ratio, least"], row["SD ratio, most"] = np.quantile(quick["sd"] / exact["sd"], [0, 1])
                row["lam, weak prior"] = exact["mean"]["lam"]
        rows.append(row)
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    os.environ["QFM_DATA_DIR"] = os.pathsep.join([str(SHARED / "data"), str(SHARED / "real")])
    with qw.watch():
        parts = {part.__name__: part for part in (null, coverage, genes, yeast, lineages, samplers)}
        for name in sys.argv[1:] or parts:
            parts[name]()
