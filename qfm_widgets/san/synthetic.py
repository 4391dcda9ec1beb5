"""Simulated experiments, in the tables that `fit` reads."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import RngLike, check_count, check_limit, check_number, seed_from, simulated_table, stage, stream
from .model import Model, Sequencing, checked_days
from .reading import MAX_ROWS
from .simulation import simulate
from .theory import mean_counts

_SIZE_REPLICATES = 5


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
    """The lineage reads, organoid sizes and sequencing table of a simulated experiment, a new organoid a sample.

    `noise` is the sd, in log10, of the error in each organoid size and in each sample's stated reads per cell.
    Without `sequencing`, each cell gets 20 reads and the threshold is 8. Sizes are measured five times on each of
    `size_days`, by default about every third day.

    >>> reads, sizes, runs = simulate_experiment(paper_model(), [6, 11], replicates=2, rng=0)
    >>> list(reads.columns), len(runs)
    (['day', 'sample', 'lineage', 'reads'], 4)
    """
    when, seed = checked_days(days), seed_from(rng)
    samples = [(day, i) for day in when.tolist() for i in range(check_count("replicates", replicates, 1, 1000))]
    check_limit("lineages in all samples", len(samples) * model.labels, 5 * MAX_ROWS, "Simulate fewer organoids.")
    noise, generator = check_number("noise", noise, 0, 1), stream(seed)
    measured = np.union1d(np.arange(0, when[-1], 3), when) if size_days is None else checked_days(size_days)
    cells = np.repeat(mean_counts(model, measured).sum(axis=1), _SIZE_REPLICATES)
    cells = np.maximum(np.rint(cells * 10 ** generator.normal(0, noise, len(cells))), 1)
    lineages, runs = [], []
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
