"""Did I sequence enough? The fate map again, from fewer of the same cells."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .. import icefase
from ..core import InputError, RngLike, check_count, check_number, run_tasks, seed_from, stream
from ..icefase import IceFaseResult
from .scores import match_states

_ESTIMATES = ("found", "commitment_time", "population_size", "bias")
WELL_SAMPLED = 0.25  # the paper's line for the sampling fraction
_MOSTLY = 0.8  # of the subsamples must find a state


def saturation(
    result: IceFaseResult,
    *,
    fractions: Sequence[float] = (0.125, 0.25, 0.5, 0.75),
    repeats: int = 10,
    time_tolerance: float | None = None,
    size_factor: float = 1.5,
    bias_tolerance: float = 0.1,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> xr.Dataset:
    """Did I sequence enough? Refit on random fractions of each type's cells, and see which estimates have settled.

    An estimate has settled if halving the cells moves it, as a root mean square, by less than its tolerance and, by the
    default method, over a quarter of the state's cells have sampled progeny. The trees are pruned and not rebuilt, so
    this asks whether more cells would help, not whether more sites would.

    Parameters
    ----------
    result : IceFaseResult
        The map from all the cells.
    fractions : list of float
        The shares of the cells to keep. 0.5 and 1 are always among them.
    repeats : int
        The subsamples of each size.
    time_tolerance : float, optional
        By default 3% of the sampling time.
    size_factor, bias_tolerance : float
        The tolerances of a size, as a factor, and of a bias.
    rng : int or numpy.random.Generator
        The seed.
    executor : concurrent.futures.Executor, optional
        Where to run the fits.

    Returns
    -------
    xarray.Dataset
        By `state`, `fraction` and `repeat`: `found` (the state is in the subsample's own topology) and, on the full
        topology, `commitment_time`, `population_size` and the `bias` towards the first daughter. By `state`: `fates`,
        `time_settled`, `size_settled`, `bias_settled`, and `state_settled` (found in 80% of the halves).

    Examples
    --------
    >>> from qfm_widgets import fatemap
    >>> result = icefase.infer(fatemap.simulate("((A:2,B:2):6,C:8):2;", sites=0, rng=1))
    >>> saturation(result, fractions=[0.5], repeats=4, rng=1)["size_settled"].values.tolist()
    [True, False]
    """
    if not isinstance(result, IceFaseResult):
        raise InputError(f"Pass a result of qw.icefase.infer, not a {type(result).__name__}.")
    shares = sorted({0.5, *(check_number("fractions", share, 0, 1, above=True) for share in fractions)} - {1.0})
    repeats = check_count("repeats", repeats, 1, 10_000)
    seed = seed_from(rng)
    if time_tolerance is None:
        time_tolerance = 0.03 * result.topology.sampling_time
    limits = {
        "time": check_number("time_tolerance", time_tolerance, 0),
        "size": np.log(check_number("size_factor", size_factor, 1)),
        "bias": check_number("bias_tolerance", bias_tolerance, 0),
    }
    tasks = [(share, repeat) for share in shares for repeat in range(repeats)]
    fitted = run_tasks(partial(_subsampled, result, seed), tasks, label="Subsampling cells", executor=executor)
    values = np.array([*fitted, *[_estimates(result, result, result)] * repeats]).reshape(
        len(shares) + 1, repeats, 4, -1
    )
    variables = {name: (("fraction", "repeat", "state"), values[:, :, i]) for i, name in enumerate(_ESTIMATES)}
    table = xr.Dataset(variables, {"fraction": [*shares, 1.0], "state": result.states["state"]}, {"seed": seed})
    table["commitment_time"].attrs["units"] = result.time_unit
    half, whole = (table.sel(fraction=share, drop=True) for share in (0.5, 1.0))
    moves: dict[str, Any] = {
        "time": half["commitment_time"] - whole["commitment_time"],
        "size": np.log(half["population_size"] / whole["population_size"]),
        "bias": half["bias"] - whole["bias"],
    }
    # With few of a state's cells sampled, the default leans on its model, which halving the cells hardly moves.
    informed = result.states.get("sampling_fraction", 1.0) > WELL_SAMPLED
    settled = {
        f"{name}_settled": ((move**2).mean("repeat", skipna=False) ** 0.5 <= limits[name]) & informed
        for name, move in moves.items()
    }
    return table.assign(
        found=table["found"] > 0,
        fates=result.states["fates"],
        state_settled=half["found"].mean("repeat") >= _MOSTLY,
        **settled,
    ).transpose("state", ...)


def _subsampled(result: IceFaseResult, seed: int, task: tuple[float, int]) -> np.ndarray:
    share, repeat = task
    kept = []
    for replicate, labels in enumerate(result.types):
        # In the order of names first, so that the draw ignores how the tree was written.
        cells = labels.to_series().sort_index().sample(frac=1, random_state=stream(seed, repeat, replicate))
        by_type = cells.groupby(cells)
        chosen = by_type.cumcount() < share * by_type.transform("size")
        kept.append(chosen.reindex(labels.indexes["cell"]).to_numpy())
    fewer = result.of_replicates(range(len(kept)), kept)
    fixed = icefase.infer(fewer, topology=result.topology.to_newick(), cutoff=0.0)
    return _estimates(result, icefase.infer(fewer, topology=None), fixed)


def _estimates(whole: IceFaseResult, free: IceFaseResult, fixed: IceFaseResult) -> np.ndarray:
    found = match_states(whole.topology, free.topology, strict=False)[~whole.topology.is_leaf] >= 0
    bias = fixed.edges.to_dataframe().drop_duplicates("source")["bias"]
    return np.array([found, fixed.states["commitment_time"], fixed.states["population_size"], bias])
