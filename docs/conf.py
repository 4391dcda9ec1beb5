"""Builds the manual, offline: sphinx-build -W docs site"""

import os
import re
import tempfile
from contextlib import chdir
from pathlib import Path

import qfm_widgets as qw
from qfm_widgets._registry import ANALYSES
from qfm_widgets.widgets import AnalysisWidget

project = "qfm-widgets"
release = qw.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
napoleon_use_ivar = True
html_theme = "furo"
html_show_copyright = False
html_title = "qfm-widgets"
html_css_files = ["manual.css"]
html_static_path = ["style"]

GUIDES = [*ANALYSES, "expression"]
FIRST_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
PAGE_LINK = re.compile(r"\]\(([\w/-]+)\.md\)")


def show_example_live(app, page, source):
    """Run a guide's first example, and put the widget that it makes under it."""
    example = FIRST_EXAMPLE.search(source[0])
    if page not in GUIDES or example is None:
        return
    report = Path(app.outdir, "live", f"{page}.html")
    report.parent.mkdir(parents=True, exist_ok=True)
    names = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), qw.watch():
        exec(example[1], names)
        widgets = [value for value in names.values() if isinstance(value, AnalysisWidget)]
        if not widgets:
            raise ValueError(f"The first example of {page}.md makes no widget.")
        qw.report(widgets[-1], report, title="The example")
    frame = f'\n<iframe class="live-widget" title="The example\'s widget" src="live/{page}.html"></iframe>\n'
    source[0] = source[0][: example.end()] + frame + source[0][example.end() :]


def list_pages(app, page, source):
    """Make the sidebar from the tables of pages in index.md, which then reads as plain Markdown too."""
    if page != "index":
        return
    for caption, section in re.findall(r"^### (.*)\n((?:(?!^#).*\n)*)", source[0], re.MULTILINE):
        pages = "\n".join(dict.fromkeys(PAGE_LINK.findall(section)))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{pages}\n```\n"


def write_reference(app, page, source):
    """Add every public name to the reference, from its docstring."""
    if page == "changelog":
        source[0] = Path(app.srcdir, os.pardir, "CHANGELOG.md").read_text(encoding="utf-8")
    if page != "reference":
        return
    for package in ["", *ANALYSES, "study", "datasets", "tree"]:
        module = getattr(qw, package) if package else qw
        source[0] += f"\n## {f'qw.{package}' if package else 'qw'}\n\n```{{eval-rst}}\n"
        for name in module.__all__:
            value = getattr(module, name)
            if isinstance(value, type) and (package or name not in qw.tree.__all__):
                source[0] += f".. autoclass:: {module.__name__}.{name}\n   :members:\n\n"
            elif callable(value) and not isinstance(value, type):
                source[0] += f".. autofunction:: {module.__name__}.{name}\n\n"
        source[0] += "```\n"


def setup(app):
    for hook in (show_example_live, list_pages, write_reference):
        app.connect("source-read", hook)
