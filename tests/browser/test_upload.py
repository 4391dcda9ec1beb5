"""The upload form, with real files through the browser's file chooser."""

from playwright.sync_api import expect

BARCODES = "s1;s2;s3;<img src=x>\n1;1;0;a\n1;2;0;b\n2;0;1;c\n2;0;2;d\n"


def test_a_file_is_previewed_and_analysed_with_the_chosen_column(lab, tmp_path):
    (path := tmp_path / "mine.csv").write_text(BARCODES)
    page = lab.page
    lab.start_cell("form = qw.UploadForm(); form")
    page.get_by_role("button", name="Analyse").click()
    expect(page.get_by_role("alert").filter(has_text="Barcodes is needed")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Barcodes").click()
    chooser.value.set_files(path)
    expect(page.get_by_role("columnheader", name="<img src=x>")).to_be_visible()
    page.get_by_label("Cell", exact=True).select_option(label="<img src=x>")
    page.get_by_label("Total time", exact=True).fill("2,5")
    lab.wait_for("form.options['total_time'].value")
    page.get_by_role("button", name="Analyse").click()
    lab.widget()
    assert lab.value("[sorted(form.widget.result.tree.leaf_names), form.widget.result.total_time]") == [[*"abcd"], 2.5]
