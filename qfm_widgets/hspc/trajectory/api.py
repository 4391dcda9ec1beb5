"""Fit drift, diffusion and growth along one trajectory."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from ...core import (
    NOT_CONVERGED,
    Floats,
    InputError,
    RngLike,
    caution,
    check_choice,
    check_count,
    check_number,
    is_simulated,
    keeping_settings,
    remark,
    run_tasks,
    seed_from,
    stream,
)
from ...io import TableLike
from ..estimation.optimise import Optimum, best_of, minimise
from ..estimation.uncertainty import covariance_at
from ..flow import METHODS
from .likelihood import TrajectoryProblem, calibrated, pace_of, pose
from .model import FINAL_FINENESS, NODES
from .published import PublishedProblem, descend
from .reading import Sample, read_cells, read_sizes
from .result import TrajectoryFit

_ABOUT_THE_FIT = ("misfit", "undetermined", "default_used", NOT_CONVERGED)  # other notes are about the input
# The penalties that are tried span from nearly straight to nearly free splines; the usual one is their middle.
_SMOOTHINGS = (30.0, 10.0, 3.0, 1.0, 0.3)
_USUAL_SMOOTHING = 3.0
_FOLDS = 4


@keeping_settings
def fit_trajectory(
    cells: TableLike,
    sizes: TableLike = None,
    *,
    method: str = "default",
    smoothing: float | None = None,
    starts: int | None = None,
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> TrajectoryFit:
    """How fast do cells move and multiply along one unbranched trajectory?

    Parameters
    ----------
    cells : table or TrajectoryFit
        One row for each sequenced, labelled cell: `time` (days), `replicate` and `pseudotime`. Given a result, its
        data and settings are kept unless named.
    sizes : table
        Labelled cells in the whole trajectory: `time` and `size` for each animal; or `time`, `mean`, `sd` (or `se`)
        and `replicates` for each time.
    method : {"default", "paper"}
        "default" models each animal's histogram; "paper" uses areas between distribution functions.
    smoothing : float, optional
        The penalty on steps between spline nodes. By default it is chosen by predicting held-out times;
        the paper's is 1.
    starts : int, optional
        Random starting points: by default 4, and 6 for the paper's rougher objective.
    columns : dict, optional
        Your own headers, as {role: header}.
    rng : int or numpy.random.Generator
        The seed of the starting points.
    executor : concurrent.futures.Executor, optional
        Where the work runs.

    Returns
    -------
    TrajectoryFit
        With `rates`: diffusion, drift and growth along pseudotime, each with a 95% band.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> cells, sizes = hspc.example_cells()
    >>> fit_trajectory(cells, sizes, smoothing=3, starts=1)
    <TrajectoryFit (simulated): 7,200 cells from 18 animals at 6 times>
    """
    check_choice("method", method, METHODS)
    by_paper = method == "paper"
    seed = seed_from(rng)
    starts = check_count("starts", (6 if by_paper else 4) if starts is None else starts, 1, 1000)
    smoothing = None if smoothing is None else check_number("smoothing", smoothing, 0, 1e9, above=not by_paper)
    if isinstance(cells, TrajectoryFit):
        checked = cells.cells
        totals = cells.observed_sizes
        notes = [note for note in cells.notes if note.kind not in _ABOUT_THE_FIT]
        receipt = cells.receipt
    elif sizes is None:
        raise InputError("sizes is missing. Give the labelled cells in the whole trajectory at each time.")
    else:
        checked, table = read_cells(cells, columns)
        notes = list(table.notes)
        receipt = table.receipt
    if sizes is not None:
        totals, table = read_sizes(sizes, np.unique(checked["time"]), columns)
        notes += table.notes
        receipt += table.receipt
    sample = Sample(checked, totals, 0.0 if by_paper else float(checked["pseudotime"].min()))
    points = [_start(sample, stream(seed, start)) for start in range(starts)]
    result = (_fit_published if by_paper else _fit_default)(sample, points, smoothing, executor)
    settings = {"method": method, "smoothing": smoothing, "starts": starts, "rng": seed}
    result = replace(result, notes=(*notes, *result.notes))
    return replace(result, settings=settings, seed=seed, receipt=receipt, simulated=is_simulated(cells))


def _start(sample: Sample, random: np.random.Generator) -> Floats:
    """Nearly even rates, with growth at the root that makes up for the cells that drift away from it."""
    drift = np.log(0.1 * pace_of(sample.times)) + random.normal(0, 0.5) + random.normal(0, 0.3, NODES)
    growth = np.exp(drift.mean()) * np.linspace(1, -1, NODES) * random.uniform(1, 4)
    return np.concatenate([drift + np.log(0.03) + random.normal(0, 0.5), drift, growth])


def _best(optima: list[Optimum]) -> Optimum:
    if not (best := best_of(optima)).cost < 1e12:
        raise InputError("The model overflows from every start. Check the unit of time, or raise starts=.")
    return best


def _fit_published(
    sample: Sample, points: list[Floats], smoothing: float | None, executor: Executor | None
) -> TrajectoryFit:
    problem = PublishedProblem(sample, 1.0 if smoothing is None else smoothing)
    point = _best(run_tasks(partial(descend, problem), points, label="Fitting the trajectory", executor=executor)).point
    objective = float(np.sum(problem.terms(point, fineness=FINAL_FINENESS) ** 2) / 2)
    fitted = (problem.dynamics.initial, point.reshape(3, NODES), None, problem.smoothing, objective)
    note = "The paper's objective gives no bands, and very different rates may fit it alike."
    return TrajectoryFit(sample.cells, sample.sizes, sample.origin, *fitted, notes=(caution("undetermined", note),))


def _fit_default(
    sample: Sample, points: list[Floats], smoothing: float | None, executor: Executor | None
) -> TrajectoryFit:
    problem, known = pose(sample)
    problem = replace(problem, smoothing=smoothing or _USUAL_SMOOTHING)
    notes = []
    validation = None
    starts = [np.append(point, np.zeros(NODES)) for point in points]
    work = partial(minimise, problem, iterations=80, tolerance=0.2)
    point = _best(run_tasks(work, starts, label="Fitting the trajectory", executor=executor)).point
    problem, misfit = calibrated(problem, point, known)
    if known[0] and misfit > 1.3:
        notes.append(
            caution(
                "misfit",
                f"The model misses the densities by {misfit:.1f} times their noise; bands are widened to match.",
            )
        )
    if smoothing is None and len(sample.times) < 4:
        notes.append(
            remark("default_used", f"There are too few times to choose the smoothing, so it is {_USUAL_SMOOTHING:g}.")
        )
    elif smoothing is None:
        validate = partial(_held_out_errors, problem, point)
        folds = range(min(_FOLDS, len(sample.times) - 2))
        errors = np.array(run_tasks(validate, folds, label="Choosing the smoothing", executor=executor))
        validation = xr.Dataset({"error": ("smoothing", errors.sum(axis=0))}, {"smoothing": [*_SMOOTHINGS]})
        problem = replace(problem, smoothing=_least_adequate(errors))
    best = minimise(problem, point, tolerance=1e-2)
    if not best.converged:
        notes.append(caution(NOT_CONVERGED, "The fit had not converged when it stopped. Raise the smoothing."))
    fitted = (problem.dynamics.initial, best.point.reshape(4, NODES), covariance_at(problem, best.point))
    scores = (problem.smoothing, best.cost / 2, validation)
    return TrajectoryFit(sample.cells, sample.sizes, sample.origin, *fitted, *scores, notes=tuple(notes))


def _held_out_errors(problem: TrajectoryProblem, point: Floats, fold: int) -> list[float]:
    """For each smoothing, the error on one fold of the inner times. The first and the last are always fitted."""
    held = np.zeros(len(problem.times), dtype=bool)
    held[1 + fold : -1 : _FOLDS] = True
    errors = []
    for smoothing in _SMOOTHINGS:
        point = minimise(replace(problem, smoothing=smoothing).only(~held), point, iterations=30, tolerance=0.2).point
        errors.append(float(np.sum(problem.only(held).misses(point) ** 2)))
    return errors


def _least_adequate(errors: Floats) -> float:
    """The least smoothing that predicts within a standard error of the best.

    Where the data cannot choose, a strong penalty would give narrow bands around rates that it made up.
    """
    errors = np.nan_to_num(errors, nan=1e12).clip(0, 1e12)
    excess = errors - errors[:, [errors.sum(axis=0).argmin()]]
    adequate = excess.sum(axis=0) <= np.sqrt(len(excess)) * excess.std(axis=0, ddof=1) + 2
    return min(
        np.compress(adequate & (excess.sum(axis=0) <= 0.05 * errors.sum(axis=0).min() + 2), _SMOOTHINGS).tolist()
    )
