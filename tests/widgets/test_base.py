"""What every widget does, seen from Python."""

import inspect
from dataclasses import replace

import ipywidgets
import pytest
from support import WORDS
from toy import REFUSED, Line, Toy

import qfm_widgets as qw


def test_a_trait_set_from_python_recomputes_before_the_line_returns():
    widget, seen = Toy(), []
    widget.observe(lambda change: seen.append(change.new.slope), "result")
    widget.slope = 2
    assert (widget.result.slope, seen) == (2, [2])


def test_only_parameters_recompute():
    widget = Toy()
    widget.tab, widget.selection = "Table", ["a"]
    assert (widget.computed, list(widget.panels)) == ([], ["Rows"])


@pytest.mark.parametrize("value", [REFUSED, -1, float("nan"), "2", True])
def test_a_refused_value_changes_nothing(value):
    widget = Toy(slope=2)
    with pytest.raises(qw.InputError):
        widget.slope = value
    assert (widget.slope, widget.result.slope) == (2, 2)


def test_a_mistyped_keyword_is_an_error():
    with pytest.raises(TypeError, match="no trait 'slop'"):
        Toy(slop=2)


def test_a_result_can_be_assigned():
    widget = Toy()
    widget.result = Line(3.0, settings={"slope": 3.0})
    assert (widget.slope, widget.computed) == (3, [])
    with pytest.raises(qw.InputError, match="cannot show a str"):
        widget.result = "result.nc"


def test_ipywidgets_can_drive_it():
    widget, handle = Toy(), ipywidgets.FloatSlider(1)
    ipywidgets.link((handle, "value"), (widget, "slope"))
    handle.value = 3
    assert widget.result.slope == 3
    assert "slope 3" in repr(ipywidgets.VBox([handle, widget]))


def test_linked_widgets_share_a_selection():
    widgets = [Toy(), Toy(), Toy()]
    qw.link(*widgets)
    widgets[2].selection = ["b"]
    assert [widget.selection for widget in widgets] == [["b"]] * 3


def test_the_code_is_of_the_state_and_not_of_its_history():
    widget = Toy(slope=0.5)
    widget.double()
    widget.halved = True
    assert widget.code() == "w = qw.Toy(result, halved=True)"
    widget.check()
    assert widget.code().splitlines() == ["w = qw.Toy(result, halved=True)", "w.check()"]
    widget.halved = False
    assert widget.code() == "w = qw.Toy(result)"


def test_a_table_is_saved_with_formulas_as_text(tmp_path):
    Toy(names=["=cmd()"]).save_table(tmp_path / "points.csv")
    assert "'=cmd()" in (tmp_path / "points.csv").read_text()


@pytest.mark.parametrize(("suffix", "start"), [(".svg", b"<svg"), (".png", b"\x89PNG"), (".pdf", b"%PDF")])
def test_a_figure_is_saved(tmp_path, suffix, start):
    Toy().save_figure(path := tmp_path / f"figure{suffix}")
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize("word", WORDS)
def test_every_example_says_it_is_simulated_and_saves_every_figure(tmp_path, word):
    widget = qw.show(qw.datasets.example(word))
    for tab in widget.tabs:
        widget.tab = tab
        assert widget.drawing().message["simulated"]
        for title, panel in widget.panels.items():
            assert panel.caption
            if panel.kind != "table":
                widget.save_figure(tmp_path / "figure.svg", title)
                assert "<path" in (tmp_path / "figure.svg").read_text()


def test_a_saved_widget_reopens_as_it_stood(tmp_path):
    other = qw.hspc.example(inflamed=True)
    qw.save(qw.HspcWidget(other=other, tab="Compare", ablated=["MEP"], selection=["GMP"]), tmp_path / "widget.nc")
    again = qw.show(qw.load(tmp_path / "widget.nc"))
    assert (again.tab, again.ablated, again.selection) == ("Compare", ["MEP"], ["GMP"])
    assert again.other.identical(other)


def test_a_tree_is_saved_as_newick_under_such_a_name(tmp_path):
    widget = qw.IceFaseWidget()
    for source in (widget, widget.result, widget.result.topology):
        qw.save(source, tmp_path / "map.nwk")
        assert qw.Tree.from_newick(tmp_path / "map.nwk").n_leaves == 8
    with pytest.raises(qw.InputError, match="holds no tree"):
        qw.save(qw.memory.example(), tmp_path / "map.nwk")


def colours_in(widget):
    tables = [table for panel in widget.panels.values() for table in panel.tables.values()]
    tips = next(table for table in tables if {"pick", "colour"} <= set(table) and "Skin" in set(table["pick"]))
    return dict(zip(tips["pick"], tips["colour"], strict=True))


def test_a_type_keeps_its_colour_and_takes_the_users_own():
    before = colours_in(qw.IceFaseWidget())
    assert colours_in(qw.IceFaseWidget(include=["Skin", "Gut", "Liver"]))["Skin"] == before["Skin"]
    widget = qw.IceFaseWidget(replace(qw.icefase.example(), colours={"Skin": "#112233", "Gut": "#445566"}))
    widget.colours = {"Gut": "teal"}
    assert (colours_in(widget)["Skin"], colours_in(widget)["Gut"]) == ("#112233", "teal")
    with pytest.raises(qw.InputError, match="CSS name"):
        widget.colours = {"Gut": "tael"}


def test_the_dict_of_a_data_set_needs_no_stars():
    run = qw.fatemap.simulate("(A:3,B:3):3;", cells_per_type=5, rng=0)
    widget = qw.PhylotimeWidget({"barcodes": run.barcodes, "total_time": 7}, method="paper")
    assert widget.result.total_time == 7


def test_help_shows_the_arguments_and_the_settings():
    assert {"counts", "fdr", "resamples", "clones", "colours"} <= set(inspect.signature(qw.ClincWidget).parameters)
    assert "clones : int" in qw.ClincWidget.__doc__
    assert "rivals" in qw.ClincWidget().reanalyse.__doc__
