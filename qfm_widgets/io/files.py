"""From a path to bytes and text, within the size limit."""

import gzip
import zlib
from pathlib import Path

import charset_normalizer

from ..core import InputError, check_limit

MAX_BYTES = 1_000_000_000
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


def suffix_of(path: Path) -> str:
    """The ending that tells a file's format, in lower case and without ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    advice = f"Load {path.name} yourself and pass only the part that the analysis needs."
    try:
        check_limit("bytes", path.stat().st_size, MAX_BYTES, advice)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as stream:
            content = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    check_limit("bytes", len(content), MAX_BYTES, advice)
    return content


def encoding_of(content: bytes, label: str) -> str:
    """The first of UTF-8, UTF-16 and Windows-1252 that can decode the whole file."""
    # With next to no sample to score, no later encoding can beat an earlier one.
    matches = charset_normalizer.from_bytes(content, steps=1, chunk_size=1, threshold=1, cp_isolation=[*_ENCODINGS])
    best = matches.best()
    if best is None:
        raise InputError(f"{label} is not text in a known encoding. Save it as UTF-8, or name its encoding=.")
    return _ENCODINGS[best.encoding]


def decode(content: bytes, label: str, encoding: str | None = None) -> str:
    """A file's text, without a byte-order mark."""
    try:
        return content.decode(encoding or encoding_of(content, label)).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{label} cannot be read with encoding={encoding!r}: {error}.") from error
