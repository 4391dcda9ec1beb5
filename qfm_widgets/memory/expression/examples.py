"""Simulated genes on a simulated tree."""

from functools import cache

import numpy as np

from ...tree import Tree
from .api import fit_tree
from .result import TreeMemory
from .simulation import simulate_expression

_GENERATIONS = 9


@cache
def example_tree() -> TreeMemory:
    """What does the memory of genes look like? Forty simulated ones on a clone of 512 cells; twelve are remembered.

    Returns
    -------
    TreeMemory
        The true half-lives of gene1 to gene12 rise from 0.7 to 5 cell cycles.

    Examples
    --------
    >>> example_tree().simulated
    True
    """
    nodes = np.arange(1, 2 ** (_GENERATIONS + 1))  # node n divides into 2n and 2n + 1
    lengths = np.random.default_rng(0).gamma(20, 1 / 20, len(nodes))
    tree = Tree.from_lengths(nodes // 2 - 1, lengths, [f"cell{node}" for node in nodes])
    sampling = tree.time[tree.leaves].max()
    tree = Tree(tree.parent, np.where(tree.is_leaf, sampling, tree.time), tree.names)
    half_lives = np.append(np.geomspace(0.7, 5, 12), np.zeros(28))
    return fit_tree(tree, simulate_expression(tree, half_lives, rng=0))
