import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def require(present, what):
    """Skip where an outside resource is absent, except in CI, which must run everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the authors' data and results."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    require((folder / "expected").is_dir(), "../shared")
    return folder
