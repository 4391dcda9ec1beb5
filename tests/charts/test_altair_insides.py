"""What the charts assume of Altair's and jsonschema's insides."""

import inspect
import re
import threading

import altair as alt
import jsonschema._format
from altair.utils import schemapi

from qfm_widgets.charts import quick_import
from qfm_widgets.charts.panel import Panel


def test_jsonschema_takes_from_the_slow_module_only_what_the_stand_in_has():
    source = inspect.getsource(jsonschema._format)
    assert not re.search(rf"^\s*import {quick_import._SLOW}", source, re.MULTILINE)
    taken = set(re.findall(rf"from {quick_import._SLOW} import (\w+)", source))
    assert taken == {name for name in vars(quick_import._StandIn) if not name.startswith("_")}


def test_two_threads_that_draw_at_once_leave_validation_on():
    first_in, second_in, first_out = threading.Event(), threading.Event(), threading.Event()

    def first():
        assert not schemapi.DEBUG_MODE
        first_in.set()
        second_in.wait(0.2)
        return alt.Chart(alt.NamedData("rows")).mark_point()

    def second():
        second_in.set()
        first_out.wait(0.2)
        return alt.Chart(alt.NamedData("rows")).mark_point()

    other = threading.Thread(target=lambda: first_in.wait() and Panel("", "", second, {}).spec())
    other.start()
    Panel("", "", first, {}).spec()
    first_out.set()
    other.join()
    assert schemapi.DEBUG_MODE
