"""A matrix of cells by genes, read a few genes at a time so that a sparse or backed one never becomes dense."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from ..core import Floats, InputError, Ints, check_limit, is_simulated, listing
from .annotated import as_anndata, slot
from .cell_table import CELL_HEADERS
from .entries import as_name
from .reader import TableLike, read_table

MOST_LEVELS = 256  # of a category that stands among the genes
_ENTRIES_AT_ONCE = 1 << 22
_TRANSCRIPTOME = 200  # genes; the sum of fewer is no measure of a cell's library
_HIGHEST_LOG = 30  # no log of a count is larger


@dataclass(frozen=True, eq=False)
class Expression:
    cells: pd.Index
    genes: pd.Index
    matrix: Any  # (cell, gene): an array in memory or on disk, or a sparse matrix by columns
    columns: pd.DataFrame  # the other per-cell columns: an AnnData's obs, or a table's words
    adata: Any  # or None
    simulated: bool

    def block(self, genes: Ints | slice) -> Floats:
        """(cell, gene), dense. The genes must be in order, for a matrix on disk."""
        part = self.matrix[:, genes]
        return np.asarray(part.toarray(order="C") if sparse.issparse(part) else part, dtype=np.float32)

    def chunks(self, genes: Ints) -> list[Ints]:
        """`genes` in runs whose blocks fit the processor's cache."""
        width = int(np.clip(_ENTRIES_AT_ONCE // len(self.cells), 16, 256))
        return [genes[start : start + width] for start in range(0, len(genes), width)]

    @property
    def is_transcriptome(self) -> bool:
        return len(self.genes) >= _TRANSCRIPTOME

    @property
    def looks_like(self) -> str:
        """What the values seem to be: "counts", "normalised" or "logs", which stands for any other score too."""
        overview = self.overview
        if overview.lowest >= 0 and overview.whole and overview.highest > 1:
            return "counts"
        has_zeros = overview.detected.min() < len(self.genes)
        return "normalised" if overview.lowest >= 0 and has_zeros and overview.highest > _HIGHEST_LOG else "logs"

    def size_factors(self, rows: Ints | slice = slice(None)) -> Floats:
        """(row): what scales each cell's counts to the median library of these cells."""
        totals = np.maximum(self.overview.totals[rows], 1e-9)
        return (np.median(totals) / totals).astype(np.float32)

    @cached_property
    def usual_factors(self) -> Floats | None:
        """(cell): by which `logged` multiplies before it takes logs. None if the values are left as they are."""
        if not self.is_transcriptome or self.looks_like == "logs":
            return None
        return self.size_factors() if self.looks_like == "counts" else np.ones(len(self.cells), np.float32)

    def logged(self, genes: Ints) -> Any:
        """(cell, gene) for a run of genes, on the scale on which a transcriptome is looked at. Sparse stays sparse."""
        part = self.matrix[:, genes[0] : genes[-1] + 1]
        factors = self.usual_factors
        if not sparse.issparse(part):
            part = np.asarray(part, dtype=np.float32)
            return part if factors is None else np.log1p(part * factors[:, None])
        part = part.astype(np.float32)
        if factors is not None:
            part.data = np.log1p(part.data * factors[part.indices])
        return part

    @cached_property
    def overview(self) -> "Overview":
        totals = np.zeros(len(self.cells))
        detected = np.zeros(len(self.cells))
        lowest = 0.0
        highest = 0.0
        whole = True
        for genes in self.chunks(np.arange(len(self.genes))):
            part = self.matrix[:, genes[0] : genes[-1] + 1]
            values = part.data if sparse.issparse(part) else np.asarray(part)
            if not np.isfinite(values).all():
                faulty = self.genes[genes[~np.isfinite(self.block(genes)).all(axis=0)]]
                raise InputError(
                    f"The expression of {listing(faulty)} is blank or infinite in some cells. Drop or fill them."
                )
            totals += np.asarray(part.sum(axis=1, dtype=float)).ravel()
            detected += np.asarray((part != 0).sum(axis=1)).ravel()
            lowest = min(lowest, values.min(initial=0))
            highest = max(highest, values.max(initial=0))
            whole = whole and bool((values == np.round(values)).all())
        return Overview(totals, detected, float(lowest), float(highest), whole)


@dataclass(frozen=True)
class Overview:
    totals: Floats  # (cell)
    detected: Floats  # (cell): the genes that are not zero
    lowest: float  # or 0, if that is lower
    highest: float
    whole: bool  # every entry is a whole number


def read_expression(source: TableLike, layer: str | None = None) -> Expression:
    """From an AnnData, or a table or labelled array with a row for each cell."""
    if isinstance(source, Expression):
        return source
    simulated = is_simulated(source)
    if (adata := as_anndata(source)) is not None:
        matrix = adata.X if layer is None else slot(adata, "layers", layer)
        if matrix is None:
            matrix = np.empty((adata.n_obs, 0))
        elif hasattr(matrix, "to_memory"):  # a sparse matrix on disk, which stays sparse
            matrix = matrix.to_memory()
        if sparse.issparse(matrix):
            matrix = sparse.csc_array(matrix)
        genes = adata.var_names[: matrix.shape[1]]
        return _checked(adata.obs_names, genes, matrix, adata.obs, adata, bool(adata.uns.get("simulated")))
    if layer is not None:
        raise InputError("layer= is for an AnnData, and the expression is a table.")
    if isinstance(source, np.ndarray) or sparse.issparse(source):
        raise InputError(
            "A bare matrix has no cell names. Pass an AnnData, or a DataFrame with the cells as its index."
        )
    if isinstance(source, xr.DataArray):
        source = (source.transpose("cell", ...) if "cell" in source.dims else source).to_pandas()
    frame = _by_cell(source.to_frame() if isinstance(source, pd.Series) else source)
    numbers = frame.select_dtypes("number")
    return _checked(
        frame.index, numbers.columns, numbers.to_numpy(), frame.drop(columns=numbers.columns), None, simulated
    )


def _by_cell(source: TableLike) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame) and not isinstance(source.index, pd.RangeIndex):
        return source
    table = read_table(source, label="expression")
    cell = table.find(*CELL_HEADERS) or table.columns[0]
    others = [header for header in table.columns if header not in (cell, "")]
    values = {
        name: table.names(name, blank=True) if table.holds_words(name) else table.numbers(name) for name in others
    }
    return pd.DataFrame(values, table.names(cell, unique=True))


def _checked(
    cells: Sequence[Any], genes: Sequence[Any], matrix: Any, columns: pd.DataFrame, adata: Any, simulated: bool
) -> Expression:
    names = pd.Index([as_name(cell) for cell in cells], dtype=object)
    if names.has_duplicates:
        raise InputError(f"The expression has more than one cell called {listing(names[names.duplicated()].unique())}.")
    if names.empty:
        raise InputError("The expression has no cells.")
    gene_names = pd.Index([as_name(gene) for gene in genes], dtype=object)
    if gene_names.has_duplicates:
        repeated = listing(gene_names[gene_names.duplicated()].unique())
        raise InputError(
            f"The expression has more than one gene called {repeated}. In scanpy, call var_names_make_unique()."
        )
    return Expression(names, gene_names, matrix, columns.set_axis(names), adata, simulated)


def as_scores(columns: pd.DataFrame) -> pd.DataFrame:
    """Per-cell columns as numbers. Each level of a category becomes a column of ones and zeros, "name: level"."""
    scores = {}
    for name, column in columns.items():
        if pd.api.types.is_numeric_dtype(column):
            if not np.isfinite(column.to_numpy(dtype=float, na_value=np.nan)).all():
                raise InputError(
                    f"The column {name!r} is blank or infinite in some cells. Drop those cells, or fill it."
                )
            scores[str(name)] = column.to_numpy(dtype=np.float32)
            continue
        codes, levels = pd.factorize(column, sort=True)
        check_limit(f"levels of {name!r}", len(levels), MOST_LEVELS, "Leave it out with genes=.")
        scores |= {
            f"{name}: {level}": (codes == code).astype(np.float32) for code, level in enumerate(levels) if level != ""
        }
    return pd.DataFrame(scores, columns.index)
