"""Saving and loading records as netCDF, and tables as CSV."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from .._registry import __version__
from ..core import InputError, Record
from ..core.result import FORMAT_VERSION
from .entries import as_number

_NEWICK_ENDINGS = (".nwk", ".newick", ".tre", ".tree")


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


@dataclass(frozen=True, eq=False, repr=False)
class SavedWidget(Record):
    """A widget as it stood. `qw.show` opens it again.

    Attributes
    ----------
    result : Record
        The widget's result.
    values : dict
        The settings that the result does not stand for, such as the open tab and the selection.
    """

    kind = "widget"
    result: Record
    values: Mapping[str, Any]

    def summary(self) -> str:
        return self.result.summary()


def save(record: Any, path: str | os.PathLike[str]) -> None:
    """Keep a result, a widget, a fate map or a tree for later. If writing fails, an existing file stays whole.

    Parameters
    ----------
    record : result, widget, FateMap or Tree
        A widget is saved with its result and all its settings, and `qw.show(qw.load(path))` reopens it as it stood.
    path : str or path
        The file is netCDF, usually named ".nc". With the ending ".nwk", ".newick", ".tre" or ".tree", the tree alone
        is written, as Newick text.

    Examples
    --------
    >>> import tempfile
    >>> from qfm_widgets import Tree
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Tree.from_newick("(a:1,b:1):1;"), f"{folder}/tree.nc")
    ...     load(f"{folder}/tree.nc").n_leaves
    2
    """
    if Path(path).suffix.lower() in _NEWICK_ENDINGS:
        write_text(path, _newick(record, path))
        return
    if hasattr(record, "to_record"):
        record = record.to_record()
    if not isinstance(record, Record):
        raise InputError(f"qw.save takes a result or a widget, not a {type(record).__name__}.")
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


def _newick(record: Any, path: str | os.PathLike[str]) -> str:
    for holder in (record, getattr(record, "tree", None), getattr(record, "topology", None)):
        if holder is not None and hasattr(holder, "to_newick"):
            return f"{holder.to_newick()}\n"
    raise InputError(f"{Path(path).name} would be Newick, but a {type(record).__name__} holds no tree. End it in .nc.")


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def load(path: str | os.PathLike[str]) -> Any:
    """Open what `save` wrote, with no refit. Nothing in the file is run or imported.

    Parameters
    ----------
    path : str or path
        A netCDF file from `save`.

    Returns
    -------
    result, FateMap, Tree or SavedWidget
        What was saved. `qw.show` opens its widget; a saved widget's result is its attribute `result`.

    Examples
    --------
    >>> import tempfile
    >>> from qfm_widgets import Tree
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Tree.from_newick("(a:1,b:1):1;"), f"{folder}/tree.nc")
    ...     load(f"{folder}/tree.nc").leaf_names.tolist()
    ['a', 'b']
    """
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
