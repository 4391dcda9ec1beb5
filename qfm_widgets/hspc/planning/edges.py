"""Is the graph right? Try each plausible edge that it lacks, and each that it could do without."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.special import stdtr

from ...core import (
    Bools,
    Floats,
    Note,
    caution,
    check_limit,
    counted,
    listing,
    remark,
    run_tasks,
)
from ..course import TimeCourse
from ..estimation.fitting import check_has_noise, noise_of
from ..estimation.optimise import best_of, minimise
from ..estimation.posing import pose, settings_on
from ..estimation.uncertainty import covariance_at
from ..flow import FlowModel
from ..graph import Graph, read_edges
from ..result import FlowFit

MAX_CANDIDATES = 1000
_LEVEL = 0.05  # the chance of claiming any edge that is not there
_AS_GOOD = 4.0  # graphs whose chi-square differs by less cannot be told apart
_TRIAL_SHARES = (0.05, 0.5)  # of its target's inflow, which a new edge carries at the starts

Edge = tuple[str, str]


def rank_edges(
    fit: FlowFit, *, candidates: Iterable[Edge] | None = None, executor: Executor | None = None
) -> pd.DataFrame:
    """Is there a bypass, or is an edge needless? Refit with each single edge added or removed, and rank them.

    Parameters
    ----------
    fit : FlowFit
        The fit of the graph that you believe in.
    candidates : table or list of pairs, optional
        The edges to try. By default, every edge that does not lead back to an ancestor or into the root, and every
        present edge without which all compartments can still be reached.
    executor : concurrent.futures.Executor, optional
        Where the refits run.

    Returns
    -------
    pandas.DataFrame
        A row for each edge, the likeliest addition first and removals last:
        `source`, `target` and `change` ("add" or "remove"); `gain`, the
        fall in chi-square; `p`, the chance of so much evidence for the edge if it is absent, corrected for the number
        of edges tried; `inflow_share`, the part of the target's inflow that the edge carries, with the 95% limit
        `inflow_share_upper`; and a `verdict`. `attrs["notes"]` says what the data cannot tell.

    Examples
    --------
    >>> from qfm_widgets import hspc
    >>> rank_edges(hspc.example(), candidates=[("HSC", "Megakaryocyte")])["verdict"].tolist()
    ['no evidence']
    """
    check_has_noise(fit)
    graph = fit.model.graph
    edges = _plausible(graph) if candidates is None else _checked(graph, candidates)
    check_limit("edges to try", len(edges), MAX_CANDIDATES, "Name the plausible ones in candidates=.")
    rows = run_tasks(partial(_try_edge, fit), edges, label="Trying edges", executor=executor)
    names = ["source", "target", "change", "gain", "inflow_share", "inflow_share_upper"]
    table = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names[3:], float))
    is_added = table["change"] == "add"
    evidence = table["gain"].where(is_added, -table["gain"]).clip(lower=0)
    # Half of the chance of a false claim is spent on the few bypasses, and half on the many edges between branches.
    leads_to = _leads_to(graph)
    is_bypass = pd.Series([leads_to[tuple(map(graph.compartments.index, edge))] for edge in edges], dtype=bool)
    kinds = is_bypass[is_added]
    tried = (kinds.map(kinds.value_counts()) * kinds.nunique()).reindex(table.index, fill_value=1)
    p = stdtr(max(fit.freedom - 1, 3), -np.sqrt(evidence))  # one-sided, since a rate cannot be negative
    table.insert(4, "p", (p * tried).clip(upper=1))
    table["score"] = table["gain"] - 2 * np.log(tried.astype(float))
    is_shown = table["p"] < _LEVEL
    table["verdict"] = np.select(
        [is_added & is_shown, is_added, is_shown], ["supported", "no evidence", "needed"], "not needed"
    )
    table = table.sort_values(["change", "score"], ascending=[True, False], kind="stable", ignore_index=True)
    # One true edge lends some of its gain to every edge that resembles it.
    outdone = (table["verdict"] == "supported") & (table["score"] < table["score"].head(1).max() - _AS_GOOD)
    table.loc[outdone, "verdict"] = "a better edge exists"
    if any(note.kind == "misfit" for note in fit.notes):
        table["verdict"] = table["verdict"].replace("supported", "eases a misfit")
    table = table.drop(columns="score")
    table.attrs["notes"] = _limits_of(table)
    if (table["verdict"] == "eases a misfit").any():
        text = "A wrong edge can soak up part of a misfit. Believe one only if the misfit is gone after a refit."
        table.attrs["notes"].insert(0, caution("edges", text))
    return table


def _stays_connected(graph: Graph, edge: Edge) -> bool:
    return len(graph.with_edges(set(graph.edges) - {edge}).reached) == len(graph.compartments)


def _leads_to(graph: Graph) -> Bools:
    """(compartment, compartment): whether cells of the first can reach the second."""
    count = len(graph.compartments)
    links = coo_array((np.ones(len(graph.edges)), (graph.source, graph.target)), shape=(count, count))
    return np.isfinite(shortest_path(links.toarray()))


def _plausible(graph: Graph) -> list[Edge]:
    leads_to = _leads_to(graph)
    pairs = [
        (graph.compartments[source], graph.compartments[target])
        for source, target in permutations(range(len(leads_to)), 2)
        if not leads_to[target, source] and not graph.in_root[target]
    ]
    added = [pair for pair in pairs if pair not in graph.edges]
    return added + [edge for edge in graph.edges if _stays_connected(graph, edge)]


def _checked(graph: Graph, candidates: Iterable[Edge]) -> list[Edge]:
    table, pairs = read_edges(candidates, None)
    for row, pair in enumerate(pairs):
        if unknown := [name for name in pair if name not in graph.compartments]:
            raise table.error(f"{listing(unknown)} is not among {listing(graph.compartments, 12)}.", row=row)
        if pair in graph.edges and not _stays_connected(graph, pair):
            raise table.error(f"without this edge nothing reaches {pair[1]!r}, so it cannot be tested.", row=row)
    return pairs


def _try_edge(fit: FlowFit, edge: Edge) -> tuple[str, str, str, float, float, float]:
    """The row of one edge. The noise stays as in `fit`, so that chi-squares can be compared."""
    old = fit.model.graph
    is_added = edge not in old.edges
    graph = old.with_edges({*old.edges} ^ {edge})
    course = TimeCourse.of(fit.counts, old)
    problem = pose(fit.model.on(graph), course, settings_on(graph, old, fit.settings), noise_of(fit))
    if is_added:
        starts = [_carrying(fit.model.on(graph), edge, share) for share in _TRIAL_SHARES]
    else:
        starts = [_carrying(fit.model, edge, 0.0).on(graph), problem.model]
    best = best_of([minimise(problem, start.values[problem.free], iterations=60, tolerance=0.01) for start in starts])
    gain = (fit.chi2 - problem.target.within - best.cost) / fit.dispersion
    if is_added:
        found = problem.at(best.point)
        covariance = fit.dispersion * found.covariance_of_values(covariance_at(found, found.start))
        return *edge, "add", max(gain, 0.0), *_inflow_share(found.model, covariance, fit.cutoff, edge)
    return *edge, "remove", min(gain, 0.0), *_inflow_share(fit.model, fit.covariance, fit.cutoff, edge)


def _inflows(model: FlowModel, edge: Edge) -> tuple[Floats, Floats]:
    """The mean size of each edge's source, or zero unless it feeds the same target; and 1 for `edge` itself."""
    graph = model.graph
    sizes = model.solve(np.linspace(model.start_time, model.end_time, 9)).to_numpy().sum(axis=1).mean(axis=0)
    position = graph.edges.index(edge)
    return np.where(graph.target == graph.target[position], sizes[graph.source], 0), np.eye(len(graph.edges))[position]


