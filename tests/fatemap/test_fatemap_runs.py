"""Samples and barcodes."""

import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets.fatemap.examples import embryo

STAR = "(A:1,B:1):14;"  # 2^30 cells, so that the sample's lineages part early and mutate on their own


def test_a_run_is_level_named_and_reproducible(tmp_path):
    run = qw.fatemap.simulate(embryo(), cells_per_type=20, rates=[0.1, 0.2], priors={"prob": [3, 1]}, dropout=0.1)
    assert run.barcodes.dtype == np.int32
    assert set(np.unique(run.barcodes)) <= {-1, 0, 1, 2}
    assert sorted(run.tree.leaf_names) == run.types["cell"].values.tolist()
    assert (run.tree.time[run.tree.leaves] == 11.5).all()
    qw.save(run, tmp_path / "run.nc")
    loaded = qw.load(tmp_path / "run.nc")
    assert qw.fatemap.simulate(loaded.fate_map, **loaded.settings).identical(run)


def test_sample_sizes():
    def counts(**options):
        return qw.fatemap.simulate(embryo(), sites=0, rng=0, **options).truth.to_dataframe().query("terminal")

    assert counts(cells_per_type={"Gut": 7, "Skin": 3})["sampled_cells"].loc[lambda n: n > 0].to_dict() == {
        "Skin": 3,
        "Gut": 7,
    }
    capped = counts(sampling="capped", cells_per_type=2000, sampling_time=8.5)
    assert (capped["sampled_cells"] == capped["population_size"].clip(upper=2000)).all()
    with pytest.raises(qw.InputError, match="'Glia' has only"):
        counts(cells_per_type=2000, sampling_time=8.5)
    with pytest.raises(qw.InputError, match="Too many cells"):
        counts(cells_per_type=10**7)


def test_proportional_sampling_is_a_random_draw_from_all_cells():
    def sampled(**options):
        run = qw.fatemap.simulate(embryo(), sampling="proportional", sites=0, **options)
        return run.truth.to_dataframe().query("terminal")

    draws = np.array([sampled(rng=seed)["sampled_cells"] for seed in range(60)])
    share = sampled(rng=0)["population_size"].pipe(lambda sizes: sizes / sizes.sum()).to_numpy()
    variance = 792 * share * (1 - share)
    assert (draws.sum(axis=1) == 800).all()
    assert (abs(draws.mean(axis=0) - 1 - 792 * share) < 4 * np.sqrt(variance / 60)).all()
    assert np.mean(draws.var(axis=0) / variance) == pytest.approx(1, abs=0.25)
    assert (sampled(cells_per_type=1, rng=0)["sampled_cells"] == 1).all()
    for cells in ({"Gut": 3}, 100_000):
        with pytest.raises(qw.InputError, match="Proportional sampling takes from 8 cells"):
            sampled(cells_per_type=cells, sampling_time=8.5)


def test_sites_mutate_at_their_rate_within_the_window_and_take_alleles_by_their_priors():
    options = {"cells_per_type": 1, "rates": [0.2] * 3000, "priors": {"probability": [0.75, 0.25]}, "start_time": 10}
    barcodes = qw.fatemap.simulate(STAR, rng=0, **options).barcodes.values
    assert (barcodes > 0).mean() == pytest.approx(1 - np.exp(-0.2 * 5), abs=0.025)
    assert (barcodes[barcodes > 0] == 1).mean() == pytest.approx(0.75, abs=0.025)


def test_sisters_share_the_alleles_of_their_common_past():
    run = qw.fatemap.simulate("(A:2,B:2):1;", cells_per_type=1, rates=[1.0] * 2000, start_time=0, rng=0)
    a, b = run.barcodes.values
    before = 1 - np.exp(-run.tree.time[0])
    by_chance = (1 - before) * (1 - np.exp(run.tree.time[0] - 3)) ** 2 * 0.048
    assert ((a == b) & (a > 0)).mean() == pytest.approx(before + by_chance, abs=0.035)


def test_faults_hit_their_share_of_entries_and_only_silencing_is_inherited():
    def simulate(**faults):
        run = qw.fatemap.simulate(embryo(), cells_per_type=30, sites=200, speed="fast", rng=0, **faults)
        return run.barcodes.sel(cell=run.tree.leaf_names).values

    clean, silenced, dropped = simulate(), simulate(silencing=0.2) == -2, simulate(dropout=0.2) == -1
    assert (silenced.mean(), dropped.mean()) == pytest.approx((0.2, 0.2), abs=0.02)
    assert dropped[1:][dropped[:-1]].mean() < 0.25 < 0.4 < silenced[1:][silenced[:-1]].mean()
    switched = simulate(switching=0.2)
    assert 0.1 < (switched != clean).mean() < 0.2
    assert all(set(new) <= set(old) for new, old in zip(switched.T, clean.T, strict=True))


def test_speeds_follow_the_marc1_classes_in_any_unit():
    in_hours = qw.fatemap.read("(A:100,B:100):72;", time_unit="h", doubling_time=12)
    for speed, median in {"slow": 0.0013, "intermediate": 0.09, "fast": 0.57}.items():
        rates = qw.fatemap.simulate(in_hours, cells_per_type=1, sites=400, speed=speed, rng=0).sites["rate"]
        assert 24 * rates.median() == pytest.approx(median, rel=0.2)


def test_the_authors_rates_and_priors_are_taken_as_they_are(shared):
    files = {"rates": shared / "data/qfm/mut_p_mut_rate.csv", "priors": shared / "data/qfm/allele_priors_seen.csv"}
    run = qw.fatemap.simulate(embryo(), cells_per_type=5, rng=0, **files)
    assert run.barcodes.shape == (40, 50)
    assert run.sites["rate"].max() > 0.5


def test_rates_from_a_time_course():
    days = np.array([2.0, 5, 9])
    course = {
        "Site": np.repeat(["a", "never", "always"], 3),
        "Day": [f"d{day:g}" for day in days] * 3,
        "Fraction": [*(1 - np.exp(-0.3 * (days - 1))), 0, 0, 0, 1, 1, 1],
    }
    fitted = qw.fatemap.rates_from_time_course(course, start_time=1)
    assert fitted["rate"].values[:2] == pytest.approx([0.3, 0])
    assert fitted["lower_bound"].values.tolist() == [False, False, True]
    assert qw.fatemap.simulate(embryo(), rates=fitted, rng=0).barcodes["site"].values.tolist() == [
        "a",
        "never",
        "always",
    ]
    with pytest.raises(qw.InputError, match="percentages"):
        qw.fatemap.rates_from_time_course(course | {"Fraction": [50] * 9})
