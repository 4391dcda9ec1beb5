"""Simulated label-propagation experiments."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import InputError, RngLike, check_count, check_limit, check_number, seed_from, simulated_table, stream
from .flow import FlowModel
from .tables.columns import MAX_ANIMALS, MAX_CELLS


def simulate(
    model: FlowModel,
    times: ArrayLike,
    *,
    fractions: bool = False,
    animals: int = 4,
    sequenced: int = 2000,
    scatter: float = 0.15,
    animal_sd: float = 0.2,
    labelling_sd: float = 0.3,
    rng: RngLike = None,
) -> pd.DataFrame:
    """What would an experiment on this tissue give? Simulate a table as `fit` takes it.

    Parameters
    ----------
    model : FlowModel
        The true rates.
    times : list of float
        The days on which animals are taken.
    fractions : bool
        Measure labelled fractions and totals, as by flow cytometry, in place of counts of cells.
    animals : int
        Animals at each time.
    sequenced : int
        About this many cells of each population are counted, and scaled back to the animal's total. For fractions,
        this many of each cluster.
    scatter, animal_sd, labelling_sd : float
        The standard deviations of log-normal factors: on each measurement, on all of an animal's cells, and on its
        labelled cells.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    pandas.DataFrame
        `time` (days), `replicate` and `cluster`, with `labelled` and `unlabelled` (cells), or `fraction` and `total`.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> simulate(hspc.example_model(), [3, 30], animals=2, rng=0).shape
    (40, 5)
    """
    random = stream(seed_from(rng))
    graph = model.graph
    animals = check_count("animals", animals, 1)
    sequenced = check_count("sequenced", sequenced, 1, 1e12)
    check_limit("animals", animals * np.size(times), MAX_ANIMALS, "Simulate fewer.")
    solved = model.solve(times)
    if not (solved < MAX_CELLS).all():
        raise InputError("The model grows beyond any real number of cells. Lower its proliferation, or end sooner.")
    means = np.repeat(solved.to_numpy() @ graph.membership, animals, axis=0).clip(0)

    def factors(name: str, spread: float, *shape: Any) -> Any:
        spread = check_number(name, spread, 0, 3)
        return random.lognormal(-(spread**2) / 2, spread, shape)

    if fractions:
        if len(graph.populations) < 2:
            raise InputError("Fractions need a model with both labelled and unlabelled cells.")
        totals = means.sum(axis=1)
        shares = means[:, 0] / np.maximum(totals, 1e-300) * factors("scatter", scatter, *totals.shape)
        shares *= factors("labelling_sd", labelling_sd, len(means), 1)
        totals *= factors("scatter", scatter, *totals.shape) * factors("animal_sd", animal_sd, len(means), 1)
        layers = {"fraction": random.binomial(sequenced, shares.clip(0, 1)) / sequenced, "total": totals}
    else:
        means *= factors("scatter", scatter, *means.shape) * factors("animal_sd", animal_sd, len(means), 1, 1)
        means[:, 0] *= factors("labelling_sd", labelling_sd, len(means), 1)
        unit = np.maximum(means.sum(axis=2, keepdims=True) / sequenced, 1)
        cells = random.poisson(means / unit) * unit
        layers = {name: cells[:, position] for position, name in enumerate(graph.populations)}
    clusters = len(graph.clusters)
    columns = {
        "time": np.repeat(solved["time"].to_numpy(), animals * clusters),
        "replicate": np.repeat([f"m{i + 1}" for i in range(len(means))], clusters),
        "cluster": graph.clusters * len(means),
        **{name: layer.ravel() for name, layer in layers.items()},
    }
    return simulated_table(pd.DataFrame(columns))
