"""Many clones, identical cells, tapes, editing that varies, and quality control."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets.charts.phylotime import fit_panels
from qfm_widgets.phylotime import date, impute, infer, read
from qfm_widgets.phylotime.posterior import identical
from qfm_widgets.phylotime.posterior.cycle import fitted_cycle
from qfm_widgets.phylotime.rate_check import _sum_clades
from qfm_widgets.tree import pair_time_rmse, robinson_foulds


def kinds(result):
    return [note.kind for note in result.notes]


def simulate(**options):
    return qw.fatemap.simulate(qw.fatemap.random(4, rng=1), **{"cells_per_type": 60, "rng": 1, **options})


def fitted(run, **options):
    return infer(run, total_time=run.total_time, start_time=run.start_time, **options)


@pytest.fixture(scope="module")
def run():
    return simulate(cells_per_type=5, sites=30, clones=12)


@pytest.fixture(scope="module")
def clones(run):
    return fitted(run)


def test_each_clone_has_its_own_tree(run, clones):
    assert clones.clones["clone"].values.tolist() == [f"clone{number}" for number in range(1, 13)]
    assert (clones.tree.time[0], clones.tree.n_children[0]) == (0, 12)
    assert kinds(clones) == ["clones"]
    errors = [robinson_foulds(part.tree, run.tree.subtree(part.tree.leaf_names)) for part in clones.parts]
    assert np.mean(errors) < 0.3
    part = clones["clone7"]
    assert set(part.tree.leaf_names) == set(part.cell_names) == set(run.clones.cell.values[run.clones == "clone7"])
    assert part.nodes["time"].values.tolist() == part.tree.time.tolist()
    assert part.tree.time[0] == clones.clones["root_time"].sel(clone="clone7")
    assert pair_time_rmse(part.draws[4], clones.draws[4].subtree(part.tree.leaf_names)) == 0
    assert set(part.draws[4].n_children) == {0, 2}
    with pytest.raises(qw.InputError, match="clone1"):
        clones["mouse"]


def test_clones_are_saved_rescaled_dated_and_mapped(clones, tmp_path):
    qw.save(clones, tmp_path / "clones.nc")
    assert qw.load(tmp_path / "clones.nc").identical(clones)
    slower = infer(clones, total_time=2 * clones.total_time, start_time=2 * clones.settings["start_time"])
    assert slower.tree.time == pytest.approx(2 * clones.tree.time)
    assert slower.clones["cycle_time"].values == pytest.approx(2 * clones.clones["cycle_time"].values)
    assert date(clones.tree, read(clones)).clones.sizes["clone"] == 12
    assert infer(clones, method="paper").tree.n_children[0] == 12
    assert qw.icefase.infer(clones).topology.n_leaves == 4


def test_cells_with_no_site_in_common_are_clones_without_a_column():
    table = pd.DataFrame({"a1": [1, 1, 2, -1, -1, -1], "a2": [3, -1, 0, -1, -1, -1]}, list("uvwxyz"))
    table = table.assign(b1=[-1, -1, -1, 1, 2, -1], c1=[-1, -1, -1, -1, -1, 4]).rename_axis("cell")
    result = infer(table, max_site_missing=0.4, max_cell_missing=0.5)
    assert result.clones["n_cells"].values.tolist() == [3, 2, 1]
    assert result.sites["missing"].values == pytest.approx([0, 1 / 3, 0, 0])
    assert [part.draws[0].n_leaves for part in result.parts] == [3, 2, 1]
    assert impute(result).character_matrix()["a2"].tolist() == ["3", "3", "0", "-1", "-1", "-1"]
    assert infer(table, clone=False).clones.sizes["clone"] == 1


def test_a_named_column_and_cells_with_no_clone():
    cells = {"cell": list("abcde"), "mouse": ["m1", "m1", "m2", "m2", ""]}
    result = infer({"cell": list("abcde"), "s1": [1, 2, 1, 0, 3]}, cells=cells, clone="mouse")
    assert sorted(result["m2"].tree.leaf_names) == ["c", "d"]
    assert kinds(result) == ["left_out"]


@pytest.mark.parametrize("affordable", [2000, 0])
def test_identical_cells_are_a_polytomy_however_many_take_part(affordable, monkeypatch):
    monkeypatch.setattr(identical, "_AFFORDABLE", affordable)
    counts = [30, 5, 1]
    result = infer(np.repeat([[1, 1, 1, 0], [2, 2, 2, 3], [2, 2, 2, 4]], counts, axis=0), cells_in="rows")
    parents = result.tree.parent[result.tree.nodes_of(result.cell_names)]
    assert [len(set(part)) for part in np.split(parents, np.cumsum(counts)[:-1])] == [1, 1, 1]
    assert len(set(parents)) == 3
    for draw in result.draws:
        assert (draw.n_leaves, set(draw.n_children), draw.require_timed()) == (36, {0, 2}, ())


@pytest.mark.parametrize(("variation", "found"), [(0.2, (0.15, 0.25)), (1.0, (0.65, 1.0))])
def test_the_cycle_is_read_from_a_true_tree(variation, found):
    rng = np.random.default_rng(0)
    starts, ends, born = [np.zeros(1)], [np.full(1, 0.01)], np.full(2, 0.01)
    while len(born):
        divides = np.minimum(born + rng.gamma(variation**-2, 0.14 * variation**2, len(born)), 1)
        starts.append(born)
        ends.append(divides)
        born = np.repeat(divides[divides < 1], 2)
    ends = np.concatenate(ends)
    cycle = fitted_cycle(np.concatenate(starts), ends, (ends == 1).sum(), None, rng, settled=True)
    assert cycle.length == pytest.approx(0.14, rel=0.25)
    assert cycle.variation in found
    assert cycle.sampled > 0.5


def test_tapes_are_recognised_and_their_order_helps():
    run = simulate(rates=[0.06] * 65, priors={"probability": 0.75 ** np.arange(16)}, tapes=5, dropout=0.05)
    tapes = run.barcodes.values.reshape(-1, 5)
    assert not ((tapes[:, :-1] == 0) & (tapes[:, 1:] > 0)).any()
    result = fitted(run)
    assert kinds(result) == ["tapes"]
    assert result.sites["tape_position"].values.tolist() == [1, 2, 3, 4, 5] * 13
    assert pair_time_rmse(result, run.tree) < pair_time_rmse(fitted(run, tapes=False), run.tree)
    with pytest.raises(qw.InputError, match="do not fill in that order"):
        infer(simulate(), tapes=5)


def test_a_schedule_of_editing_puts_the_times_right():
    editing = {4: 0.25}
    run = simulate(editing=editing)
    result = fitted(run, editing=editing)
    assert pair_time_rmse(result, run.tree) < 0.5 * pair_time_rmse(fitted(run), run.tree)
    assert result.editing["pace"][0] / result.editing["pace"][-1] == pytest.approx(4)
    assert not simulate(editing={0: 0}).barcodes.any()


def test_a_type_that_is_edited_faster_is_found():
    fast = str(qw.fatemap.random(4, rng=1).types[0])
    result = fitted(simulate(rate_factors={fast: 3}))
    assert "uneven_rates" in kinds(result)
    check = result.rate_check.to_dataframe().query("kind == 'type'").set_index("group")
    assert check["relative_rate"].idxmax() == fast


def test_sums_over_clades():
    tree = qw.Tree.from_newick("((a,b,c),(d,(e,f)));")
    values = np.random.default_rng(0).random((len(tree.parent), 2))
    below = np.zeros_like(values)
    _sum_clades(tree.parent, values, below)
    assert below == pytest.approx(np.array([values[node + 1 : end].sum(axis=0) for node, end in enumerate(tree.end)]))


ROWS = pd.DataFrame(
    [
        ("stray", "A", "x", 9, 900),
        ("stray", "A", "y", 1, 3),
        ("stray", "B", "x", 5, 500),
        ("tie", "A", "x", 2, 100),
        ("tie", "A", "y", 2, 90),
        ("tie", "B", "z", 8, 700),
        *[("double", integration, allele, umis, 400) for integration in "AB" for allele, umis in [("x", 5), ("y", 4)]],
        ("poor", "B", "y", 1, 20),
    ],
    columns=["cellBC", "intBC", "r1", "UMI", "readCount"],
)


def test_conflicts_are_settled_by_umis_and_doublets_flagged():
    data = read(ROWS)
    assert data.character_matrix()["A_r1"].tolist() == ["x", "-1", "x", "-1"]
    assert data.cells["doublet"].values.tolist() == [False, False, True, False]
    assert "doublets" in kinds(data)


@pytest.mark.parametrize(
    ("options", "kept", "words"),
    [
        ({"min_umis": 2}, {"stray", "tie", "double"}, "2 rows below min_umis=2, and with them all of 1 cell"),
        ({"min_reads": 10}, {"stray", "tie", "double", "poor"}, "1 row below min_reads=10."),
        ({"min_cell_umis": 13}, {"stray", "double"}, "4 rows of cells below"),
        ({"drop_doublets": True}, {"stray", "tie", "poor"}, "of likely doublets"),
    ],
)
def test_each_threshold_says_what_it_drops(options, kept, words):
    result = infer(ROWS, method="paper", **options)
    assert set(result.tree.leaf_names) == kept
    assert words in " ".join(result.notes)


def test_a_deletion_over_two_sites_is_not_a_missing_entry(tmp_path):
    cut = ["[1:50D]", "[1:50D]", "[2:1I]"]
    table = {"cellBC": list("abc"), "intBC": ["A"] * 3, "r1": cut, "r2": [*cut[:2], "[None]"]}
    result = infer(table, max_site_missing=0.5)
    assert result.sites["missing"].values.tolist() == [0, 0]
    qw.save(result, tmp_path / "tree.nc")
    assert qw.load(tmp_path / "tree.nc").identical(result)


def test_the_widget_shows_clones_side_by_side_and_opens_one(clones):
    widget = qw.PhylotimeWidget(clones)
    gallery = widget.draw(widget.state()).panels[0]
    assert len(gallery.tables["tiles"]) == 12
    widget.open_clone = gallery.tables["tiles"]["set_open_clone"].iloc[2]
    assert set(widget.draw(widget.state()).panels[0].tables["cells"]["name"]) == set(clones["clone3"].cell_names)
    assert widget.result is clones


def test_the_filmed_colonies(shared):
    from benchmarks.real_phylotime import HOURS, colony_scores, filmed_colonies

    barcodes, trees = filmed_colonies()
    result = infer(barcodes, total_time=HOURS)
    scores = colony_scores(result, trees)
    assert scores["RF"] < 0.55
    assert scores["of which true"] > 0.85
    assert scores["roots covered"] > 0.8
    assert result.clones["cycle_time"][0] == pytest.approx(12, abs=2)  # as filmed
    assert result.editing["pace"][-1] < 0.7  # the editor was induced for only part of the film


def test_a_row_with_no_count_is_noted():
    data = read(ROWS.assign(UMI=ROWS["UMI"].mask(ROWS.index == 0)))
    assert "1 row has no 'UMI', taken as 0." in data.notes


def test_a_tiny_share_sampled_is_quoted_only_if_it_was_given():
    given = fitted(simulate(cells_per_type=10), sampled=1e-6)
    estimated = replace(given, settings={**given.settings, "sampled": None})
    assert "0.0001% of the living cells" in fit_panels(given)[0].caption
    assert "%" not in fit_panels(estimated)[0].caption
