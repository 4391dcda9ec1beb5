"""From the optimum to a result: intervals, what is determined, and what the user should know."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc, stdtrit

from ...core import Floats, Note, caution, listing
from ..reading import TimeCourse
from ..result import FlowFit
from .noise import Noise
from .objective import corrected_aic
from .problem import FlowProblem
from .uncertainty import attainable, covariance_at

_WIDEST = 10  # a determined rate's interval spans less than this factor


def assess(
    problem: FlowProblem,
    counts: xr.DataArray,
    noise: Noise | None,
    replicate_freedom: int | None,
    settings: Mapping[str, Any],
    seed: int,
    notes: list[Note],
) -> FlowFit:
    """The result at the problem's present values. `replicate_freedom` is None if the noise came from residuals."""
    model = problem.model
    target = problem.target
    spent = len(problem.free)
    cost = float(np.sum(problem.residuals(problem.start) ** 2))
    observations = target.observations + len(problem.springs)
    deviance = cost + target.within
    dispersion = 1.0
    cutoff = np.sqrt(3.8)
    if noise is not None:
        course = TimeCourse.of(counts)
        cutoff = stdtrit(max(replicate_freedom or observations - spent, 3), 0.975)
        if replicate_freedom is None:  # each graph then has its own noise, which must be paid for
            deviance = noise.deviance(course.cells, fitted_means(problem, course))
        elif (spare := int((course.total(course.known) > 0).sum()) - spent) > 0:
            dispersion = max(cost / spare, 1.0)
            if dispersion > 1.5 and chdtrc(spare, cost) < 1e-3:
                notes = [
                    *notes,
                    caution(
                        "misfit",
                        f"The model misses the data by {np.sqrt(dispersion):.1f} times what the scatter among animals "
                        "explains; intervals are widened to match. An edge may be missing, or the rates change.",
                    ),
                ]
    if model.graph.logistic and model.solve().min() < -1:
        notes = [
            *notes,
            caution(
                "negative_counts",
                f"{model.graph.root!r}, the remainder of its cluster, falls below zero. Bound its exits.",
            ),
        ]
    covariance = np.zeros((model.graph.size,) * 2)
    covariance[np.ix_(problem.free, problem.free)] = dispersion * covariance_at(problem, problem.start)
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
        settings=settings,
        seed=seed,
        notes=(*notes, *undetermined_note(problem, estimates)),
    )


def fitted_means(problem: FlowProblem, course: TimeCourse) -> Floats:
    """(animal, population, cluster)"""
    return (problem.model.solve(course.times).to_numpy() @ problem.model.graph.membership).clip(0)[course.visit]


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
    return xr.Dataset({name: ("parameter", column) for name, column in columns.items()}, {"parameter": names})


def undetermined_note(problem: FlowProblem, estimates: xr.Dataset) -> list[Note]:
    graph = problem.model.graph
    vague = [graph.names[slot] for slot in graph.rate_slots.ravel() if not estimates["determined"].values[slot]]
    if not vague:
        return []
    return [
        caution(
            "undetermined",
            f"The data do not determine {len(vague)} of {graph.rate_slots.size} rates "
            f"({listing(vague, 3)}): read their limits.",
        )
    ]
