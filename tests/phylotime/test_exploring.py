"""Expression in the tree's widget, and the figures that it saves."""

import io
import re
from xml.etree import ElementTree

import anndata
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

import qfm_widgets as qw
from qfm_widgets.phylotime.stretching import stretched

TREE = "Cell tree and barcodes"
LONG_NAME = "a <gene> & a name that is far too long for any axis"


@pytest.fixture(scope="module")
def run():
    return qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=40, sites=20, rng=0)


@pytest.fixture(scope="module")
def result(run):
    return qw.phylotime.infer(run)


@pytest.fixture(scope="module")
def clade(result):
    first, stop = result.tree.leaf_ranges
    node = np.argmin(abs(stop - first - 20))
    return result.tree.leaf_names[first[node] : stop[node]].tolist()


@pytest.fixture(scope="module")
def adata(run, clade):
    """Shuffled counts, in which LONG_NAME marks `clade`."""
    counts = qw.memory.simulate_expression(run.tree, [3] * 5 + [0] * 245, rng=0).sample(frac=1, random_state=0)
    counts[LONG_NAME] = 30 * counts.index.isin(clade)
    data = anndata.AnnData(sparse.csr_matrix(counts.to_numpy(float)), counts[[]], pd.DataFrame(index=counts.columns))
    data.obs["phase"] = pd.Categorical(["G1", "S"] * 40)
    data.uns["phase_colors"] = ["#111111", "#222222"]
    data.obsm["X_pca"] = np.zeros((80, 10))
    data.obsm["spatial"] = np.column_stack([np.arange(80), np.zeros(80)])
    return data


@pytest.fixture
def widget(result, adata):
    return qw.PhylotimeWidget(result, expression=adata)


def texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_genes_columns_and_positions_are_matched_by_name(widget, result, adata):
    widget.update(colour_by="GENE3", tracks=["phase", "type"])
    assert widget.colour_by == "gene3"
    tables = widget.panels["Embedding"].tables
    cells = adata[result.tree.leaf_names]
    library = np.asarray(cells.X.sum(axis=1)).ravel()
    expected = np.log1p(cells[:, "gene3"].X.toarray().ravel() * np.median(library) / library)
    np.testing.assert_allclose(tables["track0"]["value"], expected, rtol=1e-5)
    assert tables["track0"]["code"][np.argsort(expected)].is_monotonic_increasing
    assert tables["levels1"]["label"][tables["track1"]["code"]].tolist() == cells.obs["phase"].tolist()
    assert tables["levels1"]["colour"].tolist()[:2] == ["#111111", "#222222"]
    np.testing.assert_allclose(tables["points"]["x"], cells.obsm["spatial"][:, 0] / 79, atol=1e-6)


def test_unknown_names_and_other_cells_are_refused(widget, result, adata):
    with pytest.raises(qw.InputError, match="nearest names are 'phase'"):
        widget.colour_by = "phaze"
    with pytest.raises(qw.InputError, match="widget.expression = adata"):
        qw.PhylotimeWidget(result, tracks=["gene3"])
    with pytest.raises(qw.InputError, match="No cell of the tree"):
        widget.expression = adata.to_df().rename(index="x{}".format)
    widget.update(expression=adata[:70], colour_by="gene1")
    assert widget.panels[TREE].tables["track0"]["value"].isna().sum() == 10
    assert "10 cells of the tree had no expression." in widget.drawing().view.notes


def test_an_anndata_brings_its_genes_unless_they_are_faulty(run, adata):
    assert qw.PhylotimeWidget(run.barcodes, cells=adata, method="paper").embedding == "spatial"
    repeated = adata.copy()
    repeated.var_names = ["same"] * adata.n_vars
    assert qw.PhylotimeWidget(run.barcodes, cells=repeated, method="paper").expression is None


def test_scores_with_gaps_are_shown_as_they_are(result):
    scores = pd.DataFrame({"score": [np.nan, *range(79)]}, result.tree.leaf_names)
    widget = qw.PhylotimeWidget(result, expression=scores, colour_by="score", selection=scores.index[:9])
    np.testing.assert_array_equal(widget.panels[TREE].tables["track0"]["value"], scores["score"])


