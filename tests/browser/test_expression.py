"""Genes on the tree, in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

TREE = "Cell tree and barcodes"
SETUP = """
import anndata, numpy as np
result = qw.datasets.example("phylotime")
adata = anndata.AnnData(qw.memory.simulate_expression(result.tree, [4] * 30, rng=0).astype(float))
adata.obsm["spatial"] = np.column_stack([np.arange(adata.n_obs) % 2, np.linspace(0, 1, adata.n_obs)])
t = qw.PhylotimeWidget(result, expression=adata)
m = qw.show(qw.memory.fit_tree(result.tree, adata))
qw.link(t, m)
display(t, m)
"""


@pytest.fixture
def tree(lab):
    return lab.show(SETUP)


def test_a_gene_is_found_by_name_or_by_a_click_in_the_ranking(lab, tree):
    box = tree.control("colour_by").locator("input")
    box.fill("ne2")
    expect(tree.control("colour_by").locator("option").first).to_have_attribute("value", "gene2")
    box.fill("gene21")
    box.press("Enter")
    lab.wait_for("t.colour_by == 'gene21'")
    lab.widget(1).figure("Genes").locator(".qfm-plot").click(position={"x": 300, "y": 48})
    lab.wait_for("t.colour_by == m.result.ranked().index[2]")
    tree.figure(TREE).locator("canvas").hover(position={"x": 60, "y": 200})
    expect(tree.root.locator(".qfm-tooltip")).to_contain_text("Mean gene")
    assert not lab.errors


def test_a_lasso_and_a_click_in_the_circle_select_cells(lab, tree):
    embedding = tree.figure("Embedding").locator("canvas")
    embedding.scroll_into_view_if_needed()
    box = embedding.bounding_box()
    lab.page.mouse.move(box["x"] + 2, box["y"] + 2)
    lab.page.mouse.down()
    for x, y in [(80, 2), (80, box["height"]), (2, box["height"])]:
        lab.page.mouse.move(box["x"] + x, box["y"] + y, steps=3)
    lab.page.mouse.up()
    lab.wait_for("t.selection == list(adata.obs_names[::2])")
    expect(tree.figure("Markers")).to_be_visible()

    with tree.redrawn():
        tree.control("circular").locator("input").check()
    before = embedding.evaluate("canvas => canvas.toDataURL()")
    circle = tree.figure(TREE).locator("canvas")
    circle.click(position={"x": circle.bounding_box()["width"] / 2 + 60, "y": 290})
    lab.wait_for("1 < len(t.selection) < adata.n_obs / 2 and t.selection[0] in adata.obs_names[: adata.n_obs // 3]")
    assert embedding.evaluate("canvas => canvas.toDataURL()") != before
    with tree.redrawn():
        tree.control("collapse").locator("button").click()
    lab.wait_for("len(t.collapsed) == 1")
    assert not lab.errors


def test_the_button_and_python_save_the_same_picture(lab, tree, tmp_path):
    lab.run("t.update(colour_by='gene1', selection=result.tree.leaf_names[380:420])")
    lab.run("t.collapsed = [result.tree.leaf_names[[300, 303]]]")
    expect(tree.control("expand")).to_be_visible()
    canvas = tree.figure(TREE).locator("canvas")
    for _ in range(3):
        canvas.press("+")
    lab.wait_for("t.zoom[1] - t.zoom[0] < 0.25")
    canvas.hover(position={"x": 200, "y": 200})
    with lab.page.expect_download() as download:
        tree.figure(TREE).get_by_role("button", name="SVG").dispatch_event("click")
    lab.run(f"t.save_figure({str(tmp_path / 'tree.svg')!r}, width={round(canvas.bounding_box()['width'])})")
    drawn = [re.sub(r'"data:[^"]*"', "", path.read_text()) for path in (download.value.path(), tmp_path / "tree.svg")]
    words = [re.sub(r"[\d.]+", "", svg) for svg in drawn]
    numbers = [list(map(float, re.findall(r"\d+\.?\d*", svg))) for svg in drawn]
    assert words[0] == words[1]
    assert numbers[0] == pytest.approx(numbers[1], abs=0.02)
