"""Whether the model suits the traces. A failed check names the parameters that it puts in doubt.

The limits were set by hand, so that simulated genes nearly always pass and a failure is large enough to matter.
"""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy.special import ndtri

from ..core import Floats, Note, caution, stream
from .course import Course
from .likelihood import Likelihood
from .model import Model
from .posterior.kalman import N_OWN, N_SHARED, NOISE, RHO, START, TAU, span
from .summaries import QUANTILES, with_level
from .traces import FEWEST_FRAMES, Traces, random_partners, with_partners

# In the model, successive second differences correlate by 0.25 at most, when the reporter has no noise at all.
_SMOOTHEST = 0.3
_MOST_STRAIGHT = 0.4  # the share of frames that lie on the line between their neighbours, or repeat the last
_LEAST_SIGNAL = 0.1  # the correlation of successive frames
_SHUFFLES = 20
_SHUFFLED_PAIRS = 2000  # in all; a large gene needs fewer shuffles
_LEAST_FALSE_RHO = 0.05
_LEAST_MISFIT = 0.15  # of a correlation
_MISFIT_SDS = 3.5
_LAGS = 12


@dataclass(frozen=True)
class Failure:
    note: Note
    parameters: tuple[str, ...]


def thinning(traces: Traces) -> int:
    """The fewest frames apart at which the values look measured, and not smoothed or interpolated."""
    values = traces.values.to_numpy()
    most = max(1, int(np.median(traces.lengths)) // (FEWEST_FRAMES + 1))
    return next((step for step in range(1, most) if not _is_smooth(values[..., ::step])), most)


def _is_smooth(values: Floats) -> bool:
    values = (values / np.nanstd(values, axis=-1, keepdims=True).clip(1e-300)).reshape(-1, values.shape[-1])
    bends = np.diff(values, 2)
    bends = bends[(~np.isnan(bends)).sum(axis=1) > 1]
    sizes = np.abs(bends[~np.isnan(bends)])
    steps = np.abs(np.diff(values))
    is_straight = np.mean(sizes < 0.01 * sizes.mean()) > _MOST_STRAIGHT
    is_repeated = np.mean(steps[~np.isnan(steps)] == 0) > _MOST_STRAIGHT
    # A curve that all cells share may be smooth, so the mean over cells is taken away first.
    bends = bends - np.nansum(bends, axis=0) / np.maximum((~np.isnan(bends)).sum(axis=0), 1)
    return bool(is_straight or is_repeated or _lag_one(bends) > _SMOOTHEST)


def _lag_one(rows: Floats) -> float:
    """The correlation of successive values about 0."""
    products = rows[..., 1:] * rows[..., :-1]
    squares = (rows[..., 1:] ** 2 + rows[..., :-1] ** 2) / 2
    return float(np.nansum(products) / max(np.nansum(squares), 1e-300))


def smoothed(step: int) -> Failure:
    text = (
        f"The traces look smoothed or interpolated, so only one frame in {step} was fitted. "
        "Smoothing makes fluctuations look slow: do not trust τ or the CV. Give the values as they were measured."
    )
    return Failure(caution("smoothed", text), ("tau_s", "cv", "noise", "sigma_r", "half_life"))


def unknown_half_life() -> Failure:
    text = "Do not trust τ: with no half_life, the traces cannot tell the gene's time scale from the reporter's."
    return Failure(caution("half_life", text), ("tau_s", "half_life", "sigma_s", "sigma_r"))


def check_signal(residuals: Floats) -> list[Failure]:
    centred = residuals - np.nanmean(residuals, axis=-1, keepdims=True)
    if _lag_one(centred / np.nanstd(centred, axis=-1, keepdims=True)) > _LEAST_SIGNAL:
        return []
    text = "A cell's successive frames are unrelated, as in pure noise. There are no fluctuations to give ρ or τ."
    return [Failure(caution("no_signal", text), ("rho", "tau_s", "sigma_s", "half_life"))]


def random_control(traces: Traces, course: Course, cells: dict[str, Floats], model: Model, seed: int) -> xr.Dataset:
    """Rho in random pairs, with every other parameter as fitted: its mean over shuffles, and its 90% interval."""
    random = stream(seed, 4)
    estimates = []
    informations = []
    for _ in range(np.clip(_SHUFFLED_PAIRS // len(traces.values), 2, _SHUFFLES)):
        partner = random_partners(traces, random)
        values = traces.values.copy(data=with_partners(traces.values.to_numpy(), partner))
        moved = replace(
            course,
            offset=with_partners(course.offset, partner),
            shape=with_partners(course.shape, partner),
            envelope=with_partners(course.envelope, partner),
        )
        likelihood = Likelihood.of(replace(traces, values=values), model.half_life, moved)
        own = likelihood.to_own(**{name: with_partners(each, partner) for name, each in cells.items()})
        shared = np.zeros(N_SHARED)
        shared[TAU] = np.log(model.tau_s / traces.frame_interval)
        shared[NOISE] = (model.noise / likelihood.scale) ** 2
        shared[START] = np.log(model.start)
        scores = likelihood.slopes(own, shared)[:, N_OWN + RHO]
        shared[RHO] = 0.01
        bend = (scores.sum() - likelihood.slopes(own, shared)[:, N_OWN + RHO].sum()) / 0.01
        # One Newton step from 0. The uniform prior on rho adds 2 to the curvature.
        information = max(bend, 0) + 2
        estimates.append(scores.sum() / information)
        informations.append(min(information, information**2 / max(len(scores) * scores.var(), 1e-300)))
    ends = np.tanh(np.mean(estimates) + ndtri(QUANTILES) / np.sqrt(np.mean(informations)))
    return with_level(xr.Dataset(dict(zip(("low", "rho", "high"), ends, strict=True))))


def check_control(control: xr.Dataset) -> list[Failure]:
    if control["low"] <= 0 <= control["high"] or abs(control["rho"]) < _LEAST_FALSE_RHO:
        return []
    text = (
        f"Do not trust ρ: random pairs give {control['rho'].item():.2f}, where they should give 0. "
        "All cells share something that the mean course does not capture."
    )
    return [Failure(caution("control", text), ("rho",))]


def autocorrelation(traces: Traces, residuals: Floats, cells: dict[str, Floats], model: Model) -> xr.Dataset:
    """How like itself a cell is after each `lag`, up to half a trace: `measured`, with its `sd`, and in the `model`.

    It is 1 less half the mean squared change, in units of the cell's variance, so an error in its level cancels.
    """
    usual = np.median(traces.lengths)
    lags = np.unique(np.geomspace(1, max(usual // 2, 1), _LAGS).round().astype(int))
    k = 1 / model.tau_s
    of_activity = cells["sigma_s"] ** 2 * model.gamma / (k + model.gamma)
    variance = of_activity + cells["sigma_r"] ** 2 + model.noise**2
    # The first frames, in which the reporter recovers from division, are skipped.
    settled = residuals[..., int(min(model.half_life / traces.frame_interval, usual / 4)) :]
    rows = []
    for lag in lags:
        over = span(k, model.gamma, lag * traces.frame_interval, 1.0)
        covariance = of_activity * (over.reporter_kept + over.passed_on) + cells["sigma_r"] ** 2 * over.reporter_kept
        squares = (settled[..., lag:] - settled[..., :-lag]) ** 2 / (2 * variance[..., None])
        counts = (~np.isnan(squares)).sum(axis=-1)
        total = max(counts.sum(), 1)
        expected = counts * covariance / variance
        found = counts - np.nansum(squares, axis=-1)
        gaps = (found - expected).sum(axis=1) / total
        rows.append((found.sum() / total, expected.sum() / total, np.sqrt(len(gaps)) * gaps.std(ddof=1)))
    columns = zip(("measured", "model", "sd"), np.transpose(rows), strict=True)
    hours = ("lag", lags * traces.frame_interval, {"units": "h"})
    return xr.Dataset({name: ("lag", column) for name, column in columns}, {"lag": hours})


def check_autocorrelation(table: xr.Dataset) -> list[Failure]:
    worst = _worst_misfit(*(table[name].to_numpy() for name in ("measured", "model", "sd")))
    if worst is None:
        return []
    row = table.isel(lag=worst)
    text = (
        f"Do not trust τ or the CV: after {row['lag'].item():.2g} h a cell's correlation with itself is "
        f"{row['measured'].item():.2f}, but {row['model'].item():.2f} in the model. The signal may oscillate or drift."
    )
    return [Failure(caution("autocorrelation", text), ("tau_s", "cv", "sigma_s", "half_life"))]


def check_correlation(measured: xr.Dataset, modelled: Floats) -> list[Failure]:
    worst = _worst_misfit(measured["pairs"].to_numpy(), modelled, measured["pairs_sd"].to_numpy())
    if worst is None:
        return []
    row = measured.isel(cycle_fraction=worst)
    text = (
        f"Do not trust λ or ρ: at {row['cycle_fraction'].item():.0%} of the cycle the pairs' correlation is "
        f"{row['pairs'].item():.2f}, but {modelled[worst]:.2f} in the model."
    )
    return [Failure(caution("correlation", text), ("lam", "rho", "generations"))]


def _worst_misfit(measured: Floats, modelled: Floats, sds: Floats) -> int | None:
    excess = np.abs(measured - modelled) - np.maximum(_LEAST_MISFIT, _MISFIT_SDS * sds)
    return int(excess.argmax()) if excess.max() > 0 else None
