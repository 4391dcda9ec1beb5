"""The mean course that all cells share, over the cycle and over the clock, and the baseline beneath it.

A cell's mean is `centre + u + (centre + ratio * u) * change(t)`, where u is its departure from the average level. With
a ratio of 1, the course multiplies the whole value. Over a baseline it multiplies only what lies above, so bright cells
change by a larger share than dim ones, and the ratio exceeds 1. With a ratio of 0, the course is added to all alike.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from ..core import Floats, Ints, checkpoint, kernel
from .model import HALVED, Model
from .posterior.kalman import Span, span
from .splines import Spline, curve, design, splines_of
from .traces import Traces

_MOST_CELLS = 1200  # more would not sharpen the course
_ROUNDS = 12
_REACH = 0.3  # the most that the centre moves in a round, as a share of itself
_ROUNDS_FROM_NEIGHBOUR = 6
# Before the data: the course multiplies the levels and the baseline was subtracted; or the course is partly added to
# them; or a baseline is left. These are a judgement, not fitted to any data.
_CHANCE_PLAIN = 0.6
_CHANCE_ADDED = 0.2
_CHANCE_BASELINE = 0.2
# A course that is added to cells which were halved at birth can mimic any baseline, so it must fit clearly better.
_CLEARLY_BETTER = 5.0  # in log evidence
_WORTH_OF_A_CELL = 0.5  # the course takes cells one by one, but the two of a pair may tell the same story
_ENVELOPE_STEP = 0.15  # the prior SD of each step in the log of the envelope
_ENVELOPE_PIECES = 8  # in a trace, at that SD
_LEAST_ABOVE_BASELINE = 0.02  # of the average value


@dataclass(frozen=True)
class Course:
    """A cell's mean is `offset + level * shape`. The shape is 1 on average in the second half of the traces.

    Its fluctuations about that mean are multiplied by the `envelope`, as when the reporter bleaches.
    """

    offset: Floats  # (pair, cell, frame)
    shape: Floats  # (pair, cell, frame)
    envelope: Floats  # (pair, cell, frame)
    levels: Floats  # (pair, cell), above the baseline
    average: float  # the average level, above the baseline
    baseline: float
    baselines: Floats  # (option,): the possible baselines
    chances: Floats  # (option,): their posterior
    heights: Floats  # (column,): the fitted numbers, from which a later fit starts

    @property
    def mean(self) -> Floats:
        """Of a cell with the average level, over (pair, cell, frame)."""
        return self.offset + self.average * self.shape

    def residuals(self, traces: Traces, levels: Floats) -> Floats:
        """The fluctuations (pair, cell, frame) of cells with these `levels` (pair, cell), without the envelope."""
        return (traces.values.to_numpy() - self.offset - levels[..., None] * self.shape) / self.envelope


@kernel
def whiten(columns: Floats, sigma_s: float, sigma_r: float, noise: float, step: Span, start: float, c: float) -> None:
    """Turn one cell's `columns` (frame, column) into standardised innovations, in place.

    The last column is the data, with NaN in gaps. `step` spans one frame, and `c` is gamma / (k + gamma).
    """
    a = step.activity_kept
    b = step.passed_on
    fade = step.reporter_kept
    activity = np.zeros(columns.shape[1])
    reporter = np.zeros(columns.shape[1])
    ss = sigma_s**2
    sr = start * c * ss
    rr = start**2 * (c * ss + sigma_r**2)
    for row in columns:
        variance = rr + noise**2
        weight = 0.0 if math.isnan(row[-1]) else 1 / variance
        root = math.sqrt(weight)
        for j in range(len(row)):
            miss = row[j] - reporter[j] if weight else 0.0
            row[j] = miss * root
            updated = activity[j] + sr * weight * miss
            reporter[j] = b * updated + fade * (reporter[j] + rr * weight * miss)
            activity[j] = a * updated
        ss -= sr * sr * weight
        sr -= sr * rr * weight
        rr -= rr * rr * weight
        rr = b * b * ss + 2 * b * fade * sr + fade**2 * rr + sigma_s**2 * step.noise_rr + sigma_r**2 * (1 - fade**2)
        sr = a * (b * ss + fade * sr) + sigma_s**2 * step.noise_sr
        ss = a * a * ss + sigma_s**2 * step.noise_ss


@dataclass(frozen=True)
class _Fit:
    """The course at one ratio, with values in units of their mean."""

    heights: Floats  # (column,): the centre, then the splines' steps
    bends: Floats  # (column,): the prior variance of each
    spread: float  # the variance of u
    departures: Floats  # (cell,): u
    base: Floats  # (column,): the heights of what multiplies u at a ratio of 0
    ratio: float
    evidence: float = 0.0


def fit_course(
    traces: Traces, model: Model, cells: dict[str, Floats], baseline: float | None, earlier: Course | None
) -> Course:
    """The course by generalised least squares, given how each cell fluctuates.

    With no `earlier` course to start from, this is a rough one, and no baseline is sought.
    """
    known = baseline or 0.0
    values = traces.values.to_numpy().reshape(traces.ages.size, -1) - known
    unit = float(np.nanmean(np.abs(values)))
    lengths = traces.lengths.ravel()
    later = ~np.isnan(values) & (np.arange(values.shape[1]) >= lengths[:, None] // 2)
    splines = splines_of(traces.ages.ravel().astype(int), lengths, traces.clock.ravel(), values.shape[1])
    splines = [each.centred(later) for each in splines]
    groups = np.repeat(np.arange(len(splines) + 1), [1, *(each.steps.shape[1] for each in splines)])
    fade = math.exp(-model.gamma * traces.frame_interval)
    envelope = np.ones_like(values) if earlier is None else _envelope(traces, earlier, splines, fade)
    products = _products(traces, values / unit, envelope, splines, model, cells, unit)

    flat = np.where(groups == 0, 1.0, 0.0)
    fit = _Fit(
        flat if earlier is None else earlier.heights,
        np.where(groups == 0, 1e6, 0.01),
        0.1,
        np.zeros(len(products)),
        flat,
        1.0,
    )
    fit = _improve(products, groups, fit, _ROUNDS)
    ratios = chances = np.ones(1)
    if earlier is not None:
        halved = _improve(products, groups, replace(fit, base=_halved(splines[0], groups, fade), ratio=0.0), _ROUNDS)
        ratios, chances = _ratios(products, groups, fit, seek_baseline=baseline is None)
        fit = _improve(products, groups, replace(fit, ratio=ratios[np.searchsorted(chances.cumsum(), 0.5)]), _ROUNDS)
        if halved.evidence > fit.evidence + _CLEARLY_BETTER:
            fit = halved
            ratios = chances = np.ones(1)

    centre = unit * fit.heights[0]
    change = curve(splines, fit.heights[1:])
    average = centre / max(fit.ratio, 1)
    shape = 1 + curve(splines, fit.base[1:]) + fit.ratio * change
    offset = centre * (1 + change) - average * shape
    levels = np.nansum((values - offset) * shape, axis=1) / np.where(np.isnan(values), 0, shape**2).sum(axis=1)
    course = Course(
        offset=(offset + known).reshape(traces.values.shape),
        shape=shape.reshape(traces.values.shape),
        envelope=envelope.reshape(traces.values.shape),
        levels=levels.reshape(-1, 2),
        average=average,
        baseline=known + centre - average,
        baselines=known + centre * (1 - 1 / np.maximum(ratios, 1)),
        chances=chances,
        heights=fit.heights,
    )
    if earlier is None:
        return replace(course, envelope=_envelope(traces, course, splines, fade).reshape(traces.values.shape))
    return course


def _sample(cells: int) -> Ints:
    return np.linspace(0, cells - 1, min(cells, _MOST_CELLS)).astype(int)


def _halved(age: Spline, groups: Ints, fade: float) -> Floats:
    """The heights of the paper's course: a half at birth, and then relaxing to the whole."""
    wanted = 1 - (1 - HALVED) * fade ** np.arange(len(age.steps))
    heights = np.zeros(len(groups))
    heights[groups <= 1] = np.linalg.lstsq(np.column_stack([np.ones(len(wanted)), age.steps]), wanted, rcond=1e-4)[0]
    return heights / heights[0]


