"""The relatives, their expression and their labels, matched by name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from ...core import Floats, InputError, Ints, Note, caution, check_choice, counted, listing, remark
from ...io import TableLike
from ...io.cell_table import match_cells, open_cells
from ...io.expression import Expression, as_scores, read_expression
from ...io.labels import clone_levels, type_levels
from .pedigree import Pedigree

VALUES = ("auto", "counts", "normalised", "logs")
FEWEST_CELLS = 20
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")


@dataclass(frozen=True, eq=False)
class Measurements:
    """Everything by cell is in the order of the pedigree's leaves."""

    pedigree: Pedigree
    expression: Expression
    rows: Ints  # (cell): in the expression
    genes: Ints  # the chosen columns of the expression
    scores: pd.DataFrame  # the chosen per-cell columns
    factors: Floats | None  # (cell): by which to multiply before taking logs; None if no logs are taken
    library: Floats  # (cell): the log of the library's size, or zeros
    groups: Ints  # (cell): its type and batch
    receipt: tuple[str, ...]
    notes: tuple[Note, ...]

    def values(self, genes: Ints) -> Floats:
        """(cell, gene), on the scale that is analysed."""
        block = self.expression.block(genes)[self.rows]
        if self.factors is not None:
            block *= self.factors[:, None]
            np.log1p(block, out=block)
        return block


def read_measurements(
    tree: Any,
    source: TableLike,
    labels: Mapping[str, Any],
    genes: Sequence[str] | None,
    layer: str | None,
    values: str,
) -> Measurements:
    """`labels` are the arguments whose combinations make the groups, by name."""
    check_choice("values", values, VALUES)
    if source is None and not hasattr(tree, "obsm"):
        raise InputError(
            "The cells' expression is needed. Pass an AnnData or a table of cells by genes after the tree."
        )
    expression = read_expression(tree if source is None else source, layer)
    notes: list[Note] = []
    pedigree = _pedigree(tree, expression, notes)
    given = {name: _labels(value, name, expression, notes) for name, value in labels.items() if value is not None}
    leaves = pd.Index(pedigree.tree.leaf_names, dtype=object)
    kept = leaves[leaves.isin(expression.cells)]
    if kept.empty:
        turned = " The cells seem to be its columns: transpose it." if leaves.isin(expression.genes).any() else ""
        raise InputError(
            f"No cell of the tree ({listing(leaves, 2)}) is in the expression ({listing(expression.cells, 2)}). "
            f"Use the same cell names in both.{turned}"
        )
    reasons = {
        "no expression": leaves.difference(kept),
        "no place in the tree or in a clone": expression.cells.difference(kept),
    }
    for name, column in given.items():
        reasons[f"no label in {name}="] = kept[column[kept] == ""]
        kept = kept[column[kept] != ""]
    for reason, lost in reasons.items():
        if len(lost):
            notes.append(
                remark("left_out", f"Left out {counted(len(lost), 'cell')} with {reason}: {listing(lost, 3)}.")
            )
    if len(kept) < FEWEST_CELLS:
        raise InputError(" ".join([f"At least {FEWEST_CELLS} cells are needed, not {len(kept)}.", *notes]))
    rows = expression.cells.get_indexer(kept)
    groups = np.zeros(len(kept), dtype=np.intp)
    for column in given.values():
        groups = pd.factorize(groups * len(kept) + pd.factorize(column[kept])[0])[0]
    chosen, scores = _chosen(expression, genes, [value for value in (tree, *labels.values()) if isinstance(value, str)])
    factors, library, scale = _scaling(expression, rows, values, notes)
    receipt = [
        f"{counted(len(kept), 'cell')}, {counted(len(chosen), 'gene')} and {counted(scores.shape[1], 'score')}",
        scale,
    ]
    receipt += [f"{name}: {listing(column[kept].unique())}" for name, column in given.items()]
    return Measurements(
        pedigree.of_cells(kept),
        expression,
        rows,
        chosen,
        scores.iloc[rows],
        factors,
        library,
        groups,
        tuple(receipt),
        tuple(notes),
    )


