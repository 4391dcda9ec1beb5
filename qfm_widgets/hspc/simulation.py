"""Simulated label-propagation experiments."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core import InputError, RngLike, check_count, check_limit, check_number, seed_from, simulated_table, stream
from .flow import FlowModel
from .reading import MAX_ANIMALS, MAX_CELLS


def simulate(
    model: FlowModel,
    times: ArrayLike,
    *,
    animals: int = 4,
    sequenced: int = 2000,
    scatter: float = 0.15,
    animal_sd: float = 0.2,
    labelling_sd: float = 0.3,
    rng: RngLike = None,
) -> pd.DataFrame:
    """Counts as `fit` takes them, for `animals` animals at each time.

    Each animal has a log-normal factor on all its cells (`animal_sd`), one on its labelled cells
    (`labelling_sd`) and one on each count (`scatter`). About `sequenced` cells of each population are counted,
    or all if there are fewer, and scaled back to the animal's total.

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
    if not (np.abs(solved) < MAX_CELLS).all():
        raise InputError("The model grows beyond any real number of cells. Lower its proliferation, or end sooner.")
    means = np.repeat(solved.to_numpy() @ graph.membership, animals, axis=0).clip(0)

    def factors(name: str, spread: float, *shape: Any) -> Any:
        spread = check_number(name, spread, 0, 3)
        return random.lognormal(-(spread**2) / 2, spread, shape)

    means *= factors("scatter", scatter, *means.shape) * factors("animal_sd", animal_sd, len(means), 1, 1)
    means[:, 0] *= factors("labelling_sd", labelling_sd, len(means), 1)
    unit = np.maximum(means.sum(axis=2, keepdims=True) / sequenced, 1)
    cells = random.poisson(means / unit) * unit
    clusters = len(graph.clusters)
    columns = {
        "time": np.repeat(solved["time"].to_numpy(), animals * clusters),
        "replicate": np.repeat([f"m{i + 1}" for i in range(len(means))], clusters),
        "cluster": graph.clusters * len(means),
        **{name: cells[:, i].ravel() for i, name in enumerate(graph.populations)},
    }
    return simulated_table(pd.DataFrame(columns))
