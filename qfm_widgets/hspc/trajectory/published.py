"""The paper's objective for a trajectory: areas between distribution functions, and sizes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from ...core import Floats, InputError, checkpoint
from ..estimation.optimise import Optimum, minimise
from .model import FIT_FINENESS, NODES, Dynamics, cumulative_shares, differences
from .reading import Sample

GRID = 299
LOWER = np.repeat([-10.3616, -11.5129, -6.0], NODES)
UPPER = np.repeat([0.0, 0.0, 5.0], NODES)


class Distribution:
    """The empirical distribution function of some positions."""

    def __init__(self, positions: Floats) -> None:
        self.positions = np.sort(positions)
        self._sums = np.append(0, np.cumsum(self.positions))

    def __call__(self, at: Floats) -> Floats:
        return np.searchsorted(self.positions, at, side="right") / len(self.positions)

    def integral(self, to: Floats) -> Floats:
        below = np.searchsorted(self.positions, to)
        return (below * to - self._sums[below]) / len(self.positions)

    def area_to(self, edges: Floats, levels: Floats) -> tuple[float, Floats]:
        """The area to a step function that has `levels` between `edges`, and its derivative by each level."""
        count = len(self.positions)
        left = edges[:-1]
        right = edges[1:]
        rank = (np.nan_to_num(levels).clip(0, 1) * count).astype(np.intp).clip(0, count - 1)
        crossing = np.where(levels < 0, left, np.where(levels > 1, right, self.positions[rank].clip(left, right)))
        slopes = 2 * crossing - left - right
        area = levels @ slopes + (self.integral(left) + self.integral(right) - 2 * self.integral(crossing)).sum()
        return float(area), slopes


def starting_cells(sample: Sample) -> Floats:
    """The mean of the first animals' kernel estimates on the logit scale, times the first size."""
    inner = np.linspace(0, 1, GRID + 1)[1:-1]
    density = np.zeros(GRID + 1)
    for positions in sample.at(0):
        logits = logit(positions.clip(1e-9))
        spread = np.median(np.abs(logits - np.median(logits))) / 0.6745 or 0.1  # a tiny sample may have none
        bandwidth = spread * (4 / (3 * len(logits))) ** 0.2
        estimate = np.array([np.exp(-(((at - logits) / bandwidth) ** 2) / 2).sum() for at in logit(inner)])
        estimate /= inner * (1 - inner)
        density[1:-1] += estimate / max(estimate.sum(), 1e-300)
    return (density[1:] + density[:-1]) / 2 / density.sum() * float(sample.sizes["mean"][0])


