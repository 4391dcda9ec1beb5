"""What every widget does, seen from Python."""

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
