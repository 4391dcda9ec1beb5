"""Fit a flow model to a label-propagation time course."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core import (
    InputError,
    RngLike,
    check_choice,
    check_count,
    keeping_settings,
    natural_order,
    run_tasks,
    seed_from,
)
from ..io import TableLike
from .course import TimeCourse, holds_shares
from .estimation.choices import choose_model
from .estimation.fitting import best_fit, problem_of, with_profiles
from .estimation.posing import settings_on
from .estimation.uncertainty import bootstrap_refit
from .flow import METHODS
from .graph import build_graph, read_edges
from .reading import Counts, read_for
from .result import FlowFit

# The kinds of note that a fit itself makes. All others are about the input, and outlive a refit.
_ABOUT_THE_FIT = (
    "misfit",
    "undetermined",
    "negative_counts",
    "no_sizes",
    "noise_assumed",
    "better_fit",
    "not_converged",
)


@keeping_settings
def fit(
    counts: TableLike,
    edges: TableLike = None,
    *,
    root: str | None = None,
    method: str = "default",
    sizes: TableLike = None,
    steady: bool | None = None,
    influx: TableLike = None,
    labelling: float | tuple[float, float] | None = None,
    divisions: TableLike = None,
    logistic: bool = False,
    hidden: Mapping[str, Sequence[str]] | None = None,
    switch_times: Sequence[float] = (),
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, tuple[float, float]] | None = None,
    max_rate: float | None = None,
    starts: int = 4,
    samples: TableLike = None,
    percent: bool = False,
    normalised: bool | None = None,
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> FlowFit:
    """How fast do cells flow from one population to the next? Fit rates along a graph to the spread of a label.

    Parameters
    ----------
    counts : table, dict of tables or FlowFit
        `time` (days), `replicate` and `cluster`, with the labelled `fraction` and any `total`, or with `labelled` and
        any `unlabelled` cells; see `read`. Given a result, its data, edges and settings are kept unless named.
    edges : table or list of pairs
        The routes that cells may take: `source` and `target`. Cycles are allowed.
    root : str, optional
        The cluster that feeds all others. By default, the one that no edge reaches.
    method : {"default", "paper"}
        "default" models each animal; "paper" compares four pooled observables, and needs counts of cells.
    sizes : table or dict, optional
        Pool sizes to go with fractions, absolute or relative: `cluster`, `size`, and `se`, or `sd` and `n`.
        Or {cluster: size}, or {cluster: (size, standard error)}.
    steady : bool, optional
        Whether sizes are constant, so that proliferation follows from the balance. By default they are for fractions,
        unless the totals show a trend.
    influx : {"constant", "rising", False} or table, optional
        Feed the root from outside, with cells whose labelled share is constant, rises from day 0 at a fitted rate, or
        follows a table of `time` and `fraction`. By default "constant", if the root's labelled share changes.
    labelling : float or pair of float, optional
        The root's cells gain the label, at a fitted rate, until this day or between these two.
    divisions : table or dict, optional
        Measured division rates (1/day): `cluster`, `division` and `se`, or {cluster: (rate, standard error)}.
        They cap net proliferation, and give death rates and lifetimes.
    logistic : bool
        Let the root's cluster grow to a capacity.
    hidden : dict, optional
        Sub-compartments that are counted together, as {cluster: [names]}. Edges name the sub-compartments.
    switch_times : list of float
        Days on which all rates change.
    bounds, fixed, priors : dict, optional
        By parameter name, such as "A->B", "proliferation A" or "labelled A": (lowest, highest), a value,
        and (mean, standard deviation).
    max_rate : float, optional
        The fastest rate a day. By default 4, or more if the sampling is dense enough to show more.
    starts : int
        Random starting points, of which the best fit is kept.
    samples, percent, normalised, columns : optional
        A sheet of animals, what the fractions are, and your own headers, as in `read`.
    rng : int or numpy.random.Generator
        The seed of the starting points.
    executor : concurrent.futures.Executor, optional
        Where the starts run.

    Returns
    -------
    FlowFit
        With `edges` (rates, 1/day) and `compartments` (turnover, 1/day; residence time, days), and 95% intervals.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> marrow = hspc.example_model()
    >>> counts = hspc.simulate(marrow, [3, 7, 14, 28, 56, 112], rng=1)
    >>> fit(counts, list(marrow.graph.edges), root="HSC")
    <FlowFit (simulated): 10 compartments, 9 edges, 24 animals>
    """
    check_choice("method", method, METHODS)
    if isinstance(counts, FlowFit):
        edges = list(counts.model.graph.edges) if edges is None else edges
        kept = tuple(note for note in counts.notes if note.kind not in (*_ABOUT_THE_FIT, "model"))
        counts = Counts(counts.counts, kept, counts.receipt, counts.simulated)
    if edges is None:
        raise InputError("edges is missing. Give the routes that cells may take, such as [('HSC', 'MPP')].")
    table, pairs = read_edges(edges, columns)
    parts = {name for members in (hidden or {}).values() for name in members}
    named = {name for pair in pairs for name in pair if name not in parts} | set(hidden or {})
    checked = read_for(named, counts, samples, percent, normalised, columns)
    cells = checked.cells
    clusters = cells["cluster"].values.tolist()
    if cells.attrs.get("normalised"):  # the root's own fractions are all one, and often left out
        clusters = natural_order({*clusters, *(named - {target for _, target in pairs})})
    populations = ["labelled", "unlabelled"] if holds_shares(cells) else cells["population"].values.tolist()
    structure: dict[str, Any] = {"root": root, "hidden": hidden, "logistic": logistic, "switch_times": switch_times}
    graph = build_graph(table, pairs, clusters, populations=populations, **structure)
    options = {"method": method, "sizes": sizes, "steady": steady, "influx": influx}
    options |= {"labelling": labelling, "divisions": divisions}
    cells, graph, chosen, choices = choose_model(cells.reindex(cluster=graph.clusters), graph, options)
    settings = structure | {"root": graph.root, "switch_times": graph.switch_times, "method": method} | chosen
    settings |= {"bounds": bounds, "fixed": fixed, "priors": priors, "max_rate": max_rate}
    settings |= {"starts": check_count("starts", starts, 1, 1000), "rng": seed_from(rng)}
    if holds_shares(cells):
        settings |= {"percent": percent, "normalised": bool(cells.attrs["normalised"])}
    result = best_fit(cells, graph, settings, [*checked.notes, *table.notes, *choices], None, executor)
    receipt = tuple(dict.fromkeys([*checked.receipt, *table.receipt]))
    return replace(result, simulated=checked.simulated, receipt=receipt)


def refit(fit: FlowFit, changes: Mapping[str, float] | None = None, *, executor: Executor | None = None) -> FlowFit:
    """Does another graph fit better? Fit the same data again, with edges added or cut.

    Parameters
    ----------
    fit : FlowFit
        The first fit, whose settings are kept.
    changes : dict, optional
        Starting values by name. A new "A->B" adds an edge, and a rate of 0 cuts one.
    executor : concurrent.futures.Executor, optional
        Where the refits run.

    Returns
    -------
    FlowFit
        The best fit from those values and from the usual random starts.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> refit(hspc.example(), {"HSC->Megakaryocyte": 0.01}).edges.sizes["edge"]
    10
    """
    model = fit.model.edited(changes or {})
    old = model.graph
    touched = np.isin(old.rate_slots, [slot for name in changes or {} for slot in old.slots(name)]).any(axis=0)
    kept = [old.edges[edge] for edge in np.flatnonzero(model.values[old.rate_slots].any(axis=0) | ~touched)]
    structure = {name: fit.settings[name] for name in ("root", "hidden", "logistic", "switch_times")}
    checked = build_graph(*read_edges(kept, None), old.clusters, populations=old.populations, **structure)
    graph = old.with_edges(checked.edges)
    notes = [note for note in fit.notes if note.kind not in _ABOUT_THE_FIT]
    result = best_fit(fit.counts, graph, settings_on(graph, old, fit.settings), notes, model.on(graph).values, executor)
    return replace(result, simulated=fit.simulated, receipt=fit.receipt)


def profile(fit: FlowFit, *, executor: Executor | None = None) -> FlowFit:
    """How far can each rate move before the fit worsens? Replace the curvature's intervals by profile likelihood.

    Parameters
    ----------
    fit : FlowFit
        The fit.
    executor : concurrent.futures.Executor, optional
        Where the refits run.

    Returns
    -------
    FlowFit
        The same fit with new 95% intervals, which are more exact where the data are weak.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> profile(hspc.example()).estimates.attrs["intervals"]
    'profile likelihood'
    """
    profiled = with_profiles(fit, np.arange(fit.estimates.sizes["parameter"]), executor)
    return replace(profiled, estimates=profiled.estimates.assign_attrs(intervals="profile likelihood"))


def bootstrap(fit: FlowFit, refits: int = 200, *, rng: RngLike = 0, executor: Executor | None = None) -> FlowFit:
    """How much would the curves change in another experiment? Refit to new data, for their bands.

    By default each refit is to new data from the fitted model and noise, which needs no replicates.
    A fit by `method="paper"` resamples the animals of each time point.

    Parameters
    ----------
    fit : FlowFit
        The fit.
    refits : int
        How many data sets to draw.
    rng : int or numpy.random.Generator
        The seed.
    executor : concurrent.futures.Executor, optional
        Where the refits run.

    Returns
    -------
    FlowFit
        The same fit with `draws` (refit, parameter), from which `curves` and `fractions` then take their bands.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> len(bootstrap(hspc.example(), 20).draws)
    20
    """
    course = TimeCourse.of(fit.counts) if fit.noise is None else None
    work = partial(bootstrap_refit, problem_of(fit), course, np.sqrt(fit.dispersion), seed_from(rng))
    tasks = range(check_count("refits", refits, 10, 10_000))
    return replace(fit, draws=np.array(run_tasks(work, tasks, label="Bootstrapping", executor=executor)))
