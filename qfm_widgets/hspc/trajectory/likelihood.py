"""The default likelihood of a trajectory.

Each animal's cells are binned, and the roots of its counts are compared with the model's. They vary by
sampling and by a smooth random factor along pseudotime that belongs to the animal. Sizes are log-normal.
The starting density is fitted too, since the first animals are as noisy as the rest.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize

from ...core import Bools, Floats, Ints
from ..estimation.noise import counted_root, observed_root
from .model import NODES, OCCUPIED, Dynamics, cumulative_shares, differences
from .reading import Sample

GRID = 150
_BINS = 24
_STEPS = differences(4)
_GROWTH_STEP = 15  # a step in growth of this many drifts costs as much as a factor e in drift
_USUAL_VARIATION = np.array([0.3, 0.15])  # an animal's log density: its standard deviation and correlation length
_USUAL_SIZE_ERROR = 0.3


def pace_of(times: Floats) -> float:
    """A rate that is brisk for this experiment; it sets starts and steps, whatever the unit of time."""
    return float(8 / np.sqrt((times[1] - times[0]) * np.ptp(times)))


@dataclass(frozen=True)
class TrajectoryProblem:
    """Penalised least squares over the flattened nodes. Residuals: the animals' bins, the sizes, the roughness."""

    dynamics: Dynamics
    times: Floats
    visit: Ints  # of each animal
    cuts: Ints  # the last grid cell of each bin
    counts: Floats  # (animal, bin)
    whitening: Floats  # (animal, bin, bin)
    log_sizes: Floats
    size_weights: Floats  # zero where there is no size
    lower: Floats
    upper: Floats
    smoothing: float = 1.0

    def roughness(self, point: Floats) -> tuple[Floats, Floats]:
        """The penalty's residuals and their Jacobian.

        Steps in growth are measured against the typical drift. In fixed units they would favour slow dynamics
        wherever a steady density leaves the overall speed open, and the bands would hide that it is open.
        """
        weight = np.sqrt(self.smoothing)
        drift = slice(NODES, 2 * NODES)
        brisk = _GROWTH_STEP * np.exp(point[drift].mean())
        jacobian = _STEPS * np.repeat([weight, weight, weight / brisk, 2.0], NODES)
        residuals = jacobian @ point
        growth = slice(2 * (NODES - 1), 3 * (NODES - 1))
        jacobian[growth, drift] = -residuals[growth, None] / NODES
        return residuals, jacobian

    def only(self, times: Bools) -> "TrajectoryProblem":
        """The problem with no weight on the other times."""
        kept = times[self.visit, None, None]
        return replace(self, whitening=self.whitening * kept, size_weights=self.size_weights * times)

    def misses(self, point: Floats, slopes: bool = False) -> Floats:
        """(residual, 1 + parameter): the data's residuals, each followed by its derivatives if asked for."""
        shares, total = cumulative_shares(self.dynamics.solve(point.reshape(4, NODES), self.times, slopes=slopes))
        seen = self.counts.sum(axis=1)[:, None, None]
        expected = np.diff(shares[:, self.cuts], axis=1, prepend=0)[self.visit] * seen
        root, slope = counted_root(expected[..., :1])
        bins = np.concatenate([root - observed_root(self.counts)[..., None], slope * expected[..., 1:]], axis=2)
        sizes = np.column_stack([np.log(total[:, 0]) - self.log_sizes, total[:, 1:] / total[:, :1]])
        return np.concatenate([*self.whitening @ bins, self.size_weights[:, None] * sizes])

    def residuals(self, point: Floats) -> Floats:
        return np.append(self.misses(point)[:, 0], self.roughness(point)[0])

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        misses = self.misses(point, True)
        (steps, slopes) = self.roughness(point)
        return np.append(misses[:, 0], steps), np.concatenate([misses[:, 1:], slopes])

    def metric(self, point: Floats) -> Floats:
        return np.diag(np.repeat([1, 1, pace_of(self.times) ** -2, 1], NODES))


