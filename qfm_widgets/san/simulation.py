"""Exact stochastic simulation of organoids, and of their sequencing."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..core import InputError, Result, RngLike, check_limit, check_number, kernel, listing, run_tasks, seed_from, stream
from .kernels import Floats
from .model import CELL_TYPES, MAX_DAY, RETIRE, S_TO_A, Model, Sequencing, checked_days
from .theory import mean_counts

Counts = NDArray[np.int64]

MAX_EVENTS = 500_000_000
MAX_STATES = 50_000_000
_EVENTS_PER_TASK = 4_000_000
_QUICK_FOUNDERS, _QUICK_EVENTS = 10_000, 1_000_000
_PCR_CYCLES = 10  # by then there are enough molecules for the gamma limit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Organoid(Result):
    """One simulated organoid. `cells` has S, A and N by (day, lineage), and each lineage's `extinction_day`."""

    kind = "san.organoid"

    model: Model
    cells: xr.Dataset

    @property
    def sizes(self) -> xr.DataArray:
        """Cells in each lineage, by (day, lineage)."""
        return self.cells.S + self.cells.A + self.cells.N

    def sequence(self, day: float, sequencing: Sequencing, *, rng: RngLike = None) -> Counts:
        """The reads of each label that passes the threshold, largest first."""
        if day not in self.cells.day:
            raise InputError(f"Day {day} was not recorded. The days are {listing(self.cells.day.values)}.")
        generator = stream(seed_from(rng))
        sizes = self.sizes.sel(day=day).to_numpy()
        sizes = sizes[sizes > 0]
        molecules = np.repeat(sizes, 1 + generator.poisson(self.model.labels_per_cell - 1, len(sizes)))
        efficiency, cycles = sequencing.pcr_efficiency, 0 if sequencing.gamma else _PCR_CYCLES
        depth = sequencing.reads_per_cell(molecules.sum()) / (1 + efficiency) ** cycles
        for _ in range(cycles):
            molecules += generator.binomial(molecules, efficiency)
        variance = (1 - efficiency) / (1 + efficiency)
        amplified = generator.gamma(molecules / variance, variance) if variance else molecules
        reads = generator.poisson(depth * amplified)
        return np.sort(reads[reads >= sequencing.read_threshold])[::-1]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cells": self.cells.to_dataframe().reset_index(), "rates": self.model.table()}

    def summary(self) -> str:
        return f"{self.model.founders:,} lineages to day {self.cells.day[-1].item():g}"


def simulate(model: Model, days: ArrayLike, *, rng: RngLike = None, executor: Executor | None = None) -> Organoid:
    """Grow one organoid exactly, with no time steps, and record it on `days`.

    >>> from qfm_widgets.san import paper_model
    >>> organoid = simulate(paper_model(), [11, 40], rng=1)
    >>> bool(2e6 < organoid.sizes.sel(day=40).sum() < 3.5e6)
    True
    """
    when, seed = checked_days(days), seed_from(rng)
    check_limit("lineages times days", model.founders * len(when), MAX_STATES, "Record fewer days.")
    events = expected_events(model, when[-1])
    check_limit("cell events", events, MAX_EVENTS, "These rates explode the population. Lower S->SS or the founders.")
    shares = np.linspace(0, model.founders, min(math.ceil((events + 1) / _EVENTS_PER_TASK), model.founders) + 1)
    tasks = list(enumerate(np.diff(shares.astype(int)).tolist()))
    parts = run_tasks(partial(_grow_some, model, when, seed), tasks, label="Growing lineages", executor=executor)
    counts, extinction = parts[0] if len(parts) == 1 else (np.concatenate(p, axis=-1) for p in zip(*parts, strict=True))
    cells = xr.Dataset(
        {name: (("day", "lineage"), counts[i], {"units": "cells"}) for i, name in enumerate(CELL_TYPES)}, {"day": when}
    )
    cells["extinction_day"] = ("lineage", extinction, {"units": "days"})  # infinite while S-cells remain
    return Organoid(model=model, cells=cells, seed=seed, simulated=True, settings={"days": when.tolist()})


