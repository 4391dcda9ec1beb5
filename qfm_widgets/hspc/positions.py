"""Scanpy and CellRank save some results by position. Here their names are checked against the cells."""

from typing import Any

import numpy as np

from ..core import Floats, InputError, listing, natural_order
from ..io import slot
from ..io.entries import as_name


def paga_clusters(adata: Any) -> list[str]:
    """The clusters in the order of PAGA's rows, which is that of the categories when it ran."""
    paga = slot(adata, "uns", "paga")
    key = paga["groups"]
    clusters = slot(adata, "obs", key).astype("category")
    names = [as_name(name) for name in clusters.cat.categories]
    n_rows = paga["connectivities"].shape[0]
    if n_rows != len(names):
        raise InputError(f"PAGA was run on {n_rows} clusters, and there are now {len(names)}. Run it again.")
    usual_orders = [natural_order(names), sorted(names)]
    if f"{key}_sizes" not in adata.uns:
        if names in usual_orders:
            return names
        raise InputError(
            f"The categories of obs[{key!r}] were put in another order, and nothing shows whether PAGA ran before "
            "or after that. Run sc.tl.paga again."
        )
    sizes = dict(zip(names, clusters.value_counts(sort=False).tolist(), strict=True))
    paga_sizes = np.asarray(adata.uns[f"{key}_sizes"]).tolist()
    if len(set(paga_sizes)) == len(names) and sorted(paga_sizes) == sorted(sizes.values()):
        by_size = {size: name for name, size in sizes.items()}
        return [by_size[size] for size in paga_sizes]
    fitting = {tuple(order) for order in (names, usual_orders[0]) if [sizes[name] for name in order] == paga_sizes}
    if len(fitting) != 1:
        raise InputError(
            f"PAGA's clusters cannot be matched to those of obs[{key!r}] by their sizes in uns['{key}_sizes']: "
            "cells were dropped or categories reordered since. Run sc.tl.paga again."
        )
    return list(fitting.pop())


def fate_probabilities(adata: Any, key: str) -> tuple[list[str], Floats]:
    """The names of CellRank's fates, and the (cell, fate) probabilities in `obsm[key]`."""
    stored = slot(adata, "obsm", key)
    probabilities = np.asarray(stored)
    names = getattr(stored, "columns", getattr(stored, "names", None))
    if names is not None:
        return [as_name(name) for name in names], probabilities
    # Once saved, the array keeps its names only as the categories of the terminal states.
    states_key = key.replace("lineages", "term_states")
    states = slot(adata, "obs", states_key).astype("category")
    fates = [as_name(name) for name in states.cat.categories]
    advice = f"Compute the fates again, or name the columns: adata.obsm[{key!r}] = pd.DataFrame(..., columns=...)."
    if len(fates) != probabilities.shape[1]:
        raise InputError(
            f"obsm[{key!r}] has {probabilities.shape[1]} columns, but obs[{states_key!r}] names only {listing(fates)}. "
            f"A subset loses the fates whose terminal cells it drops. {advice}"
        )
    for column, fate in enumerate(fates):
        terminal = probabilities[(states.cat.codes == column).to_numpy()]
        if len(terminal) and terminal[:, column].mean() < terminal.mean(axis=0).max():
            raise InputError(
                f"The terminal cells of {fate!r} are not likeliest in its column of obsm[{key!r}], so the categories "
                f"of obs[{states_key!r}] have been reordered. {advice}"
            )
    return fates, probabilities
