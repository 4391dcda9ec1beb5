"""From the optimum to a result: intervals, what is determined, and what the user should know."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc, fdtrc, stdtrit

from ...core import Floats, Note, caution, counted, listing
from ..course import TimeCourse, unsized_clusters
from ..flow import FlowModel
from ..physical import root_runs_out
from ..result import LEVEL, FlowFit, with_level
from ..supply import integrate
from .noise import Noise
from .objective import corrected_aic
from .problem import FlowProblem
from .shares import ShareNoise
from .uncertainty import attainable, covariance_at

_WIDEST = 10  # a determined rate's interval spans less than this factor
_PAPER_CUTOFF = np.sqrt(3.8)  # the authors' rise in chi-square
# A misfit is reported if it is both this large, as a ratio of variances, and this unlikely. Both are conventions.
_LEAST_MISFIT = 1.5
_MISFIT_LEVEL = 1e-3


def assess(
    problem: FlowProblem,
    counts: xr.DataArray,
    noise: Noise | ShareNoise | None,
    replicate_freedom: int | None,
    settings: Mapping[str, Any],
    notes: list[Note],
) -> FlowFit:
    """The result at the problem's present values. `replicate_freedom` is None if the noise came from residuals."""
    model = problem.model
    target = problem.target
    course = TimeCourse.of(counts, model.graph)
    notes = list(notes)
    spent = len(problem.free)
    cost = float(np.sum(problem.residuals(problem.start) ** 2))
    observations = target.observations + len(problem.penalties)
    deviance = cost + target.within
    dispersion = 1.0
    cutoff = _PAPER_CUTOFF
    if noise is not None:
        cutoff = stdtrit(max(replicate_freedom or observations - spent, 3), (1 + LEVEL) / 2)
        means = int((course.total(course.known) > 0).sum())
        spare = means - spent
        is_missed = False
        # Where the noise comes from residuals, each graph has its own, which must be paid for.
        if isinstance(noise, ShareNoise):
            deviance = noise.deviance(course, fitted_sizes(model, course.times))
            spare += len(problem.penalties)
            among_animals = target.observations - means
            if spare > 0 and among_animals > 0 and target.within > 0:
                ratio = cost / spare / (target.within / among_animals)
                is_missed = ratio > _LEAST_MISFIT and fdtrc(spare, among_animals, ratio) < _MISFIT_LEVEL
                dispersion = max(cost / spare, 1.0) if is_missed else 1.0
        elif replicate_freedom is None:
            deviance = noise.deviance(course.cells, fitted_sizes(model, course.times)[course.visit])
        elif spare > 0:
            ratio = dispersion = max(cost / spare, 1.0)
            is_missed = ratio > _LEAST_MISFIT and chdtrc(spare, cost) < _MISFIT_LEVEL
        if is_missed:
            text = (
                f"The model misses the data by {np.sqrt(ratio):.1f} times what the scatter among animals "
                "explains; intervals are widened to match. An edge may be missing, or the rates change."
            )
            notes.append(caution("misfit", text))
    if model.graph.logistic and root_runs_out(model.graph, model.values, model.start_time, model.end_time):
        text = (
            f"In the fitted equations {model.graph.root!r}, the remainder of its cluster, runs out. Predictions hold "
            "it at zero, so they may differ from the fitted curves. Bound its exits."
        )
        notes.append(caution("negative_counts", text))
    unsized = unsized_clusters(course, model.graph, settings["sizes"])
    if unsized:
        text = (
            f"There is no size for {listing(unsized)}. In the assumed steady state, fractions fix how fast each "
            "compartment is replaced: read its turnover and residence time. Rates for each cell of the source, fluxes "
            "and proliferation need a column 'total', or sizes=. Relative sizes will do."
        )
        notes.append(caution("no_sizes", text))
    covariance = dispersion * problem.covariance_of_values(covariance_at(problem, problem.start))
    estimates = estimates_table(problem, _curvature_limits(problem, covariance, cutoff))
    return FlowFit(
        model,
        counts,
        estimates,
        chi2=cost + target.within,
        freedom=observations - spent,
        aicc=corrected_aic(deviance, spent, observations),
        noise=None if noise is None else noise.numbers,
        dispersion=dispersion,
        cutoff=float(cutoff),
        covariance=covariance,
        unsized=tuple(unsized),
        settings=settings,
        seed=settings["rng"],
        notes=(*notes, *undetermined_note(problem, estimates)),
    )


def fitted_sizes(model: FlowModel, times: Floats) -> Floats:
    """(time, population, cluster)"""
    return (integrate(model.graph, model.values, model.start_time, times)[0] @ model.graph.membership).clip(0)


def _curvature_limits(problem: FlowProblem, covariance: Floats, cutoff: float) -> Floats:
    graph = problem.model.graph
    weights = graph.quantities[1]
    value = weights @ problem.model.values
    reach = cutoff * np.sqrt(np.abs((weights @ covariance * weights).sum(1)))
    # A rate that is clear of zero errs by a factor, since it is a flux over a size.
    is_rate = np.isin(np.arange(len(value)), graph.rate_slots) | (np.arange(len(value)) >= graph.size)
    relative = reach / np.maximum(value, 1e-300).clip(reach)
    by_factor = is_rate & (relative < 1)
    lower = np.where(by_factor, value * np.exp(-relative), value - reach)
    upper = np.where(is_rate, value + reach * np.expm1(relative) / np.maximum(relative, 1e-300), value + reach)
    return np.clip([lower, upper], *attainable(problem, weights))


def estimates_table(problem: FlowProblem, limits: Floats) -> xr.Dataset:
    graph = problem.model.graph
    (lower, upper) = limits
    names, weights = graph.quantities
    value = weights @ problem.model.values
    (least, most) = attainable(problem, weights)
    inside = (least < lower) & (upper < most)
    narrow = (lower * upper > 0) & (np.abs(limits).max(axis=0) < _WIDEST * np.abs(limits).min(axis=0))
    # Proliferation and loss may well be zero; they count as known if they move a size little over the experiment.
    negligible = (least < 0) & ((upper - lower) * np.ptp(problem.target.times) < 1)
    columns = {
        "value": value,
        "lower": np.minimum(lower, value),
        "upper": np.maximum(upper, value),
        "free": np.isin(np.arange(len(names)), problem.free),
        "determined": (inside & (narrow | negligible)) | (least == most),
    }
    return with_level(
        xr.Dataset({name: ("parameter", column) for name, column in columns.items()}, {"parameter": names})
    )


def undetermined_note(problem: FlowProblem, estimates: xr.Dataset) -> list[Note]:
    graph = problem.model.graph
    vague = [graph.names[slot] for slot in graph.rate_slots.ravel() if not estimates["determined"].values[slot]]
    if not vague:
        return []
    return [
        caution(
            "undetermined",
            f"The data do not determine {len(vague)} of {counted(graph.rate_slots.size, 'rate')} "
            f"({listing(vague, 3)}): read their limits.",
        )
    ]
