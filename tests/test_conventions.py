"""What holds for every analysis alike."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from support import ROOT, WORDS, require

import qfm_widgets as qw
from qfm_widgets.charts.theme import type_colours

ENTRIES = {"phylotime": "infer", "icefase": "infer", "clinc": "infer", "san": "fit", "hspc": "fit", "memory": "fit"}


@pytest.mark.parametrize(
    ("word", "first", "second"),
    [
        ("phylotime", {"method": "paper"}, {"total_time": 20.0}),
        ("icefase", {"method": "paper", "include": ["Gut", "Liver", "Skin"]}, {"cutoff": 0.5}),
        ("clinc", {"include": ["B", "Ery", "Meg", "NK"]}, {"fdr": 0.1}),
    ],
)
def test_a_rerun_keeps_the_settings_that_are_not_named(word, first, second):
    infer, example = getattr(qw, word).infer, qw.datasets.example(word)
    again = infer(infer(example, **first), **second)
    assert again.settings == {**example.settings, **first, **second}


@pytest.mark.parametrize("word", WORDS)
def test_every_analysis_has_the_same_parts(word):
    package = getattr(qw, word)
    folder = Path(package.__file__).parent
    assert {"api", "reading", "result", "examples"} <= {path.stem for path in folder.glob("*.py")}
    assert {"read", "example"} <= set(package.__all__)
    example = package.example()
    assert example.kind == word
    assert all(note.kind for note in example.notes)


@pytest.mark.parametrize("word", ENTRIES)
def test_a_result_and_its_settings_reproduce_it(word):
    package = getattr(qw, word)
    entry, example = getattr(package, ENTRIES[word]), package.example()
    assert "rng" not in inspect.signature(entry).parameters or isinstance(example.settings["rng"], int)
    again = entry(example, **example.settings)
    assert again.settings == example.settings
    assert again.converged == example.converged
    for name, table in example.tables().items():
        pd.testing.assert_frame_equal(again.tables()[name], table, obj=name)


@pytest.mark.parametrize("word", ENTRIES)
def test_every_interval_says_its_level(word):
    example = getattr(qw, word).example()
    for part in vars(example).values():
        if isinstance(part, xr.Dataset):
            ends = [name for name in part.data_vars if re.search(r"(^|_)(low|high|lower|upper)$", name)]
            assert [name for name in ends if not 0 < part[name].attrs.get("level", 0) < 1] == []


def test_a_simulators_table_gives_a_simulated_result_and_any_other_does_not():
    marrow = qw.hspc.example_model()
    analyses = [
        (qw.clinc.simulate(qw.clinc.EXAMPLE, 500, rng=0), qw.clinc.infer),
        (qw.san.simulate_experiment(qw.san.paper_model(), [6], replicates=1, rng=0)[0], qw.san.read),
        (qw.hspc.simulate(marrow, [3, 30], rng=0), lambda counts: qw.hspc.fit(counts, marrow.graph.edges, starts=1)),
    ]
    for table, analyse in analyses:
        assert analyse(table).simulated
        assert not analyse(table.to_dict("list")).simulated


def test_colours_do_not_depend_on_what_was_drawn_before():
    first = type_colours(["b", "c"])
    type_colours(["a", "b", "c"])
    assert type_colours(["c", "b"]) == first


def test_a_job_past_a_limit_is_refused_under_a_cap_on_memory():
    require(sys.platform == "linux", "Linux")
    env = os.environ | {"MALLOC_ARENA_MAX": "1"}  # each thread's own arena would count against the cap
    done = subprocess.run([sys.executable, ROOT / "tests/oversized.py"], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    refusals = dict(line.split("\t") for line in done.stdout.splitlines())
    assert {name.partition(":")[0] for name in refusals} == set(WORDS)
    assert [text for text in refusals.values() if not text.startswith("Too many")] == []
