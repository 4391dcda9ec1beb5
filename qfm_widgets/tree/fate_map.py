"""A quantitative fate map: which state gives rise to which, when, and how fast each grows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core import (
    Floats,
    InputError,
    Names,
    Record,
    check_choice,
    check_count,
    check_limit,
    check_number,
    input_repr,
    listing,
)
from .tree import Tree, preorder

MAX_STATES = 2_000
DEFAULTS = {"share": np.nan, "doubling_time": 0.5, "death": 0.0, "resting": 0.0, "asymmetric": 0.0, "cycles": 1.0}

Row = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class FateMap(Record):
    """Which state gives rise to which, when, and how fast each grows.

    Cells commit at their last division up to the time asked for; `qw.fatemap.truth` gives the times, sizes and biases
    that follow. Edits return a new map.

    Attributes
    ----------
    tree : Tree
        The states, at the times asked for. Inner nodes are progenitors, and leaves are terminal types. The arrays
        below have an entry for each of its nodes.
    share : numpy.ndarray
        Of the parent's symmetrically committing cells.
    doubling_time : numpy.ndarray
        The length of the cell cycle.
    death, resting : numpy.ndarray
        The share of the cells that die in each cycle, and of the living ones that sit it out.
    asymmetric : numpy.ndarray
        The share of the committing cells that give one daughter of each fate.
    cycles : numpy.ndarray
        Over how many cell cycles commitment is spread.
    time_unit : str
        The unit of all times.

    Examples
    --------
    >>> rows = [{"state": "Stem", "commitment_time": 3}, *({"state": s, "parent": "Stem"} for s in "AB")]
    >>> FateMap.from_rows(rows, sampling_time=8).change("A", share=0.7).split("B")
    <FateMap: 3 types, 2 progenitor states, sampled at 8>
    """

    kind = "tree.fate_map"
    tree: Tree
    share: Floats
    doubling_time: Floats
    death: Floats
    resting: Floats
    asymmetric: Floats
    cycles: Floats
    time_unit: str = "day"
    receipt: tuple[str, ...] = ()  # what `qw.fatemap.read` took from a table

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]], *, sampling_time: float, time_unit: str = "day") -> "FateMap":
        """A checked map from one dict a state, with the keys of `rows()`. A type needs only `state` and `parent`.

        Siblings without a share divide what the others leave.
        """
        check_limit("states", len(rows), MAX_STATES, "Simulate one branch of the map at a time.")
        sampling_time = check_number("sampling_time", sampling_time, 0, above=True)
        names = [str(row["state"]) for row in rows]
        parents = _parent_positions(names, [row.get("parent") or "" for row in rows])
        shape = Tree.build(parents, np.full(len(rows), np.nan), names)
        ordered = [rows[position] for position in preorder(np.array(parents, dtype=np.int32))]

        def column(key: str, default: float) -> Floats:
            values = [default if pd.isna(row.get(key)) else row[key] for row in ordered]
            for name, value in zip(shape.names, values, strict=True):
                if value is not default:
                    check_number(f"The {key} of {name!r}", value)
            return np.array(values, dtype=float)

        tree = replace(shape, time=np.where(shape.is_leaf, sampling_time, column("commitment_time", np.nan)))
        values = {key: column(key, default) for key, default in DEFAULTS.items()}
        values["share"] = _whole_shares(tree, values["share"])
        fate_map = cls(tree, **values, time_unit=time_unit, receipt=())
        fate_map._check()
        return fate_map

    def _check(self) -> None:
        tree = self.tree
        for node, name in enumerate(self.names):
            check_number(f"The doubling_time of {name!r}", float(self.doubling_time[node]), 0, above=True)
            for key in ("death", "resting", "asymmetric"):
                check_number(f"The {key} of {name!r}", float(getattr(self, key)[node]), 0, 1)
            check_count(f"The cycles of {name!r}", float(self.cycles[node]), 1, 100)
            if tree.is_leaf[node]:
                continue
            time = tree.time[node]
            parent = tree.parent[node]
            if np.isnan(time):
                raise InputError(f"{name!r} has daughter states, so it needs a commitment_time.")
            if tree.n_children[node] == 1:
                raise InputError(f"{name!r} has a single daughter state. Give it a second, or merge the two.")
            if self.asymmetric[node] and tree.n_children[node] != 2:
                raise InputError(f"{name!r} commits by asymmetric division, so it must have two daughter states.")
            if not 0 <= time < self.sampling_time:
                raise InputError(
                    f"{name!r} commits at {time:g}, outside 0 to the sampling time {self.sampling_time:g}."
                )
            if node and time < tree.time[parent]:
                raise InputError(
                    f"{name!r} commits at {time:g}, before its parent {self.names[parent]!r} at {tree.time[parent]:g}."
                )

    @property
    def names(self) -> Names:
        return self.tree.names

    @property
    def types(self) -> Names:
        return self.tree.leaf_names

    @property
    def sampling_time(self) -> float:
        return float(self.tree.time[-1])

    @cached_property
    def children(self) -> list[list[int]]:
        return children_of(self.tree)

    @property
    def colless(self) -> int:
        """Colless's imbalance: over the progenitors, the fates of the largest daughter less those of the smallest."""
        start, stop = self.tree.leaf_ranges
        return sum(int(np.ptp((stop - start)[children])) for children in self.children if children)

    def node(self, state: str) -> int:
        found = np.flatnonzero(self.names == state)
        if not len(found):
            raise InputError(f"The fate map has no state {state!r}. It has {listing(self.names, 8)}.")
        return int(found[0])

    def rows(self) -> list[Row]:
        """One dict a state, parents first, as `from_rows` takes them."""
        tree = self.tree
        columns = {
            "state": self.names,
            "parent": np.append(self.names, "")[tree.parent],
            "commitment_time": np.where(tree.is_leaf, np.nan, tree.time),
            **{key: getattr(self, key) for key in DEFAULTS},
        }
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in values]

    def to_table(self) -> pd.DataFrame:
        """The table that `qw.fatemap.read` takes. A terminal type's `commitment_time` is the sampling time."""
        return pd.DataFrame(self.rows()).assign(commitment_time=self.tree.time)

    def as_code(self) -> str:
        """Python that builds this map."""
        defaults = {"parent": "", **DEFAULTS}
        rows = [{k: v for k, v in row.items() if not pd.isna(v) and v != defaults.get(k)} for row in self.rows()]
        lines = "".join(f"    {row!r},\n" for row in rows)
        return f"qw.FateMap.from_rows([\n{lines}], sampling_time={self.sampling_time!r}, time_unit={self.time_unit!r})"

    def change(self, state: str, **values: float) -> "FateMap":
        """Set a state's `commitment_time` or any of its rates. Its siblings make room for a new `share`."""
        rows = self.rows()
        node = self.node(state)
        for key in values:
            check_choice("property", key, ["commitment_time", *DEFAULTS])
        if "commitment_time" in values and self.tree.is_leaf[node]:
            raise InputError(f"{state!r} is a terminal type, which does not commit. Split it first.")
        if "share" in values and node:
            rest = 1 - check_number(f"The share of {state!r}", values["share"], 0, 1 - 1e-9, above=True)
            for sibling in self.children[self.tree.parent[node]]:
                rows[sibling]["share"] *= rest / (1 - self.share[node])
        rows[node] |= values
        return self._with_rows(rows)

    def split(self, state: str, into: Sequence[str] = (), *, time: float | None = None) -> "FateMap":
        """Make a terminal type a progenitor of the types `into`; by default of two, halfway through its life."""
        rows = self.rows()
        node = self.node(state)
        if not self.tree.is_leaf[node]:
            raise InputError(f"{state!r} is a progenitor already. Split one of the terminal types.")
        born = self.tree.time[self.tree.parent[node]] if node else 0.0
        daughter = rows[node] | {"parent": state, "share": np.nan}
        rows[node]["commitment_time"] = (born + self.sampling_time) / 2 if time is None else time
        return self._with_rows([*rows, *(daughter | {"state": name} for name in into or (f"{state} 1", f"{state} 2"))])

    def remove(self, state: str) -> "FateMap":
        """Remove a state and all below it. A progenitor that is left with one daughter gives way to it."""
        rows = self.rows()
        node = self.node(state)
        gone = set(range(node, self.tree.end[node]))
        if len(self.types) - self.tree.is_leaf[list(gone)].sum() < 2:
            raise InputError(f"Without {state!r} the map would have fewer than two types.")
        parent = self.tree.parent[node]
        siblings = [child for child in self.children[parent] if child != node]
        if len(siblings) == 1:
            rows[siblings[0]] |= {key: rows[parent][key] for key in ("parent", "share")}
            gone.add(parent)
        return self._with_rows([row for position, row in enumerate(rows) if position not in gone])

    def sampled_at(self, sampling_time: float) -> "FateMap":
        return FateMap.from_rows(self.rows(), sampling_time=sampling_time, time_unit=self.time_unit)

    def _with_rows(self, rows: list[Row]) -> "FateMap":
        return FateMap.from_rows(rows, sampling_time=self.sampling_time, time_unit=self.time_unit)

    def summary(self) -> str:
        n_types = len(self.types)
        return f"{n_types} types, {len(self.names) - n_types} progenitor states, sampled at {self.sampling_time:g}"

    def __repr__(self) -> str:
        return input_repr(super().__repr__(), self.receipt, ())


