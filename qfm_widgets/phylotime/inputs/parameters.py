"""Mutation rates and allele priors that the user brings, matched to the barcodes by name."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core import InputError, check_number, listing
from ...io import TableLike, read_table
from ...io.entries import as_name, header_key
from ..barcodes import Barcodes, state_name

# Above this, a site is mutated in all but one cell in 1e43, and a larger figure is a wrong unit.
_MOST_MUTATIONS = 100


def site_positions(data: Barcodes, names: Iterable[Any]) -> NDArray[np.intp]:
    """Where the named sites are in the barcodes, or -1. Case, spaces and punctuation are ignored if need be."""
    exact = {name: site for site, name in enumerate(data.site_names)}
    keys = pd.Series(range(len(exact)), [header_key(name) for name in exact])
    loose = keys[~keys.index.duplicated(keep=False)].to_dict()
    codes, distinct = pd.factorize(np.array([as_name(name) for name in names], dtype=object))
    return np.array([exact.get(name, loose.get(header_key(name), -1)) for name in distinct], dtype=np.intp)[codes]


def read_rates(source: TableLike, data: Barcodes, total_time: float | None) -> NDArray[np.float64]:
    """Each site's rate in the user's unit of time, NaN where none is given. One number serves all sites."""
    rates = np.full(len(data.site_names), np.nan)
    if source is None:
        return rates
    if total_time is None:
        raise InputError("Rates are per unit of time, so they need total_time: how long barcoding ran.")
    if isinstance(source, int | float):
        rates[:] = check_number("rates", source, 0, above=True)
    else:
        table = read_table(source, label="rates")
        site = table.find("site", "sites", "character", "hgRNA") or table.columns[0]
        rate = table.columns[1] if table.columns[:1] == [site] and len(table.columns) == 2 else None
        names = table.names(site, unique=True)
        values = table.numbers(rate or table.column("rate", "mutation rate", "mut rate"), blank=True, minimum=0)
        found = site_positions(data, names)
        if (found < 0).all():
            raise table.error(f"none of its sites ({listing(names, 2)}) is among {listing(data.site_names, 2)}.")
        if len(set(found[found >= 0])) < (found >= 0).sum():
            raise table.error("two rows name the same site. Keep one.", column=site)
        rates[found[found >= 0]] = values[found >= 0]
    if (fast := rates * total_time > _MOST_MUTATIONS).any():
        raise InputError(
            f"The rate of {listing(data.site_names[fast], 3)} means over {_MOST_MUTATIONS} mutations in "
            f"total_time={total_time:g}. Give rates and times in the same unit."
        )
    return rates


def read_priors(source: TableLike, data: Barcodes) -> NDArray[np.float64]:
    """Each allele's probability, NaN where none is given.

    `source` is a table of site, allele and probability; one without sites, as Cassiopeia's indel priors; or
    Cassiopeia's `{site: {allele: probability}}`, in which an integer that names no site is a site's position.
    """
    names = data.alleles["allele_name"].to_numpy().astype(object)
    if source is None:
        return np.full(len(names), np.nan)
    if isinstance(source, Mapping) and all(isinstance(value, Mapping) for value in source.values()):
        by_position = all(isinstance(site, int | np.integer) and 0 <= site < len(data.site_names) for site in source)
        by_position &= bool((site_positions(data, source) < 0).any())
        rows = [(data.site_names[s] if by_position else s, *item) for s in source for item in source[s].items()]
        source = pd.DataFrame(rows, columns=["site", "allele", "probability"])
    if isinstance(source, pd.DataFrame) and source.index.name is None and len(source.columns) < 3:
        source = source if "allele" in source.columns else source.rename_axis("allele")
    table = read_table(source, label="priors")
    site = table.find("site", "character")
    allele = table.find("allele", "indel", "state") or table.columns[0]
    if allele == site:
        raise table.error("it needs the columns site, allele and probability.")
    column = table.find("probability", "prob", "prior", "freq", "frequency", "value") or table.column("probability")
    values = table.numbers(column, blank=True, minimum=0)
    if (wrong := (values == 0) | (values > 1)).any():
        raise table.error("a probability must be above 0 and at most 1.", row=int(wrong.argmax()), column=column)
    sites = site_positions(data, table.names(site)) if site else np.zeros(len(table), dtype=np.intp)
    given = pd.Series(values, pd.MultiIndex.from_arrays([sites, [state_name(name) for name in table.names(allele)]]))
    if (again := given.index.duplicated() & (sites >= 0)).any():
        raise table.error("this allele has a second probability. Keep one.", row=int(again.argmax()), column=allele)
    wanted = pd.MultiIndex.from_arrays([data.allele_sites * (site is not None), names])
    priors = given[sites >= 0].reindex(wanted).to_numpy(dtype=float)
    if len(priors) and np.isnan(priors).all():
        raise table.error(
            f"none of its sites and alleles ({listing(table.names(allele), 2)}) is in the barcodes, whose sites "
            f"are {listing(data.site_names, 2)} and whose alleles are {listing(names, 2)}."
        )
    return priors


def as_settings(data: Barcodes, rates: NDArray[np.float64], priors: NDArray[np.float64]) -> dict[str, Any]:
    """The given rates and priors as plain dicts, which can be saved and passed in again."""
    by_site: dict[str, dict[str, float]] = {}
    given = ~np.isnan(priors)
    sites, names = (data.alleles[column].to_numpy()[given].tolist() for column in ("site_name", "allele_name"))
    for site, name, prior in zip(sites, names, priors[given].tolist(), strict=True):
        by_site.setdefault(site, {})[name] = prior
    return {"rates": pd.Series(rates, data.site_names).dropna().to_dict() or None, "priors": by_site or None}
