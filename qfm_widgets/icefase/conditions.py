"""Whether a progenitor state differs between two conditions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import logit, ndtr, stdtr, stdtrit

from ..core import InputError, check_choice, check_number, listing
from .api import infer
from .coalescent import Z90
from .result import IceFaseResult

Array = NDArray[np.float64]

MEASURES = ("commitment_time", "log2_size", "logit_bias")


def compare(
    first: IceFaseResult,
    second: IceFaseResult,
    *,
    states: Sequence[str] | None = None,
    topology: str | None = None,
    alpha: float = 0.05,
) -> xr.Dataset:
    """Test each state's time, size and bias for a difference between two conditions.

    Each replicate is fitted by the default method, on the types that all share and on one `topology`: by default
    that of all the trees together. `states` limits the test to some, given by their fates ("Gut+Liver") or by their
    names in `topology`. Choose them before you look: it gives the test much more power.

    Over (`state`, `measure`) come the `difference` of the means (second less first), its 90% interval `low` and
    `high`, and `p_value`. `p_adjusted` is Holm's over the whole table; a state `differs` if any of its own is below
    `alpha`. The bias is that towards the daughter `towards`.

    With two or more replicates of each condition, a difference must also stand out from the variation between
    replicates (Welch's test). With one, the test can say only that the individuals differ.

    >>> from qfm_widgets import fatemap
    >>> early, late = (infer(fatemap.simulate(f"(A:{9 - t},B:{9 - t}):{t};", sites=0, rng=1)) for t in (2, 4))
    >>> compare(early, late)["differs"].item()
    True
    """
    check_number("alpha", alpha, 0, 1, above=True)
    if not isinstance(first, IceFaseResult) or not isinstance(second, IceFaseResult):
        raise InputError("Pass two results of qw.icefase.infer, one for each condition.")
    if first.time_unit != second.time_unit:
        raise InputError(f"The conditions have different units of time: {first.time_unit} and {second.time_unit}.")
    in_replicates = (set(types.to_numpy()) for types in first.types + second.types)
    shared = sorted(set(first.topology.leaf_names).intersection(second.topology.leaf_names, *in_replicates))
    if len(shared) < 2:
        raise InputError(f"The conditions must share at least two cell types, but share {listing(shared) or 'none'}.")
    both = replace(first, trees=first.trees + second.trees, types=first.types + second.types)
    common = infer(both, include=shared, topology=topology, method="default", distance="fase")
    shape = common.topology.to_newick()
    rows = _chosen(common, states)
    (a, error_a), (b, error_b) = (_replicates(one, shared, shape)[..., rows, :] for one in (first, second))
    difference = b.mean(axis=0) - a.mean(axis=0)
    error = np.sqrt((error_a**2).mean(axis=0) / len(a) + (error_b**2).mean(axis=0) / len(b))
    p_value, margin = 2 * ndtr(-np.abs(difference) / error), Z90 * error
    if min(len(a), len(b)) > 1:
        error, freedom = _welch(a, b)
        p_value = np.maximum(p_value, 2 * stdtr(freedom, -np.abs(difference) / error))
        margin = np.maximum(margin, stdtrit(freedom, 0.95) * error)
    adjusted, dims = _holm(p_value), ("state", "measure")
    variables = {
        "fates": common.states["fates"][rows],
        "towards": ("state", common.topology.names[np.flatnonzero(~common.topology.is_leaf)[rows] + 1]),
        "difference": (dims, difference),
        "low": (dims, difference - margin),
        "high": (dims, difference + margin),
        "p_value": (dims, p_value),
        "p_adjusted": (dims, adjusted),
        "differs": ("state", adjusted.min(axis=1) < alpha),
    }
    return xr.Dataset(variables, {"measure": list(MEASURES)}, {"time_unit": first.time_unit})


def _chosen(common: IceFaseResult, states: Sequence[str] | None) -> list[int]:
    fates = common.states["fates"].to_numpy().tolist()
    if states is None:
        return list(range(len(fates)))
    rows = {name: row for names in (common.states["state"].to_numpy(), fates) for row, name in enumerate(names)}
    wanted = [states] if isinstance(states, str) else states
    for name in wanted or [""]:
        check_choice("states", name, rows)
    return sorted({rows[name] for name in wanted})


def _measures(result: IceFaseResult) -> tuple[Array, Array]:
    """The estimates and their standard errors, over (state, measure)."""
    states = result.states.to_dataframe()
    edges = result.edges.to_dataframe().drop_duplicates("source")
    low, estimate, high = np.stack(
        [
            states[["time_low", "commitment_time", "time_high"]].to_numpy().T,
            np.log2(states[["size_low", "population_size", "size_high"]].to_numpy().T),
            logit(edges[["bias_low", "bias", "bias_high"]].to_numpy().T),
        ],
        axis=-1,
    )
    return estimate, (high - low) / (2 * Z90)


def _replicates(result: IceFaseResult, types: list[str], topology: str) -> Array:
    """`_measures` of each replicate alone, over (estimate or error, replicate, state, measure)."""
    singles = [replace(result, trees=(result.trees[i],), types=(result.types[i],)) for i in range(len(result.trees))]
    fits = [infer(single, include=types, topology=topology, method="default", cutoff=0.0) for single in singles]
    return np.stack(list(map(_measures, fits)), axis=1)


def _welch(first: Array, second: Array) -> tuple[Array, Array]:
    """The standard error of the difference of the means, and its degrees of freedom."""
    a, b = (np.maximum(values.var(axis=0, ddof=1), 1e-12) / len(values) for values in (first, second))
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    return np.sqrt(a + b), freedom


def _holm(p_value: Array) -> Array:
    order, adjusted = np.argsort(p_value, axis=None), np.empty(p_value.size)
    adjusted[order] = np.maximum.accumulate(p_value.ravel()[order] * np.arange(p_value.size, 0, -1))
    return np.minimum(adjusted, 1).reshape(p_value.shape)
