"""A table with a column for each cell type, and the rows and columns of any table that are not clones or types."""

import re
from dataclasses import replace

import numpy as np

from ..core import Bools, Floats, Names, counted, listing, remark
from ..io import Table
from ..io.entries import header_key
from ..io.labels import check_spelling, clone_levels, placeholders
from ..io.margins import is_summary_name, is_toolkit_column, is_total, summary_columns
from ..io.table import Columns
from .counts import Column, Counts, check_size
from .design import Design, design_of

CLONE_HEADERS = ("clone", "clone id", "clones", "barcode", "barcodes", "lineage", "lineage id", "clone barcode")
_NAMES_ROWS = re.compile(r"id|index|name|tag|bc|.*(clone|barcode|lineage).*|(bc|tag|row)(id|no|nr|number)")
_ABOUT_CLONES = re.compile(
    r"(clone)?size|n(cells|types|fates|umis?|reads)|entropy|(mouse|animal|sample|replicate|batch)(id)?|"
    r"day|time(point)?|(remark|comment|note)s?"
)
_ROWS_CHECKED = 5000  # enough to tell a column of totals from a cell type


def read_wide(table: Table, columns: Columns, by: str | None = None) -> Counts:
    clone_column = clone_column_of(table, columns)
    design = design_of(table, columns, by)
    types = _type_columns(table, [clone_column, *(design.labels if design else ())])
    check_size(len(table), len(types))
    if len(types) < 3:
        raise table.error(
            f"CLiNC needs at least three cell types, and the columns are {listing(table.columns)}. "
            "For a table with a row for each cell, pass columns={'clone': ..., 'type': ...}."
        )
    check_spelling(table, None, types)
    table.assign_role("types", types)
    by_type = {}
    blanks = 0
    sizes = np.zeros(len(table))
    for name in types:
        values = table.numbers(name, blank=True, minimum=0, unit="any")
        if clone_column is None and _numbers_the_rows(values):
            raise table.error(f"it numbers the rows. Pass columns={{'clone': {name!r}}}.", column=name)
        blanks += int(np.isnan(values).sum())
        values = np.nan_to_num(values) if blanks else values
        by_type[name] = Column.of(name, values)
        sizes += values
    note_blanks(table, blanks)
    if clone_column is None:
        return counts_from(table, by_type, len(table), None, design)
    codes, names = clone_levels(table, clone_column, sizes)
    named = (names != "")[codes]
    if not named.all():
        table.log.note(remark("left_out", f"Left out {counted((~named).sum(), 'row')} with no clone."))
    design = design and design.rows(named)
    for rows in design.unit_rows() if design else [slice(None)]:
        if np.bincount(codes[named][rows]).max(initial=0) > 1:
            table.rows(named).rows(rows).names(clone_column, unique=True)  # refuses, and names the row
    return counts_from(table, _of_rows(by_type, named), int(named.sum()), names[codes[named]], design)


def note_blanks(table: Table, blanks: int) -> None:
    if blanks:
        table.log.note(remark("codes", f"{counted(blanks, 'empty entry was', 'empty entries were')} read as no cells."))


def clone_column_of(table: Table, columns: Columns) -> str | None:
    """A column called clone comes first, then a first column of names, and row numbers last."""
    column = table.find(*CLONE_HEADERS, given=(columns or {}).get("clone"))
    first = table.first_column_of_data
    if column is None and (_NAMES_ROWS.fullmatch(header_key(first)) or table.holds_words(first)):
        column = first
    if column is None and table.columns[0] == "":
        column = ""
    if column is not None:
        table.assign_role("clone", [column])
    return column


def _type_columns(table: Table, taken: list[str | None]) -> list[str]:
    headers = [header for header in table.columns if header not in (*taken, "")]
    others = [header for header in headers if _is_not_a_type(table, header)]
    types = [header for header in headers if header not in others]
    percentages = [header for header in types if table.unit(header).percent]
    if len(percentages) < len(types):
        others += percentages
    else:
        table.log.explain("percentages, in place of numbers of cells")
    _note_other_columns(table, others)
    return [header for header in headers if header not in others]


def _is_not_a_type(table: Table, header: str) -> bool:
    if is_total(header) or is_toolkit_column(header) or _ABOUT_CLONES.fullmatch(header_key(header)):
        return True
    if not table.holds_words(header):
        return False
    codes, names = table.levels(header)
    filled = codes[(names != "")[codes]]
    # Text that sorts most rows into a few groups may be the cell types of a long table.
    if 2 * len(filled) > len(codes) and 1 < len(np.unique(filled)) < len(filled) / 2:
        raise table.error(
            "it holds text, not counts. Delete it, or if it names each row's cell type, "
            "pass columns={'clone': ..., 'type': ...}.",
            column=header,
        )
    return True


def _note_other_columns(table: Table, names: list[str]) -> None:
    for name in names:
        table.log.note(remark("left_out", f"The column {name!r} is not a cell type and was left out."))


def _numbers_the_rows(values: Floats) -> bool:
    if len(values) < 5 or np.ptp(values) != len(values) - 1:
        return False
    # A few counts may well be 0 to 6 in some order, but hardly in that order.
    return bool((np.diff(np.sort(values) if len(values) > 20 else values) == 1).all())


def counts_from(
    table: Table, by_type: dict[str, Column], n_clones: int, clones: Names | None, design: Design | None = None
) -> Counts:
    """The counts, less a type or a clone that only sums up the others, with the table's receipt."""
    head = {name: column.dense(min(n_clones, _ROWS_CHECKED)) for name, column in by_type.items()}
    others = summary_columns(head)
    # A column is a type whatever it is called, unless that is plainly a placeholder; NA may be a type.
    names = np.array(list(by_type), dtype=object)
    others += [name for name in names[placeholders(names, [*table.keep, "NA"])] if name not in others]
    _note_other_columns(table, others)
    by_type = {name: column for name, column in by_type.items() if name not in others}
    if "types" in table.log.roles:
        table.assign_role("types", by_type)
    if (row := _row_of_totals(by_type, clones)) is not None:
        name = f"row {row + 1}" if clones is None else repr(clones[row])
        table.log.note(remark("left_out", f"The clone {name} is the sum of all others, and was left out."))
        kept = np.arange(n_clones) != row
        by_type = _of_rows(by_type, kept)
        clones = None if clones is None else clones[kept]
        design = design and design.rows(kept)
        n_clones -= 1
    return replace(Counts.of(by_type, n_clones, clones, table.notes), receipt=table.receipt, design=design)


def _row_of_totals(by_type: dict[str, Column], clones: Names | None) -> int | None:
    """The row that holds half the cells of every type, if there is one."""
    columns = [column for column in by_type.values() if len(column.rows)]
    if not columns:
        return None
    fullest = max(columns, key=lambda column: len(column.rows))
    row = int(fullest.rows[fullest.cells.argmax()])
    is_called_total = clones is not None and is_summary_name(clones[row])
    if len(fullest.rows) < (3 if is_called_total else 4):
        return None
    for column in columns:
        if not np.isclose(2 * column.cells[column.rows == row].sum(), column.cells.sum(dtype=float), rtol=1e-5):
            return None
    return row


def _of_rows(by_type: dict[str, Column], kept: Bools) -> dict[str, Column]:
    if kept.all():
        return by_type
    new_row = (np.cumsum(kept) - 1).astype(np.int32)
    return {name: Column(new_row[rows[kept[rows]]], cells[kept[rows]]) for name, (rows, cells) in by_type.items()}
