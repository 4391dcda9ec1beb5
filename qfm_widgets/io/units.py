"""Units and factors in headers, and times as people write them."""

import datetime
import re
import unicodedata
from dataclasses import dataclass

_YEAR = 365.25 * 24
HOURS = {
    **dict.fromkeys(["ms", "msec", "msecs", "millisecond", "milliseconds"], 1 / 3_600_000),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1 / 3600),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 1 / 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours", "hpf", "hpi"], 1.0),
    **dict.fromkeys(["d", "day", "days", "dpf", "dpi", "dpc", "dpt", "div"], 24.0),
    **dict.fromkeys(["w", "wk", "wks", "week", "weeks", "wpi", "wpf"], 168.0),
    **dict.fromkeys(["mo", "mos", "mth", "mths", "month", "months"], _YEAR / 12),
    **dict.fromkeys(["y", "yr", "yrs", "year", "years"], _YEAR),
}
FRAMES = ("frame", "frames")
# Words that say what a number counts, and leave its size alone.
COUNT_WORDS = frozenset(
    "n no nr number numbers of count counts cell cells read reads umi umis total abs absolute raw per "  # noqa: SIM905
    "organoid clone lineage sample mouse animal".split()
)
# Outside brackets these have other meanings, as in dpt_pseudotime or position_y.
_ONLY_IN_BRACKETS = frozenset(["dpt", "div", "y"])
_MULTIPLES = {"k": 1e3, "thousand": 1e3, "thousands": 1e3, "mio": 1e6, "million": 1e6, "millions": 1e6}
_AMOUNT = r"(?:10\s*(?:\^|\*\*|e)\s*(?P<power>[+-]?\d+)|1e(?P<exponent>[+-]?\d+)|1(?P<zeros>(?:[, .']?0)+)s?)(?![\d.])"
_FACTOR = re.compile(rf"(?:(?<![^\W_])x|[×*]|(?<![\w/÷.]))\s*{_AMOUNT}(?:\s*[x×](?!\w))?")
_FINAL_FACTOR = re.compile(rf"(?:[\s_]x|[×*])\s*{_AMOUNT}$|[\s_](?:in[\s_])?(?:thousands|millions)$")
_PERCENT = re.compile(r"%|(?<![a-z])(?:percent(?:ages?)?|per cent|pct|perc)(?![a-z])")
_BRACKETS = re.compile(r"(?<=.)[(\[]([^()\[\]]*)[)\]]")
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_WORDS = re.compile(r"[^\W\d_]+")
# "post induction" names the origin of the clock, not its unit.
_ORIGIN = re.compile(r"(?<![a-z])(?:post|after|since|from|p\.?i\.?$).*")
_TIME = re.compile(r"([^\W\d_]*)[\s_.:=]*([+-]?\d[\d.,]*(?:e[+-]?\d+)?)[\s_]*([^\W\d_]*)")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_CLOCK_FORM = re.compile(r"\bh{1,2}:mm?(?::ss?)?\b|\b(mm?:ss?)\b")


@dataclass(frozen=True)
class Unit:
    """What a header says about its numbers."""

    factor: float = 1.0  # as in "cells (x1000)"
    percent: bool = False
    time: str | None = None  # a key of HOURS, or one of FRAMES
    per_time: bool = False  # as in "rate (1/day)"
    clock: str | None = None  # how to read 1:30, as "h:mm" or "mm:ss"
    others: tuple[str, ...] = ()  # whatever else stands in the brackets


