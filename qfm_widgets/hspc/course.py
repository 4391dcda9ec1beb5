"""A time course as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core import Floats
from .graph import Graph

SHARES = ["fraction", "total"]  # the layers of a course of labelled fractions, in place of the two populations


def holds_shares(counts: xr.DataArray) -> bool:
    return counts["population"].values.tolist() == SHARES


class TimeCourse:
    """Counts as plain arrays, with the animals grouped by time."""

    def __init__(self, cells: Floats, days: Floats, are_shares: bool = False, normalised: bool = False) -> None:
        self.cells = cells  # (animal, population, cluster)
        self.times, self.visit = np.unique(days, return_inverse=True)
        self.known = ~np.isnan(cells)
        self.are_shares = are_shares
        self.normalised = normalised

    @classmethod
    def of(cls, counts: xr.DataArray, graph: Graph | None = None) -> "TimeCourse":
        """With a `graph`, the root's fractions are left out if the others were divided by them."""
        cells = counts.to_numpy()
        normalised = bool(counts.attrs.get("normalised"))
        if normalised and graph:
            cells = cells.copy()
            cells[:, 0, graph.root_cluster] = np.nan
        return cls(cells, counts["time"].to_numpy(), holds_shares(counts), normalised)

    def pooled(self, values: Floats) -> Floats:
        """Average over all animals; NaN where all are blank."""
        seen = (~np.isnan(values)).sum(axis=0)
        return np.nansum(values, axis=0) / np.where(seen > 0, seen, np.nan)

    def total(self, values: NDArray[np.generic]) -> Floats:
        """Sum over each time's animals, skipping blanks."""
        sums = np.zeros((len(self.times), *values.shape[1:]))
        np.add.at(sums, self.visit, np.nan_to_num(values.astype(float)))
        return sums

    def mean(self, values: Floats) -> Floats:
        """Average over each time's animals; zero where all are blank."""
        return self.total(values) / np.maximum(self.total(~np.isnan(values)), 1)


def unsized_clusters(course: TimeCourse, graph: Graph, sizes: Mapping[str, Any] | None) -> list[str]:
    """The clusters that have fractions, but neither totals nor a pool size."""
    if not course.are_shares:
        return []
    has_totals = course.known[:, 1].sum(axis=0) > 0
    return [
        name for name, seen in zip(graph.clusters, has_totals, strict=True) if not seen and name not in (sizes or {})
    ]
