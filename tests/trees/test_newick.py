import gzip

import dendropy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets import Tree
from qfm_widgets.io.entries import as_name


@pytest.mark.parametrize(
    ("text", "names", "times"),
    [
        ("('a (1), [x]':1,'it''s':1)root:0.5;", ["root", "a (1), [x]", "it's"], [0.5, 1.5, 1.5]),
        ("((A:1,B:1)0.98:1,C:2);", ["", "0.98", "A", "B", "C"], [0, 1, 2, 2, 2]),
        ("(A:1e-1,B:1.0E-1):+2e0;", ["", "A", "B"], [2, 2.1, 2.1]),
        ("[&R] (A[&x=(1,2)]:[&y]1,\r\n B : 1)[end];\n", ["", "A", "B"], [0, 1, 1]),
        ("((A:0,B:0):1,(C:.5):.5,D:1)", ["", "", "A", "B", "", "C", "D"], [0, 1, 1, 1, 0.5, 1, 1]),
        ("(001:1,1e5:1,NA:1,T cell_é:1);", ["", "001", "1e5", "NA", "T cell_é"], [0, 1, 1, 1, 1]),
    ],
)
def test_newick_as_other_programs_write_it(text, names, times):
    tree = Tree.from_newick(text)
    assert tree.names.tolist() == names
    assert tree.time == pytest.approx(times)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A:1,\nB:x);", "line 2, character 2.*not a branch length"),
        ("((A,B),C;", "character 9.*missing"),
        ("((A,B),C", "cut off"),
        ("(A,B));", "character 6.*outside all brackets"),
        ("(A,'B);", "character 4.*never closed"),
        ("(A,,B);", "no name"),
        ("(A,B);(A,B);", "one tree at a time"),
        ("(A,A);", "more than one leaf called 'A'"),
        ("(A:nan,B:1);", "not a branch length"),
        ("#NEXUS\nbegin trees;", "NEXUS"),
        ("", "empty"),
        ("\ud800", "not a tree"),
        ("no_such_file.nwk", "no_such_file"),
    ],
)
def test_a_fault_is_named_with_its_position(text, message):
    with pytest.raises(qw.InputError, match=message):
        Tree.from_newick(text)


def test_files_and_root_time(tmp_path):
    text = "(é:1,B:1):3;"
    (tmp_path / "tree (1).nwk").write_text(text, encoding="utf-16")
    (tmp_path / "tree.nwk.gz").write_bytes(gzip.compress(text.encode()))
    for path in tmp_path.iterdir():
        assert Tree.from_newick(str(path)).identical(Tree.from_newick(text))
    assert Tree.from_newick(text, root_time=0.5).sampling_time == 1.5


def test_a_ladder_of_100000_leaves():
    n = 100_000
    text = "(" * (n - 1) + "c0:1" + "".join(f",c{i}:{i}):1" for i in range(1, n)) + ";"
    tree = Tree.from_newick(text)
    assert (tree.n_leaves, tree.sampling_time, tree.require_timed()) == (n, n, ())
    assert tree.to_newick() == text
    assert tree.subtree(["c0", "c9"]).to_newick() == "(c0:9,c9:9):99991;"


@st.composite
def trees(draw):
    size = draw(st.integers(2, 20))
    parent = [-1] + [draw(st.integers(0, node - 1)) for node in range(1, size)]
    lengths = draw(st.lists(st.floats(0, 100), min_size=size, max_size=size))
    name = st.text("ab_ '\"()[],:;é=1", min_size=1, max_size=5).map(lambda text: as_name(f"{text}a"))
    return Tree.from_lengths(parent, lengths, draw(st.lists(name, min_size=size, max_size=size, unique=True)))


@given(trees())
def test_round_trip_and_dendropy_agree(tree):
    again = Tree.from_newick(tree.to_newick())
    assert (again.parent.tolist(), again.names.tolist()) == (tree.parent.tolist(), tree.names.tolist())
    assert again.time == pytest.approx(tree.time)
    theirs = dendropy.Tree.get(data=tree.to_newick(), schema="newick", rooting="force-rooted")
    depths = {
        leaf.taxon.label: sum(n.edge.length for n in leaf.ancestor_iter(inclusive=True)) for leaf in theirs.leaf_nodes()
    }
    assert depths == pytest.approx(dict(zip(tree.leaf_names, tree.time[tree.leaves], strict=True)))


@settings(max_examples=300)
@given(st.text("(),:;'\"[] \nAB1e-.", max_size=20))
def test_any_text_gives_a_tree_or_an_input_error(text):
    try:
        tree = Tree.from_newick(f"({text}")
    except qw.InputError:
        return
    assert np.array_equal(Tree.from_newick(tree.to_newick()).parent, tree.parent)
