"""Columns of clones and cell types, in which some entries only say that there is none."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core import Bools, Floats, InputError, Ints, Names, caution, counted, listing, look_alike, remark
from .entries import BLANKS, is_number
from .table import Table
from .values import barcode_codes

_PLACEHOLDERS = [
    *map(re.escape, sorted(BLANKS)),
    r"-1|no|n\.?a\.?|n\.?d\.?|missing|unknown|undefined|undetermined",
    r"(un|not[ _.-]?)(assigned|annotated|labell?ed|classified|barcoded|detected|available)",
    r"no[ _.-]?(barcode|bc|clone|clonotype|lineage|label|type|call|tag)s?",
]
_NO_LABEL = f"^({'|'.join(_PLACEHOLDERS)})$"


def type_levels(table: Table, column: str) -> tuple[Ints, Names]:
    """As `Table.levels`, with "" for the placeholders. Among numbered clusters, 0 is a cluster.

    NA also stands for noradrenergic neurons, so it stays a type, with a caution, unless the file shows otherwise.
    """
    codes, names = table.levels(column)
    blank = placeholders(names, table.keep)
    if (blank & (names == "NA")).any() and not table.na_is_blank:
        blank &= names != "NA"
        text = "'NA' is taken as the name of a type. If it means unknown, pass qw.read_table(path, missing='NA')."
        table.log.note(caution("codes", text))
    if _zero_among_words(table, names[~blank]):
        blank |= names == "0"
    return _blanked(table, column, "cell type", codes, names, blank)


def clone_levels(table: Table, column: str, sizes: Floats | None = None) -> tuple[Ints, Names]:
    """As `Table.levels`, with "" for the placeholders. `sizes` are the cells in each row, one by default.

    Among numbered clones, 0 may be the first clone or the code for none. It is taken as that code if it holds
    more than twice the cells of any other, and nothing else marks the cells without a clone.
    """
    codes, names = table.levels(column)
    blank = placeholders(names, table.keep)
    is_zero = names == "0"
    if not is_zero.any() or "0" in table.keep or column == "":
        return _blanked(table, column, "clone", codes, names, blank)
    cells = np.bincount(codes, sizes, len(names))
    largest_other = cells[~blank & ~is_zero].max(initial=0)
    has_other_code = cells[blank].any()
    if _zero_among_words(table, names[~blank]) or (not has_other_code and cells[is_zero] > 2 * largest_other > 0):
        blank |= is_zero
    elif not has_other_code and cells[is_zero] >= largest_other:
        text = "'0' is taken as a clone, the largest. If it means no clone, pass qw.read_table(path, missing='0')."
        table.log.note(remark("codes", text).about(table.label))
    else:
        table.log.explain("'0' as a clone")
    return _blanked(table, column, "clone", codes, names, blank)


def lineage_codes(table: Table, column: str, what: str = "lineage") -> tuple[Ints, Bools]:
    """A code for each row's lineage, and which rows have none. One may dwarf all others, so among numbers 0 is one."""
    if not table.missing and (codes := barcode_codes(table.frame[column])) is not None:
        return codes, np.zeros(len(table), dtype=bool)
    codes, names = table.levels(column)
    blank = placeholders(names, table.keep)
    if _zero_among_words(table, names[~blank]):
        blank |= names == "0"
    codes, names = _blanked(table, column, what, codes, names, blank)
    return codes, (names == "")[codes]


def placeholders(names: Names, keep: Collection[str] = ()) -> Bools:
    """Which names say that there is no name: NA, nan, None, -1, unassigned and the like."""

    found = pc.match_substring_regex(pa.array(names, pa.string()), _NO_LABEL, ignore_case=True)
    return np.array(found, dtype=bool) & ~pd.Index(names, dtype=object).isin(keep)


def _zero_among_words(table: Table, names: Names) -> bool:
    others = [name for name in names[:100] if name != "0"]
    return "0" not in table.keep and bool(others) and not any(map(is_number, others))


def _blanked(table: Table, column: str, what: str, codes: Ints, names: Names, blank: Bools) -> tuple[Ints, Names]:
    spelt = blank & (names != "")
    if not spelt.any():
        return codes, names
    text = (
        f"{listing(names[spelt])} in {counted(spelt[codes].sum(), 'row')} was taken to mean no {what}. "
        f"If it is a {what}, pass qw.read_table(path, keep={names[spelt][0]!r})."
    )
    table.log.note(remark("left_out", text).about(f"{table.label}, column {column!r}"))
    merged, levels = pd.factorize(np.where(blank, "", names))
    return merged[codes], levels


def check_spelling(table: Table, column: str | None, names: Collection[str]) -> None:
    """Refuse two names that differ only in case, spacing or a final full stop."""
    if alike := look_alike(names):
        problem = f"{listing(alike)} look like spellings of one type. Make them the same, or clearly different."
        raise table.error(problem, column=column)


def check_joinable(types: Collection[str]) -> None:
    """Refuse a type such as "A+B" beside "A" and "B": results name a group of types by joining them with "+"."""
    known = set(types)
    for name in sorted(known):
        if parts := _as_joined(name, known - {name}):
            raise InputError(
                f"The cell type {name!r} could not be told from the group of the types {listing(parts)}, "
                "whose names are joined by '+' in the result. Rename it, or leave it out with include=."
            )


def _as_joined(name: str, types: set[str]) -> list[str]:
    """The types that give `name` when they are joined by "+", if any do."""
    pieces = name.split("+")
    parts_before: dict[int, list[str]] = {0: []}
    for stop in range(1, len(pieces) + 1):
        for start in list(parts_before):
            if (part := "+".join(pieces[start:stop])) in types:
                parts_before[stop] = [*parts_before[start], part]
    return parts_before.get(len(pieces), [])
