"""The public function."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    InputError,
    check_choice,
    check_limit,
    check_number,
    keeping_settings,
    listing,
    look_alike,
    natural_order,
    stage,
)
from ..io import TableLike
from ..io.entries import as_name
from ..io.labels import check_joinable
from ..tree import TreeLike
from .coalescent import coalescent_estimates
from .encounters import Timeline
from .fase import fase_distances, shared_progenitor_scores
from .ice import Assignment, paper_estimates
from .lineage import Lineage
from .reading import Inputs, read
from .rearranging import Triples
from .result import IceFaseResult
from .tables import cautions, edge_table, ice_table, state_table
from .timing import fit_timing
from .topology import average_linkage, cut_to, in_type_order, named, read_topology

MAX_TYPES = 256
MAX_CELLS_BY_TYPES = 100_000_000


@keeping_settings
def infer(
    tree: TreeLike | Sequence[TreeLike],
    types: TableLike | Sequence[TableLike] = None,
    *,
    topology: str | None = None,
    method: str = "default",
    distance: str = "fase",
    cutoff: float = 0.0,
    include: Sequence[str] | None = None,
    root_time: float | None = None,
    timed: bool = False,
    time_unit: str | None = None,
    columns: dict[str, str] | None = None,
) -> IceFaseResult:
    """Infer the progenitor states behind a time-scaled tree of cells: their hierarchy, times, sizes and biases.

    `tree` is one tree, a list of replicates, or an earlier result, which keeps the settings that are not named.
    `types` is a table of `cell` and `type` (or one for each replicate; `columns` maps these roles to your headers),
    and may be left out if the tree carries types.
    `root_time` moves the root; `timed=True` vouches for branch lengths whose tips are far from level.

    The default method fits a coalescent model, and gives support and 90% intervals. `method="paper"` takes means
    and counts. `topology` (Newick) fixes the hierarchy; otherwise it comes from the `distance`, "fase" or "sps".
    A state that commits less than `cutoff` after its parent is merged into it. Only the types in `include` count.

    >>> tree = "(((a1:1,b1:1):1,(a2:1,b2:1):1):2,(c1:3,c2:3):1):1;"
    >>> types = {cell: cell[0] for cell in ["a1", "a2", "b1", "b2", "c1", "c2"]}
    >>> states = infer(tree, types, method="paper").states
    >>> states["fates"].values.tolist(), states["commitment_time"].values.tolist()
    (['a+b+c', 'a+b'], [1.0, 4.0])
    """
    check_choice("method", method, ["default", "paper"])
    check_choice("distance", distance, ["fase", "sps"])
    cutoff = check_number("cutoff", cutoff, 0)
    inputs = read(tree, types, root_time=root_time, timed=timed, columns=columns)
    unit = time_unit or inputs.time_unit
    names, lineages = _lineages(inputs, include)
    start = min(lineage.tree.time[0] for lineage in lineages)
    end = max(lineage.tree.sampling_time for lineage in lineages)

    if end <= start:
        raise InputError("The cells of the included types all part at the time of sampling, so nothing can be dated.")

    between, n_fase = fase_distances(lineages, start, end)
    if distance == "sps":
        scores = shared_progenitor_scores(lineages)
        between = 1 - scores / (scores.max() or 1) - np.eye(len(names))
    timeline = Timeline(lineages, start, end)
    given = None if topology is None else read_topology(topology)
    with stage("Inferring the fate map") as advance:
        shape = cut_to(given, names) if given else average_linkage(between, names)
        if not given and method == "default":
            shape = Triples(timeline, fit_timing(shape, timeline).noise).improved(shape)
        shape = named(shape if given else in_type_order(shape, names))
        advance(0.5)
        estimate = paper_estimates if method == "paper" else coalescent_estimates
        estimates = estimate(assignment := Assignment.of(shape, lineages), timeline)
        time = estimates["commitment_time"]
        if (brief := ~shape.is_leaf & (shape.parent >= 0) & (time - time[shape.parent] < cutoff)).any():
            assignment = Assignment.of(shape.collapsed(brief, zero_length=False), lineages)
            estimates = estimate(assignment, timeline)

    shape, states = assignment.topology, state_table(assignment, estimates, unit)
    pairs = ("type_a", "type_b")
    coords = {**dict.fromkeys(pairs, names.to_numpy()), "n_fase": (pairs, n_fase.astype(np.int64))}
    attrs = {"units": unit if distance == "fase" else "1"}
    return IceFaseResult(
        states=states,
        edges=edge_table(shape, estimates),
        topology=replace(shape, time=np.where(shape.is_leaf, end, estimates["commitment_time"])),
        distances=xr.DataArray(between, coords, pairs, name="distance", attrs=attrs),
        ices=ice_table(assignment, unit),
        trees=inputs.trees,
        types=inputs.types,
        time_unit=unit,
        input_notes=inputs.notes,
        notes=(*inputs.notes, *cautions(states, lineages, n_fase)),
        settings={
            "topology": given and given.to_newick(),
            "method": method,
            "distance": distance,
            "cutoff": cutoff,
            "include": None if include is None else names.tolist(),
        },
        simulated=inputs.simulated,
        receipt=inputs.receipt,
        colours=inputs.colours,
    )


def _lineages(inputs: Inputs, include: Sequence[str] | None) -> tuple[pd.Index, list[Lineage]]:
    present = [set(types.to_numpy()) - {""} for types in inputs.types]
    known = set.union(*present)
    wanted = (
        known if include is None else {as_name(name) for name in ([include] if isinstance(include, str) else include)}
    )
    if unknown := wanted - known:
        raise InputError(
            f"No cell has the type {listing(sorted(unknown))}. The types are {listing(natural_order(known))}."
        )
    if include is None and (alike := look_alike(known)):
        raise InputError(
            f"The types {listing(alike)} look like one type spelt two ways. Spell them alike or, if they do differ, "
            "list all the types that you want in include=."
        )
    for number, types in enumerate(present, 1):
        if len(found := types & wanted) < 2:
            where = f"replicate {number}" if len(present) > 1 else "the tree"
            raise InputError(f"A fate map needs at least two cell types, but {where} has {listing(found) or 'none'}.")
    advice = "Merge fine clusters into broader types, or pick some with include=."
    check_limit("cell types", len(wanted), MAX_TYPES, advice)
    check_limit("cells x types", sum(tree.n_leaves for tree in inputs.trees) * len(wanted), MAX_CELLS_BY_TYPES, advice)
    check_joinable(wanted)
    names = pd.Index(natural_order(wanted), dtype=object)
    lineages = [
        Lineage.of(tree, types.to_numpy(), names) for tree, types in zip(inputs.trees, inputs.types, strict=True)
    ]
    return names, lineages
