"""The SAN model, beside a vectorised NumPy version of the paper's time stepping."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import qfm_widgets as qw
from qfm_widgets import san

from .harness import SHARED, Case, Peer, clock

DAYS = (3, 6, 11, 40)
STEP_EVENTS = 0.0454  # expected events of one kind in a step, at the paper's cutoff of 1e-3 for two or more


def time_stepping(model: san.Model, generator: np.random.Generator) -> np.ndarray:
    """Binomial steps as in the authors' program, on only those lineages that still have S- or A-cells."""
    counts = np.zeros((3, model.founders), dtype=np.int64)
    counts[0] = 1
    for day in range(int(model.bounds[-1])):
        rates = model.rates[np.searchsorted(model.bounds, day, side="right") - 1]
        steps = math.ceil(rates.max() / STEP_EVENTS)
        active = np.flatnonzero(counts[0] + counts[1])
        s, a, n = counts[:, active]
        for _ in range(steps):
            divide, lose, to_n, to_a, produce, retire = (
                generator.binomial(cells, rate / steps) if rate else 0
                for cells, rate in zip((s, s, s, s, a, a), rates, strict=True)
            )
            s, a, n = np.maximum(s + divide - lose - to_n - to_a, 0), a + to_a - retire, n + to_n + produce + retire
        counts[:, active] = s, a, n
    return counts


def organoid_case(model: san.Model, target: float | None) -> Case:
    stepping = Peer("NumPy time stepping", partial(clock, partial(time_stepping, model, np.random.default_rng(0))))
    return Case(f"Exact organoid, {model.founders:,} lineages", partial(san.simulate, model, DAYS), target, stepping)


def slider_cases(result: san.SanResult) -> Iterator[Case]:
    values = itertools.cycle(np.linspace(0.5, 1.5, 50).tolist())
    for tab in ("Sizes", "Lineages", "Competition"):
        widget = qw.SanWidget(result, tab=tab)
        yield Case(f"Rate slider, {tab} tab", lambda w=widget: setattr(w, "rates", {"A->AN 11-40": next(values)}), 0.1)


def cases(large: bool) -> Iterator[Case]:
    model = san.paper_model()
    if large:
        model = replace(model, founders=300_000)
        yield organoid_case(model, None)
        tables = san.simulate_experiment(model, [0, 1, 3, 6, 9, 11, 13, 16, 21, 25, 32, 40], rng=7)
        yield Case(f"Read {len(tables[0]):,} lineages", partial(san.read, *tables))
        data = san.read(*tables)
        yield from slider_cases(san.fit(data, posterior=False, rng=7))
        yield Case("Default posterior, 12 days, 300,000 founders", partial(san.fit, data, rng=7))
        return
    yield organoid_case(model, 0.025)
    files = [SHARED / f"data/san/{name}.csv.gz" for name in ("lineage_reads", "organoid_sizes", "sequencing")]
    yield Case("Read the authors' 558,287 lineages", partial(san.read, *files))
    data = san.read(*files)
    yield Case("The paper's likelihood", partial(san.fit(data, method="paper", free=[]).likelihood, model), 0.0005)
    yield Case("The paper's posterior", partial(san.fit, data, method="paper", rng=7), 45)
    yield Case("Default best rates, 12 days", partial(san.fit, data, posterior=False, rng=7))
    yield from slider_cases(san.fit(data, free=[]))
    yield Case("Default posterior, 12 days", partial(san.fit, data, rng=7), 30)
    yield Case("Posterior of 1,124 counted clones", partial(san.fit, SHARED / "real/oesophagus/clones.csv"), 3)
