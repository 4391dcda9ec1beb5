"""What was measured in each cell, looked up by name: genes, per-cell columns and embeddings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core import Floats
from .annotated import colours_of
from .expression import Expression, read_expression

_USUAL_EMBEDDINGS = ("X_umap", "spatial", "X_spatial", "X_tsne")
_MOST_DIMENSIONS = 3
_EXTRACT = {"cells", "columns", "units", "colours", "embeddings"}


@dataclass(frozen=True, eq=False)
class CellData:
    expression: Expression
    embeddings: Mapping[str, Floats]  # each (cell, 2); the most usual comes first
    units: Mapping[str, str] = field(default_factory=dict)  # by column
    colours: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column, then by category

    @classmethod
    def of(cls, source: Any) -> "CellData":
        """From whatever `read_expression` takes, or from what `extract` returned."""
        if isinstance(source, CellData):
            return source
        if isinstance(source, Mapping) and source.keys() == _EXTRACT:
            columns = pd.DataFrame(source["columns"], pd.Index(source["cells"], dtype=object))
            expression = Expression(columns.index, pd.Index([]), np.empty((len(columns), 0)), columns, None, False)
            return cls(expression, source["embeddings"], source["units"], source["colours"])
        expression = read_expression(source)
        adata = expression.adata
        unit = "" if expression.usual_factors is None else "log(1 + x)"
        if unit and expression.looks_like == "counts":
            unit = "log(1 + scaled counts)"
        colours = {str(name): colours_of(adata, name) for name in expression.columns}
        return cls(expression, _embeddings(adata), dict.fromkeys(expression.genes, unit), colours)

    @property
    def names(self) -> list[str]:
        return [*map(str, self.expression.columns), *self.expression.genes]

    def values(self, name: str) -> pd.Series:
        """A gene or a column, in the order of `expression.cells`."""
        expression = self.expression
        if name not in expression.genes:
            return expression.columns.rename(columns=str)[name]
        block = expression.logged(expression.genes.get_indexer([name]))
        return pd.Series((block.toarray() if sparse.issparse(block) else block)[:, 0], expression.cells)

    def extract(self, names: Iterable[str], embedding: str) -> dict[str, Any]:
        """A few genes or columns and one embedding, in a form that a saved file can hold."""
        kept = set(self.names).intersection(names)
        return {
            "cells": self.expression.cells.to_numpy(),
            "columns": {name: _plain(self.values(name)) for name in sorted(kept)},
            "units": {name: self.units[name] for name in kept & self.units.keys()},
            "colours": {name: self.colours[name] for name in kept & self.colours.keys()},
            "embeddings": {embedding: self.embeddings[embedding]} if embedding else {},
        }


def is_measure(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _plain(values: pd.Series) -> np.ndarray:
    if is_measure(values):
        return values.to_numpy(dtype=np.float32, na_value=np.nan)
    return values.astype(object).where(values.notna(), "").astype(str).to_numpy(dtype=object)


def _embeddings(adata: Any) -> dict[str, Floats]:
    """The arrays in `obsm` that hold coordinates: those of few columns, and the first two of any named X_."""
    found = {}
    for name, array in (adata.obsm if adata is not None else {}).items():
        if sparse.issparse(array) or array.ndim != 2 or array.shape[1] < 2 or name == "characters":
            continue
        corner = np.asarray(array.iloc[:, :2] if isinstance(array, pd.DataFrame) else array[:, :2])
        is_position = array.shape[1] <= _MOST_DIMENSIONS and corner.dtype.kind in "iuf"
        if is_position or (name.startswith("X_") and corner.dtype.kind == "f"):
            found[name] = corner.astype(float)
    return {name: found[name] for name in (*_USUAL_EMBEDDINGS, *found) if name in found}
