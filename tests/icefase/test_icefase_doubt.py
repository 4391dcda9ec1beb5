"""Weak trees, polytomies, second origins, sampled progenitors and no signal at all."""

import numpy as np
import pytest

import qfm_widgets as qw

FIVE = "(((A:4,X1:4):1.5,D:5.5):2,((B:4,X2:4):1.5,C:5.5):2):2;"


def kinds(result):
    return {note.kind for note in result.notes}


def widths(result):
    return (result.states["time_high"] - result.states["time_low"]).values


def test_a_weak_tree_widens_the_intervals_and_a_bare_one_says_that_it_is_taken_as_exact():
    run = qw.fatemap.simulate("((A:6.5,B:6.5):2,C:8.5):3;", sites=8, rng=3)
    tree = qw.study.cell_tree(run)
    doubted, exact = (qw.icefase.infer(source, run.types, topology=run.fate_map.tree) for source in (tree, run.tree))
    assert (widths(doubted) > 2.5 * widths(exact)).all()
    assert "exact_tree" in kinds(exact) - kinds(doubted)
    errors = qw.study.state_errors(run, doubted)
    assert ((errors["time_low"] < errors["true_time"]) & (errors["true_time"] < errors["time_high"])).all()
    assert qw.icefase.infer(doubted).identical(doubted)


def test_a_polytomy_is_not_read_as_divisions_all_at_once():
    run = qw.fatemap.simulate("((A:6.5,B:6.5):2,C:8.5):3;", sites=0, rng=1)
    hidden = np.random.default_rng(0).random(len(run.tree.parent)) < 0.5
    result = qw.icefase.infer(run.tree.collapsed(hidden), run.types, topology=run.fate_map.tree)
    errors = qw.study.state_errors(run, result)
    assert ((errors["size_low"] < errors["true_size"]) & (errors["true_size"] < errors["size_high"])).all()
    assert "polytomies" in kinds(result)


def test_shuffled_types_give_one_unresolved_state_and_no_number():
    run = qw.datasets.example("fatemap")
    result = qw.icefase.infer(run.tree, run.types.copy(data=np.random.default_rng(0).permutation(run.types)))
    assert result.states["unresolved"].values.tolist() == [True]
    assert result.states[["commitment_time", "population_size", "size_high"]].to_array().isnull().all()
    assert result.edges["bias"].isnull().all()
    assert "unresolved" in kinds(result)
    with pytest.raises(qw.InputError, match="resolves no state"):
        qw.study.fate_map_of(result)


def test_two_cells_give_no_size():
    assert qw.icefase.infer("(a:1,b:1):1;", {"a": "A", "b": "B"}).states["population_size"].isnull().all()


def test_a_ladder_gives_no_number_and_says_why():
    n = 6000
    parent = np.concatenate([np.arange(-1, n - 2), np.arange(n - 1), [n - 2]])
    time = np.append(np.linspace(0, 9, n - 1), np.full(n, 10.0))
    tree = qw.Tree.build(parent, time, [""] * (n - 1) + [f"c{i}" for i in range(n)])
    types = {f"c{i}": "ABC"[3 * i // n] for i in range(n)}
    result = qw.icefase.infer(tree, types)
    assert result.states["unresolved"].all()
    assert "ladder" in kinds(result)
    assert qw.icefase.infer(tree, types, method="paper").states.sizes["state"] == 2


def test_a_type_with_two_origins_is_reported_with_its_second_source():
    cells = {"A": 150, "B": 150, "C": 150, "D": 150, "X1": 100, "X2": 50}
    run = qw.fatemap.simulate(FIVE, cells_per_type=cells, read_as={"X1": "X", "X2": "X"}, sites=0, rng=0)
    result = qw.icefase.infer(run)
    origin = result.origins.isel(origin=0)
    assert result.origins.sizes["origin"] == 1
    assert (origin["type"].item(), origin["p"].item() < 1e-6) == ("X", True)
    assert (origin["first_source"].item(), origin["source"].item()) == ("A", "B")
    assert "two_origins" in kinds(result)
    assert result.states["commitment_time"][0] == pytest.approx(2, abs=0.3)  # its joins across do not delay the root


def test_a_type_with_two_equal_origins_does_not_pull_its_sources_together():
    result = qw.icefase.infer(qw.fatemap.simulate(FIVE, read_as={"X1": "X", "X2": "X"}, sites=0, rng=0))
    assert qw.tree.robinson_foulds(result.topology.subtree("ABCD"), "((A,D),(B,C));") == 0
    assert {result.origins["first_source"].item(), result.origins["source"].item()} == {"A", "B"}


def test_a_map_that_is_a_tree_has_no_second_origin():
    assert qw.datasets.example("icefase").origins.sizes["origin"] == 0


def test_a_sampled_progenitor_is_placed_on_its_state():
    run = qw.fatemap.simulate("((Neural:6,Somite:6,NMP:6):2,Gut:8):2;", sites=0, rng=0)
    states = qw.icefase.infer(run, progenitors=["NMP"]).states
    assert states["fates"].values.tolist() == ["Gut+Neural+Somite", "Neural+Somite"]
    assert states["progenitors"].values.tolist() == ["", "NMP"]


def test_no_two_states_stay_closer_than_the_cutoff():
    for cutoff in (0.7, 1.3, 2.0):
        topology = qw.icefase.infer(qw.datasets.example("icefase"), cutoff=cutoff).topology
        assert (topology.lengths[1:][~topology.is_leaf[1:]] >= cutoff).all()


@pytest.mark.parametrize("divisions", ["in step", "random"])
def test_sizes_are_right_however_the_cells_divide(divisions):
    runs = [
        qw.fatemap.simulate("(A:6,B:6):4;", cells_per_type=200, divisions=divisions, sites=0, rng=seed)
        for seed in range(8)
    ]
    errors = [qw.study.state_errors(run, qw.icefase.infer(run))["log2_size_error"].item() for run in runs]
    assert np.median(errors) == pytest.approx(0, abs=0.4)


def test_the_clones_of_a_phylotime_result_are_pooled():
    run = qw.fatemap.simulate("((A:5,B:5):2,C:7):3.5;", sites=30, rng=0)
    founders = np.flatnonzero(np.isclose(run.tree.time, 1.5))
    clone = {
        cell: f"c{np.searchsorted(founders, node)}"
        for cell, node in zip(run.tree.leaf_names, run.tree.leaves, strict=True)
    }
    cells = run.types.to_dataframe().assign(clone=lambda table: table.index.map(clone))
    clones = qw.phylotime.infer(
        run.barcodes, cells=cells, clone="clone", total_time=run.total_time, start_time=run.start_time
    )
    separate, tissue = (qw.icefase.infer(clones, clones=kind) for kind in ("separate", "founders"))
    assert separate.states["fates"].values.tolist() == tissue.states["fates"].values.tolist() == ["A+B+C", "A+B"]
    assert "clones" in kinds(separate)
    truth = run.truth["population_size"][0].item()
    assert tissue.states["size_low"][0] < truth < tissue.states["size_high"][0]
    assert separate.states["population_size"][0] < tissue.states["population_size"][0] / 2
