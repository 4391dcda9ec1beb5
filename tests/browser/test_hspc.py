from playwright.sync_api import expect


def test_the_day_moves_the_graph_and_a_click_picks_the_time_course(lab):
    view = lab.show("w = qw.HspcWidget(); w")
    view.type("time", 100)
    expect(view.figure("Flow graph")).to_contain_text("Day 100.")
    view.figure("Flow graph").locator(".mark-text.role-mark text", has_text="Erythroid").last.click()
    lab.wait_for("w.selection == ['Erythroid']")
    expect(view.figure("Time course")).to_contain_text("Erythroid")


def test_an_added_edge_is_refitted(lab):
    view = lab.show("w = qw.HspcWidget(tab='What if'); w")
    view.control("target").locator("select").select_option("Megakaryocyte")
    lab.wait_for("w.target == 'Megakaryocyte'")
    view.control("add_edge").get_by_role("button").click()
    expect(view.control("rates")).to_contain_text("HSC → Megakaryocyte")
    view.control("refit").get_by_role("button").click()
    lab.wait_for("w.result.edges.sizes['edge'] == 10")
    expect(view.root).to_contain_text("The refit moved AICc")
