from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pytest
import treedata
import xarray as xr

import qfm_widgets as qw
from qfm_widgets.phylotime import infer, pair_times, read
from qfm_widgets.tree import as_tree, pair_time_rmse

CLEAN = "cell,Site_1,Site_2,Site_3\n001,1,0,-1\nNA,1,2,0\né,-1,2,3\n1e5,0,0,3\n"
CODES = [[1, 0, -1], [1, 2, 0], [-1, 2, 3], [0, 0, 3]]
CELLS = ["001", "NA", "é", "1e5"]
FRAME = pd.DataFrame(CODES, CELLS, ["r1", "r2", "r3"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace("-1", gap) for gap in ("", "NA", "-", "?", "-1.0", "-1.00E+00", "−1")),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(";2", ";2,0"),
        CLEAN.replace("cell", ""),
        CLEAN.replace("cell,", ""),
        f"Barcodes of embryo 3\n\n{CLEAN}\n,,,\n",
        "site,001,NA,é,1e5\nSite_1,1,1,-1,0\nSite_2,0,2,2,0\nSite_3,-1,0,3,3\n",
    ],
)
def test_a_matrix_as_people_save_it(tmp_path, text):
    (tmp_path / "barcodes.csv").write_text(text, encoding="utf-8-sig", newline="")
    data = read(tmp_path / "barcodes.csv")
    assert (data.barcodes.values.tolist(), data.cell_names.tolist()) == (CODES, CELLS)


def test_alleles_that_look_alike_stay_apart():
    data = read({"cell": list("abcd"), "s1": ["3", "003", "3.0", "1e5"]})
    assert data.character_matrix()["s1"].tolist() == ["3", "003", "3", "1e5"]


def test_a_typographic_minus_without_a_byte_order_mark(tmp_path):
    (tmp_path / "a.csv").write_text("cell,type,Site_1,Site_2\nc1,Neuron,1,−1\nc2,T cell,−1,2\n", encoding="utf-8")
    assert read(tmp_path / "a.csv").barcodes.values.tolist() == [[1, -1], [-1, 2]]


def test_lamls_codes():
    matrix = {"cell_name": ["a", "b"], "site_1": ["?", "-"], "site_2": [0, 4]}
    assert read(matrix, silenced="-").barcodes.values.tolist() == [[-1, 0], [-2, 4]]


@pytest.mark.parametrize(
    ("barcodes", "message"),
    [
        ({"cell": ["a", "a"], "s1": [1, 2]}, "'a' appear.* more than once"),
        ({"cell": [], "s1": []}, "empty|no rows|no cells"),
        ({"cell": ["a", "b"], "s1": ["WT", "del"]}, "unmutated='WT'"),
        ({"cell": ["a", "b"], "s1": [0.5, 1]}, "'0.5' is unclear"),
        ({"cell": ["a", "b"], "type": ["x", "y"]}, "no column of a site"),
        (xr.DataArray(np.broadcast_to(0, (600_000, 5)), dims=("cell", "site")), "Too many cells"),
    ],
)
def test_bad_barcodes(barcodes, message):
    with pytest.raises(qw.InputError, match=message):
        read(barcodes)


def test_all_pairs_of_too_many_cells_are_refused():
    many = xr.DataArray(np.zeros((20_001, 1), int), dims=("cell", "site"))
    for job in (pair_times, lambda barcodes: infer(barcodes, method="paper")):
        with pytest.raises(qw.InputError, match="limit is 20,000"):
            job(many)


def test_cells_are_matched_by_name():
    data = read(FRAME, cells={"Cell Type": ["B", "NA", "T"], "cell": ["é", "001", "x"], "umi": [5, 7, 9]})
    assert data.cells["type"].values.tolist() == ["NA", "", "B", ""]
    assert data.cells["umi"].values == pytest.approx([7, np.nan, 5, np.nan], nan_ok=True)
    assert ["'NA', '1e5'" in data.notes[-2], "'x'" in data.notes[-1]] == [True, True]
    with pytest.raises(qw.InputError, match="same cell names"):
        read(FRAME, cells={"cell": ["x"], "type": ["T"]})


def test_an_allele_table_with_an_absent_row_and_a_spanning_deletion():
    intact, long = "CC[None]AA", "AC[165:55D]GC"
    rows = [("a", "X", long, long), ("a", "Y", intact, "T[3:1I]"), ("b", "X", intact, long)]
    data = read(pd.DataFrame(rows, columns=["cellBC", "intBC", "r1", "r2"]))
    assert data.character_matrix().values.tolist() == [[long, "-1", "0", "T[3:1I]"], ["0", long, "-1", "-1"]]
    assert "counts once" in data.notes[0]


def test_cassiopeias_matrix_and_priors():
    result = infer(SimpleNamespace(character_matrix=FRAME), priors={0: {1: 0.25}, 2: {3: 0.1, 4: 0.9}}, method="paper")
    assert result.alleles["probability"].values.tolist() == [0.25, 1, 0.1]
    assert any("No prior was given for 1 allele" in note for note in result.notes)


def test_anndata_in_and_treedata_out(tmp_path):
    obs = pd.DataFrame({"cell_type": pd.Categorical(list("xxyy"))}, CELLS)
    anndata.AnnData(obs=obs, obsm={"characters": FRAME}).write_h5ad(tmp_path / "cells.h5ad")
    result = infer(tmp_path / "cells.h5ad", total_time=5)
    assert result.barcodes.values.tolist() == CODES
    result.to_treedata().write_h5td(tmp_path / "tree.h5td")
    written = treedata.read_h5td(tmp_path / "tree.h5td")
    assert written.obs["type"][CELLS].tolist() == list("xxyy")
    assert pair_time_rmse(as_tree(written), result.tree) == 0
    assert read(written).barcodes.sel(cell=CELLS).values.tolist() == CODES