def _pedigree(tree: Any, expression: Expression, notes: list[Note]) -> Pedigree:
    is_name = isinstance(tree, str)
    if is_name and tree in getattr(expression.adata, "obsm", ()):
        return Pedigree.of_clones(_from_membership(expression, tree, notes))
    is_table = isinstance(tree, str | os.PathLike) and os.fspath(tree).lower().endswith(_TABLES)
    is_labels = isinstance(tree, pd.Series | pd.DataFrame | Mapping | xr.DataArray | np.ndarray | pd.Categorical)
    is_list = isinstance(tree, list) and len(tree) == len(expression.cells)
    if is_table or is_labels or is_list or (is_name and tree in expression.columns):
        return Pedigree.of_clones(_labels(tree, "clones", expression, notes))
    return Pedigree.of_trees(tree)


def _from_membership(expression: Expression, key: str, notes: list[Note]) -> pd.Series:
    """Clone labels from a matrix of cells by clones, as CoSpar keeps it."""
    member = sparse.csr_array(expression.adata.obsm[key]) > 0
    clones = np.asarray(member.sum(axis=1))
    if several := int((clones > 1).sum()):
        notes.append(remark("left_out", f"Left out {counted(several, 'cell')} with more than one clone in {key!r}."))
    return pd.Series(np.where(clones == 1, member.argmax(axis=1).astype(str), ""), expression.cells, dtype=object)


def _labels(source: Any, name: str, expression: Expression, notes: list[Note]) -> pd.Series:
    """A label for each cell of the expression; "" where it has none."""
    if isinstance(source, str) and not os.path.isfile(source):
        check_choice(name, source, expression.columns.columns.tolist())
        source = expression.columns[source]
    if isinstance(source, list | tuple | np.ndarray | pd.Categorical):
        if len(source) != len(expression.cells):
            raise InputError(
                f"{name} has {len(source):,} labels for {len(expression.cells):,} cells. Give it by cell name."
            )
        source = pd.Series(source, expression.cells)
    table, adata = open_cells(source, name)
    cells = match_cells(table, adata, expression.cells.to_numpy(), "the expression")
    if len(cells.other_columns) != 1:
        raise table.error(f"it must have one column beside the cells' names, and has {listing(cells.other_columns)}.")
    codes, levels = (clone_levels if name == "clones" else type_levels)(table, cells.other_columns[0])
    notes += table.notes
    return pd.Series(np.append(levels[codes], "")[cells.rows], expression.cells, dtype=object)


def _chosen(expression: Expression, genes: Sequence[str] | None, used: list[str]) -> tuple[Ints, pd.DataFrame]:
    """The genes' positions, and the per-cell columns as scores."""
    columns = expression.columns
    if genes is None:
        words = [] if expression.adata is not None else [name for name in columns if name not in used]
        return np.arange(len(expression.genes)), as_scores(columns[words])
    wanted = pd.Index([genes] if isinstance(genes, str) else list(genes), dtype=object).unique()
    others = wanted[~wanted.isin(expression.genes)]
    if len(unknown := others[~others.isin(columns.columns)]):
        raise InputError(f"The expression has no gene or per-cell column called {listing(unknown)}.")
    return np.flatnonzero(expression.genes.isin(wanted)), as_scores(columns[others])


def _scaling(expression: Expression, rows: Ints, values: str, notes: list[Note]) -> tuple[Floats | None, Floats, str]:
    """The `factors` and `library` of `Measurements`, and a line that says what the values were taken for."""
    overview = expression.overview
    totals = np.maximum(overview.totals[rows], 1e-9)
    detected = overview.detected[rows]
    has_zeros = detected.min() < len(expression.genes)
    looks_like = expression.looks_like
    if values == "logs" and looks_like != "logs":
        what = "raw counts" if looks_like == "counts" else "expression before logs"
        notes.append(caution("scale", f"The values look like {what}, so a few high cells may decide the result."))
    if values in ("counts", "normalised") and overview.lowest < 0:
        raise InputError(f"The expression has negative values, so it cannot be {values}. Pass values='logs'.")
    taken = looks_like if values == "auto" else values
    is_transcriptome = expression.is_transcriptome
    if taken == "counts" and is_transcriptome:
        factors = expression.size_factors(rows)
        library = np.log(totals)
        text = "The values were taken as counts: each cell was scaled to the median library, and logs were taken."
    else:
        factors = np.ones(len(rows))
        library = np.log1p(detected) if is_transcriptome and has_zeros else np.zeros(len(rows))
        text = "The values were taken as expression that is not yet on a log scale, and logs were taken."
    if taken == "logs":
        return None, library, "values: as they are"
    notes.append(remark("scale", text))
    return factors.astype(np.float32), library, f"values: {taken}, as log(1 + x)"
