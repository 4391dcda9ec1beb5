"""Mislabelled cells: undoing a known confusion of types, and estimating an unknown one.

A confusion matrix holds, for each true type in its rows, the shares of its cells that get each label.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import Floats, InputError, Ints, Names, check_number, listing
from ..io import read_table
from .hierarchy import Hierarchy
from .moments import Moments
from .symmetry import Symmetry, differences

_RATES = np.arange(0, 0.3001, 0.0025)  # beyond 30%, the tree itself is often lost

Confusion = dict[str, dict[str, float]]  # true type, then label


def random_confusion(n_types: int, rate: float) -> Floats:
    """Each cell, with probability `rate`, takes a random type."""
    return (1 - rate) * np.eye(n_types) + rate / n_types


def best_rate(mean: Floats, loss: Callable[[float], float]) -> float:
    """The rate of label error with the least loss: first on a coarse grid, and then around the best of those."""
    rates = _RATES[mean.mean() * _RATES < mean.min()]  # a higher rate would need more cells than the rarest type has
    stride = int(np.sqrt(len(rates)))
    rough = min(range(0, len(rates), stride), key=lambda place: loss(rates[place]))
    return float(min(rates[max(rough - stride + 1, 0) : rough + stride], key=loss))


def mislabelled(mean: Floats, raw: Floats, confusion: Floats, one_cell: float = 1.0) -> tuple[Floats, Floats]:
    """Means and raw covariances after the cells are mislabelled. The inverse of `confusion` undoes that."""
    mixed_mean = mean @ confusion
    between_cells = raw - one_cell * np.diag(mean)  # a single cell never has two labels
    return mixed_mean, confusion.T @ between_cells @ confusion + one_cell * np.diag(mixed_mean)


def unmixed(moments: Moments, rate: float) -> tuple[Floats, Floats]:
    """The means and raw covariances from which random mislabelling at `rate` would give those measured."""
    raw = moments.covariance * np.outer(moments.mean, moments.mean)
    return mislabelled(moments.mean, raw, np.linalg.inv(random_confusion(len(raw), rate)), moments.one_cell)


def best_label_error(moments: Moments, hierarchy: Hierarchy, symmetry: Symmetry) -> tuple[float, Ints]:
    """The error rate that brings the triples closest to symmetry, and the signs of the violations that it leaves.

    The mixing is undone, the tree's part is taken away, and the rest is mixed again to meet the measured errors.
    """
    scale = np.outer(moments.mean, moments.mean)
    split = hierarchy.split.ravel()

    def asymmetry(rate: float) -> Floats:
        mean, raw = unmixed(moments, rate)
        products = np.outer(mean, mean)
        level = np.bincount(split, raw.ravel()) / np.bincount(split, products.ravel())
        confusion = random_confusion(len(mean), rate)
        return confusion @ (raw - level[hierarchy.split] * products) @ confusion / scale

    best = best_rate(
        moments.mean, lambda rate: (symmetry.z_of(differences(asymmetry(rate), symmetry.triples)) ** 2).sum()
    )
    return best, symmetry.calls(asymmetry(best))


def checked_purity(purity: Any) -> dict[str, float] | None:
    if purity is None:
        return None
    if not hasattr(purity, "items"):
        raise InputError("purity must give each sorted type's purity, such as {'B': 0.97, 'T': 0.92}.")
    return {
        str(name): check_number(f"The purity of {name!r}", share, 0.5, 1, above=True) for name, share in purity.items()
    }


def checked_confusion(confusion: Any) -> Confusion | None:
    """Each true type's shares of the labels, from a nested dict or from a table with a row for each true type."""
    if confusion is None:
        return None
    if not (isinstance(confusion, Mapping) and all(isinstance(row, Mapping) for row in confusion.values())):
        table = read_table(confusion, label="confusion")
        first = "" if table.columns[0] == "" and table.holds_words("") else table.first_column_of_data
        if not table.holds_words(first):
            raise table.error("its first column must name the true type of each row.")
        labels = {name: table.numbers(name, minimum=0, unit="any") for name in table.columns if name not in (first, "")}
        confusion = {
            true: {label: values[row] for label, values in labels.items()}
            for row, true in enumerate(table.names(first, unique=True))
        }
    shares = {}
    for true, row in confusion.items():
        total = sum(check_number(f"confusion[{true!r}][{label!r}]", value, 0) for label, value in row.items())
        if 2 * row.get(true, 0) <= total:
            raise InputError(f"confusion: most cells of {true!r} must keep their label. A row is a true type.")
        # Shares are kept as they are, so that the settings of a result give that result again.
        scale = 1.0 if np.isclose(total, 1) else total
        shares[str(true)] = {str(label): float(value / scale) for label, value in row.items()}
    return shares


def unmixing(types: Names, mean: Floats, confusion: Confusion | None, purity: dict[str, float] | None) -> Floats:
    """(label, true type): the matrix that turns labelled counts into true ones."""
    named = {*(purity or ()), *(confusion or ()), *(label for row in (confusion or {}).values() for label in row)}
    if unknown := sorted(named - set(types)):
        raise InputError(f"confusion or purity names {listing(unknown)}. The types are {listing(types, 12)}.")
    if confusion is not None:
        rows = [confusion.get(true, {true: 1.0}) for true in types]
        return np.linalg.inv([[row.get(label, 0.0) for label in types] for row in rows])
    # The strays in a sorted sample come from the other types, in proportion to their cells.
    pure = np.array([(purity or {}).get(name, 1.0) for name in types])
    makeup = mean[:, None] / (mean.sum() - mean) * (1 - pure)  # (true type, label)
    np.fill_diagonal(makeup, pure)
    return np.linalg.inv(makeup * mean / mean[:, None])


def without_shot_noise(moments: Moments, labelled_mean: Floats, unmix: Floats, one_cell: float) -> Moments:
    """Unmixing spreads a single cell over several types, which adds a covariance that is not the clone's."""
    excess = one_cell * (unmix.T * labelled_mean) @ unmix / np.outer(moments.mean, moments.mean)
    np.fill_diagonal(excess, 0)
    return replace(
        moments,
        covariance=moments.covariance - excess,
        resampled=(moments.resampled - excess).astype(np.float32),
        without=moments.without - excess,
        one_cell=one_cell,
    )
