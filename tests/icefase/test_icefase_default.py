"""The coalescent method: its parts against plain twins, and its answers against the truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets.icefase.encounters import BINS, Timeline
from qfm_widgets.icefase.lineage import Lineage
from qfm_widgets.icefase.timing import ordered_posterior


def tangled(seed):
    """A tree with polytomies and, in every other one, types shuffled; as a timeline."""
    generator = np.random.default_rng(seed)
    run = qw.fatemap.simulate(qw.fatemap.random(4, rng=seed), cells_per_type=10, sites=0, rng=seed)
    tree = run.tree.collapsed(generator.random(len(run.tree.parent)) < 0.2)
    labels = run.types.sel(cell=tree.leaf_names).values
    labels = generator.permutation(labels) if seed % 2 else labels
    return Timeline([Lineage.of(tree, labels, pd.Index(run.fate_map.types))], 0.0, 11.5)


@given(st.integers(0, 1000))
def test_encounters_equal_their_plain_twin(seed):
    timeline = tangled(seed)
    lineage = timeline.lineages[0]
    side = {
        cell: int(code == 3) for cell, code in zip(lineage.tree.leaf_names, lineage.codes, strict=True) if code != 1
    }
    tree = lineage.tree.subtree(side)
    kinds = [{side[cell] for cell in tree.leaf_names[a:b]} for a, b in zip(*tree.leaf_ranges, strict=True)]
    bins = np.where(tree.is_leaf, BINS, np.round(tree.time / timeline.step, 7).astype(int))
    expected = np.zeros((3, BINS))
    for node in np.flatnonzero(~tree.is_leaf):
        daughters = [kinds[d] for d in np.flatnonzero(tree.parent == node)]
        pairs = list(itertools.combinations(daughters, 2))
        for a, b in pairs:
            if len(a) == len(b) == 1:
                expected[:2, bins[node]] += np.array([a != b, 1]) * (len(daughters) - 1) / len(pairs)
    for here in range(BINS):
        crossing = [
            kinds[v] for v in range(1, len(kinds)) if bins[tree.parent[v]] <= here < bins[v] and len(kinds[v]) == 1
        ]
        expected[2, here] = np.mean([a != b for a, b in itertools.combinations(crossing, 2)] or [0])
    np.testing.assert_allclose(timeline.encounters((0, 2), (3,))[:, 0], expected, atol=1e-12)


def test_pairs_of_lineages_equal_a_fine_sum():
    timeline = tangled(2)
    tree = timeline.lineages[0].tree
    joins, pairs, _ = timeline.coalescences((0, 1, 2, 3))
    moments = timeline.at(np.arange(0.5, BINS * 200) / 200)[:, None]
    lineages = 1 + ((tree.time < moments) * np.maximum(tree.n_children - 1, 0)).sum(axis=1)
    np.testing.assert_allclose(pairs, (lineages * (lineages - 1) / 2).reshape(BINS, -1).mean(axis=1), rtol=0.01)
    assert joins.sum() == 39


def test_the_ordered_posterior_equals_enumeration():
    topology, curves = qw.Tree.from_newick("((A,B),(C,D));"), np.random.default_rng(0).normal(size=(7, 5))
    joint = np.zeros((5, 5, 5))
    for root, left, right in np.ndindex(joint.shape):
        joint[root, left, right] = (root <= min(left, right)) * np.exp(curves[[0, 1, 4], [root, left, right]].sum())
    evidence, posterior = ordered_posterior(topology, curves)
    assert evidence == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(
        posterior[[0, 1, 4]] * joint.sum(), [joint.sum(axes) for axes in ((1, 2), (0, 2), (0, 1))]
    )


@pytest.mark.parametrize(("doubling_time", "sampling"), [(0.6, "capped"), (0.9, "capped"), (0.6, "proportional")])
def test_it_beats_the_paper_on_true_trees(doubling_time, sampling):
    scores = {"paper": [], "default": []}
    for seed, method in itertools.product(range(4), scores):
        fate_map = qw.fatemap.random(16, doubling_time=doubling_time, min_cells=10, rng=seed)
        run = qw.fatemap.simulate(fate_map, sampling=sampling, sites=0, rng=seed)
        given = qw.study.score(run, qw.icefase.infer(run, method=method, topology=fate_map.tree))
        scores[method].append(given | {"clades": qw.study.score(run, qw.icefase.infer(run, method=method))["clades"]})
    paper, ours = (pd.DataFrame(rows).mean() for rows in scores.values())
    assert ours["time_rmse"] < 0.5 * paper["time_rmse"]
    assert ours["log2_size_rmse"] < 0.5 * paper["log2_size_rmse"]
    if sampling == "proportional":  # otherwise both find nearly all, and four maps cannot tell them apart
        assert ours["clades"] > paper["clades"]


def test_it_beats_the_paper_on_the_example_from_barcodes():
    run, result = qw.datasets.example("fatemap"), qw.datasets.example("icefase")
    ours, paper = qw.study.score(run, result), qw.study.score(run, qw.icefase.infer(result, method="paper"))
    assert ours["clades"] == 1
    assert ours["log2_size_rmse"] < 0.5 * paper["log2_size_rmse"]
    errors = qw.study.state_errors(run, result)
    assert ((errors["time_low"] <= errors["true_time"]) & (errors["true_time"] <= errors["time_high"])).sum() >= 5


def test_a_state_too_large_to_see_commit_gets_a_lower_bound():
    result = qw.icefase.infer(qw.fatemap.simulate("((A:1,B:1):10,C:11):2;", cells_per_type=30, sites=0, rng=0))
    assert result.states["lower_bound"].values.tolist() == [False, True]
    assert result.states["time_low"][1] < 12 < result.states["time_high"][1]
    assert any("only lower bounds" in note for note in result.notes)


def test_a_state_that_is_not_there_has_little_support():
    run = qw.fatemap.simulate("((A:5,B:5):2,C:7):3;", sites=0, rng=0)
    right, wrong = (qw.icefase.infer(run, topology=t).states["support"][1] for t in ("((A,B),C);", "((A,C),B);"))
    assert wrong < 0.01 < 0.99 < right


def test_proportional_sampling_tells_the_bias_of_an_undersampled_state():
    fate_map = qw.datasets.example("fatemap").fate_map.change("Myogenic", commitment_time=10).change("Heart", share=0.1)
    run = qw.fatemap.simulate(fate_map.change("Skin", share=0.1), sampling="proportional", sites=0, rng=0)
    assert qw.study.state_errors(run, qw.icefase.infer(run))["bias"].sel(state="Myogenic") < 0.25


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_tiny_and_meaningless_trees_give_ordered_finite_intervals(seed, cells):
    run = qw.fatemap.simulate(qw.fatemap.random(2 + seed % 4, rng=seed), cells_per_type=cells, sites=0, rng=seed)
    result = qw.icefase.infer(run.tree, run.types.copy(data=np.random.default_rng(seed).permutation(run.types)))
    for table, name, prefix in [
        (result.states, "commitment_time", "time"),
        (result.states, "population_size", "size"),
        (result.edges, "bias", "bias"),
    ]:
        assert ((table[f"{prefix}_low"] <= table[name]) & (table[name] <= table[f"{prefix}_high"])).all()
        assert np.isfinite(table[f"{prefix}_high"]).all()
    assert (result.topology.lengths >= 0).all()


@pytest.mark.parametrize("replicates", [1, 3])
def test_only_the_changed_state_differs_between_conditions(replicates):
    fate_map = qw.datasets.example("fatemap").fate_map

    def condition(fate_map, first):
        return qw.icefase.infer([qw.fatemap.simulate(fate_map, sites=0, rng=first + i) for i in range(replicates)])

    control = condition(fate_map, 0)
    assert not qw.icefase.compare(control, condition(fate_map, 10))["differs"].any()
    table = qw.icefase.compare(control, condition(fate_map.change("Endoderm", commitment_time=4.8), 20))
    assert table["fates"].values[table["differs"].values].tolist() == ["Gut+Liver"]
    shift = table["difference"].sel(measure="commitment_time")[table["differs"]]
    assert shift.item() == pytest.approx(-1.56, abs=0.3)
    named = qw.icefase.compare(control, control, states=["Gut+Liver"])
    assert (named["fates"].item(), named["p_adjusted"].min()) == ("Gut+Liver", 1)
