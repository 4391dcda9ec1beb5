"""The codes and formats of each analysis's own field."""

from types import SimpleNamespace

import anndata
import networkx
import numpy as np
import pandas as pd
import pytest
import treedata

import qfm_widgets as qw
from qfm_widgets.tree import as_tree


def states(barcodes, **options):
    return qw.phylotime.read(barcodes, **options).character_matrix().to_numpy().tolist()


def site(*entries):
    return {"cell": [f"c{number}" for number in range(len(entries))], "s1": list(entries)}


def test_unedited_codes():
    assert states(site("*", "2", "-")) == [["0"], ["2"], ["-1"]]
    assert qw.phylotime.read(site(1, 0, 2), unmutated=1).barcodes.values.tolist() == [[0], [1], [2]]
    with pytest.raises(qw.InputError, match=r"unmutated='\*'"):
        states(site("*", "0"))
    assert states(site("*", "0", "1"), unmutated="*") == [["*"], ["0"], ["1"]]


def test_ambiguous_states():
    assert states(site((1,), (1, 2), [0, 0], "(-1, 3)", "1|2")) == [["1"], ["-1"], ["0"], ["3"], ["-1"]]


def test_cassiopeias_own_code_for_missing():
    matrix = pd.DataFrame({"r1": [99, 1], "r2": [0, 2]}, ["a", "b"])
    tree = SimpleNamespace(character_matrix=matrix, missing_state_indicator=99)
    adata = anndata.AnnData(obs=matrix[[]], obsm={"characters": matrix}, uns={"missing_state_indicator": 99})
    assert states(tree) == states(adata) == [["-1", "0"], ["1", "2"]]


@pytest.mark.parametrize("uncut", ["None", np.nan])
def test_an_allele_table_without_context(uncut):
    table = {"cellBC": ["a", "b"], "intBC": ["X", "X"], "r1": ["111:55D", uncut], "r2": ["111:55D", "160:1I"]}
    assert states(table) == [["111:55D", "-1"], ["0", "160:1I"]]


def test_a_long_table_and_packed_states():
    assert states({"cell": list("aab"), "site": list("xyx"), "allele": [1, 0, 2]}) == [["1", "0"], ["2", "-1"]]
    packed = {"cell": ["a", "b"], "state": ["21101", "01112"]}
    with pytest.raises(qw.InputError, match="pack several sites"):
        states(packed)
    assert states(packed, unmutated=1) == [list("2**0*"), list("0***2")]
    with pytest.raises(qw.InputError, match="Leading zeros"):
        states({"cell": list("abc"), "state": [21101, 1112, 11111]}, unmutated=1)


def test_per_cell_columns_are_not_sites_and_keep_apart():
    more = {"nCount_RNA": [900, 800], "leiden_1": [0, 1], "CD4/CD8": [1, 2], "CD4_CD8": [3, 4]}
    data = qw.phylotime.read({"cell": ["a", "b"], "r1": [1, 0], "r2": [0, 2], **more})
    assert data.site_names.tolist() == ["r1", "r2"]
    assert [values.values.tolist() for values in data.cells.values()] == list(more.values())


def test_priors_by_the_sites_order(tmp_path):
    barcodes = {"cell": list("abc"), "r1": [1, 1, 2], "r2": [0, 1, 1]}
    (tmp_path / "laml.csv").write_text("0,1,0.75\n0,2,0.25\n1,1,1.0\n")
    counted_from_one = pd.DataFrame({"character": ["c1", "c1", "c2"], "state": [1, 2, 1], "freq": [0.9, 0.3, 0.5]})
    for priors in (tmp_path / "laml.csv", counted_from_one):
        result = qw.phylotime.infer(barcodes, priors=priors, method="paper")
        assert result.alleles["probability"].values == pytest.approx([0.75, 0.25, 1])
    swapped = counted_from_one.assign(character=["c2", "c2", "c1"])
    assert "priors" in [note.kind for note in qw.phylotime.infer(barcodes, priors=swapped, method="paper").notes]


