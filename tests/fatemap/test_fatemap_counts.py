"""The truth of a map, and the tree of a sample, against the authors' panel and a simulation of every cell."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import chi2_contingency

import qfm_widgets as qw
from qfm_widgets.fatemap import panel
from qfm_widgets.fatemap.counts import CountGraph
from qfm_widgets.fatemap.panel import SHAPES
from qfm_widgets.fatemap.sampling import draw_sample


def two_types(end=6.5, daughters=None, **stem):
    rows = [
        {"state": "S", "commitment_time": 3, **stem},
        *({"state": s, "parent": "S", **(daughters or {})} for s in "AB"),
    ]
    return qw.FateMap.from_rows([{"doubling_time": 1, **row} for row in rows], sampling_time=end)


def test_the_truth_of_all_331_panel_maps(shared):
    table = pd.read_csv(shared / "data/qfm/fate_map_panel.csv.gz")
    colless = pd.read_csv(shared / "data/qfm/fate_map_panel_index.csv", index_col="map")["colless"]
    assert table["map"].nunique() == 331
    for number, rows in table.groupby("map"):
        fate_map = qw.fatemap.read(rows, sampling_time=11.5)
        truth = qw.fatemap.truth(fate_map).sel(state=rows["state"].to_numpy())
        np.testing.assert_allclose(truth["commitment_time"], rows["commitment_time"], atol=1e-6, rtol=0)
        np.testing.assert_array_equal(truth["population_size"], rows["population_size"])
        np.testing.assert_array_equal(truth["committed_cells"], rows["committed_cells"])
        assert fate_map.colless == colless[number]


def every_cell(generator, death, resting, asymmetric, cycles, take):
    """The number of ancestors that a sample has at each whole time. A cell is the tuple of its choices so far."""

    def survivors(cells):
        return [cells[i] for i in generator.permutation(len(cells))[math.floor(len(cells) * death) :]]

    def next_cycle(cells):
        still = math.floor(len(cells) * resting)
        return [(*cell, 0) for cell in cells[:still]] + [(*cell, side) for cell in cells[still:] for side in (0, 1)]

    stem, a, b = [()], [], []
    for time in range(6):
        stem, a, b = map(survivors, (stem, a, b))
        n = round(len(stem) / (3 + cycles - time)) if 3 <= time < 3 + cycles else 0
        mixed = round(n * asymmetric)
        half = mixed + (n - mixed) // 2
        a = next_cycle(a) + [(*c, 0) for c in stem[:mixed]] + [(*c, s) for c in stem[mixed:half] for s in (0, 1)]
        b = next_cycle(b) + [(*c, 1) for c in stem[:mixed]] + [(*c, s) for c in stem[half:n] for s in (0, 1)]
        stem = next_cycle(stem[n:])
    sample = survivors(a)[:take] + survivors(b)[:take]
    return [len({cell[:time] for cell in sample}) for time in range(1, 7)]


@pytest.mark.parametrize(
    ("death", "resting", "asymmetric", "cycles"), [(0, 0, 0, 1), (0.15, 0, 0, 1), (0, 0.3, 1, 1), (0, 0, 0.5, 2)]
)
def test_coalescences_agree_in_distribution_with_a_simulation_of_every_cell(death, resting, asymmetric, cycles):
    rates, generator = {"death": death, "resting": resting}, np.random.default_rng(1)
    graph = CountGraph.of(two_types(daughters=rates, asymmetric=asymmetric, cycles=cycles, **rates))
    trees = [draw_sample(graph, np.array([6, 6]), generator).tree for _ in range(500)]
    ours = np.array([[1 + (tree.time[~tree.is_leaf] <= time).sum() for time in range(1, 7)] for tree in trees])
    plain = np.array([every_cell(generator, death, resting, asymmetric, cycles, 6) for _ in range(1500)])
    for a, b in zip(*(np.diff(counts, prepend=1).T for counts in (ours, plain)), strict=True):
        table = pd.DataFrame([Counter(a), Counter(b)]).fillna(0)
        assert chi2_contingency(table.loc[:, table.sum() >= 20]).pvalue > 0.001


def test_asymmetric_commitment_is_a_cycle_later_and_parts_every_pair_of_sisters():
    run = qw.fatemap.simulate(two_types(end=4.5, asymmetric=1), cells_per_type=8, sites=0, rng=0)
    stem = run.truth.sel(state="S")
    assert (stem["commitment_time"], stem["population_size"], stem["sampling_fraction"]) == (4, 8, 1)
    assert all(sorted(pair) == ["A", "B"] for pair in run.types.sel(cell=run.tree.leaf_names).values.reshape(-1, 2))


def test_prolonged_commitment_has_the_weighted_time_and_the_summed_size():
    # Half of 8 cells commit at 3, and their 8 sisters' daughters at 4: 2 + 4 mothers.
    stem = qw.fatemap.truth(two_types(cycles=2)).sel(state="S")
    assert (stem["population_size"], stem["commitment_time"]) == (6, pytest.approx((2 * 3 + 4 * 4) / 6))


def test_a_multifurcation_gives_each_daughter_its_share():
    rows = [{"state": name, "parent": "S", "share": share} for name, share in zip("ABC", (0.5, 0.3, None), strict=True)]
    truth = qw.fatemap.truth(qw.FateMap.from_rows([{"state": "S", "commitment_time": 3}, *rows], sampling_time=5))
    assert truth["committed_cells"].values[1:].tolist() == [32, 19, 13]


def test_the_sampling_fraction_counts_the_mothers_with_sampled_progeny():
    run = qw.fatemap.simulate(two_types(end=9.5, commitment_time=7), cells_per_type=20, sites=0, rng=3)
    lineages = 1 + (run.tree.time[~run.tree.is_leaf] < 7).sum()
    assert run.truth["sampling_fraction"].sel(state="S") == lineages / 64


@pytest.mark.parametrize("shape", SHAPES)
def test_random_maps_are_like_the_panel(shape):
    fate_map = qw.fatemap.random(16, shape=shape, rng=4)
    assert fate_map.identical(qw.fatemap.random(16, shape=shape, rng=4))
    assert fate_map.colless == {"balanced": 0, "pectinate": 105}.get(shape, fate_map.colless)
    times = fate_map.tree.time[~fate_map.tree.is_leaf]
    assert 2.5 <= times.min() < times.max() <= 10.9
    assert 0.35 <= fate_map.doubling_time.min() < fate_map.doubling_time.max() <= 0.6
    assert qw.fatemap.simulate(fate_map, sites=0, rng=0).tree.n_leaves == 1600


def test_event_times_solve_the_papers_linear_program():
    generator = np.random.default_rng(0)
    tree = qw.fatemap.random(32, rng=0).tree
    order, doubling = panel._event_order(tree, generator), generator.uniform(0.3, 0.6, len(tree.parent))
    rank = {state: i for i, state in enumerate(order)}
    spans = [[rank[tree.parent[state]] < gap <= rank[state] for gap in range(len(order))] for state in order[1:]]
    optimum = linprog(np.ones(len(order)), A_ub=-np.array(spans, float), b_ub=-doubling[tree.parent[order[1:]]])
    assert panel.earliest_times(tree, order, doubling)[-1] == pytest.approx(optimum.fun)
