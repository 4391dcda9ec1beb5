"""Take the models' inputs from an AnnData that scanpy and CellRank have prepared."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from ..core import InputError, check_choice, check_number, listing, natural_order
from ..io import Table, TableLike, as_anndata, read_table, slot
from ..io.entries import as_name
from .reading import ANIMAL_HEADERS, POPULATION_HEADERS, read_days


def count_cells(
    adata: Any,
    totals: TableLike,
    *,
    sample: str = "sample",
    cluster: str = "leiden",
    time: str = "time",
    label: str | None = None,
    labelled: object = True,
    columns: dict[str, str] | None = None,
) -> pd.DataFrame:
    """The `counts` of `fit`: each sample's cells by cluster, scaled up to its flow-cytometry totals.

    `sample`, `cluster`, `time` and `label` name columns of `adata.obs`; a cell is labelled if its `label`
    equals `labelled`, and all are if there is no `label`. `totals` has one row a sample: sample, labelled and,
    with `label`, unlabelled. A count is blank where the total is, or where no such cell was sequenced.

    >>> obs = pd.DataFrame({"sample": list("aab"), "time": [3, 3, 7], "leiden": list("STT")}, index=list("xyz"))
    >>> count_cells(obs, {"sample": ["a", "b"], "labelled": [300, 500]})["labelled"].tolist()
    [150.0, 150.0, 0.0, 500.0]
    """
    obs = _obs(adata, sample, cluster, time, *filter(None, [label]))
    samples, clusters = obs.names(sample), obs.names(cluster)
    days = pd.Series(read_days(obs, {"time": time})).groupby(samples).agg(["min", "max"])
    if (mixed := days["min"] < days["max"]).any():
        raise obs.error(f"{listing(days.index[mixed])} has cells of several times. Name each animal.", column=sample)
    is_labelled = _is_labelled(obs, label, labelled)
    table = read_table(totals, label="totals")
    rows = table.names(table.column("sample", sample, *ANIMAL_HEADERS, columns=columns), unique=True)
    if absent := natural_order(set(days.index) - set(rows)):
        raise table.error(f"there is no row for {listing(absent)}. Add one, blank if the total is unknown.")
    counts = {}
    for population, member in (("labelled", is_labelled), ("unlabelled", ~is_labelled)):
        if member.any():
            column = table.column(population, *POPULATION_HEADERS[population], columns=columns)
            total = pd.Series(table.numbers(column, blank=True, minimum=0), rows)[days.index]
            seen = pd.Series(member).groupby([samples, clusters]).sum().unstack(fill_value=0)
            counts[population] = seen.mul(total / seen.sum(axis=1), axis=0).mask(total == 0, 0.0, axis=0)
    index = pd.MultiIndex.from_product([days.index, natural_order(clusters)], names=["replicate", "cluster"])
    frame = pd.DataFrame({name: cells.stack(future_stack=True) for name, cells in counts.items()}, index).reset_index()
    frame.insert(0, "time", frame["replicate"].map(days["min"]))
    return frame.sort_values("time", kind="stable", ignore_index=True)


def propose_edges(adata: Any, *, pseudotime: str = "dpt_pseudotime", threshold: float = 0.05) -> pd.DataFrame:
    """Source, target and connectivity of PAGA's links above `threshold`, pointed along median pseudotime.

    It is a proposal: PAGA also joins sister clusters, between which no cell need flow.

    >>> import anndata
    >>> obs = pd.DataFrame({"leiden": ["a", "b"], "dpt_pseudotime": [0.9, 0.1]}, index=["x", "y"])
    >>> paga = {"groups": "leiden", "connectivities": 1 - np.eye(2)}
    >>> propose_edges(anndata.AnnData(obs=obs, uns={"paga": paga})).values.tolist()
    [['b', 'a', 1.0]]
    """
    adata = _anndata(adata)
    paga = slot(adata, "uns", "paga")
    obs = _obs(adata, paga["groups"], pseudotime)
    names = [as_name(name) for name in adata.obs[paga["groups"]].astype("category").cat.categories]
    links = coo_array(paga["connectivities"])
    if links.shape[0] != len(names):
        raise InputError(f"PAGA was run on {links.shape[0]} clusters, and there are now {len(names)}. Run it again.")
    medians = pd.Series(obs.numbers(pseudotime, blank=True)).groupby(obs.names(paga["groups"])).median()
    rank = np.argsort(np.argsort(medians.reindex(names).to_numpy(), kind="stable"))
    keep = (links.data > check_number("threshold", threshold, 0, 1)) & (rank[links.row] < rank[links.col])
    ends = {"source": np.array(names)[links.row[keep]], "target": np.array(names)[links.col[keep]]}
    return pd.DataFrame({**ends, "connectivity": links.data[keep]})


def cluster_positions(adata: Any, *, cluster: str = "leiden", basis: str = "X_umap") -> pd.DataFrame:
    """Cluster, x and y: each cluster's median place in an embedding, for the widget's `positions`.

    >>> import anndata
    >>> obs = pd.DataFrame({"leiden": ["a", "a"]}, index=["x", "y"])
    >>> cluster_positions(anndata.AnnData(obs=obs, obsm={"X_umap": np.eye(2)})).values.tolist()
    [['a', 0.5, 0.5]]
    """
    adata = _anndata(adata)
    places = pd.DataFrame(np.asarray(slot(adata, "obsm", basis))[:, :2], columns=["x", "y"])
    return places.groupby(_obs(adata, cluster).names(cluster)).median().rename_axis("cluster").reset_index()


def pick_trajectory(
    adata: Any,
    fate: str,
    *,
    threshold: float = 0.2,
    probabilities: str = "lineages_fwd",
    sample: str = "sample",
    time: str = "time",
    pseudotime: str = "dpt_pseudotime",
    label: str | None = None,
    labelled: object = True,
) -> pd.DataFrame:
    """The `cells` of `fit_trajectory`, by name: labelled cells whose probability of `fate` is above `threshold`.

    For the `sizes`, `trajectory_sizes` scales them by the flow-cytometry totals.

    >>> import anndata
    >>> obs = pd.DataFrame({"sample": "m1", "time": 3, "dpt_pseudotime": [0.2, 0.4]}, index=["x", "y"])
    >>> adata = anndata.AnnData(obs=obs, obsm={"lineages_fwd": obs[[]].assign(Ery=[0.9, 0.1])})
    >>> pick_trajectory(adata, "Ery").index.tolist()
    ['x']
    """
    adata = _anndata(adata)
    matrix = slot(adata, "obsm", probabilities)
    names = getattr(matrix, "columns", getattr(matrix, "names", None))
    if names is None:  # once saved, CellRank's array keeps its names only as the categories of the terminal states
        names = slot(adata, "obs", probabilities.replace("lineages", "term_states")).cat.categories
    fates = [as_name(name) for name in names]
    check_choice("fate", as_name(fate), fates)
    obs = _obs(adata, sample, time, pseudotime, *filter(None, [label]))
    likely = np.asarray(matrix)[:, fates.index(as_name(fate))] > check_number("threshold", threshold, 0, 1)
    keep = likely & _is_labelled(obs, label, labelled)
    if not keep.any():
        raise InputError(f"No labelled cell has a probability of {fate!r} above {threshold:g}. Lower threshold=.")
    obs = obs.rows(keep)
    cells = {"time": obs.times(time, "day"), "replicate": obs.names(sample)}
    return pd.DataFrame({**cells, "pseudotime": obs.numbers(pseudotime, blank=True)}, adata.obs.index[keep])


def trajectory_sizes(cells: pd.DataFrame, adata: Any, totals: TableLike, **options: Any) -> pd.DataFrame:
    """The `sizes` of `fit_trajectory` for the `cells` of `pick_trajectory`. Options are those of `count_cells`.

    >>> import anndata
    >>> obs = pd.DataFrame({"sample": list("aab"), "time": [3, 3, 7], "leiden": list("STT")}, index=list("xyz"))
    >>> totals = {"sample": ["a", "b"], "labelled": [300, 500]}
    >>> trajectory_sizes(obs[1:], anndata.AnnData(obs=obs), totals)["size"].tolist()
    [150.0, 500.0]
    """
    obs = _anndata(adata).obs
    marked = obs.assign(_on_trajectory=np.where(obs.index.isin(cells.index), "on", "off"))
    counts = count_cells(marked, totals, cluster="_on_trajectory", **options)
    return counts.loc[counts["cluster"] == "on", ["time", "replicate", "labelled"]].rename(columns={"labelled": "size"})


def _anndata(source: Any) -> Any:
    if (adata := as_anndata(source)) is None:
        raise InputError(f"adata must be an AnnData or an .h5ad file, not {type(source).__name__}.")
    return adata


def _obs(source: Any, *keys: str) -> Table:
    obs = source if isinstance(source, pd.DataFrame) else _anndata(source).obs
    for key in keys:
        check_choice("The obs column", key, obs.columns)
    return read_table(obs[list(dict.fromkeys(keys))].reset_index(drop=True), label="obs")


def _is_labelled(obs: Table, label: str | None, labelled: object) -> np.ndarray:
    if label is None:
        return np.ones(len(obs), dtype=bool)
    values = obs.names(label)
    if not (found := values == as_name(labelled)).any():
        raise obs.error(
            f"no cell is {labelled!r}. Set labelled= to one of {listing(natural_order(values))}.", column=label
        )
    return found