def _envelope(traces: Traces, course: Course, splines: list[Spline], fade: float) -> Floats:
    """How the size of a cell's steps from frame to frame changes within its trace, over (cell, frame)."""
    residuals = course.residuals(traces, course.levels) * course.envelope
    sizes = np.abs(residuals[..., 1:] - fade * residuals[..., :-1]).reshape(traces.ages.size, -1)
    # A step that takes few frames may only be small, or it would follow chance in the first frames.
    steepness = np.concatenate([np.diff(each.steps, axis=0).max(axis=0) for each in splines])
    quickness = np.maximum(1, steepness * np.median(traces.lengths) / _ENVELOPE_PIECES)
    information = np.diag((quickness / _ENVELOPE_STEP) ** 2)
    pull = np.zeros(len(information))
    for cell in _sample(len(sizes)):
        seen = sizes[cell] > 0
        if seen.any():
            columns = design(splines, cell, len(seen))[seen]
            columns -= columns.mean(axis=0)
            # The log of the size of a normal variable has a variance of about 1.
            information += columns.T @ columns
            pull += columns.T @ np.log(sizes[cell, seen])
    logs = curve(splines, np.linalg.solve(information, pull))
    return np.exp(logs - logs[traces.values.notnull().to_numpy().reshape(logs.shape)].mean())


