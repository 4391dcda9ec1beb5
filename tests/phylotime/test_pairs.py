import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets.phylotime import hamming_tree, infer, pair_times
from qfm_widgets.tree import pair_time_rmse


@pytest.mark.parametrize("column", ["default", "missing", "known"])
def test_the_authors_pair_times(shared, column):
    data, expected = shared / "data/qfm", pd.read_csv(shared / "expected/qfm/phylotime_pairs.csv")
    matrix = pd.read_csv(data / f"mutant_allele_matrix{'_with_missing' * (column == 'missing')}.csv", dtype=str)[::8]
    known = {"rates": data / "mut_p_mut_rate.csv", "priors": data / "allele_priors_seen.csv"}
    times = pair_times(matrix, total_time=10.9, method="paper", **(known if column == "known" else {})).values
    assert np.abs(times[expected.row_a // 8, expected.row_b // 8] - expected[column]).max() < 0.001 * 10.9
    if column != "known":
        theirs = pd.read_csv(shared / "expected/qfm/phylotime_site_parameters.csv")
        sites = infer(matrix, total_time=10.9, method="paper").sites
        assert sites["rate"].values == pytest.approx(theirs[f"rate_{column}"].values)
        assert sites["n_alleles"].values.tolist() == theirs[f"n_alleles_{column}"].tolist()


def time_of_pair(a, b, rates, priors, total_time):
    sites = [f"s{site}" for site in range(len(a))]
    matrix = pd.DataFrame([a, b], pd.Index(["a", "b"], name="cell"), sites)
    by_site = {site: {1: prior, 2: prior} for site, prior in zip(sites, priors, strict=True)}
    return pair_times(matrix, total_time=total_time, rates=dict(zip(sites, rates, strict=True)), priors=by_site).values[
        0, 1
    ]


def test_the_authors_edge_cases(shared):
    for case in json.loads((shared / "expected/qfm/phylotime_edge_cases.json").read_text()):
        found = time_of_pair(*(case[key] for key in ("cell_a", "cell_b", "rates", "allele_prob", "total_time")))
        expected = case["r_result"] if case["global_maximum"] is None else case["global_maximum"]
        assert found == pytest.approx(expected, abs=0.001 * case["total_time"]), case["name"]


def plain_log_likelihood(a, b, rates, priors, since):
    total = np.zeros(len(since))
    for x, y, rate, prior in zip(a, b, rates, priors, strict=True):
        q, r, k = 1 - np.exp(-rate * since), np.exp(-rate * (1 - since)), int(x > 0) + int(y > 0)
        if x == y > 0:
            total += np.log(prior * (1 - r) + r * prior**2 * q**2)
        elif min(x, y) >= 0:
            total += np.log(r) + k * np.log(q) - (2 - k) * rate * since
    return total


@given(st.integers(0, 10**6), st.integers(5, 70), st.sampled_from([0.0, 0.5]), st.sampled_from([0.05, 0.5, 1.0]))
def test_the_kernel_finds_the_highest_point_of_the_likelihood(seed, sites, dropout, top_prior):
    rng = np.random.default_rng(seed)
    rates, priors = rng.lognormal(0.5, 1, sites).clip(max=25), rng.uniform(0.01, 1, sites) * top_prior
    a, b = rng.integers(0, 3, (2, sites))
    b = np.where(rng.random(sites) < rng.random(), a, b)
    a[1:][rng.random(sites - 1) < dropout] = b[1:][rng.random(sites - 1) < dropout] = -1
    grid = np.linspace(1e-6, 1, 10_001)
    curve = plain_log_likelihood(a, b, rates, priors, grid)
    assert time_of_pair(a, b, rates, priors, 1) == pytest.approx(grid[curve.argmax()], abs=0.001)


def test_the_papers_tree_beats_hamming_on_times_and_agrees_with_its_curves():
    run = qw.fatemap.simulate(qw.fatemap.random(4, rng=0), cells_per_type=60, dropout=0.1, rng=0)
    clock = {"total_time": run.total_time, "start_time": run.start_time}
    result = infer(run.barcodes, method="paper", **clock)
    assert pair_time_rmse(result.tree, run.tree) < 0.7 * pair_time_rmse(hamming_tree(run.barcodes, **clock), run.tree)
    assert result.tree.time[result.tree.leaves] == pytest.approx(run.tree.sampling_time)
    a, b = result.tree.leaf_names[[10, 14]]
    curve = result.likelihood_curve(a, b)
    assert float(curve.idxmax()) == pytest.approx(result.pair_times().loc[a, b].item(), abs=0.06)
    assert curve.attrs["pair_time"] == pytest.approx(result.pair_times([b, a]).values[0, 1], abs=1e-3)


def test_hamming_distance_counts_only_sites_that_both_cells_have():
    tree = hamming_tree({"cell": list("abc"), "s1": [1, -1, 2], "s2": [1, -1, 2], "s3": [1, 1, 2], "s4": [3, 0, 1]})
    assert tree.time[tree.mrca(*tree.nodes_of("ab"))] == 0.5


def test_the_square_of_pair_times_is_in_the_order_of_the_table_and_takes_little_more_memory_than_itself():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 4, (2500, 8)), [f"c{cell}" for cell in rng.permutation(2500)]).add_prefix("s")
    result = infer(table, method="paper")
    in_order = result.pair_times(sorted(table.index))
    with ThreadPoolExecutor(1) as executor:
        tracemalloc.start()
        times = pair_times(table, method="paper", executor=executor)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1.45 * times.nbytes
    assert times["cell_a"].values.tolist() == table.index.tolist()
    np.testing.assert_allclose(times, in_order.sel(cell_a=table.index, cell_b=table.index), atol=1e-6)
