"""The checked clone counts, and the choice of the cell types to analyse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import InputError, Record, check_limit, listing

MAX_TYPES = 64  # a clade is a 64-bit mask
MAX_CLONES = 10_000_000
MAX_COUNT = 1e30  # counts are kept in single precision


def check_size(clones: int, types: int) -> None:
    check_limit("cell types", types, MAX_TYPES, "Merge related types, or check that the columns are types.")
    check_limit("clones", clones, MAX_CLONES, "Analyse a random sample of them.")


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Record):
    """Cells of each clone in each type, as compressed rows. Types are in falling order of their cells."""

    kind = "clinc.counts"
    starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    cells: NDArray[np.float32]
    types: NDArray[np.object_]
    clones: NDArray[np.object_] | None  # None if the rows have no names
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, matrix: Any, types: Sequence[str], clones: Any = None, notes: Sequence[str] = ()) -> "Counts":
        """From a clones x types matrix. The fixed order of types frees results from that of the input."""
        check_size(*matrix.shape)
        by_type = sparse.csc_array(matrix)
        bad = np.flatnonzero(~((by_type.data >= 0) & (by_type.data <= MAX_COUNT)))
        if len(bad):
            row, name = by_type.indices[bad[0]], types[np.searchsorted(by_type.indptr, bad[0], side="right") - 1]
            raise InputError(
                f"counts, row {row + 1}, column {name!r}: {by_type.data[bad[0]]:g} is not a number of cells."
            )
        by_type = by_type.astype(np.float32, copy=False)
        totals = [part.sum(dtype=float) for part in np.split(by_type.data, by_type.indptr[1:-1])]
        order = sorted(range(len(types)), key=lambda column: (-totals[column], types[column]))
        rows = by_type[:, order].tocsr()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        starts, columns = (array.astype(np.int32, copy=False) for array in (rows.indptr, rows.indices))
        return cls(starts, columns, rows.data, np.array(types, dtype=object)[order], clones, tuple(notes))

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array((self.cells, self.columns, self.starts), shape=(len(self), len(self.types)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def of_types(self, types: Sequence[str] | NDArray[np.object_]) -> sparse.csr_array:
        """The matrix with only these types, in this order."""
        known = self.types.tolist()
        return self.matrix if list(types) == known else self.matrix[:, [known.index(name) for name in types]]

    def names_of(self, rows: NDArray[np.intp]) -> NDArray[np.object_]:
        return np.array([f"row {row + 1}" for row in rows], dtype=object) if self.clones is None else self.clones[rows]

    def usable_types(self, include: Sequence[str] | None, min_shared: int) -> tuple[list[str], list[str]]:
        """The types that can be placed in a tree, and a note for each reason to leave some out."""
        unknown = [name for name in include or () if name not in self.types]
        if unknown:
            raise InputError(f"include holds {listing(unknown)}. The types are {listing(self.types, 12)}.")
        types = np.array([name for name in self.types if include is None or name in include], dtype=object)
        matrix = self.of_types(types)
        clones = matrix.count_nonzero(axis=0)
        constant = clones == len(self)
        if constant.any():
            constant &= matrix.max(axis=0).toarray().ravel() == matrix.min(axis=0).toarray().ravel()
        varying = matrix[:, ~constant] if constant.any() else matrix
        shared = np.zeros(len(types), dtype=int)
        lone = varying.indices[varying.indptr[:-1][np.diff(varying.indptr) == 1]]
        shared[~constant] = clones[~constant] - np.bincount(lone, minlength=varying.shape[1])
        reasons = {
            "no cells": clones == 0,
            "the same count in every clone": constant,
            "no clone shared with another type": shared == 0,
            f"fewer than {min_shared:,} clones shared with other types": shared < min_shared,
        }
        kept, notes = np.ones(len(types), dtype=bool), []
        for reason, applies in reasons.items():
            if (applies & kept).any():
                notes.append(f"Left out, with {reason}: {listing(types[applies & kept], MAX_TYPES)}.")
            kept &= ~applies
        if kept.sum() < 3:
            raise InputError(" ".join([f"CLiNC needs at least three cell types, and has {kept.sum()}.", *notes]))
        return types[kept].tolist(), notes

    def summary(self) -> str:
        return f"{len(self):,} clones in {len(self.types)} types"
