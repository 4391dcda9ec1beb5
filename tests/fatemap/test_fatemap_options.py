"""Random divisions, types with two origins, and published recorders."""

import numpy as np
import pytest

import qfm_widgets as qw

MAP = "((A:5,B:5)AB:2,C:7)Stem:3;"


def test_random_divisions_give_a_pure_birth_tree_with_the_same_truth():
    runs = [qw.fatemap.simulate("(A:3,B:3):7;", divisions="random", sites=0, rng=seed) for seed in range(60)]
    first_shares = [(run.tree.end[1] / 2) / run.tree.n_leaves for run in runs]
    # The first split is uniform, where cells in step give a half.
    assert np.abs(np.array(first_shares) - 0.5).mean() == pytest.approx(0.25, abs=0.05)
    in_step = qw.fatemap.simulate("(A:3,B:3):7;", sites=0, rng=0)
    assert runs[0].truth["population_size"].equals(in_step.truth["population_size"])
    assert all((run.tree.lengths >= 0).all() for run in runs)


def test_with_random_divisions_fates_mix_only_until_they_part():
    run = qw.fatemap.simulate(MAP, divisions="random", sites=0, rng=1)
    states = run.fate_map.names[run.node_states]
    assert run.tree.time[states == "AB"].max() <= 5.25 <= run.tree.time[states == "A"].min()
    with pytest.raises(qw.InputError, match="in step"):
        qw.fatemap.simulate(run.fate_map.change("AB", asymmetric=0.5), divisions="random")


def test_two_types_can_be_read_as_one():
    run = qw.fatemap.simulate(MAP, cells_per_type={"A": 5, "B": 10, "C": 20}, read_as={"A": "C"}, sites=0, rng=1)
    assert run.types.to_series().value_counts().to_dict() == {"C": 25, "B": 10}


def test_a_preset_has_its_recorders_sites_alleles_and_dropout():
    barcodes = qw.fatemap.simulate(MAP, **qw.fatemap.preset("basememoir"), rng=1).barcodes.to_numpy()
    assert (barcodes.shape[1], barcodes.max()) == (396, 3)
    assert (barcodes < 0).mean() == pytest.approx(0.3, abs=0.01)
    assert np.median((barcodes > 0).sum(axis=0) / (barcodes >= 0).sum(axis=0)) == pytest.approx(0.2, abs=0.06)
