"""R's own files: .rds holds one object, .rda and .RData several by name."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ..core import InputError, listing
from .files import read_bytes, suffix_of

SUFFIXES = (".rds", ".rda", ".rdata")


def read_objects(path: Path) -> dict[str, Any]:
    """The objects in a file by name. That of an .rds file takes the file's name."""
    import rdata  # slow to import

    content = read_bytes(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # on R classes that it reads as their base class
            parsed = rdata.parser.parse_data(content, extension=".rds" if suffix_of(path) == ".rds" else ".rda")
            found = rdata.conversion.convert(parsed)
    except Exception as error:  # the parser has no error class of its own
        raise InputError(f"{path} cannot be read as an RData file: {error}") from error
    return {path.stem: found} if suffix_of(path) == ".rds" else {str(name): value for name, value in found.items()}


def read_r_tables(path: Path) -> dict[str, pd.DataFrame | xr.DataArray]:
    """Every data frame and matrix, by name. One inside a list is called "list$item"."""
    return dict(_tables_in(read_objects(path)))


def read_r_table(path: Path, name: str | int | None) -> tuple[pd.DataFrame | xr.DataArray, str]:
    """The named data frame or matrix, or the only one, and its name."""
    tables = read_r_tables(path)
    if not tables:
        raise InputError(f"{path.name} holds no data frame, and no matrix with names. Save one with saveRDS.")
    if name is None and len(tables) == 1:
        name = next(iter(tables))
    if name not in tables:
        raise InputError(
            f"{path.name} holds the tables {listing(tables, 12)}. Pick one with qw.read_table(path, sheet=...)."
        )
    return tables[str(name)], str(name)


def _tables_in(objects: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, pd.DataFrame | xr.DataArray]]:
    for name, value in objects.items():
        if isinstance(value, dict):
            yield from _tables_in(value, f"{prefix}{name}$")
        elif isinstance(value, pd.DataFrame | xr.DataArray):
            yield f"{prefix}{name}", _with_row_names(value)


def _with_row_names(table: pd.DataFrame | xr.DataArray) -> pd.DataFrame | xr.DataArray:
    """A matrix's row names as a data frame's, and not as a column called "dim_0"."""
    if isinstance(table, xr.DataArray) and table.dims == ("dim_0", "dim_1"):
        return pd.DataFrame(table.to_pandas()).rename_axis(index=None, columns=None)
    return table
