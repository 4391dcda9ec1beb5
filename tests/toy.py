"""The smallest widget on the shared base, with a computation that can be made slow or made to fail."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from qfm_widgets.charts.panel import Panel, chart, emphasis, table_panel
from qfm_widgets.core import InputError, Result, caution, stage
from qfm_widgets.widgets import AnalysisWidget
from qfm_widgets.widgets.controls import action, button, slider, toggle
from qfm_widgets.widgets.view import View

REFUSED = 4


@dataclass(frozen=True, eq=False, repr=False)
class Line(Result):
    slope: float
    names: tuple = ("a", "b", "c")

    def summary(self):
        return f"slope {self.slope:g}"

    def tables(self):
        x = np.arange(1.0, len(self.names) + 1)
        return {"points": pd.DataFrame({"pick": self.names, "name": self.names, "x": x, "y": self.slope * x})}


def _points():
    marks = chart("points").mark_circle(size=300)
    return marks.encode(x="x:Q", y="y:Q", color="name:N", opacity=emphasis(), tooltip="name:N").interactive()


class Toy(AnalysisWidget):
    word = "phylotime"
    shows = (Line,)
    tabs = ("Plot", "Table")
    main_slider = "slope"

    slope = slider("Slope", 1.0, 0, 5, step=0.005)
    halved = toggle("Halved")
    seconds = 0.0

    def __init__(self, names=("a", "b", "c"), **traits):
        self.computed = []
        super().__init__(Line(1.0, tuple(names), settings={"slope": 1.0, "halved": False}), **traits)

    def compute(self, state):
        if state.slope == REFUSED:
            raise InputError("That slope is refused.")
        self._take_time("Sloping")
        self.computed.append(state.slope)
        return Line(state.slope / (1 + state.halved), state.result.names, settings=self.settings_for(state))

    @button("Double")
    def double(self, state):
        return {"slope": 2 * state.slope}

    @action("Check")
    def check(self, state):
        self._take_time("Checking")
        return replace(state.result, notes=(caution("checked", "The line was checked."),))

    def _take_time(self, label):
        with stage(label) as advance:
            for step in range(steps := int(self.seconds * 100)):
                time.sleep(0.01)
                advance(step / steps)

    def draw(self, state):
        points = state.result.tables()["points"]
        if state.tab == "Table":
            return View([table_panel("Rows", "The points.", points)])
        return View([Panel("Points", "A line.", _points, {"points": points})], notes=state.result.names[:1])
