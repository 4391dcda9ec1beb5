"""Read what was measured beside a time course: pool sizes, division rates and the label of an influx."""

from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np

from ...core import Floats, InputError, check_limit, check_number, listing
from ...io import Table, read_table
from ...io.entries import as_name
from .columns import CLUSTER_HEADERS, MAX_CELLS, MAX_TIME_POINTS, TIME_HEADERS
from .shares import TOTAL_HEADERS, share_column

Measures: TypeAlias = dict[str, tuple[float, float]]  # by name: a value and its standard error, 0 if none is given


def read_pool_sizes(sizes: Any, clusters: Collection[str]) -> Measures:
    """From a table of cluster, size and any error, or from {cluster: size or (size, standard error)}."""
    table = _as_table(sizes, "sizes", "size", clusters)
    header = table.column("size", *TOTAL_HEADERS, "cells", "count", "mean", "relative size", "ratio", "value")
    values = table.numbers(header, minimum=0, unit="share")
    check_limit("cells in sizes", values.max(), MAX_CELLS, "Check the column.")
    if (values == 0).any():
        raise table.error("a pool's size must be above zero.", row=values.argmin(), column=header)
    error = table.optional("se", "sem", "error", "standard error", "sd")
    errors = table.numbers(error, blank=True, minimum=0, unit="share") if error else np.zeros(len(table))
    return _by_name(table, values, errors / _root_of_animals(table, error), clusters)


def read_divisions(divisions: Any, compartments: Collection[str]) -> Measures:
    """From a table of cluster, division (1/day) and any error, or from {cluster: rate or (rate, standard error)}."""
    table = _as_table(divisions, "divisions", "division", compartments)
    values = table.rates(table.column("division", "division rate", "divisions", "rate", "value"), "day", minimum=0)
    error = table.optional("se", "sem", "error", "standard error", "sd")
    errors = table.rates(error, "day", blank=True, minimum=0) if error else np.zeros(len(table))
    return _by_name(table, values, errors / _root_of_animals(table, error), compartments)


def read_influx_curve(curve: Any) -> tuple[tuple[float, float], ...]:
    """(day, mean labelled share), from a table of time and fraction or from such pairs."""
    if isinstance(curve, list | tuple):
        if np.shape(curve)[1:] != (2,):
            raise InputError("influx must be 'constant', 'rising', a table, or a list of (day, labelled share).")
        curve = dict(zip(("time", "fraction"), np.transpose(curve), strict=True))
    table = read_table(curve, label="influx")
    days, visit = np.unique(table.times(table.time_column(*TIME_HEADERS), "day"), return_inverse=True)
    check_limit("days in influx", len(days), MAX_TIME_POINTS, "Give the curve on fewer days.")
    header = share_column(table, None) or table.column("fraction")
    shares = table.numbers(header, minimum=0, unit="share")
    if shares.max() > 1:
        raise table.error("a share is outside 0 to 1. For percentages, put % in the header.", row=shares.argmax())
    means = np.bincount(visit, shares) / np.bincount(visit)
    return tuple(zip(days.tolist(), means.tolist(), strict=True))


def read_window(labelling: Any) -> tuple[float, ...]:
    """The first and the last day of labelling, from both or from the last."""
    if np.shape(labelling) not in ((), (2,)):
        raise InputError("labelling must be the last day of labelling, or (first day, last day).")
    first, last = labelling if np.ndim(labelling) else (0, labelling)
    first = check_number("The first day of labelling", first)
    return first, check_number("The last day of labelling", last, first, above=True)


def _as_table(source: Any, label: str, role: str, names: Collection[str]) -> Table:
    if isinstance(source, Mapping) and any(as_name(key) in names for key in source):
        if any(np.shape(entry) not in ((), (2,)) for entry in source.values()):
            raise InputError(f"{label} must give each name a number, or (number, standard error).")
        pairs = [entry if np.ndim(entry) else (entry, 0.0) for entry in source.values()]
        source = {"cluster": [*source], role: [value for value, _ in pairs], "se": [error for _, error in pairs]}
    return read_table(source, label=label)


def _root_of_animals(table: Table, error: str | None) -> Floats | float:
    """What turns the column of errors into standard errors. An sd with no number of animals is taken as one."""
    animals = table.optional("n", "replicates", "animals", "mice")
    if animals and error == table.find("sd"):
        return np.sqrt(table.numbers(animals, minimum=1))
    return 1.0


def _by_name(table: Table, values: Floats, errors: Floats, known: Collection[str]) -> Measures:
    names = table.names(table.name_column(*CLUSTER_HEADERS), unique=True)
    for row, name in enumerate(names):
        if name not in known:
            raise table.error(f"{name!r} is an unknown cluster. Choose from {listing(known, 12)}.", row=row)
    pairs = zip(values.tolist(), np.nan_to_num(errors).tolist(), strict=True)
    return dict(sorted(zip(map(str, names), pairs, strict=True)))
