"""Parse single values as people type them: names, numbers and times."""

import re
import unicodedata

# Spellings of "no value" in a column of numbers. In a column of names only the empty cell is one.
BLANKS = frozenset(
    ["", "na", "n/a", "nan", "null", "none", "-", "–", "—", "?", ".", "#n/a", "#value!", "#div/0!", "<na>"]
)

_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d*)?"
_THOUSANDS = {
    ".": re.compile(_GROUPED.format("[, ']", r"\.")),
    ",": re.compile(_GROUPED.format("[. ']", ",")),
}
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_TIME = re.compile(r"([^\W\d_]*)[\s_.:=]*([+-]?\d[\d.,]*(?:e[+-]?\d+)?)[\s_]*([^\W\d_]*)")
_HOURS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1 / 3600),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 1 / 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours", "hpf"], 1.0),
    **dict.fromkeys(["d", "day", "days", "dpf", "dpi"], 24.0),
    **dict.fromkeys(["w", "wk", "wks", "week", "weeks"], 168.0),
}


def header_key(name: object) -> str:
    """A header without case, spaces, punctuation or a bracketed unit.

    >>> header_key(" Reads per_Cell (n)")
    'readspercell'
    """
    text = re.sub(r"(?<=.)[(\[].*[)\]]\s*$", "", unicodedata.normalize("NFKC", str(name)))
    return re.sub(r"[\W_]+", "", text).casefold()


def header_unit(name: str) -> str | None:
    """The unit of time that ends a header such as "time (min)" or "time_h", if any."""
    last = re.findall(r"[^\W\d_]+", name.casefold())[-1:]
    return last[0] if last and last[0] in _HOURS else None


def as_name(value: object) -> str:
    """A cell as an identifier. Text stays as typed, so `001`, `1e5` and `NA` survive."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip().replace("\N{NO-BREAK SPACE}", " "))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def as_number(text: str, decimal: str) -> float | None:
    """A cell as a number: NaN if it is blank, None if it is something else.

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


def decimal_marks(text: str) -> set[str]:
    """The decimal marks under which `text` is a number; both for `1,234`, none for a word."""
    return {mark for mark in ".," if as_number(text, mark) is not None} - (
        {","} if re.fullmatch(r"[^,]*\.[^,]*", text) and not _THOUSANDS[","].fullmatch(text.strip()) else set()
    )


def split_time(text: str) -> tuple[str, str | None]:
    """Split `Day 3`, `d3` or `12 h` into the number's text and its unit; other text is returned whole."""
    match = _TIME.fullmatch(unicodedata.normalize("NFKC", text).strip().casefold())
    unit = match[1] + match[3] if match else ""
    if match and (unit in _HOURS or unit in ("t", "e", "time")):
        return match[2], unit if unit in _HOURS else None
    return text, None


def time_factor(given: str | None, wanted: str) -> float:
    """What turns a time in unit `given` into unit `wanted`; 1 where no unit is given."""
    return _HOURS[given] / _HOURS[wanted] if given else 1.0
