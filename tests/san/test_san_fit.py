"""Fits to simulated experiments, and the widget from Python."""

from dataclasses import replace

import numpy as np
import pytest
from support import PicklingExecutor

import qfm_widgets as qw
from qfm_widgets import san

TRUTH = san.Model([0, 4, 14], [[0.5, 0, 0.2, 0, 0, 0], [1.0, 0, 0, 1.0, 1.5, 0.1]], founders=3000)
FREE = ["S->SS 0-4", "A->AN 4-14"]
OPTIONS = {"model": TRUTH.with_rates(dict.fromkeys(FREE, 0.1)), "free": FREE, "ess": 200, "rng": 0}


@pytest.fixture(scope="module")
def tables():
    return san.simulate_experiment(TRUTH, [4, 14], replicates=1, rng=3)


@pytest.fixture(scope="module")
def fitted(tables):
    return san.fit(*tables, **OPTIONS)


def test_one_replicate_and_own_intervals_recover_the_rates(fitted):
    assert fitted.converged
    assert fitted.notes == ()
    assert fitted.posterior.rate.dims == ("chain", "draw", "parameter")
    for name, row in fitted.parameters.to_dataframe().iterrows():
        assert row.low < TRUTH.rate(name) < row.high
        assert row.best == pytest.approx(TRUTH.rate(name), rel=0.3)


def test_predictive_bands_hold_the_data(fitted):
    low, _, high = fitted.predictive.measured_sizes.sel(day=14, rank=slice(1, 1000))
    sizes = fitted.data.sample_sizes[-1][low["rank"] - 1]
    assert ((low <= sizes) & (sizes <= high)).all()
    assert (high / low).max() < 10


def test_saved_settings_reproduce_the_fit_on_another_executor(fitted, tables, tmp_path):
    qw.save(fitted, tmp_path / "fit.nc")
    loaded = qw.load(tmp_path / "fit.nc")
    assert loaded.identical(fitted)
    assert list(loaded.tables()) == ["rates", "samples", "parameters", "derived", "posterior", "neutrality"]
    with PicklingExecutor(3) as pool:
        again = san.fit(*tables, **loaded.settings, executor=pool)
    assert again.identical(fitted)


def test_a_fit_streams_previews_and_can_be_cancelled(fitted):
    previews = []
    watcher = qw.Watcher(on_preview=lambda result: (previews.append(result), watcher.cancel()))
    with qw.watch(watcher), pytest.raises(qw.Cancelled):
        san.refit(fitted)
    assert previews[0].posterior.parameter.values.tolist() == FREE


def test_a_sampler_that_reaches_its_cap_says_so(fitted, monkeypatch):
    monkeypatch.setattr(san.fitting, "MOST_RHAT", 0.5)
    monkeypatch.setattr(san.fitting, "LEAST_CAP", 100)
    result = san.refit(fitted)
    assert result.converged is False
    assert result.notes[0].startswith("Not converged")
    assert "not converged" in result.summary()


def test_defaults_follow_the_measured_founders_and_admit_what_short_data_cannot_say():
    truth = san.Model(san.paper_model().bounds, san.paper_model().rates, founders=4000)
    result = san.fit(*san.simulate_experiment(truth, [9, 11], noise=0, rng=0), posterior=False, rng=0)
    assert result.model.founders == 4000
    assert result.model.rate("S->SS 6-11") == pytest.approx(truth.rate("S->SS 6-11"), rel=0.25)
    assert result.notes[0].startswith("The data end on day 11, so they say nothing of 'S->SS 11-40'")


def test_a_wrong_model_is_called_out(tables):
    notes = " ".join(san.fit(*tables, **OPTIONS, founders=100, max_rate=0.3, posterior=False).notes)
    for caution in ("miss the data", "measured on day 0"):
        assert caution in notes


def test_a_result_is_fitted_again_with_the_settings_that_are_not_named(fitted):
    again = san.fit(fitted, posterior=False, max_rate=3)
    assert again.settings == {**fitted.settings, "posterior": False, "max_rate": 3}
    assert again.model.rates == pytest.approx(fitted.model.rates, abs=0.01)
    assert san.fit(fitted, model=replace(TRUTH, founders=2500), posterior=False).model.founders == 2500
    with pytest.raises(qw.InputError, match="already read"):
        san.fit(fitted, reads_per_cell=3)


