import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PicklingExecutor

import qfm_widgets as qw
from qfm_widgets.core import Cancelled, Watcher
from qfm_widgets.phylotime import api, date, impute, infer
from qfm_widgets.phylotime.posterior import sampler
from qfm_widgets.tree import matching_nodes, pair_time_rmse, robinson_foulds

METHODS = pytest.mark.parametrize("method", ["default", "paper"])
CLOCK = {"total_time": 10.9, "start_time": 0.6}


def simulate(cells_per_type=110, **faults):
    return qw.fatemap.simulate(qw.fatemap.random(4, rng=1), cells_per_type=cells_per_type, rng=1, **faults)


@pytest.fixture(scope="module")
def run():
    return simulate()


@pytest.fixture(scope="module")
def result(run):
    return infer(run, **CLOCK)


def test_the_default_beats_the_paper_and_knows_how_sure_it_is(run, result):
    assert robinson_foulds(result.tree, run.tree) < 0.75 * robinson_foulds(infer(result, method="paper"), run.tree)
    match, nodes, inner = matching_nodes(result.tree, run.tree), result.nodes, ~result.tree.is_leaf
    assert (match >= 0)[inner].mean() == pytest.approx(nodes["support"][inner].mean().item(), abs=0.07)
    covered = (nodes["time_low"] <= run.tree.time[match]) & (run.tree.time[match] <= nodes["time_high"])
    assert 0.8 < covered[inner & (match >= 0)].mean() < 0.97
    assert np.median(result.sites["rate"] / run.sites["rate"]) == pytest.approx(1, abs=0.1)
    assert result.tree.require_timed() == result.notes == ()


def test_the_authors_simulation(shared):
    matrix = pd.read_csv(shared / "data/qfm/mutant_allele_matrix_2022.csv", dtype=str).iloc[:, :52]
    true, result = shared / "data/qfm/tree.txt", infer(matrix, total_time=14.4)
    assert robinson_foulds(result, true) < 0.75 * robinson_foulds(infer(result, method="paper"), true)
    assert len(set(result.cells["type"].values)) == 16


def test_the_real_tumour(shared):
    result = infer(shared / "data/cassiopeia/3432_NT_T1_alleletable.txt")
    assert (result.tree.n_leaves, result.sites.sizes["site"]) == (226, 30)
    assert result.time_unit == "fraction of the experiment"
    assert (result.nodes["support"][~result.tree.is_leaf] > 0.9).sum() > 5


def test_half_the_entries_missing():
    run = simulate(dropout=0.5)
    result = infer(run.barcodes, **CLOCK)
    assert robinson_foulds(result, run.tree) < 0.75 * robinson_foulds(infer(result, method="paper"), run.tree)
    assert not any("silencing" in note for note in result.notes)


def test_misread_entries_are_found_and_do_little_harm(result, run):
    noisy = infer(simulate(switching=0.03).barcodes, **CLOCK)
    assert robinson_foulds(noisy, run.tree) < robinson_foulds(result, run.tree) + 0.1
    assert pair_time_rmse(noisy, run.tree) < pair_time_rmse(result, run.tree) + 0.2
    assert 2 < float(noisy.notes[0].split()[1].rstrip("%")) < 4


def test_silencing_is_evidence_with_or_without_its_own_code(monkeypatch):
    run = simulate(silencing=0.3, dropout=0.05, sites=25)
    coded, merged = infer(run.barcodes), infer(run.barcodes.clip(min=-1))
    assert any("fitted as silencing" in note for note in merged.notes)
    monkeypatch.setattr("qfm_widgets.phylotime.posterior.characters._LEAST_HERITABLE", 1.0)
    ignored = robinson_foulds(infer(run.barcodes.clip(min=-1)), run.tree)
    assert max(robinson_foulds(coded, run.tree), robinson_foulds(merged, run.tree)) < ignored - 0.02


def test_cells_added_one_by_one_give_as_good_a_tree(run, result):
    model = api.in_content_order(replace(result.as_fit().model, rate_given=np.zeros(50, bool)))
    offered = []
    tree = sampler.refine(model, 0, 1, offer=lambda make: offered.append(make().forest), start_cells=100).forest
    assert robinson_foulds(tree, run.tree) < robinson_foulds(result, run.tree) + 0.03
    assert offered[0].n_leaves == run.tree.n_leaves


