"""What every widget does in JupyterLab: background work, errors, cancelling, reloading and memory."""

import json

import pytest
from browser.driver import PANEL
from playwright.sync_api import expect
from support import ROOT
from toy import REFUSED


@pytest.fixture
def toy(lab):
    lab.run(f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); from toy import Toy")
    return lab.show("w = Toy(); w")


def enter(view, value):
    box = view.control("slope").locator("input[type=number]")
    box.fill(str(value))
    box.press("Enter")


def summary(view):
    return view.root.locator(".qfm-summary")


def test_the_keyboard_moves_a_slider_and_zoom_and_selection_survive(lab, toy):
    toy.root.locator(".mark-symbol.role-mark path").nth(1).click()
    lab.wait_for("w.selection == ['b']")
    axis = toy.root.locator(".role-axis-label").first
    whole = axis.text_content()
    lab.page.mouse.wheel(0, -400)
    expect(axis).not_to_have_text(whole)
    zoomed = axis.text_content()
    toy.control("slope").get_by_role("slider").press("ArrowRight")
    expect(summary(toy)).to_have_text("slope 1.005")
    assert (axis.text_content(), lab.value("w.selection")) == (zoomed, ["b"])


def test_the_newest_change_wins(lab, toy):
    lab.run("w.seconds = 1.5")
    for value in (2, 2.5, 3):
        enter(toy, value)
    expect(summary(toy)).to_have_text("slope 3")
    assert lab.value("w.computed") == [3]


def test_long_work_shows_progress_and_can_be_cancelled(lab, toy):
    lab.run("w.seconds = 60")
    enter(toy, 2)
    expect(toy.root.get_by_role("status")).to_have_text("Sloping")
    toy.root.get_by_role("button", name="Cancel").click()
    toy.wait_until_idle()
    assert lab.value("[w.slope, w.result.slope, w.computed]") == [1, 1, []]


def test_an_error_appears_and_the_last_result_stays(lab, toy):
    enter(toy, REFUSED)
    expect(toy.control("slope").get_by_role("alert")).to_contain_text("That slope is refused.")
    expect(summary(toy)).to_have_text("slope 1")
    expect(toy.control("slope").locator("input[type=number]")).to_have_value("1")
    toy.type("slope", 2)
    expect(toy.root.get_by_role("alert")).to_be_hidden()


def test_a_typed_value_out_of_range_is_refused_in_the_widget(lab, toy):
    enter(toy, 99)
    expect(toy.root.get_by_role("alert")).to_contain_text("at most 5")
    assert lab.value("w.slope") == 1


def test_a_widget_closed_in_mid_run_stops_its_work(lab, toy):
    lab.run("w.seconds = 60")
    enter(toy, 2)
    expect(toy.root.get_by_role("status")).to_have_text("Sloping")
    lab.run("import threading; w.close()")
    lab.wait_for("all(thread.name != 'qfm-widget' for thread in threading.enumerate())")
    assert lab.value("w.computed") == []


def test_an_interrupted_kernel_leaves_the_widget_working(lab, toy):
    lab.start_cell("w.seconds = 60; print('began', flush=True); w.slope = 2")
    expect(lab.page.locator(".jp-OutputArea").last).to_contain_text("began")
    lab.page.wait_for_timeout(300)
    lab.page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(lab.page.locator(".jp-OutputArea").last).to_contain_text("KeyboardInterrupt")
    lab.run("w.seconds = 0")
    assert lab.value("[w.slope, w.result.slope]") == [1, 1]
    toy.type("slope", 3)
    expect(summary(toy)).to_have_text("slope 3")


def test_an_old_picture_is_marked_and_another_tab_opens_meanwhile(lab, toy):
    lab.run("w.seconds = 60")
    enter(toy, 2)
    expect(toy.root.get_by_text("Out of date")).to_be_visible()
    toy.open_tab("Table")
    toy.root.get_by_role("button", name="Cancel").click()
    expect(toy.root).to_have_attribute("data-picture", "current")
    assert lab.value("[w.slope, w.tab]") == [1, "Table"]


def test_an_interrupt_between_cells_stops_an_action(lab, toy):
    lab.show("w = Toy(); w.seconds = 60; w").control("check").get_by_role("button").click()
    expect(lab.widget(1).root.get_by_role("status")).to_have_text("Checking")
    lab.page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(lab.widget(1).root).to_contain_text("“Check” was stopped.")


def test_a_widget_says_when_its_kernel_has_gone(lab, toy):
    lab.page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
    lab.wait_for_kernel()
    lab.run("import qfm_widgets as qw")
    enter(toy, 2)
    expect(toy.root.get_by_role("alert")).to_contain_text("The kernel is not answering")
    lab.errors.clear()  # JupyterLab logs what it could not send


def test_progress_in_a_cell_leaves_no_red_output(lab, toy):
    lab.start_cell("w.seconds = 2; w.slope = 2")
    output = lab.page.locator(".jp-OutputArea").last
    expect(output).to_contain_text("Sloping…")
    expect(output).to_have_text("")
    assert not lab.page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count()


def test_a_widget_works_after_a_page_reload(lab, toy):
    toy.type("slope", 2)
    lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    lab.page.reload()
    lab.wait_for_kernel()
    expect(summary(lab.widget())).to_have_text("slope 2")
    lab.widget().type("slope", 3)
    assert lab.value("w.result.slope") == 3


def test_figures_and_tables_download(lab, toy):
    toy.root.get_by_text("Download", exact=True).click()
    for buttons, start in (
        (["SVG"], b"<svg"),
        (["PNG"], b"\x89PNG"),
        (["points.csv"], b"pick,name"),
        (["Report"], b"<!doctype html>"),
    ):
        with lab.page.expect_download() as download:
            for name in buttons:
                toy.root.get_by_role("button", name=name, exact=True).click()
        assert download.value.path().read_bytes().startswith(start)


def test_thirty_widgets_hold_the_bundle_once(lab, toy):
    # JupyterLab folds a cell's outputs after the fiftieth, and a widget's picture is an output too.
    lab.show("display(*[Toy() for _ in range(15)])")
    lab.show("display(*[Toy() for _ in range(14)])")
    lab.widget(29)
    state = lab.run("import ipywidgets, json; print(json.dumps(ipywidgets.Widget.get_manager_state()))")
    assert sum("digest" in model["state"] for model in json.loads(state)["state"].values()) == 1
    assert len(state) < 800_000


MOVES = """async ([range, count]) => {
    const root = range.closest(".qfm");
    for (let move = 0; move < count; move++) {
        const drawn = new Promise((done) => {
            const observer = new MutationObserver(() => done(observer.disconnect()));
            observer.observe(root, { attributeFilter: ["data-drawn"] });
        });
        range.value = (range.valueAsNumber % 700) + 1;
        range.dispatchEvent(new Event("input"));
        await drawn;
    }
}"""


def test_a_thousand_slider_moves_grow_neither_the_kernel_nor_the_page(lab, toy):
    handle = toy.control("slope").get_by_role("slider").element_handle()
    devtools = lab.page.context.new_cdp_session(lab.page)

    def after(moves):
        lab.page.evaluate(MOVES, [handle, moves])
        devtools.send("HeapProfiler.collectGarbage")
        blocks = lab.run("import gc; w.computed.clear(); gc.collect(); print(sys.getallocatedblocks())")
        return int(blocks), devtools.send("Runtime.getHeapUsage")["usedSize"]

    (blocks, heap), (later_blocks, later_heap) = after(100), after(1000)
    assert later_blocks - blocks < 2000
    assert later_heap - heap < 2_000_000
