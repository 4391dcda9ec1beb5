"""A character matrix: which way round it lies, which column names the cells, and which columns are sites."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ...core import listing, remark
from ...io import Table
from ...io.cell_table import CELL_HEADERS, LOOSE_CELL_HEADERS, TYPE_HEADERS
from ...io.entries import BLANKS, as_name, header_key, stem
from ...io.margins import is_toolkit_column, is_total
from ...io.table import Columns
from ..barcodes import UNMUTATED, Barcodes, assemble, check_size
from .annotations import with_columns
from .coding import Coding

_NAME_HEADERS = {header_key(name) for name in (*CELL_HEADERS, *LOOSE_CELL_HEADERS)}
_KNOWN_NOT_SITES = _NAME_HEADERS | {header_key(name) for name in TYPE_HEADERS}
# The usual per-cell columns, as `header_key` spells them.
_NOT_A_SITE = re.compile(
    r"(annotation|batch|clone|clust(er)?|comment|condition|embryo|fate|group|lineage(group|grp)?|note|remark|"
    r"replicate|sample|tissue|(sub)?tumou?r|n?umi|read(count)?|mouse|animal|donor|sex|day|time(point)?|stage|"
    r"cell(state|class)|barcode|pc|all|n(mutation|edit|missing|site))s?(id)?\d*"
    r"|.*score"
)
_SITE_NAME = re.compile(r"(sites?|r|hgrna|target|char|character|pos|locus|intbc)\d*")
_CELL_NAME = re.compile(r".*cell.*\d.*|.*[acgt]{16}\d+")
_AMBIGUOUS_WIDTH = 200
_PACKED = re.compile(r"[0-9?*-]{5,}")
_LISTED = re.compile(r"[\d?*-]+(?:([,;|_ ])[\d?*-]+)(?:\1[\d?*-]+)+")


def read_matrix(table: Table, coding: Coding, site_columns: Collection[str] | None, columns: Columns) -> Barcodes:
    """A row for each cell, and a column for each site. The columns that are not sites stay with the cells."""
    name_column = _name_column(table, columns)
    if name_column is None:
        table.log.note(
            remark("layout", f"{table.label} has no column of cell names, so the cells are numbered from 1.")
        )
        names = np.arange(1, len(table) + 1).astype(str)
    else:
        table.assign_role("cell", [name_column])
        names = table.names(name_column, unique=True)
    headers = [header for header in table.columns if header not in (name_column, "")]
    sites = _site_headers(table, headers) if site_columns is None else given_sites(table, site_columns)
    check_size(len(table), len(sites))
    others = sorted(set(headers) - set(sites), key=headers.index)
    if others and site_columns is None:
        text = f"Taken as per-cell columns, not as sites: {listing(others, 8)}. To change that, pass site_columns=."
        table.log.note(remark("layout", text))
    table.assign_role("sites", sites)
    entries = unpacked(table, sites, coding)
    encoded = coding.encode(entries, entries.columns)
    data = assemble(encoded.codes, names, entries.columns, encoded.allele_names)
    return with_columns(data, table, others, np.arange(len(table)), columns)


def given_sites(table: Table, site_columns: Collection[str]) -> list[str]:
    wanted = [site_columns] if isinstance(site_columns, str) else site_columns
    return [str(table.find(given=as_name(header))) for header in wanted]


def lacks_names(headers: list[Any]) -> bool:
    """Whether the first column is one more of the numbered sites, not the cells' names."""
    stems = [stem(header) for header in headers]
    return bool(stems) and "#" in stems[0] and stems[0] in (stems[1:] or stems) and not _mostly(_CELL_NAME, headers)


def with_cells_in_rows(table: Table, cells_in: str | None, known_cells: Collection[str]) -> Table:
    """The table with a cell in each row. `known_cells` are the names in the user's per-cell table."""
    if cells_in is None:
        cells_in = _where_cells_are(table, known_cells)
        if cells_in == "columns":
            table.log.note(remark("layout", f"{table.label} was read with a cell in each column."))
    return table if cells_in == "rows" else table.transposed()


def _where_cells_are(table: Table, known_cells: Collection[str]) -> str:
    """The first of four signs that tells the rows from the columns decides."""
    corner, *headers = table.columns
    if corner == "" and len(headers) > 1 and not table.holds_words("") and not lacks_names(headers):
        corner, *headers = headers
    labels = table.rows(slice(200)).frame[corner].map(as_name).tolist()
    for_rows = [
        sum(name in known_cells for name in labels) - sum(name in known_cells for name in headers),
        _mostly(_SITE_NAME, headers) - _mostly(_SITE_NAME, labels),
        int(lacks_names(table.columns)),
        _mostly(_CELL_NAME, labels) - _mostly(_CELL_NAME, headers[:200]),
        (header_key(corner) in _NAME_HEADERS) - _mostly(_SITE_NAME, [corner]),
    ]
    if sign := next(filter(None, for_rows), 0):
        return "rows" if sign > 0 else "columns"
    if len(headers) > max(len(table), _AMBIGUOUS_WIDTH):
        raise table.error(
            f"with {len(table):,} rows and {len(headers):,} columns it is unclear which are the cells. "
            "Pass cells_in='rows' or cells_in='columns'."
        )
    if len(headers) > len(table):
        text = f"{table.label} was read with a cell in each row. If each column is a cell, pass cells_in='columns'."
        table.log.note(remark("layout", text))
    return "rows"


