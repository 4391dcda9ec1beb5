"""What the form asks for each analysis. Every further option comes from the functions' own signatures."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._registry import ANALYSES


@dataclass(frozen=True)
class File:
    label: str
    roles: tuple[str, ...] | None  # of its columns; None if it is no table
    required: bool = False


@dataclass(frozen=True)
class Entry:
    word: str
    title: str
    reader: str  # as "module:name"
    files: Mapping[str, File]  # by argument
    asks: Mapping[str, str] = field(default_factory=dict)  # the options that stand in the open, with their labels


def _usual(word: str, files: Mapping[str, File], asks: Mapping[str, str]) -> Entry:
    return Entry(word, ANALYSES[word].title, f"{word}:read", files, asks)


CATALOGUE = {
    "fatemap": _usual(
        "fatemap",
        {"fate_map": File("Fate map", ("state", "parent", "commitment_time", "share", "doubling_time"), required=True)},
        {"sampling_time": "Sampling time (days)", "doubling_time": "Doubling time (days)"},
    ),
    "phylotime": _usual(
        "phylotime",
        {
            "barcodes": File("Barcodes", ("cell", "integration", "site", "allele"), required=True),
            "cells": File("Cells", ("cell", "type")),
        },
        {"total_time": "Total time (days)", "unmutated": "Code for unedited", "missing": "Code for missing"},
    ),
    "icefase": _usual(
        "icefase",
        {"tree": File("Tree", None, required=True), "types": File("Types", ("cell", "type"))},
        {"root_time": "Time of the root", "time_unit": "Unit of time"},
    ),
    "clinc": _usual(
        "clinc",
        {
            "counts": File("Counts", ("clone", "type", "count", "animal", "time", "condition"), required=True),
            "samples": File("Sample sheet", ()),
        },
        {},
    ),
    "san": _usual(
        "san",
        {
            "lineage_reads": File("Lineage reads", ("day", "sample", "lineage", "reads", "group"), required=True),
            "organoid_sizes": File("Organoid sizes", ("day", "cells")),
            "sequencing": File("Sequencing", ("sample",)),
            "samples": File("Sample sheet", ()),
        },
        {"founders": "Founders (cells)"},
    ),
    "counted": Entry(
        "san",
        "SAN counted clones",
        "san.clones.reading:read_clones",
        {"lineage_reads": File("Clones", ("day", "cells", "clones", "group"), required=True)},
        {"division_rate": "Division rate (a day)", "least_size": "Smallest clone counted (cells)"},
    ),
    "hspc": _usual(
        "hspc",
        {
            "counts": File(
                "Counts", ("time", "replicate", "cluster", "labelled", "unlabelled", "fraction", "total"), required=True
            ),
            "edges": File("Edges", ("source", "target"), required=True),
            "sizes": File("Pool sizes", ()),
            "samples": File("Sample sheet", ()),
        },
        {"root": "Root population"},
    ),
    "memory": _usual(
        "memory",
        {
            "traces": File("Traces", ("pair", "cell", "parent", "time", "value", "gene"), required=True),
            "lineage": File("Tracker's links", ()),
        },
        {"half_life": "Reporter's half-life (h)", "frame_interval": "Frame interval (h)", "relation": "Relation"},
    ),
}
