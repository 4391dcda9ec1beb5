"""From a result that is not yet fitted to its best rates, its test of neutrality and its posterior."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import xarray as xr

from ..core import NOT_CONVERGED, Floats, Note, caution, preview, seed_from, stage, stream
from ..core.diagnostics import rhat_and_ess
from ..core.importance import Mixture
from . import cautions
from .estimates import estimate_tables
from .fitted import RateFit
from .neutrality import both_fits, neutrality_table
from .paper import PaperLikelihood
from .posterior import sampler
from .posterior.best import around, search, starting_values
from .posterior.target import Target
from .result import SanResult

Fit = TypeVar("Fit", bound=RateFit)

MOST_RHAT = 1.01
LEAST_CAP = 4000  # draws in each chain, after thinning, before the sampler may give up
_USUAL_ESS = {"default": 600, "paper": 2000}
_STILL_SAMPLING = caution(NOT_CONVERGED, "Not converged: these are the draws so far.")
_PREVIEW_STREAM = 8
_BAND_STREAM = 9
_MEND_STREAM = 10
_STUCK = 0.15  # effective draws for each draw; below it the chains start again with a better proposal
_MOST_MENDS = 4


def fitted(start: Fit, executor: Executor | None) -> Fit:
    """Fit as the settings say."""
    if not start.free:
        return replace(start, notes=(*start.notes, *_on_model(start), *start.misfit_notes()))
    target = start.target()
    seed = start.seed or 0
    tested = None
    peaks = None
    if isinstance(start, SanResult) and start.tests_neutrality:
        tested = both_fits(target, seed, executor)
    if tested is not None and target.free.fits_spread:
        peaks = tested[1]
    elif not isinstance(target.likelihood, PaperLikelihood):
        peaks = search(target, starting_values(target, seed), executor)

    result = start
    draws = None
    if start.settings["posterior"]:
        draws, heights, notes = _sample(start, target, peaks, executor)
        rows = draws.reshape(-1, target.size)
        if peaks is None or heights.max() > target.log_likelihood(peaks[:1])[0] + 0.5:
            peaks = search(target, rows[[heights.argmax()]], executor)
        # The target leaves out the days before any free rate.
        heights += _at(start, peaks[0]).log_likelihood - target.log_likelihood(peaks[:1])[0]
        bands = start.predicted(rows, stream(seed, _BAND_STREAM))
        result = replace(_with_draws(start, draws, heights), predictive=bands, notes=(*start.notes, *notes))
    elif peaks is None:
        cloud = sampler.prior_cloud(target, 400, seed, executor)
        starts = np.vstack([target.free.values_of(start.model), cloud.values[np.argsort(-cloud.log_likelihood)[:2]]])
        peaks = search(target, starts, executor)

    result = _at(result, peaks[0])
    if isinstance(result, SanResult) and isinstance(start, SanResult) and tested is not None:
        fits_spread = target.free.fits_spread
        spreads = draws[..., -1] if fits_spread and draws is not None else None
        table = neutrality_table(start, tested[0][0], peaks[0] if fits_spread else tested[1][0], spreads)
        result = replace(result, neutrality=table)
    parameters, derived = estimate_tables(target, peaks[0], draws, misfits=any(result.misfit_notes()))
    notes = [*result.notes, *cautions.on_rates(result, parameters), *_on_model(result)]
    return replace(result, parameters=parameters, derived=derived, notes=tuple(notes)).rechecked()


def _on_model(result: RateFit) -> list[Note]:
    return list(cautions.on_model(result)) if isinstance(result, SanResult) else []


def _at(result: Fit, values: Floats) -> Fit:
    return replace(result, model=result.varied.model_at(values))


def _proposals(
    target: Target, peaks: Floats | None, seed: int, executor: Executor | None
) -> Iterator[tuple[sampler.Cloud, Mixture, float]]:
    if peaks is None:
        return sampler.anneal(target, seed, executor)
    return sampler.adapt(target, around(target, peaks), seed, executor)


def _sample(
    start: RateFit, target: Target, peaks: Floats | None, executor: Executor | None
) -> tuple[Floats, Floats, list[Note]]:
    """Draws (chain, draw, value), their log-likelihoods, and a note if they have not converged."""
    seed = start.seed or 0
    wanted = start.settings["ess"] or _USUAL_ESS[start.settings["method"]]
    most_draws = max(2 * wanted, LEAST_CAP)
    with stage("Sampling the posterior") as advance:
        for cloud, proposal, done in _proposals(target, peaks, seed, executor):  # noqa: B007
            shown = cloud.resampled(1000, stream(seed, _PREVIEW_STREAM))
            preview(partial(_with_draws, start, shown.values[None], shown.log_likelihood[None]))
            advance(0.6 * done)
        chains = sampler.run_chains(target, cloud, proposal, seed, executor)
        mends = 0
        while True:
            draws, heights = next(chains)
            with np.errstate(invalid="ignore", divide="ignore"):  # a chain that never moved has no variance
                rhat, ess = rhat_and_ess(draws)
            if (rhat < MOST_RHAT).all() and (ess >= wanted).all():
                return draws, heights, []
            if draws.shape[1] >= most_draws:
                break
            preview(partial(_with_draws, start, draws, heights))
            advance(0.6 + 0.35 * max(min(1, float(ess.min()) / wanted), draws.shape[1] / most_draws))
            if peaks is not None and mends < _MOST_MENDS and ess.min() < _STUCK * heights.size:
                mends += 1
                generator = stream(seed, _MEND_STREAM, mends)
                proposal = sampler.mended(proposal, target, draws, generator)
                chains = sampler.run_chains(target, cloud, proposal, seed_from(generator), executor)
    return draws, heights, [cautions.not_converged(rhat, ess)]


def _with_draws(start: Fit, draws: Floats, heights: Floats) -> Fit:
    posterior = xr.Dataset(
        {
            "rate": (("chain", "draw", "parameter"), draws[..., : len(start.free)], {"units": "1/day"}),
            "log_likelihood": (("chain", "draw"), heights),
        },
        {"chain": np.arange(len(draws)), "draw": np.arange(draws.shape[1]), "parameter": start.free},
    )
    if start.varied.fits_spread:
        posterior["spread"] = ("chain", "draw"), draws[..., -1]
    return replace(start, posterior=posterior, notes=(*start.notes, _STILL_SAMPLING))
