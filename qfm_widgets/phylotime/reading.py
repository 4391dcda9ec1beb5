"""Barcodes from a character matrix, an allele table, an AnnData, a Cassiopeia tree or a simulator's array."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, Result, check_choice, is_simulated, listing
from ..io import Table, TableLike, as_anndata, check_roles, read_table, slot
from ..io.cell_table import CELL_HEADERS, open_cells
from ..io.entries import as_name
from ..io.table import Columns
from .barcodes import MISSING, UNMUTATED, Barcodes, assemble, check_size
from .inputs.allele_table import is_long, read_allele_table
from .inputs.annotations import with_cell_table, with_receipt
from .inputs.coding import Coding, Spellings
from .inputs.matrix import given_sites, lacks_names, read_matrix, unpacked, with_cells_in_rows
from .inputs.quality import Thresholds

ROLES = ("cell", "type", "integration", "site", "allele")


def read(
    barcodes: TableLike,
    *,
    cells: TableLike = None,
    silenced: Spellings = None,
    unmutated: Spellings = None,
    missing: Spellings = None,
    cells_in: str | None = None,
    site_columns: Collection[str] | None = None,
    columns: dict[str, str] | None = None,
    key: str = "characters",
    min_umis: int = 0,
    min_reads: int = 0,
    min_cell_umis: int = 0,
    drop_doublets: bool = False,
) -> Barcodes:
    """Which edit does each cell carry at each site? Read and check barcodes, and show what was understood.

    `0` and `*` are unmutated; an empty cell, `NA`, `-1`, `-` and `?` are missing; `-2` is heritably silenced; and
    anything else is an allele. An entry that lists several states, such as `(1, 2)`, is missing. Every function of
    this package calls `read`, and takes what it returns. Call it yourself for its further options.

    Parameters
    ----------
    barcodes : table, AnnData or Cassiopeia tree
        A matrix of cells and sites, also in NEXUS; an allele table with `cellBC`, `intBC`, `r1`, `r2`, ...; or a
        long table of `cell`, `site` and `allele`.
    cells : table, optional
        The cells' names and per-cell columns such as `type`.
    silenced, unmutated, missing : str, int or list, optional
        Your own spellings of these states. If `unmutated` is a number or `*`, then `0` is an allele.
    cells_in : {"rows", "columns"}, optional
        Which way round a matrix lies, where its names do not show it.
    site_columns : list of str, optional
        The headers of the sites. The other columns are kept as per-cell columns.
    columns : dict, optional
        Your own headers for the roles "cell", "type", "integration", "site" and "allele".
    key : str
        The matrix in an AnnData's `obsm`.
    min_umis, min_reads : int
        In an allele table, drop the rows with fewer UMIs or reads.
    min_cell_umis : int
        In an allele table, drop the cells with fewer UMIs in all.
    drop_doublets : bool
        In an allele table, drop the cells that have two alleles at several integrations, and do not just flag them.

    Returns
    -------
    Barcodes
        With the coded `barcodes`, the `alleles`, the per-cell columns in `cells`, and a `receipt`.

    Examples
    --------
    >>> read({"cell": ["a", "b", "c"], "s1": ["del3", "0", "0"], "s2": ["?", "ins1", "WT"]}, unmutated="WT")
    <Barcodes: 3 cells, 2 sites>
      barcodes: 3 rows of 3 columns
      columns: cell = 'cell'; sites = 's1', 's2'
      read as: unmutated = '0', 'WT'; missing = '?'
    """
    check_choice("cells_in", cells_in, [None, "rows", "columns"])
    check_roles(columns, ROLES)
    coding = Coding(unmutated, missing, silenced)
    thresholds = Thresholds(min_umis, min_reads, min_cell_umis, drop_doublets)
    is_allele_table = False
    if isinstance(barcodes, Result) and all(hasattr(barcodes, name) for name in ("barcodes", "types", "cells")):
        run: Any = barcodes  # a simulated one
        cells = run.cells if cells is None else cells
        barcodes = run.barcodes
    cell_table, cell_adata = (None, None) if cells is None else open_cells(cells, "cells")
    if isinstance(barcodes, Barcodes):
        data = _as_read(barcodes, coding)
    elif _is_coded(barcodes) and not coding.given and site_columns is None:
        data = _from_codes(barcodes)
    elif (adata := as_anndata(barcodes)) is not None:
        data = _from_anndata(adata, key, coding, site_columns, columns)
    else:
        table = _as_table(barcodes, coding)
        is_allele_table = is_long(table, columns)
        if is_allele_table:
            data = read_allele_table(table, coding, site_columns, columns, thresholds)
        else:
            table = with_cells_in_rows(table, cells_in, _cell_names(cell_table))
            data = read_matrix(table, coding, site_columns, columns)
        data = with_receipt(data, table)
    if thresholds != Thresholds() and not is_allele_table:
        raise InputError(
            "min_umis, min_reads, min_cell_umis and drop_doublets work on the rows of an allele table. "
            "Pass the table itself, not a matrix or an earlier result."
        )
    if cell_table is not None:
        data = with_cell_table(data, cell_table, cell_adata, columns)
    if "type" in (columns or {}) and "type" not in data.cells:
        raise InputError(
            f"columns names the type column {(columns or {})['type']!r}, but there are {listing(data.cells)}."
        )
    return data


def _is_coded(source: Any) -> bool:
    return isinstance(source, xr.DataArray) and set(source.dims) == {"cell", "site"} and source.dtype.kind in "iu"


def _from_codes(codes: xr.DataArray) -> Barcodes:
    check_size(codes.sizes["cell"], codes.sizes["site"])
    cells = [as_name(name) for name in codes["cell"].to_numpy().tolist()]
    sites = [as_name(name) for name in codes["site"].to_numpy().tolist()]
    data = assemble(codes.transpose("cell", "site").to_numpy(), cells, sites, simulated=is_simulated(codes))
    return replace(data, receipt=("barcodes: an array of codes, with 0 unmutated, -1 missing and -2 silenced",))


def _as_read(data: Barcodes, coding: Coding) -> Barcodes:
    """The checked input that a result holds, without what was fitted to it."""
    if late := sorted(set(coding.given) & set(data.alleles["allele_name"].to_numpy())):
        raise InputError(f"These barcodes are already read, with {listing(late)} as an allele. Read the table again.")
    return Barcodes(
        barcodes=data.barcodes,
        alleles=data.alleles.drop_vars("probability", errors="ignore"),
        cells=data.cells,
        notes=getattr(data, "input_notes", data.notes),
        receipt=data.receipt,
        colours=data.colours,
        simulated=data.simulated,
    )


def _as_table(source: Any, coding: Coding) -> Table:
    if hasattr(source, "character_matrix"):  # a Cassiopeia tree
        coding.assume(MISSING, getattr(source, "missing_state_indicator", None))
        source = source.character_matrix
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source)
    if isinstance(source, pd.DataFrame) and source.index.name is None and lacks_names(list(source.columns)):
        source = source.rename_axis("cell")
    return read_table(source, label="barcodes")


def _cell_names(table: Table | None) -> set[str]:
    return set() if table is None else set(table.levels(table.find(*CELL_HEADERS) or table.columns[0])[1])


def _from_anndata(
    adata: Any, key: str, coding: Coding, site_columns: Collection[str] | None, columns: Columns
) -> Barcodes:
    matrix = slot(adata, "obsm", key)
    check_size(*matrix.shape)
    # Cassiopeia notes its codes in uns.
    for name in ("missing_state_indicator", "missing_state"):
        coding.assume(MISSING, adata.uns.get(name))
    if not coding.names(UNMUTATED):
        coding.assume(UNMUTATED, adata.uns.get("unmodified_state"))
    frame = pd.DataFrame(matrix.toarray() if hasattr(matrix, "toarray") else matrix).reset_index(drop=True)
    table = read_table(frame, label=f"obsm[{key!r}]", header=False)
    sites = table.columns if site_columns is None else given_sites(table, site_columns)
    table.assign_role("sites", sites)
    entries = unpacked(table, sites, coding)
    encoded = coding.encode(entries, entries.columns)
    names = [as_name(name) for name in adata.obs_names]
    data = with_receipt(assemble(encoded.codes, names, entries.columns, encoded.allele_names), table)
    return with_cell_table(data, *open_cells(adata, "obs"), columns) if adata.obs.shape[1] else data
