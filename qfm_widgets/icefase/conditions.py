"""Whether a progenitor state differs between two conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logit, ndtr, ndtri, stdtrit

from ..core import Floats, InputError, check_choice, check_number, listing
from .api import infer
from .coalescent.estimates import LEVEL, Z90
from .result import IceFaseResult

MEASURES = ("commitment_time", "log2_size", "logit_bias")
_POWER = 0.8


class _Replicates(NamedTuple):
    """One condition, with each replicate fitted alone."""

    estimates: Floats  # (replicate, state, measure)
    variance_of_mean: Floats  # (state, measure), from the fits' own intervals


def compare(
    first: IceFaseResult,
    second: IceFaseResult,
    *,
    states: Sequence[str] | None = None,
    topology: str | None = None,
    alpha: float = 0.05,
) -> xr.Dataset:
    """Does a progenitor state commit at another time, size or bias in a second condition?

    Each replicate is fitted by the default method, on the types that all share and on one topology. With two or more
    replicates of each condition, a difference must also stand out from the variation between replicates (Welch's test).
    With one, the test can say only that the individuals differ.

    Parameters
    ----------
    first, second : IceFaseResult
        The two conditions.
    states : list of str, optional
        The states to test, by their fates ("Gut+Liver") or by their names in `topology`. Choose them before you look:
        it gives the test much more power.
    topology : str, optional
        The hierarchy, in Newick; by default that of all the trees together.
    alpha : float
        The accepted chance of any false difference.

    Returns
    -------
    xarray.Dataset
        By `state` and `measure` (commitment time in the trees' unit, log2 size, and the logit of the bias towards the
        daughter `towards`): the `difference`, second less first; its 90% interval `low` and `high`; `p_value`;
        `p_adjusted`, by Holm's method over the whole table; and `detectable`, the smallest true difference that the
        test would find four times in five. A state `differs` if any of its adjusted p-values is below `alpha`.

    Examples
    --------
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
    both = replace(
        first, trees=first.trees + second.trees, types=first.types + second.types, draws=first.draws + second.draws
    )
    common = infer(both, include=shared, topology=topology, method="default", distance="fase", progenitors=())
    rows = _chosen(common, states)
    before, after = (_replicates(one, shared, common.topology.to_newick(), rows) for one in (first, second))
    difference = after.estimates.mean(axis=0) - before.estimates.mean(axis=0)
    error = np.sqrt(before.variance_of_mean + after.variance_of_mean)
    p_value = 2 * ndtr(-np.abs(difference) / error)
    margin = Z90 * error
    strictest = alpha / difference.size
    detectable = (ndtri(_POWER) - ndtri(strictest / 2)) * error
    if min(len(first.trees), len(second.trees)) > 1:
        welch_p, spread, freedom = _welch(before.estimates, after.estimates)
        p_value = np.maximum(p_value, welch_p)
        margin = np.maximum(margin, stdtrit(freedom, (1 + LEVEL) / 2) * spread)
        detectable = np.maximum(detectable, (stdtrit(freedom, _POWER) - stdtrit(freedom, strictest / 2)) * spread)
    adjusted = _holm(np.where(np.isnan(difference), 1, p_value))
    dims = ("state", "measure")
    variables = {
        "fates": common.states["fates"][rows],
        "towards": ("state", common.topology.names[np.flatnonzero(~common.topology.is_leaf)[rows] + 1]),
        "difference": (dims, difference),
        "low": (dims, difference - margin, {"level": LEVEL}),
        "high": (dims, difference + margin, {"level": LEVEL}),
        "p_value": (dims, p_value),
        "p_adjusted": (dims, adjusted),
        "detectable": (dims, detectable, {"power": _POWER}),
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


def _measures(result: IceFaseResult) -> tuple[Floats, Floats]:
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


def _replicates(result: IceFaseResult, types: list[str], topology: str, rows: list[int]) -> _Replicates:
    options: dict[str, Any] = {
        "include": types,
        "topology": topology,
        "method": "default",
        "cutoff": 0.0,
        "progenitors": (),
    }
    fits = [infer(result.of_replicates([number]), **options) for number in range(len(result.trees))]
    estimates, errors = np.stack(list(map(_measures, fits)), axis=1)[:, :, rows]
    return _Replicates(estimates, (errors**2).mean(axis=0) / len(fits))


def _welch(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """Welch's p-value, with the standard error of the difference and its degrees of freedom, for an interval."""
    from scipy.stats import ttest_ind_from_stats  # it takes half a second to load

    sd_a, sd_b = (np.maximum(values.std(axis=0, ddof=1), 1e-6) for values in (first, second))
    test = ttest_ind_from_stats(
        first.mean(axis=0), sd_a, len(first), second.mean(axis=0), sd_b, len(second), equal_var=False
    )
    a = sd_a**2 / len(first)
    b = sd_b**2 / len(second)
    return test.pvalue, np.sqrt(a + b), (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))


def _holm(p_value: Floats) -> Floats:
    order = np.argsort(p_value, axis=None)
    adjusted = np.empty(p_value.size)
    adjusted[order] = np.maximum.accumulate(p_value.ravel()[order] * np.arange(p_value.size, 0, -1))
    return np.minimum(adjusted, 1).reshape(p_value.shape)
