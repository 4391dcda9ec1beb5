"""Memory from a tree and one measurement of each cell."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import qfm_widgets as qw
from qfm_widgets.memory.expression.pedigree import Pedigree
from qfm_widgets.memory.expression.simulation import inherited
from qfm_widgets.memory.expression.sums import Design


@pytest.fixture(scope="module")
def run():
    return qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=400, divisions="random", sites=0, rng=0)


@pytest.fixture(scope="module")
def counts(run):
    """Forty genes with a half-life of 1.5 days, and 200 with no memory."""
    return qw.memory.simulate_expression(run.tree, [1.5] * 40 + [0] * 200, rng=0)


def kinds(result):
    return {note.kind for note in result.notes}


@given(st.integers(0, 1000))
def test_the_sums_equal_those_of_a_table_of_pairs(seed):
    generator = np.random.default_rng(seed)
    whole = qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=12, divisions="random", sites=0, rng=seed).tree
    tree = whole.collapsed(generator.random(len(whole.parent)) < 0.3)
    groups = np.arange(24) % 2
    design = Design.of(Pedigree.of_trees(tree), groups, np.zeros(24), between_clones=False)
    values = generator.exponential(size=(24, 1))
    sums = design.sums(values.astype(np.float32))

    same = groups[:, None] == groups
    x = (values - same @ values / 12)[:, 0]
    x /= np.sqrt(np.mean(x**2))
    meeting = tree.mrca(tree.leaves[:, None], tree.leaves)
    weights = np.where(np.eye(24), 0, 1 / np.subtract(*tree.leaf_ranges[::-1])[meeting])
    signed = weights * np.outer(x, x)
    assert sums.squares.sum() == pytest.approx(24, rel=1e-4)
    assert sums.score[0] == pytest.approx(signed.sum() + (weights * same).sum(axis=1) @ x**2 / 11, abs=1e-4)
    assert sums.variance[0] == pytest.approx(2 * (signed**2).sum(), rel=1e-4)
    assert sums.skew[0] == pytest.approx(8 * np.trace(signed @ signed @ signed), rel=1e-4)


def test_relatives_correlation_halves_at_the_half_life():
    tree = qw.Tree.from_newick("((a:2,b:2):2,c:4);")
    values = inherited(tree, np.full(40_000, 2.0), np.random.default_rng(0))[tree.leaves]
    np.testing.assert_allclose(np.cov(values), [[1, 0.5, 0.25], [0.5, 1, 0.25], [0.25, 0.25, 1]], atol=0.03)


def test_memory_and_its_half_life_are_found_and_noise_is_not(run, counts, tmp_path):
    result = qw.memory.fit_tree(run.tree, counts)
    genes = result.genes.to_dataframe()
    heritable, noise = genes[:40], genes[40:]
    assert (heritable["q"] < 0.05).all()
    assert (noise["q"] < 0.05).sum() <= 4
    assert noise["correlation"].mean() == pytest.approx(0, abs=0.02)
    assert heritable["half_life"].median() == pytest.approx(1.5, rel=0.2)
    assert ((heritable["half_life_low"] < 1.5) & (heritable["half_life_high"] > 1.5)).mean() > 0.8
    decay = result.decay.isel(gene=slice(40)).mean("gene")
    assert abs(decay["measured"] - decay["fitted"]).mean() < 0.03  # each point has a standard error of about 0.02
    qw.save(result, tmp_path / "genes.nc")
    assert qw.load(tmp_path / "genes.nc").identical(result)


def test_groups_tell_markers_from_memory(run, counts):
    marked = counts.iloc[:, 40:].copy()
    marked.loc[run.types["cell"].values[run.types.values == "A"], marked.columns[:50]] = 0
    assert (qw.memory.fit_tree(run.tree, marked).genes["q"][:50] < 0.05).all()
    assert (qw.memory.fit_tree(run.tree, marked, groups=run.types).genes["q"] < 0.05).sum() == 0


def test_sparse_backed_shuffled_and_tabular_inputs_agree(run, counts, tmp_path):
    expected = qw.memory.fit_tree(run.tree, counts).genes["p"]
    shuffled = counts.sample(frac=1, random_state=0)
    data = anndata.AnnData(
        sparse.csr_matrix(shuffled.to_numpy(float)), shuffled[[]], pd.DataFrame(index=counts.columns)
    )
    data.write_h5ad(tmp_path / "cells.h5ad")
    shuffled.to_csv(tmp_path / "cells.csv")
    for source in (data, anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"), tmp_path / "cells.csv"):
        np.testing.assert_allclose(np.log(qw.memory.fit_tree(run.tree, source).genes["p"]), np.log(expected), atol=0.01)


def test_clones_differences_count_only_when_asked(run):
    tree = run.tree
    clones = [tree.subtree(tree.leaf_names[start : start + 20]) for start in range(0, 800, 20)]
    generator = np.random.default_rng(0)
    score = pd.DataFrame({"x": np.repeat(generator.normal(size=40), 20) + generator.normal(size=800)}, tree.leaf_names)
    assert qw.memory.fit_tree(clones, score).genes["p"] > 0.05
    assert qw.memory.fit_tree(clones, score, between_clones=True).genes["p"] < 1e-6
    by_label = qw.memory.fit_tree(pd.Series(np.repeat([f"c{i}" for i in range(40)], 20), tree.leaf_names), score)
    assert by_label.genes["correlation"].item() == pytest.approx(0.45, abs=0.15)
    assert by_label.genes["half_life"].isnull().all()


def test_a_tree_without_times_gives_no_half_life(run, counts):
    bare = qw.Tree(run.tree.parent, np.full(len(run.tree.time), np.nan), run.tree.names)
    result = qw.memory.fit_tree(bare, counts)
    assert (result.genes["q"][:40] < 0.05).all()
    assert result.genes["half_life"].isnull().all()
    assert "no_times" in kinds(result)


def test_a_category_gets_a_row_for_each_state(run):
    genes = qw.memory.fit_tree(run.tree, run.types.to_series().rename("type")).genes
    assert genes["gene"].values.tolist() == ["type: A", "type: B"]
    assert (genes["q"] < 1e-6).all()


def test_bad_input_gets_a_note_or_a_refusal(run, counts):
    result = qw.memory.fit_tree(run.tree, counts.assign(flat=3), values="logs")
    assert {"constant", "scale"} <= kinds(result)
    assert result.genes["p"].sel(gene="flat").isnull()
    for table, message in [
        (counts.rename(index="x{}".format), "No cell of the tree"),
        (counts.T, "transpose"),
        (counts[:5], "At least 20 cells"),
        (counts * 0, "No gene varies"),
        (counts.assign(gene1=np.nan), "'gene1' is blank"),
        (counts.to_numpy(), "no cell names"),
    ]:
        with pytest.raises(qw.InputError, match=message):
            qw.memory.fit_tree(run.tree, table)


def test_real_clones_remember_their_fates_and_shuffled_ones_nothing(shared):
    data = anndata.read_h5ad(shared / "real/cospar/test_adata_preprocessed.h5ad")
    assert "Gata2" in qw.memory.fit_tree("X_clone", data, batches="time_info").ranked().index[:5]
    options = {"groups": "state_info", "batches": "time_info"}
    result = qw.memory.fit_tree("X_clone", data, **options)
    assert (result.genes["q"] < 0.05).sum() > 10
    assert qw.memory.fit_tree("X_clone", data, **result.settings).identical(result)
    order = np.arange(data.n_obs)
    for cells in data.obs.groupby(["state_info", "time_info"], observed=True).indices.values():
        order[cells] = np.random.default_rng(0).permutation(cells)
    data.obsm["X_clone"] = data.obsm["X_clone"][order]
    assert (qw.memory.fit_tree("X_clone", data, **options).genes["q"] < 0.05).sum() <= 1


def test_a_rare_gene_is_not_remembered_because_relatives_agree_at_zero():
    clones = [f"pair{cell // 2}" for cell in range(200)] + [f"alone{cell}" for cell in range(200)]
    cells = [f"cell{cell}" for cell in range(400)]
    rare = pd.DataFrame({"gene": np.arange(400) >= 392}, cells).astype(float)
    genes = qw.memory.fit_tree(pd.Series(clones, cells), rare).genes
    assert genes["p"] > 0.2
    assert abs(genes["correlation"]) < 0.1


def test_markers_agree_with_drawing_cells_at_random(shared):
    data = qw.datasets.load("cospar")
    table = qw.memory.markers(data, data.obs_names[data.obs["state_info"] == "Neutrophil"])
    assert {"S100a8", "S100a9", "Ngp"} <= set(table.index[:5])
    generator = np.random.default_rng(0)
    cells = generator.choice(data.obs_names, 30, replace=False)
    table = qw.memory.markers(data, cells).loc[["Gata2", "Lyz2", "Plac8", "Cpa3"]]
    logs = np.log1p(data[:, table.index].to_df())
    np.testing.assert_allclose(table["mean_in"], logs.loc[cells].mean(), rtol=1e-5)
    drawn = np.array([generator.choice(logs.to_numpy(), 30, replace=False).mean(axis=0) for _ in range(4000)])
    np.testing.assert_allclose(table["p"], (drawn >= table["mean_in"].to_numpy()).mean(axis=0), atol=0.025)


def test_the_widget_shows_trees_and_clone_labels(run, counts, tmp_path):
    widget = qw.show(qw.memory.fit_tree(run.tree, counts), order="longest", page=2)
    listed = widget.panels["Genes"].tables["genes"]
    assert listed["half_life_low"].is_monotonic_decreasing
    assert (listed["q"] <= 0.05).all()
    again = {"qw": qw, "result": widget.result}
    exec(widget.code(), again)
    assert again["w"].drawing().message["panels"] == widget.drawing().message["panels"]
    labels = pd.Series(np.arange(800) // 8, run.tree.leaf_names)
    widget = qw.TreeMemoryWidget(labels, counts, gene="gene2")
    assert list(widget.panels) == ["Genes", "All genes"]
    qw.report([widget], tmp_path / "genes.html")
    with pytest.raises(qw.InputError, match="no gene called"):
        widget.gene = "Sox2"
