"""Simulated clones from a branching process on a tree, and that process's exact moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    Floats,
    InputError,
    RngLike,
    check_choice,
    check_count,
    check_number,
    seed_from,
    simulated_table,
    stream,
)
from ..tree import Tree, TreeLike, as_tree
from .counts import MAX_CLONES, MAX_TYPES
from .hierarchy import Hierarchy
from .label_error import mislabelled, random_confusion

DAUGHTERS = 3.0  # a cell's mean number, at each step
RENEWALS = ("expansion", "accumulation", "turnover")
_MOST_STEPS = 30  # keeps an expanding clone within 64 bits
# The largest of 5,000 such clones gives about a fifth of the covariances' sampling variance, as in real tables.
REAL_SPREAD = 0.8
_MOST_SPREAD = 2.0
_MOST_READS = 1e5
_BLOCK = 20_000


@dataclass(frozen=True)
class Process:
    """How do a clone's cells reach their types? A branching process on a tree, for `simulate`.

    A founder cell at the root leaves Poisson(3) daughters, which choose a branch at random and do the same.

    Parameters
    ----------
    tree : Tree or str
        A binary tree of the types, or its Newick text.
    transitions : list of (source, target, share)
        That share of the target's cells are daughters of cells at the source. A node is named by its types,
        joined with "+".
    label_error : float
        The chance that a cell is given a random type.
    renewal : {"expansion", "accumulation", "turnover"}, optional
        Daughters may also stay where they are, while mature cells divide, persist, or die after one step.
    steps : int, optional
        The number of generations, with `renewal`.

    Examples
    --------
    >>> process = Process("((A,B),(C,D));", [("C", "B", 0.25)])
    >>> process.covariance().sel(type_a="C", type_b=["A", "B"]).round(3).values.tolist()
    [0.0, 0.278]
    """

    tree: TreeLike
    transitions: Sequence[tuple[str, str, float]] = ()
    label_error: float = 0.0
    renewal: str | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        check_number("label_error", self.label_error, 0, 1)
        check_choice("renewal", self.renewal, [None, *RENEWALS])
        if self.renewal is not None:
            check_count("steps", self.steps, self.height, _MOST_STEPS)
            if self.transitions:
                raise InputError("A process has either transitions or self-renewal, not both.")
        elif self.steps is not None:
            raise InputError("steps= applies only with renewal=.")
        _ = self._rounds  # checks the transitions

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy.of_tree(as_tree(self.tree))

    @property
    def height(self) -> int:
        """The steps that a clone needs to reach every type."""
        return int(self.hierarchy.meet.max())

    def _node(self, name: str) -> int:
        for node, known in enumerate(self.hierarchy.names):
            if sorted(known.split("+")) == sorted(name.split("+")):
                return node
        raise InputError(f"{name!r} is not a node of the tree. Name a type, or a clade's types joined by '+'.")

    @cached_property
    def _rounds(self) -> list[tuple[Floats, Floats]]:
        """In a round, the counts x become kept * x + Poisson(births @ x). Each is (kept, births)."""
        parent = self.hierarchy.parent
        n_types = len(self.hierarchy.types)
        from_parent = np.zeros((len(parent), len(parent)))
        from_parent[np.arange(len(parent) - 1), parent[:-1]] = 1
        if self.renewal is not None:
            is_type = np.arange(len(parent)) < n_types
            staying = np.where(is_type, DAUGHTERS if self.renewal == "expansion" else 0, DAUGHTERS / 3)
            kept = is_type.astype(float) if self.renewal == "accumulation" else np.zeros(len(parent))
            return [(kept, from_parent * DAUGHTERS / 3 + np.diag(staying))] * int(self.steps or 0)
        shares = self._shares()
        feeders = {node: np.flatnonzero(row).tolist() for node, row in enumerate(from_parent + shares)}
        try:
            order: list[int] = list(TopologicalSorter(feeders).static_order())
        except CycleError:
            raise InputError("The transitions form a cycle. Remove one of them.") from None
        mean = np.ones(len(parent))
        rounds: list[tuple[Floats, Floats]] = []
        for node in order[1:]:
            mean[node] = DAUGHTERS / 2 * mean[parent[node]] / (1 - shares[node].sum())
            births = np.zeros_like(shares)
            births[node] = from_parent[node] * DAUGHTERS / 2 + shares[node] * mean[node] / mean
            rounds.append((np.ones(len(parent)), births))
        return rounds

    def _shares(self) -> Floats:
        shares = np.zeros(self.hierarchy.ancestors.shape)
        for source, target, share in self.transitions:
            start = self._node(source)
            end = self._node(target)
            if self.hierarchy.ancestors[start, end] or self.hierarchy.ancestors[end, start]:
                raise InputError(f"{source!r} and {target!r} lie on one branch. A transition must cross the tree.")
            shares[end, start] += check_number("A transition's share", share, 0, 0.9)
        check_number("The sum of the shares that enter one node", shares.sum(axis=1).max(), 0, 0.9)
        return shares

    def moments(self) -> tuple[Floats, Floats]:
        """The exact means and raw covariances of a clone's counts."""
        n_nodes = len(self.hierarchy.parent)
        n_types = len(self.hierarchy.types)
        mean = np.eye(n_nodes)[-1]
        covariance = np.zeros((n_nodes, n_nodes))
        for kept, births in self._rounds:
            step = np.diag(kept) + births
            mean, covariance = step @ mean, step @ covariance @ step.T + np.diag(births @ mean)
        return mislabelled(mean[:n_types], covariance[:n_types, :n_types], random_confusion(n_types, self.label_error))

    def covariance(self) -> xr.DataArray:
        """The exact normalized covariances of even clones. Uneven sizes multiply 1 + C by one number."""
        (mean, raw) = self.moments()
        types = self.hierarchy.types
        return xr.DataArray(raw / np.outer(mean, mean), {"type_a": types, "type_b": types}, name="covariance")


