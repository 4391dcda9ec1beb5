"""A job far past the size limit of each analysis. Run as a script, each must be refused under a cap on memory."""

import os
import resource
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import qfm_widgets as qw

ROOM = 300_000_000  # bytes, beyond the inputs


def jobs():
    """By name. Each input is small, and each job would need many gigabytes or hours."""
    rows, few = np.arange(60_000), np.arange(3_000)
    barcodes = pd.DataFrame({"cell": rows, "s1": rows % 7, "s2": rows % 5})
    alleles = pd.DataFrame({"cellBC": rows, "intBC": rows, "r1": 1})
    star = qw.Tree.from_lengths([-1, *0 * few], np.ones(3_001), ["", *map(str, few)])
    clones = pd.DataFrame({"clone": rows, "type": rows})
    flow = pd.DataFrame({"time": rows % 2, "replicate": rows % 4_000, "cluster": rows, "labelled": 1})
    traces = pd.DataFrame({"pair": 1, "cell": few % 2, "time": np.append(few[1:], 1e9), "value": 1.0})
    crowded = replace(qw.san.paper_model(), founders=5_000_000)
    marrow = qw.hspc.example_model()
    return {
        "fatemap: cells": partial(qw.fatemap.simulate, "(A:20,B:20):2;", cells_per_type=10**9),
        "fatemap: entries": partial(qw.fatemap.simulate, "(A:20,B:20):2;", cells_per_type=400_000, sites=9_000),
        "fatemap: designs": partial(qw.study.plan, "(A:9,B:9):2;", repeats=10**9),
        "phylotime: pairs": partial(qw.phylotime.infer, barcodes, method="paper"),
        "phylotime: sites": partial(qw.phylotime.infer, alleles),
        "icefase: types": partial(qw.icefase.infer, star, {"cell": few, "type": few}),
        "clinc: clones": partial(qw.clinc.infer, sparse.coo_array((10**10, 5))),
        "clinc: types": partial(qw.clinc.infer, clones),
        "san: samples": partial(qw.san.fit, {"day": 0 * rows, "sample": rows, "reads": rows + 1}),
        "san: lineages": partial(qw.san.simulate, crowded, np.arange(41)),
        "hspc: clusters": partial(qw.hspc.fit, flow, [("0", "1")]),
        "hspc: animals": partial(qw.hspc.simulate, marrow, [3, 7], animals=10**9),
        "memory: frames": partial(qw.memory.fit, traces, half_life=1, frame_interval=1),
        "memory: pairs": partial(qw.memory.simulate, qw.memory.Model(), 10**9),
    }


def refusal(job):
    try:
        job()
    except qw.InputError as error:
        return str(error)
    raise AssertionError("the job was not refused")


if __name__ == "__main__":
    oversized = jobs()
    held = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGESIZE")
    resource.setrlimit(resource.RLIMIT_AS, (held + ROOM, held + ROOM))
    for name, job in oversized.items():
        print(name, refusal(job), sep="\t", flush=True)
