"""Files that a release saved must open, whole, in every later one. Never edit them: add a migration instead."""

import json
from pathlib import Path

import pytest
import xarray as xr
from saved.make import contents
from support import WORDS

import qfm_widgets as qw
from qfm_widgets.core.result import _KINDS

FILES = sorted(Path(__file__).parent.glob("format*/*.nc"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_opens_whole(path):
    record = qw.load(path)
    found = contents(record)
    assert record.kind == path.stem
    for name, table in json.loads(path.with_suffix(".json").read_text()).items():
        assert {column: found[name][column] for column in table} == pytest.approx(table, rel=1e-3, abs=1e-6), name
    if record.kind in (*WORDS, "memory.genes", "hspc.trajectory", "tree.fate_map"):
        assert qw.show(record).panels


def test_every_kind_has_a_file():
    for package in (*WORDS, "study"):
        getattr(qw, package)
    saved = {node.attrs.get("kind") for path in FILES for node in xr.load_datatree(path, decode_times=False).subtree}
    assert {kind for kind, record in _KINDS.items() if record.__module__.startswith("qfm_widgets")} - saved == set()
