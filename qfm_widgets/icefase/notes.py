"""What to tell the user about a fate map."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from ..core import Floats, Note, caution, counted, listing, remark
from .draws import Draws, has_polytomies, is_ladder
from .lineage import Lineage


def on_trees(lineages: Sequence[Lineage], draws: Sequence[Draws | None], clones: str) -> Iterator[Note]:
    """How the default method took the trees."""
    bare = [lineage for lineage, given in zip(lineages, draws, strict=True) if given is None]
    if bare:
        yield remark(
            "exact_tree",
            "The intervals take the tree as exact. If it was inferred from barcodes, pass the Phylotime result "
            "itself, so that they include its doubt.",
        )
    if any(is_ladder(lineage.tree) for lineage in bare):
        yield caution(
            "ladder", "The tree is a ladder, which no growing population makes. The order of its rungs was not used."
        )
    if any(has_polytomies(lineage.tree) for lineage in bare):
        yield remark("polytomies", "A node with more than two daughters was taken as divisions in an unknown order.")
    most = max((given.n_clones for given in draws if given is not None), default=1)
    if most > 1 and clones == "separate":
        yield remark(
            "clones",
            f"The {counted(most, 'clone')} were taken as separate individuals, so sizes are those in one clone. "
            "If they founded one tissue, pass clones='founders'.",
        )


def on_map(states: xr.Dataset, origins: xr.Dataset, lineages: Sequence[Lineage], n_fase: Floats) -> Iterator[Note]:
    types = lineages[0].types.to_numpy()
    for number, lineage in enumerate(lineages, 1):
        if len(absent := types[lineage.cell_counts == 0]):
            yield remark("absent_type", f"Replicate {number} has no cell of {listing(absent)}.")
    for name, first, second in zip(*(origins[key].values for key in ("type", "first_source", "source")), strict=True):
        yield caution(
            "two_origins",
            f"The map is not a tree: {name!r} arises both beside {first!r} and beside {second!r}. "
            "The sizes and biases next to it describe only part of its cells.",
        )
    if pairs := [f"{types[a]} and {types[b]}" for a, b in np.argwhere(np.triu(n_fase == 0, 1))]:
        yield caution(
            "undetermined", f"No node separates {listing(pairs, 3)}, so there is no evidence on when they parted."
        )
    yield from _on_states(states)


def _on_states(states: xr.Dataset) -> Iterator[Note]:
    table = states.to_dataframe().reindex(columns=["unresolved", "lower_bound", "time_from_parent"], fill_value=False)
    if table["unresolved"].all():
        yield caution(
            "unresolved",
            "The types are not seen to part in this tree, so there is no time, size or bias to give. They may still "
            "share their progenitors, or the tree may have too few cells or sites to show it.",
        )
    elif len(names := table.index[table["unresolved"]]):
        yield caution(
            "unresolved", f"The data say nothing about {listing(names)}: the order of their fates is a guess."
        )
    if len(names := table.index[table["lower_bound"] & ~table["unresolved"]]):
        yield caution(
            "undetermined",
            f"For {listing(names)} the data give only lower bounds of the commitment time and population size.",
        )
    if len(names := table.index[table["time_from_parent"]]):
        yield caution(
            "undetermined",
            f"For {listing(names)} the ICEs are absent or earlier than the parent's, so the parent's time is given.",
        )
