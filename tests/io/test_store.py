"""Saved results."""

import os
import subprocess
import sys

import pytest
import xarray as xr
from support import WORDS, require

import qfm_widgets as qw
from qfm_widgets.io import store
from qfm_widgets.io.store import SavedWidget

TREE = qw.Tree.from_newick("(('crête 1':1,'001':1):2,NA:3):0.5;")


@pytest.mark.parametrize("word", WORDS)
def test_every_example_survives_a_round_trip(tmp_path, word):
    result = qw.datasets.example(word)
    qw.save(result, tmp_path / "result.nc")
    loaded = qw.load(tmp_path / "result.nc")
    assert loaded.identical(result)
    assert loaded.settings == result.settings
    shown = qw.show(loaded).result  # the fate map's widget adds the recovered map to a run
    assert shown.barcodes is loaded.barcodes if word == "fatemap" else shown is loaded


def run_limited(limit, code, folder, **env):
    """Run Python under a ulimit, which is set once the package has loaded."""
    require(sys.platform == "linux", "Linux")
    script = f"import resource, qfm_widgets as qw\nqw.tree, qw.io\nresource.setrlimit(resource.{limit})\n{code}"
    return subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | env, capture_output=True, text=True
    )


def test_a_full_disk_raises_names_the_file_and_leaves_the_old_one(tmp_path):
    qw.save(TREE, tmp_path / "tree.nc")
    done = run_limited("RLIMIT_FSIZE, (2000, 2000)", "qw.save(qw.Tree.from_newick('(a,b);'), 'tree.nc')", tmp_path)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "OSError: [Errno 27] File too large: 'tree.nc'")
    assert qw.load(tmp_path / "tree.nc").to_newick() == TREE.to_newick()
    assert [path.name for path in tmp_path.iterdir()] == ["tree.nc"]


def test_a_full_disk_under_numbas_cache_stops_nothing(tmp_path):
    code = "print(qw.Tree.from_newick('((a,b),c);').n_leaves)"
    done = run_limited("RLIMIT_FSIZE, (100, 100)", code, tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    assert (done.returncode, done.stdout) == (0, "3\n"), done.stderr


def test_a_figure_under_a_cap_on_memory_is_saved_or_raises(tmp_path):
    code = """
import altair
from qfm_widgets.charts.figures import save_figure
try:
    save_figure(altair.Chart(altair.InlineData([{}])).mark_point(), "dot.svg")
    print(open("dot.svg").read(4))
except RuntimeError as error:
    print(str(error)[:29])
"""
    done = run_limited("RLIMIT_AS, (4 << 30, 4 << 30)", code, tmp_path)
    assert done.stdout.strip() in ("<svg", "The figure could not be drawn"), done.stderr


def test_damage_anywhere_is_found_before_parsing(tmp_path, monkeypatch):
    path = tmp_path / "map.nc"
    qw.save(qw.fatemap.random(4, rng=0), path)
    content = path.read_bytes()
    assert "share" in xr.load_datatree(path).children  # other programs still open it
    monkeypatch.setattr(xr, "open_datatree", lambda *_, **__: pytest.fail("It was parsed."))
    for start in range(0, len(content), 256):
        damaged = (content[:start] + bytes(512) + content[start + 512 :])[: len(content)]
        if damaged != content:
            path.write_bytes(damaged)
            with pytest.raises(qw.InputError, match="damaged"):
                qw.load(path)


def test_many_records_are_bundled_and_come_back_whole(tmp_path):
    maps = SavedWidget(TREE, {"maps": [qw.fatemap.random(3, rng=seed) for seed in range(12)]})
    qw.save(maps, tmp_path / "many.nc")
    assert list(xr.load_datatree(tmp_path / "many.nc").children) == ["bundled_records"]
    assert qw.load(tmp_path / "many.nc").identical(maps)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_cut_off_file_is_refused(tmp_path, share):
    path = tmp_path / "tree.nc"
    qw.save(TREE, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(qw.InputError, match="tree.nc is cut off"):
        qw.load(path)


@pytest.mark.parametrize(("holder", "name", "value"), [(store, "FORMAT_VERSION", 99), (qw.Tree, "kind", "os.system")])
def test_a_file_from_a_newer_version_asks_for_an_upgrade(tmp_path, monkeypatch, holder, name, value):
    with monkeypatch.context() as newer:
        newer.setattr(holder, name, value)
        qw.save(TREE, tmp_path / "tree.nc")
    with pytest.raises(qw.InputError, match="Upgrade"):
        qw.load(tmp_path / "tree.nc")