def pose(sample: Sample) -> tuple[TrajectoryProblem, tuple[bool, bool]]:
    """The problem, and whether replicates gave the noise of the shapes and of the sizes."""
    edges = np.linspace(0, 1, GRID + 1)
    times = sample.times
    fine = sample.histograms(edges * (1 + 1e-12))
    # Bins are narrow where cells are dense, yet never very wide; the last is the stretch that no cell reached.
    last = round(OCCUPIED * GRID)
    mass = np.cumsum((fine / fine.sum(axis=1, keepdims=True)).mean(axis=0)[:last] + 1 / last) / 2
    cuts = np.unique([*np.searchsorted(mass, np.arange(1, _BINS) / _BINS), last - 1, GRID - 1])
    counts = np.diff(fine.cumsum(axis=1)[:, cuts], axis=1, prepend=0)
    whitening, shapes_known = _whitening(counts, sample.visit, np.convolve(edges[[0, *cuts + 1]], [0.5] * 2, "valid"))

    mean, sd, animals = (sample.sizes[name].to_numpy() for name in ("mean", "sd", "replicates"))
    spare = np.where(np.isnan(sd / mean), 0, animals - 1)
    sizes_known = bool(spare.sum() >= 3)
    error = np.sqrt(np.nansum(spare * (sd / mean) ** 2) / spare.sum()) if sizes_known else _USUAL_SIZE_ERROR
    weights = np.where(np.isnan(mean), 0, np.sqrt(animals) / max(error, 0.01))

    first = np.concatenate(sample.at(0))
    bandwidth = max(0.7 * first.std() * len(first) ** -0.2 * GRID, 1)
    initial = gaussian_filter1d(fine[sample.visit == 0].sum(axis=0), bandwidth) / len(first) * mean[0]
    span = np.ptp(times)
    gap = times[1] - times[0]
    lower = np.repeat([np.log(1e-3 / span), np.log(1e-3 / span), -20 / gap, -5], NODES)
    upper = np.repeat([np.log(1 / gap), np.log(10 / gap), 20 / gap, 5], NODES)
    data = (times, sample.visit, cuts, counts, whitening, np.nan_to_num(np.log(mean)), weights)
    return TrajectoryProblem(Dynamics(initial, positive=True), *data, lower, upper), (shapes_known, sizes_known)


def calibrated(problem: TrajectoryProblem, point: Floats, known: tuple[bool, bool]) -> tuple[TrajectoryProblem, float]:
    """The problem with the noise that a fit's residuals show, and by what factor that of the shapes grew.

    Noise that replicates gave is only ever raised.
    """
    residuals, jacobian = problem.linearised(point)
    leverage = (np.linalg.qr(jacobian)[0] ** 2).sum(axis=1)
    shape = slice(problem.counts.size)
    sizes = slice(problem.counts.size, problem.counts.size + len(problem.times))
    # Only what the animals of a time miss in common counts against the model.
    by_animal = residuals[shape].reshape(problem.counts.shape)
    common = 0.0
    live = 0
    for visit in range(len(problem.times)):
        counts = problem.counts[problem.visit == visit]
        own = problem.visit == visit
        axes = np.linalg.qr(np.concatenate(problem.whitening[own] * np.sqrt(counts.sum(axis=1))[:, None, None]))[0]
        common += np.sum((by_animal[own].ravel() @ axes) ** 2)
        live += counts.any(axis=0).sum() - 1  # a bin that stays empty has no noise
    squares = np.array([common, np.sum(residuals[sizes] ** 2)])
    spare = np.array([live - leverage[shape].sum(), (problem.size_weights > 0).sum() - leverage[sizes].sum()])
    factors = np.maximum(np.sqrt((squares + 1) / (spare.clip(0) + 1)), known)
    rescaled = {"whitening": problem.whitening / factors[0], "size_weights": problem.size_weights / factors[1]}
    return replace(problem, **rescaled), float(factors[0])


def _whitening(counts: Floats, visit: Ints, centres: Floats) -> tuple[Floats, bool]:
    """What makes each animal's root counts independent and of unit variance; its variation is found by REML."""
    member = np.equal.outer(np.unique(visit), visit).astype(float)
    root_seen = np.sqrt(counts.sum(axis=1))[:, None]
    pooled = member @ counts
    shares = (pooled / pooled.sum(axis=1, keepdims=True))[visit]
    loadings = (root_seen * np.sqrt(shares))[:, :, None] * (np.eye(len(centres)) - shares[:, None])
    misses = (observed_root(counts) - counted_root(shares * root_seen**2)[0])[..., None]

    def covariance(variation: Floats) -> Floats:
        distance = np.abs(np.subtract.outer(centres, centres)) / variation[1]
        smooth = variation[0] ** 2 * (1 + distance) * np.exp(-distance)
        return (np.eye(len(centres)) + loadings @ smooth @ loadings.mT) / 4

    def deviance(logs: Floats) -> float:
        precision = np.linalg.inv(covariance(np.exp(logs)))
        information = np.tensordot(member, precision * root_seen[..., None] ** 2, 1)
        pull = np.tensordot(member, precision @ misses * root_seen[..., None], 1)
        squares = (misses * (precision @ misses)).sum() - (pull * np.linalg.solve(information, pull)).sum()
        return float(squares + np.linalg.slogdet(information)[1].sum() - np.linalg.slogdet(precision)[1].sum())

    variation = _USUAL_VARIATION
    replicated = len(visit) - len(member) >= 3
    if replicated:
        bounds = np.log([(0.01, 3), (0.02, 1)])
        variation = np.exp(minimize(deviance, np.log(variation), method="L-BFGS-B", bounds=bounds, tol=1e-6).x)
    return np.linalg.inv(np.linalg.cholesky(covariance(variation))), replicated
