"""Trees and character matrices in NEXUS files."""

import re
from typing import Any

import pandas as pd

from ..core import InputError, listing

SUFFIXES = (".nex", ".nexus", ".nxs")
_ROW = re.compile(r"('(?:[^']|'')*'|\S+)\s+(.+)")
_STATE = re.compile(r"[({][^)}]*[)}]|\S")


def is_nexus(text: str) -> bool:
    return text.lstrip()[:6].upper() == "#NEXUS"


def read_tree(text: str, label: str, key: str | None = None) -> tuple[str, dict[str, str]]:
    """The Newick text of the tree named `key`, or of the only one; and the names that its leaves' numbers stand for."""
    block = _parsed(text, label).TREES
    try:
        trees = {tree.name: tree for tree in block.trees} if block else {}
        names = dict(block.TRANSLATE.mapping) if block and block.TRANSLATE else {}
    except Exception as error:  # the library has no error class of its own
        raise InputError(f"{label} cannot be read as NEXUS: {error}") from error
    if not trees:
        raise InputError(f"{label} is a NEXUS file with no tree in it.")
    if key is None and len(block.trees) == 1:
        key = next(iter(trees))
    if key not in trees:
        raise InputError(
            f"{label} holds the trees {listing(trees, 3)}. Pick one with qw.tree.as_tree(path, key=...), "
            "or summarise them first, as TreeAnnotator does."
        )
    return trees[key].newick_string, names


def read_matrix(text: str, label: str) -> pd.DataFrame:
    """The matrix, with the columns cell, site1, site2, ... Missing entries and gaps are "?"."""
    block = _parsed(text, label).characters
    if block is None or "MATRIX" not in block.commands:
        raise InputError(f"{label} is a NEXUS file with no matrix in it.")
    form = block.FORMAT
    if form and (form.transpose or form.labels is False):
        raise InputError(f"{label}: a matrix with TRANSPOSE or NOLABELS cannot be read. Give each cell a named row.")
    # The library's own matrix refuses what R's ape writes: cells named by numbers, and a wrong NCHAR.
    rows: dict[str, list[str]] = {}
    for line in re.sub(r"\[[^\]]*\]", "", str(block.MATRIX)).splitlines():
        if row := _ROW.fullmatch(line.strip()):
            name = row[1][1:-1].replace("''", "'") if row[1].startswith("'") else row[1]
            rows.setdefault(name, []).extend(_states(row[2]))
        elif line.strip():
            raise InputError(f"{label}: the matrix's line {listing([line.strip()])} is not a name and its states.")
    if len({len(states) for states in rows.values()}) != 1:
        raise InputError(f"{label}: the rows of the matrix differ in length. Each must start with its cell's name.")
    matrix = pd.DataFrame.from_dict(rows, orient="index").rename(columns=lambda site: f"site{site + 1}")
    if form:
        matrix = matrix.mask(matrix == form.matchchar, matrix.iloc[0], axis=1)
        matrix = matrix.mask(matrix.isin([form.missing, form.gap]), "?")
    return matrix.rename_axis("cell")


def _states(text: str) -> list[str]:
    """A row's states. Each is one character, unless commas or spaces part longer ones, as in BEAST's integer data."""
    if "," in text and not re.search("[({]", text):
        return [state.strip() for state in text.split(",")]
    words = text.split()
    if len(words) > 2 and all(re.fullmatch(r"-?\d{1,3}|[?-]", word) for word in words):
        return words
    states = _STATE.findall(text)
    return [state if len(state) == 1 else f"({', '.join(re.findall(r'[^ ,]', state[1:-1]))},)" for state in states]


def _parsed(text: str, label: str) -> Any:
    from commonnexus import Nexus  # slow to import

    if not is_nexus(text):
        raise InputError(f"{label} does not start with #NEXUS.")
    try:
        return Nexus(text.lstrip())
    except Exception as error:  # the library has no error class of its own
        raise InputError(f"{label} cannot be read as NEXUS: {error}") from error
