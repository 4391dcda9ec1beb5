"""Resamples of the clones."""

from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import Floats, Ints, iter_tasks, stream, vector_kernel
from .patterns import Block

_BATCH = 256  # resamples in one task


class _Task(NamedTuple):
    block: Block
    block_number: int
    first_resample: int
    draws: Ints  # (resample,): how many clones to draw from this block


def mirrored(upper: Floats) -> Floats:
    """Fill [b, a] from [a, b]."""
    a, b = np.triu_indices(len(upper), 1)
    upper[b, a] = upper[a, b]
    return upper


def resampled_products(
    blocks: list[Block], mean: Floats, resamples: int, seed: int, executor: Executor | None
) -> Floats:
    """(resample, type, type): the weighted means of Y_a Y_b, with those of Y_a on the diagonal."""
    sizes = np.array([block.copies.sum() for block in blocks])
    draws = stream(seed).multinomial(sizes.sum(), sizes / sizes.sum(), resamples).T
    tasks = [
        _Task(block, number, first, draws[number, first : first + _BATCH])
        for first in range(0, resamples, _BATCH)
        for number, block in enumerate(blocks)
    ]
    parts = iter_tasks(partial(_resample_block, mean, seed), tasks, label="Resampling clones", executor=executor)
    sums = np.zeros((len(mean), len(mean), resamples), dtype=np.float32)
    total_weight = np.zeros(resamples, dtype=np.float32)
    for task, (part, weight) in zip(tasks, parts, strict=True):
        batch = slice(task.first_resample, task.first_resample + _BATCH)
        sums[:, :, batch] += part
        total_weight[batch] += weight
    return mirrored(sums / total_weight).transpose(2, 0, 1)


def _resample_block(mean: Floats, seed: int, task: _Task) -> tuple[Floats, Floats]:
    """One block's sums of products, and of weights."""
    block = task.block
    generator = stream(seed, task.block_number, task.first_resample)
    pattern_of = np.repeat(np.arange(len(block.copies)), block.copies)
    weights = np.empty((len(task.draws), len(block.copies)), dtype=np.float32)
    for resample, size in enumerate(task.draws):
        drawn = pattern_of[generator.integers(len(pattern_of), size=size)]
        weights[resample] = np.bincount(drawn, minlength=len(block.copies)) * block.weights
    sums = np.zeros((len(mean), len(mean), len(task.draws)), dtype=np.float32)
    _add_products(block.starts, block.columns, block.cells, mean, np.ascontiguousarray(weights.T), sums)
    return sums, weights.sum(axis=1)


@vector_kernel
def _add_products(
    starts: Ints, columns: Ints, cells: NDArray[np.float32],
    mean: Floats, weights: NDArray[np.float32], sums: NDArray[np.float32],
) -> None:  # fmt: skip
    """For a < b, sums[a, b] gains the weighted Y_a Y_b, and sums[a, a] the weighted Y_a.

    starts: (pattern + 1,). columns, cells: (entry,). mean: (type,). weights: (pattern, resample).
    sums: (type, type, resample).
    """
    for row in range(len(weights)):
        for first in range(starts[row], starts[row + 1]):
            a = columns[first]
            y_a = cells[first] / mean[a]
            for second in range(first, starts[row + 1]):
                b = columns[second]
                product = np.float32(y_a if a == b else y_a * cells[second] / mean[b])
                for resample in range(weights.shape[1]):
                    sums[a, b, resample] += product * weights[row, resample]
