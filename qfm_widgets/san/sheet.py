"""Reads whose days and groups stand in a sample sheet, as a table with a row for each lineage in each organoid."""

import numpy as np
import pandas as pd

from ..core import counted, remark
from ..io import Samples, Table
from ..io.labels import lineage_codes


def from_wide(table: Table, sheet: Samples, lineage_column: str | None) -> pd.DataFrame:
    """From a table of barcodes by samples. An empty cell is no reads."""
    listed = set(sheet.names)
    if lineage_column is None and table.columns[0] not in listed:
        lineage_column = table.columns[0]
    headers = [h for h in table.columns if h in listed or (h != lineage_column and not table.holds_words(h))]
    if not headers:
        raise table.error("no column is named after a sample of the sheet. Give a column of reads for each sample.")
    sheet = sheet.of(headers, table.label)
    table.assign_role("reads", headers)
    lineages = np.arange(len(table))
    if lineage_column is not None:
        codes, is_blank = lineage_codes(table, lineage_column)
        if is_blank.any():
            text = f"left out {counted(is_blank.sum(), 'row')} with no lineage."
            table.log.note(remark("left_out", text).about(table.label))
        table = table.rows(~is_blank)
        lineages = codes[~is_blank]
        if (again := pd.Index(lineages).duplicated()).any():
            raise table.error(
                "this lineage is already listed. Add up its reads.", row=again.argmax(), column=lineage_column
            )
    parts = []
    for index, header in enumerate(headers):
        reads = table.numbers(header, blank=True, minimum=0, whole=True)
        seen = reads > 0
        if not seen.any():
            table.log.note(remark("left_out", f"left out {header!r}, which has no reads.").about(table.label))
        parts.append(pd.DataFrame({"row": index, "lineage": lineages[seen], "reads": reads[seen]}))
    return _described(pd.concat(parts, ignore_index=True), sheet)


def from_long(table: Table, sheet: Samples, sample: str, lineage: str | None, reads: str) -> pd.DataFrame:
    """From a table with these three headers."""
    rows, names = pd.factorize(table.names(sample))
    frame = pd.DataFrame({"row": rows, "reads": table.numbers(reads, minimum=0, whole=True)})
    frame["lineage"] = np.arange(len(table)) if lineage is None else table.names(lineage, blank=True)
    return _described(frame, sheet.of(names, table.label))


def _described(frame: pd.DataFrame, sheet: Samples) -> pd.DataFrame:
    """`frame.row` points into the sheet. The sorted cell types of one organoid are added up."""
    about = pd.DataFrame({"day": sheet.times("day"), "sample": sheet.names})
    if "condition" in sheet.headers:
        about["group"] = sheet.labels("condition")
    is_sorted = {"type", "animal"} <= set(sheet.headers) and len(set(sheet.labels("type"))) > 1
    if is_sorted:
        about["sample"] = sheet.labels("animal")
        sheet.table.log.note(remark("pooled", "The reads of each organoid's cell types were added up."))
    long = about.iloc[frame.row].reset_index(drop=True).join(frame[["lineage", "reads"]])
    return long.groupby([*about, "lineage"], as_index=False).sum() if is_sorted else long