def test_nexus(tmp_path):
    trees = "#NEXUS\nBegin trees;\n Translate 1 0, 2 'b c', 3 1;\n tree A = [&R] ((1[&h={1,2}]:1,2:[&r=1]1):1,3:2);\n"
    (tmp_path / "one (final).tree").write_text(trees + "End;\n")
    assert as_tree(str(tmp_path / "one (final).tree")).to_newick() == "((0:1,'b c':1):1,1:2):0;"
    with pytest.raises(qw.InputError, match="key="):
        as_tree(trees + " tree B = (1,2,3);\nEnd;\n")
    assert as_tree(trees + " tree B = (1,2,3);\nEnd;\n", key="B").n_children[0] == 3
    with pytest.raises(qw.InputError, match="cannot be read"):
        as_tree("absent (final).nwk")
    matrix = "#NEXUS\nBEGIN DATA;\nFORMAT MISSING=N INTERLEAVE;\nMATRIX\n1 AG\n'b c' AN\n\n1 C\n'b c' A\n;\nEND;\n"
    (tmp_path / "matrix.nex").write_text(matrix)
    with pytest.raises(qw.InputError, match="unmutated="):
        states(tmp_path / "matrix.nex")
    assert states(tmp_path / "matrix.nex", unmutated="A") == [["0", "G", "C"], ["0", "-1", "0"]]


@pytest.mark.filterwarnings("ignore")  # zarr's, on its own formats
@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_treedata_with_depths_an_emptied_tree_and_colours(tmp_path, name):
    graphs = {key: networkx.DiGraph([(key, key + "1"), (key, key + "2")]) for key in "ab"}
    for graph in graphs.values():
        networkx.set_node_attributes(graph, {node: 3.0 * (len(node) - 1) for node in graph}, "depth")
    obs = pd.DataFrame({"type": pd.Categorical(list("xyxy"))}, ["a1", "a2", "b1", "b2"])
    data = treedata.TreeData(obs=obs, obst=graphs, uns={"type_colors": ["#ff0000", "#0000ffff"]})[:2].copy()
    (data.write_zarr if name.endswith("zarr") else data.write_h5td)(tmp_path / name)
    inputs = qw.icefase.read(tmp_path / name)
    assert inputs.trees[0].to_newick() == "(a1:3,a2:3)a:0;"
    assert qw.icefase.infer(inputs, method="paper").colours == {"x": "#ff0000", "y": "#0000ff"}


def test_a_unit_of_time_changes_no_barcode():
    in_days = qw.fatemap.read("(A:4,B:4):2;", doubling_time=0.5)
    in_hours = qw.fatemap.read("(A:96,B:96):48;", doubling_time=12, time_unit="hour")
    one, other = (qw.fatemap.simulate(each, cells_per_type=5, rng=0) for each in (in_days, in_hours))
    assert one.barcodes.identical(other.barcodes)


CLONES = pd.DataFrame({"clone": list("aaaabbbcc"), "type": list("AABCABCAC")})


@pytest.mark.parametrize(
    "table",
    [
        pd.crosstab(CLONES["clone"], CLONES["type"], margins=True),
        pd.crosstab(CLONES["clone"], CLONES["type"], margins=True, margins_name="Zusammen").iloc[::-1],
        pd.crosstab(CLONES["clone"], CLONES["type"], margins=True).stack().rename("n").reset_index(),
        pd.crosstab(CLONES["clone"], CLONES["type"]).assign(Remarks="checked", nCount_RNA=[900, 70, 80]),
        pd.crosstab(CLONES["clone"], CLONES["type"]).assign(s=[4, 3, 2], m=[1.33, 1, 0.67]),
        CLONES.assign(n=CLONES.groupby("clone").transform("size")),
        pd.concat([CLONES, pd.DataFrame({"clone": ["-1", "a"], "type": ["A", "unassigned"]})]),
    ],
)
def test_clone_tables_with_more_than_counts(table):
    found = qw.clinc.read(table, layout="long" if "type" in table else "wide")
    assert found.notes
    assert (found.types.tolist(), sorted(found.clones), found.cells.sum()) == (["A", "C", "B"], ["a", "b", "c"], 9)