def test_dating_keeps_a_topology_and_its_polytomies(run):
    rough = run.tree.collapsed(np.arange(len(run.tree.parent)) % 3 == 0)
    dated = date(rough.to_newick(), run.barcodes, **CLOCK)
    assert np.array_equal(dated.tree.parent, rough.parent)
    assert np.array_equal(dated.tree.leaf_names, rough.leaf_names)
    assert pair_time_rmse(dated, rough) < 0.5
    assert dated.tree.require_timed() == ()
    assert robinson_foulds(infer(dated, exclude_sites=dated.site_names[:1]), rough) == 0


def test_dating_says_what_it_left_out():
    barcodes = {"cell": list("abcd"), "s1": [1, 1, 2, 0]}
    dated = date("(((a,x),(b)),c);", barcodes)
    assert dated.tree.leaf_names.tolist() == list("abc")
    assert [note[-4:] for note in dated.notes] == ["'x'.", "'d'."]
    with pytest.raises(qw.InputError, match="same cell names"):
        date("(x,y);", barcodes)


def test_imputation_recovers_most_gaps_and_touches_nothing_else(run):
    hidden = np.random.default_rng(0).random(run.barcodes.shape) < 0.1
    gappy = infer(run.barcodes.where(~hidden, -1))
    right = (impute(gappy).barcodes == run.barcodes).values
    assert right[~hidden].all()
    assert right[hidden].mean() > 0.6
    sure = impute(gappy, min_probability=0.9).barcodes
    assert (sure == run.barcodes).values[hidden & (sure.values >= 0)].mean() > 0.93


def test_a_new_clock_only_rescales(result, monkeypatch):
    monkeypatch.delattr(api, "refine")
    hours = infer(result, total_time=24 * 10.9, start_time=24 * 0.6, time_unit="h")
    assert hours.nodes["time_high"].values == pytest.approx(24 * result.nodes["time_high"].values)
    assert hours.sites["rate"].values == pytest.approx(result.sites["rate"].values / 24)
    assert hours.cells["type"].identical(result.cells["type"])
    with pytest.raises(NameError):
        infer(result, rng=1)


def test_saved_results_and_settings_reproduce_it(run, tmp_path):
    result = infer(run.barcodes[:30], rates=run.sites, exclude_sites=run.barcodes.site.values[:2].tolist(), **CLOCK)
    assert result.sites["rate"].values[2:] == pytest.approx(run.sites["rate"].values[2:])
    qw.save(result, tmp_path / "result.nc")
    loaded = qw.load(tmp_path / "result.nc")
    assert loaded.identical(result)
    with PicklingExecutor(3) as executor:
        assert infer(run.barcodes[:30], **loaded.settings, executor=executor).identical(result)
    assert infer(loaded, total_time=5).tree.sampling_time == 5.6
    assert len(loaded.tables()["nodes"]) == len(result.tree.parent)


def test_the_quick_tree_comes_first_and_the_job_can_be_cancelled(run):
    previews = []
    watcher = Watcher(on_preview=lambda quick: (previews.append(quick), watcher.cancel()))
    with qw.watch(watcher), pytest.raises(Cancelled):
        infer(run.barcodes[:40], **CLOCK)
    assert previews[0].tree.n_leaves == 40
    assert "support" in infer(previews[0], total_time=3).nodes