def simulate_part(model: Model, last_day: float, *, rng: RngLike = None) -> Organoid:
    """As many of an organoid's lineages as can be grown in a blink, recorded on 41 days up to `last_day`.

    >>> from qfm_widgets.san import paper_model
    >>> simulate_part(paper_model(), 40, rng=1)
    <Organoid (simulated): 10,000 lineages to day 40>
    """
    last_day = check_number("last_day", last_day, 0, MAX_DAY)
    affordable = _QUICK_EVENTS * model.founders / (expected_events(model, last_day) + 1)
    founders = max(int(min(model.founders, _QUICK_FOUNDERS, affordable)), 1)
    return simulate(replace(model, founders=founders), np.linspace(0, last_day, 41), rng=rng)


def expected_events(model: Model, last_day: float) -> float:
    """About how many events the simulation must draw one by one."""
    grid = np.union1d(np.linspace(0, last_day, 400), model.bounds[model.bounds < last_day])
    counts = mean_counts(model, grid)
    middle = (counts[:-1] + counts[1:]) / 2
    rates = model.rates[np.searchsorted(model.bounds[1:-1], grid[:-1], side="right")]
    return float(np.diff(grid) @ (middle[:, 0] * rates[:, : S_TO_A + 1].sum(axis=1) + middle[:, 1] * rates[:, RETIRE]))


def _grow_some(model: Model, days: Floats, seed: int, task: tuple[int, int]) -> tuple[Counts, Floats]:
    index, lineages = task
    generator = stream(seed, index)
    ends = np.union1d(days, model.bounds[1:-1][model.bounds[1:-1] < days[-1]])
    rates = model.rates[np.searchsorted(model.bounds[1:-1], ends)]
    counts, output = np.zeros((3, len(days), lineages), dtype=np.int64), np.zeros((len(days), lineages))
    extinction = np.full(lineages, np.inf)
    if not grow(ends, rates, days, 4 * MAX_EVENTS, generator, counts, output, extinction):
        raise InputError("A lineage exploded, far beyond the mean for these rates. Lower S->SS.")
    producing = np.flatnonzero(output)
    produced = np.zeros(output.shape, dtype=np.int64)
    produced.flat[producing] = generator.poisson(output.flat[producing])
    counts[2] += produced.cumsum(axis=0)
    return counts, extinction


@kernel
def grow(
    ends: Floats,
    rates: Floats,
    days: Floats,
    budget: int,
    generator: np.random.Generator,
    counts: Counts,
    output: Floats,
    extinction: Floats,
) -> bool:
    """Gillespie's method, a lineage at a time, through spans that stop at `ends`; False if over `budget` events.

    A->AN changes no rate, so it is not drawn here: `output` gets its expected count since the day before.
    """
    for lineage in range(len(extinction)):
        s, a, n, now, day = 1, 0, 0, 0.0, 0
        for span in range(len(ends)):
            divide = rates[span, 0]
            lose = divide + rates[span, 1]
            to_n = lose + rates[span, 2]
            to_a = to_n + rates[span, 3]
            retire, end, a_cell_days = rates[span, 5], ends[span], 0.0
            while True:
                total = s * to_a + a * retire
                if total <= 0:
                    break
                wait = generator.standard_exponential() / total
                if now + wait >= end:
                    break
                now += wait
                a_cell_days += a * wait
                pick = generator.random() * total
                # Comparisons used as numbers: branches on a random pick would be mispredicted half the time.
                past_divide, past_lose = int(pick >= s * divide), int(pick >= s * lose)
                past_n, past_a = int(pick >= s * to_n), int(pick >= s * to_a)
                if s == 1 and past_divide > past_a:
                    extinction[lineage] = now
                s += 1 - 2 * past_divide + past_a
                a += past_n - 2 * past_a
                n += past_lose - past_n + past_a
                budget -= 1
                if budget < 0:
                    return False
            output[day, lineage] += rates[span, 4] * (a_cell_days + a * (end - now))
            now = end
            if end == days[day]:
                counts[0, day, lineage], counts[1, day, lineage], counts[2, day, lineage] = s, a, n
                day += 1
    return True
