"""The names of the analyses. A new analysis is named here and nowhere else in the shared code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

__version__ = "0.1.0"


@dataclass(frozen=True)
class Analysis:
    title: str
    widget: str  # class in widgets/<word>.py
    entry: str  # the function behind the subcommand, as "module:name"
    citation: str
    # For the upload form: each argument that takes a file, with the roles of its columns (None if it is no table).
    files: Mapping[str, tuple[str, ...] | None]
    asks: Mapping[str, type] = field(default_factory=dict)  # and the options that no file holds


_FANG = "Fang et al., Cell 185:4604-4620 (2022)"
_WEINREB = "Weinreb and Klein, Lineage reconstruction from clonal correlations (2020)"
_PFLUG = "Pflug et al., PLOS Computational Biology (2024), doi:10.1371/journal.pcbi.1012054"
_KUCINSKI = "Kucinski et al., Cell Stem Cell (2024), doi:10.1016/j.stem.2023.12.001"
_PHILLIPS = "Phillips et al., Memory and relatedness of transcriptional activity in mammalian cell lineages"

ANALYSES = {
    "fatemap": Analysis(
        "Fate map and simulated experiment", "FateMapWidget", "fatemap:simulate", _FANG,
        {"fate_map": ("state", "parent", "commitment_time", "share", "doubling_time")}, {"sampling_time": float},
    ),
    "phylotime": Analysis(
        "Phylotime cell tree", "PhylotimeWidget", "phylotime:infer", _FANG,
        {"barcodes": ("cell",), "cells": ("cell", "type")}, {"total_time": float},
    ),
    "icefase": Analysis(
        "ICE-FASE fate map", "IceFaseWidget", "icefase:infer", _FANG,
        {"tree": None, "types": ("cell", "type")},
    ),
    "clinc": Analysis(
        "CLiNC hierarchy", "ClincWidget", "clinc:infer", _WEINREB, {"counts": ("clone", "type")},
    ),
    "san": Analysis(
        "SAN lineage sizes", "SanWidget", "san:fit", _PFLUG,
        {"lineage_reads": ("day", "sample", "reads"), "organoid_sizes": ("day", "cells"), "sequencing": ("sample",)},
    ),
    "hspc": Analysis(
        "HSPC flow of cells", "HspcWidget", "hspc:fit", _KUCINSKI,
        {"counts": ("time", "replicate", "cluster", "labelled", "unlabelled"), "edges": ("source", "target")},
        {"root": str},
    ),
    "memory": Analysis(
        "Sister-cell memory", "MemoryWidget", "memory:fit", _PHILLIPS,
        {"traces": ("pair", "cell", "time", "value")}, {"half_life": float, "frame_interval": float},
    ),
}  # fmt: skip

# Packages whose records are saved and shown through another analysis's widget.
SHOWN_BY = {"tree": "fatemap", "study": "fatemap"}


def resolve(target: str) -> Any:
    """Import a "module:name" of this package."""
    module, name = target.split(":")
    return getattr(import_module(f"qfm_widgets.{module}"), name)


def example_of(word: str) -> Any:
    """An analysis's result on simulated data. Through this, the three analyses of one paper share an embryo."""
    return resolve(f"{word}:example")()
