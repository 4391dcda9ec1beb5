"""The checked clone counts, and the choice of the cell types to analyse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import Floats, InputError, Note, Record, check_limit, counted, input_repr, listing, remark
from ..io.labels import check_joinable

MAX_TYPES = 64  # a clade is a 64-bit mask
MAX_CLONES = 10_000_000
MAX_COUNT = 1e30  # counts are kept in single precision


def check_size(clones: int, types: int) -> None:
    check_limit("cell types", types, MAX_TYPES, "Merge related types, or check that the columns are types.")
    check_limit("clones", clones, MAX_CLONES, "Analyse a random sample of them.")


class Column(NamedTuple):
    """The clones that have cells of one type, and how many."""

    rows: NDArray[np.int32]
    cells: NDArray[np.float32]

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "Column":
        rows = np.flatnonzero(values)
        cells = values[rows].astype(float)
        if (bad := ~((cells >= 1 / MAX_COUNT) & (cells <= MAX_COUNT))).any():
            raise InputError(
                f"counts, row {rows[bad][0] + 1}, column {name!r}: {cells[bad][0]:g} is not a number of cells."
            )
        return cls(rows.astype(np.int32), cells.astype(np.float32))

    def dense(self, n_clones: int) -> Floats:
        """The cells of each of the first clones."""
        values = np.zeros(n_clones)
        first = self.rows < n_clones
        values[self.rows[first]] = self.cells[first]
        return values


def by_column(matrix: Any, types: Sequence[str]) -> dict[str, Column]:
    """The columns of a dense or sparse (clone, type) matrix."""
    check_size(*matrix.shape)
    columns = (row.toarray() for row in sparse.csr_array(matrix.T)) if sparse.issparse(matrix) else np.asarray(matrix).T
    return {name: Column.of(name, values) for name, values in zip(types, columns, strict=True)}


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Record):
    """How many cells of each type each clone has: what `read` returns, and `infer` takes as it is.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        The cells, by clone and type. `starts`, `columns` and `cells` are its compressed rows.
    types : array of str
        In falling order of their cells.
    clones : array of str or None
        None if the rows have no names.
    notes, receipt : tuple of str
        What was left out, and what was taken from the input.
    colours : dict
        Each type's colour, if the input is an AnnData that has them.

    Examples
    --------
    >>> from qfm_widgets.clinc import read
    >>> read({"clone": ["x", "x", "x", "y"], "type": ["A", "B", "B", "C"]}).types.tolist()
    ['B', 'A', 'C']
    """

    kind = "clinc.counts"
    starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    cells: NDArray[np.float32]
    types: NDArray[np.object_]
    clones: NDArray[np.object_] | None
    notes: tuple[Note, ...] = ()
    receipt: tuple[str, ...] = ()
    colours: Mapping[str, str] = field(default_factory=dict)
    simulated: bool = False

    @classmethod
    def of(
        cls, by_type: Mapping[str, Column], n_clones: int, clones: Any = None, notes: Sequence[Note] = ()
    ) -> "Counts":
        """From each type's column. The fixed order of types frees results from that of the input."""
        types = sorted(by_type, key=lambda name: (-by_type[name].cells.sum(dtype=float), name))
        sizes = np.zeros(n_clones + 1, dtype=np.int32)
        for rows, _ in by_type.values():
            sizes[rows + 1] += 1
        starts = np.cumsum(sizes, dtype=np.int32)
        # SciPy's conversions would hold four copies of the counts at once.
        columns = np.empty(starts[-1], np.int32)
        cells = np.empty(starts[-1], np.float32)
        free = starts.copy()  # the next place in each row
        for number, name in enumerate(types):
            rows, values = by_type[name]
            columns[free[rows]] = number
            cells[free[rows]] = values
            free[rows] += 1
        return cls(starts, columns, cells, np.array(types, dtype=object), clones, tuple(notes))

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

    def usable_types(self, include: Sequence[str] | None, min_shared: int) -> tuple[list[str], list[Note]]:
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
        kept = np.ones(len(types), dtype=bool)
        notes = []
        for reason, applies in reasons.items():
            if (applies & kept).any():
                notes.append(
                    remark("left_out", f"Left out, with {reason}: {listing(types[applies & kept], MAX_TYPES)}.")
                )
            kept &= ~applies
        if kept.sum() < 3:
            raise InputError(" ".join([f"CLiNC needs at least three cell types, and has {kept.sum()}.", *notes]))
        check_joinable(types[kept])
        return types[kept].tolist(), notes

    def summary(self) -> str:
        return f"{counted(len(self), 'clone')} in {counted(len(self.types), 'type')}"

    def __repr__(self) -> str:
        return input_repr(super().__repr__(), self.receipt, self.notes)
