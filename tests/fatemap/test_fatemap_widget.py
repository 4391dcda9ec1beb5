import pytest

import qfm_widgets as qw


@pytest.fixture
def w():
    return qw.FateMapWidget(cells_per_type=15, sites=20)


def true(w, state, name="commitment_time"):
    return w.result.truth[name].sel(state=state).item()


def test_the_sliders_edit_the_selected_state_and_undo_goes_back(w):
    first = w.fate_map
    w.selection = ["Endoderm"]
    assert (w.editing, w.commitment_time, w.share) == ("Endoderm", 6.3, 0.4)
    w.commitment_time = 8
    w.share = 0.7
    assert true(w, "Endoderm") > 7.5
    assert true(w, "Mesoderm", "bias") == pytest.approx(0.3, abs=0.02)
    w.undo()
    assert (w.commitment_time, w.share) == (8, 0.4)
    w.undo()
    assert w.result.fate_map is first
    with pytest.raises(qw.InputError, match="nothing to undo"):
        w.undo()


def test_an_impossible_edit_changes_nothing(w):
    w.editing = "Endoderm"
    before = w.result
    with pytest.raises(qw.InputError, match="'Endoderm' commits at 4.3"):
        w.commitment_time = 4.3
    assert (w.result, w.commitment_time) == (before, 6.3)


def test_a_drag_stops_where_it_must_and_is_undone_whole(w):
    first = w.fate_map
    for step, x in enumerate([7, 9, 1]):
        w._on_message(w, {"type": "drag", "name": "Endoderm", "x": x, "y": 0, "begins": not step}, [])
    assert true(w, "Endoderm") == pytest.approx(4.7)
    w.undo()
    assert w.fate_map is first


def test_split_and_remove(w):
    w.editing = "Blood"
    w.split()
    assert {"Blood 1", "Blood 2"} <= set(w.result.recovered.topology.leaf_names)
    w.remove()
    assert len(w.result.fate_map.types) == 7
    assert w.editing == "Epiblast"


def test_the_code_reproduces_the_state(w):
    w.editing = "Gut"
    w.death = 0.2
    w.editing = "Blood"
    w.split()
    w.remove()
    w.undo()
    w.dropout = 0.1
    scope = {"qw": qw}
    exec(w.code(), scope)
    assert scope["w"].result.barcodes.identical(w.result.barcodes)


def test_the_plan_is_drawn_judged_again_and_saved(w, tmp_path):
    w.tab, w.method, w.repeats = "Plan", "true tree", 1
    w.plan()
    assert w.result.plan["clades"].notnull().any("repeat").sum() >= 12
    w.target = 0
    assert w.result.plan["best"].any()
    assert w.drawing().view.summary == w.result.plan.attrs["advice"]
    qw.save(w.result, tmp_path / "trial.nc")
    again = qw.show(qw.load(tmp_path / "trial.nc"), tab="Plan")
    assert (again.target, again.repeats) == (0, 1)
    assert "States found" in again.panels
    w.dropout = 0.1
    assert w.result.plan is None
    w.dropout = 0
    assert w.result.plan.identical(again.result.plan)


@pytest.mark.parametrize("data", ["((A:5,B:5):2,C:7):2;", qw.fatemap.read("((A:5,B:5):2,C:7):2;")])
def test_it_opens_on_a_map_with_the_options_of_the_simulation(data):
    w = qw.FateMapWidget(data, cells_per_type={"A": 20, "B": 10, "C": 5}, rates=[0.2] * 9, silencing=0.1, rng=4)
    w.dropout = 0.3
    assert w.result.barcodes.shape == (35, 9)
    assert {-2, -1} <= set(w.result.barcodes.values.ravel())
    for tab in w.tabs:
        w.tab = tab
        assert all(panel.chart().to_dict() for panel in w.panels.values() if panel.kind == "chart")


def test_its_data_feed_the_other_two_widgets(w):
    tree, fates = w.analysis().children
    assert (tree.result.tree.n_leaves, fates.result.topology.n_leaves, tree.peers) == (120, 8, [fates])


def test_a_published_recorder_brings_its_sites_and_dropout(w):
    w.speed = "tls"
    assert (w.sites, w.dropout, w.result.barcodes.sizes["site"]) == (30, 0.25, 30)
