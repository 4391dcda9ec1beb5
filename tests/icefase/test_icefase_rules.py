"""The paper's rules on trees small enough to check by eye, and inputs as they come."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets.icefase.coalescent.preference import Preferences
from qfm_widgets.icefase.fase import separations
from qfm_widgets.icefase.lineage import Lineage

TREE = "(((a1:1,b1:1):1,(a2:1,b2:1):1):2,(c1:3,c2:3):1):1;"
TYPES = {cell: cell[0] for cell in ["a1", "a2", "b1", "b2", "c1", "c2"]}
both_methods = pytest.mark.parametrize("method", ["paper", "default"])


def small_run(seed, n_types=5, cells=12):
    return qw.fatemap.simulate(qw.fatemap.random(n_types, rng=seed), cells_per_type=cells, sites=0, rng=seed)


def by_fates(result):
    return result.states.to_dataframe().set_index("fates").drop(columns="parent").sort_index()


@given(st.integers(0, 1000))
def test_fases_equal_a_plain_count_with_polytomies(seed):
    run = small_run(seed)
    tree = run.tree.collapsed(np.random.default_rng(seed).random(len(run.tree.parent)) < 0.3)
    labels, types = run.types.sel(cell=tree.leaf_names).values, pd.Index(run.fate_map.types)
    below = [set(labels[start:stop]) for start, stop in zip(*tree.leaf_ranges, strict=True)]
    expected = np.zeros((2, 5, 5))
    for node, (a, b) in itertools.product(range(len(below)), itertools.permutations(range(5), 2)):
        kinds = {(types[a] in below[d], types[b] in below[d]) for d in np.flatnonzero(tree.parent == node)}
        if {(True, False), (False, True)} <= kinds:
            expected[:, a, b] += 1, tree.time[node]
    np.testing.assert_allclose(separations(Lineage.of(tree, labels, types))[:2], expected)


def test_a_polytomy_and_branches_of_zero_length_are_one_thing():
    types = {"a": "a", "b": "b", "c": "c"}
    flat, padded = (qw.icefase.infer(t, types, method="paper") for t in ("(a:1,b:1,c:1):1;", "((a:1,c:1):0,b:1):1;"))
    assert flat.states.identical(padded.states)
    assert flat.states["n_ice"].values.tolist() == [1, 0]
    assert flat.states["time_from_parent"].values.tolist() == [False, True]
    assert qw.icefase.infer(flat, method="paper", cutoff=0.1).edges["bias"].values == pytest.approx([1 / 3] * 3)


def test_a_pair_that_no_node_separates_is_reported():
    result = qw.icefase.infer("((a1:1,(a2:0.5,b:0.5):0.5):1,c:2);", TYPES | {"b": "b", "c": "c"}, method="paper")
    assert result.distances["n_fase"].sel(type_a="a", type_b="b") == 1
    other = "(c1:2,(a1:1,c2:1):1);"
    pooled = qw.icefase.infer([other, other.replace("a1", "b1")], TYPES, method="paper")
    assert any("No node separates 'a and b'" in note for note in pooled.notes)
    assert any("Replicate 1 has no cell of 'b'" in note for note in pooled.notes)


def test_replicates_pool_their_ices_and_average_their_counts():
    later = "((a1:0.5,b1:0.5):3.5,c1:4):1;"
    result = qw.icefase.infer([TREE, later], TYPES, method="paper")
    assert result.states["commitment_time"].values == pytest.approx([1, (4 + 4 + 4.5) / 3])
    assert result.states["population_size"].values.tolist() == [1, 1.5]
    assert result.distances.sel(type_a="a", type_b="b") == 2 * (5 - (4 + 4.5) / 2)
    assert result.ices["replicate"].values.tolist() == [0, 0, 0, 1, 1]


@both_methods
def test_a_cutoff_finds_a_trifurcation(method):
    run = qw.fatemap.simulate("((A:6,B:6,C:6):2,D:8):2;", sites=0, rng=1)
    result = qw.icefase.infer(run, method=method, cutoff=0.45)
    assert result.states["fates"].values.tolist() == ["A+B+C+D", "A+B+C"]
    assert result.edges["bias"].values[2:] == pytest.approx([1 / 3] * 3, abs=0.06)


@both_methods
def test_more_than_64_types(method):
    run = qw.fatemap.simulate(qw.fatemap.random(70, shape="balanced", rng=0), cells_per_type=60, sites=0, rng=0)
    assert qw.study.score(run, qw.icefase.infer(run, method=method))["clades"] > 0.8


@both_methods
@given(seed=st.integers(0, 1000), unit=st.sampled_from([1e-3, 24, 86_400]))
def test_the_unit_of_time_and_the_order_of_rows_and_branches_change_nothing(method, seed, unit):
    run = small_run(seed)
    tree, order = run.tree, np.random.default_rng(seed).permutation(len(run.tree.parent))
    parent = np.append(np.argsort(order), -1)[tree.parent[order]]
    shuffled = qw.Tree.build(parent, unit * tree.time[order], tree.names[order])
    plain = by_fates(qw.icefase.infer(run, method=method))
    other = by_fates(qw.icefase.infer(shuffled, run.types[::-1], method=method))
    other[[name for name in other if "time" in name and other[name].dtype != bool]] /= unit
    pd.testing.assert_frame_equal(other, plain, rtol=1e-5)


@both_methods
def test_leaving_types_out_equals_pruning_and_a_saved_result_recomputes(method, tmp_path):
    run, kept = small_run(3), ["T1", "T3", "T4"]
    result = qw.icefase.infer(run, include=kept, topology=run.fate_map.tree.to_newick(), method=method)
    pruned = run.tree.subtree(run.types["cell"].values[run.types.isin(kept).values])
    assert qw.icefase.infer(pruned, run.types, time_unit="day", **result.settings).states.identical(result.states)
    nodes = result.assign()
    assert (nodes["state"][run.tree.leaves] != "").sum() == 36
    assert np.flatnonzero(nodes["is_ice"]).tolist() == sorted(result.ices["node"].values)
    qw.save(result, tmp_path / "result.nc")
    loaded = qw.load(tmp_path / "result.nc")
    assert qw.icefase.infer(loaded, **loaded.settings).identical(result)


def test_types_from_a_file_or_a_treedata(tmp_path):
    from treedata import TreeData

    clean = qw.icefase.infer(TREE, TYPES).states
    (tmp_path / "types.csv").write_text(
        "Sample 1\n\nCell Type;batch;Cell\n" + "".join(f"{t};x;{c}\n" for c, t in TYPES.items())
    )
    assert qw.icefase.infer(TREE, tmp_path / "types.csv").states.identical(clean)
    obs = pd.DataFrame({"leiden": pd.Categorical(TYPES.values()), "depth": 1}, list(TYPES))
    data = TreeData(obs=obs, obst={"tree": qw.tree.to_graph(qw.Tree.from_newick(TREE))})
    assert qw.icefase.infer(data, columns={"type": "leiden"}).states.identical(clean)


def test_what_is_left_out_is_said():
    notes = qw.icefase.infer(TREE, TYPES | {"c2": "", "x": "a"}, method="paper").notes
    assert "Left out 1 cell of the tree with no type: 'c2'." in notes
    assert "types: 1 cell is not in the tree: 'x'." in notes


@pytest.mark.parametrize(
    ("tree", "types", "options", "message"),
    [
        (TREE, None, {}, "types are needed"),
        (TREE, {"cell": [], "type": []}, {}, "types"),
        (TREE, {"x": "a", "y": "b"}, {}, "none of its cells"),
        (TREE, {"cell": ["a1", "a1"], "type": ["a", "b"]}, {}, "'a1' appear"),
        (TREE, dict.fromkeys(TYPES, "a"), {}, "at least two cell types"),
        (TREE, TYPES, {"include": ["a", "z"]}, "No cell has the type 'z'"),
        (TREE, TYPES, {"topology": "(a,b);"}, "topology lacks .c."),
        (TREE, TYPES | {"a2": "A"}, {}, "one type spelt two ways"),
        (TREE, TYPES, {"cutoff": -1}, "cutoff"),
        ("((a1,b1),c1);", TYPES, {}, "lacks branch lengths"),
        ("((a1:1,b1:9):1,c1:2);", TYPES, {}, "do not look like times"),
        ("((a1:0,b1:0):1,c1:1);", TYPES, {"include": ["a", "b"]}, "nothing can be dated"),
        ([TREE, TREE], [TYPES], {}, "2 tree"),
    ],
)
def test_bad_input_names_its_cause(tree, types, options, message):
    with pytest.raises(qw.InputError, match=message):
        qw.icefase.infer(tree, types, **options)


def test_too_many_types_are_refused():
    tree = small_run(0, cells=60).tree
    with pytest.raises(qw.InputError, match="Too many cell types"):
        qw.icefase.infer(tree, dict(zip(tree.leaf_names, tree.leaf_names, strict=True)))


def test_a_tree_from_a_path(tmp_path):
    (tmp_path / "tree.nwk").write_text(TREE)
    assert qw.icefase.infer(tmp_path / "tree.nwk", TYPES).identical(qw.icefase.infer(TREE, TYPES))


def test_a_new_cutoff_keeps_the_search_and_other_types_do_not():
    first = qw.icefase.example()
    merged = qw.icefase.infer(first, cutoff=0.5, include=first.all_types)
    assert vars(merged)["_search"] is vars(first)["_search"]
    assert merged.identical(qw.icefase.infer(replace(first), cutoff=0.5, include=first.all_types))
    assert qw.icefase.infer(first, include=first.all_types[:3]).topology.n_leaves == 3


def test_no_preference_exceeds_the_bound_that_screens_them():
    random = np.random.default_rng(0)
    preferences = Preferences(random.poisson(0.5, (5, 5, 24)).astype(float), random.lognormal(0, 2, (5, 5, 24)))
    triples = list(itertools.permutations(range(5), 3))
    scores = np.array([preferences.z(*triple) for triple in triples])
    assert scores.max() > 3
    assert (scores <= [preferences.highest_z(favoured)[chooser] for chooser, favoured, _ in triples]).all()


def test_a_bare_tree_is_not_said_to_be_in_days():
    assert qw.icefase.infer(TREE, TYPES).time_unit == "tree's unit"
    assert qw.icefase.infer(TREE, TYPES, time_unit="minute").time_unit == "minute"
