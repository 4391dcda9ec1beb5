"""The design of an experiment: which animal, time and condition each row of counts comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core import Bools, InputError, Ints, Names, Record, check_limit, counted, listing, natural_order
from ..io import SAMPLE_ROLES, Table
from ..io.entries import header_key
from ..io.table import Columns

ROLES = ("animal", "time", "condition")
MAX_UNITS = 1000
UNKNOWN = "unknown"  # the label of a blank entry

# In a table of cells, replicates are often wells that share their clones, and groups may be clusters.
_HEADERS = {
    "animal": (*(name for name in SAMPLE_ROLES["animal"] if name != "replicate"), "mouse id", "animal id"),
    "time": (*SAMPLE_ROLES["time"], "time_info"),
    "condition": tuple(name for name in SAMPLE_ROLES["condition"] if name != "group"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Design(Record):
    """A unit is one animal at one time under one condition: a set of samples, with one for each type."""

    kind = "clinc.design"
    unit: Ints  # of each row
    labels: Mapping[str, tuple[str, ...]]  # by header: the label of each unit
    roles: Mapping[str, str]  # the header of each role that there is

    @classmethod
    def of(cls, columns: Mapping[str, Names], roles: Mapping[str, str]) -> "Design":
        """From each row's labels."""
        frame = pd.DataFrame(columns).replace("", UNKNOWN)
        unit = frame.groupby(list(frame.columns), sort=False).ngroup().to_numpy()
        _, first = np.unique(unit, return_index=True)
        check_limit("combinations of animal, time and condition", len(first), MAX_UNITS, "Check those columns.")
        return cls(unit, {header: tuple(frame[header].iloc[first]) for header in columns}, dict(roles))

    def header(self, key: str) -> str:
        """The header that a role, or a header in any case, stands for."""
        for header in (
            key,
            self.roles.get(key, key),
            *(one for one in self.labels if header_key(one) == header_key(key)),
        ):
            if header in self.labels:
                return header
        raise InputError(f"by={key!r} is not known. Choose from {listing(self.labels, 12)}.")

    def of_rows(self, key: str) -> Names:
        return np.array(self.labels[self.header(key)], dtype=object)[self.unit]

    def groups(self, key: str) -> dict[str, Ints]:
        """The rows of each label. Numbers are in rising order."""
        labels = np.array(self.labels[self.header(key)], dtype=object)
        order = natural_order(labels[np.bincount(self.unit, minlength=len(labels)) > 0])
        numbers = pd.to_numeric(pd.Series(order), errors="coerce")
        if numbers.notna().all():
            order = [order[place] for place in np.argsort(numbers.to_numpy())]
        return {label: np.flatnonzero((labels == label)[self.unit]) for label in order}

    def unit_rows(self) -> list[Ints]:
        return [np.flatnonzero(self.unit == unit) for unit in np.unique(self.unit)]

    def rows(self, rows: Ints | Bools) -> "Design":
        return replace(self, unit=self.unit[rows])

    def split(self, clone: Ints, names: Names) -> tuple[Ints, Names, "Design"]:
        """Give each clone a row for each of its units. Returns each entry's row, and the rows' names and design."""
        _, first, row = np.unique(self.unit * len(names) + clone, return_index=True, return_inverse=True)
        return row, names[clone[first]], self.rows(first)

    def summary(self) -> str:
        parts = [counted(len(self.groups(role)), role) for role in self.roles]
        return ", ".join(parts) or f"grouped by {listing(self.labels)}"


def design_of(table: Table, columns: Columns, by: str | None, taken: Sequence[str] = ()) -> Design | None:
    """The design that a table's own columns give, if any do. The columns that are `taken` play other roles."""
    spellings = _HEADERS | {"time": (*table.headers_of_time(), *_HEADERS["time"])}
    roles: dict[str, str] = {}
    for role in ROLES:
        header = table.find(role, *spellings[role], given=(columns or {}).get(role))
        if header is not None and header not in (*taken, *roles.values()):
            table.assign_role(role, [header])
            roles[role] = header
    headers = list(roles.values())
    if by is not None and by not in roles and (further := str(table.find(given=by))) not in headers:
        table.assign_role("groups", [further])
        headers.append(further)
    if not headers:
        return None
    return Design.of({header: table.names(header, blank=True) for header in headers}, roles)
