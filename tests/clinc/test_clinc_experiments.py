"""Sample sheets, animals, groups and comparisons."""

import numpy as np
import pandas as pd
import pytest

import qfm_widgets as qw
from qfm_widgets import clinc

TREE = "(((A,B),C),((D,E),F));"
CROSSING = [("A+B", "D", 0.3)]


def table(seed, transitions=(), clones=3000):
    return clinc.simulate(clinc.Process(TREE, transitions), clones, rng=seed).rename(index="c{}".format)


def kinds(result):
    return {note.kind for note in result.notes}


def resolved(result):
    return set(result.clades["clade"].values[result.clades["resolved"].values])


@pytest.fixture(scope="module")
def experiment():
    days = {13: table(1, CROSSING), 6: table(0)}
    counts = pd.concat([frame.add_prefix(f"d{day}_") for day, frame in days.items()], axis=1)
    sheet = pd.DataFrame(
        [(f"d{day}_{name}", name, day) for day in days for name in "FEDCBA"], columns=["id", "kind", "day"]
    )
    return days, {"counts": counts, "samples": sheet, "columns": {"sample": "id", "type": "kind"}}


@pytest.fixture(scope="module")
def groups(experiment):
    return clinc.infer(**experiment[1], by="day")


def test_a_group_is_its_own_table_analysed_alone(experiment, groups):
    assert list(groups) == ["6", "13"]
    for day, frame in experiment[0].items():
        alone = clinc.infer(frame[frame.any(axis=1)])
        np.testing.assert_allclose(groups[day].covariance.reindex_like(alone.covariance), alone.covariance)
    assert (groups["6"].edges, groups["13"].transitions["target"].item()) == ([], "D")
    assert set(groups.tables()["clades"]["group"]) == {"6", "13"}
    with pytest.raises(qw.InputError, match="The groups are '6', '13'"):
        groups["7"]
    with pytest.raises(AttributeError, match="Choose a group"):
        _ = groups.tree


def test_groups_are_saved_and_run_again(groups, tmp_path):
    qw.save(groups, tmp_path / "groups.nc")
    loaded = qw.load(tmp_path / "groups.nc")
    assert clinc.infer(loaded).identical(groups)
    assert clinc.infer(groups, fdr=0.1)["13"].fit is groups["13"].fit


def test_times_are_pooled_only_with_a_caution(experiment, groups):
    pooled = clinc.infer(groups, by=None)
    assert "pooled" in kinds(pooled)
    assert "pooled" not in kinds(groups["6"])
    total = sum(experiment[0].values())
    np.testing.assert_allclose(pooled.covariance, clinc.infer(total[total.any(axis=1)]).covariance)


def test_long_and_wide_tables_carry_their_own_times(experiment, groups):
    wide = pd.concat(experiment[0], names=["day", "clone"]).reset_index()
    wide = wide[wide[list("ABCDEF")].any(axis=1)]
    for form in (wide, wide.melt(["day", "clone"], var_name="type", value_name="count")):
        found = clinc.infer(form, by="time", method="symmetry", resamples=0)
        np.testing.assert_allclose(found["13"].covariance, groups["13"].covariance)


def test_a_sheet_that_does_not_match_is_refused(experiment):
    arguments = experiment[1]
    with pytest.raises(qw.InputError, match="has no row for"):
        clinc.read(**arguments | {"counts": arguments["counts"].add_suffix("_x")})
    with pytest.raises(qw.InputError, match="no column 'tissue'"):
        clinc.infer(**arguments, by="tissue")
    with pytest.raises(qw.InputError, match="needs a sample sheet"):
        clinc.infer(table(0).to_numpy(), by="day")


def test_the_comparison_finds_the_new_transition_and_nothing_between_twins(groups):
    changed = clinc.compare(groups["6"], groups["13"])
    assert changed.transitions["found"].item() == "second"
    assert changed.transitions["q"].item() < 0.001
    assert (clinc.compare(groups["6"], clinc.infer(table(5))).coupling["q"] > 0.05).all()


def test_a_transition_says_in_how_many_animals_it_is_seen():
    result = clinc.infer([table(0, CROSSING), table(1, CROSSING), table(2), table(3)])
    assert result.moments.n_clones == 12_000
    assert result.transitions["animals"].item() == 2
    assert result.transitions["support"].item() < 0.97  # one resample in 16 has neither of the two
    assert "few_animals" in kinds(result)


def test_the_depth_of_an_animals_samples_makes_no_coupling():
    deep = table(1)
    deep[["A", "F"]] *= 20
    plain = clinc.infer([table(0), table(1)], method="symmetry")
    uneven = clinc.infer([table(0), deep], method="symmetry")
    pair = {"type_a": "A", "type_b": "F"}
    assert uneven.covariance.loc[pair].item() == pytest.approx(plain.covariance.loc[pair].item(), rel=1e-3)


