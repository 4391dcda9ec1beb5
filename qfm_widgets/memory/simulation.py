"""Exact simulation of pairs and of whole lineages, at any frame interval."""

from dataclasses import replace

import numpy as np
import xarray as xr

from ..core import Floats, RngLike, check_count, check_number, seed_from, stream
from .model import HALVED, Model
from .posterior.kalman import span
from .traces import FEWEST_FRAMES, FEWEST_PAIRS, SISTERS, Traces, assemble, check_size

MAX_GENERATIONS = 14
_SISTERS_CYCLES = 0.8  # the correlation of their lengths; made up, and high as in most cell lines


def simulate(
    model: Model,
    pairs: int = 50,
    *,
    cycle: float = 13.0,
    cycle_cv: float = 0.15,
    frame_interval: float = 5 / 60,
    rng: RngLike = None,
) -> Traces:
    """What would a film of sisters look like under this model? Simulate them from birth to division.

    Parameters
    ----------
    model : Model
        The truth.
    pairs : int
        How many pairs of sisters.
    cycle, cycle_cv : float
        The median cycle in hours, and the SD of its logarithm.
    frame_interval : float
        The hours from one frame to the next.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Traces
        What `fit` takes.

    Examples
    --------
    >>> simulate(Model(), 20, rng=0)
    <Traces (simulated): 20 sister pairs>
    """
    seed = seed_from(rng)
    count = check_count("pairs", pairs, FEWEST_PAIRS)
    usual = _frames(cycle, frame_interval)
    check_size(count, usual)
    random = stream(seed)
    lengths = usual * np.exp(check_number("cycle_cv", cycle_cv, 0, 1) * _correlated(random, _SISTERS_CYCLES, count))
    check_size(count, lengths.max())
    level = model.level * np.exp(np.sqrt(model.log_variance) * _correlated(random, model.lam, count))
    sigma_s, sigma_r = _sds(model, random, count)
    newborn = span(1 / model.tau_s, model.gamma, 0.0, float(model.start))
    covariance = newborn.aged_sr
    variance = newborn.aged_rr
    # Unequal SDs weaken the population's correlation, so each pair's must be higher than kappa.
    within = np.clip(model.kappa * np.exp(np.square([model.spread_s, model.spread_s, model.spread_r])), -1, 1)
    activity, rest, own = (_correlated(random, correlation, count) for correlation in within)
    driven = covariance * activity + np.sqrt(variance - covariance**2) * rest
    birth = (level + sigma_s * activity, HALVED * level + sigma_s * driven + model.start * sigma_r * own)
    frames = max(FEWEST_FRAMES, int(lengths.max()))
    values = _live(model, random, birth, level, (sigma_s, sigma_r), frames, frame_interval)[1]
    values += model.baseline + model.noise * random.normal(size=values.shape)
    values[np.arange(frames) >= np.maximum(lengths, FEWEST_FRAMES).astype(int)[..., None]] = np.nan
    traces = assemble(values, [str(number + 1) for number in range(count)], frame_interval, relation=SISTERS)
    return replace(traces, simulated=True, seed=seed)


def simulate_lineage(
    model: Model, generations: int = 5, *, cycle: float = 13.0, frame_interval: float = 1.0, rng: RngLike = None
) -> xr.Dataset:
    """How would a level spread through a family? Simulate one founder and all her descendants.

    A daughter starts with her mother's activity and half her reporter. Her level is correlated by lambda with her
    mother's and with her sister's.

    Parameters
    ----------
    model : Model
        The truth.
    generations : int
        The rounds of division.
    cycle, frame_interval : float
        The hours from birth to division, and from one frame to the next.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Dataset
        `generation` and `level` over cell; `activity` and `reporter` over (cell, age), with the age in hours.
        Cell i has the daughters 2i + 1 and 2i + 2.

    Examples
    --------
    >>> simulate_lineage(Model(), 3, rng=0)["generation"].values.tolist()
    [0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3]
    """
    last = check_count("generations", generations, 1, MAX_GENERATIONS)
    frames = int(_frames(cycle, frame_interval)) + 1
    check_size(2**last, 2 * frames)
    random = stream(seed_from(rng))
    lam = model.lam
    # The founder is simulated with a sister, who is then dropped.
    score = random.normal(size=(1, 2))
    level = model.level * np.exp(np.sqrt(model.log_variance) * score)
    birth = (level, level / 2)
    parts = []
    for generation in range(last + 1):
        activity, reporter = _live(model, random, birth, level, _sds(model, random, len(level)), frames, frame_interval)
        kept = slice(2**generation)
        parts.append((level.ravel()[kept], activity.reshape(-1, frames)[kept], reporter.reshape(-1, frames)[kept]))
        fresh = _correlated(random, max(lam, 0) / (1 + max(lam, 0)), 2**generation)
        score = lam * score.ravel()[kept, None] + np.sqrt(1 - lam**2) * fresh
        level = model.level * np.exp(np.sqrt(model.log_variance) * score)
        birth = (parts[-1][1][:, -1:] * np.ones(2), parts[-1][2][:, -1:] * np.full(2, 0.5))
    levels, activities, reporters = map(np.concatenate, zip(*parts, strict=True))
    variables = {
        "generation": ("cell", np.repeat(np.arange(last + 1), 2 ** np.arange(last + 1))),
        "level": ("cell", levels),
        "activity": (("cell", "age"), activities),
        "reporter": (("cell", "age"), reporters),
    }
    return xr.Dataset(variables, {"age": ("age", frame_interval * np.arange(frames), {"units": "h"})})


def _frames(cycle: float, frame_interval: float) -> float:
    interval = check_number("frame_interval", frame_interval, 0, above=True)
    return round(check_number("cycle", cycle, interval) / interval, 6)


def _correlated(random: np.random.Generator, correlation: float, count: int) -> Floats:
    common, opposite = random.normal(size=(2, count, 1))
    return np.sqrt((1 + correlation) / 2) * common + np.sqrt((1 - correlation) / 2) * opposite * [1, -1]


def _sds(model: Model, random: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    of_s, of_r = random.normal(size=(2, count, 2))
    return model.sigma_s * np.exp(model.spread_s * of_s), model.sigma_r * np.exp(model.spread_r * of_r)


def _live(
    model: Model,
    random: np.random.Generator,
    birth: tuple[Floats, Floats],
    level: Floats,
    sds: tuple[Floats, Floats],
    frames: int,
    interval: float,
) -> tuple[Floats, Floats]:
    """The activity and the reporter of sisters over (pair, cell, frame)."""
    step = span(1 / model.tau_s, model.gamma, float(interval), HALVED)
    first, second = _correlated(random, model.rho, 2 * frames * len(level)).reshape(2, frames, -1, 2) * sds[0]
    own = random.normal(size=first.shape) * sds[1] * np.sqrt(1 - step.reporter_kept**2)
    # Each frame starts as its noise.
    s = np.sqrt(step.noise_ss) * first
    rest = max(step.noise_rr - step.noise_sr**2 / step.noise_ss, 0)
    r = step.noise_sr / np.sqrt(step.noise_ss) * first + np.sqrt(rest) * second + own
    s[0] = birth[0] - level
    r[0] = birth[1] - level
    for frame in range(1, frames):
        s[frame] += step.activity_kept * s[frame - 1]
        r[frame] += step.passed_on * s[frame - 1] + step.reporter_kept * r[frame - 1]
    return np.moveaxis(s + level, 0, -1), np.moveaxis(r + level, 0, -1)
