"""Which couplings and transitions differ between two times or conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, stats

from ..core import Floats, InputError, Ints, Names, Note, Result, caution, counted, remark
from .coupling import correlations, dense_chunks, sums_of
from .result import ClincResult
from .symmetry import differences, z_scores
from .tables import table
from .transitions import templates

_FDR = 0.05  # for the summary
_FEWEST_ANIMALS = 3  # with two, Welch's test has about one degree of freedom
_MOST_R = 1 - 1e-9  # keeps Fisher's z finite


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What differs between two groups? What `compare` returns.

    Attributes
    ----------
    coupling : xarray.Dataset
        For each `pair` of types, `type_a` and `type_b`: the correlation in the `first` and the `second` group,
        their `difference` (second less first), its `p`, and `q`, which is corrected for the number of pairs.
    transitions : xarray.Dataset
        For each `transition` of either group: `source`, `target`, and where it was `found` ("first", "second" or
        "both"). `first` and `second` hold its strength: the mean asymmetry of the triples that it predicts, as a
        share of their 1 + covariance. Then `difference`, `p` and `q`.
    """

    kind = "clinc.comparison"
    coupling: xr.Dataset
    transitions: xr.Dataset

    def summary(self) -> str:
        parts = [
            f"{int((rows['q'] <= _FDR).sum())} of {counted(rows['q'].size, word)}"
            for rows, word in ((self.coupling, "coupling"), (self.transitions, "transition"))
        ]
        return f"{' and '.join(parts)} differ, at a false discovery rate of {_FDR:.0%}"


def compare(first: ClincResult, second: ClincResult) -> Comparison:
    """Which couplings and transitions differ between two times or conditions?

    A transition that is found in one group and not in the other may only have been missed there. This tests the
    difference itself. The groups are taken as independent, which is cautious if they follow the same clones.

    Parameters
    ----------
    first, second : ClincResult
        Two results, such as `groups["6"]` and `groups["20"]`. The types that both have are compared.

    Returns
    -------
    qfm_widgets.clinc.Comparison
        With the tables `coupling` and `transitions`. Each has `first`, `second`, `difference`, `p` and `q`.

    Examples
    --------
    >>> from qfm_widgets.clinc import EXAMPLE, Process, example, infer, simulate
    >>> without = infer(simulate(Process(EXAMPLE.tree), 8000, rng=1))
    >>> compare(example(), without).transitions["q"].item() < 0.01
    True
    """
    if not (isinstance(first, ClincResult) and isinstance(second, ClincResult)):
        raise InputError("compare takes two results of clinc.infer, such as groups['6'] and groups['20'].")
    types = first.moments.types[np.isin(first.moments.types, second.moments.types)]
    if len(types) < 2:
        raise InputError("The two results have fewer than two types in common.")
    if min(len(first.moments.resampled), len(second.moments.resampled)) < 2:
        raise InputError("compare needs resamples of the clones. Run infer again without resamples=.")
    by_animals = min(len(first.clones.animals), len(second.clones.animals)) >= _FEWEST_ANIMALS
    if by_animals:
        note: Note = remark("replicates", "Couplings were compared by Welch's test on the animals.")
    else:
        note = caution(
            "replicates",
            f"With fewer than {_FEWEST_ANIMALS} animals in a group, the errors of the couplings come from the clones "
            "alone. A difference may be one between animals or samples.",
        )
    return Comparison(
        coupling=_couplings(first, second, types, by_animals),
        transitions=_transitions(first, second, types),
        notes=(note,),
        simulated=first.simulated or second.simulated,
        colours=first.colours,
    )


def _with_tests(dimension: str, first: Floats, second: Floats, p: Floats, **names: Names) -> xr.Dataset:
    p = np.nan_to_num(p, nan=1.0)
    q = stats.false_discovery_control(p)
    return table(dimension, None, **names, first=first, second=second, difference=second - first, p=p, q=q)


def _couplings(first: ClincResult, second: ClincResult, types: Names, by_animals: bool) -> xr.Dataset:
    a, b = np.triu_indices(len(types), 1)

    def r(matrix: sparse.csr_array) -> Floats:
        return correlations(*sums_of(matrix), matrix.shape[0])[a, b]

    def by_animal(result: ClincResult) -> Floats:
        matrix = result.clones.of_types(types)
        return _fisher(np.array([r(matrix[rows]) for rows in result.clones.animal_rows()]))

    before = first.clones.levelled(types)
    after = second.clones.levelled(types)
    if by_animals:
        p = stats.ttest_ind(by_animal(first), by_animal(second), equal_var=False).pvalue
    else:
        error = np.sqrt(_jackknife_variance(before) + _jackknife_variance(after))[a, b]
        p = 2 * stats.norm.sf(np.abs(z_scores(_fisher(r(after)) - _fisher(r(before)), error)))
    return _with_tests("pair", r(before), r(after), p, type_a=types[a], type_b=types[b])


def _fisher(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, -_MOST_R, _MOST_R))


def _jackknife_variance(matrix: sparse.csr_array) -> Floats:
    """(type, type): of Fisher's z. Leaving out each clone in turn is cautious where a few clones weigh much."""
    n_clones = matrix.shape[0]
    sums, products = sums_of(matrix)
    whole = _fisher(correlations(sums, products, n_clones))
    variance = np.zeros_like(whole)
    for cells in dense_chunks(matrix):
        without = correlations(sums - cells, products - cells[:, :, None] * cells[:, None, :], n_clones - 1)
        variance += ((_fisher(without) - whole) ** 2).sum(axis=0)
    return variance


def _transitions(first: ClincResult, second: ClincResult, types: Names) -> xr.Dataset:
    predictions: dict[tuple[str, str], Names] = {}
    found: dict[tuple[str, str], str] = {}
    for place, result in (("first", first), ("second", second)):
        tree = result.hierarchy
        for edge, signs in zip(result.edges, templates(tree, result.edges, tree.triples), strict=True):
            triples = tree.types[np.concatenate([tree.triples[signs > 0], tree.triples[signs < 0][:, [1, 0, 2]]])]
            triples = triples[np.isin(triples, types).all(axis=1)]
            source, target = tree.names[list(edge)]
            if len(triples):
                found[source, target] = "both" if (source, target) in found else place
                predictions.setdefault((source, target), triples)
    before, before_error = np.reshape([_strength(first, triples) for triples in predictions.values()], (-1, 2)).T
    after, after_error = np.reshape([_strength(second, triples) for triples in predictions.values()], (-1, 2)).T
    p = 2 * stats.norm.sf(np.abs(z_scores(after - before, np.hypot(before_error, after_error))))
    sources, targets = np.array(list(found), dtype=str).reshape(-1, 2).T
    places = np.array(list(found.values()), dtype=str)
    return _with_tests("transition", before, after, p, source=sources, target=targets, found=places)


def _strength(result: ClincResult, named: Names) -> tuple[float, float]:
    """The mean asymmetry of these triples, and its error. As a share of 1 + C, it is free of the clones' sizes."""
    moments = result.moments
    triples: Ints = pd.Index(moments.types).get_indexer(pd.Index(named.ravel())).reshape(-1, 3)
    i, j, k = triples.T

    def strength(covariance: Floats) -> Floats:
        level = 1 + (covariance[..., i, k] + covariance[..., j, k]).mean(axis=-1) / 2
        return differences(covariance, triples).mean(axis=-1) / np.maximum(level, 1e-9)

    return float(strength(moments.covariance)), float(strength(moments.resampled).std())
