"""Films that break the paper's assumptions: no memory where there is none, and a warning where the model fails."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import qfm_widgets as qw
from benchmarks.study_memory import changed
from qfm_widgets import memory

TRUTH = memory.Model(rho=0, kappa=0.8, noise=10)
TRACES = memory.simulate(TRUTH, frame_interval=1 / 6, rng=0)
HOURS = np.arange(TRACES.values.sizes["frame"]) / 6


def kinds(result):
    return {note.kind for note in result.notes}


def assert_near(result, truth, names=("cv", "lam", "rho", "tau_s")):
    for name, row in result.parameters.to_dataframe().loc[list(names)].iterrows():
        assert abs(row["median"] - getattr(truth, name)) < 2.5 * row["sd"], name


@pytest.mark.parametrize("change", ["baseline", "late start", "induction", "bleaching"])
def test_what_all_cells_share_is_not_memory(change):
    result = memory.fit(changed(TRACES, change, np.random.default_rng(0)), half_life=1)
    assert_near(result, TRUTH)
    assert (result.untrusted, result.converged) == ([], True)


def test_a_curve_over_the_clock_is_not_memory():
    table = TRACES.tables()["traces"]
    table["time"] += table["pair"].astype(int) / 2
    table["value"] *= 1.5 + np.sin(table["time"] / 3)
    assert_near(memory.fit(table, half_life=1, baseline=0), TRUTH)


def test_a_baseline_that_cannot_be_told_from_the_level_is_said_and_can_be_given():
    late = replace(TRACES, values=TRACES.values + 3000).trimmed((30, 0))
    assert any("cannot be told from the level" in note for note in memory.fit(late, half_life=1).notes)
    known = memory.fit(late, half_life=1, baseline=3000)
    assert "baseline" not in kinds(known)
    assert_near(known, TRUTH)


def test_white_noise_gives_no_rho_and_the_widget_says_so_first():
    result = memory.fit(changed(TRACES, "only noise", np.random.default_rng(0)), half_life=1)
    assert "no_signal" in kinds(result)
    assert "rho" in result.untrusted
    assert qw.show(result, tab="Checks").panels


def test_an_oscillation_fails_the_check_of_the_autocorrelation():
    phases = np.random.default_rng(0).uniform(0, 7, (50, 2, 1))
    result = memory.fit(replace(TRACES, values=TRACES.values + 1000 * np.sin(2 * HOURS + phases)), half_life=1)
    assert "autocorrelation" in kinds(result)


def test_a_flickering_lamp_fails_the_control():
    flicker = np.random.default_rng(0).normal(0, 150, len(HOURS) // 3 + 1).repeat(3)[: len(HOURS)]
    result = memory.fit(replace(TRACES, values=TRACES.values + flicker), half_life=1)
    assert "control" in kinds(result)
    assert "rho" in result.untrusted


@pytest.mark.parametrize("how", ["smoothed", "interpolated"])
def test_smoothing_is_recognised(how):
    values = memory.simulate(TRUTH, 15, cycle_cv=0, rng=0).values
    if how == "smoothed":
        values = values.copy(data=gaussian_filter1d(values, 2))
    else:
        values = values.where(values["frame"] % 5 == 0).interpolate_na("frame", use_coordinate=False)
    sheet = values.to_numpy().reshape(30, -1).T
    assert "smoothed" in kinds(memory.fit(sheet, frame_interval=1 / 12, half_life=1))


def test_the_half_life_may_be_uncertain_unknown_or_that_of_dilution():
    few = memory.simulate(TRUTH, 20, frame_interval=0.25, rng=0)
    known, uncertain, unknown = (memory.fit(few, half_life=given) for given in (1, (0.5, 2), None))
    assert uncertain.parameters["sd"].sel(parameter="tau_s") > known.parameters["sd"].sel(parameter="tau_s")
    assert memory.fit(few, **uncertain.settings).identical(uncertain)
    assert "tau_s" in unknown.untrusted
    assert_near(unknown, TRUTH, ["cv", "lam", "rho"])
    assert memory.fit(few, half_life="stable").fitted.half_life == few.cycle


def test_a_result_keeps_its_settings_and_its_intervals_their_level():
    first = memory.fit(memory.simulate(TRUTH, 8, frame_interval=0.5, rng=0), half_life=2, noise=10, rng=5)
    assert memory.fit(first, prior="paper").settings == {**first.settings, "prior": "paper"}
    assert memory.fit(first, method="paper").settings["prior"] == "paper"
    for interval in (first.parameters["low"], first.correlation["pairs_high"], first.control["low"]):
        assert interval.attrs["level"] == 0.9


@pytest.mark.parametrize("frames", [30, 156])
def test_a_sheet_with_cells_in_rows_is_refused(frames):
    rows = memory.simulate(TRUTH, 25, cycle_cv=0, frame_interval=13 / frames, rng=0).values.to_numpy().reshape(50, -1)
    with pytest.raises(qw.InputError, match="each row seems to be a cell"):
        memory.read(rows, frame_interval=13 / frames)
