"""Each notebook as a reader goes through it: every "Try this" step in order, and then the cells that follow.

A step ends with the Python that does what it says, in an HTML comment. The sections on published data are left to
nbval: here no data are at hand.
"""

import re

import ipywidgets
import nbformat
import pytest
from support import ROOT

import qfm_widgets as qw

NOTEBOOKS = {path.stem: nbformat.read(path, as_version=4).cells for path in sorted(ROOT.glob("notebooks/*.ipynb"))}
HEADING = re.compile(r"Try this|Things to try")
STEP = re.compile(r"^\d+\. .*(?:\n +.*)*", re.MULTILINE)


def steps_in(cell):
    heading = HEADING.search(cell.source) if cell.cell_type == "markdown" else None
    return STEP.findall(cell.source, heading.end()) if heading else []


@pytest.mark.parametrize("name", [name for name, cells in NOTEBOOKS.items() if any(map(steps_in, cells))])
def test_the_steps_and_the_cells_after_them_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(qw.datasets, "at_hand", lambda *names: False)
    scope = {"display": lambda *shown: None}
    for cell in NOTEBOOKS[name]:
        if cell.cell_type == "code":
            exec(cell.source, scope)
        for step in steps_in(cell):
            code = re.search(r"<!--(.*?)-->", step, re.DOTALL)
            assert code, f"This step needs its Python, as in <!-- widget.fdr = 0.3 -->: {step}"
            exec(code[1].strip(), scope)
    ipywidgets.Widget.close_all()
