"""The best rates and their posterior.

A random walk rarely enters the thin ridge that runs out along A->N, and R-hat does not notice. So the ridge is cut
into slices, a proposal is annealed from the prior in each slice, and Metropolis chains jump between them.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from ...core import InputError, checkpoint, run_tasks, stream
from ...core.importance import Mixture, effective_size
from ..kernels import Floats
from .target import Target

CHAINS = 4
_SLICES = 8
_POINTS_PER_RATE = 400  # in each round of annealing
_MOST_ANNEALING = 30
_POINTS_PER_TASK = 250
_STEPS_PER_ROUND = 1250
_THIN = 5
_PRIOR, _ANNEAL, _CHAIN, _START = range(4)  # keys of the random streams


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points with their rates, log-likelihood and log importance weight."""

    points: Floats
    rates: Floats
    log_likelihood: Floats
    log_weight: Floats

    def __getitem__(self, keep: np.ndarray) -> "Cloud":
        return Cloud(*(values[keep] for values in vars(self).values()))

    @classmethod
    def joined(cls, clouds: list["Cloud"]) -> "Cloud":
        return cls(*(np.concatenate(parts) for parts in zip(*(vars(c).values() for c in clouds), strict=True)))

    def resampled(self, count: int, generator: np.random.Generator) -> "Cloud":
        return self[generator.choice(len(self.points), count, p=softmax(_tempered(self.log_weight, 50)))]


def prior_cloud(target: Target, count: int, seed: int, executor: Executor | None) -> Cloud:
    """Draws from the prior, without those that explode."""
    generator = stream(seed, _PRIOR)
    sizes_only = Target(target.likelihood.after(np.inf), target.free, target.max_rate)
    rates = generator.uniform(0, target.max_rate, (20 * count, len(target.free)))
    rates = rates[np.isfinite(sizes_only.log_likelihood(rates))][:count]
    if len(rates) < 50:
        raise InputError(
            "Nearly all rates in the prior explode the population. Lower max_rate, check the fixed rates and "
            "founders, or free a rate by which S-cells leave."
        )
    values = _spread_out(target, rates, executor)
    return Cloud(target.coordinates(rates), rates, values, values)


def maximise(target: Target, starts: Floats, executor: Executor | None = None) -> Floats:
    """The rates of highest likelihood that a simplex search finds from any of `starts`."""
    points = list(target.coordinates(np.clip(starts, 0, target.max_rate)))
    found = run_tasks(partial(_simplex_search, target), points, label="Finding the best rates", executor=executor)
    return min(found, key=lambda optimum: optimum[0])[1].round(4)


def _simplex_search(target: Target, start: Floats) -> tuple[float, Floats]:
    """The least cost found, and its rates."""
    from scipy.optimize import minimize  # slow to import

    def bounded(point: Floats) -> tuple[Floats, float]:
        rates = target.rates(point[None])[0]
        inside = np.clip(rates, 0, target.max_rate)
        return inside, float(np.abs(rates - inside).sum())

    def cost(point: Floats) -> float:
        checkpoint()
        rates, excess = bounded(point)
        return min(10 * excess - target.log_likelihood(rates)[0], 1e30)

    simplex = np.vstack([start, start + 0.1 * np.eye(len(start))])
    options = {"initial_simplex": simplex, "fatol": 2e-3, "xatol": 0.02, "maxfev": 150 * len(start)}
    optimum = minimize(cost, start, method="Nelder-Mead", options=options)
    return optimum.fun, bounded(optimum.x)[0][0]


def anneal(target: Target, seed: int, executor: Executor | None) -> Iterator[tuple[Cloud, Mixture, float]]:
    """Yield ever better clouds, each with a proposal fitted to it and a guess at the fraction done."""
    count = _POINTS_PER_RATE * max(len(target.free), 3)
    enough = count / _SLICES / 5
    cloud = prior_cloud(target, count, seed, executor)
    along = cloud.points[:, target.ridge]
    edges = np.linspace(along.min(), along.max(), _SLICES + 1)[1:-1]
    settled: list[Cloud] = []
    for round_ in range(_MOST_ANNEALING):
        slices = np.searchsorted(edges, cloud.points[:, target.ridge])
        members = [np.flatnonzero(slices == index) for index in range(_SLICES)]
        members = [rows for rows in members if len(rows) > 2 * len(target.free)]
        weights = np.zeros((len(members), len(slices)))
        for row, rows in zip(weights, members, strict=True):
            row[rows] = softmax(_tempered(cloud.log_weight[rows], min(enough, len(rows) / 2)))
        masses = softmax([logsumexp(cloud.log_weight[rows]) for rows in members])
        # Slices that seem empty keep a share, in case their best part has not been found yet.
        proposal = Mixture.fitted(cloud.points, weights, np.sqrt(masses) + 0.2)
        quality = effective_size(cloud.log_weight) / (0.05 * count)
        if quality >= 1 or round_ >= _MOST_ANNEALING - 3:
            settled.append(cloud)
            cloud = Cloud.joined([_normalised(each) for each in settled])
            proposal = _refined(cloud, stream(seed, _START, round_)).joined(proposal, 0.25)
        yield cloud, proposal, max(1 - 0.85**round_, len(settled) / 3)
        if len(settled) == 3:
            return
        points = _draw_inside(target, proposal, count, stream(seed, _ANNEAL, round_))
        cloud = _weighed(target, proposal, points, executor)
        cloud = cloud[np.isfinite(cloud.log_weight)]


