"""Which cells descend from one founder."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core import Bools, InputError, Ints, Names, Note, counted, listing, natural_order, remark
from ..io.entries import as_name, header_key
from .barcodes import Barcodes

ONLY_CLONE = "all"

_HEADERS = ("clone", "lineagegrp", "lineagegroup", "tumor", "tumour")
_NO_CLONE = ("", "nan", "na", "none", "unassigned", "-1")


def clone_of_cells(data: Barcodes, clone: str | bool | None) -> tuple[Names, list[Note]]:
    """Each cell's clone, "" if it has none. `clone` names a column; None looks for one, and False asks for none."""
    one_clone = np.full(len(data.cell_names), ONLY_CLONE, dtype=object)
    if clone is False:
        return one_clone, []
    column = _column(data, clone)
    if column is None:
        groups = _linked_by_sites(data.barcodes.to_numpy() >= 0)
        if groups.max() < 1:
            return one_clone, []
        text = f"The cells fall into {groups.max() + 1:,} groups with no site in common; each was taken as a clone."
        return np.array([f"clone{group + 1}" for group in groups.clip(0)], dtype=object), [remark("clones", text)]

    codes, values = pd.factorize(data.cells[column].to_numpy(), use_na_sentinel=False)
    labels = [as_name(value) for value in values.tolist()]
    names = np.array(["" if label.casefold() in _NO_CLONE else label for label in labels], dtype=object)[codes]
    count = len(set(names) - {""})
    if count == 0 or (count == len(names) and clone is None):
        if clone is not None:
            raise InputError(f"The column {column!r} names no clone. Pass clone=False for one tree of all the cells.")
        return one_clone, []
    notes = []
    if count > 1 and clone is None:
        text = f"Each of the {count:,} clones in the column {column!r} has its own tree; clone=False builds one."
        notes.append(remark("clones", text))
    if len(lost := data.cell_names[names == ""]):
        notes.append(remark("left_out", f"Left out {counted(len(lost), 'cell')} with no clone: {listing(lost, 3)}."))
    return names, notes


def numbered(clone_names: Names) -> tuple[Ints, Names]:
    """Each cell's clone as a position among the distinct names, and those names in their natural order."""
    names = np.array(natural_order(set(clone_names)), dtype=object)
    return pd.Index(names, dtype=object).get_indexer(pd.Index(clone_names, dtype=object)), names


def _column(data: Barcodes, clone: str | bool | None) -> str | None:
    columns = [str(name) for name in data.cells]
    if clone in columns:
        return str(clone)
    wanted = [header_key(clone)] if isinstance(clone, str) else _HEADERS
    found = [name for key in wanted for name in columns if header_key(name) == key]
    if clone is not None and not found:
        known = f"The per-cell columns are {listing(columns)}" if columns else "The barcodes have no per-cell columns"
        raise InputError(f"clone={clone!r} names no per-cell column. {known}; more can come in a table, as cells=.")
    return found[0] if found else None


def _linked_by_sites(read: Bools) -> Ints:
    """From (cell, site): the groups of cells that shared sites link, largest first; -1 for a cell with no site."""
    has_any = read.any(axis=1)
    if read[has_any].all(axis=0).any():
        return np.where(has_any, 0, -1)
    first_site = read.argmax(axis=1)
    cell, site = np.nonzero(read)
    pairs = coo_array((np.ones(len(cell), bool), (first_site[cell], site)), shape=(read.shape[1],) * 2)
    component = connected_components(pairs, directed=False)[1][first_site]
    by_size = np.argsort(-np.bincount(component[has_any], minlength=read.shape[1]), kind="stable")
    return np.where(has_any, np.argsort(by_size)[component], -1)
