"""Random use of each widget through the browser's messages, with jobs ending in any order.

After every step: the picture is of the controls or is marked (1); no edit is lost (2); a refusal has a reason and no
button is silent (3); what is taken away is what is shown (4); and the Python call gives the state (5).
"""

import logging
import os
from functools import cache, partial

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from support import WORDS
from widgets.stand_in import Browser

import qfm_widgets as qw
from qfm_widgets.io import csv_text


@cache
def small_run():
    return qw.fatemap.simulate("((A:3,B:3)AB:3,(C:2,D:2)CD:4)Top:3;", cells_per_type=10, sites=12, dropout=0.1, rng=0)


def small_tree():
    run = small_run()
    return qw.phylotime.infer(run.barcodes, cells=run.types, total_time=run.total_time, method="paper")


def small_san():
    model = qw.san.Model([0, 4], [[0.9, 0, 0.3, 0, 0, 0]], founders=300)
    tables = qw.san.simulate_experiment(model, [4], replicates=1, rng=0)
    return qw.san.fit(*tables, model=model, free=["S->SS 0-4"], ess=100, posterior=False, rng=0)


def small_hspc():
    marrow = qw.hspc.example_model()
    counts = qw.hspc.simulate(marrow, [3, 14, 56], animals=2, rng=0)
    kept = ["HSC", "MPP", "MEP"]
    return qw.hspc.fit(counts[counts["cluster"].isin(kept)], [("HSC", "MPP"), ("MPP", "MEP")], starts=1)


def small_memory():
    traces = {
        gene: qw.memory.simulate(qw.memory.Model(), 5, frame_interval=1, rng=seed) for seed, gene in enumerate("AB")
    }
    return qw.memory.fit(traces, half_life=1, rng=0)


SMALL = {
    "fatemap": lambda: qw.study.recover(small_run(), method="quick"),
    "phylotime": small_tree,
    "icefase": lambda: qw.icefase.infer(small_run()),
    "clinc": lambda: qw.clinc.infer(qw.clinc.simulate(qw.clinc.Process("((A,B),(C,(D,E)));"), 300, rng=0)),
    "san": small_san,
    "hspc": small_hspc,
    "memory": small_memory,
}
# Options that are forced on the slow functions behind the buttons.
QUICKER = {
    "clinc.reanalyse": {"runs": 2},
    "hspc.bootstrap": {"refits": 10},
    "study.plan": {"method": "true tree", "cells_per_type": [5, 10], "sites": [5], "most_repeats": 1, "widen": False},
}
TOO_SLOW = {"nuts"}  # options of a choice
TEXTS = ["", "0, 2, 4", "nonsense"]


@cache
def opened(word):
    return SMALL[word]()


def values_for(control, present):
    """Values that the control can send, some of which are refused."""
    match control["kind"]:
        case "slider":
            low, high = control["low"], control["high"]
            near = [low, low + (high - low) / 10, low - 1e3]
            return [round(value) for value in near] if control.get("whole") else [*near, high]
        case "sliders":
            items = [item | {"kind": "slider"} for item in control["items"]]
            return [{**present, item["name"]: value} for item in items for value in values_for(item, None)]
        case "choice":
            return [value for value, _ in control["options"] if value not in TOO_SLOW]
        case "checklist":
            options = [value for value, _ in control["options"]]
            return [[], *([one for one in options if (one in present) != (one == flipped)] for flipped in options)]
        case "toggle":
            return [not present]
        case "text":
            return TEXTS
    raise AssertionError(f"Teach values_for what a {control['kind']} sends.")


def picture(view):
    """What a view shows. Tables are named by their content."""
    panels = [(panel["title"], panel["tables"]) for panel in view["panels"]]
    # A hint may speak of an earlier result, which the Python call has no need to make.
    notes = [note for note in view["notes"] if note["weight"] == "caution"]
    return view["tab"], view["summary"], notes, panels


