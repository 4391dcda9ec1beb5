"""What a reader took from one table, gathered as it reads."""

from dataclasses import dataclass, field

from ..core import Note


@dataclass
class Receipt:
    """All views of one table write to the same receipt."""

    form: list[str] = field(default_factory=list)  # the size, separator and encoding
    roles: dict[str, list[str]] = field(default_factory=dict)  # the headers that play each role
    meanings: list[str] = field(default_factory=list)  # units, factors and codes
    aside: list[str] = field(default_factory=list)  # rows and columns that are not data
    notes: list[Note] = field(default_factory=list)  # what the result's reader must hear of too

    def note(self, note: Note) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def explain(self, meaning: str) -> None:
        if meaning not in self.meanings:
            self.meanings.append(meaning)
