"""Fitting the hierarchical model, and checking the fit."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import xarray as xr

from ..core import (
    InputError,
    Note,
    RngLike,
    caution,
    check_choice,
    check_number,
    listing,
    remark,
    seed_from,
)
from ..io import TableLike
from . import checks
from .correlation import correlation, course_over_cycle
from .estimate import Estimate, estimate
from .half_life import checked_half_life
from .lineage import Lineage
from .model import starting_at
from .posterior import nuts
from .posterior.problem import PRIORS
from .reading import read_genes
from .relatives import measure_relatives
from .result import GeneFits, LineageResult, MemoryResult, cell_moments
from .traces import MOTHER_DAUGHTER, Traces

# When a note is worth its space. These were set by hand on the paper's nine genes.
_PRIOR_SHIFT = 0.15  # of lambda
_WIDEST_CORRELATION = 1.0  # a 90% interval that is wider says little
_BASELINE_THAT_MATTERS = 0.2  # of the average level


Entry = TypeVar("Entry", bound=Callable[..., Any])


def _taking_results(entry: Entry) -> Entry:
    """Given a result as its data, `fit` starts from that result's input and settings."""

    @wraps(entry)
    def call(traces: TableLike, **options: Any) -> Any:
        if isinstance(traces, LineageResult):
            return entry(traces.lineage, **{**traces.settings, **options})
        if not isinstance(traces, MemoryResult | GeneFits):
            return entry(traces, **options)
        kept = dict(traces.settings)
        if options.get("method", kept["method"]) != kept["method"]:
            del kept["prior"]  # each method has its own
        return entry({each.traces.gene: each.traces for each in traces.fits}, **{**kept, **options})

    return cast(Entry, call)


