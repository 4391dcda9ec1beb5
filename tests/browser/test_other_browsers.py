"""What Colab and VS Code impose, and Firefox."""

import html
import itertools
import json
import shutil
import subprocess
import time

import websocket
from browser import driver
from playwright.sync_api import expect
from support import require

import qfm_widgets as qw
from qfm_widgets.export.page import page

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# anywidget itself loads each module from a blob, so every host that shows widgets allows that much.
POLICY = "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; img-src data: blob:"


def test_each_widget_draws_in_a_sandboxed_frame_that_forbids_eval(chromium, tmp_path):
    widgets = [qw.PhylotimeWidget(), qw.IceFaseWidget()]
    for widget in widgets:
        widget.main_slider = None  # no frames to compute
    sources = [html.escape(page([widget], "", framed=True)) for widget in widgets]
    frames = "".join(
        f'<iframe sandbox="allow-scripts" width="900" height="750" srcdoc="{text}"></iframe>' for text in sources
    )
    (tmp_path / "host.html").write_text(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">{frames}')
    tab = driver.Tab(chromium)
    tab.page.goto((tmp_path / "host.html").as_uri())
    tree, fate_map = (driver.WidgetView(tab.page.frame_locator("iframe").nth(i).locator(".qfm")) for i in (0, 1))
    expect(tree.root).to_have_attribute("data-drawn", driver.ANY)
    expect(fate_map.figure("Fate map").locator("svg")).to_contain_text("Neuron")
    fate_map.root.locator("tbody tr").first.click()
    expect(fate_map.root.locator(".qfm-picked")).to_have_count(1)
    assert [error for error in tab.errors if "unsafe-eval" not in error] == []
    tab.page.close()


class Firefox:
    """One tab, through WebDriver BiDi. Playwright drives only a Firefox that it has patched itself."""

    def __init__(self, port):
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session", suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self.ids = itertools.count()
        self.ask("session.new", capabilities={})
        self.tab = self.ask("browsingContext.create", type="tab")["context"]

    def ask(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        return json.loads(self.socket.recv())["result"]

    def wait_for(self, expression):
        deadline = time.monotonic() + driver.PATIENCE / 1000
        options = {"expression": f"Boolean({expression})", "target": {"context": self.tab}, "awaitPromise": False}
        while not self.ask("script.evaluate", **options).get("result", {}).get("value"):
            assert time.monotonic() < deadline, f"never true: {expression}"
            time.sleep(0.2)


def test_live_widgets_draw_and_answer_in_firefox(tmp_path):
    require(FIREFOX, "Firefox")
    port, control = driver.free_port(), driver.free_port()
    driver.write_notebook(
        tmp_path / "two.ipynb", "import qfm_widgets as qw; display(qw.PhylotimeWidget(), qw.ClincWidget())"
    )
    # Everything but the test's own server goes to a proxy that is not there.
    proxy = {
        "type": 1,
        "http": "127.0.0.1",
        "ssl": "127.0.0.1",
        "http_port": driver.free_port(),
        "ssl_port": driver.free_port(),
    }
    settings = {
        f"network.proxy.{name}": value
        for name, value in (proxy | {"failover_direct": False, "allow_bypass": False}).items()
    }
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
    )
    command = [FIREFOX, "--headless", "--profile", profile, f"--remote-debugging-port={control}"]
    voila = ["voila", "two.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"]
    with (
        driver.serving(voila, tmp_path, port) as origin,
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            assert driver.comes_to_listen(process, control)
            firefox = Firefox(control)
            firefox.ask("browsingContext.navigate", context=firefox.tab, url=origin)
            firefox.wait_for("document.querySelectorAll('.qfm[data-drawn]').length === 2")
            firefox.wait_for("document.querySelector('.qfm-plot canvas') && document.querySelector('.qfm-plot svg')")
            firefox.wait_for(
                "![...document.querySelectorAll('[role=tab]')].find(tab => tab.textContent === 'Clones').click()"
            )
            firefox.wait_for("document.querySelector('.qfm[data-tab=Clones]')")
            firefox.wait_for("!document.body.textContent.includes('could not be drawn')")
        finally:
            process.terminate()
