"""AnnData, recognised by its shape so that the package need not import it."""

import os
from pathlib import Path
from typing import Any

from ..core import InputError, listing


def as_anndata(source: Any) -> Any | None:
    """`source` as an AnnData or TreeData if it is one, or an .h5ad or .h5td path; otherwise None."""
    if hasattr(source, "obs") and hasattr(source, "obsm"):
        return source
    suffix = Path(source).suffix.lower() if isinstance(source, str | os.PathLike) else ""
    if suffix not in (".h5ad", ".h5td"):
        return None
    try:
        if suffix == ".h5td":
            from treedata import read_h5td as read
        else:
            from anndata import read_h5ad as read
        return read(source)
    except ImportError as error:
        raise InputError(f"Reading {suffix} files needs the extra 'scverse' of qfm-widgets.") from error
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error}") from error


def slot(adata: Any, part: str, key: str) -> Any:
    """`adata.<part>[key]`, or an error that lists the keys there are."""
    holder = getattr(adata, part, {})
    if key not in holder:
        raise InputError(f"The AnnData has no {part}[{key!r}]. Its {part} holds {listing(holder.keys(), 10)}.")
    return holder[key]
