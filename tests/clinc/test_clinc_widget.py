import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets import clinc


@pytest.fixture
def widget():
    return qw.ClincWidget()


def lit_by(widget, name):
    related = widget.drawing(selection=[name]).view.related
    return set(related["also"][related["name"] == name])


def test_the_slider_reuses_the_moments(widget):
    before = widget.result
    widget.fdr = 1e-40
    assert widget.result.moments is before.moments
    assert widget.result.simulated
    assert widget.result.triples["violated"].sum() < before.triples["violated"].sum()
    assert widget.code() == "w = qw.ClincWidget(fdr=1e-40)"


def test_types_go_off_and_on(widget):
    everything = widget.include
    widget.include = [name for name in everything if name != "Neu"]
    assert widget.result.transitions.sizes["transition"] == 0
    with pytest.raises(qw.InputError, match="at least three"):
        widget.include = ["B", "NK"]
    widget.include = everything
    assert widget.result.transitions["target"].item() == "Neu"


def test_selections_light_up_the_other_panels(widget):
    triples = widget.panels["Triples"].tables["triples"]
    explained = set(triples["pick"][triples["status"] == "explained violation"])
    assert lit_by(widget, "Baso+Eos -> Neu") == explained | {"Baso+Eos", "Neu", "Baso & Neu", "Eos & Neu"}
    assert lit_by(widget, "Mono, Neu | Eos") == {"Mono", "Neu", "Eos", "Eos & Mono", "Eos & Neu", "Baso+Eos -> Neu"}
    assert any("|" in name for name in lit_by(widget, "NK -> Ery"))


def test_the_joins_step_through(widget):
    widget.tab = "Joining"
    for step in range(1, 9):
        widget.step = step
        cells = widget.panels["Groups"].tables["cells"]
        assert cells["a"].nunique() == 10 - widget.step
        np.testing.assert_allclose(cells["value"][cells["marked"]], [cells["value"].max()] * 2)


def test_a_simulated_transition_leaves_its_fingerprint(widget):
    before = widget.result
    widget.tab, widget.source = "Simulate", "B+NK"
    widget.target = "Meg"
    change = widget.panels["Fingerprint"].tables["cells"].set_index(["a", "b"])["value"]
    assert change["Meg", "B"] > 0 > change["Meg", "Ery"]
    assert change["Neu", "Mono"] == 0
    assert "B+NK -> Meg" in set(widget.panels["Inferred from the simulated clones"].tables["arrows"]["pick"])
    assert widget.result is before
    recovered = widget.panels["Recovered"].tables["rows"].set_index("What")["Inferred"]
    assert recovered["B+NK → Meg"].startswith("found")


def test_the_button_adds_how_often_a_transition_recurs():
    widget = qw.ClincWidget(clinc.simulate(clinc.EXAMPLE, 2000, rng=0), method="symmetry")
    widget.reanalyse()
    assert "Recurs" in widget.panels["Transitions"].tables["rows"]


@pytest.mark.parametrize("names", [["CD4+ T", "a.b['c']", "</script>"], [f"T{n}" for n in range(7)]])
def test_every_figure_saves(names, tmp_path):
    counts = clinc.simulate(clinc.Process(clinc.random_tree(len(names), rng=0)), 600, rng=0).set_axis(names, axis=1)
    widget = qw.ClincWidget(counts, method="fit")
    for tab in widget.tabs:
        widget.tab = tab
        for title, panel in widget.panels.items():
            if panel.kind != "table":
                widget.save_figure(tmp_path / "figure.svg", title)
                assert "<text" in (tmp_path / "figure.svg").read_text()
