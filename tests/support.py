"""What several test modules share."""

import inspect
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qfm_widgets as qw

ROOT = Path(__file__).resolve().parents[1]
WORDS = ["fatemap", "phylotime", "icefase", "clinc", "san", "hspc", "memory"]


def require(present, what):
    """Skip where an outside resource is absent. Beside ../shared, the project's own CI must run everything."""
    if not present:
        must_run = os.environ.get("CI") and (ROOT.parent / "shared").is_dir()
        (pytest.fail if must_run else pytest.skip)(f"{what} is not available")


class PicklingExecutor(ThreadPoolExecutor):
    """Copies each task as a cluster would, without the cost of starting processes."""

    def submit(self, *task):
        return super().submit(*pickle.loads(pickle.dumps(task)))


def public_names():
    """Everything that `qw` and its documented packages export, by its dotted name."""
    found = {}
    for prefix in ["", *(f"{package}." for package in [*WORDS, "study", "datasets", "tree"])]:
        module = getattr(qw, prefix[:-1]) if prefix else qw
        found |= {f"qw.{prefix}{name}": getattr(module, name) for name in module.__all__ if not name.startswith("_")}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}
