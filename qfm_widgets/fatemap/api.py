"""A simulated lineage-barcoding experiment."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from ..core import (
    InputError,
    Names,
    RngLike,
    check_choice,
    check_count,
    check_limit,
    check_number,
    keeping_settings,
    seed_from,
    stream,
)
from ..io import TableLike
from ..tree import FateMap
from ..tree.forest import joined
from .barcoding import as_tapes, exposures, record, state_factors
from .counts import CountGraph
from .random_divisions import draw_random_sample
from .reading import FateMapLike, read
from .recorder import Recorder, make_recorder, misread
from .result import Run
from .sampling import Sample, draw_sample, sample_sizes

_SAMPLERS = {"in step": draw_sample, "random": draw_random_sample}
MAX_CLONES = 10_000
MAX_ENTRIES = 200_000_000  # cells x sites


@keeping_settings
def simulate(
    fate_map: FateMapLike,
    *,
    cells_per_type: int | Mapping[str, int] = 100,
    sampling: str = "fixed",
    divisions: str = "in step",
    read_as: Mapping[str, str] | None = None,
    sites: int = 50,
    speed: str = "mixed",
    rates: TableLike = None,
    priors: TableLike = None,
    tapes: int | None = None,
    editing: Mapping[float, float] | None = None,
    rate_factors: Mapping[str, float] | None = None,
    clones: int = 1,
    start_time: float | None = None,
    sampling_time: float | None = None,
    dropout: float = 0.0,
    silencing: float = 0.0,
    switching: float = 0.0,
    rng: RngLike = None,
) -> Run:
    """What would a barcoding experiment on this fate map give? Grow it from one cell, sample it, and read the barcodes.

    Parameters
    ----------
    fate_map : FateMap, table, Newick or Run
        As `read` takes it. An earlier run keeps the settings that are not named, its seed included.
    cells_per_type : int or dict
        The cells sampled of each terminal type.
    sampling : {"fixed", "capped", "proportional"}
        "capped" takes all the cells of a type that has fewer. "proportional" takes the same total as "fixed": one cell
        of each type, and the rest at random from all cells.
    divisions : {"in step", "random"}
        Whether a state's cells divide together, as in the paper, or each at a random time.
    read_as : dict, optional
        Terminal types whose cells get another name. Two that share a name make a type with two origins.
    sites : int
        The number of sites in a barcode.
    speed : str
        Sites like MARC1 guides that are "slow", "intermediate", "fast", or "mixed" for the last two; or like those of
        a published recorder (see `preset`).
    rates : table, optional
        Your own `site` and `rate`, in place of `sites` and `speed`.
    priors : table, optional
        The `probability` of each allele, optionally by `site`. Alleles are numbered by row.
    tapes : int, optional
        Arrange the sites in tapes of this length, which fill from left to right as in DNA Typewriter. A tape is struck
        at the summed rate of its sites, and is lost or misread as a whole.
    editing : dict, optional
        A factor on all rates from each time on: `{6: 0}` stops editing at 6, and `{0: 0, 3: 1}` starts it at 3.
    rate_factors : dict, optional
        A factor on all rates in a state and in those that come from it, such as `{"A": 2}`.
    clones : int
        So many founders each grow the whole map, with the same recorder, and each is sampled as described above.
    start_time : float, optional
        When barcoding starts; by default at the founder's first division.
    sampling_time : float, optional
        When the cells are sampled, if not at the map's own time.
    dropout, silencing, switching : float
        The expected shares of entries that are lost, heritably silenced, or given another cell's allele.
    rng : int or numpy.random.Generator, optional
        The seed; by default a fresh one.

    Returns
    -------
    Run
        The barcodes and types, with the true tree and the truth about each state.

    Examples
    --------
    >>> simulate("((A:4,B:4):3,C:7):3;", cells_per_type=20, sites=10, rng=1)
    <Run (simulated): 60 cells of 3 types, 10 sites>
    """
    fate_map = read(fate_map, sampling_time=sampling_time)
    seed = seed_from(rng)
    check_choice("divisions", divisions, _SAMPLERS)
    labels = _labels(fate_map, read_as or {})
    faults = {"dropout": dropout, "silencing": silencing, "switching": switching}
    for name, share in faults.items():
        check_number(name, share, 0, 1)
    start = float(fate_map.doubling_time[0]) if start_time is None else check_number("start_time", start_time, 0)
    if start >= fate_map.sampling_time:
        raise InputError(f"Barcoding starts at {start:g}, which is not before sampling. Pass an earlier start_time.")
    graph = CountGraph.of(fate_map)
    sizes = sample_sizes(graph, cells_per_type, sampling, stream(seed, 4))
    recorder = make_recorder(
        sites, speed, rates, priors, fate_map.time_unit, fate_map.sampling_time - start, stream(seed, 0)
    )
    if tapes is not None:
        recorder = as_tapes(recorder, tapes)
    factors = state_factors(fate_map, rate_factors or {})
    clones = check_count("clones", clones, 1, MAX_CLONES)
    check_limit("barcode entries", clones * sizes.sum() * len(recorder.names), MAX_ENTRIES, "Use fewer cells or sites.")

    growing = stream(seed, 1)
    sample = _together([_SAMPLERS[divisions](graph, sizes, growing) for _ in range(clones)])
    exposure = exposures(sample.tree, start, editing) * factors[sample.node_states]
    barcodes = record(sample.tree, recorder, start, silencing, stream(seed, 2), exposure)
    misread(barcodes, dropout, switching, stream(seed, 3), recorder.tape_length)
    rows = np.argsort(sample.tree.leaf_names)
    cells = {"cell": sample.tree.leaf_names[rows]}
    first, stop = fate_map.tree.leaf_ranges
    before = clones * np.append(0, np.cumsum(sizes))
    clone_names = np.repeat([f"clone{number + 1}" for number in range(clones)], sizes.sum()).astype(object)
    settings = {
        "cells_per_type": dict(cells_per_type) if isinstance(cells_per_type, Mapping) else int(cells_per_type),
        "sampling": sampling,
        "divisions": divisions,
        "read_as": dict(read_as) if read_as else None,
        "sites": len(recorder.names),
        "speed": speed,
        "tapes": tapes,
        "editing": None if editing is None else dict(editing),
        "rate_factors": dict(rate_factors) if rate_factors else None,
        "clones": clones,
        "start_time": start_time,
        **faults,
        "rng": seed,
    }
    site_table = xr.Dataset({"rate": ("site", recorder.rates, {"units": f"1/{fate_map.time_unit}"})})
    return Run(
        fate_map=fate_map,
        tree=sample.tree,
        barcodes=xr.DataArray(
            barcodes[rows], cells | {"site": recorder.names}, name="barcodes", attrs={"simulated": 1}
        ),
        types=xr.DataArray(
            labels[sample.node_states[sample.tree.leaves[rows]]], cells, name="type", attrs={"simulated": 1}
        ),
        clones=xr.DataArray(clone_names[rows], cells, name="clone") if clones > 1 else None,
        truth=graph.truth().assign(
            sampled_cells=("state", before[stop] - before[first]), sampling_fraction=("state", sample.fraction)
        ),
        sites=site_table.assign_coords(site=recorder.names),
        node_states=sample.node_states,
        start_time=start,
        settings=settings | _own_recorder(recorder, rates is not None, priors is not None),
        seed=seed,
        simulated=True,
        receipt=(*fate_map.receipt, *recorder.receipt),
    )


def _together(samples: list[Sample]) -> Sample:
    """The clones' samples as one, with their trees joined at time 0."""
    if len(samples) == 1:
        return samples[0]
    trees = [
        replace(sample.tree, names=np.where(sample.tree.is_leaf, f"clone{number}_" + sample.tree.names, ""))
        for number, sample in enumerate(samples, 1)
    ]
    node_states = np.concatenate([samples[0].node_states[:1] * 0, *(sample.node_states for sample in samples)])
    return Sample(joined(trees), node_states, np.mean([sample.fraction for sample in samples], axis=0))


