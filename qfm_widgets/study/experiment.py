"""One run of the planner: an experiment of some design, simulated, analysed and scored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import fatemap, icefase
from ..core import InputError, check_choice, stream
from ..fatemap.counts import CountGraph
from ..fatemap.sampling import sample_sizes
from ..tree import FateMap, fates_of
from .scores import SCORES, score
from .trial import METHODS, inferred_tree


class Design(NamedTuple):
    cells_per_type: int
    sites: int
    rates: str | float
    dropout: float
    replicates: int


class Task(NamedTuple):
    repeat: int
    design: Design


@dataclass(frozen=True)
class Experiment:
    """What all the designs of a plan share."""

    fate_map: FateMap
    versus: FateMap | None  # under a second condition
    state: str | None  # to be tested between the conditions
    method: str
    simulation: dict[str, Any]
    seed: int

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        tree = self.fate_map.tree
        if self.versus is not None and set(fates_of(self.versus.tree)) != set(fates_of(tree)):
            raise InputError("The maps of the two conditions must have the same types and the same topology.")
        if self.state is not None:
            check_choice("state", self.state, tree.names[~tree.is_leaf].tolist())

    @property
    def score_names(self) -> tuple[str, ...]:
        return SCORES if self.versus is None else (*SCORES, "power")

    def sequenced(self, cells_per_type: int) -> int:
        """The cells of one replicate of each condition."""
        graphs = [CountGraph.of(one) for one in (self.fate_map, self.versus) if one is not None]
        sampling = self.simulation["sampling"]
        return sum(int(sample_sizes(graph, cells_per_type, sampling, stream(self.seed)).sum()) for graph in graphs)

    def scores(self, task: Task) -> dict[str, float]:
        design = task.design
        recorder: dict[str, Any] = {"sites": design.sites, "speed": design.rates}
        if not isinstance(design.rates, str):
            recorder = {"rates": [design.rates] * design.sites}
        options = {"cells_per_type": design.cells_per_type, "dropout": design.dropout, **self.simulation}
        maps = [self.fate_map] * design.replicates
        if self.versus is not None:
            maps += [self.versus] * design.replicates
        runs: list[fatemap.Run] = []
        for number, fate_map in enumerate(maps):
            # The same seeds for every design make their differences less noisy.
            runs.append(fatemap.simulate(fate_map, rng=stream(self.seed, task.repeat, number), **recorder, **options))
            recorder["rates"] = runs[0].sites  # all the individuals come from one line
        topology = self.fate_map.tree.to_newick()
        given = self._inferred(runs[: design.replicates], topology)
        free = score(runs[0], icefase.infer(given, topology=None))
        scores = score(runs[0], given) | {"clades": free["clades"], "kc0": free["kc0"]}
        if self.versus is not None:
            second = self._inferred(runs[design.replicates :], topology)
            states = None if self.state is None else [self.state]
            scores["power"] = float(icefase.compare(given, second, states=states, topology=topology)["differs"].any())
        return scores

    def _inferred(self, runs: list[fatemap.Run], topology: str) -> icefase.IceFaseResult:
        trees = [inferred_tree(run, self.method) for run in runs]
        return icefase.infer(
            trees, [run.types for run in runs], topology=topology, method=METHODS[self.method].fate_map
        )
