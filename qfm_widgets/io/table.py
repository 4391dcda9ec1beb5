"""A table as it was read, with checked access to its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core import InputError, Note, listing
from .entries import as_name, as_number, decimal_marks, header_key, header_unit, split_time, time_factor


@dataclass(frozen=True, eq=False)
class Table:
    """Cells of a file stay text until a reader asks for `names`, `numbers` or `times`."""

    frame: pd.DataFrame  # text headers; the index holds the row numbers that the user sees
    label: str  # the file's name, or the argument's, for messages
    separator: str | None = None  # None for anything but a text file
    decimal: str | None = None  # as given by the user
    notes: tuple[Note, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def __len__(self) -> int:
        return len(self.frame)

    def error(self, problem: str, *, row: int | np.integer | None = None, column: str | None = None) -> InputError:
        """An error that names the place. `row` is a position in this table."""
        place = [self.label]
        place += [f"row {self.frame.index[row]}"] if row is not None else []
        place += [f"column {column!r}"] if column is not None else []
        return InputError(f"{', '.join(place)}: {problem}")

    def find(self, *spellings: str, given: str | None = None) -> str | None:
        """The column named `given`, else the first with one of the spellings; case and spaces are ignored."""
        if given in self.columns:
            return given
        for spelling in spellings if given is None else [given]:
            wanted = header_key(spelling)
            hits = [name for name in self.columns if wanted in _keys(name)]
            if len(hits) > 1:
                raise self.error(f"the columns {listing(hits)} could each be {spelling!r}. Rename all but one.")
            if hits:
                return hits[0]
        if given is not None:
            raise self.error(f"there is no column {given!r}. The columns are {listing(self.columns, 8)}.")
        return None

    def column(self, role: str, *spellings: str, columns: dict[str, str] | None = None) -> str:
        """The column that plays `role`. `columns` is the user's mapping from roles to their own headers."""
        found = self.find(role, *spellings, given=(columns or {}).get(role))
        if found is None:
            raise self.error(
                f"no column is called {role!r}; the columns are {listing(self.columns, 8)}. "
                f"Name it with columns={{{role!r}: ...}}."
            )
        return found

    def rows(self, keep: NDArray[Any]) -> "Table":
        """The rows that a mask or an array of positions picks."""
        return replace(self, frame=self.frame.iloc[keep])

    def levels(self, column: str) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
        """Codes into the column's distinct values as names; an empty cell is ""."""
        codes, distinct = pd.factorize(self.frame[column])
        merged, names = pd.factorize(np.array([*map(as_name, distinct.tolist()), ""], dtype=object))
        return merged[codes], names

    def names(self, column: str, *, blank: bool = False, unique: bool = False) -> NDArray[np.object_]:
        """A column of identifiers. Empty cells are refused, or with `blank` given as ""."""
        codes, levels = self.levels(column)
        names = levels[codes]
        if not blank and (empty := names == "").any():
            raise self.error("the name is empty. Fill it in or delete the row.", row=empty.argmax(), column=column)
        if unique and np.bincount(codes).max(initial=0) > 1:
            again = pd.Index(names).duplicated()
            problem = f"{listing(dict.fromkeys(names[again]))} appear(s) more than once. Make the names unique."
            raise self.error(problem, row=again.argmax(), column=column)
        return names

    def numbers(
        self, column: str, *, blank: bool = False, minimum: float = -np.inf, whole: bool = False
    ) -> NDArray[np.float64]:
        """A column of finite numbers. Blank cells are refused, or with `blank` given as NaN."""
        series = self.frame[column]
        if pd.api.types.is_numeric_dtype(series):
            values = series.to_numpy(dtype=float, na_value=np.nan)
        else:
            codes, distinct = pd.factorize(series)
            values = self._parse(column, distinct.tolist(), codes)
        return self._checked(column, values, blank, minimum, whole)

    def times(self, column: str, unit: str, *, blank: bool = False) -> NDArray[np.float64]:
        """Times in `unit` ("day" or "h"), from `3`, `d3`, `Day 3` or `72 h`, or a header like "time (min)"."""
        codes, distinct = pd.factorize(self.frame[column])
        parts = [split_time(v) if isinstance(v, str) else (v, None) for v in distinct.tolist()]
        factors = [time_factor(given or header_unit(column), unit) for _, given in parts]
        values = self._parse(column, [number for number, _ in parts], codes) * np.array([*factors, 1.0])[codes]
        return self._checked(column, values, blank, -np.inf, False)

    def transposed(self) -> "Table":
        """The table the other way round: its first column becomes the header."""
        corner, *rest = self.columns
        frame = pd.DataFrame(self.frame[rest].to_numpy().T, columns=self.names(corner, unique=True))
        frame.insert(0, "" if corner in frame.columns else corner, rest)
        frame.index += 2
        return replace(self, frame=frame, label=f"{self.label} (read the other way round)")

    def _parse(self, column: str, distinct: Sequence[Any], codes: NDArray[np.intp]) -> NDArray[np.float64]:
        texts = [value for value in distinct if isinstance(value, str)]
        joined = "".join(texts)
        plain = self.decimal != "," and "," not in joined and self.separator != ";"
        if plain and "_" not in joined:
            try:
                return np.array([*distinct, np.nan], dtype=float)[codes]
            except (ValueError, TypeError):
                pass  # a blank or a typo: go cell by cell
        mark = "." if plain else self._decimal_mark(column, texts)
        parsed = [as_number(v, mark) if isinstance(v, str) else as_number(repr(v), ".") for v in distinct]
        if None in parsed:
            bad = parsed.index(None)
            problem = f"{str(distinct[bad])!r} is not a number. Correct it or leave the cell empty."
            raise self.error(problem, row=int((codes == bad).argmax()), column=column)
        return np.array([*parsed, np.nan], dtype=float)[codes]

    def _decimal_mark(self, column: str, texts: list[str]) -> str:
        marked = [text for text in texts if "," in text or "." in text]
        if self.decimal or not marked:
            return self.decimal or "."
        marks = _certain_marks(marked) or self._marks_elsewhere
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
        cells = pd.unique(self.frame.head(2000).to_numpy().ravel())
        return _certain_marks([c for c in cells if isinstance(c, str) and ("," in c or "." in c)])

    def _checked(
        self, column: str, values: NDArray[np.float64], blank: bool, minimum: float, whole: bool
    ) -> NDArray[np.float64]:
        faults = {
            "the cell is empty. Fill it in or delete the row.": not blank and np.isnan(values),
            "{:g} is not a finite number.": np.isinf(values),
            f"{{:g}} is below {minimum:g}, the least that makes sense here.": values < minimum,
            "{:g} is not a whole number.": whole and np.abs(values - np.rint(np.nan_to_num(values))) > 0,
        }
        for problem, where in faults.items():
            if np.any(where):
                row = int(np.argmax(where))
                raise self.error(problem.format(values[row]), row=row, column=column)
        return values


def _keys(header: str) -> set[str]:
    """What a header may stand for: "time_h" is also "time"."""
    key, unit = header_key(header), header_unit(header)
    return {key, key.removesuffix(unit or "") or key}


def _certain_marks(texts: list[str]) -> set[str]:
    return {mark for text in texts if len(marks := decimal_marks(text)) == 1 for mark in marks}
