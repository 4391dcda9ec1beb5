"""Saving and loading records as netCDF, and tables as CSV."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from .._registry import __version__
from ..core import InputError, Record
from ..core.result import FORMAT_VERSION
from .entries import as_number


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch file that replaces `path` only if the block ends well."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be written: its folder does not exist.")
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch(target.stat().st_mode if target.exists() else 0o666)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def save(record: Record, path: str | os.PathLike[str]) -> None:
    """Save a result, a fate map or a tree as netCDF. If writing fails, an existing file stays whole."""
    if not isinstance(record, Record):
        raise InputError(f"qw.save takes a result, not a {type(record).__name__}. For a widget, pass its .result.")
    tree = record.to_datatree()
    tree.attrs |= {"qfm_format": FORMAT_VERSION, "qfm_version": __version__}
    encoding = {
        node.path: {
            name: {"zlib": True, "complevel": 1}
            for name, array in node.data_vars.items()
            if array.size > 1000 and array.dtype.kind in "iuf"
        }
        for node in tree.subtree
    }
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf", encoding=encoding)


def load(path: str | os.PathLike[str]) -> Any:
    """Open what `save` wrote. Nothing in the file is run or imported."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    damaged = f"{path.name} is cut off, damaged or not a saved qfm-widgets result. Copy or save it again."
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False, decode_timedelta=False) as opened:
            tree = opened.load()
        if tree.attrs["qfm_format"] > FORMAT_VERSION:
            raise InputError(f"It was saved by qfm-widgets {tree.attrs['qfm_version']}. Upgrade to open it.")
        return Record.from_datatree(tree, tree.attrs["qfm_format"])
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(damaged) from error


def csv_text(frame: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula is guarded by an apostrophe."""

    def guarded(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky and as_number(str(value), ".") is None else value

    text_columns = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    safe = frame.copy()
    for name in text_columns:
        safe[name] = frame[name].astype(object).map(guarded)
    return str(safe.rename(columns=guarded).to_csv(index=False, lineterminator="\n"))
