"""The checked clone counts, and the choice of the cell types to analyse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ..core import (
    Floats,
    InputError,
    Ints,
    Names,
    Note,
    Record,
    caution,
    check_limit,
    counted,
    input_repr,
    listing,
    remark,
)
from ..io.labels import check_joinable
from .design import Design

MAX_TYPES = 64  # a clade is a 64-bit mask
MAX_CLONES = 10_000_000
MAX_COUNT = 1e30  # counts are kept in single precision


def check_size(clones: int, types: int) -> None:
    check_limit("cell types", types, MAX_TYPES, "Merge related types, or check that the columns are types.")
    check_limit("clones", clones, MAX_CLONES, "Analyse a random sample of them.")


class Column(NamedTuple):
    """The clones that have cells of one type, and how many."""

    rows: Ints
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
    design : Design or None
        The animal, time and condition of each row, if the input says. A clone then has a row for each.

    Examples
    --------
    >>> from qfm_widgets.clinc import read
    >>> read({"clone": ["x", "x", "x", "y"], "type": ["A", "B", "B", "C"]}).types.tolist()
    ['B', 'A', 'C']
    """

    kind = "clinc.counts"
    starts: Ints
    columns: Ints
    cells: NDArray[np.float32]
    types: Names
    clones: Names | None
    notes: tuple[Note, ...] = ()
    receipt: tuple[str, ...] = ()
    colours: Mapping[str, str] = field(default_factory=dict)
    simulated: bool = False
    design: Design | None = None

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

    def of_types(self, types: Sequence[str] | Names) -> sparse.csr_array:
        """The matrix with only these types, in this order."""
        known = self.types.tolist()
        return self.matrix if list(types) == known else self.matrix[:, [known.index(name) for name in types]]

    def names_of(self, rows: Ints) -> Names:
        return np.array([f"row {row + 1}" for row in rows], dtype=object) if self.clones is None else self.clones[rows]

    def labels_of(self, rows: Ints) -> Names:
        """The clones' names, led by the animal's if the experiment has several."""
        if self.design is None or "animal" not in self.design.roles:
            return self.names_of(rows)
        if len(set(self.design.labels[self.design.header("animal")])) == 1:
            return self.names_of(rows)
        return self.design.rows(rows).of_rows("animal") + ": " + self.names_of(rows)

    def with_matrix(self, matrix: sparse.csr_array, **changes: Any) -> "Counts":
        matrix.sort_indices()
        starts = matrix.indptr.astype(np.int32)
        columns = matrix.indices.astype(np.int32)
        return replace(self, starts=starts, columns=columns, cells=matrix.data.astype(np.float32), **changes)

    def rows(self, rows: Ints) -> "Counts":
        clones = None if self.clones is None else self.clones[rows]
        return self.with_matrix(self.matrix[rows], clones=clones, design=self.design and self.design.rows(rows))

    @property
    def animals(self) -> list[str]:
        """Their names, if the input says which animal a clone is from."""
        return list(self.design.groups("animal")) if self.design and "animal" in self.design.roles else []

    def animal_rows(self) -> list[Ints]:
        if self.design and "animal" in self.design.roles:
            return list(self.design.groups("animal").values())
        return [np.arange(len(self))]

    def level(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """A matrix with these rows, scaled so that each type has the same mean in every animal.

        Otherwise two types would covary only because both were sampled deeply in the same animal.
        """
        if len(self.animals) < 2:
            return matrix
        levelled = matrix.copy()
        overall = matrix.sum(axis=0, dtype=float) / len(self)
        row_of_entry = np.repeat(np.arange(len(self)), np.diff(matrix.indptr))
        for rows in self.animal_rows():
            own = matrix[rows].sum(axis=0, dtype=float) / len(rows)
            entries = np.isin(row_of_entry, rows)
            levelled.data[entries] *= (overall / np.where(own > 0, own, 1))[matrix.indices[entries]]
        return levelled

    def levelled(self, types: Sequence[str] | Names) -> sparse.csr_array:
        return self.level(self.of_types(types))

    def thresholded(self, min_reads: float, min_share: float) -> "Counts":
        """Without the entries under `min_reads`, or under `min_share` of their sample. Emptied clones are dropped."""
        if not min_reads and not min_share:
            return self
        sizes = np.diff(self.starts)
        unit = np.repeat(self.design.unit, sizes) if self.design else 0
        sample = unit * len(self.types) + self.columns
        is_low = (self.cells < min_reads) | (self.cells < min_share * np.bincount(sample, self.cells)[sample])
        if not is_low.any():
            return self
        matrix = self.matrix.copy()
        matrix.data[is_low] = 0
        matrix.eliminate_zeros()
        is_emptied = (np.diff(matrix.indptr) == 0) & (sizes > 0)
        if not matrix.nnz:
            raise InputError("No count reaches min_reads and min_share. Lower them.")
        text = (
            f"Set {counted(is_low.sum(), 'count')} under the threshold to zero, "
            f"which left out {counted(is_emptied.sum(), 'clone')}."
        )
        names = self.names_of(np.arange(len(self)))
        kept = self.with_matrix(matrix, clones=names, notes=(*self.notes, remark("threshold", text)))
        return kept.rows(np.flatnonzero(~is_emptied))

    def pooled(self) -> "Counts":
        """With one row for each clone of each animal, and a caution if that adds up times or conditions."""
        if self.design is None:
            return self
        notes = list(self.notes)
        for role, header in self.design.roles.items():
            if role != "animal" and len(labels := self.design.groups(role)) > 1:
                text = f"Pooled {len(labels)} {role}s: {listing(labels)}. Pass by={header!r} to analyse each alone."
                notes.append(caution("pooled", text))
        name, _ = pd.factorize(self.names_of(np.arange(len(self))))
        for number, rows in enumerate(self.animal_rows()):
            name[rows] += number * len(self)
        _, first, clone = np.unique(name, return_index=True, return_inverse=True)
        adding = sparse.csr_array((np.ones(len(self), np.float32), (clone, np.arange(len(self)))))
        return self.rows(first).with_matrix(adding @ self.matrix, notes=tuple(notes))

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
        is_missed = np.zeros(len(types), dtype=bool)
        if len(self.animals) > 1:
            is_missed = np.any([matrix[rows].count_nonzero(axis=0) == 0 for rows in self.animal_rows()], axis=0)
        reasons = {
            "no cells": clones == 0,
            "no cells in one of the animals": is_missed,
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
        n_clones = len(self.pooled()) if self.design else len(self)
        text = f"{counted(n_clones, 'clone')} in {counted(len(self.types), 'type')}"
        return f"{text}; {self.design.summary()}" if self.design else text

    def __repr__(self) -> str:
        return input_repr(super().__repr__(), self.receipt, self.notes)
