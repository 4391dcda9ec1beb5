"""Step 1: normalized covariances, with their sampling errors and bootstrap resamples.

Y is the counts over their column means. Clones with equal counts are handled once, as a pattern.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import Record, checkpoint, iter_tasks, kernel, stream, vector_kernel

Floats = NDArray[np.floating]
_BLOCK, _BATCH = 4096, 256  # patterns and resamples in one task
_MOST_DRAWS = 32_768  # clones in one task
INFLUENTIAL = 10


class Block(NamedTuple):
    """Patterns as compressed rows, and the number of clones that show each."""

    starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    cells: NDArray[np.float32]
    copies: NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Record):
    """All that the later steps need from the counts."""

    kind = "clinc.moments"
    types: NDArray[np.object_]
    n_clones: int
    mean: Floats
    covariance: Floats  # normalized
    error: Floats  # [a, b, k]: the standard error of covariance[b, k] - covariance[a, k]
    resampled: NDArray[np.float32]  # resample, type, type
    resampled_mean: Floats
    influential: NDArray[np.intp]  # rows of the counts
    influence: Floats  # their shares of the covariances' sampling variance

    def summary(self) -> str:
        return f"{self.n_clones:,} clones in {len(self.types)} types"


def normalized(products: Floats, mean: Floats, n_clones: int) -> Floats:
    """Normalized covariances, from the means of the counts and of their products."""
    scale = mean[..., :, None] * mean[..., None, :]
    return (products / np.where(scale > 0, scale, 1) - 1) * n_clones / (n_clones - 1)


def measure(
    matrix: sparse.csr_array, types: list[str], resamples: int, seed: int, executor: Executor | None = None
) -> Moments:
    n_clones, n_types = matrix.shape
    blocks, rows = _patterns(matrix)
    mean = sum(np.bincount(b.columns, b.cells * np.repeat(b.copies, np.diff(b.starts)), n_types) for b in blocks)
    mean = np.asarray(mean) / n_clones
    parts = iter_tasks(partial(_block_powers, mean), blocks, label="Measuring covariances", executor=executor)
    second, third, fourth = np.split(_mirrored(np.asarray(sum(parts)) / n_clones), [1, 1 + n_types], axis=2)
    second = second[:, :, 0]
    joint = _joint_errors(second, third, fourth) / (n_clones - 1)
    own = np.einsum("aak->ak", joint)
    total = own[:, None, :] + own[None, :, :]
    variance = total - 2 * joint
    error = np.sqrt(np.where(variance > 1e-10 * total, variance, 0))  # less than that is rounding

    is_pair = (own > 1e-20) & ~np.eye(n_types, dtype=bool)
    weight = np.divide(2, own * n_clones * (n_clones - 1.0) * is_pair.sum(), out=np.zeros_like(own), where=is_pair)
    influence = np.concatenate([_influence(*block[:3], mean, second, weight) for block in blocks])
    top = np.argsort(-influence, kind="stable")[:INFLUENTIAL]

    sums = _bootstrap(blocks, mean, resamples, seed, executor) / n_clones
    scaled_mean = np.einsum("raa->ra", sums).astype(float)
    resampled = normalized(sums, scaled_mean, n_clones).astype(np.float32)
    resampled[:, np.arange(n_types), np.arange(n_types)] = 0
    covariance = normalized(second, np.ones(n_types), n_clones)
    names = np.array(types, dtype=object)
    return Moments(names, n_clones, mean, covariance, error, resampled, scaled_mean * mean, rows[top], influence[top])


def pair_errors(matrix: sparse.csr_array, moments: Moments) -> Floats:
    """The sampling covariance of the covariances above the diagonal, by the delta method."""
    a, b = np.triu_indices(len(moments.types), 1)
    n_clones = moments.n_clones
    second = moments.covariance[a, b] * (n_clones - 1) / n_clones + 1
    total = np.zeros((len(a), len(a)))
    least = np.full(len(moments.types), np.inf)
    for block in _patterns(matrix)[0]:
        checkpoint()
        shape = (len(block.copies), len(moments.types))
        y = sparse.csr_array((block.cells, block.columns, block.starts), shape=shape).toarray() / moments.mean
        effect = (y[:, a] * y[:, b] - second * (y[:, a] + y[:, b] - 1)) * np.sqrt(block.copies)[:, None]
        total += effect.T @ effect
        least = np.minimum(least, np.where(y > 0, y, np.inf).min(axis=0))
    # A pair that shares no clone would seem exact, so each is given the error of one more shared clone.
    return (total + np.diag((least[a] * least[b]) ** 2)) / (n_clones * (n_clones - 1.0))


def _patterns(matrix: sparse.csr_array) -> tuple[list[Block], NDArray[np.intp]]:
    """The distinct rows, in an order that does not depend on the input's, and where each is first found."""
    keys = _row_keys(*_index_arrays(matrix), matrix.data.view(np.uint32))
    _, rows, copies = np.unique(keys, return_index=True, return_counts=True)
    group = np.arange(len(rows)) // _BLOCK + np.cumsum(copies) // _MOST_DRAWS
    blocks = []
    for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(group)) + 1):
        taken = matrix[rows[part]]
        blocks.append(Block(*_index_arrays(taken), taken.data, copies[part]))
    return blocks, rows


def _index_arrays(matrix: sparse.csr_array) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


