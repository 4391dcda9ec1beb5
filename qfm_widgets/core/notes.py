"""Notes: what a result tells its reader, in a form that code can sort without searching the prose."""

from collections.abc import Iterable
from typing import Literal, Self, TypeAlias

Weight: TypeAlias = Literal["caution", "remark"]

NOT_CONVERGED = "not_converged"


class Note(str):
    """A sentence about a result. It is a string, with a `kind` and a `weight`.

    Attributes
    ----------
    kind : str
        A fixed name for what the note is about, such as "left_out" or "not_converged".
    weight : {"caution", "remark"}
        A caution is a reason not to trust the result. A remark says what was done to the input.
    """

    kind: str
    weight: Weight

    def __new__(cls, text: str, kind: str, weight: Weight) -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        note.weight = weight
        return note

    def __getnewargs__(self) -> tuple[str, str, Weight]:  # type: ignore[override]
        return str(self), self.kind, self.weight

    def about(self, subject: str) -> "Note":
        """The same note, led by the name of the file, gene or replicate that it concerns."""
        return Note(f"{subject}: {self}", self.kind, self.weight)


def caution(kind: str, text: str) -> Note:
    """A reason not to trust the result."""
    return Note(text, kind, "caution")


def remark(kind: str, text: str) -> Note:
    """Something that was done to the input."""
    return Note(text, kind, "remark")


def cautions_first(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: note.weight != "caution")


def counted(number: float, one: str, many: str | None = None) -> str:
    """A count with its words in the right number.

    >>> counted(1, "cell"), counted(1200, "cell"), counted(2, "leaf was", "leaves were")
    ('1 cell', '1,200 cells', '2 leaves were')
    """
    if number == 1:
        return f"1 {one}"
    return f"{number:,.0f} {many or one + 's'}"
