"""From the counts to all that is measured before any threshold is applied. A slider reuses it."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core import Bools, InputError, Note, Record, check_limit, listing, remark, stream
from . import coupling
from .counts import Counts
from .label_error import unmixing, without_shot_noise
from .moments import Moments, measure, one_cell

RESAMPLES = 200
PAPER_RESAMPLES = 5000
_MOST_UNMIXED = 100_000_000  # unmixed counts are dense
_SETTINGS = ("include", "min_shared", "min_reads", "min_share", "confusion", "purity", "rng")


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Record):
    """The moments of the chosen types, and what was done to the counts on the way."""

    kind = "clinc.evidence"
    moments: Moments
    settings: Mapping[str, Any]  # those that it depends on
    clones: Counts | None = None  # the counts after thresholds and pooling, if those changed them
    by_animal: tuple[Moments, ...] = ()
    uncoupled: tuple[str, ...] = ()
    progenitors: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def apart(self) -> Bools:
        """The types that hang from the root, and take no part in violations or transitions."""
        return np.isin(self.moments.types, [*self.uncoupled, *self.progenitors])

    def summary(self) -> str:
        return self.moments.summary()


def needs(settings: Mapping[str, Any], rejected: bool = False) -> dict[str, Any]:
    """What the evidence depends on, among the settings of `infer`.

    Weights keep a tree's symmetries only under the branching model. So once the fit has been `rejected`, the test of
    symmetry is made without them.
    """
    is_paper = settings["method"] == "paper"
    usual = PAPER_RESAMPLES if is_paper else RESAMPLES
    return {
        **{name: settings[name] for name in _SETTINGS},
        "resamples": usual if settings["resamples"] is None else settings["resamples"],
        "weigh": settings["weigh_clones"] and not is_paper and not rejected,
        "set_apart": not is_paper,
    }


def gather(counts: Counts, settings: Mapping[str, Any], executor: Executor | None = None) -> Evidence:
    """`settings` is what `needs` returns."""
    clones = counts.thresholded(settings["min_reads"], settings["min_share"]).pooled()
    types, notes = clones.usable_types(settings["include"], settings["min_shared"])
    names = np.array(types, dtype=object)
    progenitors = uncoupled = np.zeros(len(types), dtype=bool)
    if settings["set_apart"]:
        matrix = clones.levelled(types)
        progenitors = coupling.progenitors(matrix)
        uncoupled = coupling.uncoupled(matrix, progenitors)
    sized = sized_types(settings, progenitors | uncoupled)
    moments = _measured(clones, types, sized, settings, executor)
    by_animal: tuple[Moments, ...] = ()
    if len(clones.animals) > 1:
        by_animal = tuple(
            _measured(clones.rows(rows), types, sized, {**settings, "rng": settings["rng"] + 1 + number}, executor)
            for number, rows in enumerate(clones.animal_rows())
        )
        moments = _with_animals_resampled(moments, by_animal, settings["rng"])
        text = f"Pooled {len(by_animal)} animals, each scaled to the same depth: {listing(clones.animals)}."
        notes.append(remark("animals", text))
    return Evidence(
        moments=moments,
        settings=settings,
        clones=None if clones is counts else clones,
        by_animal=by_animal,
        uncoupled=tuple(names[uncoupled]),
        progenitors=tuple(names[progenitors]),
        notes=(*clones.notes, *notes),
    )


def sized_types(settings: Mapping[str, Any], apart: Bools) -> Bools | None:
    """The types that make up a clone's size, if large clones are to weigh less."""
    return ~apart if settings["weigh"] and not apart.all() else None


def analysed_matrix(clones: Counts, types: list[str], settings: Mapping[str, Any]) -> sparse.csr_array:
    """(clone, type): the counts with the animals levelled, and with a known confusion of types undone."""
    if not _is_confused(settings):
        return clones.levelled(types)
    check_limit("counts to unmix", len(clones) * len(types), _MOST_UNMIXED, "Analyse a random sample of the clones.")
    true = sparse.csr_array((clones.matrix @ _unmixing(clones, types, settings)).astype(np.float32))
    if (is_empty := true.sum(axis=0) <= 0).any():
        raise InputError(
            f"By confusion or purity, all the cells of {listing(np.array(types)[is_empty])} would be strays. "
            "Check those numbers, or leave the type out with include=."
        )
    return clones.level(true)


def _is_confused(settings: Mapping[str, Any]) -> bool:
    return settings["confusion"] is not None or settings["purity"] is not None


def _unmixing(clones: Counts, types: list[str], settings: Mapping[str, Any]) -> np.ndarray:
    """(every label, chosen true type). Types that are left out still give strays."""
    totals = np.maximum(clones.matrix.sum(axis=0, dtype=float), 1e-12)
    unmix = unmixing(clones.types, totals, settings["confusion"], settings["purity"])
    return unmix[:, [clones.types.tolist().index(name) for name in types]]


def _measured(
    clones: Counts, types: list[str], sized: Bools | None, settings: Mapping[str, Any], executor: Executor | None
) -> Moments:
    matrix = analysed_matrix(clones, types, settings)
    moments = measure(matrix, types, settings["resamples"], settings["rng"], sized=sized, executor=executor)
    if not _is_confused(settings):
        return moments
    weighed_down = moments.mean.sum() / matrix.sum(dtype=float)
    labelled_mean = clones.matrix.sum(axis=0, dtype=float) * weighed_down
    return without_shot_noise(moments, labelled_mean, _unmixing(clones, types, settings), one_cell(clones.matrix))


def _with_animals_resampled(pooled: Moments, by_animal: tuple[Moments, ...], seed: int) -> Moments:
    """Each resample draws animals, and then takes a resample of the clones of each."""
    generator = stream(seed, 0)
    n_resamples = len(pooled.resampled)
    sizes = np.array([animal.n_clones for animal in by_animal])
    stack = np.array([animal.resampled for animal in by_animal])
    centre = np.average([animal.covariance for animal in by_animal], axis=0, weights=sizes)
    resampled = np.empty_like(pooled.resampled)
    for resample in range(n_resamples):
        animals = generator.integers(len(sizes), size=len(sizes))
        drawn = stack[animals, generator.integers(n_resamples, size=len(sizes))]
        resampled[resample] = pooled.covariance + np.average(drawn, axis=0, weights=sizes[animals]) - centre
    return replace(pooled, resampled=resampled)
