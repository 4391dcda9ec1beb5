"""Exact simulation of pairs and of whole lineages, at any frame interval."""

from dataclasses import replace

import numpy as np
import xarray as xr

from ..core import RngLike, check_count, check_number, seed_from, stream
from .model import Model
from .posterior.kalman import Floats, span
from .traces import FEWEST_FRAMES, FEWEST_PAIRS, SISTERS, Traces, assemble, check_size

MAX_GENERATIONS = 14


def simulate(
    model: Model,
    pairs: int = 50,
    *,
    cycle: float = 13.0,
    cycle_cv: float = 0.15,
    frame_interval: float = 5 / 60,
    rng: RngLike = None,
) -> Traces:
    """Traces of sisters from birth to division. The cycle lasts `cycle` hours, and varies by `cycle_cv`.

    >>> simulate(Model(), 20, rng=0)
    <Traces (simulated): 20 sister pairs>
    """
    seed, count = seed_from(rng), check_count("pairs", pairs, FEWEST_PAIRS)
    usual = _frames(cycle, frame_interval)
    check_size(count, usual)
    random = stream(seed)
    lengths = usual * np.exp(check_number("cycle_cv", cycle_cv, 0, 1) * _correlated(random, 0.8, count))
    check_size(count, lengths.max())
    level = model.level * np.exp(np.sqrt(model.log_variance) * _correlated(random, model.lam, count))
    sigma_s, sigma_r = _sds(model, random, count)
    *_, covariance, variance = span(1 / model.tau_s, model.gamma, 0.0)
    # Unequal SDs weaken the population's correlation, so each pair's must be higher than kappa.
    within = np.clip(model.kappa * np.exp(np.square([model.spread_s, model.spread_s, model.spread_r])), -1, 1)
    activity, rest, own = (_correlated(random, correlation, count) for correlation in within)
    driven = covariance * activity + np.sqrt(variance - covariance**2) * rest
    birth = (level + sigma_s * activity, level / 2 + sigma_s * driven + sigma_r * own / 2)
    frames = max(FEWEST_FRAMES, int(lengths.max()))
    values = _live(model, random, birth, level, (sigma_s, sigma_r), frames, frame_interval)[1]
    values += model.noise * random.normal(size=values.shape)
    values[np.arange(frames) >= np.maximum(lengths, FEWEST_FRAMES).astype(int)[..., None]] = np.nan
    traces = assemble(values, [str(number + 1) for number in range(count)], frame_interval, relation=SISTERS)
    return replace(traces, simulated=True, seed=seed)


def simulate_lineage(
    model: Model, generations: int = 5, *, cycle: float = 13.0, frame_interval: float = 1.0, rng: RngLike = None
) -> xr.Dataset:
    """One founder and all her descendants. Cell i has the daughters 2i + 1 and 2i + 2.

    A daughter starts with her mother's activity and half her reporter. Her `level` is correlated by lambda with her
    mother's and with her sister's. `activity` and `reporter` run over (cell, age).

    >>> simulate_lineage(Model(), 3, rng=0)["generation"].values.tolist()
    [0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3]
    """
    last, frames = check_count("generations", generations, 1, MAX_GENERATIONS), int(_frames(cycle, frame_interval)) + 1
    check_size(2**last, 2 * frames)
    random, lam = stream(seed_from(rng)), model.lam
    # The founder is simulated with a sister, who is then dropped.
    score = random.normal(size=(1, 2))
    level = model.level * np.exp(np.sqrt(model.log_variance) * score)
    birth, parts = (level, level / 2), []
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
    a, b, fade, ss, sr, rr, _, _ = span(1 / model.tau_s, model.gamma, float(interval))
    first, second = _correlated(random, model.rho, 2 * frames * len(level)).reshape(2, frames, -1, 2) * sds[0]
    own = random.normal(size=first.shape) * sds[1] * np.sqrt(1 - fade**2)
    # Each frame starts as its noise.
    s, r = np.sqrt(ss) * first, sr / np.sqrt(ss) * first + np.sqrt(max(rr - sr**2 / ss, 0)) * second + own
    s[0], r[0] = birth[0] - level, birth[1] - level
    for frame in range(1, frames):
        s[frame] += a * s[frame - 1]
        r[frame] += b * s[frame - 1] + fade * r[frame - 1]
    return np.moveaxis(s + level, 0, -1), np.moveaxis(r + level, 0, -1)
