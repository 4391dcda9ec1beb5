"""The upload form's boxes and words. tests/browser/test_app.py uses it in a browser."""

import inspect

import pytest

import qfm_widgets as qw
from qfm_widgets._registry import ANALYSES, resolve
from qfm_widgets.widgets.upload.catalogue import CATALOGUE
from qfm_widgets.widgets.upload.options import Option, in_the_forms_words
from qfm_widgets.widgets.upload.page import Page


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_page_offers_what_its_functions_take(name):
    entry = CATALOGUE[name]
    page = Page(entry)
    assert entry.asks.keys() <= page.options.keys()
    assert entry.files.keys() <= inspect.signature(resolve(ANALYSES[entry.word].entry)).parameters.keys()
    assert [name for name, option in page.options.items() if option.value is not None] == []


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("float, optional", "2,5", 2.5),
        ("int", "12", 12),
        ("str, int or list, optional", "001", "001"),
        ("list of str, optional", "B cell; T cell", ["B cell", "T cell"]),
        ("list of str, optional", "B", ["B"]),
        ("dict, optional", "Age (x) = weeks", {"Age (x)": "weeks"}),
    ],
)
def test_a_box_gives_what_its_function_takes(kind, text, value):
    option = Option("Box", kind, "", None)
    option.box.value = text
    assert option.value == value


def test_a_box_refuses_a_number_with_a_unit():
    option = Option("Half-life (h)", "float", "", None)
    option.box.value = "50 min"
    with pytest.raises(qw.InputError, match="“Half-life \\(h\\)” must be a number"):
        _ = option.value


@pytest.mark.parametrize(
    ("python", "words"),
    [
        ("Name it with columns={'time': ...}.", "Name it with the column menus."),
        ("Pass qw.read_table(path, decimal='.').", "Use “Decimal mark” as '.'."),
        ("If it has none, pass header=False.", "If it has none, use “Has a header” unticked."),
        ("Choose one with sheet=.", "Choose one with “Sheet”."),
    ],
)
def test_a_remedy_names_the_pages_controls(python, words):
    labels = {"decimal": "Decimal mark", "header": "Has a header", "sheet": "Sheet"}
    assert in_the_forms_words(python, labels) == words
