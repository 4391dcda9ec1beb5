"""Steps 2 to 5, from the moments to the tables and notes of a result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from ..core import Note, caution, listing, remark
from .counts import Counts
from .direct_fit import MAX_SHARE, Fit
from .hierarchy import Hierarchy, join
from .label_error import best_label_error
from .moments import Floats, Moments, normalized
from .result import ClincResult
from .symmetry import SUPPORT_RESAMPLES, Symmetry, by_bootstrap, by_z_scores, differences
from .transitions import Edge, Transition, costs, distortion, explain, templates

PAPER_OFFSET = 1e-4  # the authors add it to each mean
WEAK_SUPPORT = 0.7
_FEW_CLONES = 500
_MOST_REPAIRS = 3


@dataclass(frozen=True)
class Findings:
    hierarchy: Hierarchy
    symmetry: Symmetry
    cost: Floats
    transitions: list[Transition]
    notes: tuple[Note, ...] = ()


def joined(moments: Moments, offset: float = 0.0) -> Hierarchy:
    return Hierarchy.of_joins(join(moments.covariance[None], moments.mean[None], offset)[0][0], moments.types)


def arrow(hierarchy: Hierarchy, edge: Edge) -> str:
    return " -> ".join(hierarchy.names[list(edge)])


def _offset(method: str) -> float:
    return PAPER_OFFSET if method == "paper" else 0.0


def _covariance(moments: Moments, method: str) -> Floats:
    shrink = moments.mean / (moments.mean + _offset(method))
    return moments.covariance * np.outer(shrink, shrink)


def find(moments: Moments, fit: Fit | None, method: str, fdr: float, repair: bool) -> Findings:
    def on(hierarchy: Hierarchy) -> Findings:
        rule = by_bootstrap if method == "paper" else by_z_scores
        symmetry = rule(_covariance(moments, method), moments, hierarchy, fdr)
        violations = symmetry.triples[symmetry.violated]
        cost = costs(hierarchy, violations)
        transitions, proven = (fit.transitions, True) if fit else explain(hierarchy, violations, cost)
        doubt = "There are too many violations for an exact search, so a cheaper set of transitions may exist."
        return Findings(hierarchy, symmetry, cost, transitions, () if proven else (caution("search_limited", doubt),))

    if fit:
        return on(Hierarchy(fit.parent, moments.types))
    found = on(joined(moments, _offset(method)))
    tried = [found.hierarchy]
    repairs: list[Note] = []
    while repair and len(repairs) < _MOST_REPAIRS and (fault := distortion(found.hierarchy, found.transitions)):
        edge, repaired = fault
        if any(map(repaired.same_as, tried)):
            break
        moved, partner = found.hierarchy.names[list(edge)]
        repairs.append(
            remark("repaired", f"The tree was repaired: incoming cells had pulled {moved} away from {partner}.")
        )
        tried.append(repaired)
        found = on(repaired)
    return replace(found, notes=(*repairs, *found.notes))


def analyse(
    counts: Counts, moments: Moments, fit: Fit | None, settings: dict[str, Any], notes: list[Note]
) -> ClincResult:
    method = settings["method"]
    found = find(moments, fit, method, settings["fdr"], settings["repair"])
    hierarchy, symmetry, types = found.hierarchy, found.symmetry, moments.types
    covariance, names = _covariance(moments, method), hierarchy.names
    signs = templates(hierarchy, [each.edge for each in found.transitions], symmetry.triples)
    first = joined(moments, _offset(method))
    support = _clade_support(hierarchy, first, moments, fit)
    clades = slice(len(types), -1)
    rate, left = best_label_error(moments, hierarchy, symmetry) if symmetry.violated.any() else (None, 0)
    result = ClincResult(
        transitions=_transition_table(found, signs, moments, fit),
        triples=_triple_table(symmetry, covariance, types, np.count_nonzero(signs > 0, axis=0) > 0),
        clades=xr.Dataset({"support": ("clade", support[clades], {"units": "1"})}, {"clade": names[clades]}),
        joins=_join_table(moments, _offset(method)),
        influence=_influence_table(counts, moments, symmetry),
        covariance=xr.DataArray(
            covariance, {"type_a": types, "type_b": types}, name="covariance", attrs={"units": "1"}
        ),
        costs=xr.DataArray(found.cost[:-1, :-1], {"source": names[:-1], "target": names[:-1]}, name="cost"),
        label_error=rate,
        label_error_leaves=left,
        fit=fit,
        parent=hierarchy.parent,
        joined_parent=first.parent,
        counts=counts,
        moments=moments,
        settings=settings,
        seed=settings["rng"],
    )
    return replace(result, notes=(*notes, *found.notes, *_cautions(result)))


def _clade_support(hierarchy: Hierarchy, first: Hierarchy, moments: Moments, fit: Fit | None) -> Floats:
    """Resamples are joined with a fit's transitions taken out. A repaired clade also counts in its distorted form."""
    joins = join(moments.resampled - fit.shift if fit else moments.resampled, moments.resampled_mean)[0]
    support = hierarchy.support(joins)
    if not fit and (repaired := hierarchy.masks != first.masks).any():
        support = np.minimum(support + repaired * first.support(joins), 1)
    return support


