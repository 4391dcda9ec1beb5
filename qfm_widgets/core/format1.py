"""Notes in files of format 1, which were plain text."""

import re
from typing import Any

from .notes import NOT_CONVERGED, Note, caution, remark

# The wording of format 1's notes is fixed, so it can be searched.
_NOT_CONVERGED = re.compile(r"Not converged|had not converged")
_LEFT_OUT = re.compile(r"[Ll]eft out")
_ON_INPUT = re.compile(
    r"[Tt]aken as|read as|read with|numbered from|counts once|(was|were) (estimated|imputed)|have no row|"
    r"are not in the tree|No entry of the barcodes|were changed at once"
)


def with_typed_notes(fields: dict[str, Any]) -> dict[str, Any]:
    """A record's fields, with a kind and a weight for each of its notes."""
    typed = {name: tuple(map(_typed, fields[name])) for name in fields if name.endswith("notes")}
    return fields | typed


def _typed(text: str) -> Note:
    if _NOT_CONVERGED.search(text):
        return caution(NOT_CONVERGED, text)
    if _LEFT_OUT.search(text):
        return remark("left_out", text)
    if _ON_INPUT.search(text):
        return remark("input", text)
    return caution("doubt", text)