def _labels(fate_map: FateMap, read_as: Mapping[str, str]) -> Names:
    """What the cells of each state are called in the table of types."""
    for name in read_as:
        check_choice("The type in read_as", name, fate_map.types.tolist())
    return np.array([str(read_as.get(name, name)) for name in fate_map.names], dtype=object)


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
    """When does each state of a map commit, and how large is it then?

    Parameters
    ----------
    fate_map : FateMap, table or Newick
        As `read` takes it.

    Returns
    -------
    xarray.Dataset
        For each `state`: `parent`, `fates`, `terminal`, `commitment_time` (in the map's unit), `population_size`
        (the cells that divide at that time; for a type, its cells at sampling), `committed_cells` (those that it
        receives) and `bias` (its share of the cells that leave its parent).

    Examples
    --------
    >>> truth("(A:3,B:3)Stem:2.2;").sel(state="Stem")[["commitment_time", "population_size"]].to_array().values
    array([2., 8.])
    """
    return CountGraph.of(read(fate_map)).truth()


def growth(fate_map: FateMapLike) -> xr.Dataset:
    """How does each state grow?

    Parameters
    ----------
    fate_map : FateMap, table or Newick
        As `read` takes it.

    Returns
    -------
    xarray.Dataset
        For each `cycle` of each `state`: its `start` and `end` (in the map's unit) and its living `cells`.

    Examples
    --------
    >>> growth("(A:1,B:1)Stem:1.5;")["cells"].values.tolist()
    [1, 2, 4, 8, 8, 16, 8, 16]
    """
    return CountGraph.of(read(fate_map)).growth()
