"""Drives widgets in Chromium: on any page, and in a real JupyterLab. Only the test's own server is reachable."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
PATIENCE = int(os.environ.get("QFM_PATIENCE", 120_000))  # ms; a first use compiles, perhaps on a busy machine
ANY = re.compile(".")
PANEL = "jupyterapp.shell.currentWidget"  # the open notebook, in JupyterLab and in Notebook 7
expect.set_options(timeout=PATIENCE)

LAB_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--js-flags=--expose-gc"])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def comes_to_listen(server, port):
    """Wait until the process listens on `port`. False if it ends first."""
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.1)
    return False


@contextmanager
def serving(arguments, folder, port):
    """Run `python -m ...` in `folder`, with settings of its own, until it listens on `port`."""
    home = Path(folder) / ".home"
    for name, values in LAB_SETTINGS.items():
        path = home / "lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    own = ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "XDG_CONFIG_HOME"]
    env = os.environ | dict.fromkeys(own, str(home)) | {"MARIMO_SKIP_UPDATE_CHECK": "1"}
    with (home / "log").open("w") as log:
        server = subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, env=env, stdout=log, stderr=log)
    try:
        assert comes_to_listen(server, port), (home / "log").read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def write_notebook(path, *cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel), path)


class Tab:
    """A browser tab that records console errors, and blocks and records every request outside `origin`."""

    def __init__(self, browser, origin="file://", width=1200):
        self.page = browser.new_page(viewport={"width": width, "height": 1600})
        self.page.set_default_timeout(PATIENCE)
        self.errors, self.blocked = [], []
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.route(lambda url: not url.startswith((origin, "blob:", "data:")), self._block)

    def _block(self, route):
        self.blocked.append(route.request.url)
        route.abort()

    def wait_for_kernel(self):
        """Jupyter shows "idle" before it has a kernel, and drops a cell that is run then: ask the connection itself."""
        kernel = f"window.jupyterapp && {PANEL}?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")

    def widget(self, index=0):
        """The widget at this place on the page, once it has drawn."""
        view = WidgetView(self.page.locator(".qfm").nth(index))
        expect(view.root).to_have_attribute("data-drawn", ANY)
        return view


class WidgetView:
    def __init__(self, root):
        self.root = root

    def control(self, name):
        return self.root.locator(f'fieldset[data-name="{name}"]')

    def figure(self, title):
        return self.root.locator(f'figure[data-title="{title}"]')

    def tabs(self):
        return self.root.get_by_role("tab").all_inner_texts()

    def open_tab(self, name):
        self.root.get_by_role("tab", name=name, exact=True).click()
        expect(self.root).to_have_attribute("data-tab", name)

    @contextmanager
    def redrawn(self):
        """Wait, after the block, until a new view has been drawn."""
        before = self.root.get_attribute("data-drawn")
        yield
        expect(self.root).not_to_have_attribute("data-drawn", before)

    def type(self, name, value):
        """Type a slider's value, and wait for the drawing."""
        with self.redrawn():
            box = self.control(name).locator("input[type=number]").first
            box.fill(str(value))
            box.press("Enter")

    def wait_until_idle(self):
        expect(self.root.locator(".qfm-working")).to_be_hidden()


class Lab(Tab):
    """An open notebook in JupyterLab, with `qfm_widgets` imported as `qw`."""

    def __init__(self, browser, origin, token):
        super().__init__(browser, origin)
        self.page.goto(f"{origin}/lab/tree/test.ipynb?token={token}")
        self.wait_for_kernel()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.run("import qfm_widgets as qw")

    def run(self, code):
        """Run code outside any cell, and return what it printed."""
        reply, printed = self.page.evaluate(
            f"""async code => {{
                const future = {PANEL}.sessionContext.session.kernel.requestExecute({{code}});
                let printed = "";
                future.onIOPub = ({{content}}) => {{ if (content.name === "stdout") printed += content.text; }};
                return [(await future.done).content, printed];
            }}""",
            code,
        )
        assert reply["status"] == "ok", "\n".join(reply.get("traceback", []))
        return printed

    def value(self, expression):
        """The value of a Python expression, by way of JSON."""
        return json.loads(self.run(f"import json; print(json.dumps({expression}, default=lambda v: v.tolist()))"))

    def wait_for(self, condition):
        """Wait until a Python expression is true."""
        deadline = time.monotonic() + PATIENCE / 1000
        while not self.value(f"bool({condition})"):
            assert time.monotonic() < deadline, f"never true: {condition}"
            self.page.wait_for_timeout(50)

    def start_cell(self, code):
        self.page.evaluate(
            f"""source => {{
                const book = {PANEL}.content;
                book.model.sharedModel.addCell({{cell_type: "code", source, metadata: {{trusted: true}}}});
                book.activeCellIndex = book.widgets.length - 1;
                window.running = jupyterapp.commands.execute("notebook:run-cell");
            }}""",
            code,
        )

    def show(self, code):
        """Run code in a new cell, and return the first widget that it displays."""
        before = self.page.locator(".qfm").count()
        self.start_cell(code)
        self.page.evaluate("running")
        assert not self.page.locator('[data-mime-type="application/vnd.jupyter.error"]').all_inner_texts()
        failure = self.page.locator(".jp-Cell").last.get_by_text("Traceback (most recent call last)")
        assert not failure.count(), self.page.locator(".jp-OutputArea").last.inner_text()
        return self.widget(before)

    def set_theme(self, name):
        theme = f"JupyterLab {name.title()}"
        self.page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", theme)
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", theme)
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def clear(self):
        self.page.evaluate(f"{{ const s = {PANEL}.model.sharedModel; s.deleteCellRange(0, s.cells.length); }}")
        self.run("import ipywidgets; ipywidgets.Widget.close_all()")
        self.errors.clear()


def jupyter_arguments(port, token):
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"]
    return [*options, f"--IdentityProvider.token={token}"]


@contextmanager
def jupyterlab(browser, folder, cells=("",)):
    port, token = free_port(), secrets.token_hex(16)
    write_notebook(Path(folder) / "test.ipynb", *cells)
    options = ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
    with serving(["jupyterlab", *jupyter_arguments(port, token), *options], folder, port) as origin:
        lab = Lab(browser, origin, token)
        yield lab
        lab.page.close()
