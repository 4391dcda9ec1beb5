from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets.fatemap.examples import embryo
from qfm_widgets.fatemap.panel import SHAPES

SMALL = {
    "cells_per_type": [2, 40],
    "sites": [3, 40],
    "repeats": 2,
    "most_repeats": 5,
    "widen": False,
    "method": "quick",
    "target": {"clades": 0.8},
    "rng": 0,
}


@pytest.fixture(scope="module")
def designs():
    return qw.study.plan(embryo(), **SMALL)


def test_the_plan_picks_the_cheapest_design_that_meets_the_target(designs):
    assert designs["clades"].dims == ("cells_per_type", "sites", "rates", "dropout", "replicates", "repeat")
    best = qw.study.cheapest(designs)
    assert (best["cells_per_type"], best["sites"], best["sequenced_cells"]) == (40, 40, 320)
    runs = designs["clades"].count("repeat")
    assert (runs.sel(cells_per_type=2).max(), runs.where(designs["best"]).max()) == (2, 5)
    assert qw.study.cheapest(designs, {"time_rmse": 100})["sequenced_cells"] == 320  # the others have too few runs
    assert qw.study.cheapest(designs, {"time_rmse": 0}) is None


def test_the_plan_is_the_same_on_any_executor_and_streams_its_runs(designs):
    previews = []
    with ThreadPoolExecutor(3) as executor, qw.watch(qw.Watcher(on_preview=previews.append)):
        assert qw.study.plan(embryo(), executor=executor, **SMALL).identical(designs)
    assert [int(part["clades"].count()) for part in previews] == list(range(1, int(designs["clades"].count()) + 1))
    assert not any(part["best"].any() for part in previews)


def test_two_lucky_runs_pass_no_target(designs):
    lucky = designs.isel(repeat=[0, 1]).assign(clades=lambda part: part["clades"] * 0 + 1)
    assert qw.study.cheapest(lucky, {"clades": 0.8}) is None


def test_the_sweep_widens_when_its_smallest_sample_is_enough():
    designs = qw.study.plan("((A:6,B:6):2,C:8):2;", cells_per_type=[200, 400], sites=1, method="true tree", rng=0)
    assert designs["cells_per_type"].values.tolist() == [50, 100, 200, 400]
    assert designs.attrs["advice"].endswith("50 of each type, with 1 site. No smaller sample was tried.")


def test_a_comparison_of_two_conditions_is_sized_by_its_power():
    early, late = (f"((A:{9 - t},B:{9 - t})AB:{t - 2},C:7):2;" for t in (4, 5))
    options = {"cells_per_type": [5, 200], "sites": 1, "method": "true tree", "widen": False, "rng": 0}
    designs = qw.study.plan(early, versus=late, state="AB", **options)
    assert qw.study.cheapest(designs)["sequenced_cells"] == 1200
    assert designs["power"].sel(cells_per_type=5).mean() < 0.5


def test_every_axis_of_the_design_acts():
    axes = {"rates": ["slow", 0.2], "dropout": [0, 0.8], "replicates": [1, 2]}
    designs = qw.study.plan(
        embryo(), cells_per_type=30, sites=30, repeats=1, most_repeats=1, method="paper", rng=0, **axes
    ).squeeze()
    assert designs["sequenced_cells"].values.tolist() == [240, 480]
    found = designs["clades"].sel(replicates=2)
    assert found.sel(rates="0.2", dropout=0) > max(
        found.sel(rates="slow", dropout=0), found.sel(rates="0.2", dropout=0.8)
    )


@pytest.mark.parametrize(
    "options", [{"sites": []}, {"rates": "quick"}, {"target": {"accuracy": 1}}, {"repeats": 10**6}]
)
def test_a_bad_sweep_is_refused_before_any_run(options):
    with pytest.raises(qw.InputError):
        qw.study.plan(embryo(), **options)


def test_a_pilot_gives_a_map_with_its_own_times_and_sizes():
    pilot = qw.icefase.infer(qw.datasets.example("fatemap"))
    truth = qw.fatemap.truth(qw.study.fate_map_of(pilot)).sel(state=pilot.states["state"])
    np.testing.assert_allclose(truth["commitment_time"], pilot.states["commitment_time"], atol=0.05)
    np.testing.assert_allclose(truth["population_size"], pilot.states["population_size"], rtol=0.1)
    assert (
        qw.study.plan(pilot, cells_per_type=60, sites=1, repeats=1, most_repeats=1, method="true tree", rng=0)["clades"]
        == 1
    )


@pytest.mark.parametrize("method", ["paper", "default"])
@pytest.mark.parametrize("seed", range(8))
def test_any_pilot_gives_a_map_that_grows(method, seed):
    fate_map = qw.fatemap.random(12, shape=SHAPES[seed % 5], rng=seed)
    run = qw.fatemap.simulate(fate_map, cells_per_type=2 + 5 * seed, sampling="proportional", sites=8, rng=seed)
    tree = qw.study.cell_tree(run, method="paper").tree
    pilot = qw.icefase.infer(tree, run.types, method=method, root_time=0 if seed % 2 else None, cutoff=0.1 * (seed % 3))
    if pilot.states["commitment_time"].isnull().all():
        with pytest.raises(qw.InputError, match="resolves no state"):
            qw.study.fate_map_of(pilot)
        return
    again = qw.fatemap.simulate(qw.study.fate_map_of(pilot), sampling="capped", sites=0, rng=0)
    assert qw.tree.robinson_foulds(again.fate_map.tree, pilot.topology) == 0


@pytest.mark.parametrize("method", ["paper", "default"])
def test_only_well_sampled_states_have_settled(method):
    run = qw.datasets.example("fatemap")
    result = qw.icefase.infer(run, method=method, topology=run.fate_map.tree)
    table = qw.study.saturation(result, fractions=[0.25], repeats=3, rng=0)
    assert table["fraction"].values.tolist() == [0.25, 0.5, 1]
    for name in ("time_settled", "size_settled"):
        assert table[name].sel(state=["Epiblast", "Myogenic"]).values.tolist() == [True, False]
    assert table["state_settled"].all()


def test_scores_of_a_wrong_map():
    run = qw.fatemap.simulate("(((A:4,B:4)AB:2,C:6)ABC:2,D:8)All:2;", sites=0, rng=0)
    result = qw.icefase.infer(run, topology="(((A,C),B),D);", method="paper")
    errors = qw.study.state_errors(run, result)
    assert errors["resolved"].values.tolist() == [True, False, False]
    assert errors["time"].notnull().values.tolist() == [True, True, False]
    assert qw.study.score(run, result) == {
        "clades": 0.5,
        "kc0": pytest.approx(2**0.5),
        "time_rmse": 0,
        "log2_size_rmse": 0,
        "bias_rmse": 0,
    }
