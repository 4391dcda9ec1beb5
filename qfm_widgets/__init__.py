"""Seven cell-lineage analyses, each a reactive Jupyter widget. Parts load on first use."""

from importlib import import_module
from typing import Any

from ._registry import ANALYSES, __version__

_PACKAGES = (*ANALYSES, "charts", "datasets", "io", "study", "tree", "widgets")
_NAMES = {
    "Cancelled": "core",
    "InputError": "core",
    "Watcher": "core",
    "watch": "core",
    "load": "io",
    "read_table": "io",
    "save": "io",
    "FateMap": "tree",
    "Tree": "tree",
    "link": "widgets",
    "show": "widgets",
    "UploadForm": "widgets.upload",
    "report": "export",
    "static_mode": "export",
    **{analysis.widget: f"widgets.{word}" for word, analysis in ANALYSES.items()},
}

__all__ = ["__version__"]
__all__ += [*_PACKAGES, *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
