"""The memory model, beside a dense Gaussian process in SciPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from qfm_widgets import memory
from qfm_widgets.memory.posterior.problem import Problem

from .dense_memory import dense_log_likelihood, dense_problems
from .harness import SHARED, Case, Peer, warm_seconds


def cases(large: bool) -> Iterator[Case]:
    if large:
        for per_hour in (12, 120):
            traces = memory.simulate(memory.Model(), frame_interval=1 / per_hour, rng=11)
            yield Case(f"Laplace fit, {per_hour} frames an hour", partial(memory.fit, traces, half_life=1, rng=0))
        for pairs in (50, 1000, 5000):
            traces = memory.simulate(memory.Model(), pairs, rng=11)
            yield Case(f"Laplace fit, {pairs:,} simulated pairs", partial(memory.fit, traces, half_life=1, rng=0))
        return
    read = partial(memory.read, SHARED / "data/memory/Rbpj.xlsx", frame_interval=5 / 60)
    traces, model = read(), memory.Model(half_life=1.33, noise=1)
    problem = Problem.of(traces, model.half_life, "paper", noise=1.0)
    own, shared = problem.start_own, np.array([np.log(24), 0.4, 1e-7, 0, np.log(0.5), 0])
    dense = partial(dense_log_likelihood, dense_problems(traces, model, **problem.likelihood.from_own(own)))
    yield Case("Read a sheet of 50 pairs", read)
    yield Case(
        "Likelihood of Rbpj",
        partial(problem.likelihood, own, shared),
        peer=Peer("SciPy's dense Cholesky alone", partial(warm_seconds, dense)),
    )
    yield Case("The same with its gradient", partial(problem.likelihood.slopes, own, shared))
    yield Case("Laplace fit of Rbpj, both priors", partial(memory.fit, traces, half_life=1.33, rng=0), 2)
    yield Case("NUTS fit of Rbpj", partial(memory.fit, traces, half_life=1.33, sampler="nuts", rng=0), 20)
