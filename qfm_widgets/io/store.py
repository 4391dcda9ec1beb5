"""Saving and loading records as netCDF, and tables as CSV."""

import hashlib
import io
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from .._registry import __version__
from ..core import InputError, Record
from ..core.result import FORMAT_VERSION
from .bundle import bundled, unbundled
from .entries import as_number

_NEWICK_ENDINGS = (".nwk", ".newick", ".tre", ".tree")
# It stands near the start of a file and at its end, so that damage to one place cannot hide that there is a checksum.
_CHECKED = b"qfm-widgets file, ends in its SHA-256: "


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file whole or not at all. An error names `path`, and leaves an old file as it was."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be written: its folder does not exist.")
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch(target.stat().st_mode if target.exists() else 0o666)
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    write_bytes(path, text.encode())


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
    else:
        write_bytes(path, saved_bytes(record))


def saved_bytes(record: Any) -> bytes:
    """The content of a saved file: netCDF, and then its checksum."""
    if hasattr(record, "to_record"):
        record = record.to_record()
    if not isinstance(record, Record):
        raise InputError(f"qw.save takes a result or a widget, not a {type(record).__name__}.")
    tree = bundled(record.to_datatree())
    tree.attrs = {
        "qfm_checked": _CHECKED.decode(),
        "qfm_format": FORMAT_VERSION,
        "qfm_version": __version__,
        **tree.attrs,
    }
    encoding = {
        node.path: {
            name: {"zlib": True, "complevel": 1}
            for name, array in node.data_vars.items()
            if array.size > 1000 and array.dtype.kind in "iuf"
        }
        for node in tree.subtree
    }
    # In memory, since HDF5 can crash the interpreter when a write to disk fails.
    content = bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding))
    return content + _checksum(content)


def _checksum(content: bytes | memoryview) -> bytes:
    return _CHECKED + hashlib.sha256(content).hexdigest().encode()


def _is_damaged(content: bytes) -> bool:
    """HDF5 may return wrong numbers from a damaged file, or never return, so this comes first."""
    if _CHECKED not in content:  # format 1 has no checksum
        return False
    length = len(_checksum(b""))
    return content[-length:] != _checksum(memoryview(content)[:-length])


def _newick(record: Any, path: str | os.PathLike[str]) -> str:
    for holder in (record, getattr(record, "tree", None), getattr(record, "topology", None)):
        if holder is not None and hasattr(holder, "to_newick"):
            return f"{holder.to_newick()}\n"
    raise InputError(f"{Path(path).name} would be Newick, but a {type(record).__name__} holds no tree. End it in .nc.")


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
    content = path.read_bytes()
    if _is_damaged(content):
        raise InputError(damaged)
    try:
        with xr.open_datatree(
            io.BytesIO(content), engine="h5netcdf", decode_times=False, decode_timedelta=False
        ) as opened:
            # Group by group: DataTree.load can leave a variable unread, as it does CLiNC's.
            tree = xr.DataTree.from_dict({node.path: node.to_dataset(inherit=False).load() for node in opened.subtree})
        if tree.attrs["qfm_format"] > FORMAT_VERSION:
            raise InputError(f"It was saved by qfm-widgets {tree.attrs['qfm_version']}. Upgrade to open it.")
        return Record.from_datatree(unbundled(tree), tree.attrs["qfm_format"])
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
