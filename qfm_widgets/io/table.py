"""A table as it was read, with checked access to its columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core import Bools, Floats, InputError, Ints, Names, Note, caution, counted, listing
from .entries import as_name, as_number, header_key, is_word
from .quantities import read_rates, read_times, scale_of
from .receipt import Receipt
from .units import Unit, names_a_time, unit_of, without_unit
from .values import DATE, arrow_numbers, certain_marks, distinct_values, name_levels

Columns = Mapping[str, str] | None  # the user's own headers, by role
_MOST_LABELS = 2000  # a column with more distinct names holds identifiers, which are not checked for dates


def check_roles(columns: Columns, roles: Collection[str]) -> None:
    """Refuse a `columns=` that names a role which the analysis does not have."""
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError(f"columns must be a dict from roles ({listing(roles, 12)}) to your headers.")
    if unknown := [role for role in columns or {} if role not in roles]:
        raise InputError(
            f"columns={unknown[0]!r} is not known. Choose from {listing(roles, 16)}, "
            "as in columns={role: your header}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The cells of a file stay text until a reader asks for `names`, `numbers`, `times` or `rates`."""

    frame: pd.DataFrame  # text headers; the index holds the row numbers that the user sees
    label: str  # the file's name, or the argument's, for messages
    separator: str | None = None  # None for anything but a text file
    na_is_blank: bool = False  # whether the file's quotes show that NA is no name
    # The next four are the user's arguments to `read_table`.
    decimal: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    log: Receipt = field(default_factory=Receipt)

    @cached_property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes so far. Reading a column can add one, so ask last."""
        return tuple(self.log.notes)

    @property
    def receipt(self) -> tuple[str, ...]:
        """Short lines on what has been taken from the table so far."""
        log = self.log
        roles = [f"{role} = {_shown(headers)}" for role, headers in log.roles.items() if headers]
        taken = {header for headers in log.roles.values() for header in headers}
        unused = [header for header in self.columns if header not in taken] if roles else []
        aside = [*log.aside, *([_shown(unused)] if unused else [])]
        lines = [f"{self.label}: {', '.join(log.form)}"]
        for heading, parts in (("columns", roles), ("read as", log.meanings), ("set aside", aside)):
            if parts:
                lines.append(f"{heading}: {'; '.join(parts)}")
        return tuple(lines)

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return "\n  ".join([f"<Table: {_shown(self.columns)}>", *self.receipt, *self.notes])

    def error(self, problem: str, *, row: int | np.integer | None = None, column: str | None = None) -> InputError:
        """An error that names the place. `row` is a position in this table."""
        place = [self.label]
        if row is not None:
            place.append(f"row {self.frame.index[row]}")
        if column is not None:
            place.append(f"column {column!r}")
        return InputError(f"{', '.join(place)}: {problem}")

    def find(self, *spellings: str, given: str | None = None) -> str | None:
        """The column named `given`, else the first with one of the spellings; case and spaces are ignored."""
        if given in self.columns:
            return given
        for spelling in spellings if given is None else [as_name(given)]:
            hits = self._headers_by_key.get(header_key(spelling), [])
            if len(hits) > 1:  # "labelled" beside "% labelled"
                hits = [name for name in hits if not unit_of(name).percent] or hits
            if len(hits) > 1:
                raise self.error(
                    f"the columns {listing(hits)} could each be {spelling!r}. Name one in columns=, or rename the rest."
                )
            if hits:
                return hits[0]
        if given is not None:
            raise self.error(f"there is no column {given!r}. The columns are {listing(self.columns, 8)}.")
        return None

    def optional(self, role: str, *spellings: str, columns: Columns = None) -> str | None:
        """The column that plays `role`, if there is one. The receipt records it."""
        found = self.find(role, *spellings, given=(columns or {}).get(role))
        if found is not None:
            self.assign_role(role, [found])
        return found

    def column(self, role: str, *spellings: str, columns: Columns = None) -> str:
        """The column that plays `role`. `columns` is the user's mapping from roles to their own headers."""
        found = self.optional(role, *spellings, columns=columns)
        if found is None:
            raise self.error(
                f"no column is called {role!r}; the columns are {listing(self.columns, 8)}. "
                f"Name it with columns={{{role!r}: ...}}."
            )
        return found

    def time_column(self, role: str, *spellings: str, columns: Columns = None) -> str:
        """As `column`, but failing that the only header that is a unit of time, such as "weeks post induction"."""
        return self.column(role, *spellings, *self.headers_of_time(), columns=columns)

    def headers_of_time(self) -> list[str]:
        """The header that is a unit of time, in a list; an empty one unless there is exactly one such header."""
        by_unit = [header for header in self.columns if names_a_time(header)]
        return by_unit if len(by_unit) == 1 else []

    def name_column(self, role: str, *spellings: str, columns: Columns = None) -> str:
        """As `column`, but failing that the unnamed first column in which R and pandas save names."""
        if self.columns[0] == "" and self.holds_words(""):
            spellings = (*spellings, "")
        return self.column(role, *spellings, columns=columns)

    @property
    def first_column_of_data(self) -> str:
        """The first column that is not row numbers."""
        has_row_numbers = self.columns[0] == "" and len(self.columns) > 1 and not self.holds_words("")
        return self.columns[1] if has_row_numbers else self.columns[0]

    def assign_role(self, role: str, headers: Iterable[str]) -> None:
        self.log.roles[role] = list(headers)

    def holds_words(self, column: str) -> bool:
        """Whether most of a column's first entries are words. Counts with one typo among them are not."""
        if pd.api.types.is_any_real_numeric_dtype(self.frame[column]):
            return False
        head = [cell for cell in self.frame[column].head(200).dropna().tolist() if as_name(cell)]
        return 2 * sum(map(is_word, head)) > len(head)

    def rows(self, keep: NDArray[Any] | slice) -> "Table":
        """The rows that a mask, a slice or an array of positions picks."""
        if isinstance(keep, np.ndarray) and keep.dtype == bool and keep.all():
            return self
        return replace(self, frame=self.frame.iloc[keep])

    def with_frame(self, frame: pd.DataFrame, headers: Sequence[str]) -> "Table":
        renamed = frame.copy(deep=False)
        renamed.columns = pd.Index(headers, dtype=object)
        return replace(self, frame=renamed)

    def transposed(self) -> "Table":
        """The table the other way round: its first column becomes the header, and its header the column ""."""
        corner = self.first_column_of_data if self.holds_words(self.first_column_of_data) else self.columns[0]
        rest = [header for header in self.columns if header not in (corner, "")]
        cells = np.column_stack([np.array(rest, dtype=object), self.frame[rest].to_numpy().T])
        frame = pd.DataFrame(cells, pd.RangeIndex(2, len(rest) + 2), ["", *self.names(corner, unique=True)])
        self.log.roles.clear()
        return replace(self, frame=frame, label=f"{self.label} (read the other way round)")

    def levels(self, column: str) -> tuple[Ints, Names]:
        """Codes into the column's distinct values as names; an empty cell is ""."""
        codes, names = name_levels(self.frame[column])
        if self.missing:
            merged, names = pd.factorize(np.where(np.isin(names, self.missing), "", names))
            codes = merged[codes]
        if len(names) < _MOST_LABELS:
            self.check_for_dates(names, f"column {column!r}")
        return codes, names

    def filled_levels(self, column: str) -> tuple[Ints, Names]:
        """As `levels`, for a column in which no cell may be empty."""
        codes, levels = self.levels(column)
        if (empty := (levels == "")[codes]).any():
            raise self.error("the name is empty. Fill it in or delete the row.", row=empty.argmax(), column=column)
        return codes, levels

    def check_for_dates(self, names: Iterable[str], place: str) -> None:
        if dates := [name for name in names if DATE.fullmatch(name)]:
            text = (
                f"the names {listing(dates, 3)} are dates. Excel turns names such as 1-2 and MARCH1 into dates, "
                "and may give two of them the same one. If it did, format the cells as text and enter them again."
            )
            self.log.note(caution("dates", text).about(f"{self.label}, {place}"))

    def names(self, column: str, *, blank: bool = False, unique: bool = False) -> Names:
        """A column of identifiers. Empty cells are refused, or with `blank` given as ""."""
        codes, levels = self.levels(column) if blank else self.filled_levels(column)
        names = levels[codes]
        if unique and np.bincount(codes).max(initial=0) > 1:
            again = pd.Index(names).duplicated()
            repeated = dict.fromkeys(names[again])
            verb = "appears" if len(repeated) == 1 else "appear"
            problem = f"{listing(repeated)} {verb} more than once. Make the names unique."
            raise self.error(problem, row=again.argmax(), column=column)
        return names

    def unit(self, column: str) -> Unit:
        """What the header says of the column's unit, unless the user has said otherwise."""
        return unit_of(f"column ({self.units[column]})" if column in self.units else column)

    def numbers(
        self,
        column: str,
        *,
        blank: bool = False,
        minimum: float = -np.inf,
        whole: bool = False,
        unit: Literal["count", "share", "any"] = "count",
    ) -> Floats:
        """A column of finite numbers, times any factor in its header. Blanks are refused, or with `blank` are NaN.

        A "count" may have no other unit. A "share" may be in percent, and is returned as a fraction. "any" is for
        measures whose scale does not matter.
        """
        table, scale = scale_of(self, column, unit)
        values = table.plain_numbers(column)
        if scale != 1:
            values = np.round(values * scale, 9) if scale > 1 else values * scale
        return self.checked(column, values, blank, minimum, whole)

    def times(
        self, column: str, unit: str, *, blank: bool = False, frame_interval: float | None = None, dates: bool = False
    ) -> Floats:
        """Times in `unit`, from `3`, `d3`, `72 h`, `0:15:00`, durations, or a header such as "time (min)".

        Frames need their `frame_interval`, in `unit`. With `dates`, dates count from the earliest.
        """
        return self.checked(column, read_times(self, column, unit, frame_interval, dates), blank)

    def rates(self, column: str, unit: str, *, blank: bool = False, minimum: float = -np.inf) -> Floats:
        """Rates per `unit` of time, converted from any other in a header such as "rate (1/h)"."""
        return self.checked(column, read_rates(self, column, unit), blank, minimum)

    def plain_numbers(self, column: str) -> Floats:
        """A column's numbers as they are written, with NaN for blanks."""
        series = self.frame[column]
        if self.missing:
            series = series.mask(series.astype(object).map(as_name).isin(self.missing))
        if pd.api.types.is_numeric_dtype(series):
            return series.to_numpy(dtype=float, na_value=np.nan)
        if self._expects_points and (values := arrow_numbers(series)) is not None:
            return values
        return self.parse(column, *distinct_values(series))

    def parse(self, column: str, codes: Ints, distinct: Sequence[Any]) -> Floats:
        """Each row's number, from the column's distinct values and the rows' codes into them."""
        texts = [value for value in distinct if isinstance(value, str)]
        joined = "".join(texts)
        plain = self._expects_points and "," not in joined
        # Among a worksheet's numbers, the text 1.250 was typed where the point is not the decimal mark.
        if plain and not self.decimal and 0 < len(texts) < len(distinct) and "." in joined:
            plain = bool(certain_marks([text for text in texts if "." in text]))
        if plain and "_" not in joined:
            try:
                return np.array([*distinct, np.nan], dtype=float)[codes]
            except (ValueError, TypeError):
                pass  # a blank or a typo: go value by value
        mark = "." if plain else self._decimal_mark(column, texts)
        parsed = [as_number(as_name(value), mark if isinstance(value, str) else ".") for value in distinct]
        if None in parsed:
            bad = parsed.index(None)
            problem = f"{str(distinct[bad])!r} is not a number. Correct it or leave the cell empty."
            raise self.error(problem, row=int((codes == bad).argmax()), column=column)
        if mark == "," and "," in joined:
            self.log.explain("decimal commas")
        return np.array([*parsed, np.nan], dtype=float)[codes]

    def checked(
        self, column: str, values: Floats, blank: bool, minimum: float = -np.inf, whole: bool = False
    ) -> Floats:
        def refuse(faulty: Bools, problem: str) -> None:
            if faulty.any():
                row = int(faulty.argmax())
                raise self.error(problem.format(values[row]), row=row, column=column)

        if not blank:
            refuse(np.isnan(values), "the cell is empty. Fill it in or delete the row.")
        refuse(np.isinf(values), "{:g} is not a finite number.")
        refuse(values < minimum, f"{{:g}} is below {minimum:g}, the least that makes sense here.")
        if whole:
            refuse(np.abs(values - np.rint(values)) > 0, "{:g} is not a whole number.")
        return values

    @property
    def _expects_points(self) -> bool:
        return self.decimal == "." or (self.decimal is None and self.separator != ";")

    def _decimal_mark(self, column: str, texts: list[str]) -> str:
        marked = [text for text in texts if "," in text or "." in text]
        if self.decimal or not marked:
            return self.decimal or "."
        marks = certain_marks(marked) or self._marks_elsewhere
        if len(marks) == 1:
            return next(iter(marks))
        if not marks and self.separator == ";" and not any("." in text for text in marked):
            return ","
        raise self.error(
            f"in {marked[0]!r} it is unclear which mark is the decimal one. "
            "Pass qw.read_table(path, decimal='.') or decimal=','.",
            column=column,
        )

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        cells = self.frame.head(2000).to_numpy().ravel()
        return certain_marks(list({cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell)}))

    @cached_property
    def _headers_by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for header in self.columns:
            for key in {header_key(header), header_key(without_unit(header)) or header_key(header)}:
                by_key.setdefault(key, []).append(header)
        return by_key


def _shown(headers: Sequence[str]) -> str:
    if len(headers) > 6:
        return f"{counted(len(headers), 'column')} from {listing(headers[:1])} to {listing(headers[-1:])}"
    return ", ".join(listing([header]) if header else "the unnamed first column" for header in headers)
