"""Run All, save, and open the notebook again with no kernel."""

import base64
import subprocess
import sys

import nbformat
import pytest
from browser import driver
from playwright.sync_api import expect

from qfm_widgets._registry import ANALYSES

CELLS = ["import qfm_widgets as qw", *(f"{word} = qw.{one.widget}(); {word}" for word, one in ANALYSES.items())]
OUTPUTS = f"{driver.PANEL}.model.toJSON().cells.flatMap(cell => cell.outputs)"
PICTURES = f"{OUTPUTS}.map(output => output.data?.['image/png']).filter(Boolean)"


@pytest.fixture(scope="module")
def saved(chromium, tmp_path_factory):
    """JupyterLab, and the path of a notebook of all seven widgets that was run and saved in it."""
    folder = tmp_path_factory.mktemp("saved")
    with driver.jupyterlab(chromium, folder, CELLS) as lab:
        lab.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        lab.page.wait_for_function(f"{PICTURES}.length === 7")
        first = lab.page.evaluate(PICTURES)[3]
        lab.run("clinc.tab = 'Clones'")
        lab.page.wait_for_function(f"old => {PICTURES}[3] !== old", arg=first)
        expect(lab.page.locator("img.qfm-still:visible")).to_have_count(0)
        lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        yield lab, folder / "test.ipynb"


def open_without_kernel(lab, name):
    lab.page.evaluate("jupyterapp.commands.execute('application:close-all')")
    options = {"path": name, "kernelPreference": {"shouldStart": False, "canStart": False}}
    lab.page.evaluate("options => jupyterapp.commands.execute('docmanager:open', options).then(() => null)", options)
    return lab.page.locator(".jp-Notebook:visible")


def test_a_viewer_that_runs_no_script_has_each_picture(saved):
    _, path = saved
    outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.outputs]
    pictures = [
        base64.b64decode(output.data["image/png"]) for output in outputs if "image/png" in output.get("data", {})
    ]
    assert [picture[:4] for picture in pictures] == [b"\x89PNG"] * 7
    assert min(map(len, pictures)) > 20_000
    assert path.stat().st_size < 3_000_000


def test_the_author_sees_the_pictures_and_no_error(saved):
    lab, path = saved
    path.with_name("mine.ipynb").write_bytes(path.read_bytes())
    notebook = open_without_kernel(lab, "mine.ipynb")
    expect(notebook.locator("img.qfm-still:visible")).to_have_count(7)
    expect(notebook.get_by_text("widget").filter(visible=True).filter(has_text="Error displaying")).to_have_count(0)


def test_a_colleague_who_has_not_trusted_it_sees_them(saved):
    lab, path = saved
    path.with_name("theirs.ipynb").write_text(
        path.read_text().replace("qw.Clinc", " qw.Clinc")
    )  # it voids the signature
    notebook = open_without_kernel(lab, "theirs.ipynb")
    expect(notebook.locator(".jp-OutputArea img:visible")).to_have_count(7)
    assert not lab.page.evaluate(f"{driver.PANEL}.model.cells.get(1).trusted")


def converted(chromium, path, *options):
    command = [sys.executable, "-m", "nbconvert", "--to=html", *options, path.name]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    tab = driver.Tab(chromium)
    tab.page.goto(path.with_suffix(".html").as_uri())
    return tab.page


def test_nbconverts_page_shows_them(saved, chromium):
    page = converted(chromium, saved[1])
    expect(page.locator("img.qfm-still:visible")).to_have_count(7)
    page.close()


def test_a_notebook_that_nbconvert_runs_has_a_picture_too(chromium, tmp_path):
    driver.write_notebook(tmp_path / "run.ipynb", "import qfm_widgets as qw; qw.ClincWidget()")
    page = converted(chromium, tmp_path / "run.ipynb", "--execute")
    expect(page.locator("img:visible")).to_have_count(1)
    page.close()
