from playwright.sync_api import expect


def test_a_rate_moves_the_fit_and_a_click_picks_an_organoid(lab):
    view = lab.show("w = qw.SanWidget(); w")
    best = lab.value("w.result.log_likelihood")
    view.type("rates", 0.5)
    lab.wait_for("w.result.model.rate('S->SS 6-11') == 0.5")
    assert lab.value("w.result.log_likelihood") < best - 10
    view.open_tab("Power law")
    view.figure("Organoids").get_by_text("day11-2").click()
    lab.wait_for("w.selection == ['day11-2']")


def test_the_fit_button_draws_the_posterior(lab):
    view = lab.show("w = qw.SanWidget(tab='Posterior', free=['S->A 11-40', 'A->AN 11-40'], method='paper'); w")
    view.control("fit").get_by_role("button").click()
    expect(view.figure("Pairs of rates")).to_be_visible()
    expect(view.figure("Rates")).to_contain_text("Net growth, days 11–40")
    assert lab.value("w.result.converged")
