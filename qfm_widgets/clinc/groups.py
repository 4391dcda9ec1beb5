"""One result for each time, condition or animal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import InputError, Result, check_count, counted, listing
from ..io.entries import as_name
from .counts import Counts
from .result import ClincResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClincGroups(Result):
    """Does the hierarchy differ among times, conditions or animals? What `infer` returns with `by=`.

    `groups["6"]` is one group's result, and iterating gives the groups' names.

    Attributes
    ----------
    groups : dict of ClincResult
        By name, in rising order.
    counts : Counts
        The whole experiment.

    Examples
    --------
    >>> import pandas as pd
    >>> from qfm_widgets.clinc import EXAMPLE, infer, simulate
    >>> days = pd.concat([simulate(EXAMPLE, 1000, rng=day).assign(day=day) for day in (6, 13)])
    >>> list(infer(days.rename_axis("clone").reset_index(), by="day", method="symmetry"))
    ['6', '13']
    """

    kind = "clinc.groups"
    groups: Mapping[str, ClincResult]
    counts: Counts

    def __getitem__(self, name: str | float) -> ClincResult:
        if as_name(name) not in self.groups:
            raise InputError(f"There is no group {name!r}. The groups are {listing(self.groups, 12)}.")
        return self.groups[as_name(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.groups)

    def __getattr__(self, name: str) -> Any:
        advice = " Choose a group first, as in result[name]." if name in _OF_ONE_GROUP else ""
        raise AttributeError(f"A result with groups has no {name!r}.{advice}")

    def largest_clones(self, clones: int = 10) -> xr.DataArray:
        """Which clones dominate, and do they last? The largest clones' shares of each type in each group.

        Parameters
        ----------
        clones : int
            How many to follow. They are those with the largest share of any type in any group.

        Returns
        -------
        xarray.DataArray
            Shares from 0 to 1, by `group`, `clone` and `type`. They are NaN where a type was not sampled.
        """
        check_count("clones", clones, 1)
        shares = {name: _shares(result) for name, result in self.groups.items()}
        peaks = pd.concat([table.max(axis=1).nlargest(clones) for table in shares.values()])
        followed = peaks.groupby(level=0).max().nlargest(clones).index
        types = self.counts.types
        stack = [table.reindex(followed, fill_value=0).reindex(columns=types) for table in shares.values()]
        coords = {"group": list(shares), "clone": followed.to_numpy(dtype=object), "type": types}
        return xr.DataArray(np.array(stack), coords, list(coords), name="share", attrs={"units": "1"})

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table of the groups' results, with the column `group`."""
        by_group = {name: result.tables() for name, result in self.groups.items()}
        return {
            title: pd.concat({name: tables[title] for name, tables in by_group.items()}, names=["group"])
            .reset_index("group")
            .reset_index(drop=True)
            for title in next(iter(by_group.values()))
        }

    def summary(self) -> str:
        return f"{counted(len(self.groups), 'group')} by {self.settings['by']}: {listing(self.groups, 8)}"

    def __repr__(self) -> str:
        lines = []
        for name, result in self.groups.items():
            lines.append(f"  {name}: {result.summary()}")
            lines += [f"    CAUTION: {note}" for note in result.notes if note.weight == "caution"]
        return "\n".join([super().__repr__(), *lines])


_OF_ONE_GROUP = {*dir(ClincResult), *ClincResult.__annotations__}


def _shares(result: ClincResult) -> pd.DataFrame:
    """(clone, type): each clone's share of each type."""
    clones = result.clones
    matrix = clones.of_types(result.moments.types)
    names = clones.labels_of(np.arange(len(clones)))
    return pd.DataFrame(matrix.toarray() / matrix.sum(axis=0, dtype=float), names, result.moments.types)
