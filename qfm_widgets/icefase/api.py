"""The public function."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    InputError,
    RngLike,
    check_choice,
    check_number,
    keeping_settings,
    natural_order,
    seed_from,
    stage,
)
from ..io import TableLike
from ..tree import Tree, TreeLike
from .coalescent.method import Coalescent
from .coalescent.origins import Origin
from .fase import fase_distances, shared_progenitor_scores
from .ice import Assignment, Columns, paper_estimates
from .lineage import Lineage
from .notes import on_map, on_trees
from .reading import read
from .result import IceFaseResult
from .selection import chosen_types, lineages_of, timeline_of
from .tables import edge_table, ice_table, origin_table, state_table, without_guesses
from .topology import average_linkage, cut_to, in_type_order, named, read_topology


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
    progenitors: Sequence[str] = (),
    clones: str = "separate",
    root_time: float | None = None,
    timed: bool = False,
    time_unit: str | None = None,
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
) -> IceFaseResult:
    """Which progenitor states gave rise to the cell types, when did each commit, and how large was it?

    Parameters
    ----------
    tree : Phylotime result, tree, list of these, or IceFaseResult
        A time-scaled tree of cells, or one for each replicate. From a Phylotime result, the doubt about the tree is
        carried into every estimate. An earlier result keeps the settings that are not named.
    types : table or list of tables, optional
        `cell` and `type`. It may be left out if the tree carries types.
    topology : str, optional
        A known hierarchy, in Newick. Its inner names become the states' names.
    method : {"default", "paper"}
        The default fits a coalescent model, and gives support and 90% intervals. The paper takes means and counts.
    distance : {"fase", "sps"}
        The distance between types from which the hierarchy is built, or its search starts.
    cutoff : float
        A state that commits less than this after its parent is merged into it.
    include : list of str, optional
        The types to use; by default all.
    progenitors : list of str
        Types that are sampled progenitors. Each is placed on a state, and is not a fate.
    clones : {"separate", "founders"}
        Whether the clones of a Phylotime result are separate individuals, or the founders of one tissue.
    root_time : float, optional
        The time of the tree's root, if not that of its root edge.
    timed : bool
        Vouch that the branch lengths are times, although the tips are far from level.
    time_unit : str, optional
        The name of the tree's unit of time; by default its own, or "day".
    columns : dict, optional
        Your headers for the roles `cell` and `type`.
    rng : int or numpy.random.Generator
        The seed of the orders in which a bare tree's polytomies are tried.

    Returns
    -------
    IceFaseResult
        The `states` with their times and sizes, the `edges` with their biases, and any second `origins`.

    Examples
    --------
    >>> tree = "(((a1:1,b1:1):1,(a2:1,b2:1):1):2,(c1:3,c2:3):1):1;"
    >>> types = {cell: cell[0] for cell in ["a1", "a2", "b1", "b2", "c1", "c2"]}
    >>> states = infer(tree, types, method="paper").states
    >>> states["fates"].values.tolist(), states["commitment_time"].values.tolist()
    (['a+b+c', 'a+b'], [1.0, 4.0])
    """
    check_choice("method", method, ["default", "paper"])
    check_choice("distance", distance, ["fase", "sps"])
    check_choice("clones", clones, ["separate", "founders"])
    cutoff = check_number("cutoff", cutoff, 0)
    seed = seed_from(rng)
    inputs = read(tree, types, root_time=root_time, timed=timed, columns=columns)
    unit = time_unit or inputs.time_unit
    names, sampled_progenitors = chosen_types(inputs, include, progenitors)
    if sampled_progenitors and method == "paper":
        raise InputError("The paper's method cannot place sampled progenitors. Leave them out with include=.")
    lineages = lineages_of(inputs, names)
    start = min(lineage.tree.time[0] for lineage in lineages)
    end = max(lineage.tree.sampling_time for lineage in lineages)
    if end <= start:
        raise InputError("The cells of the included types all part at the time of sampling, so nothing can be dated.")

    between, n_fase = fase_distances(lineages, start, end)
    if distance == "sps":
        scores = shared_progenitor_scores(lineages)
        between = 1 - scores / (scores.max() or 1) - np.eye(len(names))
    given = None if topology is None else read_topology(topology)

    def first_shape(fates: pd.Index) -> Tree:
        rows = names.get_indexer(fates)
        return cut_to(given, fates) if given else average_linkage(between[np.ix_(rows, rows)], fates)

    shape = first_shape(names)
    notes = list(inputs.notes)
    with stage("Inferring the fate map") as advance:
        origins: list[Origin] = []
        clones_a_tree = 1.0
        estimate: Callable[[Assignment], Columns] = partial(paper_estimates, start=start)
        if method == "default":
            timeline = timeline_of(
                inputs, names.append(pd.Index(sampled_progenitors, dtype=object)), start, end, clones, seed
            )
            coalescent = Coalescent(timeline)
            shape, origins = coalescent.shape(first_shape, names, given=given is not None)
            estimate = partial(coalescent.estimates, origins=origins, given=given is not None)
            clones_a_tree = timeline.individuals / len(lineages)
            notes += on_trees(lineages, inputs.draws, clones)
        advance(0.5)
        shape = named(shape if given else in_type_order(shape, names))
        assignment, estimates = _merged(shape, lineages, estimate, cutoff)

    shape = replace(assignment.topology, time=np.where(assignment.topology.is_leaf, end, estimates["commitment_time"]))
    estimates = without_guesses(shape, estimates)
    if sampled_progenitors:
        estimates["progenitors"] = coalescent.placed(sampled_progenitors, shape)
    states = state_table(assignment, estimates, assignment.sampled_cells() / clones_a_tree, unit)
    second_origins = origin_table(shape, origins)
    pairs = ("type_a", "type_b")
    coords = {**dict.fromkeys(pairs, names.to_numpy()), "n_fase": (pairs, n_fase.astype(np.int64))}
    attrs = {"units": unit if distance == "fase" else "1"}
    return IceFaseResult(
        states=states,
        edges=edge_table(shape, estimates, unit),
        origins=second_origins,
        topology=shape,
        distances=xr.DataArray(between, coords, pairs, name="distance", attrs=attrs),
        ices=ice_table(assignment, unit),
        trees=inputs.trees,
        draws=inputs.draws,
        types=inputs.types,
        time_unit=unit,
        input_notes=inputs.notes,
        notes=(*notes, *on_map(states, second_origins, lineages, n_fase)),
        settings={
            "topology": given and given.to_newick(),
            "method": method,
            "distance": distance,
            "cutoff": cutoff,
            "include": None if include is None else natural_order([*names, *sampled_progenitors]),
            "progenitors": sampled_progenitors,
            "clones": clones,
            "rng": seed,
        },
        seed=seed,
        simulated=inputs.simulated,
        receipt=inputs.receipt,
        colours=inputs.colours,
    )


def _merged(
    topology: Tree, lineages: Sequence[Lineage], estimate: Callable[[Assignment], Columns], cutoff: float
) -> tuple[Assignment, Columns]:
    """Merge the states that commit within `cutoff` of their parents. That moves the others, so look again."""
    while True:
        assignment = Assignment.of(topology, lineages)
        estimates = estimate(assignment)
        time = estimates["commitment_time"]
        brief = ~topology.is_leaf & (topology.parent >= 0) & (time - time[topology.parent] < cutoff)
        if not brief.any():
            return assignment, estimates
        topology = topology.collapsed(brief, zero_length=False)
