"""The simulator, the planner and the fate map widget. The R times were recorded on a comparable machine."""

import itertools
from collections.abc import Iterator
from functools import partial

import qfm_widgets as qw
from qfm_widgets.core import run_tasks

from .harness import SHARED, Case, Peer


def trial(fate_map: qw.FateMap, sampling: str, seed: int) -> dict[str, float]:
    return qw.study.recover(qw.fatemap.simulate(fate_map, sampling=sampling, rng=seed), method="paper").scores


def cases(large: bool) -> Iterator[Case]:
    fate_map, in_r = qw.fatemap.random(16, rng=7), partial(Peer, "the authors' R code, as recorded")
    simulate = partial(qw.fatemap.simulate, fate_map, sampling="capped", rng=7)
    yield Case("A random fate map, 64 types", partial(qw.fatemap.random, 64, rng=7))
    yield Case("Simulation, 1,600 cells x 50 sites", simulate, 0.05, in_r(lambda: 95.0))
    yield Case("Simulate, infer and score, 1,600 cells", partial(trial, fate_map, "fixed", 7), 0.3, in_r(lambda: 430.0))

    widget, times = qw.FateMapWidget(editing="Endoderm"), itertools.cycle([5.5, 6.5, 7.5])
    yield Case(
        "Widget: move a commitment and recover the map", lambda: setattr(widget, "commitment_time", next(times)), 0.5
    )
    if large:
        yield Case("Simulation, up to 100,000 cells x 50 sites", partial(simulate, cells_per_type=6_250))
        yield Case("Planner, 12 designs x 5 repeats", partial(qw.study.plan, fate_map, method="paper", rng=7))
    if large and SHARED.is_dir():
        from .study_fatemap import SAMPLINGS, panel_map

        tasks = list(itertools.product(map(panel_map, range(1, 54)), SAMPLINGS, range(5)))
        sweep = partial(run_tasks, lambda task: trial(*task), tasks, label="Experiments")
        yield Case("The paper's 530 experiments with 16 types", sweep, 180.0)
