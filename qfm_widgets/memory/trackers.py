"""Lineages as trackers write them: a table with parents, TrackMate, btrack and the Cell Tracking Challenge."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..core import Floats, Names, check_limit, counted, is_simulated, listing, natural_order, remark
from ..io import Table, TableLike, read_table, rfiles
from ..io.entries import header_key, is_number
from ..io.files import suffix_of
from ..io.table import Columns
from ..io.units import without_unit
from .headers import CELL_HEADERS, LINK_HEADERS, PARENT_HEADERS, VALUE_HEADERS
from .lineage import Lineage
from .pairing import Track, lineage_of
from .timing import NEEDS_INTERVAL, as_frames, check_unit
from .traces import FEWEST_FRAMES, MAX_VALUES

_TIME_HEADERS = ("time", "position t", "t", "hours", "frame")
_SIGNAL_HEADERS = (*(header for header in VALUE_HEADERS if header != "y"), "mean intensity", "intensity mean")
# What trackers write beside the signal.
_NOT_SIGNALS = {"", "x", "y", "z", "root", "state", "generation", "dummy", "frame", "family", "gene", "reporter"}
_NO_PARENT = {"", "0", "-1", "root", "none", "nan", "na", "null", "-"}  # unless a cell has that name
_BTRACK_COLUMNS = ["ID", "t", "x", "y", "z", "parent", "root", "state", "generation", "dummy"]
_CHALLENGE_COLUMNS = ["cell", "first frame", "last frame", "parent"]


def tables_in_r_file(source: TableLike) -> tuple[Table, dict[str, Table]] | None:
    """If an R file holds one table of parents beside tables of values: that table, and the others by name."""
    if not isinstance(source, str | os.PathLike) or suffix_of(path := Path(source).expanduser()) not in rfiles.SUFFIXES:
        return None
    found = rfiles.read_r_tables(path)
    tables = {name.rpartition("$")[2]: read_table(found[name], label=f"{path.name}, {name}") for name in found}
    with_parents = [name for name, table in tables.items() if table.find(*PARENT_HEADERS)]
    if len(with_parents) != 1 or len(tables) == 1:
        return None
    return tables.pop(with_parents[0]), tables


def with_btrack_header(bare: Table) -> Table | None:
    """btrack's export, from a table that was read with no header; None for any other table.

    btrack writes the objects' own properties, such as their intensity, after its ten columns and without a header.
    """
    first_row = bare.frame.iloc[0].tolist()
    if first_row[: len(_BTRACK_COLUMNS)] != _BTRACK_COLUMNS:
        return None
    further = first_row[len(_BTRACK_COLUMNS) :]
    headers = [*_BTRACK_COLUMNS, *(name or f"property {number}" for number, name in enumerate(further, 1))]
    bare.log.explain("btrack's export, with its header in row 1")
    return bare.with_frame(bare.frame.iloc[1:], headers)


def read_links(source: TableLike) -> Table:
    """The table that says who is whose daughter. That of the Cell Tracking Challenge has no header."""
    bare = read_table(source, label="lineage", header=False)
    is_numbered = bare.columns in (list("1234"), list("0123"))
    if is_numbered and all(map(is_number, bare.frame.iloc[0])):
        bare.log.explain("the Cell Tracking Challenge's label, first frame, last frame and parent")
        return bare.with_frame(bare.frame, _CHALLENGE_COLUMNS)
    return read_table(source, label="lineage")


def read_lineage(table: Table, links: Table | None, interval: float | None, columns: Columns) -> Lineage:
    """`table` holds the values, and the parents too unless `links` does."""
    if links is not None and links.find(LINK_HEADERS[0]):
        cells, parents = _cells_of_spots(table, links)
        table = table.rows(cells != "")
        cells = cells[cells != ""]
    else:
        if links is None and not table.find(*PARENT_HEADERS, given=(columns or {}).get("parent")):
            raise table.error(
                "TrackMate's table of spots does not say which cell is whose daughter. "
                "Export its table of edges too, and pass that as lineage=."
            )
        cells = table.names(table.name_column("cell", *CELL_HEADERS, columns=columns))
        parents = _parents(table if links is None else links, columns if links is None else _of_links(links, columns))
        if unknown := natural_order(set(cells) - set(parents)):
            raise table.error(f"the cells {listing(unknown, 3)} are not in the lineage. Are both from the same film?")
        if links is not None and links.columns == _CHALLENGE_COLUMNS:
            cells, parents = _join_gaps(cells, parents)

    time_column = None
    if not pd.Index(cells).is_unique:
        time_column = table.column("time", *_TIME_HEADERS[1:], *table.headers_of_time(), columns=columns)
        series, interval = _long_series(table, time_column, cells, interval, columns)
    elif links is not None and len(table.columns) > FEWEST_FRAMES and not _named_signal(table, columns):
        series = _row_series(table, cells, interval)
    else:
        values = table.numbers(_signal_column(table, columns), blank=True, unit="any")
        series = {cell: (0, values[row : row + 1]) for row, cell in enumerate(cells)}
        interval = None
    tracks = [Track(cell, parents[cell], *series[cell]) for cell in natural_order(series)]
    if time_column and interval:
        check_unit(table, time_column, interval * float(np.median([len(track.values) for track in tracks])))
    lineage = lineage_of(tracks, interval)
    used = [table] if links is None else [table, links]
    return replace(
        lineage,
        notes=(*(note for each in used for note in each.notes), *lineage.notes),
        receipt=(*(line for each in used for line in each.receipt), lineage.summary()),
        simulated=is_simulated(table.frame),
    )


def _of_links(links: Table, columns: Columns) -> Columns:
    """The user's headers, less one for the cells that only the table of values has."""
    return {role: header for role, header in (columns or {}).items() if role != "cell" or header in links.columns}


