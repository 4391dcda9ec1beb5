"""Choose the further sampling days that would tell most."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core import Floats, InputError, check_count
from ..course import TimeCourse
from ..estimation.assessment import fitted_sizes
from ..estimation.fitting import check_has_noise, noise_of, problem_of
from ..estimation.problem import FlowProblem
from ..estimation.shares import ShareNoise
from ..estimation.uncertainty import covariance_at
from ..result import FlowFit

_MOST_DAYS = 200
_HOPELESS = 10.0  # a relative error beyond which one rate is no worse known than another


def suggest_days(fit: FlowFit, *, picks: int = 3, animals: int = 4, days: ArrayLike | None = None) -> pd.DataFrame:
    """On which further days would animals best fix the rates that are not determined?

    Days are picked one after another, each to shrink those rates' intervals most if the fitted model is right. If all
    rates are determined, all count.

    Parameters
    ----------
    fit : FlowFit
        The experiment so far.
    picks : int
        How many days to pick. A day may be picked again.
    animals : int
        The animals to take on each.
    days : list of float, optional
        The days that are possible. By default, from the first sample to twice the experiment's length after it.
        The model begins at the first sample, so earlier days cannot be judged.

    Returns
    -------
    pandas.DataFrame
        A row for each pick: its `day`, the rate that it `helps_most`, and that rate's relative standard error before
        the pick (`error_before`) and after it (`error_after`). `determined` is how many rates should by then be known
        within tenfold.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> suggest_days(hspc.example(), picks=1, days=[5, 300])["day"].tolist()
    [5.0]
    """
    check_has_noise(fit)
    picks = check_count("picks", picks, 1, 50)
    animals = check_count("animals", animals, 1, 1000)
    model, graph = fit.model, fit.model.graph
    if days is None:
        span = model.end_time - model.start_time
        elapsed = np.array([float(f"{day:.2g}") for day in np.geomspace(span / 300, 2 * span, 40)])
        days = model.start_time + np.append(0, elapsed.round() if span >= 40 else elapsed)
    days = np.unique(model.checked_days(days))
    if not 0 < len(days) <= _MOST_DAYS:
        raise InputError(f"days must hold from 1 to {_MOST_DAYS} days.")
    problem = problem_of(fit)
    slots = np.intersect1d(graph.rate_slots, problem.free)
    if not len(slots):
        raise InputError("Every rate is fixed, so no sample could improve one.")
    is_vague = ~fit.estimates["determined"].to_numpy()[slots]
    wanted = is_vague if is_vague.any() else np.ones(len(slots), dtype=bool)
    columns = np.searchsorted(problem.free, slots)
    rates = np.maximum(model.values[slots], 0.01 * problem.floor[slots])

    def errors(covariance: Floats) -> Floats:
        return np.sqrt(np.abs(np.diag(covariance)[columns]) * fit.dispersion) / rates

    def updated(covariance: Floats, jacobian: Floats) -> Floats:
        reach = jacobian @ covariance
        return covariance - reach.T @ np.linalg.solve(np.eye(len(jacobian)) + reach @ jacobian.T, reach)

    jacobians = _jacobians_on(fit, problem, days, animals)
    covariance = covariance_at(problem, problem.start)
    rows = []
    for _ in range(picks):
        trials = [updated(covariance, jacobian) for jacobian in jacobians]
        scores = [np.log(errors(trial)[wanted] / (1 + errors(trial)[wanted] / _HOPELESS)).sum() for trial in trials]
        best = int(np.nanargmin(scores))
        before = errors(covariance)
        covariance = trials[best]
        after = errors(covariance)
        helped = np.argmax(np.where(wanted, before / after, 0))
        row = {"day": days[best], "helps_most": graph.names[slots[helped]]}
        row |= {"error_before": before[helped], "error_after": after[helped]}
        rows.append(row | {"determined": int((fit.cutoff * after < 1).sum())})
    return pd.DataFrame(rows)


def _jacobians_on(fit: FlowFit, problem: FlowProblem, days: Floats, animals: int) -> Floats:
    """(day, term, free value): of the residuals that new animals would add, measured as the old ones were."""
    course = TimeCourse.of(fit.counts, fit.model.graph)
    noise = noise_of(fit)
    assert noise is not None
    expected = fitted_sizes(fit.model, days)
    if isinstance(noise, ShareNoise):
        totals = expected.sum(axis=1)
        noise = replace(noise, shares=expected[:, 0] / totals)
        expected = np.stack([noise.shares, totals], axis=1)
    target = noise.target(TimeCourse(np.where(course.known.any(axis=0), expected, np.nan), days))
    jacobian = replace(problem, target=target).linearised(problem.start)[1][: target.centre.size]
    return np.sqrt(animals) * jacobian.reshape(len(days), -1, len(problem.free))
