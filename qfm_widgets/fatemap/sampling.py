"""The tree of a sample of cells, drawn backwards through the count graph, so that its cost ignores the population."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..core import Floats, InputError, Ints, check_choice, check_count, check_limit, checkpoint
from ..tree import Tree
from ..tree.tree import preorder
from .counts import CountGraph

MAX_CELLS = 1_000_000
SAMPLINGS = ("fixed", "capped", "proportional")


class Sample(NamedTuple):
    tree: Tree
    node_states: Ints  # the true state of each node
    fraction: Floats  # of each state's cells that have sampled progeny


def sample_sizes(
    graph: CountGraph, cells_per_type: int | Mapping[str, int], sampling: str, generator: np.random.Generator
) -> Ints:
    """The cells taken of each type. Their total does not depend on `generator`."""
    check_choice("sampling", sampling, SAMPLINGS)
    fate_map = graph.fate_map
    exist = graph.type_sizes
    if isinstance(cells_per_type, Mapping):
        for name in cells_per_type:
            check_choice("The type in cells_per_type", name, fate_map.types.tolist())
        asked = [check_count(f"cells_per_type[{name!r}]", cells_per_type.get(name, 0)) for name in fate_map.types]
    else:
        asked = [check_count("cells_per_type", cells_per_type, 1)] * len(exist)
    check_limit("cells", sum(asked), MAX_CELLS, "Sample fewer cells of each type.")
    sizes = np.array(asked, dtype=np.int64)
    if not sizes.any():
        raise InputError("cells_per_type asks for no cell at all.")
    if sampling == "capped":
        return np.minimum(sizes, exist)
    if sampling == "proportional":
        if not len(sizes) <= sizes.sum() <= exist.sum():
            raise InputError(
                f"Proportional sampling takes from {len(sizes):,} cells, one of each type, to the {exist.sum():,} that "
                f"exist at the sampling time, and {sizes.sum():,} were asked for."
            )
        # One cell of each type, and the rest unsorted. NumPy's hypergeometric sampler stops at 10^9 cells.
        ends = np.cumsum(exist - 1)
        picked = generator.choice(ends[-1], sizes.sum() - len(sizes), replace=False)
        return 1 + np.bincount(np.searchsorted(ends, picked, side="right"), minlength=len(sizes))
    if (sizes > exist).any():
        short = int(np.argmax(sizes > exist))
        raise InputError(
            f"{fate_map.types[short]!r} has only {exist[short]:,} cells at the sampling time, and {sizes[short]:,} "
            "were asked for. Sample fewer or later, or pass sampling='capped' to take all that there are."
        )
    return sizes


def draw_sample(graph: CountGraph, sizes: Ints, generator: np.random.Generator) -> Sample:
    """Each lineage takes a random place among a cohort's newborn cells; two that share a mother coalesce."""
    fate_map = graph.fate_map
    n_cells = int(sizes.sum())
    parent = np.full(2 * n_cells - 1, -1)
    time = np.full(len(parent), fate_map.sampling_time)
    states = np.zeros(len(parent), dtype=np.intp)
    states[:n_cells] = np.repeat(fate_map.tree.leaves, sizes)
    # For each cohort, the lineages that have reached it and which of its cells they pass through.
    waiting: list[list[tuple[Ints, Ints]]] = [[] for _ in graph.cohorts]
    for final, cells in zip(graph.final.values(), np.split(np.arange(n_cells), np.cumsum(sizes)[:-1]), strict=True):
        waiting[final].append((cells, cells))
    sampled_cells, sampled_mothers = np.zeros((2, len(graph.cohorts)))
    n_nodes = n_cells
    for index in reversed(range(len(graph.cohorts))):
        checkpoint()
        cohort = graph.cohorts[index]
        lineages, places = (np.concatenate(parts) for parts in zip(*waiting[index], strict=True))
        order = np.argsort(places, kind="stable")
        lineages = lineages[order]
        places = places[order]
        sisters = np.flatnonzero(places[1:] == places[:-1])
        mothers = np.arange(n_nodes, n_nodes + len(sisters))
        parent[lineages[sisters]] = parent[lineages[sisters + 1]] = mothers
        time[mothers] = cohort.end
        states[mothers] = cohort.state
        n_nodes += len(sisters)
        lineages[sisters] = mothers
        lineages = np.delete(lineages, sisters + 1)
        sampled_cells[index] = len(lineages)
        born = sum(source.cells * source.brood for source in cohort.sources)
        slots = generator.choice(born or 1, len(lineages), replace=False)
        for source in cohort.sources:
            mine = (slots >= 0) & (slots < source.cells * source.brood)
            places = source.first + slots[mine] // source.brood
            waiting[source.cohort].append((lineages[mine], places))
            sampled_mothers[index] += len(set(places.tolist()))
            slots = slots - source.cells * source.brood

    fraction = np.zeros(len(fate_map.names))
    fraction[fate_map.tree.leaves] = sizes / graph.type_sizes
    for state, parts in graph.commitments.items():
        shares = [
            sampled_cells[part.cohort] / graph.cohorts[part.cohort].size
            if part.asymmetric or not part.cohort
            else sampled_mothers[part.cohort] / graph.cohorts[part.cohort].mothers
            for part in parts
        ]
        fraction[state] = np.average(shares, weights=[part.size for part in parts])

    return named_sample(parent, time, states, fraction, generator)


def named_sample(parent: Ints, time: Floats, states: Ints, fraction: Floats, generator: np.random.Generator) -> Sample:
    """The sample whose first nodes are its cells."""
    n_cells = (len(parent) + 1) // 2
    # Numbers in random order, so that a name gives away neither a cell's type nor its relatives.
    width = len(str(n_cells))
    names = np.array([f"cell{number:0{width}}" for number in (generator.permutation(n_cells) + 1).tolist()], object)
    labels = np.concatenate([names, np.full(n_cells - 1, "", dtype=object)])
    return Sample(Tree.build(parent, time, labels), states[preorder(parent.astype(np.int32))], fraction)
