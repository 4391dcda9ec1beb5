"""Each kernel beside a plain twin, and the theory beside the simulation."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.special import digamma, logsumexp
from scipy.stats import multivariate_normal

import qfm_widgets as qw
from qfm_widgets import san
from qfm_widgets.san import simulation
from qfm_widgets.san.likelihood import Errors
from qfm_widgets.san.theory import Tail, observed_lineages

rate = st.just(0.0) | st.floats(0.01, 1.2)
models = st.lists(rate, min_size=12, max_size=12).map(lambda r: san.Model([0, 1.5, 3], np.reshape(r, (2, 6)), 100))
tissues = st.lists(rate, min_size=20, max_size=20).map(
    lambda r: san.Model([0, 1.5, 3], np.reshape(r, (2, 10)) / 2, 100)
)
BUSY = san.Model([0, 2, 8], [[0.9, 0.2, 0.1, 0.1, 0.5, 0.2], [1.0, 0.1, 0.2, 0.7, 1.5, 0.3]], founders=100_000)


def spans(model, day):
    edges = np.minimum([*model.bounds[:-1], np.inf], day)
    return list(zip(model.all_rates, np.diff(edges), strict=True))


def plain_means(model, day):
    state = np.array([model.founders, 0.0, 0.0])
    for (b, e, c, a, n, d, r, q, shed, m), span in spans(model, day):
        state = expm(span * np.array([[b - e - c - a - q, 0, 0], [a, m - d, 0], [c + r + 2 * q, n + d, -shed]])) @ state
    return state


def plain_tail(model, day, points=1024):
    """P(size > x) for x = 0, 1, ..., from the backward equations and one Fourier transform."""
    radius = np.exp(-8 / points)
    z = radius * np.exp(2j * np.pi * np.arange(points) / points)

    def slope(_, state, b, e, c, a, n, d, r, q, shed, m):
        s, a_cell, n_cell = state.reshape(3, -1)
        ds = b * s**2 + e + c * n_cell + a * a_cell + r * s * n_cell + q * n_cell**2 - (b + e + c + a + r + q) * s
        da = n * a_cell * n_cell + d * n_cell + m * a_cell**2 - (n + d + m) * a_cell
        return np.concatenate([ds, da, shed * (1 - n_cell)])

    state = np.tile(z, 3)
    for rates, span in spans(model, day)[::-1]:
        if span:
            state = solve_ivp(slope, (0, span), state, args=tuple(rates), rtol=1e-8, atol=1e-10).y[:, -1]
    return np.fft.fft((1 - state[:points]) / (1 - z)).real / points / radius ** np.arange(points)


def plain_lineage(model, day, generator):
    """Gillespie's method, drawing the same random numbers as the kernel."""
    changes = np.array([[1, 0, 0], [-1, 0, 0], [-1, 0, 1], [-1, 1, 0], [0, -1, 1]])
    state, output, now, lost = np.array([1, 0, 0]), 0.0, 0.0, np.inf
    for rates, span in spans(model, day):
        end = now + span
        while now < end:
            weights = np.append(state[0] * rates[:4], state[1] * rates[5])
            then = now + generator.standard_exponential() / weights.sum() if weights.sum() else np.inf
            output += rates[4] * state[1] * (min(then, end) - now)
            now = min(then, end)
            if then < end:
                state = state + changes[np.searchsorted(weights.cumsum(), generator.random() * weights.sum())]
                lost = lost if state[0] else min(lost, now)
    return [*state, output, lost]


@given(models | tissues, st.floats(0, 5))
def test_means_equal_the_matrix_exponential(model, day):
    ours = san.mean_cells(model, [day]).to_array().values[:3, 0]
    np.testing.assert_allclose(ours, plain_means(model, day), rtol=1e-9, atol=1e-9)


