"""The filter and the population's kernels against plain twins, and the simulation against the theory."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from benchmarks.dense_memory import dense_log_likelihood, dense_problems
from qfm_widgets import memory
from qfm_widgets.memory.course import fit_course, whiten
from qfm_widgets.memory.model import decay_curves
from qfm_widgets.memory.posterior import hierarchy, nuts
from qfm_widgets.memory.posterior.kalman import N_OWN, N_SHARED, span
from qfm_widgets.memory.posterior.laplace import approximate
from qfm_widgets.memory.posterior.problem import Problem

MODEL = memory.Model(noise=20)


def awkward_traces(seed):
    """Two blocks of pairs, with gaps, unequal lengths and cells that are older than their partners."""
    random, traces = np.random.default_rng(seed), memory.simulate(MODEL, 18, cycle=5, frame_interval=0.25, rng=seed)
    values = traces.values.where(random.random(traces.values.shape) > 0.1)
    cells = {
        name: usual * random.lognormal(0, 0.3, (18, 2))
        for name, usual in [("mu", 2e3), ("sigma_s", 600), ("sigma_r", 150)]
    }
    return replace(traces, values=values, ages=random.integers(0, 3, (18, 2)) * 2.0), cells


@given(st.integers(0, 99), st.sampled_from([0.05, 1 / np.log(2), 2, 50]), st.floats(-0.99, 0.99))
def test_the_filter_equals_a_dense_gaussian_process(seed, tau_s, rho):
    (traces, cells), model = awkward_traces(seed), replace(MODEL, tau_s=tau_s, rho=rho)
    found = memory.log_likelihood(traces, model, **cells)["log_likelihood"]
    np.testing.assert_allclose(found, dense_log_likelihood(dense_problems(traces, model, **cells)), rtol=1e-8)


@pytest.mark.parametrize("name", ["mu", "sigma_s", "sigma_r", "tau_s", "rho", "noise"])
def test_the_gradient_equals_differences(name):
    traces, cells = awkward_traces(0)
    step = 1e-5 * (cells[name] * [1, -2] if name in cells else getattr(MODEL, name))

    def at(sign):
        if name in cells:
            return memory.log_likelihood(traces, MODEL, **{**cells, name: cells[name] + sign * step})
        return memory.log_likelihood(traces, replace(MODEL, **{name: getattr(MODEL, name) + sign * step}), **cells)

    predicted = (at(0)[f"d_{name}"].to_numpy() * step).reshape(18, -1).sum(axis=1)
    np.testing.assert_allclose(predicted, (at(1) - at(-1))["log_likelihood"] / 2, rtol=1e-4, atol=1e-10)


TRACES, CELLS = awkward_traces(1)


def test_whitening_equals_a_dense_cholesky_factor():
    traces = replace(TRACES, ages=0 * TRACES.ages)
    covariance = dense_problems(traces, replace(MODEL, rho=0), **CELLS)[0][0]
    seen = traces.values[0, 0].notnull().to_numpy()
    columns = np.column_stack([np.arange(len(seen)), traces.values[0, 0]])
    expected = np.linalg.solve(np.linalg.cholesky(covariance[: seen.sum(), : seen.sum()]), columns[seen])
    step = span(1 / MODEL.tau_s, MODEL.gamma, traces.frame_interval, 0.5)
    share = MODEL.gamma / (1 / MODEL.tau_s + MODEL.gamma)
    whiten(columns, CELLS["sigma_s"][0, 0], CELLS["sigma_r"][0, 0], float(MODEL.noise), step, 0.5, share)
    np.testing.assert_allclose(columns[seen], expected, atol=1e-8)
    assert not columns[~seen].any()


@pytest.mark.parametrize("moved", range(N_SHARED))
def test_the_slope_in_each_shared_parameter_equals_differences(problem, moved):
    shared = np.array([2.0, 0.4, 1e-4, 0.3, -0.4, 0.8])
    step = 1e-4 * shared[moved] * np.eye(N_SHARED)[moved]
    ahead, behind = (problem.likelihood(problem.start_own, shared + sign * step) for sign in (1, -1))
    slopes = problem.likelihood.slopes(problem.start_own, shared)[:, N_OWN:]
    np.testing.assert_allclose(slopes @ step, (ahead - behind) / 2, rtol=1e-4, atol=1e-10)


@pytest.fixture(scope="module")
def problem():
    return Problem.of(TRACES, 1.0, "weak", course=fit_course(TRACES, MODEL, CELLS, None, None))


def test_the_gradient_that_nuts_gets_equals_differences(problem):
    evaluate, random = nuts.log_density(problem), np.random.default_rng(0)
    raw = hierarchy.centre(problem.start_own, problem.population(problem.start))
    position = np.concatenate([problem.start[problem.free], raw.ravel()])
    for step in 1e-6 * np.vstack([np.eye(len(position))[:16], random.normal(size=len(position))]):
        difference = (evaluate(position + step)[0] - evaluate(position - step)[0]) / 2
        assert evaluate(position)[1] @ step == pytest.approx(difference, rel=1e-3, abs=1e-10)


def test_the_marginal_equals_its_gaussian_integral(problem):
    approximation = approximate(problem)
    sites = approximation.gaussians

    def plain(point):
        at = problem.population(point)
        total, (means, log_sds, shared) = at[-1], np.split(at[:-1], [6, 12])
        for centre, slopes, curvature in zip(sites.centre, sites.slopes, sites.curvature, strict=True):
            step = np.concatenate([means - centre, shared - sites.shared])
            pull, covariance = (
                (slopes - curvature @ step)[:6],
                np.linalg.inv(curvature[:6, :6] + np.diag(np.exp(-2 * log_sds))),
            )
            total += step @ (slopes - curvature @ step / 2) + multivariate_normal(means, np.exp(2 * log_sds)).logpdf(
                means
            )
            total -= multivariate_normal(covariance @ pull, covariance).logpdf(np.zeros(6))
        return total

    points = approximation.mode + np.random.default_rng(0).normal(0, 0.1, (3, 12))
    np.testing.assert_allclose(
        sites.density(problem, points), [plain(point) for point in problem.whole(points)], atol=1e-7
    )


def test_simulated_pairs_follow_the_predicted_curve():
    model = memory.Model(cv=0.3, lam=0.6, rho=0.3, kappa=0.7, noise=100)
    values = memory.simulate(model, 20_000, cycle=8, cycle_cv=0, frame_interval=1, rng=0).values.to_numpy()
    measured = [np.corrcoef(values[:, :, frame].T)[0, 1] for frame in range(8)]
    np.testing.assert_allclose(measured, decay_curves(model, range(8))["full"], atol=0.015)


def test_in_a_lineage_mothers_and_sisters_share_lambda_and_the_reporter_is_halved():
    lineage = memory.simulate_lineage(memory.Model(lam=0.6), 14, cycle=2, rng=0)
    levels, daughters = np.log(lineage["level"].to_numpy()), np.arange(2**14 - 1, 2**15 - 1)
    mothers = (daughters - 1) // 2
    assert np.corrcoef(levels[daughters], levels[mothers])[0, 1] == pytest.approx(0.6, abs=0.04)
    assert np.corrcoef(levels[daughters].reshape(-1, 2).T)[0, 1] == pytest.approx(0.6, abs=0.04)
    np.testing.assert_allclose(lineage["reporter"][daughters, 0], lineage["reporter"][mothers, -1] / 2, atol=1e-8)
