"""Barcodes from a character matrix, a Cassiopeia allele table, an AnnData or a simulator's array."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import (
    InputError,
    Result,
    check_choice,
    is_simulated,
    listing,
    natural_order,
    remark,
)
from ..io import Table, TableLike, as_anndata, read_table, slot
from ..io.entries import BLANKS, as_name, header_key
from .barcodes import MISSING, SILENCED, UNMUTATED, Barcodes, assemble, check_size, state_name
from .inputs.annotations import CELL_HEADERS, TYPE_HEADERS, read_cells, with_cell_table, with_columns

_NOT_SITES = {
    header_key(name)
    for name in (
        *CELL_HEADERS,
        *TYPE_HEADERS,
        *("annotation", "batch", "clone", "cluster", "comment", "comments", "condition", "embryo", "fate", "group"),
        *("lineage group", "note", "notes", "numi", "replicate", "sample", "sample id", "tissue", "tumor", "umi"),
    )
}
_SITE_NAME = re.compile(r"(sites?|r|hgrna|target|char|character|pos|locus|intbc)\d*")
_CELL_NAME = re.compile(r".*cell.*\d.*|.*[acgt]{16}\d+")
_ODD_NUMBER = re.compile(r"[+-]?\d*[.,]\d+(?:[eE][+-]\d+)?|-([3-9]|\d\d+)|\(\d\)|\d-")
# Programs differ on whether these mean "read and unchanged" or "not read".
_UNCLEAR = frozenset(["none", "wt", "wildtype", "wild type", "wild-type", "unmutated", "unedited", "missing"])
_AMBIGUOUS_WIDTH = 200


@dataclass(frozen=True)
class _Coding:
    """The user's own spellings of the three states that are not alleles."""

    special: dict[str, int]

    def state(self, name: str) -> int | str:
        """A special state's code, or the allele's name."""
        name = state_name(name)
        if name in self.special:
            return self.special[name]
        if name.casefold() in _UNCLEAR or _ODD_NUMBER.fullmatch(name):
            raise InputError(
                f"the meaning of {name!r} is unclear. If it is a state, say which: "
                f"qw.phylotime.read(..., unmutated={name!r}), missing= or silenced=. "
                "If the column is not a site, list the sites in site_columns=."
            )
        if name == "0" or "[none]" in name.casefold():
            return UNMUTATED
        return MISSING if name == "-1" or name.casefold() in BLANKS else SILENCED if name == "-2" else name

    def encode(self, table: Table, column: str) -> tuple[NDArray[np.int32], list[str] | None]:
        """A column's codes, and its alleles' names unless they are numbers, which are their own codes."""
        rows, levels = table.levels(column)
        states = []
        for level, name in enumerate(levels):
            try:
                states.append(self.state(name))
            except InputError as error:
                raise table.error(str(error), row=int((rows == level).argmax()), column=column) from None
        alleles = sorted({state for state in states if isinstance(state, str)})
        numbered = all(re.fullmatch(r"[1-9][0-9]{0,8}", name) for name in alleles)
        code: dict[int | str, int] = {name: int(name) if numbered else i for i, name in enumerate(alleles, 1)}
        return np.array([code.get(state, state) for state in states], np.int32)[rows], None if numbered else alleles


def read(
    barcodes: TableLike,
    *,
    cells: TableLike = None,
    silenced: str | int | None = None,
    unmutated: str | int | None = None,
    missing: str | int | None = None,
    cells_in: str | None = None,
    site_columns: Collection[str] | None = None,
    columns: dict[str, str] | None = None,
    key: str = "characters",
) -> Barcodes:
    """Read and check barcodes. Every function of this package calls it; call it yourself for its further options.

    `0` is unmutated; an empty cell, `NA`, `-1`, `-` and `?` are missing; `-2` is heritably silenced; anything else
    is an allele. `silenced`, `unmutated` and `missing` name a further spelling of each. `cells` is a table of
    per-cell columns. `cells_in` ("rows" or "columns") and `site_columns` settle the layout of a matrix,
    `columns={"cell": ..., "integration": ...}` names headers, and `key` picks the matrix in an AnnData's `obsm`.

    >>> data = read({"cell": ["a", "b"], "s1": ["del3", "0"], "s2": ["?", "-"]}, silenced="-")
    >>> data.barcodes.to_numpy().tolist()
    [[1, -1], [0, -2]]
    """
    check_choice("cells_in", cells_in, [None, "rows", "columns"])
    spellings = {SILENCED: silenced, UNMUTATED: unmutated, MISSING: missing}
    given = [(state_name(as_name(text)), code) for code, text in spellings.items() if text is not None]
    coding = _Coding(dict(given))
    if len(coding.special) < len(given):
        raise InputError("silenced, unmutated and missing must differ from each other.")
    if isinstance(barcodes, Result) and hasattr(barcodes, "barcodes") and hasattr(barcodes, "types"):
        barcodes, cells = barcodes.barcodes, barcodes.types if cells is None else cells  # a simulated run
    cell_table = None if cells is None else read_cells(cells)
    if isinstance(barcodes, Barcodes):
        data = _as_read(barcodes)
    elif _is_coded(barcodes) and not given and site_columns is None:
        check_size(barcodes.sizes["cell"], barcodes.sizes["site"])
        names = [[as_name(name) for name in barcodes[dim].to_numpy().tolist()] for dim in ("cell", "site")]
        codes = barcodes.transpose("cell", "site").to_numpy()
        data = assemble(codes, names[0], names[1], simulated=is_simulated(barcodes))
    elif (annotated := as_anndata(barcodes)) is not None:
        data = _from_anndata(annotated, key, coding)
    else:
        table = _as_table(barcodes)
        if table.find("intBC", given=(columns or {}).get("integration")):
            data = _from_allele_table(table, coding, site_columns, columns)
        else:
            known = set(cell_table[0].names(cell_table[1])) if cell_table else set()
            data = _from_matrix(_cells_in_rows(table, cells_in, known), coding, site_columns, columns)
    if silenced is not None and not (data.barcodes == SILENCED).any():
        data = replace(
            data,
            notes=(*data.notes, remark("codes", f"No entry of the barcodes is {silenced!r}, the code for silenced.")),
        )
    return with_cell_table(data, *cell_table) if cell_table else data


