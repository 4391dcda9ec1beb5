"""The authors' files: pinned by commit and checksum, downloaded once, and never shipped."""

import os
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pooch

from .._registry import resolve
from ..core import InputError, announce, check_choice

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class File:
    path: str  # in the repository
    sha256: str
    commit: str | None = None  # if not the source's


@dataclass(frozen=True)
class Source:
    """The `SOURCE` of a module in `sources/`, whose `load` turns the files into an analysis's input."""

    repository: str
    commit: str
    licence: str
    cite: str
    files: Mapping[str, File]


def _source(name: str) -> Source:
    known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "sources")])]
    check_choice("name", name, known)
    return resolve(f"datasets.sources.{name}:SOURCE")


def _cache(name: str) -> Path:
    return Path(pooch.os_cache("qfm-widgets")) / name


def _local(name: str, file: str) -> Path | None:
    folders = filter(None, os.environ.get("QFM_DATA_DIR", "").split(os.pathsep))
    copies = (Path(folder).expanduser() / name / file for folder in folders)
    return next((path for path in copies if path.is_file()), None)


def files(name: str) -> list[str]:
    """The files of a source: "qfm", "cassiopeia", "clinc", "san", "hspc" or "memory"."""
    return list(_source(name).files)


def citation(name: str) -> str:
    """Whom to cite for a source's data, and under what licence."""
    source = _source(name)
    return f"Cite {source.cite}. From {source.repository} on GitHub, commit {source.commit[:7]}. {source.licence}"


def at_hand(name: str) -> bool:
    """Whether all the files of a source can be had without the network."""
    return all(_local(name, file) or (_cache(name) / file).is_file() for file in files(name))


def fetch(name: str, file: str | None = None) -> Path:
    """The path of one of a source's files. With no `file`, get them all and return their folder.

    A copy in `$QFM_DATA_DIR/<name>/` is used first. Otherwise the file is downloaded into the user's cache.
    """
    source = _source(name)
    if file is None:
        return [fetch(name, each) for each in source.files][-1].parent
    check_choice("file", file, source.files)
    pinned = source.files[file]
    if path := _local(name, file):
        if pooch.file_hash(str(path)) != pinned.sha256:
            raise InputError(f"{path} is not the authors' file: its checksum differs. Replace it or remove it.")
        return path
    url = f"{HOST}/{source.repository}/{pinned.commit or source.commit}/{quote(pinned.path)}"
    announce(f"Fetching {file}")
    try:
        return Path(pooch.retrieve(url, pinned.sha256, fname=file, path=_cache(name)))
    except (OSError, ValueError) as error:  # requests' errors are OSErrors; a wrong checksum is a ValueError
        cause = "it arrived changed or cut off" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Could not download {file} ({cause}). Try again with a network, or get {url} on another computer, "
            f"save it as <folder>/{name}/{file}, and set the environment variable QFM_DATA_DIR to <folder>."
        ) from error


def load(name: str, *part: str, **options: Any) -> Any:
    """A source's data, ready for its analysis. The first call downloads them; `citation(name)` says whom to cite."""
    _source(name)
    return resolve(f"datasets.sources.{name}:load")(*part, **options)
