"""Reading, checking and editing a map."""

import numpy as np
import pytest

import qfm_widgets as qw
from qfm_widgets.fatemap.editing import nearest_possible
from qfm_widgets.fatemap.examples import embryo

TABLE = """state,parent,commitment_time,doubling_time,share
Stem,,3,0.6,
Neural,Stem,5.5,0.5,0.7
Neuron,Neural,10,0.4,
Glia,Neural,10,0.4,
Skin,Stem,10,0.4,
"""


def read(tmp_path, text, **options):
    (tmp_path / "map.csv").write_text(text)
    return qw.fatemap.read(tmp_path / "map.csv", **options)


def test_a_table_as_a_german_spreadsheet_or_r_saves_it(tmp_path):
    clean = read(tmp_path, TABLE)
    assert clean.share.tolist() == pytest.approx([1, 0.7, 0.5, 0.5, 0.3])
    german = TABLE.replace(",", ";").replace(".", ",").replace("commitment_time", "Commitment Time")
    assert read(tmp_path, "My map\n\n" + german).identical(clean)
    assert read(tmp_path, TABLE.replace("Stem,,", "Stem,NA,").replace(",\n", ",NA\n")).identical(clean)
    assert read(tmp_path, TABLE.replace(",10,", ",,"), sampling_time=10).identical(clean)


def test_newick_a_saved_file_a_table_and_code_all_give_the_map(tmp_path):
    fate_map = embryo()
    qw.save(fate_map, tmp_path / "map.nc")
    for again in (qw.fatemap.read(tmp_path / "map.nc"), qw.fatemap.read(fate_map.to_table()), eval(fate_map.as_code())):
        assert again.identical(fate_map)
    from_newick = qw.fatemap.read(fate_map.tree.to_newick())
    assert from_newick.names.tolist() == fate_map.names.tolist()
    np.testing.assert_allclose(from_newick.tree.time, fate_map.tree.time)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Neural,Stem,5.5", "Neural,Stem,2", "'Neural' commits at 2, before its parent 'Stem'"),
        ("Neural,Stem,5.5", "Neural,Stem,3.2", "'Neural' commits at 3.2, but its cells are born at 3.6"),
        ("Neural,Stem,5.5,0.5", "Neural,Stem,9.9,3.1", "'Neuron' is sampled at 10"),
        ("Neural,Stem,5.5", "Neural,Stem,", "'Neural' has daughter states, so it needs a commitment_time"),
        ("Stem,,3", "Stem,,0.1", "'Stem' has only 1 cell"),
        ("Neural,Stem", "Neural,Glia", "its own ancestor"),
        ("Skin,Stem", "Skin,Stme", "parent 'Stme' of 'Skin'"),
        ("Stem,,", "Root,,", "parent 'Stem' of 'Neural'"),
        ("Skin,Stem", "Skin,", "Exactly one state must have no parent"),
        ("Skin,Stem", "Glia,Stem", "'Glia' appear"),
        ("Skin,Stem", "Skin,Neural", "'Stem' has a single daughter"),
        ("0.5,0.7", "0.5,1.2", "share of 'Skin'"),
        ("Glia,Neural,10,0.4", "Glia,Neural,10,0", "doubling_time of 'Glia'"),
        ("Glia,Neural,10,0.4", "Glia,Neural,10,0.05", "'Glia' grows past"),
        ("Glia,Neural,10,0.4", "Glia,Neural,10,1e-300", "'Glia' would divide more than"),
        ("Glia,Neural,10", "Glia,Neural,9", "Pass sampling_time"),
    ],
)
def test_an_impossible_map_is_refused_by_name(tmp_path, old, new, message):
    with pytest.raises(qw.InputError, match=message):
        qw.fatemap.simulate(read(tmp_path, TABLE.replace(old, new)))


def test_edits_leave_the_map_alone_and_keep_shares_whole():
    fate_map = embryo()
    changed = fate_map.change("Neuron", share=0.2)
    assert changed.share[changed.node("Glia")] == pytest.approx(0.8)
    split = fate_map.split("Blood", ["Red", "White", "Platelet"], time=8)
    assert split.share[split.node("Red")] == pytest.approx(1 / 3)
    assert len(split.remove("Platelet").types) == 9
    without = fate_map.remove("Glia")
    assert "Neural tube" not in without.names
    assert without.share[without.node("Neuron")] == 0.6
    assert fate_map.remove("Ectoderm").names[0] == "Mesendoderm"
    assert fate_map.identical(embryo())
    with pytest.raises(qw.InputError, match="fewer than two types"):
        fate_map.remove("Epiblast")


@pytest.mark.parametrize("asked", [-5, 0.3, 5, 11.4, 40])
def test_the_nearest_possible_time_can_always_be_simulated(asked):
    moved = nearest_possible(embryo(), "Mesoderm", "commitment_time", asked)
    time = qw.fatemap.truth(moved)["commitment_time"].sel(state="Mesoderm").item()
    assert time == pytest.approx(4.7) if asked <= 5 else time > 6.5
