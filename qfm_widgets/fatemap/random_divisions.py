"""The tree of a sample when cells divide at random times, and not in step.

Each state has the size that it has in the count graph, and commits halfway through its last cell cycle, so a map's
true times, sizes and biases are the same either way. In between it grows exponentially, one birth at a time, and any
living cell is as likely as any other to be the next mother.
"""

from typing import NamedTuple

import numpy as np

from ..core import Floats, InputError, Ints, checkpoint, listing
from .counts import CountGraph
from .sampling import Sample, named_sample


class Span(NamedTuple):
    """A state's life, from its parent's commitment to its own."""

    start: float
    end: float
    first_size: int
    last_size: int


def draw_random_sample(graph: CountGraph, sizes: Ints, generator: np.random.Generator) -> Sample:
    fate_map = graph.fate_map
    spans = _spans(graph)
    n_cells = int(sizes.sum())
    parent = np.full(2 * n_cells - 1, -1)
    time = np.full(len(parent), fate_map.sampling_time)
    states = np.zeros(len(parent), dtype=np.intp)
    states[:n_cells] = np.repeat(fate_map.tree.leaves, sizes)
    fraction = np.zeros(len(spans))
    arriving = [np.flatnonzero(states[:n_cells] == state).tolist() for state in range(len(spans))]
    mother = n_cells
    for state in reversed(range(len(spans))):
        checkpoint()
        lineages = arriving[state]
        fraction[state] = len(lineages) / spans[state].last_size
        joins = _join_times(spans[state], len(lineages), generator)
        for when, chances in zip(joins.tolist(), generator.random((len(joins), 2)).tolist(), strict=True):
            for chance in chances:
                place = int(chance * len(lineages))
                parent[lineages[place]] = mother
                lineages[place] = lineages[-1]
                lineages.pop()
            time[mother] = when
            states[mother] = state
            lineages.append(mother)
            mother += 1
        if state:
            arriving[fate_map.tree.parent[state]] += lineages
    return named_sample(parent, time, states, fraction, generator)


def _spans(graph: CountGraph) -> list[Span]:
    fate_map = graph.fate_map
    unusual = ~fate_map.tree.is_leaf & ((fate_map.asymmetric > 0) | (fate_map.cycles > 1))
    if unusual.any():
        raise InputError(
            f"Asymmetric and prolonged commitment, as in {listing(fate_map.names[unusual])}, need divisions='in step'."
        )
    spans: list[Span] = []
    for state, above in enumerate(fate_map.tree.parent):
        if state in graph.final:
            end = fate_map.sampling_time
            last_size = graph.cohorts[graph.final[state]].size
        else:
            last = graph.cohorts[graph.commitments[state][0].cohort]
            end = (last.start + last.end) / 2
            last_size = last.size
        if state:
            spans.append(Span(spans[above].end, end, sum(source.cells for source in graph.inflow[state]), last_size))
        else:
            spans.append(Span(fate_map.doubling_time[0] / 2, end, 1, last_size))
    return spans


def _join_times(span: Span, lineages: int, generator: np.random.Generator) -> Floats:
    """When the lineages join within the span, latest first.

    The birth that makes n + 1 cells of n joins two of k lineages with the chance k (k - 1) / (n (n + 1)), so on the
    scale of 1 / n they join at the steady rate k (k - 1).
    """
    if span.last_size <= span.first_size:
        return np.empty(0)
    count = np.arange(lineages, 1, -1, dtype=float)
    waits = generator.standard_exponential(len(count)) / (count * (count - 1))
    cells = np.maximum(1 / (1 / span.last_size + np.cumsum(waits)), count - 0.5)  # no more lineages than cells
    cells = cells[cells > span.first_size]
    return span.start + (span.end - span.start) * np.log(cells / span.first_size) / np.log(
        span.last_size / span.first_size
    )
