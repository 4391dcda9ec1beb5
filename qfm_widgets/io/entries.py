"""Single values as people type them: headers, names and numbers."""

import datetime
import re
import unicodedata

# Spellings of "no value" in a column of numbers.
BLANKS = frozenset(
    ["", "na", "n/a", "nan", "null", "none", "-", "–", "—", "?", ".", "#n/a", "#value!", "#div/0!", "<na>"]
)

_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d*)?"
_THOUSANDS = {
    ".": re.compile(_GROUPED.format("[, ']", r"\.")),
    ",": re.compile(_GROUPED.format("[. ']", ",")),
}
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
# The apostrophe with which `csv_text` stops a spreadsheet from running a name as a formula.
_GUARD = re.compile(r"'\s*(?=[=+\-@])")
_PRINTED_BYTES = re.compile(r"b'([^'\\]*)'")
_BRACKET = re.compile(r"(?<=.)[(\[].*[)\]]\s*$")


def header_key(name: object) -> str:
    """A header without case, spaces, punctuation or a bracketed unit. One of signs alone stays as it is.

    >>> header_key(" Reads per_Cell (n)"), header_key("+/+")
    ('readspercell', '+/+')
    """
    text = unicodedata.normalize("NFKC", str(name))
    return re.sub(r"[\W_]+", "", _BRACKET.sub("", text)).casefold() or text.strip()


def stem(name: object) -> str:
    """What the names of a series share: "#" stands for a number, "@" for a DNA sequence.

    >>> stem("Site_12"), stem("ACGTTGCAAC-1")
    ('site#', '@#')
    """
    return re.sub(r"\d+", "#", re.sub("[acgtn]{8,}", "@", header_key(name)))


def as_name(value: object) -> str:
    """A value as an identifier. Text stays as typed, so `001`, `1e5` and `NA` survive.

    >>> as_name(b"glia"), as_name(3.0), as_name("'+/+")
    ('glia', '3', '+/+')
    """
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip().replace("\N{NO-BREAK SPACE}", " "))
        if guard := _GUARD.match(text):
            return text[guard.end() :]
        printed = _PRINTED_BYTES.fullmatch(text)
        return printed[1] if printed else text
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def as_number(text: str, decimal: str) -> float | None:
    """Text as a number: NaN if it is blank, None if it is something else.

    >>> as_number("1.234,5", ","), as_number("−2", "."), as_number("12 cells", ".")
    (1234.5, -2.0, None)
    """
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    if text.casefold() in BLANKS:
        return float("nan")
    if _THOUSANDS[decimal].fullmatch(text):
        text = re.sub(rf"[^\d+\-{decimal}]", "", text)
    text = text.replace(decimal, ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def is_word(value: object) -> bool:
    """Whether a value is text that is neither blank nor a number, with either decimal mark."""
    return isinstance(value, str | bytes) and all(as_number(as_name(value), mark) is None for mark in ".,")


def is_number(value: object) -> bool:
    """Whether a value is a number, or text that spells one with either decimal mark."""
    text = as_name(value)
    return text.casefold() not in BLANKS and any(as_number(text, mark) is not None for mark in ".,")


def decimal_marks(text: str) -> set[str]:
    """The decimal marks under which `text` is a number; both for `1,234`, none for a word."""
    marks = {mark for mark in ".," if as_number(text, mark) is not None}
    if "." in text and "," not in text and not _THOUSANDS[","].fullmatch(text.strip()):
        marks.discard(",")
    return marks
