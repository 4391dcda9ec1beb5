"""Simulated experiments, in the tables that `fit` reads."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import (
    InputError,
    RngLike,
    check_count,
    check_limit,
    check_number,
    seed_from,
    simulated_table,
    stage,
    stream,
)
from .model import Model, Sequencing, checked_days
from .reading import MAX_ROWS
from .simulation import simulate
from .theory import mean_counts

_SIZE_REPLICATES = 5
_MOST_BATCHES = 200


def simulate_experiment(
    model: Model,
    days: ArrayLike,
    *,
    replicates: int = 3,
    sequencing: Sequencing | None = None,
    size_days: ArrayLike | None = None,
    noise: float = 0.1,
    rng: RngLike = None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """What would a barcoding experiment measure at these rates? Each sample is a new organoid.

    Parameters
    ----------
    model : Model
        The rates, founders and spread.
    days : array_like
        The days on which organoids are sequenced.
    replicates : int
        Organoids on each day.
    sequencing : Sequencing, optional
        By default each cell gets 20 reads and the threshold is 8.
    size_days : array_like, optional
        The days on which five organoids are measured. By default about every third day.
    noise : float
        The SD, in log10, of the error in each organoid size and in each sample's stated reads per cell.
    rng : int or Generator, optional
        The seed. By default a fresh one.

    Returns
    -------
    lineage_reads, organoid_sizes, sequencing : pandas.DataFrame
        The three tables that `fit` reads.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model
    >>> reads, sizes, runs = simulate_experiment(paper_model(), [6, 11], replicates=2, rng=0)
    >>> list(reads.columns), len(runs)
    (['day', 'sample', 'lineage', 'reads'], 4)
    """
    when = checked_days(days)
    samples = [(day, i) for day in when.tolist() for i in range(check_count("replicates", replicates, 1, 1000))]
    check_limit("lineages in all samples", len(samples) * model.labels, 5 * MAX_ROWS, "Simulate fewer organoids.")
    noise = check_number("noise", noise, 0, 1)
    generator = stream(seed_from(rng))
    measured = (
        np.union1d(np.arange(0, when[-1], max(3, when[-1] // 30)), when)
        if size_days is None
        else checked_days(size_days)
    )
    cells = np.repeat(mean_counts(model, measured).sum(axis=1), _SIZE_REPLICATES)
    cells = np.maximum(np.rint(cells * 10 ** generator.normal(0, noise, len(cells))), 1)
    lineages = []
    runs = []
    with stage("Simulating organoids") as advance:
        for day, replicate in samples:
            organoid = simulate(model, [day], rng=generator)
            labelled = max(organoid.sizes.sum().item() * model.labels_per_cell, 1)
            run = sequencing or Sequencing(20 * labelled, read_threshold=8)
            reads = organoid.sequence(day, run, rng=generator)
            sample = {"day": day, "sample": f"day{day:g}-{replicate + 1}"}
            lineages.append(pd.DataFrame({**sample, "lineage": np.arange(1, len(reads) + 1), "reads": reads}))
            runs.append(
                {
                    **sample,
                    "library_size": run.library_size,
                    "pcr_efficiency": run.pcr_efficiency,
                    "read_threshold": run.read_threshold,
                    "reads_per_cell": run.reads_per_cell(labelled) * 10 ** generator.normal(0, noise),
                    "labels_per_cell": model.labels_per_cell,
                }
            )
            advance(len(runs) / len(samples))
    sizes = pd.DataFrame({"day": np.repeat(measured, _SIZE_REPLICATES), "cells": cells})
    return simulated_table(pd.concat(lineages, ignore_index=True)), sizes, pd.DataFrame(runs)


def simulate_clones(
    model: Model, days: ArrayLike, *, clones: int = 300, least_size: int = 1, rng: RngLike = None
) -> pd.DataFrame:
    """What would be counted under a microscope at these rates? Each clone grows from one S-cell.

    Parameters
    ----------
    model : Model
        The rates. Its founders play no part.
    days : array_like
        The days on which clones are counted. Each day has other clones.
    clones : int
        Clones that are seen on each day.
    least_size : int
        Clones with fewer cells are not seen.
    rng : int or Generator, optional
        The seed. By default a fresh one.

    Returns
    -------
    pandas.DataFrame
        A row for each clone: `day` and `cells`.

    Examples
    --------
    >>> from qfm_widgets.san import progenitor_model
    >>> simulate_clones(progenitor_model(30), [10, 30], clones=50, rng=0).shape
    (100, 2)
    """
    clones = check_count("clones", clones, 1, 100_000)
    least_size = check_count("least_size", least_size, 1)
    generator = stream(seed_from(rng))
    batch = replace(model, founders=max(4 * clones, 500))
    tables = []
    for day in checked_days(days):
        seen: list[int] = []
        for _ in range(_MOST_BATCHES):
            sizes = simulate(batch, [day], rng=generator).sizes.to_numpy()[0]
            seen += sizes[sizes >= least_size].tolist()
            if len(seen) >= clones:
                break
        else:
            raise InputError(f"At these rates hardly any clone is seen on day {day:g}. Choose an earlier day.")
        tables.append(pd.DataFrame({"day": day, "cells": seen[:clones]}))
    return simulated_table(pd.concat(tables, ignore_index=True))
