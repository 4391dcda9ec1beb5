"""Coverage of the default SAN posterior on simulated experiments: python -m benchmarks.study_san [data sets]"""

import sys

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import san

DAYS = (11, 21, 40)


def true_model(generator: np.random.Generator) -> san.Model:
    """Rates well away from the paper's, among those that give an organoid of a plausible size."""
    early, late = generator.uniform(0.4, 2.0), generator.uniform(0.5, 3.0)
    rates = {
        "S->SS 6-11": early,
        "S->N 6-11": early + generator.uniform(-0.1, 0.35),
        "S->SS 11-40": late,
        "S->A 11-40": late + generator.uniform(-0.05, 0.15),
        "A->AN 11-40": generator.uniform(0.3, 3.0),
        "A->N 11-40": np.exp(generator.uniform(np.log(0.02), np.log(1.0))),
    }
    return san.paper_model().with_rates(rates)


def trial(seed: int) -> pd.DataFrame:
    generator = np.random.default_rng([2024, seed])
    truth = true_model(generator)
    result = san.fit(*san.simulate_experiment(truth, DAYS, rng=generator), ess=500, rng=generator)
    table = result.tables()["parameters"]
    table["truth"] = [truth.rate(name) for name in table.parameter]
    table["covered"] = table.truth.between(table.low, table.high)
    return table.assign(width=table.high - table.low, converged=result.converged)


def main(count: int) -> None:
    tables = []
    with qw.watch():
        for seed in range(count):
            tables.append(table := trial(seed))
            print(f"{seed}: {table.covered.sum()} of {len(table)} covered, converged: {table.converged[0]}", flush=True)
    rows = pd.concat(tables)
    print(rows.groupby("parameter", sort=False).agg(coverage=("covered", "mean"), median_width=("width", "median")))
    print(f"95% intervals cover {rows.covered.sum()} of {len(rows)} true rates ({rows.covered.mean():.1%}).")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
