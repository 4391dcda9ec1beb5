"""A result on another total time, which needs no look at the barcodes. It is what `infer` gives, sooner."""

from dataclasses import replace

import xarray as xr

from .clock import Clock
from .problem import QUICK_TREE
from .result import PhylotimeResult
from .tables import rate_unit


def can_be_stretched(result: PhylotimeResult) -> bool:
    """Given rates and periods of editing are on the user's clock, so with them another time is another fit."""
    is_final = all(note.kind != QUICK_TREE.kind for note in result.notes)
    return is_final and not result.settings["rates"] and not result.settings["editing"]


def stretched(result: PhylotimeResult, total_time: float | None) -> PhylotimeResult:
    old = result._clock
    new = replace(old, total_time=total_time)
    nodes = _moved(result.nodes, ["time", "time_low", "time_high"], old, new)
    if result.clones.sizes["clone"] > 1:  # the root that joins the clones stays at 0
        for name in {"time", "time_low", "time_high"}.intersection(nodes):
            nodes[name][0] = 0
    clones = _moved(result.clones, ["root_time", "root_time_low", "root_time_high"], old, new)
    if "cycle_time" in clones:
        clones["cycle_time"] = (clones["cycle_time"] / old.span * new.span).assign_attrs(units=new.unit)
    rate = (result.sites["rate"] * old.span / new.span).assign_attrs(units=rate_unit(new))
    return replace(
        result,
        tree=replace(result.tree, time=nodes["time"].to_numpy()),
        nodes=nodes,
        clones=clones,
        sites=result.sites.assign(rate=rate),
        editing=_moved(result.editing, ["start", "end"], old, new),
        time_unit=new.unit,
        settings={**result.settings, "total_time": total_time},
    )


def _moved(table: xr.Dataset, times: list[str], old: Clock, new: Clock) -> xr.Dataset:
    moved = {}
    for name in (name for name in times if name in table):
        relative = old.relative(table[name].to_numpy()).clip(0, 1)
        relative[table[name].to_numpy() == old.start_time + old.span] = 1  # whatever the rounding
        moved[name] = table[name].copy(data=new(relative)).assign_attrs(units=new.unit)
    return table.assign(moved)
