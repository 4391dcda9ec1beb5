"""On simulated clones, where the truth is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets import clinc
from qfm_widgets.clinc.analysis import joined

TREE = "(((A,B),(C,D)),((E,F),(G,(H,I))));"


def run(transitions=(), clones=20_000, label_error=0.0, tree=TREE, **options):
    process = clinc.Process(tree, transitions, label_error)
    return process, clinc.infer(clinc.simulate(process, clones, rng=1), **options)


def found(result):
    return set(zip(result.transitions["source"].values, result.transitions["target"].values, strict=True))


def test_true_trees_are_seldom_called_violated():
    called = 0
    for seed in range(200):
        counts = clinc.simulate(clinc.Process(clinc.random_tree(10, rng=seed)), 5000, rng=seed)
        called += bool(clinc.infer(counts, resamples=0).triples["violated"].any())
    assert called <= 8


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


@pytest.mark.parametrize("method", ["default", "fit"])
def test_a_plain_tree_has_no_transition(method):
    process, result = run(method=method)
    assert result.hierarchy.same_as(process.hierarchy)
    assert (result.clades["support"] == 1).all()
    assert not found(result)
    assert not result.notes


@pytest.mark.parametrize("method", ["default", "fit"])
def test_a_tie_in_direction_is_one_row(method):
    _, result = run([("G", "H", 0.2)], method=method)
    (row,) = result.tables()["transitions"].itertuples()
    assert {"G -> H", "H -> G"} <= {f"{row.source} -> {row.target}", *row.alternative.split("; ")}


def test_the_repair_puts_a_displaced_type_back():
    options = {"transitions": [("E+F", "A", 0.3)], "tree": "((((A,B),C),D),((E,F),G));", "clones": 50_000}
    process, distorted = run(**options, repair=False)
    assert "B+C" in distorted.clades["clade"]
    repaired = clinc.infer(distorted, repair=True)
    assert repaired.hierarchy.same_as(process.hierarchy)
    assert found(repaired) == {("E+F", "A")}
    assert (repaired.clades["support"] > 0.95).all()
    assert "pulled A away from B" in repaired.notes[0]
    assert (clinc.infer(distorted, method="fit").clades["support"] > 0.95).all()


def test_label_error_is_told_from_a_transition():
    _, mislabelled = run(label_error=0.1, tree="((((A,B),C),D),((E,F),G));")
    assert mislabelled.triples["violated"].any()
    assert mislabelled.label_error == pytest.approx(0.1, abs=0.025)
    assert "would explain every violation" in mislabelled.notes[-1]
    assert run([("C+D", "E", 0.2)])[1].label_error_leaves > 10


def test_a_jackpot_clone_is_named():
    counts = clinc.simulate(clinc.Process(TREE), 3000, rng=0).rename(index="c{}".format)
    counts.loc["c7", ["A", "I"]] = 900
    result = clinc.infer(counts)
    top = result.influence.isel(clone=0)
    assert (top["clone"], top["changes_tree"]) == ("c7", True)
    assert not joined(clinc.infer(counts.drop("c7")).moments).same_as(result.joined)


def test_pooled_covariances_give_the_next_join():
    result = clinc.example()
    for step, join in enumerate(result.tables()["joins"].itertuples()):
        assert result.pooled(step).loc[join.left, join.right] == pytest.approx(join.covariance)
    assert (result.predictions().any("transition") & result.triples["violated"]).equals(result.triples["explained"])


def test_any_executor_gives_the_same_result():
    counts = clinc.simulate(clinc.EXAMPLE, 9000, rng=2)
    plain = clinc.reanalyse(clinc.infer(counts, rng=4), runs=6)
    with ThreadPoolExecutor(3) as pool:
        assert clinc.reanalyse(clinc.infer(counts, rng=4, executor=pool), runs=6, executor=pool).identical(plain)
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
