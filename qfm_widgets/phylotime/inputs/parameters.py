"""Mutation rates and allele priors that the user brings, matched to the barcodes by name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core import Floats, InputError, Ints, caution, check_number, counted, listing
from ...io import Table, TableLike, recorders
from ..barcodes import Barcodes, state_name

# Above this, a site is mutated in all but one cell in 1e43, and a larger figure is a wrong unit.
_MOST_MUTATIONS = 100
# Probabilities that were rounded to two digits may add up to this.
_MOST_TOTAL = 1.05


def site_positions(data: Barcodes, names: Iterable[Any]) -> Ints:
    """Where the named sites are in the barcodes, or -1."""
    return recorders.site_positions(data.site_names, names)


def read_parameters(
    data: Barcodes, rates: TableLike, priors: TableLike, total_time: float | None, time_unit: str
) -> tuple[Barcodes, Floats, Floats]:
    """`data` with a longer receipt, each site's rate and each allele's probability. What is not given is NaN."""
    site_rates = np.full(len(data.site_names), np.nan)
    probabilities = np.full(data.alleles.sizes["allele"], np.nan)
    if rates is not None:
        if total_time is None:
            raise InputError("Rates are per unit of time, so they need total_time: how long barcoding ran.")
        if isinstance(rates, int | float):
            site_rates[:] = check_number("rates", rates, 0, above=True)
        else:
            given_rates = recorders.read_rates(rates, time_unit, blank=True)
            site_rates = _by_site(given_rates, data)
            data = _with_receipt(data, given_rates.table, rates)
        if (fast := site_rates * total_time > _MOST_MUTATIONS).any():
            raise InputError(
                f"The rate of {listing(data.site_names[fast], 3)} means over {_MOST_MUTATIONS} mutations in "
                f"total_time={total_time:g}. Give rates and times in the same unit."
            )
    if priors is not None:
        given_priors = recorders.read_priors(priors, blank=True)
        probabilities = _by_allele(given_priors, data, is_nested=isinstance(priors, Mapping))
        data = _with_receipt(data, given_priors.table, priors)
    return data, site_rates, probabilities


def _with_receipt(data: Barcodes, table: Table, source: TableLike) -> Barcodes:
    if isinstance(source, Mapping):  # as a result's settings hold them, so that a rerun adds nothing
        return data
    return replace(data, receipt=(*data.receipt, *table.receipt), notes=(*data.notes, *table.notes))


def _by_site(rates: recorders.Rates, data: Barcodes) -> Floats:
    table = rates.table
    found = recorders.match_sites(table, rates.sites, data.site_names)
    known = found >= 0
    if not known.any():
        raise table.error(f"none of its sites ({listing(rates.sites, 2)}) is among {listing(data.site_names, 2)}.")
    if len(set(found[known])) < known.sum():
        raise table.error("two rows name the same site. Keep one.")
    values = np.full(len(data.site_names), np.nan)
    values[found[known]] = rates.values[known]
    return values


def _by_allele(priors: recorders.Priors, data: Barcodes, is_nested: bool) -> Floats:
    table = priors.table
    if priors.alleles is None:
        raise table.error("it needs the columns site, allele and probability.")
    if (wrong := (priors.values == 0) | (priors.values > 1)).any():
        raise table.error("a probability must be above 0 and at most 1.", row=wrong.argmax())
    values = priors.values
    if priors.sites is None:
        sites = np.zeros(len(table), dtype=np.intp)
        wanted_sites = np.zeros_like(data.allele_sites)
    else:
        sites = recorders.match_sites(table, priors.sites, data.site_names)
        wanted_sites = data.allele_sites
        if is_nested and (sites < 0).any() and all(site.isdecimal() for site in priors.sites):
            sites = priors.sites.astype(int)  # Cassiopeia counts its sites from 0
        totals = pd.Series(values).groupby(priors.sites).transform("sum").to_numpy()
        if not is_nested and (totals > _MOST_TOTAL).any():
            table.log.explain("frequencies, scaled to add up to 1 at each site")
            values = values / totals
    given = pd.Series(values, pd.MultiIndex.from_arrays([sites, [state_name(name) for name in priors.alleles]]))
    if (again := given.index.duplicated() & (sites >= 0)).any():
        raise table.error("this allele has a second probability. Keep one.", row=again.argmax())
    names = data.alleles["allele_name"].to_numpy().astype(object)
    found = given[sites >= 0].reindex(pd.MultiIndex.from_arrays([wanted_sites, names])).to_numpy(dtype=float)
    if len(found) and np.isnan(found).all():
        raise table.error(
            f"none of its sites and alleles ({listing(priors.alleles, 2)}) is in the barcodes, whose sites "
            f"are {listing(data.site_names, 2)} and whose alleles are {listing(names, 2)}."
        )
    by_order = priors.sites is not None and not is_nested and (site_positions(data, priors.sites) != sites).any()
    if by_order and np.isnan(found).any():
        lacking = counted(np.isnan(found).sum(), "allele has", "alleles have")
        text = (
            f"its sites were matched to the barcodes' by their order, but then {lacking} "
            "no prior. The two files may list the sites in different orders. Give the sites the same names in both, "
            "or leave out priors= to have them estimated."
        )
        table.log.note(caution("priors", text).about(table.label))
    return found


def as_settings(data: Barcodes, rates: Floats, priors: Floats) -> dict[str, Any]:
    """The given rates and priors as plain dicts, which can be saved and passed in again."""
    by_site: dict[str, dict[str, float]] = {}
    given = ~np.isnan(priors)
    sites, names = (data.alleles[column].to_numpy()[given].tolist() for column in ("site_name", "allele_name"))
    for site, name, prior in zip(sites, names, priors[given].tolist(), strict=True):
        by_site.setdefault(site, {})[name] = prior
    return {"rates": pd.Series(rates, data.site_names).dropna().to_dict() or None, "priors": by_site or None}
