"""Tracked cells, each from birth to division, and who is whose daughter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Ints, Names, Result, counted, input_repr

NONE = -1  # the parent of a founder
ENOUGH_FAMILIES = 10  # with fewer, the spread between them says too little about the error


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Lineage(Result):
    """Tracked cells and their families. Mothers come before their daughters.

    Attributes
    ----------
    values : DataArray (cell, frame)
        The signal from each cell's first frame on. With one value for each cell, there is one frame.
    parents : array (cell,)
        The place of each cell's mother, or -1.
    starts : array (cell,)
        The film's frame at which each cell first appears.
    frame_interval : float or None
        The hours from one frame to the next; None if there is one value for each cell.
    gene : str
        The signal's name, or "".
    """

    kind = "memory.lineage"
    values: xr.DataArray
    parents: np.ndarray
    starts: np.ndarray
    frame_interval: float | None
    gene: str = ""

    @property
    def names(self) -> Names:
        return self.values["cell"].to_numpy().astype(object)

    @cached_property
    def lengths(self) -> Ints:
        """Each cell's frames up to its last value, and 1 if it has none."""
        seen = self.values.notnull().to_numpy()
        return np.where(seen.any(axis=1), seen.shape[1] - seen[:, ::-1].argmax(axis=1), 1)

    @cached_property
    def generations(self) -> Ints:
        """The divisions since each cell's founder."""
        depths = np.zeros(len(self.parents), dtype=int)
        for cell in np.flatnonzero(self.parents != NONE):
            depths[cell] = depths[self.parents[cell]] + 1
        return depths

    def ancestors_in(self, generation: int) -> Ints:
        """Each cell's ancestor in that generation. A cell that is no later than that is its own."""
        found = np.arange(len(self.parents))
        for cell in np.flatnonzero(self.generations > generation):
            found[cell] = found[self.parents[cell]]
        return found

    @cached_property
    def families(self) -> int:
        """The number of founders that divided."""
        return len(set(self.parents[self.generations == 1]))

    @cached_property
    def independent_groups(self) -> Ints:
        """A number for each cell: its family's or, where families are few, that of a large branch."""
        generation = 0
        while generation < self.generations.max() - 1:
            if len(set(self.parents[self.generations == generation + 1])) >= ENOUGH_FAMILIES:
                break
            generation += 1
        return self.ancestors_in(generation)

    def tables(self) -> dict[str, pd.DataFrame]:
        long = self.values.to_series().dropna().rename("value").reset_index()
        cell = pd.Index(self.names).get_indexer(long["cell"])
        long.insert(1, "parent", np.where(self.parents == NONE, "", self.names[self.parents])[cell])
        frames = long.pop("frame") + self.starts[cell]
        if self.frame_interval is not None:
            long.insert(2, "time", frames * self.frame_interval)
        return {"lineage": long}

    def summary(self) -> str:
        counts = f"{counted(len(self.parents), 'cell')} in {counted(self.families, 'family', 'families')}"
        return f"{self.gene}: {counts}" if self.gene else counts

    def __repr__(self) -> str:
        return input_repr(super().__repr__().partition("\n")[0], self.receipt, self.notes)
