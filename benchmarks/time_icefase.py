"""ICE-FASE. The authors' R code took 7.3 CPU-seconds for a tree of 1,600 cells on a comparable machine."""

from collections.abc import Iterator
from functools import partial

import qfm_widgets as qw

from .harness import Case, Peer


def cases(large: bool) -> Iterator[Case]:
    sizes = [(16, 100), (64, 100), *([(16, 1_000), (16, 6_250), (200, 100)] if large else [])]
    for n_types, cells in sizes:
        fate_map = qw.fatemap.random(
            n_types, shape="balanced", sampling_time=11.5 + (cells > 100) + 4 * (n_types > 64), rng=7
        )
        run = qw.fatemap.simulate(fate_map, cells_per_type=cells, sampling="capped", sites=0, rng=7)
        size, usual = f"{run.tree.n_leaves:,} cells, {n_types} types", (n_types, cells) == sizes[0]
        infer = partial(qw.icefase.infer, run.tree, run.types)
        peer = Peer("the authors' R code, as recorded", lambda: 7.3) if usual else None
        yield Case(f"ICE-FASE, paper's method, {size}", partial(infer, method="paper"), 0.02 if usual else None, peer)
        yield Case(f"ICE-FASE, default method, {size}", infer, 0.1 if usual else None)
        if n_types == 200:
            few = partial(qw.study.saturation, infer(), repeats=1, rng=1)
            yield Case(f"Saturation, 4 subsamples, {size}", few)
        if usual:
            result = infer()
            yield Case(f"Comparing two conditions, {size}", partial(qw.icefase.compare, result, result))
            yield Case(f"Saturation, 40 subsamples, {size}", partial(qw.study.saturation, result, rng=1))
