"""Against the authors' parameters, data and results."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qfm_widgets as qw
from qfm_widgets import hspc
from qfm_widgets.hspc.course import TimeCourse
from qfm_widgets.hspc.estimation.noise import Noise
from qfm_widgets.hspc.estimation.posing import pose
from qfm_widgets.hspc.physical import crowded_sizes
from qfm_widgets.hspc.trajectory.published import PublishedProblem
from qfm_widgets.hspc.trajectory.reading import Sample, read_cells, read_sizes

DAYS = [3, 7, 12, 27, 49, 76, 112, 161, 269]
STRUCTURE = {"root": "0a", "logistic": True, "hidden": {"0": ["0a", "0b", "0c"]}}
TRAJECTORIES = {"monocyte": 6, "megakaryocyte": 7, "neutrophil": 10, "erythroid": 11}


@pytest.fixture(scope="module")
def expected(shared):
    return lambda name: pd.read_csv(shared / f"expected/hspc/{name}.csv", dtype={"cluster": str, "clusters": str})


@pytest.fixture(scope="module")
def model(shared):
    return qw.datasets.load("hspc")


def test_the_loaders_decode_the_authors_files(shared, model):
    folder = shared / "data/hspc"
    options = {"root": "0a", "logistic": (0.012987, 132920), "start_time": 3}
    tidy = hspc.flow_model(folder / "edges.csv", folder / "clusters.csv", **options)
    assert tidy.graph.names == model.graph.names
    np.testing.assert_allclose(model.values[model.graph.used], tidy.values[model.graph.used], rtol=1e-5)
    counts = pd.read_csv(folder / "transplant_counts.csv")
    assert qw.datasets.load("hspc", "transplant")["cells"].tolist() == counts["cells"].tolist()


def test_forward_solve(model, expected):
    table = expected("forward_recomputed").set_index(["day", "cluster"])
    for population in ("labelled", "unlabelled"):
        ours = model.solve(DAYS).sel(population=population).to_series()
        np.testing.assert_allclose(ours[table.index], table[population], rtol=1e-5)


def test_residence_times(model, expected):
    table = expected("residence_times")
    np.testing.assert_allclose(
        model.residence_times().to_series()[table["cluster"]], table["residence_time"], rtol=1e-4
    )


def test_journey_times(model, expected):
    table = expected("journey_times").set_index("cluster")
    assert model.journey_times(method="paper").to_series()[table.index].tolist() == table["journey_time"].tolist()
    first = model.journey_times().to_series()[table.index]
    np.testing.assert_allclose(first, table["elapsed_first_crossing_recomputed"], atol=0.02)


def test_ablation(model, expected):
    table = expected("ablation_cluster0").set_index(["elapsed_days", "cluster"])["relative_size"]
    for method in ("paper", "default"):
        ours = model.ablate("0", np.arange(270), method=method).to_series()
        np.testing.assert_allclose(ours[table.index], table, atol=1e-3)
    assert float(model.ablate("0a", np.arange(270), method="paper").min()) == pytest.approx(0.939, abs=1e-3)


def test_the_biphasic_model_switches_with_a_continuous_state(shared):
    folder = shared / "data/hspc"
    clusters = pd.read_csv(folder / "biphasic_clusters.csv", dtype={"cluster": str})
    clusters["observed_as"] = clusters["cluster"].str.rstrip("abc")
    logistic = pd.read_csv(folder / "biphasic_logistic.csv", index_col=0).to_numpy().T
    options = {"root": "0a", "logistic": logistic, "switch_times": [27], "start_time": 3}
    model = hspc.flow_model(folder / "biphasic_edges.csv", clusters, **options)
    assert (model["0c->4 phase 1"], model["0c->4 phase 2"]) == (1.6544, 2.3241e-07)
    np.testing.assert_allclose(*model.solve([27 - 1e-7, 27 + 1e-7]), rtol=1e-4)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_22_simulated_compartments_fit_below_the_truth_from_cold_starts(model, method):
    counts = hspc.simulate(model, DAYS, rng=7)
    fit = hspc.fit(counts, list(model.graph.edges), method=method, priors={"unlabelled 0a": (1000, 500)}, **STRUCTURE)
    noise = None if method == "paper" else Noise.from_numbers(fit.noise)
    truth = pose(model, TimeCourse.of(fit.counts), fit.settings, noise)
    assert fit.chi2 < np.sum(truth.residuals(truth.start) ** 2) + truth.target.within
    assert int(fit.estimates["free"].sum()) == 104
    assert method != "paper" or fit.freedom == 361 - 104  # nine times of 40 series, and the prior
    assert any("do not determine" in note for note in fit.notes)


def test_the_real_segments_fit(shared):
    chains = [["stem", "mk_ery", "meg"], ["mk_ery", "ery_early", "ery_late"], ["stem", "myeloid", "neu"]]
    edges = [(chain[i], chain[i + 1]) for chain in chains for i in range(2)] + [("myeloid", "mono_dc")]
    fit = hspc.fit(shared / "data/hspc/labelled_segments.csv", edges, root="stem")
    assert fit.chi2 < 1.5 * fit.freedom
    assert "16 blank" in fit.notes[0]
    means = fit.counts.groupby("time").mean()
    assert np.corrcoef(np.log1p(means.values.ravel()), np.log1p(fit.curves(DAYS)["cells"].values.ravel()))[0, 1] > 0.9


def test_the_ten_best_transplantation_subsets_refit(model, expected):
    stored = expected("selection_top").head(10)
    subsets = [names.split() for names in stored["clusters"]]
    counts = qw.datasets.load("hspc", "transplant")
    search = hspc.find_changes(model, counts, subsets=subsets, start_time=3, method="paper")
    ours = search.models.to_dataframe().set_index("clusters")
    assert ours.loc["", "chi2"] == pytest.approx(1230.59, abs=0.01)
    ours = ours.loc[stored["clusters"].str.replace(" ", "+")]
    assert (ours["chi2"].to_numpy() <= stored["chi2"] + 0.01).all()
    assert (ours["aicc"].to_numpy() <= stored["aicc"] + 0.011).all()
    assert ours["n_parameters"].tolist() == stored["n_parameters"].tolist()


def test_the_rule_picks_the_least_subset_that_fits_as_well(model):
    subsets = [[1, 3, 4, 6, 12, 16], [1, 3, 4, 6, 9, 12, 16], [1, 2, 8, 12, 16]]
    counts = qw.datasets.load("hspc", "transplant")
    search = hspc.find_changes(model, counts, subsets=subsets, start_time=3, method="paper")
    assert search.changed == ("1", "3", "4", "6", "12", "16")
    assert (search.models["chi2"][:3] <= np.array([26.406, 16.121, 62.373]) + 0.005).all()


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_a_trajectory_at_the_published_nodes(expected, name):
    def rows(table):
        return expected(table).query(f"trajectory == {TRAJECTORIES[name]}")

    data = qw.datasets.load("hspc", name, as_published=True)
    cells = read_cells(data["cells"], None)[0]
    problem = PublishedProblem(Sample(cells, read_sizes(data["sizes"], np.array(DAYS, float), None)[0], 0.0), 1.0)
    nodes = rows("continuous_nodes")[["log_diffusion", "log_drift", "growth"]].to_numpy().T
    sizes = problem.dynamics.solve(nodes, problem.sample.times).sum(axis=(1, 2))
    np.testing.assert_allclose(sizes, rows("continuous_sizes")["size_authors"], rtol=1e-3)
    published = rows("continuous_objective_recomputed")[["area_term", "size_term", "roughness"]].to_numpy().sum()
    assert problem.objective(nodes.ravel())[0] == pytest.approx(published, rel=1e-4)
    assert hspc.fit_trajectory(**data, method="paper", starts=1).objective <= 1.03 * published


@settings(max_examples=60)
@given(st.data())
def test_no_edit_gives_a_negative_or_non_finite_number(model, data):
    graph = model.graph
    names = st.sampled_from(graph.compartments)
    added = st.tuples(names, names).filter(lambda ends: ends[0] != ends[1]).map("->".join)
    known = st.sampled_from(np.compress(graph.used, graph.names).tolist())
    sizes = st.sampled_from([0.0, 0.01, 0.5, 4, 1000])
    changes = data.draw(st.dictionaries(known | added, sizes, min_size=1, max_size=4))
    if changes.get("capacity") == 0:
        changes["capacity"] = 1e-9
    edited = model.edited(changes)
    ablated = data.draw(st.lists(names, max_size=2))
    outputs = [edited.solve(), edited.flux(), edited.predict({"0": 100}), edited.relative_to(model, ablated=ablated)]
    for output in outputs:
        assert np.isfinite(output).all()
        assert (output >= 0).all()


def test_a_crowded_root_keeps_its_total_and_runaway_growth_stops(model):
    cut = model.edited({"0b->8": 0})
    assert cut.solve(method="paper").min() < 0
    stem_cells = [flow.solve().sel(compartment=["0a", "0b", "0c"]).sum("compartment") for flow in (cut, model)]
    np.testing.assert_allclose(*stem_cells, rtol=1e-6)
    stopped = model.edited({"8->7": 0}).solve([5, 100, 200])
    assert 5 < stopped.attrs["stopped_on"] < 100
    assert stopped[1].values.tolist() == stopped[2].values.tolist()


def test_the_crowded_solver_agrees_with_the_exact_one_while_the_root_lasts(model):
    days = np.array(DAYS, dtype=float)
    stepped = crowded_sizes(model.graph, model.values, model.start_time, days)
    np.testing.assert_allclose(stepped, model.solve(days, method="paper"), rtol=0.01, atol=1e-6)


def test_the_widget_names_the_published_cell_types(model):
    widget = qw.HspcWidget(model, labels={"0": "Stem"})
    assert {"7 Meg", "0a Stem"} <= set(widget.panels["Flow graph"].tables["nodes"]["name"])
