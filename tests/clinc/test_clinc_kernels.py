"""Each kernel against a plain twin, and the simulator against its exact moments."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import qfm_widgets as qw
from qfm_widgets import clinc
from qfm_widgets.clinc import cover, moments
from qfm_widgets.clinc.hierarchy import Hierarchy, join
from qfm_widgets.clinc.patterns import patterns, size_weights
from qfm_widgets.clinc.symmetry import differences
from qfm_widgets.clinc.transitions import template_sizes, templates
from qfm_widgets.core import stream

seeds = st.integers(0, 10_000)
TREE = "(((A,B),C),(D,E));"


def sample(seed, n_types=5, clones=300):
    counts = clinc.simulate(clinc.Process(clinc.random_tree(n_types, rng=seed)), clones, size_spread=0, rng=seed)
    return counts.to_numpy(dtype=float), sparse.csr_array(counts.to_numpy(dtype=np.float32)), list(counts)


def plain_covariance(x):
    return np.cov(x.T) / np.outer(x.mean(axis=0), x.mean(axis=0))


@given(seeds)
def test_covariances_errors_and_influence(seed):
    x, matrix, types = sample(seed)
    found, n, y = moments.measure(matrix, types, 0, 0), len(x), x / x.mean(axis=0)
    effect = y[:, :, None] * y[:, None] - (y.T @ y / n) * (y[:, :, None] + y[:, None] - 1)
    np.testing.assert_allclose(found.covariance, plain_covariance(x), atol=1e-10)
    for a, b, k in permutations(range(5), 3):
        assert found.error[a, b, k] == pytest.approx(np.std(effect[:, a, k] - effect[:, b, k], ddof=1) / n**0.5)
    pairs = effect[:, *np.triu_indices(5, 1)]
    shares = (pairs**2 / (pairs**2).sum(axis=0)).mean(axis=1)
    np.testing.assert_allclose(found.influence, shares[found.influential])
    assert found.influence[0] == pytest.approx(shares.max())
    floor = np.diag(np.outer(1 / found.mean, 1 / found.mean)[np.triu_indices(5, 1)] ** 2)
    np.testing.assert_allclose(
        moments.pair_errors(matrix, found), (pairs.T @ pairs + floor) / (n * (n - 1)), atol=1e-12
    )


@given(seeds)
def test_patterns_are_the_distinct_rows(seed):
    x, matrix, _ = sample(seed)
    (block,), rows = patterns(matrix, None)
    distinct, copies = np.unique(x, axis=0, return_counts=True)
    assert dict(zip(map(tuple, x[rows]), block.copies, strict=True)) == dict(
        zip(map(tuple, distinct), copies, strict=True)
    )


def test_a_resample_is_the_covariance_of_redrawn_rows():
    x, matrix, types = sample(3)
    (block,), rows = patterns(matrix, None)
    generator, ordered = stream(5, 0, 0), np.repeat(x[rows], block.copies, axis=0)
    for resampled in moments.measure(matrix, types, 4, 5).resampled:
        plain = plain_covariance(ordered[generator.integers(len(x), size=len(x))])
        np.testing.assert_allclose(resampled, plain - np.diag(np.diag(plain)), atol=1e-4)


def test_the_bootstrap_across_blocks_agrees_with_the_delta_method():
    _, matrix, types = sample(1, 8, 40_000)
    assert len(patterns(matrix, None)[0]) > 2
    found, triples = moments.measure(matrix, types, 300, 0), np.array(list(combinations(range(8), 3)))
    np.testing.assert_allclose(differences(found.resampled, triples).std(axis=0), found.error[*triples.T], rtol=0.17)


@given(seeds)
def test_joining_equals_pooling_the_columns(seed):
    x, _, _ = sample(seed, 7, 200)
    (joins,), (values,) = join(plain_covariance(x)[None], x.mean(axis=0)[None])
    groups = dict(enumerate(x.T))
    for step, (pair, value) in enumerate(zip(joins, values, strict=True)):
        scores = {p: plain_covariance(np.c_[groups[p[0]], groups[p[1]]])[0, 1] for p in combinations(groups, 2)}
        assert value == pytest.approx(max(scores.values())) == scores[tuple(sorted(pair))]
        groups[7 + step] = groups.pop(pair[0]) + groups.pop(pair[1])


@given(seeds, st.integers(4, 9))
def test_a_template_is_the_sign_of_the_exact_asymmetry(seed, n_types):
    newick = clinc.random_tree(n_types, rng=seed)
    tree = Hierarchy.of_tree(newick)
    edges = np.argwhere(tree.crossings)
    signs = templates(tree, edges, tree.triples)
    assert (template_sizes(tree)[tree.crossings] == np.count_nonzero(signs, axis=1)).all()
    for row in np.random.default_rng(seed).choice(len(edges), 4):
        exact = clinc.Process(newick, [(*tree.names[edges[row]], 0.2)]).covariance().values
        assert (np.sign(differences(exact, tree.triples).round(12)) == signs[row]).all()


@given(seeds)
def test_the_cover_is_the_cheapest(seed):
    generator = np.random.default_rng(seed)
    sets, cost = generator.random((9, generator.choice([6, 14, 70]))) < 0.4, 1 + generator.integers(5, size=9) / 4
    rows, proven = cover.cheapest_cover(sets, cost)
    every = [list(some) for size in range(10) for some in combinations(range(9), size)]
    covers = [some for some in every if (sets[some].any(axis=0) == sets.any(axis=0)).all()]
    assert proven
    assert sorted(rows) in covers
    assert cost[rows].sum() == min(cost[some].sum() for some in covers)


def test_a_search_that_runs_out_of_time_still_covers(monkeypatch):
    monkeypatch.setattr(cover, "TIME_LIMIT", 0.0)
    sets = np.random.default_rng(0).random((200, 300)) < 0.05
    rows, proven = cover.cheapest_cover(sets, np.ones(200))
    assert not proven
    assert sets[rows].any(axis=0).all()


@given(seeds)
def test_weights_enter_the_means_the_products_and_the_errors(seed):
    x, matrix, types = sample(seed)
    everything = np.ones(5, dtype=bool)
    found = moments.measure(matrix, types, 0, 0, sized=everything)
    w = size_weights(matrix, everything)
    assert 0 < (w < 1).mean() <= 0.05
    w /= w.mean()
    n = len(x)
    y = x / (w @ x / n)
    second = (y.T * w) @ y / n
    effect = w[:, None, None] * (y[:, :, None] * y[:, None] - second * (y[:, :, None] + y[:, None] - 1))
    np.testing.assert_allclose(found.covariance, (second - 1) * n / (n - 1), atol=1e-6)
    for a, b, k in permutations(range(5), 3):
        plain = np.std(effect[:, a, k] - effect[:, b, k], ddof=1) / n**0.5
        assert found.error[a, b, k] == pytest.approx(plain, rel=1e-5)


def test_leaving_out_a_clone_equals_measuring_without_it():
    x, matrix, types = sample(2)
    found = moments.measure(matrix, types, 0, 0)
    np.testing.assert_allclose(found.without[0], plain_covariance(np.delete(x, found.influential[0], 0)), atol=1e-6)


def test_uneven_sizes_and_reads_scale_one_plus_the_covariance():
    process = clinc.Process(TREE)
    x = clinc.simulate(process, 100_000, size_spread=0.5, reads_per_cell=50, rng=0).to_numpy(dtype=float)
    pairs = np.triu_indices(5, 1)
    expected = (1 + process.covariance().values) * np.exp(0.5**2)
    np.testing.assert_allclose(1 + plain_covariance(x)[pairs], expected[pairs], rtol=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"transitions": [("D", "A", 0.3), ("A+B", "E", 0.2)], "label_error": 0.1},
        *({"renewal": renewal, "steps": 5} for renewal in ("expansion", "accumulation", "turnover")),
    ],
)
def test_simulated_clones_have_the_exact_moments(options):
    process = clinc.Process(TREE, **options)
    x, (mean, raw) = clinc.simulate(process, 60_000, size_spread=0, rng=0).to_numpy(dtype=float), process.moments()
    np.testing.assert_allclose(x.mean(axis=0), mean, rtol=0.03)
    np.testing.assert_allclose(plain_covariance(x), raw / np.outer(mean, mean), rtol=0.05, atol=0.04)


def test_on_a_tree_covariance_sums_over_shared_ancestors():
    exact = clinc.Process(TREE).covariance().sel(type_a="A", type_b=["B", "C", "D"])
    np.testing.assert_allclose(exact, [1 / 1.5 + 1 / 1.5**2, 1 / 1.5, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transitions": [("A", "D", 0.2), ("D", "A+B", 0.2)]}, "cycle"),
        ({"transitions": [("A", "B+A", 0.2)]}, "one branch"),
        ({"transitions": [("A+D", "C", 0.2)]}, "not a node"),
        ({"renewal": "turnover", "steps": 2}, "at least 3"),
        ({"steps": 4}, "only with renewal"),
    ],
)
def test_an_impossible_process_is_refused(options, message):
    with pytest.raises(qw.InputError, match=message):
        clinc.Process(TREE, **options)
