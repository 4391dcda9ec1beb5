"""The public names: editors can see them, and help() describes them."""

import inspect
import re

import jedi
import pytest
from numpydoc.docscrape import NumpyDocString
from support import ROOT, public_names

NAMES = public_names()
CALLABLES = [name for name, value in NAMES.items() if inspect.isfunction(value) or inspect.isclass(value)]
MANUAL = "\n".join(
    path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("notebooks/*.ipynb")]
)


@pytest.mark.parametrize("name", CALLABLES)
def test_a_public_name_has_numpydoc(name):
    value = NAMES[name]
    doc = NumpyDocString(inspect.cleandoc(value.__doc__ or ""))
    assert doc["Summary"]
    if inspect.isclass(value):
        assert issubclass(value, Exception) or doc["Parameters"] or doc["Attributes"]
        return
    described = {word.strip(" *") for parameter in doc["Parameters"] for word in parameter.name.split(",")}
    assert described == set(inspect.signature(value).parameters)
    assert all(parameter.desc for parameter in doc["Parameters"])
    assert doc["Returns"] or doc["Yields"] or value.__annotations__["return"] is None
    assert doc["Examples"]


@pytest.mark.parametrize("name", [name for name in NAMES if not inspect.isclass(NAMES[name])])
def test_only_what_the_manual_shows_is_exported(name):
    assert re.search(rf"\b{name.rpartition('.')[2]}\b", MANUAL)


def test_an_editor_sees_the_names_and_their_parameters():

    script = jedi.Script("import qfm_widgets as qw\nqw.", project=jedi.Project(ROOT))
    assert {"PhylotimeWidget", "clinc", "report"} <= {completion.name for completion in script.complete()}
    call = jedi.Script("import qfm_widgets as qw\nqw.clinc.infer(", project=jedi.Project(ROOT)).get_signatures()
    assert "fdr" in {parameter.name for parameter in call[0].params}
