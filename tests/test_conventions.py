"""What holds for every analysis alike."""

import os
import subprocess
import sys

import pytest
from support import ROOT, WORDS, require

import qfm_widgets as qw
from qfm_widgets.charts.theme import type_colours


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
