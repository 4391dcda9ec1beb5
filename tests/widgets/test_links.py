"""A fate map follows the tree that it was opened on."""

import numpy as np
import pytest
from widgets.stand_in import Browser
from widgets.test_report import recorded

import qfm_widgets as qw
from qfm_widgets.cli import report


@pytest.fixture(scope="module")
def run():
    return qw.fatemap.simulate("((A:3,B:3):3,C:6):3;", cells_per_type=20, sites=20, dropout=0.2, rng=0)


@pytest.fixture
def pair(run):
    tree = qw.PhylotimeWidget(run.barcodes, cells=run.types, total_time=8, method="paper")
    fate_map = qw.IceFaseWidget(tree.result)
    qw.link(tree, fate_map)
    return tree, fate_map


def cautions(widget):
    return [note["text"] for note in widget.drawing().message["notes"] if "another tree" in note["text"]]


def test_the_map_follows_the_time_and_the_filters_and_keeps_its_own_settings(pair):
    tree, fate_map = pair
    fate_map.method = "paper"
    for change in ({"total_time": 20}, {"max_cell_missing": 0.2}, {"max_cell_missing": 1}):
        tree.update(**change)
        expected = qw.icefase.infer(tree.result, method="paper")
        np.testing.assert_allclose(fate_map.result.states["commitment_time"], expected.states["commitment_time"])
        assert fate_map.result.trees[0].n_leaves == tree.result.tree.n_leaves
        assert not cautions(fate_map)
    exec(fate_map.code(), scope := {"qw": qw, "upstream": tree.result})
    assert scope["w"].result.states.identical(fate_map.result.states)


def test_the_map_is_out_of_date_from_the_moment_that_the_tree_is(pair):
    tree = Browser(pair[0])
    fate_map = Browser(pair[1], tree.kernel)
    tree.set(total_time=20)
    assert fate_map.status["picture"] == "outdated"
    tree.kernel.finish()
    assert (tree.status["picture"], fate_map.status["picture"]) == ("current", "outdated")
    tree.kernel.finish_all()
    assert fate_map.status["picture"] == "current"
    assert fate_map.widget.result.topology.sampling_time == 20


def test_a_map_of_another_tree_says_so(run, pair):
    of_the_true_tree = qw.IceFaseWidget(run)
    qw.link(pair[0], of_the_true_tree)
    assert cautions(of_the_true_tree)


def test_the_pair_from_a_simulated_experiment_is_linked(run):
    tree, fate_map = qw.FateMapWidget(run).analysis().children
    tree.total_time = 20
    assert fate_map.result.topology.sampling_time == pytest.approx(tree.result.tree.sampling_time)


def test_a_report_from_the_command_line_links_a_tree_and_its_map(pair, tmp_path):
    files = [str(tmp_path / name) for name in ("tree.nc", "map.nc")]
    for widget, file in zip(pair, files, strict=True):
        qw.save(widget.result, file)
    report.run("report", [*files, "-o", str(tmp_path / "report.html")])
    tree, fate_map = recorded(tmp_path / "report.html")
    assert tree["group"] == fate_map["group"]
    stops = {frame["value"] for frame in tree["frames"]} - {8}
    assert {frame["value"] for frame in fate_map["leader"]["frames"]} == stops
