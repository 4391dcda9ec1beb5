from qfm_widgets.charts.curves import Axis, Curves, Series
from qfm_widgets.charts.figures import figure_bytes


def test_a_saved_figure_has_the_legend_of_its_named_series():
    curves = Curves(Axis("x"), Axis("y"))
    curves.band(Series("Fitted", "red"), [0, 1], [0, 0], [1, 1])
    curves.line(Series("Fitted", "red"), [0, 1], [0, 1])
    picture = figure_bytes(curves.panel("Title", "Caption", (0, 1), (0, 1), cursor=0.5).chart(), ".svg")
    assert b">Fitted<" in picture
