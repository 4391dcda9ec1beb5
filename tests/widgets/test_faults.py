"""Faults of the machine, each in a process of its own."""

import os
import subprocess
import sys

TWO_AT_ONCE = """
from concurrent.futures import ThreadPoolExecutor
import qfm_widgets as qw
run = qw.fatemap.simulate(qw.fatemap.random(4, rng=0), cells_per_type=40, rng=0)
widgets = [qw.PhylotimeWidget(run.barcodes, method="paper") for _ in range(2)]
with ThreadPoolExecutor(2) as pool:
    list(pool.map(lambda widget: setattr(widget, "method", "default"), widgets))
print(widgets[0].result.identical(widgets[1].result), "support" in widgets[0].result.nodes)
"""

# Root may write anywhere, so permissions would not do: no folder can be made where a file is in the way.
NO_CACHE = """
import pathlib, shutil, sys
import qfm_widgets
copy = shutil.copytree(qfm_widgets.__path__[0], "qfm_widgets", ignore=shutil.ignore_patterns("__pycache__"))
for package in pathlib.Path(copy).rglob("__init__.py"):
    package.with_name("__pycache__").touch()
for name in [name for name in sys.modules if name.startswith("qfm_widgets")]:
    del sys.modules[name]
sys.path.insert(0, str(pathlib.Path.cwd()))
import qfm_widgets as qw
assert qw.__file__.startswith(sys.path[0])
print(qw.Tree.from_newick("(a:1,b:1);").n_leaves, list(pathlib.Path().rglob("*.nbi")))
"""


def printed(code, folder, **env):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_two_widgets_compute_at_once_under_the_workqueue_layer(tmp_path):
    assert printed(TWO_AT_ONCE, tmp_path, NUMBA_THREADING_LAYER="workqueue") == "True True"


def test_it_runs_where_numba_cannot_write_its_cache(tmp_path):
    (blocked := tmp_path / "a file").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert printed(NO_CACHE, tmp_path, **folders) == "2 []"