def _is_coded(source: Any) -> bool:
    return isinstance(source, xr.DataArray) and set(source.dims) == {"cell", "site"} and source.dtype.kind in "iu"


def _as_read(data: Barcodes) -> Barcodes:
    """The checked input that a result holds, without what was fitted to it."""
    alleles = data.alleles.drop_vars("probability", errors="ignore")
    notes = getattr(data, "input_notes", data.notes)
    return Barcodes(barcodes=data.barcodes, alleles=alleles, cells=data.cells, notes=notes, simulated=data.simulated)


def _as_table(source: Any) -> Table:
    if hasattr(source, "character_matrix"):  # a Cassiopeia tree
        source = source.character_matrix
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source)
    if isinstance(source, pd.DataFrame) and source.index.name is None and _lacks_names(list(source.columns)):
        source = source.rename_axis("cell")
    return read_table(source, label="barcodes")


def _stem(header: object) -> str:
    """What numbered headers such as Site_1 and Site_2 share."""
    return re.sub(r"\d+", "#", header_key(header))


def _lacks_names(headers: list[Any]) -> bool:
    """Whether the first column is one more of the numbered sites, not the cells' names."""
    stems = [_stem(header) for header in headers]
    return bool(stems) and "#" in stems[0] and stems[0] in (stems[1:] or stems) and not _mostly(_CELL_NAME, headers)


def _mostly(pattern: re.Pattern[str], names: Collection[Any]) -> bool:
    return sum(bool(pattern.fullmatch(header_key(name))) for name in names) > len(names) / 2


def _cells_in_rows(table: Table, cells_in: str | None, known_cells: set[str]) -> Table:
    corner, *headers = table.columns
    if cells_in is None:
        labels = table.rows(np.arange(min(len(table), 200))).names(corner, blank=True).tolist()
        hints = [
            len(known_cells.intersection(labels)) - len(known_cells.intersection(headers)),
            _mostly(_SITE_NAME, headers) - _mostly(_SITE_NAME, labels),
            _mostly(_CELL_NAME, labels) - _mostly(_CELL_NAME, headers[:200]),
            (header_key(corner) in map(header_key, CELL_HEADERS)) - _mostly(_SITE_NAME, [corner]),
        ]
        vote = 1 if _lacks_names(table.columns) and hints[0] >= 0 and hints[1] >= 0 else next(filter(None, hints), 0)
        if not vote and len(headers) > max(len(table), _AMBIGUOUS_WIDTH):
            raise table.error(
                f"with {len(table):,} rows and {len(headers):,} columns it is unclear which are the cells. "
                "Pass cells_in='rows' or cells_in='columns'."
            )
        if not vote and len(headers) > len(table):
            note = remark(
                "layout",
                f"{table.label} was read with a cell in each row. If each column is a cell, pass cells_in='columns'.",
            )
            return replace(table, notes=(*table.notes, note))
        cells_in = "columns" if vote < 0 else "rows"
        if vote < 0:
            table = replace(
                table, notes=(*table.notes, remark("layout", f"{table.label} was read with a cell in each column."))
            )
    if cells_in == "rows":
        return table
    flipped = table.transposed()
    return replace(flipped, frame=flipped.frame.set_axis(["", *flipped.columns[1:]], axis=1))


def _site_headers(table: Table, headers: list[str], site_columns: Collection[str] | None) -> list[str]:
    if site_columns is not None:
        return [str(table.find(given=as_name(header))) for header in site_columns]
    sites = [header for header in headers if header_key(header) not in _NOT_SITES and header]
    if not sites:
        raise table.error(f"it has no column of a site. The columns are {listing(table.columns, 8)}.")
    stem, count = Counter(map(_stem, sites)).most_common(1)[0]
    numbered = "#" in stem and count >= max(3, 0.75 * len(sites))
    return [header for header in sites if "#" in _stem(header)] if numbered else sites


