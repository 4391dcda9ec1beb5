from playwright.sync_api import expect


def test_dragging_a_state_moves_it_and_undo_brings_it_back(lab):
    view = lab.show("w = qw.FateMapWidget(cells_per_type=30); w")
    time = "w.result.truth['commitment_time'].sel(state='Endoderm').item()"
    label = view.figure("True fate map").get_by_text("Endoderm", exact=True).last
    label.hover()
    box, mouse = label.bounding_box(), lab.page.mouse
    mouse.down()
    mouse.move(box["x"] + box["width"] + 110, box["y"], steps=5)
    mouse.up()
    lab.wait_for(f"{time} > 7.5 and w.editing == 'Endoderm'")
    view.type("doubling_time", 0.45)
    lab.wait_for("w.result.fate_map.doubling_time[w.fate_map.node('Endoderm')] == 0.45")
    for condition in ("w.doubling_time == 0.52", f"{time} < 6.5"):
        view.control("undo").get_by_role("button").click()
        lab.wait_for(condition)


def test_a_click_picks_a_type_to_split_and_the_plan_is_drawn(lab):
    view = lab.show("w = qw.FateMapWidget(cells_per_type=12, repeats=1); w")
    view.figure("True fate map").get_by_text("Blood", exact=True).click()
    lab.wait_for("w.editing == 'Blood'")
    view.control("split").get_by_role("button").click()
    expect(view.figure("Recovered fate map")).to_contain_text("Blood 2")
    view.open_tab("Plan")
    view.control("plan").get_by_role("button").click()
    expect(view.figure("States found")).to_contain_text("Cells sequenced")
    lab.wait_for("w.result.plan is not None and w.result.plan.attrs['finished'] == 1")