def run_chains(
    target: Target, cloud: Cloud, proposal: Mixture, seed: int, executor: Executor | None
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the rates (chain, draw, rate) and log-likelihoods of independence-Metropolis chains as they grow."""
    states = list(cloud.resampled(CHAINS, stream(seed, _START)).points)
    rounds: list[list[Cloud]] = []
    while True:
        tasks = [(state, (seed, _CHAIN, len(rounds), chain)) for chain, state in enumerate(states)]
        rounds.append(run_tasks(partial(_advance, target, proposal), tasks, label="Sampling", executor=executor))
        states = [draws.points[-1] for draws in rounds[-1]]
        chains = [Cloud.joined(list(parts)) for parts in zip(*rounds, strict=True)]
        yield np.array([chain.rates for chain in chains]), np.array([chain.log_likelihood for chain in chains])


def _advance(target: Target, proposal: Mixture, task: tuple[Floats, tuple[int, ...]]) -> Cloud:
    state, key = task
    generator = stream(*key)
    points = np.vstack([state, _draw_inside(target, proposal, _STEPS_PER_ROUND, generator)])
    cloud = _weighed(target, proposal, points, None)
    log_weights, slack = cloud.log_weight.tolist(), generator.standard_exponential(len(points)).tolist()
    visited = [0]
    for step in range(1, len(points)):
        visited.append(step if log_weights[step] + slack[step] > log_weights[visited[-1]] else visited[-1])
    return cloud[np.array(visited[_THIN::_THIN])]


def _draw_inside(target: Target, proposal: Mixture, count: int, generator: np.random.Generator) -> Floats:
    """Draws from the proposal cut to the prior's box, which changes its density only by a constant."""
    points = np.empty((0, len(target.free)))
    while len(points) < count:
        checkpoint()
        drawn = proposal.draw(count, generator)
        points = np.vstack([points, drawn[np.isfinite(target.rates(drawn)[1])]])
    return points[:count]


def _weighed(target: Target, proposal: Mixture, points: Floats, executor: Executor | None) -> Cloud:
    rates, log_prior = target.rates(points)
    values = _spread_out(target, rates, executor)
    return Cloud(points, rates, values, values + log_prior - proposal.log_density(points))


def _spread_out(target: Target, rates: Floats, executor: Executor | None) -> Floats:
    tasks = np.array_split(rates, -(-len(rates) // _POINTS_PER_TASK))
    return np.concatenate(run_tasks(target.log_likelihood, tasks, label="Trying rates", executor=executor))


def _tempered(log_weights: Floats, enough: float) -> Floats:
    """The weights raised to the highest power, up to 1, that leaves `enough` effective points."""
    power = 1.0
    while power > 1e-12 and effective_size(power * log_weights) < enough:
        power *= 0.8
    return power * log_weights


def _normalised(cloud: Cloud) -> Cloud:
    """Weights that sum to the cloud's effective size, so that better clouds count for more when joined."""
    shift = np.log(effective_size(cloud.log_weight)) - logsumexp(cloud.log_weight)
    return Cloud(cloud.points, cloud.rates, cloud.log_likelihood, cloud.log_weight + shift)


def _refined(cloud: Cloud, generator: np.random.Generator) -> Mixture:
    """A mixture that follows the posterior's bends, with as many components as the cloud can support."""
    size = cloud.points.shape[1]
    weights = softmax(_tempered(cloud.log_weight, 20 * size))
    components = int(np.clip(1 / (weights**2).sum() / (12 * size), 1, 12))
    whole = Mixture.fitted(cloud.points, weights[None], np.ones(1))
    centres = cloud.points[generator.choice(len(weights), components, p=weights)]
    start = Mixture(np.full(components, 1 / components), centres, np.repeat(whole.factors, components, axis=0))
    return start.improved(cloud.points, weights, rounds=15)