def test_thresholds_equal_cleaning_by_hand():
    reads = clinc.simulate(clinc.Process(TREE), 2000, reads_per_cell=100, rng=0)
    reads = reads[reads.any(axis=1)]
    for option, least in (({"min_reads": 80}, 80), ({"min_share": 1e-4}, 1e-4 * reads.sum())):
        cleaned = reads.where(reads >= least, 0)
        found = clinc.infer(reads, method="symmetry", **option)
        np.testing.assert_allclose(
            found.covariance.loc["A", "B"],
            clinc.infer(cleaned[cleaned.any(axis=1)], method="symmetry").covariance.loc["A", "B"],
        )
        assert "threshold" in kinds(found)


def test_coupling_and_bias_equal_their_definitions():
    counts = table(0, clones=200)
    result = clinc.infer(counts)
    for pair in result.coupling.to_dataframe().itertuples():
        crossed = pd.crosstab(counts[pair.type_a] > 0, counts[pair.type_b] > 0)
        assert pair.shared == crossed.loc[True, True]
        assert pair.correlation == pytest.approx(counts[pair.type_a].corr(counts[pair.type_b]))
    output = (counts / counts.sum())[counts.any(axis=1)]
    np.testing.assert_allclose(result.bias["bias"], output.max(axis=1) / output.sum(axis=1))


def test_the_p_of_a_coupling_is_that_of_real_shuffles():
    generator = np.random.default_rng(0)
    counts = table(0, clones=500).apply(lambda cells: generator.permutation(cells))
    for pair in clinc.infer(counts).coupling.to_dataframe().itertuples():
        first = counts[pair.type_a].to_numpy()
        second = counts[pair.type_b].to_numpy()
        shuffled = generator.permuted(np.tile(second, (2000, 1)), axis=1) @ first
        assert pair.p == pytest.approx(np.mean(shuffled >= first @ second), abs=0.06)


def test_the_widget_chooses_and_compares_groups(groups, tmp_path):
    widget = qw.show(groups)
    assert widget.panels["Transitions"].tables["rows"].empty
    widget.group = "13"
    assert len(widget.panels["Transitions"].tables["rows"]) == 1
    widget.tab = "Groups"
    assert widget.against == "6"
    widget.save_figure(tmp_path / "clones.svg")
    assert "transitions" in widget.tables()
    widget.by = ""
    assert "pooled" in kinds(widget.result)


def test_the_macaques_cd16_nk_cells_stand_apart(shared):
    folder = shared / "real/macaque"
    months = clinc.infer(folder / "sample_data_ZJ31.txt", samples=folder / "sample_metadata_ZJ31.txt", by="months")
    assert list(months) == ["6", "9.5", "12", "20"]
    for result in months.groups.values():
        assert result.evidence.uncoupled == ("NK_16",)
        assert "of 4 triples violated" in result.summary()  # the six with NK_16 are not tested
        assert "B+Gr+NK_56+T" in resolved(result)
        assert not any(
            "NK_16" in name for name in [*result.transitions.source.values, *result.transitions.target.values]
        )


def test_larrys_known_groups_come_out_with_the_progenitors_left_in(shared):
    result = clinc.infer(shared / "real/larry/weinreb_barcodes_lk.csv")
    assert {"Erythroid+Meg", "Baso+Eos+Mast", "Monocyte+Neutrophil", "Ccr7_DC+Lymphoid"} <= resolved(result)
    assert result.evidence.progenitors == ("Undifferentiated",)
    assert "Undifferentiated" not in result.transitions["target"].values


def test_four_files_are_four_mice(shared):
    result = clinc.infer(sorted((shared / "real/mice").glob("*.txt")))
    assert sorted(result.moments.types) == ["B", "DC", "E", "M"]
    assert len(result.evidence.by_animal) == 4


def test_a_list_of_tables_can_be_grouped_by_animal():
    animals = [qw.clinc.simulate(qw.clinc.Process("((A,B),(C,D));"), 300, rng=seed) for seed in range(2)]
    groups = qw.clinc.infer(animals, by="animal", resamples=20)
    assert groups["2"].counts.matrix.sum() == animals[1].to_numpy().sum()


def test_uncoupled_types_do_not_pass_for_a_tree_with_no_violation(shared):
    result = clinc.infer(shared / "real/larry/weinreb_barcodes_lsk.csv")
    assert result.summary().endswith("too few coupled types to test a triple")
