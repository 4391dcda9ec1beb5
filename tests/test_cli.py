"""The command line."""

import pandas as pd
import pytest
from support import WORDS

import qfm_widgets as qw
from qfm_widgets.cli import main

MAP = "state,parent,commitment_time,doubling_time\nStem,,3,0.5\nP,Stem,5,0.5\nA,P,,0.5\nB,P,,0.5\nC,Stem,,0.5\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_pipeline_from_a_map_to_a_report(tmp_path, capsys):
    (tmp_path / "map.csv").write_text(MAP)
    (tmp_path / "notes.md").write_text("## Crête")
    commands = [
        "fatemap map.csv --sampling-time 9 --cells-per-type 40 --start-time 0 --rng 1 -o run --no-report",
        "phylotime run/barcodes.csv --total-time 9 --exclude-sites site1 site2 --method paper -o tree --no-report",
        "icefase tree/tree.nwk run/types.csv --include A B C -o map",
        "report notes.md tree/result.nc map/result.nc -o all.html",
    ]
    assert [main(command.split()) for command in commands] == [0] * 4
    assert pd.read_csv("map/states.csv")["fates"].tolist() == ["A+B+C", "A+B"]
    assert qw.load("tree/result.nc").sites["used"].sum() == 48
    assert "map/report.html" in capsys.readouterr().out.splitlines()
    page = (tmp_path / "all.html").read_text()
    assert ("<h2>Crête</h2>" in page, page.count('class="qfm-place"')) == (True, 2)


@pytest.mark.parametrize("word", WORDS)
def test_each_analysis_has_help(word, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([word, "--help"])
    assert "--out" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("phylotime absent.csv", "absent.csv cannot be read"),
        ("phylotime twice.csv", "'a'"),
        ("phylotime good.csv --total-time soon", "'soon' is not a number"),
        ("phylotime good.csv --method best", "method='best' is not known"),
        ("phylotime good.csv --colour red", "unrecognized arguments"),
        ("phylotime good.csv -o good.csv/inside", "Not a directory"),
        ("hspc good.csv", "edges is missing"),
        ("report good.csv", "not a saved qfm-widgets result"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(tmp_path, capsys, command, cause):
    (tmp_path / "twice.csv").write_text("cell,s1,s2\na,1,0\na,2,1\nb,1,1\n")
    (tmp_path / "good.csv").write_text("cell,s1,s2\na,1,0\nb,2,1\nc,1,1\n")
    with qw.watch():
        assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert len(list(tmp_path.iterdir())) == 2


def test_an_input_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "fate_map.csv").write_text(MAP)
    assert main(["fatemap", "fate_map.csv", "--sampling-time=9", "-o", "."]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert (tmp_path / "fate_map.csv").read_text() == MAP


def listed(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def simulate(tmp_path):
    (tmp_path / "map.csv").write_text(MAP)
    command = "fatemap map.csv --sampling-time 9 --cells-per-type 9 --no-report -o out --rng"
    return lambda rest: main(f"{command} {rest}".split())


def test_a_command_replaces_its_own_files_and_no_others(tmp_path, capsys, simulate):
    assert (simulate(1), simulate(2)) == (0, 0)
    (tmp_path / "out/tree.nwk").write_text("(my,own);")
    before = listed(tmp_path / "out")
    assert simulate(3) == 2
    assert "'tree.nwk', which this command did not write" in capsys.readouterr().err
    assert listed(tmp_path / "out") == before
    assert simulate("3 --force") == 0
    assert qw.load("out/result.nc").seed == 3


def test_a_second_analysis_leaves_nothing_of_the_first(tmp_path, simulate):
    simulate(1)
    (tmp_path / "barcodes.csv").write_bytes((tmp_path / "out/barcodes.csv").read_bytes())
    (tmp_path / "out/notes.txt").write_text("mine")
    assert main(["phylotime", "barcodes.csv", "--method=paper", "--no-report", "-o", "out"]) == 0
    assert {"truth.csv", "notes.txt"} & listed(tmp_path / "out").keys() == {"notes.txt"}


def test_a_failure_midway_changes_no_file(tmp_path, monkeypatch, capsys, simulate):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    simulate(1)
    before = listed(tmp_path / "out")
    monkeypatch.setattr("qfm_widgets.cli.analysis.save", full_disk)
    assert simulate(2) == 2
    assert "No space left on device: 'out/tree.nwk'" in capsys.readouterr().err
    assert listed(tmp_path / "out") == before


@pytest.mark.parametrize("name", ["saved.nc", "report.html"])
def test_a_report_overwrites_no_other_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert main(["report", "-o", name]) == 2
    assert (tmp_path / name).read_text() == "mine"


def test_clones_from_the_command_line(tmp_path):
    (tmp_path / "cells.csv").write_text("cell,clone,s1,s2\na,x,1,0\nb,x,1,2\nc,y,3,0\nd,y,0,4\n")
    common = ["phylotime", "cells.csv", "--total-time", "54", "--editing", '{"36": 0}']
    assert main([*common, "--clone", "clone", "-o", "apart"]) == 0
    assert main([*common, "--no-clone", "--no-report", "-o", "together"]) == 0
    assert pd.read_csv("apart/clones.csv")["clone"].tolist() == ["x", "y"]
    assert (tmp_path / "apart/report.html").read_text().count('class="qfm-place"') == 1
    assert qw.load("together/result.nc").clones.sizes["clone"] == 1