def _table(dimension: str, coords: dict[str, Any] | None = None, /, **columns: Any) -> xr.Dataset:
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    units = {name: {"units": "1"} if values.dtype.kind == "f" else {} for name, values in arrays.items()}
    return xr.Dataset({name: (dimension, values, units[name]) for name, values in arrays.items()}, coords)


def _triple_table(symmetry: Symmetry, covariance: Floats, types: np.ndarray, predicted: np.ndarray) -> xr.Dataset:
    i, j, k = symmetry.triples.T
    table = _table(
        "triple", i=types[i], j=types[j], k=types[k], c_ik=covariance[i, k], c_jk=covariance[j, k],
        difference=symmetry.difference, error=symmetry.error, z=symmetry.z,
        violated=symmetry.violated, explained=symmetry.violated & predicted,
    )  # fmt: skip
    return table if symmetry.bar is None else table.assign_attrs(threshold=symmetry.threshold)


def _transition_table(found: Findings, signs: np.ndarray, moments: Moments, fit: Fit | None) -> xr.Dataset:
    hierarchy, predicted = found.hierarchy, np.count_nonzero(signs, axis=1)
    source, target = np.array([each.edge for each in found.transitions], dtype=np.intp).reshape(-1, 2).T
    support = np.array(fit.support) if fit else np.full(len(signs), np.nan)
    if not fit and len(signs) and len(moments.resampled):
        calls = found.symmetry.calls(moments.resampled[:SUPPORT_RESAMPLES])
        seen = [np.count_nonzero(calls[:, row != 0] == row[row != 0], axis=1) for row in signs]
        support = (2 * np.array(seen) >= predicted[:, None]).mean(axis=1)
    alternatives = ["; ".join(arrow(hierarchy, edge) for edge in each.alternatives) for each in found.transitions]
    return _table(
        "transition",
        source=hierarchy.names[source].astype(str),
        target=hierarchy.names[target].astype(str),
        alternative=np.array(alternatives, dtype=str),
        **({"share": np.array(fit.share), "share_error": np.array(fit.share_error)} if fit else {}),
        support=support,
        predicted=predicted,
        explained=((signs > 0) & found.symmetry.violated).sum(axis=1),
        cost=found.cost[source, target],
    )


def _join_table(moments: Moments, offset: float) -> xr.Dataset:
    (joins,), (values,) = join(moments.covariance[None], moments.mean[None], offset)
    left, right = Hierarchy.of_joins(joins, moments.types).names[joins.T]
    return _table("step", {"step": np.arange(1, len(joins) + 1)}, left=left, right=right, covariance=values)


def _influence_table(counts: Counts, moments: Moments, symmetry: Symmetry) -> xr.Dataset:
    """What leaving out each of the most influential clones would do."""
    n_clones, mean = moments.n_clones, moments.mean
    columns = [counts.types.tolist().index(name) for name in moments.types]
    cells = counts.matrix[moments.influential].toarray()[:, columns].astype(float)
    products = (moments.covariance * (n_clones - 1) / n_clones + 1) * np.outer(mean, mean)
    other_products = (n_clones * products - cells[:, :, None] * cells[:, None, :]) / (n_clones - 1)
    other_mean = (n_clones * mean - cells) / (n_clones - 1)
    other_mean[other_mean < 1e-9 * mean] = 0
    without = normalized(other_products, other_mean, max(n_clones - 1, 2))
    shift = symmetry.z_of(differences(without - moments.covariance, symmetry.triples))
    tree = joined(moments)
    return _table(
        "clone",
        {"clone": counts.names_of(moments.influential)},
        cells=cells.sum(axis=1),
        variance_share=moments.influence,
        largest_shift=np.abs(shift).max(axis=1),
        changes_tree=[tree.support(joins[None]).min() < 1 for joins in join(without, other_mean)[0]],
    )


def _cautions(result: ClincResult) -> list[Note]:
    notes, fit = [], result.fit
    if result.moments.n_clones < _FEW_CLONES:
        notes.append(
            caution("few_clones", f"With fewer than {_FEW_CLONES} clones, the tree and the z-scores are rough.")
        )
    if weak := int((result.clades["support"].values < WEAK_SUPPORT).sum()):
        total = result.clades.sizes["clade"]
        notes.append(
            caution(
                "weak_tree",
                f"The tree is uncertain: {weak} of its {total} clades recur in under {WEAK_SUPPORT:.0%} of resamples.",
            )
        )
    if len(pivotal := result.influence["clone"].values[result.influence["changes_tree"].values]):
        notes.append(
            caution("dominant_clone", f"Leaving out a single clone changes the joined tree: {listing(pivotal, 3)}.")
        )
    if result.label_error and not result.label_error_leaves:
        notes.append(
            caution(
                "label_error",
                f"Mislabelling {100 * result.label_error:.3g}% of the cells at random would explain every violation, "
                "with no transition.",
            )
        )
    if fit and fit.dof > 0 and chdtrc(fit.dof, fit.chi2) < 1e-3:
        notes.append(
            caution(
                "misfit",
                "The fitted model does not describe the data: its chi-square is too large. Treat it as a sketch.",
            )
        )
    if fit and MAX_SHARE in fit.share:
        notes.append(
            caution(
                "at_limit", f"A share is at its bound of {MAX_SHARE}, so the tree may be wrong around that transition."
            )
        )
    return notes
