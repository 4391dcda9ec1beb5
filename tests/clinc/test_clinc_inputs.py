"""Every layout gives one result, and bad input gets a message."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import qfm_widgets as qw
from qfm_widgets import clinc

WIDE = clinc.simulate(clinc.Process("(((A,B),NA),(001,Rétine));", [("001", "B", 0.3)]), 900, rng=0)
WIDE = WIDE[WIDE.sum(axis=1) > 0].rename(index="c{}".format).rename_axis("clone")
LONG = WIDE.reset_index().melt("clone", var_name="type", value_name="count").query("count > 0")
CELLS = LONG.loc[LONG.index.repeat(LONG["count"]), ["clone", "type"]].reset_index(drop=True)


def same(result, other):
    return all(getattr(result, name).identical(getattr(other, name)) for name in ("triples", "clades", "transitions"))


@pytest.fixture(scope="module")
def clean():
    return clinc.infer(WIDE)


def cospar(column="state_info"):
    clones = pd.factorize(CELLS["clone"])[0]
    membership = sparse.csr_matrix((np.ones(len(clones), dtype=bool), (np.arange(len(clones)), clones)))
    obs = pd.DataFrame({column: pd.Categorical(CELLS["type"])}, index=CELLS.index.astype(str))
    return anndata.AnnData(obs=obs, obsm={"X_clone": membership})


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        (WIDE.reset_index(drop=True), {}),
        (WIDE.replace(0, np.nan), {}),
        (WIDE.assign(Total=WIDE.sum(axis=1)), {}),
        (WIDE.T, {}),
        (LONG, {}),
        (
            LONG.set_axis(["tag", "kind", "size"], axis=1),
            {"columns": {"clone": "tag", "type": "kind", "count": "size"}},
        ),
        (CELLS.rename_axis("cell"), {}),
        (pd.concat([CELLS, pd.DataFrame({"clone": ["NA", None, "c1"], "type": ["A", "B", None]})]), {}),
        (WIDE.to_numpy(), {"types": list(WIDE)}),
        (sparse.coo_matrix(WIDE.to_numpy().T), {"types": list(WIDE), "layout": "transposed"}),
        (cospar(), {}),
        (cospar("label"), {"columns": {"type": "label"}}),
        (anndata.AnnData(obs=CELLS.rename(index=str).assign(counts=7)), {}),
    ],
)
def test_layouts_in_memory(counts, options, clean):
    assert same(clinc.infer(counts, **options), clean)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("plain.tsv", lambda path: WIDE.to_csv(path, sep="\t", index=False)),
        ("german.csv", lambda path: WIDE.astype(float).to_csv(path, sep=";", decimal=",", encoding="cp1252")),
        ("r.csv.gz", lambda path: WIDE.reset_index(drop=True).to_csv(path)),
        ("turned.csv", lambda path: WIDE.T.to_csv(path)),
        ("cells.csv", lambda path: CELLS.set_axis(["Clone ID", "Cell Type"], axis=1).to_csv(path, index=False)),
        ("long.parquet", LONG.to_parquet),
    ],
)
def test_files(name, write, clean, tmp_path):
    write(tmp_path / name)
    assert same(clinc.infer(tmp_path / name), clean)


@given(st.integers(0, 1000))
def test_order_and_names_change_nothing(clean, seed):
    shuffled = WIDE.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    assert same(clinc.infer(shuffled), clean)
    renamed = clinc.infer(shuffled.set_axis(list("VWXYZ"), axis=1))
    assert renamed.triples["z"].equals(clean.triples["z"])
    assert (renamed.clades["support"].values == clean.clades["support"].values).all()


def test_uneven_sampling_changes_no_z_score(clean):
    scaled = clinc.infer(WIDE * [0.5, 4, 1, 64, 0.125])
    np.testing.assert_allclose(np.sort(scaled.triples["z"]), np.sort(clean.triples["z"]))


def test_useless_types_are_named_and_left_out(clean):
    result = clinc.infer(WIDE.assign(empty=0, flat=2))
    assert same(result, clean)
    assert result.notes[:2] == (
        "Left out, with no cells: 'empty'.",
        "Left out, with the same count in every clone: 'flat'.",
    )
    apart = pd.concat([WIDE, pd.DataFrame({"apart": [3]}, index=["new"])]).fillna(0)
    assert clinc.infer(apart).notes[0] == "Left out, with no clone shared with another type: 'apart'."


@pytest.mark.parametrize("method", ["default", "paper", "fit"])
def test_degenerate_tables_give_finite_results(method):
    twins = clinc.infer(WIDE.assign(twin=WIDE["A"]), method=method, resamples=100)
    assert "A+twin" in twins.clades["clade"]
    assert np.isfinite(twins.triples["z"]).all()
    tiny = clinc.infer(np.array([[1, 1, 0, 0], [0, 2, 1, 0], [0, 0, 0, 0], [3, 0, 0, 1]]), method=method, resamples=100)
    assert np.isfinite(tiny.triples["z"]).all()
    assert any("rough" in note for note in tiny.notes)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (WIDE.assign(B=-1), {}, "row 1, column 'B': -1 is below 0"),
        (sparse.csr_array(-np.eye(3)), {}, "row 1, column '0': -1 is not a number of cells"),
        (np.full((4, 3), np.nan), {}, "nan is not a number of cells"),
        (WIDE[["A", "B"]], {}, "at least three"),
        (WIDE.assign(A=0, B=0, NA=0), {}, "at least three cell types, and has 2. Left out, with no cells"),
        (WIDE, {"include": ["A", "Z"]}, "include holds 'Z'"),
        (WIDE, {"fdr": 0}, "fdr must be"),
        (WIDE, {"method": "paper", "resamples": 5}, "resamples must be"),
        (WIDE.assign(kind=np.resize(["x", "y"], len(WIDE))), {}, "column 'kind': it holds text"),
        (WIDE.reset_index(drop=True).reset_index(names="no"), {}, "numbers the rows"),
        (WIDE.iloc[[0, 0, 1, 2, 3, 4, 5]], {}, "more than once"),
        (WIDE.head(3).T.rename_axis(None).T.rename_axis(None), {}, "layout="),
        (LONG.rename(columns={"count": "reads"}), {}, "may be the number of cells"),
        (LONG.replace({"type": {"B": "a"}}), {}, "spellings of one type"),
        (cospar("label"), {}, "no column is called 'type'"),
        (WIDE.to_numpy(), {"types": ["A"]}, "a different name for each"),
        (sparse.coo_array((10**9, 5)), {}, "Too many clones"),
        (np.ones((100, 65)), {}, "Too many cell types"),
        (np.random.default_rng(0).poisson(1, (50, 25)), {"method": "fit"}, "Too many cell types for method='fit'"),
    ],
)
def test_bad_input(counts, options, message):
    with pytest.raises(qw.InputError, match=message):
        clinc.infer(counts, **options)


def test_sparse_input_stays_sparse_and_unchanged():
    matrix = sparse.random_array((200_000, 40), density=0.005, format="csc", rng=0, dtype=np.float32).ceil()
    before = matrix.copy()
    clinc.infer(WIDE)  # compiles
    tracemalloc.start()
    clinc.infer(matrix, resamples=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 40 * 4
    assert (matrix != before).nnz == 0