@given(models | tissues, st.floats(0.1, 3.5))
def test_tail_equals_a_full_fourier_transform(model, day):
    tail, sizes = plain_tail(model, day), np.array([0, 1, 2, 5, 20, 60, 100, 200])
    np.testing.assert_allclose(Tail.of(model, day).share_from(sizes + 1), tail[sizes], rtol=0.03, atol=3e-4)


@given(models)
def test_simulation_equals_plain_gillespie(model):
    counts, output, lost = np.zeros((3, 1, 20), dtype=np.int64), np.zeros((1, 20)), np.full(20, np.inf)
    ends = model.bounds[1:]
    assert simulation.grow(ends, model.rates, ends[-1:], 10**6, np.random.default_rng(1), counts, output, lost)
    generator = np.random.default_rng(1)
    plain = [plain_lineage(model, 3, generator) for _ in range(20)]
    np.testing.assert_allclose(np.column_stack([*counts[:, 0], output[0], lost]), plain)


@given(tissues)
def test_simulation_of_all_events_equals_plain_gillespie(model):
    changes = {"S": [1, 0, 0], "A": [0, 1, 0], "N": [0, 0, 1], "0": [0, 0, 0]}
    events = [event.split("->") for event in model.events]
    generator = np.random.default_rng(1)
    plain = []
    for _ in range(10):
        state = np.array([1, 0, 0])
        for rates, left in spans(model, 3):
            while (weights := rates * [1, 1, 1, 1, 2, 1, 1, 1, 1, 1] * [state @ changes[by] for by, _ in events]).any():
                left -= generator.standard_exponential() / weights.sum()
                if left <= 0:
                    break
                parent, offspring = events[np.searchsorted(weights.cumsum(), generator.random() * weights.sum())]
                state = state - changes[parent] + np.sum([changes[cell] for cell in offspring], axis=0)
        plain.append(state)
    counts = np.zeros((3, 1, 10), dtype=np.int64)
    ends = model.bounds[1:]
    arguments = ends, model.rates, np.full(10, 2.0), ends[-1:], 10**6, np.random.default_rng(1)
    assert simulation.grow_with_all_events(*arguments, counts, np.full(10, np.inf))
    np.testing.assert_array_equal(counts[:, 0].T, plain)


@given(tissues)
def test_clone_probabilities_equal_a_full_fourier_transform(model):
    model = model.with_rates({"S->0 0-1.5": 0.1, "S->SS 0-1.5": 0.5})
    sizes = np.array([2, 3, 5, 9, 70])
    likelihood = san.fit(
        {"day": np.repeat([1, 1.4, 2.5], 5), "cells": np.tile(sizes, 3)}, model=model, free=[], least_size=2
    ).likelihood
    tails = np.array([plain_tail(model, day, 256) for day in likelihood.days])
    plain = (tails[:, sizes - 1] - tails[:, sizes]) / tails[:, [1]]
    np.testing.assert_allclose(likelihood.probabilities(model.all_rates[None], np.zeros(1))[0], plain, atol=3e-4)


def test_ranked_misses_equal_an_interpolation_of_the_tail():
    example = san.example()
    model = replace(example.model, spread=0.8)
    likelihood = example.revised(model, days=[25]).likelihood
    (curve,) = likelihood.curves
    levels = digamma(curve.ranks) - digamma(model.labels + 1)
    plain = np.log(Tail.of(model, 25, curve.run).sizes(levels)) - curve.mean
    np.testing.assert_allclose(likelihood.misses(model.all_rates[None], np.array([0.8]))[1][0], plain, atol=0.02)


def test_errors_equal_a_plain_mixture_of_multivariate_normals():
    generator = np.random.default_rng(0)
    known, shape = (np.cov(generator.normal(size=(4, 9))) for _ in range(2))
    misses = generator.normal(size=(3, 4)) * [[0.1], [1], [4]]
    parts = [multivariate_normal(cov=known + sd**2 * shape).logpdf(misses) for sd in np.geomspace(0.003, 2, 45)]
    gaps = Errors.of([known], [shape]).log_likelihood(misses) - logsumexp(parts, axis=0)
    assert np.ptp(gaps) < 1e-9


