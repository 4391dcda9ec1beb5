"""Counted clones, and two conditions."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import qfm_widgets as qw
from qfm_widgets import san

TISSUE = san.progenitor_model(84)
BALANCED = {"S->NN": "S->SS"}


@pytest.fixture(scope="module")
def clones():
    return san.simulate_clones(TISSUE, [10, 30, 84], rng=1)


@pytest.fixture(scope="module")
def oesophagus(shared):
    return pd.read_csv(shared / "real/oesophagus/clones.csv")


def birth_death(birth, death, clones):
    """The log-likelihood in closed form: given survival, the size is geometric."""
    growth = birth - death
    mean = 1 + birth * np.expm1(growth * clones.day) / growth
    return float((-np.log(mean) + (clones.cells - 1) * np.log1p(-1 / mean)).sum())


def test_the_birth_death_fit_equals_its_closed_form(oesophagus):
    result = san.fit(oesophagus, counted=True, model=san.Model([0, 182], [[1, 1, 0, 0, 0, 0]]), posterior=False)
    exact = minimize(lambda rates: -birth_death(*rates, oesophagus), [0.1, 0.12], method="Nelder-Mead", tol=1e-8)
    np.testing.assert_allclose(result.parameters.best, exact.x, rtol=1e-3)
    assert result.log_likelihood == pytest.approx(-exact.fun, abs=0.01)
    assert set(result.parameters.doubt.values) == {"misfit"}


def test_the_published_share_of_symmetric_divisions(oesophagus):
    result = san.fit(oesophagus, division_rate=2.9 / 7, tied=BALANCED, least_size=2)
    share = result.derived.sel(quantity="symmetric share 0-182")
    assert share.low < 0.095 < share.high


def test_the_data_set_is_the_converted_table(shared, oesophagus, monkeypatch):
    monkeypatch.setenv("QFM_DATA_DIR", str(shared / "real"))
    assert san.read_clones(qw.datasets.load("oesophagus")).identical(san.read_clones(oesophagus))


def test_years_and_clones_of_thousands_of_cells():
    clones = pd.DataFrame({"day": [100, 1155, 1155, 1155, 1155], "cells": [3, 40, 600, 2500, 5000]})
    result = san.fit(clones, model=san.Model([0, 1155], [[0.5, 0.499, 0, 0, 0, 0]]), free=[])
    assert result.log_likelihood == pytest.approx(birth_death(0.5, 0.499, clones), abs=0.02)


def test_a_table_of_day_and_cells_is_recognised_and_its_rates_are_recovered(clones, tmp_path):
    result = san.fit(clones)
    assert [note.kind for note in result.notes] == ["undetermined"]  # without a division rate, S->SN and N->0 trade off
    for name, row in result.parameters.to_dataframe().iterrows():
        assert row.low < TISSUE.rate(name) < row.high
    assert result.derived.low[0] < 0 < result.derived.high[0]
    qw.save(result, tmp_path / "clones.nc")
    assert qw.load(tmp_path / "clones.nc").identical(result)
    assert san.fit(clones, **result.settings).identical(result)
    assert san.fit(result).identical(result)


def test_tied_and_known_rates_hold_in_the_fit_and_after_a_slider(clones):
    result = san.fit(clones, tied=BALANCED, division_rate=0.3)
    assert result.free == ["S->SS 0-84", "N->0 0-84"]
    share = result.derived.sel(quantity="symmetric share 0-84")
    assert share.low < 1 / 6 < share.high
    assert share.determined
    moved = result.with_rates({"S->SS": 0.1})
    assert [moved.model.rate(name) for name in ("S->NN", "S->SN")] == pytest.approx([0.1, 0.1])
    assert moved.posterior is result.posterior


def test_clones_of_one_cell_that_were_not_scored_do_not_bias_the_fit(clones):
    result = san.fit(clones[clones.cells > 1], free=["S->SN"], posterior=False)
    assert [note.kind for note in result.notes] == ["least_size"]
    assert result.model.rate("S->SN") == pytest.approx(0.2, rel=0.25)


@pytest.mark.parametrize("cells", [np.ones(60), np.tile([1, 50], 30), [1, 2, 3]])
def test_counts_that_say_little_or_fit_no_model_determine_nothing(cells):
    assert not san.fit({"day": np.full(len(cells), 20), "cells": cells}).parameters.determined.any()


def test_weeks_frequencies_and_empty_clones():
    clean = san.read_clones({"day": [7, 7, 14], "cells": [2, 2, 5]})
    read = san.read_clones({"Weeks": [1, 2, 2], "Clone size": [2, 5, 0], "Frequency": [2, 1, 8]})
    assert read.counts.identical(clean.counts)
    assert [note.kind for note in read.notes] == ["left_out"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"cells": 2.5}, {}, "not a whole number"),
        ({"cells": 0}, {}, "no clone has any cells"),
        ({"cells": 2e6}, {}, "organoid sizes"),
        ({"day": 0}, {}, "time since labelling"),
        ({"group": ["a", "b"]}, {}, "san.compare"),
        ({}, {"reads_per_cell": 3}, "not sequenced"),
        ({}, {"tied": {"S->SS": "S->NN", "S->NN": "N->0"}}, "both sides"),
        ({}, {"free": ["N->0"], "division_rate": 0.01}, "more than division_rate"),
        ({}, {"least_size": 9}, "least_size"),
    ],
)
def test_bad_counts_and_options_name_their_fault(change, options, message):
    with pytest.raises(qw.InputError, match=message):
        san.fit({"day": [3, 9], "cells": [1, 4]} | {k: np.broadcast_to(v, 2) for k, v in change.items()}, **options)


def test_a_comparison_names_the_rate_that_differs(clones, tmp_path):
    mutant = san.simulate_clones(TISSUE.with_rates({"S->SS": 0.08}), [10, 30], rng=2)
    both = pd.concat([clones.assign(genotype="WT"), mutant.assign(genotype="KO")])
    result = san.compare(both, groups=["WT", "KO"], model=TISSUE, free=["S->SS", "N->0"])
    table = result.differences.to_dataframe()
    assert table.differs[["S->SS 0-84", "N->0 0-84", "net growth 0-84"]].tolist() == [True, False, True]
    assert table.low["S->SS 0-84"] < 0.03 < table.high["S->SS 0-84"]
    qw.save(result, tmp_path / "both.nc")
    assert qw.load(tmp_path / "both.nc").identical(result)
    assert san.compare(result).differences.identical(result.differences)
    assert san.compare(both, **result.settings).differences.quantity.equals(result.differences.quantity)
    assert list(qw.show(result).panels) == ["Differences", "Both groups"]


def test_the_widget_shows_clones_and_its_constraints_reach_the_fit(clones):
    widget = qw.SanWidget(clones)
    assert list(widget.panels)[:2] == ["Mean clone size", "Scaled size distribution"]
    widget.update(balanced=True, division_rate=0.3)
    assert widget.free == ["S->SS 0-84", "N->0 0-84"]
    widget.fit()
    widget.rates = {"S->SS 0-84": 0.1}
    assert widget.result.posterior is not None
    assert widget.result.model.rate("S->SN") == pytest.approx(0.1)
    for tab in widget.tabs:
        widget.tab = tab
        assert all(panel.kind == "table" or panel.spec() for panel in widget.panels.values())
    widget.balanced = False
    assert "S->NN 0-84" in widget.free
    with pytest.raises(qw.InputError, match="no part"):
        widget.founders = 10