@pytest.mark.parametrize(
    "more",
    [
        {"labelled": [0.02, 0.05]},
        {"labelled": [1.8, 6.5]},
        {"labelled": [2, 5], "unlabelled": [98, 95]},
        {"fraction": [0.02, 0.05], "cells": [9000, 8000]},
    ],
)
def test_shares_are_not_fitted_as_cells(more):
    with pytest.raises(qw.InputError, match="percentages|whole size"):
        qw.hspc.read({"time": [3, 7], "cluster": ["S", "S"], **more})


def test_paga_is_matched_by_its_clusters_sizes():
    clusters = pd.Categorical(list("abbccc"), categories=list("cab"))
    obs = pd.DataFrame({"leiden": clusters, "dpt_pseudotime": [0, 1, 1, 2, 2, np.inf]}, list("uvwxyz"))
    paga = {"groups": "leiden", "connectivities": np.eye(3, k=1) + np.eye(3, k=-1)}
    adata = anndata.AnnData(obs=obs, uns={"paga": paga, "leiden_sizes": [1, 2, 3]})
    with pytest.warns(UserWarning, match="infinite pseudotime"):
        assert qw.hspc.propose_edges(adata)[["source", "target"]].values.tolist() == [["a", "b"], ["b", "c"]]
    for uns in ({"paga": paga}, {"paga": paga, "leiden_sizes": [5, 2, 3]}):
        with pytest.raises(qw.InputError, match="paga again"):
            qw.hspc.propose_edges(anndata.AnnData(obs=obs, uns=uns))


@pytest.mark.parametrize("categories", [["Mk", "Ery"], ["Ery"]])
def test_cellranks_columns_are_checked_against_the_terminal_cells(categories):
    obs = pd.DataFrame({"sample": "m", "time": 3, "dpt_pseudotime": [0.1, 0.9]}, ["x", "y"])
    obs["term_states_fwd"] = pd.Categorical([None, "Ery"], categories)
    adata = anndata.AnnData(obs=obs, obsm={"lineages_fwd": np.array([[0.1, 0.9], [1, 0]])})
    with pytest.raises(qw.InputError, match="Compute the fates again"):
        qw.hspc.pick_trajectory(adata, "Ery")


SHEET = pd.DataFrame(np.cumsum(np.random.default_rng(0).normal(size=(30, 8)), axis=0) + 100 * np.arange(1, 9))


def test_a_sheet_with_row_numbers_and_times(tmp_path):
    SHEET.rename(columns="cell {}".format).set_index(pd.Index(5 * SHEET.index, name="time (min)")).reset_index().to_csv(
        tmp_path / "sheet.csv"
    )
    traces = qw.memory.read(tmp_path / "sheet.csv")
    assert (traces.values.shape, traces.frame_interval) == ((4, 2, 30), pytest.approx(5 / 60))
    with pytest.raises(qw.InputError, match="frame_interval is 1 h"):
        qw.memory.read(tmp_path / "sheet.csv", frame_interval=1)


def test_what_is_not_a_sheet_of_pairs_is_refused():
    with pytest.raises(qw.InputError, match="each row seems to be a cell"):
        qw.memory.read(SHEET.T, frame_interval=1)
    with pytest.raises(qw.InputError, match="tracker"):
        qw.memory.read(SHEET.set_axis(["ID", "t", "x", "z", "area", "root", "state", "gfp"], axis=1), frame_interval=1)


@pytest.mark.parametrize(
    ("times", "message"),
    [(300 * np.arange(8), "units="), ([f"{hour % 24}:00:00" for hour in range(20, 28)], "midnight")],
)
def test_times_that_cannot_be_hours_since_the_start(times, message):
    rows = pd.MultiIndex.from_product([list("xyz"), list("ab"), times], names=["pair", "cell", "time"])
    with pytest.raises(qw.InputError, match=message):
        qw.memory.read(rows.to_frame(index=False).assign(value=np.random.default_rng(0).random(48)))
