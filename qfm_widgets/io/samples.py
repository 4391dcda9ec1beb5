"""A sample sheet: what each sequenced or sorted sample is."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core import Floats, InputError, Names, Note, counted, listing, remark
from .entries import as_name
from .labels import check_spelling, type_levels
from .reader import TableLike, read_table
from .table import Columns, Table, check_roles

SAMPLE_ROLES = {
    "sample": ("sample name", "sample id", "samples", "library"),
    "type": ("cell type", "population", "cell types"),
    "animal": ("mouse", "monkey", "donor", "subject", "individual", "patient", "organoid", "replicate"),
    "time": ("day", "days", "timepoint", "age"),
    "condition": ("group", "treatment", "genotype"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """A checked sample sheet, as `read_samples` returns it."""

    table: Table  # a row for each sample
    headers: dict[str, str]  # the header of each role that the sheet has
    names: Names  # of the samples

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.table.notes

    @property
    def receipt(self) -> tuple[str, ...]:
        return self.table.receipt

    def header(self, key: str) -> str:
        """The header that a role, or the user's own name for any column, stands for."""
        if key in self.headers:
            return self.headers[key]
        return self.table.column(key) if key in SAMPLE_ROLES else str(self.table.find(given=key))

    def labels(self, key: str) -> Names:
        """Each sample's entry in a role's column or in any other, as text. It is "" where there is none."""
        header = self.header(key)
        if header == self.headers.get("type"):
            codes, names = type_levels(self.table, header)
            return names[codes]
        return self.table.names(header, blank=True)

    def times(self, unit: str) -> Floats:
        """Each sample's time in `unit`."""
        return self.table.times(self.header("time"), unit)

    def of(self, names: Iterable[object], holder: str) -> "Samples":
        """The sheet with a row for each of `names`, in their order. `holder` is the table that they come from."""
        wanted = np.array([as_name(name) for name in names], dtype=object)
        rows = pd.Index(self.names).get_indexer(pd.Index(wanted))
        if (rows < 0).any():
            raise InputError(
                f"{self.table.label} has no row for {listing(wanted[rows < 0])} of {holder}. Its samples are "
                f"{listing(self.names, 3)}. Use the same names in both, "
                "or name the column with columns={'sample': ...}."
            )
        if len(extra := np.delete(self.names, rows)):
            text = f"Left out {counted(len(extra), 'sample')} of {self.table.label}, not found in {holder}"
            self.table.log.note(remark("unmatched", f"{text}: {listing(extra, 3)}."))
        return Samples(self.table.rows(rows), self.headers, wanted)

    def __repr__(self) -> str:
        return "\n  ".join([f"<Samples: {counted(len(self.names), 'sample')}>", *self.receipt])


def read_samples(sheet: TableLike, *, columns: Columns = None) -> Samples:
    """Read which cell type, animal, time and condition each sample of an experiment comes from.

    Parameters
    ----------
    sheet : table
        A row for each sample. Only the column `sample` is needed; `type`, `animal`, `time` and `condition` are
        found by their usual names, and all other columns are kept.
    columns : dict, optional
        Your own headers for those five roles.

    Returns
    -------
    Samples
        With the samples' `names`, the `headers` of the roles that were found, `labels(role or header)`,
        `times(unit)`, and `of(names, holder)`, which lines the sheet up with another table's samples.

    Examples
    --------
    >>> samples = read_samples({"Sample": ["s1", "s2"], "celltype": ["T", "B"], "weeks": [1, 2]})
    >>> samples.labels("type").tolist(), samples.times("day").tolist()
    (['T', 'B'], [7.0, 14.0])
    """
    check_roles(columns, SAMPLE_ROLES)
    table = read_table(sheet, label="samples")
    headers = {"sample": table.name_column("sample", *SAMPLE_ROLES["sample"], columns=columns)}
    # "months" states its unit, so it comes before a "timepoint" that may not.
    spellings = SAMPLE_ROLES | {"time": (*table.headers_of_time(), *SAMPLE_ROLES["time"])}
    for role in ("type", "animal", "time", "condition"):
        if (header := table.optional(role, *spellings[role], columns=columns)) is not None:
            headers[role] = header
    table.assign_role("others", [header for header in table.columns if header and header not in headers.values()])
    samples = Samples(table, headers, table.names(headers["sample"], unique=True))
    if "type" in headers:
        check_spelling(table, headers["type"], set(samples.labels("type")))
    return samples
