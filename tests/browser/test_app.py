"""`qfm-widgets app`: from uploads to a downloaded report, with no code."""

import json
import secrets
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest
from browser import driver
from playwright.sync_api import expect

import qfm_widgets as qw
from qfm_widgets._registry import ANALYSES

MAP = "state,parent,commitment_time\nStem,,3\nP,Stem,5\nA,P,9\nB,P,9\nC,Stem,9\n"


@pytest.fixture(scope="module")
def app(chromium, tmp_path_factory):
    """The page, and the server's address without its token."""
    port, token = driver.free_port(), secrets.token_hex(16)
    command = ["qfm_widgets", "app", "--no-browser", f"--port={port}", f"--IdentityProvider.token={token}"]
    with driver.serving(command, tmp_path_factory.mktemp("app"), port) as origin:
        tab = driver.Tab(chromium, origin)
        tab.page.goto(f"{origin}/?token={token}")
        yield App(tab, origin)
        tab.page.close()


class App:
    def __init__(self, tab, origin):
        self.tab, self.page, self.origin = tab, tab.page, origin

    def choose(self, word, first_file):
        self.page.get_by_label("Analysis", exact=True).select_option(label=ANALYSES[word].title)
        expect(self.button(first_file)).to_be_visible()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def upload(self, label, path):
        with self.page.expect_file_chooser() as chooser:
            self.button(label).click()
        chooser.value.set_files(path)
        expect(self.page.get_by_text(path.name, exact=True)).to_be_visible()

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)
        self.page.keyboard.press("Enter")

    @property
    def receipt(self):
        return self.page.locator(".qfm-preview")

    def download(self, name, index=0):
        root = self.tab.widget(index).root
        if not root.locator(".qfm-downloads[open]").count():
            root.get_by_text("Download", exact=True).click()
        with self.page.expect_download() as download:
            root.get_by_role("button", name=name, exact=True).click()
        return download.value.path()

    def analyse(self):
        """The result, as it comes back from the download menu, after the report has come too."""
        self.button("Analyse").click()
        self.tab.widget().wait_until_idle()
        assert 'class="qfm-place"' in self.download("Report").read_text()
        return qw.load(self.download("Saved result")).result


def written(folder, name, table):
    table.to_csv(folder / name, index=False)
    return folder / name


def test_the_app_needs_its_token(app):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(f"{app.origin}/api/kernels", json.dumps({}).encode()))


def test_a_fate_map_without_doubling_times_is_mended_on_the_page(app, tmp_path):
    app.choose("fatemap", "Fate map")
    (tmp_path / "map.csv").write_text(MAP)
    app.upload("Fate map", tmp_path / "map.csv")
    expect(app.page.get_by_role("alert").filter(has_text="doubling")).not_to_contain_text("=")
    app.fill("Doubling time (days)", "0,6")
    expect(app.receipt).to_contain_text("3 types")
    assert app.analyse().fate_map.doubling_time.tolist() == [0.6] * 5


def test_barcodes_go_to_a_tree_and_on_to_a_fate_map(app, tmp_path):
    run = qw.fatemap.simulate("((A:4,B:4):2,C:6):3;", cells_per_type=30, sites=30, rng=0)
    app.choose("phylotime", "Barcodes")
    app.button("Analyse").click()
    expect(app.page.get_by_role("alert").filter(has_text="“Barcodes” is needed")).to_be_visible()
    app.upload("Barcodes", written(tmp_path, "barcodes.csv", run.tables()["barcodes"]))
    types = run.tables()["types"].rename(columns={"type": "<img src=x>"}).assign(batch="one")
    app.upload("Cells (optional)", written(tmp_path, "cells.csv", types))
    app.page.get_by_label("Type", exact=True).select_option(label="<img src=x>")
    app.fill("Total time (days)", "8.5")
    assert app.analyse().total_time == 8.5
    assert qw.Tree.from_newick(app.download("Newick").read_text()).n_leaves == 90
    app.button("Go on to a fate map").click()
    expect(app.tab.widget(1).root.locator(".qfm-summary")).to_contain_text("3 types")
    assert app.download("Report", 1).read_text().count('class="qfm-place"') == 2

    app.choose("clinc", "Counts")
    app.choose("phylotime", "Barcodes")
    expect(app.page.locator(".qfm")).to_have_count(2)
    app.button("Remove").last.click()
    expect(app.page.get_by_text("from earlier files")).to_be_visible()


