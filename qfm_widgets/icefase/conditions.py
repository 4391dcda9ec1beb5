"""Whether a progenitor state differs between two conditions."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import logit, ndtr, stdtr

from ..core import InputError, check_number, listing
from .api import infer
from .coalescent import Z90
from .result import IceFaseResult

Array = NDArray[np.float64]

MEASURES = ("commitment_time", "log2_size", "logit_bias")


def compare(
    first: IceFaseResult, second: IceFaseResult, *, topology: str | None = None, alpha: float = 0.05
) -> xr.Dataset:
    """Test each state's time, size and bias for a difference between two conditions.

    Both are fitted again by the default method, on the types that all their replicates share and on one
    `topology`: by default that of all their trees together.

    Over (`state`, `measure`) come `difference` (second less first), its 90% interval
    `low` and `high`, and `p_value`. `p_adjusted` is Holm's over the whole table; a state `differs` if any of its
    own is below `alpha`. The bias is that towards the daughter `towards`.

    With two or more replicates of each condition, a difference must also stand out from the variation between
    replicates (Welch's test). With one, the test can say only that the two individuals differ.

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
    common = infer(both, include=shared, topology=topology, cutoff=first.settings["cutoff"])
    shape = common.topology.to_newick()
    (a, error_a), (b, error_b) = (_measures(infer(one, include=shared, topology=shape)) for one in (first, second))
    difference, error = b - a, np.hypot(error_a, error_b)
    p_value = 2 * ndtr(-np.abs(difference) / error)
    if min(len(first.trees), len(second.trees)) > 1:
        p_value = np.maximum(p_value, _welch(difference, *(_replicates(one, shared, shape) for one in (first, second))))
    adjusted, dims = _holm(p_value), ("state", "measure")
    variables = {
        "fates": common.states["fates"],
        "towards": ("state", common.topology.names[np.flatnonzero(~common.topology.is_leaf) + 1]),
        "difference": (dims, difference),
        "low": (dims, difference - Z90 * error),
        "high": (dims, difference + Z90 * error),
        "p_value": (dims, p_value),
        "p_adjusted": (dims, adjusted),
        "differs": ("state", adjusted.min(axis=1) < alpha),
    }
    return xr.Dataset(variables, {"measure": list(MEASURES)}, {"time_unit": first.time_unit})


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
    """The estimates from each replicate alone."""
    singles = [replace(result, trees=(result.trees[i],), types=(result.types[i],)) for i in range(len(result.trees))]
    return np.array([_measures(infer(single, include=types, topology=topology))[0] for single in singles])


def _welch(difference: Array, first: Array, second: Array) -> Array:
    a, b = (np.maximum(values.var(axis=0, ddof=1), 1e-12) / len(values) for values in (first, second))
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    return 2 * stdtr(freedom, -np.abs(difference) / np.sqrt(a + b))


def _holm(p_value: Array) -> Array:
    order, adjusted = np.argsort(p_value, axis=None), np.empty(p_value.size)
    adjusted[order] = np.maximum.accumulate(p_value.ravel()[order] * np.arange(p_value.size, 0, -1))
    return np.minimum(adjusted, 1).reshape(p_value.shape)
