"""Exact stochastic simulation of organoids, and of their sequencing."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core import (
    Floats,
    InputError,
    Ints,
    Result,
    RngLike,
    check_limit,
    check_number,
    counted,
    kernel,
    listing,
    run_tasks,
    seed_from,
    stream,
)
from .model import (
    CELL_TYPES,
    DIVIDE,
    EVENTS,
    LOSE,
    MAX_DAY,
    PRODUCE,
    RETIRE,
    S_TO_A,
    S_TO_N,
    Model,
    Sequencing,
    checked_days,
)
from .theory import mean_counts

MAX_EVENTS = 500_000_000
MAX_STATES = 50_000_000
_EVENTS_PER_TASK = 4_000_000
_QUICK_FOUNDERS = 10_000
_QUICK_EVENTS = 1_000_000
_PCR_CYCLES = 10  # by then there are enough molecules for the gamma limit

# For each event, in the order of ALL_EVENTS: the type of cell that it befalls, and the change in S, A and N.
_ACTORS = np.array([0, 0, 0, 0, 1, 1, 0, 0, 2, 1])
_CHANGES = np.array(
    [[1, 0, 0], [-1, 0, 0], [-1, 0, 1], [-1, 1, 0], [0, 0, 1], [0, -1, 1], [0, 0, 1], [-1, 0, 2], [0, 0, -1], [0, 1, 0]]
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Organoid(Result):
    """What became of each lineage in one simulated organoid?

    Attributes
    ----------
    model : Model
        The rates at which it grew.
    cells : xarray.Dataset
        `S`, `A` and `N` (cells) by `day` and `lineage`, and the `extinction_day` on which each lineage lost its last
        S-cell, which is infinite while it has some.

    Examples
    --------
    >>> simulate(Model([0, 2], [[1, 0, 0, 0, 0, 0]], founders=5), [2], rng=0).sizes.shape
    (1, 5)
    """

    kind = "san.organoid"

    model: Model
    cells: xr.Dataset

    @property
    def sizes(self) -> xr.DataArray:
        """Cells in each lineage, by (day, lineage)."""
        return self.cells.S + self.cells.A + self.cells.N

    def sequence(self, day: float, sequencing: Sequencing, *, rng: RngLike = None) -> Ints:
        """The reads of each label that passes the threshold, largest first."""
        if day not in self.cells.day:
            raise InputError(f"Day {day} was not recorded. The days are {listing(self.cells.day.values)}.")
        generator = stream(seed_from(rng))
        sizes = self.sizes.sel(day=day).to_numpy()
        sizes = sizes[sizes > 0]
        molecules = np.repeat(sizes, 1 + generator.poisson(self.model.labels_per_cell - 1, len(sizes)))
        efficiency = sequencing.pcr_efficiency
        cycles = 0 if sequencing.gamma else _PCR_CYCLES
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
        return f"{counted(self.model.founders, 'lineage')} to day {self.cells.day[-1].item():g}"


def simulate(model: Model, days: ArrayLike, *, rng: RngLike = None, executor: Executor | None = None) -> Organoid:
    """What could one organoid look like? It is grown exactly, with no time steps.

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    days : array_like
        The days to report.
    rng : int or Generator, optional
        The seed. By default a fresh one.
    executor : concurrent.futures.Executor, optional
        Where the work runs. By default on this computer's threads.

    Returns
    -------
    Organoid
        The cells of each lineage on each day.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> organoid = simulate(paper_model(), [11, 40], rng=1)
    >>> bool(2e6 < organoid.sizes.sel(day=40).sum() < 3.5e6)
    True
    """
    when = checked_days(days)
    seed = seed_from(rng)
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
    return Organoid(model=model, cells=cells, seed=seed, simulated=True, settings={"days": when.tolist(), "rng": seed})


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
    rates = model.all_rates[np.searchsorted(model.bounds[1:-1], grid[:-1], side="right")]
    if not _has_further_events(model):
        rates[:, PRODUCE] = 0
    return float(np.diff(grid) @ (middle[:, _ACTORS] * rates).sum(axis=1))


def _has_further_events(model: Model) -> bool:
    return bool(model.all_rates[:, len(EVENTS) :].any())


def _grow_some(model: Model, days: Floats, seed: int, task: tuple[int, int]) -> tuple[Ints, Floats]:
    index, lineages = task
    generator = stream(seed, index)
    ends = np.union1d(days, model.bounds[1:-1][model.bounds[1:-1] < days[-1]])
    rates = model.all_rates[np.searchsorted(model.bounds[1:-1], ends)]
    factors = np.ones(lineages)
    if model.spread:
        factors = generator.lognormal(-(model.spread**2) / 2, model.spread, lineages)
    counts = np.zeros((3, len(days), lineages), dtype=np.int64)
    output = np.zeros((len(days), lineages))
    extinction = np.full(lineages, np.inf)
    if _has_further_events(model):
        finished = grow_with_all_events(ends, rates, factors, days, 4 * MAX_EVENTS, generator, counts, extinction)
    else:
        finished = grow(ends, rates, days, 4 * MAX_EVENTS, generator, counts, output, extinction)
    if not finished:
        raise InputError("A lineage exploded, far beyond the mean for these rates. Lower S->SS.")
    output *= factors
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
    counts: Ints,
    output: Floats,
    extinction: Floats,
) -> bool:
    """Gillespie's method, a lineage at a time, through spans that stop at `ends`; False if over `budget` events.

    A->AN changes no rate, so it is not drawn here: `output` gets its expected count since the day before.

    ends (span,); rates (span, event); days (day,); counts (cell type, day, lineage); output (day, lineage);
    extinction (lineage,).
    """
    for lineage in range(len(extinction)):
        s = 1
        a = 0
        n = 0
        now = 0.0
        day = 0
        for span in range(len(ends)):
            divide = rates[span, DIVIDE]
            lose = divide + rates[span, LOSE]
            to_n = lose + rates[span, S_TO_N]
            to_a = to_n + rates[span, S_TO_A]
            retire = rates[span, RETIRE]
            end = ends[span]
            a_cell_days = 0.0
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
                past_divide = int(pick >= s * divide)
                past_lose = int(pick >= s * lose)
                past_n = int(pick >= s * to_n)
                past_a = int(pick >= s * to_a)
                if s == 1 and past_divide > past_a:
                    extinction[lineage] = now
                s += 1 - 2 * past_divide + past_a
                a += past_n - 2 * past_a
                n += past_lose - past_n + past_a
                budget -= 1
                if budget < 0:
                    return False
            output[day, lineage] += rates[span, PRODUCE] * (a_cell_days + a * (end - now))
            now = end
            if end == days[day]:
                counts[0, day, lineage] = s
                counts[1, day, lineage] = a
                counts[2, day, lineage] = n
                day += 1
    return True


@kernel
def grow_with_all_events(
    ends: Floats,
    rates: Floats,
    factors: Floats,
    days: Floats,
    budget: int,
    generator: np.random.Generator,
    counts: Ints,
    extinction: Floats,
) -> bool:
    """The same for all ten events. `factors` (lineage,) multiply A->AN; the other shapes are those of `grow`."""
    cells = np.empty(3, dtype=np.int64)
    cumulative = np.empty(len(_ACTORS))
    for lineage in range(len(extinction)):
        cells[0] = 1
        cells[1] = 0
        cells[2] = 0
        now = 0.0
        day = 0
        for span in range(len(ends)):
            while True:
                total = 0.0
                for event in range(len(_ACTORS)):
                    factor = factors[lineage] if event == PRODUCE else 1.0
                    total += factor * rates[span, event] * cells[_ACTORS[event]]
                    cumulative[event] = total
                if total <= 0:
                    break
                now += generator.standard_exponential() / total
                if now >= ends[span]:
                    break
                pick = generator.random() * total
                event = 0
                while cumulative[event] <= pick:
                    event += 1
                for cell_type in range(3):
                    cells[cell_type] += _CHANGES[event, cell_type]
                if cells[0] == 0 and _ACTORS[event] == 0:
                    extinction[lineage] = now
                budget -= 1
                if budget < 0:
                    return False
            now = ends[span]
            if now == days[day]:
                for cell_type in range(3):
                    counts[cell_type, day, lineage] = cells[cell_type]
                day += 1
    return True
