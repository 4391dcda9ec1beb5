"""Each kernel against a plain twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import approx_fprime

from qfm_widgets import hspc
from qfm_widgets.hspc.estimation.optimise import box_step
from qfm_widgets.hspc.graph import Graph
from qfm_widgets.hspc.supply import integrate
from qfm_widgets.hspc.trajectory import likelihood
from qfm_widgets.hspc.trajectory.examples import TRUE_NODES
from qfm_widgets.hspc.trajectory.model import Dynamics, rates_from
from qfm_widgets.hspc.trajectory.published import Distribution

SEEDS = st.integers(0, 10_000)
TIMES = np.array([0.0, 1, 4, 9, 30])


def random_flow(seed, logistic, switches):
    """A cyclic graph whose root cluster has two hidden compartments."""
    random = np.random.default_rng(seed)
    edges = (("a", "b"), ("a", "C"), ("b", "C"), ("C", "D"), ("D", "C"))
    graph = Graph(
        ("a", "b", "C", "D"), ("R", "R", "C", "D"), edges, "a", ("labelled", "unlabelled"), logistic, switches
    )
    values = random.uniform(0.05, 1, graph.size) ** 2
    values[graph.proliferation_slots] = random.uniform(-1, 0.1, graph.proliferation_slots.shape)
    values[graph.logistic_slots[:, 1]] = 50
    values[graph.initial_slots] = random.uniform(1, 20, graph.initial_slots.shape)
    return graph, values


def plain_flow(graph, values):
    def slope(time, cells):
        phase = np.searchsorted(graph.switch_times, time)
        change = values[graph.proliferation_slots[phase]] * cells
        for source, target, rate in zip(graph.source, graph.target, values[graph.rate_slots[phase]], strict=True):
            change[source] -= rate * cells[source]
            change[target] += rate * cells[source]
        if graph.logistic:
            rate, capacity = values[graph.logistic_slots[phase]]
            change[0] = rate * cells[:2].sum() * (1 - cells[:2].sum() / capacity) - change[1]
        return change

    runs = [solve_ivp(slope, (0, 30), x, "LSODA", TIMES, rtol=1e-10, atol=1e-10) for x in values[graph.initial_slots]]
    return np.stack([run.y.T for run in runs], axis=1)


@given(SEEDS, st.booleans(), st.sampled_from([(), (4.0,), (2.5, 20.0)]))
def test_the_flow_solver_and_its_derivatives(seed, logistic, switches):
    graph, values = random_flow(seed, logistic, switches)
    free = np.flatnonzero(graph.used)
    sizes, slopes = integrate(graph, values, 0.0, TIMES, free)
    np.testing.assert_allclose(sizes, plain_flow(graph, values), rtol=1e-5, atol=1e-5)
    for column, nudge in enumerate(1e-6 * np.eye(graph.size)[free]):
        up, down = (integrate(graph, values + sign * nudge, 0.0, TIMES)[0] for sign in (1, -1))
        np.testing.assert_allclose(
            slopes[:, :, column], (up - down) / 2e-6, atol=1e-4 * np.abs(up - down).max() / 2e-6 + 1e-6
        )


def test_equal_loss_rates_make_a_defective_matrix_which_is_solved_exactly():
    clusters = {"cluster": ["S", "P"], "net_proliferation": [0, -0.5], "labelled0": [1, 0]}
    model = hspc.flow_model({"source": ["S"], "target": ["P"], "rate": [0.5]}, clusters)
    np.testing.assert_allclose(model.solve(TIMES)[:, 0, 0], 0.5 * TIMES * np.exp(-0.5 * TIMES), rtol=1e-12)


@given(SEEDS)
def test_the_bounded_step(seed):
    random = np.random.default_rng(seed)
    root, gradient = random.normal(size=(9, 6)), 3 * random.normal(size=6)
    matrix, below, above = root.T @ root, -random.random(6), random.random(6)
    expected, moving = np.zeros(6), np.ones(6, dtype=bool)
    while moving.any():
        aim = np.zeros(6)
        aim[moving] = -np.linalg.solve(matrix[moving][:, moving], (gradient + matrix @ expected)[moving])
        reach = np.divide(np.where(aim > 0, above, below) - expected, aim, out=np.full(6, np.inf), where=moving)
        expected += min(reach.min(), 1) * aim
        if reach.min() >= 1:
            break
        moving[reach.argmin()] = False
    step = np.zeros(6)
    box_step(matrix, gradient, below, above, step, np.ones(6, dtype=bool))
    np.testing.assert_allclose(step, expected, atol=1e-9)


@given(SEEDS)
def test_the_trajectory_solver(seed):
    size, random = 40, np.random.default_rng(seed)
    nodes, initial = TRUE_NODES + random.normal(0, [[0.5], [0.3], [0.03]], (3, 9)), random.random(size)
    diffusion, drift, _ = rates_from(nodes, np.arange(1, size) / size)
    matrix = np.diag(rates_from(nodes, (np.arange(size) + 0.5) / size)[2])
    for face in range(size - 1):
        flux = diffusion[face] * size**2 * np.array([1, -1]) + drift[face] * size / 2
        matrix[face : face + 2, face : face + 2] += np.outer([-1, 1], flux)
    solved = Dynamics(initial, positive=False).solve(nodes, TIMES, fineness=32)[..., 0]
    for time, cells in zip(TIMES, solved, strict=True):
        np.testing.assert_allclose(cells, expm(matrix * time) @ initial, atol=1e-4 * cells.max())


def test_the_trajectory_jacobian():
    fit = hspc.example_trajectory()
    problem, point = likelihood.pose(fit.sample)[0], fit.nodes.ravel()
    np.testing.assert_allclose(problem.linearised(point)[1], approx_fprime(point, problem.residuals, 1e-7), atol=5e-3)


def test_runaway_growth_is_not_damped_into_a_good_fit():
    nodes = TRUE_NODES * [[1], [1], [0]] + [[0], [0], [5]]
    assert np.isnan(Dynamics(np.ones(30), positive=True).solve(nodes, np.array([0.0, 4, 266]))[-1]).all()


def test_the_default_flux_keeps_densities_positive_under_strong_drift():
    nodes, initial = np.array([[-12.0], [-2], [0]]) * np.ones(9), np.eye(50)[5]
    least = [Dynamics(initial, positive).solve(nodes, TIMES[:3], fineness=32).min() for positive in (True, False)]
    assert least[0] > -1e-5
    assert least[1] < -0.05


@given(SEEDS)
def test_the_area_between_distribution_functions(seed):
    random = np.random.default_rng(seed)
    own, levels, grid = (
        Distribution(random.random(12)),
        random.uniform(-0.1, 1.1, 5),
        (np.arange(50_000) + 0.5) / 50_000,
    )
    expected = np.abs(levels[(grid * 5).astype(int)] - own(grid)).mean()
    assert own.area_to(np.linspace(0, 1, 6), levels)[0] == pytest.approx(expected, abs=1e-4)
