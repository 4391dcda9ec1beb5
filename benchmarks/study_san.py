"""Error rates of SAN's default fits on simulated data: python -m benchmarks.study_san STUDY [data sets]

intervals   coverage for sequenced organoids, half of them with a twofold spread
neutrality  the test's verdicts, also where the model's other assumptions are false
clones      coverage for counted clones, and the error rates of `compare`
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import san

DAYS = (11, 21, 40)
TWOFOLD = float(np.log(2))
Tables = tuple[pd.DataFrame, ...]


def true_model(generator: np.random.Generator, spread: float = 0.0) -> san.Model:
    """Rates well away from the paper's, among those that give an organoid of a plausible size."""
    early = generator.uniform(0.4, 2.0)
    late = generator.uniform(0.5, 3.0)
    rates = {
        "S->SS 6-11": early,
        "S->N 6-11": early + generator.uniform(-0.1, 0.35),
        "S->SS 11-40": late,
        "S->A 11-40": late + generator.uniform(-0.05, 0.15),
        "A->AN 11-40": generator.uniform(0.3, 3.0),
        "A->N 11-40": np.exp(generator.uniform(np.log(0.02), np.log(1.0))),
    }
    return replace(san.paper_model().with_rates(rates), spread=spread)


def covered(result: san.SanResult | san.CloneResult, truth: san.Model) -> pd.DataFrame:
    table = result.tables()["parameters"]
    table["covered"] = pd.Series([truth.rate(name) for name in table.parameter]).between(table.low, table.high)
    return table.assign(width=table.high - table.low, converged=result.converged)


def report(rows: pd.DataFrame) -> None:
    print(rows.groupby("parameter", sort=False).agg(coverage=("covered", "mean"), median_width=("width", "median")))
    print(f"95% intervals cover {rows.covered.sum()} of {len(rows)} true values ({rows.covered.mean():.1%}).")
    print(f"Converged: {rows.converged.mean():.0%}", flush=True)


def intervals(count: int) -> None:
    tables = []
    for seed in range(count):
        generator = np.random.default_rng([2024, seed])
        truth = true_model(generator, TWOFOLD if seed % 2 else 0.0)
        result = san.fit(*san.simulate_experiment(truth, DAYS, rng=generator), ess=300, rng=generator)
        assert isinstance(result, san.SanResult)
        assert result.neutrality is not None
        table = covered(result, truth)
        if truth.spread:
            low, high = result.neutrality.low.item(), result.neutrality.high.item()
            row = {"parameter": "spread", "covered": low < TWOFOLD < high, "width": high - low}
            table = pd.concat([table, pd.DataFrame([row | {"converged": result.converged}])])
        tables.append(table)
        print(f"{seed}: {table.covered.sum()} of {len(table)} covered; {result.summary()}", flush=True)
    report(pd.concat(tables))


def organoids_differ(truth: san.Model, generator: np.random.Generator) -> Tables:
    """Each organoid has its own A->AN (SD 30%) and its own pace of S-cells (SD 20%), the same for all its lineages."""
    parts = []
    for index, day in enumerate(DAYS * 3):
        pace = generator.lognormal(0, 0.2)
        rates = {name: pace * truth.rate(name) for name in ("S->SS 11-40", "S->A 11-40")}
        rates["A->AN 11-40"] = generator.lognormal(0, 0.3) * truth.rate("A->AN 11-40")
        reads, _, runs = san.simulate_experiment(truth.with_rates(rates), [day], replicates=1, rng=generator)
        parts.append((reads.assign(sample=index), runs.assign(sample=index)))
    sizes = san.simulate_experiment(truth, DAYS, replicates=1, rng=generator)[1]
    reads, runs = (pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True))
    return reads, sizes, runs


def changed(change: Callable[[san.Model], san.Model], replicates: int = 3) -> Callable[..., Tables]:
    return lambda truth, generator: san.simulate_experiment(change(truth), DAYS, replicates=replicates, rng=generator)


def slowing(truth: san.Model) -> san.Model:
    split = truth.with_bounds([0, 3, 6, 11, 25, 40])
    return split.with_rates({"A->AN 25-40": split.rate("A->AN 25-40") / 2})


def amplifying(truth: san.Model) -> san.Model:
    return truth.with_rates({"A->AA 11-40": 0.3, "A->N 11-40": 0.3 + truth.rate("A->N 11-40")})


# Each case, with its share of the number of data sets.
CASES: dict[str, tuple[Callable[..., Tables], float]] = {
    "equal lineages": (changed(lambda truth: truth), 1),
    "twofold spread": (changed(lambda truth: replace(truth, spread=TWOFOLD)), 0.5),
    "equal, one organoid a day": (changed(lambda truth: truth, replicates=1), 0.2),
    "equal, organoids differ": (organoids_differ, 0.2),
    "equal, output halves on day 25": (changed(slowing), 0.2),
    "equal, a fixed early rate is wrong": (changed(lambda truth: truth.with_rates({"S->SS 3-6": 0.8})), 0.2),
    "equal, A-cells amplify": (changed(amplifying), 0.2),
}


def neutrality(count: int) -> None:
    for case, (name, (simulate, share)) in enumerate(CASES.items()):
        verdicts = []
        for seed in range(round(share * count)):
            generator = np.random.default_rng([2025, case, seed])
            result = san.fit(*simulate(true_model(generator), generator), posterior=False, rng=generator)
            assert isinstance(result, san.SanResult)
            assert result.neutrality is not None
            verdicts.append(result.neutrality.verdict.item())
        print(f"{name}: {pd.Series(verdicts).value_counts().to_dict()}", flush=True)


def clones(count: int) -> None:
    tables, false_alarms, found, misfits = [], 0, 0, 0
    for seed in range(count):
        generator = np.random.default_rng([2026, seed])
        symmetric = generator.uniform(0.02, 0.08)
        rates = {
            "S->SS": symmetric,
            "S->NN": symmetric,
            "S->SN": 0.4 - 2 * symmetric,
            "N->0": generator.uniform(0.1, 0.8),
        }
        truth = san.progenitor_model(180).with_rates(rates)
        biased = truth.with_rates({"S->SS": symmetric + 0.005, "S->NN": symmetric - 0.005})
        first, same, other = (
            san.fit(san.simulate_clones(model, [10, 30, 84, 180], clones=250, rng=generator), rng=generator)
            for model in (truth, truth, biased)
        )
        tables += [covered(first, truth), covered(same, truth)]
        misfits += any(note.kind == "misfit" for note in first.notes)
        false_alarms += bool(san.compare(first, same).differences.differs.any())
        found += bool(san.compare(first, other).differences.differs.sel(quantity="net growth 0-180"))
    report(pd.concat(tables))
    print(
        f"Of {count}: {misfits} false misfits, {false_alarms} false differences, {found} found a growth of 0.01 a day."
    )


if __name__ == "__main__":
    study, usual = {"intervals": (intervals, 24), "neutrality": (neutrality, 60), "clones": (clones, 16)}[sys.argv[1]]
    with qw.watch():
        study(int(sys.argv[2]) if len(sys.argv) > 2 else usual)
