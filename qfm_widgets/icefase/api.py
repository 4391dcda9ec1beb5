"""The public function."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import (
    RngLike,
    check_choice,
    check_number,
    keeping_settings,
    natural_order,
    seed_from,
    stage,
)
from ..io import TableLike
from ..tree import TreeLike
from .notes import on_map
from .reading import read
from .result import IceFaseResult
from .search import Search, question_of
from .selection import type_names
from .tables import edge_table, ice_table, origin_table, state_table, without_guesses
from .topology import read_topology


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
        The name of the tree's unit of time; by default its own. A bare tree names none.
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
    inputs = read(tree, types, root_time=root_time, timed=timed, columns=columns)
    unit = time_unit or inputs.time_unit
    settings: dict[str, Any] = {
        "topology": None if topology is None else read_topology(topology).to_newick(),
        "method": method,
        "distance": distance,
        "include": None if include is None else natural_order(type_names(include)),
        "progenitors": natural_order(type_names(progenitors)),
        "clones": clones,
        "rng": seed_from(rng),
    }
    search = None
    if isinstance(tree, IceFaseResult) and types is None and root_time is None:
        search = vars(tree).get("_search")
    with stage("Inferring the fate map"):
        if search is None or search.question != question_of(inputs, settings):
            search = Search.of(inputs, settings)
        assignment, estimates = search.merged(cutoff)
    shape = assignment.topology
    shape = replace(shape, time=np.where(shape.is_leaf, search.end, estimates["commitment_time"]))
    estimates = without_guesses(shape, estimates)
    if search.coalescent and settings["progenitors"]:
        estimates = estimates | {"progenitors": search.coalescent.placed(settings["progenitors"], shape)}
    states = state_table(assignment, estimates, assignment.sampled_cells() / search.clones_a_tree, unit)
    origins = origin_table(shape, search.origins)
    result = IceFaseResult(
        states=states,
        edges=edge_table(shape, estimates, unit),
        origins=origins,
        topology=shape,
        distances=search.distances.assign_attrs(units=unit if distance == "fase" else "1"),
        ices=ice_table(assignment, unit),
        trees=inputs.trees,
        draws=inputs.draws,
        types=inputs.types,
        time_unit=unit,
        input_notes=inputs.notes,
        notes=(
            *inputs.notes,
            *search.notes,
            *on_map(states, origins, search.lineages, search.distances["n_fase"].values),
        ),
        settings=settings | {"cutoff": cutoff},
        seed=settings["rng"],
        simulated=inputs.simulated,
        receipt=inputs.receipt,
        colours=inputs.colours,
    )
    vars(result)["_search"] = search
    return result
