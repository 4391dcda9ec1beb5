"""Families: whether the descendants of one cell keep a level of their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    NOT_CONVERGED,
    Floats,
    Result,
    RngLike,
    caution,
    check_limit,
    counted,
    keeping_settings,
    remark,
    seed_from,
    stream,
)
from ..core.importance import ENOUGH, covariance_at, draw, find_mode
from ..io import TableLike, check_roles, read_table
from ..io.labels import lineage_codes
from .headers import VALUE_HEADERS
from .summaries import summarise

MAX_FAMILIES = 2000
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FamilyResult(Result):
    """What `fit_families` returns. Levels are in units of the mean of all cells.

    Attributes
    ----------
    families : Dataset (family)
        The number of `cells`, their `mean` and their `cv`.
    posterior : Dataset (chain, draw)
        The median family's `level`, the `between_cv` of the true family means, and the `within_sd` of cells about them.
    parameters : Dataset (parameter)
        Their `mean`, `sd`, `median` and 90% interval (`low`, `high`).
    levels : Dataset (row) or None
        The input's `family` and `value`.
    """

    kind = "memory.families"
    families: xr.Dataset
    posterior: xr.Dataset
    parameters: xr.Dataset
    levels: xr.Dataset | None = None

    @property
    def cv_of_means(self) -> float:
        return float(self.families["mean"].std(ddof=1) / self.families["mean"].mean())

    def summary(self) -> str:
        within = float(self.families["cv"].mean())
        return f"{self.families.sizes['family']} families, CV {self.cv_of_means:.2f} between and {within:.2f} within"


@keeping_settings
def fit_families(levels: TableLike, *, columns: dict[str, str] | None = None, rng: RngLike = 0) -> FamilyResult:
    """Do the descendants of one cell keep a level of their own? Compare the spread between and within families.

    In the model, cells scatter normally about their family's mean, and those means are log-normal.

    Parameters
    ----------
    levels : table or FamilyResult
        One `value` for each cell, and its `family`.
    columns : dict, optional
        Your own headers for the roles "family" and "value".
    rng : int or Generator
        The seed.

    Returns
    -------
    FamilyResult
        Each family's mean and CV, and the posterior of the two spreads.

    Examples
    --------
    >>> fit_families({"family": list("aabbcc"), "value": [1, 1.2, 2, 2.4, 3, 3.6]}, rng=0)
    <FamilyResult: 3 families, CV 0.50 between and 0.13 within>
    """
    check_roles(columns, ("family", "value"))
    seed = seed_from(rng)
    table = read_table(levels.levels if isinstance(levels, FamilyResult) else levels, label="levels")
    family_column = table.column("family", "FamNum", "colony", columns=columns)
    table.filled_levels(family_column)  # an empty cell may stand for the family above it, so it is refused
    table = table.rows(~lineage_codes(table, family_column, "family")[1])
    names = table.names(family_column)
    values = pd.Series(table.numbers(table.column(*VALUE_HEADERS, columns=columns), blank=True, unit="any"), names)
    by_family = (values / values.mean()).dropna().groupby(level=0).agg(["count", "mean", "std"])
    check_limit("families", len(by_family), MAX_FAMILIES, "Fit a random sample of them.")
    counts, means, sds = by_family.to_numpy().T
    if len(counts) < 3 or not np.nansum(sds) or values.mean() <= 0 or (means <= 0).any():
        raise table.error("three or more families are needed, with means above 0, and some with cells that differ.")
    squares = np.nansum((counts - 1) * sds**2)
    freedom = counts.sum() - len(counts)

    def density(points: Floats) -> Floats:
        """Of the mean and log SD of the log family means, and the log SD within. The SDs are half-normal."""
        prior = (points[:, 1:] - np.exp(2 * points[:, 1:]) / 2).sum(axis=1) - points[:, 0] ** 2 / 18
        centre = points[:, :1]
        between = np.exp(2 * points[:, 1:2])
        within = np.exp(2 * points[:, 2:]) / counts
        # Each family's mean is integrated out by quadrature about its own posterior.
        variance = 1 / (1 / between + means**2 / within)
        middle = variance * (centre / between + np.log(means) * means**2 / within)
        total = np.full_like(within, -np.inf)
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            at = np.minimum(middle + node * np.sqrt(variance), 50)
            misses = (at - centre) ** 2 / between + (means - np.exp(at)) ** 2 / within
            total = np.logaddexp(total, np.log(weight) + (node**2 - misses) / 2)
        of_means = (total + np.log(variance / between / within) / 2).sum(axis=1)
        return prior + of_means - freedom * points[:, 2] - squares * np.exp(-2 * points[:, 2]) / 2

    start = np.array([np.log(means).mean(), np.log(np.log(means).std() + 0.01), np.log(squares / freedom) / 2])
    sizes = np.full(3, len(counts) ** -0.5)
    mode = find_mode(density, start, start - 5, start + 5, sizes)
    draws, effective = draw(density, mode, covariance_at(density, mode, sizes), stream(seed))
    level, between, within = np.exp(draws.T[:, None])
    named = {"level": level, "between_cv": np.sqrt(np.expm1(between**2)), "within_sd": within}
    posterior = xr.Dataset({name: (("chain", "draw"), each) for name, each in named.items()})
    per_family = {"cells": counts.astype(int), "mean": means, "cv": sds / means}
    notes = list(table.notes)
    if values.isna().any():
        notes.append(remark("left_out", f"Left out {counted(values.isna().sum(), 'cell')} with no value."))
    if effective < ENOUGH:
        notes.append(caution(NOT_CONVERGED, "Not converged: the intervals may be wrong."))
    return FamilyResult(
        families=xr.Dataset(
            {name: ("family", each) for name, each in per_family.items()}, {"family": by_family.index.to_numpy(object)}
        ),
        posterior=posterior,
        parameters=summarise(posterior),
        settings={"rng": seed},
        seed=seed,
        receipt=table.receipt,
        notes=tuple(notes),
        levels=xr.Dataset({"family": ("row", names), "value": ("row", values.to_numpy())}),
    )
