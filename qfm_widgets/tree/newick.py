"""Newick text to and from arrays in preorder. Nothing recurses, so any depth works."""

import math
import os
import re
from pathlib import Path

from ..core import Floats, InputError, Ints, Names, check_limit, listing
from ..io import nexus
from ..io.entries import as_name
from ..io.files import decode, read_bytes

MAX_NODES = 4_000_000

_WORD = r"[^\s()\[\],:;']"
_TOKEN = re.compile(
    rf"""(?P<mark>[(),;])
    | :(?:\s|\[[^\[\]]*\])*+(?P<length>{_WORD}*)
    | '(?P<quoted>(?:[^']|'')*+)'
    | "(?P<double>[^"]*)"(?!{_WORD})
    | (?P<word>{_WORD}++(?:[ ']++{_WORD}++)*+'*)
    | (?P<skip>\s+|\[[^\]]*\])
    | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_LENGTH = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# The format reads a bare underscore as a space, so other programs keep it only inside quotes.
_NEEDS_QUOTES = re.compile(r"[^A-Za-z0-9.+\-]")
# Signs of Newick, and characters that no path can hold.
_IS_TEXT = re.compile(r"[(;\n\0\ud800-\udc7f\udd00-\udfff]|\A\s*\Z")
# The ending of a file's name, which may hold brackets.
_IS_PATH = re.compile(r"[^;\n\0\ud800-\udfff]+\.(nwk|newick|nw|nh|nhx|tre|trees?|treefile|nex|nexus|txt|gz)", re.I)
_STRAYS = {"'": "this quote is never closed", "[": "this comment is never closed", "]": "this ']' closes no comment"}


def read_text(text_or_path: str | os.PathLike[str]) -> tuple[str, str]:
    """The Newick text, and what to call it in a message."""
    if not isinstance(text_or_path, str | os.PathLike):
        raise InputError(f"A tree must be Newick text or a path, not {type(text_or_path).__name__}.")
    if isinstance(text_or_path, str) and _IS_TEXT.search(text_or_path) and not _is_path(text_or_path):
        return text_or_path.lstrip("\ufeff"), "The Newick text"
    path = Path(os.path.expanduser(text_or_path))
    return decode(read_bytes(path), path.name), path.name


def _is_path(text: str) -> bool:
    return len(text) < 4096 and bool(_IS_PATH.fullmatch(text) or os.path.isfile(text))


def parse(text: str, label: str, key: str | None = None) -> tuple[list[int], list[float], list[str]]:
    """Each node's parent, branch length (NaN where none is written) and name. `key` picks one of NEXUS's trees."""
    if not nexus.is_nexus(text):
        return _parse_newick(text, label)
    text, full_names = nexus.read_tree(text, label, key)
    parents, lengths, names = _parse_newick(text, f"{label}, its tree")
    inner = set(parents)
    names = [name if node in inner else as_name(full_names.get(name, name)) for node, name in enumerate(names)]
    return parents, lengths, names


def _parse_newick(text: str, label: str) -> tuple[list[int], list[float], list[str]]:
    if not text.strip():
        raise InputError(f"{label} is empty.")
    check_limit(f"nodes in {label}", text.count(",") + text.count("("), MAX_NODES, "Pass one clade at a time.")

    def fault(position: int, problem: str) -> InputError:
        line = text.count("\n", 0, position) + 1
        column = position - text.rfind("\n", 0, position)
        near = text[max(position - 15, 0) : position + 15]
        return InputError(f"{label}, line {line}, character {column} (near {near!r}): {problem}.")

    parents = [-1]
    lengths = [math.nan]
    names = [""]
    node = 0  # the one that is being read
    named = ended = False
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or "skip"
        if kind == "skip":
            continue
        value = token[kind]
        at = token.start()
        childless = node == len(parents) - 1
        measured = not math.isnan(lengths[node])
        if ended:
            raise fault(at, "text follows the ';' that ends the tree. Give one tree at a time")
        if kind == "stray":
            raise fault(at, _STRAYS[value])
        if kind == "length":
            if measured:
                raise fault(at, "this branch has a second length. Put a name that holds ':' in single quotes")
            if not _LENGTH.fullmatch(value) or abs(float(value)) > 1e100:
                raise fault(at, f"{listing([value])} is not a branch length")
            lengths[node] = float(value)
        elif kind != "mark":
            if named or measured:
                raise fault(at, "a ',' or ')' is missing before this name")
            names[node] = as_name(value.replace("''", "'") if kind == "quoted" else value)
            named = True
        elif value == "(" and (named or measured or not childless):
            raise fault(at, "a ',' is missing before this '('. Put a name that holds brackets in single quotes")
        elif value != "(" and childless and not names[node]:
            raise fault(at, "a leaf has no name")
        elif value == ";":
            if node:
                raise fault(at, "a ')' is missing before the end of the tree")
            ended = True
        elif value != "(" and not node:
            raise fault(at, f"this {value!r} lies outside all brackets")
        elif value == ")":
            node = parents[node]
            named = False
        else:
            parents.append(node if value == "(" else parents[node])
            lengths.append(math.nan)
            names.append("")
            node = len(parents) - 1
            named = False
    if node:
        raise fault(len(text), "the text ends before every '(' is closed. It may have been cut off")
    if len(parents) == 1 and not (ended and names[0]):
        raise fault(0, "this is not a tree, which looks like (A:1,B:1);")
    return parents, lengths, names


def write(parent: Ints, length: Floats, names: Names) -> str:
    """The text of a tree in preorder. A NaN length is left out."""
    labels = [
        _quoted(name) + ("" if math.isnan(span) else f":{span:.14g}")
        for name, span in zip(names.tolist(), length.tolist(), strict=True)
    ]
    parents = parent.tolist()
    parts = []
    for node, next_parent in enumerate([*parents[1:], -1]):
        if next_parent == node:
            parts.append("(")
            continue
        parts.append(labels[node])
        while parents[node] != next_parent:
            node = parents[node]
            parts.append(")" + labels[node])
        parts.append("," if next_parent >= 0 else ";")
    return "".join(parts)


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name
