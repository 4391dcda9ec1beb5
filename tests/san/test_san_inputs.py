"""Tables as people save them, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets import san

READS = pd.DataFrame(
    {
        "day": [3, 3, 3, 3, 12, 12, 12],
        "sample": ["001", "001", "NA", "NA", "é", "é", "é"],
        "lineage": [1, 2, 1, 2, 1, 2, 3],
        "reads": [30, 10, 20, 60, 900, 20, 80],
    }
)
SIZES = pd.DataFrame({"day": [3, 12], "cells": [10.5, 100]})
CLEAN = san.read(READS, SIZES)


def test_reads_per_cell_is_given_then_measured_then_the_mode():
    runs = {"day": [3, 12], "reads_per_cell": [None, 7.0]}
    mixed = san.read(READS, SIZES, runs)
    assert "no reads_per_cell for '001', 'NA'" in mixed.notes[0]
    samples = mixed.samples
    assert samples.scaled_by.values.tolist() == ["organoid size", "organoid size", "given"]
    np.testing.assert_allclose(samples.reads_per_cell, [40 / 10.5, 80 / 10.5, 7])
    assert (san.read(READS, SIZES, runs, reads_per_cell=2).samples.reads_per_cell == 2).all()
    for guessed in (san.read(READS), san.read(READS, SIZES, method="paper")):
        assert (guessed.samples.scaled_by == "mode").all()
        assert "most common read count" in guessed.notes[0]


@given(st.randoms())
def test_order_of_rows_and_columns_changes_nothing(random):
    rows, columns = random.sample(range(7), 7), random.sample(list(READS), 4)
    assert san.read(READS.iloc[rows][columns], SIZES[::-1]).identical(CLEAN)


@pytest.mark.parametrize(
    "spell", [lambda d: f"Day {d}", lambda d: f"d{d}", lambda d: f"{d}.0", lambda d: f"{24 * d} h"]
)
def test_days_as_text_or_categories(spell):
    assert san.read(READS.assign(day=READS.day.map(spell).astype("category")), SIZES).identical(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_european_spreadsheet_export(tmp_path, encoding):
    for name, table in {"reads": READS, "sizes": SIZES}.items():
        text = table.rename(columns=str.title).to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
        (tmp_path / f"{name}.csv").write_bytes(f"Organoids 2024\r\n\r\n{text}\r\n".encode(encoding))
    assert san.read(tmp_path / "reads.csv", tmp_path / "sizes.csv").identical(CLEAN)


def test_columns_by_argument_and_groups():
    assert san.read(READS.rename(columns={"reads": "umi"}), SIZES, columns={"reads": "umi"}).identical(CLEAN)
    both = pd.concat([READS.assign(group="WT"), READS.assign(group="KO", reads=5)], ignore_index=True)
    assert san.read(both, SIZES, group="WT").identical(CLEAN)
    with pytest.raises(qw.InputError, match="groups 'KO', 'WT'"):
        san.read(both, SIZES)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([READS.drop(columns="day")], "no column is called 'day'"),
        ([READS.drop(columns="sample")], "row 3.*already listed"),
        ([READS.assign(reads=-READS.reads)], "row 1.*below 0"),
        ([READS.assign(reads=READS.reads / 7)], "not a whole number"),
        ([READS.assign(reads=0)], "above 0"),
        ([READS.assign(day=20240131)], "between 0 and 40"),
        ([SIZES, READS], "no column is called 'reads'"),
        ([READS, SIZES.assign(cells=0)], "below 1"),
        ([READS, SIZES.assign(cells=np.nan)], "no row has a cell count"),
        ([READS, SIZES, {"day": [3], "read_threshold": [1]}], "no row for 'é"),
        ([READS, SIZES, {"day": [3, 12], "read_threshold": [1, 1000]}], "reaches its read_threshold"),
        ([READS, SIZES, {"day": [3, 12], "pcr_efficiency": [35, 35]}], "at most 1"),
        ([{"day": np.arange(101), "reads": np.ones(101)}], "Too many sequenced days"),
        (["absent.RData"], "cannot be read"),
    ],
)
def test_bad_tables_name_their_fault(tables, message):
    with pytest.raises(qw.InputError, match=message):
        san.read(*tables)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"free": ["S->SS 6-12"]}, "no rate 'S->SS 6-12'"),
        ({"free": "S->SS 6-11"}, "must be a list"),
        ({"days": [4]}, "sequenced on day 4"),
        ({"method": "paper"}, "sequenced on day 11"),
        ({"ranks": [0]}, "A rank"),
        ({"founders": 1e9}, "founders"),
        ({"normalize": "log"}, "normalize"),
        ({"pcr_efficiency": 2}, "pcr_efficiency"),
        ({"model": {"day_from": [0, 6], "day_to": [5, 9], "S->SS": [1, 1]}}, "each interval must start"),
        ({"model": {"day_from": [0], "day_to": [9], "S->X": [1]}}, "no event"),
        ({"model": san.Model([0, 12], [[9, 0, 0, 0, 1, 0]]), "free": ["A->AN 0-12"]}, "explode"),
    ],
)
def test_bad_options_name_their_fault(options, message):
    with pytest.raises(qw.InputError, match=message):
        san.fit(READS, SIZES, **options)


def test_normalising_evens_out_a_days_libraries():
    data = san.example().experiment
    cells = data.normalized("scale").power_laws().cells.values.reshape(-1, 3)
    np.testing.assert_allclose(cells, cells[:, :1] * np.ones(3), rtol=0.01)
    libraries = np.reshape([reads.sum() for reads in data.normalized("subsample", rng=0).sample_reads], (-1, 3))
    np.testing.assert_allclose(libraries, libraries[:, :1] * np.ones(3), rtol=0.01)


def test_a_wide_or_a_long_table_with_a_sample_sheet():
    wide = READS.pivot(index="lineage", columns="sample", values="reads").reset_index()
    sheet = pd.DataFrame({"Library": ["é", "001", "NA"], "hours": [288, 72, 72]})
    for table in (wide, wide.fillna(0).assign(lineage=["AC", "GT", "TT"]), READS.drop(columns="day")):
        read = san.read(table, SIZES, samples=sheet)
        assert read.samples.identical(CLEAN.samples)
        np.testing.assert_array_equal(read.reads, CLEAN.reads)
    assert san.fit(wide, samples=sheet.assign(genotype=["a", "b", "b"]), group="a", free=[]).data.days.tolist() == [12]
    with pytest.raises(qw.InputError, match="no row for 'é'"):
        san.read(wide, samples=sheet[1:])


def test_the_sorted_cell_types_of_an_organoid_are_added_up():
    sheet = {"sample": ["a", "b"], "type": ["neuron", "glia"], "organoid": ["o1", "o1"], "day": [9, 9]}
    read = san.read({"barcode": ["AC", "GT"], "a": [5, 0], "b": [2, 3]}, samples=sheet, reads_per_cell=1)
    assert read.reads.tolist() == [7, 3]
    assert [note.kind for note in read.notes] == ["pooled"]
