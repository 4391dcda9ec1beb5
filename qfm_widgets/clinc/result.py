"""The result of CLiNC."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Result, check_count
from ..tree import Tree
from .counts import Counts
from .direct_fit import Fit
from .hierarchy import Hierarchy, Ints
from .moments import Moments
from .transitions import Edge, templates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClincResult(Result):
    """A hierarchy of cell types, the triples that violate it, and the transitions that explain them.

    A node is named by its types, joined with "+".
    """

    kind = "clinc"
    transitions: xr.Dataset  # source, target, alternative, support, predicted, explained, cost; from a fit, share
    triples: xr.Dataset  # i, j, k, c_ik, c_jk, difference, error, z, violated, explained
    clades: xr.Dataset  # support
    joins: xr.Dataset  # left, right, covariance: the steps of the joining, before any repair or fit
    influence: xr.Dataset  # cells, variance_share, largest_shift, changes_tree
    covariance: xr.DataArray
    costs: xr.DataArray  # source, target
    label_error: float | None  # the rate of mislabelling that best explains the violations, if there are any
    label_error_leaves: int  # the violations that remain at that rate
    fit: Fit | None  # with method="fit": chi2 and dof
    parent: Ints
    joined_parent: Ints
    counts: Counts
    moments: Moments

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.parent, self.moments.types)

    @cached_property
    def tree(self) -> Tree:
        """The hierarchy as a bare topology."""
        return self.hierarchy.to_tree()

    @cached_property
    def edges(self) -> list[Edge]:
        """The transitions, as numbers of nodes in `hierarchy`."""
        number = self.hierarchy.names.tolist().index
        ends = zip(self.transitions["source"].values, self.transitions["target"].values, strict=True)
        return [(number(source), number(target)) for source, target in ends]

    @cached_property
    def triple_types(self) -> Ints:
        """The triples, as numbers of types in `hierarchy`."""
        return np.column_stack([pd.Index(self.moments.types).get_indexer(self.triples[c].values) for c in "ijk"])

    def predictions(self) -> xr.DataArray:
        """Whether each transition predicts a violation of each triple, in the direction of its difference."""
        return xr.DataArray(templates(self.hierarchy, self.edges, self.triple_types) > 0, dims=("transition", "triple"))

    @cached_property
    def joined(self) -> Hierarchy:
        """The tree before any repair or fit. Its inner nodes are numbered in the order of joining."""
        return Hierarchy(self.joined_parent, self.moments.types)

    def pooled(self, joins: int) -> xr.DataArray:
        """The normalized covariances of the groups that there are after this many joins."""
        tree, mean = self.joined, self.moments.mean
        made = len(mean) + check_count("joins", joins, 0, len(mean) - 2)
        groups = np.flatnonzero(tree.parent[:made] >= made)
        weights = tree.inside[groups] * mean / (tree.inside[groups] @ mean)[:, None]
        names = tree.names[groups]
        return xr.DataArray(weights @ self.covariance.values @ weights.T, {"type_a": names, "type_b": names})

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            **super().tables(),
            "covariance": self.covariance.to_dataframe().reset_index(),
            "costs": self.costs.to_dataframe().dropna().reset_index(),
        }

    def summary(self) -> str:
        violated, count = self.triples["violated"].values, self.transitions.sizes["transition"]
        text = f"{self.moments.summary()}; {violated.sum():,} of {len(violated):,} triples violated"
        if violated.any() or count:
            explained = self.triples["explained"].values.sum()
            text += f", {explained:,} explained by {count} transition{'s' * (count != 1)}"
        return f"{text}; {self.fit.summary()}" if self.fit else text
