"""The authors' files: pinned by commit and checksum, downloaded once, and never shipped."""

import os
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

from .._registry import resolve
from ..core import InputError, announce, check_choice

HOST = "https://raw.githubusercontent.com"
TIMEOUT = 30.0  # seconds of silence from the server
# A room of students behind one address is often told to slow down (429). The waits double, from 2 to 16 s.
RETRY = Retry(
    total=5,
    connect=1,
    backoff_factor=1,
    status_forcelist=(429, 500, 502, 503, 504),
    raise_on_status=False,
    respect_retry_after_header=False,
)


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

    @property
    def may_be_copied(self) -> bool:
        return self.licence.startswith(("MIT", "Apache", "BSD", "GPL", "AGPL", "CC BY"))


def sources() -> dict[str, Source]:
    return {name: _source(name) for name in _source_names()}


def _source_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "sources")])]


def _source(name: str) -> Source:
    check_choice("name", name, _source_names())
    return resolve(f"datasets.sources.{name}:SOURCE")


def _cache(name: str) -> Path:
    return Path(pooch.os_cache("qfm-widgets")) / name


def _local(name: str, file: str) -> Path | None:
    folders = filter(None, os.environ.get("QFM_DATA_DIR", "").split(os.pathsep))
    copies = (Path(folder).expanduser() / name / file for folder in folders)
    return next((path for path in copies if path.is_file()), None)


def files(name: str) -> list[str]:
    """Which files does a published data set have?

    Parameters
    ----------
    name : str
        A source, such as "clinc". The manual's page on workshops lists them.

    Returns
    -------
    list of str
        Their names.

    Examples
    --------
    >>> files("clinc")
    ['barcode_counts.tsv']
    """
    return list(_source(name).files)


def citation(name: str) -> str:
    """Whom should I cite for a data set, and what is its licence?

    Parameters
    ----------
    name : str
        A source, such as "clinc". The manual's page on workshops lists them.

    Returns
    -------
    str
        The paper, the repository and the licence.

    Examples
    --------
    >>> citation("clinc").startswith("Cite Weinreb")
    True
    """
    source = _source(name)
    return f"Cite {source.cite}. From {source.repository} on GitHub, commit {source.commit[:7]}. {source.licence}"


def at_hand(name: str) -> bool:
    """Can I use a data set without the network?

    Parameters
    ----------
    name : str
        A source, such as "clinc". The manual's page on workshops lists them.

    Returns
    -------
    bool
        Whether all its files are in your cache or in `$QFM_DATA_DIR`.

    Examples
    --------
    >>> at_hand("clinc") in (True, False)
    True
    """
    return all(_local(name, file) or (_cache(name) / file).is_file() for file in files(name))


def fetch(name: str, file: str | None = None) -> Path:
    """Where is a file of a published data set? It is downloaded into your cache if need be.

    A copy in `$QFM_DATA_DIR/<name>/` is used first.

    Parameters
    ----------
    name : str
        A source, such as "clinc". The manual's page on workshops lists them.
    file : str, optional
        One of its `files`; by default all.

    Returns
    -------
    pathlib.Path
        The file, or the folder of all of them.

    Examples
    --------
    >>> if at_hand("clinc"):
    ...     path = fetch("clinc", "barcode_counts.tsv")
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
        return Path(pooch.retrieve(url, pinned.sha256, fname=file, path=_cache(name), downloader=_download))
    except (OSError, ValueError) as error:  # requests' errors are OSErrors; a wrong checksum is a ValueError
        raise InputError(
            f"Could not download {file}: {_cause(error, _cache(name))} Or get {url} another way, "
            f"save it as <folder>/{name}/{file}, and set the environment variable QFM_DATA_DIR to <folder>."
        ) from error


def _download(url: str, path: str, _: object) -> None:
    with requests.Session() as session:
        session.mount(HOST, HTTPAdapter(max_retries=RETRY))
        response = session.get(url, timeout=TIMEOUT)
    response.raise_for_status()
    Path(path).write_bytes(response.content)


def _cause(error: Exception, cache: Path) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        answer = error.response
        advice = "Try again in a few minutes." if answer.status_code in RETRY.status_forcelist else "It may have moved."
        return f"the server answered {answer.status_code} ({answer.reason}). {advice}"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server could not be reached, or did not answer in time. Try again with a network."
    if isinstance(error, requests.RequestException | ValueError):
        return "it arrived changed or cut off. Try again."
    return f"the cache {cache} cannot be written ({error}). Make it writable, or free some space."


def load(name: str, *part: str, **options: Any) -> Any:
    """What does an analysis say about published data? This gets them, ready for it.

    The first call downloads them; `citation` says whom to cite.

    Parameters
    ----------
    name : str
        A source, such as "clinc". The manual's page on workshops lists them.
    *part : str
        Which part, for a source that has several.
    **options
        The source's own options.

    Returns
    -------
    dict
        The arguments of the analysis, to be passed with ``**``. Some parts of "hspc" are a model or a result.

    Examples
    --------
    >>> if at_hand("clinc"):
    ...     counts = load("clinc")["counts"]
    """
    _source(name)
    return resolve(f"datasets.sources.{name}:load")(*part, **options)
