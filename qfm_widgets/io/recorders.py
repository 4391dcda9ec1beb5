"""Tables of a recorder's mutation rates and allele priors, and the matching of their sites to others."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core import Floats, Ints, Names, listing
from .entries import as_name, header_key, stem
from .layout import NoHeaderError
from .reader import TableLike, read_table
from .table import Table

_SITE_HEADERS = ("site", "sites", "character", "hgRNA", "site idx", "site index")
_ALLELE_HEADERS = ("allele", "indel", "state", "char state")
_PROBABILITY_HEADERS = ("probability", "prob", "prior", "freq", "frequency", "value")


class Rates(NamedTuple):
    table: Table
    sites: Names
    values: Floats  # NaN where blank


class Priors(NamedTuple):
    table: Table
    sites: Names | None  # None if one list of alleles serves all sites
    alleles: Names | None  # None if they are not named
    values: Floats  # NaN where blank


def read_rates(source: TableLike, time_unit: str, *, blank: bool) -> Rates:
    """A table of `site` and `rate`, with the rates per `time_unit`."""
    table = read_table(source, label="rates")
    named = [header for header in table.columns if header != "" or table.holds_words("")]
    site = table.optional(*_SITE_HEADERS) or named[0]
    others = [header for header in named if header != site]
    rate = others[0] if len(others) == 1 else table.column("rate", "mutation rate", "mut rate", "value")
    table.assign_role("site", [site])
    table.assign_role("rate", [rate])
    return Rates(table, table.names(site, unique=True), table.rates(rate, time_unit, blank=blank, minimum=0))


def read_priors(source: TableLike, *, blank: bool) -> Priors:
    """A table of `site`, `allele` and `probability`, of which only the last is needed.

    Also taken are Cassiopeia's `{site: {allele: probability}}` and LAML's three columns with no header.
    """
    if isinstance(source, Mapping) and source and all(isinstance(value, Mapping) for value in source.values()):
        rows = [(site, *item) for site, alleles in source.items() for item in alleles.items()]
        source = pd.DataFrame(rows, columns=["site", "allele", "probability"])
    if isinstance(source, pd.DataFrame) and source.index.name is None and len(source.columns) < 3:
        has_alleles = any(header_key(header) in _ALLELE_HEADERS for header in source.columns)
        source = source if has_alleles else source.rename_axis("allele")
    try:
        table = read_table(source, label="priors")
    except NoHeaderError:
        table = read_table(source, header=False)
        if len(table.columns) != 3:
            raise
        table = table.with_frame(table.frame[table.frame["1"] != ""], ["site", "allele", "probability"])
    site = table.optional(*_SITE_HEADERS)
    probability = table.column(*_PROBABILITY_HEADERS)
    allele = table.optional(*_ALLELE_HEADERS)
    if allele is None and table.columns[0] not in (site, probability):
        allele = table.columns[0]
        table.assign_role("allele", [allele])
    return Priors(
        table,
        None if site is None else table.names(site),
        None if allele is None else table.names(allele),
        table.numbers(probability, blank=blank, minimum=0, unit="share"),
    )


def site_positions(sites: Names, names: Iterable[Any]) -> Ints:
    """Where the named sites are among `sites`, or -1. Case, spaces and punctuation are ignored if need be."""
    exact = {name: position for position, name in enumerate(sites)}
    keys = pd.Series(range(len(exact)), [header_key(name) for name in exact])
    loose = keys[~keys.index.duplicated(keep=False)].to_dict()
    codes, distinct = pd.factorize(np.array([as_name(name) for name in names], dtype=object))
    return np.array([exact.get(name, loose.get(header_key(name), -1)) for name in distinct], dtype=np.intp)[codes]


def match_sites(table: Table, names: Names, sites: Names) -> Ints:
    """Where each of a table's sites is among `sites`, or -1: by name, or else by number, as in c1, c2, ...

    Numbers count the sites in order. They must show whether they start at 0 or at 1, by holding 0 or the last.
    """
    found = site_positions(sites, names)
    numbers = _numbers_of(names)
    if (found >= 0).all() or numbers is None or ((found >= 0).any() and stem(names[0]) != "#"):
        return found
    first = 0 if numbers.min() == 0 else 1
    counts_the_sites = numbers.max() - first < len(sites) and (first == 0 or numbers.max() == len(sites))
    if not counts_the_sites:
        return found
    own_numbers = _numbers_of(sites)
    # Numbered sites keep their numbers when a spreadsheet sorts them as text.
    order = np.arange(len(sites)) if own_numbers is None else np.argsort(own_numbers)
    table.log.explain(f"sites by their order, so {listing(names[:1])} is {listing([sites[order[numbers[0] - first]]])}")
    return order[numbers - first]


def _numbers_of(names: Names) -> Ints | None:
    """The numbers of names that form one series."""
    matches = [re.fullmatch(r"(\D*)(\d{1,9})", name) for name in names]
    series = {match[1] if match else None for match in matches}
    if len(series) != 1 or None in series:
        return None
    return np.array([int(match[2]) for match in matches if match])
