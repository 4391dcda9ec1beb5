"""AnnData, recognised by its shape so that the package need not import it."""

import os
import re
from pathlib import Path
from typing import Any

from ..core import InputError, listing
from ..core.errors import missing_extra
from .entries import as_name

_SUFFIXES = (".h5ad", ".h5td", ".zarr")


def as_anndata(source: Any) -> Any | None:
    """`source` as an AnnData or TreeData if it is one, or an .h5ad, .h5td or .zarr path; otherwise None."""
    if hasattr(source, "obs") and hasattr(source, "obsm"):
        return source
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() not in _SUFFIXES:
        return None
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source} cannot be read: there is no such file.")
    try:
        return _read(path)
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name in ("anndata", "treedata"):
            raise missing_extra(f"Reading {path.suffix} files", "scverse") from error
        raise InputError(
            f"anndata is installed, but cannot be loaded ({error}). Upgrade anndata and treedata."
        ) from error
    except Exception as error:  # h5py, zarr and anndata each have their own errors for a damaged file
        raise InputError(f"{source} cannot be read: {error}") from error


def _read(path: Path) -> Any:
    """A file's content, not its name, tells a TreeData from an AnnData."""
    import anndata
    import h5py

    is_zarr = path.suffix.lower() == ".zarr"
    if is_zarr:
        has_trees = (path / "obst").exists()
    else:
        with h5py.File(path) as file:
            has_trees = "obst" in file or "raw.treedata" in file
    if not has_trees:
        return anndata.read_zarr(path) if is_zarr else anndata.read_h5ad(path)
    import treedata

    return treedata.read_zarr(path) if is_zarr else treedata.read_h5td(path)


def slot(adata: Any, part: str, key: str) -> Any:
    """`adata.<part>[key]`, or an error that lists the keys there are."""
    holder = getattr(adata, part, {})
    if key not in holder:
        raise InputError(f"The AnnData has no {part}[{key!r}]. Its {part} holds {listing(holder.keys(), 10)}.")
    return holder[key]


def colours_of(adata: Any, key: str | None) -> dict[str, str]:
    """The colour that scanpy gave each category of `obs[key]`, as "#rrggbb" or a name. Empty if they do not match."""
    if adata is None or key not in adata.obs or adata.obs[key].dtype.name != "category":
        return {}
    categories = adata.obs[key].cat.categories
    colours = [as_name(colour) for colour in adata.uns.get(f"{key}_colors", [])]
    # They go into charts and pages, so nothing but a colour may pass.
    if len(colours) != len(categories) or not all(re.fullmatch(r"#[0-9a-fA-F]{3,8}|[a-z]{3,}", c) for c in colours):
        return {}
    return {as_name(name): c[:7] if c.startswith("#") else c for name, c in zip(categories, colours, strict=True)}
