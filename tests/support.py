"""What several test modules share."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
WORDS = ["fatemap", "phylotime", "icefase", "clinc", "san", "hspc", "memory"]


def require(present, what):
    """Skip where an outside resource is absent, except in CI, which must run everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


class PicklingExecutor(ThreadPoolExecutor):
    """Copies each task as a cluster would, without the cost of starting processes."""

    def submit(self, *task):
        return super().submit(*pickle.loads(pickle.dumps(task)))
