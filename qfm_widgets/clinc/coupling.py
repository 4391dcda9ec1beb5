"""What is looked at before any tree: which types share clones, and which way each clone leans."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import sparse, stats

from ..core import Bools, Floats, Ints, Names
from .counts import Counts
from .tables import table

# A type that correlates less than this with every other shares under 1% of its variance with any. The macaque's
# CD16+ NK cells, known to be uncoupled, reach 0.07; the weakest known pair of LARRY's LK cells has 0.12.
LEAST_COUPLING = 0.1
# A progenitor is left behind in most clones of most types, while those types seldom meet. Set on LARRY's tables.
_PROGENITOR_REACH = 0.5
_SELDOM = 0.15
_FEWEST_FOR_PROGENITOR = 5  # types
_CHUNK = 4096


def dense_chunks(matrix: sparse.csr_array) -> Iterator[Floats]:
    for first in range(0, matrix.shape[0], _CHUNK):
        yield matrix[first : first + _CHUNK].toarray().astype(float)


def sums_of(matrix: sparse.csr_array) -> tuple[Floats, Floats]:
    """The sums over clones of the counts, and of their products."""
    return matrix.sum(axis=0, dtype=float), np.asarray(sum(chunk.T @ chunk for chunk in dense_chunks(matrix)))


def correlations(sums: Floats, products: Floats, n_clones: int) -> Floats:
    """(..., type, type): Pearson's r, and 0 for a type that does not vary."""
    scatter = products - sums[..., :, None] * sums[..., None, :] / n_clones
    own = np.einsum("...aa->...a", scatter)
    spread = np.sqrt(np.where(own > 1e-12 * np.einsum("...aa->...a", products), own, np.inf))
    return scatter / spread[..., :, None] / spread[..., None, :]


def shared_clones(matrix: sparse.csr_array) -> Ints:
    """(type, type): the clones that have both types. The diagonal holds each type's own."""
    _, products = sums_of((matrix > 0).astype(np.float32))
    return products.astype(np.int64)


def progenitors(matrix: sparse.csr_array) -> Bools:
    """The types that are found in most clones of most other types, where those seldom share clones themselves."""
    shared = shared_clones(matrix)
    found = np.zeros(len(shared), dtype=bool)
    if len(shared) < _FEWEST_FOR_PROGENITOR:
        return found
    reach = shared / np.diag(shared)  # [a, b]: the share of b's clones that have a
    np.fill_diagonal(reach, np.nan)
    if np.nanmedian(reach) < _SELDOM:
        found = np.nanquantile(reach, 0.25, axis=1) > _PROGENITOR_REACH
    return found


def uncoupled(matrix: sparse.csr_array, ignored: Bools) -> Bools:
    """The types that correlate with no other. A type is not called so on account of its one largest clone."""
    n_clones = matrix.shape[0]
    sums, products = sums_of(matrix)
    largest = matrix[np.ravel(matrix.argmax(axis=0))].toarray().astype(float)
    without = correlations(sums - largest, products - largest[:, :, None] * largest[:, None, :], n_clones - 1)
    r = np.maximum(correlations(sums, products, n_clones), np.einsum("aab->ab", without))
    r = np.maximum(r, r.T)
    np.fill_diagonal(r, 0)
    return (r[:, ~ignored].max(axis=1, initial=0) < LEAST_COUPLING) & ~ignored


def _shuffled(matrix: sparse.csr_array) -> Floats:
    """(3, type, type): the sum of centred products, and its exact variance and third moment if clones are shuffled."""
    n_clones = matrix.shape[0]
    mean = matrix.sum(axis=0, dtype=float) / n_clones
    scatter = np.zeros((len(mean), len(mean)))
    cubes = np.zeros(len(mean))
    for chunk in dense_chunks(matrix):
        centred = chunk - mean
        scatter += centred.T @ centred
        cubes += (centred * centred * centred).sum(axis=0)
    variance = np.outer(np.diag(scatter), np.diag(scatter)) / max(n_clones - 1, 1)
    third = np.outer(cubes, cubes) * n_clones / max((n_clones - 1) * (n_clones - 2), 1)
    return np.array([scatter, variance, third])


def coupling_table(counts: Counts, types: Names) -> xr.Dataset:
    """The test shuffles each type among the clones of each animal.

    Its p-value comes from the gamma curve that has the first three moments of all such shuffles. So it needs no
    seed, and can be small enough to outlast the correction for thousands of pairs.
    """
    a, b = np.triu_indices(len(types), 1)
    matrix = counts.levelled(types)
    shared = np.zeros(len(a), dtype=np.int64)
    expected = np.zeros(len(a))
    moments = np.zeros((3, len(a)))
    for rows in counts.animal_rows():
        both = shared_clones(matrix[rows])
        shared += both[a, b]
        expected += both[a, a] * both[b, b] / len(rows)
        moments += _shuffled(matrix[rows])[:, a, b]
    scatter, variance, third = moments
    spread = np.sqrt(np.where(variance > 0, variance, np.inf))
    p = stats.pearson3.sf(scatter / spread, third / spread**3)
    return table(
        "pair",
        type_a=types[a],
        type_b=types[b],
        correlation=correlations(*sums_of(matrix), len(counts))[a, b],
        shared=shared,
        expected=expected,
        p=p,
        q=stats.false_discovery_control(np.clip(p, 0, 1)),
    )


def bias_table(counts: Counts, types: Names) -> xr.Dataset:
    """A clone's output is its shares of the types' totals, so that a deeply sampled type does not draw every clone."""
    matrix = counts.levelled(types)
    rows = np.flatnonzero(np.diff(matrix.indptr))
    output = sparse.csr_array(matrix[rows] / matrix.sum(axis=0, dtype=float))
    towards = np.concatenate([chunk.argmax(axis=1) for chunk in dense_chunks(output)])
    return table(
        "clone",
        {"clone": counts.labels_of(rows)},
        cells=counts.of_types(types).sum(axis=1, dtype=float)[rows],
        types=np.diff(output.indptr),
        towards=types[towards],
        bias=output[np.arange(len(rows)), towards] / output.sum(axis=1),
    )
