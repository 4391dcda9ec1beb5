"""Genes that wander along a tree, and their counts."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core import Floats, InputError, Ints, RngLike, check_limit, kernel, seed_from, simulated_table, stream
from ...tree import Tree, TreeLike, as_tree

MAX_ENTRIES = 200_000_000
_LIBRARY_SD = 0.4  # of the log of a cell's library size
_BURSTS = 3.0  # the shape of the gamma noise in each cell's rate, as is usual for UMI counts


def simulate_expression(
    tree: TreeLike,
    half_life: ArrayLike,
    *,
    heritable_sd: ArrayLike = 0.8,
    mean: ArrayLike = 5.0,
    rng: RngLike = None,
) -> pd.DataFrame:
    """What would the counts of genes with a known memory look like on this tree?

    Each gene's log level relaxes towards its mean along every lineage. Its counts are negative binomial about that
    level, in cells whose library sizes vary.

    Parameters
    ----------
    tree : tree
        With times.
    half_life : list of float
        For each gene, the time since their common ancestor at which two cells' correlation has halved; 0 for a gene
        with no memory.
    heritable_sd : float or list of float
        The SD of the log level.
    mean : float or list of float
        The mean count in a cell.
    rng : int or numpy.random.Generator, optional
        The seed; by default a fresh one.

    Returns
    -------
    pandas.DataFrame
        Counts, with a row for each cell and the columns gene1, gene2, ...

    Examples
    --------
    >>> simulate_expression("((a:1,b:1):1,c:2);", [0, 2], rng=0).shape
    (3, 2)
    """
    tree = as_tree(tree)
    tree.require_timed()
    half_lives, spreads, means = np.broadcast_arrays(np.atleast_1d(half_life), heritable_sd, mean)
    for name, values in {"half_life": half_lives, "heritable_sd": spreads, "mean": means}.items():
        if not (values >= 0).all():
            raise InputError(f"Every {name} must be a number of at least 0.")
    check_limit("cells x genes", tree.n_leaves * len(means), MAX_ENTRIES, "Simulate fewer genes at a time.")
    generator = stream(seed_from(rng))
    level = spreads * inherited(tree, half_lives, generator)[tree.leaves] - spreads**2 / 2
    library = generator.normal(-(_LIBRARY_SD**2) / 2, _LIBRARY_SD, (tree.n_leaves, 1))
    rates = means * np.exp(level + library) * generator.gamma(_BURSTS, 1 / _BURSTS, level.shape)
    genes = [f"gene{number}" for number in range(1, len(means) + 1)]
    return simulated_table(pd.DataFrame(generator.poisson(rates), pd.Index(tree.leaf_names, name="cell"), genes))


def inherited(tree: Tree, half_lives: Floats, generator: np.random.Generator, many_clones: bool = False) -> Floats:
    """(node, gene): values of unit variance. With `many_clones`, the root's daughters are unrelated."""
    lengths = np.where(many_clones & (tree.parent == 0), np.inf, np.maximum(tree.lengths, 0))
    values = generator.standard_normal((len(lengths), len(half_lives)), dtype=np.float32)
    # Both lineages drift, so each keeps the square root of the correlation.
    rates = np.divide(np.log(2) / 2, half_lives, out=np.full(len(half_lives), np.inf), where=half_lives > 0)
    relax(values, tree.parent, lengths, rates)
    return values


@kernel
def relax(values: Floats, parent: Ints, lengths: Floats, rates: Floats) -> None:
    """Turn independent normal `values` (node, gene) into an Ornstein-Uhlenbeck process with `rates` (gene)."""
    for node in range(1, len(parent)):
        kept = 0.0
        for gene in range(len(rates)):
            if gene == 0 or rates[gene] != rates[gene - 1]:
                kept = np.exp(-rates[gene] * lengths[node]) if rates[gene] < np.inf else 0.0
            values[node, gene] = kept * values[parent[node], gene] + np.sqrt(1 - kept**2) * values[node, gene]
