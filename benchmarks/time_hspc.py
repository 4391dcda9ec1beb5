"""Timings of the HSPC models. The 22-compartment counts are simulated from the published parameters."""

import os
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import qfm_widgets as qw
from qfm_widgets import hspc
from qfm_widgets.core import stream
from qfm_widgets.hspc.course import TimeCourse
from qfm_widgets.hspc.estimation.posing import pose
from qfm_widgets.hspc.estimation.starts import balanced_start, typical_sizes

from .harness import SHARED, Case, Peer, clock
from .study_hspc_fractions import edges_of, sampled, steady_tissue

DAYS = [3, 7, 12, 27, 49, 76, 112, 161, 269]
PUBLISHED = {
    "root": "0a",
    "logistic": True,
    "hidden": {"0": ["0a", "0b", "0c"]},
    "priors": {"unlabelled 0a": (1000, 500)},
    "bounds": {"0a->0b": (0, 0.02), "0a->0c": (0, 0.02)},
}
SCIPY_EVALUATIONS = 60


def scipy_sizes(graph, values, times):
    """(time, population, compartment), as one would write it with SciPy alone."""
    size, root = len(graph.compartments), graph.compartments.index(graph.root)
    matrix = np.diag(-graph.loss[0] @ values)
    matrix[graph.target, graph.source] = values[graph.rate_slots[0]]
    rate, capacity = values[graph.logistic_slots[0]]

    def slope(_, state):
        cells = state.reshape(-1, size)
        change, total = cells @ matrix.T, cells @ graph.in_root
        change[:, root] += rate * total * (1 - total / capacity) - change @ graph.in_root
        return change.ravel()

    start = values[graph.initial_slots].ravel()
    solved = solve_ivp(slope, times[[0, -1]], start, "LSODA", times, rtol=1e-6, atol=1e-6)
    return solved.y.T.reshape(len(times), -1, size)


def scipy_fit(fit):
    """A lower bound on SciPy's time: it is stopped after a fixed number of steps if it has not converged."""
    course, graph = TimeCourse.of(fit.counts), fit.model.graph
    problem = pose(fit.model, course, fit.settings, None)
    start = balanced_start(graph, course.times, typical_sizes(course), problem.limits, stream(0, 0, 0))

    def residuals(point):
        values = problem.values(point)
        sizes = scipy_sizes(graph, values, course.times) @ graph.membership
        return problem.residuals_of(values, problem.target.scale(sizes, None)[0])

    bounds = problem.lower, problem.upper
    found = least_squares(residuals, start[problem.free], bounds=bounds, x_scale="jac", max_nfev=SCIPY_EVALUATIONS)
    print(f"SciPy stopped at chi-square {2 * found.cost:,.0f} (status {found.status}); ours is {fit.chi2:,.0f}")


def cases(large):
    os.environ.setdefault("QFM_DATA_DIR", str(SHARED / "data"))
    model = qw.datasets.load("hspc")
    counts = hspc.simulate(model, DAYS, animals=40 if large else 4, rng=2024)
    size = f"22 compartments, {counts['replicate'].nunique()} animals"
    fit = partial(hspc.fit, counts, list(model.graph.edges), **PUBLISHED)
    once = partial(fit, method="paper", starts=1)
    fitted = once()
    peer = Peer("solve_ivp and least_squares", lambda: clock(partial(scipy_fit, fitted)))
    yield Case(f"fit from one start, paper's method, {size}", once, 2, None if large else peer)
    yield Case(f"fit, paper's method, {size}", partial(fit, method="paper"), 2)
    yield Case(f"fit, {size}", fit, 2)
    widget = qw.HspcWidget(fitted, tab="What if")
    yield Case(f"rate slider, {size}", lambda: _nudge(widget), 0.1)
    if large:
        cells, sizes = qw.datasets.load("hspc", "neutrophil").values()
        cells = cells.sample(frac=10, replace=True, random_state=0)
        yield Case(f"trajectory, {len(cells):,} cells", partial(hspc.fit_trajectory, cells, sizes))
        return
    solve = partial(scipy_sizes, model.graph, model.values, np.array(DAYS, dtype=float))
    yield Case(
        "forward solve, 22 compartments", partial(model.solve, DAYS), 0.001, Peer("solve_ivp", lambda: clock(solve))
    )
    yield Case(f"200 bootstrap refits, {size}", partial(hspc.bootstrap, fitted, 200), 60)
    yield Case("profile intervals, 10 compartments", partial(hspc.profile, hspc.example()))
    random = np.random.default_rng(0)
    sizes, replaced = steady_tissue(random, 8)
    of_fractions = partial(hspc.fit, sampled(random, sizes, replaced), edges_of(replaced))
    yield Case("fit to fractions, 8 compartments", of_fractions, 0.3)
    yield Case("search over single edges, 8 compartments", partial(hspc.rank_edges, of_fractions()), 5)
    yield Case("further sampling days, 8 compartments", partial(hspc.suggest_days, of_fractions()))
    search = partial(hspc.find_changes, model, qw.datasets.load("hspc", "transplant"), start_time=3, method="paper")
    yield Case("search of 16,384 models, transplantation", search, 240)
    for name in ("monocyte", "megakaryocyte", "neutrophil", "erythroid"):
        data = qw.datasets.load("hspc", name, as_published=True)
        yield Case(f"trajectory, paper's method, {name}", partial(hspc.fit_trajectory, **data, method="paper"), 60)
    yield Case("trajectory, erythroid", partial(hspc.fit_trajectory, **qw.datasets.load("hspc", "erythroid")), 60)


def _nudge(widget):
    widget.rates = {**widget.rates, "2->3": 1.001 * widget.rates["2->3"] + 1e-4}
