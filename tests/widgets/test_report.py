"""Reports and static mode, before they reach a browser."""

import base64
import gzip
import json
import re

import pytest
from toy import REFUSED, Toy

import qfm_widgets as qw


def recorded(path):
    packed = re.search(r'id="qfm-widgets">([^<]*)<', path.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))["widgets"]


def test_frames_cover_the_main_slider_and_leave_the_widget_alone(tmp_path):
    widget = Toy(slope=1.25)
    result = widget.result
    (entry,) = recorded(qw.report(widget, tmp_path / "report.html"))
    plots = {frame["value"]: frame["view"] for frame in entry["frames"] if frame["view"]["tab"] == "Plot"}
    assert {0, 1.25, 5} <= set(plots)
    assert REFUSED not in plots
    assert (plots[5]["summary"], plots[5]["controls"][0]["stops"]) == ("slope 5", sorted(plots))
    assert {frame["view"]["tab"] for frame in entry["frames"] if frame["value"] == 5} == {"Plot", "Table"}
    assert "settings: slope=5.0" in plots[5]["code"]
    assert qw.__version__ in plots[5]["credit"]
    assert (widget.slope, widget.result) == (1.25, result)


def test_links_are_recorded_through_a_widget_that_is_left_out(tmp_path):
    a, b, c, alone = Toy(), Toy(), Toy(), Toy()
    qw.link(a, b)
    qw.link(b, c)
    groups = [entry["group"] for entry in recorded(qw.report([a, c, alone], tmp_path / "report.html"))]
    assert groups[0] == groups[1] != groups[2]


def test_markdown_is_drawn_and_html_in_it_stays_text(tmp_path):
    text = qw.report("## Mice\n<script>x</script> [a](javascript:x)", tmp_path / "r.html", title="<i>$a").read_text()
    assert "<h2>Mice</h2>" in text
    assert not re.search(r"<script>x|<i>\$a|href=.javascript", text)


def test_a_report_holds_no_local_path(tmp_path):
    barcodes = tmp_path / "barcodes.csv"
    barcodes.write_text("cell,s1,s2,s3\na,1,1,0\nb,1,2,0\nc,2,0,1\nd,2,0,2\n")
    (rates := tmp_path / "rates.csv").write_text("site,rate\ns1,0.5\n")
    widget = qw.PhylotimeWidget(str(barcodes), total_time=5, rates=str(rates))
    assert tmp_path.name not in json.dumps(recorded(qw.report(widget, tmp_path / "report.html")))


def test_a_bad_item_leaves_the_old_report(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(qw.InputError, match="not a int"):
        qw.report(["text", 3], path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(("mode", "added", "live"), [("html", "text/html", False), ("picture", "image/png", True)])
def test_static_modes(mode, added, live):
    qw.static_mode(mode)
    try:
        shown, _ = Toy()._repr_mimebundle_()
    finally:
        qw.static_mode(None)
    assert added in shown
    assert ("application/vnd.jupyter.widget-view+json" in shown) == live
    assert added not in Toy()._repr_mimebundle_()[0]
