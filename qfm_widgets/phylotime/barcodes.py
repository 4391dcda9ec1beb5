"""Checked barcodes: one integer for each cell and site."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import InputError, Result, check_limit, counted, input_repr, listing

UNMUTATED, MISSING, SILENCED = 0, -1, -2

MAX_CELLS = 500_000
MAX_SITES = 5_000
MAX_ENTRIES = 30_000_000

_WHOLE = re.compile(r"[+-]?(?:(?:0+|[1-9][0-9]{0,8})(?:\.0*)?|[0-9](?:\.[0-9]+)?[eE]\+0[0-8])")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Barcodes(Result):
    """Which edit each cell carries at each site: what `read` returns, and every function of this package takes.

    Attributes
    ----------
    barcodes : DataArray (cell, site)
        0 is unmutated, -1 missing and -2 silenced. A number above 0 is the code of one of the site's alleles.
        From an allele table, the coordinate `spanned` marks the -1 that lie within a deletion of an earlier site.
    alleles : Dataset (allele)
        In order of site and code: `site_name`, `code`, `allele_name`, and `n_cells`, the cells that carry it.
    cells : Dataset (cell)
        Your per-cell columns. That of the cell types is called `type`, and is "" where a cell has none.
    receipt : tuple of str
        What was taken from the input: the columns' roles, the codes, and all that was set aside.

    Examples
    --------
    >>> from qfm_widgets.phylotime import read
    >>> read({"cell": ["a", "b"], "s1": ["del3", "0"]}).character_matrix()["s1"].tolist()
    ['del3', '0']
    """

    kind = "phylotime.barcodes"
    barcodes: xr.DataArray
    alleles: xr.Dataset
    cells: xr.Dataset

    @property
    def cell_names(self) -> NDArray[np.object_]:
        return self.barcodes["cell"].to_numpy().astype(object)

    @property
    def site_names(self) -> NDArray[np.object_]:
        return self.barcodes["site"].to_numpy().astype(object)

    @property
    def allele_sites(self) -> NDArray[np.intp]:
        """The position of each allele's site."""
        return pd.Index(self.site_names).get_indexer(self.alleles["site_name"].to_numpy().astype(object))

    def spanned(self, rows: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.bool_]:
        """Over (cell, site): the entries that count as missing only because an earlier site has their edit."""
        marks = self.barcodes.coords.get("spanned")
        return np.broadcast_to(False, self.barcodes.shape)[rows] if marks is None else marks.to_numpy()[rows]

    def states(self, rows: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.int32]:
        """The barcodes with each allele's code replaced by its position in `alleles`, counted from 1."""
        states = self.barcodes.to_numpy()[rows].astype(np.int32, order="C")
        mutated = states > 0
        known = pd.Index(_keys(self.allele_sites, self.alleles["code"].to_numpy()))
        states[mutated] = known.get_indexer(_keys(np.nonzero(mutated)[1], states[mutated])) + 1
        return states

    def character_matrix(self) -> pd.DataFrame:
        """The barcodes by allele name, with "0" for unmutated, "-1" for missing and "-2" for silenced.

        Where an allele is called "0", unmutated is "*".
        """
        alleles = self.alleles["allele_name"].to_numpy().tolist()
        names = np.array(["*" if "0" in alleles else "0", *alleles, "-2", "-1"], dtype=object)
        return pd.DataFrame(names[self.states()], pd.Index(self.cell_names, name="cell"), self.site_names)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"barcodes": self.character_matrix().reset_index()}

    def summary(self) -> str:
        return f"{counted(self.barcodes.sizes['cell'], 'cell')}, {counted(self.barcodes.sizes['site'], 'site')}"

    def __repr__(self) -> str:
        text = super().__repr__()
        if self.kind != Barcodes.kind:  # a result that is built on barcodes shows its findings instead
            return text
        return input_repr(text.partition("\n")[0], self.receipt, self.notes)


def state_name(text: str) -> str:
    """`3.0` and `3E+00` are `3`, as programs rewrite integers; `003` and `1e5` stay identifiers."""
    plain = unicodedata.normalize("NFKC", text).replace("−", "-").replace(",", ".")
    return str(int(float(plain))) if _WHOLE.fullmatch(plain) and float(plain).is_integer() else text


def check_size(cells: int, sites: int) -> None:
    advice = "Analyse one clone or sample at a time."
    check_limit("cells", cells, MAX_CELLS, advice)
    check_limit("sites", sites, MAX_SITES, "If the cells are in the columns, pass cells_in='columns'.")
    check_limit("entries (cells times sites)", cells * sites, MAX_ENTRIES, advice)


def assemble(
    codes: NDArray[Any],
    cell_names: Sequence[str] | NDArray[Any],
    site_names: Sequence[str] | NDArray[Any],
    code_names: Mapping[int, Sequence[str]] | None = None,
    *,
    simulated: bool = False,
) -> Barcodes:
    """Check a matrix of codes and list its alleles. `code_names[site][code - 1]` names an allele."""
    cells = np.asarray(cell_names, dtype=object)
    sites = np.asarray(site_names, dtype=object)
    if not codes.size:
        raise InputError("The barcodes hold no cells or no sites.")
    for what, names in (("cell", pd.Index(cells)), ("site", pd.Index(sites))):
        if names.has_duplicates:
            repeated = listing(names[names.duplicated()].unique())
            raise InputError(f"The barcodes have more than one {what} called {repeated}. Make the names unique.")
    if codes.min() < SILENCED or codes.max() >= 2**31:
        wrong = codes.min() if codes.min() < SILENCED else codes.max()
        raise InputError(f"The barcodes hold {wrong}. Use 0 (unmutated), -1 (missing), -2 (silenced) or 1, 2, ...")
    mutated = codes > 0
    keys, counts = np.unique(_keys(np.nonzero(mutated)[1], codes[mutated]), return_counts=True)
    site = keys >> 32
    code = (keys & 0xFFFFFFFF).astype(np.int32)
    named = code_names or {}
    labels = [named[s][c - 1] if s in named else str(c) for s, c in zip(site.tolist(), code.tolist(), strict=True)]
    columns = {"site_name": sites[site], "code": code, "allele_name": np.array(labels, object), "n_cells": counts}
    matrix = xr.DataArray(codes.astype(np.int32), dims=("cell", "site"), coords={"cell": cells, "site": sites})
    return Barcodes(
        barcodes=matrix.assign_attrs({"simulated": 1} if simulated else {}),
        alleles=xr.Dataset({name: ("allele", values) for name, values in columns.items()}),
        cells=xr.Dataset(coords={"cell": cells}),
        simulated=simulated,
    )


def _keys(site: NDArray[Any], code: NDArray[Any]) -> NDArray[np.int64]:
    """One integer for each pair of site and code, which sorts by site first."""
    return (site.astype(np.int64) << 32) | code.astype(np.int64)
