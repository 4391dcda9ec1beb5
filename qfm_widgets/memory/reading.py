"""Traces from long tables and from the wide sheets that labs keep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import InputError, Ints, check_number, counted, listing, natural_order, remark
from ..io import Table, TableLike, check_roles, read_table
from ..io.entries import header_key
from ..io.labels import lineage_codes
from ..io.table import Columns
from .headers import PAIR_HEADERS, PARENT_HEADERS, VALUE_HEADERS
from .lineage import Lineage
from .pairing import pairs_from
from .sheets import HEAD_ROWS, read_sheet
from .timing import as_frames, check_unit
from .traces import MOTHER_DAUGHTER, RELATED, SISTERS, Traces, assemble, check_size
from .trackers import read_lineage, read_links, tables_in_r_file, with_btrack_header

ROLES = ("pair", "cell", "parent", "time", "value", "gene")
_ONE_GENE = (Traces, Lineage, Table, str, os.PathLike, pd.DataFrame)
_OF_TRACKMATE = "position t"


def read(
    source: TableLike,
    *,
    lineage: TableLike = None,
    frame_interval: float | None = None,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    columns: dict[str, str] | None = None,
) -> Any:
    """How did a reporter's level change in pairs of related cells? Read one gene's traces, and show what was taken.

    Parameters
    ----------
    source : table or array
        A lineage of `cell`, `parent`, `time` and `value`, such as btrack's export; a long table of `pair`, `cell`,
        `time` and `value`; or a sheet with two neighbouring columns for each pair and a row for each frame. Times
        are in hours unless they, or their header, state another unit. A column `frame` may stand in for them.
    lineage : table, optional
        Who is whose daughter, if `source` does not say: a table of `cell` and `parent`, TrackMate's edges, or the Cell
        Tracking Challenge's `res_track.txt`. `source` may then have cells in rows and frames in columns.
    frame_interval : float, optional
        The hours from one frame to the next. It is needed where the table holds no times.
    relation : {"sisters", "mother-daughter", "cousins", "neighbours"}, optional
        Which pairs to form from a lineage (by default sisters), or how the cells of the given pairs are related.
    trim : pair of int
        The frames to drop at the start and at the end of each trace.
    columns : dict, optional
        Your own headers for the roles "pair", "cell", "parent", "time", "value" and "gene".

    Returns
    -------
    Traces or Lineage
        What `fit` takes: the `values` over (pair, cell, frame), the `frame_interval` in hours, the `relation`,
        the `notes` and a `receipt`. A lineage with one value for each cell gives a `Lineage`.

    Examples
    --------
    >>> sheet = np.random.default_rng(0).random((100, 6))
    >>> read(sheet, frame_interval=5 / 60, relation="sisters").summary()
    '3 sister pairs'
    """
    genes = read_genes(
        source, lineage=lineage, frame_interval=frame_interval, relation=relation, trim=trim, columns=columns
    )
    if len(genes) > 1:
        raise InputError(f"The traces are of the genes {listing(t.gene for t in genes)}. `fit` takes them together.")
    return genes[0]


def read_genes(
    source: TableLike,
    *,
    lineage: TableLike,
    frame_interval: float | None,
    columns: dict[str, str] | None,
    **lining: Any,
) -> list[Traces | Lineage]:
    """The traces of each gene. `lining` holds `relation` and `trim`."""
    check_roles(columns, ROLES)
    if frame_interval is not None:
        check_number("frame_interval", frame_interval, 0, 1e6, above=True)
    if isinstance(source, Lineage):
        return [_paired(source, lining)]
    if isinstance(source, Traces):
        return [_as_read(source, frame_interval, **lining)]
    if lineage is None and (in_r_file := tables_in_r_file(source)):
        lineage, source = in_r_file
    if isinstance(source, Mapping) and all(isinstance(each, _ONE_GENE) for each in source.values()):
        options = {"lineage": lineage, "frame_interval": frame_interval, "columns": columns, **lining}
        return [replace(read(each, **options), gene=str(gene)) for gene, each in source.items()]
    source = pd.DataFrame(source) if isinstance(source, np.ndarray) else source
    table = read_table(source, label="traces", header=False)
    if lineage is None and not _has_headers(table, columns):
        grid, interval = read_sheet(table, frame_interval)
        names = [str(number + 1) for number in range(len(grid))]
        return [_with_receipt(assemble(grid, names, interval, notes=table.notes, if_together=RELATED, **lining), table)]
    table = with_btrack_header(table) or read_table(source, label="traces")
    links = None if lineage is None else read_links(lineage)

    def one_gene(rows: Table) -> Traces | Lineage:
        if links is None and not _is_lineage(rows, columns):
            return _long(rows, frame_interval, columns, lining)
        return _paired(read_lineage(rows, links, frame_interval, columns), lining)

    column = table.optional("gene", "reporter", columns=columns)
    genes = table.names(column) if column else np.full(len(table), "", dtype=object)
    return [replace(one_gene(table.rows(genes == gene)), gene=gene) for gene in natural_order(set(genes))]


def _is_lineage(table: Table, columns: Columns) -> bool:
    given = columns or {}
    if "parent" in given:
        return True
    has_pairs = table.find(*PAIR_HEADERS, given=given.get("pair"))
    return not has_pairs and bool(table.find(*PARENT_HEADERS, _OF_TRACKMATE))


def _paired(lineage: Lineage, lining: dict[str, Any]) -> Traces | Lineage:
    return lineage if lineage.frame_interval is None else pairs_from(lineage, **lining)


def _has_headers(table: Table, columns: Columns) -> bool:
    """Whether a table that was read with no header names a column of pairs or values in its first rows."""
    texts = [*table.columns, *table.frame.head(HEAD_ROWS).select_dtypes(exclude="number").to_numpy().ravel()]
    wanted = set(
        map(header_key, [*PAIR_HEADERS, *PARENT_HEADERS, _OF_TRACKMATE, *VALUE_HEADERS, *(columns or {}).values()])
    )
    return any(header_key(text) in wanted for text in texts if isinstance(text, str))


def _with_receipt(traces: Traces, table: Table) -> Traces:
    timing = f"a frame every {traces.frame_interval:.4g} h, and about {traces.cycle:.3g} h to a trace"
    return replace(traces, receipt=(*table.receipt, timing))


def _as_read(traces: Traces, interval: float | None, relation: str | None, trim: Sequence[int]) -> Traces:
    same_interval = interval is None or np.isclose(interval, traces.frame_interval, rtol=1e-3)
    if same_interval and relation not in (None, traces.relation) and traces.lineage is not None:
        return replace(pairs_from(traces.lineage, relation, trim), gene=traces.gene)
    if traces.relation == RELATED and relation in (SISTERS, MOTHER_DAUGHTER):
        traces = replace(traces, relation=relation, notes=tuple(note for note in traces.notes if note.kind != "layout"))
    if relation not in (None, traces.relation) or not same_interval:
        raise InputError(
            f"These traces are already read, as {traces.relation} with a frame every {traces.frame_interval:.4g} h. "
            "To change that, give relation and frame_interval with the table itself."
        )
    return traces.trimmed(trim) if any(trim) else traces


def _long(table: Table, interval: float | None, columns: Columns, lining: dict[str, Any]) -> Traces:
    pair_column = table.column(*PAIR_HEADERS, columns=columns)
    table.filled_levels(pair_column)  # an empty cell may stand for the pair above it, so it is refused
    unpaired = lineage_codes(table, pair_column, "pair")[1]
    if unpaired.all():
        raise table.error("no row belongs to a pair.", column=pair_column)
    if unpaired.any():
        table.log.note(remark("left_out", f"Left out {counted(unpaired.sum(), 'row')} with no pair."))
        table = table.rows(~unpaired)
    pair, names = _in_order(table, pair_column)
    cell, has_mothers = _places_in_pairs(table, table.column("cell", "sister", "cell id", columns=columns), pair)
    if cell.max() > 1:
        problem = f"the pair {names[pair[cell.argmax()]]!r} has more than two cells. Give each pair a name of its own."
        raise table.error(problem, row=cell.argmax(), column=pair_column)
    values = table.numbers(table.column(*VALUE_HEADERS, columns=columns), blank=True, unit="any")
    time_column = table.column("time", "t", "hours", *table.headers_of_time(), "frame", columns=columns)
    times = table.times(time_column, "h", frame_interval=interval, dates=True)
    pair_starts = pd.Series(times).groupby(pair).min().to_numpy()
    frames, interval = as_frames(table, time_column, times - pair_starts[pair], 2 * pair + cell, interval)
    check_size(len(names), int(frames.max()) + 1)
    grid = np.full((len(names), 2, frames.max() + 1), np.nan)
    grid[pair, cell, frames] = values
    origins = np.rint((pair_starts - pair_starts.min()) / interval)
    check_size(1, origins.max())
    if_together = MOTHER_DAUGHTER if has_mothers else SISTERS
    traces = assemble(
        grid, names, interval, notes=table.notes, origins=origins.astype(int), if_together=if_together, **lining
    )
    check_unit(table, time_column, traces.cycle)
    return _with_receipt(traces, table)


def _in_order(table: Table, column: str) -> tuple[Ints, list[str]]:
    """Codes into a column's names, sorted as people count."""
    codes, levels = table.filled_levels(column)
    names = natural_order(set(levels) - {""})
    return pd.Index(names).get_indexer(levels)[codes], names


def _places_in_pairs(table: Table, column: str, pair: Ints) -> tuple[Ints, bool]:
    """Each row's cell, counted from 0 within its pair, and whether any is called a mother.

    A mother comes first; others are in the order of their names.
    """
    codes, names = _in_order(table, column)
    is_mother = np.array([name.casefold().startswith(("mother", "parent")) for name in names])
    order = np.where(is_mother[codes], codes - len(names), codes)
    return pd.Series(order).groupby(pair).rank(method="dense").to_numpy(dtype=int) - 1, bool(is_mother.any())
