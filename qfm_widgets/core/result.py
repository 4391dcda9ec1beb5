"""The base of everything that can be saved, and of every analysis's result."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from .._registry import ANALYSES, SHOWN_BY
from .errors import InputError
from .format1 import with_typed_notes
from .notes import NOT_CONVERGED, Note, cautions_first

FORMAT_VERSION = 2

_KINDS: dict[str, type["Record"]] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A frozen dataclass that turns to and from a `DataTree`.

    Fields may be Datasets, DataArrays, NumPy arrays, other records, JSON values, or tuples and dicts of
    these. `kind` is the fixed name in saved files: the package's word, or "word.more".
    """

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def to_datatree(self) -> xr.DataTree:
        children: dict[str, xr.DataTree] = {}
        fields = {f.name: _pack(getattr(self, f.name), f.name, children) for f in dataclasses.fields(self)}
        attrs = {"kind": self.kind, "fields": json.dumps(fields)}
        return xr.DataTree(xr.Dataset(attrs=attrs), children=children)

    @staticmethod
    def from_datatree(tree: xr.DataTree, version: int = FORMAT_VERSION) -> "Record":
        kind = str(tree.attrs.get("kind"))
        package = kind.partition(".")[0]
        if package in ANALYSES or package in SHOWN_BY:
            import_module(f"qfm_widgets.{package}")
        if kind not in _KINDS:
            raise InputError(f"It holds a {kind!r}, which this version does not know. Upgrade qfm-widgets.")
        fields = {name: _unpack(value, tree, version) for name, value in json.loads(tree.attrs["fields"]).items()}
        if version == 1:
            fields = _KINDS[kind].from_format1(with_typed_notes(fields))
        return _KINDS[kind](**fields)

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Today's fields, from those in a file of format 1. A record whose fields have changed overrides this."""
        return fields

    def identical(self, other: object) -> bool:
        """Whether two records hold the same values, names and settings, from whatever files they were read."""
        return isinstance(other, Record) and _without_receipts(self).identical(_without_receipts(other))

    def summary(self) -> str:
        """One short line, the same on every run."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Record):
    """What an analysis returns: its tables, checked inputs, settings and seed."""

    settings: Mapping[str, Any] = field(default_factory=dict)  # keyword arguments that reproduce it
    seed: int | None = None
    notes: tuple[Note, ...] = ()  # what was done to the input, and what the data cannot support
    simulated: bool = False
    receipt: tuple[str, ...] = ()  # short lines that say what was taken from the input
    colours: Mapping[str, str] = field(default_factory=dict)  # by cell type, where the input came with its own

    @property
    def converged(self) -> bool:
        """False if a sampler or an optimiser stopped before its checks passed."""
        return all(note.kind != NOT_CONVERGED for note in self.notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables worth a CSV file. By default, every one-dimensional Dataset among the fields."""
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        return {
            name: value.to_dataframe().reset_index()
            for name, value in values.items()
            if isinstance(value, xr.Dataset) and len(value.dims) == 1
        }

    def __repr__(self) -> str:
        head = f"<{type(self).__name__}{' (simulated)' if self.simulated else ''}: {self.summary()}>"
        return "\n".join([head, *note_lines(self.notes)])


def _without_receipts(record: Record) -> xr.DataTree:
    tree = record.to_datatree()
    for node in tree.subtree:
        if "fields" in node.attrs:
            node.attrs["fields"] = json.dumps(json.loads(node.attrs["fields"]) | {"receipt": None})
    return tree


def note_lines(notes: Iterable[Note]) -> list[str]:
    """The notes as a repr shows them."""
    labels = {"caution": "CAUTION", "remark": "note"}
    return [f"  {labels[note.weight]}: {note}" for note in cautions_first(notes)]


def input_repr(head: str, receipt: Iterable[str], notes: Iterable[Note]) -> str:
    """The repr of what a `read` returns: what was taken, then the notes."""
    return "\n".join([head, *(f"  {line}" for line in receipt), *note_lines(notes)])


def simulated_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Mark a simulator's table, so that the results made from it say that they are simulated."""
    frame.attrs["simulated"] = 1
    return frame


def is_simulated(source: object) -> bool:
    """Whether a result, or a table or array from one of the simulators, holds simulated data."""
    return getattr(source, "simulated", False) is True or bool(getattr(source, "attrs", {}).get("simulated"))


def _pack(value: Any, name: str, children: dict[str, xr.DataTree]) -> Any:
    """Return the JSON that stands for `value`; arrays and records go into `children`."""
    if isinstance(value, Note):
        return {"note": [str(value), value.kind, value.weight]}
    if isinstance(value, Mapping) and not isinstance(value, xr.Dataset):
        items = enumerate(value.items())
        return {"dict": [[_pack(k, name, children), _pack(v, f"{name}_{i}", children)] for i, (k, v) in items]}
    if isinstance(value, tuple | list):
        form = "tuple" if isinstance(value, tuple) else "list"
        return {form: [_pack(item, f"{name}_{i}", children) for i, item in enumerate(value)]}
    if isinstance(value, Record):
        children[name] = value.to_datatree()
        return {"record": name}
    if isinstance(value, xr.Dataset):
        children[name] = xr.DataTree(value)
        return {"dataset": name}
    if isinstance(value, xr.DataArray):
        children[name] = xr.DataTree(value.to_dataset(name="values"))
        return {"dataarray": [name, value.name]}
    if isinstance(value, np.ndarray):
        children[name] = xr.DataTree(xr.DataArray(value).to_dataset(name="values"))
        return {"array": [name, value.dtype == object]}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(packed: Any, tree: xr.DataTree, version: int) -> Any:
    if not isinstance(packed, dict):
        return packed
    ((form, content),) = packed.items()
    match form:
        case "note":
            return Note(*content)
        case "dict":
            return {_unpack(key, tree, version): _unpack(value, tree, version) for key, value in content}
        case "tuple":
            return tuple(_unpack(item, tree, version) for item in content)
        case "list":
            return [_unpack(item, tree, version) for item in content]
        case "record":
            return Record.from_datatree(tree.children[content], version)
        case "dataset":
            return tree.children[content].to_dataset(inherit=False)
        case "dataarray":
            return tree.children[content[0]].to_dataset(inherit=False)["values"].rename(content[1])
        case _:
            values = tree.children[content[0]]["values"].to_numpy()
            return values.astype(object) if content[1] else values
