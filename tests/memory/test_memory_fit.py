"""Inputs, invariances, the smaller analyses and the widget."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets import memory

TRACES = memory.simulate(memory.Model(), 12, cycle=6, rng=0)
LONG = TRACES.tables()["traces"]
SHEET = pd.DataFrame(TRACES.values.to_numpy().reshape(24, -1).T)


def same(traces, relation="sisters"):
    np.testing.assert_allclose(traces.values, TRACES.values)
    assert (traces.frame_interval, traces.relation) == (pytest.approx(1 / 12, rel=2e-3), relation)


@pytest.mark.parametrize(
    "table",
    [
        LONG.sample(frac=1, random_state=0),
        LONG.assign(time=(LONG.time + 7 * LONG.pair.astype(int)).round(2)),
        LONG.assign(time=LONG.time * 60).rename(columns={"time": "Time (min)", "value": "Intensity"}),
        LONG.assign(cell=LONG.pair + LONG.cell.map({1: "a", 2: "b"})),
    ],
)
def test_long_tables(table, tmp_path):
    table.to_csv(tmp_path / "traces.csv", sep=";", decimal=",", index=False)
    same(memory.read(tmp_path / "traces.csv"))


@pytest.mark.parametrize(
    ("sheet", "header"),
    [
        (SHEET, False),
        (SHEET.fillna(0), False),
        (SHEET, True),
        (SHEET.add_prefix("trace "), True),
        (SHEET.reset_index(), False),
        (SHEET.reindex(columns=[0, 1, "spacer", *range(2, 24)]), False),
    ],
)
def test_wide_sheets(sheet, header, tmp_path):
    sheet.to_excel(tmp_path / "traces.xlsx", header=header, index=False, startrow=1)
    same(memory.read(tmp_path / "traces.xlsx", frame_interval=1 / 12), "related")


def test_a_typo_in_a_sheets_first_row_is_not_taken_for_a_header(tmp_path):
    (path := tmp_path / "traces.csv").write_text("about " + SHEET.to_csv(header=False, index=False))
    with pytest.raises(qw.InputError, match="row 1, column '1': 'about"):
        memory.read(path, frame_interval=1)


def test_gaps_negative_values_and_lone_cells():
    table = LONG.drop(index=[3, 4]).query("not (pair == '12' and cell == 2)").copy()
    table.loc[5, "value"] = -7
    traces = memory.read(table)
    np.testing.assert_equal(traces.values[0, 0, 3:6].values, [np.nan, np.nan, -7])
    assert "Left out 1 pair " in traces.notes[0]


def test_traces_that_are_already_read_are_trimmed_too_and_refuse_another_reading():
    traces = memory.read(LONG)
    assert memory.read(traces, trim=(3, 2)).identical(memory.read(LONG, trim=(3, 2)))
    for options in ({"relation": "neighbours"}, {"frame_interval": 2 * traces.frame_interval}):
        with pytest.raises(qw.InputError, match="already read, as sisters"):
            memory.read(traces, **options)


def test_the_relation_follows_from_when_the_cells_start():
    later = LONG.assign(time=LONG.time + (LONG.cell == 2) * 0.5)
    neighbours = memory.read(later)
    assert (neighbours.relation, neighbours.ages[0].tolist()) == ("neighbours", [6, 0])
    assert neighbours.values[0, :, 0].values.tolist() == [TRACES.values[0, 0, 6], TRACES.values[0, 1, 0]]
    family = LONG.assign(time=LONG.time + (LONG.cell == 2) * 9, cell=LONG.cell.map({1: "mother", 2: "daughter"}))
    assert memory.read(family).relation == "mother-daughter"
    np.testing.assert_allclose(memory.read(family).values, TRACES.values)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SHEET, {}, "Pass frame_interval"),
        (SHEET.iloc[:, 1:], {"frame_interval": 1}, "no partner"),
        (pd.concat([LONG, LONG[:1]]), {}, "already has a value"),
        (LONG.assign(pair="1", cell=LONG.pair), {}, "more than two cells"),
        (LONG.assign(time=LONG.time**1.5), {}, "not on the grid"),
        (LONG.assign(time=LONG.time.mask(LONG.index == 9, 1e7)), {}, "Too many values"),
        (LONG[LONG.pair.isin(["1", "2"])], {}, "At least 3 pairs"),
        (LONG.assign(value=-LONG.value), {}, "average zero or less"),
        (LONG, {"half_life": 0}, "half_life must be a number above 0"),
        (LONG.assign(gene="A"), {"half_life": {"B": 1}}, "no value for the gene.*'A'"),
    ],
)
def test_faults_are_named(data, options, message):
    with pytest.raises(qw.InputError, match=message):
        memory.fit(data, **{"half_life": 1, **options})


def test_units_change_no_conclusion():
    usual = memory.fit(TRACES, half_life=1, rng=0).parameters["median"]
    scaled = memory.fit(replace(TRACES, values=TRACES.values / 1e4, frame_interval=5), half_life=60, rng=0)
    factors = {"cv": 1, "lam": 1, "rho": 1, "tau_s": 60, "level": 1e-4, "noise": 1e-4}
    for name, factor in factors.items():
        assert scaled.parameters["median"].sel(parameter=name) == pytest.approx(
            factor * usual.sel(parameter=name).item(), rel=0.02
        )


@pytest.mark.parametrize("every", [1, 3])
def test_the_truth_is_recovered_at_any_frame_interval_with_a_noisy_camera(every):
    truth = memory.Model(noise=100)
    traces = memory.simulate(truth, 250, rng=1)
    thinned = replace(traces, values=traces.values[..., ::every], frame_interval=every / 12)
    table = memory.fit(thinned, half_life=1, baseline=0, rng=0).parameters.to_dataframe()
    for name, row in table.drop(["start", "alike_at_start"]).iterrows():
        assert abs(row["mean"] - getattr(truth, name)) < 3 * row["sd"], name


def test_random_pairs_share_nothing():
    traces = memory.example().traces
    shuffled = memory.random_pairs(traces, rng=0)
    assert sorted(shuffled.values[:, 1, 0].values) == sorted(traces.values[:, 1, 0].values)
    assert (shuffled.values[:, 1, 0] != traces.values[:, 1, 0]).all()
    assert abs(memory.fit(shuffled, half_life=1, rng=0).fitted.rho) < 0.12


def test_several_genes_are_fitted_as_each_alone(tmp_path):
    both = pd.concat([LONG.assign(gene="A"), LONG.assign(gene="B", value=LONG.value + 500)])
    result = memory.fit(both, half_life={"A": 1, "B": 2}, rng=0)
    assert result["A"].posterior.identical(memory.fit(LONG, half_life=1, rng=0).posterior)
    assert result.posterior["lam"].dims == ("gene", "chain", "draw")
    assert set(result.tables()["parameters"]["gene"]) == {"A", "B"}
    qw.save(result, tmp_path / "genes.nc")
    loaded = qw.load(tmp_path / "genes.nc")
    assert memory.refit(loaded).identical(result)


@pytest.mark.parametrize("floor", [0, 300])
def test_half_life(floor):
    random, times = np.random.default_rng(0), np.tile(np.arange(0, 5, 0.1), 8)
    values = np.repeat(random.uniform(1e3, 4e3, 8), 50) * 2 ** (-times / 0.9) + floor + random.normal(0, 30, 400)
    found = memory.fit_half_life(
        {"cell": np.repeat(range(8), 50), "time": times, "value": values}, background=floor > 0
    )
    assert found["low"] - 0.005 < 0.9 < found["high"] + 0.005 < found["low"] + 0.05
    with pytest.raises(qw.InputError, match="do not decay"):
        memory.fit_half_life({"time": times, "value": times + 1})


def test_the_family_model_recovers_its_spreads():
    random = np.random.default_rng(0)
    values = np.repeat(random.lognormal(0, 0.3, 150), 4) + random.normal(0, 0.25, 600)
    table = memory.fit_families({"family": np.repeat(range(150), 4), "value": values}, rng=0).parameters
    assert table["median"].values[1:] == pytest.approx([0.307, 0.25 / values.mean()], abs=0.04)


def test_the_widget_follows_the_gene_and_fit_puts_the_sliders_back():
    genes = memory.example_genes()
    widget = qw.MemoryWidget(genes, gene="Short memory", rho=0)
    assert (widget.cv, widget.result["Short memory"].model.rho) == (genes["Short memory"].fitted.cv, 0)
    curves = widget.result["Short memory"].decay()
    np.testing.assert_allclose(curves["full"], curves["rho_zero"])
    widget.fit()
    assert widget.rho == genes["Short memory"].fitted.rho
    widget.prior = "paper"
    assert widget.result.fits[0].fitted.lam < genes.fits[0].fitted.lam
    assert widget.lam == widget.result["Short memory"].fitted.lam
