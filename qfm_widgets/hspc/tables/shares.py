"""Read labelled fractions, as flow cytometry gives them: long, wide, or a table for each population."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core import Floats, check_limit, counted, listing, remark
from ...io import Table
from ...io.table import Columns
from .columns import MAX_CELLS, TIME_HEADERS, animal_column, read_animals, read_days

SHARE_WORD = re.compile(r"%|percent|pct|frac|share|proportion|freq|ratio(?!n)|chimeri|^n?fd$", re.IGNORECASE)
TOTAL_HEADERS = ("total", "total cells", "total count", "total counts", "size", "pool size")
_NORMALISED = re.compile(r"^nfd$|normali[sz]ed", re.IGNORECASE)
_TOTAL_OF = re.compile(r"^(?:total|size)[\W_]+(.+)$|^(.+?)[\s_.(]+(?:total|size)\)?$", re.IGNORECASE)
_SHARE_OF = re.compile(
    r"^%\s*|[\s_.]*(?:\([^()]*(?:%|percent|fraction)[^()]*\)|%|percent|pct|fraction)$", re.IGNORECASE
)
_MOST_NORMALISED = 5.0  # a share over the root's passes one only by noise
_MIXED = 40  # fractions among percentages are 100 times too small; this leaves room for noise


def share_column(table: Table, columns: Columns) -> str | None:
    """The column of labelled fractions, unless the table has labelled cells."""
    given = columns or {}
    if "fraction" in given:
        return table.column("fraction", columns=columns)
    if "labelled" in given:
        named = str(table.find(given=given["labelled"]))
        return named if table.unit(named).percent else None
    counted = table.find("labelled", "labeled", "labelled cells", "labeled cells")
    if counted and (table.units.get(counted) == "cells" or not SHARE_WORD.search(counted)):
        return counted if table.unit(counted).percent else None
    found = [header for header in table.columns if SHARE_WORD.search(header) and table.units.get(header) != "cells"]
    if len(found) > 1 and not table.find("fraction"):
        raise table.error(
            f"{listing(found)} could each be the labelled share. Name one in columns={{'fraction': ...}}."
        )
    return table.find("fraction") or next(iter(found), None)


def share_rows(
    table: Table, header: str, total: str | None, clusters: object, columns: Columns, percent: bool
) -> pd.DataFrame:
    """`time`, `replicate`, `cluster`, `fraction` and `total` for each row of the table, and where it stands there."""
    days = read_days(table, columns)
    animal, animals = read_animals(table, days, columns)
    table.assign_role("fraction", dict.fromkeys([*table.log.roles.get("fraction", []), header]))
    is_stated = header in table.units  # then the user has said what the numbers are
    if percent:
        table = replace(table, units={**table.units, header: "%"})
    fractions = table.numbers(header, blank=True, minimum=0, unit="share")
    totals: Floats = table.numbers(total, blank=True, minimum=0) if total else np.full(len(table), np.nan)
    check_limit(f"cells in column {total!r}", np.nan_to_num(totals).max(), MAX_CELLS, "Check the column.")
    if total and (lacking := ~(totals > 0) & ~np.isnan(fractions)).any():
        table.log.note(
            remark("left_out", f"Left out {counted(lacking.sum(), 'blank or zero total')} of column {total!r}.")
        )
    rows = {
        "time": days,
        "replicate": animals.get_level_values(1)[animal],
        "cluster": clusters,
        "fraction": fractions,
        "total": np.where(totals > 0, totals, np.nan),
        "place": [f"{table.label}, row {row}, column {header!r}" for row in table.frame.index],
        "header": header,
        "may_be_mixed": table.unit(header).percent and not is_stated,
    }
    return pd.DataFrame(rows)


def wide_rows(table: Table, wanted: Collection[str], columns: Columns, percent: bool) -> pd.DataFrame:
    """`share_rows` of a table with a column for each population, and perhaps one such as "HSC total" beside it."""
    keys = [table.time_column(*TIME_HEADERS, columns=columns), animal_column(table, columns), ""]
    shares, totals = {}, {}
    for header in table.columns:
        if match := _TOTAL_OF.match(header):
            totals[match[1] or match[2]] = header
        elif header not in keys:
            shares[header if header in wanted else _SHARE_OF.sub("", header)] = header
    if wanted:
        shares = {name: header for name, header in shares.items() if name in wanted}
    else:
        shares = {name: header for name, header in shares.items() if not table.holds_words(header)}
    if not shares or (table.find("labelled", "labeled") and "labelled" not in wanted):
        raise table.error(
            f"no column is called 'cluster', and {listing(table.columns, 8)} are not a column for each population. "
            "Name it with columns={'cluster': ...}, or pass a table for each population as {name: table}."
        )
    table.assign_role("total", [totals[name] for name in shares if name in totals])
    parts = [share_rows(table, header, totals.get(name), name, columns, percent) for name, header in shares.items()]
    return pd.concat(parts, ignore_index=True)


def look_normalised(rows: pd.DataFrame) -> bool:
    """Whether the shares were divided by the root's: a header says so, or one population is always exactly one."""
    ranges = rows.groupby("cluster")["fraction"].agg(["min", "max"])
    is_always_one = (ranges["min"] == 1) & (ranges["max"] == 1)
    return bool(is_always_one.any()) or all(map(_NORMALISED.search, rows["header"].unique()))


def share_fault(rows: pd.DataFrame, normalised: bool) -> str | None:
    """What is wrong with the shares, if anything."""
    if not (rows["fraction"] > 0).any():
        return f"{rows['place'].iloc[0]}: no share in the table is above zero, so there is nothing to fit."
    too_large = rows[rows["fraction"] > (_MOST_NORMALISED if normalised else 1 + 1e-9)]
    if len(too_large):
        first = too_large.iloc[0]
        return (
            f"{first['place']}: a share of {first['fraction']:.4g} ({first['fraction']:.0%}) is outside 0 to 1. If all "
            "are percentages, put % in the header or pass percent=True; do not mix fractions and percentages. "
            "If they were divided by the root's share, pass normalised=True."
        )
    # Fractions in a column of percentages: a whole population or animal stays under 1%, far below the others.
    percentages = rows[rows["may_be_mixed"]]
    by_cluster = percentages.groupby("cluster")["fraction"].transform("max")
    by_animal = percentages.groupby(["time", "replicate"])["fraction"].transform("max")
    peers = by_animal.groupby(percentages["time"]).transform("max")
    for own, others in ((by_cluster, rows["fraction"].max()), (by_animal, peers)):
        if (odd := (own > 0) & (own <= 0.01) & (others > _MIXED * own) & (others > 0.1)).any():
            first = percentages[odd].iloc[0]
            return (
                f"{first['place']}: this looks like a mix of fractions and percentages, since {first['cluster']!r} of "
                f"animal {first['replicate']!r} stays under 1% and others are far above. Use one kind throughout. "
                f"If all are percentages, pass qw.read_table(path, units={{{first['header']!r}: '%'}})."
            )
    return None
