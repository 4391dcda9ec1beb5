"""Fit a flow model to a label-propagation time course."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..core import (
    NOT_CONVERGED,
    Floats,
    InputError,
    Note,
    RngLike,
    caution,
    check_choice,
    check_count,
    check_limit,
    run_tasks,
    seed_from,
    stream,
)
from ..io import TableLike
from .estimation.assessment import assess, estimates_table, fitted_means, undetermined_note
from .estimation.noise import Noise, estimate_noise, noise_from_replicates
from .estimation.optimise import Optimum, best_of, minimise
from .estimation.problem import FlowProblem, pose
from .estimation.starts import balanced_start, typical_sizes
from .estimation.uncertainty import bootstrap_refit, profile_limit
from .flow import METHODS, FlowModel
from .graph import Graph, build_graph, read_edges
from .reading import TimeCourse, read
from .result import FlowFit

MAX_JACOBIAN = 30_000_000  # time points × series × parameters
_NOISE_ROUNDS = 8


def fit(
    counts: TableLike,
    edges: TableLike,
    *,
    root: str | None = None,
    method: str = "default",
    logistic: bool = False,
    hidden: Mapping[str, Sequence[str]] | None = None,
    switch_times: Sequence[float] = (),
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, tuple[float, float]] | None = None,
    max_rate: float | None = None,
    starts: int = 4,
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> FlowFit:
    """Fit the rates at which cells flow along a graph of clusters, from the spread of a label.

    Parameters
    ----------
    counts
        Cells in the whole tissue: time (days), replicate, cluster, labelled and, if known, unlabelled.
        Also what `read` returns.
    edges
        The routes that cells may take: source and target. Cycles are allowed.
    root
        The cluster that feeds all others. By default, the one that no edge reaches.
    method
        "default" models each animal's counts; "paper" compares four pooled observables.
    logistic
        Let the root's cluster grow to a capacity.
    hidden
        Sub-compartments that are counted together, as {cluster: [names]}. Edges name the sub-compartments.
    switch_times
        Days on which all rates change.
    bounds, fixed, priors
        By parameter name, such as "A->B", "proliferation A" or "labelled A": (lowest, highest), a value,
        and (mean, standard deviation).
    max_rate
        The fastest rate a day. By default 4, or more if the sampling is dense enough to show more.
    starts
        Random starting points, of which the best fit is kept.
    columns
        Your own headers, as {role: header}.
    rng
        The seed of the starting points.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> marrow = hspc.example_model()
    >>> counts = hspc.simulate(marrow, [3, 7, 14, 28, 56, 112], rng=1)
    >>> fit(counts, list(marrow.graph.edges), root="HSC")
    <FlowFit (simulated): 10 compartments, 9 edges, 24 animals>
    """
    check_choice("method", method, METHODS)
    checked = read(counts, columns=columns)
    cells = checked.cells
    table, pairs = read_edges(edges, columns)
    structure: dict[str, Any] = {"root": root, "hidden": hidden, "logistic": logistic, "switch_times": switch_times}
    graph = build_graph(
        table, pairs, cells["cluster"].values.tolist(), populations=cells["population"].values.tolist(), **structure
    )
    settings = structure | {"root": graph.root, "switch_times": graph.switch_times, "method": method}
    settings |= {"bounds": bounds, "fixed": fixed, "priors": priors, "max_rate": max_rate}
    settings["starts"] = check_count("starts", starts, 1, 1000)
    result = _fit(cells, graph, settings, seed_from(rng), [*checked.notes, *table.notes], None, executor)
    return replace(result, simulated=checked.simulated, receipt=(*checked.receipt, *table.receipt))


def refit(fit: FlowFit, changes: Mapping[str, float] | None = None, *, executor: Executor | None = None) -> FlowFit:
    """Fit the same counts again, also from the old rates with `changes`. A new "A->B" adds an edge; 0 cuts one.

    >>> from qfm_widgets import hspc
    >>> refit(hspc.example(), {"HSC->Megakaryocyte": 0.01}).edges.sizes["edge"]
    10
    """
    model = fit.model.edited(changes or {})
    old = model.graph
    touched = np.isin(old.rate_slots, [slot for name in changes or {} for slot in old.slots(name)]).any(axis=0)
    kept = [old.edges[edge] for edge in np.flatnonzero(model.values[old.rate_slots].any(axis=0) | ~touched)]
    structure = {name: fit.settings[name] for name in ("root", "hidden", "logistic", "switch_times")}
    graph = build_graph(*read_edges(kept, None), old.clusters, populations=old.populations, **structure)
    cut = set(old.names) - set(graph.names)
    settings = dict(fit.settings)
    for option in ("bounds", "fixed", "priors"):
        given = (settings[option] or {}).items()
        settings[option] = {name: value for name, value in given if old.names[old.slots(name)[0]] not in cut} or None
    values = model.values[[old.names.index(name) for name in graph.names]]
    notes = [note for note in fit.notes if note.kind in ("left_out", "codes", "dates")]
    result = _fit(fit.counts, graph, settings, fit.seed or 0, notes, values, executor)
    return replace(result, simulated=fit.simulated, receipt=fit.receipt)


def profile(fit: FlowFit, *, executor: Executor | None = None) -> FlowFit:
    """The fit with profile-likelihood intervals in place of those from the curvature.

    >>> from qfm_widgets import hspc
    >>> profile(hspc.example()).estimates.attrs["intervals"]
    'profile likelihood'
    """
    problem = _problem_of(fit)
    estimates = fit.estimates
    weights = fit.model.graph.quantities[1]
    rows = np.flatnonzero(weights[:, problem.free].any(axis=1))
    value = estimates["value"].to_numpy()
    limits = estimates[["lower", "upper"]].to_dataarray().to_numpy().copy()
    scale = np.abs(value) + np.abs(weights) @ problem.floor
    first = np.clip(np.abs(limits - value), 1e-6 * scale, scale)
    tasks = [(sign * weights[row], first[end, row]) for row in rows for end, sign in enumerate((-1, 1))]
    work = partial(profile_limit, problem, fit.cutoff * np.sqrt(fit.dispersion))
    found = run_tasks(work, tasks, label="Profiling the likelihood", executor=executor)
    limits[:, rows] = (np.reshape([limit for limit, _ in found], (-1, 2)) * [-1, 1]).T + 0.0
    estimates = estimates_table(problem, limits).assign_attrs(intervals="profile likelihood")
    notes = [note for note in fit.notes if note.kind != "undetermined"] + undetermined_note(problem, estimates)
    if min((best.cost for _, best in found), default=np.inf) + problem.target.within < fit.chi2 - 1:
        notes.append(caution("better_fit", "Profiling met a better fit than this one. Fit again with more starts."))
    return replace(fit, estimates=estimates, notes=tuple(notes))


def bootstrap(fit: FlowFit, refits: int = 200, *, rng: RngLike = 0, executor: Executor | None = None) -> FlowFit:
    """The fit with `draws`, from which `curves` then takes its bands.

    By default each refit is to new data from the fitted model and noise, which needs no replicates.
    A fit by `method="paper"` resamples the animals of each time point.

    >>> from qfm_widgets import hspc
    >>> len(bootstrap(hspc.example(), 20).draws)
    20
    """
    course = TimeCourse.of(fit.counts) if fit.noise is None else None
    work = partial(bootstrap_refit, _problem_of(fit), course, np.sqrt(fit.dispersion), seed_from(rng))
    tasks = range(check_count("refits", refits, 10, 10_000))
    return replace(fit, draws=np.array(run_tasks(work, tasks, label="Bootstrapping", executor=executor)))


def _problem_of(fit: FlowFit) -> FlowProblem:
    noise = None if fit.noise is None else Noise.from_numbers(fit.noise)
    return pose(fit.model, TimeCourse.of(fit.counts), fit.settings, noise)


def _fit(
    cells: xr.DataArray,
    graph: Graph,
    settings: Mapping[str, Any],
    seed: int,
    notes: list[Note],
    warm: Floats | None,
    executor: Executor | None,
) -> FlowFit:
    cells = cells.sel(cluster=graph.clusters)
    course = TimeCourse.of(cells)
    first = float(course.times[0])
    last = float(course.times[-1])
    if not all(first < time < last for time in graph.switch_times):
        raise InputError(f"switch_times must lie between the first and the last day, {first:g} and {last:g}.")
    work = len(course.times) * graph.initial_slots.size * graph.size
    check_limit("time points × series × parameters", work, MAX_JACOBIAN, "Merge clusters, or round the times.")
    by_paper = settings["method"] == "paper"
    model = FlowModel(graph, np.ones(graph.size), first, last)
    replicated = None if by_paper else noise_from_replicates(course)
    noise = None if by_paper else replicated[0] if replicated else Noise.guess(course)
    problem = pose(model, course, settings, noise)
    sizes = typical_sizes(course)
    rough = pose(model, course, settings, Noise.guess(course))
    starts = [
        balanced_start(graph, course.times, sizes, problem.limits, stream(seed, 0, start))[problem.free]
        for start in range(settings["starts"])
    ]
    starts += [] if warm is None else [warm[problem.free]]
    best = best_of(run_tasks(partial(_descend, rough, problem), starts, label="Fitting", executor=executor))
    if not np.isfinite(best.cost):
        raise InputError("The model overflows from every start. Check the bounds and the fixed values.")
    if noise is not None and not replicated:
        if (course.cells > 0).sum() < len(problem.free) + 5:
            notes.append(
                caution(
                    "noise_assumed",
                    "There are too few counts to measure their noise, so intervals assume a scatter of 20%.",
                )
            )
        else:
            noise, best = _with_residual_noise(problem, course, settings, best)
            problem = pose(model, course, settings, noise)
    best = minimise(problem, best.point, tolerance=1e-3)
    if not best.converged:
        notes.append(
            caution(
                NOT_CONVERGED, "The fit had not converged when it stopped. Refit, or fix rates that are not determined."
            )
        )
    return assess(problem.at(best.point), cells, noise, replicated[1] if replicated else None, settings, seed, notes)


def _descend(rough: FlowProblem, problem: FlowProblem, start: Floats) -> Optimum:
    """A loose error model on the log scale leads far starts in; the real one finishes."""
    near = minimise(rough, start, iterations=25, tolerance=0.5)
    return minimise(problem, near.point, iterations=100, tolerance=0.05)


def _with_residual_noise(
    problem: FlowProblem, course: TimeCourse, settings: Mapping[str, Any], best: Optimum
) -> tuple[Noise, Optimum]:
    """Without replicates, fit the noise and the rates in turn."""
    noise = Noise.guess(course)
    for _ in range(_NOISE_ROUNDS):
        before = noise
        noise = estimate_noise(course, course.cells, fitted_means(problem.at(best.point), course), len(problem.free))
        best = minimise(pose(problem.model, course, settings, noise), best.point, tolerance=1e-2)
        if np.allclose(noise.numbers, before.numbers, rtol=0.05):
            break
    return noise, best
