"""Saved results."""

import h5py
import pytest
import xarray as xr
from support import WORDS

import qfm_widgets as qw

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


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(self, path, **_):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    path = tmp_path / "tree.nc"
    qw.save(TREE, path)
    monkeypatch.setattr(xr.DataTree, "to_netcdf", full_disk)
    with pytest.raises(OSError, match="No space"):
        qw.save(qw.Tree.from_newick("(a,b);"), path)
    assert qw.load(path).to_newick() == TREE.to_newick()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_cut_off_file_is_refused(tmp_path, share):
    path = tmp_path / "tree.nc"
    qw.save(TREE, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(qw.InputError, match="tree.nc is cut off"):
        qw.load(path)


@pytest.mark.parametrize(("attribute", "value"), [("qfm_format", 99), ("kind", "os.system")])
def test_a_file_from_a_newer_version_asks_for_an_upgrade(tmp_path, attribute, value):
    path = tmp_path / "tree.nc"
    qw.save(TREE, path)
    with h5py.File(path, "r+") as file:
        file.attrs[attribute] = value
    with pytest.raises(qw.InputError, match="Upgrade"):
        qw.load(path)