def _carrying(model: FlowModel, edge: Edge, share: float) -> FlowModel:
    """The model in which `edge` carries that share of its target's inflow, and no size changes for it."""
    graph = model.graph
    sizes, own = _inflows(model, edge)
    values = model.values.copy()
    for rate_slots, proliferation_slots in zip(graph.rate_slots, graph.proliferation_slots, strict=True):
        rates = values[rate_slots]
        inflow = rates @ sizes
        others = rates @ (sizes * (1 - own))
        moved = np.where(sizes > 0, rates * (1 - share) * inflow / max(others, 1e-9 * inflow, 1e-300), rates)
        moved[own > 0] = share * inflow / max(sizes @ own, 1e-300)
        values[proliferation_slots] += np.bincount(graph.source, moved - rates, len(graph.compartments))
        values[rate_slots] = moved
    return replace(model, values=values)


def _inflow_share(model: FlowModel, covariance: Floats, cutoff: float, edge: Edge) -> tuple[float, float]:
    """The part of its target's inflow that `edge` carries in the last phase, and its upper limit."""
    sizes, own = _inflows(model, edge)
    slots = model.graph.rate_slots[-1]
    inflow = max(model.values[slots] @ sizes, 1e-100)
    share = model.values[slots] @ (sizes * own) / inflow
    slopes = np.zeros(model.graph.size)
    slopes[slots] = sizes * (own - share) / inflow
    # A larger source carries more at the same rate.
    by_edge = np.where(sizes > 0, model.values[slots] * (own - share) / inflow, 0)
    slopes[model.graph.initial_slots] = np.bincount(model.graph.source, by_edge, len(model.graph.compartments))
    return float(share), float(min(share + cutoff * np.sqrt(abs(slopes @ covariance @ slopes)), 1))


def _limits_of(table: pd.DataFrame) -> list[Note]:
    if table.empty:
        return [remark("edges", "This graph has no single edge to add or remove.")]
    names = table["source"] + "->" + table["target"]
    notes = []
    supported = names[table["verdict"] == "supported"].tolist()
    if len(supported) > 1:
        notes.append(caution("edges", f"An edge is missing, but {listing(supported)} explain the data about equally."))
    elif supported:
        text = f"{supported[0]!r} improves the fit most. Cells that differ within a compartment can look the same."
        notes.append(remark("edges", text))
    unseen = names[(table["verdict"] == "no evidence") & (table["inflow_share_upper"] > 0.5)].tolist()
    if unseen:
        text = (
            f"No evidence is not absence: {counted(len(unseen), 'edge')} ({listing(unseen, 3)}) could carry over half "
            "of the target's inflow unnoticed. Sources whose label rises alike cannot be told apart."
        )
        notes.append(caution("edges", text))
    return [*notes, remark("edges", "Each edge was tried alone. After adding one, refit and search again.")]
