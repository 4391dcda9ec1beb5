"""The posterior of one gene: the mean course and the hierarchy, fitted in turn, and then sampled."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import xarray as xr

from ..core import NOT_CONVERGED, Floats, Note, caution, stream
from ..core.importance import ENOUGH
from .course import Course, fit_course
from .half_life import half_life_prior
from .model import Model, generations
from .posterior import nuts
from .posterior.laplace import approximate, widening
from .posterior.problem import TAUS_IN_A_TRACE, Problem, guess_cells
from .posterior.reporter import along_ridge
from .summaries import summarise
from .traces import MOTHER_DAUGHTER, Traces

_UNITS = {"tau_s": "h", "half_life": "h", "generations": "generations"}
_PAPERS_NOISE = 1.0
_DIMMEST = 0.02  # of the average level: where the fit of a cell with no signal starts


@dataclass(frozen=True)
class Estimate:
    posterior: xr.Dataset
    parameters: xr.Dataset
    other_prior: xr.Dataset
    cells: dict[str, Floats]
    model: Model
    course: Course | None
    notes: list[Note]


def estimate(traces: Traces, settings: Mapping[str, Any], executor: Executor | None) -> Estimate:
    seed = settings["rng"]
    half_life, half_life_sd = half_life_prior(settings["half_life"], traces.cycle)
    problem, course = _pose(traces, half_life, settings)
    reported = problem.free_names
    ridge = None
    if half_life_sd:
        problem, ridge = along_ridge(problem, half_life_sd)
        reported.append("half_life")
    approximation = approximate(problem)
    points, effective = approximation.sample(problem, stream(seed, 0))
    draws = points[None]
    converged = approximation.settled and effective >= ENOUGH
    diagnostics = {}
    advice = "Try sampler='nuts'."
    if settings["sampler"] == "nuts":
        draws, rhat, ess = nuts.sample(problem, approximation.gaussians, points, seed, executor)
        converged = bool(rhat.max() < nuts.MOST_RHAT and ess.min() > nuts.LEAST_ESS)
        advice = f"R-hat is up to {rhat.max():.3f}, and the ESS down to {ess.min():.0f}."
        diagnostics = {"rhat": rhat, "ess": ess}
    centre = np.median(draws, axis=(0, 1))

    other = problem.under_other_prior()
    factors = np.ones_like(centre)
    if course is not None:
        factors = widening(problem, approximation, traces.independent_groups)
        own = approximation.gaussians.pairs_given(problem.population(centre))[0]
        other = replace(other, start=centre, start_own=own)
    other_draws = approximate(other).sample(other, stream(seed, 1))[0][None]

    def labelled(draws: Floats) -> xr.Dataset:
        widened = draws + (factors - 1) * (draws - np.median(draws, axis=(0, 1)))
        if ridge is not None:
            widened += ridge.shifts(draws.shape[:2], stream(seed, 5))
        named = {name: values for name, values in problem.named(widened).items() if name in reported}
        if course is not None and settings["baseline"] is None:
            named |= _over_baselines(named, course, stream(seed, 3))
        if traces.relation == MOTHER_DAUGHTER:
            named["generations"] = generations(named["lam"])
        return _as_dataset(named)

    posterior = labelled(draws)
    parameters = summarise(posterior)
    for name, values in diagnostics.items():
        by_name = dict(zip(problem.free_names, values, strict=True))
        parameters[name] = ("parameter", [by_name.get(str(each), np.nan) for each in posterior])
    return Estimate(
        posterior=posterior,
        parameters=parameters,
        other_prior=summarise(labelled(other_draws)),
        cells=approximation.cells(problem, centre),
        model=replace(_model_at(problem, centre), baseline=course.baseline if course else 0.0),
        course=course,
        notes=[] if converged else [caution(NOT_CONVERGED, f"Not converged: the intervals may be wrong. {advice}")],
    )


def _pose(traces: Traces, half_life: float, settings: Mapping[str, Any]) -> tuple[Problem, Course | None]:
    noise = settings["noise"]
    if settings["method"] == "paper":
        noise = _PAPERS_NOISE if noise is None else noise
        return Problem.of(traces, half_life, settings["prior"], noise=noise), None

    def given(course: Course, cells: dict[str, Floats]) -> Problem:
        cells = cells | {"mu": np.maximum(course.levels, _DIMMEST * course.average)}
        return Problem.of(traces, half_life, settings["prior"], noise=noise, course=course, cells=cells)

    # The course is weighted by how the cells fluctuate, and they fluctuate about the course: so each is fitted twice.
    cells = guess_cells(traces, half_life)
    model = Model(half_life=half_life, tau_s=traces.cycle / TAUS_IN_A_TRACE, start=1.0)
    course = fit_course(traces, model, cells, settings["baseline"], None)
    flattened = traces.values.copy(data=course.residuals(traces, course.levels) + course.average)
    first = given(course, guess_cells(replace(traces, values=flattened), half_life))
    rough = approximate(first, rough=True)
    point = first.whole(rough.mode)
    cells = rough.cells(first, point)
    course = fit_course(traces, _model_at(first, point), cells, settings["baseline"], course)
    return given(course, cells).continuing(first, point), course


def _model_at(problem: Problem, point: Floats) -> Model:
    named = problem.named(point)
    return Model(**{field.name: float(named[field.name]) for field in fields(Model) if field.name in named})


def _over_baselines(named: dict[str, Floats], course: Course, random: np.random.Generator) -> dict[str, Floats]:
    """Draws of the baseline, and of what depends on it. The levels' SD stays, while their mean moves."""
    baseline = random.choice(course.baselines, named["cv"].shape, p=course.chances)
    share = 1 + (course.baseline - baseline) / course.average
    return {"cv": named["cv"] / share, "level": named["level"] * share, "baseline": baseline}


def _as_dataset(named: dict[str, Floats]) -> xr.Dataset:
    chains, draws = named["cv"].shape
    variables = {
        name: (("chain", "draw"), values, {"units": _UNITS[name]} if name in _UNITS else {})
        for name, values in named.items()
    }
    return xr.Dataset(variables, {"chain": np.arange(chains), "draw": np.arange(draws)})