def test_neutrality_is_rejected_for_a_twofold_spread_and_not_without_one(fitted):
    assert fitted.neutrality.verdict == "not rejected"
    assert fitted.neutrality.high < 0.4
    tables = san.simulate_experiment(replace(TRUTH, spread=0.69), [4, 14], rng=0)
    result = san.fit(*tables, **OPTIONS)
    assert result.neutrality.verdict == "rejected"
    assert result.neutrality.low < 0.69 < result.neutrality.high
    assert result.neutrality.low.attrs["level"] == result.parameters.low.attrs["level"] == 0.95
    assert result.parameters.determined.all()
    forced = san.fit(result, spread=0)
    assert set(forced.parameters.doubt.values) == set(forced.derived.doubt.values) == {"misfit"}


def test_what_depends_on_a_rate_at_its_limit_is_undetermined(tables):
    result = san.fit(*tables, **OPTIONS | {"free": [*FREE, "S->A 4-14"]}, max_rate=1.1, spread=0)
    assert result.parameters.doubt.values.tolist() == ["", "depends on a limit", "at limit"]
    assert result.net_growth.determined.values.tolist() == [True, False]
    assert not result.derived.determined.sel(quantity="S-cells on day 14")
    assert "at_limit" in [note.kind for note in result.notes]
    assert "at_limit" not in [note.kind for note in result.with_rates({"A->AN 4-14": 0.9}).notes]


def test_net_growth_needs_no_posterior():
    growth = san.example().net_growth
    assert growth.sel(interval="6-11") == pytest.approx(-0.2, abs=0.05)
    assert growth.doubt.values.tolist() == ["fixed", "fixed", "no interval", "no interval"]


def test_a_models_table_holds_all_of_it():
    model = replace(TRUTH.with_rates({"N->0 4-14": 0.2}), labels_per_cell=1.2, spread=0.5)
    assert san.Model.from_table(model.table()).identical(model)


def test_every_tab_draws(fitted, tables):
    lone = san.fit({"day": [2], "reads": [5]}, free=[])
    for widget in (qw.SanWidget(), qw.SanWidget(fitted), qw.SanWidget(lone), qw.SanWidget(tables[0], free=[])):
        for tab in widget.tabs:
            widget.tab = tab
            assert widget.panels or (tab == "Posterior" and not widget.free)
            assert all(panel.spec() or panel.kind == "table" for panel in widget.panels.values())


def test_a_slider_moves_the_model_and_keeps_the_posterior_unless_the_rate_was_fixed(fitted):
    widget = qw.SanWidget(fitted)
    before = widget.panels["Ranked lineage sizes"].tables["lines"]
    widget.rates = {"A->AN 4-14": 3.5}
    assert len(widget.rates) == 12
    assert widget.result.log_likelihood < fitted.log_likelihood - 3
    assert not widget.panels["Ranked lineage sizes"].tables["lines"].equals(before)
    widget.find_best()
    assert widget.result.identical(fitted)
    widget.rates = {"S->N 0-4": 0.3}
    assert widget.result.posterior is None


def test_exploding_rates_leave_the_last_result():
    widget = qw.SanWidget()
    rates = widget.rates
    with pytest.raises(qw.InputError, match="explode"):
        widget.rates = {"S->SS 11-40": 4}
    assert widget.rates == rates
    assert widget.result is san.example()


def test_model_and_sequencing_controls_reach_the_result():
    widget = qw.SanWidget(founders=20_000, labels_per_cell=1.5, read_threshold=100, gamma=True, normalize="scale")
    assert widget.result.model.labels == 30_000
    assert (widget.result.sequencing[40].read_threshold, widget.result.sequencing[40].gamma) == (100, True)
    widget.reset_sequencing()
    assert widget.result.sequencing[40].read_threshold == 8
    widget.intervals = "0, 3, 6, 11, 25, 40"
    assert widget.rates["S->A 25-40"] == san.example().model.rate("S->A 11-40")
    assert list(widget.rates) == widget.result.model.names
    assert "S->A 25-40" in widget.free
    widget.simulate = True
    assert "One simulation" in set(widget.panels["Organoid size"].tables["points"].series)


def test_the_widget_opens_on_tables_and_its_button_samples(tables, fitted):
    widget = qw.SanWidget(*tables, **OPTIONS, tab="Posterior")
    assert widget.result.posterior is None
    widget.fit()
    np.testing.assert_array_equal(widget.result.posterior.rate, fitted.posterior.rate)
    assert list(widget.panels) == ["Prior and posterior", "Pairs of rates", "Rates"]


def test_the_spread_slider_moves_the_model_and_keeps_the_posterior_while_the_spread_is_fitted(fitted):
    widget = qw.SanWidget(fitted)
    widget.spread = 1.0
    assert widget.result.posterior is fitted.posterior
    assert widget.result.log_likelihood < fitted.log_likelihood - 5
    widget.free_spread = False
    widget.find_best()
    assert widget.result.model.spread == widget.result.settings["spread"] == 1
