"""The types that a fate map is about, and the trees cut to their cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core import InputError, Ints, check_limit, listing, look_alike, natural_order, stream
from ..io.entries import as_name
from ..io.labels import check_joinable
from .coalescent.encounters import APART, FOUNDERS, Timeline, in_steps
from .draws import Draws, side_by_side
from .lineage import Lineage
from .reading import Inputs

MAX_TYPES = 256
MAX_CELLS_BY_TYPES = 100_000_000


def chosen_types(
    inputs: Inputs, include: Sequence[str] | None, progenitors: Sequence[str]
) -> tuple[pd.Index, list[str]]:
    """The fates, and the sampled progenitors."""
    present = [set(types.to_numpy()) - {""} for types in inputs.types]
    known = set.union(*present)
    wanted = known if include is None else type_names(include)
    named = type_names(progenitors)
    if unknown := (wanted | named) - known:
        raise InputError(
            f"No cell has the type {listing(sorted(unknown))}. The types are {listing(natural_order(known))}."
        )
    if include is None and (alike := look_alike(known)):
        raise InputError(
            f"The types {listing(alike)} look like one type spelt two ways. Spell them alike or, if they do differ, "
            "list all the types that you want in include=."
        )
    fates = wanted - named
    for number, types in enumerate(present, 1):
        if len(found := types & fates) < 2:
            where = f"replicate {number}" if len(present) > 1 else "the tree"
            raise InputError(f"A fate map needs at least two cell types, but {where} has {listing(found) or 'none'}.")
    advice = "Merge fine clusters into broader types, or pick some with include=."
    check_limit("cell types", len(wanted), MAX_TYPES, advice)
    check_limit("cells x types", sum(tree.n_leaves for tree in inputs.trees) * len(wanted), MAX_CELLS_BY_TYPES, advice)
    check_joinable(fates)
    return pd.Index(natural_order(fates), dtype=object), natural_order(named)


def type_names(given: Sequence[str]) -> set[str]:
    return {as_name(name) for name in ([given] if isinstance(given, str) else given)}


def lineages_of(inputs: Inputs, names: pd.Index) -> list[Lineage]:
    return [Lineage.of(tree, types.to_numpy(), names) for tree, types in zip(inputs.trees, inputs.types, strict=True)]


def timeline_of(inputs: Inputs, names: pd.Index, start: float, end: float, clones: str, seed: int) -> Timeline:
    """The draws of all the replicates, side by side."""
    rows = []
    codes: list[Ints] = []
    for number, (tree, types, draws) in enumerate(zip(inputs.trees, inputs.types, inputs.draws, strict=True)):
        code = names.get_indexer(pd.Index(types.to_numpy(), dtype=object))
        row = (draws or Draws.resolving(tree, stream(seed, number))).of_leaves(code >= 0)
        joins = in_steps(tree.sampling_time - row.gap, start, end, FOUNDERS if clones == "founders" else APART)
        rows.append((row.leaf + sum(map(len, codes)), joins))
        codes.append(code[code >= 0])
    cells, joins = (side_by_side(part) for part in zip(*rows, strict=True))
    return Timeline(names, cells, np.concatenate(codes).astype(np.int16)[cells], joins, start, end, all(inputs.draws))
