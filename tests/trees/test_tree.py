from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import treedata
from scipy.cluster.hierarchy import linkage

import qfm_widgets as qw
from qfm_widgets import Tree
from qfm_widgets.tree import as_tree, kendall_colijn, pair_time_rmse, robinson_foulds, to_graph, triplet_error

NAMES = [f"c{i}" for i in range(14)]


def random_tree(seed):
    """With polytomies."""
    rng = np.random.default_rng(seed)
    tree = Tree.from_linkage(linkage(rng.random((len(NAMES), 2)), "average"), NAMES, 2.0)
    return tree.collapsed(rng.random(len(tree.parent)) < 0.2)


def lineage(tree, name):
    path = [tree.names.tolist().index(name)]
    while path[-1]:
        path.append(tree.parent[path[-1]])
    return path


def shared_path(tree, a, b):
    return [node for node in lineage(tree, a) if node in lineage(tree, b)]


def clades(tree):
    inner = np.flatnonzero(~tree.is_leaf)[1:]
    return {frozenset(name for name in NAMES if node in lineage(tree, name)) for node in inner}


@pytest.mark.parametrize("seed", range(4))
def test_ancestors_and_distances_equal_their_definitions(seed):
    a, b = random_tree(seed), random_tree(seed + 10)
    pairs = list(combinations(NAMES, 2))
    assert [a.mrca(*a.nodes_of(pair)) for pair in pairs] == [shared_path(a, *pair)[0] for pair in pairs]
    assert robinson_foulds(a, b) == pytest.approx(len(clades(a) ^ clades(b)) / (len(clades(a)) + len(clades(b))))

    def vector(tree, lam):
        paths = [shared_path(tree, *pair) for pair in pairs]
        inner = [(1 - lam) * (len(path) - 1) + lam * (tree.time[path[0]] - tree.time[0]) for path in paths]
        return np.array([*inner, *(1 - lam + lam * tree.lengths[tree.nodes_of(NAMES)])])

    for lam in (0, 0.3, 1):
        assert kendall_colijn(a, b, lam) == pytest.approx(np.linalg.norm(vector(a, lam) - vector(b, lam)))
    gaps = [a.time[shared_path(a, *pair)[0]] - b.time[shared_path(b, *pair)[0]] for pair in pairs]
    assert pair_time_rmse(a, b) == pytest.approx(np.sqrt(np.mean(np.square(gaps))))

    def closest(tree, triplet):
        depths = [len(shared_path(tree, *pair)) for pair in combinations(triplet, 2)]
        return np.argmax(depths) if np.ptp(depths) else -1

    exact = np.mean([closest(a, triplet) != closest(b, triplet) for triplet in combinations(NAMES, 3)])
    assert triplet_error(a, b) == pytest.approx(exact, abs=0.01)


def test_a_subtree_keeps_the_times_of_ancestors():
    tree, kept = random_tree(0), NAMES[::3]
    part = tree.subtree(kept)
    assert sorted(part.leaf_names) == sorted(kept)
    for pair in combinations(kept, 2):
        assert part.time[shared_path(part, *pair)[0]] == tree.time[shared_path(tree, *pair)[0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((A,B),C);", "lacks branch lengths"),
        ("((A:1,B):1,C:2);", "lacks branch lengths"),
        ("((A:1,B:5):1,C:2);", "do not look like times"),
        ("((A:3,B:3):-1,C:2);", "cannot be a time"),
    ],
)
def test_lengths_that_are_not_times_are_refused(text, message):
    with pytest.raises(qw.InputError, match=message):
        Tree.from_newick(text).require_timed()


def test_slightly_uneven_tips_get_a_note():
    assert "spread over 5%" in Tree.from_newick("(A:1,B:0.95);").require_timed()[0]


def test_distances_need_the_same_leaves():
    with pytest.raises(qw.InputError, match="only one has 'C', 'D'"):
        robinson_foulds("(A,B,C);", "(A,B,D);")


def test_trees_of_other_programs(tmp_path):
    tree = random_tree(1)
    graph = to_graph(tree)
    treedata.TreeData(obst={"lineage": graph}).write_h5td(tmp_path / "tree.h5td")
    cassiopeia_like = SimpleNamespace(get_tree_topology=lambda: graph)
    for source in (graph, cassiopeia_like, tmp_path / "tree.h5td"):
        assert robinson_foulds(source, tree) == 0
        assert pair_time_rmse(source, tree) == 0
    for node in graph:
        del graph.nodes[node]["time"]
    assert as_tree(graph, root_time=tree.time[0]).time == pytest.approx(tree.time)
    graph.add_edge("c0", "c1")
    with pytest.raises(qw.InputError, match="more than one parent"):
        as_tree(graph)
