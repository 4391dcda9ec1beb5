"""Experiments as they come: a matrix of samples with a sample sheet, or a table for each animal."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core import InputError, Ints, Names, Note, counted, is_simulated, listing, remark
from ..io import SAMPLE_ROLES, Samples, Table, TableLike, read_samples, read_table
from ..io.labels import clone_levels
from ..io.margins import is_summary_name
from ..io.table import Columns
from .counts import Counts, by_column
from .design import ROLES, Design
from .wide import clone_column_of, note_blanks


def is_list_of_tables(counts: Any) -> bool:
    """A list of rows is one table."""
    if not isinstance(counts, list | tuple) or not counts:
        return False
    return all(
        isinstance(one, str | os.PathLike | Table | Counts) or len(getattr(one, "shape", ())) == 2 for one in counts
    )


def from_samples(counts: Any, sheet: TableLike, columns: Columns, by: str | None, layout: str | None) -> Counts:
    """`counts` has a row for each clone and a column for each sample. It may be split among several tables."""
    if isinstance(counts, Counts) or layout == "long":
        raise InputError("samples= needs a table with a row for each clone and a column for each sample.")
    samples = read_samples(
        sheet, columns={role: name for role, name in (columns or {}).items() if role in SAMPLE_ROLES}
    )
    tables = [read_table(one, label="counts") for one in (counts if is_list_of_tables(counts) else [counts])]
    if layout == "transposed":
        tables = [table.transposed() for table in tables]
        columns = {"clone": ""}
    entries = pd.concat([_entries(table, samples, columns) for table in tables], ignore_index=True)
    sample, names = pd.factorize(entries["sample"])
    samples = samples.of(names, listing(table.label for table in tables))
    if (untyped := samples.labels("type") == "").any():
        raise InputError(f"{samples.table.label} gives no type for {listing(samples.names[untyped])}.")

    design = _design(samples, by)
    kind, types = pd.factorize(samples.labels("type"))
    clone, clones = pd.factorize(entries["clone"].to_numpy(dtype=object))
    sources: list[Table | Samples] = [*tables, samples]
    notes = [note for table in sources for note in table.notes]
    notes += _added_samples(samples.names, design.unit * len(types) + kind)
    row, clones, design = design.rows(sample).split(clone, clones)
    matrix = sparse.coo_array((entries["reads"], (row, kind[sample]))).tocsc()
    return replace(
        Counts.of(by_column(matrix, types.tolist()), len(clones), clones, notes),
        design=design if design.labels else None,
        receipt=tuple(line for table in sources for line in table.receipt),
        simulated=is_simulated(counts),
    )


def _entries(table: Table, samples: Samples, columns: Columns) -> pd.DataFrame:
    """The counts above zero, with the `clone`, `sample` and `reads` of each."""
    clone_column = clone_column_of(table, columns)
    others = [header for header in table.columns if header not in (clone_column, "")]
    headers = [header for header in others if header in samples.names]
    if not headers:
        samples.of(others, table.label)  # refuses, and shows the names in both
        raise table.error("it has no column of counts.")
    if unlisted := [header for header in others if header not in headers]:
        text = f"Left out {counted(len(unlisted), 'column')} with no row in the sample sheet: {listing(unlisted)}."
        table.log.note(remark("left_out", text))
    table.assign_role("samples", headers)
    reads = {name: table.numbers(name, blank=True, minimum=0, unit="any") for name in headers}
    note_blanks(table, sum(int(np.isnan(values).sum()) for values in reads.values()))
    reads = {name: np.nan_to_num(values) for name, values in reads.items()}
    if clone_column is None:
        clones = np.array([f"row {row + 1}" for row in range(len(table))], dtype=object)
    else:
        codes, names = clone_levels(table, clone_column, np.sum(list(reads.values()), axis=0))
        clones = np.array(["" if is_summary_name(name) else name for name in names], dtype=object)[codes]
        table.rows(clones != "").names(clone_column, unique=True)  # refuses a clone that is there twice
    named = clones != ""
    if not named.all():
        table.log.note(remark("left_out", f"Left out {counted((~named).sum(), 'row')} with no clone."))
    parts = []
    for name, values in reads.items():
        seen = named & (values > 0)
        parts.append(pd.DataFrame({"clone": clones[seen], "sample": name, "reads": values[seen]}))
    if not any(map(len, parts)):
        raise table.error("all its counts are zero.")
    return pd.concat(parts)


def _design(samples: Samples, by: str | None) -> Design:
    """With a row for each sample. Any other column that has one value in each unit can be grouped by as well."""
    roles = {role: samples.headers[role] for role in ROLES if role in samples.headers}
    headers = [*roles.values(), *([] if by is None else [samples.header(by)])]
    if not headers:
        return Design(np.zeros(len(samples.names), dtype=np.intp), {}, {})
    columns = {header: samples.labels(header) for header in headers}
    unit = Design.of(columns, roles).unit
    for header in samples.table.columns:
        if header and header not in samples.headers.values():
            labels = samples.labels(header)
            if len(set(zip(unit, labels, strict=True))) == len(set(unit)):
                columns[header] = labels
    return Design.of(columns, roles)


def _added_samples(names: Names, place: Ints) -> list[Note]:
    is_repeated = np.bincount(place)[place] > 1
    if not is_repeated.any():
        return []
    text = (
        f"Added up the samples that have the same type, animal, time and condition: {listing(names[is_repeated])}. "
        "If another column tells them apart, name it with by=."
    )
    return [remark("added", text)]


def from_animals(sources: Sequence[Any], animals: list[Counts]) -> Counts:
    """One table for each animal. The same barcode in two animals marks two clones."""
    if len(animals) == 1:
        return animals[0]
    names = [Path(one).stem if isinstance(one, str | os.PathLike) else "" for one in sources]
    if "" in names or len(set(names)) < len(names):
        names = [str(number + 1) for number in range(len(animals))]
    notes = [note.about(name) for name, animal in zip(names, animals, strict=True) for note in animal.notes]
    own_types = [animal.types.tolist() for animal in animals]
    if not set.intersection(*map(set, own_types)):
        own_types = list(map(_without_shared_words, own_types))
        if not set.intersection(*map(set, own_types)):
            raise InputError(
                f"The tables have no type in common: the first has {listing(animals[0].types)}. "
                "Give the types the same names in all, or pass a sample sheet with samples=."
            )
        text = f"Matched the animals' types by the words that differ among their headers: {listing(own_types[0])}."
        notes.append(remark("names", text))
    types = pd.Index(sorted(set().union(*own_types)))
    blocks = [
        sparse.csr_array(
            (animal.cells, types.get_indexer(pd.Index(own))[animal.columns], animal.starts), (len(animal), len(types))
        )
        for own, animal in zip(own_types, animals, strict=True)
    ]
    clones = np.concatenate([animal.names_of(np.arange(len(animal))) for animal in animals])
    return replace(
        Counts.of(by_column(sparse.vstack(blocks), types.tolist()), len(clones), clones, notes),
        design=_joint_design(names, animals),
        receipt=tuple(line for animal in animals for line in animal.receipt),
        colours=animals[0].colours,
        simulated=all(animal.simulated for animal in animals),
    )


def _without_shared_words(headers: list[str]) -> list[str]:
    """The headers, less the words that all of them begin or end with.

    >>> _without_shared_words(["MPP_1_B_day6", "MPP_1_DC_day6"])
    ['B', 'DC']
    """
    words = [re.split(r"([_ .-]+)", header) for header in headers]
    for end in (0, -1):
        while min(map(len, words)) > 1 and len({each[end] for each in words}) == 1:
            for each in words:
                each.pop(end)
    return ["".join(each) for each in words]


def _joint_design(names: list[str], animals: list[Counts]) -> Design:
    """The animal of each row, and the columns that all the tables have."""
    designs = [animal.design for animal in animals if animal.design]
    columns = {"animal": np.repeat(np.array(names, dtype=object), list(map(len, animals)))}
    roles = {"animal": "animal"}
    if len(designs) == len(animals):
        shared = [header for header in designs[0].labels if all(header in design.labels for design in designs)]
        columns |= {header: np.concatenate([design.of_rows(header) for design in designs]) for header in shared}
        roles |= {role: header for role, header in designs[0].roles.items() if header in shared}
    elif designs:
        raise InputError("Only some of the tables have a column for the animal, time or condition. Give it to all.")
    return Design.of(columns, roles)
