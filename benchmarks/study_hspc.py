"""Accuracy of the HSPC models: python -m benchmarks.study_hspc [flow|trajectory|changes|transplant] [runs]"""

import os
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import hspc
from qfm_widgets.hspc.trajectory.examples import TRUE_NODES
from qfm_widgets.hspc.trajectory.model import rates_from

from .harness import SHARED

DAYS = [3, 7, 12, 27, 49, 76, 112, 161]
# Labelled and unlabelled cells over their means, under the log-normal factors of `simulate`.
MEDIAN_ANIMAL = np.exp(-(0.15**2 + 0.2**2 + np.array([[0.3**2], [0]])) / 2)
PROFILED = 40  # runs of each design that are also profiled and bootstrapped


def small_model(random):
    """Five compartments near a steady state, on a random tree with random sizes and residence times."""
    names = ["S", "A", "B", "C", "D"]
    parents = [int(random.integers(child)) for child in range(1, 5)]
    sizes, loss = random.lognormal(10, 0.6, 5), np.append(0, 1 / random.uniform(4, 40, 4))
    rates = sizes[1:] * loss[1:] / sizes[parents]
    edges = {"source": [names[parent] for parent in parents], "target": names[1:], "rate": rates}
    clusters = {
        "cluster": names,
        "net_proliferation": np.bincount(parents, rates, 5) - loss,
        "labelled0": sizes * [0.05, *[0.0005] * 4],
        "unlabelled0": sizes,
    }
    return hspc.flow_model(edges, clusters, start_time=DAYS[0], end_time=DAYS[-1])


def covered(table, truth):
    return float(((table["lower"] <= truth) & (truth <= table["upper"])).mean())


def flow(runs):
    designs = {
        "4 animals": (4, "default", []),
        "4 animals, paper": (4, "paper", []),
        "1 animal": (1, "default", []),
        "4 animals, labelled only": (4, "default", ["unlabelled"]),
    }
    rows = []
    for run in range(runs):
        model = small_model(np.random.default_rng(run))
        truth = model.values[model.graph.rate_slots[0]]
        for design, (animals, method, dropped) in designs.items():
            counts = hspc.simulate(model, DAYS, animals=animals, rng=run).drop(columns=dropped)
            fit = hspc.fit(counts, list(model.graph.edges), method=method, starts=2)
            row = {
                "design": design,
                "error (fold)": np.abs(np.log(fit.edges["rate"].to_numpy().clip(1e-6) / truth)),
                "determined": float(fit.edges["determined"].mean()),
                "curvature": covered(fit.edges, truth),
            }
            # The default's curves are those of the median animal, and the paper's those of the mean.
            level = MEDIAN_ANIMAL if method == "default" else 1
            cells = (model.solve(DAYS).to_numpy() * level)[:, : 2 - len(dropped)]
            row["band"] = covered(fit.curves(DAYS), cells)
            if run < PROFILED:
                row["profile"] = covered(hspc.profile(fit).edges, truth)
                row["bootstrap band"] = covered(hspc.bootstrap(fit, 100).curves(DAYS), cells)
            rows.append(row)
    groups = pd.DataFrame(rows).groupby("design", sort=False)
    errors = groups["error (fold)"].agg(lambda errors: np.exp(np.median(np.concatenate(list(errors)))))
    return groups.mean(numeric_only=True).assign(**{"median error (fold)": errors})


def trajectory(runs):
    places, rows = np.linspace(0.05, 0.85, 17), []
    _, drift, growth = rates_from(TRUE_NODES, places)
    for run in range(1, runs // 5 + 1):
        cells, sizes = hspc.example_cells(run)
        for method in ("default", "paper"):
            rates = hspc.fit_trajectory(cells, sizes, method=method, starts=2).rates_at(places)
            row = {"method": method, "drift error (log)": float(np.abs(np.log(rates["drift"] / drift)).mean())}
            row["growth error (1/day)"] = float(np.abs(rates["growth"] - growth).mean())
            for name, truth in (("drift", drift), ("growth", growth)) if method == "default" else ():
                row[f"{name} band"] = covered({end: rates[f"{name}_{end}"] for end in ("lower", "upper")}, truth)
            rows.append(row)
    return pd.DataFrame(rows).groupby("method").mean()


def changes(runs):
    """How often the search names exactly the cluster whose residence time was halved, or none if none was."""
    rows = []
    for run in range(runs // 5):
        model = small_model(np.random.default_rng(run))
        for changed in ((), ("ABCD"[run % 4],)):
            loss = 1 / model.residence_times()
            edits = {
                f"proliferation {c}": model[f"proliferation {c}"] - float(loss.sel(compartment=c)) for c in changed
            }
            counts = hspc.simulate(replace(model.edited(edits), end_time=76), DAYS[:6], rng=run)
            for method in ("default", "paper"):
                found = hspc.find_changes(model, counts, clusters="SABCD", most=2, method=method).changed
                rows.append({"method": method, "changed": len(changed), "exactly right": found == changed})
    return pd.DataFrame(rows).groupby(["method", "changed"]).mean()


def transplant(_):
    """The full search of the real transplantation counts, against each of the authors' stored fits within it."""
    os.environ.setdefault("QFM_DATA_DIR", str(SHARED / "data"))
    model, counts = (qw.datasets.load("hspc", part) for part in ("model", "transplant"))
    ours = hspc.find_changes(model, counts, start_time=3, method="paper").models.to_dataframe()
    stored = pd.read_csv(SHARED / "expected/hspc/selection_top.csv", dtype={"clusters": str})
    both = stored.assign(clusters=stored["clusters"].str.replace(" ", "+")).merge(ours, on="clusters")
    return pd.DataFrame({"theirs": both["chi2_x"], "excess": both["chi2_y"] - both["chi2_x"]}).set_axis(
        both["clusters"]
    )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (flow, trajectory, changes, transplant)}
    with qw.watch():
        for name in sys.argv[1:2] or studies:
            print(studies[name](int(sys.argv[2]) if len(sys.argv) > 2 else 100).round(3).to_string(), flush=True)
