"""Accuracy of the memory fit: python -m benchmarks.study_memory [coverage] [samplers]"""

import os
import sys

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import memory

from .harness import SHARED

NAMES = {"cv": "cv", "lam": "lambda", "rho": "rho", "tau_s": "tau_S"}


def coverage(runs: int = 300) -> None:
    """How often the default's 90% intervals hold the truth, with sisters independent at birth and with them alike."""
    for kappa in (0, 0.85):
        random, hits = np.random.default_rng(2027), []
        for _ in range(runs):
            low, high = [0.15, 0.3, 0, 0.7, 0.6, 0], [0.8, 0.97, 0.7, 4, 2.3, 40]
            drawn = dict(zip([*NAMES, "half_life", "noise"], random.uniform(low, high).tolist(), strict=True))
            traces = memory.simulate(memory.Model(**drawn, kappa=kappa), rng=random)
            result = memory.fit(traces, half_life=drawn["half_life"], rng=random)
            table = result.parameters.to_dataframe()
            hits.append({name: table.low[name] <= drawn[name] <= table.high[name] for name in NAMES})
            hits[-1]["converged"] = result.converged
        print(f"kappa {kappa}:", pd.DataFrame(hits).mean().to_dict(), flush=True)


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
    os.environ["QFM_DATA_DIR"] = str(SHARED / "data")
    with qw.watch():
        for part in sys.argv[1:] or ["coverage", "samplers"]:
            {"coverage": coverage, "samplers": samplers}[part]()
