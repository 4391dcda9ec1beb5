"""Settings for the tests, the doctests and the notebooks alike."""

import os
from pathlib import Path

# The notebooks' last parts run on the authors' files where these lie beside the checkout.
_SHARED = Path(__file__).resolve().parents[1] / "shared"
if _SHARED.is_dir():
    os.environ["QFM_DATA_DIR"] = os.pathsep.join([str(_SHARED / "data"), str(_SHARED / "real")])
# The tests run in several processes, which would otherwise each start a pool of BLAS threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_sessionfinish(session):
    """With ../shared at hand, CI has everything, and a skipped test is a fault."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and _SHARED.is_dir() and reporter and reporter.stats.get("skipped"):
        session.exitstatus = 1
