"""Tables with a row for each cell and integration, as Cassiopeia's, or for each cell and site."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core import Bools, Ints, Names, caution, counted, natural_order, remark
from ...io import Table
from ...io.cell_table import CELL_HEADERS
from ...io.entries import stem
from ...io.labels import placeholders
from ...io.table import Columns
from ..barcodes import MISSING, UNMUTATED, Barcodes, assemble, check_size
from .annotations import with_columns
from .coding import Coding
from .matrix import given_sites
from .quality import Thresholds, checked_rows

_INTEGRATION_HEADERS = ("integration", "intBC", "intID", "targetBC")
_SITE_HEADERS = ("site", "character", "target", "locus", "hgRNA")
_ALLELE_HEADERS = ("allele", "state", "edit", "indel", "mutation")
# An indel such as 111:55D or CGC[111:55D]AAT states its place.
_PLACED = re.compile(r"\d+:\d+[DI]|\[")


def is_long(table: Table, columns: Columns) -> bool:
    """Whether a cell has a row for each of its integrations or sites."""
    if {"integration", "site", "allele"} & set(columns or {}):
        return True
    return bool(table.find(*_INTEGRATION_HEADERS) or (table.find(*_SITE_HEADERS) and table.find(*_ALLELE_HEADERS)))


def read_allele_table(
    table: Table, coding: Coding, site_columns: Collection[str] | None, columns: Columns, thresholds: Thresholds
) -> Barcodes:
    """An absent row is missing. The columns that are the same in all of a cell's rows stay with the cells."""
    cell_column = table.name_column(*CELL_HEADERS, columns=columns)
    integration_column, cuts = _integration_and_cuts(table, site_columns, columns)
    cell, cell_names = pd.factorize(table.names(cell_column))
    integration, integrations = pd.factorize(_integration_names(table, integration_column), sort=True)
    check_size(len(cell_names), len(integrations) * len(cuts))

    texts = [table.names(cut, blank=True) for cut in cuts]
    _assume_uncut(table, coding, set().union(*texts))
    rows, cut_names = coding.encode(table, cuts)
    repeats = _repeated_deletions(table, texts, rows)
    rows[repeats] = MISSING
    codes = np.full((len(cell_names), len(integrations), len(cuts)), MISSING, np.int32)
    checked = checked_rows(table, cell, cell_names, integration, rows, thresholds)
    codes[cell[checked.kept], integration[checked.kept]] = rows[checked.kept]
    _note_absent_rows(table, codes, len(set(zip(cell.tolist(), integration.tolist(), strict=True))))

    if "allele" in table.log.roles:
        sites = list(integrations)
    else:
        sites = [f"{name}_{cut}" if name else cut for name in integrations for cut in cuts]
    allele_names = {site: cut_names[site % len(cuts)] for site in range(len(sites)) if site % len(cuts) in cut_names}
    data = assemble(codes.reshape(len(cell_names), -1), cell_names, sites, allele_names)
    if repeats.any():
        spanned = np.zeros(codes.shape, bool)
        spanned[cell[checked.kept], integration[checked.kept]] = repeats[checked.kept]
        marks = (("cell", "site"), spanned.reshape(len(cell_names), -1))
        data = replace(data, barcodes=data.barcodes.assign_coords(spanned=marks))
    first_rows = np.unique(cell, return_index=True)[1]
    others = [name for name in table.columns if name not in ("", "allele", cell_column, integration_column, *cuts)]
    per_cell = [name for name in others if _same_within_cells(table, name, cell, first_rows)]
    data = with_columns(data, table, per_cell, first_rows, columns)
    found = {"doublet": checked.doublet, "total_umis": checked.cell_umis}
    return replace(data, cells=data.cells.assign({name: ("cell", v) for name, v in found.items() if v is not None}))


def _integration_and_cuts(
    table: Table, site_columns: Collection[str] | None, columns: Columns
) -> tuple[str, list[str]]:
    """The column that names each row's integration or site, and those that hold its alleles."""
    integration = table.optional(*_INTEGRATION_HEADERS, columns=columns)
    if integration is None or "site" in (columns or {}):
        integration = table.column(*_SITE_HEADERS, columns=columns)
    elif table.find(*_SITE_HEADERS) and not table.find("r1") and site_columns is None:
        raise table.error(
            "it names both integrations and sites. Join them in one column, and name it in columns={'site': ...}."
        )
    if site_columns is not None:
        cuts = given_sites(table, site_columns)
    else:
        cuts = [header for header in natural_order(table.columns) if stem(header) in ("r#", "site#")]
    if cuts and "allele" not in (columns or {}):
        table.assign_role("cut sites", cuts)
        return integration, cuts
    allele = table.optional(*_ALLELE_HEADERS, columns=columns)
    if allele is None:
        raise table.error("an allele table needs the columns r1, r2, ... Name the cut sites with site_columns=.")
    return integration, [allele]


def _integration_names(table: Table, column: str) -> Names:
    if placeholders(table.levels(column)[1]).all():
        table.log.explain(f"one integration, since {column!r} is empty")
        return np.full(len(table), "", dtype=object)
    return table.names(column)


def _assume_uncut(table: Table, coding: Coding, entries: set[str]) -> None:
    """Cassiopeia writes None at a site that is not cut. pandas reads that as NaN, and saves it as an empty cell."""
    has_indels = any(map(_PLACED.search, entries))
    if "None" in entries and (has_indels or "cut sites" in table.log.roles):
        coding.assume(UNMUTATED, "None")
    spells_uncut = any(text in ("0", "*", *coding.names(UNMUTATED)) or "[None]" in text for text in entries)
    if has_indels and not spells_uncut and "" in entries and "" not in coding.given:
        coding.assume(UNMUTATED, "")
        text = (
            "No entry says 'None', so the empty ones are taken as uncut: pandas turns Cassiopeia's None into NaN. "
            "If they were not read, pass missing='' to qw.phylotime.read."
        )
        table.log.note(remark("codes", text))


def _repeated_deletions(table: Table, texts: list[Names], codes: Ints) -> Bools:
    """(row, cut): where an indel that states its place is also at the cut site before, and so is the same event."""
    repeats = np.zeros(codes.shape, dtype=bool)
    for cut in range(1, len(texts)):
        same = np.flatnonzero((texts[cut] == texts[cut - 1]) & (codes[:, cut] > 0))
        repeats[same, cut] = [bool(_PLACED.search(text)) for text in texts[cut][same]]
    if repeats.any():
        entries = counted(repeats.sum(), "entry repeats", "entries repeat")
        table.log.note(remark("codes", f"{entries} a deletion that spans cut sites; it counts once, at the first."))
    return repeats


def _note_absent_rows(table: Table, codes: Ints, n_present: int) -> None:
    """`codes` is (cell, integration, cut), of whose first two dimensions `n_present` pairs have a row."""
    absent = codes.shape[0] * codes.shape[1] - n_present
    if not absent:
        return
    table.log.explain(f"{counted(absent, 'absent row')} as missing")
    if "allele" in table.log.roles and not (codes == UNMUTATED).any():
        text = (
            "No entry is unmutated, and absent rows are taken as missing. If the table lists only the edits, "
            "add a row with the allele 0 for each site that was read and unchanged."
        )
        table.log.note(caution("codes", text))


def _same_within_cells(table: Table, column: str, cell: Ints, first_rows: Ints) -> bool:
    levels = table.levels(column)[0]
    return bool((levels[first_rows][cell] == levels).all())