@kernel
def _row_keys(starts: NDArray[np.int32], columns: NDArray[np.int32], bits: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row, by the SplitMix64 finaliser."""
    keys = np.empty(len(starts) - 1, dtype=np.uint64)
    for row in range(len(keys)):
        key = np.uint64(0)
        for entry in range(starts[row], starts[row + 1]):
            mixed = (np.uint64(columns[entry] + 1) << np.uint64(32)) | np.uint64(bits[entry])
            mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            key += mixed ^ (mixed >> np.uint64(31))
        keys[row] = key
    return keys


def _mirrored(upper: Floats) -> Floats:
    """Fill [b, a] from [a, b]."""
    a, b = np.triu_indices(len(upper), 1)
    upper[b, a] = upper[a, b]
    return upper


def _block_powers(mean: Floats, block: Block) -> Floats:
    sums = np.zeros((len(mean), len(mean), 1 + 2 * len(mean)))
    _add_powers(*block, mean, np.zeros(sums.shape[2]), sums)
    return sums


@vector_kernel
def _add_powers(
    starts: NDArray[np.int32], columns: NDArray[np.int32], cells: NDArray[np.float32], copies: NDArray[np.int64],
    mean: Floats, powers: Floats, sums: Floats,
) -> None:  # fmt: skip
    """For a <= b, sums[a, b] gains Y_a Y_b times 1, times each Y_k, and times each Y_k squared."""
    powers[0] = 1
    for row in range(len(copies)):
        for k in range(1, len(powers)):
            powers[k] = 0
        for entry in range(starts[row], starts[row + 1]):
            y = cells[entry] / mean[columns[entry]]
            powers[1 + columns[entry]] = y
            powers[1 + len(mean) + columns[entry]] = y * y
        for first in range(starts[row], starts[row + 1]):
            for second in range(first, starts[row + 1]):
                a, b = columns[first], columns[second]
                product = copies[row] * powers[1 + a] * powers[1 + b]
                for k in range(len(powers)):
                    sums[a, b, k] += product * powers[k]


def _joint_errors(second: Floats, third: Floats, fourth: Floats) -> Floats:
    """[a, b, k]: the mean of F_ak F_bk, where F_ak = Y_a Y_k - R_ak (Y_a + Y_k - 1) is a clone's influence on C_ak."""
    r_ak, r_bk = second[:, None, :], second[None, :, :]
    cross = r_bk * (third + np.einsum("akk->ak", third)[:, None, :] - r_ak)
    linear = second[:, :, None] + r_ak + r_bk + np.diag(second) - 3
    return fourth - cross - cross.transpose(1, 0, 2) + r_ak * r_bk * linear


@kernel
def _influence(
    starts: NDArray[np.int32], columns: NDArray[np.int32], cells: NDArray[np.float32],
    mean: Floats, second: Floats, weight: Floats,
) -> Floats:  # fmt: skip
    """The sum of weight * F_ab squared over pairs: its value for an empty clone, corrected for the types present."""
    of_type, empty = np.empty(len(mean)), 0.0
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
                y_b, r = cells[other] / mean[b], second[a, b]
                total += weight[a, b] * y_a * y_b * (y_a * y_b - 2 * r * (y_a + y_b - 1) + 2 * r * r)
        influence[row] = total
    return influence


def _bootstrap(blocks: list[Block], mean: Floats, resamples: int, seed: int, executor: Executor | None) -> Floats:
    """For each resample of the clones, the sums of Y_a Y_b, with the sums of Y_a on the diagonal."""
    sizes = np.array([block.copies.sum() for block in blocks])
    draws = stream(seed).multinomial(sizes.sum(), sizes / sizes.sum(), resamples).T
    batches = [slice(first, first + _BATCH) for first in range(0, resamples, _BATCH)]
    tasks = [(block, draws[b, batch], (b, batch.start)) for batch in batches for b, block in enumerate(blocks)]
    parts: Iterator[NDArray[np.float32]] = iter_tasks(
        partial(_resample_block, mean, seed), tasks, label="Resampling clones", executor=executor
    )
    sums = np.zeros((len(mean), len(mean), resamples), dtype=np.float32)
    for (_, _, (_, first)), part in zip(tasks, parts, strict=True):
        sums[:, :, first : first + _BATCH] += part
    return _mirrored(sums).transpose(2, 0, 1)


def _resample_block(
    mean: Floats, seed: int, task: tuple[Block, NDArray[np.int64], tuple[int, int]]
) -> NDArray[np.float32]:
    block, draws, key = task
    generator = stream(seed, *key)
    pattern_of = np.repeat(np.arange(len(block.copies)), block.copies)
    times = np.empty((len(draws), len(block.copies)), dtype=np.float32)
    for resample, size in enumerate(draws):
        drawn = pattern_of[generator.integers(len(pattern_of), size=size)]
        times[resample] = np.bincount(drawn, minlength=len(block.copies))
    sums = np.zeros((len(mean), len(mean), len(draws)), dtype=np.float32)
    _add_products(*block[:3], mean, np.ascontiguousarray(times.T), sums)
    return sums


@vector_kernel
def _add_products(
    starts: NDArray[np.int32], columns: NDArray[np.int32], cells: NDArray[np.float32],
    mean: Floats, times: NDArray[np.float32], sums: NDArray[np.float32],
) -> None:  # fmt: skip
    for row in range(len(times)):
        for first in range(starts[row], starts[row + 1]):
            a = columns[first]
            y_a = cells[first] / mean[a]
            for second in range(first, starts[row + 1]):
                b = columns[second]
                product = np.float32(y_a if a == b else y_a * cells[second] / mean[b])
                for resample in range(times.shape[1]):
                    sums[a, b, resample] += product * times[row, resample]
