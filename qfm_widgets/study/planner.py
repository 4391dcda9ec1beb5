"""Which design recovers a fate map: a sweep of simulate-infer-score runs, with more of them where it is in doubt."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from .. import fatemap, icefase
from ..core import (
    InputError,
    RngLike,
    check_choice,
    check_count,
    check_limit,
    check_number,
    iter_tasks,
    preview,
    seed_from,
    stage,
)
from ..fatemap.reading import FateMapLike
from ..fatemap.recorder import SPEEDS
from .advice import DESIGN, FEWEST_RUNS, checked_target, judged
from .experiment import Design, Experiment, Task
from .pilot import fate_map_of

MAX_RUNS = 1_000_000
MAX_REPLICATES = 100
_MOST_WIDENINGS = 2


def plan(
    fate_map: FateMapLike,
    *,
    cells_per_type: int | Sequence[int] = (25, 50, 100, 200),
    sites: int | Sequence[int] = (25, 50, 100),
    rates: str | float | Sequence[str | float] = "mixed",
    dropout: float | Sequence[float] = 0.0,
    replicates: int | Sequence[int] = 1,
    sampling: str = "capped",
    versus: FateMapLike = None,
    state: str | None = None,
    target: Mapping[str, float] | None = None,
    repeats: int = 5,
    most_repeats: int = 20,
    widen: bool = True,
    method: str = "default",
    rng: RngLike = None,
    executor: Executor | None = None,
    **simulation: Any,
) -> xr.Dataset:
    """How many cells and sites does my experiment need? Simulate, infer and score each combination of the values.

    Every design is run `repeats` times. Those that could still be the answer then get more runs, until they clearly
    reach the target or clearly miss it.

    Parameters
    ----------
    fate_map : FateMap, table, Newick or IceFaseResult
        The map to be recovered, or the result of a pilot.
    cells_per_type, sites : int or list of int
        The numbers to try.
    rates : str, float or list of these
        A `speed` of `qw.fatemap.simulate`, such as a published recorder's name, or one rate for all sites.
    dropout : float or list of float
        The shares of entries that are lost.
    replicates : int or list of int
        The individuals, in each condition.
    sampling : {"capped", "fixed", "proportional"}
        As in `qw.fatemap.simulate`.
    versus : FateMap, table or Newick, optional
        The map under a second condition, with the same topology.
    state : str, optional
        The progenitor that `qw.icefase.compare` is to test between the conditions; by default all.
    target : dict, optional
        The least `clades` or `power`, and the most of any other score. By default ``{"clades": 0.9}``, or
        ``{"power": 0.8}`` with `versus`.
    repeats, most_repeats : int
        The runs of every design, and the most of one that is in doubt.
    widen : bool
        With several values of `cells_per_type`, also try half the least if that is enough, or twice the greatest if
        none is; up to two times.
    method : {"default", "paper", "quick", "true tree"}
        As in `recover`.
    rng : int or numpy.random.Generator, optional
        The seed; by default a fresh one.
    executor : concurrent.futures.Executor, optional
        Where to do the runs.
    **simulation
        Further options of `qw.fatemap.simulate`.

    Returns
    -------
    xarray.Dataset
        With a dimension for each part of the design, and `repeat`; runs that were not needed are NaN. For each run:
        `clades` and `kc0` of the inferred topology; `time_rmse` (in the map's unit), `log2_size_rmse` and `bias_rmse`
        with the true topology given; and with `versus`, `power`, which is 1 if a difference was found. For each
        design: `sequenced_cells`, `meets_target`, `in_doubt` and `best`, which ``attrs["advice"]`` puts in words.

    Examples
    --------
    >>> designs = plan("((A:6,B:6):2,C:8):2;", cells_per_type=50, sites=30, method="paper", rng=1)
    >>> print(designs.attrs["advice"])  # doctest: +ELLIPSIS
    Of the designs tried, the smallest that reaches the target has 150 cells: 50 of each type, with 30 sites...
    """
    source = fate_map_of(fate_map) if isinstance(fate_map, icefase.IceFaseResult) else fate_map
    end = simulation.pop("sampling_time", None)
    true = fatemap.read(source, sampling_time=end)
    other = None if versus is None else fatemap.read(versus, sampling_time=end)
    experiment = Experiment(true, other, state, method, {"sampling": sampling, **simulation}, seed_from(rng))
    axes = _checked_axes(cells_per_type, sites, rates, dropout, replicates)
    repeats = check_count("repeats", repeats, 1)
    most_repeats = max(check_count("most_repeats", most_repeats, 1), repeats)
    check_limit(
        "runs", np.prod([repeats, *map(len, axes.values())], dtype=float), MAX_RUNS, "Sweep fewer values at a time."
    )
    sweep = _Sweep(experiment, axes, checked_target(target, other is not None), executor)
    sweep.table()  # it refuses a sample that the map cannot give
    with stage("Planning") as advance:
        for widening in range(_MOST_WIDENINGS + 1):
            sweep.run(dict.fromkeys(sweep.designs, repeats))
            advance(0.5 + 0.15 * widening)
            while more := sweep.wanted_runs(most_repeats):
                sweep.run(more)
            if not widen or widening == _MOST_WIDENINGS or not sweep.widen():
                break
    return sweep.table(finished=True)


@dataclass
class _Sweep:
    experiment: Experiment
    axes: dict[str, list[Any]]
    target: dict[str, float]
    executor: Executor | None
    scores: dict[Task, dict[str, float]] = field(default_factory=dict)

    @property
    def designs(self) -> list[Design]:
        return [Design(*values) for values in itertools.product(*self.axes.values())]

    def run(self, wanted: Mapping[Design, int]) -> None:
        """Bring each design up to its wanted number of runs. All get one before any gets a second."""
        tasks = [Task(repeat, design) for design, count in wanted.items() for repeat in range(count)]
        tasks = sorted((task for task in tasks if task not in self.scores), key=lambda task: task.repeat)
        outputs = iter_tasks(self.experiment.scores, tasks, label="Simulating designs", executor=self.executor)
        for task, scores in zip(tasks, outputs, strict=True):
            self.scores[task] = scores
            preview(self.table)

    def wanted_runs(self, most: int) -> dict[Design, int]:
        """More runs for the designs in doubt that have the fewest cells: if one passes, the others do not matter."""
        table = self.table()
        done = Counter(task.design for task in self.scores)
        doubtful = [
            design for design in itertools.compress(self.designs, table["in_doubt"].values.flat) if done[design] < most
        ]
        fewest = min((design.cells_per_type * design.replicates for design in doubtful), default=0)
        return {
            design: min(max(done[design] * 3 // 2, FEWEST_RUNS), most)
            for design in doubtful
            if design.cells_per_type * design.replicates == fewest
        }

    def widen(self) -> bool:
        """Add a number of cells beyond the edge on which the answer lies, if it lies on one."""
        counts = self.axes["cells_per_type"]
        best = self.table(finished=True)["best"]
        if len(counts) > 1 and min(counts) > 1 and best.sel(cells_per_type=min(counts)).any():
            counts.insert(0, min(counts) // 2)
            return True
        if len(counts) > 1 and not best.any() and self._can_sample_more(max(counts)):
            counts.append(2 * max(counts))
            return True
        return False

    def _can_sample_more(self, count: int) -> bool:
        try:
            return self.experiment.sequenced(2 * count) > self.experiment.sequenced(count)
        except InputError:
            return False

    def table(self, finished: bool = False) -> xr.Dataset:
        experiment = self.experiment
        row = {design: number for number, design in enumerate(self.designs)}
        repeats = 1 + max((task.repeat for task in self.scores), default=0)
        values = {name: np.full((len(row), repeats), np.nan) for name in experiment.score_names}
        for task, scores in self.scores.items():
            for name, score in scores.items():
                values[name][row[task.design], task.repeat] = score
        shape = (*map(len, self.axes.values()), repeats)
        table = xr.Dataset(
            {name: ((*DESIGN, "repeat"), scores.reshape(shape)) for name, scores in values.items()},
            self.axes | {"rates": [str(rate) for rate in self.axes["rates"]]},
            {
                "seed": experiment.seed,
                "method": experiment.method,
                "sampling": experiment.simulation["sampling"],
                "states": max(int((~experiment.fate_map.tree.is_leaf).sum()) - 1, 1),
                "finished": int(finished),
            },
        )
        table["time_rmse"].attrs["units"] = experiment.fate_map.time_unit
        cells = [experiment.sequenced(count) for count in self.axes["cells_per_type"]]
        table["sequenced_cells"] = xr.DataArray(cells, dims="cells_per_type") * table["replicates"]
        return judged(table, self.target)


def _checked_axes(*given: Any) -> dict[str, list[Any]]:
    def checked(name: str, value: Any) -> Any:
        if name == "rates" and isinstance(value, str):
            check_choice(name, value, SPEEDS)
            return value
        if name in ("rates", "dropout"):
            return check_number(name, value, 0, 1 if name == "dropout" else np.inf)
        return check_count(name, value, 1, MAX_REPLICATES if name == "replicates" else np.inf)

    axes = {}
    for name, values in zip(DESIGN, given, strict=True):
        axes[name] = list(dict.fromkeys(checked(name, value) for value in (values if np.ndim(values) else [values])))
        if not axes[name]:
            raise InputError(f"{name} needs at least one value.")
    return axes
