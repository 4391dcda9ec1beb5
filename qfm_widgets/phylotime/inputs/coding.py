"""What each entry of a table of barcodes means: unmutated, missing, silenced or an allele."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core import InputError, Ints, counted, listing, remark
from ...io import Table
from ...io.entries import BLANKS, as_name
from ..barcodes import MISSING, SILENCED, UNMUTATED, state_name

Spellings: TypeAlias = str | int | Sequence[str | int] | None

_WORDS = {UNMUTATED: "unmutated", MISSING: "missing", SILENCED: "silenced"}
_ODD_NUMBER = re.compile(r"[+-]?\d*[.,]\d+(?:[eE][+-]\d+)?|-([3-9]|\d\d+)|\(\d\)|\d-")
# Programs differ on whether these mean "read and unchanged" or "not read".
_UNCLEAR = re.compile(
    r"none|wt|wild[ _-]?type|un(mutated|edited|cut|modified|known)|no[ _-]?(edit|indel|mutation)|intact|"
    r"ref(erence)?|missing|dropout|silenced|true|false|-?inf",
    re.IGNORECASE,
)
# Cassiopeia's ambiguous states, as Python prints them or as it saves them.
_SEVERAL = re.compile(r"[(\[{](.*,.*)[)\]}]|\[(-?\d+)\]|((?:-?\d+|[*-])(?:\|(?:-?\d+|[*-]))+)")


class Encoded(NamedTuple):
    codes: Ints  # (row, column)
    allele_names: dict[int, list[str]]  # by column, in the order of the codes; absent where numbers are their own codes


class Coding:
    """The spellings of the three states that are not alleles: the user's own, then the usual ones."""

    def __init__(self, unmutated: Spellings = None, missing: Spellings = None, silenced: Spellings = None) -> None:
        self.given: dict[str, int] = {}
        for state, spellings in ((UNMUTATED, unmutated), (MISSING, missing), (SILENCED, silenced)):
            for name in _as_list(spellings):
                if self.given.setdefault(name, state) != state:
                    raise InputError("silenced, unmutated and missing must differ from each other.")

    def assume(self, state: int, spellings: Spellings) -> None:
        """Add what the data's own format says, where the user has not said otherwise."""
        for name in _as_list(spellings):
            self.given.setdefault(name, state)

    def names(self, state: int) -> list[str]:
        return [name for name, meaning in self.given.items() if meaning == state]

    def encode(self, table: Table, columns: Sequence[str]) -> Encoded:
        """The columns as codes. The table's receipt says which spellings stood for what."""
        codes = np.empty((len(table), len(columns)), np.int32)
        allele_names = {}
        entries: Counter[str] = Counter()
        states: dict[str, int | str] = {}
        for position, column in enumerate(columns):
            rows, levels = table.levels(column)
            for level, (name, count) in enumerate(zip(levels, np.bincount(rows, minlength=len(levels)), strict=True)):
                entries[name] += count
                if name not in states:
                    try:
                        states[name] = self._state(name)
                    except InputError as error:
                        raise table.error(str(error), row=(rows == level).argmax(), column=column) from None
            level_codes, names = _codes_of([states[name] for name in levels])
            codes[:, position] = level_codes[rows]
            if names is not None:
                allele_names[position] = names
        self._report(table, {name: state for name, state in states.items() if entries[name]}, entries)
        return Encoded(codes, allele_names)

    def _state(self, name: str) -> int | str:
        """A special state's code, or the allele's name."""
        name = state_name(name)
        if name in self.given:
            return self.given[name]
        if _SEVERAL.fullmatch(name):
            candidates = self._candidates(name)
            return candidates.pop() if len(candidates) == 1 else MISSING
        if _UNCLEAR.fullmatch(name) or _ODD_NUMBER.fullmatch(name):
            raise InputError(
                f"the meaning of {name!r} is unclear. If it is a state, say which: "
                f"qw.phylotime.read(..., unmutated={name!r}), missing= or silenced=. "
                "If the column is not a site, list the sites in site_columns=."
            )
        if name == "0":
            return name if self._zero_is_allele else UNMUTATED
        if name == "*" or "[none]" in name.casefold():
            return UNMUTATED
        if name == "-1" or name.casefold() in BLANKS:
            return MISSING
        return SILENCED if name == "-2" else name

    @property
    def _zero_is_allele(self) -> bool:
        """A recorder whose unmutated state is 1, or "*", may use 0 for an edit."""
        return any(name == "*" or name.isdecimal() for name in self.names(UNMUTATED))

    def _candidates(self, name: str) -> set[int | str]:
        """The states that an ambiguous entry lists, less those that are missing."""
        parts = re.split(r"[,|]", re.sub(r"^[(\[{]|[)\]}]$", "", name))
        parts = [re.sub(r"np\.\w+\((.*)\)", r"\1", part.strip()).strip("'\"") for part in parts]
        return {self._state(part) for part in parts if part} - {MISSING}

    def _report(self, table: Table, states: Mapping[str, int | str], entries: Mapping[str, int]) -> None:
        """Write the codes into the receipt, and refuse barcodes whose unmutated state is in doubt."""
        plain = {name: state for name, state in states.items() if not _SEVERAL.fullmatch(name)}
        spelt = {code: sorted(name for name, state in plain.items() if state == code) for code in _WORDS}
        alleles = {state for state in states.values() if isinstance(state, str)}
        if not self.names(UNMUTATED):
            if {"*", "0"} <= set(spelt[UNMUTATED]):
                raise table.error(
                    "it holds both '*' and '0', and either can mean unmutated. Pass unmutated='*' to "
                    "qw.phylotime.read if 0 is an allele, or unmutated=['*', 0] if it is not."
                )
            is_sequence = len(alleles) > 1 and all(re.fullmatch("[ACGTN]", allele.upper()) for allele in alleles)
            if is_sequence and not spelt[UNMUTATED]:
                raise table.error(
                    f"its states are the letters {listing(sorted(alleles))}. Say which one is unedited, "
                    "as in qw.phylotime.read(..., unmutated='A')."
                )
        for code, word in _WORDS.items():
            if spelt[code]:
                table.log.explain(f"{word} = {listing(spelt[code], 3)}")
        if not spelt[UNMUTATED]:
            table.log.explain("no entry is unmutated")
        for code, word in _WORDS.items():
            if code != MISSING and self.names(code) and code not in states.values() and "None" not in self.given:
                text = f"No entry of the barcodes is {listing(self.names(code))}, the code for {word}."
                table.log.note(remark("codes", text))
        if ambiguous := [name for name in states if name not in plain and len(self._candidates(name)) > 1]:
            count = counted(sum(entries[name] for name in ambiguous), "entry lists", "entries list")
            text = f"{count} several states, such as {listing(ambiguous[:1])}. These are taken as missing."
            table.log.note(remark("codes", text))


def _as_list(spellings: Any) -> list[str]:
    if spellings is None:
        return []
    values = spellings if isinstance(spellings, Iterable) and not isinstance(spellings, str | bytes) else [spellings]
    return [state_name(as_name(value)) for value in values]


def _codes_of(states: list[int | str]) -> tuple[Ints, list[str] | None]:
    """The code of each state of one site, and the alleles' names unless they are numbers, which are their own codes."""
    alleles = sorted({state for state in states if isinstance(state, str)})
    numbered = all(re.fullmatch(r"[1-9][0-9]{0,8}", name) for name in alleles)
    code = {name: int(name) if numbered else rank for rank, name in enumerate(alleles, 1)}
    codes = np.array([code[state] if isinstance(state, str) else state for state in states], np.int32)
    return codes, None if numbered else alleles
