"""Against the authors' files and the reference values."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets import memory
from qfm_widgets.datasets.sources.memory import FRAME_INTERVAL, HALF_LIVES
from qfm_widgets.memory.model import decay_curves, starting_at

NAMES = {"cv": "cv", "lam": "lambda", "rho": "rho", "tau_s": "tau_S"}


@pytest.fixture
def expected(shared):
    return shared / "expected" / "memory"


def read(file, **options):
    return memory.read(qw.datasets.fetch("memory", file), frame_interval=FRAME_INTERVAL, **options)


def assert_near(result, expected, analysis, gene, sds):
    reference = pd.read_csv(expected / "posterior.csv").set_index(["analysis", "gene", "quantity"])
    assert result.converged
    for ours, theirs in NAMES.items():
        row = reference.loc[analysis, gene, theirs]
        assert abs(result.posterior[ours].mean() - row["mean"]) < sds * row["sd"], ours


def test_every_sheet_of_traces_loads_unedited(shared):
    sheets = {file: read(file) for file in qw.datasets.files("memory") if "families" not in file}
    assert sorted(len(traces.values) for traces in sheets.values()) == [34, 36, 40, 40, 46, 46, 47, *[50] * 8, 59, 59]
    assert [file for file, traces in sheets.items() if traces.relation == "neighbours"] == [
        file for file in sheets if "nonrel" in file
    ]
    assert "1 pair: '5'" in sheets["Rbpj.xlsx"].notes[-1]
    assert read("pgk21_all.csv", trim=(3, 15)).values.identical(sheets["pgk21.csv"].values)


def test_log_likelihoods(expected):
    for case in json.loads((expected / "log_likelihood.json").read_text()):
        traces, pair = read(case["file"]), case["pair"] - 1
        values = traces.values.copy()
        values.data[pair, 0, np.array(case["missing_frames_cell_1"], dtype=int) - 1] = np.nan
        model = memory.Model(
            half_life=case["half_life_hours"], tau_s=case["tau_S_hours"], rho=case["rho"],
            noise=case["observation_variance"] ** 0.5,
        )  # fmt: skip
        cells = {"mu": case["mu"], "sigma_s": case["sigma_S"], "sigma_r": case["sigma_R"]}
        found = memory.log_likelihood(replace(traces, values=values), model, **cells)["log_likelihood"][pair]
        assert found == pytest.approx(case["log_likelihood"], abs=1e-6), case["note"]


def test_model_curves(expected):
    curves = pd.read_csv(expected / "model_curves.csv")
    for gene, given in json.loads((expected / "model_curve_inputs.json").read_text()).items():
        moments, rows = {name.lower(): value for name, value in given.items()}, curves[curves.gene == gene]
        model = memory.Model(half_life=given["half_life_hours"], tau_s=given["tau_S_hours"], rho=given["rho"])
        ours = starting_at(model, given["first_frame_correlation"], moments=moments)
        found = decay_curves(ours, rows.time_hours, moments=moments)
        np.testing.assert_allclose(found["full"], rows.full_kappa_at_birth, atol=1e-4)
        found = decay_curves(replace(model, kappa=given["kappa_authors"]), rows.time_hours, moments=moments)
        np.testing.assert_allclose(found.to_dataframe(), rows[["full", "rho_zero", "s_zero"]], atol=1e-4)


@pytest.mark.parametrize("gene", HALF_LIVES)
def test_sisters(expected, gene):
    result = memory.fit(**qw.datasets.load("memory", gene=gene), method="paper", rng=0)
    assert_near(result, expected, "sisters", gene, 0.5)
    curves = pd.read_csv(expected / "empirical_correlation.csv").query("gene == @gene")
    np.testing.assert_allclose(result.correlation["pairs"], curves.sisters_all_pairs, atol=1e-4)
    np.testing.assert_allclose(result.correlation["control"], curves.control_values_all_pairs, atol=1e-4)
    if len(reference := pd.read_csv(expected / "model_curves.csv").query("gene == @gene")):
        assert result.decay()["full"][-1] == pytest.approx(reference.full_kappa_at_birth.iloc[-1], abs=0.03)


def test_nuts(expected):
    """benchmarks/study_memory.py does this for all nine genes."""
    result = memory.fit(**qw.datasets.load("memory", gene="Tfdp2"), method="paper", sampler="nuts", rng=0)
    assert_near(result, expected, "sisters", "Tfdp2", 0.3)
    assert result.to_arviz().posterior["lam"].shape == result.posterior["lam"].shape


def test_mothers_and_daughters(expected):
    result = memory.fit(**qw.datasets.load("memory", "mother-daughter"), method="paper", rng=0)
    for row in pd.read_csv(expected / "generations.csv").itertuples():
        assert_near(result[row.gene], expected, "mother_daughter", row.gene, 0.5)
        found = result[row.gene].parameters.sel(parameter="generations")
        assert [found["low"], found["median"]] == pytest.approx([row.generations_q05, row.generations_q50], rel=0.15)


def test_neighbours_on_the_shared_clock(expected):
    result = memory.fit(**qw.datasets.load("memory", "neighbours"), method="paper", rng=0)
    for fit in result.fits:
        assert_near(fit, expected, "nonsisters_same_clock", fit.traces.gene, 0.5)


def test_the_weak_prior_shows_how_much_the_prior_matters(expected):
    result = memory.fit(**qw.datasets.load("memory", gene="Dstn"), method="paper", prior="weak", rng=0)
    assert_near(result, expected, "sisters_uniform_lambda_prior", "Dstn", 0.5)
    assert result.other_prior["mean"].sel(parameter="lam") == pytest.approx(0.73, abs=0.05)
    assert "λ depends on the prior" in result.notes[0]


def test_the_rise_that_all_cells_share_is_not_taken_for_memory(shared):
    data = qw.datasets.load("memory", gene="Dstn")
    shuffled = data | {"traces": memory.random_pairs(data["traces"], rng=0)}
    rho = memory.fit(**shuffled).parameters.sel(parameter="rho")
    assert rho["low"] < 0 < rho["high"]
    assert memory.fit(**shuffled, method="paper").parameters["low"].sel(parameter="rho") > 0


def test_yeast_is_read_as_it_is_and_known_to_be_smoothed(shared):
    traces = qw.datasets.load("yeast", gene="Cdc10")["traces"]
    assert sum("bud" not in name for name in traces.lineage.names) == 85
    result = memory.fit(traces, half_life="stable")
    assert "smoothed" in [note.kind for note in result.notes]
    assert "tau_s" in result.untrusted


def test_families(expected):
    for row in pd.read_csv(expected / "families.csv").itertuples():
        result = memory.fit_families(qw.datasets.fetch("memory", f"{row.gene}families.xlsx"), rng=0)
        families = result.families
        assert (families["cells"].sum(), families.sizes["family"], result.notes) == (row.n_cells, row.n_families, ())
        found = [result.cv_of_means, families["cv"].mean(), families["cv"].median()]
        assert found == pytest.approx(row[4:], abs=1e-5)
