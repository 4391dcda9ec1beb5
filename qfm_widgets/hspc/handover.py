"""Take the models' inputs from an AnnData that scanpy and CellRank have prepared."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from ..core import InputError, check_choice, check_number, listing, natural_order
from ..io import Table, TableLike, as_anndata, check_roles, read_table, slot
from ..io.entries import as_name
from ..io.labels import type_levels
from .positions import fate_probabilities, paga_clusters
from .tables.columns import ANIMAL_HEADERS, POPULATION_HEADERS, read_days, read_pseudotime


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
    """How many cells does each cluster hold in each animal? Scale sequenced cells up to flow-cytometry totals.

    Parameters
    ----------
    adata : AnnData, path or data frame
        The sequenced cells, or their `obs`.
    totals : table
        A row for each sample, with `sample`, `labelled` and, if there is a `label`, `unlabelled`.
    sample, cluster, time : str
        The columns of `obs` that hold these.
    label : str, optional
        The column of `obs` that says which cells are labelled. Without it, all are.
    labelled : object
        The value in that column of a labelled cell.
    columns : dict, optional
        Your own headers in `totals`.

    Returns
    -------
    pandas.DataFrame
        The `counts` of `fit`: `time` (days), `replicate`, `cluster`, and the `labelled` and `unlabelled` cells.
        A count is blank where the total is, or where no such cell was sequenced.

    Examples
    --------
    >>> obs = pd.DataFrame({"sample": list("aab"), "time": [3, 3, 7], "leiden": list("STT")}, index=list("xyz"))
    >>> count_cells(obs, {"sample": ["a", "b"], "labelled": [300, 500]})["labelled"].tolist()
    [150.0, 150.0, 0.0, 500.0]
    """
    check_roles(columns, ["sample", *POPULATION_HEADERS])
    obs = _obs(adata, sample, cluster, time, *filter(None, [label]))
    samples = obs.names(sample)
    codes, names = type_levels(obs, cluster)
    clusters = names[codes]  # cells with no cluster count towards their sample's total, and get no row
    days = pd.Series(read_days(obs, {"time": time})).groupby(samples).agg(["min", "max"])
    if (mixed := days["min"] < days["max"]).any():
        raise obs.error(f"{listing(days.index[mixed])} has cells of several times. Name each animal.", column=sample)
    is_labelled = _is_labelled(obs, label, labelled)
    table = read_table(totals, label="totals")
    rows = table.names(table.name_column("sample", sample, *ANIMAL_HEADERS, columns=columns), unique=True)
    if absent := natural_order(set(days.index) - set(rows)):
        raise table.error(f"there is no row for {listing(absent)}. Add one, blank if the total is unknown.")
    counts = {}
    for population, member in (("labelled", is_labelled), ("unlabelled", ~is_labelled)):
        if member.any():
            column = table.column(population, *POPULATION_HEADERS[population], columns=columns)
            total = pd.Series(table.numbers(column, blank=True, minimum=0), rows)[days.index]
            seen = pd.Series(member).groupby([samples, clusters]).sum().unstack(fill_value=0)
            counts[population] = seen.mul(total / seen.sum(axis=1), axis=0).mask(total == 0, 0.0, axis=0)
    index = pd.MultiIndex.from_product(
        [days.index, natural_order(set(clusters) - {""})], names=["replicate", "cluster"]
    )
    frame = pd.DataFrame({name: cells.stack(future_stack=True) for name, cells in counts.items()}, index).reset_index()
    frame.insert(0, "time", frame["replicate"].map(days["min"]))
    return _with_notes(frame.sort_values("time", kind="stable", ignore_index=True), obs, table)


def propose_edges(adata: Any, *, pseudotime: str = "dpt_pseudotime", threshold: float = 0.05) -> pd.DataFrame:
    """Between which clusters might cells flow? PAGA's links, pointed along the clusters' median pseudotime.

    It is a proposal: PAGA also joins sister clusters, between which no cell need flow.

    Parameters
    ----------
    adata : AnnData or path
        The cells, after `sc.tl.paga` and `sc.tl.dpt`.
    pseudotime : str
        The column of `obs` that holds it.
    threshold : float
        The least connectivity of a link, from 0 to 1.

    Returns
    -------
    pandas.DataFrame
        The `edges` of `fit`: `source`, `target` and PAGA's `connectivity`.

    Examples
    --------
    >>> import anndata
    >>> obs = pd.DataFrame({"leiden": ["a", "b"], "dpt_pseudotime": [0.9, 0.1]}, index=["x", "y"])
    >>> paga = {"groups": "leiden", "connectivities": 1 - np.eye(2)}
    >>> propose_edges(anndata.AnnData(obs=obs, uns={"paga": paga})).values.tolist()
    [['b', 'a', 1.0]]
    """
    adata = _anndata(adata)
    paga = slot(adata, "uns", "paga")
    obs = _obs(adata, paga["groups"], pseudotime)
    names = paga_clusters(adata)
    links = coo_array(paga["connectivities"])
    medians = pd.Series(read_pseudotime(obs, pseudotime)).groupby(obs.names(paga["groups"], blank=True)).median()
    if unplaced := [name for name in names if np.isnan(medians.get(name, np.nan))]:
        raise obs.error(
            f"no cell of {listing(unplaced)} has a finite pseudotime. Scanpy writes inf for cells that its graph does "
            "not connect to the root. Drop these clusters, or use more neighbours, and run PAGA again.",
            column=pseudotime,
        )
    rank = np.argsort(np.argsort(medians.reindex(names).to_numpy(), kind="stable"))
    keep = (links.data > check_number("threshold", threshold, 0, 1)) & (rank[links.row] < rank[links.col])
    ends = {"source": np.array(names)[links.row[keep]], "target": np.array(names)[links.col[keep]]}
    return _with_notes(pd.DataFrame({**ends, "connectivity": links.data[keep]}), obs)


def cluster_positions(adata: Any, *, cluster: str = "leiden", basis: str = "X_umap") -> pd.DataFrame:
    """Where does each cluster lie in an embedding? For the widget's `positions`.

    Parameters
    ----------
    adata : AnnData or path
        The cells.
    cluster : str
        The column of `obs` that holds the clusters.
    basis : str
        The embedding in `obsm`.

    Returns
    -------
    pandas.DataFrame
        `cluster`, and its cells' median `x` and `y`.

    Examples
    --------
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
    """Which labelled cells are on their way to one fate? Pick them by CellRank's probabilities.

    Parameters
    ----------
    adata : AnnData or path
        The cells.
    fate : str
        One of CellRank's terminal states.
    threshold : float
        A cell is picked if its probability of that fate is above this.
    probabilities : str
        The fate probabilities in `obsm`.
    sample, time, pseudotime : str
        The columns of `obs` that hold these.
    label : str, optional
        The column of `obs` that says which cells are labelled. Without it, all are.
    labelled : object
        The value in that column of a labelled cell.

    Returns
    -------
    pandas.DataFrame
        The `cells` of `fit_trajectory`, by name: `time` (days), `replicate` and `pseudotime`. `trajectory_sizes`
        gives the `sizes` that go with them.

    Examples
    --------
    >>> import anndata
    >>> obs = pd.DataFrame({"sample": "m1", "time": 3, "dpt_pseudotime": [0.2, 0.4]}, index=["x", "y"])
    >>> adata = anndata.AnnData(obs=obs, obsm={"lineages_fwd": obs[[]].assign(Ery=[0.9, 0.1])})
    >>> pick_trajectory(adata, "Ery").index.tolist()
    ['x']
    """
    adata = _anndata(adata)
    fates, matrix = fate_probabilities(adata, probabilities)
    check_choice("fate", as_name(fate), fates)
    obs = _obs(adata, sample, time, pseudotime, *filter(None, [label]))
    likely = matrix[:, fates.index(as_name(fate))] > check_number("threshold", threshold, 0, 1)
    keep = likely & _is_labelled(obs, label, labelled)
    if not keep.any():
        raise InputError(f"No labelled cell has a probability of {fate!r} above {threshold:g}. Lower threshold=.")
    obs = obs.rows(keep)
    cells = {
        "time": obs.times(time, "day"),
        "replicate": obs.names(sample),
        "pseudotime": read_pseudotime(obs, pseudotime),
    }
    return _with_notes(pd.DataFrame(cells, adata.obs.index[keep]), obs)


