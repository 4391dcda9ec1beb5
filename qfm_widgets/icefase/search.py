"""All of a fate map that does not depend on the cutoff. A result keeps it, so that the widget's slider is quick."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, Note
from ..tree import Tree
from .coalescent.method import Coalescent
from .coalescent.origins import Origin
from .fase import fase_distances, shared_progenitor_scores
from .ice import Assignment, Columns, paper_estimates
from .lineage import Lineage
from .notes import on_trees
from .reading import Inputs
from .selection import chosen_types, lineages_of, timeline_of
from .topology import average_linkage, cut_to, in_type_order, named, read_topology


def question_of(inputs: Inputs, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with the types spelt out, since naming all of them asks the same as naming none."""
    fates, _ = chosen_types(inputs, settings["include"], settings["progenitors"])
    return {**settings, "include": fates.tolist()}


@dataclass(frozen=True, eq=False)
class Search:
    question: dict[str, Any]
    lineages: list[Lineage]
    end: float
    distances: xr.DataArray
    coalescent: Coalescent | None  # None for the paper's method
    origins: list[Origin]
    estimate: Callable[[Assignment], Columns]
    unmerged: tuple[Assignment, Columns]
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, inputs: Inputs, settings: Mapping[str, Any]) -> "Search":
        fates, progenitors = chosen_types(inputs, settings["include"], settings["progenitors"])
        if progenitors and settings["method"] == "paper":
            raise InputError("The paper's method cannot place sampled progenitors. Leave them out with include=.")
        lineages = lineages_of(inputs, fates)
        start = min(lineage.tree.time[0] for lineage in lineages)
        end = max(lineage.tree.sampling_time for lineage in lineages)
        if end <= start:
            raise InputError(
                "The cells of the included types all part at the time of sampling, so nothing can be dated."
            )
        between, n_fase = fase_distances(lineages, start, end)
        if settings["distance"] == "sps":
            scores = shared_progenitor_scores(lineages)
            between = 1 - scores / (scores.max() or 1) - np.eye(len(fates))
        pairs = ("type_a", "type_b")
        coords = {**dict.fromkeys(pairs, fates.to_numpy()), "n_fase": (pairs, n_fase.astype(np.int64))}
        given = read_topology(settings["topology"]) if settings["topology"] else None

        def first_shape(types: pd.Index) -> Tree:
            rows = fates.get_indexer(types)
            return cut_to(given, types) if given else average_linkage(between[np.ix_(rows, rows)], types)

        estimate: Callable[[Assignment], Columns]
        if settings["method"] == "paper":
            coalescent = None
            shape = first_shape(fates)
            origins: list[Origin] = []
            estimate = partial(paper_estimates, start=start)
        else:
            types = fates.append(pd.Index(progenitors, dtype=object))
            coalescent = Coalescent(timeline_of(inputs, types, start, end, settings["clones"], settings["rng"]))
            shape, origins = coalescent.shape(first_shape, fates, given=given is not None)
            estimate = partial(coalescent.estimates, origins=origins, given=given is not None)
        assignment = Assignment.of(named(shape if given else in_type_order(shape, fates)), lineages)
        return cls(
            question=question_of(inputs, settings),
            lineages=lineages,
            end=end,
            distances=xr.DataArray(between, coords, pairs, name="distance"),
            coalescent=coalescent,
            origins=origins,
            estimate=estimate,
            unmerged=(assignment, estimate(assignment)),
            notes=tuple(on_trees(lineages, inputs.draws, settings["clones"])) if coalescent else (),
        )

    @property
    def clones_a_tree(self) -> float:
        """How many separate individuals the mean tree holds."""
        return self.coalescent.timeline.individuals / len(self.lineages) if self.coalescent else 1.0

    def merged(self, cutoff: float) -> tuple[Assignment, Columns]:
        """Merge the states that commit within `cutoff` of their parents. That moves the others, so look again."""
        assignment, estimates = self.unmerged
        while True:
            topology = assignment.topology
            time = estimates["commitment_time"]
            brief = ~topology.is_leaf & (topology.parent >= 0) & (time - time[topology.parent] < cutoff)
            if not brief.any():
                return assignment, estimates
            assignment = Assignment.of(topology.collapsed(brief, zero_length=False), self.lineages)
            estimates = self.estimate(assignment)