def test_a_selected_clade_shows_its_markers_and_collapses(widget, result, clade):
    widget.selection = clade
    markers = widget.tables()["markers"]
    assert markers["gene"][0] == LONG_NAME
    assert markers["q"][0] < 1e-6 < markers["q"][5]
    widget.collapse()
    widget.total_time = 3
    (node,) = widget.panels[TREE].tables["wedges"]["node"]
    assert result.tree.leaf_names[slice(*(ends[node] for ends in result.tree.leaf_ranges))].tolist() == clade
    widget.expand()
    with pytest.raises(qw.InputError, match="Select a clade"):
        widget.collapse()


def test_a_saved_widget_keeps_the_genes_on_show(widget, tmp_path):
    widget.update(colour_by="gene2", tracks=["phase", LONG_NAME], circular=True)
    qw.save(widget, tmp_path / "widget.nc")
    again = qw.show(qw.load(tmp_path / "widget.nc"))
    assert again.drawing().message["panels"] == widget.drawing().message["panels"]


def test_the_chosen_gene_colours_a_linked_tree(widget, result, adata, clade):
    genes = qw.MemoryWidget(qw.memory.fit_tree(result.tree, adata, genes=["gene1", "gene2", "phase", LONG_NAME]))
    qw.link(widget, genes)
    widget.selection = clade
    for gene, colouring in [("gene2", "gene2"), ("phase: S", "phase")]:
        genes.gene = gene
        assert (widget.colour_by, widget.selection) == (colouring, clade)
    assert genes.panels["Decay"].tables["curve"]["gene"][0] == "phase: S"


def test_a_figure_has_its_printed_width_and_whole_names_as_text(widget, result, clade, tmp_path):
    widget.update(colour_by=LONG_NAME, selection=clade, zoom=[0, 0.25])
    widget.save_figure(svg := tmp_path / "tree.svg", width="89 mm")
    assert ElementTree.parse(svg).getroot().get("width") == "89mm"
    assert set(texts(svg)) & set(result.cell_names) == set(result.tree.leaf_names[:20])
    assert texts(svg).count(LONG_NAME) == 2  # under its track, and in the legend
    widget.save_figure(svg, "Markers", width="120 mm")
    assert LONG_NAME in texts(svg)
    widget.save_figure(pdf := tmp_path / "tree.pdf", width="2 in")
    assert b"/MediaBox [0 0 144 " in pdf.read_bytes()
    assert b"/ToUnicode" in pdf.read_bytes()
    widget.save_figure(png := tmp_path / "cells.png", "Embedding", width="50.8 mm", dpi=200)
    assert Image.open(io.BytesIO(png.read_bytes())).width == pytest.approx(400, abs=1)
    for width in ("wide", "2 mm", 89):
        with pytest.raises(qw.InputError, match="width must be"):
            widget.save_figure(svg, width=width)


def test_a_large_tree_is_saved_with_its_branches_as_an_image(tmp_path):
    run = qw.fatemap.simulate("(A:6,B:6):3;", cells_per_type=1600, sites=12, rng=0)
    qw.show(qw.phylotime.infer(run, method="paper"), circular=True).save_figure(svg := tmp_path / "tree.svg")
    assert len(re.sub(r'"data:[^"]*"', "", svg.read_text())) < 10_000
    assert svg.read_text().count("<image") == 2  # the branches and the track
    assert {"A", "B", "type"} <= set(texts(svg))


@pytest.mark.parametrize("clones", [1, 2])
def test_a_stretched_result_is_the_inferred_one(clones):
    run = qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=8, sites=15, clones=clones, rng=0)
    for start_time, total_time in [(0.6, 13.7), (0, None)]:
        first = qw.phylotime.infer(run, total_time=5, start_time=start_time)
        quick = stretched(first, total_time)
        slow = qw.phylotime.infer(first, total_time=total_time)
        for name, table in slow.tables().items():
            pd.testing.assert_frame_equal(quick.tables()[name], table, rtol=1e-12)
        for name in ("nodes", "clones", "sites", "editing"):
            assert all(column.attrs == getattr(quick, name)[key].attrs for key, column in getattr(slow, name).items())
        assert (quick.settings, quick.notes, quick.time_unit) == (slow.settings, slow.notes, slow.time_unit)


def test_a_gene_opens_all_clones_as_one_tree():
    run = qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=8, sites=15, clones=3, rng=0)
    widget = qw.PhylotimeWidget(run, method="paper", expression=qw.memory.simulate_expression(run.tree, [1], rng=0))
    assert "Clones" in widget.panels
    widget.colour_by = "gene1"
    assert len(widget.panels[TREE].tables["track0"]) == 48
