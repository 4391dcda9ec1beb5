"""Traces from long tables and from the wide sheets that labs keep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import InputError, check_number, listing, natural_order, remark
from ..io import Table, TableLike, read_table
from ..io.entries import as_number, header_key
from .posterior.kalman import Floats
from .traces import Traces, assemble, check_size

VALUE_HEADERS = ("value", "level", "intensity", "luminescence", "signal", "y")
_PAIR_HEADERS = ("pair", "pair id", "pair number")
_HEAD_ROWS = 50
_NEEDS_INTERVAL = "Pass frame_interval, in hours: 5 / 60 for a frame every 5 minutes."


def read(
    source: TableLike,
    *,
    frame_interval: float | None = None,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    columns: dict[str, str] | None = None,
) -> Traces:
    """Read one gene's traces. The arguments are those of `fit`.

    >>> sheet = np.random.default_rng(0).random((100, 6))
    >>> read(sheet, frame_interval=5 / 60)
    <Traces: 3 sister pairs>
    """
    genes = read_genes(source, frame_interval=frame_interval, relation=relation, trim=trim, columns=columns)
    if len(genes) > 1:
        raise InputError(f"The traces are of the genes {listing(t.gene for t in genes)}. `fit` takes them together.")
    return genes[0]


def read_genes(
    source: TableLike, *, frame_interval: float | None, columns: dict[str, str] | None, **lining: Any
) -> list[Traces]:
    if isinstance(source, Traces):
        return [_as_read(source, frame_interval, **lining)]
    if isinstance(source, Mapping) and all(isinstance(each, _ONE_GENE) for each in source.values()):
        options = {"frame_interval": frame_interval, "columns": columns, **lining}
        return [replace(read(each, **options), gene=str(gene)) for gene, each in source.items()]
    if frame_interval is not None:
        check_number("frame_interval", frame_interval, 0, 1e6, above=True)
    table = read_table(pd.DataFrame(source) if isinstance(source, np.ndarray) else source, label="traces", header=False)
    is_file = isinstance(source, str | os.PathLike)
    words = [*table.columns, *(table.frame.head(_HEAD_ROWS).to_numpy().ravel() if is_file else ())]
    wanted = set(map(header_key, [*_PAIR_HEADERS, *VALUE_HEADERS, *(columns or {}).values()]))
    if not any(isinstance(word, str) and header_key(word) in wanted for word in words):
        return [_wide(table, frame_interval, lining)]
    table = read_table(source, label="traces")
    column = table.find("gene", "reporter", given=(columns or {}).get("gene"))
    genes = table.names(column) if column else np.full(len(table), "", dtype=object)
    return [
        replace(_long(table.rows(genes == gene), frame_interval, columns, lining), gene=gene)
        for gene in natural_order(set(genes))
    ]


_ONE_GENE = (Traces, Table, str, os.PathLike, pd.DataFrame)


def _as_read(traces: Traces, interval: float | None, relation: str | None, trim: Sequence[int]) -> Traces:
    same_interval = interval is None or np.isclose(interval, traces.frame_interval, rtol=1e-3)
    if relation not in (None, traces.relation) or not same_interval:
        raise InputError(
            f"These traces are already read, as {traces.relation} with a frame every {traces.frame_interval:.4g} h. "
            "To change that, give relation and frame_interval with the table itself."
        )
    return traces.trimmed(trim) if any(trim) else traces


def _long(table: Table, interval: float | None, columns: dict[str, str] | None, lining: dict[str, Any]) -> Traces:
    pair_column = table.column(*_PAIR_HEADERS, columns=columns)
    pairs, cells = table.names(pair_column), table.names(table.column("cell", "sister", "cell id", columns=columns))
    values = table.numbers(table.column(*VALUE_HEADERS, columns=columns), blank=True, unit="any")
    names = natural_order(set(pairs))
    pair = pd.Index(names).get_indexer(pairs)
    # A mother comes before her daughter; other cells are in the order of their names.
    order = sorted(natural_order(set(cells)), key=lambda name: not name.casefold().startswith(("mother", "parent")))
    cell = pd.Series(pd.Index(order).get_indexer(cells)).groupby(pair).rank(method="dense").to_numpy(dtype=int) - 1
    if cell.max() > 1:
        problem = f"the pair {pairs[cell.argmax()]!r} has more than two cells. Give each pair a name of its own."
        raise table.error(problem, row=cell.argmax(), column=pair_column)
    time_column = table.find("time", "t", "hours", given=(columns or {}).get("time"))
    if time_column is None and (frame_column := table.find("frame")):
        if interval is None:
            raise table.error(f"frames are not times. {_NEEDS_INTERVAL}", column=frame_column)
        times = table.numbers(frame_column) * interval
    else:
        times = table.times(time_column or table.column("time"), "h")
    times = times - pd.Series(times).groupby(pair).transform("min").to_numpy()
    interval = interval or _interval_of(table, times, 2 * pair + cell)
    frames = np.rint(times / interval)
    if (off := np.abs(times / interval - frames) > 0.3).any():
        problem = f"the time is not on the grid of one frame every {interval:.4g} h. {_NEEDS_INTERVAL}"
        raise table.error(problem, row=off.argmax(), column=time_column)
    check_size(len(names), frames.max() + 1)
    grid = np.full((len(names), 2, int(frames.max()) + 1), np.nan)
    places = np.ravel_multi_index((pair, cell, frames.astype(int)), grid.shape)
    if (again := pd.Index(places).duplicated()).any():
        raise table.error("this cell already has a value at this time. Delete one of the rows.", row=again.argmax())
    grid.flat[places] = values
    return assemble(grid, names, interval, notes=table.notes, **lining)


def _interval_of(table: Table, times: Floats, trace: Any) -> float:
    """The usual step within a trace, averaged over all of them, since times are often rounded."""
    order = np.lexsort((times, trace))
    steps = np.diff(times[order])[np.diff(trace[order]) == 0]
    if not (steps := steps[steps > 0]).size:
        raise table.error("no cell has values at two times. Each row should be one cell at one time.")
    return float(f"{steps.sum() / np.rint(steps / np.quantile(steps, 0.25)).sum():.12g}")


def _wide(table: Table, interval: float | None, lining: dict[str, Any]) -> Traces:
    """Two columns a pair, one row a frame. Zeros and blanks are both taken as no value."""
    cells = table.frame.to_numpy(dtype=object)
    head = [2 * sum(map(_is_word, row)) > (row != "").sum() for row in cells[:_HEAD_ROWS]]
    filled = np.flatnonzero((cells != "").any(axis=1))
    numeric = [row for row in filled if row >= len(head) or not head[row]]
    if not numeric:
        raise table.error("it has no numbers. Give the columns pair, cell, time and value, or two columns a pair.")
    filled = filled[filled >= numeric[0]]
    if (gaps := np.diff(filled) > 1).any():
        problem = "the row is empty. Delete it, or fill it with zeros if that frame was lost."
        raise table.error(problem, row=filled[gaps.argmax()] + 1)
    body = table.rows(filled)
    check_size(len(body.columns) // 2, len(body))
    sheet = np.array([body.numbers(column, blank=True) for column in body.columns])
    used = ~np.isnan(sheet).all(axis=1)
    notes = []
    if _counts_up(sheet[used][:, 0]) and len(sheet[used]) > 5 and np.diff(sheet[used][:2, 0]) == 1:
        sheet, notes = (
            sheet[:, 1:],
            [remark("left_out", f"Row {body.frame.index[0]} numbers the columns, and was left out.")],
        )
    if used.sum() % 2 and _counts_up(sheet[used.argmax()]):
        used[used.argmax()] = False
        notes.append(remark("left_out", "The first column counts the frames or times, and was left out."))
    if (split := ~used & (np.cumsum(used) % 2 == 1)).any() or used.sum() % 2:
        column = body.columns[split.argmax() if split.any() else -1]
        problem = "a cell has no partner here. A sheet with no header has two neighbouring columns for each pair."
        raise table.error(problem, column=column)
    if interval is None:
        raise table.error(f"a sheet with two columns a pair does not say how far apart its rows are. {_NEEDS_INTERVAL}")
    grid = np.where(sheet[used] == 0, np.nan, sheet[used]).reshape(used.sum() // 2, 2, -1)
    return assemble(grid, [str(number + 1) for number in range(len(grid))], interval, notes=notes, **lining)


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and as_number(cell, ".") is None and as_number(cell, ",") is None


def _counts_up(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps.mean(), rtol=0.15, atol=0))
