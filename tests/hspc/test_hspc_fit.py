"""The discrete fit on simulated data, and what follows from it."""

from dataclasses import replace

import numpy as np
import pytest
from support import PicklingExecutor

import qfm_widgets as qw
from qfm_widgets import hspc

DAYS = [3, 7, 12, 27, 49, 76, 112, 161]
MARROW = hspc.example_model()
EDGES = list(MARROW.graph.edges)
TRUTH = MARROW.values[MARROW.graph.rate_slots[0]]


def fold_error(fit):
    return np.abs(np.log(fit.edges["rate"].to_numpy() / TRUTH))


def exact_counts(model, days):
    return hspc.simulate(model, days, animals=1, sequenced=1, rng=0).assign(
        **{
            name: (model.solve(days).sel(population=name).values @ model.graph.membership).ravel()
            for name in model.graph.populations
        }
    )


def test_exact_counts_give_the_rates():
    assert fold_error(hspc.fit(exact_counts(MARROW, DAYS), EDGES)).max() < 0.01


@pytest.mark.parametrize(("animals", "dropped"), [(4, []), (1, []), (4, ["unlabelled"])])
def test_intervals_hold_the_truth(animals, dropped):
    fit = hspc.fit(hspc.simulate(MARROW, DAYS, animals=animals, rng=3).drop(columns=dropped), EDGES, root="HSC")
    assert ((fit.edges["lower"] < TRUTH) & (fit.edges["upper"] > TRUTH)).sum() >= 7
    assert np.median(fold_error(fit)) < 0.35
    assert 0.7 < fit.chi2 / fit.freedom < 1.4


def test_the_default_recovers_rates_at_least_as_well_as_the_paper():
    errors = {
        method: np.mean(
            [fold_error(hspc.fit(hspc.simulate(MARROW, DAYS, rng=s), EDGES, method=method, starts=1)) for s in range(4)]
        )
        for method in ("default", "paper")
    }
    assert errors["default"] < errors["paper"]


def test_a_cycle_and_a_switch_are_recovered():
    edges = {"source": ["S", "A", "B"], "target": ["A", "B", "A"], "rate_phase1": [0.1, 0.3, 0.1]}
    edges["rate_phase2"] = [0.2, 0.3, 0.1]
    clusters = {"cluster": ["S", "A", "B"], "net_proliferation_phase1": [0.1, 0.1, -0.1], "labelled0": [900, 10, 0]}
    clusters |= {"net_proliferation_phase2": [0.21, 0.0, -0.1], "unlabelled0": [1000, 200, 5000]}
    model = hspc.flow_model(edges, clusters, switch_times=[10])
    fit = hspc.fit(exact_counts(model, np.arange(0, 30, 2.0)), edges, root="S", switch_times=[10])
    np.testing.assert_allclose(fit.edges["rate"], model.values[model.graph.rate_slots].ravel(), rtol=0.03)
    assert fit.edges["phase"].values.tolist() == [1, 1, 1, 2, 2, 2]


def test_bounds_fixed_values_and_priors_hold():
    options = {
        "fixed": {"MPP->CLP": 0.02},
        "bounds": {"MEP->Erythroid": (None, 0.2)},
        "priors": {"MPP->GMP": (0.3, 1e-4)},
    }
    fit = hspc.fit(hspc.example().counts, EDGES, **options)
    assert (fit.model["MPP->CLP"], fit.model["MEP->Erythroid"]) == (0.02, 0.2)
    assert fit.model["MPP->GMP"] == pytest.approx(0.3, abs=1e-3)
    assert not fit.parameters["determined"].sel(parameter="MEP->Erythroid")
    assert hspc.refit(fit, {"MPP->CLP": 0, "HSC->CLP": 0.01}).settings["fixed"] is None


def test_aicc_prefers_the_true_graph_and_a_misfit_is_said():
    true = hspc.example()
    wrong = hspc.refit(true, {"MPP->MEP": 0, "B cell->MEP": 0.1})
    ranking = hspc.compare({"wrong": wrong, "true": true})
    assert ranking.index[0] == "true"
    assert ranking.loc["wrong", "delta"] > 10
    assert any("misses the data" in note for note in wrong.notes)
    with pytest.raises(qw.InputError, match="same counts"):
        hspc.compare({"a": true, "b": hspc.example(inflamed=True)})


