"""The tree and the fate map, linked, in JupyterLab."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def views(lab):
    tree = lab.show("t, m = qw.PhylotimeWidget(), qw.IceFaseWidget(); qw.link(t, m); display(t, m)")
    return tree, lab.widget(1)


def picture(tree):
    return tree.root.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def test_controls_change_the_results(lab, views):
    tree, fate_map = views
    tree.type("total_time", 20)
    assert lab.value("t.result.total_time") == 20
    states = lab.value("m.result.states.sizes['state']")
    fate_map.type("cutoff", 2.5)
    assert lab.value("m.result.states.sizes['state']") < states
    assert fate_map.root.locator("tbody tr").count() == lab.value("m.result.states.sizes['state']")


def test_a_click_on_a_branch_selects_its_clade(lab, views):
    views[0].root.locator("canvas").click(position={"x": 150, "y": 200})
    lab.wait_for("t.selection")
    lab.run("tree = t.result.tree; top = tree.mrca(*tree.nodes_of([t.selection[0], t.selection[-1]]))")
    first, stop = lab.value("[ends[top] for ends in tree.leaf_ranges]")
    assert lab.value("m.selection") == lab.value("tree.leaf_names")[first:stop]
    assert stop - first > 1


def test_picking_a_state_lights_up_the_tree(lab, views):
    tree, fate_map = views
    before = picture(tree)
    fate_map.root.locator("tbody tr").nth(1).click()
    lab.wait_for("t.selection == [m.result.states['state'].values[1]]")
    assert picture(tree) != before


def test_search_zoom_and_pan(lab, views):
    tree = views[0]
    canvas = tree.root.locator("canvas")
    tree.control("search").get_by_role("textbox").fill(lab.value("t.result.tree.leaf_names[400]"))
    expect(canvas).to_have_attribute("data-rows", "386-416")
    canvas.press("ArrowDown")
    expect(canvas).to_have_attribute("data-rows", "392-422")
    tree.type("total_time", 8)
    expect(canvas).to_have_attribute("data-rows", "392-422")
    canvas.hover(position={"x": 800, "y": 200})
    expect(tree.root.locator(".qfm-tooltip")).to_contain_text("Allele")


def test_a_click_on_the_pair_matrix_picks_the_pair(lab, views):
    tree = views[0]
    tree.open_tab("Pairs")
    tree.figure("Pair times").locator(".qfm-plot").click(position={"x": 300, "y": 40})
    lab.wait_for("t.cell_a and t.cell_b")
    expect(tree.figure("Likelihood of one pair")).to_contain_text(lab.value("f'{t.cell_a} and {t.cell_b}'"))


def test_the_quick_tree_shows_first_and_the_refined_one_follows(lab):
    lab.run("run = qw.datasets.example('fatemap')")
    tree = lab.show("t = qw.PhylotimeWidget(run.barcodes, total_time=10); quick = t.state().result; t")
    assert lab.value("'support' in quick.nodes") is False
    expect(tree.figure("Cell tree and barcodes")).to_contain_text("support")
    assert lab.value("t.result.identical(qw.phylotime.infer(run.barcodes, total_time=10))")


def test_a_click_on_a_clone_opens_it(lab):
    lab.run("run = qw.fatemap.simulate(qw.fatemap.random(3, rng=0), cells_per_type=4, clones=2, rng=0)")
    clones = lab.show("t = qw.PhylotimeWidget(qw.phylotime.infer(run)); t")
    clones.figure("Clones").locator(".qfm-plot").click(position={"x": 100, "y": 100})
    lab.wait_for("t.open_clone == 'clone1'")
    expect(clones.root.locator("canvas")).to_have_attribute("data-rows", "0-12")
