"""A simulated lineage-barcoding experiment."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from ..core import InputError, RngLike, check_limit, check_number, seed_from, stream
from ..io import TableLike
from ..io.entries import time_factor
from .counts import CountGraph
from .reading import FateMapLike, read
from .recorder import Recorder, make_recorder, misread, record
from .result import Run
from .sampling import draw_sample, sample_sizes

MAX_ENTRIES = 200_000_000  # cells x sites


def simulate(
    fate_map: FateMapLike,
    *,
    cells_per_type: int | Mapping[str, int] = 100,
    sampling: str = "fixed",
    sites: int = 50,
    speed: str = "mixed",
    rates: TableLike = None,
    priors: TableLike = None,
    start_time: float | None = None,
    sampling_time: float | None = None,
    dropout: float = 0.0,
    silencing: float = 0.0,
    switching: float = 0.0,
    rng: RngLike = None,
) -> Run:
    """Grow a fate map from one cell, sample its terminal types, and read the cells' barcodes.

    `sampling` is "fixed" (`cells_per_type` of each type, or a dict of numbers), "capped" (the same, but all the cells
    of a smaller type) or "proportional" (the same total: one of each type, and the rest at random from all cells).

    The `sites` mutate from `start_time` (the founder's first division) like MARC1 guides of a `speed`: "slow",
    "intermediate", "fast", or "mixed" for the last two. `rates` (site, rate) replaces both options, and `priors`
    (probability, and optionally site) the alleles, which are numbered by row. `dropout`, `silencing` (heritable) and
    `switching` (to another cell's allele) are the expected shares of entries that each fault hits.

    >>> simulate("((A:4,B:4):3,C:7):3;", cells_per_type=20, sites=10, rng=1)
    <Run (simulated): 60 cells of 3 types, 10 sites>
    """
    fate_map, seed = read(fate_map, sampling_time=sampling_time), seed_from(rng)
    faults = {"dropout": dropout, "silencing": silencing, "switching": switching}
    for name, share in faults.items():
        check_number(name, share, 0, 1)
    start = float(fate_map.doubling_time[0]) if start_time is None else check_number("start_time", start_time, 0)
    if start >= fate_map.sampling_time:
        raise InputError(f"Barcoding starts at {start:g}, which is not before sampling. Pass an earlier start_time.")
    graph = CountGraph.of(fate_map)
    sizes = sample_sizes(graph, cells_per_type, sampling, stream(seed, 4))
    day = time_factor("day", fate_map.time_unit) if fate_map.time_unit == "h" else 1.0
    recorder = make_recorder(sites, speed, rates, priors, day, stream(seed, 0))
    check_limit("barcode entries", sizes.sum() * len(recorder.names), MAX_ENTRIES, "Use fewer cells or sites.")

    sample = draw_sample(graph, sizes, stream(seed, 1))
    barcodes = record(sample.tree, recorder, start, silencing, stream(seed, 2))
    misread(barcodes, dropout, switching, stream(seed, 3))
    rows = np.argsort(sample.tree.leaf_names)
    cells = {"cell": sample.tree.leaf_names[rows]}
    first, stop = fate_map.tree.leaf_ranges
    before = np.append(0, np.cumsum(sizes))
    settings = {
        "cells_per_type": dict(cells_per_type) if isinstance(cells_per_type, Mapping) else int(cells_per_type),
        "sampling": sampling,
        "sites": len(recorder.names),
        "speed": speed,
        "start_time": start_time,
        **faults,
    }
    site_table = xr.Dataset({"rate": ("site", recorder.rates, {"units": f"1/{fate_map.time_unit}"})})
    return Run(
        fate_map=fate_map,
        tree=sample.tree,
        barcodes=xr.DataArray(
            barcodes[rows], cells | {"site": recorder.names}, name="barcodes", attrs={"simulated": 1}
        ),
        types=xr.DataArray(
            fate_map.names[sample.node_states[sample.tree.leaves[rows]]], cells, name="type", attrs={"simulated": 1}
        ),
        truth=graph.truth().assign(
            sampled_cells=("state", before[stop] - before[first]), sampling_fraction=("state", sample.fraction)
        ),
        sites=site_table.assign_coords(site=recorder.names),
        node_states=sample.node_states,
        start_time=start,
        settings=settings | _own_recorder(recorder, rates is not None, priors is not None),
        seed=seed,
        simulated=True,
    )


def _own_recorder(recorder: Recorder, rates: bool, priors: bool) -> dict[str, xr.Dataset]:
    """The user's rates and priors as checked, in a form that `simulate` takes again."""
    tables = {}
    if rates:
        tables["rates"] = xr.Dataset({"rate": ("site", recorder.rates)}, {"site": recorder.names})
    if priors and recorder.alleles:
        sites = np.repeat(recorder.names, [len(weights) for weights in recorder.alleles])
        tables["priors"] = xr.Dataset(
            {"site": ("row", sites), "probability": ("row", np.concatenate(recorder.alleles))}
        )
    return tables


def truth(fate_map: FateMapLike) -> xr.Dataset:
    """What follows from a map, for each state: `commitment_time`, `population_size`, `committed_cells` and `bias`.

    A progenitor's size is the number of cells that divide at its commitment time; a type's is that at sampling.
    A state's bias is its share of the cells that leave its parent.

    >>> truth("(A:3,B:3)Stem:2.2;").sel(state="Stem")[["commitment_time", "population_size"]].to_array().values
    array([2., 8.])
    """
    return CountGraph.of(read(fate_map)).truth()


def growth(fate_map: FateMapLike) -> xr.Dataset:
    """The living `cells` of each `state` in each of its cell cycles, from `start` to `end`.

    >>> growth("(A:1,B:1)Stem:1.5;")["cells"].values.tolist()
    [1, 2, 4, 8, 8, 16, 8, 16]
    """
    return CountGraph.of(read(fate_map)).growth()
