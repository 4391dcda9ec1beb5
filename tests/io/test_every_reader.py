"""What holds for the readers of all seven analyses."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import WORDS

import qfm_widgets as qw

TREE = "(((c0:1,c1:1):1,(c2:1,c3:1):1):1,((c4:1,c5:1):1,(c6:1,c7:1):1):1):1;"
CELLS = [f"c{number}" for number in range(8)]


def clean_table(word, seed):
    """A small table whose first column names the rows, or is the first of those that do."""
    random = np.random.default_rng(seed)
    if word == "phylotime":
        return pd.DataFrame({"cell": CELLS, **{f"r{site}": random.integers(-1, 4, 8) for site in range(1, 5)}})
    if word == "icefase":
        return pd.DataFrame({"cell": CELLS, "type": random.permutation(["T cell", "glia", "+/+", "Crête"] * 2)})
    if word == "clinc":
        return pd.DataFrame({"clone": CELLS, **{name: random.integers(0, 50, 8) for name in ("B", "T cell", "-/-")}})
    if word == "san":
        return pd.DataFrame({"lineage": CELLS, "day": [3, 11] * 4, "reads": random.integers(1, 5000, 8)})
    if word == "hspc":
        counts = {"cluster": ["S", "P"] * 4, "time": np.repeat([3, 7.5, 14, 28], 2)}
        return pd.DataFrame({**counts, "labelled": random.integers(200, 5000, 8)})
    if word == "memory":
        rows = pd.MultiIndex.from_product([CELLS[:3], ["a", "b"], np.arange(6) / 4], names=["pair", "cell", "time"])
        return rows.to_frame(index=False).assign(value=random.random(36).round(3))
    states = {"state": ["Stem", "A", "B"], "parent": [None, "Stem", "Stem"], "commitment_time": [3, 8, 8]}
    return pd.DataFrame({**states, "doubling_time": random.uniform(0.4, 0.9, 3).round(2)})


def read(word, table, **options):
    return qw.icefase.read(TREE, table, **options) if word == "icefase" else getattr(qw, word).read(table, **options)


def same(word, one, other):
    if word == "icefase":
        return one.types[0].identical(other.types[0]) and one.notes == other.notes
    if word == "hspc":
        return one.cells.identical(other.cells) and one.notes == other.notes
    return one.identical(other)


def as_r(frame, path, *, sep=",", decimal=".", corner=True):
    """As write.csv, write.csv2 and write.table save it: text in quotes, a bare NA, and row numbers from 1."""

    def field(value):
        return f'"{value}"' if isinstance(value, str) else "NA" if pd.isna(value) else str(value).replace(".", decimal)

    header = ["", *frame.columns] if corner else frame.columns
    rows = [header, *([str(number), *row] for number, row in enumerate(frame.to_numpy(dtype=object), 1))]
    path.write_text("".join(sep.join(map(field, row)) + "\n" for row in rows), encoding="utf-8")


def twice(frame, path):
    frame.to_csv(path)
    pd.read_csv(path).to_csv(path)


WAYS = {
    "to_csv.csv": pd.DataFrame.to_csv,
    "tabs.tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "quoted.csv": lambda frame, path: frame.to_csv(path, quoting=csv.QUOTE_NONNUMERIC),
    "indexed.csv": lambda frame, path: frame.set_index(frame.columns[0]).to_csv(path),
    "reset_index.csv": lambda frame, path: frame.reset_index().to_csv(path),
    "filtered.csv": lambda frame, path: frame.set_axis(3 * frame.index[::-1]).to_csv(path),
    "twice.csv": twice,
    "to_excel.xlsx": pd.DataFrame.to_excel,
    "to_parquet.parquet": pd.DataFrame.to_parquet,
    "write.csv": as_r,
    "write.csv2.csv": lambda frame, path: as_r(frame, path, sep=";", decimal=","),
    "write.table.txt": lambda frame, path: as_r(frame, path, sep=" ", corner=False),
    "read_and_written.csv": lambda frame, path: as_r(frame.assign(X=frame.index + 1)[["X", *frame]], path),
    "write_csv.csv": lambda frame, path: frame.to_csv(path, index=False, na_rep="NA"),
}


@pytest.mark.parametrize("word", WORDS)
@settings(max_examples=4, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**6))
def test_every_default_way_of_saving_gives_the_same_result(tmp_path_factory, word, seed):
    folder = tmp_path_factory.mktemp(word)
    table = clean_table(word, seed)
    clean = read(word, table)
    for name, save in WAYS.items():
        save(table, folder / name)
        assert same(word, read(word, folder / name), clean), name


@pytest.mark.parametrize("word", WORDS)
def test_the_receipt_names_the_file_and_what_was_set_aside(tmp_path, word):
    clean_table(word, 0).to_csv(tmp_path / "mine.csv")
    shown = repr(read(word, tmp_path / "mine.csv"))
    assert all(part in shown for part in ("mine.csv", "UTF-8", "columns: ", "set aside: the unnamed first column"))


@pytest.mark.parametrize("word", WORDS)
def test_a_mistyped_role_is_refused(word):
    with pytest.raises(qw.InputError, match="'tiem' is not known"):
        read(word, clean_table(word, 0), columns={"tiem": "time"})


ENTRIES = {
    "fatemap": lambda data: qw.fatemap.simulate(data, cells_per_type=3, sites=2, rng=0),
    "phylotime": lambda data: qw.phylotime.infer(data, method="paper"),
    "icefase": lambda data: qw.icefase.infer(data, method="paper"),
    "clinc": lambda data: qw.clinc.infer(data, resamples=10),
    "san": lambda data: qw.san.fit(data, free=[], posterior=False),
    "hspc": lambda data: qw.hspc.fit(data, [("S", "P")], starts=1),
    "memory": lambda data: qw.memory.fit(data, half_life=1),
}


@pytest.mark.parametrize("word", WORDS)
def test_each_entry_takes_what_read_returns_and_keeps_its_receipt(word):
    data = read(word, clean_table(word, 0))
    result = ENTRIES[word](data)
    assert result.receipt[: len(data.receipt)] == data.receipt != ()
    assert data.receipt[0] not in repr(result)