def test_a_tree_and_its_types(app, tmp_path):
    run = qw.fatemap.simulate("((A:4,B:4):2,C:6):3;", sites=0, rng=0)
    (tmp_path / "tree.nwk").write_text(run.tree.to_newick())
    app.choose("icefase", "Tree")
    app.upload("Tree", tmp_path / "tree.nwk")
    app.upload("Types (optional)", written(tmp_path, "types.csv", run.tables()["types"]))
    assert app.analyse().states["fates"].values.tolist() == ["A+B+C", "A+B"]


def test_a_file_of_50_megabytes_arrives_whole_and_a_larger_one_is_refused_at_once(app, tmp_path):
    counts = qw.clinc.simulate(qw.clinc.Process("((A,B),(C,D));"), 2000, rng=0)
    cells = counts.stack().loc[lambda cells: cells > 0].rename_axis(["clone", "type"]).reset_index(name="count")
    path = written(
        tmp_path,
        "cells.csv",
        cells.assign(clone=lambda rows: "c" + rows["clone"].astype(str), remarks="x " * (26_000_000 // len(cells))),
    )
    assert path.stat().st_size > 50_000_000
    app.choose("clinc", "Counts")
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(1_100_000_000)
    with app.page.expect_file_chooser() as chooser:
        app.button("Counts").click()
    chooser.value.set_files(tmp_path / "huge.csv")
    expect(app.page.get_by_role("alert").filter(has_text="the limit is 1,000 MB")).to_be_visible()
    app.upload("Counts", path)
    expect(app.receipt).to_contain_text(f"{len(cells):,} rows")
    assert qw.tree.robinson_foulds(app.analyse().tree, "((A,B),(C,D));") == 0


def test_lineage_sizes(app, tmp_path):
    reads, sizes, _ = qw.san.simulate_experiment(qw.san.paper_model(), [6], replicates=1, rng=0)
    app.choose("san", "Lineage reads")
    app.upload("Lineage reads", written(tmp_path, "reads.csv", reads))
    app.upload(
        "Organoid sizes (optional)", written(tmp_path, "sizes.csv", sizes.rename(columns={"day": "Grown (days)"}))
    )
    app.page.get_by_label("Day", exact=True).last.select_option(label="Grown (days)")
    expect(app.receipt).to_contain_text("sizes.csv")
    assert app.analyse().model.founders > 0


def test_a_chosen_time_column_keeps_its_unit(app, tmp_path):
    model = qw.hspc.example_model()
    counts = qw.hspc.simulate(model, [3, 14, 56], rng=0)
    app.choose("hspc", "Counts")
    in_hours = counts.assign(time=24 * counts["time"]).rename(columns={"time": "Tag (h)"})
    app.upload("Counts", written(tmp_path, "counts.csv", in_hours))
    app.page.get_by_label("Time", exact=True).select_option(label="Tag (h)")
    app.upload("Edges", written(tmp_path, "edges.csv", pd.DataFrame(model.graph.edges, columns=["source", "target"])))
    expect(app.receipt).to_contain_text("Tag (h)")
    assert np.unique(app.analyse().counts["time"]).tolist() == [3, 14, 56]


def test_a_sheet_of_traces_with_no_header(app, tmp_path):
    traces = qw.memory.read(qw.memory.simulate(qw.memory.Model(), 12, frame_interval=0.5, rng=0))
    pd.DataFrame(traces.values.to_numpy().reshape(24, -1).T).to_csv(tmp_path / "sheet.csv", index=False, header=False)
    app.choose("memory", "Traces")
    app.fill("Frame interval (h)", "0.5")
    app.fill("Reporter's half-life (h)", "1")
    app.page.get_by_label("Relation", exact=True).select_option(label="sisters")
    app.upload("Traces", tmp_path / "sheet.csv")
    expect(app.receipt).to_contain_text("12 sister pairs")
    assert app.analyse().traces.values.sizes["pair"] == 12
