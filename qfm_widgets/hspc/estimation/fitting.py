"""Find the best rates from several starts, measuring the noise on the way."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...core import NOT_CONVERGED, Floats, InputError, Ints, Note, caution, check_limit, run_tasks, stream
from ..course import TimeCourse
from ..flow import FlowModel
from ..graph import Graph
from ..result import FlowFit
from .assessment import assess, estimates_table, fitted_sizes, undetermined_note
from .noise import Noise, estimate_noise, noise_from_replicates
from .optimise import Optimum, best_of, minimise
from .posing import pose
from .problem import FlowProblem
from .shares import LEAST_FREEDOM, ShareNoise
from .starts import balanced_start, typical_cells
from .uncertainty import covariance_at, profile_limit

MAX_JACOBIAN = 30_000_000  # time points × series × parameters
_NOISE_ROUNDS = 8
_SHARE_NOISE_ROUNDS = 3
_UNSEEN = 3.0  # turnovers between two samples, after which a compartment is 95% replaced
_PROFILED_UNASKED = 8  # more undetermined quantities than this would take seconds, and are left to `profile`


def best_fit(
    counts: xr.DataArray,
    graph: Graph,
    settings: Mapping[str, Any],
    notes: list[Note],
    warm: Floats | None,
    executor: Executor | None,
) -> FlowFit:
    """The fit of checked counts, from random starts and from the `warm` values."""
    course = TimeCourse.of(counts, graph)
    first = float(course.times[0])
    last = float(course.times[-1])
    if not all(first < time < last for time in graph.switch_times):
        raise InputError(f"switch_times must lie between the first and the last day, {first:g} and {last:g}.")
    work = len(course.times) * graph.initial_slots.size * graph.size
    check_limit("time points × series × parameters", work, MAX_JACOBIAN, "Merge clusters, or round the times.")
    model = FlowModel(graph, np.ones(graph.size), first, last)
    loose = ShareNoise.guess(course) if course.are_shares else Noise.guess(course)
    noise: Noise | ShareNoise | None = loose
    replicate_freedom = None
    if settings["method"] == "paper":
        noise = None
    elif not course.are_shares:
        noise, replicate_freedom = noise_from_replicates(course) or (loose, None)
    rough = pose(model, course, settings, loose)
    problem = rough if noise is loose else pose(model, course, settings, noise)

    cells = typical_cells(course, graph, settings["sizes"])
    starts = [
        balanced_start(graph, course.times, cells, problem.limits, stream(settings["rng"], 0, start))[problem.free]
        for start in range(settings["starts"])
    ]
    if warm is not None:
        starts.append(warm[problem.free])
    best = best_of(run_tasks(partial(_descend, rough, problem), starts, label="Fitting", executor=executor))
    if not np.isfinite(best.cost):
        raise InputError("The model overflows from every start. Check the bounds and the fixed values.")

    if noise is not None and replicate_freedom is None:
        if _freedom(problem, course) < LEAST_FREEDOM:
            text = "There are too few counts to measure their noise, so intervals assume a scatter of 20%."
            notes = [*notes, caution("noise_assumed", text)]
        else:
            noise, best = _with_residual_noise(problem, course, settings, noise, best)
            problem = pose(model, course, settings, noise)
    if course.are_shares and (graph.loss @ problem.values(best.point)).max() * np.diff(course.times).min() > _UNSEEN:
        # So fast a turnover has no gradient, and the loose error model may have left it there wrongly.
        again = run_tasks(partial(_descend, problem, problem), starts, label="Fitting", executor=executor)
        best = best_of([best, *again])
    best = minimise(problem, best.point, tolerance=1e-3)
    if not best.converged:
        text = "The fit had not converged when it stopped. Refit, or fix rates that are not determined."
        notes = [*notes, caution(NOT_CONVERGED, text)]
    fit = assess(problem.at(best.point), counts, noise, replicate_freedom, settings, notes)
    if not (course.are_shares or graph.is_supplied):
        return fit
    # A compartment that is replaced between two samples has a least turnover, which the curvature cannot see.
    rows = np.append(graph.rate_slots, graph.size + np.arange(graph.proliferation_slots.size))
    vague = rows[~fit.estimates["determined"].to_numpy()[rows]]
    return with_profiles(fit, vague, executor) if 0 < len(vague) <= _PROFILED_UNASKED else fit


def with_profiles(fit: FlowFit, rows: Ints, executor: Executor | None) -> FlowFit:
    """The fit with profile-likelihood limits for these rows of its estimates."""
    problem = problem_of(fit)
    weights = fit.model.graph.quantities[1]
    rows = rows[weights[rows][:, problem.moving].any(axis=1)]
    value = fit.estimates["value"].to_numpy()
    limits = np.array([fit.estimates["lower"], fit.estimates["upper"]])
    scale = np.abs(value) + np.abs(weights) @ problem.floor
    first = np.clip(np.abs(limits - value), 1e-6 * scale, scale)
    signs = np.array([-1, 1])
    tasks = [(sign * weights[row], first[end, row]) for row in rows for end, sign in enumerate(signs)]
    work = partial(profile_limit, problem, fit.cutoff * np.sqrt(fit.dispersion), covariance_at(problem, problem.start))
    found = run_tasks(work, tasks, label="Profiling the likelihood", executor=executor)
    limits[:, rows] = (np.reshape([limit for limit, _ in found], (-1, 2)) * signs).T + 0.0  # never a negative zero
    estimates = estimates_table(problem, limits)
    notes = [note for note in fit.notes if note.kind not in ("undetermined", "better_fit")]
    notes += undetermined_note(problem, estimates)
    if min((cost for _, cost in found), default=np.inf) + problem.target.within < fit.chi2 - 1:
        notes.append(caution("better_fit", "Profiling met a better fit than this one. Fit again with more starts."))
    return replace(fit, estimates=estimates, notes=tuple(notes))


def problem_of(fit: FlowFit) -> FlowProblem:
    """The problem that a fit solved, at its optimum."""
    return pose(fit.model, TimeCourse.of(fit.counts, fit.model.graph), fit.settings, noise_of(fit))


def check_has_noise(fit: FlowFit) -> None:
    if not isinstance(fit, FlowFit) or fit.noise is None:
        raise InputError(
            "This needs a result of hspc.fit by the default method, whose noise is a model of each animal."
        )


def noise_of(fit: FlowFit) -> Noise | ShareNoise | None:
    if fit.noise is None:
        return None
    course = TimeCourse.of(fit.counts)
    return ShareNoise.from_numbers(fit.noise, course) if course.are_shares else Noise.from_numbers(fit.noise)


def _descend(rough: FlowProblem, problem: FlowProblem, start: Floats) -> Optimum:
    """A loose error model leads far starts in; the real one finishes."""
    near = minimise(rough, start, iterations=25, tolerance=0.5)
    return minimise(problem, near.point, iterations=100, tolerance=0.05, patience=1 if problem is rough else 3)


def _spent_on_shares_and_totals(problem: FlowProblem) -> tuple[int, int]:
    count = len(problem.model.graph.compartments)
    on_totals = count if problem.steady else 2 * count  # a size each, and a growth each unless they are steady
    return max(len(problem.free) - on_totals, 0), on_totals


def _freedom(problem: FlowProblem, course: TimeCourse) -> int:
    if course.are_shares:
        return int(course.known[:, 0].sum()) - _spent_on_shares_and_totals(problem)[0]
    return int((course.cells > 0).sum()) - len(problem.free)


def _with_residual_noise(
    problem: FlowProblem, course: TimeCourse, settings: Mapping[str, Any], noise: Noise | ShareNoise, best: Optimum
) -> tuple[Noise | ShareNoise, Optimum]:
    """Fit the noise and the rates in turn."""
    for _ in range(_SHARE_NOISE_ROUNDS if course.are_shares else _NOISE_ROUNDS):
        before = noise
        sizes = fitted_sizes(problem.at(best.point).model, course.times)
        if isinstance(noise, ShareNoise):
            noise = noise.refitted(course, sizes, _spent_on_shares_and_totals(problem))
        else:
            noise = estimate_noise(course, course.cells, sizes[course.visit], len(problem.free))
        best = minimise(pose(problem.model, course, settings, noise), best.point, tolerance=1e-2)
        if np.allclose(noise.numbers, before.numbers, rtol=0.05):
            break
    return noise, best
