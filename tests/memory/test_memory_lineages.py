"""Whole lineages, as trackers write them."""

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets import memory


def film(families, generations, lam=0.8, seed=0):
    """A row for each cell and frame, with 12 frames an hour apart to a cell. Cells are numbered from 1."""
    parts = []
    random = np.random.default_rng(seed)
    for family in range(families):
        rows = memory.simulate_lineage(memory.Model(lam=lam), generations, cycle=11, rng=random).to_dataframe()
        rows = rows.reset_index()
        first = 1 + family * (2 ** (generations + 1) - 1)
        columns = {
            "cell": first + rows.cell,
            "parent": np.where(rows.cell > 0, first + (rows.cell - 1) // 2, 0),
            "frame": (12 * rows.generation + rows.age).astype(int),
            "value": rows.reporter.round(2),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


FILM = film(4, 3)
CLEAN = memory.read(FILM, frame_interval=1)


def assert_same(traces):
    def in_order(each):
        return np.sort(np.sort(each.values.to_numpy(), axis=1), axis=0)

    np.testing.assert_allclose(in_order(traces), in_order(CLEAN))
    assert (traces.relation, traces.frame_interval) == ("sisters", pytest.approx(1))
    assert sorted(traces.starts.ravel()) == sorted(CLEAN.starts.ravel())
    assert traces.lineage.summary() == "60 cells in 4 families"


def test_a_table_of_parents_gives_sisters_on_the_films_clock():
    assert CLEAN.values.shape == (28, 2, 12)
    assert (
        CLEAN.values.sel(pair="3")[:, 0].values.tolist() == FILM.query("cell in (2, 3) and frame == 12").value.tolist()
    )
    assert_same(memory.read(CLEAN.lineage.tables()["lineage"].sample(frac=1, random_state=0)))
    assert_same(memory.read(FILM.assign(frame=FILM.frame % 12), frame_interval=1))


@pytest.mark.parametrize(("relation", "pairs"), [("sisters", 28), ("cousins", 24), ("mother-daughter", 16)])
def test_no_cell_is_in_two_pairs(relation, pairs):
    traces = memory.read(CLEAN, relation=relation)
    assert len(np.unique(traces.values.to_numpy().reshape(-1, 12), axis=0)) == 2 * len(traces.values) == 2 * pairs


def test_btrack(tmp_path):
    table = {
        "ID": FILM.cell, "t": FILM.frame, "x": 1, "y": 2, "z": 0,
        "parent": FILM.parent.where(FILM.parent > 0, FILM.cell),
        "root": 1, "state": 5, "generation": FILM.frame // 12, "dummy": 0, "gfp": FILM.value,
    }  # fmt: skip
    pd.DataFrame(table).astype(float).to_csv(path := tmp_path / "tracks.csv", sep=" ", index=False)
    assert_same(memory.read(path, frame_interval=1))
    path.write_text(path.read_text().replace(" gfp", ""))  # as btrack's own exporter leaves it
    assert_same(memory.read(path, frame_interval=1))
    with pytest.raises(qw.InputError, match="btrack's times count frames"):
        memory.read(path)


def test_the_cell_tracking_challenge_with_a_track_that_is_found_again(tmp_path):
    again = (FILM.cell == 2) & (FILM.frame > 17)
    rows = FILM.assign(cell=FILM.cell.mask(again, 99), parent=FILM.parent.replace(2, 99).mask(again, 2))
    tracks = rows.groupby("cell").agg(first=("frame", "min"), last=("frame", "max"), parent=("parent", "first"))
    tracks.to_csv(tmp_path / "res_track.txt", sep=" ", header=False)
    values = rows.drop(columns="parent").rename(columns={"cell": "label", "value": "intensity_mean"})
    assert_same(memory.read(values, lineage=tmp_path / "res_track.txt", frame_interval=1))


def write_as_trackmate(table, path, units):
    names = [header.replace("_", " ").capitalize() for header in table]
    heading = [",".join(row) for row in (table.columns, names, names, [units.get(header, "") for header in table])]
    path.write_text("\n".join([*heading, table.to_csv(header=False, index=False)]))


def test_trackmate(tmp_path):
    spots = pd.DataFrame({"LABEL": "ID" + FILM.index.astype(str), "ID": FILM.index, "TRACK_ID": (FILM.cell - 1) // 15})
    spots = spots.assign(
        POSITION_X=1.0, POSITION_T=3600.0 * FILM.frame, FRAME=FILM.frame, MEAN_INTENSITY_CH1=FILM.value
    )
    last_spot = pd.Series(FILM.index, FILM.cell).groupby(level=0).max()
    before = pd.Series(FILM.index - 1).where(FILM.frame % 12 > 0, FILM.parent.map(last_spot)).dropna().astype(int)
    edges = pd.DataFrame({"LABEL": "edge", "SPOT_SOURCE_ID": before, "SPOT_TARGET_ID": before.index, "EDGE_TIME": 1.0})
    write_as_trackmate(spots.sample(frac=1, random_state=0), tmp_path / "spots.csv", {"POSITION_T": "(sec)"})
    write_as_trackmate(edges, tmp_path / "edges.csv", {"EDGE_TIME": "(sec)"})
    assert_same(memory.read(tmp_path / "spots.csv", lineage=tmp_path / "edges.csv"))
    with pytest.raises(qw.InputError, match="table of edges"):
        memory.read(tmp_path / "spots.csv")


def test_cells_in_rows_with_a_table_of_parents():
    rows = FILM.pivot(index="cell", columns="frame", values="value").reset_index()
    assert_same(memory.read(rows, lineage=FILM[["cell", "parent"]].drop_duplicates(), frame_interval=1))


def test_a_mother_whose_track_goes_on_is_cut_at_each_daughter():
    name = {0: 0}
    for cell, parent in FILM[["cell", "parent"]].drop_duplicates().to_numpy():
        name[cell] = name[parent] if (cell - 1) % 15 % 2 else cell
    rows = FILM.assign(cell=FILM.cell.map(name), parent=FILM.parent.map(name))
    assert_same(memory.read(rows, frame_interval=1))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FILM.assign(parent=FILM.parent.mask(FILM.cell == 1, 4)), "descend from themselves"),
        (FILM.assign(parent=FILM.parent.mask(FILM.index == 14, 5)), "has the parents"),
        (FILM.assign(parent=0), "No cell has a parent"),
        (FILM.rename(columns={"value": "gfp"}).assign(rfp=1), "could be 'gfp'"),
        (FILM.assign(frame=FILM.frame.mask(FILM.index == 3, 10**9)), "Too many values"),
    ],
)
def test_faults_are_named(table, message):
    with pytest.raises(qw.InputError, match=message):
        memory.read(table, frame_interval=1)


def test_one_value_for_each_cell_measures_how_long_memory_lasts(tmp_path):
    cells = film(60, 4, lam=0.7).query("frame % 12 > 3").groupby(["cell", "parent"], as_index=False).value.mean()
    result = memory.fit(cells.rename(columns={"value": "cycle length (h)"}))
    pairs = result.relatives["pairs"].to_series() / 60
    assert pairs.tolist() == [15, 30, 28, 24, 28, 28, 48]
    kept = result.persistence.sel(quantity="kept")
    assert kept["estimate"] == pytest.approx(0.7, abs=0.1)
    assert kept["high"] - kept["low"] < 0.25
    qw.save(result, tmp_path / "cells.nc")
    assert memory.fit(qw.load(tmp_path / "cells.nc")).identical(result)
    assert list(qw.show(result).panels) == ["Correlation by relation", "Family trees"]


def test_a_trend_over_the_generations_is_not_inheritance():
    cells = film(30, 4).groupby(["cell", "parent"], as_index=False).frame.min()
    values = 10 + cells.pop("frame") + np.random.default_rng(0).normal(size=len(cells))
    result = memory.fit(cells.assign(value=values))
    assert abs(result.relatives["correlation"]).max() < 0.15


def test_a_fitted_lineage_is_saved_and_shown(tmp_path):
    result = memory.fit(CLEAN, half_life=1)
    assert "few_families" in [note.kind for note in result.notes]
    qw.save(result, tmp_path / "film.nc")
    assert qw.load(tmp_path / "film.nc").identical(result)
    assert "Family trees" in list(qw.show(result, tab="Lineage").panels)
