"""What is not data is set aside and said; a unit is understood or refused."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata

import qfm_widgets as qw
from qfm_widgets.io import csv_text, delimited, read_samples
from qfm_widgets.io.labels import check_joinable, clone_levels, type_levels

COUNTS = "clone,A,B,C\nc1,5,0,2\nc2,1,3,0\nc3,2,2,7\nc4,4,1,1\n"


def read(tmp_path, text, **options):
    (tmp_path / "table.csv").write_text(text)
    return qw.read_table(tmp_path / "table.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{COUNTS}```\n",
        f"Operator,Kim\n{COUNTS}",
        COUNTS + "All,12,6,10\n",
        COUNTS + ",12,6,10\n",
        COUNTS + "Insgesamt,12,6,10\n",
        COUNTS + "Mean,3,1.5,2.5\nSD,1.83,1.29,3.11\n",
        COUNTS.replace("c3,", "Subtotal,6,3,2\nc3,"),
        COUNTS.replace("c3,", "clone,A,B,C\nc3,"),
        COUNTS.replace("clone,A,B,C", "clone,Types,,\n,A,B,C"),
        COUNTS.replace("clone,A,B,C", ",n,n,n\ntype,A,B,C\nclone,,,"),
    ],
)
def test_what_surrounds_the_data_is_set_aside_and_said(tmp_path, text):
    table = read(tmp_path, text)
    assert table.frame.to_csv(index=False, lineterminator="\n") == COUNTS
    assert table.notes or len(table.receipt) > 1


def test_a_last_row_that_is_only_called_all_stays(tmp_path):
    assert read(tmp_path, COUNTS + "ALL,1,9,0\n").names("clone")[-1] == "ALL"


@pytest.mark.parametrize(
    "text",
    ["c1,1,0,3\nc2,1,2,0\nc3,0,0,1\n", "c1,neuron\nc2,glia\nc3,skin\n", "a,glia\nb,glia\nc,skin\n", "7,3\n4,2\n"],
)
def test_a_missing_header_is_refused(tmp_path, text):
    with pytest.raises(qw.InputError, match="header=False"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, header=False)) == text.count("\n")


def test_a_first_cell_with_a_rare_type_is_not_taken_for_the_header(tmp_path):
    assert read(tmp_path, "type\nfirst,rare\nc2,glia\nc3,glia\n").names("")[0] == "first"


def test_two_full_rows_of_headers_need_header_row(tmp_path):
    text = "Sample,Left,Middle,Right\n" + COUNTS.replace("clone", "tag")
    with pytest.raises(qw.InputError, match="header_row="):
        read(tmp_path, text)
    assert read(tmp_path, text, header_row=2).columns == ["tag", "A", "B", "C"]


@pytest.mark.parametrize(
    ("header", "value", "hours"),
    [
        ("time (months)", 2, 1461),
        ("weeks post induction", 2, 336),
        ("time (days post infection)", 2, 48),
        ("Time [secs]", 7200, 2),
        ("time_ms", 3_600_000, 1),
        ("time (x1000 s)", 3.6, 1),
        ("time (h:mm)", "1:30", 1.5),
        ("time (mm:ss)", "1:30", 0.025),
        ("time", "26:15:00", 26.25),
        ("time", "1 days 00:15:00", 24.25),
        ("time", datetime.time(0, 45), 0.75),
        ("time", pd.Timedelta(minutes=90), 1.5),
        ("time (min)", "2 h", 2),
    ],
)
def test_times(header, value, hours):
    table = qw.read_table({header: [value]})
    assert table.times(table.time_column("time"), "h") == pytest.approx([hours])


@pytest.mark.parametrize(
    ("header", "values", "message"),
    [
        ("time (a.u.)", [1], "units="),
        ("time (m)", [1], "units="),
        ("time (frames)", [1], "frame_interval"),
        ("time", ["1:30"], "h:mm"),
        ("time", ["6m"], "two ways"),
        ("time", ["3", "2 weeks"], "no unit"),
    ],
)
def test_unclear_times_are_refused(header, values, message):
    with pytest.raises(qw.InputError, match=message):
        qw.read_table({header: values}).times(header, "h")


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        *(
            (f"cells {unit}", 1e3)
            for unit in ("(x1000)", "(×1,000)", "[10^3]", "(×10³)", "(thousands)", "x1000", "(k)")
        ),
        ("cells (1e6)", 1e6),
        ("cells (in millions)", 1e6),
        ("cells (n)", 1),
    ],
)
def test_factors(header, factor):
    table = qw.read_table({header: [2.5]})
    assert table.numbers(table.column("cells")).tolist() == [2.5 * factor]


@pytest.mark.parametrize("header", ["cells (%)", "% cells", "cells (per µl)", "cells (log10)", "cells (/1000)"])
def test_counts_in_another_unit_are_refused_until_it_is_named(header):
    with pytest.raises(qw.InputError, match="percentages|units="):
        qw.read_table({header: [2]}).numbers(header)
    assert qw.read_table({header: [2]}, units={header: "x100"}).numbers(header).tolist() == [200]


def test_shares_and_rates():
    table = qw.read_table({"a (%)": [50], "b": ["25%"], "rate (1/h)": [1], "rate per week": [7]})
    assert [table.numbers(name, unit="share").item() for name in ("a (%)", "b")] == [0.5, 0.25]
    assert [table.rates(name, "day").item() for name in ("rate (1/h)", "rate per week")] == [24, 1]


def labels(levels, values, **options):
    table = qw.read_table({"label": values}, **options)
    codes, names = levels(table, "label")
    return names[codes].tolist(), table.notes


@pytest.mark.parametrize("code", ["nan", "None", "-1", "0", "unassigned", "no_barcode", "N/A"])
@pytest.mark.parametrize("levels", [clone_levels, type_levels])
def test_placeholders(levels, code):
    found, notes = labels(levels, ["x", code, "y"])
    assert found == ["x", "", "y"]
    assert repr(code) in notes[0]
    assert labels(levels, ["x", code, "y"], keep=code)[0] == ["x", code, "y"]


def test_zero_among_numbers():
    assert labels(type_levels, [0, 0, 0, 1]) == (["0", "0", "0", "1"], ())
    assert labels(clone_levels, [0, 1, 1, 2]) == (["0", "1", "1", "2"], ())
    assert labels(clone_levels, [0, 0, 0, 1, 2])[0] == ["", "", "", "1", "2"]
    assert "missing='0'" in labels(clone_levels, [0, 0, 1, 2])[1][0]


def test_the_type_na_is_doubted_unless_quotes_show_that_it_is_no_name(tmp_path):
    found, notes = labels(type_levels, ["x", "NA"])
    assert (found, notes[0].weight) == (["x", "NA"], "caution")
    codes, names = type_levels(read(tmp_path, '"cell","type"\n"a","x"\n"b",NA\n'), "type")
    assert names[codes].tolist() == ["x", ""]


def test_a_type_that_spells_a_group_of_others_is_refused():
    check_joinable(["CD4+", "CD8+", "+/+", "CD4+CD8+"])
    with pytest.raises(qw.InputError, match="'A\\+B'"):
        check_joinable(["A", "B", "A+B"])


def test_our_own_csv_reads_back(tmp_path):
    frame = pd.DataFrame({"type": ["+/+", "-/-", "=x", "@y"], "+/-": [1, 2, 4, 8]})
    table = read(tmp_path, csv_text(frame))
    assert (table.columns, table.names("type").tolist()) == (list(frame), frame["type"].tolist())


def test_merged_cells_and_dates_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Clones"], ["clone", "type", "n"], ["c1", "B", 2], [None, datetime.date(2024, 3, 1), "1.250"]):
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A3:A4")
    book.save(tmp_path / "book.xlsx")
    table = qw.read_table(tmp_path / "book.xlsx")
    assert table.names("clone").tolist() == ["c1", "c1"]
    assert table.names("type").tolist() == ["B", "2024-03-01"]
    assert [note.kind for note in table.notes] == ["dates"]
    with pytest.raises(qw.InputError, match="decimal="):
        table.numbers("n")


def test_an_encoding_can_be_named_and_is_in_the_receipt(tmp_path):
    (tmp_path / "cells.csv").write_bytes("cell,type\na,神経\n".encode("shift_jis"))
    table = qw.read_table(tmp_path / "cells.csv", encoding="shift_jis")
    assert table.names("type").tolist() == ["神経"]
    assert "shift_jis" in table.receipt[0]
    with pytest.raises(qw.InputError, match="encoding='utf-8'"):
        qw.read_table(tmp_path / "cells.csv", encoding="utf-8")


def test_r_files(tmp_path):
    frame = pd.DataFrame({"cell": ["a", "b"], "size": [1.5, 2]})
    rdata.write_rds(tmp_path / "one.rds", frame)
    rdata.write_rda(tmp_path / "two.rda", {"pilot": frame[:1], "main": frame})
    with pytest.raises(qw.InputError, match="'pilot', 'main'.*sheet="):
        qw.read_table(tmp_path / "two.rda")
    for table in (qw.read_table(tmp_path / "one.rds"), qw.read_table(tmp_path / "two.rda", sheet="main")):
        assert table.numbers("size").tolist() == [1.5, 2]


@pytest.mark.parametrize("ending", ["", "\nSizes are in microns\n", "Total,,1\n", '"never closed,x,1\nc,d,2\n'])
@pytest.mark.parametrize("top", ["", "Experiment 4, of May, in two batches, by Kim\n\n"])
def test_a_large_file_reads_as_a_small_one_does(tmp_path, monkeypatch, top, ending):
    rows = [f'c{row},"Crête, {row % 3}",{"NA" if row == 700 else row / 4}\n' for row in range(1500)]
    text = "".join([top, "cell,type,size\n", *rows[:900], "\n", *rows[900:], ending])

    def contents():
        try:
            table = read(tmp_path, text)
        except qw.InputError as error:
            return str(error)
        sizes = np.nan_to_num(table.numbers("size", blank=True))
        return [
            list(each) for each in (table.names("cell"), table.names("type"), sizes, table.frame.index, table.notes)
        ]

    small = contents()
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    assert contents() == small
    if '"never' not in ending:
        assert isinstance(read(tmp_path, text).frame.dtypes.iloc[0], pd.ArrowDtype)


def test_a_sample_sheet():
    sheet = {
        "SAMPLENAME": ["b", "a", "z"],
        "monkey": ["m"] * 3,
        "months": [1, 2, 3],
        "sort": list("TBT"),
        "lot": [7, 8, 9],
    }
    samples = read_samples(sheet, columns={"type": "sort"}).of(["a", "b"], "counts")
    assert [samples.labels(key).tolist() for key in ("type", "animal", "lot")] == [["B", "T"], ["m", "m"], ["8", "7"]]
    assert samples.times("day") == pytest.approx([60.875, 30.4375])
    assert "'z'" in samples.notes[0]
    with pytest.raises(qw.InputError, match="no row for 'c'"):
        samples.of(["c"], "counts")
