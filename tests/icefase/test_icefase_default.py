"""The coalescent method: its parts against plain twins, and its answers against the truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets.icefase.coalescent.encounters import APART, BINS, FOUNDERS, SHARES, Timeline, in_steps
from qfm_widgets.icefase.coalescent.noise import shifts_between_draws
from qfm_widgets.icefase.coalescent.preference import Preferences
from qfm_widgets.icefase.coalescent.timing import ordered_posterior
from qfm_widgets.icefase.draws import Draws


def tangled(seed):
    """A binary tree whose leaves are named by number, their types (shuffled in every other one), and its timeline."""
    generator = np.random.default_rng(seed)
    run = qw.fatemap.simulate(qw.fatemap.random(4, rng=seed), cells_per_type=10, divisions="random", sites=0, rng=seed)
    types = pd.Index(run.fate_map.types)
    codes = types.get_indexer(run.types.sel(cell=run.tree.leaf_names).values)
    codes = generator.permutation(codes) if seed % 2 else codes
    draws = Draws.resolving(run.tree, generator)
    joins = in_steps(11.5 - draws.gap, 0, 11.5, APART)
    return run.tree, codes, Timeline(types, draws.leaf, codes.astype(np.int16)[draws.leaf], joins, 0.0, 11.5)


def halves(tree, of_leaves):
    """For each node, the mean of its daughters' values; each node's bin; and the nodes that cross each bin's end."""
    values = np.zeros((len(tree.parent), *np.shape(of_leaves)[1:]))
    values[tree.leaves] = of_leaves
    for node in range(len(values) - 1, 0, -1):
        values[tree.parent[node]] += values[node] / 2
    bins = np.where(tree.is_leaf, BINS, (tree.time / 11.5 * BINS).astype(int))
    crossing = [[v for v in range(1, len(bins)) if bins[tree.parent[v]] <= here < bins[v]] for here in range(BINS)]
    return values, bins, crossing


@given(st.integers(0, 1000))
def test_encounters_equal_their_plain_twin(seed):
    whole, codes, timeline = tangled(seed)
    tree = whole.subtree(whole.leaf_names[codes != 1])
    part, bins, crossing = halves(tree, codes[codes != 1] == 3)

    def across(a, b):
        return part[a] * (1 - part[b]) + part[b] * (1 - part[a])

    expected = np.zeros((3, BINS))
    for node in np.flatnonzero(~tree.is_leaf):
        share = np.mean([across(*pair) for pair in itertools.combinations(crossing[bins[node]], 2)])
        expected[:, bins[node]] += across(*np.flatnonzero(tree.parent == node)), 1, share
    counts = timeline.encounters((0, 2), (3,))
    np.testing.assert_allclose([counts[0], counts[1:].sum(axis=0), SHARES @ counts[1:]], expected, atol=1e-9)


@given(st.integers(0, 1000))
def test_preferences_equal_their_plain_twin(seed):
    tree, codes, timeline = tangled(seed)
    parts, bins, crossing = halves(tree, np.eye(4)[codes])
    joins, chances = np.zeros((2, 4, 4, 24))
    for node in np.flatnonzero(~tree.is_leaf):
        pair = np.outer(*parts[tree.parent == node])
        lineages = parts[crossing[bins[node]]].mean(axis=0)
        joins[..., bins[node] // 4] += pair + pair.T
        chances[..., bins[node] // 4] += 2 * np.outer(lineages, lineages)
    found = Preferences.of(timeline)
    np.testing.assert_allclose([found.joins, found.chances], [joins, chances], atol=1e-9)


def test_pairs_of_lineages_equal_a_fine_sum():
    tree, _, timeline = tangled(2)
    joins, pairs, _ = timeline.coalescences((0, 1, 2, 3))
    moments = timeline.at(np.arange(0.5, BINS * 200) / 200)[:, None]
    lineages = 1 + ((tree.time < moments) & ~tree.is_leaf).sum(axis=1)
    assert pairs.sum() == pytest.approx((lineages * (lineages - 1) / 2).mean() * BINS, rel=0.01)
    assert joins.sum() == 39


def test_founders_count_as_lineages_and_separate_clones_do_not():
    def timeline(between):
        cells = np.arange(4)[None]
        return Timeline(pd.Index(["a", "b"]), cells, cells // 2, np.array([[10, between, 10, APART]]), 0.0, 1.0)

    assert timeline(FOUNDERS).coalescences((0, 1))[1:, 20].tolist() == [6, 4]
    assert timeline(APART).coalescences((0, 1))[1:, 20].tolist() == [2, 2]
    # Pure clones show that the fates had parted only if their cells could have mixed.
    assert SHARES @ timeline(FOUNDERS).encounters((0,), (1,))[1:, 10] == pytest.approx(2 * 2 / 3)
    assert SHARES @ timeline(APART).encounters((0,), (1,))[1:, 10] == 0


@given(st.integers(0, 1000))
def test_resolving_polytomies_keeps_every_clade_and_its_time(seed):
    whole, generator = tangled(seed)[0], np.random.default_rng(seed)
    tree = whole.collapsed(generator.random(len(whole.parent)) < 0.6)
    draws = Draws.resolving(tree, generator)
    assert len({row.tobytes() for row in draws.gap}) > 1
    for leaf, gap in zip(draws.leaf, draws.gap, strict=True):
        for node in np.flatnonzero(~tree.is_leaf):
            places = np.flatnonzero((tree.leaf_ranges[0][node] <= leaf) & (leaf < tree.leaf_ranges[1][node]))
            assert np.ptp(places) == len(places) - 1
            assert gap[places[:-1]].max() == pytest.approx(11.5 - tree.time[node])


def test_shifts_are_those_of_a_pair_of_cells_between_draws():
    cells = np.array([[0, 1, 2], [0, 2, 1]])
    joins = np.array([[80, 20, APART], [50, 20, APART]])
    shifts = shifts_between_draws(Timeline(pd.Index(["a"]), cells, 0 * cells, joins, 0.0, 1.0))
    assert (shifts[80].argmax(), shifts[50].argmax(), shifts[20].argmax()) == (20, 20, 20)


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
        table = table.to_dataframe().dropna(subset=name)
        assert ((table[f"{prefix}_low"] <= table[name]) & (table[name] <= table[f"{prefix}_high"])).all()
        assert np.isfinite(table[f"{prefix}_high"]).all()
    assert result.states["commitment_time"].isnull().equals(result.states["unresolved"])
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
    assert 0.2 < table["detectable"].sel(measure="commitment_time")[table["differs"]] < 1.56
    named = qw.icefase.compare(control, control, states=["Gut+Liver"])
    assert (named["fates"].item(), named["p_adjusted"].min()) == ("Gut+Liver", 1)