def _parents(table: Table, columns: Columns) -> dict[str, str]:
    """Each cell's parent, or "". btrack makes a founder her own parent."""
    cells = table.names(table.name_column("cell", *CELL_HEADERS, columns=columns))
    column = table.column(*PARENT_HEADERS, columns=columns)
    rows = pd.DataFrame({"cell": cells, "parent": table.names(column, blank=True)}).drop_duplicates()
    known = set(cells)
    parents = dict.fromkeys(known, "")
    for row, cell, parent in rows.itertuples():
        if parent == cell or (parent not in known and parent.casefold() in _NO_PARENT):
            continue
        if parents[cell]:
            raise table.error(
                f"the cell {cell!r} has the parents {listing([parents[cell], parent])}. "
                "If the table holds several films, give each cell a name of its own.",
                row=row,
                column=column,
            )
        parents[cell] = parent
    return parents


def _join_gaps(cells: Names, parents: dict[str, str]) -> tuple[Names, dict[str, str]]:
    """In the Challenge's format, an only daughter is the same cell, found again after a gap."""
    by_cell = pd.Series(parents)
    same_as = by_cell[(by_cell != "") & ~by_cell.duplicated(keep=False)].to_dict()
    first_name = {}
    for cell in parents:
        name = cell
        for _ in same_as:  # bounded, since a faulty file may hold a loop
            if name not in same_as:
                break
            name = same_as[name]
        first_name[cell] = name
    joined = defaultdict(str, {cell: first_name.get(parent, parent) for cell, parent in parents.items()})
    return pd.Series(cells).map(first_name).to_numpy(dtype=object), joined


def _cells_of_spots(spots: Table, edges: Table) -> tuple[Names, dict[str, str]]:
    """From TrackMate: each spot's cell, which is named after its first spot, or "" for a spot in no track."""
    ids = pd.Index(spots.names(spots.column("id", "spot id"), unique=True))
    frames = spots.numbers(spots.find("frame") or spots.column("position t"), unit="any")
    ends = np.column_stack([ids.get_indexer(edges.names(edges.column(header))) for header in LINK_HEADERS])
    if (lost := (ends < 0).any(axis=1)).any():
        raise edges.error("this edge joins a spot that the table of spots lacks. Export both again.", row=lost.argmax())
    # An edge that was drawn by hand may point backwards in time.
    earlier, later = np.take_along_axis(ends, np.argsort(frames[ends], axis=1), axis=1).T
    if (merged := pd.Index(later).duplicated()).any():
        raise edges.error("two cells merge here. Track without merging, or delete the edge.", row=merged.argmax())
    before = dict(zip(later, earlier, strict=True))
    successors = np.bincount(earlier, minlength=len(ids))
    cells = np.full(len(ids), "", dtype=object)
    parents = {}
    for spot in np.argsort(frames, kind="stable"):
        if spot in before and successors[before[spot]] == 1:
            cells[spot] = cells[before[spot]]
        elif spot in before or successors[spot]:
            cells[spot] = ids[spot]
            parents[ids[spot]] = cells[before[spot]] if spot in before else ""
    if alone := int((cells == "").sum()):
        spots.log.note(remark("left_out", f"Left out {counted(alone, 'spot')} in no track."))
    return cells, parents


