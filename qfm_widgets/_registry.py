"""The names of the analyses. A new one is named here, in __init__.pyi and in the upload form's catalogue."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

__version__ = "0.2.0"


@dataclass(frozen=True)
class Analysis:
    title: str
    widget: str  # class in widgets/<word>.py
    entry: str  # the function behind the subcommand, as "module:name"
    citation: str


_FANG = "Fang et al., Cell 185:4604-4620 (2022)"
_WEINREB = "Weinreb and Klein, Lineage reconstruction from clonal correlations (2020)"
_PFLUG = "Pflug et al., PLOS Computational Biology (2024), doi:10.1371/journal.pcbi.1012054"
_KUCINSKI = "Kucinski et al., Cell Stem Cell (2024), doi:10.1016/j.stem.2023.12.001"
_PHILLIPS = "Phillips et al., Memory and relatedness of transcriptional activity in mammalian cell lineages"

ANALYSES = {
    "fatemap": Analysis("Fate map and simulated experiment", "FateMapWidget", "fatemap:simulate", _FANG),
    "phylotime": Analysis("Phylotime cell tree", "PhylotimeWidget", "phylotime:infer", _FANG),
    "icefase": Analysis("ICE-FASE fate map", "IceFaseWidget", "icefase:infer", _FANG),
    "clinc": Analysis("CLiNC hierarchy", "ClincWidget", "clinc:infer", _WEINREB),
    "san": Analysis("SAN lineage sizes", "SanWidget", "san:fit", _PFLUG),
    "hspc": Analysis("HSPC flow of cells", "HspcWidget", "hspc:fit", _KUCINSKI),
    "memory": Analysis("Sister-cell memory", "MemoryWidget", "memory:fit", _PHILLIPS),
}

# Packages whose records are saved and shown through another analysis's widget.
SHOWN_BY = {"tree": "fatemap", "study": "fatemap"}
# Kinds of record that have another widget than their analysis's.
OWN_WIDGETS = {"memory.tree": "widgets.tree_memory:TreeMemoryWidget"}


def resolve(target: str) -> Any:
    """Import a "module:name" of this package."""
    module, name = target.split(":")
    return getattr(import_module(f"qfm_widgets.{module}"), name)


def example_of(word: str) -> Any:
    """An analysis's result on simulated data. Through this, the three analyses of one paper share an embryo."""
    return resolve(f"{word}:example")()
