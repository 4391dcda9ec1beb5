"""A fate map from a table, Newick, a saved file or a result."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..core import InputError, Names, listing
from ..io import Table, check_roles, load, read_table
from ..io.files import suffix_of
from ..io.labels import placeholders
from ..tree import FateMap, Tree, as_tree

# A FateMap, a result that has one, a table, Newick text, or the path of any of these.
FateMapLike: TypeAlias = Any

_NEWICK_SUFFIXES = (".nwk", ".newick", ".tre", ".tree", ".nw", ".nex", ".nexus")
_SPELLINGS = {
    "share": ("bias",),
    "death": ("death prob", "death probability", "death rate"),
    "resting": ("non dividing",),
    "asymmetric": (),
    "cycles": (),
}
_ROLES = ("state", "parent", "commitment_time", "doubling_time", *_SPELLINGS)


def read(
    source: FateMapLike,
    *,
    sampling_time: float | None = None,
    time_unit: str = "day",
    doubling_time: float | None = None,
    columns: dict[str, str] | None = None,
) -> FateMap:
    """Which progenitor gives rise to which types, and when? Read and check a fate map.

    Parameters
    ----------
    source : table, Newick, FateMap or a result that has one
        A table has a row for each state, with `state`, `parent`, `commitment_time` and `doubling_time`, and
        optionally `share`, `death`, `resting`, `asymmetric` and `cycles`. The time in a terminal type's row is the
        sampling time. In Newick, branch lengths are how long each state lasts.
    sampling_time : float, optional
        When the cells are sampled, in place of the terminal types' times.
    time_unit : str
        The unit of all times. Those that state another one, in their header or beside the number, are converted.
    doubling_time : float, optional
        For the states that have none. With Newick it defaults to half a unit of time.
    columns : dict, optional
        Your own headers for the roles above.

    Returns
    -------
    FateMap
        The checked map. If it comes from a table, its `receipt` says what was taken.

    Examples
    --------
    >>> read("((Neuron:4,Glia:4)Neural:3,Skin:7)Ectoderm:3;", doubling_time=0.6)
    <FateMap: 3 types, 2 progenitor states, sampled at 10>
    """
    check_roles(columns, _ROLES)
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".nc":
        source = load(source)
    source = getattr(source, "fate_map", source)
    if isinstance(source, FateMap):
        return source if sampling_time is None else source.sampled_at(sampling_time)
    receipt: tuple[str, ...] = ()
    if isinstance(source, Tree) or _is_newick(source):
        rows = _tree_rows(as_tree(source))
    else:
        table = read_table(source, label="fate map")
        rows = _table_rows(table, time_unit, columns, needs_doubling=doubling_time is None)
        receipt = (*table.receipt, *table.notes)
    for row in rows:
        if np.isnan(row.get("doubling_time", np.nan)):
            row["doubling_time"] = doubling_time
    end = _common_end(rows) if sampling_time is None else sampling_time
    return replace(FateMap.from_rows(rows, sampling_time=end, time_unit=time_unit), receipt=tuple(map(str, receipt)))


def _is_newick(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    is_text = str(source).lstrip().startswith(("(", "#NEXUS")) and not os.path.isfile(source)
    return is_text or suffix_of(Path(source)) in _NEWICK_SUFFIXES


def _common_end(rows: list[dict[str, Any]]) -> float:
    """The time in the rows of the terminal types."""
    parents = {row["parent"] for row in rows}
    ends = {row["state"]: row["commitment_time"] for row in rows if row["state"] not in parents}
    times = [time for time in ends.values() if not np.isnan(time)]
    # A misspelt parent makes a progenitor look terminal; FateMap names that fault.
    misspelt = parents - {"", *(row["state"] for row in rows)}
    if not times or (np.ptp(times) > 1e-4 * max(times) and not misspelt):
        raise InputError(f"The terminal types {listing(ends, 3)} do not end at one time. Pass sampling_time=.")
    return float(max(times))


def _tree_rows(tree: Tree) -> list[dict[str, Any]]:
    if not tree.has_times:
        raise InputError("A fate map in Newick needs a length on every branch: how long that state lasts.")
    unused = (name for number in range(1, 2 * len(tree.parent)) if (name := f"P{number}") not in tree.names)
    names = [name or next(unused) for name in tree.names]
    return [
        {"state": name, "parent": names[parent] if parent >= 0 else "", "commitment_time": time}
        for name, parent, time in zip(names, tree.parent, tree.time.tolist(), strict=True)
    ]


def _table_rows(
    table: Table, time_unit: str, columns: dict[str, str] | None, needs_doubling: bool
) -> list[dict[str, Any]]:
    states = table.names(table.name_column("state", "name", "cell type", columns=columns), unique=True)
    # The paper's panel lists the time asked for beside the one that follows from it.
    when = table.column("commitment_time", "time", columns=columns)
    if "commitment_time" not in (columns or {}) and (nominal := table.find("nominal time")):
        when = nominal
        table.assign_role("commitment_time", [when])
    values = {
        "state": states,
        "parent": _parents(table, table.column("parent", columns=columns), states),
        "commitment_time": table.times(when, time_unit, blank=True),
    }
    find_doubling = table.column if needs_doubling else table.optional
    if header := find_doubling("doubling_time", columns=columns):
        values["doubling_time"] = table.times(header, time_unit, blank=not needs_doubling)
    for role, spellings in _SPELLINGS.items():
        if header := table.optional(role, *spellings, columns=columns):
            values[role] = table.numbers(header, blank=True, unit="count" if role == "cycles" else "share")
    lists = zip(*(column.tolist() for column in values.values()), strict=True)
    return [dict(zip(values, row, strict=True)) for row in lists]


def _parents(table: Table, column: str, states: Names) -> Names:
    """Each state's parent. The root's may be written as NA, "-", "none" or the like, unless a state has that name."""
    parents = table.names(column, blank=True)
    says_none = placeholders(parents) | np.isin(parents, ["0", "root", "Root"])
    says_none &= ~np.isin(parents, [*states, ""])
    if says_none.any():
        table.log.explain(f"{listing(set(parents[says_none]))} as no parent")
    return np.where(says_none, "", parents)
