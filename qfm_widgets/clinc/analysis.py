"""From the evidence to a result: the choice between the fit and the test of symmetry, and the tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..core import Bools, Floats, Ints, Names, check_limit
from . import direct_fit
from .cautions import notes_on
from .counts import Counts
from .direct_fit import Fit
from .evidence import Evidence, analysed_matrix, sized_types
from .findings import Findings, arrow, covariance_of, find, joined, offset_of
from .hierarchy import Hierarchy, join
from .moments import Moments, pair_errors
from .result import ClincResult
from .symmetry import SUPPORT_RESAMPLES, Symmetry, differences
from .tables import table

RESOLVED = 0.5  # a clade with less support is drawn as a polytomy
# The default tries the fit only where it takes about a second, and has enough covariances to be put to the test.
DEFAULT_FIT_TYPES = range(4, 17)
_DEFAULT_TRANSITIONS = 3  # with more, the fit can bend to data that break its model
_SEEN = 1.645  # standard errors: a one-sided test at 5%


def tries_fit(evidence: Evidence, method: str) -> bool:
    n_used = int((~evidence.apart).sum())
    if method == "fit":
        n_types = len(evidence.moments.types)
        check_limit("cell types for method='fit'", n_types, direct_fit.MAX_FIT_TYPES, "Choose some with include=.")
        return n_used >= 3
    return method == "default" and n_used in DEFAULT_FIT_TYPES and len(evidence.apart) <= direct_fit.MAX_FIT_TYPES


def fitted(counts: Counts, evidence: Evidence, method: str) -> Fit:
    moments = evidence.moments
    matrix = analysed_matrix(evidence.clones or counts, moments.types.tolist(), evidence.settings)
    errors = pair_errors(matrix, moments, sized_types(evidence.settings, evidence.apart))
    most = direct_fit.MOST_TRANSITIONS if method == "fit" else _DEFAULT_TRANSITIONS
    return direct_fit.fit(moments, errors, joined(evidence), evidence.apart, most)


def accepted(fit: Fit | None, method: str) -> Fit | None:
    """The default takes a fit that the data could have rejected, and did not."""
    if fit is None or method == "fit":
        return fit
    is_tested = fit.dof > len(fit.edges)
    return fit if is_tested and not fit.is_rejected and not fit.is_at_bound else None


def analyse(counts: Counts, evidence: Evidence, tried: Fit | None, settings: Mapping[str, Any]) -> ClincResult:
    method = settings["method"]
    moments = evidence.moments
    types = moments.types
    fit = accepted(tried, method)
    found = find(evidence, fit, settings)
    names = found.hierarchy.names
    covariance = covariance_of(moments, method)
    first = joined(evidence, method)
    result = ClincResult(
        transitions=_transition_table(found, evidence, fit),
        triples=_triple_table(found.symmetry, covariance, types, np.count_nonzero(found.signs > 0, axis=0) > 0),
        clades=_clade_table(found.hierarchy, first, evidence, fit, method),
        joins=_join_table(first, evidence, method),
        influence=_influence_table(evidence.clones or counts, evidence, found.symmetry),
        covariance=xr.DataArray(
            covariance, {"type_a": types, "type_b": types}, name="covariance", attrs={"units": "1"}
        ),
        costs=xr.DataArray(found.cost[:-1, :-1], {"source": names[:-1], "target": names[:-1]}, name="cost"),
        label_error=found.label_error,
        label_error_leaves=found.label_error_leaves,
        fit=fit,
        rejected_fit=None if fit else tried,
        parent=found.hierarchy.parent,
        joined_parent=first.parent,
        counts=counts,
        evidence=evidence,
        settings=settings,
        seed=settings["rng"],
        simulated=counts.simulated,
        receipt=counts.receipt,
        colours=counts.colours,
    )
    return replace(result, notes=(*evidence.notes, *found.notes, *notes_on(result)))


def _clade_table(tree: Hierarchy, first: Hierarchy, evidence: Evidence, fit: Fit | None, method: str) -> xr.Dataset:
    """Resamples are joined with a fit's transitions taken out. A repaired clade also counts in its distorted form."""
    moments = evidence.moments
    as_paper = method == "paper"
    resampled = moments.resampled - fit.shift if fit else moments.resampled
    joins, values = join(resampled, moments.resampled_mean, apart=evidence.apart)
    support = tree.support(joins, None if as_paper else values)
    if not fit and (repaired := tree.masks != first.masks).any():
        support[repaired] = np.minimum(support + first.support(joins), 1)[repaired]
    holds_apart = tree.holds(evidence.apart)
    resolved = np.ones(len(support), dtype=bool) if as_paper else ~(support < RESOLVED) & ~holds_apart
    clades = slice(len(tree.types), -1)
    return table("clade", {"clade": tree.names[clades]}, support=support[clades], resolved=resolved[clades])


