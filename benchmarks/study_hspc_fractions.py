"""HSPC on labelled fractions: python -m benchmarks.study_hspc_fractions [bcells|steady|edges] [runs]

The simulated data are made here from the equations of the fractions, apart from the package's own solver and noise.
"""

import sys
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import expm
from scipy.special import expit, logit

import qfm_widgets as qw
from qfm_widgets import hspc

from .harness import SHARED


class Design(NamedTuple):
    days: tuple = (2, 5, 10, 20, 40, 70, 110, 160)
    animals: int = 4  # a day
    counted: int = 2000  # cells of each population
    scatter: float = 0.15


USUAL = Design()
# A bypass shows as label that arrives too early, so a search for one needs early days and small fractions.
FOR_A_BYPASS = Design(days=(0, 1, 2, 4, 8, 16, 40, 120), animals=5, counted=20_000)


def steady_tissue(random, count):
    """Sizes, and the share of each target (column) that each source (row) replaces in a day, on a random tree."""
    replaced = np.zeros((count, count))
    for child in range(1, count):
        replaced[random.integers(child), child] = 1 / np.exp(random.uniform(np.log(4), np.log(60)))
    return random.lognormal(10, 1, count), replaced


def sampled(random, sizes, replaced, noise="log-normal", root_turnover=0.0, design=USUAL):
    """A table of fractions and totals. The root keeps 30% of its label, or with a turnover rises to that."""
    count = len(sizes)
    generator = replaced - np.diag(replaced.sum(axis=0))
    generator[0, 0] = -root_turnover
    gap = np.full(count, -0.3)
    gap[0] = -0.3 if root_turnover else 0.0
    shares = np.repeat([0.3 + gap @ expm(generator * day) for day in design.days], design.animals, axis=0).clip(1e-9)
    shares *= random.lognormal(0, 0.25, (len(shares), 1))
    if noise == "log-normal":
        shares *= random.lognormal(0, design.scatter, shares.shape)
    elif noise == "logit, heavy tails":
        shares = expit(logit(shares.clip(max=0.99)) + design.scatter * random.standard_t(4, shares.shape))
    else:
        shares += random.normal(0, 0.01, shares.shape)
    table = {
        "time": np.repeat(design.days, design.animals * count),
        "replicate": np.repeat(np.arange(len(shares)), count),
        "cluster": [f"c{i}" for i in range(count)] * len(shares),
        "fraction": random.binomial(design.counted, shares.clip(0, 1)).ravel() / design.counted,
        "total": (sizes * random.lognormal(0, 0.2, shares.shape)).ravel(),
    }
    return pd.DataFrame(table)


def edges_of(replaced):
    return [(f"c{source}", f"c{target}") for source, target in np.argwhere(replaced)]


def steady(runs):
    designs = {
        "a total for each animal": {},
        "sizes once, with 10% errors": {},
        "logit noise with heavy tails": {"noise": "logit, heavy tails"},
        "additive noise": {"noise": "additive"},
        "a root with an influx": {"root_turnover": 0.1},
    }
    rows = []
    for run in range(runs):
        for design, options in designs.items():
            random = np.random.default_rng(run)
            sizes, replaced = steady_tissue(random, 3 + run % 6)
            table = sampled(random, sizes, replaced, **options)
            given = None
            if design.startswith("sizes once"):
                table = table.drop(columns="total")
                measured = sizes * random.lognormal(0, 0.1, len(sizes))
                given = {f"c{i}": (size, 0.1 * size) for i, size in enumerate(measured)}
            found = hspc.fit(table, edges_of(replaced), sizes=given).edges.to_dataframe()
            truth = (replaced * sizes / sizes[:, None])[replaced > 0]
            covered = (found["lower"] <= truth) & (truth <= found["upper"])
            rows.append(found.assign(design=design, error=np.abs(found["rate"] / truth - 1), covered=covered))
    groups = pd.concat(rows).groupby("design", sort=False)
    return groups.agg({"error": "median", "covered": "mean", "determined": "mean"})


def edges(runs):
    """A bypass skips a compartment's parent, and carries a fifth of its inflow or none."""
    rows = []
    for run in range(runs):
        for (name, design), share in product({"usual": USUAL, "early days": FOR_A_BYPASS}.items(), (0.2, 0.0)):
            random = np.random.default_rng(run)
            parents = np.zeros(1)
            while not parents.any():
                sizes, replaced = steady_tissue(random, 3 + run % 6)
                parents = replaced.argmax(axis=0)
            believed = edges_of(replaced)
            target = random.choice(np.flatnonzero(parents))
            source = parents[parents[target]]
            replaced[source, target] = share * replaced[parents[target], target]
            replaced[parents[target], target] *= 1 - share
            ranked = hspc.rank_edges(hspc.fit(sampled(random, sizes, replaced, design=design), believed))
            is_true = (ranked["source"] == f"c{source}") & (ranked["target"] == f"c{target}")
            is_claimed = ranked["verdict"].isin(["supported", "eases a misfit"])
            row = {"design": name, "bypass": share, "ranked first": is_true[0], "any edge claimed": is_claimed.any()}
            row["claimed without it"] = is_claimed.any() and not is_claimed[is_true].any()
            rows.append(row | {"limit holds": ranked["inflow_share_upper"][is_true].item() >= share})
    return pd.DataFrame(rows).groupby(["design", "bypass"]).mean()


def bcells(_):
    files = {name: SHARED / f"real/bcells/{name}_data.csv" for name in ("T1", "T2", "FM")}
    rows = {}
    for edges in ([("T1", "FM")], [("T1", "T2"), ("T1", "FM")], [("T1", "T2"), ("T2", "FM")]):
        fit = hspc.fit({name: files[name] for name in np.unique(edges).tolist()}, edges)
        into = fit.edges.to_dataframe().set_index("target").loc["FM"]
        stays = fit.compartments.to_dataframe().filter(like="residence")
        row = {"into FM": into["rate"], "lower": into["lower"], "upper": into["upper"], **stays.loc["FM"]}
        rows[" ".join(map("->".join, edges))] = row | {"T1": stays.loc["T1", "residence_time"], "AICc": fit.aicc}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    studies = {study.__name__: study for study in (bcells, steady, edges)}
    with qw.watch():
        for name in sys.argv[1:2] or studies:
            print(studies[name](int(sys.argv[2]) if len(sys.argv) > 2 else 100).round(3).to_string(), flush=True)
