"""Labelled fractions: their tables, the models that go with them, and the questions asked of a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import approx_fprime

import qfm_widgets as qw
from qfm_widgets import hspc
from qfm_widgets.hspc.estimation.fitting import problem_of
from qfm_widgets.hspc.graph import Graph
from qfm_widgets.hspc.supply import integrate

EDGES = [("S", "A"), ("A", "B")]
SIZES = {"S": 1e4, "A": 4e4, "B": 2e5}
RATES = [0.2, 0.5]  # in the order of a fit's edges: A->B, S->A
DAYS = [0, 1, 2, 4, 8, 16, 40, 100]


def tissue(bypass=0.0):
    """A is replaced in 8 days and B in 25; the bypass carries that share of B's inflow."""
    edges = {"source": [*"SAS"], "target": [*"ABB"], "rate": [0.5, 0.2 * (1 - bypass), 0.8 * bypass]}
    clusters = {"cluster": [*"SAB"], "net_proliferation": [0.5 + 0.8 * bypass, 0.075 - 0.2 * bypass, -0.04]}
    return hspc.flow_model(edges, clusters | {"labelled0": [3e3, 0, 0], "unlabelled0": [7e3, 4e4, 2e5]})


TABLE = hspc.simulate(tissue(), DAYS, fractions=True, sequenced=20_000, rng=0)
SHARES = TABLE.drop(columns="total")


@pytest.fixture(scope="module")
def fit():
    return hspc.fit(TABLE, EDGES)


def test_fractions_and_totals_give_the_rates_of_a_steady_state(fit):
    np.testing.assert_allclose(fit.edges["rate"], RATES, rtol=0.2)
    assert (fit.settings["steady"], fit.settings["influx"]) == (True, False)
    totals = fit.model.solve([0, 100]).sum("population")
    np.testing.assert_allclose(totals[0], totals[1])
    assert fit.edges["lower"].attrs["level"] == fit.compartments["turnover_upper"].attrs["level"] == 0.95


def layouts():
    wide = TABLE.pivot(index=["time", "replicate"], columns="cluster")
    totals = wide["total"].add_suffix(" total")
    percent = TABLE.assign(fraction=100 * TABLE["fraction"])
    sheet = TABLE[["replicate", "time"]].drop_duplicates().rename(columns={"replicate": "Mouse"})
    yield percent.rename(columns={"fraction": "% labelled"}), {}
    yield percent.rename(columns={"fraction": "YFP+ (% of parent)"}), {}
    yield percent, {"percent": True}
    yield TABLE.assign(fraction=percent["fraction"].map("{:.6f}%".format)), {}
    yield wide["fraction"].join(totals).reset_index().assign(sex="f", weight=20), {}
    yield (100 * wide["fraction"]).add_suffix(" (%)").join(totals).reset_index(), {}
    yield {name: rows.drop(columns="cluster") for name, rows in TABLE.groupby("cluster")}, {}
    yield TABLE.drop(columns="time"), {"samples": sheet}


@pytest.mark.parametrize(("table", "options"), list(layouts()))
def test_every_layout_gives_the_same_rates(fit, table, options):
    np.testing.assert_allclose(hspc.fit(table, EDGES, **options).edges["rate"], fit.edges["rate"], rtol=1e-3)


def test_sizes_may_be_relative_and_their_errors_widen_the_intervals():
    exact = hspc.fit(SHARES, EDGES, sizes=SIZES).edges
    repeated = hspc.fit(SHARES.assign(total=SHARES["cluster"].map(SIZES)), EDGES).edges
    table = {"population": [*"SAB"], "size": [1, 4, 20], "sd": [0.4, 1.6, 8], "n": [4, 4, 4]}
    relative = hspc.fit(SHARES, EDGES, sizes=table).edges
    np.testing.assert_allclose([repeated["rate"], relative["rate"]], [exact["rate"]] * 2, rtol=0.01)
    errors = [np.log(edges["upper"] / edges["rate"]) / 1.99 for edges in (exact, relative)]
    np.testing.assert_allclose(errors[1], np.sqrt(errors[0] ** 2 + 2 * 0.2**2), rtol=0.05)


def test_without_sizes_only_turnover_is_reported():
    fit = hspc.fit(SHARES, EDGES)
    np.testing.assert_allclose(fit.compartments["residence_time"].sel(compartment=["A", "B"]), [8, 25], rtol=0.15)
    assert fit.edges[["rate", "flux"]].to_dataarray().isnull().all()
    assert fit.compartments["net_proliferation"].sel(compartment="A").isnull()
    assert "no_sizes" in [note.kind for note in fit.notes]
    assert hspc.fit(SHARES, EDGES, sizes={"S": 1, "A": 4}).edges["rate"].notnull().values.tolist() == [False, True]
    assert "pool sizes" in qw.HspcWidget(fit).drawing(tab="What if").view.notes[0]


