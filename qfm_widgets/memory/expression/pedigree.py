"""Who is related to whom: a tree, the trees of many clones, or clone labels alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core import Floats, InputError, Ints, Record, is_simulated
from ...io import as_anndata
from ...tree import Tree, as_tree

_MOST_DRAWS = 4


@dataclass(frozen=True, eq=False)
class Pedigree:
    tree: Tree
    draws: tuple[Tree, ...]  # what the true tree may be
    many_clones: bool  # the root's daughters are unrelated
    timed: bool
    labels_only: bool = False
    time_unit: str = "day"
    simulated: bool = False

    @classmethod
    def of_trees(cls, source: Any) -> "Pedigree":
        """From what `as_tree` takes, a list of those, a Phylotime result of clones, or a TreeData of several."""
        if (data := as_anndata(source)) is not None and len(getattr(data, "obst", ())) > 1:
            parts: Sequence[Any] = [as_tree(data, key=key) for key, graph in data.obst.items() if len(graph)]
        elif isinstance(source, Record):
            parts = getattr(source, "parts", [source])
        else:
            parts = source if isinstance(source, list | tuple) else [source]
        trees = [as_tree(part) for part in parts]
        choices = [getattr(part, "draws", ()) or [tree] for part, tree in zip(parts, trees, strict=True)]
        count = min(max(map(len, choices)), _MOST_DRAWS)
        draws = [_joined([own[number * len(own) // count] for own in choices]) for number in range(count)]
        return cls(
            tree=_joined(trees).with_checked_names("The set of trees"),
            draws=tuple(draws),
            many_clones=len(trees) > 1,
            timed=all(_is_timed(tree) for tree in trees if tree.n_leaves > 1),
            time_unit=getattr(getattr(source, "fate_map", source), "time_unit", "day"),
            simulated=is_simulated(source),
        )

    @classmethod
    def of_clones(cls, labels: pd.Series) -> "Pedigree":
        """`labels` holds each cell's clone, or "" if it has none."""
        labels = labels[labels != ""]
        codes, clones = pd.factorize(labels)
        if len(clones) < 2 or len(clones) == len(labels):
            raise InputError("Clone labels must give at least two clones, and one of them at least two cells.")
        parent = np.concatenate([[-1], np.zeros(len(clones), dtype=int), 1 + codes])
        tree = Tree.build(parent, np.full(len(parent), np.nan), [""] * (1 + len(clones)) + labels.index.tolist())
        return cls(tree, (), many_clones=True, timed=False, labels_only=True)

    def of_cells(self, cells: pd.Index) -> "Pedigree":
        if len(cells) == self.tree.n_leaves:
            return self
        tree = self.tree.subtree(cells)
        keeps_root = self.tree.mrca(*self.tree.nodes_of(tree.leaf_names[[0, -1]])) == 0
        return replace(self, tree=tree, many_clones=self.many_clones and bool(keeps_root))

    @property
    def clones(self) -> Ints:
        """For each leaf, a number for its clone."""
        if not self.many_clones:
            return np.zeros(self.tree.n_leaves, dtype=np.intp)
        return np.cumsum(self.tree.parent == 0)[self.tree.leaves]

    @property
    def ages(self) -> Floats:
        """How long ago each node's cells parted. Without times, the doublings that its sampled cells would take."""
        if self.timed:
            return self.tree.sampling_time - self.tree.time
        if self.labels_only:  # all of a clone's cells are equally related, whatever its size
            return np.ones(len(self.tree.parent))
        first, stop = self.tree.leaf_ranges
        return np.log2(stop - first)


def _is_timed(tree: Tree) -> bool:
    try:
        tree.require_timed()
    except InputError:
        return False
    return True


def _joined(trees: Sequence[Tree]) -> Tree:
    """Under one root at time 0, with their tips level."""
    if len(trees) == 1:
        return trees[0]
    end = max(tree.sampling_time for tree in trees)
    starts = 1 + np.cumsum([0, *(len(tree.parent) for tree in trees[:-1])])
    parents = [np.append(0, tree.parent[1:] + start) for tree, start in zip(trees, starts, strict=True)]
    return Tree(
        np.concatenate([[-1], *parents]).astype(np.int32),
        np.concatenate([[0.0], *(tree.time + (end - tree.sampling_time) for tree in trees)]),
        np.concatenate([np.array([""], dtype=object), *(tree.names for tree in trees)]),
    )