def _mostly(pattern: re.Pattern[str], names: Collection[Any]) -> bool:
    return sum(bool(pattern.fullmatch(header_key(name))) for name in names) > len(names) / 2


def _name_column(table: Table, columns: Columns) -> str | None:
    """A column called cell comes first, then the row names, and row numbers last."""
    if named := table.find(*CELL_HEADERS, given=(columns or {}).get("cell")):
        return named
    first = table.columns[0]
    if first == "":
        second = table.columns[min(1, len(table.columns) - 1)]
        is_numbered = not table.holds_words("")
        return second if is_numbered and _names_cells(table, second) and not lacks_names(table.columns[1:]) else first
    if lacks_names(table.columns):
        return first if first.isdecimal() and _names_cells(table, first) else None
    if loose := table.find(*LOOSE_CELL_HEADERS):
        return loose if not _names_cells(table, first) or header_key(first) in _NAME_HEADERS else first
    return first


def _names_cells(table: Table, column: str) -> bool:
    is_named = table.holds_words(column) or header_key(column) in _NAME_HEADERS
    return is_named and table.frame[column].is_unique


def _site_headers(table: Table, headers: list[str]) -> list[str]:
    """Beside a series of numbered sites, other headers are not sites. Without one, all unknown headers are."""
    sites = [header for header in headers if not _is_per_cell(header)]
    if not sites:
        sites = [header for header in headers if _packed_states(table, header, is_alone=True)]
    if not sites:
        raise table.error(f"it has no column of a site. The columns are {listing(table.columns, 8)}.")
    stems = {header: stem(header) for header in sites}
    sizes = Counter(stems.values())
    in_series = [header for header in sites if sizes[stems[header]] > 1 and re.search("[#@]", stems[header])]
    called_sites = [header for header in sites if _SITE_NAME.fullmatch(header_key(header))]
    if set(called_sites) & set(in_series):
        return called_sites
    if len(in_series) >= max(3, 0.75 * len(sites)):
        return in_series
    return sites


def _is_per_cell(header: str) -> bool:
    key = header_key(header)
    return key in _KNOWN_NOT_SITES or bool(_NOT_A_SITE.fullmatch(key)) or is_total(header) or is_toolkit_column(header)


def unpacked(table: Table, sites: list[str], coding: Coding) -> Table:
    """The sites alone, with a column of packed states such as 2012210001 spread over a column for each."""
    packed = {site: states for site in sites if (states := _packed_states(table, site, len(sites) == 1))}
    if not packed:
        return table.with_frame(table.frame[sites], sites)
    parts = []
    for site in sites:
        if site not in packed:
            parts.append(table.frame[[site]])
            continue
        lengths = np.array([len(states) for states in packed[site]])
        if (short := (lengths > 0) & (lengths < lengths.max())).any():
            raise table.error(
                "the column packs several sites into each entry, but this entry is shorter than others. "
                "Leading zeros are lost where such a column is read as numbers, so keep it as text.",
                row=short.argmax(),
                column=site,
            )
        if not coding.names(UNMUTATED):
            raise table.error(
                f"entries such as {table.names(site, blank=True)[lengths.argmax()]!r} pack several sites into one "
                "column. To have it split, say which state is unedited: qw.phylotime.read(..., unmutated=0), "
                "or unmutated=1 for intMEMOIR.",
                column=site,
            )
        table.log.explain(f"{site!r} as {lengths.max()} sites")
        parts.append(
            pd.DataFrame(packed[site], table.frame.index).rename(columns=lambda n, site=site: f"{site}_{n + 1}")
        )
    frame = pd.concat(parts, axis=1)
    return table.with_frame(frame, list(frame.columns))


def _packed_states(table: Table, column: str, is_alone: bool) -> list[list[str]] | None:
    """Each row's states, if the column packs several sites. Beside other sites, long numbers may be alleles."""
    head = [as_name(value) for value in table.frame[column].head(50).dropna()]
    head = [text for text in head if text.casefold() not in BLANKS]
    is_listed = bool(head) and all(map(_LISTED.fullmatch, head))
    is_packed = 2 * sum(bool(_PACKED.fullmatch(text)) for text in head) > len(head)
    if not (is_listed or (is_packed and (is_alone or len(set("".join(head))) <= 5))):
        return None
    texts = ["" if text.casefold() in BLANKS else text for text in table.names(column, blank=True)]
    return [re.findall(r"[^,;|_ ]+" if is_listed else ".", text) for text in texts]