def simulate(
    process: Process,
    clones: int = 5000,
    *,
    size_spread: float = REAL_SPREAD,
    reads_per_cell: float | None = None,
    rng: RngLike = None,
) -> pd.DataFrame:
    """What would a barcoding experiment count, if differentiation followed this process?

    Parameters
    ----------
    process : Process
        The tree, its transitions and its label error.
    clones : int
        The number of founder cells.
    size_spread : float
        Each clone's cells are multiplied by a log-normal factor of its own, whose logarithm has this standard
        deviation. The default makes clones as uneven as those of real tables; 0 gives the paper's even clones.
    reads_per_cell : float, optional
        Count reads in place of cells. Each cell gives a random number of them, with this mean.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    pandas.DataFrame
        Simulated cells or reads: a row for each clone, those that died out included, and a column for each type.

    Examples
    --------
    >>> simulate(Process("((A,B),C);"), 100, rng=0).shape
    (100, 3)
    """
    clones = check_count("clones", clones, 1, MAX_CLONES)
    check_number("size_spread", size_spread, 0, _MOST_SPREAD)
    if reads_per_cell is not None:
        check_number("reads_per_cell", reads_per_cell, 0, _MOST_READS, above=True)
    generator = stream(seed_from(rng))
    types = process.hierarchy.types
    counts = np.empty((len(types), clones), dtype=np.int64)
    for block in np.split(counts, range(_BLOCK, clones, _BLOCK), axis=1):
        cells = np.zeros((len(process.hierarchy.parent), block.shape[1]))
        cells[-1] = 1
        for kept, births in process._rounds:
            born = np.flatnonzero(births.any(axis=1))
            daughters = generator.poisson(births[born] @ cells)
            cells[kept == 0] = 0
            cells[born] += daughters
        cells = cells[: len(types)]
        if size_spread:
            factor = generator.lognormal(0, size_spread, block.shape[1])
            cells = np.floor(cells * factor + generator.random(cells.shape))  # rounds at random, to keep the mean
        block[:] = cells
        if process.label_error:
            strays = generator.binomial(block, process.label_error)
            block += generator.multinomial(strays.sum(axis=0), np.full(len(types), 1 / len(types))).T - strays
        if reads_per_cell is not None:
            block[:] = generator.poisson(generator.gamma(block, reads_per_cell))  # cells amplify exponentially unevenly
    return simulated_table(pd.DataFrame(counts.T, columns=types, copy=False))


def random_tree(n_types: int, *, rng: RngLike = None) -> Tree:
    """What might an unknown hierarchy look like? A tree of the types T1, T2, ..., grown by splitting a random leaf.

    Parameters
    ----------
    n_types : int
        The number of types, from 3 to 64.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Tree
        A binary topology, for `Process`.

    Examples
    --------
    >>> random_tree(5, rng=0).n_leaves
    5
    """
    generator = stream(seed_from(rng))
    parent = [-1]
    leaves = [0]
    for _ in range(check_count("n_types", n_types, 3, MAX_TYPES) - 1):
        parent += [leaves.pop(generator.integers(len(leaves)))] * 2
        leaves += [len(parent) - 2, len(parent) - 1]
    names = np.full(len(parent), "", dtype=object)
    names[leaves] = [f"T{number + 1}" for number in range(len(leaves))]
    return Tree.build(parent, np.full(len(parent), np.nan), names)
