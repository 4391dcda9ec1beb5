"""The posterior of the free values: a proposal is fitted to it, and Metropolis chains draw from that proposal.

`adapt` grows the proposal outwards from the best fits. The paper's likelihood is flat and has cliffs, so it takes
`anneal`. There a random walk rarely enters the thin ridge that runs out along A->N, and R-hat does not notice. So the
ridge is cut into slices, and a proposal is annealed from the prior in each slice.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from ...core import Floats, InputError, checkpoint, run_tasks, stream
from ...core.importance import Mixture, effective_size
from ..clones.likelihood import CloneLikelihood
from .target import EXPLODING, Target

CHAINS = 4
_SLICES = 8
_POINTS_PER_RATE = 400  # in each round of annealing
_MOST_ANNEALING = 30
_ADAPTING_POINTS = 120  # for each free value, in each round of `adapt`
_ENOUGH_PER_VALUE = 70  # effective points
_CLONE_EFFORT = 5  # their likelihood is cheap, and their posterior often a long, bent ridge
_MOST_ADAPTING = 20
_WIDER = 1.5
_POINTS_PER_TASK = 100
_STEPS_PER_ROUND = 1250
_THIN = 5
_PRIOR, _ANNEAL, _CHAIN, _START = range(4)  # keys of the random streams


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points with their free values, log-likelihood and log importance weight."""

    points: Floats
    values: Floats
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
    values = generator.uniform(0, target.free.limits, (20 * count, target.size))
    values = values[target.possible(values)][:count]
    if len(values) < 50:
        raise InputError(EXPLODING)
    fits = _spread_out(target, values, executor)
    return Cloud(target.coordinates(values), values, fits, fits)


def adapt(
    target: Target, peaks: Mixture, seed: int, executor: Executor | None
) -> Iterator[tuple[Cloud, Mixture, float]]:
    """Yield ever better clouds, each with a proposal fitted to it and a guess at the fraction done.

    This is adaptive multiple importance sampling: all points are kept, and weighed against all proposals so far.
    """
    effort = _CLONE_EFFORT if isinstance(target.likelihood, CloneLikelihood) else 1
    count = effort * _ADAPTING_POINTS * max(target.size, 5)
    enough = effort * _ENOUGH_PER_VALUE * max(target.size, 5)
    proposals = [peaks]
    clouds = []
    for round_ in range(_MOST_ADAPTING):
        generator = stream(seed, _ANNEAL, round_)
        points = proposals[-1].draw(count, generator)
        values, log_prior = target.values(points)
        inside = np.isfinite(log_prior)
        fits = _spread_out(target, values[inside], executor)
        clouds.append(Cloud(points[inside], values[inside], fits, fits + log_prior[inside]))
        cloud = Cloud.joined(clouds)
        cloud = cloud[np.isfinite(cloud.log_weight)]
        if not len(cloud.points):
            raise InputError(EXPLODING)
        proposed = logsumexp([proposal.log_density(cloud.points) for proposal in proposals], axis=0)
        cloud = replace(cloud, log_weight=cloud.log_weight - proposed)
        fitted = _refined(cloud, generator)
        # A wider copy keeps exploring, and keeps the chains from sticking in the tails.
        proposals.append(fitted.joined(replace(fitted, factors=_WIDER * fitted.factors), 0.25))
        done = effective_size(cloud.log_weight) / enough
        yield cloud, proposals[-1], min(max(done, (round_ + 1) / _MOST_ADAPTING), 1)
        if done >= 1 and round_ >= 1 + effort:
            return


