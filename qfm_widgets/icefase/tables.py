"""The labelled tables of a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..core import Floats, Names, natural_order
from ..tree import Tree, fates_of
from .coalescent.estimates import LEVEL
from .coalescent.origins import Origin, sources
from .ice import Assignment, Columns

MIN_PSCOV = 5  # above this, the paper found that more than a quarter of a state's cells had sampled progeny
_OF_EDGES = ("committed_edges", "bias", "bias_low", "bias_high")
_TIMES = ("commitment_time", "time_low", "time_high", "doubling_time", "mean_ice_time")
_CELLS = ("population_size", "size_low", "size_high", "sampled_cells")
_INTERVALS = ("time_low", "time_high", "size_low", "size_high", "bias_low", "bias_high")
_BLANK_IF_UNRESOLVED = ("commitment_time", "population_size", "doubling_time", "sampling_fraction", "bias", *_INTERVALS)


def _attributes(name: str, time_unit: str) -> dict[str, Any]:
    attributes: dict[str, Any] = {"level": LEVEL} if name in _INTERVALS else {}
    if name in _TIMES:
        attributes["units"] = time_unit
    if name in _CELLS:
        attributes["units"] = "cells"
    return attributes


def joined_fates(topology: Tree) -> Names:
    return np.array(["+".join(natural_order(fates)) for fates in fates_of(topology)], dtype=object)


def without_guesses(topology: Tree, estimates: Columns) -> Columns:
    """The estimates, with NaN for an unresolved state and for its daughters' biases."""
    if "unresolved" not in estimates:
        return estimates
    shown = dict(estimates)
    for name in _BLANK_IF_UNRESOLVED:
        blank = estimates["unresolved"][topology.parent] if name in _OF_EDGES else estimates["unresolved"]
        shown[name] = np.where(blank, np.nan, estimates[name])
    return shown


def state_table(assignment: Assignment, estimates: Columns, cells: Floats, time_unit: str) -> xr.Dataset:
    """`cells` are the sampled cells of each state's fates, in the mean individual."""
    topology = assignment.topology
    n_ice, mean_ice_time = assignment.ice_summary()
    pscov = cells / estimates["population_size"]
    columns = {
        "fates": joined_fates(topology),
        "parent": np.append(topology.names, "")[topology.parent],
        **{name: values for name, values in estimates.items() if name not in _OF_EDGES},
        "sampled_cells": cells,
        "pscov": pscov,
        "undersampled": ~(pscov > MIN_PSCOV),
        "n_ice": n_ice,
        "mean_ice_time": mean_ice_time,
    }
    inner = ~topology.is_leaf
    variables = {name: ("state", values[inner], _attributes(name, time_unit)) for name, values in columns.items()}
    return xr.Dataset(variables, {"state": topology.names[inner]})


def edge_table(topology: Tree, estimates: Columns, time_unit: str) -> xr.Dataset:
    targets = np.argsort(topology.parent, kind="stable")[1:]
    columns = {
        "source": topology.names[topology.parent],
        "target": topology.names,
        **{name: estimates[name] for name in _OF_EDGES if name in estimates},
    }
    return xr.Dataset(
        {name: ("edge", values[targets], _attributes(name, time_unit)) for name, values in columns.items()}
    )


def ice_table(assignment: Assignment, time_unit: str) -> xr.Dataset:
    nodes = [lineage.tree.names[ices] for lineage, ices in zip(assignment.lineages, assignment.ices, strict=True)]
    variables = {
        "state": ("ice", assignment.topology.names[assignment.ice_states]),
        "time": ("ice", assignment.ice_times, {"units": time_unit}),
        "replicate": ("ice", np.repeat(np.arange(len(nodes)), [len(part) for part in nodes])),
        "node": ("ice", np.concatenate(nodes).astype(np.int64)),
    }
    return xr.Dataset(variables)


def origin_table(topology: Tree, origins: Sequence[Origin]) -> xr.Dataset:
    pairs = [sources(topology, origin) for origin in origins]
    columns = {
        "type": [origin.type for origin in origins],
        "source": ["+".join(natural_order(second.fates)) for _, second in pairs],
        "source_state": [topology.names[second.node] for _, second in pairs],
        "first_source": ["+".join(natural_order(first.fates)) for first, _ in pairs],
    }
    names = {name: ("origin", np.array(values, dtype=object)) for name, values in columns.items()}
    return xr.Dataset(names | {"p": ("origin", np.array([origin.p for origin in origins], dtype=float))})