@_taking_results
def fit(
    traces: TableLike,
    *,
    half_life: Any = None,
    baseline: float | None = None,
    sampler: str = "laplace",
    method: str = "default",
    prior: str | None = None,
    noise: float | None = None,
    lineage: TableLike = None,
    frame_interval: float | None = None,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> Any:
    """How much do cells differ in their level (cv), and how much do two share of it (lam) and of its wandering (rho)?

    Parameters
    ----------
    traces : table, dict of tables by gene, or result
        Pairs or a tracked lineage, as `read` takes them. Given a result, the options that are not named stay.
    half_life : float, pair of float, "stable" or dict, optional
        The reporter's, in hours; or its 90% interval; or "stable" if only division dilutes it. A dict has one for each
        gene. By default it is unknown, and fitted.
    baseline : float, optional
        What the camera reads with no reporter; 0 if that was subtracted. By default it is fitted, as far as it can be.
    sampler : {"laplace", "nuts"}
        A quick approximation, or the exact posterior, which needs the extra "mcmc".
    method : {"default", "paper"}
        The paper's model has a fixed mean course, no baseline, a known half-life and no checks.
    prior : {"weak", "paper"}, optional
        By default, that of the method.
    noise : float, optional
        The SD of the camera's noise. By default it is fitted; the paper's is 1.
    lineage, frame_interval, relation, trim, columns : optional
        As in `read`.
    rng : int or Generator
        The seed.
    executor : Executor, optional
        Runs the chains of NUTS.

    Returns
    -------
    MemoryResult, GeneFits or LineageResult
        For one gene, for several, or for a lineage with one value for each cell. Each class lists its tables.

    Examples
    --------
    >>> from qfm_widgets.memory import Model, simulate
    >>> result = fit(simulate(Model(rho=0.6), rng=0), half_life=1.0, rng=0)
    >>> round(float(result.posterior["rho"].mean()), 1)
    0.6
    """
    check_choice("sampler", sampler, ["laplace", "nuts"])
    check_choice("method", method, ["default", "paper"])
    check_choice("prior", prior, [None, *PRIORS])
    genes = read_genes(
        traces, lineage=lineage, frame_interval=frame_interval, relation=relation, trim=trim, columns=columns
    )
    seed = seed_from(rng)
    if isinstance(genes[0], Lineage) and len(genes) == 1:
        return _compare_relatives(genes[0], seed)
    paired = [each for each in genes if isinstance(each, Traces)]
    if len(paired) < len(genes):
        raise InputError("With one value for each cell, fit one gene at a time.")
    is_by_gene = isinstance(half_life, Mapping) and not isinstance(half_life, xr.Dataset)
    given = half_life if is_by_gene else {each.gene: half_life for each in paired}
    if lacking := [each.gene for each in paired if each.gene not in given]:
        raise InputError(f"half_life has no value for the gene{'s' if lacking[1:] else ''} {listing(lacking)}.")
    half_lives = {each.gene: checked_half_life(given[each.gene]) for each in paired}
    if method == "paper" and (baseline or any(each is None or isinstance(each, tuple) for each in half_lives.values())):
        raise InputError("method='paper' needs one number as half_life, and values whose baseline was subtracted.")
    if sampler == "nuts":
        nuts.check_available(max(len(each.values) for each in paired))
    settings = {
        "baseline": None if baseline is None else check_number("baseline", baseline),
        "sampler": sampler,
        "method": method,
        "prior": prior or ("paper" if method == "paper" else "weak"),
        "noise": None if noise is None else check_number("noise", noise, 0, 1e100),
        "rng": seed,
    }
    return GeneFits.of([_fit(each, {"half_life": half_lives[each.gene], **settings}, executor) for each in paired])


def refit(result: MemoryResult | GeneFits, **changes: Any) -> Any:
    """What would other settings give? Fit the same traces again, as `fit(result, ...)` does.

    Parameters
    ----------
    result : MemoryResult or GeneFits
        From `fit`.
    **changes
        Options of `fit`. The others stay as they were.

    Returns
    -------
    MemoryResult or GeneFits
        The new fit.

    Examples
    --------
    >>> from qfm_widgets.memory import example
    >>> refit(example(), prior="paper").fitted.lam < example().fitted.lam
    True
    """
    return fit(result, **changes)


def _compare_relatives(lineage: Lineage, seed: int) -> LineageResult:
    relatives, persistence, notes = measure_relatives(lineage)
    if not relatives.sizes["relation"]:
        raise InputError(f"The lineage has too few relatives with a value to compare: {lineage.summary()}.")
    return LineageResult(
        lineage=lineage,
        relatives=relatives,
        persistence=persistence,
        settings={"rng": seed},
        seed=seed,
        notes=(*lineage.notes, *notes),
        simulated=lineage.simulated,
        receipt=lineage.receipt,
    )


def _fit(traces: Traces, settings: dict[str, Any], executor: Executor | None) -> MemoryResult:
    is_paper = settings["method"] == "paper"
    step = 1 if is_paper else checks.thinning(traces)
    used = traces.thinned(step) if step > 1 else traces
    found = estimate(used, settings, executor)
    variables = {name: (("pair", "cell"), values) for name, values in found.cells.items()}
    cells = xr.Dataset(variables, used.values.coords)
    measured = correlation(traces, rng=settings["rng"])
    course = course_over_cycle(used, found.course) if found.course else None
    moments = cell_moments(cells) if is_paper else None
    model = starting_at(found.model, float(measured["pairs"][0]), moments=moments, course=course)
    result = MemoryResult(
        traces=traces,
        correlation=measured,
        posterior=found.posterior,
        parameters=found.parameters,
        other_prior=found.other_prior,
        cells=cells,
        course=course,
        fitted=model,
        model=model,
        settings=settings,
        seed=settings["rng"],
        notes=(*used.notes, *found.notes, *_doubts(found, settings["prior"], used)),
        simulated=traces.simulated,
        receipt=traces.receipt,
    )
    if not is_paper:
        result = _checked(result, used, found, step)
    if traces.lineage is not None:
        relatives, persistence, notes = measure_relatives(traces.lineage)
        result = replace(result, relatives=relatives, persistence=persistence, notes=(*result.notes, *notes))
    return result


def _checked(result: MemoryResult, used: Traces, found: Estimate, step: int) -> MemoryResult:
    assert found.course is not None
    residuals = found.course.residuals(used, found.cells["mu"])
    control = checks.random_control(used, found.course, found.cells, found.model, result.settings["rng"])
    autocorrelation = checks.autocorrelation(used, residuals, found.cells, found.model)
    failures = [
        *([checks.smoothed(step)] if step > 1 else []),
        *([checks.unknown_half_life()] if result.settings["half_life"] is None else []),
        *checks.check_signal(residuals),
        *checks.check_control(control),
        *checks.check_correlation(result.correlation, result.decay()["full"].to_numpy()),
        *checks.check_autocorrelation(autocorrelation),
    ]
    doubted = [name for failure in failures for name in failure.parameters]
    notes = [*(failure.note for failure in failures), *result.notes, *_on_baseline(found)]
    if used.relation == MOTHER_DAUGHTER:
        doubted.append("generations")
        text = "`generations` extrapolates λ from one division. To measure it, track three generations or more."
        if used.lineage is None:
            notes.append(remark("extrapolated", text))
    trusted = ("parameter", ~np.isin(result.parameters["parameter"], doubted))
    parameters = result.parameters.assign(trusted=trusted)
    return replace(result, parameters=parameters, control=control, autocorrelation=autocorrelation, notes=tuple(notes))


def _on_baseline(found: Estimate) -> list[Note]:
    if "baseline" not in found.posterior:
        return []
    table = found.parameters.to_dataframe()
    low, median, high = table.loc["baseline", ["low", "median", "high"]]
    if low > 0:
        text = f"The values seem to rest on a baseline of {median:,.4g} ({low:,.4g} to {high:,.4g}), and the CV is of"
        return [remark("baseline", f"{text} what lies above it. If you know the baseline, pass baseline=.")]
    if high > _BASELINE_THAT_MATTERS * table["median"]["level"]:
        text = f"A baseline of up to {high:,.4g} cannot be told from the level, and the CV depends on it."
        return [caution("baseline", f"{text} Pass baseline=, which is 0 if the background was subtracted.")]
    return []


def _doubts(found: Estimate, prior: str, traces: Traces) -> list[Note]:
    table = found.parameters.to_dataframe()
    notes = [
        caution(
            "undetermined",
            f"The data do not determine {symbol}: its 90% interval is {table.low[name]:.2f} to {table.high[name]:.2f}.",
        )
        for name, symbol in (("lam", "λ"), ("rho", "ρ"))
        if table.high[name] - table.low[name] > _WIDEST_CORRELATION
    ]
    lam = table["median"]["lam"]
    other_lam = found.other_prior["median"].sel(parameter="lam").item()
    if abs(other_lam - lam) > _PRIOR_SHIFT:
        other = next(name for name in PRIORS if name != prior)
        text = f"λ depends on the prior: its median is {lam:.2f}, but {other_lam:.2f} under the {other} prior."
        notes.append(caution("prior", text))
    if not traces.frame_interval <= table["median"]["tau_s"] <= 2 * traces.cycle:
        text = "The time scale τ is shorter than a frame or longer than the traces, so it is poorly measured."
        notes.append(caution("undetermined", text))
    return notes
