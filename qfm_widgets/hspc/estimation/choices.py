"""Choose the kind of model that a time course calls for: steady or changing sizes, and a closed or a fed root."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import fdtrc

from ...core import Floats, InputError, Note, caution, check_choice, listing, remark
from ..course import TimeCourse, holds_shares, unsized_clusters
from ..graph import Graph
from ..tables.measures import read_divisions, read_influx_curve, read_pool_sizes, read_window

_TREND_LEVEL = 0.01  # a trend with a smaller p changes the kind of model


def choose_model(
    counts: xr.DataArray, graph: Graph, options: Mapping[str, Any]
) -> tuple[xr.DataArray, Graph, dict[str, Any], list[Note]]:
    """The counts and the graph to fit, the settings that `options` leave open, and notes on each choice."""
    notes: list[Note] = []
    are_shares = holds_shares(counts)
    sizes = {} if options["sizes"] is None else read_pool_sizes(options["sizes"], graph.clusters)
    if are_shares:
        counts, sizes = _with_sizes_given_once(counts, sizes)
    elif sizes:
        raise InputError("sizes= goes with labelled fractions. Counts of cells hold their own sizes.")
    if are_shares and (options["method"] == "paper" or graph.logistic):
        raise InputError("method='paper' and logistic=True need counts of cells, and these are labelled fractions.")
    course = TimeCourse.of(counts, graph)
    if course.normalised:
        _check_normalised(counts, graph)
        text = f"The fractions are taken as divided by those of {graph.root!r}, whose own must be constant in time."
        notes.append(remark("model", text))
    steady = _choose_steady(course, graph, sizes, options["steady"], notes)
    if exact := [name for name, (_, error) in sizes.items() if not error]:
        text = f"The sizes of {listing(exact)} came without errors, so the rates' intervals take them as exact."
        notes.append(remark("model", text))

    influx = "constant" if options["influx"] is True else options["influx"]
    labelling = () if options["labelling"] is None else read_window(options["labelling"])
    if influx is None:
        may_be_fed = options["method"] == "default" and not labelling and _root_is_plain(graph)
        influx = "constant" if may_be_fed and _root_label_changes(course, graph) else False
    if isinstance(influx, str) and influx == "constant":
        text = (
            f"{graph.root!r} is taken to be fed from outside, by cells whose labelled share is constant. If that share "
            "rose slowly, the true residence time is shorter. influx= and labelling= choose other models."
        )
        notes.append(remark("model", text))
    if isinstance(influx, str | bool):
        check_choice("influx", influx, ["constant", "rising", False])
        graph = replace(graph, influx=str(influx or ""), labelling=labelling)
    else:
        influx = read_influx_curve(influx)
        graph = replace(graph, influx="given", influx_curve=influx, labelling=labelling)
    if graph.is_supplied and (graph.logistic or course.normalised or len(graph.populations) < 2):
        raise InputError(
            "influx= and labelling= need fractions that were not divided by the root's, or counts of both labelled "
            "and unlabelled cells. They do not go with logistic=True."
        )
    divisions = None if options["divisions"] is None else read_divisions(options["divisions"], graph.compartments)
    chosen = {"sizes": sizes or None, "steady": steady, "influx": influx, "labelling": labelling or None}
    return counts, graph, chosen | {"divisions": divisions}, notes


def _with_sizes_given_once(counts: xr.DataArray, sizes: dict[str, Any]) -> tuple[xr.DataArray, dict[str, Any]]:
    """A total that is the same in every row is one measurement, not one for each animal."""
    cells = counts.to_numpy().copy()
    sizes = dict(sizes)
    for position, name in enumerate(counts["cluster"].values.tolist()):
        totals = cells[:, 1, position]
        seen = totals[~np.isnan(totals)]
        if len(seen) and np.ptp(seen) <= 1e-9 * seen[0]:
            sizes.setdefault(name, (float(seen[0]), 0.0))
            totals[:] = np.nan
    return counts.copy(data=cells), dict(sorted(sizes.items()))


def _check_normalised(counts: xr.DataArray, graph: Graph) -> None:
    own = counts.to_numpy()[:, 0, graph.root_cluster]
    if not np.allclose(own[~np.isnan(own)], 1):
        raise InputError(
            f"The fractions seem divided by one population's, but those of the root {graph.root!r} are not all 1. "
            "Make that population the root, or pass normalised=False."
        )


def _choose_steady(course: TimeCourse, graph: Graph, sizes: Mapping[str, Any], steady: Any, notes: list[Note]) -> bool:
    check_choice("steady", steady, [None, True, False])
    if steady and graph.logistic:
        raise InputError("A logistic root grows, so it does not go with steady=True.")
    if not course.are_shares:
        return bool(steady)
    is_followed = (course.total(course.known)[:, 1] > 0).sum(axis=0) > 1
    if steady is False and not is_followed.all():
        lacking = listing(np.compress(~is_followed, graph.clusters).tolist())
        raise InputError(f"steady=False needs totals at several times, and there are none for {lacking}.")
    days = course.times[course.visit]
    changing = [
        name
        for name, totals in zip(graph.clusters, course.cells[:, 1].T, strict=True)
        if _trend_p(days, np.log(totals)) < _TREND_LEVEL / len(graph.clusters)
    ]
    if steady is None:
        steady = not (changing and is_followed.all())
    if not steady:
        notes.append(remark("model", "Sizes may change in time, and are fitted to the totals."))
    elif changing:
        notes.append(caution("model", f"A steady state is assumed, but the totals of {listing(changing)} change."))
    elif not unsized_clusters(course, graph, sizes):
        notes.append(remark("model", "A steady state is assumed: sizes were given once, or show no trend."))
    return bool(steady)


def _root_is_plain(graph: Graph) -> bool:
    """Whether nothing in the graph could change the root's labelled share."""
    return not graph.logistic and graph.in_root.sum() == 1 and not graph.in_root[graph.target].any()


def _root_label_changes(course: TimeCourse, graph: Graph) -> bool:
    if len(graph.populations) < 2:
        return False
    root = course.cells[:, :, graph.root_cluster]
    with np.errstate(invalid="ignore"):
        shares = root[:, 0] if course.are_shares else root[:, 0] / root.sum(axis=1)
    # The square root evens out the scatter of small and large shares.
    return _trend_p(course.times[course.visit], np.sqrt(shares)) < _TREND_LEVEL


def _trend_p(days: Floats, values: Floats) -> float:
    """An F test of a constant against the best curve that relaxes exponentially, from quickly to nearly straight."""
    days, values = days[~np.isnan(values)], values[~np.isnan(values)]
    if len(values) < 4 or np.ptp(days) == 0 or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return 1.0
    scales = np.geomspace(np.diff(np.unique(days)).min() / 2, 5 * np.ptp(days), 12)
    curves = np.exp(-(days - days.min()) / scales[:, None])
    explained = (np.corrcoef(values, curves)[0, 1:] ** 2).max()
    freedom = len(values) - 3
    return float(fdtrc(2, freedom, explained / 2 / max((1 - explained) / freedom, 1e-300)))