def anneal(target: Target, seed: int, executor: Executor | None) -> Iterator[tuple[Cloud, Mixture, float]]:
    """Yield ever better clouds, each with a proposal fitted to it and a guess at the fraction done."""
    count = _POINTS_PER_RATE * max(target.size, 3)
    enough = count / _SLICES / 5
    cloud = prior_cloud(target, count, seed, executor)
    along = cloud.points[:, target.ridge]
    edges = np.linspace(along.min(), along.max(), _SLICES + 1)[1:-1]
    settled: list[Cloud] = []
    for round_ in range(_MOST_ANNEALING):
        slices = np.searchsorted(edges, cloud.points[:, target.ridge])
        members = [np.flatnonzero(slices == index) for index in range(_SLICES)]
        members = [rows for rows in members if len(rows) > 2 * target.size]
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
    """Yield the values (chain, draw, value) and log-likelihoods of independence-Metropolis chains as they grow."""
    states = list(cloud.resampled(CHAINS, stream(seed, _START)).points)
    rounds: list[list[Cloud]] = []
    while True:
        tasks = [(state, (seed, _CHAIN, len(rounds), chain)) for chain, state in enumerate(states)]
        rounds.append(run_tasks(partial(_advance, target, proposal), tasks, label="Sampling", executor=executor))
        states = [draws.points[-1] for draws in rounds[-1]]
        chains = [Cloud.joined(list(parts)) for parts in zip(*rounds, strict=True)]
        yield np.array([chain.values for chain in chains]), np.array([chain.log_likelihood for chain in chains])


def mended(proposal: Mixture, target: Target, draws: Floats, generator: np.random.Generator) -> Mixture:
    """The proposal with more mass where chains went. They stick just where it has too little."""
    values = draws.reshape(-1, target.size)
    equal = np.zeros(len(values))
    visited = _refined(Cloud(target.coordinates(values), values, equal, equal), generator)
    return proposal.joined(replace(visited, factors=_WIDER * visited.factors), 0.4)


def _advance(target: Target, proposal: Mixture, task: tuple[Floats, tuple[int, ...]]) -> Cloud:
    state, key = task
    generator = stream(*key)
    points = np.vstack([state, _draw_inside(target, proposal, _STEPS_PER_ROUND, generator)])
    cloud = _weighed(target, proposal, points, None)
    log_weights = cloud.log_weight.tolist()
    slack = generator.standard_exponential(len(points)).tolist()
    visited = [0]
    for step in range(1, len(points)):
        visited.append(step if log_weights[step] + slack[step] > log_weights[visited[-1]] else visited[-1])
    return cloud[np.array(visited[_THIN::_THIN])]


def _draw_inside(target: Target, proposal: Mixture, count: int, generator: np.random.Generator) -> Floats:
    """Draws from the proposal cut to the prior's box, which changes its density only by a constant."""
    points = np.empty((0, target.size))
    while len(points) < count:
        checkpoint()
        drawn = proposal.draw(count, generator)
        points = np.vstack([points, drawn[np.isfinite(target.values(drawn)[1])]])
    return points[:count]


def _weighed(target: Target, proposal: Mixture, points: Floats, executor: Executor | None) -> Cloud:
    values, log_prior = target.values(points)
    fits = _spread_out(target, values, executor)
    return Cloud(points, values, fits, fits + log_prior - proposal.log_density(points))


def _spread_out(target: Target, values: Floats, executor: Executor | None) -> Floats:
    tasks = np.array_split(values, len(values) // _POINTS_PER_TASK + 1)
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
    return Cloud(cloud.points, cloud.values, cloud.log_likelihood, cloud.log_weight + shift)


def _refined(cloud: Cloud, generator: np.random.Generator) -> Mixture:
    """A mixture that follows the posterior's bends, with as many components as the cloud can support."""
    size = cloud.points.shape[1]
    weights = softmax(_tempered(cloud.log_weight, 20 * size))
    components = int(np.clip(1 / (weights**2).sum() / (12 * size), 1, 12))
    whole = Mixture.fitted(cloud.points, weights[None], np.ones(1))
    centres = cloud.points[generator.choice(len(weights), components, p=weights)]
    start = Mixture(np.full(components, 1 / components), centres, np.repeat(whole.factors, components, axis=0))
    return start.improved(cloud.points, weights, rounds=15)
