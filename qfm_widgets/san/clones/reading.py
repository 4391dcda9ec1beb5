"""Read and check a table of counted clones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from ...core import (
    Floats,
    Ints,
    Note,
    Record,
    check_count,
    check_limit,
    counted,
    input_repr,
    is_simulated,
    listing,
    natural_order,
    remark,
)
from ...io import Table, TableLike, check_roles, read_table
from ..model import MAX_DAY

MAX_CLONES = 5_000_000
MAX_CLONE_SIZE = 100_000
MAX_COUNTED_DAYS = 100
_COMMON = 5  # clones of the smallest size, for it to be taken as the least that was scored

_SPELLINGS = {
    "day": ("days", "time", "timepoint", "age", "chase"),
    "cells": ("cell_count", "n_cells", "size", "clone_size", "total_cells", "basal_cells"),
    "clones": ("n_clones", "number_of_clones", "frequency"),
    "group": ("condition", "genotype"),
}
_READS = ("reads", "read_count", "nreads", "count", "counts")


@dataclass(frozen=True, eq=False, repr=False)
class Clones(Record):
    """How many cells did each surviving clone have?

    Attributes
    ----------
    counts : xarray.Dataset
        By `entry`, in order of day and size: `day`, `cells`, and how many `clones` had that size on that day.
    notes : tuple of Note
        What was done to the input.
    simulated : bool
        Whether the table came from a simulator.
    receipt : tuple of str
        How each column was read.

    Examples
    --------
    >>> read_clones({"day": [7, 7, 30], "cells": [2, 2, 9]}).counts.clones.values.tolist()
    [2, 1]
    """

    kind = "san.clones"

    counts: xr.Dataset
    notes: tuple[Note, ...] = ()
    simulated: bool = False
    receipt: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return input_repr(super().__repr__(), self.receipt, self.notes)

    @cached_property
    def days(self) -> Floats:
        return np.unique(self.counts.day)

    @property
    def last_day(self) -> float:
        return float(self.days[-1])

    def on(self, day: float) -> tuple[Ints, Ints]:
        """The sizes that were seen on a day, and how many clones had each."""
        rows = self.counts.day.to_numpy() == day
        return self.counts.cells.to_numpy()[rows], self.counts.clones.to_numpy()[rows]

    def least_scored(self, given: int | None) -> tuple[int, list[Note]]:
        """The least size that counts, with a note if it leaves clones out or was not given."""
        cells = self.counts.cells.to_numpy()
        clones = self.counts.clones.to_numpy()
        if given is not None:
            least = check_count("least_size", given, 1, min(cells.max(), 500))
            if small := clones[cells < least].sum():
                return least, [remark("left_out", f"Left out {counted(small, 'clone')} of under {least} cells.")]
            return least, []
        least = int(cells.min())
        if least == 1 or least > 500 or clones[cells == least].sum() < _COMMON:
            return 1, []
        text = f"No clone has under {least} cells, so smaller ones are taken as not scored. Otherwise set least_size=1."
        return least, [remark("least_size", text)]

    def summary(self) -> str:
        return f"{counted(self.counts.clones.sum().item(), 'clone')} counted on {counted(len(self.days), 'day')}"


def holds_clones(table: Table, columns: dict[str, str] | None) -> bool:
    """Whether a table has counts of cells and no reads."""
    columns = columns or {}
    has_reads = "reads" in columns or table.find(*_READS) is not None
    return not has_reads and table.find("cells", *_SPELLINGS["cells"], given=columns.get("cells")) is not None


def read_clones(clones: TableLike, *, group: str | None = None, columns: dict[str, str] | None = None) -> Clones:
    """Are these counts of cells in clones fit to be analysed?

    Parameters
    ----------
    clones : path or table
        A row for each surviving clone: `day` since labelling, and `cells`. Times may carry a unit, as in "12 weeks".
        With a column `clones`, a row stands for so many clones.
    group : str, optional
        Which of the groups in the column `group` to read.
    columns : dict, optional
        Your own headers for the roles "day", "cells", "clones" and "group".

    Returns
    -------
    Clones
        The checked counts, which `fit` takes.

    Examples
    --------
    >>> read_clones({"time": ["1 week", "1 week", "4 weeks"], "cells": [2, 1, 9]}).days.tolist()
    [7.0, 28.0]
    """
    columns = columns or {}
    check_roles(columns, _SPELLINGS)
    table = read_table(clones, label="clones")
    check_limit(f"rows in {table.label}", len(table), MAX_CLONES, "Give each size once, with a column 'clones'.")
    table = _one_group(table, group, columns)
    size_column = table.column("cells", *_SPELLINGS["cells"], columns=columns)
    cells = table.numbers(size_column, blank=True, minimum=0, whole=True)
    if (huge := cells > MAX_CLONE_SIZE).any():
        problem = f"a counted clone may have at most {MAX_CLONE_SIZE:,} cells. Is this a table of organoid sizes?"
        raise table.error(problem, row=huge.argmax(), column=size_column)
    copies = np.ones(len(table))
    if column := table.optional("clones", *_SPELLINGS["clones"], columns=columns):
        copies = table.numbers(column, minimum=0, whole=True)
    notes = []
    if empty := int(np.count_nonzero(~(cells > 0))):
        notes.append(remark("left_out", f"Left out {counted(empty, 'row')} without cells."))
    seen = (cells > 0) & (copies > 0)
    if not seen.any():
        raise table.error("no clone has any cells.", column=size_column)
    days = _days(table.rows(seen), columns)
    if at_start := int(np.count_nonzero(days == 0)):
        text = f"{counted(at_start, 'row')} of day 0 played no part, since every clone is taken to start as one cell."
        notes.append(remark("left_out", text))
    entries, index = np.unique(np.column_stack([days, cells[seen]])[days > 0], axis=0, return_inverse=True)
    counts = xr.Dataset(
        {
            "day": ("entry", entries[:, 0], {"units": "days"}),
            "cells": ("entry", entries[:, 1].astype(np.int64), {"units": "cells"}),
            "clones": ("entry", np.bincount(index.ravel(), copies[seen][days > 0]).astype(np.int64)),
        }
    )
    return Clones(counts, (*table.notes, *notes), is_simulated(clones), table.receipt)


def _one_group(table: Table, group: str | None, columns: dict[str, str]) -> Table:
    if group is None and table.find("group", *_SPELLINGS["group"], given=columns.get("group")) is None:
        return table
    column = table.column("group", *_SPELLINGS["group"], columns=columns)
    groups = table.names(column, blank=True)
    found = natural_order(groups)
    if group is None and len(found) == 1:
        return table
    if group not in found:
        problem = f"it holds the groups {listing(found)}. Pick one with group=..., or two with san.compare."
        raise table.error(problem, column=column)
    return table.rows(groups == group)


def _days(table: Table, columns: dict[str, str]) -> Floats:
    column = table.time_column("day", *_SPELLINGS["day"], columns=columns)
    days = table.times(column, "day")
    if (outside := (days < 0) | (days > MAX_DAY)).any():
        raise table.error(f"days must lie between 0 and {MAX_DAY:,}.", row=outside.argmax(), column=column)
    if days.max() < 0.01:
        raise table.error("all clones are of day 0. Give the time since labelling.", column=column)
    check_limit("days with clones", len(np.unique(days)), MAX_COUNTED_DAYS, "Round the times.")
    return days