def test_a_needless_edge_is_marked_as_not_determined():
    edges = hspc.refit(hspc.example(), {"HSC->Megakaryocyte": 0.01}).edges.to_dataframe()
    assert edges.loc[~edges["determined"], ["source", "target"]].to_numpy().tolist() == [["HSC", "Megakaryocyte"]]


def test_a_profile_limit_is_where_chi_square_has_risen_by_the_cutoff():
    fit = hspc.example()
    for limit in hspc.profile(fit).parameters.sel(parameter="MEP->Erythroid")[["lower", "upper"]].values():
        pinned = hspc.fit(fit.counts, EDGES, fixed={"MEP->Erythroid": float(limit)}, starts=1)
        assert pinned.chi2 - fit.chi2 == pytest.approx(fit.cutoff**2 * fit.dispersion, rel=0.05)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_bootstrap_bands_are_the_same_on_any_executor(method):
    with PicklingExecutor(2) as executor:
        fit = hspc.fit(hspc.example().counts, EDGES, method=method, starts=2, executor=executor)
        drawn = hspc.bootstrap(fit, 60, executor=executor)
    assert drawn.identical(hspc.bootstrap(fit, 60))
    widths = [(band["upper"] - band["lower"]) for band in (drawn.curves(DAYS), fit.curves(DAYS))]
    assert 0.6 < float((widths[0] / widths[1]).median()) < 1.4


def test_flux_prediction_and_journey_follow_their_definitions():
    flux = MARROW.flux().to_dataframe().set_index(["source", "target"])["flux"]
    assert flux["HSC", "MPP"] == pytest.approx(40_000 / 20)
    assert MARROW.predict({"MEP": 100}, [8]).sel(cluster="MEP").item() == pytest.approx(100 / np.e)
    journey = -20 * np.log(1 - 15 / 40)  # one stem cell supports 40/15 MPPs, which fill in 20 days
    assert MARROW.journey_times().sel(cluster="MPP").item() == pytest.approx(journey, rel=1e-3)


def test_a_knock_out_lasts_where_the_papers_ablation_refills():
    lasting, once = (
        MARROW.ablate("MEP", [150], method=m).sel(cluster="Erythroid").item() for m in ("default", "paper")
    )
    assert (lasting, once) == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize(("edits", "changed"), [({}, ()), ({"GMP->Monocyte": 0.2}, ("GMP",))])
def test_the_search_names_what_changed(edits, changed, tmp_path):
    counts = hspc.simulate(MARROW.edited(edits), DAYS[:5], rng=2)
    with PicklingExecutor(2) as executor:
        search = hspc.find_changes(MARROW, counts, most=1, executor=executor)
    assert search.changed == changed
    assert search.identical(hspc.find_changes(MARROW, counts, most=1))
    qw.save(search, tmp_path / "search.nc")
    assert qw.load(tmp_path / "search.nc").identical(search)


@pytest.mark.parametrize("make", [hspc.example, hspc.example_model, hspc.example_trajectory])
def test_results_survive_saving(make, tmp_path):
    qw.save(make(), tmp_path / "result.nc")
    loaded = qw.load(tmp_path / "result.nc")
    assert loaded.identical(make())
    assert all(table.equals(make().tables()[name]) for name, table in loaded.tables().items())


def test_journey_intervals_agree_with_the_bootstrap():
    fit = hspc.bootstrap(hspc.example(), 100)
    drawn = [replace(fit.model, values=values).journey_times().sel(cluster="Neutrophil") for values in fit.draws]
    interval = fit.journeys.sel(cluster="Neutrophil")
    assert float(interval["upper"] - interval["lower"]) == pytest.approx(3.92 * np.std(drawn), rel=0.25)


def test_a_search_and_a_trajectory_rerun_from_their_results():
    search = hspc.find_changes(MARROW, hspc.simulate(MARROW, DAYS[:3], rng=0), clusters=["GMP"], rng=5)
    assert hspc.find_changes(search).identical(search)
    assert hspc.fit_trajectory(hspc.example_trajectory()).identical(hspc.example_trajectory())