def test_chains_that_disagree_say_so(run, monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_GAP", 0.0)
    monkeypatch.setattr(sampler, "_MOST_BATCHES", 3)
    assert not infer(run.barcodes[:20, :8]).converged


@METHODS
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_order_names_and_unit_change_nothing(method, seed):
    rng = np.random.default_rng(seed)
    matrix = simulate(8, dropout=0.1).barcodes.to_pandas()
    first = infer(matrix, total_time=1, method=method).tree
    shuffled = matrix.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    if method == "default":  # the paper's method settles its many ties by name
        shuffled = shuffled.where(shuffled <= 0, 5000 - shuffled).rename(index=lambda name: name[::-1])
        shuffled.columns = [f"r{site}" for site in range(shuffled.shape[1])]
    second = infer(shuffled, total_time=1000, method=method).tree
    assert [name[::-1] if method == "default" else name for name in second.leaf_names] == first.leaf_names.tolist()
    assert second.time == pytest.approx(1000 * first.time)


@METHODS
@pytest.mark.parametrize(
    ("rows", "leaves", "note"),
    [
        ([[0, 0]] * 3, 3, "say nothing"),
        ([[1, 2]] * 40, 40, "most clades are guesses|arbitrary"),
        ([[1, -1, 0], [2, -1, 0]], 2, "read in no cell"),
        ([[1, 0], [-1, -2], [1, 2]], 2, "no site read"),
        ([[1, -1], [-1, 1], [-2, 0], [0, -2]], 4, ""),
    ],
)
def test_barcodes_that_say_little(method, rows, leaves, note):
    result = infer(np.array(rows), method=method, cells_in="rows", clone=False)
    assert result.tree.n_leaves == leaves
    assert re.search(note, " ".join(result.notes))
    assert np.isfinite(result.nodes.to_array()).all()
    assert (result.tree.lengths >= 0).all()


def test_filters():
    matrix = {"cell": list("abcd"), "s1": [1, 1, 1, 1], "s2": [1, 1, 2, -1], "s3": [3, 3, -1, -1], "s4": [0, 2, 2, 0]}

    def kept(**filters):
        result = infer(matrix, method="paper", **filters)
        return "".join(sorted(result.tree.leaf_names)), result.sites["used"].values.nonzero()[0].tolist()

    assert kept(min_states=2) == ("abcd", [1, 3])
    assert kept(max_site_missing=0.3, exclude_sites=["S 1"]) == ("abcd", [1, 3])
    assert kept(max_cell_missing=0.3) == ("abc", [0, 1, 2, 3])
    assert kept(min_informative=3) == ("ab", [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_informative": 9}, "at least 2 cell.*min_informative"),
        ({"exclude_sites": ["x"]}, "names 'x'"),
        ({"rates": 0.1}, "need total_time"),
        ({"rates": 50, "total_time": 10}, "same unit"),
        ({"priors": {"s1": {1: 1.5}}}, "at most 1"),
        ({"priors": {"s9": {7: 0.5}}}, "none of its sites"),
        ({"total_time": 0}, "total_time"),
        ({"start_time": 1}, "needs total_time"),
        ({"clone": "mouse"}, "names no per-cell column"),
        ({"sampled": 2}, "sampled"),
        ({"editing": {0: 0}}, "nothing is edited"),
        ({"editing": {36: 0}}, "after sampling"),
        ({"editing": 36}, "dict from times"),
        ({"tapes": 5}, "number of sites in a tape"),
        ({"min_umis": 2}, "allele table"),
        ({"method": "nj"}, "not known"),
        ({"method": "paper", "topology": "(a,b);"}, "default method"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(qw.InputError, match=message):
        infer({"cell": ["a", "b"], "s1": [1, 1]}, **options)


def test_a_filter_that_leaves_out_nothing_keeps_the_fit(monkeypatch):
    result = qw.datasets.example("phylotime")
    fewer = qw.phylotime.infer(result, method="paper", exclude_sites=result.site_names[:1].tolist())
    assert qw.phylotime.infer(fewer, exclude_sites=()).sites["used"].all()
    monkeypatch.setattr(qw.phylotime.api, "refine", None)
    kept = qw.phylotime.infer(result, max_cell_missing=0.5)
    np.testing.assert_allclose(kept.nodes.to_dataframe(), result.nodes.to_dataframe(), atol=1e-12)


def test_draws_are_binary_trees_near_the_best_one_and_follow_the_clock(run, result):
    assert len(result.draws) == 20
    for draw in result.draws:
        assert set(draw.n_children) == {0, 2}
        assert draw.require_timed() == ()
        assert draw.sampling_time == result.tree.sampling_time
        assert 0 < robinson_foulds(draw, result.tree) < 0.4
    slower = infer(result, total_time=21.8, start_time=1.2)
    assert slower.draws[3].time == pytest.approx(2 * result.draws[3].time)
    assert infer(result, method="paper").draws == ()
    assert result.parts == (result,)


def test_the_draws_of_a_dated_tree_resolve_its_polytomies():
    dated = date("((a,b,c,d),e);", {"cell": list("abcde"), "s1": [1, 1, 1, 1, 0]})
    assert all(matching_nodes(dated.tree, draw).min() >= 0 for draw in dated.draws)
    assert max(robinson_foulds(draw, dated.draws[0]) for draw in dated.draws) > 0


def test_pair_times_and_the_baseline_keep_a_result_s_clock(run):
    result = infer(run.barcodes[:10], method="paper", time_unit="h", **CLOCK)
    times = qw.phylotime.pair_times(result)
    assert times.identical(qw.phylotime.pair_times(run.barcodes[:10], total_time=10.9, time_unit="h", method="paper"))
    assert qw.phylotime.hamming_tree(result).sampling_time == 11.5


def test_intervals_carry_their_level(result):
    assert result.nodes["time_low"].attrs["level"] == result.clones["root_time_high"].attrs["level"] == 0.9
