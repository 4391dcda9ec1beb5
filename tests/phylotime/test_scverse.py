"""The hand-over to scverse, against pycea itself."""

import anndata
import numpy as np
import pandas as pd
import pycea
import pytest
import treedata
from scipy import sparse

import qfm_widgets as qw


@pytest.fixture(scope="module")
def result():
    run = qw.fatemap.simulate("((A:3,B:3):2,C:5):3;", cells_per_type=12, clones=2, sites=25, rng=0)
    return qw.phylotime.infer(run)


@pytest.fixture
def adata(result):
    """The tree's cells and two others, shuffled, with something in every slot."""
    generator = np.random.default_rng(0)
    names = generator.permutation([*result.cell_names, "node3", "no barcode"])
    types = result.cells["type"].to_series().reindex(names).fillna("A").astype("category")
    data = anndata.AnnData(sparse.csr_matrix(generator.poisson(2, (len(names), 5)).astype(float)), types.to_frame())
    data.layers["twice"] = 2 * data.X
    data.obsm["X_umap"] = generator.normal(size=(len(names), 2))
    data.obsp["near"] = sparse.identity(len(names), format="csr")
    data.uns["study"] = "simulated"
    data.raw = data
    return data


def test_the_data_come_back_whole_and_unchanged(result, adata, tmp_path):
    result.to_treedata(adata).write_h5td(tmp_path / "cells.h5td")
    tdata = treedata.read_h5td(tmp_path / "cells.h5td")
    assert tdata.obs_names.equals(adata.obs_names)
    for ours, theirs in [(tdata.X, adata.X), (tdata.layers["twice"], 2 * adata.X), (tdata.raw.X, adata.X)]:
        assert (ours != theirs).nnz == 0
    assert (list(tdata.obsm), list(tdata.obsp), tdata.uns["study"]) == (["X_umap"], ["near"], "simulated")
    assert (list(adata.obs), list(adata.uns)) == (["type"], ["study"])
    assert tdata.obs["tree"].isna().sum() == 2
    for clone, graph in tdata.obst.items():
        assert qw.tree.kendall_colijn(qw.tree.as_tree(graph), result[clone].tree) == pytest.approx(0, abs=1e-9)
        assert set(tdata.obs_names[tdata.obs["tree"] == clone]) == set(result[clone].tree.leaf_names)


def test_pycea_reads_the_times_support_and_states(result, adata):
    fate_map = qw.icefase.infer(result)
    tdata = result.to_treedata(adata, fate_map=fate_map)
    nodes = pycea.get.node_df(tdata).droplevel("tree")
    for row in np.flatnonzero(~result.tree.is_leaf)[1:]:
        node = nodes.loc[f"node_{row}"]  # a cell has taken the usual name of one
        assert (node["time"], node["support"]) == (result.tree.time[row], result.nodes["support"][row])
    assert set(fate_map.states["state"].to_numpy()) & set(nodes["state"])
    assert nodes.loc[result.tree.leaf_names, "state"].equals(adata.obs["type"].astype(str)[result.tree.leaf_names])

    a, b = result["clone1"].tree.leaf_names[[0, 5]]
    pycea.tl.tree_distance(tdata, obs=[(a, b)], metric="lca")
    shared_time = tdata.obsp["tree_distances"][tdata.obs_names.get_loc(a), tdata.obs_names.get_loc(b)]
    assert shared_time == pytest.approx(result.tree.time[result.tree.mrca(*result.tree.nodes_of([a, b]))])
    pycea.tl.ancestral_states(tdata, "type", method="fitch_hartigan")
    assert set(pycea.get.node_df(tdata)["type"]) == {"A", "B", "C"}
    pycea.tl.expansion_test(tdata, min_clade_size=3)
    assert pycea.get.node_df(tdata)["expansion_pvalue"].between(0, 1).all()


def test_cells_that_the_data_lack_are_pruned(result, adata):
    kept = result["clone2"].tree.leaf_names[::2]
    with pytest.warns(UserWarning, match="Pruned 54 cells"):
        tdata = result.to_treedata(adata[kept])
    assert list(tdata.obst) == ["clone2"]
    assert qw.tree.as_tree(tdata).to_newick().count(",") == len(kept) - 1


def test_a_treedata_keeps_its_trees_and_a_backed_file_is_read(result, adata, tmp_path):
    adata.obs["tree"] = "mine"
    adata.write_h5ad(tmp_path / "cells.h5ad")
    first = result.to_treedata(anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"))
    assert (first.obs["tree"] == "mine").all()
    assert list(result.to_treedata(first, key="again").obst) == ["clone1", "clone2", "again_clone1", "again_clone2"]
    assert list(first.obst) == ["clone1", "clone2"]
    strangers = anndata.AnnData(obs=pd.DataFrame(index=["x", "y"]))
    for source, message in [(first, "key="), (strangers, "No cell of the tree"), (adata.obs, "must be an AnnData")]:
        with pytest.raises(qw.InputError, match=message):
            result.to_treedata(source)
