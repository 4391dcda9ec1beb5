import pytest
from hypothesis import settings
from support import ROOT, require

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the authors' data and results."""
    folder = ROOT.parent / "shared"
    require((folder / "expected").is_dir(), "../shared")
    return folder