def test_the_samplers_coordinates_invert_and_keep_the_prior_uniform():
    target = san.example().target()
    values = np.random.default_rng(0).uniform(0.1, 2.9, (5, 7))
    points = target.coordinates(values)
    back, log_prior = target.values(points)
    np.testing.assert_allclose(back, values)
    slopes = np.stack([(target.values(points + 1e-7 * step)[0] - back) / 1e-7 for step in np.eye(7)], axis=1)
    np.testing.assert_allclose(np.linalg.slogdet(slopes)[1], log_prior, atol=1e-4)


@pytest.mark.parametrize("spread", [0.7, 1.5])
def test_seven_classes_stand_for_a_continuous_spread(spread):
    model = replace(BUSY, spread=spread, founders=300_000)
    ranks = np.array([100, 1000, 10_000, 100_000])
    simulated = np.sort(san.simulate(model, [8], rng=0).sizes.values[0])[::-1][ranks - 1]
    np.testing.assert_allclose(san.ranked_sizes(model, 8, ranks)["median"], simulated, rtol=0.08)


@pytest.mark.parametrize(("gamma", "labels"), [(False, 1), (True, 1), (False, 1.5)])
def test_theory_matches_a_simulated_and_sequenced_organoid(gamma, labels):
    model, run = replace(BUSY, labels_per_cell=labels), san.Sequencing(3e7, read_threshold=8, gamma=gamma)
    reads = san.simulate(model, [8], rng=0).sequence(8, run, rng=0)
    assert len(reads) == pytest.approx(observed_lineages(model, 8, run), rel=0.01)
    tail, edges = Tail.of(model, 8, run), np.array([0.1, 2, 20, 100, 1000])
    found = np.histogram(reads / tail.per_cell, edges)[0]
    np.testing.assert_allclose(found, model.labels * tail.share_between(edges), rtol=0.04)


def test_s_cell_theory_matches_the_simulation():
    cells = san.simulate(BUSY, [1, 8], rng=0).cells
    counts = san.lineage_counts(BUSY, [1, 8])
    np.testing.assert_allclose((cells.S > 0).sum("lineage"), counts.with_s_cells, rtol=0.02)
    np.testing.assert_array_equal(cells.extinction_day > 8, cells.S.sel(day=8) > 0)
    with_ten = (cells.S.sel(day=8) >= 10).sum() / (cells.S.sel(day=8) > 0).sum()
    assert with_ten == pytest.approx(san.s_cells_per_lineage(BUSY, [8], [10]).item(), rel=0.03)


def test_later_extinction_means_a_larger_lineage():
    model = san.paper_model()
    assert san.final_size(model, [2, 5, 14, 25], s_cells=5).round().tolist() == [79, 263, 1292, 3523]
    np.testing.assert_allclose(san.extinction_time(model, san.final_size(model, [0, 3, 30])), [0, 3, 30])
    paths = san.trajectories(san.simulate(model, [40], rng=0), [12, 14, 20, 40])
    assert all(a < b for a, b in pairwise(paths.total.sel(day=40, quantile=0.5).values))


def test_a_simulation_in_many_tasks_is_the_same_on_any_executor(monkeypatch):
    monkeypatch.setattr(simulation, "_EVENTS_PER_TASK", 10_000)
    model = replace(BUSY, founders=2000)
    with ThreadPoolExecutor(3) as pool:
        assert san.simulate(model, [8], rng=5, executor=pool).identical(san.simulate(model, [8], rng=5))


@pytest.mark.parametrize("rates", [{"S->SS 11-40": 4}, {"S->SS 11-40": 50}, {"S->SS 11-40": 2.0, "S->A 11-40": 1.68}])
def test_exploding_rates_are_refused_before_any_simulation(rates, monkeypatch):
    monkeypatch.setattr(simulation, "grow", None)
    with pytest.raises(qw.InputError, match="explode"):
        san.simulate(san.paper_model().with_rates(rates), [40])
