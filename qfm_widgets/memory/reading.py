"""Traces from long tables and from the wide sheets that labs keep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import Floats, InputError, Ints, check_number, counted, listing, natural_order, remark
from ..io import Table, TableLike, check_roles, read_table
from ..io.entries import header_key, is_number
from ..io.labels import lineage_codes
from ..io.table import Columns
from .sheets import HEAD_ROWS, NEEDS_INTERVAL, read_sheet
from .traces import Traces, assemble, check_size

VALUE_HEADERS = ("value", "level", "intensity", "luminescence", "signal", "y")
ROLES = ("pair", "cell", "time", "value", "gene")
_PAIR_HEADERS = ("pair", "pair id", "pair number")
_ONE_GENE = (Traces, Table, str, os.PathLike, pd.DataFrame)
# No cell is filmed for three weeks from birth to division, so such times are in another unit.
_LONGEST_TRACE = 500  # hours


def read(
    source: TableLike,
    *,
    frame_interval: float | None = None,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    columns: dict[str, str] | None = None,
) -> Traces:
    """How did a reporter's level change in pairs of related cells? Read one gene's traces, and show what was taken.

    Parameters
    ----------
    source : table or array
        A long table of `pair`, `cell`, `time` and `value`; or a sheet with two neighbouring columns for each pair
        and a row for each frame. Times are in hours unless they, or their header, state another unit. Clock times
        and durations are understood, and a column `frame` may stand in for them.
    frame_interval : float, optional
        The hours from one frame to the next. It is needed where the table holds no times.
    relation : {"sisters", "mother-daughter", "neighbours"}, optional
        How the cells of a pair are related. By default it follows from when they start.
    trim : pair of int
        The frames to drop at the start and at the end of each trace.
    columns : dict, optional
        Your own headers for the roles "pair", "cell", "time", "value" and "gene".

    Returns
    -------
    Traces
        What `fit` takes: the `values` over (pair, cell, frame), the `frame_interval` in hours, the `relation`,
        the `notes` and a `receipt`.

    Examples
    --------
    >>> sheet = np.random.default_rng(0).random((100, 6))
    >>> read(sheet, frame_interval=5 / 60).summary()
    '3 sister pairs'
    """
    genes = read_genes(source, frame_interval=frame_interval, relation=relation, trim=trim, columns=columns)
    if len(genes) > 1:
        raise InputError(f"The traces are of the genes {listing(t.gene for t in genes)}. `fit` takes them together.")
    return genes[0]


def read_genes(
    source: TableLike, *, frame_interval: float | None, columns: dict[str, str] | None, **lining: Any
) -> list[Traces]:
    """The traces of each gene. `lining` holds `relation` and `trim`."""
    check_roles(columns, ROLES)
    if isinstance(source, Traces):
        return [_as_read(source, frame_interval, **lining)]
    if isinstance(source, Mapping) and all(isinstance(each, _ONE_GENE) for each in source.values()):
        options = {"frame_interval": frame_interval, "columns": columns, **lining}
        return [replace(read(each, **options), gene=str(gene)) for gene, each in source.items()]
    if frame_interval is not None:
        check_number("frame_interval", frame_interval, 0, 1e6, above=True)
    source = pd.DataFrame(source) if isinstance(source, np.ndarray) else source
    table = read_table(source, label="traces", header=False)
    if not _has_headers(table, columns):
        grid, interval = read_sheet(table, frame_interval)
        names = [str(number + 1) for number in range(len(grid))]
        return [_with_receipt(assemble(grid, names, interval, notes=table.notes, **lining), table)]
    table = read_table(source, label="traces")
    column = table.optional("gene", "reporter", columns=columns)
    genes = table.names(column) if column else np.full(len(table), "", dtype=object)
    return [
        replace(_long(table.rows(genes == gene), frame_interval, columns, lining), gene=gene)
        for gene in natural_order(set(genes))
    ]


def _has_headers(table: Table, columns: Columns) -> bool:
    """Whether a table that was read with no header names a column of pairs or values in its first rows."""
    texts = [*table.columns, *table.frame.head(HEAD_ROWS).select_dtypes(exclude="number").to_numpy().ravel()]
    wanted = set(map(header_key, [*_PAIR_HEADERS, *VALUE_HEADERS, *(columns or {}).values()]))
    return any(header_key(text) in wanted for text in texts if isinstance(text, str))


def _with_receipt(traces: Traces, table: Table) -> Traces:
    timing = f"a frame every {traces.frame_interval:.4g} h, and about {traces.cycle:.3g} h to a trace"
    return replace(traces, receipt=(*table.receipt, timing))


def _as_read(traces: Traces, interval: float | None, relation: str | None, trim: Sequence[int]) -> Traces:
    same_interval = interval is None or np.isclose(interval, traces.frame_interval, rtol=1e-3)
    if relation not in (None, traces.relation) or not same_interval:
        raise InputError(
            f"These traces are already read, as {traces.relation} with a frame every {traces.frame_interval:.4g} h. "
            "To change that, give relation and frame_interval with the table itself."
        )
    return traces.trimmed(trim) if any(trim) else traces


def _long(table: Table, interval: float | None, columns: Columns, lining: dict[str, Any]) -> Traces:
    pair_column = table.column(*_PAIR_HEADERS, columns=columns)
    table.filled_levels(pair_column)  # an empty cell may stand for the pair above it, so it is refused
    unpaired = lineage_codes(table, pair_column, "pair")[1]
    if unpaired.all():
        raise table.error("no row belongs to a pair.", column=pair_column)
    if unpaired.any():
        table.log.note(remark("left_out", f"Left out {counted(unpaired.sum(), 'row')} with no pair."))
        table = table.rows(~unpaired)
    pair, names = _in_order(table, pair_column)
    cell = _places_in_pairs(table, table.column("cell", "sister", "cell id", columns=columns), pair)
    if cell.max() > 1:
        problem = f"the pair {names[pair[cell.argmax()]]!r} has more than two cells. Give each pair a name of its own."
        raise table.error(problem, row=cell.argmax(), column=pair_column)
    values = table.numbers(table.column(*VALUE_HEADERS, columns=columns), blank=True, unit="any")
    time_column = table.column("time", "t", "hours", *table.headers_of_time(), "frame", columns=columns)
    times = table.times(time_column, "h", frame_interval=interval, dates=True)
    times = times - pd.Series(times).groupby(pair).transform("min").to_numpy()
    _check_clock(table, time_column, times, 2 * pair + cell)
    interval = interval or _interval_of(table, times, 2 * pair + cell)
    frames = np.rint(times / interval)
    if (off := np.abs(times / interval - frames) > 0.3).any():
        problem = f"the time is not on the grid of one frame every {interval:.4g} h. {NEEDS_INTERVAL}"
        raise table.error(problem, row=off.argmax(), column=time_column)
    check_size(len(names), frames.max() + 1)
    grid = np.full((len(names), 2, int(frames.max()) + 1), np.nan)
    places = np.ravel_multi_index((pair, cell, frames.astype(int)), grid.shape)
    if (again := pd.Index(places).duplicated()).any():
        raise table.error("this cell already has a value at this time. Delete one of the rows.", row=again.argmax())
    grid.flat[places] = values
    traces = assemble(grid, names, interval, notes=table.notes, **lining)
    if traces.cycle > _LONGEST_TRACE and table.unit(time_column).time is None and not table.holds_words(time_column):
        raise table.error(
            f"as hours, these times make a trace last {traces.cycle:,.0f} h. Say what their unit is, "
            f"as in qw.read_table(path, units={{{time_column!r}: 'min'}}), or put it in the header.",
            column=time_column,
        )
    return _with_receipt(traces, table)


def _in_order(table: Table, column: str) -> tuple[Ints, list[str]]:
    """Codes into a column's names, sorted as people count."""
    codes, levels = table.filled_levels(column)
    names = natural_order(set(levels) - {""})
    return pd.Index(names).get_indexer(levels)[codes], names


