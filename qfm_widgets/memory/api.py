"""Fitting the hierarchical model."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import xarray as xr

from ..core import (
    NOT_CONVERGED,
    InputError,
    Note,
    RngLike,
    caution,
    check_choice,
    check_number,
    listing,
    seed_from,
    stream,
)
from ..core.importance import ENOUGH
from ..io import TableLike
from .correlation import correlation
from .model import Model, generations, starting_at
from .posterior import nuts
from .posterior.laplace import approximate
from .posterior.problem import Problem
from .reading import read_genes
from .result import GeneFits, MemoryResult, cell_moments, summarise
from .traces import MOTHER_DAUGHTER, Traces

_UNITS = {"tau_s": "h", "generations": "generations"}
_PRIOR_SHIFT = 0.15
_WIDEST_CORRELATION = 1.0  # a 90% interval that is wider says little


def fit(
    traces: TableLike,
    *,
    half_life: float | Mapping[str, float],
    sampler: str = "laplace",
    method: str = "default",
    prior: str | None = None,
    noise: float | None = None,
    frame_interval: float | None = None,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> Any:
    """Fit how much cells differ in their level (cv), and how much two share of it (lam) and of its wandering (rho).

    `traces` is a long table (pair, cell, time, value, and perhaps gene), a sheet with two columns a pair and its
    `frame_interval`, or a dict of these by gene. `half_life` is the reporter's, or one for each gene. Times are in
    hours. `relation` is "sisters", "mother-daughter" or "neighbours"; by default it follows from when the cells start.
    `trim` drops that many frames at the start and at the end of each trace.

    `sampler` is "laplace" or "nuts". The default has a "weak" `prior`, and fits the SD of the camera's `noise`.
    `method="paper"` has the authors' prior and a noise of 1. One gene gives a `MemoryResult`, several `GeneFits`.

    >>> from qfm_widgets.memory import simulate
    >>> result = fit(simulate(Model(rho=0.6), rng=0), half_life=1.0, rng=0)
    >>> round(float(result.posterior["rho"].mean()), 1)
    0.6
    """
    check_choice("sampler", sampler, ["laplace", "nuts"])
    check_choice("method", method, ["default", "paper"])
    genes = read_genes(traces, frame_interval=frame_interval, relation=relation, trim=trim, columns=columns)
    half_lives = half_life if isinstance(half_life, Mapping) else {each.gene: half_life for each in genes}
    if lacking := [each.gene for each in genes if each.gene not in half_lives]:
        raise InputError(f"half_life has no value for the gene(s) {listing(lacking)}.")
    if sampler == "nuts":
        nuts.check_available(max(len(each.values) for each in genes))
    prior = prior or ("paper" if method == "paper" else "weak")
    settings = {"sampler": sampler, "method": method, "prior": prior, "noise": noise, "rng": seed_from(rng)}
    half_lives = {each.gene: check_number("half_life", half_lives[each.gene], 0, above=True) for each in genes}
    return GeneFits.of([_fit(each, {"half_life": half_lives[each.gene], **settings}, executor) for each in genes])


def refit(result: MemoryResult | GeneFits, **changes: Any) -> Any:
    """Fit the same traces again, with the result's settings but for `changes`.

    >>> from qfm_widgets.memory import example
    >>> refit(example(), prior="paper").fitted.lam < example().fitted.lam
    True
    """
    kept = {name: value for name, value in result.settings.items() if name != "prior" or "method" not in changes}
    return fit({each.traces.gene: each.traces for each in result.fits}, **{**kept, **changes})


def _fit(traces: Traces, settings: dict[str, Any], executor: Executor | None) -> MemoryResult:
    seed = settings["rng"]
    problem = Problem.of(traces, *(settings[name] for name in ("half_life", "method", "prior", "noise")))
    approximation = approximate(problem)
    points, effective = approximation.sample(problem, stream(seed, 0))
    draws, converged = points[None], approximation.settled and effective >= ENOUGH
    diagnostics, advice = {}, "Try sampler='nuts'."
    if settings["sampler"] == "nuts":
        draws, rhat, ess = nuts.sample(problem, approximation.gaussians, points, seed, executor)
        converged = bool(rhat.max() < nuts.MOST_RHAT and ess.min() > nuts.LEAST_ESS)
        advice = f"R-hat is up to {rhat.max():.3f}, and the ESS down to {ess.min():.0f}."
        diagnostics = {"rhat": problem.by_name(rhat), "ess": problem.by_name(ess)}
    posterior = _labelled(problem, draws, traces)
    parameters = summarise(posterior)
    for name, values in diagnostics.items():
        parameters[name] = ("parameter", [values.get(str(each), np.nan) for each in posterior])
    other = problem.under_other_prior()
    other_prior = summarise(_labelled(problem, approximate(other).sample(other, stream(seed, 1))[0][None], traces))

    centre = np.median(draws, axis=(0, 1))
    own = problem.likelihood.from_own(approximation.gaussians.pairs_given(problem.population(centre))[0])
    cells = xr.Dataset({name: (("pair", "cell"), values) for name, values in own.items()}, traces.values.coords)
    measured = correlation(traces, rng=seed)
    model = Model(half_life=settings["half_life"], **{k: float(v) for k, v in problem.named(centre).items()})
    moments = cell_moments(cells) if settings["method"] == "paper" else None
    model = starting_at(model, float(measured["pairs"][0]), moments=moments)
    doubts = _doubts(parameters, other_prior, other.prior_name, traces)
    return MemoryResult(
        traces=traces,
        correlation=measured,
        posterior=posterior,
        parameters=parameters,
        other_prior=other_prior,
        cells=cells,
        fitted=model,
        model=model,
        settings=settings,
        seed=seed,
        notes=(
            *traces.notes,
            *([] if converged else [caution(NOT_CONVERGED, f"Not converged: the intervals may be wrong. {advice}")]),
            *doubts,
        ),
        simulated=traces.simulated,
        receipt=traces.receipt,
    )


def _labelled(problem: Problem, draws: np.ndarray, traces: Traces) -> xr.Dataset:
    named = problem.named(draws)
    if not problem.fits_noise:
        del named["noise"]
    if traces.relation == MOTHER_DAUGHTER:
        named["generations"] = generations(named["lam"])
    variables = {
        name: (("chain", "draw"), values, {"units": _UNITS[name]} if name in _UNITS else {})
        for name, values in named.items()
    }
    return xr.Dataset(variables, {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])})


def _doubts(parameters: xr.Dataset, other_prior: xr.Dataset, other_name: str, traces: Traces) -> list[Note]:
    table, other = parameters.to_dataframe(), other_prior.to_dataframe()
    notes = [
        caution(
            "undetermined",
            f"The data do not determine {symbol}: its 90% interval is {table.low[name]:.2f} to {table.high[name]:.2f}.",
        )
        for name, symbol in (("lam", "λ"), ("rho", "ρ"))
        if table.high[name] - table.low[name] > _WIDEST_CORRELATION
    ]
    if abs(other["median"]["lam"] - table["median"]["lam"]) > _PRIOR_SHIFT:
        notes.append(
            caution(
                "prior",
                f"λ depends on the prior: its median is {table['median']['lam']:.2f}, "
                f"but {other['median']['lam']:.2f} under the {other_name} prior.",
            )
        )
    if table["median"]["tau_s"] < traces.frame_interval or table["median"]["tau_s"] > 2 * traces.cycle:
        notes.append(
            caution(
                "undetermined",
                "The time scale τ is shorter than a frame or longer than the traces, so it is poorly measured.",
            )
        )
    return notes
