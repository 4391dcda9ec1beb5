def test_the_slider_changes_the_calls_and_a_click_picks_a_transition(lab):
    view = lab.show("w = qw.ClincWidget(); w")
    before = lab.value("int(w.result.triples.violated.sum())")
    view.figure("Transitions").get_by_text("Baso+Eos → Neu").click()
    lab.wait_for("w.selection == ['Baso+Eos -> Neu']")
    view.type("fdr", 0.3)
    lab.wait_for(f"w.result.triples.violated.sum() > {before}")
    view.figure("Hierarchy").get_by_text("NK", exact=True).click()
    lab.wait_for("w.selection == ['NK']")
