"""The continuous model on simulated cells, and the hand-over from AnnData."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import qfm_widgets as qw
from qfm_widgets import hspc
from qfm_widgets.hspc.trajectory.examples import TRUE_NODES
from qfm_widgets.hspc.trajectory.model import rates_from

PLACES = np.linspace(0.1, 0.8, 8)


@pytest.fixture(scope="module")
def data():
    return hspc.example_cells()


def quick(cells, sizes):
    return hspc.fit_trajectory(cells, sizes, smoothing=3, starts=1)


def test_cross_validated_bands_hold_the_true_rates(data):
    fit = hspc.fit_trajectory(*data, starts=2)
    assert fit.smoothing < fit.validation["smoothing"].max()
    rates = fit.rates_at(PLACES)
    for name, truth in zip(("drift", "growth"), rates_from(TRUE_NODES, PLACES)[1:], strict=True):
        assert ((rates[f"{name}_lower"] < truth) & (truth < rates[f"{name}_upper"])).sum() >= 7
        assert np.corrcoef(rates[name], truth)[0, 1] > 0.9
    np.testing.assert_allclose(fit.sizes["fitted"], fit.sizes["mean"], rtol=0.3)


def test_row_order_text_times_and_summarised_sizes_change_nothing(data):
    cells, sizes = data
    cells = cells.assign(time=cells["time"].map("Day {:g}".format).astype("category")).sample(frac=1, random_state=0)
    summary = sizes.groupby("time")["size"].agg(mean="mean", se="sem", n="count")
    np.testing.assert_allclose(quick(cells, summary).nodes, hspc.example_trajectory().nodes, atol=1e-5)


def test_the_units_of_time_and_pseudotime_only_rescale_the_rates(data):
    cells, sizes = (table.assign(time=table["time"] * 24) for table in data)
    rates = quick(cells.assign(pseudotime=10 * cells["pseudotime"] - 3), sizes).rates_at(10 * PLACES - 3)
    usual = hspc.example_trajectory().rates_at(PLACES)
    np.testing.assert_allclose(rates["drift"] * 2.4, usual["drift"], rtol=0.02)
    np.testing.assert_allclose(rates["growth"] * 24, usual["growth"], atol=0.01)


def test_one_animal_at_each_time_fits_by_default_only(data):
    cells, sizes = (table[table["replicate"].isin([f"m{i}" for i in range(1, 18, 3)])] for table in data)
    rates, truth = quick(cells, sizes).rates_at(PLACES), rates_from(TRUE_NODES, PLACES)[1]
    assert ((rates["drift_lower"] < truth) & (truth < rates["drift_upper"])).sum() >= 6
    with pytest.raises(qw.InputError, match="two animals"):
        hspc.fit_trajectory(cells, sizes, method="paper")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c, s: (c[c["time"] == 3], s), "single time point"),
        (lambda c, s: (c.assign(pseudotime=1), s), "fewer than ten distinct"),
        (lambda c, s: (c, s.assign(time=s["time"] - 3)), "one clock"),
        (lambda c, s: (c, s[s["time"] > 3]), "first day"),
        (lambda c, s: (c, s.assign(size=0)), "size is zero"),
        (lambda c, s: (c.assign(replicate=range(len(c))), s), "Too many animals"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, spoil, message):
    with pytest.raises(qw.InputError, match=message):
        hspc.fit_trajectory(*spoil(*data))


@pytest.fixture(scope="module")
def adata(data):
    """Laid out as scanpy and CellRank leave it, with genes that follow the drift, oppose it, or do neither."""
    cells, random = data[0], np.random.default_rng(0)
    position, animal = cells["pseudotime"].to_numpy(), pd.factorize(cells["replicate"])[0]
    drift = 30 * rates_from(TRUE_NODES, position)[1]
    expression = random.normal(0, 0.5, (len(cells), 203)) + random.normal(0, 0.2, (18, 203))[animal]
    expression[:, :3] = np.column_stack([expression[:, 0] + drift, expression[:, 1] - drift, np.ones(len(cells))])
    obs = pd.DataFrame(
        {
            "sample": pd.Categorical(cells["replicate"]),
            "time": pd.Categorical(cells["time"].map("d{:g}".format)),
            "dpt_pseudotime": position,
            "leiden": pd.Categorical(np.array(["2", "0", "1"])[np.digitize(position, [0.2, 0.5])]),
            "tomato": np.where(np.arange(len(cells)) % 4, "pos", "neg"),
            "term_states_fwd": pd.Categorical([None] * len(cells), ["Ery", "Neu"]),
        },
        [f"cell{i}" for i in range(len(cells))],
    )
    names = ["follows", "opposes", "flat", *(f"null{i}" for i in range(200))]
    fate = np.where(np.arange(len(cells)) % 3, 0.9, 0.1)
    paga = {"groups": "leiden", "connectivities": sparse.csr_matrix([[0, 0.6, 0.4], [0.6, 0, 0.01], [0.4, 0.01, 0]])}
    obsm = {"X_umap": np.column_stack([position, -position]), "lineages_fwd": np.column_stack([fate, 1 - fate])}
    return anndata.AnnData(sparse.csr_matrix(expression), obs, pd.DataFrame(index=names), {"paga": paga}, obsm=obsm)


@pytest.fixture(scope="module")
def totals(data):
    return data[1].rename(columns={"replicate": "sample", "size": "labelled"}).assign(unlabelled=1e5)


def test_counts_and_edges_from_a_saved_anndata_fit(adata, totals, tmp_path):
    adata.write_h5ad(path := tmp_path / "cells.h5ad")
    counts = hspc.count_cells(path, totals, label="tomato", labelled="pos")
    sums = counts.groupby("replicate")[["labelled", "unlabelled"]].sum().loc[totals["sample"]]
    np.testing.assert_allclose(sums, totals[["labelled", "unlabelled"]])
    own = adata.obs.query("sample == 'm9' and tomato == 'neg'")["leiden"]
    assert counts.query("replicate == 'm9' and cluster == '0'")["unlabelled"].item() == pytest.approx(
        1e5 * (own == "0").mean()
    )
    edges = hspc.propose_edges(path)
    assert edges[["source", "target"]].to_numpy().tolist() == [["0", "1"], ["2", "0"]]
    fit = hspc.fit(counts.drop(columns="unlabelled"), edges)
    assert fit.model.graph.root == "2"
    nodes = qw.HspcWidget(fit, positions=hspc.cluster_positions(path)).panels["Flow graph"].tables["nodes"]
    assert nodes.sort_values("across")["name"].tolist() == ["2", "0", "1"]


def test_a_blank_total_gives_blank_counts_and_an_absent_one_is_refused(adata, totals):
    counts = hspc.count_cells(adata, totals.assign(labelled=totals["labelled"].mask(totals["sample"] == "m2")))
    assert set(counts.loc[counts["labelled"].isna(), "replicate"]) == {"m2"}
    with pytest.raises(qw.InputError, match="no row for 'm1'"):
        hspc.count_cells(adata, totals[1:])
    with pytest.raises(qw.InputError, match="Set labelled= to one of 'neg', 'pos'"):
        hspc.count_cells(adata, totals, label="tomato")
    with pytest.raises(qw.InputError, match="'louvain' is not known"):
        hspc.count_cells(adata, totals, cluster="louvain")


def test_a_trajectory_is_picked_by_fate_and_its_rates_are_written_back(adata, totals):
    cells = hspc.pick_trajectory(adata, "Ery")
    assert len(cells) == adata.n_obs * 2 // 3
    sizes = hspc.trajectory_sizes(cells, adata, totals)
    assert sizes["size"].sum() == pytest.approx(totals["labelled"].sum() * 2 / 3, rel=0.01)
    fit, copy = quick(cells, sizes), adata.copy()
    fit.write_rates(copy, cells=cells.index)
    assert copy.obs["drift"].dropna().index.equals(cells.index)
    np.testing.assert_allclose(copy.obs["growth"].dropna(), fit.rates_at(cells["pseudotime"])["growth"])


def test_genes_are_ranked_and_the_test_of_change_keeps_its_level(adata):
    genes = hspc.rank_genes(hspc.example_trajectory(), adata, window=(0.1, 0.55))
    changing = genes[genes["q"] < 0.01]
    assert changing.index.tolist() == ["follows", "opposes"]
    assert changing["correlation"].abs().min() > 0.95
    assert genes.loc["follows", "change"] == pytest.approx(
        30 * np.diff(rates_from(TRUE_NODES, np.array([0.1, 0.55]))[1])[0], rel=0.2
    )
    assert genes.loc["flat", "p"] == 1
    assert (genes.filter(like="null", axis=0)["p"] < 0.05).mean() < 0.1
