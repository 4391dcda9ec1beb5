"""Sums over the pairs of cells that meet at each node, in one pass up the tree for many genes at once.

A clade joins its sisters one at a time. The sum over the pairs that meet in such a *join* is the product of the sums of
the two sides, so no table of pairs is needed. The difference of the two sides' means is a *contrast*; scaled to unit
length, the contrasts are an orthogonal basis.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ...core import Floats, Ints, vector_kernel
from .pedigree import Pedigree

_AGE_BINS = 8
_SIZE_EDGES = (0.75, 1.5, 3, 8, 32, 256)  # of a contrast's weight, half the harmonic mean of its sides' cells


class Sums(NamedTuple):
    """For each gene, of its residuals scaled to a mean square of 1."""

    squares: Floats  # (class, gene): of the contrasts
    products: Floats  # (age bin, gene): the weighted mean product of two cells
    score: Floats  # (scale, gene): the weighted sum of products, less what no memory would give
    variance: Floats  # (scale, gene): of the score, were each cell's sign drawn at random
    skew: Floats  # (scale, gene): its third cumulant then
    varying: Floats  # (gene): the effective number of cells that carry the variance


@dataclass(frozen=True, eq=False)
class Design:
    """What is the same for all genes. Arrays by node describe the join of that node to its later sisters."""

    depth: Ints  # (node)
    cells: Floats  # (node, 2): of the node, and of its later sisters
    classes: Ints  # (node): contrasts of like age and size; -1 for one that is not used
    close: Floats  # (age bin): its share of the pairs of closest relatives
    bins: Ints  # (node): by age
    bin_weights: Floats  # (node): of a pair, so that each bin's sum to 1
    bin_ages: Floats  # (age bin)
    weights: Floats  # (node, scale): of a pair in the scores
    strata: Ints  # (cell): cells that share a mean
    members: sparse.csr_array  # (stratum, cell): 1 / the stratum's cells
    covariate: Floats  # (cell): centred in each stratum and of unit length, or zero
    centring: Floats  # (scale, cell): what removing the strata's means takes from a score, for each squared residual

    @classmethod
    def of(cls, pedigree: Pedigree, groups: Ints, covariate: Floats, between_clones: bool) -> "Design":
        """`groups` and `covariate` are by leaf."""
        tree = pedigree.tree
        first, stop = tree.leaf_ranges
        cells = np.column_stack([stop - first, stop[tree.parent] - stop]).astype(float)
        at_root = pedigree.many_clones & (tree.parent == 0)
        is_join = (tree.parent >= 0) & (cells[:, 1] > 0)
        related = is_join & ~at_root
        ages = pedigree.ages[tree.parent]
        clade = (stop - first)[tree.parent]
        pairs = cells.prod(axis=1)

        bins = np.where(related, _age_bins(ages, related), -1)
        sizes = np.digitize(pairs / cells.sum(axis=1), _SIZE_EDGES)
        used = related | (is_join & between_clones)
        classes = np.full(len(ages), -1)
        classes[used] = pd.factorize((bins * (len(_SIZE_EDGES) + 1) + sizes)[used])[0]
        single = related & (cells.min(axis=1) == 1)
        nearest = np.median(ages[single])

        # Without the division by a clade's cells, the many pairs of the few large clades would drown the rest.
        lasting = np.where(related, 1 / clade, 0)
        weights = np.column_stack(
            [lasting, lasting * 0.5 ** (2 * ages / max(nearest, ages[related].max() / 20, 1e-300))]
        )
        weights[~related] = 0
        total = np.bincount(bins[related], (lasting * pairs)[related])
        bin_weights = np.where(related, lasting / total[bins], 0)
        bin_ages = np.bincount(bins[related], (bin_weights * pairs * ages)[related])
        close = np.where(np.arange(len(total)) <= bins[related & (ages <= nearest)].max(), total, 0)

        clones = np.zeros(tree.n_leaves, dtype=np.intp) if between_clones else pedigree.clones
        strata = pd.factorize(clones * (groups.max() + 1) + groups)[0]
        count = np.bincount(strata)[strata]
        members = sparse.csr_array(((1 / count).astype(np.float32), (strata, np.arange(len(strata)))))
        centred = covariate - (members @ covariate)[strata]
        length = np.linalg.norm(centred)
        return cls(
            depth=tree.path_sums(np.ones(len(ages))).astype(np.intp) - 1,
            cells=cells,
            classes=classes,
            close=close / close.sum(),
            bins=bins,
            bin_weights=bin_weights.astype(np.float32),
            bin_ages=bin_ages,
            weights=weights.astype(np.float32),
            strata=strata,
            members=members,
            covariate=(centred / length if length > 1e-4 else 0 * centred).astype(np.float32),
            centring=(_weight_within(pedigree, groups, weights) / np.maximum(count - 1, 1)).astype(np.float32),
        )

    @property
    def shuffled_variance(self) -> Floats:
        """(scale): the variance of a score, were the cells' values dealt out at random."""
        return 4 * self.cells.prod(axis=1) @ self.weights.astype(float) ** 2

    def sums(self, values: Floats, together: bool = False) -> Sums:
        """`values` are (leaf, gene), and are overwritten. With `together`, all genes are scaled by one factor."""
        scale = np.einsum("ij,ij->j", values, values)
        values -= (self.members @ values)[self.strata]
        values -= np.outer(self.covariate, self.covariate @ values)
        left = np.einsum("ij,ij->j", values, values)
        varies = left > 1e-9 * scale  # more than rounding
        values *= np.sqrt(len(values) / np.where(varies, left.mean() if together else left, np.inf))
        squares = np.zeros((self.classes.max() + 1, values.shape[1]))
        products = np.zeros((len(self.bin_ages), values.shape[1]))
        cumulants = np.zeros((3, self.weights.shape[1], values.shape[1]))
        add_sums(
            values,
            self.depth,
            self.cells,
            self.classes,
            self.bins,
            self.bin_weights,
            self.weights,
            squares,
            products,
            cumulants,
        )
        values *= values
        score, variance, skew = cumulants
        varying = np.where(varies, len(values) ** 2 / np.maximum(np.einsum("ij,ij->j", values, values), 1), 0)
        return Sums(squares, products, score + self.centring @ values, variance, skew, varying)