@pytest.mark.parametrize("with_root", [True, False])
def test_shares_that_were_divided_by_the_roots(with_root):
    root = SHARES["replicate"].map(SHARES[SHARES["cluster"] == "S"].set_index("replicate")["fraction"])
    table = SHARES.assign(fraction=SHARES["fraction"] / root)
    table, options = (table, {}) if with_root else (table[table["cluster"] != "S"], {"normalised": True})
    assert table["fraction"].max() > 1
    np.testing.assert_allclose(hspc.fit(table, EDGES, sizes=SIZES, **options).edges["rate"], RATES, rtol=0.2)


def in_percent_but(rows):
    return SHARES.assign(fraction=SHARES["fraction"].where(rows, 100 * SHARES["fraction"]))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SHARES.assign(fraction=-SHARES["fraction"]), {}, "below 0"),
        (in_percent_but(SHARES["time"] < 0), {}, "outside 0 to 1"),
        (in_percent_but(SHARES["cluster"] == "B"), {}, "outside 0 to 1"),
        (in_percent_but(SHARES["cluster"] == "B"), {"percent": True}, "mix of fractions and percentages"),
        (in_percent_but(SHARES["replicate"] == "m30"), {"percent": True}, "mix of fractions and percentages"),
        (SHARES.assign(fraction=1000 * SHARES["fraction"]), {"percent": True}, "outside 0 to 1"),
        (SHARES.assign(fraction=0), {}, "nothing to fit"),
        (SHARES, {"sizes": {"S": 1, "X": 2}}, "'X' is an unknown cluster"),
        (SHARES, {"sizes": {"S": 0}}, "above zero"),
        (SHARES, {"steady": False}, "needs totals"),
        (SHARES, {"method": "paper"}, "need counts of cells"),
        (SHARES, {"influx": "fast"}, "not known"),
        (SHARES, {"labelling": (5, 2)}, "last day"),
        (SHARES, {"fixed": {"proliferation A": 0}}, "follows from the balance"),
    ],
)
def test_bad_shares_and_options_are_refused(table, options, message):
    with pytest.raises(qw.InputError, match=message):
        hspc.fit(table, EDGES, **options)


SUPPLIES = [
    {"influx": "constant"},
    {"influx": "rising", "switch_times": (6.0,)},
    {"influx": "given", "influx_curve": ((2.0, 0.0), (5.0, 0.8), (20.0, 0.1))},
    {"labelling": (0.0, 7.0)},
    {"influx": "constant", "labelling": (3.0, 7.0)},
]


@pytest.mark.parametrize("supply", SUPPLIES)
def test_a_supplied_root_against_plain_equations(supply):
    graph = Graph(("S", "A"), ("S", "A"), (("S", "A"),), "S", ("labelled", "unlabelled"), **supply)
    values = np.random.default_rng(0).uniform(0.05, 0.2, graph.size)
    named = {name: values[slot] for name, slot in graph.supply_slots.items()}

    def slope(day, state):
        phase = np.searchsorted(graph.switch_times, day)
        cells = state.reshape(2, 2)
        change = cells * values[graph.proliferation_slots[phase]]
        change += np.outer(cells[:, 0] * values[graph.rate_slots[phase, 0]], [-1, 1])
        share = named.get("influx share", 0) * (1 - np.exp(-named.get("influx rise", np.inf) * day))
        if graph.influx_curve:
            share = np.interp(day, *np.transpose(graph.influx_curve))
        influx = named.get("influx", 0) * np.exp(named.get("influx growth", 0) * (day - 1))
        change[:, 0] += influx * np.array([share, 1 - share])
        if graph.labelling and graph.labelling[0] <= day < graph.labelling[1]:
            change[:, 0] += named["labelling rate"] * cells[1, 0] * np.array([1, -1])
        return change.ravel()

    times = np.array([1.0, 4, 7, 25])
    plain = solve_ivp(slope, (1, 25), values[graph.initial_slots].ravel(), t_eval=times, rtol=1e-9, atol=1e-11)
    sizes, slopes = integrate(graph, values, 1.0, times, np.arange(graph.size))
    np.testing.assert_allclose(sizes.reshape(4, -1), plain.y.T, rtol=1e-5)
    numeric = approx_fprime(values, lambda moved: integrate(graph, moved, 1.0, times)[0].ravel(), 1e-8)
    np.testing.assert_allclose(slopes.mT.reshape(numeric.shape), numeric, rtol=1e-3, atol=1e-4)


