"""The authors' data against their results, and against an independent exact computation."""

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets import san
from qfm_widgets.san.likelihood import SCALE_SD
from qfm_widgets.san.powerlaw import modal_reads

FILES = ("lineage_reads.csv.gz", "organoid_sizes.csv.gz", "sequencing.csv.gz")
RUNS = {11: san.Sequencing(10_845_337, 71, 0.34993), 40: san.Sequencing(33_443_427, 8, 0.34993)}


@pytest.fixture(scope="module")
def expected(shared):
    return lambda name: pd.read_csv(shared / "expected/san" / f"{name}.csv")


@pytest.fixture(scope="module")
def experiment(shared):
    return san.read(*(shared / "data/san" / name for name in FILES), method="paper")


@pytest.fixture(scope="module")
def exact_ranks(expected):
    table = expected("map_ranksize_exact")
    return table[table["rank"].between(25, 6000)].groupby(["day", "sequenced"])


def test_reads_per_cell_and_power_laws_of_all_samples(experiment, expected):
    laws = experiment.power_laws()
    theirs = expected("per_sample_fits").set_index("sample").loc[laws["name"].values]
    assert len(theirs) == 37
    np.testing.assert_allclose([modal_reads(r) for r in experiment.sample_reads], theirs.reads_per_cell, rtol=1e-9)
    np.testing.assert_array_equal(laws.fast_lineages, theirs.fast_lineages)
    np.testing.assert_allclose(laws.threshold, theirs.threshold_cells)
    np.testing.assert_allclose(laws.pareto_alpha, theirs.pareto_alpha)
    assert laws.attrs["mean_alpha"] == pytest.approx(0.4555, abs=5e-5)


def test_the_authors_rdata_file_gives_the_same_experiment(shared, experiment, monkeypatch):
    monkeypatch.setenv("QFM_DATA_DIR", str(shared / "data"))
    loaded = san.read(**qw.datasets.load("san"), method="paper")
    np.testing.assert_array_equal(loaded.reads, experiment.reads)
    np.testing.assert_allclose(loaded.samples.reads_per_cell, experiment.samples.reads_per_cell)
    np.testing.assert_allclose(loaded.organoid_sizes.cells, experiment.organoid_sizes.cells)


def test_deterministic_totals(expected):
    theirs, model = expected("map_deterministic_totals"), san.Model.from_table(expected("map_rates"))
    np.testing.assert_allclose(model.rates, san.paper_model().rates, atol=1e-11)
    ours = san.mean_cells(model, theirs.day)
    for name in ("S", "A", "N", "total"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=1e-6)


def test_lineage_counts():
    counts = san.lineage_counts(san.paper_model(), [40], sequencing=RUNS[40]).sel(day=40)
    assert counts.extant == pytest.approx(13_686, rel=0.002)
    assert counts.observed == pytest.approx(10_553, rel=0.005)
    assert counts.s_cells_per_lineage == pytest.approx(42, abs=0.5)


def test_ranked_sizes_by_generating_function(exact_ranks):
    for (day, sequenced), rows in exact_ranks:
        ours = san.ranked_sizes(san.paper_model(), day, rows["rank"], sequencing=RUNS[day] if sequenced else None)
        np.testing.assert_allclose(ours.mean_log10, rows.mean_log10, atol=0.015)


def test_ranked_sizes_by_simulation(exact_ranks):
    organoids = [san.simulate(san.paper_model(), [11, 40], rng=seed) for seed in range(80)]
    for (day, sequenced), rows in exact_ranks:
        logs = []
        for seed, organoid in enumerate(organoids):
            sizes = np.sort(organoid.sizes.sel(day=day).values)[::-1]
            if sequenced:
                sizes = organoid.sequence(day, RUNS[day], rng=seed) / RUNS[day].reads_per_cell(sizes.sum())
            logs.append(np.log10(sizes[rows["rank"] - 1]))
        np.testing.assert_allclose(np.mean(logs, axis=0), rows.mean_log10, atol=0.015)


def test_log_likelihood(experiment, expected):
    model = san.paper_model()
    likelihood = san.fit(experiment, method="paper", free=[]).likelihood
    assert likelihood.observations.tolist() == [19, 21, 21]
    assert likelihood(model) == pytest.approx(-18.86, abs=0.15)
    for row in expected("exact_loglik").to_numpy():
        rates = model.with_rates(dict(zip(san.PAPER_FREE, row, strict=False))).all_rates
        terms = likelihood.terms(rates[None], np.zeros(1))[0]
        assert terms[0] == pytest.approx(row[6], abs=1e-3)
        assert terms.sum() == pytest.approx(row[7], abs=0.15)


def test_posterior(experiment, expected):
    result = san.fit(experiment, method="paper", rng=0)
    exact = expected("exact_posterior_summary")
    growth = result.net_growth.sel(interval=["6-11", "11-40"]).median(["chain", "draw"])
    medians = np.append(result.posterior.rate.median(["chain", "draw"]), growth)
    np.testing.assert_array_less(np.abs(medians - exact.q50[:8]) / exact.sd[:8], 0.25)
    assert 0.01 < (result.posterior.rate.sel(parameter="A->N 11-40") > 1).mean() < 0.03
    assert result.converged
    assert (result.parameters.rhat < 1.02).all()
    assert (result.parameters.ess > 500).all()
    assert "do not determine 'S->SS 11-40', 'S->A 11-40', 'A->AN 11-40'" in result.notes[0]


def test_the_papers_method_gives_one_likelihood_by_every_route(shared):
    reads, sizes, runs = (pd.read_csv(shared / "data/san" / name) for name in FILES)
    tables = reads[reads.day.isin([11, 40])], sizes, runs.drop(columns="reads_per_cell")
    by_default = san.fit(*tables, free=[])
    routes = [
        san.fit(*tables, method="paper", free=[]),
        san.fit(san.read(*tables), method="paper", free=[]),
        san.fit(san.read(*tables, method="paper"), method="paper", free=[]),
        san.fit(by_default, method="paper"),
        by_default.revised(method="paper"),
    ]
    assert [route.log_likelihood for route in routes] == pytest.approx([-18.86] * 5, abs=0.15)
    assert san.fit(routes[0], method="default").log_likelihood == by_default.log_likelihood


def test_the_default_fits_all_twelve_days_and_keeps_the_pool_of_s_cells(shared):
    result = san.fit(*(shared / "data/san" / name for name in FILES), posterior=False)
    assert result.misfit_by_term.max() < 1
    assert result.neutrality.verdict == "rejected"
    assert abs(result.net_growth.sel(interval="11-40")) < 0.05
    assert result.derived.best.sel(quantity="S-cells on day 40") > 1000
    assert result.parameters.best.max() < 3
    for day in (16, 21, 25, 32, 40):
        band = san.ranked_sizes(result.model, day, [1], sequencing=result.sequencing[day])
        largest = np.median([result.data.sample_sizes[sample][0] for sample in result.data.samples_on(day)])
        assert band.low / np.exp(SCALE_SD) < largest < band.high * np.exp(SCALE_SD)  # reads per cell have an error
