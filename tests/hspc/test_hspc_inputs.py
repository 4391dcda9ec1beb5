"""Counts as people bring them, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets import hspc

EDGES = [("S", "A"), ("A", "B")]
MODEL = hspc.flow_model(
    {"source": ["S", "A"], "target": ["A", "B"], "rate": [0.1, 0.2]},
    {
        "cluster": [*"SAB"],
        "net_proliferation": [0.1, 0.1, -0.05],
        "labelled0": [500, 5, 0],
        "unlabelled0": [9e3, 9e3, 4e4],
    },
    start_time=3,
)
COUNTS = hspc.simulate(MODEL, [3, 7, 12, 27, 100], animals=3, rng=0)


def rates(counts=COUNTS, edges=EDGES, **options):
    return hspc.fit(counts, edges, starts=1, **options).edges["rate"].to_numpy()


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["{:g}", "d{:g}", "Day {:g}"]), st.sampled_from([object, "category"]))
def test_the_order_of_rows_and_the_spelling_of_times_change_nothing(seed, spelling, dtype):
    counts = COUNTS.assign(time=COUNTS["time"].map(spelling.format).astype(dtype))
    shuffled = counts.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    before = shuffled.copy()
    np.testing.assert_array_equal(rates(shuffled, EDGES[::-1]), rates())
    assert shuffled.equals(before)


@pytest.mark.parametrize("factor", [1 / 7, 24])
def test_the_unit_of_time_only_rescales_the_rates(factor):
    np.testing.assert_allclose(rates(COUNTS.assign(time=COUNTS["time"] * factor)) * factor, rates(), rtol=2e-3)


def test_names_change_nothing(tmp_path):
    names = {"S": "NA", "A": "001", "B": "1e5"}
    counts = COUNTS.replace({"cluster": names}).rename(columns={"time": "Day", "labelled": "Tomato+"})
    counts.to_csv(tmp_path / "counts.csv", sep=";", decimal=",", index=False)
    edges = [(names[a], names[b]) for a, b in EDGES]
    np.testing.assert_allclose(
        rates(tmp_path / "counts.csv", edges, columns={"labelled": "Tomato+"}), rates(), rtol=2e-3
    )


def test_blank_counts_are_left_out_and_reported():
    fit = hspc.fit(COUNTS.assign(labelled=COUNTS["labelled"].mask(COUNTS.index.isin([4, 20]))), EDGES)
    assert fit.notes[0].startswith("Left out 2 blank or absent labelled")
    assert fit.freedom == hspc.fit(COUNTS, EDGES).freedom - 2


@pytest.mark.parametrize("method", ["default", "paper"])
def test_one_animal_at_a_time_point_still_fits(method):
    counts = COUNTS[~COUNTS["replicate"].isin(["m7", "m8"])]
    np.testing.assert_allclose(rates(counts, method=method), rates(method=method), rtol=0.6)


def test_a_cluster_that_stays_empty_gets_no_inflow():
    empty = COUNTS[COUNTS["cluster"] == "B"].assign(cluster="C", labelled=0.0, unlabelled=0.0)
    fit = hspc.fit(pd.concat([COUNTS, empty]), [*EDGES, ("B", "C")])
    assert float(fit.curves()["cells"].sel(cluster="C").max()) < 20
    assert fit.edges["determined"].values.tolist() == [True, False, True]


def test_two_times_of_one_animal_fit_and_say_how_little_they_show():
    fit = hspc.fit(COUNTS[COUNTS["replicate"].isin(["m1", "m10"])].drop(columns="unlabelled"), EDGES)
    assert not fit.edges["determined"].any()
    assert any("too few counts" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("counts", "edges", "options", "message"),
    [
        (COUNTS, EDGES[:1], {"root": "S"}, "no path from the root 'S' reaches 'B'"),
        (COUNTS, EDGES[:1], {}, "No edge reaches"),
        (COUNTS, [*EDGES, ("B", "X")], {}, "row 3.*'X' is an unknown cluster"),
        (COUNTS, [*EDGES, ("B", "B")], {}, "flows to itself"),
        (COUNTS, EDGES * 2, {}, "listed twice"),
        (COUNTS[COUNTS["time"] == 7], EDGES, {}, "single time point"),
        (COUNTS.assign(labelled=-1), EDGES, {}, "below 0"),
        (COUNTS.assign(labelled=0), EDGES, {}, "nothing to fit"),
        (COUNTS.drop(columns="replicate"), EDGES, {}, "appears twice"),
        (pd.concat([COUNTS] * 3).assign(cluster=range(135)), EDGES, {}, "Too many clusters"),
        (COUNTS.drop_duplicates(["time", "cluster"]), EDGES, {"method": "paper"}, "needs two animals"),
        (COUNTS, EDGES, {"root": "X"}, "not a cluster"),
        (COUNTS, EDGES, {"switch_times": [200]}, "between the first and the last"),
        (COUNTS, EDGES, {"fixed": {"S->B": 1}}, "no parameter 'S->B'"),
        (COUNTS, EDGES, {"bounds": {"S->A": (2, 1)}}, "upper bound"),
        (COUNTS, EDGES, {"bounds": {"S->A": 1}}, "lowest, highest"),
        (COUNTS, EDGES, {"method": "best"}, "not known"),
    ],
)
def test_bad_input_is_refused_with_its_cause(counts, edges, options, message):
    with pytest.raises(qw.InputError, match=message):
        hspc.fit(counts, edges, **options)


def test_a_search_past_its_limit_or_on_unknown_clusters_is_refused():
    with pytest.raises(qw.InputError, match="not among the baseline's"):
        hspc.find_changes(MODEL, COUNTS.replace({"cluster": {"B": "X"}}))
    names = [f"c{i}" for i in range(30)]
    edges = {"source": names[:-1], "target": names[1:], "rate": [0.1] * 29}
    chain = hspc.flow_model(edges, {"cluster": names, "net_proliferation": [0] * 30, "labelled0": [1] * 30})
    with pytest.raises(qw.InputError, match="Too many models"):
        hspc.find_changes(chain, COUNTS, most=30)
