"""On simulated clones, where the truth is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets import clinc
from qfm_widgets.core import Watcher, watch

TREE = "(((A,B),(C,D)),((E,F),(G,(H,I))));"


def run(transitions=(), clones=20_000, label_error=0.0, tree=TREE, size_spread=0, **options):
    process = clinc.Process(tree, transitions, label_error)
    return process, clinc.infer(clinc.simulate(process, clones, size_spread=size_spread, rng=1), **options)


def kinds(result):
    return {note.kind for note in result.notes}


def found(result):
    return set(zip(result.transitions["source"].values, result.transitions["target"].values, strict=True))


def test_true_trees_are_seldom_called_violated():
    called = 0
    for seed in range(100):
        counts = clinc.simulate(clinc.Process(clinc.random_tree(10, rng=seed)), 5000, size_spread=0, rng=seed)
        called += bool(clinc.infer(counts, method="symmetry", resamples=0).triples["violated"].any())
    assert called <= 5


def test_the_fit_finds_two_transitions_and_their_shares():
    process, result = run([("C+D", "E", 0.2), ("H", "A", 0.3)], method="fit")
    assert result.hierarchy.same_as(process.hierarchy)
    assert found(result) == {("C+D", "E"), ("H", "A")}
    table = result.tables()["transitions"].sort_values("source")
    assert (abs(table.share - [0.2, 0.3]) < 3 * table.share_error).all()
    assert (table.share_error < 0.03).all()
    assert (table.support > 0.95).all()
    assert result.fit.chi2 < 2 * result.fit.dof
    assert clinc.infer(result, method="fit", fdr=0.1).fit is result.fit


@pytest.mark.parametrize("method", ["default", "symmetry"])
def test_a_plain_tree_has_no_transition(method):
    process, result = run(method=method)
    assert result.hierarchy.same_as(process.hierarchy)
    assert (result.clades["support"] == 1).all()
    assert not found(result)
    assert not result.notes


@pytest.mark.parametrize("method", ["symmetry", "fit"])
def test_a_tie_in_direction_is_one_row(method):
    _, result = run([("G", "H", 0.2)], method=method)
    (row,) = result.tables()["transitions"].itertuples()
    assert {"G -> H", "H -> G"} <= {f"{row.source} -> {row.target}", *row.alternative.split("; ")}


def test_the_repair_puts_a_displaced_type_back():
    options = {"transitions": [("E+F", "A", 0.3)], "tree": "((((A,B),C),D),((E,F),G));", "clones": 50_000}
    process, distorted = run(**options, method="symmetry", repair=False)
    assert "B+C" in distorted.clades["clade"]
    repaired = clinc.infer(distorted, repair=True)
    assert repaired.hierarchy.same_as(process.hierarchy)
    assert found(repaired) == {("E+F", "A")}
    assert (repaired.clades["support"] > 0.95).all()
    assert "pulled A away from B" in repaired.notes[0]
    assert (clinc.infer(distorted, method="fit").clades["support"] > 0.95).all()


@pytest.mark.parametrize("method", ["default", "symmetry"])
def test_label_error_is_told_from_a_transition(method):
    _, mislabelled = run(label_error=0.1, tree="((((A,B),C),D),((E,F),G));", method=method)
    assert mislabelled.triples["violated"].any()
    assert mislabelled.label_error == pytest.approx(0.1, abs=0.025)
    assert not found(mislabelled)
    assert "label_error" in kinds(mislabelled)
    assert run([("C+D", "E", 0.2)], method=method)[1].label_error_leaves > 10


def test_a_transition_is_found_among_uneven_and_mislabelled_clones():
    _, result = run([("C+D", "E", 0.2)], label_error=0.08, size_spread=1.2, tree="((((A,B),(C,D)),X),((E,F),G));")
    assert result.method == "fit"
    assert found(result) == {("C+D", "E")}


def test_a_known_confusion_or_purity_is_undone():
    counts = clinc.simulate(clinc.Process(TREE), 20_000, size_spread=0, rng=0)
    generator = np.random.default_rng(0)
    strays = generator.binomial(counts["A"], 0.2)
    swapped = counts.assign(A=counts["A"] - strays, E=counts["E"] + strays)
    assert clinc.infer(swapped).triples["violated"].any()
    undone = clinc.infer(swapped, confusion={"true": ["A"], "A": [80], "E": [20]})
    assert (undone.method, found(undone), undone.triples["violated"].sum()) == ("fit", set(), 0)
    assert clinc.infer(swapped, **undone.settings).identical(undone)

    strays = generator.binomial(counts.drop(columns="E"), 0.04)
    impure = (counts.drop(columns="E") - strays).assign(E=counts["E"] + strays.sum(axis=1))
    assert clinc.infer(impure).triples["violated"].any()
    assert not clinc.infer(impure, purity={"E": counts["E"].sum() / impure["E"].sum()}).triples["violated"].any()
    with pytest.raises(qw.InputError, match="names 'Z'"):
        clinc.infer(counts, purity={"Z": 0.9})


@pytest.mark.parametrize("types", [["A"], ["A", "I"]])
@pytest.mark.parametrize("options", [{}, {"method": "symmetry", "weigh_clones": False}])
def test_a_jackpot_clone_gives_no_transition(types, options):
    counts = clinc.simulate(clinc.Process(TREE), 3000, size_spread=0, rng=0).rename(index="c{}".format)
    counts.loc["c7", types] = 9000
    result = clinc.infer(counts, **options)
    assert not found(result)
    if options:
        assert result.influence["clone"][0] == "c7"
    else:
        assert result.hierarchy.same_as(clinc.Process(TREE).hierarchy)


def test_ties_and_types_without_signal_are_polytomies():
    pairs = np.kron(np.eye(3), np.ones((200, 2))) * np.random.default_rng(0).poisson(3, (600, 6))
    tied = clinc.infer(pairs, types=list("ABCDEF"), method="symmetry")
    assert sorted(tied.clades["clade"].values[tied.clades["resolved"].values]) == ["A+B", "C+D", "E+F"]
    assert tied.tree.n_children.max() == 3

    noise = clinc.infer(np.random.default_rng(0).poisson(2, (3000, 5)))
    assert noise.tree.n_children.max() == 5
    assert not found(noise)
    assert "uncoupled" in kinds(noise)


@pytest.mark.parametrize("seed", range(4))
def test_the_repair_leaves_a_right_tree_alone(seed):
    process = clinc.Process("(((Ery,Meg),(Baso,Eos)),(Mono,(DC,(B,NK))));", [("Baso+Eos", "B+DC+Mono+NK", 0.2)])
    counts = clinc.simulate(process, 5000, size_spread=0, rng=seed)
    assert clinc.infer(counts, method="symmetry").hierarchy.same_as(process.hierarchy)


def test_the_quick_answer_comes_first_and_says_so():
    previews = []
    with watch(Watcher(on_preview=previews.append)):
        result = clinc.infer(clinc.simulate(clinc.EXAMPLE, 2000, rng=0))
        clinc.infer(result, fdr=0.1)
    assert [(each.method, "provisional" in kinds(each)) for each in previews] == [("symmetry", True)]
    assert "provisional" not in kinds(result)


def test_pooled_covariances_give_the_next_join():
    result = clinc.example()
    for step, join in enumerate(result.tables()["joins"].itertuples()):
        assert result.pooled(step).loc[join.left, join.right] == pytest.approx(join.covariance)
    assert (result.predictions().any("transition") & result.triples["violated"]).equals(result.triples["explained"])


def test_any_executor_gives_the_same_result():
    counts = clinc.simulate(clinc.EXAMPLE, 9000, rng=2)
    plain = clinc.reanalyse(clinc.infer(counts, rng=4), runs=3)
    with ThreadPoolExecutor(3) as pool:
        assert clinc.reanalyse(clinc.infer(counts, rng=4, executor=pool), runs=3, executor=pool).identical(plain)
    assert plain.transitions["recurs"][0] > 0.5
    assert not np.array_equal(clinc.infer(plain, rng=5).moments.resampled, plain.moments.resampled)


@pytest.mark.parametrize("method", ["default", "paper", "fit"])
@pytest.mark.parametrize("transitions", [[], [("C+D", "E", 0.2)]])
def test_a_saved_result_comes_back_and_recomputes(method, transitions, tmp_path):
    _, result = run(transitions, 2000, method=method, resamples=100)
    qw.save(result, tmp_path / "result.nc")
    loaded = qw.load(tmp_path / "result.nc")
    assert loaded.identical(result)
    assert clinc.infer(loaded, **loaded.settings).identical(result)
