"""The published flow model, four trajectories and the transplantation counts of the label-propagation paper."""

from typing import Any

import numpy as np
import pandas as pd

from ..._registry import ANALYSES
from ...core import check_choice
from ...hspc import FlowModel, flow_model
from ..download import File, Source, fetch

# The cluster in which each trajectory ends, and the checksums of its cells and of its sizes.
_TRAJECTORIES = {
    "monocyte": (
        6,
        "8b417eb44b76a30fedd7abbc299345ec987e35f2a8e765d1031cc51a91b01673",
        "8b0404187af06c23a81647ae5857c3975c2789514ec7ee150fcf022dadb6394f",
    ),
    "megakaryocyte": (
        7,
        "01a8cbafc85ea8de37e8afa38531ec434fcee21a1c62c367e36435c954da8d8d",
        "abdf0a4e45ff9fb7a97c5871eec646c3322a8d259a29e42395df1ffe98e8aeb2",
    ),
    "neutrophil": (
        10,
        "bbc16a44860ad8ee2a2621828776af9bddda5f58d42854baeeb17059800580b3",
        "5d8922171d67a2c4fbe6c0ba2c652649539e5eb3bb0549e33285d5f4ce4c005e",
    ),
    "erythroid": (
        11,
        "cb44d35b8022dbc37f8aad3d4fdacd943b22db4b34768d63b5b5bf48ee3e0c50",
        "18c1438c629a21b11d8ec73dffc4d423993e7448bdfc714a5d47a917f7ac0e57",
    ),
}
_ERRORS = "input_tx_boot_err_prop.txt"
_FIRST_DAY = 3  # the authors' tables count days from it
_COMPARTMENTS = ["0c", *map(str, range(1, 20)), "0a", "0b"]  # in the order of the authors' files
# The authors' cell types: "Int prog" are intermediate progenitors, and "Ly" is lymphoid.
_CLUSTERS_OF_TYPE = {
    "HSC": ["0a", "0b", "0c"],
    "Ery": ["1", "9", "11", "15"],
    "Int prog": ["2", "3", "4", "5", "8"],
    "Mono/DC prog": ["6"],
    "Meg": ["7"],
    "Neu": ["10"],
    "Bas/MC prog": ["12"],
    "pDC": ["13"],
    "Ly": ["14"],
    "DCs": ["16"],
    "Eos": ["17"],
    "Bas": ["18"],
    "B prog": ["19"],
}

SOURCE = Source(
    "Iwo-K/HSPCdynamics",
    "d8f558b2f06cee4542266f8f6af8851e71972883",
    "The repository has no licence file, so do not redistribute these files. The transplantation data are from "
    "Dong et al. (2020).",
    ANALYSES["hspc"].citation,
    {
        "best.txt": File(
            "discrete_model/output/best.txt", "262f755893baf396e5a6897f32d7206f026b15d27ace82406006693c4503963e"
        ),
        "differentiation_matrix.txt": File(
            "discrete_model/output/differentiation_matrix.txt",
            "f9978e18836b8bea4c94118452830ac77c01706456ab6b76c57397f604d6a333",
        ),
        _ERRORS: File(
            f"discrete_model/bootstrap/{_ERRORS}", "70a6cc42e52d02ee2c83158489a2060b486b70d8ae3367e6128fdc2c1f8cb62c"
        ),
        **{
            (name := f"input_pseudo_dyn_clu_{cluster}_{table}.csv"): File(f"PD_model/clu_{cluster}/tables/{name}", sha)
            for cluster, *checksums in _TRAJECTORIES.values()
            for table, sha in zip(("dpt", "size"), checksums, strict=True)
        },
    },
)


def load(part: str = "model", *, as_published: bool = False) -> Any:
    """One of:

    - "model": the published `FlowModel` of 22 compartments. The counts behind it are not in the repository.
    - "transplant": sequenced cells by day after transplantation and cluster, for `hspc.find_changes`.
    - "monocyte", "megakaryocyte", "neutrophil", "erythroid": `cells` and `sizes` for `hspc.fit_trajectory`.

    The authors' sizes have a column `sd` that holds a standard error. It is renamed `se`, unless `as_published`,
    with which `method="paper"` reproduces their objective.
    """
    check_choice("part", part, ["model", "transplant", *_TRAJECTORIES])
    if part in ("model", "transplant"):
        return _model() if part == "model" else _transplant()
    stem = f"input_pseudo_dyn_clu_{_TRAJECTORIES[part][0]}"
    cells, sizes = (pd.read_csv(fetch("hspc", f"{stem}_{table}.csv")) for table in ("dpt", "size"))
    cells = cells.set_axis(["time", "replicate", "pseudotime"], axis=1).assign(time=cells["stage"] + _FIRST_DAY)
    headers = ["time", "mean", "sd" if as_published else "se", "replicates"]
    sizes = sizes.set_axis(headers, axis=1).assign(time=sizes["day"] + _FIRST_DAY)
    return {"cells": cells, "sizes": sizes}


def _model() -> FlowModel:
    best = np.loadtxt(fetch("hspc", "best.txt"), delimiter=",")
    rates = np.loadtxt(fetch("hspc", "differentiation_matrix.txt"))
    names = np.array(_COMPARTMENTS)
    source, target = np.nonzero(rates)
    unlabelled, ratio, _, proliferation, logistic, _ = np.split(best, np.cumsum([22, 22, len(source), 21, 2]))
    cell_types = {name: cell_type for cell_type, members in _CLUSTERS_OF_TYPE.items() for name in members}
    clusters = {
        "cluster": names,
        "observed_as": [name.rstrip("abc") for name in names],
        "annotation": [cell_types[name] for name in names],
        "net_proliferation": np.insert(proliferation, _COMPARTMENTS.index("0a"), 0),
        "labelled0": unlabelled * ratio,
        "unlabelled0": unlabelled,
    }
    edges = {"source": names[source], "target": names[target], "rate": rates[source, target]}
    table = pd.DataFrame(clusters).sort_values("cluster")
    return flow_model(edges, table, root="0a", logistic=logistic, start_time=_FIRST_DAY, end_time=270)


def _transplant() -> pd.DataFrame:
    """Only the Poisson errors of the ratios to cluster 0 were saved, and they determine the counts.

    A ratio q to n cells has an error proportional to sqrt(q (1 + q) / n), and cluster 0's own ratio is one.
    """
    errors = np.nan_to_num(np.loadtxt(fetch("hspc", _ERRORS), delimiter=","))
    ratios = (np.sqrt(1 + 8 * (errors / errors[:, :1]) ** 2) - 1) / 2
    multiples = np.arange(1, 100)[:, None, None] * ratios
    whole = np.abs(multiples - multiples.round()).max(axis=2) < 0.01
    cells = (ratios * (whole.argmax(axis=0) + 1)[:, None]).round().astype(int)
    index = pd.MultiIndex.from_product([[1, 3, 5, 7], map(str, range(20))], names=["time", "cluster"])
    return pd.DataFrame({"cells": cells.ravel()}, index).reset_index()
