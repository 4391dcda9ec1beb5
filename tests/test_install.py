"""A wheel, an sdist and a git URL each install outside the checkout, with no Node, and run."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile

import pytest
from browser.driver import comes_to_listen, free_port
from support import ROOT, require

import qfm_widgets as qw


def run(*command, **options):
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}


def test_the_wheel_holds_the_bundle_and_the_notebooks_and_no_data(built):
    names = zipfile.ZipFile(built["wheel"]).namelist()
    assert {"qfm_widgets/widgets/static/bundle.js", "qfm_widgets/notebooks/00_start.ipynb"} <= set(names)
    assert not [name for name in names if name.endswith((".csv", ".tsv", ".xlsx", ".gz", ".nc", ".RData"))]


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_writes_a_report_and_starts_jupyterlab(built, tmp_path, kind):
    require(kind != "git" or (ROOT / ".git").exists(), "a git checkout")
    site, work, tools = (tmp_path / name for name in ("site", "work", "tools"))
    work.mkdir()
    tools.mkdir()
    (tools / "git").symlink_to(subprocess.getoutput("command -v git"))
    env = {**os.environ, "PATH": str(tools), "PYTHONPATH": str(site), "JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime")}
    run(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        site,
        built[kind],
        env=env,
    )
    assert run("-c", "import qfm_widgets; print(qfm_widgets.__file__)", env=env, cwd=work).startswith(str(site))

    qw.save(qw.datasets.example("phylotime"), work / "tree.nc")
    run(site / "bin/qfm-widgets", "report", "tree.nc", env=env, cwd=work)
    assert 'class="qfm-place"' in (work / "report.html").read_text()

    edited = work / "qfm-notebooks/00_start.ipynb"
    edited.parent.mkdir()
    edited.write_text("my notes")
    port = free_port()
    command = [sys.executable, site / "bin/qfm-widgets", "lab", "--no-browser", f"--port={port}"]
    with subprocess.Popen(command, env=env, cwd=work, stderr=subprocess.DEVNULL) as server:
        try:
            assert comes_to_listen(server, port)  # Jupyter writes its runtime file before it listens
            about = json.loads(next((tmp_path / "runtime").glob("jpserver-*.json")).read_text())
            assert about["hostname"] in ("localhost", "127.0.0.1")
            address = f"http://127.0.0.1:{about['port']}/api/contents/01_phylotime_icefase.ipynb"
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert json.load(direct.open(f"{address}?token={about['token']}"))["type"] == "notebook"
            with pytest.raises(urllib.error.HTTPError, match="403"):
                direct.open(address)
        finally:
            server.send_signal(signal.SIGTERM)
    assert edited.read_text() == "my notes"
