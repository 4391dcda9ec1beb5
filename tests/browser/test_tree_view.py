"""Zoom and selection in the cell tree follow the cells, whatever rows they move to."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def tree(lab):
    lab.run("run = qw.fatemap.simulate(qw.fatemap.random(4, rng=0), cells_per_type=50, dropout=0.2, rng=0)")
    return lab.show("t = qw.PhylotimeWidget(run.barcodes, total_time=10, method='paper'); t")


def rows(tree):
    return range(*map(int, tree.root.locator("canvas").get_attribute("data-rows").split("-")))


def test_a_filter_keeps_the_zoom_on_the_same_cells(lab, tree):
    canvas = tree.root.locator("canvas")
    for key in ("+", "+", "+", "+", "ArrowDown", "ArrowDown"):
        canvas.press(key)
    lab.page.wait_for_timeout(100)
    before = rows(tree)
    shown = set(lab.value("t.result.tree.leaf_names")[before.start : before.stop])
    tree.type("max_cell_missing", 0.2)
    after = rows(tree)
    assert len(after) == pytest.approx(len(before), abs=1)
    assert lab.value("t.result.tree.leaf_names")[after[len(after) // 2]] in shown


def test_a_double_click_keeps_the_selection_and_the_wheel_needs_no_click(lab, tree):
    lab.run("t.selection = chosen = list(t.result.tree.leaf_names[:5])")
    canvas = tree.root.locator("canvas")
    canvas.hover(position={"x": 300, "y": 200})
    lab.page.wait_for_timeout(500)
    lab.page.mouse.wheel(0, -300)
    expect(canvas).not_to_have_attribute("data-rows", "0-200")
    canvas.dblclick(position={"x": 300, "y": 200})
    expect(canvas).to_have_attribute("data-rows", "0-200")
    lab.page.wait_for_timeout(400)
    assert lab.value("t.selection == chosen")


def test_a_search_without_a_match_says_so_and_relative_time_comes_back(lab, tree):
    tree.control("search").get_by_role("textbox").fill("no such cell")
    expect(tree.root).to_contain_text("No cell in the tree has that name.")
    tree.type("total_time", "")
    assert lab.value("[t.total_time, t.result.total_time]") == [None, 1]
