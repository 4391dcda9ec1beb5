"""Reports, opened from disk with every request blocked."""

import pytest
from browser import driver
from playwright.sync_api import expect
from support import ROOT, WORDS, require
from toy import Toy

import qfm_widgets as qw
from qfm_widgets.cli import main

HOSTILE = "</script><img src=x onerror=window.hacked=1>'\"\\"


@pytest.fixture
def opened(chromium):
    tab = driver.Tab(chromium)

    def open_report(path):
        tab.page.goto(path.as_uri())
        return tab

    yield open_report
    assert (tab.errors, tab.blocked) == ([], [])
    tab.page.close()


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    assert main(["report", "-o", str(path)]) == 0
    return path


def drawn(view):
    plots = view.root.locator(".qfm-plot")
    return plots.evaluate_all("plots => plots.map(p => p.querySelector('canvas')?.toDataURL() ?? p.innerHTML)")


def test_all_seven_widgets_draw_and_respond(opened, examples):
    assert examples.stat().st_size < 3_000_000
    tab = opened(examples)
    for index, word in enumerate(WORDS):
        view, moved = tab.widget(index), False
        for name in view.tabs():
            view.open_tab(name)
            assert all(len(plot) > 100 for plot in drawn(view)), (word, name)
            slider = view.root.locator(".qfm-slider-control:enabled input[type=range]")
            if slider.count() and not moved:
                before, last = drawn(view), slider.first.get_attribute("max")
                with view.redrawn():
                    slider.first.fill("0" if slider.first.input_value() == last else last)
                moved = drawn(view) != before
        assert moved, word


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_no_serious_fault(opened, examples, scheme):
    axe = ROOT / "js/node_modules/axe-core/axe.min.js"
    require(axe.exists(), "axe-core (run `npm ci` in js/)")
    tab = opened(examples)
    tab.page.emulate_media(color_scheme=scheme)
    tab.widget(len(WORDS) - 1)
    tab.page.add_script_tag(path=axe)
    faults = tab.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    assert [(f["id"], f["nodes"][0]["html"]) for f in faults if f["impact"] in ("serious", "critical")] == []


def test_selection_is_linked_and_other_controls_are_off(opened, tmp_path):
    plot, table = Toy(), Toy(tab="Table")
    qw.link(plot, table)
    tab = opened(qw.report(["# Two views", plot, table], tmp_path / "report.html"))
    point = tab.widget(0).root.locator(".mark-symbol.role-mark path").nth(1)
    point.click()
    expect(tab.widget(1).root.locator(".qfm-picked")).to_contain_text("b")
    expect(tab.widget(0).root.locator(".qfm-tooltip")).to_contain_text("b")
    expect(tab.widget(0).root.get_by_role("checkbox")).to_be_disabled()


def test_a_linked_fate_map_follows_its_trees_slider(opened, examples):
    tab = opened(examples)
    tree, fate_map = (tab.widget(WORDS.index(word)) for word in ("phylotime", "icefase"))
    before = fate_map.figure("States").inner_text()
    with fate_map.redrawn():
        tree.control("total_time").get_by_role("slider").fill("0")
    assert fate_map.figure("States").inner_text() != before


def test_hostile_names_stay_text(opened, tmp_path):
    run = qw.fatemap.simulate(qw.fatemap.random(4, rng=0), cells_per_type=10, rng=0)
    names = [f"{HOSTILE}{cell}" for cell in run.barcodes["cell"].values]
    types = {name: f"{HOSTILE}{kind}" for name, kind in zip(names, run.types.values, strict=True)}
    tree = qw.phylotime.infer(
        run.barcodes.assign_coords(cell=names), cells={"cell": names, "type": list(types.values())}
    )
    items = [HOSTILE, tree, qw.icefase.infer(tree), Toy([HOSTILE])]
    tab = opened(qw.report(items, tmp_path / "report.html", title=HOSTILE))
    for view in map(tab.widget, range(3)):
        for name in view.tabs():
            view.open_tab(name)
            view.root.locator(".qfm-plot").first.hover()
    assert tab.page.title() == HOSTILE
    expect(tab.widget(1).control("include")).to_contain_text(HOSTILE)
    assert tab.page.evaluate("[window.hacked, document.images.length]") == [None, 0]
