"""Fit the model's rates to an experiment."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from ..core import (
    NOT_CONVERGED,
    InputError,
    Note,
    RngLike,
    caution,
    check_count,
    check_number,
    preview,
    seed_from,
    stage,
    stream,
)
from ..io import TableLike
from .cautions import with_cautions
from .experiment import Experiment
from .kernels import Floats
from .model import (
    EVENTS,
    MAX_RATE,
    PAPER_FOUNDERS,
    Model,
    checked_days,
    checked_free,
    checked_ranks,
    default_free,
    paper_model,
)
from .posterior import sampler
from .posterior.predictive import predict, rate_table, summarise
from .posterior.target import Target
from .reading import read
from .result import SanResult, model_settings

MOST_RHAT = 1.01
LEAST_CAP = 4000  # draws in each chain, after thinning, before the sampler may give up
_STILL_SAMPLING = caution(NOT_CONVERGED, "Not converged: these are the draws so far.")
_PREVIEW_STREAM = 8


def fit(
    lineage_reads: TableLike,
    organoid_sizes: TableLike | None = None,
    sequencing: TableLike | None = None,
    *,
    method: str = "default",
    model: TableLike | None = None,
    free: list[str] | None = None,
    founders: int | None = None,
    labels_per_cell: float | None = None,
    days: list[float] | None = None,
    ranks: list[int] | None = None,
    reads_per_cell: float | None = None,
    normalize: str = "none",
    library_size: float | None = None,
    read_threshold: float | None = None,
    pcr_efficiency: float | None = None,
    gamma: bool = False,
    max_rate: float = 4.0,
    posterior: bool = True,
    ess: int = 2000,
    group: str | None = None,
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> SanResult:
    """Fit division and differentiation rates to lineage sizes and organoid sizes.

    The tables, `reads_per_cell`, `group` and `columns` are those of `read`, whose result may stand for all of them.

    method: "default" uses every day; "paper" uses the paper's days, likelihood and one label a cell.
    model: a `Model` or its table, which gives the intervals and the fixed rates. By default the paper's.
    free: the rates to fit, such as "S->SS 6-11". By default the paper's six, or with other intervals each rate
        that is not zero. Each has a uniform prior from 0 to `max_rate`.
    founders: S-cells on day 0. By default as many as carry the paper's 30,000 labels, unless the organoid sizes
        of day 0 differ from that by a factor above 1.5.
    days, ranks: the lineage sizes that count.
    normalize: "none", "scale" or "subsample"; see `Experiment.normalized`.
    library_size, read_threshold, pcr_efficiency, gamma: replace the measured run in the model of sequencing.
    posterior: if False, stop at the best rates. Otherwise sample until each rate has `ess` effective draws.

    >>> from qfm_widgets.san import paper_model, simulate_experiment
    >>> tables = simulate_experiment(paper_model(), [11, 40], replicates=1, rng=0)
    >>> result = fit(*tables, free=["A->AN 11-40"], posterior=False, rng=0)
    >>> round(result.model.rate("A->AN 11-40"), 1)
    0.7
    """
    reading = {"reads_per_cell": reads_per_cell, "labels_per_cell": labels_per_cell, "group": group, "columns": columns}
    if not isinstance(lineage_reads, Experiment):
        experiment = read(lineage_reads, organoid_sizes, sequencing, method=method, **reading)  # type: ignore[arg-type]
    elif organoid_sizes is None and sequencing is None and reads_per_cell is None:
        experiment = lineage_reads
    else:
        raise InputError("An Experiment is already read. Give the other tables and reads_per_cell to san.read.")
    model = _starting_model(model, founders, labels_per_cell, None if method == "paper" else experiment)
    settings = {
        **reading,
        **model_settings(model),
        "method": method,
        "free": checked_free(model, default_free(model) if free is None else free),
        "days": None if days is None else checked_days(days).tolist(),
        "ranks": None if ranks is None else checked_ranks(ranks).tolist(),
        "normalize": normalize,
        "library_size": library_size,
        "read_threshold": read_threshold,
        "pcr_efficiency": pcr_efficiency,
        "gamma": bool(gamma),
        "max_rate": check_number("max_rate", max_rate, 0.01, MAX_RATE),
        "posterior": bool(posterior),
        "ess": check_count("ess", ess, 100, 100_000),
    }
    start = SanResult(experiment=experiment, model=model, settings=settings, seed=seed_from(rng))
    return refit(start, posterior=posterior, executor=executor)


def refit(result: SanResult, *, posterior: bool = True, executor: Executor | None = None) -> SanResult:
    """Fit a result's free rates again with its present settings, for instance to add the posterior.

    >>> from qfm_widgets.san import example
    >>> refit(example().revised(free=["S->A 11-40"]), posterior=False).parameters.parameter.values.tolist()
    ['S->A 11-40']
    """
    start = result.revised(posterior=bool(posterior))
    if not start.free:
        return with_cautions(start)
    model, seed = start.model, start.seed or 0
    free = np.array([model.position(name) for name in start.free])
    target = Target(start.likelihood.after(model.bounds[free[0] // len(EVENTS)]), free, start.settings["max_rate"])
    if posterior:
        return with_cautions(_sample(start, target, seed, executor))
    cloud = sampler.prior_cloud(target, 400, seed, executor)
    starts = np.vstack([model.rates.flat[free], cloud.rates[np.argsort(-cloud.log_likelihood)[:2]]])
    best = sampler.maximise(target, starts, executor)
    return with_cautions(replace(_at(start, best), parameters=rate_table(start.free, best=best)))


def _starting_model(
    given: TableLike | None, founders: int | None, labels: float | None, measured: Experiment | None
) -> Model:
    """What the arguments leave open comes from `measured`, and otherwise from the paper."""
    if isinstance(given, Model):
        model = replace(given, labels_per_cell=given.labels_per_cell if labels is None else labels)
    else:
        model = paper_model() if given is None else Model.from_table(given)
        if labels is None:
            labels = measured.labels_per_cell if measured else 1.0
        model = replace(model, labels_per_cell=labels)
        usual = round(PAPER_FOUNDERS / model.labels_per_cell)
        model = replace(model, founders=(measured and measured.other_founders(usual)) or usual)
    return model if founders is None else replace(model, founders=founders)


def _sample(start: SanResult, target: Target, seed: int, executor: Executor | None) -> SanResult:
    wanted = start.settings["ess"]
    most_draws = max(2 * wanted, LEAST_CAP)
    with stage("Sampling the posterior") as advance:
        for cloud, proposal, done in sampler.anneal(target, seed, executor):  # noqa: B007
            shown = cloud.resampled(1000, stream(seed, _PREVIEW_STREAM))
            preview(partial(_with_draws, start, shown.rates[None], shown.log_likelihood[None]))
            advance(0.6 * done)
        for rates, values in sampler.run_chains(target, cloud, proposal, seed, executor):
            table = summarise(rates, rates[0, 0], start.free, target.max_rate)
            converged = bool((table.rhat < MOST_RHAT).all() and (table.ess >= wanted).all())
            if converged or rates.shape[1] >= most_draws:
                break
            preview(partial(_with_draws, start, rates, values))
            advance(0.6 + 0.35 * max(min(1, float(table.ess.min()) / wanted), rates.shape[1] / most_draws))
        draws = rates.reshape(-1, len(start.free))
        best = sampler.maximise(target, draws[[values.argmax()]])
        sampled = _at(_with_draws(start, rates, values), best)
        assert sampled.posterior is not None
        constant = sampled.log_likelihood - target.log_likelihood(best[None])[0]  # the days before any free rate
        return replace(
            sampled,
            posterior=sampled.posterior.assign(log_likelihood=sampled.posterior.log_likelihood + constant),
            parameters=table.assign(best=table.best.copy(data=best)),
            predictive=predict(target, start.likelihood, draws, start.sequencing, start.data.last_day, seed),
            notes=start.notes if converged else (*start.notes, _not_converged(table)),
        )


def _not_converged(table: xr.Dataset) -> Note:
    return caution(
        NOT_CONVERGED,
        f"Not converged: R-hat is up to {table.rhat.max():.3f} and ESS down to {table.ess.min():.0f}. "
        "Do not rely on the intervals; free fewer rates or raise ess.",
    )


def _at(result: SanResult, rates: Floats) -> SanResult:
    return result.with_rates(dict(zip(result.free, rates.tolist(), strict=True)))


def _with_draws(start: SanResult, rates: Floats, values: Floats) -> SanResult:
    posterior = xr.Dataset(
        {
            "rate": (("chain", "draw", "parameter"), rates, {"units": "1/day"}),
            "log_likelihood": (("chain", "draw"), values),
        },
        {"chain": np.arange(len(rates)), "draw": np.arange(rates.shape[1]), "parameter": start.free},
    )
    return replace(start, posterior=posterior, notes=(*start.notes, _STILL_SAMPLING))
