"""Steps 2 to 5: the tree, its violations, and the transitions that explain them, by one of the methods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import Bools, Floats, Ints, Note, caution, listing, remark
from .direct_fit import Fit
from .evidence import Evidence
from .hierarchy import Hierarchy, join
from .label_error import best_label_error
from .moments import Moments
from .symmetry import Symmetry, by_bootstrap, by_z_scores, differences
from .transitions import Edge, Transition, costs, distortion, explain, templates

PAPER_OFFSET = 1e-4  # the authors add it to each mean
_MOST_REPAIRS = 3
_DOMINANT = 0.25  # a clone with more of a type's cells can pull it to a wrong place, from which a transition appears
_FEWEST_TO_REPAIR = 5  # among four types, some tree with one transition explains almost any violations


@dataclass(frozen=True)
class Findings:
    hierarchy: Hierarchy
    symmetry: Symmetry
    cost: Floats
    transitions: list[Transition]
    notes: tuple[Note, ...] = ()
    label_error: float | None = None  # the rate that best explains the violations, if there are any
    label_error_leaves: int = 0

    @property
    def signs(self) -> Ints:
        """(transition, triple): the sign of the difference that each transition predicts."""
        return templates(self.hierarchy, [each.edge for each in self.transitions], self.symmetry.triples)

    @property
    def n_unexplained(self) -> int:
        return int((self.symmetry.violated & ~(self.signs > 0).any(axis=0)).sum())


def offset_of(method: str) -> float:
    return PAPER_OFFSET if method == "paper" else 0.0


def covariance_of(moments: Moments, method: str) -> Floats:
    shrink = moments.mean / (moments.mean + offset_of(method))
    return moments.covariance * np.outer(shrink, shrink)


def joined(evidence: Evidence, method: str = "default") -> Hierarchy:
    moments = evidence.moments
    (joins,), _ = join(moments.covariance[None], moments.mean[None], offset_of(method), evidence.apart)
    return Hierarchy.of_joins(joins, moments.types)


def arrow(hierarchy: Hierarchy, edge: Edge) -> str:
    return " -> ".join(hierarchy.names[list(edge)])


def find(evidence: Evidence, fit: Fit | None, settings: Mapping[str, Any]) -> Findings:
    """With a fit, its tree and transitions; otherwise those of the test of symmetry."""
    if fit:
        found = _tested(evidence, Hierarchy(fit.parent, evidence.moments.types), settings, fit.transitions)
    else:
        found = _tested(evidence, joined(evidence, settings["method"]), settings)
        can_tell = settings["method"] == "paper" or (~evidence.apart).sum() >= _FEWEST_TO_REPAIR
        if settings["repair"] and can_tell:
            found = _repaired(evidence, found, settings)
    if not found.symmetry.violated.any():
        return found
    rate, left = best_label_error(evidence.moments, found.hierarchy, found.symmetry)
    found = replace(found, label_error=rate, label_error_leaves=int(np.count_nonzero(left)))
    if fit or settings["method"] == "paper":  # a fit has weighed label error already
        return found
    found = _without(found, _of_label_error(found, left), "mislabelled cells would give the same pattern")
    return _without(found, _of_one_clone(found, evidence.moments), "a single clone makes the pattern")


def _tested(
    evidence: Evidence, hierarchy: Hierarchy, settings: Mapping[str, Any], fitted: list[Transition] | None = None
) -> Findings:
    moments = evidence.moments
    as_paper = settings["method"] == "paper"
    if as_paper:
        symmetry = by_bootstrap(covariance_of(moments, "paper"), moments, hierarchy, settings["fdr"])
    else:
        symmetry = by_z_scores(moments, hierarchy, settings["fdr"], evidence.apart)
    violations = symmetry.triples[symmetry.violated]
    cost = costs(hierarchy, violations)
    holds_apart = hierarchy.holds(evidence.apart)
    cost[holds_apart[:, None] | holds_apart] = np.nan
    if fitted is not None:
        return Findings(hierarchy, symmetry, cost, fitted)
    transitions, proven = explain(hierarchy, violations, cost, as_paper=as_paper)
    doubt = "There are too many violations for an exact search, so a cheaper set of transitions may exist."
    return Findings(hierarchy, symmetry, cost, transitions, () if proven else (caution("search_limited", doubt),))


def _repaired(evidence: Evidence, found: Findings, settings: Mapping[str, Any]) -> Findings:
    tried = [found.hierarchy]
    repairs: list[Note] = []
    while len(repairs) < _MOST_REPAIRS and (fault := distortion(found.hierarchy, found.transitions)):
        edge, tree = fault
        if any(map(tree.same_as, tried)):
            break
        repaired = _tested(evidence, tree, settings)
        if settings["method"] != "paper" and not _is_better(repaired, found):
            break
        moved, partner = found.hierarchy.names[list(edge)]
        text = f"The tree was repaired: incoming cells had pulled {moved} away from {partner}."
        repairs.append(remark("repaired", text))
        tried.append(tree)
        found = repaired
    return replace(found, notes=(*repairs, *found.notes))


def _is_better(repaired: Findings, found: Findings) -> bool:
    """A true repair does away with a transition, and leaves no more unexplained."""
    return len(repaired.transitions) < len(found.transitions) and repaired.n_unexplained <= found.n_unexplained


def _of_label_error(found: Findings, left: Ints) -> Bools:
    """The transitions that lose most of their violations to the best label error."""
    explained = (found.signs > 0) & found.symmetry.violated
    return 2 * (explained & (left > 0)).sum(axis=1) < explained.sum(axis=1)


def _of_one_clone(found: Findings, moments: Moments) -> Bools:
    """The transitions that lose most of their asymmetry without one clone, or have an end that one clone dominates."""
    symmetry = found.symmetry
    explained = (found.signs > 0) & symmetry.violated
    without = symmetry.z_of(differences(moments.without, symmetry.triples))
    fades = 2 * (explained @ without.T).min(axis=1) < explained @ symmetry.z
    inside = found.hierarchy.inside
    largest_share = 1 - (inside @ moments.without_mean.T).min(axis=1) / (inside @ moments.mean)
    ends = np.array([each.edge for each in found.transitions], dtype=np.intp).reshape(-1, 2)
    return fades | (largest_share[ends].max(axis=1) > _DOMINANT)


def _without(found: Findings, is_withheld: Bools, reason: str) -> Findings:
    if not is_withheld.any():
        return found
    kept = [found.transitions[index] for index in np.flatnonzero(~is_withheld)]
    names = [arrow(found.hierarchy, found.transitions[index].edge) for index in np.flatnonzero(is_withheld)]
    note = remark("withheld", f"Not reported, since {reason}: {listing(names)}.")
    return replace(found, transitions=kept, notes=(*found.notes, note))