def _places_in_pairs(table: Table, column: str, pair: Ints) -> Ints:
    """Each row's cell, counted from 0 within its pair. A mother comes first; others are in the order of their names."""
    codes, names = _in_order(table, column)
    is_mother = np.array([name.casefold().startswith(("mother", "parent")) for name in names])
    order = np.where(is_mother[codes], codes - len(names), codes)
    return pd.Series(order).groupby(pair).rank(method="dense").to_numpy(dtype=int) - 1


def _check_clock(table: Table, column: str, times: Floats, trace: Ints) -> None:
    """Refuse times of day that pass midnight, which would put the end of a trace before its start."""
    steps = pd.Series(times).groupby(trace).diff().to_numpy()
    back = (steps < -20) & (steps > -24)
    is_in_order = (steps > 0).sum() > 3 * (steps < 0).sum()
    if is_in_order and back.any() and not is_number(table.frame[column].iloc[0]):
        problem = "the clock passes midnight here. Add the date to each time, or give the time since the start."
        raise table.error(problem, row=back.argmax(), column=column)


def _interval_of(table: Table, times: Floats, trace: Ints) -> float:
    """The usual step within a trace, averaged over all of them, since times are often rounded."""
    order = np.lexsort((times, trace))
    steps = np.diff(times[order])[np.diff(trace[order]) == 0]
    if not (steps := steps[steps > 0]).size:
        raise table.error("no cell has values at two times. Each row should be one cell at one time.")
    return float(f"{steps.sum() / np.rint(steps / np.quantile(steps, 0.25)).sum():.12g}")