@dataclass
class PublishedProblem:
    """`objective` is the paper's. The least-squares residuals are a smooth stand-in that leads a start to it."""

    sample: Sample
    smoothing: float
    lower = LOWER
    upper = UPPER

    def __post_init__(self) -> None:
        sample = self.sample
        later = range(1, len(self.sample.times))
        self.mean, sd, animals = (sample.sizes[name].to_numpy()[1:] for name in ("mean", "sd", "replicates"))
        self.size_error = sd / np.sqrt(animals)
        self.pooled = [Distribution(np.concatenate(sample.at(visit))) for visit in later]
        areas = [[_area_between(pooled, own) for own in sample.at(v)] for v, pooled in enumerate(self.pooled, 1)]
        self.usual_area = np.array([np.mean(area) for area in areas])
        self.area_error = np.array([np.std(area) / np.sqrt(max(len(area) - 1, 1)) for area in areas])
        if sample.cells["pseudotime"].min() < 0 or not (self.area_error * self.size_error > 0).all():
            raise InputError(
                "method='paper' needs pseudotimes of at least zero, and at each later time two animals that differ "
                "in cells and in size. The default method does not."
            )
        self.dynamics = Dynamics(starting_cells(sample), positive=False)
        self.roughness = np.sqrt(2 * self.smoothing) * differences(3)

    @cached_property
    def _observed(self) -> Floats:
        return np.array([pooled(self.dynamics.edges[1::5]) for pooled in self.pooled])

    def terms(self, point: Floats, slopes: bool = False, fineness: int = FIT_FINENESS) -> Floats:
        """(term, 1 + parameter): areas, sizes and roughness. Half the sum of their squares is the objective."""
        shares, total = self._solve(point, slopes, fineness)
        areas = np.empty(total.shape)
        for visit, pooled in enumerate(self.pooled):
            area, by_level = pooled.area_to(self.dynamics.edges, shares[visit, :, 0])
            areas[visit] = area - self.usual_area[visit], *by_level @ shares[visit, :, 1:]
        total[:, 0] -= self.mean
        rough = np.column_stack([self.roughness @ point, self.roughness])[:, : total.shape[1]]
        return np.concatenate([areas / self.area_error[:, None], total / self.size_error[:, None], rough])

    def objective(self, point: Floats) -> tuple[float, Floats]:
        checkpoint()
        terms = self.terms(point, True)
        squares = terms[:, 0] @ terms
        return (squares[0] / 2, squares[1:]) if np.isfinite(squares).all() else (1e12, np.zeros(len(point)))

    def residuals(self, point: Floats) -> Floats:
        return self._smooth(point, False)[:, 0]

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        smooth = self._smooth(point, True)
        return smooth[:, 0], smooth[:, 1:]

    def metric(self, point: Floats) -> Floats:
        return np.diag(np.repeat([1.0, 1.0, 16.0], NODES))

    def _solve(self, point: Floats, slopes: bool, fineness: int = FIT_FINENESS) -> tuple[Floats, Floats]:
        nodes = point.reshape(3, NODES)
        return cumulative_shares(self.dynamics.solve(nodes, self.sample.times, slopes=slopes, fineness=fineness)[1:])

    def _smooth(self, point: Floats, slopes: bool) -> Floats:
        shares, total = self._solve(point, slopes)
        shares = shares[:, ::5]
        shares[..., 0] -= self._observed
        sizes = np.column_stack([np.log(total[:, 0] / self.mean), total[:, 1:] / total[:, :1]])
        rough = np.column_stack([self.roughness @ point, self.roughness])[:, : total.shape[1]]
        shares /= (self.usual_area + self.area_error)[:, None, None] * np.sqrt(shares.shape[1]) / 3
        return np.concatenate([*shares, sizes * (self.mean / self.size_error)[:, None], rough])


def descend(problem: PublishedProblem, start: Floats) -> Optimum:
    """Gauss-Newton stalls on the kinks of the areas, so a quasi-Newton method finishes.

    It works in coordinates in which the smooth stand-in is round, which spares it most of its learning.
    """
    near = minimise(problem, start, iterations=40, tolerance=0.5).point
    with np.errstate(all="ignore"):
        jacobian = np.nan_to_num(problem.linearised(near)[1])
        axes = np.linalg.inv(np.linalg.cholesky(jacobian.T @ jacobian + problem.metric(near))).T

        def objective(step: Floats) -> tuple[float, Floats]:
            value, gradient = problem.objective(near + axes @ step)
            return value, gradient @ axes

        walls = np.concatenate([axes, -axes])
        room = np.concatenate([near - LOWER, UPPER - near])
        box = {"type": "ineq", "fun": lambda step: room + walls @ step, "jac": lambda _: walls}
        options = {"maxiter": 300, "ftol": 1e-4}
        found = minimize(objective, np.zeros(len(near)), jac=True, method="SLSQP", constraints=box, options=options)
    return Optimum(np.clip(near + axes @ found.x, LOWER, UPPER), 2 * float(found.fun), bool(found.success))


def _area_between(pooled: Distribution, own: Floats) -> float:
    return pooled.area_to(np.array([0, *own, 1]), np.arange(len(own) + 1) / len(own))[0]
