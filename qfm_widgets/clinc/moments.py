"""Step 1: normalized covariances, with their sampling errors and bootstrap resamples.

Y is the counts over their types' means, and R_ab the mean of Y_a Y_b. Both means use the clones' weights.
A clone's influence on the covariance C_ab is its weight times F_ab = Y_a Y_b - R_ab (Y_a + Y_b - 1).
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import Bools, Floats, Ints, Names, Record, checkpoint, iter_tasks, kernel, vector_kernel
from .bootstrap import mirrored, resampled_products
from .patterns import Block, patterns

INFLUENTIAL = 10  # clones that are listed
_ONE_CELL = 0.1  # this quantile of the counts above zero is 1 in a table of cells, and about one cell's reads otherwise


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Record):
    """All that the later steps need from the counts."""

    kind = "clinc.moments"
    types: Names
    n_clones: int
    mean: Floats
    covariance: Floats  # normalized
    error: Floats  # [a, b, k]: the standard error of covariance[b, k] - covariance[a, k]
    resampled: Floats  # (resample, type, type), with no diagonal
    resampled_mean: Floats
    influential: Ints  # rows of the counts
    influence: Floats  # their shares of the covariances' sampling variance
    without: Floats  # (influential clone, type, type): the covariances if that clone is left out
    without_mean: Floats
    one_cell: float = 1.0  # the count that stands for a single cell

    @classmethod
    def from_format1(cls, fields: dict[str, Floats]) -> dict[str, Floats]:
        return fields | {"without": np.empty(0), "without_mean": np.empty(0)}

    def summary(self) -> str:
        return f"{self.n_clones:,} clones in {len(self.types)} types"


def normalized(products: Floats, mean: Floats, n_clones: int) -> Floats:
    """Normalized covariances, from the means of the counts and of their products."""
    scale = mean[..., :, None] * mean[..., None, :]
    return (products / np.where(scale > 0, scale, 1) - 1) * n_clones / (n_clones - 1)


def measure(
    matrix: sparse.csr_array,
    types: list[str],
    resamples: int,
    seed: int,
    *,
    sized: Bools | None = None,
    executor: Executor | None = None,
) -> Moments:
    n_clones, n_types = matrix.shape
    blocks, rows = patterns(matrix, sized)
    mean = np.sum([(block.copies * block.weights) @ block.scaled(np.ones(n_types)) for block in blocks], axis=0)
    mean /= n_clones
    second = np.sum([_block_products(block, mean) for block in blocks], axis=0) / n_clones
    joint = _joint_errors(blocks, mean, second, executor) / (n_clones * (n_clones - 1.0))
    own = np.einsum("aak->ak", joint)
    total = own[:, None, :] + own[None, :, :]
    variance = total - 2 * joint
    error = np.sqrt(np.where(variance > 1e-10 * total, variance, 0))  # less than that is rounding

    influence = _variance_shares(blocks, mean, second, own) / (n_clones * (n_clones - 1.0))
    top = np.argsort(-influence, kind="stable")[:INFLUENTIAL]
    top_weights = np.concatenate([block.weights for block in blocks])[top]
    without, without_mean = _leave_one_out(matrix[rows[top]].toarray() / mean, top_weights, second, n_clones)

    products = resampled_products(blocks, mean, resamples, seed, executor)
    resampled_mean = np.einsum("raa->ra", products).astype(float)
    resampled = normalized(products, resampled_mean, n_clones).astype(np.float32)
    resampled[:, np.arange(n_types), np.arange(n_types)] = 0
    return Moments(
        types=np.array(types, dtype=object),
        n_clones=n_clones,
        mean=mean,
        covariance=normalized(second, np.ones(n_types), n_clones),
        error=error,
        resampled=resampled,
        resampled_mean=resampled_mean * mean,
        influential=rows[top],
        influence=influence[top],
        without=without,
        without_mean=without_mean * mean,
        one_cell=one_cell(matrix),
    )


def one_cell(matrix: sparse.csr_array) -> float:
    """The count that stands for a single cell."""
    return float(np.quantile(matrix.data[matrix.data > 0], _ONE_CELL, method="lower"))


def pair_errors(matrix: sparse.csr_array, moments: Moments, sized: Bools | None = None) -> Floats:
    """(pair, pair): the sampling covariance of the covariances above the diagonal, by the delta method."""
    a, b = np.triu_indices(len(moments.types), 1)
    n_clones = moments.n_clones
    second = moments.covariance[a, b] * (n_clones - 1) / n_clones + 1
    total = np.zeros((len(a), len(a)))
    least = np.full(len(moments.types), np.inf)
    blocks, _ = patterns(matrix, sized)
    for block in blocks:
        checkpoint()
        y = block.scaled(moments.mean).toarray()
        effect = y[:, a] * y[:, b] - second * (y[:, a] + y[:, b] - 1)
        effect *= (block.weights * np.sqrt(block.copies))[:, None]
        total += effect.T @ effect
        least = np.minimum(least, np.where(y > 0, y, np.inf).min(axis=0))
    # A pair that shares no clone would seem exact, so each is given the error of one more shared clone.
    return (total + np.diag((least[a] * least[b]) ** 2)) / (n_clones * (n_clones - 1.0))


def _block_products(block: Block, mean: Floats) -> Floats:
    y = block.scaled(mean).toarray()
    return (y.T * (block.copies * block.weights)) @ y


def _leave_one_out(y: Floats, weights: Floats, second: Floats, n_clones: int) -> tuple[Floats, Floats]:
    """The covariances, and the means of Y, without each of the clones in `y`."""
    share = (weights / n_clones)[:, None]
    mean = (1 - share * y) / (1 - share)
    mean[mean < 1e-9] = 0  # the clone held all of a type
    products = (second - (share * y)[:, :, None] * y[:, None, :]) / (1 - share[:, :, None])
    return normalized(products, mean, max(n_clones - 1, 2)), mean


def _joint_errors(blocks: list[Block], mean: Floats, second: Floats, executor: Executor | None) -> Floats:
    """[a, b, k]: the sum over clones of F_ak F_bk times the squared weight, from sums of powers of Y."""
    parts = iter_tasks(partial(_block_powers, mean), blocks, label="Measuring covariances", executor=executor)
    y_ab, y_abk, y_abkk = np.split(mirrored(np.asarray(sum(parts))), [1, 1 + len(mean)], axis=2)
    y_ak = y_ab[:, None, :, 0]
    y_bk = y_ab[None, :, :, 0]
    y_kk = np.diag(y_ab[:, :, 0])
    y_k = np.sum([(block.copies * block.weights**2) @ block.scaled(mean) for block in blocks], axis=0)
    ones = sum(block.copies @ block.weights**2 for block in blocks)
    r_ak = second[:, None, :]
    r_bk = second[None, :, :]
    cross = r_bk * (y_abk + np.einsum("akk->ak", y_abk)[:, None, :] - y_ak)
    linear = y_ab + y_ak + y_bk + y_kk - y_k[:, None, None] - y_k[None, :, None] - 2 * y_k + ones
    return y_abkk - cross - cross.transpose(1, 0, 2) + r_ak * r_bk * linear


def _block_powers(mean: Floats, block: Block) -> Floats:
    sums = np.zeros((len(mean), len(mean), 1 + 2 * len(mean)))
    weights = block.copies * block.weights**2
    _add_powers(block.starts, block.columns, block.cells, weights, mean, np.zeros(sums.shape[2]), sums)
    return sums


@vector_kernel
def _add_powers(
    starts: Ints, columns: Ints, cells: NDArray[np.float32], weights: Floats,
    mean: Floats, powers: Floats, sums: Floats,
) -> None:  # fmt: skip
    """For a <= b, sums[a, b] gains the weighted Y_a Y_b times 1, times each Y_k, and times each Y_k squared.

    starts: (pattern + 1,). columns, cells: (entry,). weights: (pattern,). mean: (type,).
    powers: (1 + 2 type,), scratch. sums: (type, type, 1 + 2 type).
    """
    powers[0] = 1
    for row in range(len(weights)):
        for k in range(1, len(powers)):
            powers[k] = 0
        for entry in range(starts[row], starts[row + 1]):
            y = cells[entry] / mean[columns[entry]]
            powers[1 + columns[entry]] = y
            powers[1 + len(mean) + columns[entry]] = y * y
        for first in range(starts[row], starts[row + 1]):
            for second in range(first, starts[row + 1]):
                a = columns[first]
                b = columns[second]
                product = weights[row] * powers[1 + a] * powers[1 + b]
                for k in range(len(powers)):
                    sums[a, b, k] += product * powers[k]


def _variance_shares(blocks: list[Block], mean: Floats, second: Floats, variance: Floats) -> Floats:
    """For one clone of each pattern: its squared influence over the covariance's variance, averaged over pairs."""
    is_pair = (variance > 1e-20) & ~np.eye(len(mean), dtype=bool)
    pair_weight = np.divide(2, variance * is_pair.sum(), out=np.zeros_like(variance), where=is_pair)
    return np.concatenate([
        block.weights**2 * _influence(block.starts, block.columns, block.cells, mean, second, pair_weight)
        for block in blocks
    ])  # fmt: skip


@kernel
def _influence(
    starts: Ints, columns: Ints, cells: NDArray[np.float32],
    mean: Floats, second: Floats, weight: Floats,
) -> Floats:  # fmt: skip
    """The sum of weight * F_ab squared over pairs: its value for an empty clone, corrected for the types present.

    starts: (pattern + 1,). columns, cells: (entry,). mean: (type,). second, weight: (type, type). Returns (pattern,).
    """
    of_type = np.empty(len(mean))
    empty = 0.0
    for a in range(len(mean)):
        of_type[a] = 0
        for b in range(len(mean)):
            of_type[a] += weight[a, b] * second[a, b] * second[a, b]
        empty += of_type[a] / 2
    influence = np.empty(len(starts) - 1)
    for row in range(len(influence)):
        total = empty
        for first in range(starts[row], starts[row + 1]):
            a = columns[first]
            y_a = cells[first] / mean[a]
            total += of_type[a] * y_a * (y_a - 2)
            for other in range(first + 1, starts[row + 1]):
                b = columns[other]
                y_b = cells[other] / mean[b]
                r = second[a, b]
                total += weight[a, b] * y_a * y_b * (y_a * y_b - 2 * r * (y_a + y_b - 1) + 2 * r * r)
        influence[row] = total
    return influence
