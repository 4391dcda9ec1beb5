from playwright.sync_api import expect


def test_sliders_the_cursor_a_click_and_the_fit_button(lab):
    view = lab.show("w = qw.MemoryWidget(); w")
    view.type("lam", 0.1)
    assert lab.value("w.result.model.lam") == 0.1
    scatter = view.figure("Cell against cell").locator(".mark-symbol.role-mark path").last
    before = scatter.get_attribute("transform")
    view.control("cursor").get_by_role("slider").fill("3")
    expect(scatter).not_to_have_attribute("transform", before)
    scatter.click()
    lab.wait_for("w.selection == ['50']")
    view.control("fit").get_by_role("button").click()
    lab.wait_for("w.lam == w.result.fitted.lam")