class Use(RuleBasedStateMachine):
    def __init__(self, word):
        super().__init__()
        self.result = opened(word)
        self.widget = qw.show(self.result)
        self.browser = Browser(self.widget)
        self.kernel = self.browser.kernel
        self.edited = {}  # what the user has set, and nothing has had reason to change since
        self.twins = {}
        self.checked = None

    def controls(self, *, buttons):
        shown = [control for control in self.browser.view["controls"] if (control["kind"] == "button") == buttons]
        return [control for control in shown if buttons or not control.get("disabled")]

    def twin(self):
        """The widget that the picture's Python call opens."""
        code = self.browser.view["code"]
        if code not in self.twins:
            exec(code, scope := {"qw": qw, "result": self.result})
            self.twins[code] = scope["w"]
        return self.twins[code]

    def note_the_edits(self, before, name=None):
        """A step may move other settings at once, in plain sight. Those count as edits from then on."""
        self.edited |= {
            key: value for key, value in self.browser.model.items() if key[0] != "_" and value != before[key]
        }
        if name:
            self.edited[name] = self.browser.model[name]

    @precondition(lambda self: self.controls(buttons=False))
    @rule(data=st.data())
    def set_a_control(self, data):
        control = data.draw(st.sampled_from(self.controls(buttons=False)))
        name, before = control["name"], dict(self.browser.model)
        value = data.draw(st.sampled_from(values_for(control, before[name]) or [before[name]]), label=name)
        was_acting = self.browser.status["acting"]
        self.browser.set(**{name: value})
        if name in self.browser.status["refused"]:
            assert self.browser.model[name] == before[name]
        elif control["kind"] != "slider" and control["kind"] != "text":  # those may be tidied, or stop at a limit
            assert self.browser.model[name] == value
        if was_acting and not self.browser.status["acting"]:
            assert "was stopped" in self.browser.status["notice"]
        self.note_the_edits(before, name)

    @rule(data=st.data())
    def open_a_tab(self, data):
        self.edited["tab"] = data.draw(st.sampled_from(self.browser.view["tabs"]))
        self.browser.set(tab=self.edited["tab"])

    def names_in(self, column):
        wires = [*self.browser.view["tables"].values()]
        return sorted(
            {
                name
                for wire in wires
                for one in wire["columns"]
                if one["name"] == column
                for name in one.get("levels", ())
            }
        )

    @precondition(lambda self: self.names_in("pick"))
    @rule(data=st.data())
    def select(self, data):
        before = dict(self.browser.model)
        self.browser.set(selection=[data.draw(st.sampled_from(self.names_in("pick")))])
        self.note_the_edits(before)

    @precondition(lambda self: any(self.names_in("drag")))
    @rule(data=st.data(), x=st.sampled_from([0.5, 4.0, 8.0]), begins=st.booleans())
    def drag(self, data, x, begins):
        before = dict(self.browser.model)
        name = data.draw(st.sampled_from([name for name in self.names_in("drag") if name]))
        self.browser.send(type="drag", name=name, x=x, y=0, begins=begins)
        self.note_the_edits(before)

    @precondition(lambda self: self.controls(buttons=True))
    @rule(data=st.data())
    def press(self, data):
        name = data.draw(st.sampled_from([control["name"] for control in self.controls(buttons=True)]))
        before = dict(self.browser.model)
        self.browser.press(name)
        status = self.browser.status
        assert name in status["refused"] or status["acting"] == name or status["picture"] != "current"
        self.note_the_edits(before)
        if status["acting"] == name:  # it may set what was edited before it, but nothing that is edited after
            self.edited = {"tab": self.browser.model["tab"]}

    @precondition(lambda self: self.kernel.jobs)
    @rule()
    def cancel(self):
        self.browser.send(type="cancel")
        self.edited = {"tab": self.browser.model["tab"]}

    @precondition(lambda self: self.kernel.timers)
    @rule()
    def let_time_pass(self):
        self.kernel.let_time_pass()

    @precondition(lambda self: self.kernel.jobs)
    @rule(data=st.data())
    def finish_a_job(self, data):
        self.kernel.finish(data.draw(st.integers(0, len(self.kernel.jobs) - 1)))

    @precondition(lambda self: self.kernel.jobs)
    @rule()
    def finish_all_jobs(self):
        self.kernel.finish_all()

    @invariant()
    def no_edit_is_lost(self):
        specs = self.widget._specs(self.widget.state())
        for name, value in list(self.edited.items()):
            if self.browser.model[name] != value:
                has_lapsed = specs[name].get("kind") == "choice" and value not in specs[name]["options"]
                assert self.browser.status["refused"] or has_lapsed or "value" in specs[name], name
                del self.edited[name]

    @invariant()
    def the_picture_is_of_the_controls_or_is_marked(self):
        model, view = self.browser.model, self.browser.view
        assert all(getattr(self.widget, name) == value for name, value in model.items() if name[0] != "_")
        if self.browser.status["picture"] != "current":
            assert self.kernel.jobs, "it would stay out of date for ever"
        elif view is not self.checked:
            self.checked = view
            twin = self.twin()
            assert {name: getattr(twin, name) for name in model if name[0] != "_"}.items() <= model.items()
            assert picture(twin.drawing().message) == picture(view)
            self.check_the_files(twin)

    def check_the_files(self, twin):
        tables = twin.tables()
        assert self.browser.ask(type="tables")["names"] == list(tables)
        name = next(iter(tables))
        assert self.browser.ask(type="csv", name=name)["text"] == csv_text(tables[name])
        if self.browser.view["newick"]:
            assert self.browser.ask(type="newick")["text"].strip() == twin.to_newick()
        assert self.widget.result.summary() == twin.result.summary()
        reopened = qw.show(self.widget.to_record())
        assert picture(reopened.drawing().message) == picture(self.browser.view)
        reopened.close()

    def teardown(self):
        try:
            self.kernel.finish_all()
            self.the_picture_is_of_the_controls_or_is_marked()
        finally:
            for widget in (self.widget, *self.twins.values()):
                widget.close()


def forced(function, options, *data, **given):
    return function(*data, **{**given, **options})


@pytest.mark.parametrize("word", WORDS)
def test_the_screen_is_the_truth(word, monkeypatch, caplog):
    for target, options in QUICKER.items():
        package, name = target.split(".")
        module = getattr(qw, package)
        monkeypatch.setattr(module, name, partial(forced, getattr(module, name), options))
    search = settings(
        max_examples=int(os.environ.get("QFM_EXAMPLES", 4)),
        stateful_step_count=30,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking would take minutes
    )
    run_state_machine_as_test(partial(Use, word), settings=search)
    assert [record.exc_info for record in caplog.records if record.levelno >= logging.ERROR] == []