def _products(
    traces: Traces,
    values: Floats,
    envelope: Floats,
    splines: list[Spline],
    model: Model,
    cells: dict[str, Floats],
    unit: float,
) -> Floats:
    """For each cell, the products of its whitened columns: a constant, the splines' steps, and last the data."""
    k = 1 / model.tau_s
    step = span(k, model.gamma, traces.frame_interval, model.start)
    products = []
    for cell in _sample(len(values)):
        frames = traces.lengths.flat[cell]
        columns = np.column_stack([np.ones(frames), design(splines, cell, frames), values[cell, :frames]])
        columns /= envelope[cell, :frames, None]
        sigma_s = cells["sigma_s"].flat[cell] / unit
        sigma_r = cells["sigma_r"].flat[cell] / unit
        whiten(columns, sigma_s, sigma_r, model.noise / unit, step, model.start, model.gamma / (k + model.gamma))
        products.append(columns.T @ columns)
    return np.array(products)


def _improve(products: Floats, groups: Ints, fit: _Fit, rounds: int) -> _Fit:
    """Scoring steps for the heights, with u integrated out, and MacKay's updates of the variances."""
    checkpoint()
    heights = fit.heights
    bends = fit.bends
    spread = fit.spread
    is_step = groups > 0
    of_design = products[:, :-1, :-1]
    for _ in range(rounds):
        centre = heights[0]
        relative = np.where(is_step, heights, 1.0)  # the columns' weights in 1 + change
        loading = fit.base + np.where(is_step, fit.ratio * heights, 0.0)
        residual = np.append(-centre * relative, 1.0)
        on_loading = of_design @ loading
        on_residual = products @ residual
        variances = 1 / (on_loading @ loading + 1 / spread)
        departures = variances * (on_residual[:, :-1] @ loading)

        # A step moves each cell's mean by its own factor, and the centre moves it along the whole course.
        factors = centre + fit.ratio * departures
        pulls = _in_parameters(on_residual[:, :-1] - departures[:, None] * on_loading, factors, relative)
        gradient = pulls.sum(axis=0) - heights / bends
        gradient[is_step] -= fit.ratio * (variances @ on_loading)[is_step]
        information = np.tensordot(factors**2 + fit.ratio**2 * variances, of_design, 1)
        information[0] = information[:, 0] = _in_parameters(of_design @ relative, factors, relative).sum(axis=0)
        through_levels = _in_parameters(on_loading, factors, relative)
        information += np.diag(1 / bends) - (through_levels.T * variances) @ through_levels
        covariance = np.linalg.inv(information)

        misfit = (on_residual @ residual - departures**2 / variances + np.log(spread / variances)).sum()
        complexity = (heights**2 / bends + np.log(bends)).sum() + np.linalg.slogdet(information)[1]
        evidence = _WORTH_OF_A_CELL * (gradient @ covariance @ gradient - misfit - complexity) / 2

        move = covariance @ gradient
        heights = heights + move / max(1, abs(move[0]) / (_REACH * centre))
        determined = np.bincount(groups, 1 - covariance.diagonal() / bends)
        learnt = np.bincount(groups, heights**2) / np.maximum(determined, 1e-9)
        bends = np.where(is_step, np.maximum(learnt[groups], 1e-10), bends)
        spread = max(float(departures @ departures / max((1 - variances / spread).sum(), 1e-9)), 1e-10)
    return replace(fit, heights=heights, bends=bends, spread=spread, departures=departures, evidence=evidence)


def _in_parameters(in_columns: Floats, factors: Floats, relative: Floats) -> Floats:
    """From products (cell, column) with the design's columns, to those with the mean's slope in each parameter."""
    return np.column_stack([in_columns @ relative, factors[:, None] * in_columns[:, 1:]])


def _ratios(products: Floats, groups: Ints, plain: _Fit, *, seek_baseline: bool) -> tuple[Floats, Floats]:
    """The possible ratios, in order, and their posterior."""
    # No baseline lies above the dimmest cells.
    above_dimmest = max(-np.quantile(plain.departures, 0.01) / plain.heights[0], _LEAST_ABOVE_BASELINE)
    sides = [(np.linspace(1, 0, 4), _CHANCE_ADDED)]
    if seek_baseline and above_dimmest < 0.95:
        sides.append((np.geomspace(1, 1 / above_dimmest, 7), _CHANCE_BASELINE))
    ratios = [np.ones(1)]
    log_chances = [np.log([_CHANCE_PLAIN])]
    for grid, chance in sides:
        fits = [plain]
        for ratio in grid[1:]:
            fits.append(_improve(products, groups, replace(fits[-1], ratio=ratio), _ROUNDS_FROM_NEIGHBOUR))
        places = np.arange(len(grid))
        fine = np.linspace(0, places[-1], 201)[1:]
        evidence = CubicSpline(places, [each.evidence - plain.evidence for each in fits])(fine)
        ratios.append(CubicSpline(places, grid)(fine))
        log_chances.append(evidence + np.log(chance / len(fine)))
    order = np.argsort(np.concatenate(ratios))
    return np.concatenate(ratios)[order], softmax(np.concatenate(log_chances))[order]
