"""The exact posterior, by nutpie's No-U-Turn sampler."""

import warnings
from concurrent.futures import Executor
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...core import Floats, check_limit, checkpoint, run_tasks, stream
from ...core.diagnostics import rhat_and_ess
from ...core.errors import missing_extra
from . import hierarchy as h
from .kalman import N_OWN, N_SHARED
from .laplace import Gaussians
from .problem import Problem

MAX_PAIRS = 1000
MOST_RHAT = 1.01
LEAST_ESS = 400
_CHAINS = 4
_RUNS = ((300, 800), (500, 2500))  # steps of tuning, and draws


def check_available(pairs: int) -> None:
    if not find_spec("nutpie"):
        raise missing_extra("sampler='nuts'", "mcmc")
    check_limit("pairs for NUTS", pairs, MAX_PAIRS, "Use sampler='laplace', which is close to it at this size.")


def sample(
    problem: Problem, gaussians: Gaussians, starts: Floats, seed: int, executor: Executor | None
) -> tuple[Floats, Floats, Floats]:
    """Draws over (chain, draw, global parameter), and the R-hat and ESS of the free ones.

    Each chain starts from a row of `starts`. A first run that falls short is followed by a longer one.
    """
    for attempt, (tune, count) in enumerate(_RUNS):
        tasks = [(starts[chain], stream(seed, 2, attempt, chain)) for chain in range(_CHAINS)]
        work = partial(_chain, problem, gaussians, tune, count)
        draws = np.array(run_tasks(work, tasks, label="Sampling with NUTS", executor=executor))
        rhat, ess = rhat_and_ess(draws)
        if rhat.max() < MOST_RHAT and ess.min() > LEAST_ESS:
            break
    return problem.whole(draws), rhat, ess


def log_density(problem: Problem) -> Any:
    """A function from the free global parameters and the pairs' raw ones to the log posterior and its gradient."""
    count = int(problem.free.sum())
    pairs = len(problem.start_own)
    prior = problem.prior
    point = problem.start.copy()
    in_point = np.empty(h.N_GLOBAL)
    at = np.empty(h.LOG_PRIOR + 1)
    own = np.empty((pairs, N_OWN))
    slopes = np.empty((pairs, N_OWN + N_SHARED))

    def evaluate(position: Floats) -> tuple[float, Floats]:
        point[problem.free] = position[:count]
        raw = position[count:].reshape(pairs, N_OWN)
        gradient = np.empty_like(position)
        h.population(point, prior, at)
        h.uncentre(raw, at, own)
        fit = problem.likelihood(own, at[h.SHARED : h.LOG_PRIOR], slopes)
        value = h.joint(point, prior, raw, slopes, in_point, gradient[count:].reshape(pairs, N_OWN))
        gradient[:count] = in_point[problem.free]
        return sum(fit.tolist(), value), gradient

    return evaluate


def _chain(
    problem: Problem, gaussians: Gaussians, tune: int, draws: int, task: tuple[Floats, np.random.Generator]
) -> Floats:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ announces its next version
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc

    point, random = task
    at = problem.population(point)
    count = int(problem.free.sum())
    means, covariance = gaussians.pairs_given(at)
    own = means + (np.linalg.cholesky(covariance) @ random.normal(size=(*means.shape, 1)))[..., 0]
    start = np.concatenate([point[problem.free], h.centre(own, at).ravel()])
    model = from_pyfunc(
        len(start),
        partial(log_density, problem),
        lambda *_: lambda position: {"point": position[:count].copy()},
        [np.dtype(float)],
        [(count,)],
        ["point"],
        make_initial_point_fn=lambda _: start,
    )
    options = {"chains": 1, "cores": 1, "progress_bar": False, "save_warmup": False, "blocking": False}
    running = nutpie.sample(model, draws=draws, tune=tune, seed=int(random.integers(2**31)), **options)
    try:
        while True:
            try:
                return running.wait(timeout=0.1).posterior["point"].to_numpy()[0]
            except TimeoutError:
                checkpoint()
    except BaseException:
        running.cancel()
        raise
