"""Particular orders of events in the browser, each of which once lost an edit or showed a stale result."""

import asyncio
import threading

import pytest
from toy import REFUSED, Toy
from widgets.stand_in import Browser

import qfm_widgets as qw


def notes(browser, weight):
    return [note["text"] for note in browser.view["notes"] if note["weight"] == weight]


@pytest.mark.parametrize("edits", [[{"slope": REFUSED}, {"halved": True}], [{"halved": True}, {"slope": REFUSED}]])
def test_only_the_bad_one_of_several_waiting_edits_is_taken_back(edits):
    browser = Browser(Toy())
    browser.set(slope=2)
    browser.set(tab="Table")
    for edit in edits:
        browser.set(**edit)
    browser.kernel.finish_all()
    assert (browser.model["slope"], browser.model["halved"], browser.view["tab"]) == (2, True, "Table")
    assert browser.status["refused"] == {"slope": "That slope is refused."}


def test_an_edit_stops_an_action_and_says_so():
    browser = Browser(Toy())
    browser.press("check")
    browser.set(slope=2)
    assert browser.status["notice"] == "“Check” was stopped, because “Slope” changed."
    browser.kernel.finish(1)
    browser.kernel.finish_all()  # the stopped action ends last
    assert (browser.view["summary"], notes(browser, "caution")) == ("slope 2", [])


def test_a_costly_result_comes_back_with_its_settings():
    widget = Toy()
    widget.check()
    checked, browser = widget.result, Browser(widget)
    browser.set(slope=2)
    browser.kernel.finish_all()
    assert "comes back" in browser.status["notice"]
    widget.slope = 1
    assert widget.result is checked


def test_messages_on_another_thread_and_python_on_this_one_agree():
    widget = Toy()

    async def browse():
        for step in range(100):
            widget.set_state({"slope": step / 50})
            await asyncio.sleep(0)
        while widget._status["picture"] != "current":
            await asyncio.sleep(0.001)

    subshell = threading.Thread(target=asyncio.run, args=[browse()])
    subshell.start()
    for step in range(41):
        widget.halved = step % 2 == 0
    subshell.join()
    assert (widget.slope, widget.halved, widget.result.slope) == (1.98, True, 0.99)
    assert widget._view["summary"] == "slope 0.99"


def test_a_gene_that_is_chosen_during_a_fit_keeps_its_own_parameters():
    genes = qw.memory.example_genes()
    browser = Browser(qw.MemoryWidget(genes, lam=0.1))
    browser.press("fit")
    browser.set(gene="Short memory")
    browser.kernel.finish_all()
    assert browser.model["lam"] == browser.widget.result["Short memory"].model.lam == genes["Short memory"].fitted.lam


def test_remove_takes_the_state_that_was_clicked_last():
    browser = Browser(qw.FateMapWidget(cells_per_type=10, method="true tree"))
    browser.set(selection=["Skin"])
    browser.send(type="drag", name="Myogenic", x=9, y=0, begins=True)
    assert browser.model["selection"] == ["Myogenic"]  # so a click on Skin selects it, and does not unselect it
    browser.set(selection=["Skin"])
    browser.press("remove")
    browser.kernel.finish_all()
    names = set(browser.widget.result.fate_map.names)
    assert names & {"Skin", "Myogenic"} == {"Myogenic"}


def test_a_button_that_cannot_work_says_why():
    browser = Browser(qw.SanWidget(free=[]))
    browser.press("find_best")
    assert "No rate is free" in browser.status["refused"]["find_best"]
