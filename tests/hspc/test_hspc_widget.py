"""The widget, from Python."""

import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets import hspc


@pytest.fixture
def widget():
    opened = qw.HspcWidget()
    yield opened
    opened.close()


def nodes(widget, title):
    return widget.panels[title].tables["nodes"].set_index("name")


def visit_every_tab(widget):
    return {
        tab: [panel.title for panel in widget.drawing(tab=tab).view.panels if tab == "What next" or panel.spec()]
        for tab in widget.tabs
    }


def test_the_example_fills_every_tab(widget):
    assert widget.result.simulated
    assert all(visit_every_tab(widget).values())


def test_the_label_spreads_with_time(widget):
    widget.time = 5
    early = nodes(widget, "Flow graph").loc["Erythroid", "ring"]
    widget.time = 150
    assert nodes(widget, "Flow graph").loc["Erythroid", "ring"] > 10 * early
    with pytest.raises(qw.InputError):
        widget.time = 500


def test_edits_show_against_the_baseline_and_reset(widget):
    fitted, widget.tab, widget.ablated = widget.result, "What if", ["MEP"]
    shade = nodes(widget, "Edited graph")["shade"]
    assert (shade["Erythroid"], shade["GMP"]) == pytest.approx((0.25, 1))
    widget.rates = {**widget.rates, "GMP->Neutrophil": 0.0}
    assert "grows without limit" in widget.drawing().view.notes[0]
    assert widget.result is fitted
    widget.reset()
    np.testing.assert_array_equal(widget.scenario.values, fitted.model.values)


def test_an_edge_is_added_refitted_and_cut_and_the_code_repeats_it(widget):
    widget.tab, widget.source, widget.target = "What if", "HSC", "Megakaryocyte"
    widget.add_edge()
    widget.refit()
    assert ("HSC", "Megakaryocyte") in widget.result.model.graph.edges
    assert "moved AICc" in widget.drawing().view.notes[-1]
    exec(widget.code(), again := {"qw": qw})
    assert again["w"].result.identical(widget.result)
    widget.cut_edge()
    widget.refit()
    assert widget.result.chi2 == pytest.approx(hspc.example().chi2, abs=0.01)
    with pytest.raises(qw.InputError, match="no edge"):
        widget.cut_edge()


def test_the_buttons_refine_the_uncertainty(widget):
    widget.bootstrap()
    widget.profile()
    assert (len(widget.result.draws), widget.result.estimates.attrs["intervals"]) == (200, "profile likelihood")


def test_it_opens_on_labelled_counts_with_a_switch_and_compares_conditions():
    model = hspc.example_model()
    counts = hspc.simulate(model, [3, 7, 12, 27, 49, 76], rng=0).drop(columns="unlabelled")
    widget = qw.HspcWidget(counts, list(model.graph.edges), switch_times=[12], starts=1, tab="What if")
    assert [tab for tab, panels in visit_every_tab(widget).items() if not panels] == ["Compare", "Trajectory"]
    widget.other, widget.trajectory = model, hspc.example_trajectory()
    assert all(visit_every_tab(widget).values())
    widget.cut_edge()
    assert widget.scenario["HSC->MPP phase 1"] == widget.scenario["HSC->MPP phase 2"] == 0
    widget.other = hspc.fit(counts[counts["cluster"].isin(["HSC", "MPP"])], [("HSC", "MPP")])
    assert "same compartments" in widget.drawing(tab="Compare").view.notes[0]


def test_every_kind_of_result_opens():
    model = hspc.example_model()
    search = hspc.find_changes(model, hspc.simulate(model, [3, 7, 12], rng=0), most=1)
    for result, tab in ((model, "Flow"), (search, "Compare"), (hspc.example_trajectory(), "Trajectory")):
        widget = qw.show(result)
        assert widget.tab == tab
        assert visit_every_tab(widget)[tab]


def test_a_figure_saves_without_a_browser(widget, tmp_path):
    widget.save_figure(tmp_path / "graph.svg")
    assert "Megakaryocyte" in (tmp_path / "graph.svg").read_text()


def test_reset_undoes_a_refit_and_brings_the_profile_back(widget):
    widget.bootstrap()
    before = widget.result
    widget.update(tab="What if", source="HSC", target="Megakaryocyte")
    widget.add_edge()
    widget.refit()
    assert "does not hold" in widget.drawing().view.notes[-1]
    widget.reset()
    assert widget.result is before
    assert "HSC->Megakaryocyte" not in widget.rates


def test_an_edge_that_is_cut_and_added_keeps_its_rate(widget):
    widget.rates = {"HSC->MPP": 0.123}
    widget.cut_edge()
    widget.add_edge()
    assert widget.rates["HSC->MPP"] == 0.123


def test_what_would_be_ignored_is_refused(widget):
    with pytest.raises(qw.InputError, match="at least 0"):
        widget.rates = {"HSC->MPP": -1}  # on a tab that does not draw it
    widget.ablated = ["MEP"]
    with pytest.raises(qw.InputError, match="Untick"):
        widget.refit()


def test_an_overflow_is_not_drawn_as_a_recovery(widget):
    widget.update(tab="What if", rates={"proliferation MEP": 9.0})
    effects = widget.tables()["effects"].query("cluster == 'MEP'")["relative_size"]
    assert np.isfinite(effects).all()
    assert effects.is_monotonic_increasing
    assert nodes(widget, "Edited graph")["cells"].max() < 1e30
    assert "stop at day" in widget.drawing().view.notes[-1]