def _triple_table(symmetry: Symmetry, covariance: Floats, types: Names, predicted: Bools) -> xr.Dataset:
    i, j, k = symmetry.triples.T
    triples = table(
        "triple", i=types[i], j=types[j], k=types[k], c_ik=covariance[i, k], c_jk=covariance[j, k],
        difference=symmetry.difference, error=symmetry.error, z=symmetry.z,
        violated=symmetry.violated, explained=symmetry.violated & predicted,
    )  # fmt: skip
    return triples if symmetry.threshold is None else triples.assign_attrs(threshold=symmetry.threshold)


def _transition_table(found: Findings, evidence: Evidence, fit: Fit | None) -> xr.Dataset:
    hierarchy = found.hierarchy
    symmetry = found.symmetry
    signs = found.signs
    source, target = np.array([each.edge for each in found.transitions], dtype=np.intp).reshape(-1, 2).T
    alternatives = ["; ".join(arrow(hierarchy, edge) for edge in each.alternatives) for each in found.transitions]
    columns: dict[str, Any] = {
        "source": hierarchy.names[source].astype(str),
        "target": hierarchy.names[target].astype(str),
        "alternative": np.array(alternatives, dtype=str),
    }
    if fit:
        columns |= {"share": fit.share, "share_error": fit.share_error, "support": fit.support}
    else:
        columns["support"] = [_support(row, symmetry, evidence.moments) for row in signs]
    if evidence.by_animal:
        seen = [sum(_is_seen(row, symmetry, animal) for animal in evidence.by_animal) for row in signs]
        columns["animals"] = np.array(seen, dtype=int)
    return table(
        "transition",
        **columns,
        predicted=np.count_nonzero(signs, axis=1),
        explained=((signs > 0) & symmetry.violated).sum(axis=1),
        cost=found.cost[source, target],
    )


def _support(signs: Ints, symmetry: Symmetry, moments: Moments) -> float:
    """The share of resamples in which half of a transition's predictions are seen."""
    if not len(moments.resampled):
        return np.nan
    predicted = signs != 0
    found = differences(moments.resampled[:SUPPORT_RESAMPLES], symmetry.triples[predicted]) * signs[predicted]
    return float(np.mean((found > symmetry.bar[predicted]).mean(axis=1) >= 0.5))


def _is_seen(signs: Ints, symmetry: Symmetry, animal: Moments) -> bool:
    """Whether one animal's triples lean, on average, the way that the transition predicts."""
    predicted = (signs != 0) & (symmetry.error > 0)
    triples = symmetry.triples[predicted]
    weights = signs[predicted] / symmetry.error[predicted] ** 2
    if len(animal.resampled) > 1:
        error = (differences(animal.resampled[:SUPPORT_RESAMPLES], triples) @ weights).std()
    else:  # the most that it can be
        error = animal.error[tuple(triples.T)] @ np.abs(weights)
    return bool(differences(animal.covariance, triples) @ weights > _SEEN * error)


def _join_table(first: Hierarchy, evidence: Evidence, method: str) -> xr.Dataset:
    moments = evidence.moments
    (joins,), _ = join(moments.covariance[None], moments.mean[None], offset_of(method), evidence.apart)
    left, right = joins.T
    cells = first.inside * moments.mean  # (node, type)
    size = cells.sum(axis=1) + offset_of(method)
    covariance = np.einsum("sa,ab,sb->s", cells[left], moments.covariance, cells[right]) / (size[left] * size[right])
    steps = {"step": np.arange(1, len(joins) + 1)}
    return table("step", steps, left=first.names[left], right=first.names[right], covariance=covariance)


def _influence_table(clones: Counts, evidence: Evidence, symmetry: Symmetry) -> xr.Dataset:
    """What leaving out each of the most influential clones would do."""
    moments = evidence.moments
    columns = [clones.types.tolist().index(name) for name in moments.types]
    shift = symmetry.z_of(differences(moments.without - moments.covariance, symmetry.triples))
    tree = joined(evidence)
    joinings, _ = join(moments.without, moments.without_mean, apart=evidence.apart)
    coupled = ~tree.holds(evidence.apart)
    return table(
        "clone",
        {"clone": clones.labels_of(moments.influential)},
        cells=clones.matrix[moments.influential].toarray()[:, columns].sum(axis=1, dtype=float),
        variance_share=moments.influence,
        largest_shift=np.abs(shift).max(axis=1),
        changes_tree=[tree.support(joins[None])[coupled].min(initial=1) < 1 for joins in joinings],
    )
