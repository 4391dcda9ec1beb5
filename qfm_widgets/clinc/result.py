"""The result of CLiNC."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Bools, InputError, Ints, Result, check_count, counted
from ..tree import Tree
from .counts import Counts
from .coupling import bias_table, coupling_table
from .direct_fit import Fit
from .evidence import Evidence
from .hierarchy import Hierarchy
from .moments import Moments
from .transitions import Edge, templates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClincResult(Result):
    """Is differentiation a tree? A hierarchy of cell types, the triples that violate it, and their transitions.

    A node is named by its types, joined with "+". Covariances are normalized by the types' means, and have no unit.

    Attributes
    ----------
    tree : Tree
        The topology, with a polytomy in place of each clade that is not resolved.
    clades : xarray.Dataset
        For each `clade`: its `support`, the share of resamples that give it, and whether it is `resolved`.
    transitions : xarray.Dataset
        For each `transition`: `source`, `target`, any `alternative` that does as well, its `support` (a share of
        resamples), the numbers of violations that it has `predicted` and `explained`, and its `cost` (1 if all are
        seen, 2 if none is). A fit adds `share`, that of the target's cells which come from the source, and its
        standard error `share_error`. With several animals, `animals` is the number in which it is seen.
    triples : xarray.Dataset
        For each `triple` of related types `i` and `j` and an outsider `k`: the covariances `c_ik` and `c_jk`, their
        `difference`, its standard `error` and `z`, and whether it is `violated` and `explained`.
    coupling : xarray.Dataset
        For each `pair` of types, `type_a` and `type_b`: their `correlation` over clones, the number of `shared`
        clones, the number `expected` if each type were shuffled among the clones, the `p` of so high a
        correlation under such shuffles, and `q`, which is corrected for the number of pairs.
    bias : xarray.Dataset
        For each `clone`: its `cells` (or reads), its number of `types`, the type that it leans `towards`, and its
        `bias`, the share of its output in that type once all types are scaled to the same total.
    influence : xarray.Dataset
        For each `clone` of the ten that add most noise: its `cells`, its `variance_share`, and what leaving it out
        would do: the `largest_shift` of a z-score, and whether that `changes_tree`.
    joins : xarray.Dataset
        For each `step` of the joining, before any repair or fit: `left`, `right` and their `covariance`.
    covariance, costs : xarray.DataArray
        Of each pair of types, and of each candidate transition.
    method : {"fit", "symmetry", "paper"}
        What gave the tree and the transitions.
    fit, rejected_fit : Fit or None
        The direct fit, if it was used or if the default turned it down: `chi2`, `dof` and `label_error`.
    label_error : float or None
        The share of cells with a random type that best explains the violations, if there are any.
    label_error_leaves : int
        The number of violations that remain at that rate.
    counts, clones : Counts
        The input, and the same after thresholds and pooling.
    """

    kind = "clinc"
    transitions: xr.Dataset
    triples: xr.Dataset
    clades: xr.Dataset
    joins: xr.Dataset
    influence: xr.Dataset
    covariance: xr.DataArray
    costs: xr.DataArray
    label_error: float | None
    label_error_leaves: int
    fit: Fit | None
    rejected_fit: Fit | None = None
    parent: Ints
    joined_parent: Ints
    counts: Counts
    evidence: Evidence

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Format 1 gave all clones the same weight, and its default was the test of symmetry."""
        fields = dict(fields)
        fields["evidence"] = Evidence(fields.pop("moments"), {})
        fields["counts"] = replace(fields["counts"], simulated=fields["simulated"])
        fields["clades"] = fields["clades"].assign(resolved=xr.ones_like(fields["clades"]["support"], dtype=bool))
        added = {"by": None, "min_reads": 0.0, "min_share": 0.0, "confusion": None, "purity": None}
        fields["settings"] = fields["settings"] | added | {"weigh_clones": False}
        if fields["settings"]["method"] == "default":
            fields["settings"]["method"] = "symmetry"
        return fields

    def __getitem__(self, name: str) -> NoReturn:
        raise InputError(f"This result has no groups, so there is no {name!r}. Pass by= to infer.")

    @property
    def moments(self) -> Moments:
        return self.evidence.moments

    @property
    def clones(self) -> Counts:
        return self.evidence.clones or self.counts

    @property
    def method(self) -> str:
        if self.fit:
            return "fit"
        return "paper" if self.settings["method"] == "paper" else "symmetry"

    @cached_property
    def coupling(self) -> xr.Dataset:
        return coupling_table(self.clones, self.moments.types)

    @cached_property
    def bias(self) -> xr.Dataset:
        return bias_table(self.clones, self.moments.types)

    @cached_property
    def resolved(self) -> Bools:
        """For each node of `hierarchy`, whether it is in `tree`."""
        return np.concatenate([np.ones(len(self.moments.types), dtype=bool), self.clades["resolved"].values, [True]])

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.parent, self.moments.types)

    @cached_property
    def tree(self) -> Tree:
        return self.hierarchy.to_tree(self.resolved)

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

    @property
    def is_tested(self) -> Bools:
        """For each triple, whether it was tested: none of its types stands apart."""
        return np.count_nonzero(self.evidence.apart[self.triple_types], axis=1) == 0

    def predictions(self) -> xr.DataArray:
        """Whether each transition predicts a violation of each triple, in the direction of its difference."""
        return xr.DataArray(templates(self.hierarchy, self.edges, self.triple_types) > 0, dims=("transition", "triple"))

    @cached_property
    def joined(self) -> Hierarchy:
        """The tree before any repair or fit. Its inner nodes are numbered in the order of joining."""
        return Hierarchy(self.joined_parent, self.moments.types)

    def pooled(self, joins: int) -> xr.DataArray:
        """The normalized covariances of the groups that there are after this many joins."""
        tree = self.joined
        mean = self.moments.mean
        made = len(mean) + check_count("joins", joins, 0, len(mean) - 2)
        groups = np.flatnonzero(tree.parent[:made] >= made)
        weights = tree.inside[groups] * mean / (tree.inside[groups] @ mean)[:, None]
        names = tree.names[groups]
        return xr.DataArray(weights @ self.covariance.values @ weights.T, {"type_a": names, "type_b": names})

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            **super().tables(),
            "coupling": self.coupling.to_dataframe().reset_index(),
            "covariance": self.covariance.to_dataframe().reset_index(),
            "costs": self.costs.to_dataframe().dropna().reset_index(),
        }

    def summary(self) -> str:
        violated = self.triples["violated"].values
        count = self.transitions.sizes["transition"]
        if not self.is_tested.any():
            return f"{self.moments.summary()}; too few coupled types to test a triple"
        tested = counted(int(self.is_tested.sum()), "triple")
        text = f"{self.moments.summary()}; {violated.sum():,} of {tested} violated"
        if violated.any() or count:
            explained = self.triples["explained"].values.sum()
            text += f", {explained:,} explained by {counted(count, 'transition')}"
        if self.fit:
            return f"{text}; direct fit, {self.fit.summary()}"
        return text if self.method == "paper" else f"{text}; test of symmetry"
