"""A fate map from a table, Newick, a saved file or a result."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..core import InputError, listing
from ..io import Table, load, read_table
from ..io.entries import header_unit
from ..tree import FateMap, Tree

# A FateMap, a result that has one, a table, Newick text, or the path of any of these.
FateMapLike: TypeAlias = Any

_NEWICK_SUFFIXES = (".nwk", ".newick", ".tre", ".tree", ".nw")
_SPELLINGS = {
    "share": ("bias",),
    "death": ("death prob", "death probability", "death rate"),
    "resting": ("non dividing",),
    "asymmetric": (),
    "cycles": (),
}


def read(
    source: FateMapLike,
    *,
    sampling_time: float | None = None,
    time_unit: str = "day",
    doubling_time: float | None = None,
    columns: dict[str, str] | None = None,
) -> FateMap:
    """A checked fate map.

    A table has a row for each state, with `state`, `parent`, `commitment_time` and `doubling_time`, and optionally
    `share`, `death`, `resting`, `asymmetric` and `cycles`. The time in a terminal type's row is the sampling time,
    unless `sampling_time` is given. In Newick, branch lengths are how long each state lasts. `doubling_time` is for
    the states that have none; with Newick it defaults to half a unit of time.

    >>> read("((Neuron:4,Glia:4)Neural:3,Skin:7)Ectoderm:3;", doubling_time=0.6)
    <FateMap: 3 types, 2 progenitor states, sampled at 10>
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() == ".nc":
        source = load(path)
    source = getattr(source, "fate_map", source)
    if isinstance(source, FateMap):
        return source if sampling_time is None else source.sampled_at(sampling_time)
    is_newick = path and (path.suffix.lower() in _NEWICK_SUFFIXES or str(source).lstrip().startswith("("))
    if is_newick or isinstance(source, Tree):
        rows = _tree_rows(source if isinstance(source, Tree) else Tree.from_newick(source))
    else:
        rows = _table_rows(read_table(source, label="fate map"), time_unit, columns, doubling_time is None)
    for row in rows:
        if np.isnan(row.get("doubling_time", np.nan)):
            row["doubling_time"] = doubling_time
    if sampling_time is None:
        parents = {row["parent"] for row in rows}
        ends = {row["state"]: row["commitment_time"] for row in rows if row["state"] not in parents}
        times = [time for time in ends.values() if not np.isnan(time)]
        # A misspelt parent makes a progenitor look terminal; FateMap names that fault.
        misspelt = parents - {"", *(row["state"] for row in rows)}
        if not times or (np.ptp(times) > 1e-4 * max(times) and not misspelt):
            raise InputError(f"The terminal types {listing(ends, 3)} do not end at one time. Pass sampling_time=.")
        sampling_time = max(times)
    return FateMap.from_rows(rows, sampling_time=sampling_time, time_unit=time_unit)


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
    given = columns or {}

    def times(header: str, blank: bool) -> Any:
        if time_unit in ("day", "h"):
            return table.times(header, time_unit, blank=blank)
        if header_unit(header):
            raise table.error(f"its unit cannot be turned into {time_unit!r}.", column=header)
        return table.numbers(header, blank=blank)

    # The paper's panel lists the time asked for beside the one that follows from it.
    when = table.find("nominal time") if "commitment_time" not in given else None
    states = table.names(table.column("state", "name", "cell type", columns=columns), unique=True)
    parents = table.names(table.column("parent", columns=columns), blank=True)
    values = {
        "state": states,
        "parent": np.where((parents == "NA") & ("NA" not in states), "", parents),  # how R writes the root's
        "commitment_time": times(when or table.column("commitment_time", "time", columns=columns), True),
    }
    if needs_doubling or table.find("doubling_time", given=given.get("doubling_time")):
        values["doubling_time"] = times(table.column("doubling_time", columns=columns), not needs_doubling)
    for key, spellings in _SPELLINGS.items():
        if header := table.find(key, *spellings, given=given.get(key)):
            values[key] = table.numbers(header, blank=True)
    lists = zip(*(column.tolist() for column in values.values()), strict=True)
    return [dict(zip(values, row, strict=True)) for row in lists]