def unit_of(header: str) -> Unit:
    """The unit in a header's brackets, or else among its words.

    >>> unit_of("cells (×10³)").factor, unit_of("weeks post induction").time, unit_of("size (µm)").others
    (1000.0, 'weeks', ('μm',))
    """
    text = _plain(header)
    inside = " ".join(_BRACKETS.findall(text))
    outside = _BRACKETS.sub(" ", text).strip()
    if final := _FINAL_FACTOR.search(outside):
        inside += " " + final[0].replace("_", " ")
    factor = 1.0
    for amount in _FACTOR.finditer(inside):
        factor *= 10.0 ** int(amount["power"] or amount["exponent"] or amount["zeros"].count("0"))
    clock = None
    if form := _CLOCK_FORM.search(inside):
        clock = "mm:ss" if form[1] else "h:mm"
    for understood in (_FACTOR, _PERCENT, _CLOCK_FORM, _ORIGIN):
        inside = understood.sub(" ", inside)
    per_time = re.search(r"(?:1\s*)?/|\bper\b|\^?-1\b", inside)
    time = None
    others = []
    for word in re.findall(r"[^\W_]+", re.sub(r"1\s*/|\^?-1\b", " ", inside)):
        if word in _MULTIPLES:
            factor *= _MULTIPLES[word]
        elif time is None and (word in HOURS or word in FRAMES):
            time = word
        elif word != "in":
            others.append(word)
    is_rate = bool(per_time and time) or "per" in _WORDS.findall(outside)
    return Unit(factor, bool(_PERCENT.search(text)), time or _time_among(outside), is_rate, clock, tuple(others))


def without_unit(header: str) -> str:
    """A header less the unit or factor that ends it, so that "time_h" is also "time"."""
    text = _FINAL_FACTOR.sub("", _BRACKETS.sub(" ", _plain(header)).strip())
    unit = _time_among(text)
    if unit is None:
        return text
    return re.sub(rf"(?:[\W_]+(?:in|per))?[\W_]+{unit}[\W_]*$", "", _ORIGIN.sub("", text))


def names_a_time(header: str) -> bool:
    """Whether a header is a unit of time, with or without its origin: "hours", "weeks post induction"."""
    words = _WORDS.findall(_ORIGIN.sub("", _BRACKETS.sub(" ", _plain(header))))
    return len(words) == 1 and len(words[0]) > 2 and words[0] in HOURS and words[0] not in _ONLY_IN_BRACKETS


def split_time(text: str) -> tuple[str, str | None]:
    """Split `Day 3`, `d3` or `12 h` into the number's text and its unit; other text is returned whole."""
    match = _TIME.fullmatch(_ORIGIN.sub("", _plain(text)).strip())
    unit = match[1] + match[3] if match else ""
    if match and unit in HOURS:
        return match[2], unit
    if match and unit in ("t", "e", "time"):
        return match[2], None
    return text, None


def clock_hours(value: object, form: str | None) -> float | None:
    """A duration or a time of day in hours, or None if the value is neither. `1:30` needs its `form`.

    >>> clock_hours("1 days 00:15:00", None), clock_hours("1:30", "h:mm"), clock_hours("1:30", None)
    (24.25, 1.5, None)
    """
    if isinstance(value, datetime.timedelta):
        return value.total_seconds() / 3600
    match = _CLOCK.fullmatch(str(value).strip()) if isinstance(value, str | datetime.time) else None
    if match is None or (match[4] is None and form is None):
        return None
    days, hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
    if match[4] is None and form == "mm:ss":
        return hours / 60 + minutes / 3600
    return 24 * days + hours + minutes / 60 + seconds / 3600


def hours_in(unit: str) -> float | None:
    """The length of a unit of time in hours, or None for one that has none, such as "generation"."""
    return HOURS.get(unit.strip().casefold())


def _plain(text: str) -> str:
    raised = _SUPERSCRIPTS.sub(lambda match: "^" + match[0], text)
    return unicodedata.normalize("NFKC", raised).replace("−", "-").strip().casefold()


def _time_among(text: str) -> str | None:
    """The unit of time among a header's words. An abbreviation counts only as the last word."""
    words = _WORDS.findall(_ORIGIN.sub("", text))
    for word in [*words[-1:], *(word for word in words if len(word) > 3 or word == "day")]:
        if (word in HOURS or word in FRAMES) and word not in _ONLY_IN_BRACKETS:
            return word
    return None
