"""The paper's method against the output of the authors' R code."""

import json

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets.icefase.fase import shared_progenitor_scores
from qfm_widgets.icefase.lineage import Lineage


@pytest.fixture(scope="module")
def expected(shared):
    return shared / "expected/qfm"


@pytest.fixture(scope="module")
def result(shared):
    tree = qw.Tree.from_newick(shared / "data/qfm/tree.txt", root_time=0.6)
    return qw.icefase.infer(tree, {cell: cell.split("_")[0] for cell in tree.leaf_names}, method="paper")


@pytest.fixture(scope="module")
def ours(result, expected):
    """Our name for each of the authors' states."""
    theirs = qw.Tree.from_newick(expected / "fate_topology.nwk")
    matches = qw.tree.matching_nodes(theirs, result.topology)
    assert (matches >= 0).all()
    return dict(zip(theirs.names, result.topology.names[matches], strict=True))


def test_fase_distances(result, expected):
    table = pd.read_csv(expected / "fase_distance.csv", index_col=0)
    found = result.distances.sel(type_a=list(table.index), type_b=list(table.columns))
    np.testing.assert_allclose(found, table, atol=1e-6, rtol=0)


def test_states_and_edges(result, expected, ours):
    edges = result.tables()["edges"].set_index("target")
    for state in json.loads((expected / "ice_fase.json").read_text())["states"]:
        found = result.states.sel(state=ours[state["state"]])
        assert found["fates"].item().split("+") == state["fates"]
        for name in ("commitment_time", "mean_ice_time", "pscov", "n_ice", "population_size"):
            assert found[name].item() == pytest.approx(state[name], abs=1e-6)
        for child in state["children"]:
            edge = edges.loc[ours[child["state"]]]
            assert edge["committed_edges"] == child["committed_edges"]
            assert edge["bias"] == pytest.approx(child["bias"], abs=1e-9)


def test_node_states(result, expected, ours):
    table, tree = pd.read_csv(expected / "node_states.csv"), result.trees[0]
    nodes = result.assign().isel(node=tree.mrca(tree.nodes_of(table.tip_a), tree.nodes_of(table.tip_b)))
    assert nodes["state"].values.tolist() == [ours[state] for state in table.state]
    np.testing.assert_array_equal(nodes["is_fase"], table.is_fase)
    np.testing.assert_array_equal(nodes["is_ice"], table.is_ice)


def test_shared_progenitor_scores(result, expected):
    table = pd.read_csv(expected / "sps.csv", index_col=0)
    lineage = Lineage.of(result.trees[0], result.types[0].values, table.columns)
    np.testing.assert_allclose(shared_progenitor_scores([lineage]), table, rtol=1e-9)
    distances = qw.icefase.infer(result, method="paper", distance="sps").distances
    found = distances.sel(type_a=list(table.index), type_b=list(table.columns))
    np.testing.assert_allclose(found, 1 - table / table.values.max() - np.eye(16), atol=1e-9)
