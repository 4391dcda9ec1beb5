"""The labelled tables of a result, and what to tell the user about them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core import Note, caution, listing, natural_order, remark
from ..tree import Tree, fates_of
from .ice import Assignment, Columns
from .lineage import Lineage

MIN_PSCOV = 5  # above this, the paper found that more than a quarter of a state's cells had sampled progeny
_OF_EDGES = ("committed_edges", "bias", "bias_low", "bias_high")


def state_table(assignment: Assignment, estimates: Columns, time_unit: str) -> xr.Dataset:
    topology, cells = assignment.topology, assignment.sampled_cells()
    n_ice, mean_ice_time = assignment.ice_summary()
    pscov = cells / estimates["population_size"]
    columns = {
        "fates": np.array(["+".join(natural_order(fates)) for fates in fates_of(topology)], dtype=object),
        "parent": np.append(topology.names, "")[topology.parent],
        **{name: values for name, values in estimates.items() if name not in _OF_EDGES},
        "sampled_cells": cells,
        "pscov": pscov,
        "undersampled": pscov <= MIN_PSCOV,
        "n_ice": n_ice,
        "mean_ice_time": mean_ice_time,
    }

    def units(name: str) -> dict[str, str]:
        if "time" in name and columns[name].dtype != bool:
            return {"units": time_unit}
        return {"units": "cells"} if "size" in name or "cells" in name else {}

    inner = ~topology.is_leaf
    variables = {name: ("state", values[inner], units(name)) for name, values in columns.items()}
    return xr.Dataset(variables, {"state": topology.names[inner]})


def edge_table(topology: Tree, estimates: Columns) -> xr.Dataset:
    targets = np.argsort(topology.parent, kind="stable")[1:]
    columns = {
        "source": topology.names[topology.parent],
        "target": topology.names,
        **{name: estimates[name] for name in _OF_EDGES if name in estimates},
    }
    return xr.Dataset({name: ("edge", values[targets]) for name, values in columns.items()})


def ice_table(assignment: Assignment, time_unit: str) -> xr.Dataset:
    nodes = [lineage.tree.names[ices] for lineage, ices in zip(assignment.lineages, assignment.ices, strict=True)]
    variables = {
        "state": ("ice", assignment.topology.names[assignment.ice_states]),
        "time": ("ice", assignment.ice_times, {"units": time_unit}),
        "replicate": ("ice", np.repeat(np.arange(len(nodes)), [len(part) for part in nodes])),
        "node": ("ice", np.concatenate(nodes).astype(np.int64)),
    }
    return xr.Dataset(variables)


def cautions(states: xr.Dataset, lineages: Sequence[Lineage], n_fase: NDArray[np.float64]) -> list[Note]:
    types, names, notes = lineages[0].types.to_numpy(), states["state"].to_numpy(), []
    for number, lineage in enumerate(lineages, 1):
        if len(absent := types[lineage.cell_counts == 0]):
            notes.append(remark("absent_type", f"Replicate {number} has no cell of the type(s) {listing(absent)}."))
    if pairs := [f"{types[a]} and {types[b]}" for a, b in np.argwhere(np.triu(n_fase == 0, 1))]:
        notes.append(
            caution(
                "undetermined", f"No node separates {listing(pairs, 3)}, so there is no evidence on when they parted."
            )
        )
    findings = {
        "time_from_parent": "the ICEs are absent or earlier than the parent's, so the parent's time is given",
        "lower_bound": "the data give only lower bounds of the commitment time and population size",
    }
    for flag, finding in findings.items():
        if flag in states and len(flagged := names[states[flag].to_numpy()]):
            notes.append(caution("undetermined", f"For {listing(flagged)} {finding}."))
    return notes