def test_the_jacobian_of_a_steady_state():
    problem = problem_of(hspc.fit(TABLE, EDGES, influx="rising", divisions={"A": (0.01, 0.01)}, starts=1))
    point = problem.start + 0.1 * problem.floor[problem.free]
    numeric = approx_fprime(point, problem.residuals, 1e-7 * point) * point
    np.testing.assert_allclose(problem.linearised(point)[1] * point, numeric, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("supply", "changes", "options"),
    [
        ({"influx": "constant"}, {"influx": 1000, "influx share": 0.6, "proliferation S": 0.4}, {}),
        (SUPPLIES[2], {"influx": 1000, "proliferation S": 0.4}, {"influx": [(2, 0), (5, 0.8), (20, 0.1)]}),
        ({"labelling": (0.0, 7.0)}, {"labelling rate": 0.1}, {"labelling": 7}),
    ],
)
def test_a_supplied_root_is_recovered(supply, changes, options):
    model = tissue().on(replace(tissue().graph, **supply)).edited(changes | {"labelled S": 0, "unlabelled S": 1e4})
    table = hspc.simulate(model, DAYS, fractions=True, scatter=0.05, labelling_sd=0.05, rng=0).drop(columns="total")
    fit = hspc.fit(table, EDGES, sizes=SIZES, **options)
    np.testing.assert_allclose([fit.model[name] for name in changes], list(changes.values()), rtol=0.15)
    np.testing.assert_allclose(fit.edges["rate"], RATES, rtol=0.15)


def test_division_rates_part_death_from_proliferation_and_cap_it():
    fit = hspc.fit(SHARES, EDGES, sizes=SIZES, divisions={"B": (0.06, 0.005)})
    found = fit.compartments.sel(compartment="B")
    assert found["death_lower"] < 0.1 < found["death_upper"]
    assert float(found["lifetime"]) == pytest.approx(10, rel=0.1)
    capped = hspc.fit(fit, divisions={"A": (0.01, 0.001)})
    assert capped.model["proliferation A"] < 0.015 < fit.model["proliferation A"]


def test_a_bypass_is_found_and_none_is_claimed_without_one(fit):
    assert set(hspc.rank_edges(fit)["verdict"]) == {"no evidence"}
    table = hspc.simulate(tissue(0.2), DAYS, fractions=True, sequenced=20_000, rng=0)
    first = hspc.rank_edges(hspc.fit(table, EDGES)).iloc[0]
    assert first[["source", "target", "verdict"]].tolist() == ["S", "B", "supported"]
    assert first["inflow_share"] == pytest.approx(0.2, abs=0.07)
    verdicts = [
        hspc.rank_edges(hspc.fit(data, [*EDGES, ("S", "B")]), candidates=[("S", "B")]) for data in (table, TABLE)
    ]
    assert [ranked["verdict"].item() for ranked in verdicts] == ["needed", "not needed"]


def test_the_suggested_day_fixes_a_rate_that_sparse_samples_missed():
    sparse = hspc.simulate(tissue(), [0, 100, 150], fractions=True, rng=0)
    before = hspc.fit(sparse, EDGES, priors={"S->A": (0.5, 1)})
    day = hspc.suggest_days(before, picks=1)["day"].item()
    more = hspc.simulate(tissue(), [day], fractions=True, rng=1)
    after = hspc.fit(pd.concat([sparse, more]), EDGES)
    assert 0 < day < 60
    assert after.edges["determined"].sum() > before.edges["determined"].sum()


def test_a_result_and_its_settings_reproduce_it(tmp_path):
    fit = hspc.fit(SHARES, EDGES, sizes=SIZES, divisions={"B": 0.06}, influx=[(0, 0.3), (9, 0.3)], starts=2, rng=5)
    qw.save(fit, tmp_path / "fit.nc")
    for again in (hspc.fit(fit), hspc.fit(SHARES, EDGES, **fit.settings), hspc.fit(qw.load(tmp_path / "fit.nc"))):
        assert again.identical(fit)
    assert hspc.fit(fit, starts=1).settings == {**fit.settings, "starts": 1}


def test_the_widget_draws_fractions_on_every_tab(fit):
    widget = qw.HspcWidget(fit, other=fit)
    assert widget.panels["Time course"].tables["dots"]["cells"].max() == TABLE["fraction"].max()
    for tab in widget.tabs[:-1]:
        panels = widget.drawing(tab=tab).view.panels
        assert panels
        assert tab == "What next" or all(panel.spec() for panel in panels)


def test_real_b_cells_agree_with_the_published_rates(shared):
    data = qw.datasets.load("bcells")
    fit = hspc.fit(**data)
    assert 0.56 < fit.model["T1->FM"] < 0.87
    stays = fit.compartments.sel(compartment=["FM", "T1"])
    assert stays["residence_time_lower"][0] < 62 < stays["residence_time_upper"][0]
    assert stays["residence_time_upper"][1] < 20
    tables = {name: pd.read_csv(path) for name, path in data["counts"].items()}
    in_percent = {name: table.assign(percent=100 * table.pop("fd")) for name, table in tables.items()}
    assert hspc.fit(in_percent, data["edges"]).model["T1->FM"] == pytest.approx(fit.model["T1->FM"], rel=1e-3)
