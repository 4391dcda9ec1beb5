"""The one table reader: files, frames and xarray objects become a `Table`."""

import copy
import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, check_choice, check_count, counted, listing
from . import nexus, rfiles, workbook
from .delimited import SEPARATORS, read_delimited
from .entries import as_name
from .files import decode, read_bytes, suffix_of
from .layout import find_table
from .margins import with_one_index, without_total_rows
from .receipt import Receipt
from .table import Table

# A path, a pandas or polars frame, a pandas Series, an xarray object, a dict of columns, or a Table.
TableLike: TypeAlias = Any


def read_table(
    source: TableLike,
    *,
    label: str = "table",
    header: bool = True,
    header_row: int | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    units: Mapping[str, str] | None = None,
    missing: str | int | Iterable[str | int] = (),
    keep: str | int | Iterable[str | int] = (),
) -> Table:
    """Say how a file that could mean two things is to be read. Every analysis accepts what this returns.

    Parameters
    ----------
    source : path, data frame, xarray object or dict of columns
        A text table, a workbook, a parquet file, one of R's files or a NEXUS matrix; or a table in memory.
    label : str
        What messages call a table that is not a file.
    header : bool
        False if the file has no header. Every row is then data, and the columns are "1", "2", and so on.
    header_row : int, optional
        The file's row that holds the header, counted from 1. The rows above it are set aside.
    sheet : str or int, optional
        The worksheet of a workbook, or the name of an object in an R file.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The encoding of a text file, such as "shift_jis". UTF-8, UTF-16 and Windows-1252 need not be named.
    units : dict, optional
        The unit of a column, by header, in place of what the header says: "weeks", "x1000", "h:mm", or "" for none.
    missing : str or list of str
        Further entries that mean "no value", such as a code for cells without a clone.
    keep : str or list of str
        Names of real clones or cell types that look like placeholders, such as "NA".

    Returns
    -------
    Table
        The cells, not yet interpreted. Its repr shows the columns and what was set aside.

    Examples
    --------
    >>> read_table({"Age": [1, 2]}, units={"Age": "weeks"}).times("Age", "day").tolist()
    [7.0, 14.0]
    """
    check_choice("decimal", decimal, [None, ".", ","])
    if header_row is not None:
        header_row = check_count("header_row", header_row, 1)
    if isinstance(source, Table):  # each analysis writes a receipt of its own
        return replace(source, log=copy.deepcopy(source.log))
    if isinstance(source, str | os.PathLike):
        table = _from_file(Path(source).expanduser(), header, header_row, sheet, encoding)
    else:
        table = Table(_from_memory(source, label), label)
    table = replace(table, decimal=decimal, missing=_as_names(missing), keep=_as_names(keep))
    if table.frame.empty:
        raise table.error("the table has no rows of data.")
    if header:
        table = with_one_index(table)
        _check_headers(table)
        table = without_total_rows(table)
    table.log.form.insert(0, f"{counted(len(table), 'row')} of {counted(len(table.columns), 'column')}")
    if table.missing:
        table.log.explain(f"{listing(table.missing)} as no value")
    return replace(table, units={str(table.find(given=name)): unit for name, unit in (units or {}).items()})


def _as_names(values: str | int | Iterable[str | int]) -> tuple[str, ...]:
    return tuple(map(as_name, [values] if isinstance(values, str | int | float) else values))


def _from_file(
    path: Path, header: bool, header_row: int | None, sheet: str | int | None, encoding: str | None
) -> Table:
    suffix = suffix_of(path)
    log = Receipt()
    separator = None
    na_is_blank = False
    try:
        if suffix in (".parquet", ".pq"):
            return Table(_from_memory(pd.read_parquet(io.BytesIO(read_bytes(path))), path.name), path.name)
        if suffix in rfiles.SUFFIXES:
            found, name = rfiles.read_r_table(path, sheet)
            return Table(_from_memory(found, path.name), path.name, log=Receipt([f"the R object {name!r}"]))
        if suffix in nexus.SUFFIXES:
            matrix = nexus.read_matrix(decode(read_bytes(path), path.name, encoding), path.name)
            return Table(_from_memory(matrix, path.name), path.name, log=Receipt(["a NEXUS matrix"]))
        if suffix in (".pkl", ".pickle"):
            raise InputError(
                f"{path.name} is a pickle, which can run code when opened. Load it yourself and pass that."
            )
        if suffix in workbook.SUFFIXES:
            grid, description = workbook.read_worksheet(read_bytes(path), sheet, path.name)
            log.form.append(description)
        else:
            grid, separator, encoding, na_is_blank = read_delimited(path, encoding)
            log.form += [f"separated by {SEPARATORS[separator]}", encoding]
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path.name} cannot be read as a table: {' '.join(str(error).split())}") from error
    grid.index = pd.RangeIndex(1, len(grid) + 1)
    if header:
        return Table(find_table(grid, header_row, path.name, log), path.name, separator, na_is_blank, log=log)
    grid.columns = pd.Index([str(number + 1) for number in range(grid.shape[1])])
    log.form.append("no header")
    return Table(grid, path.name, separator, na_is_blank, log=log)


def _from_memory(source: Any, label: str) -> pd.DataFrame:
    frame = _as_frame(source, label).copy(deep=False)
    frame.columns = pd.Index(_flat_headers(frame.columns), dtype=object)
    # An unnamed index of integers is what sorting and filtering leave behind; any other holds names.
    names = [name for name in frame.index.names if name is not None]
    if not set(names) & set(frame.columns) and (names or not pd.api.types.is_integer_dtype(frame.index)):
        frame = frame.reset_index(names=[as_name(name or "") for name in frame.index.names], allow_duplicates=True)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def _as_frame(source: Any, label: str) -> pd.DataFrame:
    if isinstance(source, xr.DataArray):
        source = source.to_pandas() if source.ndim <= 2 else source.to_series()
    elif isinstance(source, xr.Dataset):
        source = source.to_dataframe()
    elif type(source).__module__.startswith("polars"):
        source = source.to_pandas()
    elif isinstance(source, dict):
        has_columns = all(isinstance(value, list | tuple) or np.ndim(value) for value in source.values())
        if has_columns and len({len(value) for value in source.values()}) > 1:
            raise InputError(f"{label}: the columns {listing(source)} differ in length.")
        source = pd.DataFrame(source) if has_columns else pd.Series(source).rename(index=as_name)
    if isinstance(source, pd.Series):
        source = source.to_frame("value" if source.name is None else source.name)
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"{label} must be a path, a data frame or an xarray object, not {type(source).__name__}.")
    return source


def _flat_headers(columns: pd.Index) -> list[str]:
    """Of several levels of headers, the last that is filled in, or all of them where that is not enough."""
    if not isinstance(columns, pd.MultiIndex):
        return [as_name(name) for name in columns]
    levels = [[as_name(part) for part in parts if part != ""] or [""] for parts in columns]
    last = [parts[-1] for parts in levels]
    return last if len(set(last)) == len(last) else [" ".join(parts) for parts in levels]


def _check_headers(table: Table) -> None:
    unnamed = [j for j, name in enumerate(table.columns) if name == "" and j > 0]
    if unnamed:
        row = int((table.frame.iloc[:, unnamed[0]] != "").to_numpy(dtype=bool).argmax())
        raise table.error(f"column {unnamed[0] + 1} has a value but no header. Name or delete it.", row=row)
    repeated = table.frame.columns[table.frame.columns.duplicated()]
    if len(repeated):
        raise table.error(f"the header {listing(repeated.unique())} appears more than once. Rename one.")
    table.check_for_dates(table.columns, "header")
