"""Read a flow model whose rates are known."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import Floats, InputError, check_number, listing
from ..io import Table, TableLike, check_roles, read_table
from .flow import MAX_DAYS, FlowModel, natural_limits
from .graph import MAX_PHASES, build_graph, read_edges


def flow_model(
    edges: TableLike,
    clusters: TableLike,
    *,
    root: str | None = None,
    logistic: ArrayLike | None = None,
    switch_times: Sequence[float] = (),
    start_time: float = 0.0,
    end_time: float | None = None,
    columns: dict[str, str] | None = None,
) -> FlowModel:
    """What would a tissue with these rates do? Build a model from known rates.

    Parameters
    ----------
    edges : table
        `source`, `target` and `rate` (1/day). With `switch_times`: `rate_phase1`, `rate_phase2` and so on.
    clusters : table
        `cluster`, `net_proliferation` (1/day, by phase like the rates), and the starting sizes `labelled0`,
        `unlabelled0` or both. `observed_as` groups sub-compartments, and `annotation` names cell types.
    root : str, optional
        The compartment that feeds all others. By default, the one that no edge reaches.
    logistic : pair of float, optional
        The root cluster's growth rate (1/day) and capacity (cells), or one such pair for each phase.
    switch_times : list of float
        Days on which all rates change.
    start_time, end_time : float
        The day of the starting sizes, and the last day of the curves; by default a year later.
    columns : dict, optional
        Your own headers, as {role: header}.

    Returns
    -------
    FlowModel
        A model to solve, edit, ablate or simulate from.

    Examples
    --------
    >>> edges = {"source": ["S"], "target": ["P"], "rate": [0.1]}
    >>> clusters = {"cluster": ["S", "P"], "net_proliferation": [0.1, -0.5], "labelled0": [100, 0]}
    >>> flow_model(edges, clusters).solve([50]).sel(compartment="P").round(1).item()
    20.0
    """
    per_phase = [f"{role}_phase{phase + 1}" for role in ("rate", "net_proliferation") for phase in range(MAX_PHASES)]
    check_roles(columns, ["source", "target", "rate", "cluster", "net_proliferation", *per_phase])
    links, pairs = read_edges(edges, columns)
    table = read_table(clusters, label="clusters")
    names = table.names(table.name_column("cluster", "compartment", columns=columns), unique=True).tolist()
    grouping = table.find("observed_as")
    seen_as = table.names(grouping).tolist() if grouping else names
    hidden = {seen: [n for n, s in zip(names, seen_as, strict=True) if s == seen] for seen in seen_as}
    starts = {name: table.find(f"{name}0", name) for name in ("labelled", "unlabelled")}
    populations = {name: column for name, column in starts.items() if column}
    if not populations:
        raise table.error(f"there is no column 'labelled0' or 'unlabelled0' among {listing(table.columns, 8)}.")
    options: dict[str, Any] = {"root": root, "hidden": hidden, "switch_times": switch_times}
    graph = build_graph(links, pairs, seen_as, populations=[*populations], logistic=logistic is not None, **options)
    start_time = check_number("start_time", start_time)
    end_time = start_time + 365 if end_time is None else end_time
    end_time = check_number("end_time", end_time, start_time, start_time + MAX_DAYS, above=True)

    rows = [names.index(name) for name in graph.compartments]
    edge_rows = [pairs.index(e) for e in graph.edges]
    values = np.ones(graph.size)
    phases = len(graph.switch_times) + 1
    values[graph.rate_slots] = _by_phase(links, "rate", phases, columns)[:, edge_rows]
    values[graph.proliferation_slots] = _by_phase(table, "net_proliferation", phases, columns)[:, rows]
    values[graph.initial_slots] = [table.numbers(column)[rows] for column in populations.values()]
    if logistic is not None:
        if np.shape(logistic) not in ((2,), (phases, 2)):
            raise InputError("logistic must be (rate, capacity), or one such pair for each phase.")
        values[graph.logistic_slots] = logistic
    for name, value, low, high in zip(graph.names, values, *natural_limits(graph), strict=True):
        check_number(name, value, low, high)
    annotation = table.find("annotation", "cell type")
    cell_types = table.names(annotation, blank=True).tolist() if annotation else [""] * len(names)
    labels = {name: cell_type for name, cell_type in zip(names, cell_types, strict=True) if cell_type}
    return FlowModel(graph, values, start_time, end_time, labels)


def _by_phase(table: Table, role: str, phases: int, columns: dict[str, str] | None) -> Floats:
    phased = phases > 1 and any(re.search(r"phase\W*1$", name, re.IGNORECASE) for name in table.columns)
    roles = [f"{role}_phase{phase + 1}" if phased else role for phase in range(phases)]
    return np.array([table.rates(table.column(name, columns=columns), "day") for name in roles])
