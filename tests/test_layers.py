"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest
from support import ROOT, WORDS

PACKAGE = ROOT / "qfm_widgets"
LAYERS = [["cli"], ["export"], ["widgets"], ["charts"], ["datasets"], ["study"], WORDS, ["tree"], ["io"], ["core"]]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
DRAWING = {"altair", "anywidget", "ipywidgets", "traitlets", "IPython"}


def imports(path):
    """The absolute names that a module imports, at any depth of its code."""
    package = path.relative_to(ROOT).parent.parts
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = list(package[: len(package) - node.level + 1]) if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def test_every_package_has_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(DEPTH)


@pytest.mark.parametrize("package", DEPTH)
def test_imports_point_down(package):
    for path in (PACKAGE / package).rglob("*.py"):
        for name in imports(path):
            if name[0] == "qfm_widgets" and name[1] not in (package, "_registry"):
                assert DEPTH[name[1]] > DEPTH[package], f"{path} imports {'.'.join(name)}"
            # Progress is shown through IPython only where a kernel has loaded it already.
            draws = name[0] in DRAWING and (path.name, name[0]) != ("notebook.py", "IPython")
            assert DEPTH[package] < DEPTH["datasets"] or not draws, f"{path} imports {name[0]}"


def loaded_after(code):
    script = f"import sys, qfm_widgets as qw\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_importing_the_package_loads_nothing_heavy():
    assert not loaded_after("") & {"numpy", "numba", "pandas", *DRAWING}


def test_the_compute_layer_loads_no_drawing_library():
    assert not loaded_after("; ".join(f"qw.{name}" for name in [*WORDS, "study", "datasets"])) & DRAWING


def test_the_slow_address_parsers_load_only_when_jsonschema_needs_them():
    assert "rfc3987_syntax" not in loaded_after("qw.PhylotimeWidget")
    check = "import jsonschema; conforms = jsonschema.FormatChecker().conforms"
    verdicts = "assert conforms('a:b', 'iri') and not conforms('a b', 'iri')"
    assert "rfc3987_syntax" in loaded_after(f"qw.charts; {check}; {verdicts}")
