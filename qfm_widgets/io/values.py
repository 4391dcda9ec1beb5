"""A column's cells as names or numbers. Each distinct value is parsed once, and Arrow's strings in bulk."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core import Floats, Ints, Names
from .entries import as_name, decimal_marks

_WHOLE_WITH_POINT = re.compile(r"-?\d+\.0|nan|NaN|NA|")
# ASCII with no apostrophe and no space at either end, which `as_name` would leave as it is.
_PLAIN_NAME = r"^[!-&(-~]([ -&(-~]*[!-&(-~])?$"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
DATE = re.compile(rf"\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?-({_MONTHS})(-\d+)?|({_MONTHS})-\d\d|\d\d?/\d\d?/\d{{4}}")


def distinct_values(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Codes into a column's distinct values; -1 where pandas marks a value as missing."""
    if (strings := _arrow_strings(column)) is not None and len(strings) and not strings.null_count:
        codes, texts = _encoded(strings)
        return codes, texts.to_numpy(zero_copy_only=False).tolist()
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
        column = column.map(_hashable)
    codes, distinct = pd.factorize(column)
    return codes, distinct.tolist()


def _encoded(strings: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """All chunks share one dictionary, so their codes need only be joined; pandas would merge a copy for each."""
    chunks = strings.dictionary_encode().chunks
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
    return codes, chunks[-1].dictionary


def barcode_codes(column: pd.Series) -> Ints | None:
    """Codes into a large file's column if it holds nothing but barcodes, which need not become Python's strings."""
    if not _all_match(column, r"^([ACGTN]{4,}|\w*[0-9])$"):
        return None
    return _encoded(_arrow_strings(column))[0]


def _hashable(value: Any) -> Any:
    if isinstance(value, list | set | tuple | np.ndarray):
        return "(" + "".join(f"{as_name(item)}, " for item in value).removesuffix(" ") + ")"
    return value


def name_levels(column: pd.Series) -> tuple[Ints, Names]:
    """Codes into a column's distinct names, which always include "" for an empty cell."""
    codes, distinct = distinct_values(column)
    if len(distinct) > 1000 and _all_match(column, _PLAIN_NAME) and not distinct[0].endswith(".0"):
        return codes, np.array([*distinct, ""], dtype=object)
    names = [as_name(value) for value in distinct]
    # pandas writes whole numbers as 1.0 once a column has a gap.
    if all(map(_WHOLE_WITH_POINT.fullmatch, names)):
        names = [name.removesuffix(".0") for name in names]
    merged, levels = pd.factorize(np.array([*names, ""], dtype=object))
    return merged[codes], levels


def _all_match(column: pd.Series, pattern: str) -> bool:
    """Whether a column is one of a large file, and a pattern is found in all its cells."""
    strings = _arrow_strings(column)
    if strings is None or not len(strings) or strings.null_count:
        return False
    return all(pc.all(pc.match_substring_regex(chunk, pattern), min_count=0).as_py() for chunk in strings.chunks)


def arrow_numbers(column: pd.Series) -> Floats | None:
    """A large file's column as numbers, if every cell is empty or a plain number with a decimal point."""
    strings = _arrow_strings(column)
    if strings is None:
        return None
    is_blank = pc.is_in(strings, pa.array(["", "NA"]))
    if pc.any(is_blank).as_py():
        strings = pc.if_else(is_blank, None, strings)
    try:
        return strings.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _arrow_strings(column: pd.Series) -> pa.ChunkedArray | None:
    return column.array.__arrow_array__() if column.dtype == pd.ArrowDtype(pa.string()) else None


def certain_marks(texts: list[str]) -> set[str]:
    """The decimal marks that some of the texts leave no doubt about."""
    return {mark for text in texts if len(marks := decimal_marks(text)) == 1 for mark in marks}