def trajectory_sizes(cells: pd.DataFrame, adata: Any, totals: TableLike, **options: Any) -> pd.DataFrame:
    """How many labelled cells does a trajectory hold in each animal?

    Parameters
    ----------
    cells : pandas.DataFrame
        What `pick_trajectory` returned.
    adata : AnnData or path
        All the cells.
    totals : table
        The flow-cytometry totals, as in `count_cells`.
    **options
        Those of `count_cells`.

    Returns
    -------
    pandas.DataFrame
        The `sizes` of `fit_trajectory`: `time` (days), `replicate` and `size` (cells).

    Examples
    --------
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


def _with_notes(frame: pd.DataFrame, *tables: Table) -> pd.DataFrame:
    """A data frame shows no notes, so they are given as warnings, and kept in its `attrs`."""
    notes = [str(note) for table in tables for note in table.notes]
    for note in notes:
        warnings.warn(note, stacklevel=3)
    if notes:
        frame.attrs["notes"] = notes
    return frame


def _anndata(source: Any) -> Any:
    if (adata := as_anndata(source)) is None:
        raise InputError(f"adata must be an AnnData or an .h5ad file, not {type(source).__name__}.")
    return adata


def _obs(source: Any, *keys: str) -> Table:
    obs = source if isinstance(source, pd.DataFrame) else _anndata(source).obs
    for key in keys:
        check_choice("The obs column", key, obs.columns)
    return read_table(obs[list(dict.fromkeys(keys))].reset_index(drop=True), label="obs", header=False)


def _is_labelled(obs: Table, label: str | None, labelled: object) -> np.ndarray:
    if label is None:
        return np.ones(len(obs), dtype=bool)
    values = obs.names(label)
    if not (found := values == as_name(labelled)).any():
        raise obs.error(
            f"no cell is {labelled!r}. Set labelled= to one of {listing(natural_order(values))}.", column=label
        )
    return found
