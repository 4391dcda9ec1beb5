"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

import qfm_widgets as qw
from qfm_widgets.io import csv_text, files

CLEAN = "cell,type,day,size\n001,NA,3,1.5\n1e5,Crête,7,2250.25\n010,B,14,0.125\n"
FRAME = pd.DataFrame(
    {"cell": ["001", "1e5", "010"], "type": ["NA", "Crête", "B"], "day": [3, 7, 14], "size": [1.5, 2250.25, 0.125]}
)
LINES = CLEAN.splitlines()

TEXTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Experiment 4, second batch\n\n" + CLEAN,
    "padded title": "Experiment 4,,,\n,,,\n" + CLEAN,
    "comment": "# exported, by, the, sorter\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in LINES),
    "headers": CLEAN.replace(LINES[0], " CELL ,Type,Day (d),SIZE"),
    "R write.csv": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(LINES)),
    "R write.table": "".join(f"{f'{i},' if i else ''}{line}\n" for i, line in enumerate(LINES)),
    "spelt times": CLEAN.replace(",3,", ",d3,").replace(",7,", ",Day 7,").replace(",14,", ",2 weeks,"),
    "thousands": CLEAN.replace("2250.25", '"2,250.25"'),
    "footnote": CLEAN + "\nSizes are in square microns\n",
}


def assert_clean(source):
    table = qw.read_table(source)
    assert table.names(table.column("cell")).tolist() == FRAME["cell"].tolist()
    assert table.names(table.column("type")).tolist() == FRAME["type"].tolist()
    assert table.times(table.column("day"), "day").tolist() == FRAME["day"].tolist()
    assert table.numbers(table.column("size")).tolist() == FRAME["size"].tolist()


def saved(tmp_path, content, name="cells.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("variant", TEXTS)
def test_text_layouts(tmp_path, variant):
    assert_clean(saved(tmp_path, TEXTS[variant]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert_clean(saved(tmp_path, CLEAN.encode(encoding), "cells.txt"))


def test_a_name_is_the_same_however_its_accents_and_spaces_are_coded():
    names = ["Crête neurale", "Cre\u0302te\u00a0neurale "]
    assert qw.read_table({"type": names}).names("type").tolist() == [names[0]] * 2


def test_other_containers(tmp_path):
    assert_clean(saved(tmp_path, gzip.compress(TEXTS["tabs"].encode()), "cells.TSV.gz"))
    FRAME.to_excel(tmp_path / "cells.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(tmp_path / "cells.xlsx")
    FRAME.to_parquet(tmp_path / "cells.parquet")
    assert_clean(tmp_path / "cells.parquet")


def test_objects_in_memory_are_read_and_left_alone():
    before = FRAME.copy()
    indexed = FRAME.set_index("cell")
    for source in (FRAME, indexed, indexed.to_xarray(), pl.from_pandas(FRAME), FRAME.to_dict("list")):
        assert_clean(source)
    pd.testing.assert_frame_equal(FRAME, before)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("cell,size\n", "no rows of data"),
        ("cell,size,size\na,1,2\n", "'size' appears more than once"),
        ("cell,size\na,1\nb,many\n", "row 3, column 'size': 'many' is not a number"),
        ("cell,size\na,1\nb,\n", "row 3, column 'size': the cell is empty"),
        ("cell,size\na,1\nb,inf\n", "not a finite number"),
        ("cell\tsize\na\t1,250\nb\t2,500\n", "unclear which mark is the decimal one.*decimal="),
        ("cell,area\na,1\n", r"no column is called 'size'.*columns=\{'size'"),
        ("cell,size\na,1\0\n", "NUL bytes"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    def read():
        table = qw.read_table(saved(tmp_path, content))
        table.numbers(table.column("size"))

    with pytest.raises(qw.InputError, match=f"cells.csv.*{message}"):
        read()


def test_arguments_settle_what_is_ambiguous(tmp_path):
    path = saved(tmp_path, "cell\tarea\na\t1,250\n")
    for decimal, value in ((",", 1.25), (".", 1250)):
        table = qw.read_table(path, decimal=decimal)
        assert table.numbers(table.column("size", columns={"size": "Area"})).tolist() == [value]
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        FRAME.head(1).to_excel(book, sheet_name="pilot", index=False)
        FRAME.to_excel(book, sheet_name="main", index=False)
    with pytest.raises(qw.InputError, match="'pilot', 'main'.*sheet="):
        qw.read_table(tmp_path / "book.xlsx")
    assert_clean(qw.read_table(tmp_path / "book.xlsx", sheet="main"))


def test_a_row_of_totals_is_left_out_and_reported(tmp_path):
    table = qw.read_table(saved(tmp_path, CLEAN + "Total,,,2251.875\n"))
    assert_clean(table)
    assert "row 5" in table.notes[0]


@pytest.mark.parametrize("name", ["cells.xlsx", "cells.parquet", "cells.csv.gz"])
def test_a_damaged_or_missing_file_is_an_input_error(tmp_path, name):
    with pytest.raises(qw.InputError, match="cannot be read"):
        qw.read_table(tmp_path / name)
    with pytest.raises(qw.InputError, match="cannot be read"):
        qw.read_table(saved(tmp_path, b"PK\x03\x04 cut off", name))


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(qw.InputError, match="Too many bytes"):
        qw.read_table(saved(tmp_path, gzip.compress(b"a,b\n" * 100_000), "big.csv.gz"))


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-2", "T1"], "value": [-1.5, np.nan, 2, 3]})
    assert csv_text(frame).splitlines() == ["'=name,value", "'=1+1,-1.5", "'@x,", "-2,2.0", "T1,3.0"]
