"""Clones with equal counts are handled once, as a pattern. The largest clones weigh less than the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import Bools, Floats, Ints, kernel

# Both were chosen on simulations of 10 types and 5,000 clones. Weighing down more of the clones gains power, and
# begins to bend a true tree. The fixed most lets that bend vanish as tables grow.
LARGE_SHARE = 0.05
MOST_LARGE = 250

_BLOCK = 4096  # patterns in one task
_MOST_DRAWS = 32_768  # clones in one task


class Block(NamedTuple):
    """Patterns as compressed rows."""

    starts: Ints
    columns: Ints
    cells: NDArray[np.float32]
    copies: Ints  # the number of clones that show each pattern
    weights: Floats  # of one such clone; their mean over all clones is 1

    def scaled(self, mean: Floats) -> sparse.csr_array:
        """(pattern, type): the counts over their types' means."""
        shape = (len(self.copies), len(mean))
        return sparse.csr_array((self.cells / mean[self.columns], self.columns, self.starts), shape=shape)


def size_weights(matrix: sparse.csr_array, sized: Bools) -> Floats:
    """Each clone's weight: 1, except that the largest add no more to a covariance than a merely large one does.

    A clone's size is the sum of its shares of the `sized` types. The weight must enter the means as well as the
    products. Weighing a branching process by its size then gives nearly another branching process on the same tree,
    whereas shrinking the large clones' counts breaks the tree's symmetries.
    """
    size = matrix @ np.where(sized, 1 / matrix.sum(axis=0, dtype=float), 0)
    n_large = min(int(LARGE_SHARE * np.count_nonzero(size > 0)), MOST_LARGE)
    cap = -np.partition(-size, n_large)[n_large]
    return (cap / np.maximum(size, cap)) ** 2


def patterns(matrix: sparse.csr_array, sized: Bools | None) -> tuple[list[Block], Ints]:
    """The distinct rows, in an order that does not depend on the input's, and where each is first found.

    Without `sized`, all clones have the same weight.
    """
    weights = size_weights(matrix, sized) if sized is not None else np.ones(matrix.shape[0])
    keys = _row_keys(*_index_arrays(matrix), matrix.data.view(np.uint32))
    _, rows, copies = np.unique(keys, return_index=True, return_counts=True)
    weights = weights[rows] / np.average(weights[rows], weights=copies)
    group = np.arange(len(rows)) // _BLOCK + np.cumsum(copies) // _MOST_DRAWS
    blocks = []
    for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(group)) + 1):
        taken = matrix[rows[part]]
        blocks.append(Block(*_index_arrays(taken), taken.data, copies[part], weights[part]))
    return blocks, rows


def _index_arrays(matrix: sparse.csr_array) -> tuple[Ints, Ints]:
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


@kernel
def _row_keys(starts: Ints, columns: Ints, bits: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row, by the SplitMix64 finaliser.

    starts: (row + 1,). columns, bits: (entry,), the bits being those of the counts. Returns (row,).
    """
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
