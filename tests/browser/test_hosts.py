"""The widgets outside JupyterLab: Notebook 7, Voila, marimo and nbconvert."""

import secrets
import subprocess
import sys

import pytest
from browser import driver
from playwright.sync_api import expect

from qfm_widgets._registry import ANALYSES

CODE = "import qfm_widgets as qw; w = qw.PhylotimeWidget()"
OTHERS = [f"qw.{analysis.widget}()" for word, analysis in ANALYSES.items() if word != "phylotime"]
MARIMO = "import marimo\napp = marimo.App()\n" + "".join(
    f"\n@app.cell\ndef _():\n    import qfm_widgets as _qw\n    _{call}\n" for call in ["qw.PhylotimeWidget()", *OTHERS]
)


@pytest.mark.parametrize("host", ["notebook", "voila", "marimo"])
def test_every_widget_draws_and_answers(chromium, tmp_path, host):
    port, token = driver.free_port(), secrets.token_hex(16)
    driver.write_notebook(tmp_path / "app.ipynb", f"{CODE}; display(w, {', '.join(OTHERS)})")
    (tmp_path / "app.py").write_text(MARIMO)
    arguments, address = {
        "notebook": (
            [*driver.jupyter_arguments(port, token), "--expose-app-in-browser"],
            f"/notebooks/app.ipynb?token={token}",
        ),
        "voila": (["app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"], "/"),
        "marimo": (["run", "app.py", "--headless", "--host=127.0.0.1", f"--port={port}"], "/"),
    }[host]
    with driver.serving([host, *arguments], tmp_path, port) as origin:
        tab = driver.Tab(chromium, origin)
        tab.page.goto(origin + address)
        if host == "notebook":
            tab.wait_for_kernel()
            tab.page.locator(".cm-content").first.press("Shift+Enter")
        view = tab.widget()
        view.open_tab("Sites")
        rates = view.root.locator("tbody").text_content()
        view.type("total_time", 20)
        expect(view.root.locator("tbody")).not_to_have_text(rates)
        for index in range(1, len(ANALYSES)):
            view = tab.widget(index)
            view.open_tab(view.tabs()[1])  # the kernel draws it
            expect(view.root.locator("figure").first).to_be_visible()
            expect(view.root.get_by_text("could not be drawn")).to_have_count(0)
        tab.page.close()


def test_static_mode_survives_nbconvert_with_no_network(chromium, tmp_path):
    linked = f"{CODE}; m = qw.IceFaseWidget(); qw.link(w, m); qw.static_mode()"
    driver.write_notebook(tmp_path / "static.ipynb", linked, "w", "m")
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=html", "static.ipynb"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tab = driver.Tab(chromium)
    tab.page.goto((tmp_path / "static.html").as_uri())
    tree, fate_map = (driver.WidgetView(tab.page.frame_locator("iframe").nth(i).locator(".qfm")) for i in (0, 1))
    expect(tree.root).to_have_attribute("data-drawn", driver.ANY)
    before = tree.root.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    fate_map.root.locator("tbody tr").first.click()
    expect(fate_map.root.locator(".qfm-picked")).to_have_count(1)
    assert tree.root.locator("canvas").evaluate("canvas => canvas.toDataURL()") != before
    tab.page.close()
