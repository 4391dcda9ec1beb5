"""Against the outputs of the authors' package on their table."""

import json

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets import clinc
from qfm_widgets.clinc.transitions import costs, explain, template_sizes, templates
from qfm_widgets.tree import robinson_foulds

BORDERLINE = {("Ery", "Mono", "Cd8_cDC"), ("Cd8_cDC", "pDC", "Mono"), ("Neu", "Mono", "Cd8_cDC")}


def clade(name):
    return frozenset(name.split("+"))


def triples_of(table):
    return set(zip(table["i"], table["j"], table["k"], strict=True))


@pytest.fixture(scope="module")
def expected(shared):
    return shared / "expected/clinc"


@pytest.fixture(scope="module")
def paper(shared):
    return clinc.infer(shared / "data/clinc/barcode_counts.tsv", method="paper")


@pytest.fixture(scope="module")
def default(paper):
    return clinc.infer(paper, method="default")


def test_covariances_joins_and_tree(paper, expected):
    theirs = pd.read_csv(expected / "normalized_covariance.csv", index_col=0)
    np.testing.assert_allclose(paper.covariance.to_pandas().loc[theirs.index, theirs.columns], theirs, rtol=1e-9)
    joins, ours = pd.read_csv(expected / "merge_order.csv"), paper.tables()["joins"]
    pairs = [[{clade(row.left), clade(row.right)} for row in table.itertuples()] for table in (joins, ours)]
    assert pairs[0] == pairs[1]
    np.testing.assert_allclose(ours["covariance"][:-1], joins["normalized_covariance"][:-1], rtol=1e-3)
    assert robinson_foulds(paper.tree, qw.Tree.from_newick(expected / "tree.nwk")) == 0


def test_violations_and_transitions(paper, expected):
    table, theirs = paper.tables()["triples"], triples_of(pd.read_csv(expected / "violations.csv"))
    assert triples_of(table) == triples_of(pd.read_csv(expected / "triples.csv"))
    assert theirs <= triples_of(table[table.violated]) <= theirs | BORDERLINE
    published = json.loads((expected / "transitions.json").read_text())
    assert paper.triples.attrs["threshold"] == pytest.approx(published["threshold"])
    assert table.explained.sum() == 13
    found = paper.tables()["transitions"]
    assert {(clade(t.source), clade(t.target), t.predicted, t.explained) for t in found.itertuples()} == {
        (frozenset(t["source"]), frozenset(t["target"]), t["predicted"], t["explained"])
        for t in published["transitions"]
    }
    assert found.alternative.tolist() == ["", "Baso -> Ery"]


def test_templates(paper, expected):
    tree, ours = paper.hierarchy, set()
    edges = np.argwhere(tree.crossings)
    signs = templates(tree, edges, tree.triples)
    for edge, triple in np.argwhere(signs):
        i, j, k = tree.types[tree.triples[triple]]
        ours.add((*map(clade, tree.names[edges[edge]]), *((i, j) if signs[edge, triple] > 0 else (j, i)), k))
    theirs = pd.read_csv(expected / "templates.csv")
    assert ours == {(clade(t.source), clade(t.target), t.i, t.j, t.k) for t in theirs.itertuples()}
    assert template_sizes(tree).sum() == 3601


def test_costs_and_cover_of_the_published_violations(paper, expected):
    tree = paper.hierarchy
    violations = pd.read_csv(expected / "violations.csv")[["i", "j", "k"]].map(tree.types.tolist().index).to_numpy()
    cost, theirs = costs(tree, violations), pd.read_csv(expected / "cost_matrix.csv", index_col=0)
    node = list(map(clade, tree.names)).index
    sources, targets = ([node(clade(name)) for name in names] for names in (theirs.columns, theirs.index))
    np.testing.assert_allclose(cost[np.ix_(sources, targets)].T, theirs)
    found, proven = explain(tree, violations, cost)
    assert proven
    assert [cost[each.edge] for each in found] == pytest.approx([34 / 23, 4 / 3])


def test_the_default_z_scores(default, expected):
    both = default.tables()["triples"].merge(pd.read_csv(expected / "delta_method_z.csv"), on=["i", "j", "k"])
    assert len(both) == 84
    np.testing.assert_allclose(both.z_x, both.z_y, rtol=2e-4)  # the reference divides by n, not by n - 1
    assert (both.violated == both.bh_q02).all()
    assert default.label_error_leaves == both.violated.sum() == 21


def test_the_weak_clades_are_said_to_be_weak(paper):
    support = paper.clades["support"].to_series()
    known = {"B+NK": 1, "Baso+Neu": 0.86, "Cd8_cDC+Cd11_cDC+pDC": 0.48, "B+Cd8_cDC+Cd11_cDC+NK+pDC": 0.41}
    np.testing.assert_allclose(support[list(known)], list(known.values()), atol=0.06)
    assert paper.influence.isel(clone=paper.influence["cells"].argmax("clone"))["changes_tree"]
    assert any("2 of its 7 clades" in note for note in paper.notes)


def test_the_fit_admits_that_it_fits_badly(default):
    assert default.method == "symmetry"
    assert default.rejected_fit.is_rejected
    assert "misfit" in {note.kind for note in clinc.infer(default, method="fit").notes}


@pytest.mark.parametrize("fdr", [0.02, 0.06, 0.07, 0.1, 0.13, 0.2])
def test_the_transition_into_monocytes_holds(default, fdr):
    assert "Mono" in clinc.infer(default, fdr=fdr).transitions["target"].values


def test_the_rare_type_filter(default):
    assert len(clinc.infer(default, min_shared=205).moments.types) == 9
    assert "fewer than 206 clones shared with other types: 'NK'" in clinc.infer(default, min_shared=206).notes[0]