def _encode(table: Table, headers: list[str], coding: _Coding) -> tuple[NDArray[np.int32], dict[int, list[str]]]:
    encoded = [coding.encode(table, header) for header in headers]
    names = {site: names for site, (_, names) in enumerate(encoded) if names is not None}
    return np.array([codes for codes, _ in encoded], np.int32).reshape(len(headers), len(table)).T, names


def _from_matrix(
    table: Table, coding: _Coding, site_columns: Collection[str] | None, columns: dict[str, str] | None
) -> Barcodes:
    first, given, notes = table.columns[0], (columns or {}).get("cell"), list(table.notes)
    name_column = table.find(*CELL_HEADERS[:6], given=given)
    if name_column is None and not _lacks_names(table.columns):
        name_column = table.find(*CELL_HEADERS) if first else None
        name_column = name_column or first
    headers = [header for header in table.columns if header != name_column]
    sites = _site_headers(table, headers, site_columns)
    check_size(len(table), len(sites))
    if name_column is None:
        notes.append(remark("layout", f"{table.label} has no column of cell names, so the cells are numbered from 1."))
    names = np.arange(1, len(table) + 1).astype(str) if name_column is None else table.names(name_column, unique=True)
    others = [header for header in headers if header and header not in set(sites)]
    if others and site_columns is None:
        notes.append(remark("layout", f"Taken as per-cell columns, not as sites: {listing(others)}."))
    codes, code_names = _encode(table, sites, coding)
    return with_columns(assemble(codes, names, sites, code_names, notes), table, others, np.arange(len(table)))


def _from_anndata(annotated: Any, key: str, coding: _Coding) -> Barcodes:
    matrix = slot(annotated, "obsm", key)
    check_size(*matrix.shape)
    frame = pd.DataFrame(matrix.toarray() if hasattr(matrix, "toarray") else matrix).reset_index(drop=True)
    table = read_table(frame, label=f"obsm[{key!r}]")
    codes, code_names = _encode(table, table.columns, coding)
    data = assemble(codes, [as_name(name) for name in annotated.obs_names], table.columns, code_names)
    return with_cell_table(data, *read_cells(annotated)) if annotated.obs.shape[1] else data


def _from_allele_table(
    table: Table, coding: _Coding, site_columns: Collection[str] | None, columns: dict[str, str] | None
) -> Barcodes:
    """One row for each cell and integration, with a column for each cut site. An absent row is missing."""
    cell_column = table.column("cell", *CELL_HEADERS[1:6], columns=columns)
    integration_column = table.column("integration", "intBC", columns=columns)
    cuts = [header for header in natural_order(table.columns) if _stem(header) == "r#"]
    cuts = cuts if site_columns is None else _site_headers(table, [], site_columns)
    if not cuts:
        raise table.error("an allele table needs the columns r1, r2, ... Name the cut sites with site_columns=.")
    cell, cell_names = pd.factorize(table.names(cell_column))
    integration, integrations = pd.factorize(table.names(integration_column), sort=True)
    check_size(len(cell_names), len(integrations) * len(cuts))
    rows, cut_names = _encode(table, cuts, coding)
    texts = [table.names(cut, blank=True) for cut in cuts]
    # An indel such as CGC[111:55D]AAT states its place, so the same one at the next cut site is the same event.
    spans = np.zeros(rows.shape, dtype=bool)
    for cut in range(1, len(cuts)):
        placed = np.array(["[" in text for text in texts[cut]])
        spans[:, cut] = (texts[cut] == texts[cut - 1]) & placed & (rows[:, cut] > 0)
    rows[spans] = MISSING
    codes = np.full((len(cell_names), len(integrations), len(cuts)), MISSING, np.int32)
    codes[cell, integration] = rows
    clashes = (codes[cell, integration] != rows).any(axis=1)
    codes[cell[clashes], integration[clashes]] = MISSING
    notes = list(table.notes)
    if spans.any():
        notes.append(
            remark(
                "codes",
                f"{spans.sum():,} entries repeat a deletion that spans cut sites; it counts once, at the first.",
            )
        )
    if clashes.any():
        clashing = listing(dict.fromkeys(cell_names[cell[clashes]]), 3)
        notes.append(
            remark("codes", f"An integration with conflicting rows in one cell is taken as missing, in {clashing}.")
        )
    sites = [f"{name}_{cut}" for name in integrations for cut in cuts]
    code_names = {site: cut_names[site % len(cuts)] for site in range(len(sites)) if site % len(cuts) in cut_names}
    data = assemble(codes.reshape(len(cell_names), -1), cell_names, sites, code_names, notes)
    first_rows = np.unique(cell, return_index=True)[1]
    others = [name for name in table.columns if name not in ("", "allele", cell_column, integration_column, *cuts)]
    per_cell = [name for name in others if ((levels := table.levels(name)[0])[first_rows][cell] == levels).all()]
    return with_columns(data, table, per_cell, first_rows)
