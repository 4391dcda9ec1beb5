"""The worm's known lineage, and a trunk-like structure."""

import re

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw


@pytest.fixture(scope="module")
def worm(shared):
    """The tree, each tip's founder, and whether it is a cell of the pharynx."""
    folder = shared / "real/celegans"
    text = (folder / "ML_2023-11-06_packer_lineage_tree.gml").read_text()
    nodes = re.findall(r'id (\d+)\s+label "[^"]*"\s+name "([^"]*)"\s+time (\S+)', text)
    parent = np.full(len(nodes), -1)
    for source, target in re.findall(r"source (\d+)\s+target (\d+)", text):
        parent[int(target)] = int(source)
    tree = qw.Tree.build(parent, [float(node[2]) for node in nodes], [node[1] for node in nodes])
    cells = pd.Series(tree.leaf_names, tree.leaf_names)
    labels = pd.read_csv(folder / "tree_node_labels.txt", sep=" ", header=None, index_col=0)[1].reindex(cells)
    founders = cells.str.extract("^(AB|MS|E|C|D|Z)")[0].replace("Z", "P4")
    return tree, founders, labels.str.startswith("Pharyngeal", na=False)


def test_the_worms_founder_states_have_high_support(worm):
    tree, founders, _ = worm
    result = qw.icefase.infer(tree, founders.to_dict(), timed=True)
    assert set(result.states["fates"].values[1:]) == {"C+D+E+MS+P4", "E+MS", "C+D+P4", "D+P4"}
    assert result.states["support"].min() > 0.95
    assert result.origins.sizes["origin"] == 0


def test_the_worms_pharynx_comes_from_ab_and_ms(worm):
    tree, founders, in_pharynx = worm
    result = qw.icefase.infer(tree, founders.mask(in_pharynx, "Pharynx").to_dict(), timed=True)
    assert qw.tree.robinson_foulds(result.topology.subtree(founders.unique()), "(AB,((MS,E),(C,(D,P4))));") == 0
    origins = result.origins
    assert origins["type"].values.tolist() == ["Pharynx"]
    assert {origins["first_source"].item(), origins["source"].item()} == {"AB", "MS"}


def test_two_seeds_and_the_published_tree_agree_on_a_trunk_like_structure(shared):
    folder = shared / "real/tls"
    barcodes = folder / "Bar12_character_matrix.txt"
    states = pd.read_csv(folder / "Bar12_metadata.txt", sep="\t", index_col=0)["cell_state"].str.strip("[']")
    types = states.replace({"^Neural.*": "Neural", "^Somite.*": "Somite", ".PSM": "PSM"}, regex=True).to_dict()
    trees = [qw.phylotime.infer(barcodes, total_time=5, rng=seed) for seed in (0, 1)]
    trees.append(qw.phylotime.date(folder / "Bar12_ilp_newick_noMutationlessEdges.txt", barcodes, total_time=5))
    options = {"include": ["Neural", "PSM", "Somite"], "progenitors": ["NMPs"], "topology": "(Neural,(PSM,Somite));"}
    results = [qw.icefase.infer(tree, types, **options).states for tree in trees]
    for name in ("time", "size"):
        lows, highs = (np.array([states[f"{name}_{end}"] for states in results]) for end in ("low", "high"))
        assert (lows.max(axis=0) < highs.min(axis=0)).all()
    assert [states["progenitors"].values.tolist() for states in results] == [["NMPs", ""]] * 3
