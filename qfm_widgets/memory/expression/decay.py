"""The half-life of the likeness of relatives.

A gene is a heritable part, which relaxes towards its mean along each lineage, plus noise. The expected square of each
class of contrasts is found by simulating such genes on draws of the tree and analysing them as the real ones. That
allows at once for errors in the tree, and for the means that were removed.
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit

from ...core import Floats, run_tasks, stream
from .pedigree import Pedigree
from .simulation import inherited
from .sums import Design, Sums

LEVEL = 0.9
_SIMULATED_HALF_LIVES = 11
_HALF_LIVES = 81
_SHARES = expit(np.linspace(-5.5, 6.5, 61))  # of the variance that is heritable
_MOST_REPEATS = 64  # their noise then adds under 2% to the variance of an estimate
_MOST_ENTRIES = 20_000_000  # cells x repeats
# A log-normal prior. Beyond the depth of the tree all half-lives look alike, so a flat one would favour those.
_PRIOR_CENTRE = 0.3  # of the age of the oldest joins
_PRIOR_SD = 1.2
_OPEN_END = 0.25  # a limit is given only if the likelihood at the end of the grid is below this share of its peak


class Decay(NamedTuple):
    half_life: Floats
    low: Floats
    high: Floats
    heritable: Floats
    fitted: Floats  # (age bin, gene): the mean products that the fit expects


@dataclass(frozen=True, eq=False)
class DecayModel:
    half_lives: Floats  # the grid
    prior: Floats  # (half-life)
    squares: Floats  # (half-life, class): expected of a gene that is wholly heritable
    products: Floats  # (half-life, age bin)
    noise_squares: Floats  # (class): expected of white noise, which is the classes' degrees of freedom
    noise_products: Floats  # (age bin)

    @classmethod
    def of(cls, pedigree: Pedigree, design: Design, noise: Sums, seed: int, executor: Executor | None) -> "DecayModel":
        shortest, longest = np.log([max(design.bin_ages[0], design.bin_ages[-1] / 200) / 6, 8 * design.bin_ages[-1]])
        simulated = np.linspace(shortest, longest, _SIMULATED_HALF_LIVES)
        grid = np.linspace(shortest, longest, _HALF_LIVES)
        task = partial(_expected, pedigree, design, seed)
        expected = run_tasks(task, np.exp(simulated).tolist(), label="Simulating memory", executor=executor)
        squares, products = (np.array(part) for part in zip(*expected, strict=True))
        return cls(
            half_lives=np.exp(grid),
            prior=np.exp(-0.5 * ((grid - np.log(_PRIOR_CENTRE * design.bin_ages[-1])) / _PRIOR_SD) ** 2),
            squares=np.exp(CubicSpline(simulated, np.log(squares + 1e-9))(grid)),
            products=CubicSpline(simulated, products)(grid),
            noise_squares=noise.squares.mean(axis=1) + 1e-9,
            noise_products=noise.products.mean(axis=1),
        )

    @cached_property
    def _variances(self) -> Floats:
        """(half-life x share, class): of one contrast."""
        relative = self.squares / self.noise_squares
        return (_SHARES[:, None] * relative[:, None] + 1 - _SHARES[:, None]).reshape(-1, len(self.noise_squares))

    def fit(self, squares: Floats) -> Decay:
        """`squares` are (class, gene). The prior is flat in the heritable share."""
        freedom = self.noise_squares
        variances = self._variances
        scale = squares.T @ (1 / variances).T / freedom.sum()
        log_likelihood = -0.5 * (freedom.sum() * np.log(scale) + np.log(variances) @ freedom)
        best = log_likelihood.argmax(axis=1)
        genes = np.arange(len(best))
        # Counts have heavier tails than the normal, and the decay need not be exponential.
        misfit = (squares.T / (scale[genes, best, None] * variances[best] * freedom) - 1) ** 2 @ freedom / 2
        dispersion = np.maximum(misfit / max((freedom > 0.5).sum() - 3, 1), 1)
        relative = (log_likelihood - log_likelihood[genes, best, None]) / dispersion[:, None]
        joint = np.exp(np.maximum(relative, -50).astype(np.float32)).reshape(len(genes), _HALF_LIVES, -1)
        marginal = joint @ (_SHARES * (1 - _SHARES))
        low, median, high = _quantiles(marginal * self.prior, np.log(self.half_lives))
        is_open = marginal > _OPEN_END * marginal.max(axis=1, keepdims=True)
        rate, share = np.unravel_index(best, joint.shape[1:])
        heritable = _SHARES[share]
        fitted = heritable * self.products[rate].T + (1 - heritable) * self.noise_products[:, None]
        return Decay(median, np.where(is_open[:, 0], 0, low), np.where(is_open[:, -1], np.inf, high), heritable, fitted)


def repeats_for(cells: int) -> int:
    return int(np.clip(_MOST_ENTRIES // cells, 16, _MOST_REPEATS))


def _expected(pedigree: Pedigree, design: Design, seed: int, half_life: float) -> tuple[Floats, Floats]:
    generator = stream(seed, 1)  # the same numbers for every half-life keep the curves smooth
    cells = pedigree.tree.leaf_names
    each = np.full(repeats_for(len(cells)) // len(pedigree.draws), half_life)
    genes = [inherited(draw, each, generator, pedigree.many_clones)[draw.nodes_of(cells)] for draw in pedigree.draws]
    # They are scaled together: scaling each by its own variance would bias the large contrasts.
    sums = design.sums(np.hstack(genes), together=True)
    return sums.squares.mean(axis=1), sums.products.mean(axis=1)


def _quantiles(weights: Floats, grid: Floats) -> Floats:
    """(3, gene): the ends of the interval and the median, from weights (gene, grid) on the log scale."""
    step = grid[1] - grid[0]
    edges = np.append(grid - step / 2, grid[-1] + step / 2)
    below = np.cumsum(weights, axis=1, dtype=float)
    shares = [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2]
    return np.exp([np.interp(shares, np.append(0, row / row[-1]), edges) for row in below]).T