def children_of(tree: Tree) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in tree.parent]
    for node, parent in enumerate(tree.parent[1:].tolist(), 1):
        children[parent].append(node)
    return children


def fates_of(tree: Tree) -> list[frozenset[str]]:
    """For each state of a map, the terminal types that it can give."""
    names = tree.leaf_names.tolist()
    return [frozenset(names[start:stop]) for start, stop in zip(*tree.leaf_ranges, strict=True)]


def _parent_positions(names: list[str], parents: list[str]) -> list[int]:
    position = {name: i for i, name in enumerate(names)}
    if repeated := [name for i, name in enumerate(names) if position[name] != i]:
        raise InputError(f"The fate map has more than one state called {listing(repeated)}. Make the names unique.")
    roots = [name for name, parent in zip(names, parents, strict=True) if not parent]
    if len(roots) != 1:
        raise InputError(f"Exactly one state must have no parent, but {listing(roots) or 'none'} has none.")
    for name, parent in zip(names, parents, strict=True):
        if parent and parent not in position:
            raise InputError(f"The parent {parent!r} of {name!r} is not a state of the map.")
    positions = [position.get(parent, -1) for parent in parents]
    reached = np.array([*positions, -1])
    for _ in range(len(names).bit_length()):
        reached = reached[reached]
    if (reached >= 0).any():
        raise InputError(f"{names[reached.max()]!r} is its own ancestor. A fate map cannot have a cycle.")
    return positions


def _whole_shares(tree: Tree, share: Floats) -> Floats:
    """Shares that sum to 1 among siblings."""
    share[0] = 1.0
    for children in filter(None, children_of(tree)):
        given = share[children]
        blank = np.isnan(given)
        given[blank] = (1 - np.nansum(given)) / max(blank.sum(), 1)
        if given.min() <= 0:
            name = tree.names[children[given.argmin()]]
            raise InputError(f"The share of {name!r} comes to {given.min():g}, but it must be above 0.")
        share[children] = given if abs(given.sum() - 1) < 1e-9 else given / given.sum()
    return share