def _named_signal(table: Table, columns: Columns) -> str | None:
    only_channel = [] if table.find("mean intensity ch2") else ["mean intensity ch1"]
    return table.optional(*_SIGNAL_HEADERS, *only_channel, columns=columns)


def _signal_column(table: Table, columns: Columns) -> str:
    """The column that is named as a signal, or the only one that could be."""
    if named := _named_signal(table, columns):
        return named
    taken = {header for headers in table.log.roles.values() for header in headers}
    rest = [name for name in table.columns if name not in taken and header_key(without_unit(name)) not in _NOT_SIGNALS]
    if len(rest) == 1:
        table.assign_role("value", rest)
        return rest[0]
    if not rest:
        raise table.error("it has no column of values. Export the cells' intensity with their tracks.")
    likely = [name for name in rest if "intensity" in name.casefold()] or rest
    raise table.error(f"the signal could be {listing(likely, 8)}. Name it with columns={{'value': ...}}.")


def _long_series(
    table: Table, time_column: str, cells: Names, interval: float | None, columns: Columns
) -> tuple[dict[str, tuple[int, Floats]], float]:
    """Each cell's first frame and its values, from a row for each cell and time; and the frame interval."""
    values = table.numbers(_signal_column(table, columns), blank=True, unit="any")
    is_btrack = time_column == "t" and {"ID", "root"} <= set(table.columns)
    if is_btrack:
        if interval is None:
            raise table.error(f"btrack's times count frames. {NEEDS_INTERVAL}", column=time_column)
        times = interval * table.numbers(time_column)
    else:
        times = table.times(time_column, "h", frame_interval=interval, dates=True)
    if dummy := table.find("dummy"):  # btrack fills a gap with a made-up object
        values = np.where(np.isin(table.names(dummy, blank=True), ["1", "True", "TRUE"]), np.nan, values)
    codes, names = pd.factorize(cells)
    frames, interval = as_frames(table, time_column, times - times.min(), codes, interval)
    by_cell = pd.Series(frames).groupby(codes)
    first = by_cell.min().to_numpy()
    lengths = by_cell.max().to_numpy() - first + 1
    advice = "Check the times and the frame interval, or read fewer families."
    check_limit("values (cells × frames of the longest)", len(names) * int(lengths.max()), MAX_VALUES, advice)
    grid = np.full((len(names), lengths.max()), np.nan)
    grid[codes, frames - first[codes]] = values
    return {name: (first[cell], grid[cell, : lengths[cell]]) for cell, name in enumerate(names)}, interval


def _row_series(table: Table, cells: Names, interval: float | None) -> dict[str, tuple[int, Floats]]:
    """Each cell's first frame and its values, from a row for each cell and a column for each frame."""
    if interval is None:
        raise table.error(
            f"a table with a row for each cell does not say how far apart its frames are. {NEEDS_INTERVAL}"
        )
    frames = [name for name in table.columns if name not in ("", *table.log.roles["cell"])]
    grid = np.column_stack([table.numbers(name, blank=True, unit="any") for name in frames])
    table.assign_role("frames", frames)
    seen = {cell: np.flatnonzero(~np.isnan(row)) for cell, row in zip(cells, grid, strict=True)}
    return {
        cell: (at[0], row[at[0] : at[-1] + 1]) for (cell, at), row in zip(seen.items(), grid, strict=True) if len(at)
    }