def _age_bins(ages: Floats, related: np.ndarray) -> Ints:
    """Bins with equal numbers of joins, of which the oldest is split twice more: long memory shows there."""
    shares = [*np.arange(1, _AGE_BINS) / _AGE_BINS, 1 - 1 / (3 * _AGE_BINS), 1 - 1 / (9 * _AGE_BINS)]
    bins = np.searchsorted(np.quantile(ages[related], shares), ages)
    return np.searchsorted(np.unique(bins[related]), bins)


def _weight_within(pedigree: Pedigree, groups: Ints, weights: Floats) -> Floats:
    """(scale, leaf): the sum of the weights of a cell's pairs with the others of its group."""
    tree = pedigree.tree
    first, stop = tree.leaf_ranges
    of_node = np.zeros(weights.shape)
    np.maximum.at(of_node, tree.parent[1:], weights[1:])
    within = np.zeros((weights.shape[1], tree.n_leaves))
    for group in range(groups.max() + 1):
        inside = groups == group
        before = np.append(0, np.cumsum(inside))
        count = before[stop] - before[first]
        met = np.append(0, (count[tree.parent] - count)[1:])
        for scale in range(len(within)):
            within[scale, inside] = tree.path_sums(of_node[tree.parent, scale] * met)[tree.leaves[inside]]
    return within


@vector_kernel
def add_sums(
    values: Floats,
    depth: Ints,
    cells: Floats,
    classes: Ints,
    bins: Ints,
    bin_weights: Floats,
    weights: Floats,
    squares: Floats,
    products: Floats,
    cumulants: Floats,
) -> None:
    """Add to `squares` (class, gene), `products` (age bin, gene) and `cumulants` (3, scale, gene).

    `values` are (leaf, gene); the other arrays are those of `Design`. With the weights A and squared values q, the
    cumulants are the sums of A x x over ordered pairs, of 2 A A q q over them, and of 8 A A A q q q over triangles.
    """
    n_genes = values.shape[1]
    n_scales = weights.shape[1]
    # For the clade that is being gathered at each depth: its sum, its sum of squares, and for each scale the sum of
    # A q q over its ordered pairs.
    open_sums = np.empty((depth.max() + 1, 2 + n_scales, n_genes), np.float32)
    leaf = len(values)
    for node in range(len(depth) - 1, 0, -1):
        own = open_sums[depth[node]]
        sisters = open_sums[depth[node] - 1]
        if node == len(depth) - 1 or depth[node + 1] <= depth[node]:
            leaf -= 1
            for gene in range(n_genes):
                own[0, gene] = values[leaf, gene]
                own[1, gene] = values[leaf, gene] ** 2
            for scale in range(n_scales):
                for gene in range(n_genes):
                    own[2 + scale, gene] = 0
        n_own = cells[node, 0]
        n_sisters = cells[node, 1]
        if n_sisters == 0:
            for row in range(2 + n_scales):
                for gene in range(n_genes):
                    sisters[row, gene] = own[row, gene]
            continue
        if classes[node] >= 0:
            plus = np.float32(np.sqrt(n_sisters / n_own / (n_own + n_sisters)))
            minus = np.float32(np.sqrt(n_own / n_sisters / (n_own + n_sisters)))
            for gene in range(n_genes):
                squares[classes[node], gene] += (plus * own[0, gene] - minus * sisters[0, gene]) ** 2
        if bins[node] >= 0:
            for gene in range(n_genes):
                products[bins[node], gene] += bin_weights[node] * own[0, gene] * sisters[0, gene]
        for scale in range(n_scales):
            weight = weights[node, scale]
            inside = 2 + scale
            for gene in range(n_genes):
                across = own[1, gene] * sisters[1, gene]
                triangles = own[1, gene] * sisters[inside, gene] + sisters[1, gene] * own[inside, gene]
                cumulants[0, scale, gene] += 2 * weight * own[0, gene] * sisters[0, gene]
                cumulants[1, scale, gene] += 4 * weight**2 * across
                cumulants[2, scale, gene] += 24 * weight**2 * triangles
                sisters[inside, gene] += own[inside, gene] + 2 * weight * across
        for gene in range(n_genes):
            sisters[0, gene] += own[0, gene]
            sisters[1, gene] += own[1, gene]
